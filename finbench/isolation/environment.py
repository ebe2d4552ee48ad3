"""The environment variables that change what drivers do."""

import os

Settings = tuple[tuple[str, str], ...]

_PREFIXES = ("CUDA_", "OCL_ICD_", "OCLGRIND_", "OPENCL_", "POCL_", "PYOPENCL_", "NUMBA_", "RUSTICL_", "ROC_", "HSA_")
_NAMES = ("GPU_DEVICE_ORDINAL", "HIP_VISIBLE_DEVICES", "NVIDIA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES")


def driver_settings() -> Settings:
    """Drivers read these once, so a child that was started under other values can't be reused."""
    return tuple(sorted(item for item in os.environ.items() if item[0].startswith(_PREFIXES) or item[0] in _NAMES))
