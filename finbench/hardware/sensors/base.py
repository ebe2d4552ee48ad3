"""The readings that a device may offer."""

from pathlib import Path

from finbench.hardware.device import Device
from finbench.hardware.host import read_text

NO_ADDRESS = "Its backend doesn't tell the GPU's PCI address, by which the sensors are found."


def read_number(path: Path) -> int | None:
    """A system file's whole number, or None if it is missing or unreadable."""
    text = read_text(path)
    return int(text) if text.isdecimal() else None


class Sensors:
    """One device's sensors. These defaults are for a device that has none. Making one loads no driver."""

    def __init__(self, device: Device) -> None:
        self._device = device

    def free_memory_bytes(self) -> int | None:
        return None

    def start_sampling(self) -> None:
        """Forget the clocks and the throttling of whatever ran before."""

    def note_sample(self) -> None:
        """Take the readings that hold only just after a launch."""

    def clocks_mhz(self) -> dict[str, int]:
        """The `core` and `memory` clocks, for the samples just taken."""
        return {}

    def throttles(self) -> set[str]:
        """What is holding the clocks down, or has since the last call."""
        return set()

    def is_shared(self) -> bool:
        """Whether another program is running kernels on the device."""
        return False

    @property
    def meter(self) -> str | None:
        """Names what `energy_j` measures. Devices of one machine that have the same meter count the same joules."""
        return self._device.pci_address

    def energy_j(self) -> float | None:
        """A running total, of which only the differences between frequent readings mean anything."""
        return None

    def why_no_energy(self) -> str | None:
        """Why energy can't be measured, if that is known without loading a driver."""
        return "Energy is measured only on NVIDIA's and AMD's GPUs, and on CPUs."

    def why_no_reading(self) -> str:
        """Why a measurement of energy failed although `why_no_energy` knew of no cause."""
        return "The driver gave no energy reading, or one that didn't move."
