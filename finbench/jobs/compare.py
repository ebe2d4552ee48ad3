"""What `finbench compare` does, from its arguments to its comparison."""

import dataclasses
import math
from collections.abc import Callable, Iterable
from os import PathLike

from finbench.errors import InputError
from finbench.jobs.run.input_hash import with_current_hashes
from finbench.names import choose
from finbench.records.comparison import FAIL_ON, Comparison, compare
from finbench.records.pooling import METRICS
from finbench.records.privacy import public_case, public_text
from finbench.records.reading import Record, read_records, record_of
from finbench.records.result import Run
from finbench.reporting.caveats import comparison_caveats

Source = str | PathLike[str] | Run
Side = Source | Iterable[Source]


def _fraction(threshold: object) -> float:
    text = str(threshold).strip()
    try:
        number = float(text.removesuffix("%"))
    except ValueError:
        number = math.nan
    if not 0 <= number < math.inf:
        raise InputError(f"--threshold must be a percentage, such as 5%, not {text!r}.")
    if text.endswith("%"):
        return number / 100
    if number >= 1:
        raise InputError(f"--threshold {text} is ambiguous. Write {text}%, or a fraction under 1.")
    return number


def _words(value: str | Iterable[str], choices: Iterable[str], kind: str) -> list[str]:
    parts = value if isinstance(value, Iterable) and not isinstance(value, str) else [value]
    return list(dict.fromkeys(choose(word, choices, kind) for part in parts for word in str(part).split(",")))


def _as_saved(run: Run) -> Record:
    """The run with private text removed, so that it matches its own saved record."""
    return record_of(dataclasses.replace(run, cases=tuple(map(public_case, run.cases))))


def records_of(side: Side, on_note: Callable[[str], None]) -> list[Record]:
    sources = list(side) if isinstance(side, Iterable) and not isinstance(side, str) else [side]
    runs = [_as_saved(run) for run in sources if isinstance(run, Run)]
    return [*read_records((each for each in sources if not isinstance(each, Run)), on_note), *runs]


def compare_sides(
    old: Side, new: Side, threshold: float | str, metric: str | Iterable[str], fail_on: str | Iterable[str]
) -> Comparison:
    limit, reasons = _fraction(threshold), _words(fail_on, FAIL_ON, "reason to fail")
    metrics = _words(metric, METRICS, "metric") or ["kernel"]
    notes: list[str] = []
    olds, news = records_of(old, notes.append), records_of(new, notes.append)
    before, after = (with_current_hashes(case for record in side for case in record.cases) for side in (olds, news))
    comparison = compare(before, after, limit, metrics)
    if not comparison.pairs and not (before and "missing" in reasons):
        one, other = (side if isinstance(side, str) else name for side, name in ((old, "OLD"), (new, "NEW")))
        raise InputError(
            f"No case in {one} matches one in {other}. A match has the same benchmark, precision, size, parameters "
            "and number of ranks, and leaves no doubt about which devices to pair."
        )
    warnings = (*dict.fromkeys(map(public_text, notes)), *comparison_caveats(comparison, olds, news))
    return dataclasses.replace(comparison, fail_on=reasons, warnings=warnings)
