"""A Bermudan option under geometric Brownian motion.

The kernels have the names and arguments of those in kernels/longstaff_schwartz.h, which explains them.
"""

import math
from typing import Any

import numpy as np
from numba import prange

from finbench.kernels.numba.elementary import exp_of_product
from finbench.kernels.numba.moments import store_moments
from finbench.kernels.numba.primitives import compiled, inlined, like
from finbench.kernels.numba.random import draw_tile
from finbench.kernels.numba.regression import TILE, exercise, store_centres, store_coefficients, sum_powers

SUMS = 11


@compiled
def simulate_tile(
    seed: Any, start: Any, steps: Any, stride: Any, side: Any, moneyness: Any, drift: Any, diffusion: Any, values: Any
) -> None:
    """Store x on every date, for the tile that begins with path `start`."""
    words, four = np.empty((4, TILE), np.uint32), np.empty((4, TILE), values.dtype)
    draws = np.zeros(TILE, values.dtype)
    for step in range(steps):
        if step % 4 == 0:
            draw_tile(seed, start, step // 4, 0, words, four)
        z, x, total_drift = four[step % 4], values[step * stride + start :], drift * like(side, step + 1)
        for i in range(TILE):
            draws[i] += z[i]
            x[i] = side * (
                moneyness * exp_of_product(total_drift + diffusion * draws[i], like(side, 1)) - like(side, 1)
            )


def simulate(
    seed: Any,
    steps: Any,
    stride: Any,
    side: Any,
    spot: Any,
    strike: Any,
    expiry: Any,
    rate: Any,
    dividend: Any,
    volatility: Any,
    values: Any,
) -> None:
    dt = expiry / like(spot, steps)
    drift, diffusion = (rate - dividend - like(spot, 0.5) * volatility * volatility) * dt, volatility * math.sqrt(dt)
    for tile in prange(stride // TILE):
        start = np.int64(tile) * TILE
        simulate_tile(seed, start, np.int64(steps), np.int64(stride), side, spot / strike, drift, diffusion, values)


@inlined
def tile_of(values: Any, tile: Any, count: Any) -> Any:
    """One tile of an array that starts with `count` paths, without the padding."""
    start = np.int64(tile) * TILE
    return values[start : min(start + TILE, np.int64(count))]


@inlined
def on_date(plane: Any, stride: Any, date: Any) -> Any:
    return plane[(np.int64(date) - 1) * stride :]


@inlined
def discounted_strike(strike: Any, log_discount: Any, date: Any) -> Any:
    return strike * exp_of_product(log_discount, like(strike, date))


def find_centres(steps: Any, count: Any, stride: Any, values: Any, fits: Any) -> None:
    for date in prange(1, steps + 1):
        x = tile_of(on_date(values, stride, date), 0, count)
        store_centres(x, x, x, fits[np.int64(date) - 1])


def solve(date: Any, tiles: Any, strike: Any, log_discount: Any, tile_sums: Any, fits: Any) -> None:
    sums = tile_sums.reshape((-1, np.int64(tiles), SUMS))[np.int64(date)]
    store_coefficients(sums, discounted_strike(strike, log_discount, date), fits[np.int64(date) - 1])


def step_back(
    steps: Any,
    count: Any,
    stride: Any,
    values: Any,
    date: Any,
    tiles: Any,
    strike: Any,
    log_discount: Any,
    windows: Any,
    fits: Any,
    payoffs: Any,
    tile_sums: Any,
) -> None:
    n, strike_today = np.int64(date) - 1, discounted_strike(strike, log_discount, date)
    for tile in prange(tiles):
        x, flows = tile_of(on_date(values, stride, date), tile, count), tile_of(payoffs, tile, count)
        exercise(x, x, x, fits[n], windows[0], date == steps, strike_today, flows)
        if n > 0:
            earlier = tile_of(on_date(values, stride, np.int64(date) - 1), tile, count)
            sum_powers(earlier, fits[n - 1, 0], flows, tile_sums[(n * tiles + np.int64(tile)) * SUMS :])


def average(count: Any, strike: Any, payoff: Any, moments: Any) -> None:
    """Store the payoffs' moments. They are summed in float64, so only the C kernel needs `strike` to scale them."""
    for tile in prange(moments.size // 4):
        store_moments(tile_of(payoff, tile, count), moments[4 * np.int64(tile) :])
