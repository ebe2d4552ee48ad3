"""What an open device does: compile, move bytes and launch. It never judges an answer or summarises a time."""

import functools
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np

from finbench.backends.program import Build, Program, Span, Work
from finbench.backends.routes import Route
from finbench.errors import InputError
from finbench.hardware.device import Device
from finbench.hardware.host import available_memory_bytes
from finbench.hardware.sensors import sensors_of
from finbench.hardware.sensors.base import Sensors
from finbench.spec import Array, Implementation, Problem, Shape

# By kind of implementation: what makes its program for a problem.
Adapters = Mapping[type[Implementation], Callable[[Problem, Any], Program]]
# One each for an upload, a kernel and a download.
GPU_STREAMS = 3


class Buffer(Protocol):
    """An array on the device, and its twin on the host."""

    @property
    def host(self) -> Array: ...
    def close(self) -> None: ...


class Call(NamedTuple):
    """A step, with its buffers."""

    kernel: str
    groups: int
    arguments: Sequence[np.generic | Buffer]


@dataclass(frozen=True)
class Kernels:
    """A compiled kernel text, or a module of Numba's kernels."""

    build: Build
    # The items that one work-group handles.
    tile: int
    # The backend's own handle for a kernel, by its name.
    kernel: Callable[[str], Any]


class Stream(Protocol):
    """A queue of work that runs in order, beside the device's other streams. Only `finish` and a Pending wait.

    It takes its own context's buffers, and parts of their host arrays. An offset is in bytes from a buffer's start,
    and may reach into its margins.
    """

    def upload(self, buffer: Any, source: Array, offset: int = 0) -> None: ...
    def download(self, buffer: Any, target: Array, offset: int = 0) -> None: ...
    def fill(self, buffer: Any, byte: int) -> None: ...
    def prepare(self, kernels: Kernels, calls: Sequence[Call]) -> Span: ...
    def finish(self) -> None: ...


class Stopwatch:
    """Times a launch. This one is for spans that read the host's clock."""

    timer = "monotonic clock"
    evicted_bytes = 0
    # The seconds in each of a span's own. It is 0 if they can't be believed.
    unit = 1.0

    def time(self, work: Work) -> float:
        return work.start()()

    def delay(self, seconds: float) -> None:
        """Keep the first stream busy for about this long. Work on the host is never queued, so it needs no delay."""


class Context(ABC):
    """One open device."""

    streams: Sequence[Stream]
    # False if kernels work on the host's arrays, in place.
    copies_data = True
    # False if a span is over by the time that it returns.
    queues_spans = True
    # A driver's queue holds only so many steps, and the host has to wait if a span has more.
    steps_per_span = 1024
    # True if binding a launch of a new length compiles.
    compiles_each_size = False
    # The seconds spent so far on compiling as launches were bound.
    late_compile_s = 0.0

    def __init__(self, device: Device, threads: int | None = None) -> None:
        self.device = device
        # The CPU threads that a launch uses; None on other devices.
        self.threads = threads

    def _adapters(self) -> Adapters:
        """The adapter for each kind of implementation that this context runs."""
        return {}

    def compile(self, problem: Problem, implementation: Implementation) -> Program:
        adapters = self._adapters()
        for kind, adapter in adapters.items():
            if isinstance(implementation, kind):
                return adapter(problem, implementation)
        kinds = " or ".join(kind.__name__ for kind in adapters)
        raise InputError(f"The {self.device.backend} backend runs {kinds}, and not {type(implementation).__name__}.")

    def compile_tool(self, file: str, kernel: str, precision: str, shape: Shape) -> Kernels | None:
        """A kernel in finbench.kernels that is no benchmark's. None if this backend compiles nothing."""
        return None

    @abstractmethod
    def allocate(self, dtype: np.dtype[Any], shape: tuple[int, ...], margin: int = 0) -> Buffer:
        """Allocate a buffer, with `margin` bytes more at each end, which a kernel isn't told of."""

    def routes(self, program: Program) -> Sequence[Route]:
        """The ordinary ways in which a request can reach the program and come back."""
        return [Route(self, self.streams[0])]

    def can_borrow(self, array: Array) -> bool:
        """Whether an array that is shared with another process can be assigned to a buffer's `host`, at no loss."""
        return False

    def _reported_free_bytes(self) -> int | None:
        """The driver's or the library's own figure for the device's free memory, if it has one."""
        return None

    def free_memory_bytes(self) -> int | None:
        """Room on the device. NVIDIA's integrated GPUs count the host's file cache as used, though it gives way."""
        free = self._reported_free_bytes()
        if free is not None and self.device.integrated and self.device.maker == "nvidia":
            return max(free, available_memory_bytes())
        return free

    @functools.cached_property
    def stopwatch(self) -> Stopwatch:
        return Stopwatch()

    @functools.cached_property
    def sensors(self) -> Sensors:
        return sensors_of(self.device)
