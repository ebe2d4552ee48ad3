"""Which setup is fastest, and by how much, on cases that all those compared have passed.

The benchmarks are the score's suite, if two setups have a score, or else those that compare the most devices. Each
counts with one case: its default if two setups passed that, or else the one that most did. Ranks that share a device
aren't ranked.
"""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from finbench.counts import format_count
from finbench.records.comparison import grouped
from finbench.records.pooling import Measured
from finbench.records.result import CaseResult, downloaded_paths
from finbench.records.suite import CLASSES, newest_suite
from finbench.reporting.scores import Rating, Score, rating_of, scores_of
from finbench.reporting.series import Row, place_of, short_names, with_threads, without_common_parts, workload_of
from finbench.reporting.study import Point, Study
from finbench.reporting.text import counted, digits_for, first_few, significant

KERNEL, END_TO_END = "time_s", "end_to_end_s"


@dataclass(frozen=True, eq=False)
class Entrant:
    # Any one of the setup's rows.
    row: Row
    # By benchmark: what `Suite.figures` gives.
    figures: Mapping[str, Mapping[str, Measured]]
    # By benchmark: the runs behind those figures.
    runs: Mapping[str, Sequence[CaseResult]]
    score: Score | None = None


@dataclass(frozen=True)
class Standing:
    """The setups that have all of some benchmarks, in one precision and class."""

    title: str
    benchmarks: Sequence[str]
    entrants: Sequence[Entrant]
    # The setups that the user's baseline, or the default one, names.
    baselines: Sequence[Entrant]

    def ratios(self, entrant: Entrant, over: Entrant, figure: str) -> list[Measured]:
        if entrant is over:
            return [Measured(1, 0)] * len(self.benchmarks)
        return [over.figures[name][figure] / entrant.figures[name][figure] for name in self.benchmarks]

    def speed_up(self, entrant: Entrant, figure: str, over: Entrant | None = None) -> Rating:
        return rating_of(self.ratios(entrant, over or self.baseline, figure))

    @cached_property
    def ranked(self) -> list[Entrant]:
        """Fastest first, by kernel time."""
        return sorted(self.entrants, key=lambda each: -self.speed_up(each, KERNEL, self.entrants[0]).value)

    @cached_property
    def baseline(self) -> Entrant:
        """The fastest of those named; or else the slowest setup, of those with built-in kernels if there are any."""
        named = [each for each in self.ranked if each in self.baselines]
        built_in = [each for each in self.ranked if each.row.case.kernel_source == "builtin"]
        return named[0] if named else (built_in or self.ranked)[-1]

    @cached_property
    def _naming(self) -> tuple[str, list[str]]:
        """If the setups are kernel files on one device: that device, and their own names. Otherwise whole names."""
        whole = [with_threads(each.row) for each in self.entrants]
        names = list(map(short_names(whole).__getitem__, whole))
        has_files = any(each.row.case.kernel_file for each in self.entrants)
        is_one_device = len({each.row.hardware for each in self.entrants}) == 1
        return without_common_parts(names) if names[1:] and has_files and is_one_device else ("", names)

    @cached_property
    def names(self) -> dict[Entrant, str]:
        return dict(zip(self.entrants, self._naming[1], strict=True))

    def _leader(self, figure: str) -> str:
        """Who is fastest and by how much, in words. A lead that the intervals don't show isn't claimed."""
        first, *others = sorted(self.ranked, key=lambda each: -self.speed_up(each, figure).value)
        level = [each for each in others if self.speed_up(first, figure, each).interval[0] <= 1]
        if len(level) == len(others):
            return "none is clearly the fastest"
        behind = [each for each in others if each not in level]
        over = self.baseline if self.baseline in behind else behind[0]
        lead = self.speed_up(first, figure, over)
        times = significant(lead.value, digits_for(lead.value, lead.interval))
        ties = f" (not clearly ahead of {first_few((self.names[each] for each in level), 2)})" if level else ""
        return f"the fastest is {self.names[first]}{ties}: {times} times the speed of {self.names[over]}"

    @property
    def _size(self) -> str:
        return format_count(self.entrants[0].runs[self.benchmarks[0]][0].size)

    @property
    def which(self) -> str:
        return (
            counted(len(self.benchmarks), "benchmark")
            if self.benchmarks[1:]
            else f"{self.benchmarks[0]} at size {self._size}"
        )

    def _unlike_code(self) -> Iterator[str]:
        """What could explain a lead besides the setups themselves."""

        def releases(entrant: Entrant) -> str:
            return " and ".join(
                sorted({run.finbench_version for name in self.benchmarks for run in entrant.runs[name]})
            )

        if len(by_release := grouped(self.ranked, releases)) > 1:
            which = (
                f"{release} for {first_few(map(self.names.__getitem__, own), 2)}" for release, own in by_release.items()
            )
            yield f"The kernels are from different releases of finbench, which may explain a lead: {'; '.join(which)}."
        if any(len({downloaded_paths(each.runs[name][0]) for each in self.entrants}) > 1 for name in self.benchmarks):
            yield "Only the earlier records' transfers include every path's outputs."

    @property
    def answer(self) -> str:
        where = f" ({self._naming[0]})" if self._naming[0] else ""
        first = f"On {self.which} in {self.title}{where}, {self._leader(KERNEL)}."
        return " ".join([first, f"With transfers, {self._leader(END_TO_END)}.", *self._unlike_code()])


def _common_benchmarks(entrants: Sequence[Entrant]) -> set[str]:
    """Those that two scores have in common. Failing that, those that compare the most devices, and then most cases."""
    scored = [each.figures.keys() & each.score.suite.cases for each in entrants if each.score]
    if scored[1:] and (common := set.intersection(*scored)):
        return common

    def reach(names: frozenset[str]) -> tuple[int, int, int, list[str]]:
        having = [each for each in entrants if names <= each.figures.keys()]
        return len({each.row.hardware for each in having}), (len(having) - 1) * len(names), len(names), sorted(names)

    own = {frozenset(each.figures) for each in entrants}
    shared = own | {one & other for one, other in itertools.combinations(own, 2) if one & other}
    return set(max(shared, key=reach))


def _entrants(study: Study) -> Iterator[tuple[str, Entrant]]:
    """Each with the title of its standing."""
    scores = [score for setup in scores_of(study.rows) for score in setup if not score.why_incomplete]
    usual = {(each.rows[0].setup, each.precision): each for each in scores if each.suite.size_class == CLASSES[0]}
    suite = newest_suite()
    others = grouped(study.others, lambda row: (place_of(row), row.case.benchmark, row.case.precision))

    def counts(point: Point) -> bool:
        """A wrong answer at any size rules a benchmark out, and a crash does at the size that is ranked."""
        case = point.case
        own = [row.case for row in others.get((place_of(point.rows[0]), case.benchmark, case.precision), ())]
        was_wrong = any(each.status in ("failed", "inexact") for each in own)
        has_crashed = any(each.status == "error" and workload_of(each) == workload_of(case) for each in own)
        # Ranks that share a device may take turns, and each times only its own.
        return not (was_wrong or has_crashed or case.info.shared)

    points = filter(counts, study.headline_points)
    for (setup, precision), own in grouped(points, lambda point: (point.setup, point.case.precision)).items():
        figures = {point.case.benchmark: suite.figures(point.runs) for point in own}
        runs = {point.case.benchmark: point.runs for point in own}
        yield precision, Entrant(own[0].rows[0], figures, runs, usual.get((setup, precision)))
    for score in (each for each in scores if each.suite.size_class != CLASSES[0]):
        yield (
            f"{score.precision}, {score.suite.size_class} class",
            Entrant(score.rows[0], score.figures, score.runs, score),
        )


def standings(study: Study) -> list[Standing]:
    found = []
    for title, pairs in sorted(grouped(_entrants(study), lambda pair: pair[0]).items()):
        common = _common_benchmarks([entrant for _, entrant in pairs])
        entrants = [entrant for _, entrant in pairs if common <= entrant.figures.keys()]
        baselines = [each for each in entrants if each.row.setup in study.baselines]
        found.append(Standing(title, [name for name in study.benchmarks if name in common], entrants, baselines))
    return found
