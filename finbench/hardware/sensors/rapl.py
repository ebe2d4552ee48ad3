"""The energy of the CPU packages, from the RAPL counters that Linux's powercap has for Intel's and AMD's x86 CPUs."""

import functools
import re
from pathlib import Path

from finbench.hardware.device import Device
from finbench.hardware.host import read_text
from finbench.hardware.sensors.base import Sensors, read_number

_POWERCAP = Path("/sys/class/powercap")


class CpuSensors(Sensors):
    def __init__(self, device: Device) -> None:
        super().__init__(device)
        self._last_uj: dict[Path, int] = {}
        self._total_uj = 0

    @functools.cached_property
    def _packages(self) -> list[Path]:
        """A sub-zone's cores are in its package, `psys` holds the packages, and `intel-rapl-mmio` repeats them."""
        zones = (zone for zone in _POWERCAP.glob("intel-rapl:*") if re.fullmatch(r"intel-rapl:[0-9a-f]+", zone.name))
        return sorted(zone for zone in zones if read_text(zone / "name").startswith("package-"))

    @property
    def meter(self) -> str:
        return "CPU packages"

    def energy_j(self) -> float | None:
        """Each counter wraps round at its own range, which takes minutes at full power."""
        for package in self._packages:
            now, whole_range = (read_number(package / name) for name in ("energy_uj", "max_energy_range_uj"))
            if now is None or not whole_range:
                return None
            self._total_uj += (now - self._last_uj.get(package, now)) % whole_range
            self._last_uj[package] = now
        return self._total_uj / 1e6 if self._packages else None

    def why_no_energy(self) -> str | None:
        if not self._packages:
            return (
                "This system has no RAPL counters. They need Linux on an x86 CPU, and most virtual machines and "
                "containers hide them."
            )
        for package in self._packages:
            try:
                (package / "energy_uj").read_bytes()
            except PermissionError:
                return (
                    "You may not read the CPU's RAPL counters, which Linux keeps for root because they can leak other "
                    "users' secrets. An administrator can give you read access to each powercap zone's energy_uj."
                )
            except OSError as error:
                return f"The RAPL counter of {package.name} can't be read: {error.strerror}."
        return None
