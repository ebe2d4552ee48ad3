"""The adapter for a Python function on NumPy's arrays: the reference itself, a plugin's function, or a pricer."""

import math
import time
from abc import abstractmethod
from collections.abc import Mapping
from typing import Any

import numpy as np

from finbench.backends.context import Stream
from finbench.backends.program import Buffers, Build, Pending, Program, Work
from finbench.errors import InputError
from finbench.spec import Array, Columns, Estimate, Implementation, Launch, Problem
from finbench.spec.arrays import read_only

_TILE = 4096


def _store_moments(values: Array, tile: int, moments: Array) -> None:
    """What kernels/lib/moments.h stores, for each tile of `values` and each of an item's values."""
    for number, start in enumerate(range(0, len(values), tile)):
        part = values[start : start + tile]
        # NumPy sums in pairs only along a contiguous axis. One at a time, equal values' roundings all add up.
        rows = np.ascontiguousarray(part.reshape(len(part), -1).T, dtype=np.float64)
        centre = rows.mean(1).astype(moments.dtype)
        away = rows - centre[:, np.newaxis]
        figures = (np.full_like(centre, len(part)), centre, away.sum(1), np.sqrt(np.square(away).sum(1)))
        moments.reshape(-1, len(centre), 4)[number] = np.column_stack(figures)


def _store_estimates(problem: Problem, answers: Mapping[str, Any], count: int, tile: int, arrays: Columns) -> None:
    """Store each of the function's estimates as the moments of items that have that mean and standard error."""
    lengths = np.diff([*range(0, count, tile), count])[:, np.newaxis]
    for mean in problem.means:
        given: list[Any] = [answers.get(name) for name in mean.names(problem)]
        if not all(isinstance(each, Estimate) and each.standard_error is not None for each in given):
            raise InputError(f"The function must return {mean.names(problem)[0]}, as Estimate(value, standard_error).")
        values, errors = np.array([(each.value, each.standard_error) for each in given]).T
        figures = np.broadcast_arrays(lengths, values, 0, errors * np.sqrt(lengths * (count - 1.0)))
        arrays[mean.buffer][:] = np.stack(figures, -1).ravel()


def check_shape(answers: Mapping[str, Any], name: str, shape: tuple[int, ...]) -> None:
    if name not in answers or (tuple(np.shape(answers[name])) or (1,)) != (shape or (1,)):
        raise InputError(f"The function must return {name}, with one value for each item: shape {shape}.")


class FunctionProgram(Program):
    """A function whose answers are copied into the buffers, and whose moments and aggregates are worked out for it."""

    def __init__(
        self, problem: Problem, implementation: Implementation, build: Build, block: int | None = None
    ) -> None:
        """The function gets `block` items at a time, or else all at once."""
        benchmark = problem.benchmark
        self.build, self.tile = build, block or (_TILE if benchmark.means else 1)
        self._block, self._estimates_only = block, implementation.estimates_only
        # A certificate's aggregates say nothing of other draws.
        self._gives_aggregates = not (benchmark.aggregate or (benchmark.certify and implementation.own_draws))

    @abstractmethod
    def _compute(self, problem: Problem, indices: Array, inputs: Columns) -> tuple[Columns, float | None]:
        """Some items' outputs, and the seconds that count. None means that all of the launch's seconds do."""

    def _store(self, problem: Problem, answers: Columns, arrays: Columns, rows: slice) -> None:
        targets = {c.name: arrays[c.name][rows] for c in problem.outputs}
        if self._gives_aggregates:
            targets |= {c.name: arrays[c.name] for c in problem.benchmark.aggregates}
        for name, target in targets.items():
            check_shape(answers, name, target.shape)
            target[...] = answers[name]
            if target.dtype.kind != "f" and not np.array_equal(target, np.reshape(answers[name], target.shape)):
                raise InputError(f"The function's {name} must be whole numbers that fit {target.dtype}.")

    def _run(self, launch: Launch, arrays: Columns) -> float:
        problem, benchmark, count = launch.problem, launch.problem.benchmark, launch.count
        block, began = self._block or count, time.perf_counter()
        for start in range(0, count, block):
            rows = slice(start, min(start + block, count))
            inputs = read_only({c.name: arrays[c.name][rows] for c in benchmark.inputs})
            indices = np.arange(launch.first + rows.start, launch.first + rows.stop)
            answers, seconds = self._compute(problem, indices, inputs)
            if self._estimates_only:
                _store_estimates(problem, answers, count, self.tile, arrays)
                return seconds or math.nan
            self._store(problem, answers, arrays, rows)
        if benchmark.aggregate:
            outputs = {c.name: arrays[c.name][:count] for c in problem.outputs}
            for name, values in benchmark.aggregate(problem, launch.first + np.arange(count), outputs).items():
                arrays[name][...] = values
        for mean in problem.means:
            _store_moments(arrays[mean.column][:count], self.tile, arrays[mean.buffer])
        return time.perf_counter() - began if seconds is None else seconds

    def bind(self, launch: Launch, buffers: Buffers, stream: Stream) -> Work:
        arrays = {name: buffer.host for name, buffer in buffers.items()}

        def span() -> Pending:
            seconds = self._run(launch, arrays)
            return lambda: seconds

        return Work([span])
