"""A Bermudan option on the best of several assets under Heston's model, with its Greeks.

The kernels have the names and arguments of those in kernels/heston_greeks.h, which explains them.
"""

from typing import Any

import numpy as np
from numba import prange

from finbench.kernels.numba.best_asset import Paths, growth_until, layout_of, states_of
from finbench.kernels.numba.heston_paths import draw, step_spots, step_variances
from finbench.kernels.numba.moments import store_moments
from finbench.kernels.numba.primitives import like
from finbench.kernels.numba.regression import TILE, exercise, store_centres, store_coefficients, sum_powers, sum_y_and_v

# The backend looks for all of a benchmark's kernels in one module.
__all__ = [
    "TILE",
    "draw",
    "find_centres",
    "keep_sums",
    "solve",
    "step_back",
    "step_spots",
    "step_variances",
    "take_differences",
]

SUMS = 24
DIFFERENCE_TERMS = 4


def find_centres(
    steps: Any,
    first_date: Any,
    first_scenario: Any,
    batch: Any,
    count: Any,
    first_step: Any,
    rows: Any,
    stride: Any,
    kept: Any,
    variance_shift: Any,
    spot_shift: Any,
    side: Any,
    scenarios: Any,
    scenario_tracks: Any,
    variances: Any,
    spots: Any,
    lowest_date: Any,
    dates: Any,
    fits: Any,
) -> None:
    for job in prange(np.int64(batch) * dates):
        scenario, date = np.int64(job) // dates + first_scenario, np.int64(job) % dates + lowest_date
        variance_layout = layout_of(rows, stride, kept, variance_shift)
        spot_layout = layout_of(rows, stride, kept, spot_shift)
        terms, tracks = scenarios[scenario], scenario_tracks[scenario]
        paths = Paths(count, first_step, variance_layout, spot_layout, side, terms, tracks, variances, spots)
        x, y, v = states_of(paths, date, 0)
        store_centres(x, y, v, fits[scenario, date - first_date])


def solve(
    steps: Any,
    first_date: Any,
    first_scenario: Any,
    batch: Any,
    date: Any,
    tiles: Any,
    strike: Any,
    scenarios: Any,
    tile_sums: Any,
    fits: Any,
) -> None:
    for n in range(np.int64(batch)):
        scenario, sums = first_scenario + n, tile_sums[n * tiles * SUMS :][: tiles * SUMS].reshape((-1, SUMS))
        discounted_strike = strike / growth_until(scenarios[scenario], date)
        store_coefficients(sums, discounted_strike, fits[scenario, np.int64(date) - first_date])


def keep_sums(
    first_scenario: Any,
    batch: Any,
    regression: Any,
    regressions: Any,
    tiles: Any,
    tiles_per_block: Any,
    tile_sums: Any,
    block_sums: Any,
) -> None:
    blocks = (np.int64(tiles) + tiles_per_block - 1) // tiles_per_block
    for n in range(np.int64(batch)):
        kept = block_sums[((first_scenario + n) * regressions + regression) * SUMS * blocks :][: SUMS * blocks]
        kept[:] = 0
        for tile in range(np.int64(tiles)):
            for k in range(SUMS):
                kept[k * blocks + tile // tiles_per_block] += tile_sums[(n * tiles + tile) * SUMS + k]


def step_back(
    steps: Any,
    first_date: Any,
    first_scenario: Any,
    batch: Any,
    count: Any,
    first_step: Any,
    rows: Any,
    stride: Any,
    kept: Any,
    variance_shift: Any,
    spot_shift: Any,
    side: Any,
    scenarios: Any,
    scenario_tracks: Any,
    variances: Any,
    spots: Any,
    date: Any,
    tiles: Any,
    strike: Any,
    windows: Any,
    fits: Any,
    payoffs: Any,
    tile_sums: Any,
) -> None:
    n = np.int64(date) - first_date
    for job in prange(np.int64(batch) * tiles):
        scenario, start = np.int64(job) % batch + first_scenario, np.int64(job) // batch * TILE
        variance_layout = layout_of(rows, stride, kept, variance_shift)
        spot_layout = layout_of(rows, stride, kept, spot_shift)
        terms, tracks = scenarios[scenario], scenario_tracks[scenario]
        paths = Paths(count, first_step, variance_layout, spot_layout, side, terms, tracks, variances, spots)
        x, y, v = states_of(paths, np.int64(date), start)
        flows = payoffs[scenario * spot_layout.stride + start :][: x.size]
        discounted_strike = strike / growth_until(terms, date)
        exercise(x, y, v, fits[scenario, n], windows[scenario], date == steps, discounted_strike, flows)
        if n > 0:
            x, y, v = states_of(paths, np.int64(date) - 1, start)
            sums = tile_sums[((scenario - first_scenario) * tiles + start // TILE) * SUMS :]
            sum_powers(x, fits[scenario, n - 1, 0], flows, sums)
            sum_y_and_v(x, y, v, fits[scenario, n - 1], flows, sums)


def take_differences(
    count: Any,
    stride: Any,
    scenarios: Any,
    estimates: Any,
    strike: Any,
    difference_scenarios: Any,
    difference_weights: Any,
    payoffs: Any,
    payoff: Any,
    effect: Any,
    moments: Any,
) -> None:
    for tile in prange(stride // TILE):
        start = np.int64(tile) * TILE
        stop = min(start + TILE, np.int64(count))
        for i in range(start, stop):
            for s in range(np.int64(scenarios)):
                payoff[i, s] = payoffs[s * stride + i]
            for k in range(np.int64(estimates)):
                value = like(strike, 0)
                for n in range(DIFFERENCE_TERMS):
                    value += difference_weights[k, n] * payoff[i, difference_scenarios[k, n]]
                effect[i, k] = value
        for k in range(np.int64(estimates)):
            store_moments(effect[start:stop, k], moments[4 * (np.int64(tile) * estimates + k) :])
