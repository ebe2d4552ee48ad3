"""Finding every device, without loading a driver into this process."""

from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor

from finbench.errors import DeviceError
from finbench.hardware.cuda_probe import probe_cuda
from finbench.hardware.device import BACKENDS, Device, Fault, Probe
from finbench.hardware.host import package_version, probe_host
from finbench.hardware.opencl_probe import probe_opencl
from finbench.isolation.child import Child
from finbench.isolation.environment import Settings, driver_settings

# Each backend with a driver: the package that it needs, and its probe.
_DRIVERS: dict[str, tuple[str, Callable[[], Probe]]] = {
    "cuda": ("cuda-core", probe_cuda),
    "opencl": ("pyopencl", probe_opencl),
}
_found: dict[tuple[str, Settings], Probe] = {}


def _ask(backend: str, child: Child) -> Probe:
    try:
        return child.call(_DRIVERS[backend][1])
    except DeviceError as error:
        advice = "The other backends still work, and --backend leaves this one out."
        return Probe(backend, faults=(Fault(backend, f"Looking for {backend} devices failed. {error}\n", advice),))


def _probe_drivers(backends: Sequence[str]) -> dict[str, Probe]:
    """A child for each, so that one's crash doesn't lose the other's devices."""
    children: dict[str, Child] = {}
    with ThreadPoolExecutor() as pool:
        try:
            for backend in backends:
                children[backend] = Child()
            return dict(zip(children, pool.map(_ask, children, children.values()), strict=True))
        finally:
            for child in children.values():
                child.close()


def discover(backends: Iterable[str] = BACKENDS) -> list[Probe]:
    """What each backend offers. A sound answer is remembered until the drivers' environment variables change."""
    settings = driver_settings()
    probes = {backend: _found.get((backend, settings)) for backend in backends}
    wanted = [name for name, probe in probes.items() if not probe and name in _DRIVERS]
    for name, fresh in _probe_drivers([name for name in wanted if package_version(_DRIVERS[name][0])]).items():
        probes[name] = fresh
        if not fresh.faults:
            _found[name, settings] = fresh
    return [
        probe or (Probe(name, installed=False) if name in _DRIVERS else probe_host(name))
        for name, probe in probes.items()
    ]


def devices_in(probes: Iterable[Probe]) -> list[Device]:
    return [device for probe in probes for device in probe.devices]
