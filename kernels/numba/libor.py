"""A swaption portfolio in the LIBOR market model, with its deltas. kernels/libor.h explains the method."""

from typing import Any

import numpy as np
from numba import prange

from finbench.kernels.numba.elementary import exp_of_product
from finbench.kernels.numba.moments import store_moments
from finbench.kernels.numba.primitives import compiled, larger, like
from finbench.kernels.numba.random import draw_tile

# This many paths advance together, and the loops over them vectorise.
TILE = 128
RATES, RESETS, TENOR, NOTIONAL = 80, 40, 0.25, 100


@compiled
def reset(vol: Any, u: Any, sums: Any) -> None:
    """Take one rate through one reset on a tile of paths, and add its term of the drift to that reset's sums."""
    one, scale, half_vol = like(vol, 1), like(vol, TENOR) * vol, like(vol, 0.5) * vol
    for p in range(TILE):
        sums[p] = total = sums[p] + vol * u[p] / (one + u[p])
        u[p] *= exp_of_product(scale, total - half_vol)


@compiled
def undo_reset(vol: Any, u: Any, adjoint: Any, sums: Any, sum_adjoints: Any) -> None:
    """Undo one rate's reset on a tile of paths, and carry the rate's adjoint back through it."""
    one, scale, half_vol = like(vol, 1), like(vol, TENOR) * vol, like(vol, 0.5) * vol
    for p in range(TILE):
        u[p] *= exp_of_product(scale, half_vol - sums[p])
    for p in range(TILE):
        discount = one / (one + u[p])
        term = vol * u[p] * discount
        sums[p] -= term
        sum_adjoints[p] = total = sum_adjoints[p] + scale * adjoint[p]
        adjoint[p] += total * (term * discount)


@compiled
def settle(last: Any, value: Any, adjoints: Any) -> None:
    """From one path's last rates, store its value and the value's derivative by the log of each rate."""
    one, tenor = like(last[0], 1), like(last[0], TENOR)
    discounted, bond, annuity, payoff = like(one, NOTIONAL), one, like(one, 0), like(one, 0)
    for i in range(RESETS):
        discounted /= one + last[i]
    bonds, numbers, strikes = np.zeros((3, RATES), last.dtype)
    for i in range(RESETS, RATES):
        bonds[i] = bond = bond / (one + last[i])
        annuity += tenor * bond
        if i - RESETS + 1 in (4, 8, 20, 28, 40):
            for strike in (like(one, 0.045), like(one, 0.05), like(one, 0.055)):
                swap = one - bond - strike * annuity
                numbers[i] += like(one, swap > 0)
                strikes[i] += like(one, swap > 0) * strike
                payoff += larger(swap, 0)
    value[0], later_bonds, later_strikes = discounted * payoff, like(one, 0), like(one, 0)
    for i in range(RATES - 1, -1, -1):
        later_strikes += strikes[i]
        later_bonds += bonds[i] * (numbers[i] + tenor * later_strikes)
        adjoints[i] = last[i] / (one + last[i]) * (-value[0] if i < RESETS else discounted * later_bonds)


@compiled
def price_tile(seed: Any, first: Any, forward: Any, volatilities: Any, value: Any, delta: Any, greeks: Any) -> None:
    sums, words = np.empty((RESETS, TILE), value.dtype), np.empty((4, TILE), np.uint32)
    for n in range(0, RESETS, 4):
        draw_tile(seed, first, n // 4, 0, words, sums[n : n + 4])
    sums += sums
    last, adjoints = np.full((RATES, TILE), like(forward, TENOR) * forward), np.empty((RATES, TILE), value.dtype)
    for i in range(RATES):
        for n in range(min(i, RESETS)):
            reset(volatilities[i - n - 1], last[i], sums[n])
    for p in range(TILE):
        settle(last[:, p], value[p:], adjoints[:, p])
    if greeks:
        sum_adjoints = np.zeros_like(sums)
        for i in range(RATES - 1, -1, -1):
            for n in range(min(i, RESETS) - 1, -1, -1):
                undo_reset(volatilities[i - n - 1], last[i], adjoints[i], sums[n], sum_adjoints[n])
            for p in range(TILE):
                delta[p * RATES + i] = adjoints[i, p] / forward


def libor(
    first: Any,
    count: Any,
    seed: Any,
    forward: Any,
    volatilities: Any,
    value: Any,
    delta: Any,
    value_moments: Any,
    delta_moments: Any,
    greeks: Any,
) -> None:
    deltas = delta.reshape(-1)
    for tile in prange(value.size // TILE):
        start = np.int64(tile) * TILE
        stop = min(start + TILE, np.int64(count))
        price_tile(
            seed, first + np.uint64(start), forward, volatilities, value[start:], deltas[start * RATES :], greeks
        )
        store_moments(value[start:stop], value_moments[4 * np.int64(tile) :])
        for i in range(RATES if greeks else 0):
            moments = delta_moments[4 * (np.int64(tile) * RATES + i) :]
            store_moments(deltas[start * RATES + i : stop * RATES : RATES], moments)
