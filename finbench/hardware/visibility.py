"""The environment variables with which a user or a scheduler chooses among a machine's GPUs."""

from collections.abc import Mapping

from finbench.hardware.device import Device


def rocm_opencl_ordinals(environment: Mapping[str, str]) -> str | None:
    """The GPUs that ROCm's OpenCL is to offer. It reads only the first variable, whose values are the second's."""
    return environment.get("GPU_DEVICE_ORDINAL", environment.get("HIP_VISIBLE_DEVICES"))


def visibility_settings(device: Device, environment: Mapping[str, str]) -> list[str | None]:
    """The values that decide which card the device's number means. Its runtime ignores the other variables."""
    if device.runtime == "rocm":
        return [environment.get("ROCR_VISIBLE_DEVICES"), rocm_opencl_ordinals(environment)]
    if device.runtime == "rusticl":
        return []
    if device.maker == "amd":
        hip = environment.get("HIP_VISIBLE_DEVICES") or environment.get("CUDA_VISIBLE_DEVICES")
        return [environment.get("ROCR_VISIBLE_DEVICES"), hip]
    name = {"nvidia": "CUDA_VISIBLE_DEVICES", "intel": "ZE_AFFINITY_MASK"}.get(device.maker or "")
    return [environment.get(name)] if name else []
