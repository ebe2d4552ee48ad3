"""From a port's file to its device."""

import dataclasses
from pathlib import Path

from finbench.backends.port import BACKEND
from finbench.backends.port.interface import MEMORY_FUNCTIONS, CPort, open_port, text_of
from finbench.errors import FinbenchError, InputError, NoDeviceError
from finbench.hardware.device import Device, PortLibrary
from finbench.hardware.host import cpu_device, usable_cores
from finbench.hardware.makers import MAKERS, gpu_maker
from finbench.isolation.child import call_once, loading_first
from finbench.isolation.serve import report_progress
from finbench.modules import file_stamp

_MOST_NAME_CHARACTERS = 40
_MOST_PADDING = 2**20


def _check(port: CPort) -> None:
    texts = ("name", "model", "compiler", "benchmarks")
    if lacking := [name for name in texts if not text_of(getattr(port, name))] + ([] if port.run else ["run"]):
        raise InputError(f"Its finbench_port has no `{'` or `'.join(lacking)}`.")
    if max(len(text_of(port.name)), len(text_of(port.model))) > _MOST_NAME_CHARACTERS:
        raise InputError(f"Its name and its model may each have {_MOST_NAME_CHARACTERS} characters at most.")
    if text_of(port.name) == "default":
        raise InputError("Its name can't be `default`, which stands for finbench's own kernels.")
    if port.unavailable:
        raise NoDeviceError(f"It says that it can't run here: {text_of(port.unavailable)}")
    if (lacking := [name for name in MEMORY_FUNCTIONS if not getattr(port, name)]) and port.allocate:
        raise InputError(f"It has memory of its own, so it needs `{'` and `'.join(lacking)}` too.")
    if bool(port.allocate_host) != bool(port.release_host):
        raise InputError("It must have both `allocate_host` and `release_host`, or neither.")
    if not port.gpu and not port.threads:
        raise InputError("It names no `gpu`, so `threads` must say how many of the CPU's it uses.")
    if port.padding > _MOST_PADDING:
        raise InputError(f"Its padding is {port.padding:,} items, and the limit is {_MOST_PADDING:,}.")
    if wrong := [word for word in text_of(port.only).split() if not all(word.partition("="))]:
        raise InputError(f"Its `only` must hold NAME=VALUE, with spaces between, and not {wrong[0]!r}.")


def _describe(path: str, file_hash: str, number: int) -> Device:
    report_progress("opening it", 0)
    _check(port := open_port(path, usable_cores()))
    library = PortLibrary(
        *(path, file_hash, text_of(port.name), text_of(port.compiler)),
        flags=tuple(text_of(port.flags).split()),
        benchmarks=tuple(text_of(port.benchmarks).replace(",", " ").split()),
        only=tuple(word.partition("=")[::2] for word in text_of(port.only).split()),
    )
    device = cpu_device(BACKEND.name, text_of(port.model), "")
    if gpu := text_of(port.gpu):
        maker = gpu_maker(0, "", gpu)
        device = Device("", BACKEND.name, gpu, "gpu", MAKERS.get(maker or "", ""), device.platform, "", maker)
        device = dataclasses.replace(device, pci_address=text_of(port.pci_address).lower() or None)
    return dataclasses.replace(device, id=f"{BACKEND.name}:{number}", port=library)


def port_device(path: Path, number: int, timeout_s: float | None) -> Device:
    """Open the library in a child, and read what it says of itself."""
    try:
        file_hash, whole = file_stamp(path), str(path.absolute())
        return call_once(_describe, whole, file_hash, number, timeout_s=timeout_s, environment=loading_first(whole))
    except OSError as error:
        raise InputError(f"Can't read the port {path}: {error.strerror}.") from error
    except FinbenchError as error:
        raise type(error)(f"Can't use the port {path}. {error}") from error
