"""A table read as a benchmark's inputs. Opening one reads it through, so that every fault is found before any work."""

import functools
import itertools
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from finbench.books.columns import BadCells
from finbench.books.date_columns import DateReader
from finbench.books.header import header_score
from finbench.books.parser import Parser
from finbench.books.reading import Reading
from finbench.books.reals import RealReader
from finbench.books.rows import ParsedRows, with_flags
from finbench.books.sources import Sources
from finbench.books.vendors.entries import EXPIRY
from finbench.errors import InputError
from finbench.hardware.host import usable_cores
from finbench.spec import Benchmark, Conversion, Rule
from finbench.tables.opening import open_sheet
from finbench.tables.sheet import Sheet, reading
from finbench.threads import map_on_threads

_LISTED_BAD_ROWS = 5
_MOST_THREADS = 10
# A larger book is parsed again when it is used, a batch at a time.
_MOST_KEPT_BYTES = 256 * 2**20


@dataclass
class _Survey:
    rows: int = 0
    bad: int = 0
    shifted: int = 0
    counts: Counter[Rule | Conversion] = field(default_factory=Counter)
    size_bytes: int = 0
    listed: list[str] = field(default_factory=list)
    doubt: str | None = None
    columns_with_faults: set[str] = field(default_factory=set)
    # The conventions that batches were read under.
    assumed: set[tuple[frozenset[str], ...]] = field(default_factory=set)
    # The rows, if there are few enough to keep.
    kept: list[ParsedRows] = field(default_factory=list)


class Book:
    """Raises InputError for a doubt, or for a bad row unless those are to be skipped."""

    def __init__(self, benchmark: Benchmark, sheet: Sheet, how: Reading) -> None:
        self.benchmark, self.sheet, self.how = benchmark, sheet, how
        self.sources = Sources(benchmark, sheet, how)
        self._parser = Parser(self.sources, sheet, how)
        self._survey = self._read_through()
        if self._survey.assumed - {self._parser.conventions}:
            # A later cell settled what an earlier batch had to leave open.
            self._survey = self._read_through()
        self.rows, self.skipped = self._survey.rows, self._survey.bad
        self.good_rows = self.rows - self.skipped
        # What was assumed about the values.
        self.remarks = self._conclusions()
        self._skipping = self._refuse_bad_rows()

    @property
    def notes(self) -> list[str]:
        """All that the user should be told."""
        return [*self.sheet.notes, *self.sources.notes(), *self.remarks, *self._skipping]

    def _observed(self) -> Iterator[ParsedRows]:
        """Several batches at a time if they are in memory, and have no text that shows conventions in turn."""
        batches, parse = filter(len, self.sheet.batches()), functools.partial(self._parser.parse, observe=True)
        texts = self.sheet.text_columns
        by_convention = (n for n, reader in self._parser.readers.items() if isinstance(reader, RealReader | DateReader))
        in_turn = texts is None or any(self.sources.of[name].position in texts for name in by_convention)
        while some := list(itertools.islice(batches, 1 if in_turn else _MOST_THREADS)):
            yield from map_on_threads(parse, some, min(_MOST_THREADS, usable_cores())) if some[1:] else map(parse, some)

    def _size_bytes(self, rows: ParsedRows) -> int:
        """A view of the user's own array takes none."""
        is_in_memory = self.sheet.text_columns is not None
        read = (rows.batch.columns[source.position] for source in self.sources.of.values() if source.value is None)
        held = [*rows.held, *(read if is_in_memory else rows.batch.columns)]
        return sum(
            getattr(each, "nbytes", 0) for each in held if not is_in_memory or getattr(each, "base", None) is None
        )

    def _read_through(self) -> _Survey:
        survey = _Survey()
        self._parser.restart()
        for rows in self._observed():
            batch = rows.batch
            survey.rows += len(batch)
            survey.size_bytes += self._size_bytes(rows)
            survey.kept = [*survey.kept, rows] if survey.size_bytes <= _MOST_KEPT_BYTES else []
            survey.assumed.add(self._parser.conventions)
            survey.counts.update(rows.counts)
            if rows.bad.any():
                survey.shifted += len(rows.shifted)
                bad = np.flatnonzero(rows.bad)
                survey.bad += len(bad)
                survey.columns_with_faults |= rows.columns_with_faults
                for row in bad[: _LISTED_BAD_ROWS - len(survey.listed)].tolist():
                    survey.listed.append(f"{self.sheet.place(batch.lines[row])}: {rows.reason(row)}")
                if not survey.doubt and (doubt := rows.first_doubt()):
                    survey.doubt = f"{self.sheet.place(batch.lines[doubt[0]])}: {doubt[1]}"
        return survey

    def _conclusions(self) -> list[str]:
        if 2 * self._survey.shifted > self.rows:
            # What the columns hold means little.
            return []
        if self._survey.doubt:
            raise InputError(f"{self.sheet.title}, {self._survey.doubt}")
        found = [*self._parser.conclude()]
        for rule, count in self._survey.counts.items():
            if isinstance(rule, Conversion):
                found += [BadCells(rule.note)] if count else []
            elif count > rule.share * self.good_rows:
                found.append(BadCells(with_flags(rule, self.how), rule.is_doubt))
        if doubts := [fault.reason for fault in found if fault.is_doubt]:
            raise InputError("\n".join([f"{self.sheet.title} can be read in more than one way.", *doubts]))
        return [fault.reason for fault in found]

    def _refuse_bad_rows(self) -> list[str]:
        """Or returns a note on them, if they are to be skipped."""
        survey, flag = self._survey, self.how.flag
        if not survey.bad:
            return []
        listed = [f"  {line}" for line in survey.listed]
        listed += [f"  and {survey.bad - len(listed):,} more"] if survey.bad > len(listed) else []
        count = f"{survey.bad:,} bad row{'s' * (survey.bad > 1)} of {survey.rows:,}"
        if self.how.skip_invalid and survey.bad < survey.rows:
            return ["\n".join([f"Skipping {count}:", *listed])]
        sources = filter(None, map(self.sources.named.get, sorted(survey.columns_with_faults)))
        terms = [s for s in sources if not s.is_given and s.column.name not in self.sources.inputs]
        advice = [f"To ignore the column {s.shown}: {flag('column', '', s.column.name)}" for s in terms]
        if survey.bad < survey.rows:
            advice.append(f"Correct them, or go on with the others: {flag('skip_invalid')}")
        elif survey.rows > 1 and not terms:
            advice.append(f"If an input is in another column, say so: {flag('column', 'HEADER', 'NAME')}")
        raise InputError("\n".join([f"{self.sheet.title} has {count}:", *listed, *advice]))

    def has_decimal_commas(self, name: str) -> bool:
        is_real = isinstance(self._parser.readers[name], RealReader)
        return is_real and self._parser.context.marks.open_options == {"comma"}

    def is_as_written(self, name: str) -> bool:
        """Whether an input's values are just what its cells say: all are good, and nothing changes them."""
        is_changed = name in self.sources.converted or (name == EXPIRY and self.sources.has_dated_expiries)
        is_plain = name in self.sources.inputs and self._parser.readers[name].is_as_written
        return is_plain and not is_changed and name not in self._survey.columns_with_faults

    def batches(self) -> Iterator[ParsedRows]:
        if self._survey.kept:
            yield from self._survey.kept
            return
        rows = bad = 0
        for batch in filter(len, self.sheet.batches()):
            parsed = self._parser.parse(batch)
            rows, bad = rows + len(batch), bad + len(batch) - parsed.good
            yield parsed
        if (rows, bad) != (self.rows, self.skipped):
            raise InputError(f"{self.sheet.title} changed while it was being read. Try again once it is saved.")


def open_book(benchmark: Benchmark, path: Path, how: Reading) -> Book:
    with reading(path):
        sheet = open_sheet(path, functools.partial(header_score, benchmark, how), how.sheet, how.encoding)
        book = Book(benchmark, sheet, how)
    if not book.rows:
        raise InputError(f"{book.sheet.title} has a header, but no rows under it.")
    return book
