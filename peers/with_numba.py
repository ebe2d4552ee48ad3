"""A plugin: plain Numba. The textbook loops on all cores, with the maths library's functions and Numba's generator."""

import math
from pathlib import Path
from typing import Any

import numba
import numpy as np

from finbench.kernels.numba.moments import store_moments
from finbench.spec import Launch, NumbaKernels, Step, single_step
from finbench.spec.draws import own_seed
from peers.european import model_of

TILE = 256


def _formula(side: Any, spot: Any, strike: Any, expiry: Any, rate: Any, dividend: Any, volatility: Any) -> Any:
    real = type(spot)
    deviation, scale = volatility * math.sqrt(expiry), real(-side * math.sqrt(0.5))
    d1 = (math.log(spot / strike) + (rate - dividend) * expiry) / deviation + real(0.5) * deviation
    asset, cash = spot * math.exp(-dividend * expiry), strike * math.exp(-rate * expiry)
    twice = asset * math.erfc(scale * d1) - cash * math.erfc(scale * (d1 - deviation))
    return max(real(0.5 * side) * twice, real(0))


_price = numba.njit(_formula, fastmath=True, error_model="numpy")


def black_scholes(
    first: Any,
    count: Any,
    kind: Any,
    spot: Any,
    strike: Any,
    expiry: Any,
    rate: Any,
    dividend: Any,
    volatility: Any,
    price: Any,
) -> None:
    for i in numba.prange(count):
        price[i] = _price(-1 if kind[i] else 1, spot[i], strike[i], expiry[i], rate[i], dividend[i], volatility[i])


def monte_carlo(
    first: Any,
    count: Any,
    seed: Any,
    steps: Any,
    side: Any,
    spot: Any,
    strike: Any,
    drift: Any,
    diffusion: Any,
    discount: Any,
    payoff: Any,
    moments: Any,
) -> None:
    for tile in numba.prange((count + TILE - 1) // TILE):
        # A Generator can't be shared between Numba's threads. Each has the older kind of its own.
        np.random.seed(np.uint32(seed + tile))  # noqa: NPY002
        values = payoff[np.int64(tile) * TILE : min(np.int64(tile + 1) * TILE, np.int64(count))]
        for path in range(len(values)):
            draws = 0.0
            for _ in range(steps):
                draws += np.random.standard_normal()  # noqa: NPY002
            values[path] = discount * max(side * (spot * math.exp(drift + diffusion * draws) - strike), 0.0)
        store_moments(values, moments[4 * np.int64(tile) :])


def _steps(launch: Launch) -> list[Step]:
    seed, steps = np.uint32(own_seed(launch.problem.seed, launch.first) % 2**32), launch.problem.params["steps"]
    return single_step(launch, seed, np.uint32(steps), *map(np.float64, model_of(launch.problem)))


BLACK_SCHOLES = NumbaKernels(of="black-scholes", name="plain", source=Path(__file__))
MONTE_CARLO = NumbaKernels(of="monte-carlo", name="plain", source=Path(__file__), steps=_steps, own_draws=True)
