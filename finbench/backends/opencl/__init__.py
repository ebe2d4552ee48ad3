"""OpenCL, through pyopencl."""

from finbench.backends.base import Backend
from finbench.backends.opencl import diagnosis, missing_gpu
from finbench.backends.opencl.discovery import find_devices
from finbench.hardware.device import Device
from finbench.hardware.host import package_version
from finbench.hardware.makers import OWN_RUNTIME

_COMPILER_VARIABLES: dict[str | None, tuple[str, ...]] = {
    None: ("PYOPENCL_BUILD_OPTIONS",),
    "pocl": ("POCL_*",),
    "rocm": ("AMD_OCL_*", "AMD_COMGR_DRIVER_OPTIONS_APPEND", "GPU_ENABLE_WAVE32_MODE", "HSA_OVERRIDE_*", "HSA_XNACK"),
    "intel": ("CL_CONFIG_*", "IGC_*", "OverrideDefaultFP64Settings"),
    "rusticl": ("RUSTICL_DEBUG", "RUSTICL_FEATURES", "AMD_DEBUG", "GALLIVM_PERF", "LP_NATIVE_VECTOR_WIDTH"),
    "oclgrind": ("OCLGRIND_BUILD_OPTIONS",),
}
_RECORDED_VARIABLES = (
    *("OCL_ICD_FILENAMES", "PYOPENCL_BUILD_OPTIONS", "OCLGRIND_BUILD_OPTIONS", "ZE_AFFINITY_MASK"),
    *("POCL_DEVICES", "POCL_EXTRA_BUILD_FLAGS", "POCL_WORK_GROUP_METHOD", "POCL_LLVM_CPU_NAME", "POCL_KERNELLIB_NAME"),
    *("GPU_DEVICE_ORDINAL", "HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES", "HSA_OVERRIDE_GFX_VERSION"),
    *("HSA_ENABLE_SDMA", "HSA_CU_MASK", "ROC_GLOBAL_CU_MASK", "AMD_COMGR_DRIVER_OPTIONS_APPEND"),
    *("AMD_OCL_BUILD_OPTIONS", "AMD_OCL_BUILD_OPTIONS_APPEND", "AMD_OCL_LINK_OPTIONS", "AMD_OCL_LINK_OPTIONS_APPEND"),
    *("CL_CONFIG_CPU_TARGET_ARCH", "RUSTICL_ENABLE", "RUSTICL_FEATURES", "RUSTICL_DEBUG", "AMD_DEBUG", "GALLIVM_PERF"),
)


def _thread_variables(device: Device, threads: int) -> dict[str, str]:
    """PoCL takes its number of threads only at start-up. Its versions differ in the variable's name."""
    names = ("POCL_MAX_PTHREAD_COUNT", "POCL_CPU_MAX_CU_COUNT") if device.runtime == "pocl" else ()
    return dict.fromkeys(names, str(threads))


BACKEND = Backend(
    name="opencl",
    title="OpenCL",
    language="opencl",
    is_installed=lambda: package_version("pyopencl"),
    probe=find_devices,
    module="finbench.backends.opencl.context",
    id_suffix=r":\d+:\d+",
    # On a GPU, its maker's own runtime comes before others.
    rank=lambda device: 1 if device.type == "cpu" or OWN_RUNTIME.get(device.maker or "", "") == device.runtime else 2,
    reaches_gpus=True,
    runs_kernels=True,
    text_marker="__kernel",
    has_vectors=True,
    variables=(
        *("OCL_ICD_*", "OCLGRIND_*", "OPENCL_*", "PYOPENCL_*", "RUSTICL_*", "ROC_*", "HSA_*", "ROCM_PATH"),
        *("GPU_DEVICE_ORDINAL", "HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES", "ZE_AFFINITY_MASK"),
        *(pattern for patterns in _COMPILER_VARIABLES.values() for pattern in patterns),
    ),
    compiler_variables=_COMPILER_VARIABLES,
    recorded_variables=_RECORDED_VARIABLES,
    thread_variables=_thread_variables,
    hiding_variables={
        **dict.fromkeys(("ROCR_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL", "HIP_VISIBLE_DEVICES"), "amd"),
        "ZE_AFFINITY_MASK": "intel",
    },
    gpu_obstacles=missing_gpu.obstacles,
    guess_why_no_gpu=missing_gpu.guesses,
    findings=diagnosis.findings,
    diagnose=diagnosis.diagnose,
    explain=diagnosis.explain,
)
