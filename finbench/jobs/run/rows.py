"""A case's row: what was asked, what was measured, and the rates that follow."""

from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import msgspec

from finbench.backends.hashes import source_hash
from finbench.backends.source import option_settings
from finbench.hardware.device import PortLibrary
from finbench.jobs.case import Case, Outcome
from finbench.records.info import CaseInfo, InputFile
from finbench.records.operation_counts import has_declared_counts
from finbench.records.result import SCHEMA_VERSION, CaseResult
from finbench.records.statistics import TARGET_NOISE, summarise
from finbench.spec.parameters import Params, format_value
from finbench.version import VERSION


def _as_text(params: Params) -> dict[str, str]:
    return {name: format_value(params[name]) for name in sorted(params)}


def _timing_columns(case: Case, outcome: Outcome, info: CaseInfo) -> dict[str, Any]:
    problem, benchmark = case.problem, case.problem.benchmark
    summary = summarise(outcome.samples_s)
    bandwidth = problem.size * problem.bytes_per_item / summary.median
    copy = info.limits.copy_bytes_s if info.limits else None
    return {
        "samples": len(outcome.samples_s),
        "kernel_median_s": summary.median,
        "kernel_ci_low_s": summary.low,
        "kernel_ci_high_s": summary.high,
        "kernel_min_s": min(outcome.samples_s),
        "noise": summary.noise,
        "throughput": problem.size * benchmark.work_per_item(problem.params) * info.work_share / summary.median,
        "throughput_unit": f"{benchmark.work_unit or benchmark.items}/s",
        "bandwidth_bytes_s": bandwidth,
        "share_of_limit": bandwidth / copy if copy and benchmark.memory_bound else None,
    }


def _operation_counts(case: Case, work_share: float) -> tuple[float | None, float | None]:
    """Flops and bytes for each item, if the benchmark declares them and its own kernels ran."""
    problem = case.problem
    is_counted = has_declared_counts(case.kernel_source, case.implementation_name, case.device.backend)
    if not is_counted or not (flops := problem.benchmark.flops_per_item(problem) * work_share):
        return None, None
    return float(flops), float(problem.bytes_per_item + problem.benchmark.scratch_bytes_per_item(problem)) or None


def _described(info: CaseInfo, case: Case) -> CaseInfo:
    """`info` with what was known before the case ran: what was asked for, and the benchmark's description."""
    problem, benchmark = case.problem, case.problem.benchmark
    flops, moved = _operation_counts(case, info.work_share)
    if info.compiler_settings is None and case.build_options:
        # Code that didn't compile reports no settings, and these options may be why it didn't.
        info = msgspec.structs.replace(info, compiler_settings=tuple(option_settings(case.build_options)))
    if info.compiler is None and (built := case.device.compiler or case.device.port):
        info = msgspec.structs.replace(info, compiler=built.compiler if isinstance(built, PortLibrary) else str(built))
    return msgspec.structs.replace(
        info,
        compiler_command=case.device.compiler.command if case.device.compiler else None,
        port_file=Path(port.path).name if (port := case.device.port) else None,
        port_only=dict(port.only) if port and port.only else None,
        validate=case.measuring.validate,
        tolerance_factor=float(case.measuring.tolerance),
        implementation=case.implementation_name,
        portable=case.device.portable,
        kernel_file=case.kernel_file,
        refused=case.refusal is not None,
        input=InputFile(**problem.rows.record) if problem.rows else None,
        items=benchmark.items,
        work_unit=benchmark.work_unit or benchmark.items,
        default_params=_as_text(benchmark.defaults),
        tolerance=benchmark.tolerance_text.get(problem.precision, ""),
        flops_per_item=flops,
        bytes_per_item=moved,
        integrated=case.device.integrated,
    )


def make_row(run_id: str, label: str, case: Case, outcome: Outcome) -> CaseResult:
    problem, device = case.problem, case.device
    columns, info = dict(outcome.columns), _described(outcome.info, case)
    timing = _timing_columns(case, outcome, info) if outcome.samples_s else {}
    if info.end_to_end_samples_s:
        trips = summarise(info.end_to_end_samples_s)
        info = msgspec.structs.replace(info, end_to_end_interval_s=(trips.low, trips.high))
    if outcome.status == "error" and not case.refusal:
        columns.setdefault("kernel_hash", source_hash(problem, case.implementation, device))
    return CaseResult(
        schema_version=SCHEMA_VERSION,
        run_id=run_id,
        timestamp=datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ"),
        label=label or None,
        finbench_version=VERSION,
        benchmark=problem.benchmark.name,
        precision=problem.precision,
        size=problem.size,
        settings=_as_text(problem.params),
        seed=problem.seed,
        kernel_source=case.kernel_source,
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
        info=msgspec.structs.replace(info, noisy=bool(timing and timing["noise"] > TARGET_NOISE)),
        **columns,
        **timing,
    )
