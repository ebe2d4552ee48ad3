"""The tables that cover a whole study."""

import statistics
from collections.abc import Iterator, Sequence

from finbench.backends import TEXT_BACKENDS, backend_named
from finbench.counts import format_count
from finbench.records.comparison import grouped
from finbench.records.result import CaseResult
from finbench.records.suite import is_suite_case
from finbench.reporting.portability import efficiencies, portability
from finbench.reporting.score_table import by_suite, figure_titles, meaning, score_cell, setup_title
from finbench.reporting.scores import scores_of
from finbench.reporting.series import Row, code_title, is_port, plain, short_names
from finbench.reporting.study import Point, Study
from finbench.reporting.study_tables import ReportTable, marks_explained, marks_of, paged
from finbench.reporting.text import first_few, seconds, with_prefix

# More devices than this would run off the side of a printed page.
_MOST_COLUMNS = 6
LIMITS = {"copy_bytes_s": "B/s", "fp32_flop_s": "flop/s", "fp64_flop_s": "flop/s"}


def _column_groups(names: Sequence[str]) -> Iterator[Sequence[str]]:
    return (names[start : start + _MOST_COLUMNS] for start in range(0, len(names), _MOST_COLUMNS))


def _through(rows: Sequence[Row]) -> str:
    def words(case: CaseResult) -> str:
        if is_port(case) or backend_named(case.backend).takes_compiler:
            return f"{code_title(case)}, by {case.info.compiler}"
        if (title := backend_named(case.backend).title) != case.platform:
            return f"{title} ({case.platform} {case.driver})"
        return f"{title} (driver {case.driver})" if case.backend in TEXT_BACKENDS else f"{title} {case.driver}"

    return first_few((words(row.case) for row in rows), 8)


def machine_tables(study: Study) -> list[ReportTable]:
    rows = []
    for own in grouped(study.rows, lambda row: (row.hardware, row.machine)).values():
        machine = own[0].record.machine
        memory = f"{machine.memory_bytes / 2**30:.0f} GiB" if machine.memory_bytes else ""
        host = (plain(machine.cpu.brand_raw or ""), memory, machine.system)
        rows.append([own[0].hardware, _through(own), ", ".join(filter(None, host))])
    return paged(ReportTable("machines", "The machines.", ["Device", "Through", "Host"], rows, "ppp"))


def score_tables(study: Study, is_filtered: bool) -> list[ReportTable]:
    """The scores. With a filter, a device with none is left out, since the filter may have removed its cases."""
    tables = []
    for setups in by_suite(scores_of(study.rows)):
        suite, rows = setups[0][0].suite, []
        columns = [(each, figure, title) for figure, title in figure_titles(suite).items() for each in ("fp32", "fp64")]
        for scores in sorted(setups, key=lambda own: not any(score.value for score in own)):
            if not is_filtered or any(score.value for score in scores):
                reasons = grouped((score for score in scores if score.reason), lambda score: score.reason)
                notes = (f"{' and '.join(score.precision for score in own)}: {why}" for why, own in reasons.items())
                cells = (score_cell(scores, precision, figure) for precision, figure, _ in columns)
                rows.append([setup_title(scores), *cells, " ".join(notes)])
        header = ["Device", *(f"{precision} {title}" for precision, _, title in columns), "Why there is none"]
        width = len(header) - (not any(row[-1] for row in rows))
        caption, kinds = f"Scores, with 95% intervals. {meaning(suite)}", f"p{'w' * len(columns)}p"
        tables += paged(ReportTable("scores", caption, header[:width], [row[:width] for row in rows], kinds[:width]))
    return tables


def overview_tables(study: Study) -> list[ReportTable]:
    """Kernel times, with a row for each benchmark and a column for each device."""
    cells = {(row.setup, row.case.benchmark, row.case.precision): row.case.status for row in study.headline}
    for point in study.headline_points:
        cells[point.setup, point.case.benchmark, point.case.precision] = seconds(point.time.value) + marks_of(point)
    cases = [
        own[0].case
        for alike in grouped(study.headline, lambda row: row.case.benchmark).values()
        for _, own in sorted(grouped(alike, lambda row: row.case.precision).items())
    ]
    ran = {row.setup for row in study.headline}
    names, tables = short_names(row.setup for row in study.rows if row.setup in ran), []
    for setups in _column_groups(list(names)):
        rows = [
            [
                case.benchmark if is_suite_case(case) else f"{case.benchmark}‡",
                case.precision,
                format_count(case.size),
                *(cells.get((setup, case.benchmark, case.precision), "") for setup in setups),
            ]
            for case in cases
        ]
        text = "".join(cell for row in rows for cell in row)
        caption = ["Kernel time of each benchmark on each device.", *marks_explained(text)]
        if "‡" in text:
            caption.append("‡ Not a case of the score's suite: its section has the parameters.")
        header = ["Benchmark", "Precision", "Size", *(names[setup] for setup in setups)]
        tables += paged(ReportTable("overview", " ".join(caption), header, rows, "llr" + "w" * len(setups)))
    return tables


def limits_of(points: Sequence[Point]) -> dict[str, float]:
    """The median of each limit that was measured with these points."""
    measured = [run.info.limits for point in points for run in point.runs if run.info.limits]
    values = {name: [getattr(limits, name) for limits in measured] for name in LIMITS}
    return {name: statistics.median(filter(None, found)) for name, found in values.items() if any(found)}


def limits_tables(study: Study) -> list[ReportTable]:
    rows = [
        [setup, *(with_prefix(limits[name], unit) if name in limits else "" for name, unit in LIMITS.items())]
        for setup, points in grouped(study.points, lambda point: point.setup).items()
        if (limits := limits_of(points))
    ]
    caption = (
        "Limits, measured by small kernels. A copy counts bytes read and written, and a multiply-add two operations."
    )
    return paged(ReportTable("limits", caption, ["Device", "Copy", "Peak fp32", "Peak fp64"], rows, "prrr"))


def portability_tables(study: Study) -> list[ReportTable]:
    found = efficiencies(study)
    if not any(len(shares) > 1 for devices in found.values() for shares in devices.values()):
        return []
    caption = (
        "Efficiency is the best backend's kernel time on a device over this backend's, as a geometric mean over the "
        "cases that it and another both tried there; it is 0 if the backend didn't pass one. Portability is the "
        "harmonic mean of a backend's efficiencies over all the devices (Pennycook, Sewall and Lee, 2016), and so 0 if "
        "it has no result on one. The last column leaves those devices out."
    )
    names, tables = short_names(row.hardware for row in study.rows), []
    for shown in _column_groups([name for name in names if any(name in devices for devices in found.values())]):
        rows = []
        for precision, devices in found.items():
            for backend in dict.fromkeys(name for shares in devices.values() for name in shares):
                own = {device: shares[backend] for device, shares in devices.items() if backend in shares}
                figures = (portability(own.get(device, 0) for device in devices), portability(own.values()))
                cells = (f"{own[device]:.0%}" if device in own else "" for device in shown)
                rows.append([backend, precision, *cells, *(f"{figure:.0%}" for figure in figures)])
        header = ["Backend", "Precision", *(names[device] for device in shown), "Portability", "Where it ran"]
        tables += paged(ReportTable("portability", caption, header, rows, "ll" + "w" * len(shown) + "rr"))
    return tables


def not_passed_tables(study: Study) -> list[ReportTable]:
    rows = [
        [
            row.series,
            f"{row.case.benchmark} {row.case.precision} {format_count(row.case.size)}",
            row.case.status,
            (row.case.reason or "").split("\n")[0][:300],
        ]
        for row in study.others
    ]
    return paged(
        ReportTable("not-passed", "None of these is in a figure.", ["Device", "Case", "Status", "Reason"], rows, "pllp")
    )
