"""Writing each item's inputs and outputs, a chunk at a time."""

import contextlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from finbench.benchmarks.base import DATE, Array, Column, Columns, Problem

_DELIMITERS = {".csv": ",", ".tsv": "\t"}
SUFFIXES = (*_DELIMITERS, ".parquet")
_BATCH_ROWS = 2**18


def _arrow(column: Column, values: Array) -> Any:
    """NaN becomes an empty cell."""
    import pyarrow as pa

    if column.labels:
        return pa.array(column.labels).take(values)
    return pa.array(values, pa.date32() if column.integer == DATE else None, from_pandas=True)


def _open_format(file: BinaryIO, suffix: str, schema: Any) -> Any:
    from pyarrow import csv, parquet

    if suffix not in _DELIMITERS:
        return parquet.ParquetWriter(file, schema)
    # Arrow would quote the header. Its numbers are the shortest that read back exactly in their own precision.
    file.write(f"{_DELIMITERS[suffix].join(schema.names)}\n".encode())
    options = csv.WriteOptions(include_header=False, delimiter=_DELIMITERS[suffix], quoting_style="none")
    return csv.CSVWriter(file, schema, write_options=options)


class TableWriter:
    """Appends rows to a file. A failed write is noted in `error` and ends the writing, but not the measuring."""

    def __init__(self, path: Path, suffix: str, problem: Problem) -> None:
        import pyarrow as pa

        self.error: OSError | None = None
        self._columns = problem.benchmark.inputs + problem.benchmark.outputs
        samples = {
            column.name: _arrow(column, np.zeros(1, column.dtype(problem.precision))) for column in self._columns
        }
        self._stack = contextlib.ExitStack()
        with self._noting_failure():
            file = self._stack.enter_context(path.open("wb"))
            self._writer = self._stack.enter_context(_open_format(file, suffix, pa.table(samples).schema))

    @contextlib.contextmanager
    def _noting_failure(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            self.error = self.error or error

    def write(self, values: Columns, tick: Callable[[], None]) -> None:
        import pyarrow as pa

        for start in range(0, len(values[self._columns[0].name]), _BATCH_ROWS):
            if self.error:
                return
            batch = {c.name: _arrow(c, values[c.name][start : start + _BATCH_ROWS]) for c in self._columns}
            with self._noting_failure():
                self._writer.write_batch(pa.record_batch(batch))
            tick()

    def close(self) -> None:
        with self._noting_failure():
            self._stack.close()
