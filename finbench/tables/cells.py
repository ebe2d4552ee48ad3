"""A column's cells as a source gives them, and their plain forms."""

import contextlib
import datetime
import json
import math
import re
from collections.abc import Iterator
from decimal import Decimal
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from finbench.hardware.host import usable_cores
from finbench.spec import Array

# An Arrow array; a NumPy array of numbers or text; or a list of Python values of any types, as a spreadsheet has.
Cells: TypeAlias = Any
_FEW = 8
_LONGEST_SHOWN = 40
# A column is checked so many cells at a time. A small block stays in the cache between passes. But each NumPy call
# waits for the GIL, so the more threads there are, the larger a block must be.
BLOCK_CELLS = 2**16 * min(usable_cores(), 8)


class Formatted(NamedTuple):
    """A spreadsheet's number or date, with the format that it is shown in."""

    value: Any
    number_format: str

    @property
    def is_percentage(self) -> bool:
        """A quoted or escaped % is only shown, and doesn't scale the number."""
        return "%" in re.sub(r'"[^"]*"|\\.', "", self.number_format)


class ColumnSlice(list[Any]):
    """A run of a spreadsheet's cells, with the whole column, which decides their type in a format that has one."""

    def __init__(self, column: list[Any], rows: slice) -> None:
        super().__init__(column[rows])
        self.column = column


class CellGroup(NamedTuple):
    """The cells of one kind: `number`, `percent`, `date` or `text`. Empty cells are text."""

    kind: str
    positions: Array | slice
    # float64 for numbers; days from 1970, by the cell's own clock, for dates; and Arrow strings with no nulls for text.
    values: Any
    # For dates: each one's UTC offset in days, or NaN if it has none.
    zones: Array | float = math.nan


def bytes_of(text: Cells) -> bytes:
    """All the cells of an array of strings, end to end. Searching this is far quicker than searching each."""
    _, offsets, data = text.buffers()
    if not len(text) or data is None:
        return b""
    ends = np.frombuffer(offsets, np.int32, len(text) + 1, 4 * text.offset)
    return bytes(memoryview(data)[ends[0] : ends[-1]])


def plain(value: Any) -> Any:
    """A value without its format. Spreadsheets have no dates, only midnights."""
    if isinstance(value, Formatted):
        if isinstance(value.value, int) and set(value.number_format) == {"0"} and len(value.number_format) > 1:
            return str(value.value).zfill(len(value.number_format))
        value = value.value
    is_midnight = type(value) is datetime.datetime and value.time() == datetime.time() and not value.tzinfo
    return value.date() if is_midnight else value


def text_of(value: Any) -> str:
    if isinstance(value, Formatted) and "%" in value.number_format and isinstance(value.value, int | float):
        return f"{value.value * (100 if value.is_percentage else 1):.15g}%"
    value = plain(value)
    if isinstance(value, datetime.timedelta):
        return f"{text_of(value / datetime.timedelta(1))} days"
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if isinstance(value, list | dict):
        return json.dumps(value, ensure_ascii=False, default=text_of)
    if isinstance(value, float):
        return str(value).removesuffix(".0")
    return "" if value is None else str(value).encode(errors="backslashreplace").decode()


def may_hold_text(cells: Cells) -> bool:
    if isinstance(cells, pa.Array):
        return not pa.types.is_primitive(cells.type) or pa.types.is_duration(cells.type)
    return isinstance(cells, list) or cells.dtype.kind not in "iufM"


def as_text(cells: Cells) -> Cells:
    """Arrow strings, with no nulls. Numbers have the fewest digits that read back exactly."""
    if isinstance(cells, np.ndarray):
        cells = cells.tolist() if cells.dtype.kind == "U" else pa.array(cells)
    if isinstance(cells, pa.Array):
        if pa.types.is_duration(cells.type):
            return as_text(cells.cast(pa.duration("us"), safe=False).to_pylist())
        try:
            text = cells.cast(pa.string())
            return text.fill_null("") if text.null_count else text
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
            cells = cells.to_pylist()
    if all(type(value) is str for value in cells[:1]):
        with contextlib.suppress(pa.ArrowException, UnicodeError):
            return pa.array(cells, pa.string()).fill_null("")
    return pa.array([text_of(value) for value in cells], pa.string())


def quoted(text: str) -> str:
    """A cell's text as a message shows it."""
    return repr(text if len(text) <= _LONGEST_SHOWN else f"{text[:_LONGEST_SHOWN]}...")


def text_at(cells: Cells, position: int) -> str:
    return str(as_text(cells[position : position + 1])[0].as_py())


def distinct(cells: Cells) -> tuple[list[str], Array]:
    """The different cells as text, in the order that they first appear, and each cell's index among them."""
    values = pa.array(cells) if isinstance(cells, np.ndarray) and not may_hold_text(cells) else cells
    is_plain = isinstance(values, pa.DoubleArray | pa.IntegerArray | pa.Date32Array)
    encoded = (values if is_plain else as_text(values)).dictionary_encode(null_encoding="encode")
    return as_text(encoded.dictionary).to_pylist(), encoded.indices.to_numpy()


def few_distinct(cells: Cells) -> tuple[list[str], Array] | None:
    """A faster `distinct`, for Arrow's dictionaries and NumPy's arrays of a few values. None for other cells."""
    if isinstance(cells, pa.DictionaryArray) and not cells.null_count and pa.types.is_string(cells.type.value_type):
        return as_text(cells.dictionary).to_pylist(), cells.indices.to_numpy()
    if not isinstance(cells, np.ndarray) or not cells.itemsize:
        return None
    if not cells.strides[0]:
        return as_text(cells[:1]).to_pylist(), np.zeros(len(cells), np.uint8)
    # Comparing whole words of memory is several times as fast as comparing strings.
    words = np.ascontiguousarray(cells).view(f"u{math.gcd(cells.itemsize, 8)}").reshape(len(cells), -1)
    indices, firsts = np.zeros(len(cells), np.uint8), [0]
    for start in range(0, len(cells), BLOCK_CELLS):
        block = words[start : start + BLOCK_CELLS].T.copy()
        unknown = np.ones(block.shape[1], bool)
        for number in range(_FEW):
            if number == len(firsts):
                firsts.append(start + int(unknown.argmax()))
            unknown &= (block != words[firsts[number], :, np.newaxis]).any(0)
            if not unknown.any():
                break
            indices[start : start + BLOCK_CELLS] += unknown.view(np.uint8)
        else:
            return None
    return as_text(cells[firsts]).to_pylist(), indices


def _days(times: Cells) -> Array:
    """Arrow's dates or timestamps as days from 1970, with a fraction."""
    if pa.types.is_date(times.type):
        return np.asarray(times.cast(pa.date32(), safe=False).cast(pa.int32()).to_numpy(), np.float64)
    each_day = np.timedelta64(1, "D") // np.timedelta64(1, times.type.unit)
    whole, rest = np.divmod(times.cast(pa.int64()).to_numpy(), each_day)
    # A day's last instant must not round up to the next.
    return np.asarray(whole + np.minimum(rest / each_day, 1 - 1e-10))


def _arrow_groups(cells: Cells) -> Iterator[CellGroup]:
    if pa.types.is_dictionary(cells.type):
        cells = cells.dictionary_decode()
    if pa.types.is_decimal(cells.type):
        # A direct cast can be wrong in the last bit.
        cells = cells.cast(pa.string()).cast(pa.float64())
    is_number = pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type)
    if not (is_number or pa.types.is_date(cells.type) or pa.types.is_timestamp(cells.type)):
        yield CellGroup("text", slice(None), as_text(cells))
        return
    positions: Array | slice = slice(None)
    if cells.null_count:
        empty = cells.is_null().to_numpy(zero_copy_only=False)
        yield CellGroup("text", np.flatnonzero(empty), pa.repeat("", cells.null_count))
        positions, cells = np.flatnonzero(~empty), cells.drop_null()
    if is_number:
        yield CellGroup("number", positions, cells.cast(pa.float64(), safe=False).to_numpy())
    elif getattr(cells.type, "tz", None):
        local = _days(pc.local_timestamp(cells))
        yield CellGroup("date", positions, local, local - _days(cells))
    else:
        yield CellGroup("date", positions, _days(cells))


def _day_and_zone(date: datetime.date) -> tuple[float, float]:
    day, offset = float(date.toordinal() - datetime.date(1970, 1, 1).toordinal()), None
    if isinstance(date, datetime.datetime):
        day, offset = day + (3600 * date.hour + 60 * date.minute + date.second) / 86_400, date.utcoffset()
    return day, math.nan if offset is None else offset / datetime.timedelta(1)


def _kind_and_value(cell: Any) -> tuple[str, Any]:
    value = cell.value if isinstance(cell, Formatted) else cell
    if isinstance(value, np.datetime64):
        value = value.astype("datetime64[s]").item()
    if isinstance(value, datetime.date) and value == value:  # pandas's NaT is a date that differs from itself.
        return "date", _day_and_zone(value)
    if isinstance(cell, Formatted) and "%" in cell.number_format:
        return ("percent", float(value)) if cell.is_percentage else ("text", text_of(cell))
    if isinstance(value, int | float | np.integer | np.floating) and not isinstance(value, bool):
        return "number", float(str(value) if isinstance(value, int) else value)
    if isinstance(value, Decimal) and value.is_finite():
        return "number", float(value)
    return "text", text_of(value)


def _group(kind: str, positions: Array, values: list[Any]) -> CellGroup:
    if kind == "date":
        return CellGroup(kind, positions, *np.array(values).T)
    return CellGroup(kind, positions, pa.array(values, pa.string()) if kind == "text" else np.array(values))


def group_by_kind(cells: Cells) -> list[CellGroup]:
    if isinstance(cells, np.ndarray) and cells.dtype.kind == "U":
        return [CellGroup("text", slice(None), as_text(cells))]
    if isinstance(cells, np.ndarray):
        return [CellGroup("number", slice(None), cells.astype(np.float64, copy=False))]
    if isinstance(cells, pa.Array):
        return list(_arrow_groups(cells))
    groups: dict[str, tuple[list[int], list[Any]]] = {}
    for position, (kind, value) in enumerate(map(_kind_and_value, cells)):
        positions, values = groups.setdefault(kind, ([], []))
        positions.append(position)
        values.append(value)
    return [_group(kind, np.array(positions), values) for kind, (positions, values) in groups.items()]
