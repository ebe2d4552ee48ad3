"""The time from the host's inputs to the host's results, by the wall clock, and the transfers' part in it."""

import itertools
import statistics
import time
from collections.abc import Callable

from finbench.engine import sampling
from finbench.engine.chunk import Chunk
from finbench.engine.communicator import ALONE, Communicator
from finbench.engine.estimates import estimates_across
from finbench.isolation.serve import still_working

_TRIPS, _SLOW_TRIPS = 5, 1


class EndToEnd:
    """Samples of round trips. Sample i of each time is the sum of every chunk's i-th trip."""

    def __init__(self, ranks: Communicator = ALONE) -> None:
        self._ranks = ranks
        # By the name of the record's column that holds their median.
        self.samples_s: dict[str, list[float]] = {}

    @property
    def medians_s(self) -> dict[str, float]:
        return {name: statistics.median(samples) for name, samples in self.samples_s.items()}

    def _timed(self, chunk: Chunk, *stages: Callable[[], object]) -> list[float]:
        """Each stage's seconds, and then those of making the estimates, or of waiting for the other ranks' results."""
        problem = chunk.launch.problem
        still_working()
        chunk.poison()
        chunk.poison_slices()
        self._ranks.barrier()
        marks = [time.perf_counter()]
        for stage in stages:
            stage()
            marks.append(time.perf_counter())
        if problem.benchmark.means or problem.benchmark.aggregates:
            estimates_across(self._ranks, problem, [chunk.reductions()])
        else:
            self._ranks.barrier()
        return [end - start for start, end in itertools.pairwise([*marks, time.perf_counter()])]

    def _trip(self, chunk: Chunk) -> dict[str, float]:
        def launch() -> None:
            chunk.start()()

        times = {}
        if self._ranks.gather:
            times["wall_s"] = sum(self._timed(chunk, launch, lambda: chunk.download(only_reductions=True)))
        in_turn = self._timed(chunk, chunk.upload, launch, chunk.download)
        times |= {"upload_s": in_turn[0], "download_s": in_turn[2], "end_to_end_s": sum(in_turn)}
        chunk.check_end_to_end_outputs(is_overlapped=False)
        if chunk.slice_count > 1:
            # This wipes the host's outputs, so the overlapped trip must write them all.
            chunk.poison()
            chunk.download()
            times["end_to_end_s"] = sum(self._timed(chunk, lambda: chunk.round_trip(poisoned=False)))
            chunk.check_end_to_end_outputs(is_overlapped=True)
        return times

    def add(self, chunk: Chunk, is_slow: bool) -> None:
        # Touching the host's pages first keeps page faults out of the times.
        chunk.poison_host()
        if chunk.slice_count > 1:
            # The first one allocates the slices' buffers.
            chunk.round_trip(poisoned=False)
        trips = [self._trip(chunk) for _ in range(_SLOW_TRIPS if is_slow else _TRIPS)]
        for name in trips[0]:
            self.samples_s[name] = sampling.summed(self.samples_s.get(name, []), [trip[name] for trip in trips])
