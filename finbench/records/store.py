"""Where a run is saved: its own JSON and CSV, and a CSV that it shares with other runs."""

import contextlib
import os
import secrets
import threading
import time
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime
from os import PathLike
from pathlib import Path

from msgspec import structs

from finbench.errors import InputError
from finbench.hardware.device import Device
from finbench.records import csv_file, json_record
from finbench.records.info import MachineInfo
from finbench.records.result import CaseResult
from finbench.tables.files import check_writable, replacing, write_error

# The least time between rewrites of the JSON, and the longest that a finished case waits for one.
REWRITE_INTERVAL_S = 1.0


def new_run_id() -> str:
    """The time to the second, and 40 random bits."""
    return f"{datetime.now(UTC):%y%m%d%H%M%S}-{secrets.token_hex(5)}"


def _sync_folder(folder: Path) -> None:
    """Make a rename survive a power cut, on the systems that allow it."""
    with contextlib.suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


class Store:
    """A run's files. The constructor checks the destinations; a later failed write is noted in `errors` and retried.

    Each CSV gets a row as soon as its case ends. The JSON is replaced whole, so it is rewritten at most once a second.
    """

    def __init__(
        self,
        folder: str | PathLike[str] | None,
        shared_csv: str | PathLike[str] | None,
        command: Sequence[str] | None,
        kernel_texts: Mapping[str, str] | None = None,
    ) -> None:
        self._started = datetime.now(UTC)
        self._command, self._kernel_texts = command, dict(kernel_texts or {})
        self._shared_csv = None if shared_csv is None else Path(shared_csv)
        self.run_id = new_run_id()
        self._path = None if folder is None else Path(folder) / f"{self.run_id}.json"
        self.record: Path | None = None
        self._machine: MachineInfo | None = None
        # The JSON's entries, each encoded once.
        self._timed, self._untimed = bytearray(), bytearray()
        # How many cases the JSON on disk has, and when it may next be rewritten.
        self._json_cases, self._json_due = 0, 0.0
        # The timer writes the JSON if the next case takes long. The lock keeps it apart from `save` and `flush`.
        self._timer: threading.Timer | None = None
        self._lock = threading.Lock()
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
        """A message for each file that lacks a finished case."""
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
        with self._lock:
            if self._path:
                self._add_entries(cases, devices, planned or len(cases))
            self._cases = cases
            if time.monotonic() >= self._json_due:
                self._write_json()
            elif not self._timer:
                # Short cases end before it fires, so their JSON is written between them and disturbs no timing.
                self._timer = threading.Timer(REWRITE_INTERVAL_S, self.flush)
                self._timer.start()
            self._write_csvs()

    def flush(self) -> None:
        """Write now whatever the files lack, after a failed write too. A run must end with this."""
        with self._lock:
            if self._cases:
                self._write_json()
                self._write_csvs()

    def _add_entries(self, cases: Sequence[CaseResult], devices: Sequence[Device], planned: int) -> None:
        texts = self._kernel_texts
        code = {"kernel_text": next(iter(texts.values()))} if len(texts) == 1 else {"kernel_texts": texts}
        machine = self._machine or json_record.this_machine(devices, run_id=self.run_id, command=self._command, **code)
        self._machine = structs.replace(machine, planned_cases=planned, cut_short=len(cases) < planned)
        for case in cases[len(self._cases) :]:
            entries = self._timed if case.samples_s else self._untimed
            if entries:
                entries += b","
            entries += json_record.entry_text(case)

    def _write_json(self) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer = None
        if not self._path or not self._machine or self._json_cases == len(self._cases):
            return
        parts = json_record.record_parts(self._started.isoformat(), self._machine, self._timed, self._untimed)
        with self._writing(self._path):
            with replacing(self._path) as draft, draft.open("wb") as file:
                file.writelines(parts)
            _sync_folder(self._path.parent)
            self.record, self._json_cases = self._path, len(self._cases)
        self._json_due = time.monotonic() + REWRITE_INTERVAL_S

    def _write_csvs(self) -> None:
        if self._path:
            with self._writing(self._path.with_suffix(".csv")):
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
