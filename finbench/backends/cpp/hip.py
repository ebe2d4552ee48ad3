"""HIP, on AMD's GPUs; and the same code through nvcc, on NVIDIA's."""

import os
from pathlib import Path

from finbench.backends.cpp.model import Model
from finbench.hardware.device import Compiler


def _flags(compiler: Compiler, architecture: str | None) -> list[str]:
    language, target = ("cu", "-arch") if compiler.family == "nvcc" else ("hip", "--offload-arch")
    return ["-x", language, *([f"{target}={architecture}"] if architecture else [])]


MODEL = Model(
    name="hip",
    title="HIP",
    usual_compilers=lambda: ("hipcc", str(Path(os.environ.get("ROCM_PATH", "/opt/rocm"), "bin", "hipcc"))),
    advice="Install ROCm's HIP SDK. For an NVIDIA GPU, give --compiler nvcc. On Debian or Ubuntu:",
    commands=("sudo apt install hipcc",),
    flags=_flags,
    # Every library must share one runtime, or its streams would mean nothing to the others.
    libraries=lambda compiler: ("-cudart", "shared") if compiler.family == "nvcc" else ("-lamdhip64",),
)
BACKEND = MODEL.backend(
    text_marker="hip_runtime.h",
    extends="cuda",
    variables=("HIP_PLATFORM", "HIPCC_*", "NVCC_*_FLAGS"),
    compiler_variables={None: ("HIPCC_*_FLAGS_APPEND", "NVCC_*_FLAGS")},
    recorded_variables=("HIP_PLATFORM", "HIPCC_*_FLAGS_APPEND", "NVCC_*_FLAGS"),
)
