"""The record's CSV form, and appending to a CSV that several runs share."""

import contextlib
import csv
import io
import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import IO, Any

import portalocker

from finbench.errors import InputError
from finbench.records.privacy import public_case
from finbench.records.result import COLUMNS, CaseResult

# The columns of the first release, which every finbench CSV has.
_FIRST_COLUMNS = COLUMNS[: COLUMNS.index("energy_j_per_item") + 1]
_LONGEST_HEADER_BYTES = 2**16


def _cell(value: Any) -> Any:
    """The value, with an apostrophe before any text that a spreadsheet would run as a formula."""
    if isinstance(value, str) and (value.lstrip().startswith(("=", "+", "-", "@")) or value.startswith(("\t", "\r"))):
        return f"'{value}"
    return value


def _line(cells: Iterable[Any]) -> str:
    # With its default line ending the writer quotes a cell that holds either of the two characters.
    text = io.StringIO()
    csv.writer(text).writerow(cells)
    return text.getvalue().removesuffix("\r\n") + "\n"


def csv_line(cells: Iterable[Any]) -> str:
    return _line(map(_cell, cells))


HEADER = _line(COLUMNS)


def csv_row(case: CaseResult, columns: Sequence[str] = COLUMNS) -> str:
    public = public_case(case)
    return csv_line(getattr(public, name) if name in COLUMNS else None for name in columns)


@contextlib.contextmanager
def _locked(path: Path) -> Iterator[IO[bytes]]:
    with path.open("a+b", buffering=0) as file:
        # Some cluster file systems have no locks. A single append is the best that can be done there.
        with contextlib.suppress(portalocker.LockException):
            portalocker.lock(file, portalocker.LockFlags.EXCLUSIVE)
        yield file


def _columns_of(file: IO[bytes], path: Path) -> Sequence[str] | None:
    """The file's own columns, which a later release may have added to. None if it is empty."""
    file.seek(0)
    if not (start := file.read(_LONGEST_HEADER_BYTES)):
        return None
    first_line = start.splitlines()[0].decode("utf-8-sig", errors="replace")
    columns = next(csv.reader([first_line.replace("\0", "")]), [])
    if not set(_FIRST_COLUMNS) <= set(columns):
        raise InputError(
            f"{path} isn't a finbench CSV, so it was left as it is: its first line isn't finbench's header, in UTF-8 "
            "with commas. Name a new file, or one that finbench wrote."
        )
    return columns


def is_record(path: Path) -> bool:
    """Whether this file holds finbench's rows."""
    try:
        with path.open("rb") if path.is_file() else io.BytesIO() as file:
            return _columns_of(file, path) is not None
    except (OSError, InputError):
        return False


def check_appendable(path: Path) -> None:
    """Refuse an existing file that isn't finbench's."""
    if not path.is_file():
        raise InputError(f"Can't append to {path}: it isn't a regular file. `--csv -` prints the CSV.")
    with _locked(path) as file:
        _columns_of(file, path)


def append_row(path: Path, case: CaseResult) -> None:
    with _locked(path) as file:
        columns = _columns_of(file, path)
        end = file.seek(0, os.SEEK_END)
        lead = HEADER
        if columns:
            file.seek(end - 1)
            lead = "" if file.read(1) in b"\r\n" else "\n"
        data = (lead + csv_row(case, columns or COLUMNS)).encode()
        try:
            while data:
                data = data[file.write(data) :]
        except BaseException:
            # A full disk must not leave half a row for the next run to append to.
            file.truncate(end)
            raise
