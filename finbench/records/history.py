"""Each case over many runs: its levels, the runs at which it changed, and its drift from the best."""

from __future__ import annotations

import itertools
import math
import statistics
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from finbench.records.comparison import REGRESSIONS, Pair, Runs, grouped, passed
from finbench.records.pooling import Measured, kernel_time
from finbench.records.result import CaseResult, with_added_params
from finbench.records.traits import trait

# These need NumPy, which importing finbench must not load.
if TYPE_CHECKING:
    from finbench.records.levels import Level
    from finbench.records.reading import Record

DEFAULT_THRESHOLD = 0.05
# With fewer runs than this, their own scatter isn't trusted, and `compare`'s assumptions hold.
_ENOUGH_RUNS = 8
_LEAST_DEVIATION = 0.003
# Small steps in one direction, with no more than this many runs between them or a slope, are one creep.
_LONGEST_PAUSE = 6
_IDENTITY = ("benchmark", "precision", "size", "params", "ranks", "backend", "chip", "implementation", "portable")
# A case keeps its track when one of these changes, unless its values take turns, as those of two compilers may.
_SETUP = (
    "kernel_file",
    "threads",
    "device_id",
    "platform",
    "compiler_command",
    "compiler_settings",
    "host",
    "driver",
    "compiler",
    "label",
)
# Where these take turns, a new value is a further setup. For the others, it may take the place of one that has ended.
_NEVER_REPLACED = ("kernel_file", "threads")
_WORDS = {"threads": "{} threads", "driver": "driver {}"}


@dataclass(frozen=True)
class Build:
    """One record's runs of a case."""

    runs: Runs
    # Their median kernel time, and its error with drift allowed for. None if any of them didn't pass.
    time: Measured | None

    @property
    def name(self) -> str:
        return self.runs[0].label or self.runs[0].timestamp.replace("T", " ").removesuffix("Z")

    @property
    def is_busy(self) -> bool:
        return any(run.info.busy for run in self.runs)


@dataclass(frozen=True)
class Change:
    """A step at `first`; or a creep from there to `last`."""

    before: Build
    first: Build
    last: Build
    # The time after it over the time before.
    ratio: float

    def is_past(self, threshold: float) -> bool:
        return max(self.ratio, 1 / self.ratio) > 1 + threshold

    @property
    def differences(self) -> list[str]:
        return list(Pair(self.before.runs, self.last.runs, "").differences())


@dataclass(frozen=True)
class Track:
    """One case on one device, or one device's score, over time."""

    builds: Sequence[Build]
    threshold: float
    # What tells it from other tracks of the same case and device.
    setup: Sequence[str] = ()
    # A score's name. Its times are the reference's score over its own.
    score: str = ""

    @property
    def case(self) -> CaseResult:
        return self.builds[-1].runs[0]

    @cached_property
    def timed(self) -> list[Build]:
        """The builds that the levels are fitted to. Those on a busy machine count only if there are no others."""
        timed = [build for build in self.builds if build.time]
        return [build for build in timed if not build.is_busy] or timed

    @cached_property
    def _times(self) -> list[Measured]:
        return [build.time for build in self.timed if build.time]

    @cached_property
    def _logs(self) -> list[float]:
        return [math.log(time.value) for time in self._times]

    @cached_property
    def deviation(self) -> float:
        """The standard deviation of the logarithm of a run's time."""
        from finbench.records.levels import scatter

        count = len(self._times)
        seen = scatter(self._logs)
        if count < _ENOUGH_RUNS:
            return max(statistics.median(time.log_error for time in self._times), seen, _LEAST_DEVIATION)
        # An estimate from few runs may be too small, so it is raised by about its standard error.
        return max(seen * (1 + 1 / math.sqrt(count)), _LEAST_DEVIATION)

    @cached_property
    def levels(self) -> list[Level]:
        from finbench.records.levels import levels

        return levels(self._logs, self.deviation) if self._times else []

    @property
    def latest_s(self) -> float | None:
        return math.exp(self.levels[-1].mean) if self.levels else None

    @property
    def _best(self) -> Level:
        return min(self.levels[:-1] or self.levels, key=lambda level: level.mean)

    @property
    def best_s(self) -> float | None:
        """The best level before the latest, or the only one."""
        return math.exp(self._best.mean) if self.levels else None

    @property
    def drift(self) -> Measured | None:
        """The latest level over the best earlier one. With one level, its error is what a new run could have hidden."""
        if len(self._times) < 2:
            return None
        latest, best = self.levels[-1], self._best
        counts = (latest.stop - latest.start if self.levels[1:] else 1, best.stop - best.start)
        return Measured(math.exp(latest.mean - best.mean), self.deviation * math.sqrt(sum(1 / n for n in counts)))

    @property
    def verdict(self) -> str:
        """slower, faster, same or unclear; broken; or new, or not timed."""
        if not self.builds[-1].time:
            return "broken" if self.timed else "not timed"
        if not (drift := self.drift):
            return "new"
        is_quiet, (low, high), limit = not self.timed[-1].is_busy, drift.interval, 1 + self.threshold
        if is_quiet and low > 1 and drift.value > limit:
            return "slower"
        if self.builds[-1].is_busy:
            return "unclear"
        return "faster" if high < 1 and drift.value < 1 / limit else "same" if high <= limit else "unclear"

    @cached_property
    def changes(self) -> list[Change]:
        def is_creep(first: Level, middle: Level, last: Level) -> bool:
            steps = middle.mean - first.mean, last.mean - middle.mean
            are_small = max(map(abs, steps)) < math.log1p(self.threshold) + 4 * self.deviation
            logs = self._logs[middle.start : middle.stop]
            slope = statistics.linear_regression(range(len(logs)), logs).slope if len(logs) > _LONGEST_PAUSE else None
            # In a steady creep, the middle level itself rises by half of the two steps.
            goes_on = slope is None or slope * len(logs) / (sum(steps) or 1) > 0.2
            return steps[0] * steps[1] > 0 and are_small and goes_on

        found, start, own = [], 0, self.levels
        for end in range(1, len(own)):
            if end + 1 == len(own) or not is_creep(*own[end - 1 : end + 2]):
                before, first, last = (self.timed[n] for n in (own[start].stop - 1, own[start].stop, own[end].start))
                found.append(Change(before, first, last, math.exp(own[end].mean - own[start].mean)))
                start = end
        return found


@dataclass(frozen=True)
class History:
    # The scores' come first.
    tracks: Sequence[Track]
    # What a reader should know before trusting it.
    warnings: Sequence[str] = ()

    @property
    def exit_code(self) -> int:
        """What the command line would exit with."""
        return int(any(track.verdict in REGRESSIONS for track in self.tracks))


def in_order(records: Sequence[Record]) -> list[Record]:
    return sorted(records, key=lambda record: (min(case.timestamp for case in record.cases), record.cases[0].run_id))


def _lanes(runs: Runs, name: str) -> list[list[str | None]]:
    """A trait's values, in groups that ran side by side. In a group, each value took the place of the one before."""
    known = (run for run in runs if run.is_timed or trait(run, name))
    by_record = [grouped(own, lambda run: trait(run, name)) for own in grouped(known, lambda run: run.run_id).values()]
    places = grouped(((n, value) for n, values in enumerate(by_record) for value in values), lambda each: each[1])
    spells = len(list(itertools.groupby(map(set, by_record))))
    # One return to an earlier value is a change that was undone.
    if all(len(values) == 1 for values in by_record) and spells < len(places) + 2:
        return [list(places)]

    def end_of(lane: list[str | None]) -> int:
        return places[lane[-1]][-1][0]

    def log_time(place: int, value: str | None) -> float:
        return math.log(by_record[place][value][0].kernel_median_s or 1)

    lanes: list[list[str | None]] = []
    for value, ((start, _), *_) in places.items():
        free = sorted((lane for lane in lanes if end_of(lane) < start and name not in _NEVER_REPLACED), key=end_of)
        if not free:
            lanes.append([value])
            continue
        # Of those that had the last turns, it continues the one with the nearest time.
        recent = [lane for lane in free if end_of(lane) > end_of(free[-1]) - len(lanes)]
        min(recent, key=lambda lane: abs(log_time(end_of(lane), lane[-1]) - log_time(start, value))).append(value)
    return lanes


def side_by_side(runs: Runs, names: Sequence[str] = _SETUP) -> Iterator[tuple[list[str], Runs]]:
    """One case's runs, in order, for each setup that ran beside the others, and the traits that tell which."""
    if not names:
        yield [], runs
        return
    lanes = _lanes(runs, name := names[0])
    for lane in lanes:
        # A run that crashed may not show its setup, so it counts against each that it may have had.
        own = [run for run in runs if trait(run, name) in lane or not (run.is_timed or trait(run, name))]
        words = [_WORDS.get(name, "{}").format(lane[-1])] if lanes[1:] and lane[-1] else []
        yield from (([*words, *more], part) for more, part in side_by_side(own, names[1:]))


def _builds(runs: Runs) -> Iterator[Build]:
    """Inexact times count only for a case that has never passed."""
    good = "passed" if passed(runs) else "inexact"
    for own in grouped(runs, lambda run: run.run_id).values():
        if any(run.status != good for run in own):
            yield Build(own, None)
        else:
            yield Build(
                own, Measured(statistics.median(run.kernel_median_s or 0 for run in own), kernel_time(own).log_error)
            )


def tracks_of(records: Sequence[Record], threshold: float) -> list[Track]:
    cases = [case for record in in_order(records) for case in record.cases]
    alike = grouped(
        with_added_params(cases, cases),
        lambda case: (*(trait(case, name) for name in _IDENTITY), case.kernel_source),
    )
    return [
        Track(list(_builds(part)), threshold, setup) for runs in alike.values() for setup, part in side_by_side(runs)
    ]


def stopped(tracks: Sequence[Track]) -> list[Track]:
    """Those that a later record lacks, though it has cases that they last ran beside."""
    went_on = {build.runs[0].run_id for track in tracks for build in track.builds[:-1]}
    return [track for track in tracks if track.case.run_id in went_on]
