"""Checking a chunk's outputs against the reference, element by element."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from finbench.benchmarks.base import DATE, Array, Column, Columns, Problem
from finbench.harness.blocks import BLOCK_ITEMS, map_blocks

# `auto` checks everything if the reference needs no longer than this on one core, or else a sample that needs half.
# The estimate is the benchmark's and not a measurement, so every machine checks the same items.
REFERENCE_BUDGET_S = 6.0
# At most this many items at each end of a chunk are always checked.
EDGE_ITEMS = 32
# Threads would mostly wait for each other over shorter blocks.
_BLOCK_S = 0.02
_SCAN_ITEMS = 2**20


@dataclass(frozen=True)
class Verdict:
    checked: int = 0
    wrong: int = 0
    max_abs_error: float = 0.0
    error_ratio: float = 0.0
    # The worst wrong item's index, and its inputs and error in words.
    worst_item: int = 0
    worst: str = ""

    def __add__(self, other: "Verdict") -> "Verdict":
        worse = other if other.error_ratio > self.error_ratio else self
        return Verdict(
            self.checked + other.checked,
            self.wrong + other.wrong,
            max(self.max_abs_error, other.max_abs_error),
            worse.error_ratio,
            worse.worst_item,
            worse.worst,
        )

    def failure_at(self, place: str) -> str:
        count = f"{self.wrong:,} of {self.checked:,} checked {'is' if self.wrong == 1 else 'are'} wrong"
        return f"{count}. The worst is {place}{self.worst}"

    @property
    def failure(self) -> str | None:
        return self.failure_at(f"item {self.worst_item:,}") if self.wrong else None


def _item_cost_s(problem: Problem) -> float:
    return problem.benchmark.reference_s_per_item(problem.params)


def sample_of(problem: Problem, start: int, count: int, mode: str) -> Array | None:
    """The positions in a chunk to check: both ends and a seeded sample. None means all."""
    affordable = REFERENCE_BUDGET_S / _item_cost_s(problem)
    if mode == "full" or problem.size <= affordable:
        return None
    quota = math.ceil(affordable / 2 * count / problem.size)
    edge = np.arange(min(EDGE_ITEMS, quota, count))
    drawn = np.random.default_rng([start, problem.seed]).integers(count, size=quota)
    positions = np.sort(np.concatenate([edge, drawn, count - 1 - edge]))
    return np.asarray(positions[np.diff(positions, prepend=-1) > 0])


def _is_suspect(column: Column, values: Array) -> Array:
    """Values that are wrong whatever the inputs, unless the reference gives NaN as well."""
    if column.labels:
        return values >= len(column.labels)
    return ~np.isfinite(values) | (values < 0) if column.nonnegative else ~np.isfinite(values)


def _suspects(problem: Problem, outputs: Columns, count: int) -> Iterator[Array]:
    def scan(block: slice) -> Array:
        masks = [_is_suspect(column, outputs[column.name][block]) for column in problem.benchmark.outputs]
        return np.asarray(block.start + np.flatnonzero(np.logical_or.reduce(masks)))

    return map_blocks(scan, count, _SCAN_ITEMS)


def _show(column: Column, value: np.generic) -> str:
    if column.labels and (code := int(value.item())) < len(column.labels):
        return column.labels[code]
    return str(np.datetime64(int(value.item()), "D") if column.integer == DATE else value)


def _compare(problem: Problem, start: int, positions: Array, inputs: Columns, outputs: Columns) -> Verdict:
    benchmark = problem.benchmark
    is_run = positions[-1] - positions[0] == len(positions) - 1
    rows = slice(positions[0], positions[-1] + 1) if is_run else positions
    given = {name: values[rows] for name, values in inputs.items()}
    exact = {name: v.astype(np.float64, copy=False) if v.dtype.kind == "f" else v for name, v in given.items()}
    answers = {name: values[rows] for name, values in outputs.items()}
    expected = benchmark.reconcile(problem, exact, benchmark.reference(problem, start + positions, exact), answers)
    tolerances = benchmark.tolerances(problem, exact, expected)

    wrong = np.zeros(len(positions), dtype=bool)
    verdict = Verdict()
    for column in benchmark.outputs:
        got, want = answers[column.name], expected[column.name]
        tolerance = np.zeros(len(got)) if column.labels else tolerances[column.name]
        with np.errstate(invalid="ignore", divide="ignore", over="ignore"):
            errors = np.where(_is_suspect(column, got) | np.isnan(want), np.inf, np.abs(got.astype(np.float64) - want))
            errors[np.isnan(got) & np.isnan(want)] = 0
            ratios = np.where(errors == 0, 0, errors / tolerance)
            ratios[np.isnan(ratios)] = np.inf
        wrong |= ratios > 1
        at = int(ratios.argmax())
        worst = ""
        if ratios[at] > 1:
            terms = ", ".join(f"{c.name} {_show(c, given[c.name][at])}" for c in benchmark.inputs)
            unwritten = " (never written)" if set(got[at].tobytes()) == {0xFF} else ""
            worst = (
                f"{f' ({terms})' if terms else ''}: {column.name} is "
                f"{_show(column, got[at])}{unwritten}, expected {_show(column, want[at])} within {tolerance[at]:.2g}"
                f"{' and never negative' if column.nonnegative and got[at] < 0 else ''}."
            )
        verdict += Verdict(0, 0, float(errors.max()), float(ratios[at]), start + int(positions[at]), worst)
    return verdict + Verdict(len(positions), int(wrong.sum()))


def validate_chunk(
    problem: Problem, start: int, inputs: Columns, outputs: Columns, mode: str, tick: Callable[[], None] = lambda: None
) -> Verdict:
    """Compare the items from `start` on with the reference. Those outside a sample are still scanned for NaN."""
    count = len(next(iter(outputs.values())))
    cost_s = _item_cost_s(problem)
    # A slow reference loops in Python, and needs a few items at once to make each turn worth its while.
    block_items = max(1, min(BLOCK_ITEMS, int(_BLOCK_S / cost_s)), min(24, int(10 * _BLOCK_S / cost_s)))

    def check(positions: Array | None) -> Iterator[Verdict]:
        def compare(block: slice) -> Verdict:
            chosen = np.arange(block.start, block.stop) if positions is None else positions[block]
            return _compare(problem, start, chosen, inputs, outputs)

        for verdict in map_blocks(compare, count if positions is None else len(positions), block_items):
            tick()
            yield verdict

    sample = sample_of(problem, start, count, mode)
    total = sum(check(sample), Verdict())
    if sample is None or total.wrong:
        return total
    for suspects in _suspects(problem, outputs, count):
        for verdict in check(np.setdiff1d(suspects, sample, assume_unique=True) if len(suspects) else suspects):
            total += verdict
            if total.wrong:
                return total
    return total
