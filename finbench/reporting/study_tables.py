"""One benchmark's tables."""

import statistics
from collections.abc import Iterator, Mapping, Sequence

from finbench.counts import format_count
from finbench.records.comparison import grouped
from finbench.records.pooling import end_to_end_time
from finbench.records.result import assignments, settings_beyond, shared_settings, work_per_kwh
from finbench.reporting.latency import crossovers, latency_of
from finbench.reporting.scaling import SCALING_MEANING, ScalingStep, lines_of
from finbench.reporting.series import Row, is_variant, natural_key, short_names, threads_of
from finbench.reporting.study import Point, Study
from finbench.reporting.table import ReportTable
from finbench.reporting.text import digits_for, seconds, significant, with_margin, with_prefix

MARKS = {"*": "Noisy within a run.", "†": "Clocks were throttled."}
_MEANINGS = {
    "Of copy": "“Of copy” is the bandwidth over that of the device's copy, which writes more than this does.",
    "RMS error": "The error is that of the first real output, against the float64 reference.",
}


def marks_of(point: Point) -> str:
    flags = (any(run.info.noisy for run in point.runs), any(run.info.throttled for run in point.runs))
    return "".join(mark for mark, is_set in zip(MARKS, flags, strict=True) if is_set)


def _mean(point: Point, column: str) -> float | None:
    values = [value for run in point.runs if (value := getattr(run, column)) is not None]
    return statistics.fmean(values) if values else None


def _cells(point: Point, baselines: Mapping[str, str], with_errors: bool) -> dict[str, str]:
    share, time = _mean(point, "share_of_limit"), point.time
    error = _mean(point, "rms_error") if with_errors else None
    speed_ups = [significant(each.value, digits_for(each.value, each.interval)) for each in point.speed_ups or ()]
    trip = end_to_end_time(point.runs)
    return {
        "Kernel time": with_margin(time.value, time.interval, seconds) + marks_of(point),
        (point.case.throughput_unit or "").capitalize(): with_prefix(
            point.throughput.value, digits=digits_for(time.value, time.interval)
        ),
        "Of copy": "" if share is None else f"{share:.2f}×",
        "End to end": seconds(trip.value, digits_for(trip.value, trip.interval)),
        "Speed-up": speed_ups[0] if speed_ups else "",
        "With transfers": speed_ups[1] if speed_ups else "",
        "Over": baselines[point.baseline_name] if speed_ups and len(baselines) > 1 else "",
        "RMS error": "" if error is None else f"{error:.1e}",
        "Status": "" if point.case.status == "passed" else point.case.status,
    }


def workload_title(benchmark: str, settings: Mapping[str, str]) -> str:
    return f"{benchmark} ({', '.join(assignments(settings))})" if settings else benchmark


def result_table(study: Study, benchmark: str) -> ReportTable:
    places = {name: place for place, name in enumerate(dict.fromkeys(row.series for row in study.rows))}
    points = [point for point in (*study.points, *study.inexact) if point.case.benchmark == benchmark]
    entries: list[tuple[Row, Point | None]] = [(point.rows[0], point) for point in points]
    entries += [(row, None) for row in study.others if row.case.benchmark == benchmark and not row.case.is_timed]
    entries.sort(
        key=lambda e: (natural_key(e[0].case.params), e[0].case.precision, e[0].case.size, places[e[0].series])
    )
    shared, names = shared_settings(row.case for row, _ in entries), short_names(places)
    over = sorted({point.baseline_name for point in points if point.baseline})
    baselines = {name: f"({number})" for number, name in enumerate(over, 1)}
    with_errors = any(is_variant(point.case) for point in points)
    cells = [
        {"Device": names[row.series], "Setting": " ".join(settings_beyond(row.case, shared))}
        | {"Precision": row.case.precision, "Size": format_count(row.case.size)}
        | (_cells(point, baselines, with_errors) if point else {"Status": row.case.status})
        for row, point in entries
    ]
    header = [name for name in max(cells, key=len) if any(row.get(name) for row in cells)]
    about = [f"{workload_title(benchmark, shared)}.", "Kernel times have 95% intervals." if points else ""]
    if over:
        about.append(
            f"Speed-ups are over {'the numbered baseline' if over[1:] else over[0]}, without and with transfers."
        )
    about += [meaning for column, meaning in _MEANINGS.items() if column in header]
    kinds = "".join({"Device": "p", "Setting": "p", "Precision": "l", "Status": "l"}.get(name, "r") for name in header)
    rows = [[row.get(name, "") for name in header] for row in cells]
    marks = MARKS | {number: f"{name}." for name, number in baselines.items()}
    return ReportTable(benchmark, " ".join(filter(None, about)), header, rows, kinds, marks)


def sustained_table(benchmark: str, points: Sequence[Point]) -> ReportTable:
    rows, shared = [], shared_settings(point.case for point in points) if points else {}
    for point in points:
        time, energy, case = _mean(point, "sustained_s"), _mean(point, "energy_j_per_item"), point.case
        per_kwh = [work_per_kwh(run) for run in point.runs if run.energy_j_per_item]
        costs = [with_prefix(energy, "J"), with_prefix(statistics.fmean(per_kwh))] if energy else ["", ""]
        which = [point.series, " ".join(settings_beyond(case, shared)), case.precision, format_count(case.size)]
        if time or energy:
            rows.append([*which, seconds(time) if time else "", *costs])
    about = (
        f"{benchmark}, launched back to back. The time is a launch's once the device has settled. Energy is that of a "
        "GPU's whole board or of all the CPU packages, for each item. “Per kWh” is the work that the rate counts."
    )
    header = ["Device", "Setting", "Precision", "Size", "Sustained", "Energy", "Per kWh"]
    return ReportTable(f"sustained-{benchmark}", about, header, rows, "pplrrrr").without_empty_columns()


def latency_tables(points: Sequence[Point]) -> Iterator[ReportTable]:
    for own in grouped(filter(latency_of, points), lambda point: point.case.params).values():
        rows, case = [], own[0].case
        for point in sorted(own, key=lambda point: (point.case.precision, point.case.size)):
            requests = [run.info.requests for run in point.runs if run.info.requests]
            times = [latency_of(point, f"latency_{name}_s") for name in ("p50", "p99", "p999")]
            times.append(requests[-1].empty_s if requests else None)
            route = requests[-1].route if requests else ""
            cells = (seconds(each) if each else "" for each in times)
            rows.append([point.series, point.case.precision, format_count(point.case.size), *cells, route])
        about = [f"{workload_title(case.benchmark, case.settings)}, one request at a time."]
        about += [each.sentence for each in crossovers(own)]
        header = ["Device", "Precision", "Size", "Median", "99%", "99.9%", "Empty", "Route"]
        yield ReportTable(f"latency-{case.benchmark}", " ".join(about), header, rows, "plrrrrrp")


def _ranks_cell(step: ScalingStep) -> str:
    threads = f" × {threads_of(step.point.case)}" if step.point.case.threads else ""
    return f"{step.ranks}{threads}{'‡' if step.is_shared else ''}"


def scaling_tables(points: Sequence[Point]) -> Iterator[ReportTable]:
    for own in grouped(points, lambda point: point.case.params).values():
        rows = [
            [
                *(line.name, line.precision, _ranks_cell(step), seconds(step.point.time.value)),
                seconds(wall) if (wall := _mean(step.point, "wall_s")) else "",
                significant(step.speed_up.value, digits_for(step.speed_up.value, step.speed_up.interval)),
                f"{step.efficiency.value:.0%}",
            ]
            for line in lines_of(own)
            for step in line.steps
        ]
        case = own[0].case
        about = f"{workload_title(case.benchmark, case.settings)}, across MPI ranks. {SCALING_MEANING}"
        header = ["Device", "Precision", "Ranks", "Kernel time", "Wall time", "Speed-up", "Efficiency"]
        yield ReportTable(
            f"scaling-{case.benchmark}", about, header, rows, "plrrrrr", {"‡": "Ranks shared a device or cores."}
        )
