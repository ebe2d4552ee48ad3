"""Finding every device, without loading a driver into this process."""

from collections.abc import Hashable, Iterable

from finbench.backends import BACKENDS, CPP_BACKENDS, SLOW_TO_ASK, driver_settings
from finbench.backends.cpp.compiler import split_command
from finbench.errors import DeviceError, InputError
from finbench.hardware.device import Device, Probe, failed_probe
from finbench.names import choose
from finbench.threads import in_background

USUAL_BACKENDS = tuple(name for name in BACKENDS if name not in SLOW_TO_ASK)
_found: dict[Hashable, Probe] = {}


def _probe(name: str, compiler: str | None) -> Probe:
    backend = BACKENDS[name]
    arguments = [compiler] if backend.takes_compiler else []
    key = (name, driver_settings(), *arguments)
    if key in _found:
        return _found[key]
    if not backend.is_installed():
        return Probe(name, installed=False)
    try:
        probe = backend.probe(*arguments)
    except DeviceError as error:
        return failed_probe(name, error)
    # Asking about the CPU is quick, and its answer changes when this process is bound to other cores.
    if backend.reaches_gpus and not probe.faults:
        _found[key] = probe
    return probe


def discover(backends: Iterable[str] = USUAL_BACKENDS, compiler: str | None = None) -> list[Probe]:
    """What each backend offers. A sound answer is remembered until the drivers' environment variables change."""
    probing = [in_background(_probe, name, compiler) for name in backends]
    return [each.result() for each in probing]


def discover_with(named: Iterable[str], compiler: str | None = None) -> list[Probe]:
    """What the backends that are always listed offer, and then these others, which may be in comma lists."""
    names = (name.strip() for listed in named for name in str(listed).split(","))
    backends = dict.fromkeys([*USUAL_BACKENDS, *(choose(name, BACKENDS, "backend") for name in names)])
    check_compiler(compiler, backends)
    return discover(backends, compiler)


def check_compiler(compiler: str | None, backends: Iterable[str]) -> None:
    if compiler is None:
        return
    if not (words := split_command(compiler, "--compiler")):
        raise InputError('--compiler is empty. Give a program and any flags, such as "clang++ -O2".')
    if words[1:] and not words[1].startswith(("-", "@")):
        raise InputError(f"--compiler takes one program and its flags, not {words[1]}. Put a wrapper in a script.")
    if not any(BACKENDS[name].takes_compiler for name in backends):
        raise InputError(f"--compiler is for the backends {', '.join(CPP_BACKENDS)}. Name one with --backend.")


def devices_in(probes: Iterable[Probe]) -> list[Device]:
    return [device for probe in probes for device in probe.devices]
