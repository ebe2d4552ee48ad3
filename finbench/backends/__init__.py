"""The backends. Each describes itself without loading its driver, which only a child process does."""

import functools
import os
from collections.abc import Sequence
from typing import TYPE_CHECKING

from finbench.backends import cpp, cuda, libraries, numba, numpy, opencl, port
from finbench.backends.base import Backend, matches
from finbench.hardware.device import Device
from finbench.isolation.child import loading_first

if TYPE_CHECKING:
    from finbench.backends.context import Context
    from finbench.spec import Benchmark, Implementation

BACKENDS = {
    each.name: each
    for each in (cuda.BACKEND, opencl.BACKEND, numba.BACKEND, *cpp.BACKENDS, numpy.BACKEND, *libraries.BACKENDS)
}
# It runs pytest's pricers. It offers no device, so no flag can name it.
PYTHON = Backend(name="python", title="Python", language="python", module="finbench.backends.pricer")
# Each library that `--port` names is a device of this one.
PORT = port.BACKEND
LIBRARIES = tuple(name for name, each in BACKENDS.items() if each.is_library)
CPP_BACKENDS = tuple(name for name, each in BACKENDS.items() if each.takes_compiler)
# These are slow to ask for their devices, so even `devices` and `doctor` leave them out unless they are named.
SLOW_TO_ASK = (*CPP_BACKENDS, *LIBRARIES)
# Those that compile kernel texts, which have a launch shape and can be printed and edited.
TEXT_BACKENDS = tuple(name for name, each in BACKENDS.items() if each.text_marker)
FEATURES_VARIABLE = "FINBENCH_FEATURES"
_OWN_VARIABLES = ("FINBENCH_SAMPLING_SECONDS", FEATURES_VARIABLE)
# Environment variables, as sorted pairs.
Settings = tuple[tuple[str, str], ...]


def backend_named(name: str) -> Backend:
    """A record may name a backend that isn't here. That gets a description that offers nothing."""
    known = {**BACKENDS, PYTHON.name: PYTHON, PORT.name: PORT}
    return known.get(name) or Backend(name=name, title=name.capitalize(), language=name, module="")


@functools.cache
def open_device(device: Device, threads: int | None = None) -> "Context":
    """Open a device, and keep it with its compiled kernels for the life of the process."""
    return backend_named(device.backend).open(device, threads)


def worker_environment(device: Device, threads: int | None = None) -> dict[str, str]:
    """The variables that a process must start with to open the device."""
    backend = backend_named(device.backend)
    return {
        **(backend.thread_variables(device, threads) if threads else {}),
        **loading_first(backend.first_library(device)),
    }


def implementations_on(device: Device, benchmark: "Benchmark") -> Sequence["Implementation"]:
    """The benchmark's implementations that the device can run."""
    if device.port:
        return port.implementations(device.port, benchmark)
    return backend_named(device.backend).implementations(benchmark)


def is_recorded(name: str, value: str) -> bool:
    """Whether a record may hold this value of an environment variable. Any other could name a user or a host."""
    return name in _OWN_VARIABLES or any(each.is_recorded(name, value) for each in BACKENDS.values())


@functools.lru_cache(1)
def _settings(_: object) -> Settings:
    patterns = (*_OWN_VARIABLES, *(pattern for each in BACKENDS.values() for pattern in each.variables))
    return tuple(sorted(item for item in os.environ.items() if matches(item[0], patterns)))


def driver_settings() -> Settings:
    """The variables that change what drivers do. A child that was started under other values can't be reused."""
    # Decoding every variable would take a tenth of a small `price` call, so the raw ones tell whether any changed.
    return _settings(tuple(getattr(os.environ, "_data", os.environ).items()))
