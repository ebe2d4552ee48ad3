"""Launches back to back for some seconds: their time once the device has settled, and its power and clocks."""

import itertools
import math
import statistics
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from finbench.backends.program import Pending
from finbench.engine.chunk import Chunk
from finbench.engine.validation import Verdict
from finbench.hardware.sensors.base import Sensors
from finbench.records.info import EnergyUse, Moment, SustainedRun
from finbench.threads import in_background

# The trace has at most so many stretches, each at least so long.
_MOST_STRETCHES, _LEAST_STRETCH_S = 60, 0.1
_POLL_S = 0.005
# A device that queues its launches is kept this far ahead, by up to so many launches.
_AHEAD_S, _MOST_AHEAD = 0.02, 4


class _Stretch(NamedTuple):
    """Launches that ended between two times on the host's clock."""

    start: float
    end: float
    launches: int
    busy_s: float


class _Readings:
    """The sensors over time."""

    def __init__(self, sensors: Sensors) -> None:
        self._sensors, self._last_j = sensors, sensors.energy_j()
        # When the energy counter moved, and to what.
        self._ticks: list[tuple[float, float]] = []
        self._states: list[tuple[float, dict[str, int], set[str]]] = []
        sensors.start_sampling()

    def _read_energy(self) -> None:
        if (joules := self._sensors.energy_j()) is not None and joules != self._last_j:
            self._ticks.append((time.perf_counter(), joules))
            self._last_j = joules

    def _read_state(self) -> None:
        self._sensors.note_sample()
        self._states.append((time.perf_counter(), self._sensors.clocks_mhz(), self._sensors.throttles()))
        self._sensors.start_sampling()

    def read(self) -> None:
        self._read_energy()
        self._read_state()

    @contextmanager
    def watched(self, state_every_s: float) -> Iterator[None]:
        """A GPU's counter may move only a few times a second, and is slow to read, so a thread times its moves."""
        stop = threading.Event()

        def watch() -> None:
            due = time.perf_counter()
            while not stop.wait(_POLL_S):
                self._read_energy()
                if time.perf_counter() >= due:
                    self._read_state()
                    due += state_every_s

        watching = in_background(watch)
        try:
            yield
        finally:
            stop.set()
            watching.result()

    def power_w(self, start: float, end: float) -> float | None:
        """The mean over as much of that time as the counter's moves cover."""
        if len(self._ticks) < 2:
            return None
        times, joules = np.transpose(self._ticks)
        ends = np.clip([start, end], times[0], times[-1])
        used = float(np.diff(np.interp(ends, times, joules))[0])
        return used / float(ends[1] - ends[0]) if used > 0 else None

    def state(self, start: float, end: float) -> tuple[dict[str, int], tuple[str, ...]]:
        """The last clocks that were read in that time, and whatever held them down in it."""
        within = [(clocks, throttles) for at, clocks, throttles in self._states if start < at <= end]
        return within[-1][0] if within else {}, tuple(sorted({name for _, names in within for name in names}))


def _stretches(
    launch: Callable[[], Pending], seconds: float, length_s: float, ahead: int, after_each: Callable[[float], None]
) -> Iterator[_Stretch]:
    """Launch for so many seconds, and for two stretches at least. `after_each` is given the share of time gone."""
    queued: deque[Pending] = deque()
    began = start = time.perf_counter()
    for number in itertools.count(1):
        launches, busy_s = 0, 0.0
        while not launches or time.perf_counter() < start + length_s:
            queued.append(launch())
            if len(queued) > ahead:
                launches, busy_s = launches + 1, busy_s + queued.popleft()()
        after_each(min((time.perf_counter() - began) / seconds, 1))
        yield _Stretch(start, start := time.perf_counter(), launches, busy_s)
        if number >= 2 and start >= began + seconds:
            return


class Sustained:
    """A run of launches. The settled part is the stretches that end in its second half."""

    def __init__(self, sensors: Sensors, is_watched: bool, unit: float = 1) -> None:
        """A thread to watch the sensors would slow a CPU's kernels. `unit` is the stopwatch's."""
        self._sensors, self._is_watched, self._unit = sensors, is_watched, unit
        self._readings = _Readings(sensors)
        self._stretches: Sequence[_Stretch] = ()
        self._seconds = 0.0

    def run(self, launch: Callable[[], Pending], seconds: float, ahead: int, progress: Callable[[float], None]) -> None:
        """Keep `ahead` launches queued behind the one that is running. So many are still queued at the end."""
        self._seconds, length_s = seconds, min(max(seconds / _MOST_STRETCHES, _LEAST_STRETCH_S), seconds / 2)
        if self._is_watched:
            with self._readings.watched(length_s / 2):
                self._stretches = list(_stretches(launch, seconds, length_s, ahead, progress))
            return

        def read(share: float) -> None:
            progress(share)
            self._readings.read()

        self._stretches = list(_stretches(launch, seconds, length_s, ahead, read))

    @property
    def _settled(self) -> Sequence[_Stretch]:
        middle = (self._stretches[0].start + self._stretches[-1].end) / 2
        return [stretch for stretch in self._stretches[1:] if stretch.end > middle]

    def _launch_s(self, stretches: Sequence[_Stretch]) -> float:
        """By the device's clock, which leaves out the time that it waits for the host, unless that keeps no time."""
        seconds = (self._unit * each.busy_s or each.end - each.start for each in stretches)
        return math.fsum(seconds) / sum(each.launches for each in stretches)

    @property
    def launch_s(self) -> float:
        return self._launch_s(self._settled)

    def energy(self) -> EnergyUse | None:
        settled = self._settled
        if not (power_w := self._readings.power_w(settled[0].start, settled[-1].end)):
            return None
        each_s = (settled[-1].end - settled[0].start) / sum(each.launches for each in settled)
        return EnergyUse(power_w, min(self.launch_s / each_s, 1), power_w * each_s, self._sensors.meter)

    def record(self, scale: float) -> SustainedRun:
        """`scale` is the whole case's items over the chunk's."""
        began, readings = self._stretches[0].start, self._readings
        trace = [
            Moment(
                each.end - began,
                scale * self._launch_s([each]),
                readings.power_w(*each[:2]),
                *readings.state(*each[:2]),
            )
            for each in self._stretches
        ]
        times = [moment.launch_s for moment in trace[-len(self._settled) :]]
        half = max(len(times) // 2, 1)
        drift = statistics.fmean(times[-half:]) / statistics.fmean(times[:half]) - 1 if times[1:] else None
        return SustainedRun(self._seconds, sum(each.launches for each in self._stretches), drift, tuple(trace))


def sustain(
    chunk: Chunk, seconds: float, launch_s: float, progress: Callable[[float], None]
) -> tuple[Sustained, Verdict]:
    """Launch a chunk that has just been verified, each time for about `launch_s`, and check the last launch too."""
    executor, context = chunk.executor, chunk.executor.context
    verified = chunk.checksums()
    measured = Sustained(context.sensors, context.device.type != "cpu", context.stopwatch.unit)
    is_queued = context.copies_data and context.queues_spans
    ahead = min(math.ceil(_AHEAD_S / launch_s), _MOST_AHEAD) if is_queued else 0
    # Code that isn't built in could keep its answers, so they are wiped before each launch.
    is_wiped = not executor.is_built_in

    def after_stretch(share: float) -> None:
        progress(share)
        if is_wiped:
            # A stream may hold something for each wipe until it is finished.
            chunk.workspace.stream.finish()

    measured.run(lambda: chunk.start(is_wiped), seconds, ahead, after_stretch)
    chunk.start(poisoned=True)()
    chunk.download()
    changed = {name for name, checksum in chunk.checksums().items() if checksum != verified[name]}
    when = f"After {seconds:g} s of launches back to back"
    if changed and (verdict := chunk.verify(is_last=False)).failure:
        return measured, verdict.as_fault(when)
    # A sample of the items could miss a flipped bit.
    outputs = sorted(changed & {column.name for column in executor.problem.outputs})
    if outputs and executor.is_built_in and executor.program.repeats_exactly:
        return measured, Verdict(fault=f"{when}, {outputs[0]} has other bits than at first, from the same inputs.")
    return measured, Verdict()
