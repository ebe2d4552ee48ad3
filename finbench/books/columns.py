"""Reading one input column, a batch of cells at a time. A clean column is converted whole; any other, a distinct cell
at a time."""

import contextlib
import functools
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from finbench.books import dates
from finbench.books.conventions import Convention
from finbench.books.numbers import PLAIN_LETTERS
from finbench.books.reading import Reading
from finbench.spec import Array, Column
from finbench.spec.entries import Entry
from finbench.tables.cells import Cells, Part, as_text, distinct, few_distinct, parts_of

EMPTY = "is empty"


class BadCells(NamedTuple):
    """What is wrong with a cell, in words that follow its value."""

    reason: str
    # Whether it shows a doubt about the whole column, which skipping rows can't settle.
    is_doubt: bool = False


@dataclass
class Parsed:
    """A batch's values. Where `codes` isn't 0, the cell has fault number `code - 1`, and its value means nothing."""

    values: Array
    codes: Array | None = None
    faults: list[BadCells] = field(default_factory=list)

    def mark(self, where: Array | slice, fault: BadCells) -> None:
        """A cell keeps its first fault."""
        if isinstance(where, np.ndarray) and not (where.any() if where.dtype == bool else len(where)):
            return
        if self.codes is None:
            self.codes = np.zeros(len(self.values), np.int32)
        self.faults.append(fault)
        self.codes[where] = np.where(self.codes[where] == 0, len(self.faults), self.codes[where])

    def fill(self, positions: Array | slice, each: list[float | BadCells], indices: Array) -> None:
        """Set the cells at these positions, from the result for each distinct one and their indices among those."""
        values = np.array([0 if isinstance(one, BadCells) else one for one in each], self.values.dtype)
        self.values[positions] = values.take(indices)
        if faults := list(dict.fromkeys(one for one in each if isinstance(one, BadCells))):
            numbers = {fault: len(self.faults) + number for number, fault in enumerate(faults, 1)}
            self.faults += faults
            self.codes = np.zeros(len(self.values), np.int32) if self.codes is None else self.codes
            self.codes[positions] = np.array([numbers[one] if isinstance(one, BadCells) else 0 for one in each])[
                indices
            ]


@dataclass(frozen=True)
class Context:
    """What a table's columns share."""

    reading: Reading
    marks: Convention
    orders: Convention
    epoch: int


class ColumnReader:
    def __init__(self, column: Column, context: Context) -> None:
        self.column = column
        self._context = context

    def parts(self, cells: Cells) -> list[Part]:
        return parts_of(cells)

    def observe(self, parts: list[Part]) -> None:
        """Gather evidence of the table's conventions."""

    def read(self, parts: list[Part], count: int) -> Parsed:
        raise NotImplementedError

    def restart(self) -> None:
        """Forget what earlier batches' values showed."""

    def conclude(self, header: str) -> Iterator[BadCells]:
        """Doubts and remarks about the whole column, once all of it is read."""
        return iter(())


@functools.lru_cache(1024)
def _spelling_key(text: str) -> str:
    """`Act / Act` and `ACT_ACT` are one spelling, as are 2 and 2.0; 1/2 isn't 12."""
    text = text.translate(PLAIN_LETTERS)
    with contextlib.suppress(ValueError):
        return f"{float(text.replace(',', '.').replace('_', '/')):.17g}"
    words = "/".join(re.findall(r"[^\W_]+", text.casefold()))
    return re.sub(r"(?<!\d)/|/(?!\d)", "", words)


@functools.cache
def _codes(entry: Entry) -> dict[str, int]:
    return {_spelling_key(word): code for code, words in entry.spellings.items() for word in words}


def code_of(entry: Entry, text: str) -> int | None:
    return _codes(entry).get(_spelling_key(text))


class LabelReader(ColumnReader):
    """A column with a few possible values."""

    def _code(self, text: str) -> float | BadCells:
        if (code := code_of(self.column.entry, text)) is not None:
            return code
        *first, last = (words[0] for words in self.column.entry.spellings.values())
        return BadCells(f"isn't {', '.join(first)} or {last}" if text.strip() else EMPTY)

    def parts(self, cells: Cells) -> list[Part]:
        """Here, a part's values are its distinct texts, and each cell's index among them."""
        if found := few_distinct(cells):
            return [Part("text", slice(None), found)]
        return [part._replace(values=distinct(as_text(part.values))) for part in parts_of(cells)]

    def read(self, parts: list[Part], count: int) -> Parsed:
        parsed = Parsed(np.zeros(count, np.uint8))
        for part in parts:
            texts, indices = part.values
            parsed.fill(
                part.positions, [self._code("date" if part.kind == "date" else text) for text in texts], indices
            )
        return parsed


def _iso_days(text: Cells) -> Array | None:
    try:
        return np.asarray(text.cast(pa.date32()).cast(pa.int32()).to_numpy())
    except pa.ArrowInvalid:
        return None


class DateReader(ColumnReader):
    _NOT_A_DATE = BadCells("isn't a date")
    _short_year: tuple[str, int] | None = None

    def observe(self, parts: list[Part]) -> None:
        for part in parts:
            if part.kind == "text" and _iso_days(part.values) is None:
                for text in distinct(part.values)[0]:
                    self._context.orders.observe(text, dates.readings_of(text, self._context.epoch))

    def _day(self, text: str) -> float | BadCells:
        orders, flag = self._context.orders, self._context.reading.flag
        readings = dates.readings_of(text, self._context.epoch, self._context.reading.date_order == "ymd")
        days = orders.candidates(readings)
        if len(days) > 1:
            settings = " or ".join(flag("date_order", order) for order in days.values())
            could_be = " or ".join(map(dates.iso, days))
            return BadCells(f"could be {could_be}, and {orders.why_open()}. Say which with {settings}", is_doubt=True)
        if not days:
            wrong_order = BadCells(f"isn't a date in the order {self._context.reading.date_order}")
            return wrong_order if readings else self._NOT_A_DATE if text.strip() else BadCells(EMPTY)
        (day,) = days
        if not self._short_year and dates.has_short_year(text):
            self._short_year = (text, day)
        return day

    def read(self, parts: list[Part], count: int) -> Parsed:
        parsed = Parsed(np.zeros(count, np.int64))
        for part in parts:
            days = part.values if part.kind == "date" else _iso_days(part.values) if part.kind == "text" else None
            if days is not None:
                parsed.values[part.positions] = days
            elif part.kind == "text":
                texts, indices = distinct(part.values)
                parsed.fill(part.positions, [self._day(text) for text in texts], indices)
            else:
                numbers, indices = np.unique(part.values, return_inverse=True)
                each = (dates.day_of_number(number, self._context.epoch) for number in numbers.tolist())
                parsed.fill(part.positions, [self._NOT_A_DATE if day is None else day for day in each], indices)
        outside = (parsed.values < dates.FIRST_DAY) | (parsed.values > dates.LAST_DAY)
        parsed.mark(outside, BadCells(f"isn't in the years {dates.FIRST_YEAR} to {dates.LAST_YEAR}"))
        parsed.values = parsed.values.astype(np.int32)
        return parsed

    def restart(self) -> None:
        self._short_year = None

    def conclude(self, header: str) -> Iterator[BadCells]:
        if self._short_year:
            text, day = self._short_year
            years = f"{dates.PIVOT_YEAR} to {dates.PIVOT_YEAR + 99}"
            yield BadCells(f"In {header}, years of two digits are read as {years}: {text!r} is {dates.iso(day)}.")


class ExpiryDateReader(DateReader):
    """Expiry dates, as Act/365 years from the valuation date."""

    def read(self, parts: list[Part], count: int) -> Parsed:
        parsed = super().read(parts, count)
        today = self._context.reading.valuation_date or 0
        parsed.values = (parsed.values - today) / 365
        parsed.mark(parsed.values < 0, BadCells(f"is before the valuation date, {dates.iso(today)}"))
        high = self.column.entry.high
        parsed.mark(parsed.values > high, BadCells(f"is over {high:g} years after the valuation date"))
        return parsed
