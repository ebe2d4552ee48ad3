"""Asking the OpenCL loader for its devices. This loads drivers, so it runs in a child process."""

import dataclasses
import os
import re
import sys
from collections.abc import Hashable, Mapping, Sequence
from pathlib import Path
from typing import Any

from finbench.backends.opencl import icd
from finbench.backends.opencl.pci import pci_address
from finbench.backends.opencl.queries import optional, words
from finbench.errors import describe
from finbench.hardware.device import Device, Fault, Probe
from finbench.hardware.install import pip
from finbench.hardware.makers import gpu_maker, runtime_of
from finbench.hardware.visibility import rocm_opencl_ordinals

# From the OpenCL specification.
_CPU, _GPU = 2, 4
_DEVICE_NOT_FOUND, _PLATFORM_NOT_FOUND = -1, -1001
_WAVEFRONT_WIDTH_AMD = 0x4043

# The Device fields that say where a platform's driver came from, by the platform's address.
Origins = Mapping[int, Mapping[str, Any]]


def _type(bits: int) -> str:
    if bits & _CPU and bits & _GPU:
        return "simulator"
    return "gpu" if bits & _GPU else "cpu" if bits & _CPU else "accelerator"


def device_name(handle: Any) -> str:
    """ROCm names a GPU by its instruction set, such as gfx942, so the product's name is put before that."""
    name, product = str(handle.name).strip(), str(optional(handle, "board_name_amd") or "").strip()
    return f"{product} ({name})" if product and product not in name else name


def _wavefront_size(handle: Any) -> int | None:
    """ROCm answers the first query, and Mesa the second. pyopencl declares `wavefront_width_amd`, but it fails."""
    own = words(handle, "cl_amd_device_attribute_query", _WAVEFRONT_WIDTH_AMD, 1)
    return own[0] if own else optional(handle, "preferred_work_group_size_multiple")


def _device(device_id: str, platform: Any, handle: Any) -> Device:
    kind = _type(handle.type)
    maker = gpu_maker(handle.vendor_id, handle.vendor, handle.name) if kind == "gpu" else None
    has_fp64 = "cl_khr_fp64" in handle.extensions.split() or optional(handle, "double_fp_config")
    return Device(
        id=device_id,
        backend="opencl",
        name=device_name(handle),
        type=kind,
        vendor=handle.vendor.strip(),
        platform=platform.name.strip(),
        driver=handle.driver_version.strip(),
        maker=maker,
        runtime=runtime_of(platform.name),
        precisions=("fp32", "fp64") if has_fp64 else ("fp32",),
        integrated=kind == "gpu" and bool(optional(handle, "host_unified_memory")),
        compute_units=handle.max_compute_units,
        memory_bytes=handle.global_mem_size,
        max_buffer_bytes=handle.max_mem_alloc_size,
        max_work_group_size=min(handle.max_work_group_size, handle.max_work_item_sizes[0]),
        max_clock_mhz=handle.max_clock_frequency or None,
        pci_address=pci_address(handle),
        wavefront_size=_wavefront_size(handle) if maker == "amd" else None,
    )


def _language_fault(device: Device, handle: Any) -> Fault | None:
    if not (old := re.match(r"OpenCL C 1\.[01]\b", optional(handle, "opencl_c_version") or "")):
        return None
    problem = f"{device.platform} offers {device.name}, but compiles {old[0]}, and the kernels need 1.2."
    if device.runtime == "clover":
        advice = "Mesa's other runtime, rusticl, has that:"
        return Fault("opencl", problem, advice, ("export RUSTICL_ENABLE=radeonsi",), device.maker)
    return Fault("opencl", problem, "Update its driver.", maker=device.maker)


def _identity(platform: Any, position: int, handle: Any, device: Device) -> Hashable:
    """A key that is equal for a device that is listed twice, and different for two identical cards."""
    place = "this CPU" if device.type == "cpu" else device.pci_address or handle.int_ptr
    return device.platform, platform.version, position, device.name, place


def _without_shared_domains(devices: Sequence[Device]) -> tuple[Device, ...]:
    """An address with a domain stands for one device. Those that a platform lists at one address get no domain."""
    places = [(device.id.rpartition(":")[0], device.pci_address) for device in devices]
    return tuple(
        dataclasses.replace(device, pci_address=":".join(device.pci_address.split(":")[-2:]))
        if device.pci_address and places.count(place) > 1
        else device
        for device, place in zip(devices, places, strict=True)
    )


def read_platforms(platforms: Sequence[Any], origins: Origins | None = None, first_number: int = 0) -> Probe:
    devices: dict[Hashable, Device] = {}
    empty, faults, unusable, notes = [], [], [], []
    for number, platform in enumerate(platforms, first_number):
        name = str(optional(platform, "name")).strip()
        origin = (origins or {}).get(optional(platform, "int_ptr"), {})
        found = []
        try:
            facts = filter(None, [f"{name} ({' '.join(platform.version.split())})", origin.get("origin")])
            notes.append(f"platform {number}: {', '.join(facts)}")
            for position, handle in enumerate(platform.get_devices()):
                found.append(device := _device(f"opencl:{number}:{position}", platform, handle))
                if fault := _language_fault(device, handle):
                    unusable.append(fault)
                else:
                    devices.setdefault(
                        _identity(platform, position, handle, device), dataclasses.replace(device, **origin)
                    )
        except Exception as error:
            # One broken driver must not hide the others.
            if optional(error, "code") != _DEVICE_NOT_FOUND:
                faults.append(Fault("opencl", f"The OpenCL platform {name} failed to list its devices: {error}."))
                continue
        if not found:
            empty.append(name)
    return Probe(
        "opencl",
        devices=_without_shared_domains(list(devices.values())),
        empty_platforms=tuple(dict.fromkeys(empty)),
        faults=tuple(faults),
        unusable=tuple(unusable),
        notes=tuple(notes),
        platform_count=len(platforms),
    )


def _listed_platforms() -> list[Any]:
    import pyopencl as cl

    if not os.environ.get("OCL_ICD_FILENAMES"):
        # Set but empty, it makes the loader in pyopencl's wheel corrupt its heap.
        os.environ.pop("OCL_ICD_FILENAMES", None)
    if (ordinals := rocm_opencl_ordinals(os.environ)) is not None:
        os.environ["GPU_DEVICE_ORDINAL"] = ordinals
    try:
        return list(cl.get_platforms())
    except cl.Error as error:
        if optional(error, "code") != _PLATFORM_NOT_FOUND:
            raise
        return []


def _unregistered_platforms(library: str) -> list[Any]:
    with icd.loading_only(library):
        listed = {platform.int_ptr: platform for platform in _listed_platforms()}
    own = icd.platform_handles(library)
    return [platform for address, platform in listed.items() if address in own]


def find_handle(device: Device) -> Any:
    """pyopencl's handle for a device that a probe found, or None if the drivers have changed since."""
    number, position = (int(part) for part in device.id.split(":")[1:])
    if device.library and not device.registered:
        platforms = [p for p in _unregistered_platforms(device.library) if p.name.strip() == device.platform]
    else:
        platforms = _listed_platforms()[number:]
    handles = platforms[0].get_devices()[position:] if platforms else []
    return handles[0] if handles and device_name(handles[0]) == device.name else None


def _registered_origins() -> Origins:
    """Other systems keep no .icd files."""
    origins: dict[int, Mapping[str, Any]] = {}
    for entry in icd.registered_drivers(os.environ) if sys.platform == "linux" else ():
        source = Path(entry.source)
        origin = "from PoCL's wheel" if source.parent.name == ".libs" else f"registered by {source.name}"
        for address in icd.platform_handles(entry.library):
            origins.setdefault(address, {"origin": origin, "library": entry.library})
    return origins


def probe_registered() -> Probe:
    try:
        import pyopencl  # noqa: F401
    except Exception as error:
        reinstall = pip("install", "--force-reinstall", "--only-binary", "pyopencl", "pyopencl")
        fault = Fault("opencl", f"pyopencl did not import: {describe(error)}.", "Install its wheel:", (reinstall,))
        return Probe("opencl", faults=(fault,))
    if not (platforms := _listed_platforms()):
        return Probe("opencl", notes=("the loader found no registered platform",))
    return read_platforms(platforms, _registered_origins())


def probe_unregistered(driver: icd.UnregisteredDriver, first_number: int) -> Probe:
    platforms = _unregistered_platforms(driver.library)
    origin = {"origin": f"not registered, found {driver.place}", "library": driver.library, "registered": False}
    return read_platforms(platforms, {platform.int_ptr: origin for platform in platforms}, first_number)
