"""Each device's score in each precision, or why it has none. docs/score.md has the rules."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property

from finbench.records.comparison import grouped
from finbench.records.pooling import Measured, geometric_mean, kernel_time
from finbench.records.result import CaseResult
from finbench.records.suite import CASES, REFERENCE_SCORE, reference_records, reference_runs, why_not_scored
from finbench.records.traits import features_of, trait
from finbench.reporting.series import Row, named_rows, threads_of

# With this few benchmarks left over, it is shorter to name those.
_MOST_EXCEPTIONS = 3


def reference_release() -> str:
    return reference_runs(next(iter(CASES)), "fp32")[0].finbench_version


def _kernel_of(case: CaseResult) -> Hashable:
    return case.backend, case.benchmark, case.precision


@cache
def _reference_kernels() -> dict[Hashable, set[str | None]]:
    """The hashes in the shipped records that are from the reference's release."""
    release = reference_release()
    cases = (case for record in reference_records() for case in record.cases if case.finbench_version == release)
    return {key: {case.kernel_hash for case in own} for key, own in grouped(cases, _kernel_of).items()}


@dataclass(frozen=True)
class Score:
    precision: str
    # The setup's rows in this precision, whether or not they count.
    rows: Sequence[Row]

    @property
    def case(self) -> CaseResult:
        return self.rows[0].case

    @property
    def name(self) -> str:
        setup, threads = self.rows[0].setup, threads_of(self.case)
        return setup if threads in setup else f"{setup}, {threads}"

    @cached_property
    def _counting(self) -> dict[str, list[Row]]:
        rows = (row for row in self.rows if row.case.benchmark in CASES and not why_not_scored(row.case))
        return grouped(rows, lambda row: row.case.benchmark)

    @cached_property
    def runs(self) -> Mapping[str, list[CaseResult]]:
        """For each benchmark that always passed: the runs of its latest build."""
        return {
            benchmark: [
                row.case for row in rows if row.series == max(rows, key=lambda each: each.case.timestamp).series
            ]
            for benchmark, rows in self._counting.items()
            if all(row.case.status == "passed" for row in rows)
        }

    @cached_property
    def ratios(self) -> Mapping[str, Measured]:
        """The reference's kernel time over this device's. The reference's times are fixed, so they have no error."""
        return {
            benchmark: Measured(kernel_time(reference_runs(benchmark, self.precision)).value, 0) / kernel_time(runs)
            for benchmark, runs in self.runs.items()
        }

    @cached_property
    def _mean(self) -> tuple[float, tuple[float, float]]:
        return geometric_mean((ratio.value, ratio.interval) for ratio in self.ratios.values())

    @property
    def value(self) -> float | None:
        return REFERENCE_SCORE * self._mean[0] if len(self.runs) == len(CASES) else None

    @property
    def interval(self) -> tuple[float, float] | None:
        return None if self.value is None else (REFERENCE_SCORE * self._mean[1][0], REFERENCE_SCORE * self._mean[1][1])

    @property
    def features(self) -> list[str]:
        """The hardware features that any of the scored kernels used."""
        return sorted({name for runs in self.runs.values() for run in runs for name in features_of(run)})

    @property
    def release(self) -> str:
        """The release that ran the cases that count, or each if there were several."""
        versions = {run.finbench_version for runs in self.runs.values() for run in runs}
        return " and ".join(sorted(versions or {self.case.finbench_version}))

    @property
    def has_other_kernels(self) -> bool:
        """Whether any kernel differs from the reference release's, by its hash, since builds may share a version."""
        known = _reference_kernels()
        return any(
            run.kernel_hash not in known[key]
            if (key := _kernel_of(run)) in known
            else self.release != reference_release()
            for runs in self.runs.values()
            for run in runs
            if run.kernel_hash
        )

    def _why_missing(self, benchmark: str) -> str:
        if own := [row.case for row in self._counting.get(benchmark, ()) if row.case.status != "passed"]:
            what = {"failed": "Failed", "error": "Ended in an error", "skipped": "Skipped"}[own[0].status]
            reason = (own[0].reason or "").partition("\n")[0].partition(". ")[0].rstrip(".")[:200]
            return f"{what} ({reason})" if reason else what
        others = [why_not_scored(row.case) for row in self.rows if row.case.benchmark == benchmark]
        return f"Run only {others[0]}" if others else "Not run"

    @property
    def reason(self) -> str | None:
        """Why there is no score."""
        missing = grouped((benchmark for benchmark in CASES if benchmark not in self.runs), self._why_missing)
        return " ".join(f"{why}: {_which(names)}." for why, names in missing.items()) or None


def _which(names: Sequence[str]) -> str:
    rest = [benchmark for benchmark in CASES if benchmark not in names]
    if len(rest) > _MOST_EXCEPTIONS:
        return ", ".join(names)
    return f"all but {', '.join(rest)}" if rest else "the whole suite"


def _device(row: Row) -> Hashable:
    """Where a case ran, from the columns that even a crashed case has."""
    columns = ("backend", "device_name", "device_id", "driver", "label", "kernel_source", "implementation", "ranks")
    return row.machine, *(trait(row.case, column) for column in (*columns, "portable"))


def _rows_by_setup(rows: Sequence[Row]) -> Iterator[list[Row]]:
    """Each setup's rows. A case that didn't pass may not show its setup, so it joins each that it may have had."""
    timed = grouped((row for row in rows if row.case.status == "passed"), lambda row: row.setup)
    untimed = grouped((row for row in rows if row.case.status != "passed"), _device)
    claimed = set[Hashable]()
    for own in timed.values():
        devices = dict.fromkeys(map(_device, own))
        claimed.update(devices)
        others = (row for device in devices for row in untimed.get(device, ()))
        yield [*own, *(row for row in others if row.case.threads in (None, own[0].case.threads))]
    yield from (own for device, own in untimed.items() if device not in claimed)


def scores_of(rows: Sequence[Row]) -> list[list[Score]]:
    """For each setup, its score in each precision that it ran."""
    return [
        [Score(precision, own) for precision, own in sorted(grouped(setup, lambda row: row.case.precision).items())]
        for setup in _rows_by_setup([row for row in rows if row.case.precision in ("fp32", "fp64")])
    ]


def reference_scores() -> list[list[Score]]:
    return scores_of(named_rows(reference_records()))
