"""Plain Numba: the textbook loop on all cores, with the maths library's functions."""

import math
from collections.abc import Iterator
from typing import Any

import numba
import numpy as np

from peers import formulas
from peers.work import Attempt, Model, Work

NAME = "plain Numba"
_parallel = numba.njit(parallel=True, fastmath=True, error_model="numpy")


def _prices(
    is_put: Any, spot: Any, strike: Any, expiry: Any, rate: Any, dividend: Any, volatility: Any, out: Any
) -> Any:
    real = out.dtype.type
    for i in numba.prange(len(out)):
        side = real(-1 if is_put[i] else 1)
        deviation, scale = volatility[i] * math.sqrt(expiry[i]), side * real(-math.sqrt(0.5))
        d1 = (math.log(spot[i] / strike[i]) + (rate[i] - dividend[i]) * expiry[i]) / deviation + real(0.5) * deviation
        asset, cash = spot[i] * math.exp(-dividend[i] * expiry[i]), strike[i] * math.exp(-rate[i] * expiry[i])
        twice = side * (asset * math.erfc(scale * d1) - cash * math.erfc(scale * (d1 - deviation)))
        out[i] = max(real(0.5) * twice, real(0))
    return out


def _sums_of_draws(steps: int, out: Any) -> Any:
    for path in numba.prange(len(out)):
        total = 0.0
        for _ in range(steps):
            total += np.random.standard_normal()  # noqa: NPY002 (a Generator can't be shared between Numba's threads)
        out[path] = total
    return out


def entries(work: Work) -> Iterator[Attempt]:
    out = np.empty(work.size, work.problem.real)
    if work.benchmark == "black-scholes":
        prices = _parallel(_prices)
        yield Attempt(NAME, lambda: prices(*work.inputs.values(), out), lambda _: {"price": out})
    elif work.benchmark == "monte-carlo":
        model, sums = Model.of(work), _parallel(_sums_of_draws)
        yield Attempt(NAME, lambda: formulas.estimate(np, model, sums(model.steps, out)), formulas.estimate_answers)
