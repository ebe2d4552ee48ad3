"""Where a run is saved: its own JSON and CSV, and a CSV that it shares with other runs."""

import contextlib
import secrets
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from os import PathLike
from pathlib import Path
from typing import Any

from finbench.errors import InputError
from finbench.hardware.device import Device
from finbench.records import csv_file, json_record
from finbench.records.result import CaseResult
from finbench.tables.files import check_writable, replace_text, write_error


def new_run_id() -> str:
    """Two runs would have to start in the same second and draw the same 40 bits to share one."""
    return f"{datetime.now(UTC):%y%m%d%H%M%S}-{secrets.token_hex(5)}"


class Store:
    """Making one checks the destinations. After that a failed write is noted and tried again, and never raised."""

    def __init__(
        self, folder: str | PathLike[str] | None, shared_csv: str | PathLike[str] | None, command: Sequence[str] | None
    ) -> None:
        self._started = datetime.now(UTC)
        self._command = command
        self._shared_csv = None if shared_csv is None else Path(shared_csv)
        self.run_id = new_run_id()
        self._path = None if folder is None else Path(folder) / f"{self.run_id}.json"
        self.record: Path | None = None
        self._head: dict[str, Any] = {}
        self._timed: list[str] = []
        self._untimed: list[str] = []
        self._rows: list[str] = []
        self._appended = 0
        self._errors: dict[Path, str] = {}

        if self._path:
            check_writable(self._path, shown=self._path.parent)
        if self._shared_csv:
            try:
                (csv_file.check_appendable if self._shared_csv.exists() else check_writable)(self._shared_csv)
            except OSError as error:
                raise write_error(self._shared_csv, error) from error

    @property
    def errors(self) -> tuple[str, ...]:
        """A message for each destination that lacks a finished case."""
        return tuple(self._errors.values())

    @contextlib.contextmanager
    def _writing(self, path: Path) -> Iterator[None]:
        try:
            yield
            self._errors.pop(path, None)
        except OSError as error:
            self._errors[path] = str(write_error(path, error))
        except InputError as error:
            self._errors[path] = str(error)

    def save(self, cases: Sequence[CaseResult], devices: Sequence[Device]) -> None:
        """`cases` is all that have finished so far."""
        if self._path:
            self._head = self._head or json_record.head_fields(
                self.run_id, self._started.isoformat(), self._command, devices
            )
            for case in cases[len(self._rows) :]:
                (self._timed if case.samples_s else self._untimed).append(json_record.entry_text(case))
                self._rows.append(csv_file.csv_row(case))
            with self._writing(self._path):
                replace_text(self._path, json_record.record_text(self._head, self._timed, self._untimed))
                self.record = self._path
                replace_text(self._path.with_suffix(".csv"), csv_file.HEADER + "".join(self._rows))
        if self._shared_csv:
            with self._writing(self._shared_csv):
                self._shared_csv.parent.mkdir(parents=True, exist_ok=True)
                for case in cases[self._appended :]:
                    csv_file.append_row(self._shared_csv, case)
                    self._appended += 1
