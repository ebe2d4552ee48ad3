"""Records from any number of machines, merged into named series of pooled points, each with its baseline."""

import dataclasses
import re
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from finbench.backends import title_of
from finbench.records.benchmark_facts import with_added_params
from finbench.records.comparison import grouped
from finbench.records.pooling import Measured, end_to_end_time, kernel_time
from finbench.records.reading import Record
from finbench.records.result import CaseResult, ranks_of
from finbench.records.traits import trait


def lookup(value: Any, *keys: str) -> Any:
    """A nested field that a record may lack."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def threads_of(case: CaseResult) -> str:
    return f"{case.threads} thread{'s' * (case.threads > 1)}" if case.threads else ""


@dataclass(frozen=True)
class Row:
    case: CaseResult
    record: Record

    @cached_property
    def machine(self) -> str:
        """Records hold no host name, so a machine is known by its CPU and its system."""
        facts = (("cpu", "brand_raw"), ("cpu", "count"), ("system",), ("machine",))
        return " ".join(str(lookup(self.record.machine, *keys)) for keys in facts)


# Rows that agree in all of these are one series. Each is added to a series' name only if it tells two apart.
_TRAITS: tuple[Callable[[Row], str], ...] = (
    lambda row: row.case.label or "",
    lambda row: threads_of(row.case),
    lambda row: row.case.platform,
    lambda row: f"driver {row.case.driver}",
    lambda row: f"kernel {(row.case.kernel_hash or '')[:6]}" if row.case.kernel_source == "file" else "",
    lambda row: " ".join(map(str, row.case.details.get("compiler_settings") or ())),
    lambda row: trait(row.case, "compiler") or "",
    lambda row: f"finbench {row.case.finbench_version}",
    lambda row: f"on {row.machine}",
    lambda row: row.case.device_id,
)


@dataclass(frozen=True)
class Point:
    """All the runs of one workload in one series that passed."""

    series: str
    rows: Sequence[Row]
    baseline: "Point | None" = None

    @property
    def case(self) -> CaseResult:
        return self.rows[0].case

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
        """Of the kernel alone, and with transfers."""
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
    baseline: str
    points: Sequence[Point]
    # Each case that didn't pass, with its series' name.
    others: Sequence[tuple[str, CaseResult]]


def device_name(case: CaseResult) -> str:
    ranks = case.details.get("per_rank")
    names = [str(lookup(rank, "device_name")) for rank in ranks] if isinstance(ranks, list) else [case.device_name]
    clutter = r"\((R|TM)\)|^(pthread|cpu-[a-z0-9]+(-avx\w+)?)-| Processor$"
    name = " + ".join(re.sub(clutter, "", each) for each in sorted(set(names)))
    return f"{' '.join(name.split())}, {title_of(case.backend)}"


def _base_name(row: Row) -> str:
    sharing = "sharing" if row.case.details.get("shared") else ""
    return ", ".join(filter(None, (device_name(row.case), row.case.implementation, ranks_of(row.case), sharing)))


def _name_series(rows: Sequence[Row]) -> dict[str, list[Row]]:
    named = grouped(rows, _base_name)
    for word_of in _TRAITS:
        split: dict[str, list[Row]] = {}
        for name, members in named.items():
            parts = grouped(members, word_of)
            # A case that didn't pass has no thread count or hash, and is no reason to rename those that did.
            distinct = len({word_of(row) for row in members if row.case.status == "passed"}) > 1
            for word, part in parts.items():
                split.setdefault(f"{name}, {word}" if distinct and word else name, []).extend(part)
        named = split
    # Each benchmark has a kernel of its own, and each size may have a tuned shape of its own.
    named = _split(named, "kernel", lambda case: (case.kernel_hash or "")[:6], lambda c: (c.benchmark, c.precision))
    return _split(named, "shape", lambda case: trait(case, "launch_shape"), lambda c: (*_workload(c), c.precision))


def _split(
    named: dict[str, list[Row]],
    title: str,
    word_of: Callable[[CaseResult], str | None],
    scope_of: Callable[[CaseResult], Hashable],
) -> dict[str, list[Row]]:
    """Parts a series by a word, but only in the scopes that have more than one."""
    split: dict[str, list[Row]] = {}
    for name, rows in named.items():
        scopes = grouped((row.case for row in rows), scope_of)
        mixed = {scope for scope, cases in scopes.items() if len(set(filter(None, map(word_of, cases)))) > 1}
        for row in rows:
            word = word_of(row.case) if scope_of(row.case) in mixed else None
            split.setdefault(f"{name}, {title} {word}" if word else name, []).append(row)
    return split


def _workload(case: CaseResult) -> tuple[Hashable, ...]:
    return case.benchmark, case.params, case.size


def _preference(point: Point) -> tuple[float, ...]:
    return -point.case.ranks, point.case.threads or 0, point.case.kernel_source == "builtin", -point.time.value


def _with_baselines(points: Sequence[Point], backend: str) -> list[Point]:
    """A baseline is the backend on the fewest ranks and most threads, on the same machine or the only one with it."""

    def task(point: Point) -> tuple[Hashable, ...]:
        # NumPy computes in fp64 whatever the precision.
        return *_workload(point.case), backend == "numpy" or point.case.precision

    best: dict[Hashable, dict[str, Point]] = {}
    for key, candidates in grouped((point for point in points if point.case.backend == backend), task).items():
        by_machine = grouped(candidates, lambda point: point.rows[0].machine)
        best[key] = {machine: max(local, key=_preference) for machine, local in by_machine.items()}

    def baseline_of(point: Point) -> Point | None:
        choices = best.get(task(point), {})
        return next(iter(choices.values())) if len(choices) == 1 else choices.get(point.rows[0].machine)

    return [dataclasses.replace(point, baseline=baseline_of(point)) for point in points]


def make_study(records: Sequence[Record], baseline: str) -> Study:
    everything = [case for record in records for case in record.cases]
    owners = (record for record in records for _ in record.cases)
    series = _name_series(list(map(Row, with_added_params(everything, everything), owners)))
    points, others = [], []
    for name, rows in series.items():
        good = [row for row in rows if row.case.status == "passed"]
        points += [
            Point(name, runs) for runs in grouped(good, lambda row: (*_workload(row.case), row.case.precision)).values()
        ]
        others += [(name, row.case) for row in rows if row.case.status != "passed"]
    return Study(records, baseline, _with_baselines(points, baseline), others)
