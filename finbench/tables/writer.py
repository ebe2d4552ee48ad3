"""Writing each item's inputs and outputs, a chunk at a time."""

import contextlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, BinaryIO

from finbench.benchmarks.base import Array, Column, Columns, Problem
from finbench.errors import DeviceError

_DELIMITERS = {".csv": ",", ".tsv": "\t"}
SUFFIXES = (*_DELIMITERS, ".parquet")
_BATCH_ROWS = 2**18

Write = Callable[[Columns, Callable[[], None]], None]


def _arrow(column: Column, values: Array) -> Any:
    import pyarrow as pa

    return pa.array(column.labels).take(values) if column.labels else pa.array(values)


def _open_format(file: BinaryIO, suffix: str, schema: Any) -> Any:
    from pyarrow import csv, parquet

    if suffix not in _DELIMITERS:
        return parquet.ParquetWriter(file, schema)
    # Arrow would quote the header. Its numbers are the shortest that read back exactly in their own precision.
    file.write(f"{_DELIMITERS[suffix].join(schema.names)}\n".encode())
    options = csv.WriteOptions(include_header=False, delimiter=_DELIMITERS[suffix], quoting_style="none")
    return csv.CSVWriter(file, schema, write_options=options)


@contextlib.contextmanager
def open_writer(path: Path, suffix: str, problem: Problem) -> Iterator[Write]:
    """A function that appends rows, and calls its second argument now and then. `suffix` picks the format."""
    import pyarrow as pa

    columns = problem.benchmark.inputs + problem.benchmark.outputs
    real = pa.from_numpy_dtype(problem.real)
    schema = pa.schema([(column.name, pa.string() if column.labels else real) for column in columns])
    try:
        with path.open("wb") as file, _open_format(file, suffix, schema) as writer:

            def write(values: Columns, tick: Callable[[], None]) -> None:
                for start in range(0, len(values[columns[0].name]), _BATCH_ROWS):
                    arrays = [_arrow(column, values[column.name][start : start + _BATCH_ROWS]) for column in columns]
                    writer.write_batch(pa.record_batch(arrays, schema=schema))
                    tick()

            yield write
    except OSError as error:
        raise DeviceError(f"The output file could not be written: {error.strerror or error}.") from error
