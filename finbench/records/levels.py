"""The levels that a noisy series moves between. The values are logarithms of times.

The scatter comes from the differences of runs up to three apart, without their median or their outliers, so that
neither a step nor a creep counts as noise. Blips take a neighbour's value. The levels are then the optimal partition of
Jackson and others (2005), by least squares with a penalty for each level.
"""

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Series = NDArray[np.float64]

# A new level must cut the squared error by this many variances for each e-fold of the series' length.
_PENALTY = 4.0
# How many standard deviations from both its neighbours make one run a blip.
_BLIP = 3.0
_LONGEST_LAG = 3
_MAD_TO_DEVIATION = 1.4826


class Level(NamedTuple):
    start: int
    stop: int
    mean: float


def scatter(series: Sequence[float]) -> float:
    """The standard deviation between runs, from their differences, in which a step is rare and a trend is constant.

    Neighbouring runs may drift together, so runs a little further apart are tried too, and the largest is taken.
    """
    values, found = np.asarray(series), [0.0]
    for lag in range(1, min(_LONGEST_LAG, len(values) // 4) + 1):
        differences = values[lag:] - values[:-lag]
        centred = np.abs(differences - np.median(differences))
        usual = centred[centred <= 4 * _MAD_TO_DEVIATION * np.median(centred)]
        found.append(math.sqrt(np.sum(usual**2) / max(len(usual) - 1, 1) / 2))
    return max(found)


def _without_blips(values: Series, deviation: float) -> Series:
    """A run that is far from both its neighbours, on one side, takes the nearer one's value."""
    middles = np.concatenate([values[:1], np.median([values[:-2], values[1:-1], values[2:]], axis=0), values[-1:]])
    return np.where(np.abs(values - middles) > _BLIP * deviation, middles, values)


def levels(series: Sequence[float], deviation: float) -> list[Level]:
    """The steps that fit best, with a penalty for each: optimal partitioning (Jackson et al., 2005)."""
    values, count = np.asarray(series), len(series)
    if count > 2:
        values = _without_blips(values, deviation)
    scaled = (values - values.mean()) / deviation
    sums = np.concatenate([[0], np.cumsum(scaled)])
    penalty = _PENALTY * math.log(max(count, 8))
    # For each leading part of the series: the least cost of fitting it, and where its last level then starts. The
    # sum of squares is the same for every fit, so the cost leaves it out.
    costs, starts = np.zeros(count + 1), np.zeros(count + 1, int)
    for stop in range(1, count + 1):
        choices = costs[:stop] - (sums[stop] - sums[:stop]) ** 2 / np.arange(stop, 0, -1) + penalty
        starts[stop] = choices.argmin()
        costs[stop] = choices[starts[stop]]
    edges = [count]
    while edges[-1]:
        edges.append(int(starts[edges[-1]]))
    return [Level(start, stop, float(values[start:stop].mean())) for start, stop in itertools.pairwise(edges[::-1])]
