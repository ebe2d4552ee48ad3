"""Timing an array library on a GPU, from a cold cache."""

import math
import time

import numpy as np

from finbench.backends.context import Stopwatch
from finbench.backends.libraries.library import Library
from finbench.backends.program import Work
from finbench.backends.stopwatch import MOST_HEAD_START_S, eviction_bytes
from finbench.hardware.device import Device


class LibraryStopwatch(Stopwatch):
    """The GPU goes on evicting its cache while Python queues the kernels, so Python's delay isn't in the time."""

    timer = "device events"

    def __init__(self, device: Device, library: Library) -> None:
        self._library = library
        self.evicted_bytes = eviction_bytes(device) // 4 * 4
        self._junk = library.filled(np.ones(1, np.float32), (max(self.evicted_bytes // 4, 1),))
        self._eviction_s = min(library.timed(self._junk.sum)() for _ in range(3))
        self._queueing_s = 0.0

    def time(self, work: Work) -> float:
        # Seeding may wait for the GPU, which would use up the head start.
        self._library.reseed(self._library.seed)
        # Queueing an eviction can itself take Python half as long as the GPU takes over it.
        head_start_s = min(4 * self._queueing_s, MOST_HEAD_START_S)
        for _ in range(1 + math.ceil(head_start_s / max(self._eviction_s, 1e-5))):
            self._junk.sum()
        start = time.perf_counter()
        pending = work.start()
        # The least so far, since a function that waits for the GPU would seem to need an ever longer head start.
        self._queueing_s = min(time.perf_counter() - start, 1.1 * self._queueing_s or math.inf)
        return pending()
