"""The regression's variables for an option on the best of several assets.

kernels/lib/best_asset.h says what a track is, and describes the tables and the layout of the stored paths.
"""

from typing import Any, NamedTuple

import numpy as np

from finbench.kernels.numba.elementary import exp_of_product
from finbench.kernels.numba.primitives import choose, compiled, inlined, larger, like, smaller
from finbench.kernels.numba.regression import TILE

# The columns of `scenarios`, where MONEYNESS is the first asset's, and the last axis of `scenario_tracks`.
RATE_STEP, MONEYNESS = range(2)
SPOT, VARIANCE = range(2)
# No exercise value, which is in strikes, is this large.
UNREACHED = 1e30


class Layout(NamedTuple):
    """Where the tracks lie in a buffer of variances or of spots."""

    rows: Any
    stride: Any
    kept: Any
    shift: Any


class Paths(NamedTuple):
    """One scenario's stored paths, and its rows of the tables. `side` is 1 for a call and -1 for a put."""

    size: Any
    first_step: Any
    variance_layout: Layout
    spot_layout: Layout
    side: Any
    scenario: Any
    tracks: Any
    variances: Any
    spots: Any


@inlined
def layout_of(rows: Any, stride: Any, kept: Any, shift: Any) -> Layout:
    return Layout(np.int64(rows), np.int64(stride), np.int64(kept), np.int64(shift))


@inlined
def track_offset(layout: Layout, track: Any) -> Any:
    number = np.int64(track)
    return (number if number < layout.kept else number - layout.shift) * layout.rows * layout.stride


@inlined
def growth_until(scenario: Any, date: Any) -> Any:
    """The growth of money from today to that date, at the scenario's interest rate."""
    return exp_of_product(scenario[RATE_STEP], like(scenario[RATE_STEP], date))


@inlined
def rank(asset: Any, i: Any, so_far: Any) -> tuple[Any, Any, Any]:
    """Update a path's two highest exercise values, and the highest one's variance, with one more asset."""
    (weight, strike, spots, variances), (first, second, v) = asset, so_far
    value = weight * spots[i] - strike
    return larger(value, first), larger(second, smaller(first, value)), choose(value > first, variances[i], v)


@compiled
def asset_at(paths: Paths, j: Any, offset: Any, factor: Any) -> tuple[Any, Any, Any, Any]:
    """Asset j's moneyness times `factor`, its strike, and its spots and variances from `offset` on.

    Past the last asset, it gives that one again with a strike at which it can't lead.
    """
    last = len(paths.tracks) - 1
    j, strike = min(j, last), paths.side if j <= last else like(factor, 2 * UNREACHED)
    spots = paths.spots[track_offset(paths.spot_layout, paths.tracks[j, SPOT]) + offset :]
    variances = paths.variances[track_offset(paths.variance_layout, paths.tracks[j, VARIANCE]) + offset :]
    return factor * paths.scenario[MONEYNESS + j], strike, spots, variances


@compiled
def states_of(paths: Paths, date: Any, start: Any) -> tuple[Any, Any, Any]:
    """The arrays x, y and v on a date, for the tile that begins with path `start`, without its padding."""
    size = min(TILE, np.int64(paths.size) - start)
    offset = (np.int64(date) - 1 - paths.first_step) * paths.spot_layout.stride + start
    assets, real, factor = len(paths.tracks), paths.spots.dtype, growth_until(paths.scenario, date) * paths.side
    first, second, v = np.empty(size, real), np.empty(size, real), np.empty(size, real)
    # Each pass ranks five assets, since a CPU fetches memory fastest when it reads many rows at once.
    for j in range(0, assets, 5):
        a, b = asset_at(paths, j, offset, factor), asset_at(paths, j + 1, offset, factor)
        c, d = asset_at(paths, j + 2, offset, factor), asset_at(paths, j + 3, offset, factor)
        e, lowest = asset_at(paths, j + 4, offset, factor), like(factor, -UNREACHED)
        for i in range(size):
            so_far = (first[i], second[i], v[i]) if j else (lowest, lowest, lowest)
            first[i], second[i], v[i] = rank(e, i, rank(d, i, rank(c, i, rank(b, i, rank(a, i, so_far)))))
    if assets == 1:
        second[:] = 0
    return first, second, v
