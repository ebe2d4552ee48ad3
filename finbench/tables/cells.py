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

from finbench.spec import Array

# An Arrow array; a NumPy array of numbers or text; or a list of Python values of any types, as a spreadsheet has.
Cells: TypeAlias = Any
_FEW = 8
# So many stay in the cache. Threads would mostly wait for each other over fewer.
_BLOCK_CELLS = 2**17


class Formatted(NamedTuple):
    """A spreadsheet's number or date, with the format that it is shown in."""

    value: Any
    number_format: str

    @property
    def is_percentage(self) -> bool:
        """A quoted or escaped % is only shown, and doesn't scale the number."""
        return "%" in re.sub(r'"[^"]*"|\\.', "", self.number_format)


class Part(NamedTuple):
    """The cells of one kind: `number`, `percent`, `date` or `text`. Empty cells are text."""

    kind: str
    positions: Array | slice
    # float64 for numbers, days from 1970 for dates, and Arrow strings with no nulls for text.
    values: Any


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


def text_at(cells: Cells, position: int) -> str:
    return str(as_text(cells[position : position + 1])[0].as_py())


def distinct(text: Cells) -> tuple[list[str], Array]:
    """The different strings, in the order that they first appear, and each cell's index among them."""
    encoded = text.dictionary_encode()
    return encoded.dictionary.to_pylist(), encoded.indices.to_numpy()


def few_distinct(cells: Cells) -> tuple[list[str], Array] | None:
    """As `distinct`, without converting each cell: for Arrow's dictionaries, and NumPy's arrays of a few values."""
    if isinstance(cells, pa.DictionaryArray) and not cells.null_count and pa.types.is_string(cells.type.value_type):
        return as_text(cells.dictionary).to_pylist(), cells.indices.to_numpy()
    if not isinstance(cells, np.ndarray) or not cells.itemsize:
        return None
    if not cells.strides[0]:
        return as_text(cells[:1]).to_pylist(), np.zeros(len(cells), np.uint8)
    # Comparing whole words of memory is several times as fast as comparing strings.
    words = np.ascontiguousarray(cells).view(f"u{math.gcd(cells.itemsize, 8)}").reshape(len(cells), -1)
    indices, firsts = np.zeros(len(cells), np.uint8), [0]
    for start in range(0, len(cells), _BLOCK_CELLS):
        block = words[start : start + _BLOCK_CELLS].T.copy()
        unknown = np.ones(block.shape[1], bool)
        for number in range(_FEW):
            if number == len(firsts):
                firsts.append(start + int(unknown.argmax()))
            unknown &= (block != words[firsts[number], :, np.newaxis]).any(0)
            if not unknown.any():
                break
            indices[start : start + _BLOCK_CELLS] += unknown.view(np.uint8)
        else:
            return None
    return as_text(cells[firsts]).to_pylist(), indices


def _arrow_parts(cells: Cells) -> Iterator[Part]:
    if pa.types.is_dictionary(cells.type):
        cells = cells.dictionary_decode()
    if pa.types.is_decimal(cells.type):
        # A direct cast can be wrong in the last bit.
        cells = cells.cast(pa.string()).cast(pa.float64())
    if pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type):
        kind, values = "number", cells.cast(pa.float64(), safe=False)
    elif pa.types.is_date(cells.type) or pa.types.is_timestamp(cells.type):
        local = pc.local_timestamp(cells) if getattr(cells.type, "tz", None) else cells
        kind, values = "date", local.cast(pa.date32(), safe=False).cast(pa.int32())
    else:
        yield Part("text", slice(None), as_text(cells))
        return
    if not values.null_count:
        yield Part(kind, slice(None), values.to_numpy())
        return
    empty = values.is_null().to_numpy(zero_copy_only=False)
    yield Part(kind, np.flatnonzero(~empty), values.drop_null().to_numpy())
    yield Part("text", np.flatnonzero(empty), pa.repeat("", values.null_count))


def _kind_and_value(cell: Any) -> tuple[str, Any]:
    value = cell.value if isinstance(cell, Formatted) else cell
    if isinstance(value, np.datetime64):
        value = value.astype("datetime64[D]").item()
    if isinstance(value, datetime.date) and value == value:  # pandas's NaT is a date that differs from itself.
        return "date", value.toordinal() - datetime.date(1970, 1, 1).toordinal()
    if isinstance(cell, Formatted) and "%" in cell.number_format:
        return ("percent", float(value)) if cell.is_percentage else ("text", text_of(cell))
    if isinstance(value, int | float | np.integer | np.floating) and not isinstance(value, bool):
        return "number", float(str(value) if isinstance(value, int) else value)
    if isinstance(value, Decimal) and value.is_finite():
        return "number", float(value)
    return "text", text_of(value)


def parts_of(cells: Cells) -> list[Part]:
    if isinstance(cells, np.ndarray) and cells.dtype.kind == "U":
        return [Part("text", slice(None), as_text(cells))]
    if isinstance(cells, np.ndarray):
        return [Part("number", slice(None), cells.astype(np.float64, copy=False))]
    if isinstance(cells, pa.Array):
        return list(_arrow_parts(cells))
    groups: dict[str, tuple[list[int], list[Any]]] = {}
    for position, (kind, value) in enumerate(map(_kind_and_value, cells)):
        positions, values = groups.setdefault(kind, ([], []))
        positions.append(position)
        values.append(value)
    return [
        Part(kind, np.array(positions), pa.array(values, pa.string()) if kind == "text" else np.array(values))
        for kind, (positions, values) in groups.items()
    ]
