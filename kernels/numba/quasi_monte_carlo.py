"""An option's price from Sobol points and a Brownian bridge. kernels/quasi_monte_carlo.h explains the tables."""

import math
from typing import Any

import numpy as np
from numba import prange

from finbench.kernels.numba import polynomials as fits
from finbench.kernels.numba.elementary import exp_of_product, log_of_ratio
from finbench.kernels.numba.primitives import add_keeping, compiled, inlined, larger, like, polynomial
from finbench.kernels.numba.random import uniform

# This many paths advance together, and the loops over them vectorise.
TILE = 256
REPLICATES, RUN, SLOTS = 16, 32, 13


@compiled
def make_run(first_number: Any, directions: Any, points: Any) -> None:
    """Store RUN successive Sobol points, in Gray-code order."""
    dimensions, last_code = directions.shape[1], 0
    x = np.zeros(dimensions, np.uint32)
    for n in range(RUN):
        number = (first_number + n) & 0xFFFFFFFF
        gray, point = number ^ number >> 1, points[n * dimensions :]
        changed, last_code, bit = gray ^ last_code, gray, 0
        while changed >> bit:
            for k in range(dimensions if changed >> bit & 1 else 0):
                x[k] ^= directions[bit, k]
            bit += 1
        for k in range(dimensions):
            point[k] = x[k]


def make_points(first: Any, runs: Any, dimensions: Any, directions: Any, points: Any, geometric: Any) -> None:
    for run in prange(runs):
        start = np.int64(run) * RUN
        make_run(np.int64(first) // REPLICATES + start, directions, points[start * dimensions :])


@inlined
def inverse_normal(model: Any, x: Any) -> Any:
    """The normal quantile of (x + 1/2) / 2³², in the type of `model`."""
    bits, one = np.int32(x), like(model, 1)
    tail, centred = uniform(model, np.int32(bits ^ bits >> 31)), uniform(model, np.int32(bits ^ -(2**31)))
    t = one / (like(model, 10) - log_of_ratio(like(model, 4) * tail * (one - tail), one))
    return (centred + centred) * polynomial(
        like(model, 29) * t - like(model, 1.9), fits.INVERSE_FP32, fits.INVERSE_FP64
    )


@compiled
def fill_in(words: Any, weight: Any, deviation: Any, left: Any, right: Any, level: Any) -> None:
    """Place one date of the Brownian bridge between the levels `left` and `right`, on a tile of paths."""
    for i in range(TILE):
        level[i] = left[i] + weight * (right[i] - left[i]) + deviation * inverse_normal(weight, words[i])


@compiled
def observe(geometric: Any, level: Any, totals: Any, lost: Any) -> None:
    """Add a date to each path's total: its log for a geometric average, and otherwise its spot."""
    if geometric:
        for i in range(TILE):
            totals[i], lost[i] = add_keeping(totals[i], lost[i] + level[i])
    else:
        for i in range(TILE):
            totals[i], lost[i] = add_keeping(totals[i], lost[i] + exp_of_product(level[i], like(level[i], 1)))


@compiled
def averages(geometric: Any, replicate: Any, ends: Any, points: Any, shifts: Any, spans: Any, slots: Any) -> Any:
    """The average spots of a tile's paths, discounted and divided by the first spot.

    `replicate` is the first path's. `ends` holds the logs of the first and last spots with no volatility, and the
    standard deviation at expiry.
    """
    dimensions, words = slots.size, np.empty(TILE + REPLICATES, np.uint32)
    levels, totals, lost = (
        np.empty((SLOTS, TILE), spans.dtype),
        np.zeros(TILE, spans.dtype),
        np.zeros(TILE, spans.dtype),
    )
    levels[0], levels[1] = ends[0], ends[1]
    for k in range(dimensions):
        for n in range(TILE // REPLICATES + 1):
            point = points[n * dimensions + k]
            for r in range(REPLICATES):
                words[n * REPLICATES + r] = point ^ shifts[k, r]
        left, right, level = levels[slots[k] & 255], levels[slots[k] >> 8 & 255], levels[slots[k] >> 16]
        fill_in(words[replicate:], spans[k, 0], ends[2] * spans[k, 1], left, right, level)
        observe(geometric, level, totals, lost)
    for i in range(TILE):
        mean = totals[i] / like(totals[i], dimensions)
        totals[i] = exp_of_product(mean, like(mean, 1)) if geometric else mean
    return totals


def price_paths(
    first: Any,
    count: Any,
    tiles: Any,
    dimensions: Any,
    side: Any,
    spot: Any,
    strike: Any,
    expiry: Any,
    rate: Any,
    dividend: Any,
    volatility: Any,
    points: Any,
    shifts: Any,
    spans: Any,
    slots: Any,
    payoff: Any,
    tile_sums: Any,
    geometric: Any,
) -> None:
    end = -(dividend + like(spot, 0.5) * volatility * volatility) * expiry
    cash, replicate = strike * exp_of_product(-rate, expiry), np.int64(first) % REPLICATES
    for tile in prange(tiles):
        start, ends = np.int64(tile) * TILE, (-rate * expiry, end, volatility * math.sqrt(expiry))
        means = averages(geometric, replicate, ends, points[start // REPLICATES * dimensions :], shifts, spans, slots)
        own = payoff[start : min(start + TILE, np.int64(count))]
        for i in range(own.size):
            own[i] = larger(side * (spot * means[i] - cash), 0)
        for r in range(REPLICATES):
            tile_sums[r * tiles + np.int64(tile)] = own[(r - replicate) % REPLICATES :: REPLICATES].sum()


def add_replicates(tiles: Any, tile_sums: Any, replicate_sums: Any, geometric: Any) -> None:
    for r in range(REPLICATES):
        total = lost = like(tile_sums[0], 0)
        for value in tile_sums[r * tiles : (r + 1) * tiles]:
            total, lost = add_keeping(total, lost + value)
        replicate_sums[r] = total + lost
