"""Requests' latencies by size, and the size at which a GPU overtakes a CPU."""

import itertools
import math
import statistics
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from finbench.records.comparison import grouped
from finbench.reporting.study import Point

_MOST_ANSWERS = 3


def latency_of(point: Point, column: str = "latency_p50_s") -> float | None:
    """The geometric mean over the runs that have it."""
    values = [value for run in point.runs if (value := getattr(run, column))]
    return statistics.geometric_mean(values) if values else None


class Crossover(NamedTuple):
    # From here on the GPU's median is lower at every size that both ran. It is 0 if it always is, and may be infinite.
    size: float
    sentence: str


def _crossover(gpu: Sequence[Point], cpu: Sequence[Point]) -> Crossover | None:
    theirs = {point.case.size: latency_of(point) for point in cpu}
    # By size: the logarithm of how many times faster the GPU is.
    leads = sorted(
        (point.case.size, math.log((theirs[point.case.size] or 0) / (latency_of(point) or 0)))
        for point in gpu
        if point.case.size in theirs
    )
    if len(leads) < 2:
        return None
    case, size = gpu[0].case, 0.0
    span = f"from {leads[0][0]:,} to {leads[-1][0]:,} {case.info.items}"
    if leads[-1][1] <= 0:
        size = math.inf
        verdict = f"has not overtaken {cpu[0].series} at {leads[-1][0]:,} {case.info.items}"
    elif turns := [pair for pair in itertools.pairwise(leads) if pair[0][1] <= 0]:
        (small, behind), (large, ahead) = turns[-1]
        size = small * (large / small) ** (behind / (behind - ahead))
        verdict = f"overtakes {cpu[0].series} at about {float(f'{size:.1g}'):,.0f} {case.info.items}"
    else:
        verdict = f"is ahead of {cpu[0].series} {span}"
    return Crossover(size, f"In {case.precision}, {gpu[0].series} {verdict}.")


def crossovers(points: Sequence[Point]) -> Iterator[Crossover]:
    """Each GPU's backends against each CPU's best, from one workload's medians. Between sizes it is a log-log line."""
    for alike in grouped((point for point in points if latency_of(point)), lambda point: point.case.precision).values():
        lines = grouped(alike, lambda point: point.series).values()
        cpus = grouped(
            (line for line in lines if line[0].case.device_type == "cpu"), lambda line: line[0].rows[0].hardware
        )
        for gpu, backends in itertools.product(
            (line for line in lines if line[0].case.device_type == "gpu"), cpus.values()
        ):
            if found := list(filter(None, (_crossover(gpu, cpu) for cpu in backends))):
                yield max(found)


def latency_answers(points: Sequence[Point]) -> Iterator[str]:
    """For each benchmark that was served a request at a time: where GPUs overtake CPUs, at its first parameters."""
    for benchmark, own in grouped(filter(latency_of, points), lambda point: point.case.benchmark).items():
        found = (list(crossovers(alike)) for alike in grouped(own, lambda point: point.case.params).values())
        if first := next(filter(None, found), None):
            about = f"Single requests of {benchmark} are timed apart, on changing inputs and by the fastest route."
            yield " ".join([about, *(each.sentence for each in sorted(first)[:_MOST_ANSWERS])])
