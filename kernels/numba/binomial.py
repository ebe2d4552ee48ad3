"""American and European options on a Cox-Ross-Rubinstein tree. kernels/binomial.h explains the set-up."""

import math
from typing import Any

import numpy as np
from numba import prange

from finbench.kernels.numba.elementary import exp_less_one, exp_of_product, tiny
from finbench.kernels.numba.primitives import compiled, inlined, larger, like

TILE = 1


_PAGE_BYTES = 4096
# A step starts at a multiple of this many nodes, so that its vectors are aligned.
_ALIGNED_NODES = 16


@compiled
def four_rows(model: Any, nodes: Any) -> Any:
    """Each starts at another place in its page, since a load waits for a store that is a whole number of pages away."""
    pages = (nodes * model.itemsize + _PAGE_BYTES - 1) // _PAGE_BYTES
    return np.empty((4, (pages * _PAGE_BYTES + _PAGE_BYTES // 4) // model.itemsize), model.dtype)


@inlined
def step_back(american: Any, up: Any, down: Any, after_fall: Any, after_rise: Any, exercised: Any) -> Any:
    held = down * after_fall + up * after_rise
    return larger(held, exercised) if american else held


@compiled
def induct(steps: Any, american: Any, up: Any, down: Any, later: Any, earlier: Any, level: Any, half_above: Any) -> Any:
    """The value at time 0, from those at expiry in both `later` and `earlier`.

    Two steps bring each node back to the same spot price, so it keeps its place, and the row loses a node at each end.
    What exercise pays at that spot is in `level`, and one rise higher in `half_above`.
    """
    one, middle = np.uint64(1), steps // 2
    for pair in range(1, middle + 1):
        for j in range(np.uint64(max(pair - pair % _ALIGNED_NODES, 1)), np.uint64(steps - pair + 1)):
            below = step_back(american, up, down, later[j - one], later[j], half_above[j - one])
            above = step_back(american, up, down, later[j], later[j + one], half_above[j])
            earlier[j] = step_back(american, up, down, below, above, level[j])
        later, earlier = earlier, later
    if steps % 2:
        return step_back(american, up, down, later[middle], later[middle + 1], half_above[middle])
    return later[middle]


@compiled
def put_price(
    steps: Any, american: Any, asset: Any, cash: Any, expiry: Any, rate: Any, dividend: Any, volatility: Any, rows: Any
) -> Any:
    one = like(asset, 1)
    dt = expiry / like(asset, steps)
    growth = (rate - dividend) * dt
    discount_less_one = exp_less_one(-rate * dt)
    variance = volatility * volatility * dt
    shortfall = growth * growth - variance * like(asset, 4 / steps)
    move = math.sqrt(variance + shortfall) if shortfall > 0 else volatility * math.sqrt(dt)
    move = larger(larger(move, abs(growth)), tiny(asset))
    up_chance = exp_of_product(growth - move, one) * exp_less_one(-growth - move) / exp_less_one(-move - move)
    up = (one + discount_less_one) * up_chance
    down = (one - up) + discount_less_one
    up = (one - down) + discount_less_one

    later, earlier, level, half_above = rows[0], rows[1], rows[2], rows[3]
    for j in range(steps + 1):
        net_rises = like(asset, 2 * j - steps)
        later[j] = earlier[j] = level[j] = larger(cash - asset * exp_of_product(net_rises, move), tiny(asset))
        half_above[j] = larger(cash - asset * exp_of_product(net_rises + one, move), tiny(asset))
    value = induct(steps, american, up, down, later, earlier, level, half_above)
    return like(asset, 0) if value < like(asset, 1e6) * tiny(asset) else value


def binomial(
    first: Any,
    count: Any,
    steps: Any,
    is_put: Any,
    spot: Any,
    strike: Any,
    expiry: Any,
    rate: Any,
    dividend: Any,
    volatility: Any,
    price: Any,
    scratch: Any,
    american: Any,
) -> None:
    for i in prange(count):
        asset, cash = (spot[i], strike[i]) if is_put[i] else (strike[i], spot[i])
        paid, earned = (rate[i], dividend[i]) if is_put[i] else (dividend[i], rate[i])
        rows = four_rows(scratch, np.int64(steps) + 1)
        price[i] = put_price(np.int64(steps), american, asset, cash, expiry[i], paid, earned, volatility[i], rows)
