"""The tables that cover a whole study."""

import dataclasses
import statistics
import textwrap
from collections import Counter
from collections.abc import Iterable, Sequence

from finbench.backends import TEXT_BACKENDS, backend_named
from finbench.backends.cpp.compiler import FLAGS_SETTING
from finbench.counts import format_count
from finbench.records.comparison import grouped
from finbench.records.result import CaseResult
from finbench.records.suite import CLASSES, newest_suite
from finbench.reporting.portability import efficiencies, portability
from finbench.reporting.score_table import meaning, remarks_on
from finbench.reporting.series import code_title, is_port, plain, short_names, threads_of
from finbench.reporting.standings import END_TO_END, KERNEL, Entrant, Standing
from finbench.reporting.study import Study
from finbench.reporting.study_tables import MARKS, marks_of
from finbench.reporting.table import ReportTable
from finbench.reporting.text import digits_for, first_few, seconds, with_prefix, with_range

LIMITS = {"copy_bytes_s": "B/s", "fp32_flop_s": "flop/s", "fp64_flop_s": "flop/s"}


def _standing_row(standing: Standing, entrant: Entrant, names_suite: bool) -> list[str]:
    score, speed_ups = entrant.score, ["", ""]
    if standing.entrants[1:]:
        found = (standing.speed_up(entrant, figure) for figure in (KERNEL, END_TO_END))
        speed_ups = ["1" if entrant is standing.baseline else with_range(each.value, each.interval) for each in found]
    ratings = (score.rating(figure) if score else None for figure in (KERNEL, END_TO_END, "energy_j"))
    scores = [with_range(each.value, each.interval) if each else "" for each in ratings]
    title = f"{standing.title}, suite {score.suite.number}" if score and names_suite else standing.title
    return [standing.names[entrant] + (remarks_on([score]) if score else ""), title, *speed_ups, *scores]


def standings_table(standings: Sequence[Standing]) -> ReportTable:
    suites = {id(each.score.suite): each.score.suite for own in standings for each in own.entrants if each.score}
    is_mixed = len({suite.number for suite in suites.values()}) > 1
    rows = [_standing_row(standing, entrant, is_mixed) for standing in standings for entrant in standing.ranked]
    about = ["95% intervals are in brackets.", *map(meaning, suites.values())]
    if is_mixed:
        about.insert(1, "Scores from different suites don't compare.")
    if any(standing.entrants[1:] for standing in standings):
        about.insert(1, "A speed-up is a geometric mean over the benchmarks, relative to the row that has 1.")
    header = ["Device", "Precision", "Kernel speed-up", "With transfers", "Score", "End-to-end score", "Energy score"]
    table = ReportTable("scores", " ".join(about), header, [row for row in rows if any(row[2:])], "plwwwww")
    return table.without_empty_columns()


def _through(case: CaseResult) -> str:
    backend, info = backend_named(case.backend), case.info
    if is_port(case):
        facts = [" ".join([str(info.compiler), *info.build_options]), f"library hash {case.kernel_hash}"]
    else:
        runtime = "" if case.platform == backend.title else case.platform
        driver = f"driver {case.driver}" if case.backend in TEXT_BACKENDS else case.driver
        flags = (each.removeprefix(FLAGS_SETTING) for each in info.compiler_settings or ())
        facts = [] if backend.takes_compiler and not backend.reaches_gpus else [f"{runtime} {driver}".strip()]
        facts += [
            " ".join((info.compiler or "").split()[:4]).rstrip(",") if case.backend in TEXT_BACKENDS else "",
            *flags,
        ]
    return f"{code_title(case)} ({', '.join(filter(None, [*facts, threads_of(case)]))})"


def machines_table(study: Study) -> ReportTable:
    rows = []
    for own in grouped(study.rows, lambda row: (row.hardware, row.machine)).values():
        machine, timed = own[0].record.machine, [row for row in own if row.case.is_timed]
        memory = f"{machine.memory_bytes / 2**30:.0f} GiB" if machine.memory_bytes else ""
        system = f"{machine.system} {machine.release}" if machine.system else ""
        host = [plain(machine.cpu.brand_raw or ""), memory, system]
        host += [f"Python {machine.python_version}", f"NumPy {machine.packages.get('numpy')}"] if system else []
        through = first_few((_through(row.case) for row in timed or own), 12)
        rows.append([own[0].hardware, through, ", ".join(filter(None, host))])
    return ReportTable("machines", "The machines.", ["Device", "Through", "Host"], rows, "ppp")


def tolerances_table(study: Study) -> ReportTable:
    cases = (point.case for point in (*study.points, *study.inexact) if not point.case.info.own_draws)
    rows = dict.fromkeys((case.benchmark, case.precision, case.info.tolerance) for case in cases if case.info.tolerance)
    about = "The tolerances."
    if any("scale" in text for *_, text in rows):
        about += " An option's scale is its spot plus its strike, each grown by any negative rate."
    ordered = sorted(rows, key=lambda row: (study.benchmarks.index(row[0]), row[1]))
    return ReportTable("tolerances", about, ["Benchmark", "Precision", "Tolerance"], ordered, "llp")


def _is_scored(case: CaseResult) -> bool:
    return any(newest_suite(size_class).holds(case) for size_class in CLASSES)


def overview_table(study: Study) -> ReportTable:
    """Kernel times, with a row for each benchmark and a column for each setup."""
    ran = (row for row in study.headline if not row.case.info.refused)
    cells = {(row.setup, row.case.benchmark, row.case.precision): row.case.status for row in ran}
    for point in study.headline_points:
        time = seconds(point.time.value, digits_for(point.time.value, point.time.interval))
        cells[point.setup, point.case.benchmark, point.case.precision] = time + marks_of(point)
    cases = [
        own[0].case
        for alike in grouped(study.headline, lambda row: row.case.benchmark).values()
        for _, own in sorted(grouped(alike, lambda row: row.case.precision).items())
    ]
    # The setups that ran the most come first, so that they share a printed page.
    counts = Counter(setup for setup, *_ in cells)
    names = short_names(sorted((row.setup for row in study.rows if counts[row.setup]), key=lambda name: -counts[name]))
    rows = [
        [
            *(case.benchmark if _is_scored(case) else f"{case.benchmark}‡", case.precision, format_count(case.size)),
            *(cells.get((setup, case.benchmark, case.precision), "") for setup in names),
        ]
        for case in cases
    ]
    marks = MARKS | {"‡": "Not a case of the score's suite: its section has the parameters."}
    header, about = ["Benchmark", "Precision", "Size", *names.values()], "Kernel time of each benchmark on each device."
    return ReportTable("overview", about, header, rows, "llr" + "w" * len(names), marks, before_devices=3)


def limits_of(runs: Iterable[CaseResult]) -> dict[str, float]:
    """The median of each limit that was measured with these runs."""
    measured = [run.info.limits for run in runs if run.info.limits]
    values = {name: [getattr(limits, name) for limits in measured] for name in LIMITS}
    return {name: statistics.median(filter(None, found)) for name, found in values.items() if any(found)}


def limits_table(study: Study) -> ReportTable:
    rows = [
        [setup, *(with_prefix(limits[name], unit) if name in limits else "" for name, unit in LIMITS.items())]
        for setup, points in grouped(study.points, lambda point: point.setup).items()
        if (limits := limits_of(run for point in points for run in point.runs if run.kernel_source != "file"))
    ]
    about = (
        "Limits, measured by small kernels. A copy counts bytes read and written, and a multiply-add two operations."
    )
    return ReportTable("limits", about, ["Device", "Copy", "Peak fp32", "Peak fp64"], rows, "prrr")


def portability_table(study: Study) -> ReportTable:
    found = efficiencies(study)
    about = (
        "Under each device is the backend's efficiency there: the best backend's kernel time over this one's, as a "
        "geometric mean over the cases that it and another both tried. It is 0 if the backend failed one. Portability "
        "is the harmonic mean over the devices in that row (Pennycook, Sewall and Lee, 2016)."
    )
    names = short_names(row.hardware for row in study.rows if any(row.hardware in each for each in found.values()))
    rows = []
    for precision, devices in found.items():
        for backend in dict.fromkeys(name for shares in devices.values() for name in shares):
            own = {device: shares[backend] for device, shares in devices.items() if backend in shares}
            mean = f"{portability(own.values()):.0%}" if len(own) > 1 else ""
            rows.append([backend, precision, mean, *(f"{own[name]:.0%}" if name in own else "" for name in names)])
    header, kinds = ["Backend", "Precision", "Portability", *names.values()], "llr" + "w" * len(names)
    table = ReportTable("portability", about, header, rows, kinds).without_empty_columns()
    return dataclasses.replace(table, before_devices=len(table.header) - len(names))


def not_passed_table(study: Study) -> ReportTable:
    rows = [
        [
            row.series,
            f"{row.case.benchmark} {row.case.precision} {format_count(row.case.size)}",
            row.case.status,
            textwrap.shorten((row.case.reason or "").partition("\nOptions:")[0], 300, placeholder="…"),
        ]
        for row in study.others
    ]
    about = "None of these is in a score or a speed-up."
    return ReportTable("not-passed", about, ["Device", "Case", "Status", "Reason"], rows, "pllp")
