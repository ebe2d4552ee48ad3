"""Matching two sets of cases, and judging each pair."""

import math
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

from finbench.errors import InputError
from finbench.records.benchmark_facts import with_added_params
from finbench.records.pooling import Measured, assumed_drift, kernel_time, kernel_time_with
from finbench.records.result import CaseResult
from finbench.records.traits import trait

Item = TypeVar("Item")
Key = TypeVar("Key", bound=Hashable)
# The runs of one case on one device.
Runs = Sequence[CaseResult]

REGRESSIONS = ("slower", "broken")
# What else can explain a difference, and the columns that show it.
_CIRCUMSTANCES = {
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
    "ranks sharing": "shared",
    "launch shape": "launch_shape",
    "compiler": "compiler",
    "compiler settings": "compiler_settings",
    "finbench": "finbench_version",
}
_WORKLOAD = ("benchmark", "precision", "size", "params", "ranks")
# Runs that agree in these are repeats of each other. A run that didn't pass may lack the second kind.
_ALWAYS_KNOWN = (
    "backend",
    "device_name",
    "platform",
    "kernel_source",
    "implementation",
    "device_id",
    "label",
    "driver",
)
_KNOWN_IF_RUN = ("threads", "kernel_hash", "compiler", "compiler_settings", "launch_shape")
# Ever looser ways to pair the devices that ran a workload. Each pairs only where it leaves no choice.
_DEVICE = ("backend", "device_name", "platform")
_PAIRINGS = (
    (*_ALWAYS_KNOWN, *_KNOWN_IF_RUN),
    (*_DEVICE, "implementation", "threads", "kernel_source", "device_id", "label", "compiler_settings"),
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


@dataclass(frozen=True)
class Pair:
    old: Runs
    new: Runs
    # faster, slower, same, unclear; broken, fixed, or not timed.
    verdict: str
    # The new time over the old, and its 95% interval.
    ratio: float | None = None
    interval: tuple[float, float] = (0, math.inf)

    def differences(self) -> Iterator[str]:
        for name, column in _CIRCUMSTANCES.items():
            old, new = ({value for run in side if (value := trait(run, column))} for side in (self.old, self.new))
            if old and new and (old != new or len(old) > 1):
                yield f"{name}: {' and '.join(sorted(old))} -> {' and '.join(sorted(new))}"


def _fastest_and_slowest(runs: Runs) -> tuple[Measured, Measured]:
    """Each as a single run's time, with the drift that is assumed of them all."""
    ordered, (drift, _) = sorted(runs, key=lambda run: run.kernel_median_s or 0), assumed_drift(runs)
    return kernel_time_with(ordered[:1], drift), kernel_time_with(ordered[-1:], drift)


def _ratio(old: Runs, new: Runs) -> tuple[float, tuple[float, float]]:
    """A few scattered runs give a very wide interval, so it is cut to what their most extreme single pairs allow."""
    (old_fastest, old_slowest), (new_fastest, new_slowest) = map(_fastest_and_slowest, (old, new))
    ratio = kernel_time(new) / kernel_time(old)
    lowest, highest = (new_fastest / old_slowest).interval[0], (new_slowest / old_fastest).interval[1]
    return ratio.value, (max(ratio.interval[0], lowest), min(ratio.interval[1], highest))


def judge(old: Runs, new: Runs, threshold: float) -> Pair:
    if not passed(old):
        return Pair(old, new, "fixed" if len(passed(new)) == len(new) else "not timed")
    # A fault that comes and goes is a regression too, unless the old side had it as well.
    if not passed(new) or (len(passed(new)) < len(new) and len(passed(old)) == len(old)):
        return Pair(old, new, "broken")
    ratio, (low, high) = _ratio(passed(old), passed(new))
    upper = 1 + threshold
    verdict = "same" if 1 / upper <= low and high <= upper else "unclear"
    if low > 1 and ratio > upper:
        verdict = "slower"
    elif high < 1 and ratio < 1 / upper:
        verdict = "faster"
    return Pair(old, new, verdict, ratio, (low, high))


@dataclass(frozen=True)
class Comparison:
    pairs: Sequence[Pair]
    only_old: Sequence[Runs]
    only_new: Sequence[Runs]


def _by(columns: Sequence[str]) -> Callable[[CaseResult], Hashable]:
    return lambda case: tuple(trait(case, column) for column in columns)


def _repeats(cases: Iterable[CaseResult]) -> Iterator[Runs]:
    for runs in grouped(cases, _by((*_WORKLOAD, *_ALWAYS_KNOWN))).values():
        unfinished = [run for run in runs if run.status in ("error", "skipped")]
        finished = grouped((run for run in runs if run.status in ("passed", "failed")), _by(_KNOWN_IF_RUN))
        yield from ([*same, *unfinished] for same in finished.values() or [[]])


def _by_first_run(side: Iterable[Runs], columns: Sequence[str]) -> dict[Hashable, list[Runs]]:
    key = _by((*_WORKLOAD, *columns))
    return grouped(side, lambda runs: key(runs[0]))


def compare(old: Sequence[CaseResult], new: Sequence[CaseResult], threshold: float) -> Comparison:
    sides = [list(_repeats(with_added_params(side, [*old, *new]))) for side in (old, new)]
    order = {id(runs): position for position, runs in enumerate(sides[0])}
    pairs = []
    for columns in _PAIRINGS:
        olds, news = (_by_first_run(side, columns) for side in sides)
        for shared in [key for key in olds if key in news]:
            if len(olds[shared]) == len(news[shared]) == 1:
                pairs.append(judge(olds.pop(shared)[0], news.pop(shared)[0], threshold))
            elif columns == ("backend", "device_name"):
                case = olds[shared][0][0]
                raise InputError(
                    f"{'OLD' if len(olds[shared]) > 1 else 'NEW'} mixes runs of {case.benchmark} on {case.device_name} "
                    "that differ in label, driver, threads, kernel, or how it was compiled. Name only the records that "
                    "belong together."
                )
        sides = [[runs for group in left.values() for runs in group] for left in (olds, news)]
    return Comparison(sorted(pairs, key=lambda pair: order[id(pair.old)]), *sides)
