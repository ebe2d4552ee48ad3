"""Records from any number of machines, merged into series of pooled points, each with its baseline."""

import dataclasses
from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from operator import attrgetter

from finbench.backends import BACKENDS, backend_named
from finbench.errors import InputError
from finbench.names import fold
from finbench.records.comparison import grouped
from finbench.records.pooling import Measured, end_to_end_time, kernel_time
from finbench.records.reading import Record
from finbench.records.result import CaseResult
from finbench.records.suite import is_suite_case, newest_suite
from finbench.reporting.series import Row, device_name, latest_build, named_rows, threads_of, workload_of
from finbench.reporting.text import first_few

DEFAULT_BASELINE = "numba"


@dataclass(frozen=True)
class Point:
    """The runs of one workload in one series: all that passed, or all that were inexact."""

    series: str
    rows: Sequence[Row]
    baseline: "Point | None" = None

    @property
    def case(self) -> CaseResult:
        return self.rows[0].case

    @property
    def setup(self) -> str:
        return self.rows[0].setup

    @property
    def runs(self) -> list[CaseResult]:
        return [row.case for row in self.rows]

    @cached_property
    def time(self) -> Measured:
        return kernel_time(self.runs, allow_for_drift=False)

    @property
    def throughput(self) -> Measured:
        return Measured((self.case.throughput or 0) * (self.case.kernel_median_s or 0), 0) / self.time

    @cached_property
    def speed_ups(self) -> tuple[Measured, Measured] | None:
        """The speed-ups over the baseline: in kernel time, and in end-to-end time."""
        if not self.baseline:
            return None
        if self.baseline.rows is self.rows:
            return Measured(1, 0), Measured(1, 0)
        theirs, ours = self.baseline.runs, self.runs
        return kernel_time(theirs) / kernel_time(ours), end_to_end_time(theirs) / end_to_end_time(ours)

    @property
    def baseline_name(self) -> str:
        if not self.baseline:
            return ""
        case = self.baseline.case
        threads = f", {threads_of(case)}" if case.threads and "thread" not in self.baseline.series else ""
        return (
            self.baseline.series + threads + (f", in {case.precision}" if case.precision != self.case.precision else "")
        )


@dataclass(frozen=True)
class Study:
    records: Sequence[Record]
    # Rows and points are in the order of their series.
    rows: Sequence[Row]
    points: Sequence[Point]
    # These have times too, but are in no score, speed-up or figure of speed alone.
    inexact: Sequence[Point]
    # The setups that speed-ups may be over.
    baselines: Collection[str]

    @cached_property
    def others(self) -> list[Row]:
        """The cases that didn't pass."""
        return [row for row in self.rows if row.case.status != "passed"]

    @cached_property
    def benchmarks(self) -> list[str]:
        """The benchmarks' names. The suite's come first, in its order."""
        names, suite = {row.case.benchmark for row in self.rows}, newest_suite().cases
        return [*(name for name in suite if name in names), *sorted(names - set(suite))]

    @cached_property
    def headline(self) -> list[Row]:
        """Each benchmark's rows of one workload: of those that two setups passed, the suite's or the commonest."""

        def priority(rows: Sequence[Row]) -> tuple[int, ...]:
            setups = {(row.setup, row.case.precision) for row in rows if row.case.status == "passed"}
            is_contest = len({setup for setup, _ in setups}) > 1
            return is_contest, is_suite_case(rows[0].case), len(setups), rows[0].case.size

        by_benchmark = grouped(self.rows, lambda row: row.case.benchmark)
        choices = (grouped(by_benchmark[name], lambda row: workload_of(row.case)).values() for name in self.benchmarks)
        return [row for workloads in choices for row in max(workloads, key=priority)]

    @cached_property
    def headline_points(self) -> list[Point]:
        """The points of the `headline` workloads. If a setup ran several builds of one, only the latest is kept."""
        workloads = {workload_of(row.case) for row in self.headline}
        chosen = (point for point in self.points if workload_of(point.case) in workloads)
        builds = grouped(chosen, lambda point: (point.setup, point.case.benchmark, point.case.precision))
        latest = (latest_build([row for point in points for row in point.rows]) for points in builds.values())
        return [Point(rows[0].setup, rows) for rows in latest]


def _preference(point: Point) -> tuple[float, ...]:
    case = point.case
    return (
        -case.ranks,
        case.threads or 0,
        case.kernel_source == "builtin",
        not point.rows[0].is_aside,
        -point.time.value,
    )


def _named_by(word: str, points: Sequence[Point]) -> list[Point]:
    """A backend's points, those of a device's id, or those of the one device whose series' name holds the word."""
    for name_of in map(attrgetter, ("case.backend", "case.device_id", "series")):
        if found := [point for point in points if fold(name_of(point)) == fold(word)]:
            return found
    found = [
        point for point in points if fold(word) in fold(point.series) or fold(word) in fold(point.case.device_name)
    ]
    if not found or fold(word) in BACKENDS:
        raise InputError(
            f"No case passed on {word} in these records, so it can't be the baseline. Name a backend, a device's id, "
            f"or part of one of these: {first_few((point.series for point in points), 12) or 'none'}."
        )
    if len({point.rows[0].hardware for point in found}) > 1:
        names = first_few(device_name(point.case) for point in found)
        raise InputError(f"The baseline {word!r} could be any of these, so give more of its name: {names}.")
    return [point for point in found if point.case.backend == found[0].case.backend]


def _with_baselines(points: Sequence[Point], candidates: Sequence[Point]) -> list[Point]:
    """Give each point the candidate with the fewest ranks and most threads, from its machine or the only one."""
    # The reference computes in fp64 whatever the precision.
    is_reference = all(backend_named(point.case.backend).runs_reference for point in candidates)

    def task(point: Point) -> tuple[Hashable, ...]:
        return *workload_of(point.case), is_reference or point.case.precision

    best: dict[Hashable, dict[str, Point]] = {}
    for key, alike in grouped(candidates, task).items():
        by_machine = grouped(alike, lambda point: point.rows[0].machine)
        best[key] = {machine: max(local, key=_preference) for machine, local in by_machine.items()}

    def baseline_of(point: Point) -> Point | None:
        choices = best.get(task(point), {})
        return next(iter(choices.values())) if len(choices) == 1 else choices.get(point.rows[0].machine)

    return [dataclasses.replace(point, baseline=baseline_of(point)) for point in points]


def make_study(records: Sequence[Record], baseline: str | None = None) -> Study:
    """Pool the records. A baseline that the user names must be among them, but the default one needn't."""
    rows = named_rows(records)
    timed = (row for row in rows if row.case.is_timed)
    pooled = grouped(timed, lambda row: (row.series, *workload_of(row.case), row.case.precision, row.case.status))
    by_status = grouped((Point(own[0].series, own) for own in pooled.values()), lambda point: point.case.status)
    points = by_status.get("passed", [])
    by_default = [point for point in points if point.case.backend == DEFAULT_BASELINE]
    candidates = _named_by(baseline, points) if baseline else by_default
    setups = {point.setup for point in candidates}
    return Study(records, rows, _with_baselines(points, candidates), by_status.get("inexact", []), setups)
