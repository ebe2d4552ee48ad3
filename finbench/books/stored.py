"""A book's good rows in a temporary file, from which a worker process takes any range of them."""

import contextlib
import hashlib
import tempfile
import weakref
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from finbench.books.book import Book
from finbench.isolation.temporary import temporary_file
from finbench.spec import Columns
from finbench.tables.files import digest_of, write_error
from finbench.tables.sheet import reporting_read_errors


@dataclass(frozen=True)
class StoredBook:
    path: Path
    row_type: np.dtype[Any]
    count: int
    # A name made from a hash of the rows' values, so it doesn't depend on the file's format.
    dataset: str
    record: Mapping[str, Any]
    notes: tuple[str, ...]

    def take(self, start: int, count: int) -> Columns:
        """Past its end, the book starts again."""
        rows = np.memmap(self.path, self.row_type, "r").view(np.ndarray)
        indices = np.arange(start, start + count) % self.count
        return {name: rows[name][indices] for name in self.row_type.names or ()}


def store_book(book: Book, source: Path) -> StoredBook:
    """The file lasts as long as the object that is returned."""
    row_type = np.dtype([(column.name, column.dtype("fp64").newbyteorder("<")) for column in book.benchmark.inputs])
    with reporting_read_errors(source):
        sha256 = digest_of(source)
    values = hashlib.sha256()
    with contextlib.ExitStack() as stack:
        try:
            path = stack.enter_context(temporary_file())
            with path.open("wb") as file:
                for rows in book.batches():
                    # Adding 0 turns -0.0 into 0.0, which is the same value under another hash.
                    data = np.rec.fromarrays([each + 0 for each in rows.valid.values()], dtype=row_type).tobytes()
                    values.update(data)
                    file.write(data)
        except OSError as error:
            raise write_error(Path(tempfile.gettempdir()), error) from error
        clean_up = stack.pop_all()
    count = book.good_rows
    name = source.name.encode(errors="backslashreplace").decode()
    record = {"name": name, "sha256": sha256, "rows": count, "skipped_rows": book.skipped}
    notes = tuple(f"{book.sheet.title}: {note}" for note in book.notes)
    stored = StoredBook(path, row_type, count, f"book-{values.hexdigest()[:12]}", record, notes)
    weakref.finalize(stored, clean_up.close)
    return stored
