"""What the cells of an unread column show: certain words, or that all of them are dates or numbers."""

import math

import numpy as np
import pyarrow.compute as pc

from finbench.books.columns import Context, says_nothing
from finbench.books.dates import readings_of
from finbench.books.numbers import number_of
from finbench.spec import DATE, Array, Column
from finbench.tables.cells import Cells, as_text, bytes_of, may_hold_text

# As in "non-convertible debenture".
_DENIED = r"(?i)\b(non|not|no)[- ]?(conv|exch|amort|sink|float|step|perp|barr)\w*"
_TIME_OF_DAY = r",?[ T]\d\d?:\d\d.*"
# A date or a rate recurs. A column with more values than this in a batch is something else, and slow to read.
_MOST_DISTINCT = 2**14
_FIRST_CELLS = 16


def find_words(cells: Cells, pattern: str) -> Array | None:
    """Whether each cell has a match, or None if none has."""
    if not may_hold_text(cells):
        return None
    text = as_text(cells)
    if np.frombuffer(bytes_of(text), np.uint8).max(initial=0) < ord("A"):
        return None
    encoded = text.dictionary_encode()
    words = pc.replace_substring(encoded.dictionary, "_", " ")
    if not pc.match_substring_regex(words, pattern, ignore_case=True).true_count:
        return None
    found = pc.match_substring_regex(pc.replace_substring_regex(words, _DENIED, ""), pattern, ignore_case=True)
    return np.asarray(found.take(encoded.indices))


def _value(text: str, column: Column, context: Context) -> float | None:
    """A cell that can be read in several ways is read as the table's others are, or else in the first way."""
    if says_nothing(text):
        return math.nan
    if column.integer == DATE:
        days = readings_of(text, context.epoch)
        return next(iter(context.orders.candidates(days) or days.values()), None)
    number = number_of(text)
    values = (value / (100 if number.unit == "percent" else 1) for value in number.values.values())
    return None if number.currency else next((v for v in values if column.entry.low <= v <= column.entry.high), None)


def values_of(cells: Cells, column: Column, context: Context) -> Array | None:
    """With NaN for a blank cell; or None unless every other one could be this column's."""
    for some in (cells[:_FIRST_CELLS], cells):
        encoded = pc.replace_substring_regex(as_text(some), _TIME_OF_DAY, "").dictionary_encode()
        if len(encoded.dictionary) > _MOST_DISTINCT:
            return None
        each = [_value(text, column, context) for text in encoded.dictionary.to_pylist()]
        if None in each:
            return None
    return np.array(each, np.float64).take(encoded.indices.to_numpy())
