"""Rows and records with chosen times, for the tests of what reads them."""

import dataclasses
import json
from pathlib import Path

import msgspec

from finbench.jobs.case import Case, Outcome
from finbench.jobs.run.rows import make_row
from finbench.records.info import CaseInfo
from finbench.records.store import Store, new_run_id
from finbench.records.suite import newest_suite, reference_records
from finbench.reporting import report
from finbench.reporting.drawing import Picture
from support import gpu, problem

GPU = gpu("cuda:0", "Big GPU")
CPU = gpu("numba", "Some CPU", type="cpu")


# What finbench 0.1.0 shipped as its results.
SUITE_2_RECORDS = Path(__file__).parent / "records/suite-2"


def row(seconds=1e-3, device=GPU, name="black-scholes", status="passed", label="", transfers=0.0, fields=(), **case):
    made = problem(name, **case)
    columns = {
        "checked": min(made.size, 1000),
        "max_abs_error": 1e-5,
        "error_ratio": 0.2,
        "upload_s": transfers,
        "download_s": 0.0,
    }
    columns |= {"end_to_end_s": seconds + transfers, "threads": 8 if device.type == "cpu" else None}
    samples = tuple(seconds * (1 + n / 1000) for n in range(-5, 6))
    outcome = Outcome("passed", None, columns, samples, CaseInfo(timer="device events"))
    outcome = outcome if status == "passed" else Outcome(status, "It went wrong.")
    return dataclasses.replace(make_row(new_run_id(), label, Case(made, device), outcome), **dict(fields))


def with_info(case, **fields):
    """The case with these fields of its `info` changed. They are given as JSON would hold them."""
    return dataclasses.replace(case, info=msgspec.convert(case.details | fields, CaseInfo))


def inexact(case):
    return dataclasses.replace(with_info(case, tolerance_factor=100), status="inexact", error_ratio=20.0)


def suite_rows(slowdown=lambda name: 1, device=GPU, precision="fp32"):
    """The whole suite, with each time so many times the reference's."""
    return [
        row(
            slowdown(name) * case.reference[precision]["time_s"],
            device,
            name,
            transfers=slowdown(name)
            * (case.reference[precision]["end_to_end_s"] - case.reference[precision]["time_s"]),
            size=case.size,
            precision=precision,
        )
        for name, case in newest_suite().cases.items()
    ]


def reference_runs(benchmark, precision):
    (record,) = (each for each in reference_records() if each.path.name == "h100.json.gz")
    wanted = ("cuda", benchmark, precision)
    return [case for case in record.cases if (case.backend, case.benchmark, case.precision) == wanted]


def saved(folder, *cases, command=None):
    store = Store(folder, None, command)
    store.save(cases, [GPU])
    store.flush()
    return store.record


def as_schema_1(path, *dropped):
    """A saved record's JSON as an earlier release would have stored it, without the `dropped` fields."""
    content = json.loads(path.read_text(encoding="utf-8"))
    for entry in (*content["benchmarks"], *content["untimed"]):
        fields = entry["extra_info"]
        fields["schema_version"] = content["machine_info"]["schema_version"] = 1
        for key in ("params", "default_params"):
            fields[key] = ";".join(f"{name}={value}" for name, value in fields[key].items())
        for name in dropped:
            del fields[name]
    return content


def undrawn(monkeypatch):
    """Have a report make its figures, but not save them, which is the slow part."""
    monkeypatch.setattr(report, "render", lambda figure, name, caption: Picture(name, caption, b"", b"", False))
