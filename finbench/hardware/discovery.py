"""Finding every device, without loading a driver into this process."""

import dataclasses
import os
from collections.abc import Callable, Iterable

from finbench.errors import DeviceError
from finbench.hardware import icd, opencl_probe, pocl_trial
from finbench.hardware.cuda_probe import probe_cuda
from finbench.hardware.device import BACKENDS, Device, Fault, Probe
from finbench.hardware.host import package_version, probe_host
from finbench.isolation.child import call_once, in_parallel
from finbench.isolation.environment import Settings, driver_settings

_found: dict[tuple[str, Settings], Probe] = {}


def _in_child(backend: str, probe: Callable[[], Probe]) -> Probe:
    """A child for each, so that one's crash doesn't lose the others' devices."""
    try:
        return call_once(probe)
    except DeviceError as error:
        advice = "The other backends still work, and --backend leaves this one out."
        return Probe(backend, faults=(Fault(backend, f"Looking for {backend} devices failed. {error}\n", advice),))


def _with_driver(found: Probe, driver: icd.UnregisteredDriver) -> Probe:
    """Its platforms are numbered after those already found, whose ids so stay as they are."""
    offered = {device.platform for device in found.devices}
    if driver.platform in offered:
        return found
    try:
        more = call_once(opencl_probe.probe_unregistered, driver, found.platform_count)
    except DeviceError as error:
        problem = f"The OpenCL driver {driver.library}, which is installed but not registered, failed. {error}\n"
        more = Probe("opencl", faults=(Fault("opencl", problem, "Reinstall it, or remove it.", maker=driver.maker),))
    return Probe(
        "opencl",
        devices=found.devices + tuple(device for device in more.devices if device.platform not in offered),
        empty_platforms=found.empty_platforms + more.empty_platforms,
        faults=found.faults + more.faults,
        unusable=found.unusable + more.unusable,
        notes=found.notes + more.notes,
        platform_count=found.platform_count + more.platform_count,
    )


def _find_opencl() -> Probe:
    found = _in_child("opencl", opencl_probe.probe_registered)
    if not icd.limiting_variable(os.environ) and not any("did not import" in fault.problem for fault in found.faults):
        for driver in icd.unregistered_drivers(os.environ):
            found = _with_driver(found, driver)
    tried = [pocl_trial.tried(device) for device in found.devices]
    return dataclasses.replace(
        found,
        devices=tuple(each for each in tried if isinstance(each, Device)),
        unusable=found.unusable + tuple(each for each in tried if isinstance(each, Fault)),
    )


# Each backend with a driver: the package that it needs, and how its devices are found.
_DRIVERS: dict[str, tuple[str, Callable[[], Probe]]] = {
    "cuda": ("cuda-core", lambda: _in_child("cuda", probe_cuda)),
    "opencl": ("pyopencl", _find_opencl),
}


def _probe(backend: str) -> Probe:
    if backend not in _DRIVERS:
        return probe_host(backend)
    package, find = _DRIVERS[backend]
    key = (backend, driver_settings())
    probe = _found.get(key) or (find() if package_version(package) else Probe(backend, installed=False))
    if probe.installed and not probe.faults:
        _found[key] = probe
    return probe


def discover(backends: Iterable[str] = BACKENDS) -> list[Probe]:
    """What each backend offers. A sound answer is remembered until the drivers' environment variables change."""
    return in_parallel(_probe, backends)


def devices_in(probes: Iterable[Probe]) -> list[Device]:
    return [device for probe in probes for device in probe.devices]
