"""A book's good rows in a temporary file, from which a worker process takes any range of them."""

import contextlib
import hashlib
import os
import tempfile
import weakref
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from finbench.books.book import Book
from finbench.spec import Array, Columns
from finbench.tables.files import write_error
from finbench.tables.sheet import reading


@dataclass(frozen=True)
class StoredBook:
    path: Path
    row_type: np.dtype[Any]
    count: int
    # The same for the same rows, whatever form they were saved in.
    dataset: str
    record: Mapping[str, Any]
    notes: tuple[str, ...]

    def _read(self, start: int, count: int) -> Array:
        return np.fromfile(self.path, self.row_type, count, offset=start * self.row_type.itemsize)

    def take(self, start: int, count: int) -> Columns:
        """Past its end, the book starts again."""
        start %= self.count
        rows = self._read(start, min(count, self.count - start))
        if len(rows) < count:
            rows = np.concatenate([rows, self._read(0, min(count - len(rows), start))])
        return {name: np.resize(rows[name], count) for name in self.row_type.names or ()}


def _remove(path: Path, owner: int) -> None:
    # A forked process inherits the finalizer, but not the file.
    if os.getpid() == owner:
        with contextlib.suppress(OSError):
            path.unlink()


def store_book(book: Book, source: Path) -> StoredBook:
    """The file lasts as long as the object that is returned."""
    row_type = np.dtype([(column.name, column.dtype("fp64").newbyteorder("<")) for column in book.benchmark.inputs])
    with reading(source), source.open("rb") as original:
        sha256 = hashlib.file_digest(original, "sha256").hexdigest()
    values = hashlib.sha256()
    with contextlib.ExitStack() as on_failure:
        try:
            with tempfile.NamedTemporaryFile(prefix="finbench-", suffix=".rows", delete=False) as file:
                on_failure.callback(_remove, Path(file.name), os.getpid())
                for rows in book.batches():
                    # Adding 0 turns -0.0 into 0.0, which is the same value under another hash.
                    data = np.rec.fromarrays([each + 0 for each in rows.valid.values()], dtype=row_type).tobytes()
                    values.update(data)
                    file.write(data)
        except OSError as error:
            raise write_error(Path(tempfile.gettempdir()), error) from error
        on_failure.pop_all()
    count = book.good_rows
    name = source.name.encode(errors="backslashreplace").decode()
    record = {"name": name, "sha256": sha256, "rows": count, "skipped_rows": book.skipped}
    notes = tuple(f"{book.sheet.title}: {note}" for note in book.notes)
    stored = StoredBook(Path(file.name), row_type, count, f"book-{values.hexdigest()[:12]}", record, notes)
    weakref.finalize(stored, _remove, stored.path, os.getpid())
    return stored
