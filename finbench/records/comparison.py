"""Matching two sets of cases, and judging each pair."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

from finbench.records.pooling import Estimate, kernel_time
from finbench.records.result import CaseResult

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
    "driver": "driver",
    "threads": "threads",
    "seed": "seed",
    "inputs": "input_hash",
    "kernel": "kernel_hash",
    "finbench": "finbench_version",
}
# Ever looser ways to pair the devices that ran a workload. Each pairs only where it leaves no choice.
_PAIRINGS = (
    ("backend", "device_name", "platform", "threads", "kernel_source", "device_id"),
    ("backend", "device_name", "platform", "threads", "kernel_source"),
    ("backend", "device_name", "platform", "threads"),
    ("backend", "device_name"),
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
    # The new time over the old.
    ratio: Estimate | None = None

    def differences(self) -> Iterator[str]:
        for name, column in _CIRCUMSTANCES.items():
            old, new = (
                {str(v) for run in side if (v := getattr(run, column)) is not None} for side in (self.old, self.new)
            )
            if old and new and (old != new or len(old) > 1):
                yield f"{name}: {' and '.join(sorted(old))} -> {' and '.join(sorted(new))}"


def judge(old: Runs, new: Runs, threshold: float) -> Pair:
    if not passed(old):
        return Pair(old, new, "fixed" if len(passed(new)) == len(new) else "not timed")
    # A fault that comes and goes is a regression too, unless the old side had it as well.
    if not passed(new) or (len(passed(new)) < len(new) and len(passed(old)) == len(old)):
        return Pair(old, new, "broken")
    ratio = kernel_time(passed(new)) / kernel_time(passed(old))
    low, high = ratio.interval
    upper = 1 + threshold
    if low > 1 and ratio.value > upper:
        return Pair(old, new, "slower", ratio)
    if high < 1 and ratio.value < 1 / upper:
        return Pair(old, new, "faster", ratio)
    return Pair(old, new, "same" if 1 / upper <= low and high <= upper else "unclear", ratio)


@dataclass(frozen=True)
class Comparison:
    pairs: Sequence[Pair]
    only_old: Sequence[Runs]
    only_new: Sequence[Runs]


def _by(columns: Sequence[str]) -> Callable[[CaseResult], Hashable]:
    return lambda case: tuple(getattr(case, column) for column in columns)


def compare(old: Iterable[CaseResult], new: Iterable[CaseResult], threshold: float) -> Comparison:
    workload = ("benchmark", "precision", "size", "params", "ranks")
    sides = [list(grouped(side, _by((*workload, *_PAIRINGS[0]))).values()) for side in (old, new)]
    order = {id(runs): position for position, runs in enumerate(sides[0])}
    pairs = []
    for columns in _PAIRINGS:
        key = _by((*workload, *columns))
        olds, news = (grouped(side, lambda runs, key=key: key(runs[0])) for side in sides)  # type: ignore[misc]
        for shared in [k for k in olds if len(olds[k]) == 1 and len(news.get(k, ())) == 1]:
            pairs.append(judge(olds.pop(shared)[0], news.pop(shared)[0], threshold))
        sides = [[runs for group in left.values() for runs in group] for left in (olds, news)]
    return Comparison(sorted(pairs, key=lambda pair: order[id(pair.old)]), *sides)
