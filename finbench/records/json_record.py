"""The record's JSON form: a pytest-benchmark file, with finbench's fields in `extra_info` and `machine_info`."""

import json
import math
import platform
import statistics
from collections.abc import Sequence
from typing import Any

import numpy as np
import psutil
from msgspec import structs

from finbench.backends import driver_settings
from finbench.counts import format_count
from finbench.hardware.device import Device
from finbench.hardware.host import cpu_name, package_versions, usable_cores
from finbench.records.info import CpuInfo, MachineInfo, as_json
from finbench.records.privacy import public_case, public_machine
from finbench.records.result import COLUMNS, SCHEMA_VERSION, CaseResult, settings_beyond

# The release of pytest-benchmark whose file layout this is.
_LAYOUT_VERSION = "5.1.0"


def this_machine(devices: Sequence[Device] = (), **run: Any) -> MachineInfo:
    """This machine as a record describes it. `run` has the fields that belong to one run, such as its command."""
    machine = MachineInfo(
        schema_version=SCHEMA_VERSION,
        processor=cpu_name(),
        machine=platform.machine(),
        system=platform.system(),
        release=platform.release(),
        python_implementation=platform.python_implementation(),
        python_version=platform.python_version(),
        cpu=CpuInfo(cpu_name(), psutil.cpu_count(), usable_cores()),
        memory_bytes=psutil.virtual_memory().total,
        packages=package_versions(),
        environment=dict(driver_settings()),
        devices=tuple(device.facts() for device in devices),
        **run,
    )
    return public_machine(machine)


def machine_info(devices: Sequence[Device]) -> dict[str, Any]:
    """The `machine_info` of a file that pytest saves."""
    return dict(as_json(this_machine(devices)))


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


def group_of(case: CaseResult) -> str:
    """The title of the case's table in pytest-benchmark. Cases that differ only in their device share one."""
    words = [case.benchmark, case.precision, format_count(case.size), *settings_beyond(case, case.info.default_params)]
    if case.ranks > 1:
        words.append(f"{case.ranks}-ranks")
    return " ".join(words)


def extra_info(case: CaseResult) -> dict[str, Any]:
    """The case's columns and `info`. JSON has no infinity or NaN, so each is written as text that `float` reads."""
    public = public_case(case)
    columns = {name: getattr(public, name) for name in COLUMNS} | {"params": dict(sorted(public.settings.items()))}
    return dict(as_json(columns | structs.asdict(public.info), non_finite=lambda word: str(float(word))))


def _test_id(case: CaseResult) -> str:
    """What tells the case from others of its benchmark and parameters, in the form of a pytest id."""
    words = [case.device_id, case.precision, format_count(case.size)]
    if case.repeat > 1:
        words.append(f"run{case.repeat}")
    if case.ranks > 1:
        words.append(f"{case.ranks}-ranks")
    if case.implementation:
        words.append(case.implementation)
    if case.info.swept_threads:
        words.append(f"{case.info.swept_threads}-threads")
    if case.kernel_file:
        words.append(case.kernel_file)
    if case.status == "inexact":
        words.append(case.status)
    return "-".join(words)


def entry_text(case: CaseResult) -> bytes:
    """One case, as an element of `benchmarks` if it has samples, or else of `untimed`."""
    param = _test_id(case)
    entry: dict[str, Any] = {
        "group": group_of(case),
        "name": f"{case.benchmark}[{param}]",
        "fullname": f"finbench::{case.benchmark}[{param}-{case.params}]",
        "params": {name: getattr(case, name) for name in ("backend", "device_id", "precision", "size", "params")},
        "param": param,
        "extra_info": extra_info(case),
    }
    if case.samples_s:
        entry |= {"options": {"timer": case.info.timer, "warmup": True}, "stats": _stats(case.samples_s)}
    return json.dumps(entry, indent=1, allow_nan=False).encode()


def record_parts(started: str, machine: MachineInfo, timed: bytearray, untimed: bytearray) -> list[bytes | bytearray]:
    """The whole file, in pieces to write in order. `timed` and `untimed` are entries, joined by commas."""
    head = {"version": _LAYOUT_VERSION, "datetime": started, "commit_info": {}, "machine_info": as_json(machine)}
    opening = json.dumps(head, indent=1).removesuffix("\n}").encode()
    return [opening, b',\n "benchmarks": [', timed, b'],\n "untimed": [', untimed, b"]\n}\n"]
