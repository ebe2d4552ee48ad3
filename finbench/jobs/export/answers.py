"""The answers that an exported project stores: for each value that it checks, the lowest and highest right one.

A value that has several right answers gets a range that spans them all, and is left unchecked if they have no bound.
Where one rounding can change a path's exercise, the answers are from a validated run. Each mean must then be within 6
standard errors of that run's, and 99% of the values in fp64, or 75% in fp32, must agree to half their digits.
"""

import itertools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np

from finbench.engine import estimates
from finbench.engine.blocks import map_blocks
from finbench.engine.references import References
from finbench.engine.validation import per_value, widened
from finbench.errors import ValidationError
from finbench.jobs.case import Case
from finbench.spec import Array, Columns, Problem

_MOST_VALUES = 2**20
# Where one rounding can change a path's exercise, this share of the values may differ. Between Numba and GCC, at most
# 6.4% of fp32's did, and none of fp64's.
_MAY_DIFFER = {"fp32": 0.25, "fp64": 0.01}
_JUST_OVER, _HUGE = 1.01, 1e30


@dataclass(frozen=True)
class Answers:
    """A range's last axis has its two ends. NaN at both means NaN, and infinity at both leaves a value unchecked."""

    # The items that are checked, and their ranges by output.
    items: Array
    outputs: Columns
    # The ranges of each aggregate, once its rows are sorted; and of an output's mean over all the items.
    aggregates: Columns = field(default_factory=dict)
    means: Columns = field(default_factory=dict)
    may_differ: float = 0


def _guesses(problem: Problem, expected: Columns, tolerances: Mapping[str, Array]) -> Iterator[Columns]:
    """Answers that draw a benchmark's `reconcile` into showing which others are right too."""
    reals = [column.name for column in problem.outputs if column.dtype(problem.precision).kind == "f"]
    near = ({n: expected[n] + side * _JUST_OVER * tolerances[n] for n in reals} for side in (-1, 1))
    far = ({n: np.full(expected[n].shape, side * _HUGE) for n in reals} for side in (-1, 1))
    # Such as an exercised option's delta of 1, with its gamma of 0.
    simple = ({n: np.full(expected[n].shape, float(n == one)) for n in reals} for one in reals)
    labelled = [column for column in problem.outputs if column.labels]
    choices = itertools.product(*(range(len(column.labels)) for column in labelled))
    for values, codes in itertools.product([*near, *far, *simple], choices):
        labels = {c.name: np.full(expected[c.name].shape, code) for c, code in zip(labelled, codes, strict=True)}
        yield {**expected, **values, **labels}


def _ranges(problem: Problem, inputs: Columns, reference: Columns) -> Columns:
    """Each output's ranges, which span all its right answers and their tolerances."""
    benchmark, names = problem.benchmark, [column.name for column in problem.outputs]

    def tolerances_of(answer: Columns) -> dict[str, Array]:
        found = benchmark.tolerances(problem, inputs, answer)
        return {name: per_value(found.get(name, 0), answer[name]).astype(np.float64) for name in names}

    expected = benchmark.reconcile(problem, inputs, reference, reference)
    allowed = tolerances_of(expected)
    ranges = {name: np.stack([expected[name] - allowed[name], expected[name] + allowed[name]], -1) for name in names}
    for guess in _guesses(problem, expected, allowed):
        other = benchmark.reconcile(problem, inputs, reference, guess)
        if other is reference:
            continue
        for name, tolerance in tolerances_of(other).items():
            low, high, value = ranges[name][..., 0], ranges[name][..., 1], other[name]
            low[...], high[...] = np.fmin(low, value - tolerance), np.fmax(high, value + tolerance)
            is_taken_as_given = (value == guess[name]) & (np.abs(value - expected[name]) > allowed[name])
            has_no_range = is_taken_as_given | (np.isnan(value) != np.isnan(expected[name]))
            low[has_no_range], high[has_no_range] = -np.inf, np.inf
    for column in problem.outputs:
        low = ranges[column.name][..., 0]
        low[column.nonnegative & (low < 0) & np.isfinite(low)] = 0
    return ranges


def _aggregate_ranges(problem: Problem, outputs: Columns) -> Columns:
    """An aggregate, such as a sum or the highest few, lies between those of the lowest and the highest outputs."""
    assert problem.benchmark.aggregate
    ends = ({name: ranges[..., end] for name, ranges in outputs.items()} for end in (0, 1))
    low, high = (problem.benchmark.aggregate(problem, np.arange(problem.size), each) for each in ends)
    rounding = estimates.ROUNDINGS * float(np.finfo(problem.real).eps) * np.array([-1, 1])
    pairs = {name: np.sort(np.stack([np.sort(low[name]), np.sort(high[name])], -1)) for name in low}
    return {name: pair + np.abs(pair) * rounding for name, pair in pairs.items()}


def _most_items(problem: Problem) -> int:
    return max(64, _MOST_VALUES // sum(len(column.headers(problem)) for column in problem.outputs))


def from_reference(problem: Problem, inputs: Columns) -> Answers:
    """The reference's answers. An aggregate needs every item's, and otherwise a sample's will do."""
    in_full = bool(problem.benchmark.aggregate)
    references = References(problem, "full" if in_full else "auto", most=None if in_full else _most_items(problem))
    sample = references.sample

    def of_block(numbers: slice) -> Columns:
        indices = sample.indices(numbers.start, numbers.stop)
        given = widened({name: values[indices] for name, values in inputs.items()})
        with np.errstate(all="ignore"):
            return _ranges(problem, given, references.outputs(numbers, indices, given))

    block = references.block if problem.benchmark.splittable else problem.size
    blocks = list(map_blocks(of_block, sample.count, block, 0, references.processes))
    outputs = {name: np.concatenate([each[name] for each in blocks]) for name in blocks[0]}
    return Answers(sample.indices(0, sample.count), outputs, _aggregate_ranges(problem, outputs) if in_full else {})


def _certified_in_child(case: Case) -> Answers:
    problem, epsilon = case.problem, float(np.finfo(case.problem.real).eps)
    items = np.unique(np.linspace(0, problem.size - 1, min(problem.size, _most_items(problem))).astype(np.int64))
    with case.executor().load(0, problem.size) as chunk:
        chunk.round_trip()
        chunk.free_scratch()
        if failure := chunk.verify().failure:
            raise ValidationError(f"The run on {case.device.id} that was to give the answers is wrong. {failure}")
        outputs, means = {}, {}
        for column in problem.outputs:
            values = chunk.outputs[column.name]
            allowed = np.sqrt(epsilon) * np.abs(values).max(0).astype(np.float64)
            outputs[column.name] = np.stack([values[items] - allowed, values[items] + allowed], -1)
            moments = estimates.from_values(values)
            error = estimates.STANDARD_ERRORS * moments.deviation / np.sqrt(problem.size) + allowed.ravel()
            means[column.name] = np.stack([moments.mean - error, moments.mean + error], -1)
    return Answers(items, outputs, means=means, may_differ=_MAY_DIFFER[problem.precision])


def from_certified_run(case: Case) -> Answers:
    """For a benchmark in which one rounding changes all that follows: the answers of a run that passed its checks."""
    with case.worker() as child:
        return child.call(_certified_in_child, case)
