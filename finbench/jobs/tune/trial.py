"""The child process's side: time and verify one launch shape."""

import dataclasses
import statistics
import time
from dataclasses import dataclass

from finbench.engine import sampling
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
    """On one chunk of the problem, since a larger problem runs as several of those."""
    problem = case.problem
    key = repr((problem.benchmark.name, problem.precision, problem.size, problem.params, problem.seed))
    key += repr((case.device.id, case.implementation_name))
    if key not in _work:
        _work.clear()
        with case.executor() as executor:
            _work[key] = executor.most_items(problem.size), None
    count, inputs = _work[key]
    with dataclasses.replace(case, problem=dataclasses.replace(problem, size=count)).executor() as executor:
        report_progress("making inputs", 0)
        executor.load(0, count, inputs)
        _work[key] = count, inputs or {name: values.copy() for name, values in executor.inputs.items()}
        report_progress("timing", 0)
        sampling.warm_up(executor.run)
        samples: list[float] = []
        end = time.perf_counter() + _BUDGET_S
        while len(samples) < _FEWEST_SAMPLES or (len(samples) < _MOST_SAMPLES and time.perf_counter() < end):
            samples.append(executor.run())
        report_progress("validating", 0)
        executor.poison_host()
        failure = executor.verify().failure
        shape = executor.program.build.shape
    assert shape
    return Trial(shape, None if failure else statistics.median(samples), failure, bool(failure))
