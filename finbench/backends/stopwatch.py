"""Timing a span by the device's events, so that neither Python's delay nor a warm cache is in the figure."""

import time

import numpy as np

from finbench.backends.context import Call, Context, Kernels, Stopwatch
from finbench.backends.program import Span, Work, total, wall_time
from finbench.hardware.device import Device
from finbench.spec import Shape

# Drivers misreport their caches (NVIDIA's OpenCL calls a 50 MB one 4 MB), so the size comes from the memory's.
_MOST_EVICTION_BYTES = 512 * 2**20
_MEMORY_PER_EVICTION_BYTE = 32
_LEAST_HEAD_START_S, MOST_HEAD_START_S = 400e-6, 0.25
_CLOCK_CHECK_S = 0.01
_NEVER = np.uint32(0)


def eviction_bytes(device: Device) -> int:
    """Reading this much leaves nothing else in a GPU's cache."""
    memory_share = device.memory_bytes // _MEMORY_PER_EVICTION_BYTE if device.memory_bytes else _MOST_EVICTION_BYTES
    return min(_MOST_EVICTION_BYTES, memory_share, device.max_buffer_bytes or memory_share)


class EventStopwatch(Stopwatch):
    def __init__(self, context: Context) -> None:
        device = context.device
        self._context, self._stream = context, context.streams[0]
        self._sink = context.allocate(np.dtype(np.uint32), (1,))
        self._spinner = self._tool("spin", Shape(1, 1))
        turns, seconds, agrees = self._check_clock()
        self.unit = 1.0 if agrees else self._measure_unit(turns)
        self.timer = "device events" if agrees else "rescaled device events" if self.unit else "wall clock"
        self._turns_per_s = turns / seconds
        # How long the host took to queue a span of the last launch.
        self._queueing_s = 0.0

        if device.type == "gpu":
            evictor = self._tool("evict", Shape(work_group_size=256, items_per_thread=8))
            tiles = max(1, eviction_bytes(device) // (4 * evictor.tile))
            junk = context.allocate(np.dtype(np.uint32), (tiles * evictor.tile,))
            self._stream.fill(junk, 0x5A)
            self._evict = self._stream.prepare(evictor, [Call("evict", tiles, [junk, _NEVER, self._sink])])
            self.evicted_bytes = 4 * tiles * evictor.tile

    def _tool(self, kernel: str, shape: Shape) -> Kernels:
        kernels = self._context.compile_tool("timing", kernel, "fp32", shape)
        assert kernels
        return kernels

    def _spin(self, turns: int) -> Span:
        return self._stream.prepare(self._spinner, [Call("spin", 1, [np.uint32(turns), _NEVER, self._sink])])

    def _check_clock(self) -> tuple[int, float, bool]:
        """A long spin's turns and seconds, and whether events agreed. Some drivers' events aren't in nanoseconds."""
        self._spin(1)()()
        turns, tries = 2**12, 0
        while True:
            wall_s, device_s = wall_time(self._spin(turns))
            if wall_s >= _CLOCK_CHECK_S and 0.7 < device_s / wall_s < 1.1:
                return turns, device_s, True
            # A busy host can delay any one launch, but hardly eight.
            tries += wall_s >= _CLOCK_CHECK_S
            if tries == 8 or turns >= 2**30:
                return turns, wall_s, False
            turns *= 2 if wall_s < 4 * _CLOCK_CHECK_S else 1

    def _measure_unit(self, turns: int) -> float:
        """The seconds in a unit of events that don't count nanoseconds, as Apple's don't. It is 0 if they keep no time.

        The difference between two spins leaves out the delay in launching them.
        """
        short, long = (min(wall_time(self._spin(n)) for _ in range(3)) for n in (turns, min(4 * turns, 2**32 - 1)))
        if long[1] <= short[1]:
            return 0
        unit = (long[0] - short[0]) / (long[1] - short[1])
        # A unit near 1 is more likely a busy host's delays.
        return unit if 0.7 < unit * short[1] / short[0] < 1.1 and not 0.1 < unit < 10 else 0

    def _spin_for(self, seconds: float) -> Span:
        return self._spin(min(max(1, int(seconds * self._turns_per_s)), 2**31))

    def delay(self, seconds: float) -> None:
        self._spin_for(seconds)()

    def time(self, work: Work) -> float:
        if self.evicted_bytes:
            self._evict()
        if not self.unit:
            self._stream.finish()
            return wall_time(work.start)[0]
        needed_s = 2 * self._queueing_s if work.is_slow_to_queue else 0
        head_start = self._spin_for(min(max(_LEAST_HEAD_START_S, needed_s), MOST_HEAD_START_S))
        pending, queueing_s = [], []
        for span in work.spans:
            if self.evicted_bytes or (work.is_slow_to_queue and self._context.queues_spans):
                # The device spins while the host queues the steps, so it never waits for Python between them.
                head_start()
            start = time.perf_counter()
            pending.append(span())
            queueing_s.append(time.perf_counter() - start)
        # The first span found the queue empty, and is as long as any.
        self._queueing_s = queueing_s[0]
        return self.unit * total(pending)
