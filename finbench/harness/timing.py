"""Timing a case, a chunk at a time."""

import functools
import itertools
import statistics
import time
from collections import Counter
from collections.abc import Callable

from finbench.hardware.nvml import Sensors
from finbench.harness import estimate, sampling
from finbench.harness.stopwatch import Stopwatch
from finbench.harness.team import ALONE, Team
from finbench.harness.workspace import Workspace


def _reduce(workspace: Workspace, team: Team) -> None:
    """Finish an estimate across the team. With none to finish, wait until every member has its results."""
    if workspace.problem.benchmark.estimator:
        estimate.merge(team.exchange(estimate.from_tiles(workspace.moments)))
    else:
        team.barrier()


def _wall_times(workspace: Workspace, team: Team) -> dict[str, float]:
    """Each of the record's wall-clock times, once. An overlapped trip is last, and leaves its outputs on the host."""

    def timed(*steps: Callable[[], object]) -> list[float]:
        team.barrier()
        marks = [time.perf_counter()]
        for step in steps:
            step()
            marks.append(time.perf_counter())
        return [end - start for start, end in itertools.pairwise(marks)]

    def launch() -> None:
        workspace.launch()()

    reduce = functools.partial(_reduce, workspace, team)
    times = {"wall_s": sum(timed(launch, workspace.download_moments, reduce))} if team.meet else {}
    in_turn = timed(workspace.upload, launch, workspace.download, reduce)
    times |= {"upload_s": in_turn[0], "download_s": in_turn[2], "end_to_end_s": sum(in_turn)}
    if workspace.slices > 1:
        # This wipes the host's outputs, so the trip must write them all.
        workspace.poison_device()
        workspace.download()
        times["end_to_end_s"] = sum(timed(workspace.round_trip, reduce))
    return times


class Timing:
    """The first chunk fixes the number of samples. Sample i is the sum of every chunk's i-th time.

    A team's members start each sample together, and the slowest one's times decide how many are taken.
    """

    def __init__(self, stopwatch: Stopwatch, sensors: Sensors, tick: Callable[[], None], team: Team = ALONE) -> None:
        self._stopwatch = stopwatch
        self._tick = tick
        self._sensors = sensors
        self._team = team
        self._slow = False
        self.throttles: set[str] = set()
        self.samples_s: list[float] = []
        self._trips: list[Counter[str]] = []

    def add_chunk(self, workspace: Workspace) -> bool:
        """The host's outputs end as the last sample's. Returns whether the overlapped trip gave the same bytes."""
        team, own = self._team, []

        def take() -> float:
            self._tick()
            workspace.poison_device()
            team.barrier()
            own.append(self._stopwatch.time(workspace.launch))
            self.throttles |= self._sensors.throttles()
            return max(team.exchange(own[-1]))

        first = not self.samples_s
        share = sum(team.exchange(workspace.count)) / workspace.problem.size
        if first:
            self._slow = sampling.is_slow(sampling.warm_up(take, team.clock), share)
            self._trips = [Counter() for _ in range(1 if self._slow else 5)]

        # The trips warm a later chunk up. Touching the host's pages first keeps page faults out of them.
        workspace.poison_host()
        if workspace.slices > 1:
            # The first one allocates the lanes' buffers.
            workspace.round_trip()
        for trip in self._trips:
            self._tick()
            trip.update(_wall_times(workspace, team))
        overlapped = workspace.checksum() if workspace.slices > 1 else None
        workspace.poison_host()

        own.clear()
        if first:
            sampling.sample_until_steady(take, share, self._slow, team.clock)
        for _ in self.samples_s:
            take()
        self.samples_s = own if first else [earlier + now for earlier, now in zip(self.samples_s, own, strict=True)]
        workspace.download()
        return overlapped is None or overlapped == workspace.checksum()

    @property
    def transfers(self) -> dict[str, float]:
        return {name: statistics.median(trip[name] for trip in self._trips) for name in self._trips[0]}
