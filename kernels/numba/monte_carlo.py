"""Monte Carlo price of an option under geometric Brownian motion. kernels/monte_carlo.h explains the model."""

import math
from typing import Any, NamedTuple

import numpy as np
from numba import prange

from finbench.kernels.numba.elementary import exp_of_product
from finbench.kernels.numba.moments import store_moments
from finbench.kernels.numba.primitives import add_keeping, compiled, inlined, larger, like
from finbench.kernels.numba.random import box_muller, draw_words

# This many paths advance together, two steps at a time. The loops over them vectorise, and their data stays in L1.
TILE = 256
EUROPEAN, ASIAN, GEOMETRIC_ASIAN = range(3)


class Model(NamedTuple):
    steps: Any
    growth: Any
    discount: Any
    diffusion: Any


@inlined
def discounted_return(m: Model, step: Any, draws: Any) -> Any:
    return exp_of_product(m.growth * step + m.discount * (m.steps - step) + m.diffusion * draws, like(draws, 1))


@compiled
def add_pair(x0: Any, x1: Any, midway: Any, draws: Any) -> None:
    """Take two steps. Each path's sum of draws after the first goes to `midway`, and after the second to `draws`."""
    for i in range(draws.size):
        z0, z1 = box_muller(draws[i], x0[i], x1[i])
        so_far = draws[i] + z0
        midway[i], draws[i] = so_far, so_far + z1


@compiled
def observe(payoff_kind: Any, m: Model, step: Any, draws: Any, totals: Any, lost: Any) -> None:
    """Add a step to the average that an Asian option pays on."""
    if payoff_kind == ASIAN:
        for i in range(draws.size):
            totals[i], lost[i] = add_keeping(totals[i], lost[i] + discounted_return(m, like(m.steps, step), draws[i]))
    else:
        for i in range(draws.size):
            totals[i], lost[i] = add_keeping(totals[i], lost[i] + draws[i])


@compiled
def walk(payoff_kind: Any, m: Model, seed: Any, first: Any, steps: Any, growths: Any) -> None:
    """Store in `growths` each path's last or average spot, discounted and divided by the first spot."""
    words, sums = np.empty((4, growths.size), np.uint32), np.zeros((4, growths.size), growths.dtype)
    x0, x1, x2, x3 = words[0], words[1], words[2], words[3]
    midway, draws, totals, lost = sums[0], sums[1], sums[2], sums[3]
    for done in range(0, steps, 2):
        if done % 4 == 0:
            draw_words(seed, first, done // 4, x0, x1, x2, x3)
            add_pair(x0, x1, midway, draws)
        else:
            add_pair(x2, x3, midway, draws)
        if payoff_kind != EUROPEAN:
            for step in range(done + 1, min(done + 2, steps) + 1):
                observe(payoff_kind, m, step, midway if step % 2 else draws, totals, lost)

    for i in range(growths.size):
        if payoff_kind == ASIAN:
            growths[i] = totals[i] / m.steps
        elif payoff_kind == GEOMETRIC_ASIAN:
            growths[i] = discounted_return(m, like(m.steps, (steps + 1) / 2), totals[i] / m.steps)
        else:
            growths[i] = discounted_return(m, m.steps, midway[i] if steps % 2 else draws[i])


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
    payoff_kind: Any,
) -> None:
    dt = expiry / like(spot, steps)
    growth = -(dividend + like(spot, 0.5) * volatility * volatility) * dt
    cash = strike * exp_of_product(-rate, expiry)
    for tile in prange((count + TILE - 1) // TILE):
        m = Model(like(spot, steps), growth, -rate * dt, volatility * math.sqrt(dt))
        start = np.int64(tile) * TILE
        values = payoff[start : min(start + TILE, np.int64(count))]
        walk(payoff_kind, m, seed, first + np.uint64(start), np.int64(steps), values)
        for i in range(values.size):
            values[i] = larger(side * (spot * values[i] - cash), like(spot, 0))
        store_moments(values, moments[4 * np.int64(tile) :])
