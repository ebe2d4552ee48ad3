"""What compiling and checking a case have found, as its record's columns and fields."""

from typing import Any

from finbench.engine.executor import Executor
from finbench.engine.validation import Verdict
from finbench.jobs.case import Case, Outcome
from finbench.jobs.run.input_hash import input_hash
from finbench.records.info import CaseInfo, EstimateCheck, EstimateChecks, EstimateInfo
from finbench.records.result import DEPARTURES


def untimed_outcome(case: Case, executor: Executor, verdict: Verdict) -> Outcome:
    """The case's outcome without any measurement. One that has failed has no estimates."""
    context, build, implementation = executor.context, executor.program.build, executor.implementation
    estimates = {} if verdict.failure else verdict.estimates
    leading = next(iter(estimates.values()), None)
    columns: dict[str, Any] = {
        "input_hash": input_hash(case.problem),
        "kernel_hash": build.kernel_hash,
        "features": ";".join(feature.name for feature in build.features if not feature.is_native) or None,
        "threads": context.threads,
        "checked": verdict.checked,
        "max_abs_error": verdict.max_abs_error,
        "error_ratio": max(verdict.error_ratio, executor.allowance.worst_admitted),
        "rms_error": verdict.errors.rms,
        "mean_error": verdict.errors.mean,
        "estimate": leading and leading.value,
        "standard_error": leading and leading.standard_error,
    }
    checks = tuple(EstimateCheck(c.name, c.value, c.expected, c.tolerance) for c in verdict.checks.values())
    info = CaseInfo(
        compiler=build.compiler,
        build_options=build.options,
        compiler_settings=build.settings,
        blas=build.blas,
        native_functions=tuple(feature.name for feature in build.features if feature.is_native),
        launch_shape=build.shape.values if build.shape else {},
        tuned=case.shape is not None,
        work_share=1.0 if verdict.failure else verdict.work_share,
        own_draws=implementation.own_draws,
        own_grid=implementation.own_grid,
        certified=verdict.sample or None,
        estimates={name: EstimateInfo(each.value, each.standard_error) for name, each in estimates.items()},
        no_estimate=None if verdict.failure else verdict.no_estimate,
        estimate_checks=EstimateChecks(checks, verdict.left_out) if checks else None,
    )
    if not verdict.failure and (ratio := executor.allowance.worst_admitted):
        reason = f"Its largest error is {ratio:.3g} times the benchmark's tolerance."
        return Outcome("inexact", reason, columns, info=info)
    if not verdict.failure:
        relaxed = " ".join(reason for name, reason in DEPARTURES.items() if getattr(implementation, name))
        return Outcome("passed", relaxed or None, columns, info=info)
    if case.problem.rows:
        return Outcome("failed", verdict.failure_without_values, columns, info=info, private_reason=verdict.failure)
    return Outcome("failed", verdict.failure, columns, info=info)
