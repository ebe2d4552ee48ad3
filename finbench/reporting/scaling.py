"""Speed-up and efficiency against the number of MPI ranks."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

from finbench.counts import format_count
from finbench.records.comparison import grouped
from finbench.records.pooling import Estimate, kernel_time
from finbench.reporting.study import Point, device_name


@dataclass(frozen=True)
class Step:
    point: Point
    # Over the line's first point: of throughput, and that for each of the ranks' multiples.
    speed_up: Estimate
    efficiency: Estimate

    @property
    def ranks(self) -> int:
        return self.point.case.ranks

    @property
    def is_shared(self) -> bool:
        return any(run.details.get("shared") for run in self.point.runs)


@dataclass(frozen=True)
class Line:
    name: str
    precision: str
    steps: Sequence[Step]


def _family(point: Point) -> tuple[Hashable, ...]:
    """Threads are left out, since CPU ranks divide their node's cores."""
    case = point.case
    return (
        point.rows[0].machine,
        device_name(case),
        case.driver,
        case.label,
        case.precision,
        case.params,
        case.kernel_hash,
    )


def _step(point: Point, first: Point) -> Step:
    if point is first:
        return Step(point, Estimate(1, 0), Estimate(1, 0))
    speed_up = kernel_time(first.runs) / kernel_time(point.runs) / Estimate(first.case.size / point.case.size, 0)
    return Step(point, speed_up, speed_up / Estimate(point.case.ranks / first.case.ranks, 0))


def lines_of(points: Sequence[Point]) -> list[Line]:
    """One benchmark's lines. A run on one process, with or without MPI, starts the lines of both kinds of scaling."""
    lines = []
    for family in grouped(points, _family).values():
        several = (point for point in family if point.case.ranks > 1)
        for (scaling, size), members in grouped(several, _scaled_size).items():
            members += [point for point in family if point.case.ranks == 1 and point.case.size == size]
            by_ranks = grouped(sorted(members, key=lambda point: point.case.ranks), lambda point: point.case.ranks)
            # Among runs on as many ranks, those with the others' threads come first, and then the fastest.
            threads = members[0].case.threads
            chosen = [min(same, key=lambda p: (p.case.threads != threads, p.time.value)) for same in by_ranks.values()]
            if chosen[1:]:
                case = chosen[0].case
                work = f"{scaling}, {format_count(size)}{' a rank' * (scaling == 'weak')}"
                name = ", ".join(filter(None, (device_name(case), case.label, work)))
                lines.append(Line(name, case.precision, [_step(point, chosen[0]) for point in chosen]))
    return lines


def _scaled_size(point: Point) -> tuple[str, int]:
    """The kind of scaling, and the size that it holds fixed."""
    case = point.case
    return ("weak", case.size // case.ranks) if case.scaling == "weak" else ("strong", case.size)
