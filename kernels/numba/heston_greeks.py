"""A Bermudan option on the best of several assets under Heston's model, with its Greeks.

The steps, tables and pools are those of kernels/heston_greeks.h and kernels/lib/best_asset.h.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numba import prange

from finbench.kernels.numba.elementary import exp_of_product, log_of_ratio, tiny
from finbench.kernels.numba.moments import store_moments
from finbench.kernels.numba.normal import gaussian, times_normal_cdf
from finbench.kernels.numba.primitives import compiled, inlined, larger, like, smaller
from finbench.kernels.numba.random import draw_tile
from finbench.kernels.numba.regression import TILE, add_others, add_powers, exercise, find_centre, solve_fit

SUMS = 24


class Pools(NamedTuple):
    steps: Any
    row: Any
    kept: Any
    variance_shift: Any
    spot_shift: Any


@inlined
def pools_of(steps: Any, row: Any, kept: Any, variance_shift: Any, spot_shift: Any) -> Pools:
    return Pools(np.int64(steps), np.int64(row), np.int64(kept), np.int64(variance_shift), np.int64(spot_shift))


@inlined
def plane_of(p: Pools, track: Any, shift: Any) -> Any:
    number = np.int64(track)
    return (number if number < p.kept else number - shift) * p.steps * p.row


@compiled
def draw_stream(
    seed: Any,
    start: Any,
    steps: Any,
    row: Any,
    stream: Any,
    plane: Any,
) -> None:
    words, four = np.empty((4, TILE), np.uint32), np.empty((4, TILE), plane.dtype)
    for step in range(steps):
        if step % 4 == 0:
            draw_tile(seed, start, step // 4, stream, words, four)
        z, target = four[step % 4], plane[step * row + start :]
        for i in range(TILE):
            target[i] = z[i]


def draw(
    seed: Any,
    steps: Any,
    row: Any,
    variance_draws: Any,
    spot_draws: Any,
    assets: Any,
) -> None:
    length = np.int64(steps) * row
    for job in prange(row // TILE * assets):
        tile, asset = divmod(np.int64(job), np.int64(assets))
        draw_stream(seed, tile * TILE, np.int64(steps), np.int64(row), 2 * asset, variance_draws[asset * length :])
        draw_stream(seed, tile * TILE, np.int64(steps), np.int64(row), 2 * asset + 1, spot_draws[asset * length :])


@compiled
def quadratic_step(track: Any, v: Any, z: Any, after: Any) -> Any:
    """Andersen's QE scheme without its exponential branch. Returns how many paths need that."""
    long_run, rise, slope, floor = track[2], track[3], track[4], track[5]
    half, one, switch, beyond = like(rise, 0.5), like(rise, 1), like(rise, 1.5), np.int32(0)
    for i in range(z.size):
        mean = v[i] + (long_run - v[i]) * rise
        psi = (slope * v[i] + floor) / (mean * mean)
        half_psi = half * smaller(psi, switch)
        rest = math.sqrt(one - half_psi)
        share = half_psi / (one + rest)
        shock = (one + one) * math.sqrt(rest * share) * z[i] + share * (z[i] * z[i] - one)
        after[i] = larger(mean + mean * shock, 0) if psi <= switch else -psi
        beyond += np.int32(psi > switch)
    return beyond


@compiled
def exponential_step(track: Any, v: Any, z: Any, psi: Any) -> None:
    """The scheme's other branch. The next variances replace `psi`."""
    long_run, rise, one = track[2], track[3], like(track[0], 1)
    for i in range(psi.size):
        mean, scale = v[i] + (long_run - v[i]) * rise, like(one, 0.5) * (one + psi[i])
        above = times_normal_cdf(one, gaussian(z[i]), -z[i])
        psi[i] = larger(-mean * scale * log_of_ratio(above * scale, one), 0)


@compiled
def variance_tile(p: Pools, track: Any, draws: Any, plane: Any) -> None:
    """The exponential branch is rare. The first loop marks with −ψ the paths that need it, and they are gathered."""
    v, marked, gathered = np.full(TILE, track[1]), np.empty(TILE + 1, np.uint32), np.empty((3, TILE), plane.dtype)
    for step in range(p.steps):
        z, after, count = draws[step * p.row :][:TILE], plane[step * p.row :][:TILE], np.uint64(0)
        for i in range(TILE if quadratic_step(track, v, z, after) else 0):
            marked[count] = i
            count += np.uint64(after[i] < 0)
        for n, i in enumerate(marked[:count]):
            gathered[0, n], gathered[1, n], gathered[2, n] = v[i], z[i], -after[i]
        exponential_step(track, gathered[0], gathered[1], gathered[2, :count])
        for n, i in enumerate(marked[:count]):
            after[i] = gathered[2, n]
        v = after


def step_variances(
    steps: Any,
    first_track: Any,
    tracks: Any,
    row: Any,
    kept: Any,
    variance_shift: Any,
    spot_shift: Any,
    variance_tracks: Any,
    variance_draws: Any,
    variances: Any,
    assets: Any,
) -> None:
    for job in prange(row // TILE * tracks):
        p = pools_of(steps, row, kept, variance_shift, spot_shift)
        start, track = np.int64(job) // tracks * TILE, np.int64(job) % tracks + first_track
        draws = variance_draws[np.int64(variance_tracks[track, 0]) * p.steps * p.row + start :]
        variance_tile(p, variance_tracks[track], draws, variances[plane_of(p, track, p.variance_shift) + start :])


@compiled
def spot_tile(p: Pools, track: Any, draws: Any, variances: Any, plane: Any) -> None:
    long_run, rise, drift, lever, pull, own = track[3], track[4], track[5], track[6], track[7], track[8]
    least = track[9] + tiny(own)
    v, z, log_return = np.full(TILE, track[2]), np.empty(TILE, plane.dtype), np.zeros(TILE, plane.dtype)
    for step in range(p.steps):
        after, spot = variances[step * p.row :][:TILE], plane[step * p.row :]
        z[:] = 0
        for j in range(np.int64(track[0]) + 1):
            weight, its_draws = track[10 + j], draws[(j * p.steps + step) * p.row :]
            for i in range(TILE):
                z[i] += weight * its_draws[i]
        for i in range(TILE):
            mean, both = v[i] + (long_run - v[i]) * rise, v[i] + after[i]
            log_return[i] += drift + lever * (after[i] - mean) + pull * both + math.sqrt(own * both + least) * z[i]
        for i in range(TILE):
            spot[i] = exp_of_product(log_return[i], like(own, 1))
        v = after


def step_spots(
    steps: Any,
    first_track: Any,
    tracks: Any,
    row: Any,
    kept: Any,
    variance_shift: Any,
    spot_shift: Any,
    spot_tracks: Any,
    spot_draws: Any,
    variances: Any,
    spots: Any,
    assets: Any,
) -> None:
    for job in prange(row // TILE * tracks):
        p = pools_of(steps, row, kept, variance_shift, spot_shift)
        start, track = np.int64(job) // tracks * TILE, np.int64(job) % tracks + first_track
        its_variances = variances[plane_of(p, spot_tracks[track, 1], p.variance_shift) + start :]
        spot_tile(
            p, spot_tracks[track], spot_draws[start:], its_variances, spots[plane_of(p, track, p.spot_shift) + start :]
        )


@inlined
def growth_by(date: Any, scenario: Any) -> Any:
    return exp_of_product(scenario[0], like(scenario[0], date))


@inlined
def ranked(value: Any, variance: Any, first: Any, second: Any, v: Any) -> tuple[Any, Any, Any]:
    """The two highest values and the leader's variance, with one more asset."""
    # A weighted sum, since a choice between two loads would become a branch.
    leads = like(value, value > first)
    return larger(first, value), larger(second, smaller(first, value)), v - leads * v + leads * variance


@inlined
def asset_at(p: Pools, scenario: Any, j: Any, at: Any, side: Any, variances: Any, spots: Any) -> tuple[Any, Any, Any]:
    """Its weight, spots and variances."""
    spot, variance = plane_of(p, scenario[3 * j + 2], p.spot_shift), plane_of(p, scenario[3 * j + 3], p.variance_shift)
    return side * scenario[3 * j + 1], spots[spot + at :], variances[variance + at :]


@compiled
def states_of(p: Pools, scenario: Any, date: Any, start: Any, count: Any, side: Any, variances: Any, spots: Any) -> Any:
    """x, y and v of the tile that starts at that path, without the padding. Each pass takes two more assets."""
    size, at, assets = min(TILE, np.int64(count) - start), (np.int64(date) - 1) * p.row + start, scenario.size // 3
    first, second, v = np.empty(size, spots.dtype), np.empty(size, spots.dtype), np.empty(size, spots.dtype)
    growth, lowest = growth_by(date, scenario), like(side, -1e30)
    weight, spot, variance = asset_at(p, scenario, 0, at, growth * side, variances, spots)
    for i in range(size):
        first[i], second[i], v[i] = weight * spot[i] - side, lowest if assets > 1 else like(side, 0), variance[i]
    for j in range(1, assets, 2):
        weight, spot, variance = asset_at(p, scenario, j, at, growth * side, variances, spots)
        # With none left to pair it with, the same asset stands in, and is put last.
        other, other_spot, other_variance = asset_at(
            p, scenario, min(j + 1, assets - 1), at, growth * side, variances, spots
        )
        less = side if j + 1 < assets else -lowest
        for i in range(size):
            a, b, c = ranked(weight * spot[i] - side, variance[i], first[i], second[i], v[i])
            first[i], second[i], v[i] = ranked(other * other_spot[i] - less, other_variance[i], a, b, c)
    return first, second, v


def find_centres(
    count: Any,
    steps: Any,
    first_date: Any,
    first_scenario: Any,
    batch: Any,
    row: Any,
    kept: Any,
    variance_shift: Any,
    spot_shift: Any,
    side: Any,
    strike: Any,
    scenarios: Any,
    variances: Any,
    spots: Any,
    fits: Any,
    assets: Any,
) -> None:
    dates = np.int64(fits.shape[1])
    for job in prange(batch * dates):
        p = pools_of(steps, row, kept, variance_shift, spot_shift)
        scenario, n = np.int64(job) // dates + first_scenario, np.int64(job) % dates
        x, y, v = states_of(p, scenarios[scenario], first_date + n, 0, count, side, variances, spots)
        find_centre(x, y, v, fits[scenario, n])


def step_back(
    count: Any,
    steps: Any,
    first_date: Any,
    first_scenario: Any,
    batch: Any,
    row: Any,
    kept: Any,
    variance_shift: Any,
    spot_shift: Any,
    side: Any,
    strike: Any,
    scenarios: Any,
    variances: Any,
    spots: Any,
    date: Any,
    tiles: Any,
    windows: Any,
    fits: Any,
    payoffs: Any,
    tile_sums: Any,
    assets: Any,
) -> None:
    n = np.int64(date) - first_date
    for job in prange(np.int64(batch) * tiles):
        p = pools_of(steps, row, kept, variance_shift, spot_shift)
        scenario, start = np.int64(job) % batch + first_scenario, np.int64(job) // batch * TILE
        x, y, v = states_of(p, scenarios[scenario], date, start, count, side, variances, spots)
        own = payoffs[scenario * p.row + start :][: x.size]
        worth = strike / growth_by(date, scenarios[scenario])
        exercise(x, y, v, fits[scenario, n], windows[scenario], date == steps, worth, own)
        if n > 0:
            x, y, v = states_of(p, scenarios[scenario], np.int64(date) - 1, start, count, side, variances, spots)
            sums = tile_sums[((scenario - first_scenario) * tiles + start // TILE) * SUMS :]
            add_powers(x, fits[scenario, n - 1, 0], own, sums)
            add_others(x, y, v, fits[scenario, n - 1], own, sums)


def solve(
    count: Any,
    steps: Any,
    first_date: Any,
    first_scenario: Any,
    batch: Any,
    row: Any,
    kept: Any,
    variance_shift: Any,
    spot_shift: Any,
    side: Any,
    strike: Any,
    scenarios: Any,
    variances: Any,
    spots: Any,
    date: Any,
    tiles: Any,
    tile_sums: Any,
    fits: Any,
    assets: Any,
) -> None:
    for n in range(np.int64(batch)):
        scenario, own = first_scenario + n, tile_sums[n * tiles * SUMS :][: tiles * SUMS].reshape((-1, SUMS))
        solve_fit(own, strike / growth_by(date, scenarios[scenario]), fits[scenario, np.int64(date) - first_date])


def take_differences(
    count: Any,
    row: Any,
    scenarios: Any,
    estimates: Any,
    strike: Any,
    differences: Any,
    payoffs: Any,
    payoff: Any,
    effect: Any,
    moments: Any,
    assets: Any,
) -> None:
    for tile in prange(row // TILE):
        start = np.int64(tile) * TILE
        stop = min(start + TILE, np.int64(count))
        for i in range(start, stop):
            for s in range(np.int64(scenarios)):
                payoff[i, s] = payoffs[s * row + i]
            for k in range(np.int64(estimates)):
                value = like(strike, 0)
                for n in range(0, 8, 2):
                    value += differences[k, n + 1] * payoff[i, np.int64(differences[k, n])]
                effect[i, k] = value
        for k in range(np.int64(estimates)):
            store_moments(effect[start:stop, k], moments[4 * (np.int64(tile) * estimates + k) :])
