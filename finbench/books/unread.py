"""What the cells of the unread columns show: certain words, or that they are dates or numbers."""

import re
from collections.abc import Iterator, Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from finbench.books.columns import ParsedColumn, is_placeholder
from finbench.books.conventions import Conventions
from finbench.books.dates import readings_of
from finbench.books.header import Source
from finbench.books.numbers import number_of
from finbench.books.sources import Sources
from finbench.books.vendors.entries import VendorEntry
from finbench.spec import DATE, Array, Column
from finbench.tables.cells import Cells, as_text, bytes_of, distinct, may_hold_text
from finbench.tables.sheet import RowBatch

# As in "non-convertible debenture".
_NEGATED = r"(?i)\b(non|not|no)[- ]?(conv|exch|amort|sink|float|step|perp|barr)\w*"
_TIME_OF_DAY = r",?[ T]\d\d?:\d\d.*"
# Arrow is quicker than Python for each cell, but compiles its pattern at every call.
_FEW = 32
# A date or a rate recurs. A column with more values than this in a batch is something else, and slow to read.
_MOST_DISTINCT = 2**14


def _search(text: Cells, pattern: str) -> Array:
    if len(text) > _FEW:
        return np.asarray(pc.match_substring_regex(text, pattern, ignore_case=True))
    return np.array([bool(re.search(pattern, cell, re.IGNORECASE | re.ASCII)) for cell in text.to_pylist()], bool)


def _term_values(cells: Cells, terms: Mapping[str, VendorEntry], benchmark: str) -> Iterator[tuple[str, ParsedColumn]]:
    """Each term's values, from the patterns that the cells match. Most columns match none, which one pass shows."""
    if not (terms and may_hold_text(cells) and re.search(b"[A-Za-z]", bytes_of(text := as_text(cells)))):
        return
    encoded = text.dictionary_encode()
    text = pc.replace_substring(encoded.dictionary, "_", " ")
    any_pattern = "|".join(pattern for entry in terms.values() for pattern in entry.cell_patterns.values())
    if _search(text, any_pattern).any():
        # A benchmark called `digital` prices that kind of option, though it borrows the rules of plain ones.
        ignored = f"{_NEGATED}|{re.escape(benchmark)}" if re.search(any_pattern, benchmark) else _NEGATED
        text = pc.replace_substring_regex(text, ignored, "")
        for key, entry in terms.items():
            found = [_search(text, pattern) for pattern in entry.cell_patterns.values()]
            values = np.select(found, list(entry.cell_patterns), "" if entry.pattern else np.nan)
            yield key, ParsedColumn(values[encoded.indices.to_numpy()])


def _value(text: str, column: Column, conventions: Conventions) -> float | None:
    """A cell that can be read in several ways is read as the table's others are, or else in the first way."""
    if column.integer == DATE:
        days = readings_of(text, conventions.epoch)
        return next(iter(conventions.orders.candidates(days) or days.values()), None)
    number = number_of(text)
    values = (value / (100 if number.unit == "percent" else 1) for value in number.values.values())
    return None if number.currency else next((v for v in values if column.entry.low <= v <= column.entry.high), None)


def _values(cells: Cells, column: Column, conventions: Conventions) -> Array | None:
    """The cells as this column's values, or NaN where they can't be. None if most can't, or if any number can't."""
    if isinstance(cells, pa.TimestampArray):
        cells = pc.local_timestamp(cells).cast(pa.date32(), safe=False)
    for some in (cells[:_FEW], cells) if len(cells) > _FEW else (cells,):
        # The first few cells usually rule the column out.
        has_times = may_hold_text(some) and b":" in bytes_of(some := as_text(some))
        texts, indices = distinct(pc.replace_substring_regex(some, _TIME_OF_DAY, "") if has_times else some)
        if len(texts) > _MOST_DISTINCT:
            return None
        each = [np.nan if is_placeholder(one) else _value(one, column, conventions) for one in texts]
        odd = [one for one, value in zip(texts, each, strict=True) if value is None]
        if 2 * len(odd) > len(each) or any(number_of(one).values for one in odd):
            return None
    values = np.array(each, np.float64)
    return None if np.isnan(values).all() else values[indices]


def parse_unread(sources: Sources, batch: RowBatch, conventions: Conventions) -> Iterator[tuple[str, ParsedColumn]]:
    """The values of each of `sources.unread` whose cells show anything."""
    by_position: dict[int | None, dict[str, Source]] = {}
    for key, source in sources.unread.items():
        by_position.setdefault(source.position, {})[key] = source
    for position, cells in enumerate(batch.columns):
        here = by_position.get(position, {})
        by_pattern = {key: source.entry for key, source in here.items() if source.entry.cell_patterns}
        yield from _term_values(cells, by_pattern, sources.benchmark.name)
        # All columns of dates are read alike, so that is done once.
        read: dict[str, Array | None] = {}
        for key, column in ((key, source.column) for key, source in here.items() if key not in by_pattern):
            if (kind := column.integer or column.name) not in read:
                read[kind] = _values(cells, column, conventions)
            if (values := read[kind]) is not None:
                yield key, ParsedColumn(values)
