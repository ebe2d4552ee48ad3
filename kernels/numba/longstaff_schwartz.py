"""A Bermudan option under geometric Brownian motion. The steps are those of kernels/longstaff_schwartz.h."""

import math
from typing import Any

import numpy as np
from numba import prange

from finbench.kernels.numba.elementary import exp_of_product
from finbench.kernels.numba.moments import store_moments
from finbench.kernels.numba.primitives import compiled, inlined, like
from finbench.kernels.numba.random import draw_tile
from finbench.kernels.numba.regression import TILE, add_powers, exercise, find_centre, solve_fit

SUMS = 11


@compiled
def simulate_tile(
    seed: Any,
    start: Any,
    steps: Any,
    row: Any,
    side: Any,
    moneyness: Any,
    drift: Any,
    diffusion: Any,
    values: Any,
) -> None:
    words, four = np.empty((4, TILE), np.uint32), np.empty((4, TILE), values.dtype)
    draws = np.zeros(TILE, values.dtype)
    for step in range(steps):
        if step % 4 == 0:
            draw_tile(seed, start, step // 4, 0, words, four)
        z, x, so_far = four[step % 4], values[step * row + start :], drift * like(side, step + 1)
        for i in range(TILE):
            draws[i] += z[i]
            x[i] = side * (moneyness * exp_of_product(so_far + diffusion * draws[i], like(side, 1)) - like(side, 1))


def simulate(
    seed: Any,
    steps: Any,
    row: Any,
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
    for tile in prange(row // TILE):
        start = np.int64(tile) * TILE
        simulate_tile(seed, start, np.int64(steps), np.int64(row), side, spot / strike, drift, diffusion, values)


@inlined
def tile_of(plane: Any, row: Any, date: Any, tile: Any, count: Any) -> Any:
    """Without the padding."""
    start = np.int64(tile) * TILE
    return plane[(np.int64(date) - 1) * row + start :][: min(TILE, np.int64(count) - start)]


@inlined
def worth_on(date: Any, strike: Any, discount: Any) -> Any:
    return strike * exp_of_product(discount, like(strike, date))


def find_centres(
    count: Any,
    steps: Any,
    first_date: Any,
    first_scenario: Any,
    batch: Any,
    row: Any,
    strike: Any,
    discount: Any,
    values: Any,
    fits: Any,
) -> None:
    for date in prange(1, steps + 1):
        x = tile_of(values, row, date, 0, count)
        find_centre(x, x, x, fits[np.int64(date) - 1])


def step_back(
    count: Any,
    steps: Any,
    first_date: Any,
    first_scenario: Any,
    batch: Any,
    row: Any,
    strike: Any,
    discount: Any,
    values: Any,
    date: Any,
    tiles: Any,
    windows: Any,
    fits: Any,
    payoffs: Any,
    tile_sums: Any,
) -> None:
    today, worth = np.int64(date) - 1, worth_on(date, strike, discount)
    for tile in prange(tiles):
        x, own = tile_of(values, row, date, tile, count), tile_of(payoffs, row, 1, tile, count)
        exercise(x, x, x, fits[today], windows[0], date == steps, worth, own)
        if today > 0:
            add_powers(
                tile_of(values, row, today, tile, count), fits[today - 1, 0], own, tile_sums[np.int64(tile) * SUMS :]
            )


def solve(
    count: Any,
    steps: Any,
    first_date: Any,
    first_scenario: Any,
    batch: Any,
    row: Any,
    strike: Any,
    discount: Any,
    values: Any,
    date: Any,
    tiles: Any,
    tile_sums: Any,
    fits: Any,
) -> None:
    solve_fit(tile_sums.reshape((-1, SUMS)), worth_on(date, strike, discount), fits[np.int64(date) - 1])


def average(
    count: Any,
    strike: Any,
    payoff: Any,
    moments: Any,
) -> None:
    for tile in prange(moments.size // 4):
        store_moments(tile_of(payoff, 0, 1, tile, count), moments[4 * np.int64(tile) :])
