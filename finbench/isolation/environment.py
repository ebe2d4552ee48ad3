"""The environment variables that change what drivers and workers do."""

import functools
import os

from finbench.hardware.compiler_settings import changes_some_compiler

Settings = tuple[tuple[str, str], ...]

_PREFIXES = ("CUDA_", "OCL_ICD_", "OCLGRIND_", "OPENCL_", "POCL_", "PYOPENCL_", "NUMBA_", "RUSTICL_", "ROC_", "HSA_")
_NAMES = (
    "FINBENCH_SAMPLING_SECONDS",
    "GPU_DEVICE_ORDINAL",
    "HIP_VISIBLE_DEVICES",
    "NVIDIA_VISIBLE_DEVICES",
    "ROCM_PATH",
    "ROCR_VISIBLE_DEVICES",
    "ZE_AFFINITY_MASK",
)


@functools.lru_cache(1)
def _settings(_: object) -> Settings:
    names = (name for name in os.environ if name.startswith(_PREFIXES) or name in _NAMES or changes_some_compiler(name))
    return tuple((name, os.environ[name]) for name in sorted(names))


def driver_settings() -> Settings:
    """Drivers read these once, so a child that was started under other values can't be reused."""
    # Decoding every variable would take a tenth of a small `price` call, so the raw ones tell whether any changed.
    return _settings(tuple(getattr(os.environ, "_data", os.environ).items()))
