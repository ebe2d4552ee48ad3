"""Where an OpenCL device sits on the PCI bus. The address tells cards apart, and finds their sensors."""

from pathlib import Path
from typing import Any

from finbench.backends.opencl.queries import amd_property, optional, words
from finbench.hardware.system import maker_at

# From the cl_khr_pci_bus_info extension.
_DEVICE_PCI_BUS_INFO = 0x410F
_PCI_DEVICES = Path("/sys/bus/pci/devices")


def _amd_address(topology: Any) -> str:
    """AMD's query leaves the domain out. The system supplies it, unless several of AMD's cards differ only in that."""
    partial = f"{topology.bus & 0xFF:02x}:{topology.device:02x}.{topology.function:x}"
    cards = [folder.name for folder in _PCI_DEVICES.glob(f"*:{partial}") if maker_at(folder) == "amd"]
    return cards[0] if len(cards) == 1 else partial


def pci_address(handle: Any) -> str | None:
    """A device's PCI address, such as 0000:3b:00.0, or 3b:00.0 if the domain is unknown."""
    extensions = handle.extensions.split()
    # NVIDIA's slot is the device number, and its GPUs are function 0.
    if "cl_nv_device_attribute_query" in extensions and (bus := optional(handle, "pci_bus_id_nv")) is not None:
        domain, slot = (optional(handle, query) or 0 for query in ("pci_domain_id_nv", "pci_slot_id_nv"))
        return f"{domain:04x}:{bus:02x}:{slot:02x}.0"
    if parts := words(handle, "cl_khr_pci_bus_info", _DEVICE_PCI_BUS_INFO, 4):
        return "{:04x}:{:02x}:{:02x}.{:x}".format(*parts)
    if topology := amd_property(handle, "topology_amd"):
        return _amd_address(topology)
    return None
