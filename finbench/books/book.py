"""A table read as a benchmark's inputs. Opening one reads it through, so that every fault is found before any work."""

import functools
import itertools
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from finbench.books.columns import ColumnReader, Context, DateReader, ExpiryDateReader, LabelReader, Parsed
from finbench.books.conventions import Convention
from finbench.books.dates import ORDERS
from finbench.books.header import Match, header_score, match_header
from finbench.books.reading import MARKS, Reading
from finbench.books.reals import RealReader
from finbench.books.rows import ParsedRows, Place
from finbench.errors import InputError
from finbench.hardware.host import usable_cores
from finbench.spec import DATE, Benchmark, Column
from finbench.tables.opening import open_sheet, reading
from finbench.tables.sheet import Batch, Sheet

_LISTED_BAD_ROWS = 5
_MOST_THREADS = 10
# A larger book is parsed again when it is used, a batch at a time.
_MOST_KEPT_BYTES = 256 * 2**20


@dataclass
class _Survey:
    rows: int = 0
    bad: int = 0
    shifted: int = 0
    remarks: Counter[str] = field(default_factory=Counter)
    size_bytes: int = 0
    listed: list[str] = field(default_factory=list)
    doubt: str | None = None
    columns_with_faults: set[str] = field(default_factory=set)
    # The conventions that batches were read under.
    assumed: set[tuple[frozenset[str], ...]] = field(default_factory=set)
    # The rows, if there are few enough to keep.
    kept: list[ParsedRows] = field(default_factory=list)


def _reader(column: Column, match: Match, context: Context) -> ColumnReader:
    if column.entry.spellings:
        return LabelReader(column, context)
    if column.integer == DATE:
        return DateReader(column, context)
    if column.name == "expiry" and context.reading.valuation_date is not None:
        return ExpiryDateReader(column, context)
    return RealReader(column, context, match.unit)


def _shown(name: str, header: str) -> str:
    return name if header.strip().casefold() == name else f"{name} ({' '.join(header.split())})"


class Book:
    """Raises InputError for a doubt, or for a bad row unless those are to be skipped."""

    def __init__(self, benchmark: Benchmark, sheet: Sheet, how: Reading) -> None:
        self.benchmark = benchmark
        self.sheet = sheet
        self.how = how
        matches = match_header(benchmark, sheet.names, how, sheet.title)
        self.places = {
            name: Place(match.position, _shown(name, sheet.names[match.position]))
            for name, match in matches.items()
            if match.position is not None
        }
        self._context = Context(
            how,
            Convention(MARKS, how.decimal, "point" if sheet.uses_points else None),
            Convention(ORDERS, how.date_order),
            sheet.epoch,
        )
        self._readers = {
            c.name: _reader(c, matches[c.name], self._context) for c in benchmark.inputs if c.name in self.places
        }
        self._survey = self._read_through()
        if self._survey.assumed - {self._conventions()}:
            # A later cell settled what an earlier batch had to leave open.
            self._survey = self._read_through()
        # What was assumed about the values; and that, with all else that the user should be told.
        self.remarks = self._conclusions()
        self.notes = [*sheet.notes, *self.remarks, *self._defaults()]
        self._refuse_bad_rows()

    @property
    def rows(self) -> int:
        return self._survey.rows

    @property
    def skipped(self) -> int:
        return self._survey.bad

    @property
    def good_rows(self) -> int:
        return self.rows - self.skipped

    def _conventions(self) -> tuple[frozenset[str], ...]:
        return self._context.marks.open_options, self._context.orders.open_options

    def _parse(self, batch: Batch, observe: bool = False) -> ParsedRows:
        parts = {name: self._readers[name].parts(batch.columns[place.position]) for name, place in self.places.items()}
        for name, reader in self._readers.items() if observe else ():
            reader.observe(parts[name])
        parsed = {
            column.name: self._readers[column.name].read(parts[column.name], len(batch))
            if column.name in self._readers
            else Parsed(np.broadcast_to(np.array(column.entry.default, column.dtype("fp64")), len(batch)))
            for column in self.benchmark.inputs
        }
        return ParsedRows(batch, parsed, self.places, self.benchmark.rules)

    def _observed(self) -> Iterator[ParsedRows]:
        """Several batches at a time if they are in memory, and have no text that shows conventions in turn."""
        batches, parse = filter(len, self.sheet.batches()), functools.partial(self._parse, observe=True)
        texts = self.sheet.text_columns
        by_convention = (self.places[n].position for n, r in self._readers.items() if not isinstance(r, LabelReader))
        in_turn = texts is None or any(position in texts for position in by_convention)
        while some := list(itertools.islice(batches, 1 if in_turn else _MOST_THREADS)):
            if not some[1:]:
                yield parse(some[0])
                continue
            with ThreadPoolExecutor(min(len(some), usable_cores())) as pool:
                yield from pool.map(parse, some)

    def _size_bytes(self, rows: ParsedRows) -> int:
        """A view of the user's own array takes none."""
        held = [*rows.values.values(), *rows.batch.columns]
        is_in_memory = self.sheet.text_columns is not None
        return sum(
            getattr(each, "nbytes", 0) for each in held if not is_in_memory or getattr(each, "base", None) is None
        )

    def _read_through(self) -> _Survey:
        survey = _Survey()
        for reader in self._readers.values():
            reader.restart()
        for rows in self._observed():
            batch = rows.batch
            survey.rows += len(batch)
            survey.size_bytes += self._size_bytes(rows)
            survey.kept = [*survey.kept, rows] if survey.size_bytes <= _MOST_KEPT_BYTES else []
            survey.assumed.add(self._conventions())
            survey.remarks.update(rows.remarks)
            if rows.bad.any():
                survey.shifted += len(rows.shifted)
                bad = np.flatnonzero(rows.bad)
                survey.bad += len(bad)
                survey.columns_with_faults |= rows.columns_with_faults
                for row in bad[: _LISTED_BAD_ROWS - len(survey.listed)].tolist():
                    survey.listed.append(f"{self.sheet.place(batch.lines[row])}: {rows.reason(row)}")
                if not survey.doubt and (doubt := rows.first_doubt()):
                    survey.doubt = f"{self.sheet.place(batch.lines[doubt[0]])}: {doubt[1].reason}"
        return survey

    def _conclusions(self) -> list[str]:
        if 2 * self._survey.shifted > self.rows:
            # What the columns hold means little.
            return []
        if self._survey.doubt:
            raise InputError(f"{self.sheet.title}, {self._survey.doubt}")
        found = [each for name, reader in self._readers.items() for each in reader.conclude(self.places[name].shown)]
        if doubts := [fault.reason for fault in found if fault.is_doubt]:
            raise InputError("\n".join([f"{self.sheet.title} can be read in more than one way.", *doubts]))
        conflicts = filter(None, (self._context.marks.conflict, self._context.orders.conflict))
        return [
            *(fault.reason for fault in found),
            *(
                f"Cells such as {cells} are written in different ways, and each is read its own way."
                for cells in conflicts
            ),
            *(remark for remark, count in self._survey.remarks.items() if 2 * count > self.rows),
        ]

    def _defaults(self) -> Iterator[str]:
        for column in self.benchmark.inputs:
            if column.name not in self.places and column.name not in self.how.column:
                yield f"It has no {column.name}, so that is {column.default_text}."

    def _refuse_bad_rows(self) -> None:
        survey, title = self._survey, self.sheet.title
        if not survey.bad:
            return
        listed = [f"  {line}" for line in survey.listed]
        listed += [f"  and {survey.bad - len(listed):,} more"] if survey.bad > len(listed) else []
        count = f"{survey.bad:,} bad row{'s' * (survey.bad > 1)} of {survey.rows:,}"
        if survey.bad == survey.rows:
            hint = [f"If an input is in another column, say so: {self.how.flag('column', 'HEADER', 'NAME')}"]
            raise InputError("\n".join([f"{title} has {count}:", *listed, *hint * (survey.rows > 1)]))
        if not self.how.skip_invalid:
            advice = f"Correct them, or go on with the others: {self.how.flag('skip_invalid')}"
            raise InputError("\n".join([f"{title} has {count}:", *listed, advice]))
        self.notes.append("\n".join([f"Skipping {count}:", *listed]))

    @property
    def has_decimal_commas(self) -> bool:
        return self._context.marks.open_options == {"comma"}

    def is_real(self, name: str) -> bool:
        return isinstance(self._readers[name], RealReader)

    def is_as_written(self, name: str) -> bool:
        """Whether an input's values are just what its cells say: all are good, and no unit changes them."""
        reader = self._readers[name]
        is_plain = type(reader) is DateReader or (
            isinstance(reader, RealReader) and not reader.unit and not reader.has_cells_with_units
        )
        return is_plain and name not in self._survey.columns_with_faults

    def batches(self) -> Iterator[ParsedRows]:
        if self._survey.kept:
            yield from self._survey.kept
            return
        rows = bad = 0
        for batch in filter(len, self.sheet.batches()):
            parsed = self._parse(batch)
            rows, bad = rows + len(batch), bad + int(parsed.bad.sum())
            yield parsed
        if (rows, bad) != (self.rows, self.skipped):
            raise InputError(f"{self.sheet.title} changed while it was being read. Try again once it is saved.")


def open_book(benchmark: Benchmark, path: Path, how: Reading) -> Book:
    with reading(path):
        book = Book(benchmark, open_sheet(path, functools.partial(header_score, benchmark, how), how.sheet), how)
    if not book.rows:
        raise InputError(f"{book.sheet.title} has a header, but no rows under it.")
    return book
