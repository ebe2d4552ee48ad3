"""A table read as a benchmark's inputs. Opening one reads it through, so that every fault is found before any work."""

import functools
import itertools
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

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
from finbench.tables.sheet import Sheet, reporting_read_errors
from finbench.threads import map_on_threads

_LISTED_BAD_ROWS = 5
_MOST_THREADS = 10
# A larger book is parsed again when it is used, a batch at a time.
_MOST_KEPT_BYTES = 256 * 2**20


@dataclass
class _Scan:
    """What one pass over the table found."""

    rows: int = 0
    bad: int = 0
    shifted: int = 0
    counts: Counter[Rule | Conversion] = field(default_factory=Counter)
    size_bytes: int = 0
    # The first few bad rows, and the first ambiguous cell, as lines of a message.
    listed: list[str] = field(default_factory=list)
    ambiguity: str | None = None
    columns_with_faults: set[str] = field(default_factory=set)
    # The conventions that batches were read under.
    assumed: set[tuple[frozenset[str], ...]] = field(default_factory=set)
    # The rows, if there are few enough to keep.
    kept: list[ParsedRows] = field(default_factory=list)


class Book:
    """Raises InputError for an ambiguous table, or for a bad row unless those are to be skipped."""

    def __init__(self, benchmark: Benchmark, sheet: Sheet, how: Reading) -> None:
        self.benchmark, self.sheet, self.how = benchmark, sheet, how
        self.sources = Sources(benchmark, sheet, how)
        self._parser = Parser(self.sources, sheet, how)
        self._scan = self._scan_table()
        if self._scan.assumed - {self._parser.open_options}:
            # A later cell settled what an earlier batch had to leave open.
            self._scan = self._scan_table()
        self.rows, self.skipped = self._scan.rows, self._scan.bad
        self.good_rows = self.rows - self.skipped
        # What was assumed about the values.
        self.remarks = self._refuse_ambiguities()
        self._skip_notes = self._refuse_bad_rows()

    @property
    def notes(self) -> list[str]:
        """All that the user should be told."""
        return [*self.sheet.notes, *self.sources.notes(), *self.remarks, *self._skip_notes]

    def _parse_batches(self) -> Iterator[ParsedRows]:
        """In parallel for a table in memory, unless it has numbers or dates as text, which must be seen in order."""
        batches, parse = filter(len, self.sheet.batches()), functools.partial(self._parser.parse, observe=True)
        texts = self.sheet.text_columns
        dependent = (n for n, reader in self._parser.readers.items() if isinstance(reader, RealReader | DateReader))
        is_serial = texts is None or any(self.sources.of[name].position in texts for name in dependent)
        while some := list(itertools.islice(batches, 1 if is_serial else _MOST_THREADS)):
            yield from map_on_threads(parse, some, min(_MOST_THREADS, usable_cores())) if some[1:] else map(parse, some)

    def _size_bytes(self, rows: ParsedRows) -> int:
        """The memory that keeping these rows takes. A view of the user's own array takes none."""
        is_in_memory = self.sheet.text_columns is not None
        read = (rows.batch.columns[source.position] for source in self.sources.of.values() if source.value is None)
        held = [*rows.held, *(read if is_in_memory else rows.batch.columns)]
        return sum(
            getattr(each, "nbytes", 0) for each in held if not is_in_memory or getattr(each, "base", None) is None
        )

    def _scan_table(self) -> _Scan:
        scan = _Scan()
        self._parser.restart()
        for rows in self._parse_batches():
            batch = rows.batch
            scan.rows += len(batch)
            scan.size_bytes += self._size_bytes(rows)
            scan.kept = [*scan.kept, rows] if scan.size_bytes <= _MOST_KEPT_BYTES else []
            scan.assumed.add(self._parser.open_options)
            scan.counts.update(rows.counts)
            if rows.bad.any():
                scan.shifted += len(rows.shifted)
                bad = np.flatnonzero(rows.bad)
                scan.bad += len(bad)
                scan.columns_with_faults |= rows.columns_with_faults
                for row in bad[: _LISTED_BAD_ROWS - len(scan.listed)].tolist():
                    scan.listed.append(f"{self.sheet.place(batch.lines[row])}: {rows.reason(row)}")
                if not scan.ambiguity and (found := rows.first_ambiguity()):
                    scan.ambiguity = f"{self.sheet.place(batch.lines[found[0]])}: {found[1]}"
        return scan

    def _refuse_ambiguities(self) -> list[str]:
        """Raise InputError if the table can be read in several ways, or else return the remarks on it."""
        if 2 * self._scan.shifted > self.rows:
            # Most cells are under the wrong header, so the columns show nothing.
            return []
        if self._scan.ambiguity:
            raise InputError(f"{self.sheet.title}, {self._scan.ambiguity}")
        ambiguities, remarks = [*self._parser.ambiguities()], [*self._parser.remarks()]
        for rule, count in self._scan.counts.items():
            if isinstance(rule, Conversion) and count:
                remarks.append(rule.note)
            elif isinstance(rule, Rule) and count > rule.share * self.good_rows:
                (ambiguities if rule.is_doubt else remarks).append(with_flags(rule, self.how))
        if ambiguities:
            raise InputError("\n".join([f"{self.sheet.title} can be read in more than one way.", *ambiguities]))
        return remarks

    def _refuse_bad_rows(self) -> list[str]:
        """Raise InputError if there are bad rows, or return a note on them if they are to be skipped."""
        scan, flag = self._scan, self.how.flag
        if not scan.bad:
            return []
        listed = [f"  {line}" for line in scan.listed]
        if scan.bad > len(listed):
            listed.append(f"  and {scan.bad - len(listed):,} more")
        count = f"{scan.bad:,} bad {'row' if scan.bad == 1 else 'rows'} of {scan.rows:,}"
        if self.how.skip_invalid and scan.bad < scan.rows:
            return ["\n".join([f"Skipping {count}:", *listed])]
        sources = filter(None, map(self.sources.named.get, sorted(scan.columns_with_faults)))
        terms = [s for s in sources if not s.is_given and s.column.name not in self.sources.inputs]
        advice = [f"To ignore the column {s.shown}: {flag('column', '', s.column.name)}" for s in terms]
        if scan.bad < scan.rows:
            advice.append(f"Correct them, or go on with the others: {flag('skip_invalid')}")
        elif scan.rows > 1 and not terms:
            advice.append(f"If an input is in another column, say so: {flag('column', 'HEADER', 'NAME')}")
        raise InputError("\n".join([f"{self.sheet.title} has {count}:", *listed, *advice]))

    def has_decimal_commas(self, name: str) -> bool:
        is_real = isinstance(self._parser.readers[name], RealReader)
        return is_real and self._parser.conventions.marks.open_options == {"comma"}

    def is_as_written(self, name: str) -> bool:
        """Whether an input's values are just what its cells say: all are good, and nothing changes them."""
        is_changed = name in self.sources.converted or (name == EXPIRY and self.sources.has_dated_expiries)
        is_plain = name in self.sources.inputs and self._parser.readers[name].is_as_written
        return is_plain and not is_changed and name not in self._scan.columns_with_faults

    def batches(self) -> Iterator[ParsedRows]:
        if self._scan.kept:
            yield from self._scan.kept
            return
        rows = bad = 0
        for batch in filter(len, self.sheet.batches()):
            parsed = self._parser.parse(batch)
            rows, bad = rows + len(batch), bad + len(batch) - parsed.good
            yield parsed
        if (rows, bad) != (self.rows, self.skipped):
            raise InputError(f"{self.sheet.title} changed while it was being read. Try again once it is saved.")


def open_book(benchmark: Benchmark, path: Path, how: Reading) -> Book:
    with reporting_read_errors(path):
        sheet = open_sheet(path, functools.partial(header_score, benchmark, how), how.sheet, how.encoding)
        book = Book(benchmark, sheet, how)
    if not book.rows:
        raise InputError(f"{book.sheet.title} has a header, but no rows under it.")
    return book
