"""The kernels that simulate Heston's model. kernels/heston_greeks.h describes the schemes and their tables."""

import math
from typing import Any, NamedTuple

import numpy as np
from numba import prange

from finbench.kernels.numba.best_asset import Layout, layout_of, track_offset
from finbench.kernels.numba.elementary import exp_of_product, log_of_ratio, tiny
from finbench.kernels.numba.normal import gaussian, times_normal_cdf
from finbench.kernels.numba.primitives import compiled, inlined, larger, like, smaller
from finbench.kernels.numba.random import draw_tile
from finbench.kernels.numba.regression import TILE

# The column of `spot_tracks` at which the row of the Cholesky factor starts.
CHOLESKY = 8


class Segment(NamedTuple):
    """The steps to simulate, and the rows of the checkpoints to start from and to leave. For either, 0 means none."""

    steps: Any
    resume_row: Any
    save_row: Any


@inlined
def row_of(layout: Layout, plane: Any, row: Any) -> Any:
    return plane[np.int64(row) * layout.stride :][:TILE]


@inlined
def copy_tile(source: Any, target: Any) -> None:
    for i in range(TILE):
        target[i] = source[i]


@compiled
def draw_stream(seed: Any, start: Any, first_step: Any, steps: Any, stride: Any, stream: Any, plane: Any) -> None:
    """Store one stream's draws for every step of the tile that begins with path `start`."""
    words, four = np.empty((4, TILE), np.uint32), np.empty((4, TILE), plane.dtype)
    for step in range(steps):
        if step % 4 == 0:
            draw_tile(seed, start, (first_step + step) // 4, stream, words, four)
        copy_tile(four[step % 4], plane[step * stride + start :])


def draw(seed: Any, first_step: Any, steps: Any, rows: Any, stride: Any, variance_draws: Any, spot_draws: Any) -> None:
    """Fill the two buffers, each of which has a plane for every asset."""
    length = np.int64(rows) * stride
    assets = variance_draws.size // length
    for job in prange(stride // TILE * assets):
        tile, asset = divmod(np.int64(job), assets)
        start, first, count, apart = tile * TILE, np.int64(first_step), np.int64(steps), np.int64(stride)
        draw_stream(seed, start, first, count, apart, 2 * asset, variance_draws[asset * length :])
        draw_stream(seed, start, first, count, apart, 2 * asset + 1, spot_draws[asset * length :])


@compiled
def quadratic_step(track: Any, v: Any, z: Any, after: Any) -> Any:
    """Take the quadratic branch of Andersen's QE scheme, from the variances `v` to `after`.

    A path that needs the exponential branch gets −ψ instead. The result is the number of such paths.
    """
    _, long_run, reversion, slope, intercept = track
    half, one, switch, exponential = like(slope, 0.5), like(slope, 1), like(slope, 1.5), np.int32(0)
    for i in range(z.size):
        mean = v[i] + (long_run - v[i]) * reversion
        psi = (slope * v[i] + intercept) / (mean * mean)
        half_psi = half * smaller(psi, switch)
        rest = math.sqrt(one - half_psi)
        share = half_psi / (one + rest)
        shock = (one + one) * math.sqrt(rest * share) * z[i] + share * (z[i] * z[i] - one)
        after[i] = larger(mean + mean * shock, 0) if psi <= switch else -psi
        exponential += np.int32(psi > switch)
    return exponential


@compiled
def exponential_step(track: Any, v: Any, z: Any, psi: Any) -> None:
    """Take the exponential branch of Andersen's QE scheme. The next variances overwrite `psi`."""
    _, long_run, reversion, _, _ = track
    one = like(long_run, 1)
    for i in range(psi.size):
        mean, scale = v[i] + (long_run - v[i]) * reversion, like(one, 0.5) * (one + psi[i])
        above = times_normal_cdf(one, gaussian(z[i]), -z[i])
        psi[i] = larger(-mean * scale * log_of_ratio(above * scale, one), 0)


@compiled
def variance_tile(layout: Layout, segment: Segment, track: Any, draws: Any, plane: Any) -> None:
    """Simulate a tile of one variance track. The few paths that need the exponential branch are gathered for it."""
    v, marked, gathered = np.full(TILE, track[0]), np.empty(TILE + 1, np.uint32), np.empty((3, TILE), plane.dtype)
    if segment.resume_row:
        v = row_of(layout, plane, segment.resume_row)
    for step in range(np.int64(segment.steps)):
        z, after, count = row_of(layout, draws, step), row_of(layout, plane, step), np.uint64(0)
        for i in range(TILE if quadratic_step(track, v, z, after) else 0):
            marked[count] = i
            count += np.uint64(after[i] < 0)
        for n, i in enumerate(marked[:count]):
            gathered[0, n], gathered[1, n], gathered[2, n] = v[i], z[i], -after[i]
        exponential_step(track, gathered[0], gathered[1], gathered[2, :count])
        for n, i in enumerate(marked[:count]):
            after[i] = gathered[2, n]
        v = after
    if segment.save_row:
        copy_tile(v, row_of(layout, plane, segment.save_row))


def step_variances(
    first_track: Any,
    tracks: Any,
    steps: Any,
    resume_row: Any,
    save_row: Any,
    rows: Any,
    stride: Any,
    kept: Any,
    variance_shift: Any,
    variance_tracks: Any,
    variance_assets: Any,
    variance_draws: Any,
    variances: Any,
) -> None:
    for job in prange(stride // TILE * tracks):
        layout, segment = layout_of(rows, stride, kept, variance_shift), Segment(steps, resume_row, save_row)
        start, track = np.int64(job) // tracks * TILE, np.int64(job) % tracks + first_track
        draws = variance_draws[np.int64(variance_assets[track]) * layout.rows * layout.stride + start :]
        variance_tile(layout, segment, variance_tracks[track], draws, variances[track_offset(layout, track) + start :])


@compiled
def spot_tile(layout: Layout, segment: Segment, track: Any, asset: Any, draws: Any, variances: Any, plane: Any) -> None:
    """Simulate a tile of one spot track."""
    first_variance, long_run, reversion, drift, leverage, convexity, slope, intercept = track[:CHOLESKY]
    intercept += tiny(slope)
    v, z, log_return = np.full(TILE, first_variance), np.empty(TILE, plane.dtype), np.zeros(TILE, plane.dtype)
    if segment.resume_row:
        v = row_of(layout, variances, segment.resume_row)
        copy_tile(row_of(layout, plane, segment.resume_row), log_return)
    for step in range(np.int64(segment.steps)):
        after, spot = row_of(layout, variances, step), row_of(layout, plane, step)
        z[:] = 0
        for j in range(asset + 1):
            weight, asset_draws = track[CHOLESKY + j], row_of(layout, draws, j * layout.rows + step)
            for i in range(TILE):
                z[i] += weight * asset_draws[i]
        for i in range(TILE):
            mean, both = v[i] + (long_run - v[i]) * reversion, v[i] + after[i]
            log_return[i] += (
                drift + leverage * (after[i] - mean) + convexity * both + math.sqrt(slope * both + intercept) * z[i]
            )
        for i in range(TILE):
            spot[i] = exp_of_product(log_return[i], like(slope, 1))
        v = after
    if segment.save_row:
        copy_tile(log_return, row_of(layout, plane, segment.save_row))


def step_spots(
    first_track: Any,
    tracks: Any,
    steps: Any,
    resume_row: Any,
    save_row: Any,
    rows: Any,
    stride: Any,
    kept: Any,
    variance_shift: Any,
    spot_shift: Any,
    spot_tracks: Any,
    spot_sources: Any,
    spot_draws: Any,
    variances: Any,
    spots: Any,
) -> None:
    for job in prange(stride // TILE * tracks):
        variance_layout = layout_of(rows, stride, kept, variance_shift)
        spot_layout, segment = layout_of(rows, stride, kept, spot_shift), Segment(steps, resume_row, save_row)
        start, track = np.int64(job) // tracks * TILE, np.int64(job) % tracks + first_track
        asset, variance_track = np.int64(spot_sources[track, 0]), spot_sources[track, 1]
        source = variances[track_offset(variance_layout, variance_track) + start :]
        target = spots[track_offset(spot_layout, track) + start :]
        spot_tile(spot_layout, segment, spot_tracks[track], asset, spot_draws[start:], source, target)
