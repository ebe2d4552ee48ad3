"""Reading records: finbench's own, and pytest-benchmark's files of finbench cases."""

import json
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from finbench.backends import compiler_settings
from finbench.backends.source import text_hash
from finbench.errors import InputError
from finbench.hardware.makers import runtime_of
from finbench.records.benchmark_facts import OPERATION_COUNTS, has_declared_counts, unstated_facts
from finbench.records.field_checks import COLUMN_TYPES, check_case, check_file
from finbench.records.privacy import public_case, public_command, public_variables
from finbench.records.result import COLUMNS, SCHEMA_VERSION, CaseResult, Run
from finbench.tables.files import as_path

MOST_BYTES = 2**30
_APART_MARKER = ".finbench-apart"
_RUN_ID = re.compile(r"\d{12}-[0-9a-f]{10}")
# A damaged record is still known by its name, or by these fields near its start.
_OPENING = re.compile(rb'"machine_info".*"schema_version"', re.DOTALL)
_OPENING_BYTES = 2**16


@dataclass(frozen=True)
class Record:
    path: Path
    machine: Mapping[str, Any]
    cases: tuple[CaseResult, ...]
    # How many cases the file has, if these are only some.
    case_count: int = 0

    @property
    def finished(self) -> int:
        return self.case_count or len(self.cases)

    @property
    def is_cut_short(self) -> bool:
        """Whether the run ended before its last case."""
        return bool(self.machine.get("cut_short")) or self.finished < (self.machine.get("planned_cases") or 0)


def record_of(run: Run) -> Record:
    """A run in this process, whether or not it was saved."""
    return Record(run.record or Path(run.run_id), {}, run.cases)


def _integer(text: str) -> int | float:
    """One too long for `int` or `float` to convert is read as a float, for its field's check to refuse by name."""
    return int(text) if len(text) < 300 else float(text)


def _value(name: str, value: Any) -> Any:
    if value is not None and float in COLUMN_TYPES[name]:
        return float(value)
    return value.encode(errors="backslashreplace").decode() if isinstance(value, str) else value


def _case(entry: Mapping[str, Any], machine: Mapping[str, Any]) -> CaseResult:
    fields = entry["extra_info"]
    columns = {name: _value(name, fields.get(name)) for name in COLUMNS}
    stated = {name: value for name, value in fields.items() if name not in COLUMN_TYPES and value is not None}
    details = unstated_facts(columns) | stated
    details["host"] = (machine.get("cpu") or {}).get("brand_raw")
    if "compiler" in details and "compiler_settings" not in details:
        # An older record has them only among the machine's variables.
        runtime, environment = runtime_of(columns["platform"]), machine.get("environment") or {}
        details["compiler_settings"] = list(compiler_settings(columns["backend"], runtime, environment))
    if "integrated" not in details:
        # An older record has it only in its list of devices. It is None if that doesn't say.
        integrated = {device.get("id"): device.get("integrated") for device in machine.get("devices") or ()}
        details["integrated"] = integrated.get(columns["device_id"])
    if columns["kernel_source"] == "file" and not columns["kernel_hash"] and machine.get("kernel_text"):
        # An older record has none for a kernel that didn't compile.
        columns["kernel_hash"] = text_hash(machine["kernel_text"].encode(errors="replace").decode())
    if not has_declared_counts(columns["kernel_source"], details.get("implementation", "default"), columns["backend"]):
        details = {name: value for name, value in details.items() if name not in OPERATION_COUNTS}
    samples_s = tuple((entry.get("stats") or {}).get("data") or ())
    return public_case(CaseResult(**columns, samples_s=samples_s, details=details))


def _public_machine(machine: Mapping[str, Any]) -> dict[str, Any]:
    command, variables = machine.get("command"), machine.get("environment") or {}
    return {**machine, "command": command and public_command(command), "environment": public_variables(variables)}


def _parse(path: Path, content: Any) -> Record:
    if not isinstance(content, dict) or None in (content.get("benchmarks"), content.get("machine_info")):
        raise InputError(f"{path} isn't a finbench record: it lacks `benchmarks` or `machine_info`.")
    machine = content["machine_info"]
    # A newer schema may have other shapes, so it isn't held to today's.
    _refuse_newer(path, machine.get("schema_version") if isinstance(machine, dict) else None)
    check_file(content)
    entries = {
        f"{key}[{position}]": entry
        for key in ("benchmarks", "untimed")
        for position, entry in enumerate(content.get(key) or ())
        if "schema_version" in (entry.get("extra_info") or ())
    }
    if not entries and Record(path, machine, ()).is_cut_short:
        raise InputError(f"{path} has no benchmarks: its run was cut short before the first case ended.")
    if not entries:
        raise InputError(
            f"{path} isn't a finbench record: none of its benchmarks has finbench's extra_info, with a schema_version."
        )
    for name, entry in entries.items():
        _refuse_newer(path, entry["extra_info"]["schema_version"])
        check_case(entry, name)
    return Record(path, _public_machine(machine), tuple(_case(entry, machine) for entry in entries.values()))


def _refuse_newer(path: Path, version: object) -> None:
    if isinstance(version, int) and version > SCHEMA_VERSION:
        raise InputError(
            f"{path} has schema_version {version}, and this finbench reads up to {SCHEMA_VERSION}. Update it."
        )


def read_record(path: Path) -> Record:
    if path.suffix.lower() == ".csv" and not path.with_suffix(".json").is_file():
        raise InputError(
            f"{path} is a CSV, which lacks the machine's details. Name the .json records, or their folder."
        )
    path = path.with_suffix(".json") if path.suffix.lower() == ".csv" else path
    try:
        with path.open("rb") as file:
            data = file.read(MOST_BYTES + 1) if path.stat().st_size <= MOST_BYTES else None
        if data is None or len(data) > MOST_BYTES:
            raise InputError(f"{path} is over the limit of {MOST_BYTES // 2**30} GiB for a record.")
        return _parse(path, json.loads(data, parse_int=_integer))
    except OSError as error:
        raise InputError(f"Can't read {path}: {error.strerror}.") from error
    except (json.JSONDecodeError, UnicodeDecodeError, RecursionError) as error:
        raise InputError(f"{path} isn't whole JSON, so it is cut short or isn't a record: {error}.") from error
    except ValueError as error:
        raise InputError(f"{path} is a damaged record: {error}.") from error


def _files_under(folder: Path) -> list[Path]:
    """A folder inside that holds the marker is left out, as results/published is from results."""
    apart = {marker.parent for marker in folder.glob(f"*/**/{_APART_MARKER}")}
    return sorted(path for path in folder.rglob("*.json") if apart.isdisjoint(path.parents))


def _starts_as_a_record(path: Path) -> bool:
    with path.open("rb") as file:
        return bool(_OPENING.search(file.read(_OPENING_BYTES)))


def _found_record(path: Path) -> Record | None:
    """None for another program's file. A damaged record is still an error, since its cases would silently be lost."""
    if not path.is_file():
        return None
    try:
        return read_record(path)
    except InputError as error:
        if isinstance(error.__cause__, OSError) or _RUN_ID.fullmatch(path.stem) or _starts_as_a_record(path):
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
