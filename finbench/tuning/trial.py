"""The child process's side: time and validate one launch shape."""

import dataclasses
import functools
import statistics
import time
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from finbench.backends import open_backend
from finbench.benchmarks.base import Columns, Problem, Shape
from finbench.harness import estimate, sampling
from finbench.harness.case import Case
from finbench.harness.preparing import chunk_items
from finbench.harness.stopwatch import stopwatch_for
from finbench.harness.validation import validate_chunk
from finbench.harness.workspace import Workspace
from finbench.isolation.serve import report_progress

_FEWEST_SAMPLES, _MOST_SAMPLES = 3, 25
_BUDGET_S = 0.3


@dataclass(frozen=True)
class Trial:
    # As launched: a device may not manage the work-group that was asked for.
    shape: Shape
    seconds: float | None = None
    # Why it has no time.
    failure: str | None = None
    is_wrong: bool = False


@dataclass
class _Work:
    """The inputs that all of a search's shapes are tried on, and the checksums of outputs that have passed."""

    problem: Problem
    columns: Columns
    passed: set[tuple[int, ...]] = field(default_factory=set)
    record: Mapping[str, Any] = field(default_factory=dict)

    def take(self, start: int, count: int) -> Columns:
        return {name: values[start : start + count] for name, values in self.columns.items()}


_current: dict[str, _Work] = {}


def _work_for(case: Case) -> _Work:
    """One chunk of the problem, since a larger problem runs as several of those."""
    problem = case.problem
    key = repr((problem.benchmark.name, problem.precision, problem.size, problem.params, case.device.id))
    if key not in _current:
        _current.clear()
        backend = open_backend(case.device, case.threads)
        kernel = backend.compile(problem, None, case.shape)
        problem = dataclasses.replace(problem, size=chunk_items(backend, kernel, problem, problem.size))
        with Workspace(backend, kernel, problem, problem.size) as workspace:
            workspace.load(0, functools.partial(report_progress, "making inputs", 0))
            _current[key] = _Work(problem, {name: values.copy() for name, values in workspace.inputs.items()})
    return _current[key]


def _fault(work: _Work, workspace: Workspace) -> str | None:
    """Outputs that are, byte for byte, ones that have passed need no second comparison with the reference."""
    problem, outputs = work.problem, workspace.outputs
    checksum = tuple(zlib.crc32(values.data) for values in outputs.values())
    if checksum not in work.passed:
        tick = functools.partial(report_progress, "validating", 0)
        if failure := validate_chunk(problem, 0, workspace.inputs, outputs, "auto", tick).failure:
            return failure
        work.passed.add(checksum)
    if estimator := problem.benchmark.estimator:
        tally = estimate.Tally(problem)
        tally.add(workspace.moments, outputs[estimator.column])
        if wrong := tally.finish(estimator).first_failure:
            return str(wrong)
    return None


def try_shape(case: Case) -> Trial:
    report_progress("compiling", 0)
    work, backend = _work_for(case), open_backend(case.device, case.threads)
    kernel = backend.compile(work.problem, None, case.shape)
    stopwatch, problem = stopwatch_for(backend), dataclasses.replace(work.problem, rows=work)
    with Workspace(backend, kernel, problem, problem.size) as workspace:

        def take() -> float:
            report_progress("timing", 0)
            workspace.poison_device()
            return stopwatch.time(workspace.launch)

        workspace.load(0)
        sampling.warm_up(take)
        samples: list[float] = []
        end = time.perf_counter() + _BUDGET_S
        while len(samples) < _FEWEST_SAMPLES or (len(samples) < _MOST_SAMPLES and time.perf_counter() < end):
            samples.append(take())
        workspace.poison_host()
        workspace.download()
        fault = _fault(work, workspace)
    assert kernel.build.shape
    return Trial(kernel.build.shape, None if fault else statistics.median(samples), fault, bool(fault))
