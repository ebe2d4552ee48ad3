"""The child process's side: time and verify one launch shape."""

import dataclasses
import statistics
import time
from dataclasses import dataclass

from finbench.engine import sampling, sizing
from finbench.isolation.serve import report_progress
from finbench.jobs.case import Case
from finbench.spec import Columns, Shape

_FEWEST_SAMPLES, _MOST_SAMPLES = 3, 25
_BUDGET_S = 0.3
# The number of items and the inputs that all of a search's shapes are tried on, by the problem that is being tuned.
_work: dict[str, tuple[int, Columns | None]] = {}


@dataclass(frozen=True)
class Trial:
    # As launched: a device may not manage the work-group that was asked for.
    shape: Shape
    seconds: float | None = None
    # Why it has no time.
    failure: str | None = None
    is_wrong: bool = False


def try_shape(case: Case) -> Trial:
    """Time and verify the case's shape on one chunk, since a larger problem runs as several of those."""
    problem = case.problem
    key = repr((problem.benchmark.name, problem.precision, problem.size, problem.params, problem.seed))
    key += repr((case.device.id, case.implementation_name))
    if key not in _work:
        _work.clear()
        _work[key] = sizing.most_items(case.executor(), problem.size), None
    count, inputs = _work[key]
    executor = dataclasses.replace(case, problem=dataclasses.replace(problem, size=count)).executor()
    report_progress("making inputs", 0)
    with executor.load(0, count, inputs) as chunk:
        _work[key] = count, inputs or {name: values.copy() for name, values in chunk.inputs.items()}
        report_progress("timing", 0)
        chunk.upload()
        chunk.poison_host()
        sampling.warm_up(chunk.time_launch)
        samples: list[float] = []
        end = time.perf_counter() + _BUDGET_S
        while len(samples) < _FEWEST_SAMPLES or (len(samples) < _MOST_SAMPLES and time.perf_counter() < end):
            samples.append(chunk.time_launch())
        report_progress("validating", 0)
        failure = chunk.verify().failure
    shape = executor.program.build.shape
    assert shape
    return Trial(shape, None if failure else statistics.median(samples), failure, bool(failure))
