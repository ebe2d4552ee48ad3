"""Parquet."""

import contextlib
from collections.abc import Sequence
from typing import Any, BinaryIO

import pyarrow as pa
from pyarrow import parquet

from finbench.tables.cells import Cells, ColumnSlice, as_text, plain
from finbench.tables.writer import Sink


def _type_of(cells: Cells) -> Any:
    """A spreadsheet's column becomes text if its cells have several types."""
    if isinstance(cells, pa.Array):
        return cells.type
    values = [plain(cell) for cell in (cells.column if isinstance(cells, ColumnSlice) else cells)]
    types = {type(value) for value in values} - {type(None)}
    with contextlib.suppress(pa.ArrowException, OverflowError):
        if types != {str} and (len(types) == 1 or types == {int, float}):
            return pa.array(values).type
    return pa.string()


def _as_type(cells: Cells, kind: Any) -> Cells:
    if isinstance(cells, pa.Array):
        return cells
    return as_text(cells) if kind == pa.string() else pa.array([plain(cell) for cell in cells], kind)


def _unique(names: Sequence[str]) -> list[str]:
    """Readers refuse a file with two columns of one name, so a second `note` becomes `note_2`."""
    taken, unique = set(names), {}
    for name in names:
        new, number = name, 1
        while new in unique or (number > 1 and new in taken):
            number += 1
            new = f"{name}_{number}"
        unique[new] = name
    return list(unique)


class _ParquetSink:
    def __init__(self, file: BinaryIO, names: Sequence[str]) -> None:
        self._file = file
        self._names = _unique(names)
        self._writer: Any = None

    def write(self, columns: Sequence[Cells]) -> None:
        types = self._writer.schema.types if self._writer else map(_type_of, columns)
        batch = pa.record_batch(list(map(_as_type, columns, types)), self._names)
        self._writer = self._writer or parquet.ParquetWriter(self._file, batch.schema)
        self._writer.write_batch(batch)

    def close(self) -> None:
        if self._writer:
            self._writer.close()


def open_sink(file: BinaryIO, suffix: str, names: Sequence[str]) -> Sink:
    return _ParquetSink(file, names)
