"""The arguments of the commands that judge saved runs."""

import dataclasses
import math
from collections.abc import Callable, Iterable
from os import PathLike

from finbench.errors import InputError
from finbench.records.privacy import public_case
from finbench.records.reading import Record, read_records, record_of
from finbench.records.result import Run

Source = str | PathLike[str] | Run
Side = Source | Iterable[Source]


def read_threshold(threshold: object) -> float:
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


def _as_saved(run: Run) -> Record:
    """The run with private text removed, so that it matches its own saved record."""
    return record_of(dataclasses.replace(run, cases=tuple(map(public_case, run.cases))))


def records_of(side: Side, on_note: Callable[[str], None]) -> list[Record]:
    sources = list(side) if isinstance(side, Iterable) and not isinstance(side, str) else [side]
    runs = [_as_saved(run) for run in sources if isinstance(run, Run)]
    return [*read_records((each for each in sources if not isinstance(each, Run)), on_note), *runs]
