"""Counterparty exposure by full revaluation. kernels/cva.h explains the kernels and their tables."""

import math
from typing import Any

import numpy as np
from numba import prange

from finbench.kernels.numba.elementary import exp_of_product, log_of_ratio, tiny
from finbench.kernels.numba.moments import store_moments
from finbench.kernels.numba.normal import gaussian, times_quick_cdf
from finbench.kernels.numba.primitives import compiled, inlined, larger, like
from finbench.kernels.numba.random import draw_tile
from finbench.kernels.numba.selection import keep_highest

TILE = 128
# The length of a trade's terms on one date, with room to spare for the C struct's padding.
TERMS = 8
# The columns of `calendar`.
TIME, FIRST_LIVE, LOSS_WEIGHT = range(3)


def prepare(
    trades: Any, assets: Any, dates: Any, rate: Any, book: Any, volatilities: Any, calendar: Any, terms: Any, sets: Any
) -> None:
    for job in range(np.int64(trades) * dates):
        trade, own = book[job % trades], terms[job * TERMS :]
        side, strike, years = trade[1], trade[3], trade[4] - calendar[job // trades, TIME]
        volatility = volatilities[job % trades % assets]
        deviation = math.sqrt(larger(volatility * volatility * years, tiny(rate)))
        log_cash, slope = log_of_ratio(strike, like(rate, 1)) - rate * years, side / deviation
        own[0], own[1], own[2] = slope, like(rate, 0.5) * side * deviation - slope * log_cash, side * deviation
        own[3], own[4], own[5] = strike * exp_of_product(-rate, years), side * trade[2], trade[0]


@compiled
def simulate_tile(
    first: Any, seed: Any, stride: Any, rate: Any, correlation: Any, volatilities: Any, calendar: Any, log_spots: Any
) -> None:
    assets, dates, dt = volatilities.size, len(calendar), calendar[0, TIME]
    words, shocks = np.empty((4, TILE), np.uint32), np.zeros((assets, TILE), log_spots.dtype)
    common_draws, own_draws = np.empty((4, TILE), log_spots.dtype), np.empty((4, TILE), log_spots.dtype)
    for done in range(0, dates, 4):
        draw_tile(seed, first, done // 4, 0, words, common_draws)
        for asset in range(assets):
            draw_tile(seed, first, done // 4, asset + 1, words, own_draws)
            volatility, so_far = volatilities[asset], shocks[asset]
            common = volatility * math.sqrt(dt * correlation)
            own = volatility * math.sqrt(dt * (like(rate, 1) - correlation))
            for date in range(done, min(done + 4, dates)):
                drift = (rate - like(rate, 0.5) * volatility * volatility) * calendar[date, TIME]
                a, b, target = (
                    common_draws[date - done],
                    own_draws[date - done],
                    log_spots[(date * assets + asset) * stride :],
                )
                for i in range(TILE):
                    so_far[i] += common * a[i] + own * b[i]
                    target[i] = drift + so_far[i]


def simulate(
    first: Any,
    seed: Any,
    assets: Any,
    dates: Any,
    stride: Any,
    rate: Any,
    correlation: Any,
    volatilities: Any,
    calendar: Any,
    log_spots: Any,
    sets: Any,
) -> None:
    for tile in prange(stride // TILE):
        start = np.int64(tile) * TILE
        own = log_spots[start:]
        simulate_tile(first + np.uint64(start), seed, np.int64(stride), rate, correlation, volatilities, calendar, own)


@inlined
def add_trade(terms: Any, log_spot: Any, spot: Any, values: Any) -> None:
    """Add one trade's value on each of a tile's paths to `values`."""
    slope, offset, gap, cash, weight = terms[0], terms[1], terms[2], terms[3], terms[4]
    for i in range(TILE):
        d1 = slope * log_spot[i] + offset
        density = spot[i] * gaussian(d1)
        values[i] += weight * (times_quick_cdf(spot[i], density, d1) - times_quick_cdf(cash, density, d1 - gap))


@compiled
def revalue_tile(
    first_live: Any, assets: Any, stride: Any, sets: Any, terms: Any, log_spots: Any, exposures: Any
) -> None:
    """Value the live trades on one date, net them by set, and store a tile's exposures."""
    trades, values, spot = terms.size // TERMS, np.zeros((sets, TILE), terms.dtype), np.empty(TILE, terms.dtype)
    for start in range(first_live, min(first_live + assets, trades)):
        log_spot = log_spots[start % assets * stride :]
        for i in range(TILE):
            spot[i] = exp_of_product(log_spot[i], like(spot[i], 1))
        for trade in range(start, trades, assets):
            own = terms[trade * TERMS :]
            add_trade(own, log_spot, spot, values[np.int64(own[5])])
    for i in range(TILE):
        exposures[i] = 0
        for netting_set in range(sets):
            exposures[i] += like(spot[i], 0) if values[netting_set, i] <= 0 else values[netting_set, i]


def revalue(
    trades: Any, assets: Any, stride: Any, calendar: Any, terms: Any, log_spots: Any, exposures: Any, sets: Any
) -> None:
    dates, length = len(calendar), np.int64(trades) * TERMS
    # Dates differ in their work, and each thread gets a run of jobs. So the date varies fastest, to balance the load.
    for job in prange(stride // TILE * dates):
        start, date = np.int64(job) // dates * TILE, np.int64(job) % dates
        counts = np.int64(calendar[date, FIRST_LIVE]), np.int64(assets), np.int64(stride), np.int64(sets)
        own, spots = terms[date * length : (date + 1) * length], log_spots[date * assets * stride + start :]
        revalue_tile(counts[0], counts[1], counts[2], counts[3], own, spots, exposures[date * stride + start :])


def add_losses(
    count: Any,
    dates: Any,
    stride: Any,
    unit: Any,
    calendar: Any,
    exposures: Any,
    loss: Any,
    exposure: Any,
    loss_moments: Any,
    exposure_moments: Any,
    sets: Any,
) -> None:
    for tile in prange(stride // TILE):
        start = np.int64(tile) * TILE
        stop = min(start + TILE, np.int64(count))
        for i in range(start, stop):
            loss[i] = 0
            for date in range(np.int64(dates)):
                exposure[i, date] = exposures[date * stride + i]
                loss[i] += calendar[date, LOSS_WEIGHT] * exposure[i, date]
        store_moments(loss[start:stop], loss_moments[4 * np.int64(tile) :])
        for date in range(np.int64(dates)):
            store_moments(
                exposures[date * stride :][start:stop], exposure_moments[4 * (np.int64(tile) * dates + date) :]
            )


def find_tails(count: Any, stride: Any, wanted: Any, exposures: Any, tails: Any, sets: Any) -> None:
    for date in prange(len(tails)):
        keep_highest(exposures[np.int64(date) * stride :][:count], 0, tails[date])
