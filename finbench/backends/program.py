"""The one way to run code: a program is handed a launch's buffers, by name, and a stream, and gives spans to queue.

Each kind of implementation has a small adapter, which is a subclass of `Program`.
"""

import functools
import math
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

from finbench.hardware.device import Feature
from finbench.isolation.serve import still_working
from finbench.spec import Launch, Shape

if TYPE_CHECKING:
    from finbench.backends.context import Stream

# Waits for a span to end, and returns its seconds on the device.
Pending = Callable[[], float]
# Queues some work that is timed as one.
Span = Callable[[], Pending]
# A context's own buffers, by name.
Buffers = Mapping[str, Any]


def total(pending: Sequence[Pending]) -> float:
    """Wait for each span, and add up their seconds. Each one that ends is a heartbeat."""
    seconds = 0.0
    for wait in pending:
        seconds += wait()
        still_working()
    return seconds


def wall_time(span: Span) -> tuple[float, float]:
    """Run a span to its end. Returns its seconds by the wall clock, and by the device's."""
    start = time.perf_counter()
    device_s = span()()
    return time.perf_counter() - start, device_s


def untimed(*commands: Callable[[], object]) -> Span:
    """A span that only queues its work, for a caller that waits for the whole stream. Its seconds are unknown."""

    def span() -> Pending:
        for command in commands:
            command()
        return lambda: math.nan

    return span


class Work(NamedTuple):
    """A launch that is ready to queue, any number of times."""

    spans: Sequence[Span]
    # Whether the host may queue a span more slowly than the device runs it.
    is_slow_to_queue: bool = False

    def start(self) -> Pending:
        return functools.partial(total, [span() for span in self.spans])


@dataclass(frozen=True)
class Build:
    """How some code was compiled, for the record."""

    kernel_hash: str
    compiler: str
    options: tuple[str, ...] = ()
    shape: Shape | None = None
    # The environment's settings that changed the code, as NAME=value.
    settings: tuple[str, ...] = ()
    features: tuple[Feature, ...] = ()
    blas: str | None = None


class Program(ABC):
    """An implementation, compiled for a problem's precision and parameters. It serves every seed."""

    build: Build
    # Columns are padded to a multiple of this many items, and moments are stored once for each such tile.
    tile: int
    # Whether its first launch may finish the compiling, as with Numba and PoCL.
    compiles_in_first_launch = True
    # Whether every launch on the same inputs gives the same bits, if the code is finbench's own.
    repeats_exactly = False
    # Whether a user's code queues the work, and so might put it on another stream than the one that is timed; and what
    # to tell its author if it leaves an output empty, or works out of turn.
    hands_over_stream = False
    rule_on_outputs = rule_on_order = ""

    @abstractmethod
    def bind(self, launch: Launch, buffers: Buffers, stream: "Stream") -> Work:
        """Get ready to run the launch on these buffers. This isn't timed."""

    def bind_each_step(self, launch: Launch, buffers: Buffers, stream: "Stream") -> Sequence[Span]:
        """Get ready to run the launch with a span for each step, so that the steps can be timed one by one."""
        return self.bind(launch, buffers, stream).spans
