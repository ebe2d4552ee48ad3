"""Speed-up and efficiency against the number of MPI ranks."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

from finbench.counts import format_count
from finbench.records.comparison import grouped
from finbench.records.pooling import Measured, kernel_time, wall_time
from finbench.reporting.series import device_name
from finbench.reporting.study import Point

SCALING_MEANING = (
    "Speed-up is of the kernel's throughput, over the fewest ranks; where ranks shared, it is by the wall time. "
    "Efficiency is that over the growth in GPUs, or in CPU threads."
)


@dataclass(frozen=True)
class ScalingStep:
    point: Point
    # Relative to the line's first point: the throughput, and the hardware, counted in GPUs or in CPU threads.
    speed_up: Measured
    ideal: float

    @property
    def efficiency(self) -> Measured:
        return self.speed_up / Measured(self.ideal, 0)

    @property
    def ranks(self) -> int:
        return self.point.case.ranks

    @property
    def is_shared(self) -> bool:
        return _is_shared(self.point)


@dataclass(frozen=True)
class ScalingLine:
    name: str
    precision: str
    steps: Sequence[ScalingStep]


def _family(point: Point) -> tuple[Hashable, ...]:
    """What the points of one line share. Threads may differ, since CPU ranks divide their node's cores."""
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


def _is_shared(point: Point) -> bool:
    return any(run.info.shared for run in point.runs)


def _wall_time(point: Point) -> Measured:
    """The wall time, or the kernel time for a run without MPI."""
    return wall_time(point.runs) if point.case.wall_s else kernel_time(point.runs)


def _step(point: Point, first: Point) -> ScalingStep:
    if point is first:
        return ScalingStep(point, Measured(1, 0), 1)
    # Ranks that share may take turns, and each times only its own.
    if _is_shared(point) or _is_shared(first):
        faster = _wall_time(first) / _wall_time(point)
    else:
        faster = kernel_time(first.runs) / kernel_time(point.runs)
    new, old = (each.case.ranks * (each.case.threads or 1) for each in (point, first))
    return ScalingStep(point, faster / Measured(first.case.size / point.case.size, 0), new / old)


def lines_of(points: Sequence[Point]) -> list[ScalingLine]:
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
                work = f"{scaling}, {format_count(size)}{' a rank' if scaling == 'weak' else ''}"
                name = ", ".join(filter(None, (device_name(case), case.label, work)))
                lines.append(ScalingLine(name, case.precision, [_step(point, chosen[0]) for point in chosen]))
    return lines


def _scaled_size(point: Point) -> tuple[str, int]:
    """The kind of scaling, and the size that it holds fixed."""
    case = point.case
    return ("weak", case.size // case.ranks) if case.scaling == "weak" else ("strong", case.size)
