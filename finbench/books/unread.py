"""What the cells of the unread columns show: certain words, or that they are dates or numbers."""

import re
from collections.abc import Iterator, Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from finbench.books.columns import Context, Parsed, says_nothing
from finbench.books.dates import readings_of
from finbench.books.numbers import number_of
from finbench.books.sources import Sources
from finbench.books.vendors.entries import entry_of
from finbench.spec import DATE, Array, Column
from finbench.tables.cells import Cells, as_text, bytes_of, distinct, may_hold_text
from finbench.tables.sheet import Batch

# As in "non-convertible debenture".
_DENIED = r"(?i)\b(non|not|no)[- ]?(conv|exch|amort|sink|float|step|perp|barr)\w*"
_TIME_OF_DAY = r",?[ T]\d\d?:\d\d.*"
# Arrow is quicker than Python for each cell, but compiles its pattern at every call.
_FEW = 32
# A date or a rate recurs. A column with more values than this in a batch is something else, and slow to read.
_MOST_DISTINCT = 2**14


def _search(text: Cells, pattern: str) -> Array:
    if len(text) > _FEW:
        return np.asarray(pc.match_substring_regex(text, pattern, ignore_case=True))
    return np.array([bool(re.search(pattern, cell, re.IGNORECASE | re.ASCII)) for cell in text.to_pylist()], bool)


def _shown(cells: Cells, terms: Mapping[str, Column], benchmark: str) -> Iterator[tuple[str, Parsed]]:
    """The value that each cell's words give each term. Most columns have no such words, which one pass shows."""
    if terms and may_hold_text(cells) and re.search(b"[A-Za-z]", bytes_of(text := as_text(cells))):
        encoded = text.dictionary_encode()
        text = pc.replace_substring(encoded.dictionary, "_", " ")
        if _search(
            text, any_words := "|".join(w for term in terms.values() for w in entry_of(term).cell_patterns.values())
        ).any():
            # A benchmark called `digital` prices that kind of option, though it borrows the rules of plain ones.
            is_kind = re.search(any_words, benchmark)
            text = pc.replace_substring_regex(text, f"{_DENIED}|{re.escape(benchmark)}" if is_kind else _DENIED, "")
            for key, entry in ((key, entry_of(term)) for key, term in terms.items()):
                found = [_search(text, words) for words in entry.cell_patterns.values()]
                values = np.select(found, list(entry.cell_patterns), "" if entry.pattern else np.nan)
                yield key, Parsed(values[encoded.indices.to_numpy()])


def _value(text: str, column: Column, context: Context) -> float | None:
    """A cell that can be read in several ways is read as the table's others are, or else in the first way."""
    if column.integer == DATE:
        days = readings_of(text, context.epoch)
        return next(iter(context.orders.candidates(days) or days.values()), None)
    number = number_of(text)
    values = (value / (100 if number.unit == "percent" else 1) for value in number.values.values())
    return None if number.currency else next((v for v in values if column.entry.low <= v <= column.entry.high), None)


def _values(cells: Cells, column: Column, context: Context) -> Array | None:
    """With NaN for a cell that couldn't be this column's; or None if most couldn't, or if a number couldn't."""
    if isinstance(cells, pa.TimestampArray):
        cells = pc.local_timestamp(cells).cast(pa.date32(), safe=False)
    for some in (cells[:_FEW], cells) if len(cells) > _FEW else (cells,):
        has_times = may_hold_text(some) and b":" in bytes_of(some := as_text(some))
        texts, indices = distinct(pc.replace_substring_regex(some, _TIME_OF_DAY, "") if has_times else some)
        if len(texts) > _MOST_DISTINCT:
            return None
        each = [np.nan if says_nothing(one) else _value(one, column, context) for one in texts]
        odd = [one for one, value in zip(texts, each, strict=True) if value is None]
        if 2 * len(odd) > len(each) or any(number_of(one).values for one in odd):
            return None
    values = np.array(each, np.float64)
    return None if np.isnan(values).all() else values[indices]


def parse_unread(sources: Sources, batch: Batch, context: Context) -> Iterator[tuple[str, Parsed]]:
    """Those of `sources.unread` whose cells show anything."""
    for position, cells in enumerate(batch.columns):
        columns = {key: source.column for key, source in sources.unread.items() if source.position == position}
        yield from _shown(
            cells, {key: c for key, c in columns.items() if entry_of(c).cell_patterns}, sources.benchmark.name
        )
        # All columns of dates are read alike, so that is done once.
        read: dict[str, Array | None] = {}
        for key, column in ((key, column) for key, column in columns.items() if not entry_of(column).cell_patterns):
            if (kind := column.integer or column.name) not in read:
                read[kind] = _values(cells, column, context)
            if (values := read[kind]) is not None:
                yield key, Parsed(values)
