"""A worst-of autocallable note under local volatility. kernels/autocallable.h explains the tables."""

from typing import Any, NamedTuple

import numpy as np
from numba import prange

from finbench.kernels.numba.elementary import exp_of_product
from finbench.kernels.numba.moments import store_moments
from finbench.kernels.numba.primitives import compiled, fused, larger, like, smaller
from finbench.kernels.numba.random import HALF, box_muller, philox

# This many paths advance together. Those still live are kept at the front of each array, so the loops vectorise.
TILE = 512
# The loops run on past the live paths to a multiple of this, which costs less than finishing them one at a time.
WHOLE_VECTORS = 32
STEPS_PER_ROW = 7
# The columns of `calendar`.
STEPS_TAKEN, TIME, DISCOUNT, LOG_FORWARD, GROWTH, HALF_DT, OWN, COMMON = range(8)


class Note(NamedTuple):
    coupon: Any
    coupon_barrier: Any
    call_barrier: Any
    knock_in: Any


class Paths(NamedTuple):
    """A value for each live path. `states` has a row for each asset."""

    numbers: Any
    states: Any
    worst: Any
    lowest: Any
    unpaid: Any


@compiled
def draw_words(length: Any, seed: Any, numbers: Any, step: Any, stream: Any, words: Any) -> None:
    x0, x1, x2, x3 = words[0], words[1], words[2], words[3]
    for i in range(length):
        path = numbers[i]
        x0[i], x1[i], x2[i], x3[i] = philox(path, path >> HALF, np.uint64(step), np.uint64(stream), seed, seed >> HALF)


@compiled
def draw_pair(length: Any, x0: Any, x1: Any, z0: Any, z1: Any) -> None:
    for i in range(length):
        z0[i], z1[i] = box_muller(z0[i], x0[i], x1[i])


@compiled
def look_up(length: Any, lines: Any, states: Any, cells: Any, volatilities: Any) -> None:
    """The loads have a loop of their own, because they would stop the rest from vectorising."""
    for i in range(length):
        place = states[i] * like(states[i], 32) + like(states[i], 81)
        cells[i] = np.int32(smaller(larger(place, like(place, 0)), like(place, 128)))
    for i in range(length):
        volatilities[i] = fused(lines[cells[i], 1], states[i], lines[cells[i], 0])


@compiled
def move(length: Any, period: Any, draws: Any, sums: Any, volatilities: Any, states: Any, worst: Any) -> None:
    """Take one asset's Euler step."""
    half_dt, own, common = period[HALF_DT], period[OWN], period[COMMON]
    for i in range(length):
        shock = fused(own, draws[i], common * sums[i])
        state = fused(volatilities[i], fused(-half_dt, volatilities[i], shock), states[i])
        states[i], worst[i] = state, smaller(worst[i], state)


@compiled
def walk(length: Any, period: Any, lines: Any, seed: Any, first_step: Any, paths: Paths) -> None:
    """Take the paths through a period's steps. `paths.worst` then has the log of the worst spot at its end."""
    assets, end, worst, lowest = len(paths.states), np.int64(period[STEPS_TAKEN]), paths.worst, paths.lowest
    words, cells = np.empty((4, TILE), np.uint32), np.empty(TILE, np.uint32)
    draws = np.empty((assets + 1, TILE), worst.dtype)
    sums, volatilities = np.empty(TILE, worst.dtype), np.empty(TILE, worst.dtype)
    for step in range(first_step, end):
        for asset in range(0, assets, 2):
            if asset % 4 == 0:
                draw_words(length, seed, paths.numbers, step, asset // 4, words)
            draw_pair(length, words[asset % 4], words[asset % 4 + 1], draws[asset], draws[asset + 1])
        for i in range(length):
            sums[i], worst[i] = 0, np.inf
        for asset in range(assets):
            own = draws[asset]
            for i in range(length):
                sums[i] += own[i]
        for asset in range(assets):
            look_up(length, lines[step // STEPS_PER_ROW, asset], paths.states[asset], cells, volatilities)
            move(length, period, draws[asset], sums, volatilities, paths.states[asset], worst)
        log_forward = period[LOG_FORWARD] - period[GROWTH] * like(period[GROWTH], end - 1 - step)
        for i in range(length):
            worst[i] += log_forward
            lowest[i] = smaller(lowest[i], worst[i])


@compiled
def observe(
    live: Any, period: Any, note: Note, is_expiry: Any, first: Any, paths: Paths, payoff: Any, life: Any
) -> Any:
    """Make a date's payments, move the paths that aren't called to the front, and return how many they are."""
    kept, zero, one = 0, like(note.coupon, 0), like(note.coupon, 1)
    for i in range(live):
        worst, due, place = paths.worst[i], paths.unpaid[i] + one, paths.numbers[i] - first
        paid = due if worst >= note.coupon_barrier else zero
        redemption = one if worst >= note.call_barrier or is_expiry else zero
        if is_expiry and worst < note.call_barrier and paths.lowest[i] < note.knock_in:
            redemption = exp_of_product(smaller(worst, zero), one)
        payoff[place] += period[DISCOUNT] * (note.coupon * paid + redemption)
        life[place] = period[TIME]
        if worst < note.call_barrier:
            paths.numbers[kept], paths.lowest[kept], paths.unpaid[kept] = paths.numbers[i], paths.lowest[i], due - paid
            for asset in range(len(paths.states)):
                paths.states[asset, kept] = paths.states[asset, i]
            kept += 1
    return kept


@compiled
def price_tile(first: Any, seed: Any, note: Note, lines: Any, calendar: Any, payoff: Any, life: Any) -> None:
    real, live, step = payoff.dtype, payoff.size, np.int64(0)
    numbers, states = np.empty(TILE, np.uint64), np.zeros((lines.shape[1], TILE), real)
    paths = Paths(numbers, states, np.empty(TILE, real), np.empty(TILE, real), np.zeros(TILE, real))
    for i in range(TILE):
        numbers[i], paths.lowest[i] = first + np.uint64(i), np.inf
    for i in range(live):
        payoff[i] = 0
    for date in range(len(calendar)):
        period = calendar[date]
        walk((live + WHOLE_VECTORS - 1) // WHOLE_VECTORS * WHOLE_VECTORS, period, lines, seed, step, paths)
        live = observe(live, period, note, date + 1 == len(calendar), first, paths, payoff, life)
        step = np.int64(period[STEPS_TAKEN])
        if live == 0:
            break


def autocallable(
    first: Any,
    count: Any,
    seed: Any,
    observations: Any,
    coupon: Any,
    coupon_barrier: Any,
    call_barrier: Any,
    knock_in: Any,
    lines: Any,
    calendar: Any,
    payoff: Any,
    life: Any,
    payoff_moments: Any,
    life_moments: Any,
    assets: Any,
) -> None:
    for tile in prange((count + TILE - 1) // TILE):
        start = np.int64(tile) * TILE
        stop = min(start + TILE, np.int64(count))
        note = Note(coupon, coupon_barrier, call_barrier, knock_in)
        price_tile(first + np.uint64(start), seed, note, lines, calendar, payoff[start:stop], life[start:stop])
        store_moments(payoff[start:stop], payoff_moments[4 * np.int64(tile) :])
        store_moments(life[start:stop], life_moments[4 * np.int64(tile) :])
