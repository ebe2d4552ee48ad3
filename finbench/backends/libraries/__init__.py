"""PyTorch, JAX and CuPy, which run array functions. Each takes seconds to import, so it is asked only when named."""

import importlib
import importlib.util
from typing import Any, cast

from finbench.backends.base import Backend
from finbench.backends.libraries import builds
from finbench.hardware.device import Fault, Probe
from finbench.isolation.child import call_once


def _probe(module: str) -> Probe:
    return cast(Probe, importlib.import_module(module).probe())


def _backend(library: builds.Builds, **fields: Any) -> Backend:
    name = library.name
    module = f"finbench.backends.libraries.on_{name}"
    return Backend(
        name=name,
        title=library.title,
        language=name,
        is_installed=lambda: importlib.util.find_spec(name) is not None,
        probe=lambda: call_once(_probe, module),
        module=module,
        id_suffix=r":(?:cpu|\d+)",
        rank=lambda device: 8,
        only_when_named=True,
        is_library=True,
        reaches_gpus=True,
        diagnose=library.diagnose,
        **fields,
    )


def _explain_torch(_: object, message: str) -> Fault | None:
    if "working triton" in message:
        advice = "PyTorch brings it along on Linux, and so in WSL 2. Its builds for NVIDIA GPUs on Windows lack it."
        return Fault("torch", "On a GPU, torch.compile needs Triton.", advice)
    if "no kernel image" in message:
        problem = "This build of PyTorch has no code for the GPU."
        return Fault("torch", problem, "This names the build that has:", ("finbench doctor --backend torch",))
    if "InvalidCxxCompiler" not in message and "C compiler" not in message:
        return None
    return Fault("torch", "torch.compile needs a C++ compiler.", "On Debian or Ubuntu:", ("sudo apt install g++",))


_TORCH = _backend(
    builds.TORCH,
    variables=("TORCH*", "PYTORCH_*", "TRITON_*", "ATEN_*"),
    compiler_variables={None: ("TORCHINDUCTOR_*", "TORCHDYNAMO_*", "TORCH_COMPILE_*", "ATEN_*")},
    recorded_variables=("ATEN_CPU_CAPABILITY", "TORCH_CUDA_ARCH_LIST", "PYTORCH_CUDA_ALLOC_CONF"),
    explain=_explain_torch,
)
_JAX = _backend(
    builds.JAX,
    variables=("JAX_*", "XLA_*"),
    compiler_variables={None: ("XLA_FLAGS", "JAX_DISABLE_*", "JAX_DEFAULT_PRNG_IMPL")},
    recorded_variables=(
        *("XLA_FLAGS", "JAX_PLATFORMS", "JAX_ENABLE_X64", "JAX_DEFAULT_PRNG_IMPL", "JAX_DEFAULT_MATMUL_PRECISION"),
        *("XLA_PYTHON_CLIENT_PREALLOCATE", "XLA_PYTHON_CLIENT_MEM_FRACTION", "XLA_PYTHON_CLIENT_ALLOCATOR"),
    ),
    thread_variables=lambda device, threads: {"NPROC": str(threads), "PJRT_NPROC": str(threads)},
)
_CUPY = _backend(
    builds.CUPY,
    variables=("CUPY_*",),
    compiler_variables={None: ("CUPY_*",)},
    recorded_variables=("CUPY_ACCELERATORS",),
)
BACKENDS = (_TORCH, _JAX, _CUPY)
