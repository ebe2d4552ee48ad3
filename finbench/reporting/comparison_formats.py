"""A comparison for a pull request or for a program. docs/comparing.md lists the fields."""

import dataclasses
import json
from collections.abc import Callable, Iterator
from typing import Any

from finbench.records.comparison import Comparison, Runs, seconds_of
from finbench.records.csv_file import csv_line
from finbench.reporting import comparison_table
from finbench.reporting.escaping import markdown

_OF_THE_CASE = ("benchmark", "precision", "size", "params", "ranks")
_OF_A_SIDE = ("backend", "device_id", "device_name", "threads", "implementation")


def _row(old: Runs, new: Runs, metric: str, verdict: str, *figures: float | None) -> dict[str, Any]:
    row = {name: getattr((old or new)[0], name) for name in _OF_THE_CASE} | {"metric": metric}
    for side, runs in (("old", old), ("new", new)):
        row |= {f"{side}_{name}": getattr(runs[0], name) or None if runs else None for name in _OF_A_SIDE}
        statuses = sorted((run.status for run in runs), key=lambda status: status == "passed")
        row |= {f"{side}_status": statuses[0] if runs else None, f"{side}_runs": len(runs)}
        row[f"{side}_s"] = seconds_of(runs, metric)
    return (
        row
        | dict(zip(("ratio", "ratio_low", "ratio_high"), figures or (None,) * 3, strict=True))
        | {"verdict": verdict}
    )


def _rows(comparison: Comparison) -> Iterator[dict[str, Any]]:
    for pair in comparison.pairs:
        yield _row(pair.old, pair.new, pair.metric, pair.verdict, *((pair.ratio, *pair.interval) if pair.ratio else ()))
    for metric in dict.fromkeys(pair.metric for pair in comparison.pairs) or ["kernel"]:
        yield from (_row(runs, (), metric, "only in OLD") for runs in comparison.only_old)
        yield from (_row((), runs, metric, "only in NEW") for runs in comparison.only_new)


def _csv(comparison: Comparison) -> str:
    rows = list(_rows(comparison))
    return "".join(map(csv_line, [rows[0], *(row.values() for row in rows)]))


def _json(comparison: Comparison) -> str:
    content = {
        "exit_code": comparison.exit_code,
        "failures": comparison.failures,
        "overall": {metric: dataclasses.asdict(overall) for metric, overall in comparison.overall.items()},
        "warnings": comparison.warnings,
        "differences": list(comparison_table.differences(comparison.pairs)),
        "cases": list(_rows(comparison)),
    }
    return json.dumps(content, indent=1) + "\n"


def _markdown(comparison: Comparison) -> str:
    blocks = [f"**{markdown(sentence)}**" for sentence in comparison_table.conclusion(comparison)]
    notes = [*comparison.warnings, *comparison_table.notes(comparison)]
    if notes:
        blocks.append("\n".join(f"- {markdown(note)}" for note in notes))
    for title, pairs in comparison_table.tables(comparison).items():
        rule = ["---:" if 2 <= column <= 5 else "---" for column in range(len(comparison_table.HEADER))]
        rows = [comparison_table.HEADER, rule, *(map(markdown, comparison_table.cells(pair)) for pair in pairs)]
        blocks += [f"#### {markdown(title)}", "\n".join(f"| {' | '.join(row)} |" for row in rows)]
    return "\n\n".join(blocks) + "\n"


FORMATS: dict[str, Callable[[Comparison], str]] = {"markdown": _markdown, "csv": _csv, "json": _json}
