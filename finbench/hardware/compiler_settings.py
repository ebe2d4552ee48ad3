"""The environment variables that change the code that a compiler makes from the same text and options."""

import fnmatch
import os
from collections.abc import Mapping

from finbench.hardware.device import Device

# For Numba, and for each OpenCL runtime. Those that aren't known to be harmless count.
_CHANGE_CODE = {
    "numba": ("NUMBA_*",),
    "opencl": ("PYOPENCL_BUILD_OPTIONS",),
    "pocl": ("POCL_*",),
    "rocm": ("AMD_OCL_*", "AMD_COMGR_DRIVER_OPTIONS_APPEND", "GPU_ENABLE_WAVE32_MODE", "HSA_OVERRIDE_*", "HSA_XNACK"),
    "intel": ("CL_CONFIG_*", "IGC_*", "OverrideDefaultFP64Settings"),
    "rusticl": ("RUSTICL_DEBUG", "RUSTICL_FEATURES", "AMD_DEBUG", "GALLIVM_PERF", "LP_NATIVE_VECTOR_WIDTH"),
    "oclgrind": ("OCLGRIND_BUILD_OPTIONS",),
}
# Caches, threads, memory, messages, and Numba's own CUDA target.
_HARMLESS = (
    *("*CACHE*", "*THREAD*", "*CU_COUNT", "*AFFINITY", "*MEMORY_LIMIT", "POCL_DEVICES", "POCL_DEBUG", "POCL_TRACING*"),
    *("*WARN*", "*DUMP*", "*DIAGNOSTICS", "*COLOR*", "*TRACEBACKS", "NUMBA_SHOW_HELP", "NUMBA_*CUDA*"),
)


def _matches(name: str, patterns: tuple[str, ...]) -> bool:
    # Windows puts every name in capitals.
    return any(fnmatch.fnmatchcase(name.upper(), pattern.upper()) for pattern in patterns)


def changes_some_compiler(name: str) -> bool:
    return any(_matches(name, patterns) for patterns in _CHANGE_CODE.values())


def compiler_settings(backend: str, runtime: str | None, environment: Mapping[str, object]) -> tuple[str, ...]:
    """Those that bear on one device, as sorted NAME=value."""
    patterns = (*_CHANGE_CODE.get(backend, ()), *_CHANGE_CODE.get(runtime or "", ()))
    return tuple(
        f"{name}={value}"
        for name, value in sorted(environment.items())
        if value != "" and _matches(name, patterns) and not _matches(name, _HARMLESS)
    )


def settings_of(device: Device) -> tuple[str, ...]:
    """Those in force in this process. finbench's own built-ins count as one."""
    return compiler_settings(device.backend, device.runtime, os.environ) + ("builtins=finbench",) * device.own_builtins
