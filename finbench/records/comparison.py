"""Matching two sets of cases, and judging each pair."""

import math
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import TypeVar

from finbench.errors import InputError
from finbench.records.pooling import METRICS, geometric_mean, time_of
from finbench.records.result import CaseResult, with_added_params
from finbench.records.traits import build_options_of, trait

Item = TypeVar("Item")
Key = TypeVar("Key", bound=Hashable)
# The runs of one case on one device.
Runs = Sequence[CaseResult]

REGRESSIONS = ("slower", "broken")
FAIL_ON = ("missing", "failed", "unclear")
# What else can explain a difference, and the columns that show it.
_CONFOUNDERS = {
    "device": "device_name",
    "backend": "backend",
    "platform": "platform",
    "host": "host",
    "driver": "driver",
    "threads": "threads",
    "seed": "seed",
    "inputs": "input_hash",
    "implementation": "implementation",
    "kernel": "kernel_hash",
    "portable": "portable",
    "features": "features",
    "ranks sharing": "shared",
    "launch shape": "launch_shape",
    "compiler": "compiler",
    "compiler settings": "compiler_variables",
    "BLAS": "blas",
    "finbench": "finbench_version",
}
_WORKLOAD = ("benchmark", "precision", "size", "params", "ranks")
# Runs that agree in both of these lists are repeats of each other. A run that didn't pass may lack the second.
_ALWAYS_KNOWN = (
    "backend",
    "device_name",
    "platform",
    "kernel_source",
    "kernel_file",
    "implementation",
    "device_id",
    "label",
    "driver",
    "portable",
)
_KNOWN_IF_RUN = ("threads", "kernel_hash", "compiler", "compiler_settings", "launch_shape", "features", "blas")
# Keys for pairing the devices that ran a workload, strictest first. Each makes only unambiguous pairs, and is tried
# first with portable runs kept apart from the others.
_DEVICE = ("backend", "device_name", "platform")
_PAIRINGS = (
    (*_ALWAYS_KNOWN, *_KNOWN_IF_RUN),
    (*_DEVICE, "implementation", "threads", "kernel_source", "device_id", "label", "compiler_settings"),
    (*_DEVICE, "implementation", "threads", "kernel_source", "device_id", "kernel_file"),
    (*_DEVICE, "implementation", "threads", "kernel_source", "device_id", "label"),
    (*_DEVICE, "implementation", "threads", "kernel_source", "device_id"),
    (*_DEVICE, "implementation", "threads"),
    (*_DEVICE, "implementation"),
    (*_DEVICE, "threads"),
    _DEVICE,
    ("backend", "device_name"),
    ("backend", "chip", "device_id"),
    ("backend", "chip"),
    ("backend", "implementation"),
    ("backend",),
    (),
)


def grouped(items: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    groups: dict[Key, list[Item]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups


def passed(runs: Runs) -> list[CaseResult]:
    return [run for run in runs if run.status == "passed"]


def counting(runs: Runs) -> list[CaseResult]:
    """The runs whose times stand for a case: those that passed, or all of them if all are inexact."""
    return list(runs) if all(run.status == "inexact" for run in runs) else passed(runs)


def _is_busy(runs: Runs) -> bool:
    return any(run.info.busy for run in counting(runs))


@dataclass(frozen=True)
class Pair:
    """One case's runs on each side, judged by one metric."""

    old: Runs
    new: Runs
    # faster, slower, same, unclear; broken, fixed, or not timed.
    verdict: str
    # The new time over the old, and its 95% interval.
    ratio: float | None = None
    interval: tuple[float, float] = (0, math.inf)
    metric: str = "kernel"

    @property
    def old_s(self) -> float | None:
        return seconds_of(self.old, self.metric)

    @property
    def new_s(self) -> float | None:
        return seconds_of(self.new, self.metric)

    @property
    def is_busy(self) -> bool:
        """Whether either side was timed while other programs were using the machine."""
        return _is_busy(self.old) or _is_busy(self.new)

    @property
    def has_moved(self) -> bool:
        """Whether the case now runs on another backend, or on another type of device."""
        return (self.old[0].backend, self.old[0].device_type) != (self.new[0].backend, self.new[0].device_type)

    def differences(self) -> Iterator[str]:
        for name, column in _CONFOUNDERS.items():
            old, new = ({value for run in side if (value := trait(run, column))} for side in (self.old, self.new))
            if old and new and (old != new or len(old) > 1):
                yield f"{name}: {' and '.join(sorted(old))} -> {' and '.join(sorted(new))}"


def _timed(runs: Runs, metric: str) -> list[CaseResult]:
    return sorted((run for run in counting(runs) if getattr(run, METRICS[metric])), key=attrgetter(METRICS[metric]))


def seconds_of(runs: Runs, metric: str) -> float | None:
    """The pooled time of the runs that have this metric, or None if none has."""
    return time_of(timed, metric).value if (timed := _timed(runs, metric)) else None


def _ratio(old: Runs, new: Runs, metric: str) -> tuple[float, tuple[float, float]]:
    """The new time over the old, and its 95% interval. Each side must have its fastest run first.

    A few scattered runs give a very wide interval, so it is clipped to those of the most extreme pairs of runs.
    """
    ratio = time_of(new, metric) / time_of(old, metric)
    lowest = (time_of(new[:1], metric, new) / time_of(old[-1:], metric, old)).interval[0]
    highest = (time_of(new[-1:], metric, new) / time_of(old[:1], metric, old)).interval[1]
    return ratio.value, (max(ratio.interval[0], lowest), min(ratio.interval[1], highest))


def _verdict(ratio: float, interval: tuple[float, float], threshold: float) -> str:
    (low, high), upper = interval, 1 + threshold
    if low > 1 and ratio > upper:
        return "slower"
    if high < 1 and ratio < 1 / upper:
        return "faster"
    return "same" if 1 / upper <= low and high <= upper else "unclear"


def judge(old: Runs, new: Runs, threshold: float, metric: str = "kernel") -> Pair:
    are_inexact = all(run.status == "inexact" for run in (*old, *new))
    if not passed(old) and not are_inexact:
        return Pair(old, new, "fixed" if len(passed(new)) == len(new) else "not timed", metric=metric)
    # A fault that comes and goes is a regression too, unless the old side had it as well.
    if passed(old) and (not passed(new) or (len(passed(new)) < len(new) and len(passed(old)) == len(old))):
        return Pair(old, new, "broken", metric=metric)
    if not (_timed(old, metric) and _timed(new, metric)):
        return Pair(old, new, "not timed", metric=metric)
    ratio, interval = _ratio(_timed(old, metric), _timed(new, metric), metric)
    verdict = _verdict(ratio, interval, threshold)
    # Other work lengthens times by any amount. In NEW it could make a slowdown, and in OLD hide one or make a gain.
    if _is_busy(old) or (_is_busy(new) and verdict == "slower"):
        verdict = "unclear"
    return Pair(old, new, verdict, ratio, interval, metric)


@dataclass(frozen=True)
class Overall:
    """The geometric mean of one metric's ratios."""

    ratio: float
    interval: tuple[float, float]
    cases: int
    # Whether any of the cases was timed on a busy machine.
    busy: bool


@dataclass(frozen=True)
class Comparison:
    # One for each case and metric.
    pairs: Sequence[Pair]
    only_old: Sequence[Runs]
    only_new: Sequence[Runs]
    # Those of FAIL_ON that fail the comparison, besides a regression.
    fail_on: Sequence[str] = ()
    # What a reader should know before trusting the comparison.
    warnings: Sequence[str] = ()

    @property
    def overall(self) -> dict[str, Overall]:
        """Each metric's geometric mean, over the cases that have a ratio."""
        timed = grouped((pair for pair in self.pairs if pair.ratio), lambda pair: pair.metric)
        return {
            metric: Overall(
                *geometric_mean((pair.ratio or 1, pair.interval) for pair in pairs),
                len(pairs),
                any(pair.is_busy for pair in pairs),
            )
            for metric, pairs in timed.items()
        }

    @property
    def failures(self) -> dict[str, int]:
        """Each reason why the comparison fails, and its number of cases."""
        cases = {id(pair.old): pair for pair in self.pairs}.values()
        counts = {
            verdict: len({id(pair.old) for pair in self.pairs if pair.verdict == verdict})
            for verdict in (*REGRESSIONS, "unclear")
        }
        counts["missing"] = len(self.only_old) + sum(pair.has_moved for pair in cases)
        new = [*(pair.new for pair in cases), *self.only_new]
        counts["failed"] = sum(any(run.status in ("failed", "error") for run in runs) for runs in new)
        return {reason: count for reason, count in counts.items() if count and reason in (*REGRESSIONS, *self.fail_on)}

    @property
    def exit_code(self) -> int:
        """What the command line would exit with."""
        return int(bool(self.failures))


def _by(columns: Sequence[str]) -> Callable[[CaseResult], Hashable]:
    return lambda case: tuple(trait(case, column) for column in columns)


workload_key = _by(_WORKLOAD)


def _may_be_repeats(one: CaseResult, other: CaseResult) -> bool:
    """Whether two runs that agree in `_ALWAYS_KNOWN` had the same code. An unfinished run still records its code."""
    is_other_kernel = one.kernel_hash and other.kernel_hash and one.kernel_hash != other.kernel_hash
    is_other_build = "error" in (one.status, other.status) and build_options_of(one) != build_options_of(other)
    return not is_other_kernel and not is_other_build


def _repeats(cases: Iterable[CaseResult]) -> Iterator[Runs]:
    """The cases, in groups of repeats. An unfinished run joins every group that it may belong to."""
    for runs in grouped(cases, _by((*_WORKLOAD, *_ALWAYS_KNOWN))).values():
        groups = list(
            grouped((run for run in runs if run.status not in ("error", "skipped")), _by(_KNOWN_IF_RUN)).values()
        )
        for run in (run for run in runs if run.status in ("error", "skipped")):
            alike = [group for group in groups if _may_be_repeats(group[0], run)]
            for group in alike:
                group.append(run)
            if not alike:
                groups.append([run])
        yield from groups


def _by_first_run(side: Iterable[Runs], columns: Sequence[str]) -> dict[Hashable, list[Runs]]:
    key = _by((*_WORKLOAD, *columns))
    return grouped(side, lambda runs: key(runs[0]))


def compare(
    old: Sequence[CaseResult], new: Sequence[CaseResult], threshold: float, metrics: Sequence[str] = ("kernel",)
) -> Comparison:
    sides = [list(_repeats(with_added_params(side, [*old, *new]))) for side in (old, new)]
    order = {id(runs): position for position, runs in enumerate(sides[0])}
    pairs = []
    for columns in ((*pairing, *mode) for pairing in _PAIRINGS for mode in (["portable"], [])):
        olds, news = (_by_first_run(side, columns) for side in sides)
        for shared in [key for key in olds if key in news]:
            if len(olds[shared]) == len(news[shared]) == 1:
                both = olds.pop(shared)[0], news.pop(shared)[0]
                pairs += [judge(*both, threshold, metric) for metric in metrics]
            elif columns == ("backend", "device_name"):
                case = olds[shared][0][0]
                raise InputError(
                    f"{'OLD' if len(olds[shared]) > 1 else 'NEW'} mixes runs of {case.benchmark} on {case.device_name} "
                    "that differ in label, driver, threads, kernel, or how it was compiled. Name only the records that "
                    "belong together, or choose with --only."
                )
        sides = [[runs for group in left.values() for runs in group] for left in (olds, news)]
    return Comparison(sorted(pairs, key=lambda pair: order[id(pair.old)]), sides[0], sides[1])
