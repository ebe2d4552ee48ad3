"""Running one case in this process: compile, then for each chunk make inputs, time and validate."""

import contextlib
import dataclasses
import hashlib
from collections.abc import Generator, Iterable
from typing import Any

from finbench.backends import open_backend
from finbench.backends.base import Backend, Kernel
from finbench.benchmarks.base import Problem
from finbench.benchmarks.parameters import format_params
from finbench.errors import DeviceError
from finbench.hardware.nvml import Sensors
from finbench.harness import chunks, estimate
from finbench.harness.case import Case, Outcome
from finbench.harness.energy import measure_energy
from finbench.harness.item_file import ItemFile
from finbench.harness.limits import is_worth_measuring, limits_of
from finbench.harness.preparing import chunk_items, compile_case
from finbench.harness.stopwatch import stopwatch_for
from finbench.harness.team import ALONE, Team
from finbench.harness.timing import Timing
from finbench.harness.validation import Verdict, validate_chunk
from finbench.harness.workspace import Workspace
from finbench.isolation.serve import ask_parent, report_progress

_HASHED_ITEMS = 1024


def input_hash(problem: Problem) -> str:
    """Of the user's file; or of all that the inputs depend on, and the first items, which show a changed dataset."""
    if problem.rows:
        return str(problem.rows.record["sha256"])[:16]
    benchmark = problem.benchmark
    recipe = (benchmark.name, problem.precision, problem.size, format_params(problem.params), problem.seed)
    digest = hashlib.sha256(repr(recipe).encode())
    made = benchmark.generate(problem, 0, min(problem.size, _HASHED_ITEMS))
    for column in benchmark.inputs:
        digest.update(made[column.name].astype(column.dtype(problem.precision).newbyteorder("<")).tobytes())
    return digest.hexdigest()[:16]


def _workspaces(
    backend: Backend, kernel: Kernel, problem: Problem, spans: Iterable[tuple[int, int]]
) -> Generator[tuple[int, Workspace], None, None]:
    """Each chunk's start and buffers. Chunks of one length share their buffers."""
    with contextlib.ExitStack() as stack:
        workspace = None
        for start, count in spans:
            if workspace is None or workspace.count != count:
                stack.close()
                workspace = stack.enter_context(Workspace(backend, kernel, problem, count))
            yield start, workspace


def _unseen_fault(case: Case, workspace: Workspace, sampled: bool, trip_agrees: bool) -> str | None:
    """What comparing answers can miss. This spoils the workspace's contents."""
    if case.edited_text and (altered := workspace.altered_inputs()):
        return f"The kernel wrote to its inputs ({', '.join(altered)}), so a launch could reuse an earlier one's work."
    if not trip_agrees and not case.edited_text:
        return "With transfers and kernels overlapped, the outputs differ from those of one launch."
    if not trip_agrees:
        # An edited kernel's rounding may differ from one launch to the next.
        workspace.round_trip(poisoned=True)
        verdict = validate_chunk(case.problem, workspace.start, workspace.inputs, workspace.outputs, case.validate)
        if verdict.failure:
            return f"With transfers and kernels overlapped, {verdict.failure}"
    if sampled and not workspace.reads_back_faithfully():
        return "The device changes data as it is read back: a known pattern came back altered."
    return None


class _Progress:
    """Reports the stage, and a rough share of the case that is done."""

    def __init__(self, first: int, count: int) -> None:
        self._first, self._count = first, count
        self._state = ("starting", 0.0)

    def enter(self, stage: str, item_reached: float) -> None:
        self._state = (stage, (item_reached - self._first) / self._count)
        self.tick()

    def tick(self) -> None:
        report_progress(*self._state)


def _spans(backend: Backend, kernel: Kernel, case: Case, team: Team) -> Iterable[tuple[int, int]]:
    """Each chunk's start and length. Ranks sample together, so all take as many chunks as the neediest."""
    first, count = case.span or (0, case.problem.size)
    most = chunk_items(backend, kernel, case.problem, count, case.crowd)
    if not case.span:
        return chunks.cut(count, most, kernel.tile)
    needed, counts = zip(*team.exchange((-(-count // most), count)), strict=True)
    return chunks.even_parts(first, count, min(max(needed), *counts))


def measure(case: Case, backend: Backend | None = None) -> Outcome:
    """A wrong answer is an outcome. Any other trouble is an exception."""
    report_progress("opening the device", 0)
    backend = backend or open_backend(case.device, case.threads)
    if not case.output:
        return _measure(case, backend, None)
    with contextlib.closing(ItemFile(*case.output, case.problem.benchmark)) as writer:
        outcome = _measure(case, backend, writer)
    return dataclasses.replace(outcome, output_error=writer.error)


def _measure(case: Case, backend: Backend, writer: ItemFile | None) -> Outcome:
    problem, benchmark = case.problem, case.problem.benchmark
    first, count = case.span or (0, problem.size)
    progress = _Progress(first, count)
    kernel, compile_s = compile_case(backend, case)
    stopwatch = stopwatch_for(backend)
    team = Team(ask_parent) if case.span else ALONE
    spans = _spans(backend, kernel, case, team)

    sensors = Sensors(case.device)
    timing = Timing(stopwatch, sensors, progress.tick, team)
    joules_per_item = None
    verdict = Verdict()
    failure = None
    tally = estimate.Tally(problem)
    details: dict[str, Any] = {
        "compiler": kernel.build.compiler,
        "build_options": list(kernel.build.options),
        "compiler_settings": list(kernel.build.settings),
        "launch_shape": kernel.build.shape and dataclasses.asdict(kernel.build.shape),
        "tuned": case.shape is not None,
        "timer": stopwatch.timer,
        "evicted_bytes": stopwatch.evicted_bytes,
        "chunks": 0,
    }
    with contextlib.closing(_workspaces(backend, kernel, problem, spans)) as workspaces:
        for start, workspace in workspaces:
            details["chunks"] += 1
            progress.enter("making inputs", start)
            workspace.load(start, progress.tick)
            progress.enter("timing", start + 0.2 * workspace.count)
            trip_agrees = timing.add_chunk(workspace)
            if start == first:
                details |= {
                    "chunk_items": workspace.count,
                    "slices": workspace.slices,
                    "clocks_mhz": sensors.clocks_mhz(),
                }
                if case.energy:
                    progress.enter("measuring energy", start + 0.4 * workspace.count)
                    if energy := measure_energy(workspace.launch, sensors.energy_j):
                        joules_per_item = energy.launch_j / workspace.count
                        details["energy"] = dataclasses.asdict(energy)
            progress.enter("validating", start + 0.6 * workspace.count)
            verdict += validate_chunk(problem, start, workspace.inputs, workspace.outputs, case.validate, progress.tick)
            if benchmark.estimator and not verdict.wrong:
                tally.add(workspace.moments, workspace.outputs[benchmark.estimator.column])
            if writer and not verdict.wrong:
                progress.enter("writing", start + 0.9 * workspace.count)
                writer.write({**workspace.inputs, **workspace.outputs}, progress.tick)
            sampled = verdict.checked < start - first + workspace.count
            if failure := verdict.failure or _unseen_fault(case, workspace, sampled, trip_agrees):
                break

    columns: dict[str, Any] = {
        "input_hash": input_hash(problem),
        "kernel_hash": kernel.build.kernel_hash,
        "threads": backend.threads,
        "checked": verdict.checked,
        "max_abs_error": verdict.max_abs_error,
        "error_ratio": verdict.error_ratio,
    }
    if failure:
        return Outcome("failed", failure, columns, details=details)
    if benchmark.estimator:
        result = tally.finish(benchmark.estimator, team)
        details["estimate_checks"] = result.record
        if wrong := result.first_failure:
            return Outcome("failed", str(wrong), {**columns, "error_ratio": wrong.error_ratio}, details=details)
        columns |= {"estimate": result.moments.mean, "standard_error": result.moments.standard_error}
    if min(timing.samples_s) <= 0:
        raise DeviceError(
            f"The answers are right, but the {stopwatch.timer} timed a launch at {min(timing.samples_s)} s."
        )
    details["throttled"] = sorted(timing.throttles)
    # One device's limits say nothing of a whole job's rate.
    if is_worth_measuring(problem) and not case.span:
        details["limits"] = limits_of(backend)
    columns |= {"compile_s": compile_s, "energy_j_per_item": joules_per_item, **timing.transfers}
    return Outcome("passed", None, columns, tuple(timing.samples_s), details)
