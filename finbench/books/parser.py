"""Turning a table's batches into rows: a reader for each source, and the checks that span columns."""

import dataclasses
from collections.abc import Iterator, Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from finbench.books.columns import ColumnReader, LabelReader, ParsedColumn, TextReader, clear_placeholders
from finbench.books.conventions import Convention, Conventions
from finbench.books.date_columns import DateReader, count_years, fit_century, start_dates
from finbench.books.dates import ORDERS
from finbench.books.header import Source
from finbench.books.naming import NOT_CASH
from finbench.books.numbers import CURRENCY_SIGNS
from finbench.books.reading import MARKS, Reading
from finbench.books.reals import RealReader
from finbench.books.rows import ParsedRows
from finbench.books.sources import Sources
from finbench.books.unread import parse_unread
from finbench.books.vendors.entries import EXPIRY
from finbench.errors import InputError
from finbench.spec import DATE
from finbench.tables.cells import Cells, as_text, quoted
from finbench.tables.sheet import RowBatch, Sheet


def _currency_codes(currencies: set[str]) -> set[str]:
    """The codes that these names and signs may stand for."""
    return {code for name in currencies for code in CURRENCY_SIGNS.get(name[-1], (name,))}


def _cells_of(sources: Mapping[str, Source], batch: RowBatch) -> dict[str, Cells]:
    """Each source's cells. All the parts of a symbol are taken in one pass, and are `?` where it doesn't match."""
    cells: dict[str, Cells] = {}
    symbols: dict[tuple[int, str], dict[str, str]] = {}
    for key, source in sources.items():
        cells[key] = batch.columns[source.position] if source.value is None else pa.repeat(source.value, len(batch))
        if source.within:
            symbols.setdefault((source.position, source.within.pattern), {})[key] = source.within.template
    for (position, pattern), templates in symbols.items():
        text = as_text(batch.columns[position])
        joined = pc.replace_substring_regex(text, pattern, "\t".join(templates.values()))
        parts = pc.split_pattern(pc.if_else(pc.not_equal(joined, text), joined, "?\t" * len(templates)), "\t")
        cells |= {key: pc.list_element(parts, number) for number, key in enumerate(templates)}
    return cells


class Parser:
    """Raises InputError if a value that the user gave for every row is bad."""

    def __init__(self, sources: Sources, sheet: Sheet, how: Reading) -> None:
        self._sources, self._how = sources, how
        marks = Convention(MARKS, how.decimal, "point" if sheet.uses_points else None)
        self.conventions = Conventions(how, marks, Convention(ORDERS, how.date_order), sheet.epoch)
        self.restart()
        for name in (name for name in how.value if name in self.readers):
            self._check_value(name, how.value[name])

    def _reader(self, source: Source) -> ColumnReader:
        column, conventions = source.column, self.conventions
        if source.value is not None:
            # A value is typed by the user, who may not write numbers as the table does.
            mark = "comma" if self._how.decimal == "comma" and "," in source.value else "point"
            marks, orders = Convention(MARKS, None, mark), Convention(ORDERS, self._how.date_order)
            conventions = dataclasses.replace(conventions, marks=marks, orders=orders)
        if source.entry.pattern:
            return TextReader(source, conventions)
        if source.entry.spellings:
            return LabelReader(source, conventions)
        if column.integer == DATE or (column.name == EXPIRY and self._sources.has_dated_expiries):
            return DateReader(source, conventions)
        return RealReader(source, conventions)

    def _check_value(self, name: str, value: str) -> None:
        reader = self.readers[name]
        reader.observe(groups := reader.group(pa.array([value])))
        if (parsed := reader.read(groups, 1)).codes is not None:
            reason = parsed.faults[parsed.codes[0] - 1].reason
            is_dated = name == EXPIRY and isinstance(reader, DateReader)
            why = " With a valuation date, expiry is a date." if is_dated else ""
            raise InputError(f"The value for {name}, {quoted(value)}, {reason}.{why}")

    @property
    def open_options(self) -> tuple[frozenset[str], ...]:
        """The decimal marks and the date orders that the cells so far allow."""
        return self.conventions.marks.open_options, self.conventions.orders.open_options

    def restart(self) -> None:
        """Forget what earlier batches' values showed."""
        self.readers = {name: self._reader(source) for name, source in self._sources.of.items()}
        self._reals = {name: reader for name, reader in self.readers.items() if isinstance(reader, RealReader)}
        self._time_notes: set[str] = set()

    def parse(self, batch: RowBatch, observe: bool = False) -> ParsedRows:
        """With `observe`, the cells also count as evidence of the table's conventions and units."""
        sources, count = self._sources, len(batch)
        cells = _cells_of(sources.of, batch)
        groups = {name: reader.group(cells[name]) for name, reader in self.readers.items()}
        if observe:
            for name, reader in self.readers.items():
                reader.observe(groups[name])
        parsed = {name: reader.read(groups[name], count) for name, reader in self.readers.items()}
        for name in sources.of:
            entry, short = sources.of[name].entry, parsed[name].has_short_year
            if short is not None and short.any() and (other := entry.after or entry.before or "") in parsed:
                fit_century(parsed[name], parsed[other].values, must_be_later=bool(entry.after))
            if name not in sources.inputs:
                clear_placeholders(parsed[name], cells[name])
        if sources.has_dated_expiries:
            term = sources.start.name if sources.start else ""
            parsed[term] = start_dates(parsed.get(term), self._how.valuation_date, count)
            self._time_notes.update(count_years(parsed[EXPIRY], parsed[term], sources.inputs[EXPIRY].entry.high))
        parsed.update(parse_unread(sources, batch, self.conventions))
        rows = ParsedRows(sources, self._how, batch, parsed)
        if observe:
            self._tally(parsed, rows)
        return rows

    def _tally(self, parsed: Mapping[str, ParsedColumn], rows: ParsedRows) -> None:
        """A row of totals, or any other that is bad in a column without units, says nothing about units."""
        junk = [np.flatnonzero(p.codes) for p in parsed.values() if p.codes is not None and p.bare is None]
        if rows.shifted:
            junk.append(np.array([*rows.shifted]))
        for name, reader in self._reals.items():
            reader.tally(parsed[name], np.concatenate(junk) if junk else None)

    def ambiguities(self) -> Iterator[str]:
        """Why whole columns may be in other units or currencies, once all of the table is read."""
        yield from filter(None, (reader.unit_ambiguity() for reader in self._reals.values()))
        for name, reader in self._reals.items():
            if (other := self._reals.get(reader.entry.currency_of or "")) and name not in self._how.unit:
                own, theirs = _currency_codes(reader.currencies), _currency_codes(other.currencies)
                if (own and theirs and not own & theirs) or (own ^ theirs) & NOT_CASH:
                    units = [", ".join(sorted(each.currencies)).upper() or "no stated unit" for each in (reader, other)]
                    yield (
                        f"{self._sources.of[name].shown} is in {units[0]} and {other.column.name} in {units[1]}, "
                        f"but they must be in one currency. If they are, give {self._how.flag('unit', 'money', name)}"
                    )

    def remarks(self) -> Iterator[str]:
        """What was assumed about the cells, once all of the table is read."""
        for cells in filter(None, (self.conventions.marks.conflict, self.conventions.orders.conflict)):
            yield f"Cells such as {cells} are written in different ways, and each is read its own way."
        yield from sorted(self._time_notes)
