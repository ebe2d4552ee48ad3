"""`run --output`: each item's inputs and outputs, written a chunk at a time."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from finbench.isolation.serve import still_working
from finbench.spec import Columns, Problem
from finbench.tables.writer import cells_of, table_writer

_BATCH_ROWS = 2**17
# A workbook is written a cell at a time, and so many rows would look like a hang.
_XLSX_BATCH_ROWS = 2**11


class ItemFile:
    """A failed write is noted in `error` and ends the writing, but not the measuring."""

    def __init__(self, path: Path, suffix: str, problem: Problem) -> None:
        self.error: OSError | None = None
        self._columns = problem.benchmark.inputs + problem.outputs
        headers = [header for column in self._columns for header in column.headers(problem)]
        self._batch_rows = _XLSX_BATCH_ROWS if suffix == ".xlsx" else _BATCH_ROWS
        self._stack = contextlib.ExitStack()
        with self._noting_failure():
            self._sink = self._stack.enter_context(table_writer(path, suffix, headers))

    @contextlib.contextmanager
    def _noting_failure(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            self.error = self.error or error

    def write(self, values: Columns) -> None:
        for start in range(0, len(values[self._columns[0].name]), self._batch_rows):
            if self.error:
                return
            with self._noting_failure():
                self._sink.write(
                    [
                        cells
                        for c in self._columns
                        for cells in cells_of(c, values[c.name][start : start + self._batch_rows])
                    ]
                )
            still_working()

    def close(self) -> None:
        with self._noting_failure():
            self._stack.close()
