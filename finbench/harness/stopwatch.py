"""Timing one launch, so that neither Python's delay nor a warm cache is in the figure."""

import functools
import time
from collections.abc import Callable

import numpy as np

from finbench.backends.base import Backend, Pending
from finbench.backends.text import TextBackend
from finbench.benchmarks.base import Shape

# Drivers misreport their caches (NVIDIA's OpenCL calls a 50 MB one 4 MB), so the size comes from the memory's.
_MOST_EVICTION_BYTES = 512 * 2**20
_MEMORY_PER_EVICTION_BYTE = 32
_EVICTION_SHAPE = Shape(work_group_size=256, items_per_thread=8)
_HEAD_START_S = 400e-6
_CLOCK_CHECK_S = 0.01
_NEVER = np.uint32(0)


def _wall_time(launch: Callable[[], Pending]) -> tuple[float, float]:
    """A launch's seconds by the wall clock, and by the device's."""
    start = time.perf_counter()
    device_s = launch()()
    return time.perf_counter() - start, device_s


class Stopwatch:
    """For Numba and NumPy, whose launches time themselves."""

    timer = "monotonic clock"
    evicted_bytes = 0

    def time(self, launch: Callable[[], Pending]) -> float:
        return launch()()


class EventStopwatch(Stopwatch):
    """For CUDA and OpenCL."""

    def __init__(self, backend: Backend, compiler: TextBackend) -> None:
        device = backend.device
        self._sink = backend.allocate(np.dtype(np.uint32), 1)
        self._spinner = compiler.compile_tool("timing", "spin", "fp32", Shape(1, 1))
        turns, seconds, agrees = self._check_clock()
        self.timer = "device events" if agrees else "wall clock"
        self._head_start_turns = max(1, int(turns * _HEAD_START_S / seconds))

        if device.type == "gpu":
            self._evictor = compiler.compile_tool("timing", "evict", "fp32", _EVICTION_SHAPE)
            memory_share = (device.memory_bytes or 0) // _MEMORY_PER_EVICTION_BYTE
            room = min(_MOST_EVICTION_BYTES, memory_share, device.max_buffer_bytes or memory_share)
            self._eviction_tiles = max(1, room // (4 * self._evictor.tile))
            self._junk = backend.allocate(np.dtype(np.uint32), self._eviction_tiles * self._evictor.tile)
            self._junk.fill(0x5A)
            self.evicted_bytes = 4 * self._eviction_tiles * self._evictor.tile

    def _spin(self, turns: int) -> Pending:
        return self._spinner.launch(1, [np.uint32(turns), _NEVER, self._sink])

    def _check_clock(self) -> tuple[int, float, bool]:
        """A long spin's turns and seconds, and whether events agreed. Some drivers' events aren't in nanoseconds."""
        self._spin(1)()
        turns, tries = 2**12, 0
        while True:
            wall_s, device_s = _wall_time(functools.partial(self._spin, turns))
            if wall_s >= _CLOCK_CHECK_S and 0.7 < device_s / wall_s < 1.1:
                return turns, device_s, True
            # A busy host can delay any one launch, but hardly eight.
            tries += wall_s >= _CLOCK_CHECK_S
            if tries == 8 or turns >= 2**30:
                return turns, wall_s, False
            turns *= 2 if wall_s < 4 * _CLOCK_CHECK_S else 1

    def time(self, launch: Callable[[], Pending]) -> float:
        if self.evicted_bytes:
            self._evictor.launch(self._eviction_tiles, [self._junk, _NEVER, self._sink])
            head_start = self._spin(self._head_start_turns)
            if self.timer == "wall clock":
                head_start()
        return _wall_time(launch)[0] if self.timer == "wall clock" else launch()()


@functools.cache
def stopwatch_for(backend: Backend) -> Stopwatch:
    return EventStopwatch(backend, backend) if isinstance(backend, TextBackend) else Stopwatch()
