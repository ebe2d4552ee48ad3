"""The work that every contender does, and the checks of its answers."""

import dataclasses
import functools
import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from finbench.benchmarks.registry import registry
from finbench.engine.blocks import map_blocks
from finbench.engine.references import References
from finbench.engine.validation import validate
from finbench.reference.black_scholes import price
from finbench.spec import Array, Columns, Problem

STANDARD_ERRORS = 6


@dataclass(frozen=True)
class Work:
    benchmark: str
    precision: str
    size: int
    dataset: str | None = None

    @functools.cached_property
    def problem(self) -> Problem:
        benchmark = registry().find(self.benchmark)
        params = {**benchmark.defaults, **({"dataset": self.dataset} if self.dataset else {})}
        return Problem(benchmark, self.precision, self.size, params, 0)

    @functools.cached_property
    def inputs(self) -> Columns:
        """finbench's own, in the work's precision and in the order of the benchmark's columns."""
        columns = {c.name: np.empty(self.size, c.dtype(self.precision)) for c in self.problem.benchmark.inputs}

        def fill(block: slice) -> None:
            made = self.problem.inputs(block.start, block.stop - block.start)
            for name, values in columns.items():
                values[block] = made[name]

        list(map_blocks(fill, self.size))
        return columns

    @property
    def units_per_item(self) -> int:
        return self.problem.benchmark.work_per_item(self.problem.params)


@dataclass(frozen=True)
class Model:
    """Monte Carlo's put. The log of the last spot is that of the first, plus `drift`, plus `diffusion` × the draws."""

    spot: float
    strike: float
    drift: float
    diffusion: float
    discount: float
    steps: int

    @staticmethod
    def of(work: Work) -> "Model":
        p = {name: float(value) for name, value in work.problem.params.items() if not isinstance(value, str)}
        drift = (p["rate"] - p["dividend"] - p["volatility"] ** 2 / 2) * p["expiry"]
        diffusion = p["volatility"] * math.sqrt(p["expiry"] / p["steps"])
        return Model(p["spot"], p["strike"], drift, diffusion, math.exp(-p["rate"] * p["expiry"]), int(p["steps"]))


@dataclass(frozen=True)
class Attempt:
    """One way to do the work. A contender may have several variants."""

    contender: str
    # Starts the work, and returns something for `wait` and `answers`.
    launch: Callable[[], Any]
    # On the host, by output name. Monte Carlo's are `mean` and `standard_error`.
    answers: Callable[[Any], Mapping[str, Any]] = dict
    wait: Callable[[Any], object] = lambda _: None
    variant: str = ""
    # A slow contender does only the first so many items.
    items: int | None = None
    # For finbench's own kernels, in place of `answers`: what their executor finds wrong.
    verify: Callable[[], str | None] | None = None


Contender = Callable[[Work], Iterator[Attempt]]


def _estimate_fault(work: Work, answers: Mapping[str, Any], count: int) -> str | None:
    """Each library has its own generator, so paths can't be compared: the mean and the spread are."""
    model, params = Model.of(work), work.problem.params
    terms = (float(params[name]) for name in ("spot", "strike", "expiry", "rate", "dividend", "volatility"))
    exact = float(price(True, *terms))
    z = np.linspace(-9, 9, 200_001)
    last = model.spot * np.exp(model.drift + model.diffusion * math.sqrt(model.steps) * z)
    variance = np.average(
        (model.discount * np.maximum(model.strike - last, 0) - exact) ** 2, weights=np.exp(-(z**2) / 2)
    )
    error = math.sqrt(variance / count)
    if not abs(float(answers["mean"]) - exact) <= STANDARD_ERRORS * error:
        return f"its mean is {float(answers['mean']):.6f}, and the exact price {exact:.6f} ± {error:.2g}"
    if not abs(float(answers["standard_error"]) / error - 1) <= STANDARD_ERRORS / math.sqrt(count):
        return f"its standard error is {float(answers['standard_error']):.4g}, and should be {error:.4g}"
    return None


def fault_in(work: Work, answers: Mapping[str, Array], count: int) -> str | None:
    """What is wrong with the answers for the first `count` items, by finbench's own tolerances."""
    if work.problem.benchmark.means:
        return _estimate_fault(work, answers, count)
    inputs = {name: values[:count] for name, values in work.inputs.items()}
    problem = dataclasses.replace(work.problem, size=count)
    return validate(problem, 0, inputs, answers, References(problem, "auto", use_processes=False)).failure
