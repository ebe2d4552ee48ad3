"""Asking the CUDA driver for its devices. This loads the driver, so it runs in a child process."""

import functools
from typing import Any

from finbench.backends.cuda.toolchain import Toolchain
from finbench.errors import DeviceError, describe
from finbench.hardware.device import Device, Fault, Probe
from finbench.hardware.host import package_version
from finbench.hardware.install import install_cuda
from finbench.hardware.sensors import nvml


def checked(reply: tuple[Any, ...]) -> Any:
    """The first value in a cuda.bindings reply, after its status."""
    status, *values = reply
    if int(status):
        raise DeviceError(f"CUDA reported {status.name}.")
    return values[0] if values else None


def _driver_version() -> tuple[int, int]:
    from cuda.bindings import driver

    return divmod(int(checked(driver.cuDriverGetVersion())) // 10, 100)


@functools.cache
def toolchain() -> Toolchain:
    from cuda.bindings import nvrtc

    _, major, minor = nvrtc.nvrtcVersion()
    return Toolchain(_driver_version(), (major, minor), tuple(checked(nvrtc.nvrtcGetSupportedArchs())))


def _device(gpu: Any, driver_name: str) -> Device:
    from cuda.bindings import driver

    return Device(
        id=f"cuda:{gpu.device_id}",
        backend="cuda",
        name=gpu.name,
        type="gpu",
        vendor="NVIDIA Corporation",
        platform="CUDA",
        driver=driver_name,
        maker="nvidia",
        runtime="cuda",
        integrated=bool(gpu.properties.integrated),
        compute_units=gpu.properties.multiprocessor_count,
        memory_bytes=int(checked(driver.cuDeviceTotalMem(checked(driver.cuDeviceGet(gpu.device_id))))),
        max_work_group_size=gpu.properties.max_threads_per_block,
        max_clock_mhz=gpu.properties.clock_rate // 1000,
        pci_address=gpu.pci_bus_id.lower(),
    )


def probe_cuda() -> Probe:
    from cuda.bindings import driver

    notes = [f"{name} {package_version(name)}" for name in ("cuda-core", "cuda-bindings")]
    try:
        (status,) = driver.cuInit(0)
    except RuntimeError:
        return Probe("cuda", notes=(*notes, "no NVIDIA driver library was found"))
    if int(status):
        return Probe("cuda", notes=(*notes, f"the driver answered {status.name}"))

    major, minor = _driver_version()
    driver_name = nvml.driver_version() or f"CUDA {major}.{minor}"
    notes.append(f"driver {driver_name}, for CUDA {major}.{minor} at most")
    try:
        tools = toolchain()
    except RuntimeError as error:
        problem = f"NVRTC did not load: {describe(error).splitlines()[0]}"
        fault = Fault("cuda", problem, "Install it:", (install_cuda(min(major, 13)),), "nvidia")
        return Probe("cuda", faults=(fault,), notes=tuple(notes))
    notes.append(f"{tools.compiler}, for sm_{min(tools.architectures)} to sm_{max(tools.architectures)}")
    if too_old := tools.driver_fault():
        return Probe("cuda", faults=(too_old,), notes=tuple(notes))

    from cuda import core

    gpus = [(gpu, tools.gpu_fault(gpu.name, int(gpu.arch))) for gpu in core.Device.get_all_devices()]
    devices = tuple(_device(gpu, driver_name) for gpu, fault in gpus if not fault)
    return Probe("cuda", devices, faults=tuple(fault for _, fault in gpus if fault), notes=tuple(notes))
