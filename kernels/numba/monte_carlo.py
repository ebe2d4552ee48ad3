"""Monte Carlo price of a European option under geometric Brownian motion."""

import math
from typing import Any

import numpy as np
from numba import prange

from finbench.kernels.numba.elementary import exp_of_product
from finbench.kernels.numba.moments import store_moments
from finbench.kernels.numba.primitives import compiled, larger, like
from finbench.kernels.numba.random import box_muller, draw_words

# Paths that advance together, a step at a time. The loops over them vectorise, and their data stays in L1.
TILE = 256


@compiled
def add_pair(x0: Any, x1: Any, steps_left: Any, sums: Any) -> None:
    """Add two steps' draws to each path's sum, or one if only one step is left."""
    for i in range(sums.size):
        z0, z1 = box_muller(sums[i], x0[i], x1[i])
        sums[i] = sums[i] + z0 + (z1 if steps_left > 1 else like(z1, 0))


@compiled
def sum_draws(seed: Any, first: Any, steps: Any, sums: Any) -> None:
    words = np.empty((4, sums.size), np.uint32)
    x0, x1, x2, x3 = words[0], words[1], words[2], words[3]
    for i in range(sums.size):
        sums[i] = 0
    for step in range(0, steps, 4):
        draw_words(seed, first, step // 4, x0, x1, x2, x3)
        add_pair(x0, x1, steps - step, sums)
        if step + 2 < steps:
            add_pair(x2, x3, steps - step - 2, sums)


def monte_carlo(
    first: Any,
    count: Any,
    seed: Any,
    steps: Any,
    side: Any,
    spot: Any,
    strike: Any,
    expiry: Any,
    rate: Any,
    dividend: Any,
    volatility: Any,
    payoff: Any,
    moments: Any,
) -> None:
    # The steps' drifts are added at once, with the discount: one at a time, their roundings would all lean one way.
    drift = -(dividend + like(spot, 0.5) * volatility * volatility) * expiry
    diffusion = volatility * math.sqrt(expiry / like(spot, steps))
    cash = strike * exp_of_product(-rate, expiry)
    for tile in prange((count + TILE - 1) // TILE):
        start = np.int64(tile) * TILE
        values = payoff[start : min(start + TILE, np.int64(count))]
        sum_draws(seed, first + np.uint64(start), np.int64(steps), values)
        for i in range(values.size):
            asset = spot * exp_of_product(drift + diffusion * values[i], like(spot, 1))
            values[i] = larger(side * (asset - cash), like(spot, 0))
        store_moments(values, moments[4 * np.int64(tile) :])
