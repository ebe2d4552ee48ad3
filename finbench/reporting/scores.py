"""Each device's score in each precision, or why it has none. docs/score.md has the rules."""

from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property

from finbench.records.comparison import grouped
from finbench.records.pooling import Measured, geometric_mean
from finbench.records.result import CaseResult
from finbench.records.suite import CLASSES, REFERENCE_SCORE, Suite, reference_records, suites
from finbench.records.traits import features_of
from finbench.reporting.series import Row, latest_build, named_rows, place_of, with_threads

# With this few benchmarks left over, it is shorter to name those.
_MOST_EXCEPTIONS = 3


def _kernel_of(case: CaseResult) -> Hashable:
    return case.backend, case.benchmark, case.precision


@cache
def _reference_kernels(release: str) -> dict[Hashable, set[str | None]]:
    """The hashes in the shipped records that are from the reference's release."""
    cases = (case for record in reference_records() for case in record.cases if case.finbench_version == release)
    return {key: {case.kernel_hash for case in own} for key, own in grouped(cases, _kernel_of).items()}


@dataclass(frozen=True)
class Rating:
    """A geometric mean of ratios, such as a score, and its 95% interval."""

    value: float
    interval: tuple[float, float]


def rating_of(ratios: Iterable[Measured], scale: float = 1) -> Rating:
    mean, (low, high) = geometric_mean((ratio.value, ratio.interval) for ratio in ratios)
    return Rating(scale * mean, (scale * low, scale * high))


@dataclass(frozen=True)
class Score:
    suite: Suite
    precision: str
    # The setup's rows in this precision, whether or not they count.
    rows: Sequence[Row]

    @property
    def case(self) -> CaseResult:
        return self.rows[0].case

    @property
    def name(self) -> str:
        size_class = "" if self.suite.size_class == CLASSES[0] else f"{self.suite.size_class} class"
        return ", ".join(filter(None, (with_threads(self.rows[0]), size_class)))

    @cached_property
    def _counting(self) -> dict[str, list[Row]]:
        rows = (row for row in self.rows if not self.suite.why_not_scored(row.case))
        return grouped(rows, lambda row: row.case.benchmark)

    @cached_property
    def runs(self) -> Mapping[str, list[CaseResult]]:
        """For each benchmark that always passed: the runs of its latest build."""
        return {
            benchmark: [row.case for row in latest_build(rows)]
            for benchmark, rows in self._counting.items()
            if all(row.case.status == "passed" for row in rows)
        }

    @cached_property
    def figures(self) -> Mapping[str, Mapping[str, Measured]]:
        """For each benchmark that always passed: what `Suite.figures` gives."""
        return {benchmark: self.suite.figures(runs) for benchmark, runs in self.runs.items()}

    def ratios(self, figure: str = "time_s") -> Mapping[str, Measured]:
        """The reference's figure over this device's, where both have it. The reference's are fixed, with no error."""
        references = {name: case.reference.get(self.precision, {}) for name, case in self.suite.cases.items()}
        return {
            name: Measured(references[name][figure], 0) / own[figure]
            for name, own in self.figures.items()
            if figure in own and figure in references[name]
        }

    def rating(self, figure: str = "time_s") -> Rating | None:
        if len(ratios := self.ratios(figure)) < len(self.suite.cases):
            return None
        return rating_of(ratios.values(), REFERENCE_SCORE)

    @cached_property
    def value(self) -> float | None:
        """The score on kernel times, or on sustained times if the suite has those."""
        return rating.value if (rating := self.rating()) else None

    @property
    def has_failures(self) -> bool:
        """Whether a case of the suite was tried, and didn't pass."""
        return len(self.runs) < len(self._counting)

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
        if not (reference := self.suite.reference):
            return False
        known = _reference_kernels(reference.release)
        return any(
            run.kernel_hash not in known[key]
            if (key := _kernel_of(run)) in known
            else self.release != reference.release
            for runs in self.runs.values()
            for run in runs
            if run.kernel_hash
        )

    def _why_missing(self, benchmark: str) -> str:
        if own := [row.case for row in self._counting.get(benchmark, ()) if row.case.status != "passed"]:
            what = {"failed": "Failed", "error": "Ended in an error", "skipped": "Skipped", "inexact": "Inexact"}[
                own[0].status
            ]
            reason = (own[0].reason or "").partition("\n")[0].partition(". ")[0].rstrip(".")[:200]
            return f"{what} ({reason})" if reason else what
        others = [self.suite.why_not_scored(row.case) for row in self.rows if row.case.benchmark == benchmark]
        return f"Run only {others[0]}" if others else "Not run"

    def _which(self, names: Sequence[str]) -> str:
        rest = [benchmark for benchmark in self.suite.cases if benchmark not in names]
        if len(rest) > _MOST_EXCEPTIONS:
            return ", ".join(names)
        return f"all but {', '.join(rest)}" if rest else "the whole suite"

    @property
    def why_incomplete(self) -> str | None:
        missing = grouped((name for name in self.suite.cases if name not in self.runs), self._why_missing)
        return " ".join(f"{why}: {self._which(names)}." for why, names in missing.items()) or None

    @property
    def reason(self) -> str | None:
        """Why there is no score."""
        return self.why_incomplete or (None if self.value else "The suite has no reference times yet.")


def _rows_by_setup(rows: Sequence[Row]) -> Iterator[list[Row]]:
    """Each setup's rows. A case that didn't pass may not show its setup, so it joins each that it may have had."""
    timed = grouped((row for row in rows if row.case.status == "passed"), lambda row: row.setup)
    untimed = grouped((row for row in rows if row.case.status != "passed"), place_of)
    claimed = set[Hashable]()
    for own in timed.values():
        devices = dict.fromkeys(map(place_of, own))
        claimed.update(devices)
        others = (row for device in devices for row in untimed.get(device, ()))
        yield [*own, *(row for row in others if row.case.threads in (None, own[0].case.threads))]
    yield from (own for device, own in untimed.items() if device not in claimed)


def _class_of(case: CaseResult) -> str:
    """The class that a run was evidently made for. Any other is taken for an attempt at the default one."""
    others = (suite for size_class in CLASSES[1:] for suite in suites(size_class))
    is_meant = case.info.sustained or case.status != "passed"
    return next((suite.size_class for suite in others if is_meant and suite.holds(case)), CLASSES[0])


def _scores_in(size_class: str, rows: Sequence[Row]) -> list[Score]:
    """In the newest suite that the rows hold in any precision, or else in the newest of all.

    A device that fails one of the newest suite's benchmarks doesn't get a score from a suite that lacks it.
    """
    by_precision = sorted(grouped(rows, lambda row: row.case.precision).items())
    choices = [[Score(suite, *each) for each in by_precision] for suite in suites(size_class)]

    def is_held(scores: list[Score]) -> bool:
        pairs = zip(scores, choices[0], strict=True)
        return any(not (score.why_incomplete or in_newest.has_failures) for score, in_newest in pairs)

    return next(filter(is_held, choices), choices[0])


def scores_of(rows: Sequence[Row]) -> list[list[Score]]:
    """For each setup and class, its score in each precision that it ran."""
    return [
        _scores_in(size_class, own)
        for setup in _rows_by_setup([row for row in rows if row.case.precision in ("fp32", "fp64")])
        for size_class, own in sorted(grouped(setup, lambda row: _class_of(row.case)).items())
    ]


def reference_scores() -> list[list[Score]]:
    return scores_of(named_rows(reference_records()))
