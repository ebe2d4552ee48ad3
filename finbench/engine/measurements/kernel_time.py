"""The time of a launch alone, with its inputs already on the device."""

import functools
import statistics
from collections.abc import Callable

from finbench.engine import sampling
from finbench.engine.chunk import Chunk
from finbench.engine.communicator import ALONE, Communicator
from finbench.hardware.load import LoadWatch
from finbench.hardware.sensors.base import Sensors


class KernelTime:
    """Samples of launches. The first chunk fixes their number, and sample i is the sum of every chunk's i-th time.

    Ranks start each sample together, and the slowest one's times decide how many are taken.
    """

    def __init__(self, sensors: Sensors, ranks: Communicator = ALONE) -> None:
        self._sensors, self._ranks = sensors, ranks
        self.samples_s: list[float] = []
        self.last_chunk_median_s = 0.0
        # Whether the case is so slow that every measurement takes fewer samples.
        self.is_slow = False
        # The first chunk's share of the case, and so of the time for sampling.
        self.share = 1.0
        # What may have disturbed the samples: the reasons that the device's clocks were held down, and other work.
        self.throttles: set[str] = set()
        self.load = LoadWatch(sensors)

    def _take(self, time_launch: Callable[[], float], own_s: list[float]) -> float:
        """Add this rank's time to `own_s`, and return the slowest rank's."""
        own_s.append(time_launch())
        self._sensors.note_sample()
        self.throttles |= self._sensors.throttles()
        return max(self._ranks.exchange(own_s[-1]))

    def warm_up(self, chunk: Chunk) -> None:
        """Only the first chunk is launched, since the end-to-end trips are enough to warm a later one up."""
        self._sensors.start_sampling()
        if not self.samples_s:
            self.share = min(sum(self._ranks.exchange(chunk.count)) / chunk.launch.problem.size, 1)
            time_launch = functools.partial(chunk.time_launch, self._ranks)
            with self.load:
                last_s = sampling.warm_up(lambda: self._take(time_launch, []), self._ranks.clock)
            self.is_slow = sampling.is_slow(last_s, self.share)
            # The device may still have been recovering from the case before.
            self.throttles.clear()

    def add(self, chunk: Chunk, time_launch: Callable[[], float] | None = None) -> None:
        """Sample a chunk that is uploaded. The device's outputs end as the last sample's."""
        own_s: list[float] = []
        take = functools.partial(self._take, time_launch or functools.partial(chunk.time_launch, self._ranks), own_s)
        chunk.poison_host()
        with self.load:
            if not self.samples_s:
                sampling.sample_until_steady(take, self.share, self.is_slow, self._ranks.clock)
            for _ in self.samples_s:
                take()
        self.last_chunk_median_s = statistics.median(own_s)
        self.samples_s = sampling.summed(self.samples_s, own_s)
