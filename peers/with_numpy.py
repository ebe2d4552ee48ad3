"""Plain NumPy, on one thread: the float64 formula, and normal draws summed over the steps."""

import functools
from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.special import ndtr

from peers import formulas
from peers.work import Attempt, Model, Work

NAME = "plain NumPy"


def _prices(is_put: Any, *terms: Any) -> Any:
    return formulas.black_scholes(np, ndtr, 1 - 2 * is_put.astype(terms[0].dtype), *terms)


def entries(work: Work) -> Iterator[Attempt]:
    if work.benchmark == "black-scholes":
        is_put, *terms = work.inputs.values()
        # The float64 formula is the baseline in both precisions.
        for name, real in {
            NAME: np.float64,
            **({f"{NAME}, float32": np.float32} if work.precision == "fp32" else {}),
        }.items():
            yield Attempt(
                name,
                functools.partial(_prices, is_put, *(column.astype(real) for column in terms)),
                lambda out: {"price": out},
            )
    elif work.benchmark == "monte-carlo":
        model, generator = Model.of(work), np.random.default_rng(0)

        def simulate() -> Any:
            draws = np.zeros(work.size, work.problem.real)
            for _ in range(model.steps):
                draws += generator.standard_normal(work.size, work.problem.real)
            return formulas.estimate(np, model, draws)

        yield Attempt(NAME, simulate, formulas.estimate_answers)
