"""Running one case in this process: compile, then for each chunk make inputs, time and verify."""

import contextlib
import dataclasses
import functools
import statistics
from collections.abc import Iterable
from typing import Any

from finbench.backends import open_device
from finbench.backends.function import PricerContext
from finbench.counts import ceil_div
from finbench.engine import chunks
from finbench.engine.audit import FEWEST_ROUNDS, ROUNDS_TO_REPEAT, audit
from finbench.engine.communicator import ALONE, Communicator
from finbench.engine.energy import measure_cpu_energy, measure_gpu_energy
from finbench.engine.executor import Executor
from finbench.engine.limits import limits_of
from finbench.engine.timing import Timing
from finbench.engine.validation import Verdict
from finbench.errors import DeviceError, InputError
from finbench.isolation.serve import ask_parent, report_progress
from finbench.jobs.case import Case, Outcome
from finbench.jobs.run.input_hash import input_hash
from finbench.jobs.run.item_file import ItemFile
from finbench.records.result import DEPARTURES


def _spans(executor: Executor, case: Case, ranks: Communicator) -> Iterable[tuple[int, int]]:
    """Each chunk's start and length. Ranks sample together, so all take as many chunks as the neediest."""
    first, count = case.span or (0, case.problem.size)
    most = executor.most_items(count)
    if not case.span:
        return chunks.cut(count, most, executor.program.tile)
    needed, counts = zip(*ranks.exchange((ceil_div(count, most), count)), strict=True)
    return chunks.even_parts(first, count, min(max(needed), *counts))


def measure(case: Case, pricer: PricerContext | None = None) -> Outcome:
    """A wrong answer is an outcome. Any other trouble is an exception."""
    outcome = _measure_once(case, pricer)
    # A time that can't be had again is no time to report, whether the machine has slowed or the code has.
    if _is_in_doubt(outcome):
        outcome = _measure_once(case, pricer, ROUNDS_TO_REPEAT)
    return _timed_on_new_inputs(outcome) if _is_in_doubt(outcome) else outcome


def _is_in_doubt(outcome: Outcome) -> bool:
    return bool(outcome.details.get("audit", {}).get("in_doubt"))


def _timed_on_new_inputs(outcome: Outcome) -> Outcome:
    """The audit timed the last chunk, which stands for the others. No trip can be shorter than its kernels."""
    times = outcome.details["audit"]
    scale = statistics.median(outcome.samples_s) / times["reported_s"]
    samples = tuple(scale * seconds for seconds in times["new_s"][:ROUNDS_TO_REPEAT])
    trip_s = max(outcome.columns["end_to_end_s"], statistics.median(samples))
    return dataclasses.replace(outcome, samples_s=samples, columns={**outcome.columns, "end_to_end_s": trip_s})


def _measure_once(case: Case, pricer: PricerContext | None, fewest_rounds: int = FEWEST_ROUNDS) -> Outcome:
    with case.executor(pricer) as executor:
        if not case.output:
            return _measure(case, executor, None, fewest_rounds)
        if executor.implementation.estimates_only:
            raise InputError(f"{case.implementation_name} gives only estimates, so it has nothing for --output.")
        with contextlib.closing(ItemFile(*case.output, case.problem)) as writer:
            outcome = _measure(case, executor, writer, fewest_rounds)
    return dataclasses.replace(outcome, output_error=writer.error)


def measure_limits(case: Case) -> dict[str, float]:
    return limits_of(open_device(case.device, case.threads))


def _energy_details(executor: Executor) -> dict[str, Any]:
    context = executor.context
    measure_energy = measure_cpu_energy if context.device.type == "cpu" else measure_gpu_energy
    if energy := measure_energy(functools.partial(executor.start, not executor.is_built_in), context.sensors.energy_j):
        return {"energy": {**dataclasses.asdict(energy), "meter": context.sensors.meter}}
    return {"no_energy": context.sensors.why_no_energy() or context.sensors.why_no_reading()}


def _measure(case: Case, executor: Executor, writer: ItemFile | None, fewest_rounds: int) -> Outcome:
    problem, context, build = case.problem, executor.context, executor.program.build
    first, count = case.span or (0, problem.size)
    ranks = Communicator(ask_parent) if case.span else ALONE
    compile_s = executor.compile_seconds() - context.late_compile_s
    details: dict[str, Any] = {
        "compiler": build.compiler,
        "build_options": list(build.options),
        "compiler_settings": list(build.settings),
        "launch_shape": build.shape and build.shape.values,
        "native_functions": [feature.name for feature in build.features if feature.is_native],
        "tuned": case.shape is not None,
        "timer": context.stopwatch.timer,
        "evicted_bytes": context.stopwatch.evicted_bytes,
        "chunks": 0,
    }
    departures = [name for name in DEPARTURES if getattr(executor.implementation, name)]
    details |= dict.fromkeys(departures, True)
    timing, verdict, joules_per_item, scratch_share = Timing(executor, ranks), Verdict(), None, 1.0
    for start, length in _spans(executor, case, ranks):

        def enter(stage: str, share_of_chunk: float, start: int = start, length: int = length) -> None:
            report_progress(stage, (start - first + share_of_chunk * length) / count)

        details["chunks"] += 1
        enter("making inputs", 0)
        executor.load(start, length)
        scratch_share = min(scratch_share, chunks.scratch_share(executor.implementation, executor.launch))
        enter("timing", 0.2)
        timing.add_chunk()
        if start == first:
            details |= {"chunk_items": length, "slices": executor.slices, "clocks_mhz": context.sensors.clocks_mhz()}
        enter("validating", 0.6)
        if executor.is_built_in and not problem.benchmark.splittable and not case.energy:
            executor.drop_scratch()
        if (verdict := executor.verify(verdict, start + length == first + count, ranks)).failure:
            break
        if writer:
            enter("writing", 0.8)
            writer.write({**executor.inputs, **executor.outputs})
        if start == first and case.energy:
            enter("measuring energy", 0.9)
            details |= _energy_details(executor)
            if "energy" in details:
                joules_per_item = details["energy"]["launch_j"] / length
    compile_s += context.late_compile_s
    if not verdict.failure and not executor.is_built_in:
        report_progress("checking on new inputs", 1)
        audited = audit(executor, timing.chunk_median_s, case.validate, fewest_rounds)
        if not (verdict := verdict + audited.verdict).failure:
            details["audit"] = {**audited.record, "in_doubt": any(ranks.exchange(audited.rounds.is_in_doubt))}

    columns: dict[str, Any] = {
        "input_hash": input_hash(problem),
        "kernel_hash": build.kernel_hash,
        "features": ";".join(feature.name for feature in build.features if not feature.is_native) or None,
        "threads": context.threads,
        "checked": verdict.checked,
        "max_abs_error": verdict.max_abs_error,
        "error_ratio": verdict.error_ratio,
        "scratch_share": scratch_share,
    }
    if verdict.sample:
        details["certified"] = verdict.sample
    if verdict.checks:
        made = [dataclasses.asdict(check) for check in verdict.checks.values()]
        details["estimate_checks"] = {"made": made, "closed_form_left_out": verdict.left_out}
    if verdict.failure and problem.rows:
        reason = verdict.failure_without_values
        return Outcome("failed", reason, columns, details=details, private_reason=verdict.failure)
    if verdict.failure:
        return Outcome("failed", verdict.failure, columns, details=details)
    if (least_s := min(timing.samples_s)) <= 0:
        raise DeviceError(f"The answers are right, but the {context.stopwatch.timer} timed a launch at {least_s} s.")
    details["estimates"] = {name: dataclasses.asdict(estimate) for name, estimate in verdict.estimates.items()}
    if verdict.no_estimate:
        details["no_estimate"] = verdict.no_estimate
    if leading := next(iter(verdict.estimates.values()), None):
        columns |= {"estimate": leading.value, "standard_error": leading.standard_error}
    details["throttled"] = sorted(timing.throttles)
    details |= {"busy": timing.load.is_busy, "other_load": round(timing.load.share, 3)}
    columns |= {"compile_s": compile_s, "energy_j_per_item": joules_per_item, **timing.transfers}
    return Outcome(
        "passed", " ".join(DEPARTURES[name] for name in departures) or None, columns, tuple(timing.samples_s), details
    )
