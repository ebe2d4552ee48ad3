"""A history as text, as a web page, and for programs. docs/history.md lists the fields."""

import json
import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from finbench.records.comparison import REGRESSIONS, grouped
from finbench.records.csv_file import csv_line
from finbench.records.history import Change, History, Track, stopped
from finbench.records.suite import REFERENCE_SCORE
from finbench.reporting.document import Section, from_template, tidied, write_document
from finbench.reporting.drawing import Picture, render, styled
from finbench.reporting.figures.history import panels
from finbench.reporting.series import case_title, device_name, plugin_name, ranks_of, short_names
from finbench.reporting.table import ReportTable
from finbench.reporting.text import aligned, counted, first_few, seconds, significant, wrapped

_TITLE = "finbench history"
_BARS, _SPARK_RUNS = "▁▂▃▄▅▆▇█", 30
_PANELS, _MOST_FIGURES = 12, 8


def _case_title(track: Track) -> str:
    return f"{track.score} {track.case.precision}" if track.score else case_title(track.case)


def _devices(tracks: Sequence[Track]) -> list[str]:
    def name(track: Track) -> str:
        case = track.case
        words = [device_name(case), plugin_name(case), case.kernel_file, "portable" if case.info.portable else ""]
        inexact = "inexact" if case.status == "inexact" and track.builds[-1].time else ""
        return ", ".join(dict.fromkeys(filter(None, [*words, ranks_of(case), *track.setup, inexact])))

    names = list(map(name, tracks))
    short = short_names(names)
    return [short[each] for each in names]


def _spark(track: Track) -> str:
    """The latest times as bars, with x for a run that didn't pass. The scale is twice the threshold at least."""
    logs = [math.log(each.time.value) if each.time else None for each in track.builds[-_SPARK_RUNS:]]
    known = [each for each in logs if each is not None] or [0]
    span = 1.001 * max(max(known) - min(known), 2 * track.threshold, 0.01)
    return "".join("x" if each is None else _BARS[int(len(_BARS) * (each - min(known)) / span)] for each in logs)


def _shown(track: Track, time: float | None) -> str:
    digits = 3 if time and track.deviation < 0.05 else 2
    return "-" if not time else significant(REFERENCE_SCORE / time, digits) if track.score else seconds(time, digits)


def _percent(ratio: float) -> str:
    return f"{ratio - 1:+.{1 if abs(ratio - 1) < 0.095 else 0}%}"


def _track_tables(tracks: Sequence[Track], with_sparks: bool) -> Iterator[ReportTable]:
    header = ["Case", "Runs", "Best earlier", "Latest", "Drift in time", "Scatter", "Verdict", "Times"]
    for device, pairs in grouped(zip(_devices(tracks), tracks, strict=True), lambda pair: pair[0]).items():
        rows = [
            [
                *(
                    _case_title(track),
                    str(len(track.builds)),
                    _shown(track, track.best_s),
                    _shown(track, track.latest_s),
                ),
                *((_percent(track.drift.value), f"{track.deviation:.1%}") if track.drift else ("", "")),
                *(track.verdict, _spark(track) if with_sparks else ""),
            ]
            for _, track in pairs
        ]
        yield ReportTable("history", f"{device}.", header, rows, "lrrrrrll").without_empty_columns()


def _when(change: Change) -> str:
    return change.first.name if change.first is change.last else f"{change.first.name} to {change.last.name}, creeping"


def changes_table(tracks: Sequence[Track]) -> ReportTable:
    """A row for each run at which any case changed, on each device."""
    found = [
        (change, track, device)
        for track, device in zip(tracks, _devices(tracks), strict=True)
        for change in track.changes
    ]
    found.sort(key=lambda each: each[0].first.runs[0].run_id)
    rows = []
    for (when, _, device), own in grouped(
        found, lambda each: (_when(each[0]), each[0].first.runs[0].run_id, each[2])
    ).items():
        own.sort(key=lambda each: (not each[1].score, -abs(math.log(each[0].ratio))))
        cases = first_few(f"{_case_title(track)} {_percent(change.ratio)}" for change, track, _ in own)
        notes = (note for change, track, _ in own if not track.score for note in change.differences)
        kinds = grouped(dict.fromkeys(notes), lambda note: note.partition(":")[0])
        others = "; ".join(same[0] if len(same) == 1 else kind for kind, same in kinds.items())
        rows.append([when, device, cases, others or "nothing in the records"])
    header = ["Run", "Device", "Change in time", "What else changed"]
    return ReportTable("changes", "The runs at which times changed.", header, rows, "pppp")


def conclusion(history: History) -> str:
    counts = Counter(track.verdict for track in history.tracks)
    text = ", ".join(f"{count} {verdict}" for verdict, count in counts.most_common()) + "."
    if slower := [
        (track.drift.value, _case_title(track)) for track in history.tracks if track.verdict == "slower" and track.drift
    ]:
        ratio, title = max(slower)
        text += f" The worst is {title}, at {_percent(ratio)} on its best earlier level."
    return text


def _remarks(history: History) -> Iterator[str]:
    if old := stopped(history.tracks):
        names = first_few(f"{_case_title(track)} (last at {track.builds[-1].name})" for track in old)
        yield f"Not in the latest runs, so their verdicts are old: {names}."
    for track, device in zip(history.tracks, _devices(history.tracks), strict=True):
        if track.verdict == "broken":
            run = next(run for run in track.builds[-1].runs if run.status != "passed")
            yield f"No longer passes: {_case_title(track)} on {device}. {(run.reason or '').partition(chr(10))[0]}"


def history_lines(history: History, width: int) -> Iterator[str]:
    for table in _track_tables(history.tracks, with_sparks=True):
        rows = [[name.lower() for name in table.header], *table.rows]
        right = [n for n, kind in enumerate(table.kinds) if kind == "r"]
        lines = aligned(rows, width, right)
        if max(map(len, lines)) > width:
            lines = aligned([row[:-1] for row in rows], width, right)
        yield from (table.about.removesuffix("."), *lines, "")
    changes = [
        f"At {when}, on {device}: {cases}. Also changed: {others}."
        for when, device, cases, others in changes_table(history.tracks).rows
    ]
    for sentence in (*changes, *_remarks(history), conclusion(history)):
        yield from wrapped(sentence, width, hang="  ")


def history_pictures(tracks: Sequence[Track]) -> list[Picture]:
    """Scores come first, and then the cases that regressed or changed."""
    devices = _devices(tracks)
    titles = [
        f"{_case_title(track)}: {device}" if len(set(devices)) > 1 else _case_title(track)
        for track, device in zip(tracks, devices, strict=True)
    ]
    order = [n for n, track in enumerate(tracks) if track.drift]
    order.sort(key=lambda n: (not tracks[n].score, tracks[n].verdict not in REGRESSIONS, not tracks[n].changes))
    caption = (
        "Each run's kernel time over the best level. Lines are levels, and the band is the threshold. A ring is a "
        "busy machine, and a cross a run that didn't pass."
    )
    if any(track.score for track in tracks):
        caption += " A score is drawn as a time too, so higher is slower."
    if order[_PANELS * _MOST_FIGURES :]:
        caption += f" Of {counted(len(order), 'case')}, only {_PANELS * _MOST_FIGURES} are drawn."
    parts = [order[start:][:_PANELS] for start in range(0, len(order), _PANELS)][:_MOST_FIGURES]
    with styled():
        return [
            render(panels([tracks[n] for n in part], [titles[n] for n in part]), "history", caption) for part in parts
        ]


def _sections(history: History, pictures: Sequence[Picture]) -> list[Section]:
    lead, notes = [conclusion(history)], [*_remarks(history), *history.warnings]
    first = Section("summary", "Summary", [changes_table(history.tracks)], pictures[:1], lead, notes)
    return tidied(
        [first, Section("cases", "Every case", list(_track_tables(history.tracks, not pictures)), pictures[1:])]
    )


def _fields(track: Track) -> dict[str, Any]:
    columns = (
        "benchmark",
        "precision",
        "size",
        "params",
        "ranks",
        "backend",
        "device_name",
        "implementation",
        "kernel_file",
    )
    fields = {name: getattr(track.case, name) or None for name in columns}
    if track.score:
        fields |= {"benchmark": track.score, "size": None, "params": None}
    return fields | {
        "portable": track.case.info.portable,
        "setup": ", ".join(track.setup) or None,
        "verdict": track.verdict,
        "drift": track.drift.value if track.drift else None,
    }


def _points(track: Track) -> Iterator[dict[str, Any]]:
    def value(time: float | None) -> float | None:
        return REFERENCE_SCORE / time if time and track.score else time

    levels = {
        id(build): math.exp(level.mean) for level in track.levels for build in track.timed[level.start : level.stop]
    }
    for build in track.builds:
        run = next((run for run in build.runs if run.status != "passed"), build.runs[0])
        yield {name: getattr(run, name) for name in ("run_id", "timestamp", "label", "status")} | {
            "busy": build.is_busy,
            "value": value(build.time.value if build.time else None),
            "level": value(levels.get(id(build))),
        }


def _csv(history: History) -> bytes:
    rows = [fields | point for track in history.tracks for fields in [_fields(track)] for point in _points(track)]
    return "".join(map(csv_line, [*rows[:1], *(row.values() for row in rows)])).encode()


def _json(history: History) -> bytes:
    def change_fields(change: Change) -> dict[str, Any]:
        runs = {"first_run_id": change.first.runs[0].run_id, "last_run_id": change.last.runs[0].run_id}
        return runs | {"ratio": change.ratio, "differences": change.differences}

    tracks = [
        _fields(track) | {"changes": list(map(change_fields, track.changes)), "runs": list(_points(track))}
        for track in history.tracks
    ]
    content = {"exit_code": history.exit_code, "warnings": history.warnings, "tracks": tracks}
    return (json.dumps(content, indent=1) + "\n").encode()


FORMATS: dict[str, Callable[[History], bytes]] = {
    "markdown": lambda history: from_template("report.md", _TITLE, _sections(history, ())),
    "csv": _csv,
    "json": _json,
}


def write_history(history: History, folder: Path, force: bool) -> None:
    def sections() -> list[Section]:
        return _sections(history, history_pictures(history.tracks))

    write_document(folder, _TITLE, ("index.html", "report.md"), ("history.csv", _csv(history)), sections, force)
