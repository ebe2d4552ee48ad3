"""A study's tables, as plain cells. Each format escapes them for itself."""

import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from finbench.counts import format_count
from finbench.records.comparison import grouped
from finbench.records.pooling import Measured
from finbench.records.result import CaseResult
from finbench.reporting.scaling import SCALING_MEANING, Rung, lines_of
from finbench.reporting.study import Point, Study, lookup, threads_of
from finbench.reporting.text import seconds, with_prefix

# A longer table would run off a printed page.
_MOST_ROWS = 24


@dataclass(frozen=True)
class ReportTable:
    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    # For each column: l or r, or p for prose that wraps.
    kinds: str


def three_digits(value: float) -> str:
    return f"{float(f'{value:.3g}'):,.0f}" if value >= 99.95 else f"{value:#.3g}"


def _margin(estimate: Measured) -> str:
    low, high = estimate.interval
    share = (high - low) / 2 / estimate.value
    return f"±{share:.{1 if share < 0.1 else 0}%}"


def _mean(point: Point, column: str) -> float | None:
    values = [value for run in point.runs if (value := getattr(run, column)) is not None]
    return statistics.fmean(values) if values else None


def _baselines(points: Sequence[Point]) -> dict[str, int]:
    """Each baseline's name, and its number in the table."""
    names = sorted({point.baseline_name for point in points if point.baseline})
    return {name: number for number, name in enumerate(names, 1)}


def _cells(point: Point, baselines: Mapping[str, int]) -> dict[str, str]:
    share, energy, speed_ups = _mean(point, "share_of_limit"), _mean(point, "energy_j_per_item"), point.speed_ups
    marks = "".join(
        mark for mark, flag in (("*", "noisy"), ("†", "throttled")) if any(r.details.get(flag) for r in point.runs)
    )
    return {
        "Kernel time": f"{seconds(point.time.value)} {_margin(point.time)}{marks}",
        (point.case.throughput_unit or "").capitalize(): with_prefix(point.throughput.value),
        "Of copy": "" if share is None else f"{share:.0%}",
        "Speed-up": three_digits(speed_ups[0].value) if speed_ups else "",
        "With transfers": three_digits(speed_ups[1].value) if speed_ups else "",
        "Over": f"({baselines[point.baseline_name]})" if speed_ups and len(baselines) > 1 else "",
        "Energy": "" if energy is None else with_prefix(energy, "J"),
    }


def _caption(title: str, points: Sequence[Point], baselines: Mapping[str, int]) -> str:
    cells = [_cells(point, baselines) for point in points]
    sentences = [f"{title}.", "Kernel times have 95% intervals." if points else ""]
    if names := _baselines(points):
        which = "; ".join(f"({baselines[name]}) {name}" if len(baselines) > 1 else name for name in names)
        sentences.append(f"Speed-ups are over {which}. The first is of kernel time; the second has transfers in it.")
    times = "".join(row["Kernel time"] for row in cells)
    sentences += [
        "“Of copy” is the share of the device's copy bandwidth." if any(row["Of copy"] for row in cells) else "",
        "Energy is the whole board's, for each item." if any(row["Energy"] for row in cells) else "",
        "* Noisy within a run." if "*" in times else "",
        "† Clocks were throttled." if "†" in times else "",
    ]
    return " ".join(filter(None, sentences))


def _paged(table: ReportTable) -> list[ReportTable]:
    return [
        ReportTable(
            table.caption + (" Continued." if start else ""),
            table.header,
            table.rows[start : start + _MOST_ROWS],
            table.kinds,
        )
        for start in range(0, len(table.rows), _MOST_ROWS)
    ]


def workload_title(benchmark: str, params: str) -> str:
    return f"{benchmark} ({params.replace(';', ', ')})"


def result_tables(study: Study) -> list[ReportTable]:
    good = grouped(study.points, lambda point: (point.case.benchmark, point.case.params))
    bad = grouped(study.others, lambda other: (other[1].benchmark, other[1].params))
    tables = []
    for workload in {**good, **bad}:
        points = good.get(workload, [])
        baselines = _baselines(points)
        cells = [_cells(point, baselines) for point in points]
        shown = [
            name
            for name in (cells[0] if cells else ["Kernel time"])
            if not cells or any(row.get(name) for row in cells)
        ]
        entries: list[tuple[CaseResult, str, list[str], Point | None]] = [
            (p.case, p.series, [row.get(name, "") for name in shown], p) for p, row in zip(points, cells, strict=True)
        ]
        blanks = [""] * (len(shown) - 1)
        entries += [(case, series, [case.status, *blanks], None) for series, case in bad.get(workload, [])]
        entries.sort(key=lambda entry: (entry[0].precision, entry[0].size))
        # Each page's caption explains its own rows, since the whole table may have hundreds of baselines.
        for start in range(0, len(entries), _MOST_ROWS):
            page = entries[start : start + _MOST_ROWS]
            rows = [[series, case.precision, format_count(case.size), *figures] for case, series, figures, _ in page]
            caption = _caption(workload_title(*workload), [point for *_, point in page if point], baselines)
            caption += " Continued." if start else ""
            tables.append(ReportTable(caption, ["Device", "Precision", "Size", *shown], rows, "plr" + "r" * len(shown)))
    return tables


def _ranks_cell(step: Rung) -> str:
    threads = f" × {threads_of(step.point.case)}" if step.point.case.threads else ""
    return f"{step.ranks}{threads}{'‡' * step.is_shared}"


def scaling_tables(study: Study) -> list[ReportTable]:
    tables = []
    for workload, points in grouped(study.points, lambda point: (point.case.benchmark, point.case.params)).items():
        rows = [
            [
                *(line.name, line.precision, _ranks_cell(step), seconds(step.point.time.value)),
                seconds(wall) if (wall := _mean(step.point, "wall_s")) else "",
                *(three_digits(step.speed_up.value), f"{step.efficiency.value:.0%}"),
            ]
            for line in lines_of(points)
            for step in line.steps
        ]
        caption = f"{workload_title(*workload)}, across MPI ranks. {SCALING_MEANING}"
        caption += " ‡ Ranks shared a device or cores." * any("‡" in row[2] for row in rows)
        header = ["Device", "Precision", "Ranks", "Kernel time", "Wall time", "Speed-up", "Efficiency"]
        tables += _paged(ReportTable(caption, header, rows, "plrrrrr"))
    return tables


def limits_tables(study: Study) -> list[ReportTable]:
    rows = []
    for series, points in grouped(study.points, lambda point: point.series).items():
        cells = []
        for name, unit in (("copy_bytes_s", "B/s"), ("fp32_flop_s", "flop/s"), ("fp64_flop_s", "flop/s")):
            values = [lookup(run.details, "limits", name) for point in points for run in point.runs]
            measured = [value for value in values if isinstance(value, float) and value > 0]
            cells.append(with_prefix(statistics.median(measured), unit) if measured else "")
        if any(cells):
            rows.append([series, *cells])
    caption = (
        "Limits, measured by small kernels. A copy counts bytes read and written, and a multiply-add two operations."
    )
    return _paged(ReportTable(caption, ["Device", "Copy", "Peak fp32", "Peak fp64"], rows, "prrr"))


def trouble_tables(study: Study) -> list[ReportTable]:
    rows = [
        [
            series,
            f"{case.benchmark} {case.precision} {format_count(case.size)}",
            case.status,
            (case.reason or "").split("\n")[0][:300],
        ]
        for series, case in study.others
    ]
    return _paged(
        ReportTable(
            "Cases that did not pass. None is in a figure.", ["Device", "Case", "Status", "Reason"], rows, "pllp"
        )
    )
