"""American and European options on a Cox-Ross-Rubinstein tree. kernels/binomial.h explains the set-up."""

import math
from typing import Any

import numpy as np
from numba import prange

from finbench.kernels.numba.elementary import exp_less_one, exp_of_product, tiny
from finbench.kernels.numba.primitives import compiled, inlined, larger, like

TILE = 1


@inlined
def step_back(values: Any, nodes: Any, up: Any, down: Any) -> None:
    for j in range(nodes):
        values[j] = down * values[j] + up * values[j + 1]


@inlined
def step_back_or_exercise(values: Any, nodes: Any, up: Any, down: Any, payoffs: Any) -> None:
    for j in range(nodes):
        values[j] = larger(down * values[j] + up * values[j + 1], payoffs[j])


@compiled
def put_price(
    steps: Any,
    american: Any,
    asset: Any,
    cash: Any,
    expiry: Any,
    rate: Any,
    dividend: Any,
    volatility: Any,
    scratch: Any,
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

    # The exercise values for even and odd numbers of steps before expiry are stored apart, so each step's are adjacent.
    values, even, odd = scratch[: steps + 1], scratch[steps + 1 : 2 * steps + 2], scratch[2 * steps + 2 :]
    for j in range(steps + 1):
        net_rises = like(asset, 2 * j - steps)
        values[j] = even[j] = larger(cash - asset * exp_of_product(net_rises, move), tiny(asset))
        odd[j] = larger(cash - asset * exp_of_product(net_rises + one, move), tiny(asset))
    for back in range(1, steps + 1):
        if american:
            step_back_or_exercise(values, steps - back + 1, up, down, (odd if back % 2 else even)[back // 2 :])
        else:
            step_back(values, steps - back + 1, up, down)
    return like(asset, 0) if values[0] < like(asset, 1e6) * tiny(asset) else values[0]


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
    scratch_length = scratch.size // count
    for i in prange(count):
        asset, cash = (spot[i], strike[i]) if is_put[i] else (strike[i], spot[i])
        paid, earned = (rate[i], dividend[i]) if is_put[i] else (dividend[i], rate[i])
        rows = scratch[np.int64(i) * scratch_length :]
        price[i] = put_price(np.int64(steps), american, asset, cash, expiry[i], paid, earned, volatility[i], rows)
