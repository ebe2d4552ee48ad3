"""Writing a table, a batch of rows at a time, as CSV, TSV, Parquet or .xlsx."""

import contextlib
import importlib
import math
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from types import SimpleNamespace
from typing import TYPE_CHECKING, Protocol

from finbench.errors import InputError
from finbench.spec import DATE, Array, Column
from finbench.tables.files import as_path

if TYPE_CHECKING:
    from finbench.tables.cells import Cells

# Each suffix's module in finbench.tables.formats.
_FORMATS = {".csv": "text", ".tsv": "text", ".parquet": "parquet", ".xlsx": "xlsx"}
MOST_XLSX_ROWS = 2**20 - 1


class Sink(Protocol):
    def write(self, columns: Sequence["Cells"]) -> None: ...
    def close(self) -> None: ...


def output_path(name: object) -> Path | None:
    path = as_path(name, "output")
    if path and path.suffix.lower() not in _FORMATS:
        raise InputError(f"The output file's name must end in one of {', '.join(_FORMATS)}, and {name} doesn't.")
    return path


def has_types(suffix: str) -> bool:
    return _FORMATS[suffix] != "text"


def check_row_count(path: Path, rows: int) -> None:
    if path.suffix.lower() == ".xlsx" and rows > MOST_XLSX_ROWS:
        raise InputError(f"An .xlsx holds {MOST_XLSX_ROWS:,} rows, and there are {rows:,}. Write .csv or .parquet.")


def _cells(column: Column, values: Array, empty: Array | None) -> "Cells":
    import pyarrow as pa

    if column.labels:
        return pa.array(column.labels).take(pa.array(values, mask=empty))
    if column.integer:
        return pa.array(values, pa.date32() if column.integer == DATE else None, mask=empty)
    return pa.array(values, mask=values != values if empty is None else empty | (values != values))


def cells_of(column: Column, values: Array, empty: Array | None = None) -> "list[Cells]":
    """A kernel's column as cells, under each of its headers. NaNs, and the rows that `empty` marks, are blank."""
    return [_cells(column, each, empty) for each in values.reshape(len(values), math.prod(values.shape[1:])).T]


@contextlib.contextmanager
def table_writer(
    path: Path, suffix: str, names: Sequence[str], recode: Callable[[bytes], bytes] | None = None
) -> Iterator[Sink]:
    """Text stays text: no cell that is written runs as a formula when a spreadsheet opens the file.

    CSV and TSV are in UTF-8, unless `recode` turns that into other bytes.
    """
    module = importlib.import_module(f"finbench.tables.formats.{_FORMATS[suffix]}")
    with path.open("wb") as file:
        target = SimpleNamespace(write=lambda rows: file.write(recode(bytes(rows)))) if recode else file
        with contextlib.closing(module.open_sink(target, suffix, names)) as sink:
            yield sink
