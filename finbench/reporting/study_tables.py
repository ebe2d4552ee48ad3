"""Each benchmark's tables, as plain cells. Each format escapes them for itself."""

import dataclasses
import statistics
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from finbench.counts import format_count
from finbench.records.comparison import grouped
from finbench.records.result import assignments, settings_beyond, shared_settings, work_per_kwh
from finbench.reporting.latency import crossovers, latency_of
from finbench.reporting.portability import best_times, is_comparable, task_of
from finbench.reporting.scaling import SCALING_MEANING, ScalingStep, lines_of
from finbench.reporting.series import Row, natural_key, threads_of
from finbench.reporting.study import Point, Study
from finbench.reporting.text import margin, seconds, three_digits, with_prefix

# A longer table would run off a printed page.
_MOST_ROWS = 28
_MARKS = {"*": ("noisy", "Noisy within a run."), "†": ("throttled", "Clocks were throttled.")}


@dataclass(frozen=True)
class ReportTable:
    name: str
    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    # For each column: l or r; p for prose that wraps; or w for figures under a heading that wraps.
    kinds: str
    # The benchmark whose section it belongs in.
    about: str = ""


def _pages(count: int) -> Iterator[tuple[slice, str]]:
    """The rows of each page of a table, and what that page adds to the caption."""
    return ((slice(start, start + _MOST_ROWS), " Continued." if start else "") for start in range(0, count, _MOST_ROWS))


def paged(table: ReportTable) -> list[ReportTable]:
    return [
        dataclasses.replace(table, caption=table.caption + continued, rows=table.rows[page])
        for page, continued in _pages(len(table.rows))
    ]


def marks_of(point: Point) -> str:
    return "".join(mark for mark, (flag, _) in _MARKS.items() if any(getattr(run.info, flag) for run in point.runs))


def marks_explained(text: str) -> list[str]:
    return [f"{mark} {meaning}" for mark, (_, meaning) in _MARKS.items() if mark in text]


def _mean(point: Point, column: str) -> float | None:
    values = [value for run in point.runs if (value := getattr(run, column)) is not None]
    return statistics.fmean(values) if values else None


def _baselines(points: Sequence[Point]) -> dict[str, int]:
    """Each baseline's name, and its number in the table."""
    names = sorted({point.baseline_name for point in points if point.baseline})
    return {name: number for number, name in enumerate(names, 1)}


def _cells(point: Point, baselines: Mapping[str, int], best: Mapping[Hashable, Mapping[str, float]]) -> dict[str, str]:
    share, energy, speed_ups = _mean(point, "share_of_limit"), _mean(point, "energy_j_per_item"), point.speed_ups
    (low, high), time, by_backend = point.time.interval, point.time.value, best.get(task_of(point.rows[0]), {})
    per_kwh = [work_per_kwh(run) for run in point.runs if run.energy_j_per_item]
    is_compared = len(by_backend) > 1 and is_comparable(point.rows[0])
    return {
        "Kernel time": f"{seconds(time)} {margin(low, time, high)}{marks_of(point)}",
        (point.case.throughput_unit or "").capitalize(): with_prefix(point.throughput.value),
        "Of copy": "" if share is None else f"{share:.2f}×",
        "Of best": f"{min(by_backend.values()) / time:.0%}" if is_compared else "",
        "Speed-up": three_digits(speed_ups[0].value) if speed_ups else "",
        "With transfers": three_digits(speed_ups[1].value) if speed_ups else "",
        "Over": f"({baselines[point.baseline_name]})" if speed_ups and len(baselines) > 1 else "",
        "Sustained": "" if (sustained := _mean(point, "sustained_s")) is None else seconds(sustained),
        "Energy": "" if energy is None else with_prefix(energy, "J"),
        "Per kWh": with_prefix(statistics.fmean(per_kwh)) if per_kwh else "",
    }


def _caption(
    title: str, points: Sequence[Point], cells: Sequence[Mapping[str, str]], baselines: Mapping[str, int]
) -> str:
    sentences = [f"{title}.", "Kernel times have 95% intervals." if points else ""]
    if names := _baselines(points):
        which = "; ".join(f"({baselines[name]}) {name}" if len(baselines) > 1 else name for name in names)
        sentences.append(f"Speed-ups are over {which}. The first is of kernel time; the second has transfers in it.")
    for column, meaning in (
        ("Of copy", "“Of copy” is the bandwidth over that of the device's copy, which writes more than this does."),
        ("Of best", "“Of best” is the speed as a share of the fastest backend's on the same device."),
        ("Energy", "Energy is that of a GPU's whole board or of all the CPU packages, for each item."),
        ("Per kWh", "“Per kWh” is the work that the rate counts, for each kilowatt-hour of that."),
        ("Sustained", "“Sustained” is a launch's time back to back, once the device has settled."),
    ):
        sentences.append(meaning if any(row.get(column) for row in cells) else "")
    return " ".join(filter(None, [*sentences, *marks_explained("".join(row["Kernel time"] for row in cells))]))


def workload_title(benchmark: str, settings: Mapping[str, str]) -> str:
    return f"{benchmark} ({', '.join(assignments(settings))})" if settings else benchmark


def result_tables(study: Study) -> list[ReportTable]:
    best = best_times(study)
    places = {name: place for place, name in enumerate(dict.fromkeys(row.series for row in study.rows))}
    entries: list[tuple[Row, Point | None]] = [(point.rows[0], point) for point in study.points]
    entries += [(row, None) for row in study.others]
    entries.sort(
        key=lambda e: (natural_key(e[0].case.params), e[0].case.precision, e[0].case.size, places[e[0].series])
    )
    tables = []
    for benchmark, own in grouped(entries, lambda entry: entry[0].case.benchmark).items():
        shared = shared_settings(row.case for row, _ in own)
        baselines = _baselines([point for _, point in own if point])
        cells = [
            {"Setting": " ".join(settings_beyond(row.case, shared))}
            | {"Precision": row.case.precision, "Size": format_count(row.case.size)}
            | (_cells(point, baselines, best) if point else {"Kernel time": row.case.status})
            for row, point in own
        ]
        shown = [name for name in max(cells, key=len) if any(row.get(name) for row in cells)]
        kinds = "p" + "".join({"Setting": "p", "Precision": "l"}.get(name, "r") for name in shown)
        # Each page's caption explains its own rows, since the whole table may have hundreds of baselines.
        for page, continued in _pages(len(own)):
            rows = [
                [row.series, *(each.get(name, "") for name in shown)]
                for (row, _), each in zip(own[page], cells[page], strict=True)
            ]
            points = [point for _, point in own[page] if point]
            caption = _caption(workload_title(benchmark, shared), points, cells[page], baselines)
            tables.append(ReportTable(benchmark, caption + continued, ["Device", *shown], rows, kinds, benchmark))
    return tables


def latency_tables(study: Study) -> list[ReportTable]:
    tables = []
    timed = (point for point in study.points if latency_of(point))
    for (benchmark, _), points in grouped(timed, lambda point: (point.case.benchmark, point.case.params)).items():
        rows = []
        for point in sorted(points, key=lambda point: (point.case.precision, point.case.size)):
            requests = [run.info.requests for run in point.runs if run.info.requests]
            times = [latency_of(point, f"latency_{name}_s") for name in ("p50", "p99", "p999")]
            times.append(requests[-1].empty_s if requests else None)
            route = requests[-1].route if requests else ""
            cells = (seconds(each) if each else "" for each in times)
            rows.append([point.series, point.case.precision, format_count(point.case.size), *cells, route])
        caption = [f"{workload_title(benchmark, points[0].case.settings)}, one request at a time."]
        caption += [each.sentence for each in crossovers(points)]
        header = ["Device", "Precision", "Size", "Median", "99%", "99.9%", "Empty", "Route"]
        tables += paged(ReportTable(f"latency-{benchmark}", " ".join(caption), header, rows, "plrrrrrp", benchmark))
    return tables


def _ranks_cell(step: ScalingStep) -> str:
    threads = f" × {threads_of(step.point.case)}" if step.point.case.threads else ""
    return f"{step.ranks}{threads}{'‡' if step.is_shared else ''}"


def scaling_tables(study: Study) -> list[ReportTable]:
    tables = []
    workloads = grouped(study.points, lambda point: (point.case.benchmark, point.case.params))
    for (benchmark, _), points in workloads.items():
        rows = [
            [
                *(line.name, line.precision, _ranks_cell(step), seconds(step.point.time.value)),
                seconds(wall) if (wall := _mean(step.point, "wall_s")) else "",
                *(three_digits(step.speed_up.value), f"{step.efficiency.value:.0%}"),
            ]
            for line in lines_of(points)
            for step in line.steps
        ]
        caption = f"{workload_title(benchmark, points[0].case.settings)}, across MPI ranks. {SCALING_MEANING}"
        if any("‡" in row[2] for row in rows):
            caption += " ‡ Ranks shared a device or cores."
        header = ["Device", "Precision", "Ranks", "Kernel time", "Wall time", "Speed-up", "Efficiency"]
        tables += paged(ReportTable(f"scaling-{benchmark}", caption, header, rows, "plrrrrr", benchmark))
    return tables
