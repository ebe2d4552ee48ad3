"""A report's sections, in order: the answer first, and then the detail."""

import dataclasses
from collections.abc import Iterator, Sequence
from pathlib import Path

from finbench.records.comparison import grouped
from finbench.records.csv_file import HEADER, csv_row
from finbench.records.history import DEFAULT_THRESHOLD, tracks_of
from finbench.reporting import figures, methods, study_tables, summary_tables
from finbench.reporting.caveats import record_caveats
from finbench.reporting.document import Section, tidied, write_document
from finbench.reporting.drawing import Picture, render, styled
from finbench.reporting.figures import standings as standing_figures
from finbench.reporting.figures.rooflines import rooflines
from finbench.reporting.figures.styles import Drawn, SeriesStyles
from finbench.reporting.history import changes_table, history_pictures
from finbench.reporting.latency import latency_answers
from finbench.reporting.scores import scores_of
from finbench.reporting.series import short_names
from finbench.reporting.standings import Standing, standings
from finbench.reporting.study import Study
from finbench.reporting.text import counted, first_few

_TEMPLATES = ("index.html", "report.md", "report.tex", "tables.tex", "figures.tex", "methods.tex")
# With fewer runs of a case, a difference between them is a comparison and not a history.
_HISTORY_RUNS = 6


def _picture(name: str, drawn: Drawn) -> Picture:
    return render(drawn.figure, name, drawn.caption)


def _notes(study: Study, found: Sequence[Standing], only: Sequence[str]) -> Iterator[str]:
    """What a reader of the first screen must know."""
    if only:
        yield f"Only the cases that match {', '.join(only)} are here."
    if wrong := [row for row in study.others if row.case.status in ("failed", "error")]:
        yield f"{counted(len(wrong), 'case')} failed or ended in an error. “Cases that did not pass” says why."
    if study.inexact:
        count, names = counted(len(study.inexact), "case"), first_few(point.case.benchmark for point in study.inexact)
        yield f"Not ranked, for being inexact: {count}. Errors and times are under {names}."
    ranked = {entrant.row.setup for standing in found for entrant in standing.entrants}
    setups = short_names(point.setup for point in study.points if not point.case.info.shared)
    if absent := [short for name, short in setups.items() if name not in ranked]:
        yield f"Not ranked, for not having passed all those cases: {first_few(absent)}. --only narrows the cases."
    for score in (score for setup in scores_of(study.rows) for score in setup if not only):
        if score.why_incomplete and 2 * len(score.runs) > len(score.suite.cases) and score.has_failures:
            yield f"{score.name} has no {score.precision} score. {score.reason}"
    yield from record_caveats(study.records)


def _history(study: Study) -> Section:
    """The cases that changed over time, which a report would otherwise pool or scatter."""
    tracks = [track for track in tracks_of(study.records, DEFAULT_THRESHOLD) if len(track.timed) >= _HISTORY_RUNS]
    changed = [track for track in tracks if any(each.is_past(DEFAULT_THRESHOLD) for each in track.changes)]
    note = (
        f"These records span many runs, over which {counted(len(changed), 'case')} changed by more than "
        f"{DEFAULT_THRESHOLD:.0%}. A pooled time hides such changes."
    )
    return Section(
        "history", "Changes over time", [changes_table(changed)], history_pictures(changed), [note] if changed else []
    )


def _all_sections(study: Study, only: Sequence[str]) -> Iterator[Section]:
    styles, found, history = SeriesStyles(study.points), standings(study), _history(study)
    contests = [each for each in found if each.entrants[1:]]
    details = [_picture("suite", standing_figures.by_benchmark(each, styles)) for each in found if each.benchmarks[1:]]
    charts = [_picture("summary", standing_figures.summary(each, styles)) for each in contests]
    overview, table = summary_tables.overview_table(study), summary_tables.standings_table(found)
    lead = [*(each.answer for each in contests), *latency_answers(study.points)]
    # With one device, its changes over time are the answer.
    if is_history_first := bool(history.lead) and len({row.hardware for row in study.rows}) == 1:
        yield history
    else:
        lead += (f"{text} “{history.title}” has them." for text in history.lead)
    notes = list(_notes(study, found, only))
    if contests:
        yield Section("summary", "Summary", [table], charts, lead, notes)
        yield Section("overview", "All the benchmarks", [overview], details)
    else:
        yield Section("summary", "Summary", [table, overview], details, lead, notes)
    if not is_history_first:
        yield dataclasses.replace(history, lead=())
    by_benchmark = grouped(study.points, lambda point: point.case.benchmark)
    for name in study.benchmarks:
        points = by_benchmark.get(name, [])
        tables = [
            study_tables.result_table(study, name),
            study_tables.sustained_table(name, points),
            *study_tables.latency_tables(points),
            *study_tables.scaling_tables(points),
        ]
        drawn = figures.of_benchmark(name, study, styles)
        yield Section(name, name, tables, [render(each.figure, file, caption) for file, each, caption in drawn])
    roofs = [_picture(f"roofline-{each.suffix}", each) for each in rooflines(study, styles)]
    yield Section("rooflines", "Rooflines", [summary_tables.limits_table(study)], roofs)
    yield Section("portability", "Efficiency and portability", [summary_tables.portability_table(study)])
    yield Section("not-passed", "Cases that did not pass", [summary_tables.not_passed_table(study)])
    tables = [summary_tables.machines_table(study), summary_tables.tolerances_table(study)]
    yield Section(
        "methods", "Methods", tables, lead=[methods.methods_paragraph(study)], commands=methods.commands(study)
    )


def sections(study: Study, only: Sequence[str] = ()) -> list[Section]:
    with styled():
        return tidied(_all_sections(study, only))


def write_report(study: Study, folder: Path, only: Sequence[str] = (), force: bool = False) -> None:
    csv = (HEADER + "".join(csv_row(case) for record in study.records for case in record.cases)).encode()
    write_document(folder, "finbench results", _TEMPLATES, ("results.csv", csv), lambda: sections(study, only), force)
