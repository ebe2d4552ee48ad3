"""The regression's variables for an option on the best of several assets.

kernels/lib/best_asset.h says what a track is, and describes the tables and the layout of the stored paths.
"""

from typing import Any, NamedTuple

import numpy as np

from finbench.kernels.numba.elementary import exp_of_product
from finbench.kernels.numba.primitives import compiled, inlined, larger, like, smaller
from finbench.kernels.numba.regression import TILE

# The columns of `scenarios`, where MONEYNESS is the first asset's, and the last axis of `scenario_tracks`.
RATE_STEP, MONEYNESS = range(2)
SPOT, VARIANCE = range(2)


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
def rank(value: Any, variance: Any, first: Any, second: Any, v: Any) -> tuple[Any, Any, Any]:
    """Update the two highest values, and the highest one's variance, with one more asset."""
    # This is a weighted sum because a choice between two loads would become a branch.
    leads = like(value, value > first)
    return larger(first, value), larger(second, smaller(first, value)), v - leads * v + leads * variance


@inlined
def asset_at(paths: Paths, j: Any, offset: Any, factor: Any) -> tuple[Any, Any, Any]:
    """Asset j's moneyness times `factor`, and its spots and variances from `offset` on."""
    spots = paths.spots[track_offset(paths.spot_layout, paths.tracks[j, SPOT]) + offset :]
    variances = paths.variances[track_offset(paths.variance_layout, paths.tracks[j, VARIANCE]) + offset :]
    return factor * paths.scenario[MONEYNESS + j], spots, variances


@compiled
def states_of(paths: Paths, date: Any, start: Any) -> tuple[Any, Any, Any]:
    """The arrays x, y and v on a date, for the tile that begins with path `start`, without its padding."""
    size = min(TILE, np.int64(paths.size) - start)
    offset = (np.int64(date) - 1 - paths.first_step) * paths.spot_layout.stride + start
    side, assets, real = paths.side, len(paths.tracks), paths.spots.dtype
    first, second, v = np.empty(size, real), np.empty(size, real), np.empty(size, real)
    factor, lowest = growth_until(paths.scenario, date) * side, like(side, -1e30)
    weight, spot, variance = asset_at(paths, 0, offset, factor)
    for i in range(size):
        first[i], second[i], v[i] = weight * spot[i] - side, lowest if assets > 1 else like(side, 0), variance[i]
    # Each pass ranks two more assets. If only one is left, it is also taken as the second, with a value that can't win.
    for j in range(1, assets, 2):
        weight, spot, variance = asset_at(paths, j, offset, factor)
        other_weight, other_spot, other_variance = asset_at(paths, min(j + 1, assets - 1), offset, factor)
        other_strike = side if j + 1 < assets else -lowest
        for i in range(size):
            a, b, c = rank(weight * spot[i] - side, variance[i], first[i], second[i], v[i])
            first[i], second[i], v[i] = rank(other_weight * other_spot[i] - other_strike, other_variance[i], a, b, c)
    return first, second, v
