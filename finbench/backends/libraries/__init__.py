"""PyTorch, JAX and CuPy, which run array functions. Each takes seconds to import, so it is asked only when named."""

import importlib
import importlib.util
from collections.abc import Iterator
from typing import Any, cast

from finbench.backends.base import Backend
from finbench.hardware.device import Fault, Probe
from finbench.hardware.install import pip
from finbench.hardware.system import Evidence
from finbench.isolation.child import call_once


def _probe(module: str) -> Probe:
    return cast(Probe, importlib.import_module(module).probe())


def _backend(name: str, title: str, for_cpu: str | None, for_cuda: str, **fields: Any) -> Backend:
    """`for_cpu` and `for_cuda` are what pip installs. The second has a place for CUDA's major version."""
    module = f"finbench.backends.libraries.on_{name}"

    def diagnose(evidence: Evidence) -> Iterator[Fault]:
        probe, driver = evidence.probe(name), evidence.system.nvidia_driver
        gpu_build = for_cuda.format(12 if driver and int(driver.split(".")[0]) < 580 else 13)
        if not probe.installed:
            command = pip("install", gpu_build if driver or not for_cpu else for_cpu)
            yield Fault(name, f"{title} isn't installed.", "Install it:", (command,))
        elif driver and not probe.faults and all(device.type != "gpu" for device in probe.devices):
            command = pip("install", "--upgrade", "--force-reinstall", gpu_build)
            yield Fault(name, f"This {title} offers no GPU.", "It may be a build for the CPU:", (command,), "nvidia")

    return Backend(
        name=name,
        title=title,
        language=name,
        is_installed=lambda: importlib.util.find_spec(name) is not None,
        probe=lambda: call_once(_probe, module),
        module=module,
        id_suffix=r":(?:cpu|\d+)",
        rank=lambda device: 8,
        only_when_named=True,
        is_library=True,
        reaches_gpus=True,
        diagnose=diagnose,
        **fields,
    )


def _explain_torch(_: object, message: str) -> Fault | None:
    if "InvalidCxxCompiler" not in message and "C compiler" not in message:
        return None
    return Fault("torch", "torch.compile needs a C++ compiler.", "On Debian or Ubuntu:", ("sudo apt install g++",))


_TORCH = _backend(
    "torch",
    "PyTorch",
    "torch",
    "torch",
    variables=("TORCH*", "PYTORCH_*", "TRITON_*", "ATEN_*"),
    compiler_variables={None: ("TORCHINDUCTOR_*", "TORCHDYNAMO_*", "TORCH_COMPILE_*", "ATEN_*")},
    recorded_variables=("ATEN_CPU_CAPABILITY", "TORCH_CUDA_ARCH_LIST", "PYTORCH_CUDA_ALLOC_CONF"),
    explain=_explain_torch,
)
_JAX = _backend(
    "jax",
    "JAX",
    "jax",
    "jax[cuda{}]",
    variables=("JAX_*", "XLA_*"),
    compiler_variables={None: ("XLA_FLAGS", "JAX_DISABLE_*", "JAX_DEFAULT_PRNG_IMPL")},
    recorded_variables=(
        *("XLA_FLAGS", "JAX_PLATFORMS", "JAX_ENABLE_X64", "JAX_DEFAULT_PRNG_IMPL", "JAX_DEFAULT_MATMUL_PRECISION"),
        *("XLA_PYTHON_CLIENT_PREALLOCATE", "XLA_PYTHON_CLIENT_MEM_FRACTION", "XLA_PYTHON_CLIENT_ALLOCATOR"),
    ),
    thread_variables=lambda device, threads: {"NPROC": str(threads), "PJRT_NPROC": str(threads)},
)
_CUPY = _backend(
    "cupy",
    "CuPy",
    None,
    "cupy-cuda{}x",
    variables=("CUPY_*",),
    compiler_variables={None: ("CUPY_*",)},
    recorded_variables=("CUPY_ACCELERATORS",),
)
BACKENDS = (_TORCH, _JAX, _CUPY)
