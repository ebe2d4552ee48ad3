"""Reading one column, a batch of cells at a time, and the readers of labels and of free text."""

import contextlib
import functools
import math
import re
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from finbench.books.conventions import Conventions
from finbench.books.header import Source
from finbench.books.naming import key_of
from finbench.books.numbers import TO_ASCII
from finbench.books.vendors.entries import VendorEntry
from finbench.spec import Array
from finbench.tables.cells import CellGroup, Cells, distinct, few_distinct, group_by_kind

EMPTY = "is empty"
_PLACEHOLDERS = {"", "-", "--", "–", "?", "0", "n/a", "na", "nan", "nat", "none", "null", "n", "no", "false"}
_LONGEST_WORD = 16
# Of some numbers with no unit: how many aren't 0, how many are too large for the first unit, and how many are plausible
# in another; and the largest size among them.
Tally = tuple[int, int, int, float]


class CellFault(NamedTuple):
    """What is wrong with a cell, in words that follow its value."""

    reason: str
    # Whether the cell could mean several things. That refuses the whole book, since skipping rows can't settle it.
    is_ambiguous: bool = False


@dataclass
class ParsedColumn:
    """A batch's values. Where `codes` isn't 0, the cell has fault number `code - 1`, and its value means nothing."""

    values: Array
    codes: Array | None = None
    faults: list[CellFault] = field(default_factory=list)
    # For numbers: whether each cell has a unit of its own.
    has_unit: Array | bool = False
    # For numbers that may be in another unit: each as it is written, or 0 if it has a unit or isn't finite.
    bare: Array | None = None
    # Those of its blocks, if reading it made them.
    tallies: list[Tally] = field(default_factory=list)
    # For dates: each one's time of day and its UTC offset, in days, and whether its year has two digits.
    times: Array | float = 0.0
    zones: Array | float = math.nan
    has_short_year: Array | None = None

    def mark(self, where: Array | slice, fault: CellFault) -> None:
        """Give these cells the fault, unless they already have one."""
        if isinstance(where, np.ndarray) and not (where.any() if where.dtype == bool else len(where)):
            return
        if self.codes is None:
            self.codes = np.zeros(len(self.values), np.int32)
        self.faults.append(fault)
        self.codes[where] = np.where(self.codes[where] == 0, len(self.faults), self.codes[where])

    def fill(self, positions: Array | slice, results: list[float | CellFault], indices: Array) -> None:
        """Set the cells at `positions`. `results` has one for each distinct cell, and `indices` picks among them."""
        values = np.array([0 if isinstance(one, CellFault) else one for one in results], self.values.dtype)
        if values.dtype == indices.dtype == np.uint8:
            # There are few, and `take` would first widen the indices eightfold.
            self.values[positions] = sum((indices == n).view(np.uint8) * value for n, value in enumerate(values))
        else:
            self.values[positions] = values.take(indices)
        if faults := list(dict.fromkeys(one for one in results if isinstance(one, CellFault))):
            numbers = {fault: len(self.faults) + number for number, fault in enumerate(faults, 1)}
            self.faults += faults
            self.codes = np.zeros(len(self.values), np.int32) if self.codes is None else self.codes
            codes = np.array([numbers[one] if isinstance(one, CellFault) else 0 for one in results])
            self.codes[positions] = codes[indices]


class ColumnReader:
    """A clean column is converted whole, and any other one distinct cell at a time."""

    # Whether each value so far is just the number or the date that its cell shows.
    is_as_written = False

    def __init__(self, source: Source, conventions: Conventions) -> None:
        self.column, self.entry = source.column, source.entry
        self._source, self._conventions = source, conventions

    def group(self, cells: Cells) -> list[CellGroup]:
        return group_by_kind(cells)

    def observe(self, groups: list[CellGroup]) -> None:
        """Gather evidence of the table's conventions."""

    def read(self, groups: list[CellGroup], count: int) -> ParsedColumn:
        raise NotImplementedError


@functools.lru_cache(1024)
def _spelling_key(text: str) -> str:
    """`Act / Act` and `ACT_ACT` are one spelling, as are 2 and 2.0; 1/2 isn't 12."""
    text = text.translate(TO_ASCII)
    with contextlib.suppress(ValueError):
        return f"{float(text.replace(',', '.').replace('_', '/')):.17g}"
    words = "/".join(re.findall(r"[^\W_]+", text.casefold()))
    return re.sub(r"(?<!\d)/|/(?!\d)", "", words)


@functools.lru_cache(256)
def _codes(entry: VendorEntry, header: str) -> dict[str, int]:
    """The value that each spelling stands for under this header."""
    spellings = (*entry.spellings.items(), *entry.spellings_under.get(key_of(header), {}).items())
    return {_spelling_key(word): code for code, words in spellings for word in words}


class LabelReader(ColumnReader):
    """A column with a few possible values."""

    def _code(self, text: str) -> float | CellFault:
        if (code := _codes(self.entry, self._source.header).get(_spelling_key(text))) is not None:
            return code
        *first, last = (words[0] for words in self.entry.spellings.values())
        return CellFault(f"isn't {', '.join(first)} or {last}" if text.strip() else EMPTY)

    def group(self, cells: Cells) -> list[CellGroup]:
        """A single group, whose values are the distinct texts and each cell's index among them."""
        return [CellGroup("text", slice(None), few_distinct(cells) or distinct(cells))]

    def read(self, groups: list[CellGroup], count: int) -> ParsedColumn:
        parsed, (texts, indices) = ParsedColumn(np.zeros(count, np.uint8)), groups[0].values
        parsed.fill(slice(None), list(map(self._code, texts)), indices)
        return parsed


class TextReader(LabelReader):
    """A term of free text, as the part of each cell that its pattern finds."""

    def read(self, groups: list[CellGroup], count: int) -> ParsedColumn:
        texts, indices = groups[0].values
        plain = ("" if is_placeholder(text) else text.strip().casefold() for text in texts)
        found = (re.search(self.entry.pattern or "", text) for text in plain)
        return ParsedColumn(np.array([each[0][:_LONGEST_WORD] if each else "" for each in found]).take(indices))


def is_placeholder(text: str) -> bool:
    """Whether a cell stands for no value. Bloomberg follows its #N/A with a reason."""
    return (plain := text.strip().casefold()) in _PLACEHOLDERS or plain.startswith("#n/a")


def clear_placeholders(parsed: ParsedColumn, cells: Cells) -> None:
    """A term needn't apply to every row, so its placeholders become NaN, and aren't faults."""
    if parsed.values.dtype.kind != "U":
        parsed.values = parsed.values.astype(np.float64)
    if parsed.codes is not None:
        texts, indices = distinct(cells)
        blank = (parsed.codes > 0) & np.array([*map(is_placeholder, texts)])[indices]
        parsed.values[blank], parsed.codes[blank] = np.nan, 0
