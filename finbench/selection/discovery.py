"""Finding every device, without loading a driver into this process."""

from collections.abc import Iterable

from finbench.backends import BACKENDS, LIBRARIES, Settings, driver_settings
from finbench.errors import DeviceError
from finbench.hardware.device import Device, Probe, failed_probe
from finbench.names import choose
from finbench.threads import in_background

USUAL_BACKENDS = tuple(name for name in BACKENDS if name not in LIBRARIES)
_found: dict[tuple[str, Settings], Probe] = {}


def _probe(name: str) -> Probe:
    backend, key = BACKENDS[name], (name, driver_settings())
    if key in _found:
        return _found[key]
    if not backend.is_installed():
        return Probe(name, installed=False)
    try:
        probe = backend.probe()
    except DeviceError as error:
        return failed_probe(name, error)
    # Asking about the CPU is quick, and its answer changes when this process is bound to other cores.
    if backend.reaches_gpus and not probe.faults:
        _found[key] = probe
    return probe


def discover(backends: Iterable[str] = USUAL_BACKENDS) -> list[Probe]:
    """What each backend offers. A sound answer is remembered until the drivers' environment variables change."""
    probing = [in_background(_probe, name) for name in backends]
    return [each.result() for each in probing]


def usual_and(libraries: Iterable[str]) -> list[str]:
    """The backends that are always listed, and then these array libraries."""
    return list(dict.fromkeys([*USUAL_BACKENDS, *(choose(name, LIBRARIES, "array library") for name in libraries)]))


def devices_in(probes: Iterable[Probe]) -> list[Device]:
    return [device for probe in probes for device in probe.devices]
