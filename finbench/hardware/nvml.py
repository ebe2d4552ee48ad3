"""Optional readings from NVIDIA's management library. Each is empty where the library or the reading is missing."""

from collections.abc import Callable
from typing import Any, TypeVar

Reading = TypeVar("Reading")


def _read(reading: Callable[[Any], Reading]) -> Reading | None:
    try:
        import pynvml
    except ImportError:
        return None
    try:
        pynvml.nvmlInit()
        try:
            return reading(pynvml)
        finally:
            pynvml.nvmlShutdown()
    except pynvml.NVMLError:
        return None


def driver_version() -> str | None:
    return _read(lambda nvml: str(nvml.nvmlSystemGetDriverVersion()))


def free_memory_bytes(pci_address: str | None) -> int | None:
    if pci_address is None:
        return None
    return _read(lambda nvml: int(nvml.nvmlDeviceGetMemoryInfo(nvml.nvmlDeviceGetHandleByPciBusId(pci_address)).free))


def clocks_mhz(pci_address: str | None) -> dict[str, int]:
    def clocks(nvml: Any) -> dict[str, int]:
        gpu = nvml.nvmlDeviceGetHandleByPciBusId(pci_address)
        kinds = {"core": nvml.NVML_CLOCK_SM, "memory": nvml.NVML_CLOCK_MEM}
        return {name: nvml.nvmlDeviceGetClockInfo(gpu, kind) for name, kind in kinds.items()}

    return (_read(clocks) if pci_address else None) or {}
