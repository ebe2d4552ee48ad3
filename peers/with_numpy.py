"""Plain NumPy, on one thread: the float64 formula, and normal draws summed over the steps."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.special import ndtr

from peers import formulas
from peers.work import Entry, Model, Work

NAME = "plain NumPy"


def entries(work: Work) -> Iterator[Entry]:
    if work.benchmark == "black-scholes":
        is_put, *terms = (values.astype(np.float64) for values in work.inputs.values())
        yield Entry(
            NAME,
            lambda: formulas.black_scholes(np, ndtr, 1 - 2 * is_put, *terms),
            lambda out: {"price": out},
            variant="float64",
        )
    elif work.benchmark == "monte-carlo":
        model, generator = Model.of(work), np.random.default_rng(0)

        def simulate() -> Any:
            draws = np.zeros(work.size, work.problem.real)
            for _ in range(model.steps):
                draws += generator.standard_normal(work.size, work.problem.real)
            return formulas.estimate(np, model, draws)

        yield Entry(NAME, simulate, formulas.estimate_answers)
