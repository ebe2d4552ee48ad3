"""Choosing among devices. Everything here is a pure function of the Device records, in any order."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from finbench.backends import BACKENDS
from finbench.hardware.device import Device
from finbench.hardware.makers import MAKERS, NAMED_RUNTIMES
from finbench.names import fold

PLATFORM_WORDS = (*MAKERS, "gpu", "cpu", *NAMED_RUNTIMES)
_TYPES = ("gpu", "accelerator", "cpu", "simulator")


def _backend_of_id(word: str) -> str | None:
    return next((name for name, backend in BACKENDS.items() if backend.is_id(word)), None)


@dataclass(frozen=True)
class Selector:
    """`--platform`, `--device` and one `--backend`. A device must match all that are given."""

    platform: str | None = None
    device: str | None = None
    backend: str | None = None
    # `--compiler`, which decides what devices a backend of C++ has.
    compiler: str | None = None

    def __str__(self) -> str:
        flags = {"--platform": self.platform, "--device": self.device, "--backend": self.backend}
        return " ".join(f"{flag} {_quoted(word)}" for flag, word in flags.items() if word)

    @property
    def maker(self) -> str | None:
        return fold(self.platform) if self.platform and fold(self.platform) in MAKERS else None

    def may_use(self, backend: str) -> bool:
        by_id = _backend_of_id(fold(self.device or ""))
        is_named = backend in (self.backend, by_id, fold(self.platform or ""))
        return {self.backend, by_id} <= {None, backend} and (is_named or not BACKENDS[backend].only_when_named)

    def matches(self, device: Device) -> bool:
        return (
            self.may_use(device.backend)
            and (self.platform is None or _platform_matches(fold(self.platform), device))
            and (self.device is None or _device_matches(fold(self.device), device))
            # A simulator never runs just because nothing better was there.
            and (device.type != "simulator" or bool(self.device or self.platform))
        )


def _quoted(word: str) -> str:
    return f'"{word}"' if " " in word else word


def _platform_matches(word: str, device: Device) -> bool:
    if word in MAKERS:
        return device.maker == word
    if word in ("gpu", "cpu"):
        return device.type == word
    if word in NAMED_RUNTIMES:
        return device.runtime == word
    return word in fold(device.platform)


def _device_matches(word: str, device: Device) -> bool:
    return device.id == word if _backend_of_id(word) else word in fold(device.name)


def _rank(device: Device) -> tuple[Any, ...]:
    # Past the runtime: one that works in full, the larger device, then anything but the order of enumeration.
    size = (device.own_builtins, -(device.memory_bytes or 0), -device.compute_units)
    names = (device.name, device.platform, device.driver, device.pci_address or "")
    return _TYPES.index(device.type), device.integrated, BACKENDS[device.backend].rank(device), *size, *names, device.id


def ranked(devices: Iterable[Device]) -> list[Device]:
    """The devices in order, best first."""
    return sorted(devices, key=_rank)


def best(devices: Iterable[Device], selector: Selector) -> Device | None:
    return min(filter(selector.matches, devices), key=_rank, default=None)


def flags_for(device: Device, devices: Sequence[Device]) -> str:
    """The plainest flags that pick this device from these."""
    word = device.maker or (device.runtime if device.runtime in NAMED_RUNTIMES else None)
    candidates = (
        [Selector(backend=device.backend)] if BACKENDS[device.backend].only_when_named or device.id in BACKENDS else []
    )
    if word:
        candidates += [Selector(word), Selector(word, backend=device.backend)]
    if device.runtime in NAMED_RUNTIMES:
        candidates.append(Selector(device.runtime))
    return str(next((s for s in candidates if best(devices, s) == device), Selector(device=device.id)))
