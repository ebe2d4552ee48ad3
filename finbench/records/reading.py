"""Reading records: finbench's own, and pytest-benchmark's files of finbench cases."""

import dataclasses
import json
import math
import typing
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from finbench.backends import compiler_settings
from finbench.errors import InputError
from finbench.hardware.makers import runtime_of
from finbench.records.benchmark_facts import unstated_facts
from finbench.records.result import COLUMNS, SCHEMA_VERSION, CaseResult
from finbench.tables.files import as_path

MOST_BYTES = 2**30
_APART_MARKER = ".finbench-apart"
_TYPES = {field.name: typing.get_args(field.type) or (field.type,) for field in dataclasses.fields(CaseResult)}
_TIMES = ("kernel_median_s", "kernel_ci_low_s", "kernel_ci_high_s", "throughput", "end_to_end_s", "size")


@dataclass(frozen=True)
class Record:
    path: Path
    machine: Mapping[str, Any]
    cases: tuple[CaseResult, ...]


def _value(name: str, value: Any) -> Any:
    allowed = _TYPES[name]
    if float in allowed and (type(value) is int or value in ("inf", "-inf", "nan")):
        value = float(value)
    if type(value) not in allowed:
        raise ValueError(f"{name} is {value!r:.40}")
    return value.encode(errors="backslashreplace").decode() if isinstance(value, str) else value


def _case(entry: Mapping[str, Any], machine: Mapping[str, Any]) -> CaseResult:
    fields = entry["extra_info"]
    columns = {name: _value(name, fields.get(name)) for name in COLUMNS}
    if columns["status"] not in ("passed", "failed", "skipped", "error"):
        raise ValueError(f"status is {columns['status']!r:.40}")
    for name in _TIMES if columns["status"] == "passed" else ():
        if not 0 < (columns[name] or 0) < math.inf:
            raise ValueError(f"a case that passed has {name} {columns[name]}")
    details = unstated_facts(columns) | {name: value for name, value in fields.items() if name not in COLUMNS}
    details["host"] = machine.get("cpu", {}).get("brand_raw")
    if "compiler" in details and "compiler_settings" not in details:
        # An older record has them only among the machine's variables.
        runtime, environment = runtime_of(columns["platform"]), machine.get("environment", {})
        details["compiler_settings"] = list(compiler_settings(columns["backend"], runtime, environment))
    return CaseResult(**columns, samples_s=tuple(entry.get("stats", {}).get("data", ())), details=details)


def _parse(path: Path, content: Any) -> Record:
    is_benchmark_file = isinstance(content, dict) and isinstance(content.get("benchmarks"), list)
    if not is_benchmark_file or not isinstance(machine := content.get("machine_info"), dict):
        raise InputError(f"{path} isn't a finbench record.")
    entries = [
        e for e in (*content["benchmarks"], *content.get("untimed", ())) if "schema_version" in e.get("extra_info", ())
    ]
    versions = [machine.get("schema_version", 1), *(entry["extra_info"]["schema_version"] for entry in entries)]
    if max(versions) > SCHEMA_VERSION:
        raise InputError(
            f"{path} has schema {max(versions)}, and this finbench reads up to {SCHEMA_VERSION}. Update it."
        )
    if not entries:
        raise InputError(f"{path} isn't a finbench record: none of its benchmarks was run by finbench.")
    return Record(path, machine, tuple(_case(entry, machine) for entry in entries))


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
        return _parse(path, json.loads(data))
    except OSError as error:
        raise InputError(f"Can't read {path}: {error.strerror}.") from error
    except (json.JSONDecodeError, UnicodeDecodeError, RecursionError) as error:
        raise InputError(f"{path} isn't whole JSON, so it is cut short or isn't a record: {error}.") from error
    except (ValueError, TypeError, KeyError, AttributeError, OverflowError) as error:
        raise InputError(f"{path} is a damaged record: {error}.") from error


def _files_under(folder: Path) -> list[Path]:
    """A folder inside that holds the marker is left out, as results/published is from results."""
    apart = {marker.parent for marker in folder.glob(f"*/**/{_APART_MARKER}")}
    return sorted(path for path in folder.rglob("*.json") if apart.isdisjoint(path.parents))


def read_records(names: Iterable[str]) -> list[Record]:
    """The named records, and all under the named folders. A run that appears twice counts once."""
    records: dict[tuple[str, int], Record] = {}
    for name in names:
        path = as_path(name, "A record")
        assert path is not None
        files = _files_under(path) if path.is_dir() else [path]
        if not files:
            raise InputError(f"{path} holds no .json record.")
        for record in map(read_record, files):
            records.setdefault((record.cases[0].run_id, len(record.cases)), record)
    # Of a run's copies, one taken while it was going has the fewest cases.
    return list({run_id: record for (run_id, _), record in sorted(records.items())}.values())
