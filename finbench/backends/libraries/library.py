"""What the backends need of an array library, besides what an array function does."""

import dataclasses
import math
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

from finbench.backends.program import Pending
from finbench.hardware.device import Device
from finbench.hardware.host import cpu_device
from finbench.hardware.makers import MAKERS, gpu_maker
from finbench.hardware.sensors import nvml
from finbench.spec import Array, OnArrays


def cpu_of(backend: str, title: str, version: str) -> Device:
    return dataclasses.replace(cpu_device(backend, title, version), id=f"{backend}:cpu")


def gpu_of(backend: str, title: str, version: str, number: int, name: str, vendor: str, **fields: Any) -> Device:
    """A library's GPU as a device. `vendor` may be any words that name the maker."""
    maker = gpu_maker(0, vendor, name)
    if maker == "nvidia" and (driver := nvml.driver_version()):
        version += f" on driver {driver}"
    return Device(
        f"{backend}:{number}", backend, name, "gpu", MAKERS.get(maker or "", ""), title, version, maker, **fields
    )


class Library(ABC):
    """An ArrayLibrary on one device. These defaults are for one that doesn't compile, and runs on a CPU."""

    xp: Any
    seed = 0
    # For the record: what makes its kernels, and how.
    compiler: str
    options: tuple[str, ...] = ()

    @abstractmethod
    def constant(self, values: Array) -> Any: ...

    @abstractmethod
    def to_host(self, array: Any) -> Array: ...

    @abstractmethod
    def normal(self, shape: tuple[int, ...], precision: str) -> Any: ...

    @abstractmethod
    def erf(self, x: Any) -> Any: ...

    @abstractmethod
    def wait(self, arrays: Any) -> None:
        """Wait until these arrays are computed. They may be in a list or a dict."""

    def ndtr(self, x: Any) -> Any:
        return 0.5 + 0.5 * self.erf(x * math.sqrt(0.5))

    def sum_rows(self, matrix: Any) -> Any:
        return matrix.sum(0)

    def highest(self, matrix: Any, count: int) -> Any:
        return self.xp.sort(matrix)[:, -count:]

    def fuse(self, function: Callable[..., Any]) -> Callable[..., Any]:
        return function

    def compile(self, function: OnArrays, precision: str) -> OnArrays:
        return function

    def reseed(self, seed: int) -> None:
        self.seed = seed

    def filled(self, value: Array, shape: tuple[int, ...]) -> Any:
        """An array of this one value, bit for bit."""
        return self.xp.broadcast_to(self.constant(value), shape).copy()

    def timed(self, work: Callable[[], Any]) -> Pending:
        """Time `work`, which returns the arrays that it makes. A library on a GPU overrides this to use events."""
        start = time.perf_counter()
        self.wait(work())
        seconds = time.perf_counter() - start
        return lambda: seconds

    def free_memory_bytes(self) -> int | None:
        """The GPU's free memory, counting what the library has cached for reuse. None for a CPU."""
        return None
