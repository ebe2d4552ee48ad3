"""A shortcut for a few rows that are in memory and plainly good. Any other cells go to `Book`, to be judged."""

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from finbench.books.columns import code_of
from finbench.books.dates import FIRST_DAY, LAST_DAY
from finbench.books.header import match_header
from finbench.books.reading import Reading
from finbench.spec import DATE, Array, Benchmark, Column, Columns
from finbench.tables.cells import distinct

# With more rows than this, a Book's fixed costs don't show.
MOST_ROWS = 2**16
_MOST_SPELLINGS = 4


def _arrow_codes(column: Column, given: Any) -> Array | None:
    """Making a Python string of each cell would take longer than pricing it."""
    cells = given.chunk(0) if given.num_chunks == 1 else given.combine_chunks()
    if cells.null_count:
        return None
    texts, indices = distinct(cells)
    codes = [code_of(column.entry, str(text)) for text in texts]
    return None if None in codes else np.array(codes, np.uint8)[indices]


def _codes(column: Column, values: Array) -> Array | None:
    flat = values.ravel()
    codes, left = np.zeros(len(flat), np.uint8), np.ones(len(flat), bool)
    for _ in range(_MOST_SPELLINGS):
        value = flat[left.argmax()]
        if not isinstance(value, str | np.integer) or (code := code_of(column.entry, str(value))) is None:
            return None
        same = flat == value
        codes[same] = code
        left ^= same
        if not left.any():
            return codes.reshape(values.shape)
    return None


def _numbers(column: Column, given: Any) -> Array | None:
    is_series, is_arrow = hasattr(given, "iloc"), isinstance(given, pa.ChunkedArray)
    if isinstance(given, np.ma.MaskedArray | pa.Array) or ((is_series or is_arrow) and not 0 < len(given) <= MOST_ROWS):
        return None
    if column.integer and getattr(getattr(given, "type" if is_arrow else "dtype", None), "tz", None):
        # NumPy would give the date in UTC.
        return None
    given = given.values if is_series else given
    if column.entry.spellings and (is_arrow or getattr(getattr(given, "dtype", None), "storage", None) == "pyarrow"):
        return _arrow_codes(column, given if is_arrow else given.__arrow_array__())
    values = given.to_numpy() if is_arrow else np.asarray(given)
    if not 0 < values.size <= MOST_ROWS:
        return None
    if column.entry.spellings:
        return _codes(column, values)
    if column.integer:
        is_dates = column.integer == DATE and values.dtype.kind == "M"
        return values.astype("datetime64[D]").view(np.int64) if is_dates else None
    return values if values.dtype.kind in "iuf" else None


@functools.cache
def _bounds(benchmark: Benchmark) -> tuple[Array, Array]:
    """For each column, the least and the greatest value that raises no question."""
    bounds = []
    for column in benchmark.inputs:
        entry = column.entry
        high = min(entry.high, math.nextafter(entry.scale.doubtful, 0)) if entry.scale else entry.high
        low = max(entry.low, math.nextafter(-entry.scale.doubtful, 0)) if entry.scale else entry.low
        bounds.append((0, 255) if entry.spellings else (FIRST_DAY, LAST_DAY) if column.integer else (low, high))
    lows, highs = np.array(bounds).T
    return lows, highs


@functools.lru_cache(64)
def _positions(benchmark: Benchmark, headers: tuple[str, ...]) -> list[int | None] | None:
    """Where each input is, if every header is an input's and none states a unit."""
    matches = match_header(benchmark, headers, Reading(from_python=True), "The input")
    used = [match for match in matches.values() if match.position is not None]
    if len(used) < len(headers) or any(match.unit for match in used):
        return None
    return [matches[column.name].position for column in benchmark.inputs]


def plain_inputs(benchmark: Benchmark, columns: Sequence[tuple[str, Any]]) -> tuple[Columns, tuple[int, ...]] | None:
    """The flattened inputs and their shape, just as a Book with no settings would give them."""
    positions = _positions(benchmark, tuple(name for name, _ in columns))
    if positions is None:
        return None
    try:
        arrays: list[Any] = [
            column.entry.default if at is None else _numbers(column, columns[at][1])
            for column, at in zip(benchmark.inputs, positions, strict=True)
        ]
        common = np.broadcast(*arrays)
    except (ValueError, TypeError, pa.ArrowException):
        return None
    if any(values is None for values in arrays) or common.size > MOST_ROWS:
        return None
    table = np.empty((len(arrays), *common.shape))
    for row, values in enumerate(arrays):
        table[row] = values
    # Adding 0 turns -0.0 into 0.0.
    table = table.reshape(len(arrays), -1) + 0.0
    lows, highs = _bounds(benchmark)
    if not ((table.min(1) >= lows) & (table.max(1) <= highs)).all():
        return None
    inputs = {column.name: row for column, row in zip(benchmark.inputs, table, strict=True)}
    if any(
        rule.is_broken(*(inputs[name] for name in rule.columns)).any() for rule in benchmark.rules if not rule.is_remark
    ):
        return None
    return inputs, common.shape
