"""The record's JSON form: a pytest-benchmark file, with finbench's fields in `extra_info` and `machine_info`."""

import math
import platform
import statistics
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import psutil

from finbench.backends import driver_settings
from finbench.counts import format_count
from finbench.hardware.device import Device
from finbench.hardware.host import cpu_name, package_versions, usable_cores
from finbench.records.privacy import public_case, public_command, public_facts, public_variables
from finbench.records.result import COLUMNS, SCHEMA_VERSION, CaseResult

# The release of pytest-benchmark whose file layout this is.
_LAYOUT_VERSION = "5.1.0"


def machine_info(devices: Sequence[Device]) -> dict[str, Any]:
    return {
        # pytest-benchmark puts the host's name here.
        "node": "",
        "processor": cpu_name(),
        "machine": platform.machine(),
        "system": platform.system(),
        "release": platform.release(),
        "python_implementation": platform.python_implementation(),
        "python_version": platform.python_version(),
        "cpu": {"brand_raw": cpu_name(), "count": psutil.cpu_count(), "usable": usable_cores()},
        "memory_bytes": psutil.virtual_memory().total,
        "packages": package_versions(),
        "environment": public_variables(dict(driver_settings())),
        "devices": [public_facts(device.facts()) for device in devices],
    }


def _stats(samples: Sequence[float]) -> dict[str, Any]:
    mean, deviation = statistics.fmean(samples), statistics.stdev(samples)
    q1, median, q3 = np.quantile(samples, (0.25, 0.5, 0.75), method="hazen").tolist()
    inside = [sample for sample in samples if q1 - 1.5 * (q3 - q1) <= sample <= q3 + 1.5 * (q3 - q1)]
    far_from_mean = sum(abs(sample - mean) > deviation for sample in samples)
    return {
        "min": min(samples),
        "max": max(samples),
        "mean": mean,
        "stddev": deviation,
        "rounds": len(samples),
        "median": median,
        "iqr": q3 - q1,
        "q1": q1,
        "q3": q3,
        "iqr_outliers": len(samples) - len(inside),
        "stddev_outliers": far_from_mean,
        "outliers": f"{far_from_mean};{len(samples) - len(inside)}",
        "ld15iqr": min(inside),
        "hd15iqr": max(inside),
        "ops": 1 / mean,
        "total": math.fsum(samples),
        "data": samples,
        "iterations": 1,
    }


def _strict(value: Any) -> Any:
    """JSON has no infinity, which is a NaN's error. It is written as text that `float` reads."""
    if isinstance(value, Mapping):
        return {key: _strict(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_strict(item) for item in value]
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value


def group_of(case: CaseResult) -> str:
    """Cases that differ only in their device share a table."""
    defaults = str(case.details.get("default_params", "")).split(";")
    changed = (setting for setting in case.params.split(";") if setting not in defaults)
    return " ".join(
        [case.benchmark, case.precision, format_count(case.size), *changed, *[f"{case.ranks}-ranks"] * (case.ranks > 1)]
    )


def extra_info(case: CaseResult) -> dict[str, Any]:
    public = public_case(case)
    fields = {**{name: getattr(public, name) for name in COLUMNS}, **public.details}
    return {name: _strict(value) for name, value in fields.items()}


def entry_of(case: CaseResult) -> dict[str, Any]:
    """One case, as an element of `benchmarks` if it has samples, or else of `untimed`."""
    param = f"{case.device_id}-{case.precision}-{format_count(case.size)}" + (f"-run{case.repeat}" * (case.repeat > 1))
    param += f"-{case.ranks}-ranks" * (case.ranks > 1) + f"-{case.implementation}" * bool(case.implementation)
    param += f"-{threads}-threads" if (threads := case.details.get("swept_threads")) else ""
    entry: dict[str, Any] = {
        "group": group_of(case),
        "name": f"{case.benchmark}[{param}]",
        "fullname": f"finbench::{case.benchmark}[{param}-{case.params}]",
        "params": {name: getattr(case, name) for name in ("backend", "device_id", "precision", "size", "params")},
        "param": param,
        "extra_info": extra_info(case),
    }
    if case.samples_s:
        entry |= {"options": {"timer": case.details["timer"], "warmup": True}, "stats": _stats(case.samples_s)}
    return entry


def head_fields(run_id: str, started: str, command: Sequence[str] | None, devices: Sequence[Device]) -> dict[str, Any]:
    public = command and public_command(command)
    return {
        "version": _LAYOUT_VERSION,
        "datetime": started,
        "commit_info": {},
        "machine_info": {"schema_version": SCHEMA_VERSION, "run_id": run_id, "command": public} | machine_info(devices),
    }
