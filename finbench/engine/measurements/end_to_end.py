"""The time from the host's inputs to the host's results, by the wall clock, and the transfers' part in it.

A simulation's results are its estimates, so its trips leave each path's outputs on the device.
"""

import contextlib
import itertools
import statistics
import time
from collections.abc import Callable, Iterator

from finbench.engine import sampling
from finbench.engine.chunk import Chunk
from finbench.engine.communicator import ALONE, Communicator
from finbench.engine.estimates import estimates_across
from finbench.engine.measurements.kernel_time import KernelTime
from finbench.isolation.serve import still_working

# Of the time for which a noisy kernel is sampled.
_SHARE_OF_BUDGET = 0.25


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

    def _trip(self, chunk: Chunk) -> tuple[dict[str, float], float]:
        """A sample of each column, and the launch's seconds on the device."""
        executor, launch_s = chunk.executor, []
        # The host works out the moments of code that stores none, so it needs that code's outputs.
        only_estimates = executor.problem.benchmark.is_simulation and executor.implementation.stores_moments

        def launch() -> None:
            launch_s.append(chunk.start()())

        times = {}
        if self._ranks.gather:
            times["wall_s"] = sum(self._timed(chunk, launch, lambda: chunk.download(only_reductions=True)))
        in_turn = self._timed(chunk, chunk.upload, launch, lambda: chunk.download(only_estimates))
        times |= {"upload_s": in_turn[0], "download_s": in_turn[2], "end_to_end_s": sum(in_turn)}
        if only_estimates and not executor.is_built_in:
            chunk.download()
        chunk.check_end_to_end_outputs(is_overlapped=False)
        if chunk.slice_count > 1:
            # This wipes the host's outputs, so the overlapped trip must write them all.
            chunk.poison()
            chunk.download()
            times["end_to_end_s"] = sum(self._timed(chunk, lambda: chunk.round_trip(poisoned=False)))
            chunk.check_end_to_end_outputs(is_overlapped=True)
        return times, launch_s[-1]

    @contextlib.contextmanager
    def _trips(self, chunk: Chunk) -> Iterator[Callable[[], tuple[float, float]]]:
        """A function that takes a sample, and returns its seconds from end to end, and those of its launch."""
        # Touching the host's pages first keeps page faults out of the times.
        chunk.poison_host()
        if chunk.slice_count > 1:
            # The first one allocates the slices' buffers.
            chunk.round_trip(poisoned=False)
        trips = []

        def take() -> tuple[float, float]:
            times, launch_s = self._trip(chunk)
            trips.append(times)
            return times["end_to_end_s"], launch_s

        yield take
        for name in trips[0]:
            self.samples_s[name] = sampling.summed(self.samples_s.get(name, []), [trip[name] for trip in trips])

    def add(self, chunk: Chunk, share: float) -> None:
        """The first chunk, which is this share of the case, fixes the number of samples."""
        ranks = self._ranks
        with self._trips(chunk) as take:
            if not self.samples_s:
                budget_share = _SHARE_OF_BUDGET * share
                sampling.sample_until_steady(lambda: max(ranks.exchange(take()[0])), budget_share, True, ranks.clock)
            for _ in self.samples_s.get("end_to_end_s", ()):
                take()

    def add_with(self, kernel_time: KernelTime, chunk: Chunk) -> None:
        """On a device that copies nothing a trip is a launch and little more, so one can be a sample of both times."""
        with self._trips(chunk) as take:
            kernel_time.add(chunk, lambda: take()[1])
