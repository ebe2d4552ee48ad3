"""Parquet."""

from collections.abc import Sequence
from typing import Any, BinaryIO

import pyarrow as pa
from pyarrow import parquet

from finbench.tables.cells import Cells, as_text, plain
from finbench.tables.writer import Sink


def _one_type(cells: Cells) -> Cells:
    """A spreadsheet's column becomes text if its cells have several types."""
    if isinstance(cells, pa.Array):
        return cells
    values = [plain(cell) for cell in cells]
    types = {type(value) for value in values} - {type(None)}
    try:
        return pa.array(values) if len(types) == 1 or types == {int, float} else as_text(cells)
    except (pa.ArrowException, OverflowError):
        return as_text(cells)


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
        batch = pa.record_batch([_one_type(cells) for cells in columns], self._names)
        self._writer = self._writer or parquet.ParquetWriter(self._file, batch.schema)
        self._writer.write_batch(batch)

    def close(self) -> None:
        if self._writer:
            self._writer.close()


def open_sink(file: BinaryIO, suffix: str, names: Sequence[str]) -> Sink:
    return _ParquetSink(file, names)
