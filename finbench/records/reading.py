"""Reading records: finbench's own, and pytest-benchmark's files of finbench cases. Either may be gzipped."""

import gzip
import json
import re
import zlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from finbench.errors import InputError
from finbench.records.case_reading import read_case
from finbench.records.decoding import decode
from finbench.records.info import MachineInfo
from finbench.records.privacy import public_case, public_machine
from finbench.records.result import SCHEMA_VERSION, CaseResult, Run
from finbench.tables.files import as_path

MOST_BYTES = 2**30
_APART_MARKER = ".finbench-apart"
_PATTERNS = ("*.json", "*.json.gz")
_RUN_ID = re.compile(r"\d{12}-[0-9a-f]{10}")
# A damaged record is still known by its name, or by these fields near its start.
_OPENING = re.compile(rb'"machine_info".*"schema_version"', re.DOTALL)
_OPENING_BYTES = 2**16


class _Entry(msgspec.Struct):
    """One benchmark of a pytest-benchmark file. It is finbench's if `extra_info` has a `schema_version`."""

    extra_info: dict[str, Any] = {}
    stats: Any = {}


@dataclass(frozen=True)
class Record:
    path: Path
    machine: MachineInfo
    cases: tuple[CaseResult, ...]
    # How many cases the file has, if `cases` was filtered.
    case_count: int = 0

    @property
    def finished(self) -> int:
        return self.case_count or len(self.cases)

    @property
    def is_cut_short(self) -> bool:
        """Whether the run ended before its last case."""
        return self.machine.cut_short or self.finished < (self.machine.planned_cases or 0)


def record_of(run: Run) -> Record:
    """The record of a run in this process, whether or not it was saved."""
    return Record(run.record or Path(run.run_id), MachineInfo(), run.cases)


def _integer(text: str) -> int | float:
    """An integer too long to convert becomes infinity, so that the error can name its field."""
    return int(text) if len(text) < 300 else float(text)


def _printable(value: Any) -> Any:
    """Text, or a list's text, with any lone surrogate escaped. msgspec and the reports need valid Unicode."""
    if isinstance(value, list):
        return list(map(_printable, value))
    return value.encode(errors="backslashreplace").decode() if isinstance(value, str) else value


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """A JSON object in which a null counts as a missing field."""
    return {_printable(key): _printable(value) for key, value in pairs if value is not None}


def _parse(path: Path, content: Any) -> Record:
    if not isinstance(content, dict) or not {"benchmarks", "machine_info"} <= content.keys():
        raise InputError(f"{path} isn't a finbench record: it lacks `benchmarks` or `machine_info`.")
    # A newer schema may have other types, so its number is checked first.
    _refuse_newer(path, decode(content["machine_info"], dict[str, Any], "machine_info").get("schema_version"))
    machine, cases = decode(content["machine_info"], MachineInfo, "machine_info"), []
    for key in ("benchmarks", "untimed"):
        for position, entry in enumerate(decode(content.get(key, []), list[_Entry], key)):
            if "schema_version" in entry.extra_info:
                _refuse_newer(path, entry.extra_info["schema_version"])
                cases.append(public_case(read_case(entry.extra_info, entry.stats, machine, f"{key}[{position}]")))
    record = Record(path, public_machine(machine), tuple(cases))
    if not cases and record.is_cut_short:
        raise InputError(f"{path} has no benchmarks: its run was cut short before the first case ended.")
    if not cases:
        raise InputError(
            f"{path} isn't a finbench record: none of its benchmarks has finbench's extra_info, with a schema_version."
        )
    return record


def _refuse_newer(path: Path, version: object) -> None:
    if isinstance(version, int) and version > SCHEMA_VERSION:
        raise InputError(
            f"{path} has schema_version {version}, and this finbench reads up to {SCHEMA_VERSION}. Update it."
        )


def _first_bytes(path: Path, count: int) -> bytes:
    with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
        return file.read(count)


def read_record(path: Path) -> Record:
    if path.suffix.lower() == ".csv" and not path.with_suffix(".json").is_file():
        raise InputError(
            f"{path} is a CSV, which lacks the machine's details. Name the .json records, or their folder."
        )
    path = path.with_suffix(".json") if path.suffix.lower() == ".csv" else path
    try:
        data = _first_bytes(path, MOST_BYTES + 1) if path.stat().st_size <= MOST_BYTES else None
        if data is None or len(data) > MOST_BYTES:
            raise InputError(f"{path} is over the limit of {MOST_BYTES // 2**30} GiB for a record.")
        return _parse(path, json.loads(data, parse_int=_integer, object_pairs_hook=_object))
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"{path} isn't a whole gzip file, so it is cut short or damaged: {error}.") from error
    except OSError as error:
        raise InputError(f"Can't read {path}: {error.strerror}.") from error
    except (json.JSONDecodeError, UnicodeDecodeError, RecursionError) as error:
        raise InputError(f"{path} isn't whole JSON, so it is cut short or isn't a record: {error}.") from error
    except ValueError as error:
        raise InputError(f"{path} is a damaged record: {error}.") from error


def _files_under(folder: Path) -> list[Path]:
    """Every JSON file under a folder, except in subfolders that hold the marker, such as results/published."""
    apart = {marker.parent for marker in folder.glob(f"*/**/{_APART_MARKER}")}
    return sorted(path for pattern in _PATTERNS for path in folder.rglob(pattern) if apart.isdisjoint(path.parents))


def _may_be_a_record(path: Path) -> bool:
    """Judged by its name or its opening. If that can't be read, nothing shows that it isn't one."""
    try:
        return bool(
            _RUN_ID.fullmatch(path.name.partition(".")[0]) or _OPENING.search(_first_bytes(path, _OPENING_BYTES))
        )
    except (OSError, EOFError, zlib.error):
        # macOS leaves such a file beside each one that it copies.
        return not path.name.startswith("._")


def _found_record(path: Path) -> Record | None:
    """The record, or None for another program's file. A damaged record is an error, so no case is silently lost."""
    if not path.is_file():
        return None
    try:
        return read_record(path)
    except InputError:
        if _may_be_a_record(path):
            raise
        return None


def _records_under(folder: Path, on_note: Callable[[str], None]) -> list[Record]:
    found = {path: _found_record(path) for path in _files_under(folder)}
    skipped = [path.name for path, record in found.items() if not record]
    names = ", ".join(skipped[:3]) + (f" and {len(skipped) - 3:,} more" if skipped[3:] else "")
    note = f"Skipped JSON that isn't a finbench record: {names}." if skipped else ""
    if len(skipped) == len(found):
        raise InputError(f"{folder} holds no .json record. {note}".strip())
    if note:
        on_note(note)
    return [record for record in found.values() if record]


def read_records(names: Iterable[object], on_note: Callable[[str], None] = lambda _: None) -> list[Record]:
    """The named records, and all under the named folders. A run that appears twice counts once."""
    records: dict[tuple[str, int], Record] = {}
    for name in names:
        path = as_path(name, "A record")
        assert path is not None
        for record in _records_under(path, on_note) if path.is_dir() else [read_record(path)]:
            records.setdefault((record.cases[0].run_id, len(record.cases)), record)
    # Of a run's copies, one taken while it was going has the fewest cases.
    return list({run_id: record for (run_id, _), record in sorted(records.items())}.values())
