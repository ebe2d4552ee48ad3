"""A Python function over arrays as a program: the reference itself, or a user's pricer."""

import dataclasses
import inspect
import math
import platform
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from finbench.backends.context import Build, Program
from finbench.backends.host import HostContext, package_hash
from finbench.backends.source import text_hash
from finbench.errors import InputError
from finbench.hardware.device import Device
from finbench.hardware.host import cpu_name
from finbench.modules import file_stamp
from finbench.spec import Array, ArrayFunction, Columns, Estimate, Implementation, Problem, Shape
from finbench.spec.arrays import read_only
from finbench.spec.draws import own_seed

# From some items' indices and inputs to their outputs; and the seconds that count, unless all of the launch's do.
Compute = Callable[[Array, Columns], tuple[Columns, float | None]]
_TILE = 4096
_OUR_FUNCTIONS = "finbench.kernels.arrays"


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
    """As the moments of items that have that mean and standard error."""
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


def function_program(
    problem: Problem, implementation: Implementation, build: Build, compute: Compute, block: int | None = None
) -> Program:
    """It takes `single_step`'s arguments. The function gets `block` items at a time, or else all at once."""
    benchmark = problem.benchmark
    names = [*(array.name for array in benchmark.arrays), *(mean.buffer for mean in benchmark.means)]
    tile = block or (_TILE if benchmark.means else 1)
    # A certificate's aggregates say nothing of other draws.
    gives_aggregates = not (benchmark.aggregate or (benchmark.certify and implementation.own_draws))

    def kernel(_: int, first: np.uint64, count: np.uint32, *buffers: Array) -> float:
        arrays, end, began = dict(zip(names, buffers, strict=True)), int(count), time.perf_counter()
        for start in range(0, end, block or end):
            rows = slice(start, min(start + (block or end), end))
            indices = np.arange(int(first) + rows.start, int(first) + rows.stop)
            answers, seconds = compute(indices, read_only({c.name: arrays[c.name][rows] for c in benchmark.inputs}))
            if implementation.estimates_only:
                _store_estimates(problem, answers, end, tile, arrays)
                return seconds or math.nan
            targets = {c.name: arrays[c.name][rows] for c in problem.outputs}
            targets |= {c.name: arrays[c.name] for c in benchmark.aggregates if gives_aggregates}
            for name, target in targets.items():
                check_shape(answers, name, target.shape)
                target[...] = answers[name]
                if target.dtype.kind != "f" and not np.array_equal(target, np.reshape(answers[name], target.shape)):
                    raise InputError(f"The function's {name} must be whole numbers that fit {target.dtype}.")
        if benchmark.aggregate:
            outputs = {c.name: arrays[c.name][:end] for c in problem.outputs}
            for name, values in benchmark.aggregate(problem, int(first) + np.arange(end), outputs).items():
                arrays[name][...] = values
        for mean in problem.means:
            _store_moments(arrays[mean.column][:end], tile, arrays[mean.buffer])
        return time.perf_counter() - began if seconds is None else seconds

    return Program(build, tile, lambda _: kernel)


def _name_of(function: Callable[..., Any]) -> str:
    return getattr(function, "__name__", type(function).__name__)


def _source_of(function: Callable[..., Any]) -> str:
    try:
        return inspect.getsource(inspect.unwrap(function))
    except (OSError, TypeError):
        return _name_of(function)


def hash_of(implementation: ArrayFunction) -> str:
    """Of the file that holds it; or, if it is one of finbench's, of all that it may call."""
    make = getattr(implementation.make, "func", implementation.make)
    if getattr(make, "__module__", "").startswith(_OUR_FUNCTIONS):
        return package_hash(_OUR_FUNCTIONS)
    try:
        return file_stamp(Path(inspect.getfile(make)))
    except (OSError, TypeError):
        return text_hash(_name_of(make))


class PricerContext(HostContext):
    """A user's function as a device, so that it meets the same inputs and validation as the kernels."""

    implementation = Implementation(languages=("python",), name="pricer")

    def __init__(self, function: Callable[..., Any], own_draws: bool = False) -> None:
        self.implementation = dataclasses.replace(self.implementation, own_draws=own_draws)
        name = _name_of(function)
        super().__init__(
            Device(name, "python", f"{name} on {cpu_name()}", "cpu", "", "Python", platform.python_version())
        )
        self._function = function

    def _keywords(self, offered: Mapping[str, Any]) -> dict[str, Any]:
        """Those that the function names."""
        parameters = inspect.signature(self._function).parameters
        if any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values()):
            return dict(offered)
        if unknown := [name for name, p in parameters.items() if name not in offered and p.default is p.empty]:
            raise InputError(f"The pricer takes {', '.join(unknown)}, but can be given only {', '.join(offered)}.")
        return {name: value for name, value in offered.items() if name in parameters}

    def compile(
        self, problem: Problem, implementation: Implementation, shape: Shape | None = None, text: str | None = None
    ) -> Program:
        def compute(indices: Array, inputs: Columns) -> tuple[Columns, float]:
            tables = {name: values.copy() for name, values in problem.tables.items()}
            seed = own_seed(problem.seed, int(indices[0])) if implementation.own_draws else problem.seed
            keywords = self._keywords({**inputs, **tables, **problem.params, "seed": seed, "indices": indices})
            start = time.perf_counter()
            answer = self._function(**keywords)
            # Converting waits for a library that computes in the background, so it is timed too.
            named = answer if isinstance(answer, Mapping) else {problem.benchmark.outputs[0].name: answer}
            return {name: np.asarray(values) for name, values in named.items()}, time.perf_counter() - start

        build = Build(text_hash(_source_of(self._function)), f"Python {platform.python_version()}")
        return function_program(problem, implementation, build, compute)
