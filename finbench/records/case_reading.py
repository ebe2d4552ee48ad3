"""One entry of a record as a `CaseResult`. A case whose figures are impossible is refused with a ValueError."""

import dataclasses
from collections.abc import Iterator
from typing import Any

import msgspec

from finbench.records.decoding import bad_field, decode
from finbench.records.info import LARGEST, LAUNCH_AXES, SMALLEST, CaseInfo, MachineInfo, Positive, Whole
from finbench.records.migration import migrate
from finbench.records.result import COLUMNS, CaseResult

_STATUSES = ("passed", "inexact", "failed", "skipped", "error")
_INTERVAL = ("kernel_ci_low_s", "kernel_median_s", "kernel_ci_high_s")
# In a case that was timed.
_POSITIVE = (*_INTERVAL, "throughput", "end_to_end_s")
_POSITIVE_OR_ZERO = (
    *("compile_s", "upload_s", "download_s", "wall_s"),
    *("share_of_limit", "energy_j_per_item", "scratch_share"),
    *("sustained_s", "latency_p50_s", "latency_p99_s", "latency_p999_s"),
)
# JSON has no infinity or NaN, so in these fields the strings stand for them.
_NUMBERS = {"value", "expected", "tolerance"} | {
    column.name for column in dataclasses.fields(CaseResult) if column.type == float | None
}


class _Stats(msgspec.Struct):
    data: tuple[Positive, ...] = ()


def _with_non_finite(value: Any, key: str = "") -> Any:
    if isinstance(value, dict) and key not in ("params", "default_params"):
        return {name: _with_non_finite(item, name) for name, item in value.items()}
    if isinstance(value, list):
        return [_with_non_finite(item) for item in value]
    return float(value) if key in _NUMBERS and value in ("inf", "-inf", "nan") else value


def _rules(case: CaseResult) -> Iterator[tuple[str, bool, str]]:
    """What the types can't say: a column, whether it is sound, and what it must be."""
    yield "status", case.status in _STATUSES, f"one of {', '.join(_STATUSES)}"
    yield "seed", 0 <= case.seed < 2**64, "a whole number from 0, under 2^64"
    if not case.is_timed:
        return
    in_range = f"a number from {SMALLEST:g} to {LARGEST:g}"
    for name in _POSITIVE:
        yield name, SMALLEST <= (getattr(case, name) or 0) <= LARGEST, in_range
    for name in _POSITIVE_OR_ZERO:
        yield name, SMALLEST <= (getattr(case, name) or 1) <= LARGEST, f"0 or {in_range}"
    for name in ("max_abs_error", "rms_error"):
        yield name, (getattr(case, name) or 0) >= 0, "0 or more"
    # Code that draws its own random numbers has no items to compare.
    least = 0 if case.info.own_draws else 1
    yield "checked", least <= (case.checked or 0) <= case.size, f"from {least} to {case.size} in a case that passed"
    if case.status == "inexact":
        most = case.info.tolerance_factor
        yield "error_ratio", 1 < (case.error_ratio or 0) <= most, f"over 1, and at most {most:g}, in an inexact case"
        return
    is_within_tolerance = case.error_ratio is not None and 0 <= case.error_ratio <= 1
    yield "error_ratio", is_within_tolerance, "from 0 to 1 in a case that passed"


def _check(case: CaseResult, place: str) -> None:
    for name, is_sound, expected in _rules(case):
        if not is_sound:
            raise bad_field(f"{place}.{name}", getattr(case, name), f", and must be {expected}")
    for axis in LAUNCH_AXES:
        decode(case.info.launch_shape.get(axis, 0), Whole, f"{place}.launch_shape.{axis}")
    if not case.is_timed:
        return
    low, median, high = (getattr(case, name) for name in _INTERVAL)
    if not low <= median <= high:
        found = ", ".join(f"{name} {getattr(case, name)}" for name in _INTERVAL)
        raise ValueError(f"{place} has a median outside its interval: {found}")
    if case.samples_s and not min(case.samples_s) <= median <= max(case.samples_s):
        raise ValueError(f"{place}.kernel_median_s is {median}, which isn't the median of its samples")


def read_case(extra_info: dict[str, Any], stats: object, machine: MachineInfo, entry: str) -> CaseResult:
    """`entry` is its place in the file, such as `benchmarks[3]`."""
    place = f"{entry}.extra_info"
    fields = migrate(_with_non_finite(extra_info), machine, place)
    columns = {name: fields[name] for name in COLUMNS if name in fields and name not in ("params", "kernel_file")}
    case = dataclasses.replace(
        decode(columns, CaseResult, place),
        settings=decode(fields.get("params"), dict[str, str], f"{place}.params"),
        samples_s=decode(stats, _Stats, f"{entry}.stats").data,
        info=decode(fields, CaseInfo, place),
        host=machine.cpu.brand_raw,
    )
    _check(case, place)
    return case
