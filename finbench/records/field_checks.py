"""What each field that `report` and `compare` use may hold. A check raises ValueError, with the field's name.

A value that a benchmark decides, such as an estimate or its error, may be any number, since a real record can hold any.
"""

import dataclasses
import reprlib
import typing
from collections.abc import Callable, Mapping
from typing import Any

from finbench.records.result import COLUMNS, CaseResult

# Far beyond any real time or rate, and near enough to 1 that products and ratios of them can't overflow.
_SMALLEST, _LARGEST = 1e-30, 1e30
_NOT_FINITE = ("inf", "-inf", "nan")
_STATUSES = ("passed", "failed", "skipped", "error")


@dataclasses.dataclass(frozen=True)
class Kind:
    description: str
    accepts: Callable[[Any], bool]


def _is_number(value: Any) -> bool:
    return type(value) in (int, float)


def _whole(least: int, bits: int) -> Kind:
    return Kind(
        f"a whole number from {least}, under 2^{bits}", lambda value: type(value) is int and least <= value < 2**bits
    )


_TEXT = Kind("text", lambda value: isinstance(value, str))
_FLAG = Kind("true or false", lambda value: isinstance(value, bool))
_OBJECT = Kind("an object", lambda value: isinstance(value, dict))
_LIST = Kind("a list", lambda value: isinstance(value, list))
_NUMBER = Kind("a number", lambda value: _is_number(value) or value in _NOT_FINITE)
_ERROR = Kind("0 or more", lambda value: float(value) >= 0)
_POSITIVE = Kind(
    f"a number from {_SMALLEST:g} to {_LARGEST:g}", lambda value: _is_number(value) and _SMALLEST <= value <= _LARGEST
)
_AMOUNT = Kind(f"0 or {_POSITIVE.description}", lambda value: _POSITIVE.accepts(value) or value == 0)
# Matplotlib can't plot an integer that NumPy can't hold.
_COUNT, _COUNT_FROM_1 = _whole(0, 63), _whole(1, 63)

# A shape is a Kind; a list of one shape, for a list of those; or a dict, for an object whose fields may be missing or
# null. There the key "*" stands for every field.
Shape = Kind | list["Shape"] | dict[str, "Shape"]

_FILE: Shape = {
    "machine_info": {
        "schema_version": _COUNT_FROM_1,
        **dict.fromkeys(("system", "release", "machine", "python_version"), _TEXT),
        "command": [_TEXT],
        "cpu": {"brand_raw": _TEXT, "count": _COUNT},
        "packages": {"*": _TEXT},
        "environment": {"*": _TEXT},
        "devices": [{"id": _TEXT, "integrated": _FLAG}],
        "planned_cases": _COUNT,
        "memory_bytes": _COUNT,
        "kernel_text": _TEXT,
        "cut_short": _FLAG,
    },
    "benchmarks": [{"extra_info": {"schema_version": _COUNT_FROM_1}}],
    "untimed": [{"extra_info": {"schema_version": _COUNT_FROM_1}}],
}
_DETAILS: Shape = {
    **dict.fromkeys(("implementation", "default_params", "tolerance", "compiler", "timer"), _TEXT),
    **dict.fromkeys(("kernel_file", "validate", "items", "limits_error", "no_estimate", "no_energy"), _TEXT),
    **dict.fromkeys(("flops_per_item", "bytes_per_item"), _AMOUNT),
    "clocks_mhz": {"*": _AMOUNT},
    **dict.fromkeys(("noisy", "tuned", "portable", "shared", "integrated", "busy", "own_draws"), _FLAG),
    **dict.fromkeys(("evicted_bytes", "slices"), _COUNT),
    "compiler_settings": [_TEXT],
    "build_options": [_TEXT],
    "throttled": [_TEXT],
    "native_functions": [_TEXT],
    "input": {"name": _TEXT, "sha256": _TEXT},
    "launch_shape": dict.fromkeys(("work_group_size", "items_per_thread", "vector_width"), _COUNT),
    "limits": dict.fromkeys(("copy_bytes_s", "fp32_flop_s", "fp64_flop_s"), _AMOUNT),
    "per_rank": [{"device_name": _TEXT, "timer": _TEXT}],
    "estimates": {"*": {"value": _NUMBER, "standard_error": _NUMBER}},
    "estimate_checks": {"made": [{"name": _TEXT, "expected": _NUMBER}]},
}
COLUMN_TYPES = {
    field.name: typing.get_args(field.type) or (field.type,)
    for field in dataclasses.fields(CaseResult)
    if field.name in COLUMNS
}
_COLUMNS: dict[str, Shape] = {
    **{name: {str: _TEXT, int: _COUNT, float: _NUMBER}[types[0]] for name, types in COLUMN_TYPES.items()},
    **dict.fromkeys(("size", "ranks"), _COUNT_FROM_1),
    "seed": _whole(0, 64),
    "status": Kind(f"one of {', '.join(_STATUSES)}", lambda value: value in _STATUSES),
}
_INTERVAL = ("kernel_ci_low_s", "kernel_median_s", "kernel_ci_high_s")
_NEEDED_IF_PASSED = (*_INTERVAL, "throughput", "end_to_end_s")
_IF_PASSED: Shape = {
    **dict.fromkeys(("compile_s", "upload_s", "download_s", "wall_s"), _AMOUNT),
    **dict.fromkeys(("share_of_limit", "energy_j_per_item", "scratch_share"), _AMOUNT),
    "max_abs_error": _ERROR,
}


def _check(value: Any, shape: Shape, name: str) -> None:
    kind = shape if isinstance(shape, Kind) else _LIST if isinstance(shape, list) else _OBJECT
    if not kind.accepts(value):
        found = "missing" if value is None else reprlib.repr(value)
        raise ValueError(f"{name} is {found}, and must be {kind.description}")
    if isinstance(shape, list):
        for position, item in enumerate(value):
            _check(item, shape[0], f"{name}[{position}]")
    elif isinstance(shape, dict):
        for key, item in value.items():
            if item is not None and (inner := shape.get(key, shape.get("*"))):
                _check(item, inner, f"{name}.{key}" if name else key)


def _check_verdict(fields: Mapping[str, Any], name: str) -> None:
    """What a case must say to have passed. One that draws its own numbers has no items to compare."""
    least, size = 0 if fields.get("own_draws") else 1, fields["size"]
    checked = Kind(f"from {least} to {size} in a case that passed", lambda value: least <= (value or 0) <= size)
    within = Kind("from 0 to 1 in a case that passed", lambda value: _is_number(value) and 0 <= value <= 1)
    _check(fields.get("checked"), checked, f"{name}.checked")
    _check(fields.get("error_ratio"), within, f"{name}.error_ratio")


def check_file(content: Mapping[str, Any]) -> None:
    """The machine's description, and enough of each entry to find its schema."""
    _check(content, _FILE, "")


def check_case(entry: Mapping[str, Any], name: str) -> None:
    """`name` is the entry's place in the file, such as `benchmarks[3]`."""
    _check(entry, {"stats": {"data": [_AMOUNT]}}, name)
    fields, name = entry["extra_info"], f"{name}.extra_info"
    for column, shape in _COLUMNS.items():
        if fields.get(column) is not None or type(None) not in COLUMN_TYPES[column]:
            _check(fields.get(column), shape, f"{name}.{column}")
    _check(fields, _DETAILS, name)
    if fields["status"] != "passed":
        return
    for column in _NEEDED_IF_PASSED:
        _check(fields.get(column), _POSITIVE, f"{name}.{column}")
    _check(fields, _IF_PASSED, name)
    _check_verdict(fields, name)
    if (times := [fields[column] for column in _INTERVAL]) != sorted(times):
        found = ", ".join(f"{column} {fields[column]}" for column in _INTERVAL)
        raise ValueError(f"{name} has a median outside its interval: {found}")
    if (samples := (entry.get("stats") or {}).get("data")) and not min(samples) <= times[1] <= max(samples):
        raise ValueError(f"{name}.kernel_median_s is {times[1]}, which isn't the median of its samples")
