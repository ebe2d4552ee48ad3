"""A table that is already in memory: a DataFrame, an Arrow table, and scalars and arrays that broadcast."""

import contextlib
import functools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from finbench.counts import ceil_div
from finbench.errors import InputError
from finbench.hardware.host import usable_cores
from finbench.tables.cells import Cells, may_hold_text
from finbench.tables.labels import refuse_different_labels, without_masks
from finbench.tables.sheet import RowBatch, Sheet

TITLE = "The input"
# Large enough to hide each batch's fixed costs, and small enough to bound the copies that are made.
_MOST_BATCH_ROWS = 2**20
# Each batch is checked on a thread of its own, so a smaller table is cut too, if its batches keep so many rows.
_FEWEST_BATCH_ROWS = 250_000
_WANTED_BATCHES = min(usable_cores(), 4)


def named_columns(table: object) -> tuple[list[str], Callable[[int], Any]]:
    """The columns' names, and a function that fetches one by its position."""
    if isinstance(table, Mapping):
        return list(map(str, table)), list(table.values()).__getitem__
    if hasattr(table, "iloc") and hasattr(table, "columns"):
        frame: Any = table
        labels = frame.columns.tolist()
        return list(map(str, labels)), lambda at: frame[labels[at]] if frame.columns.is_unique else frame.iloc[:, at]
    if isinstance(table, np.ndarray) and table.dtype.names:
        return named_columns({name: table[name] for name in table.dtype.names})
    if hasattr(table, "__arrow_c_stream__") and not hasattr(table, "dtype"):
        arrow = table if isinstance(table, pa.Table | pa.RecordBatch) else pa.table(table)
        return arrow.column_names, arrow.column
    raise InputError(
        f"The table must be a DataFrame, an Arrow table, a dict of columns or a path, not {type(table).__name__}. "
        "Give single columns by name: spot=..., strike=..."
    )


def _array(name: str, values: Any) -> Any:
    """A NumPy array of any shape, or an Arrow array."""
    if isinstance(values, pa.Array | pa.ChunkedArray):
        return values.combine_chunks() if isinstance(values, pa.ChunkedArray) else values
    values = without_masks(values)
    if hasattr(values, "iloc") and not isinstance(getattr(values, "dtype", None), np.dtype | None):
        with contextlib.suppress(pa.ArrowException, TypeError):
            return _array(name, pa.array(values))
    try:
        array = np.asarray(values)
    except (ValueError, TypeError) as error:
        raise InputError(f"{name} must be a value or an array: {error}") from error
    # NumPy turns a list's numbers into text if one item is text.
    return np.asarray(values, object) if array.dtype.kind == "U" and isinstance(values, list | tuple) else array


def _cells(flat: Any) -> Cells:
    if isinstance(flat, pa.Array) or flat.dtype.kind in "iufU":
        return flat
    if flat.dtype.kind == "b":
        return pa.array(flat)
    if flat.dtype.kind == "M":
        days = flat.astype("datetime64[D]")
        return pa.array(flat.astype("datetime64[us]") if (days < flat).any() else days, from_pandas=True)
    values = (flat.astype("timedelta64[us]") if flat.dtype.kind == "m" else flat).tolist()
    try:
        return pa.array(values, pa.string())
    except (pa.ArrowException, UnicodeError):
        return values


def _broadcast_cells(array: Any, shape: tuple[int, ...], start: int, stop: int) -> Cells:
    """Items `start` to `stop` of the array, as broadcast to the shape."""
    if isinstance(array, pa.Array):
        return array[start:stop] if shape == (len(array),) else array.take(np.arange(start, stop) % len(array))
    if array.shape == shape:
        is_flat = array.ndim == 1 or array.flags.c_contiguous
        return _cells(array.reshape(-1)[start:stop] if is_flat else array.flat[start:stop])
    if array.size > 1:
        return _cells(np.broadcast_to(array, shape).flat[start:stop])
    one = _cells(array.reshape(1))
    if isinstance(one, pa.Array):
        return pa.repeat(one[0], stop - start)
    return one * (stop - start) if isinstance(one, list) else np.broadcast_to(one, stop - start)


def _index_in(shape: tuple[int, ...], flat: int) -> str:
    return f"index {tuple(map(int, np.unravel_index(flat, shape))) if len(shape) > 1 else flat}"


def _shape(array: Any) -> tuple[int, ...]:
    return (len(array),) if isinstance(array, pa.Array) else tuple(array.shape)


def sheet_of(
    names: Sequence[str], columns: Mapping[int, Any], others: Mapping[int, Any] | None = None
) -> tuple[Sheet, tuple[int, ...]]:
    """A sheet of the columns, by position, broadcast and flattened; and their shape.

    `others` are the columns that aren't read. Any that doesn't have that shape is left blank.
    """
    refuse_different_labels({names[position]: values for position, values in columns.items()})
    arrays = {position: _array(names[position], values) for position, values in columns.items()}
    shapes = list(map(_shape, arrays.values()))
    try:
        shape = np.broadcast_shapes(*set(shapes))
    except ValueError:
        listed = ", ".join(f"{names[at]} {each}" for at, each in zip(arrays, shapes, strict=True) if each)
        raise InputError(f"The inputs' shapes don't broadcast together: {listed}.") from None
    size = math.prod(shape)
    texts = [position for position, array in arrays.items() if may_hold_text(array)]
    for position, values in (others or {}).items():
        arrays[position] = np.array("")
        with contextlib.suppress(InputError):
            if _shape(array := _array(names[position], values)) in (shape, ()):
                arrays[position] = array

    def batches() -> Iterator[RowBatch]:
        # Batches of one length share the device's buffers.
        count = max(ceil_div(size, _MOST_BATCH_ROWS), min(size // _FEWEST_BATCH_ROWS, _WANTED_BATCHES), 1)
        length = ceil_div(size, count) or 1
        for start in range(0, size, length):
            rows = range(start, min(start + length, size))
            yield RowBatch([_broadcast_cells(arrays[at], shape, rows.start, rows.stop) for at in sorted(arrays)], rows)

    return Sheet(TITLE, names, batches, functools.partial(_index_in, shape), text_columns=texts), shape
