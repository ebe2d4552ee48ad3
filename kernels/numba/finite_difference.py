"""American and European options by Crank-Nicolson. kernels/finite_difference.h explains the method.

A sweep goes from node to node, so the loops that vectorise are across a tile's options.
"""

import math
from typing import Any

import numpy as np
from numba import prange

from finbench.kernels.numba.elementary import exp_less_one, exp_of_product, log_of_ratio, tiny
from finbench.kernels.numba.primitives import compiled, inlined, larger, like, smaller

TILE = 32
# Where each row of a tile's `terms` starts. At the time being solved for, exercise pays LEVEL − SLOPE × RISE.
ASSET, CASH, ASSET_YIELD, RATE, EXPIRY, BASE, SPACING, LOWER, UPPER, LEVEL, SLOPE = range(0, 11 * TILE, TILE)


@compiled
def find_exercise(terms: Any, share_of_expiry: Any) -> None:
    """Set LEVEL and SLOPE for the time that is this share of each option's expiry."""
    for i in range(TILE):
        time = share_of_expiry * terms[EXPIRY + i]
        terms[SLOPE + i] = slope = terms[ASSET + i] * exp_of_product(-terms[ASSET_YIELD + i], time)
        terms[LEVEL + i] = terms[CASH + i] * exp_of_product(-terms[RATE + i], time) - slope - terms[BASE + i]


@inlined
def grid_half_width(option: Any, deviation: Any, american: Any) -> Any:
    """The grid's half-width in the log of the spot."""
    drift = (option[RATE] - option[ASSET_YIELD]) * option[EXPIRY]
    to_kink = abs(log_of_ratio(option[ASSET], option[CASH]) + (smaller(drift, 0) if american else drift))
    least = larger(smaller(like(drift, 0.5) * to_kink, 0.01), 1e-10)
    return smaller(larger(like(drift, 5) * deviation, least), 16)


@compiled
def find_weights(terms: Any, volatility: Any, nodes: Any, steps: Any, american: Any) -> None:
    """Set each option's spacing, and the factors of its two sweeps."""
    one, two = like(terms[0], 1), like(terms[0], 2)
    for i in range(TILE):
        deviation = volatility[i] * math.sqrt(terms[EXPIRY + i])
        terms[SPACING + i] = spacing = grid_half_width(terms[i:], deviation, american) * like(one, 2 / nodes)
        both = deviation * deviation / (spacing * spacing * like(one, 2 * steps))
        above = both / (two + exp_less_one(spacing))
        below = both - above
        pivot = (one + both + math.sqrt(one + two * both + (below - above) * (below - above))) / two
        terms[LOWER + i], terms[UPPER + i] = below / pivot, above / pivot


# Where each row of a node starts, and the length of a node. Its rows lie together, so that the compiler can see that
# they don't overlap. PULL is the splitting's multiplier times a half-step, and SWEPT is the sweeps' working value.
# The grid has a node of padding at each end, from which the sweeps start.
VALUE, PULL, RISE, SWEPT, NODE = range(0, 5 * TILE, TILE)


@inlined
def eliminate(terms: Any, pair: Any) -> None:
    """The forward sweep at the second of two adjacent nodes."""
    for i in range(TILE):
        pair[NODE + SWEPT + i] = pair[NODE + VALUE + i] + pair[NODE + PULL + i] + terms[LOWER + i] * pair[SWEPT + i]


@inlined
def substitute(terms: Any, pair: Any, extrapolation: Any, per_half_step: Any, american: Any) -> None:
    """The backward sweep at the first of two adjacent nodes, which then takes its step in time.

    `extrapolation` is 0 for an implicit half-step, and 1 for a Crank-Nicolson step, which goes as far again.
    """
    one = like(extrapolation, 1)
    for i in range(TILE):
        pair[SWEPT + i] = swept = pair[SWEPT + i] + terms[UPPER + i] * pair[NODE + SWEPT + i]
        halfway = (one - terms[LOWER + i]) * (one - terms[UPPER + i]) * swept - pair[PULL + i]
        held = halfway + extrapolation * (halfway - pair[VALUE + i])
        exercised = terms[LEVEL + i] - terms[SLOPE + i] * pair[RISE + i]
        pair[VALUE + i] = value = larger(held, exercised) if american else held
        pair[PULL + i] = per_half_step * (value - held)


@compiled
def walk_back(terms: Any, nodes: Any, steps: Any, american: Any) -> Any:
    """Take a tile's grids from expiry to today, and return the nodes from the one below the centre on."""
    one, row, last = like(terms[0], 1), np.zeros((nodes + 2) * NODE, terms.dtype), nodes * NODE
    for j in range(nodes):
        node = row[(j + 1) * NODE :]
        for i in range(TILE):
            node[RISE + i] = rise = exp_less_one(terms[SPACING + i] * like(one, j - nodes // 2))
            floor = like(one, 1e6) * tiny(one) - terms[BASE + i]
            node[VALUE + i] = larger(terms[LEVEL + i] - terms[SLOPE + i] * rise, floor)
    # Time is counted in half-steps after today. Between these two times the steps are Crank-Nicolson's.
    left, first_whole, last_whole = 2 * steps, 2 * steps - 4, 8 if nodes * nodes > 512 * steps else 0
    while left > 0:
        is_whole = last_whole < left <= first_whole
        left -= 2 if is_whole else 1
        if american:
            find_exercise(terms, like(one, left / (2 * steps)))
        for i in range(TILE):
            row[SWEPT + i] = (row[NODE + VALUE + i] + row[NODE + PULL + i]) / (one - terms[LOWER + i])
        for j in range(nodes):
            eliminate(terms, row[j * NODE :])
        for i in range(TILE):
            row[last + NODE + SWEPT + i] = row[last + SWEPT + i] / (one - terms[UPPER + i])
        extrapolation, per_half_step = like(one, is_whole), like(one, 0.5 if is_whole else 1)
        for j in range(nodes, 0, -1):
            substitute(terms, row[j * NODE :], extrapolation, per_half_step, american)
    return row[nodes // 2 * NODE :]


@compiled
def price_tile(start: Any, steps: Any, nodes: Any, american: Any, is_put: Any, inputs: Any, outputs: Any) -> None:
    (spot, strike, expiry, rate, dividend, volatility), (price, delta, gamma) = inputs, outputs
    one, terms = like(spot[0], 1), np.zeros(SLOPE + TILE, spot.dtype)
    for i in range(TILE):
        k, option = start + i, terms[i:]
        option[ASSET], option[CASH] = (spot[k], strike[k]) if is_put[k] else (strike[k], spot[k])
        option[ASSET_YIELD], option[RATE] = (dividend[k], rate[k]) if is_put[k] else (rate[k], dividend[k])
        option[EXPIRY] = expiry[k]
    find_weights(terms, volatility[start:], nodes, steps, american)
    find_exercise(terms, one)
    for i in range(TILE):
        option = terms[i:]
        option[BASE] = larger(larger(option[LEVEL], option[CASH] - option[ASSET] if american else like(one, 0)), 0)
        option[LEVEL] -= option[BASE]

    middle = walk_back(terms, nodes, steps, american)
    for i in range(TILE):
        k, below, centre, above = start + i, middle[i:], middle[NODE + i :], middle[2 * NODE + i :]
        up, down, premium = above[RISE], below[RISE], terms[BASE + i] + centre[VALUE]
        slope_above, slope_below = (above[VALUE] - centre[VALUE]) / up, (below[VALUE] - centre[VALUE]) / down
        slope = (up * slope_below - down * slope_above) / (up - down)
        bend = like(one, 2) * (slope_above - slope_below) / (up - down)
        if not volatility[k] * math.sqrt(expiry[k]) > 0:
            bend = like(one, 0)
        delta[k] = (slope if is_put[k] else premium - slope) / spot[k]
        payoff = terms[CASH + i] - terms[ASSET + i]
        if american and payoff > 0 and centre[VALUE] <= payoff - terms[BASE + i]:
            delta[k], bend = -one if is_put[k] else one, like(one, 0)
        price[k] = like(one, 0) if premium < like(one, 2e6) * tiny(one) else premium
        gamma[k] = bend / spot[k] / spot[k]


def finite_difference(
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
    delta: Any,
    gamma: Any,
    nodes: Any,
    american: Any,
) -> None:
    for tile in prange(price.size // TILE):
        inputs, outputs = (spot, strike, expiry, rate, dividend, volatility), (price, delta, gamma)
        price_tile(np.int64(tile) * TILE, np.int64(steps), np.int64(nodes), american != 0, is_put, inputs, outputs)
