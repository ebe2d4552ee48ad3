"""Asking the OpenCL loader for its devices. This loads every driver, so it runs in a child process."""

from collections.abc import Hashable, Sequence
from typing import Any

from finbench.errors import describe
from finbench.hardware.device import Device, Fault, Probe
from finbench.hardware.install import pip
from finbench.hardware.makers import gpu_maker, runtime_of

# From the OpenCL specification.
_CPU, _GPU = 2, 4
_DEVICE_NOT_FOUND, _PLATFORM_NOT_FOUND = -1, -1001


def _optional(handle: Any, query: str) -> Any:
    """A property that a driver may not have. Drivers refuse in many ways."""
    try:
        return getattr(handle, query)
    except Exception:
        return None


def _pci_address(handle: Any) -> str | None:
    extensions = handle.extensions.split()
    # NVIDIA's slot is the device number, and its GPUs are function 0.
    if "cl_nv_device_attribute_query" in extensions and (bus := _optional(handle, "pci_bus_id_nv")) is not None:
        domain, slot = (_optional(handle, query) or 0 for query in ("pci_domain_id_nv", "pci_slot_id_nv"))
        return f"{domain:04x}:{bus:02x}:{slot:02x}.0"
    if "cl_khr_pci_bus_info" in extensions and (info := _optional(handle, "pci_bus_info_khr")):
        return f"{info.pci_domain:04x}:{info.pci_bus:02x}:{info.pci_device:02x}.{info.pci_function:x}"
    if "cl_amd_device_attribute_query" in extensions and (place := _optional(handle, "topology_amd")):
        return f"0000:{place.bus & 0xFF:02x}:{place.device:02x}.{place.function:x}"
    return None


def _type(bits: int) -> str:
    if bits & _CPU and bits & _GPU:
        return "simulator"
    return "gpu" if bits & _GPU else "cpu" if bits & _CPU else "accelerator"


def _device(device_id: str, platform: Any, handle: Any) -> Device:
    kind = _type(handle.type)
    has_fp64 = "cl_khr_fp64" in handle.extensions.split() or _optional(handle, "double_fp_config")
    return Device(
        id=device_id,
        backend="opencl",
        name=handle.name.strip(),
        type=kind,
        vendor=handle.vendor.strip(),
        platform=platform.name.strip(),
        driver=handle.driver_version.strip(),
        maker=gpu_maker(handle.vendor_id, handle.vendor, handle.name) if kind == "gpu" else None,
        runtime=runtime_of(platform.name),
        precisions=("fp32", "fp64") if has_fp64 else ("fp32",),
        integrated=kind == "gpu" and bool(_optional(handle, "host_unified_memory")),
        compute_units=handle.max_compute_units,
        memory_bytes=handle.global_mem_size,
        max_buffer_bytes=handle.max_mem_alloc_size,
        max_work_group_size=min(handle.max_work_group_size, handle.max_work_item_sizes[0]),
        max_clock_mhz=handle.max_clock_frequency or None,
        pci_address=_pci_address(handle),
    )


def _identity(platform: Any, position: int, handle: Any, device: Device) -> Hashable:
    """Equal for a device that is listed twice, and different for two identical cards."""
    place = "this CPU" if device.type == "cpu" else device.pci_address or handle.int_ptr
    return device.platform, platform.version, position, device.name, place


def read_platforms(platforms: Sequence[Any]) -> Probe:
    devices: dict[Hashable, Device] = {}
    empty, faults, notes = [], [], []
    for number, platform in enumerate(platforms):
        name = str(_optional(platform, "name")).strip()
        found = []
        try:
            notes.append(f"platform {number}: {name} ({' '.join(platform.version.split())})")
            for position, handle in enumerate(platform.get_devices()):
                found.append(device := _device(f"opencl:{number}:{position}", platform, handle))
                devices.setdefault(_identity(platform, position, handle, device), device)
        except Exception as error:
            # One broken driver must not hide the others.
            if _optional(error, "code") != _DEVICE_NOT_FOUND:
                faults.append(Fault("opencl", f"The OpenCL platform {name} failed to list its devices: {error}."))
                continue
        if not found:
            empty.append(name)
    return Probe("opencl", tuple(devices.values()), tuple(dict.fromkeys(empty)), tuple(faults), tuple(notes))


def probe_opencl() -> Probe:
    try:
        import pyopencl as cl
    except Exception as error:
        reinstall = pip("install", "--force-reinstall", "--only-binary", "pyopencl", "pyopencl")
        fault = Fault("opencl", f"pyopencl did not import: {describe(error)}.", "Install its wheel:", (reinstall,))
        return Probe("opencl", faults=(fault,))
    try:
        return read_platforms(cl.get_platforms())
    except cl.Error as error:
        if _optional(error, "code") != _PLATFORM_NOT_FOUND:
            raise
        return Probe("opencl", notes=("the loader found no platform (PLATFORM_NOT_FOUND_KHR)",))
