"""A case's row: what was asked, what was measured, and the rates that follow."""

import contextlib
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from finbench.backends import BACKENDS
from finbench.backends.function import hash_of
from finbench.backends.source import kernel_text, option_settings, text_hash
from finbench.errors import InputError
from finbench.jobs.case import Case, Outcome
from finbench.modules import file_stamp
from finbench.records.benchmark_facts import has_declared_counts
from finbench.records.result import SCHEMA_VERSION, CaseResult
from finbench.records.statistics import TARGET_NOISE, summarise
from finbench.spec import ArrayFunction, Implementation, KernelText, NumbaKernels
from finbench.spec.parameters import format_params
from finbench.version import VERSION


def _timing_columns(case: Case, outcome: Outcome) -> dict[str, Any]:
    problem, benchmark = case.problem, case.problem.benchmark
    summary = summarise(outcome.samples_s)
    bandwidth = problem.size * problem.bytes_per_item / summary.median
    copy = outcome.details.get("limits", {}).get("copy_bytes_s")
    return {
        "samples": len(outcome.samples_s),
        "kernel_median_s": summary.median,
        "kernel_ci_low_s": summary.low,
        "kernel_ci_high_s": summary.high,
        "kernel_min_s": min(outcome.samples_s),
        "noise": summary.noise,
        "throughput": problem.size * benchmark.work_per_item(problem.params) / summary.median,
        "throughput_unit": f"{benchmark.work_unit or benchmark.items}/s",
        "bandwidth_bytes_s": bandwidth,
        "share_of_limit": bandwidth / copy if copy and benchmark.memory_bound else None,
    }


def _kernel_source(case: Case) -> str:
    if case.edited_text or case.device.backend not in BACKENDS:
        return "file"
    return (
        "plugin" if case.problem.benchmark.is_plugin or case.implementation_name != Implementation.name else "builtin"
    )


def _operations(case: Case) -> dict[str, float]:
    problem = case.problem
    is_counted = has_declared_counts(_kernel_source(case), case.implementation_name, case.device.backend)
    if not is_counted or not (flops := problem.benchmark.flops_per_item(problem)):
        return {}
    moved = problem.bytes_per_item + problem.benchmark.scratch_bytes_per_item(problem)
    return {"flops_per_item": float(flops), "bytes_per_item": float(moved)}


def _source_hash(case: Case) -> str | None:
    """The hash that a case's code has once it is compiled, for a case that never got so far."""
    implementation, problem = case.implementation, case.problem
    if case.edited_text:
        return text_hash(case.edited_text)
    with contextlib.suppress(InputError, OSError):
        if isinstance(implementation, KernelText):
            language = BACKENDS[case.device.backend].language
            return text_hash(kernel_text(problem.benchmark, implementation, language, problem.precision))
        if isinstance(implementation, ArrayFunction):
            return hash_of(implementation)
        if isinstance(implementation, NumbaKernels) and isinstance(implementation.source, Path):
            return file_stamp(implementation.source)
    return None


def _description(case: Case) -> dict[str, Any]:
    """What a reader needs to know of the benchmark, which may not be installed where the record is read."""
    benchmark = case.problem.benchmark
    return {
        "implementation": case.implementation_name,
        "items": benchmark.items,
        "work_unit": benchmark.work_unit or benchmark.items,
        "default_params": format_params(benchmark.defaults),
        "tolerance": benchmark.tolerance_text.get(case.problem.precision, ""),
        "estimates": {},
        **_operations(case),
    }


def make_row(run_id: str, label: str, case: Case, outcome: Outcome) -> CaseResult:
    problem, device = case.problem, case.device
    timing = _timing_columns(case, outcome) if outcome.samples_s else {}
    noisy = {"noisy": timing["noise"] > TARGET_NOISE} if timing else {}
    source: dict[str, Any] = {"input": dict(problem.rows.record)} if problem.rows else {}
    source |= {"kernel_file": case.kernel_file} if case.kernel_file else {}
    # A case that doesn't compile has no settings of its own, and they may be why.
    source |= {"compiler_settings": list(option_settings(case.build_options))} if case.build_options else {}
    columns = {"kernel_hash": _source_hash(case), **outcome.columns} if outcome.status == "error" else outcome.columns
    return CaseResult(
        schema_version=SCHEMA_VERSION,
        run_id=run_id,
        timestamp=datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ"),
        label=label or None,
        finbench_version=VERSION,
        benchmark=problem.benchmark.name,
        precision=problem.precision,
        size=problem.size,
        params=format_params(problem.params),
        seed=problem.seed,
        kernel_source=_kernel_source(case),
        repeat=case.repeat,
        backend=device.backend,
        device_id=device.id,
        device_name=device.name,
        device_type=device.type,
        vendor=device.vendor or None,
        platform=device.platform,
        driver=device.driver,
        status=outcome.status,
        reason=outcome.private_reason or outcome.reason,
        public_reason=outcome.reason if outcome.private_reason else None,
        samples_s=outcome.samples_s,
        details={
            "validate": case.validate,
            "integrated": device.integrated,
            "portable": device.portable,
            **_description(case),
            **source,
            **noisy,
            **outcome.details,
        },
        **columns,
        **timing,
    )
