"""Opening a user's file. Its first bytes tell its format, since its name may not."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa

from finbench.errors import InputError
from finbench.tables.delimited import open_delimited
from finbench.tables.sheet import BATCH_ROWS, Batch, Score, Sheet

_UNREAD_FORMATS = {
    b"\xd0\xcf\x11\xe0": "an old .xls workbook, or one with a password. Save it as .xlsx with no password, or as CSV",
    b"\x1f\x8b": "compressed with gzip. Unpack it first",
    b"ARROW1": "an Arrow file. Save it as Parquet",
}


@contextlib.contextmanager
def reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, pa.ArrowException) as error:
        raise InputError(f"Can't read {path}: {str(getattr(error, 'strerror', None) or error).rstrip('.')}.") from error


def _open_parquet(path: Path) -> Sheet:
    from pyarrow import parquet

    def batches() -> Iterator[Batch]:
        start = 1
        with reading(path), path.open("rb") as file:
            for batch in parquet.ParquetFile(file, pre_buffer=False).iter_batches(BATCH_ROWS):
                kept = np.logical_or.reduce([cells.is_valid().to_numpy(False) for cells in batch.columns])
                # Arrow can't filter views.
                columns = [c.cast(pa.string()) if c.type == pa.string_view() else c for c in batch.columns]
                yield Batch(columns if kept.all() else [c.filter(kept) for c in columns], start + np.flatnonzero(kept))
                start += len(batch)

    with path.open("rb") as file:
        return Sheet(str(path), parquet.read_schema(file).names, batches, "row {}".format)


def open_sheet(path: Path, score: Score, sheet_name: str | None) -> Sheet:
    with reading(path):
        if path.exists() and not path.is_file():
            kind = "a folder" if path.is_dir() else "a pipe or a device, and finbench reads its input twice"
            raise InputError(f"{path} is {kind}. Name a file.")
        with path.open("rb") as file:
            start = file.read(8)
        for mark, advice in _UNREAD_FORMATS.items():
            if start.startswith(mark):
                raise InputError(f"{path} is {advice}.")
        if start.startswith(b"PK\x03\x04"):
            from finbench.tables.workbook import open_workbook

            return open_workbook(path, score, sheet_name)
        if sheet_name is not None:
            raise InputError(f"{path} isn't a workbook, so it has no sheet {sheet_name!r}.")
        return _open_parquet(path) if start.startswith(b"PAR1") else open_delimited(path, score)
