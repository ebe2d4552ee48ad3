"""A case's row: what was asked, what was measured, and the rates that follow."""

from datetime import UTC, datetime
from typing import Any

from finbench.benchmarks.parameters import format_params
from finbench.harness.case import Case, Outcome
from finbench.records.result import SCHEMA_VERSION, CaseResult
from finbench.records.statistics import TARGET_NOISE, summarise
from finbench.version import VERSION


def _timing_columns(case: Case, outcome: Outcome) -> dict[str, Any]:
    problem, benchmark = case.problem, case.problem.benchmark
    summary = summarise(outcome.samples_s)
    bandwidth = problem.size * benchmark.bytes_per_item(problem.precision) / summary.median
    copy = outcome.details.get("limits", {}).get("copy_bytes_s")
    return {
        "samples": len(outcome.samples_s),
        "kernel_median_s": summary.median,
        "kernel_ci_low_s": summary.low,
        "kernel_ci_high_s": summary.high,
        "kernel_min_s": min(outcome.samples_s),
        "noise": summary.noise,
        "throughput": problem.size * benchmark.work_per_item(problem.params) / summary.median,
        "throughput_unit": f"{benchmark.work_unit}/s",
        "bandwidth_bytes_s": bandwidth,
        "share_of_limit": bandwidth / copy if copy and benchmark.memory_bound else None,
    }


def make_row(run_id: str, label: str, case: Case, outcome: Outcome) -> CaseResult:
    problem, device = case.problem, case.device
    timing = _timing_columns(case, outcome) if outcome.samples_s else {}
    noisy = {"noisy": timing["noise"] > TARGET_NOISE} if timing else {}
    source = {"input": dict(problem.rows.record)} if problem.rows else {}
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
        kernel_source="file" if case.edited_text or device.backend == "python" else "builtin",
        repeat=case.repeat,
        backend=device.backend,
        device_id=device.id,
        device_name=device.name,
        device_type=device.type,
        vendor=device.vendor or None,
        platform=device.platform,
        driver=device.driver,
        status=outcome.status,
        reason=outcome.reason,
        samples_s=outcome.samples_s,
        details={"validate": case.validate, **source, **noisy, **outcome.details},
        **outcome.columns,
        **timing,
    )
