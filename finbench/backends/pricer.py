"""A user's Python function as a backend, so that it meets the same inputs and validation as the kernels."""

import inspect
import platform
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from finbench.backends.base import Argument, Build, Kernel, Pending
from finbench.backends.host import HostBackend, HostBuffer, store_moments
from finbench.backends.source import text_hash
from finbench.benchmarks.base import Problem, Shape
from finbench.errors import InputError
from finbench.hardware.device import Device
from finbench.hardware.host import cpu_name

_MOMENTS_TILE = 4096


def _source_of(function: Callable[..., Any]) -> str:
    try:
        return inspect.getsource(inspect.unwrap(function))
    except (OSError, TypeError):
        return name_of(function)


def name_of(function: Callable[..., Any]) -> str:
    return getattr(function, "__name__", type(function).__name__)


@dataclass(frozen=True)
class PricerKernel:
    build: Build
    tile: int
    problem: Problem
    function: Callable[..., Any]

    def _keywords(self, offered: Mapping[str, Any]) -> dict[str, Any]:
        """Those that the function names."""
        parameters = inspect.signature(self.function).parameters
        if any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values()):
            return dict(offered)
        if unknown := [name for name, p in parameters.items() if name not in offered and p.default is p.empty]:
            raise InputError(f"The pricer takes {', '.join(unknown)}, but can be given only {', '.join(offered)}.")
        return {name: value for name, value in offered.items() if name in parameters}

    def launch(self, tiles: int, arguments: Sequence[Argument]) -> Pending:
        benchmark = self.problem.benchmark
        first, count = (int(argument.item()) for argument in arguments[:2] if isinstance(argument, np.generic))
        arrays = [argument.host for argument in arguments if isinstance(argument, HostBuffer)]
        columns = {
            c.name: array[:count] for c, array in zip(benchmark.inputs + benchmark.outputs, arrays, strict=False)
        }
        inputs = {column.name: columns[column.name] for column in benchmark.inputs}
        for values in inputs.values():
            values.flags.writeable = False
        extras = {"seed": self.problem.seed, "indices": np.arange(first, first + count)}
        keywords = self._keywords({**inputs, **self.problem.params, **extras})

        start = time.perf_counter()
        answer = self.function(**keywords)
        # Converting waits for a library that computes in the background, so it is timed too.
        named = answer if isinstance(answer, Mapping) else {benchmark.outputs[0].name: answer}
        results = {name: np.asarray(values) for name, values in named.items()}
        seconds = time.perf_counter() - start

        for column in benchmark.outputs:
            if column.name not in results or results[column.name].shape != (count,):
                raise InputError(
                    f"The pricer must return {column.name}, with one value for each item that it is given."
                )
            columns[column.name][:] = results[column.name]
        if benchmark.estimator:
            store_moments(columns[benchmark.estimator.column], self.tile, arrays[-1])
        return lambda: seconds


class PricerBackend(HostBackend):
    def __init__(self, function: Callable[..., Any]) -> None:
        name = name_of(function)
        device = Device(name, "python", f"{name} on {cpu_name()}", "cpu", "", "Python", platform.python_version())
        super().__init__(device, threads=None)
        self._function = function

    def compile(self, problem: Problem, edited_text: str | None, shape: Shape | None = None) -> Kernel:
        build = Build(text_hash(_source_of(self._function)), f"Python {platform.python_version()}")
        return PricerKernel(build, _MOMENTS_TILE if problem.benchmark.estimator else 1, problem, self._function)
