"""A pytest pricer: a user's function, which runs in the test's process and meets the same checks as the kernels."""

import inspect
import platform
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from finbench.backends import PYTHON
from finbench.backends.context import Adapters, Context
from finbench.backends.function import FunctionProgram
from finbench.backends.host import HostContext
from finbench.backends.program import Build
from finbench.backends.python_code import keywords_for, name_of
from finbench.backends.source import text_hash
from finbench.hardware.device import Device
from finbench.hardware.host import cpu_name
from finbench.spec import Array, Columns, Implementation, Problem
from finbench.spec.draws import own_seed


@dataclass(frozen=True, kw_only=True, eq=False)
class Pricer(Implementation):
    languages: tuple[str, ...] = (PYTHON.language,)
    function: Callable[..., Any]

    @property
    def is_users_own(self) -> bool:
        return True

    @property
    def device(self) -> Device:
        """This process's CPU. A record tells pricers apart by their devices, so it has the function's name."""
        name = name_of(self.function)
        return Device(name, PYTHON.name, f"{name} on {cpu_name()}", "cpu", "", PYTHON.title, platform.python_version())


def _source_of(function: Callable[..., Any]) -> str:
    try:
        return inspect.getsource(inspect.unwrap(function))
    except (OSError, TypeError):
        return name_of(function)


class _PricerProgram(FunctionProgram):
    def __init__(self, problem: Problem, pricer: Pricer) -> None:
        build = Build(text_hash(_source_of(pricer.function)), f"Python {platform.python_version()}")
        super().__init__(problem, pricer, build)
        self._pricer = pricer

    def _compute(self, problem: Problem, indices: Array, inputs: Columns) -> tuple[Columns, float]:
        tables = {name: values.copy() for name, values in problem.tables.items()}
        seed = own_seed(problem.seed, int(indices[0])) if self._pricer.own_draws else problem.seed
        offered = {**inputs, **tables, **problem.params, "seed": seed, "indices": indices}
        keywords = keywords_for(self._pricer.function, offered, "pricer")
        start = time.perf_counter()
        answer = self._pricer.function(**keywords)
        # Converting waits for a library that computes in the background, so it is timed too.
        named = answer if isinstance(answer, Mapping) else {problem.benchmark.outputs[0].name: answer}
        return {name: np.asarray(values) for name, values in named.items()}, time.perf_counter() - start


class _PricerContext(HostContext):
    def _adapters(self) -> Adapters:
        return {Pricer: _PricerProgram}


def open_device(device: Device, threads: int | None) -> Context:
    return _PricerContext(device)
