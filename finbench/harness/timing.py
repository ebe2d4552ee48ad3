"""Timing a case, a chunk at a time."""

import statistics
import time
from collections.abc import Callable

import numpy as np

from finbench.hardware.nvml import Sensors
from finbench.harness import estimate, sampling
from finbench.harness.stopwatch import Stopwatch
from finbench.harness.workspace import Workspace

_TRIP_COLUMNS = ("upload_s", "download_s", "end_to_end_s")


def _round_trip(workspace: Workspace) -> tuple[float, float, float]:
    """By the wall clock: the upload alone, the download alone, and all the way from host arrays to host results."""
    start = time.perf_counter()
    workspace.upload()
    uploaded = time.perf_counter()
    workspace.download()
    downloaded = time.perf_counter()
    workspace.round_trip()
    if workspace.problem.benchmark.estimator:
        estimate.from_tiles(workspace.moments)
    return uploaded - start, downloaded - uploaded, time.perf_counter() - downloaded


class Timing:
    """The first chunk fixes the number of samples. Sample i is the sum of every chunk's i-th time."""

    def __init__(self, stopwatch: Stopwatch, sensors: Sensors, tick: Callable[[], None]) -> None:
        self._stopwatch = stopwatch
        self._tick = tick
        self._sensors = sensors
        self._slow = False
        self.throttles: set[str] = set()
        self.samples_s: list[float] = []
        self._trips_s = np.zeros((0, len(_TRIP_COLUMNS)))

    def add_chunk(self, workspace: Workspace) -> bool:
        """The host's outputs end as the last sample's. Returns whether the overlapped trip gave the same bytes."""

        def take() -> float:
            self._tick()
            workspace.poison_device()
            seconds = self._stopwatch.time(workspace.launch)
            self.throttles |= self._sensors.throttles()
            return seconds

        first = not self.samples_s
        share = workspace.count / workspace.problem.size
        if first:
            self._slow = sampling.is_slow(sampling.warm_up(take), share)
            self._trips_s = np.zeros((1 if self._slow else 5, len(_TRIP_COLUMNS)))

        # The trips warm a later chunk up. Touching the host's pages first keeps page faults out of them.
        workspace.poison_host()
        workspace.poison_device()
        if workspace.slices > 1:
            # The first one allocates the lanes' buffers.
            workspace.round_trip()
        for trip in self._trips_s:
            self._tick()
            trip += _round_trip(workspace)
        overlapped = workspace.checksum() if workspace.slices > 1 else None
        workspace.poison_host()

        if first:
            self.samples_s = sampling.sample_until_steady(take, share, self._slow)
        else:
            self.samples_s = [earlier + take() for earlier in self.samples_s]
        workspace.download()
        return overlapped is None or overlapped == workspace.checksum()

    @property
    def transfers(self) -> dict[str, float]:
        return {
            name: statistics.median(times.tolist()) for name, times in zip(_TRIP_COLUMNS, self._trips_s.T, strict=True)
        }
