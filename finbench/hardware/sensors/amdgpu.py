"""An AMD GPU's readings, from the files of Linux's amdgpu driver. They need neither ROCm nor root.

Energy is from a counter on MI300 and later, and otherwise from the power, which is read every 5 ms. ROCm's OpenCL
leaves the domain out of a PCI address, so among cards that differ only in that, finbench takes the one that holds its
queues. A container that hides process ids prevents this.
"""

import os
import statistics
import time
from pathlib import Path

from finbench.hardware.device import Device
from finbench.hardware.host import read_text
from finbench.hardware.sensors import gpu_metrics
from finbench.hardware.sensors.base import NO_ADDRESS, Sensors, read_number

_PCI_DEVICES = Path("/sys/bus/pci/devices")
_KFD = Path("/sys/class/kfd/kfd")
_CLOCKS = {"core": "freq1_input", "memory": "freq2_input"}
_NEAR_CRITICAL_MILLIDEGREES = 10_000


def _cards_at(address: str) -> list[Path]:
    """The cards at a PCI address, several if it has no domain.

    ROCm numbers partitions as if they were PCI functions.
    """
    for pattern in (f"*{address}", f"*{address[:-1]}0"):
        names = _PCI_DEVICES.glob(f"{pattern}/hwmon/hwmon*/name")
        if cards := sorted(name.parents[2] for name in names if read_text(name) == "amdgpu"):
            return cards
    return []


def _domains_in_use() -> set[int]:
    """The PCI domains of the GPUs on which this process has compute queues."""
    used = {read_number(file) for file in _KFD.glob(f"proc/{os.getpid()}/queues/*/gpuid")} - {None}
    nodes = (node for node in _KFD.glob("topology/nodes/*") if read_number(node / "gpu_id") in used)
    lines = (line.split() for node in nodes for line in read_text(node / "properties").splitlines())
    return {int(words[1]) for words in lines if words[:1] == ["domain"]}


class _Card:
    """The files of one card."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._hwmon = next(folder.glob("hwmon/hwmon*"))

    def hwmon(self, name: str) -> int | None:
        return read_number(self._hwmon / name)

    def metrics(self) -> dict[str, int]:
        try:
            return gpu_metrics.decode((self.folder / "gpu_metrics").read_bytes())
        except OSError:
            return {}

    def power_w(self) -> float | None:
        microwatts = self.hwmon("power1_input") or self.hwmon("power1_average")
        return microwatts / 1e6 if microwatts else None

    def is_hotspot_near_limit(self) -> bool:
        now, limit = self.hwmon("temp2_input"), self.hwmon("temp2_crit")
        return now is not None and limit is not None and now >= limit - _NEAR_CRITICAL_MILLIDEGREES


class AmdSensors(Sensors):
    def __init__(self, device: Device) -> None:
        super().__init__(device)
        self._candidates = [_Card(folder) for folder in _cards_at(device.pci_address)] if device.pci_address else []
        self._clocks_hz: dict[str, list[int]] = {}
        self._last_metrics: dict[str, int] = {}
        self._summed_j, self._summed_at_s = 0.0, time.perf_counter()

    @property
    def _card(self) -> _Card | None:
        """A node's MI300As differ only in their domain, which OpenCL doesn't tell, but this process's queues do."""
        if len(self._candidates) > 1:
            domains = _domains_in_use()
            used = [card for card in self._candidates if int(card.folder.name.split(":")[0], 16) in domains]
            if len(used) != 1:
                return None
            self._candidates = used
        return self._candidates[0] if self._candidates else None

    def free_memory_bytes(self) -> int | None:
        """An APU's VRAM is only the part of the host's memory that its firmware has set aside."""
        if self._device.integrated or not (card := self._card):
            return None
        total, used = (read_number(card.folder / f"mem_info_vram_{name}") for name in ("total", "used"))
        return None if total is None or used is None else max(total - used, 0)

    def start_sampling(self) -> None:
        self._clocks_hz.clear()
        self.throttles()

    def note_sample(self) -> None:
        """The clocks fall within moments of a kernel's end, and read 0 once the GPU sleeps."""
        if card := self._card:
            for name, file in _CLOCKS.items():
                if hertz := card.hwmon(file):
                    self._clocks_hz.setdefault(name, []).append(hertz)

    def clocks_mhz(self) -> dict[str, int]:
        return {name: round(statistics.median(readings) / 1e6) for name, readings in self._clocks_hz.items()}

    def throttles(self) -> set[str]:
        if not (card := self._card):
            return set()
        before, now = self._last_metrics, card.metrics()
        self._last_metrics = now
        bits = now.get("throttle_bits", 0)
        # RDNA 3 and 4 set this bit even when they are idle and cold.
        if bits & gpu_metrics.HOTSPOT_BIT and not card.is_hotspot_near_limit():
            bits ^= gpu_metrics.HOTSPOT_BIT
        moved = (name for name in gpu_metrics.RESIDENCIES if name in now and now[name] != before.get(name, now[name]))
        flagged = {reason for reason, mask in gpu_metrics.THROTTLE_BITS.items() if bits & mask}
        return flagged | {gpu_metrics.RESIDENCIES[name] for name in moved}

    @property
    def meter(self) -> str | None:
        card = self._card
        return card.folder.name if card else None

    def energy_j(self) -> float | None:
        """Joules from the card's counter if it has one, or else from its power over the time between readings."""
        if not (card := self._card):
            return None
        if counted := card.metrics().get("energy"):
            return counted * gpu_metrics.ENERGY_UNIT_J
        if (power_w := card.power_w()) is None:
            return None
        now_s = time.perf_counter()
        self._summed_j += power_w * (now_s - self._summed_at_s)
        self._summed_at_s = now_s
        return self._summed_j

    def why_no_energy(self) -> str | None:
        if not (address := self._device.pci_address):
            return NO_ADDRESS
        if not self._candidates:
            return f"An AMD GPU's energy is read from Linux's amdgpu driver, which has no sensors at PCI {address}."
        return None

    def why_no_reading(self) -> str:
        if self._card:
            return super().why_no_reading()
        return (
            f"{len(self._candidates)} cards are at PCI {self._device.pci_address}, and the driver doesn't show which "
            "is in use, as happens in a container that hides process ids."
        )
