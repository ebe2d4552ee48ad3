"""Where a run is saved: its own JSON and CSV, and a CSV that it shares with other runs."""

import contextlib
import secrets
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, datetime
from os import PathLike
from pathlib import Path

from finbench.errors import InputError
from finbench.hardware.device import Device
from finbench.records import csv_file, json_record
from finbench.records.growing import GrowingRecord
from finbench.records.result import CaseResult
from finbench.tables.files import check_writable, write_error


def new_run_id() -> str:
    """Two runs would have to start in the same second and draw the same 40 bits to share one."""
    return f"{datetime.now(UTC):%y%m%d%H%M%S}-{secrets.token_hex(5)}"


class Store:
    """Making one checks the destinations. After that a failed write is noted and tried again, and never raised."""

    def __init__(
        self,
        folder: str | PathLike[str] | None,
        shared_csv: str | PathLike[str] | None,
        command: Sequence[str] | None,
        kernel_text: str | None = None,
    ) -> None:
        self._started = datetime.now(UTC)
        self._command, self._kernel_text = command, kernel_text
        self._shared_csv = None if shared_csv is None else Path(shared_csv)
        self.run_id = new_run_id()
        self._path = None if folder is None else Path(folder) / f"{self.run_id}.json"
        self.record: Path | None = None
        self._json: GrowingRecord | None = None
        self._cases: Sequence[CaseResult] = ()
        # How many of the cases each CSV has.
        self._appended: Counter[Path] = Counter()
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

    def save(self, cases: Sequence[CaseResult], devices: Sequence[Device], planned: int | None = None) -> None:
        """`cases` is all that have finished so far. Until there are as many as `planned`, the record is cut short."""
        if self._path:
            self._json = self._json or GrowingRecord(self._path)
            planned = planned or len(cases)
            if not self._cases or len(cases) == planned:
                head = json_record.head_fields(self.run_id, self._started.isoformat(), self._command, devices)
                head["machine_info"] |= {"planned_cases": planned, "cut_short": len(cases) < planned}
                head["machine_info"] |= {"kernel_text": self._kernel_text} if self._kernel_text else {}
                self._json.set_head(head)
            for case in cases[len(self._cases) :]:
                self._json.add("benchmarks" if case.samples_s else "untimed", json_record.entry_of(case))
        self._cases = cases
        self._write(GrowingRecord.save)

    def close(self) -> None:
        """Try any failed write once more, and leave the files in their final form."""
        if self._cases:
            self._write(GrowingRecord.close)

    def _write(self, write_json: Callable[[GrowingRecord], None]) -> None:
        if self._path and self._json:
            with self._writing(self._path):
                write_json(self._json)
                self.record = self._path
                self._append(self._path.with_suffix(".csv"), is_own=True)
        if self._shared_csv:
            with self._writing(self._shared_csv):
                self._append(self._shared_csv, is_own=False)

    def _append(self, path: Path, is_own: bool) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        if is_own and not path.exists():
            self._appended[path] = 0
        for case in self._cases[self._appended[path] :]:
            csv_file.append_row(path, case)
            self._appended[path] += 1
