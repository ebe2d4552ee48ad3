"""The backends. Each describes itself without loading its driver, which only a child process does."""

import functools
import os
from collections.abc import Mapping
from typing import TYPE_CHECKING

from finbench.backends import cuda, libraries, numba, numpy, opencl
from finbench.backends.base import matches
from finbench.hardware.device import Device

if TYPE_CHECKING:
    from finbench.backends.context import Context

BACKENDS = {
    each.name: each for each in (cuda.BACKEND, opencl.BACKEND, numba.BACKEND, numpy.BACKEND, *libraries.BACKENDS)
}
LIBRARIES = tuple(name for name, each in BACKENDS.items() if each.is_library)
# Those that compile kernel texts, which have a launch shape and can be printed and edited.
TEXT_BACKENDS = tuple(name for name, each in BACKENDS.items() if each.text_marker)
FEATURES_VARIABLE = "FINBENCH_FEATURES"
_OWN_VARIABLES = ("FINBENCH_SAMPLING_SECONDS", FEATURES_VARIABLE)
# Environment variables, as sorted pairs.
Settings = tuple[tuple[str, str], ...]


@functools.cache
def open_device(device: Device, threads: int | None = None) -> "Context":
    """It is kept, with its compiled kernels, for the life of the process."""
    return BACKENDS[device.backend].open(device, threads)


def title_of(backend: str) -> str:
    """Such as OpenCL. A record may name a backend that isn't here."""
    return BACKENDS[backend].title if backend in BACKENDS else backend.capitalize()


def compiler_settings(backend: str, runtime: str | None, environment: Mapping[str, object]) -> tuple[str, ...]:
    return BACKENDS[backend].compiler_settings(runtime, environment) if backend in BACKENDS else ()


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
