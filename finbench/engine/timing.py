"""Timing a case, a chunk at a time."""

import itertools
import statistics
import time
from collections import Counter
from collections.abc import Callable

from finbench.engine import sampling
from finbench.engine.communicator import ALONE, Communicator
from finbench.engine.estimates import estimates_across
from finbench.engine.executor import Executor
from finbench.hardware.load import LoadWatch
from finbench.isolation.serve import still_working


def _wall_times(executor: Executor, ranks: Communicator) -> dict[str, float]:
    """Each of the record's wall-clock times, once. The last trip leaves its outputs on the host."""
    benchmark = executor.problem.benchmark

    def timed(*stages: Callable[[], object]) -> list[float]:
        still_working()
        executor.poison(slices_too=True)
        ranks.barrier()
        marks = [time.perf_counter()]
        for stage in stages:
            stage()
            marks.append(time.perf_counter())
        return [end - start for start, end in itertools.pairwise(marks)]

    def launch() -> None:
        executor.start()()

    def finish() -> None:
        """Make the estimates across the ranks. With none to make, wait until every rank has its results."""
        if benchmark.means or benchmark.aggregates:
            estimates_across(ranks, executor.problem, [executor.part()])
        else:
            ranks.barrier()

    times = {}
    if ranks.gather:
        times["wall_s"] = sum(timed(launch, lambda: executor.download(only_reductions=True), finish))
    in_turn = timed(executor.upload, launch, executor.download, finish)
    times |= {"upload_s": in_turn[0], "download_s": in_turn[2], "end_to_end_s": sum(in_turn)}
    if executor.slices > 1:
        if not executor.is_built_in:
            executor.keep_trip()
        # This wipes the host's outputs, so the trip must write them all.
        executor.poison()
        executor.download()
        times["end_to_end_s"] = sum(timed(executor.round_trip, finish))
    executor.keep_trip()
    return times


class Timing:
    """The first chunk fixes the number of samples. Sample i is the sum of every chunk's i-th time.

    Ranks start each sample together, and the slowest one's times decide how many are taken.
    """

    def __init__(self, executor: Executor, ranks: Communicator = ALONE) -> None:
        self._executor, self._ranks = executor, ranks
        self._slow = False
        self.throttles: set[str] = set()
        self.samples_s: list[float] = []
        self.chunk_median_s = 0.0
        self.load = LoadWatch(executor.context.sensors)
        self._trips: list[Counter[str]] = []

    def add_chunk(self) -> None:
        """Time the items that are loaded. The device's outputs end as the last sample's."""
        executor, ranks, own = self._executor, self._ranks, []
        sensors = executor.context.sensors
        sensors.start_sampling()

        def take() -> float:
            own.append(executor.run(before=ranks.barrier))
            sensors.note_sample()
            self.throttles |= sensors.throttles()
            return max(ranks.exchange(own[-1]))

        is_first = not self.samples_s
        share = min(sum(ranks.exchange(executor.launch.count)) / executor.problem.size, 1)
        if is_first:
            with self.load:
                self._slow = sampling.is_slow(sampling.warm_up(take, ranks.clock), share)
            self._trips = [Counter() for _ in range(1 if self._slow else 5)]

        # The trips warm a later chunk up. Touching the host's pages first keeps page faults out of them.
        executor.poison_host()
        if executor.slices > 1:
            # The first one allocates the streams' buffers.
            executor.round_trip()
        for trip in self._trips:
            trip.update(_wall_times(executor, ranks))
        executor.poison_host()

        own.clear()
        with self.load:
            if is_first:
                sampling.sample_until_steady(take, share, self._slow, ranks.clock)
            for _ in self.samples_s:
                take()
        self.chunk_median_s = statistics.median(own)
        self.samples_s = own if is_first else [before + now for before, now in zip(self.samples_s, own, strict=True)]

    @property
    def transfers(self) -> dict[str, float]:
        return {name: statistics.median(trip[name] for trip in self._trips) for name in self._trips[0]}
