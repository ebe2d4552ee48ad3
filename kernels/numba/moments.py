"""A tile's share of a mean and its standard error, laid out as kernels/lib/moments.h lays it out."""

import math
from typing import Any

import numpy as np

from finbench.kernels.numba.primitives import compiled, like

# Values are summed in runs of this many, so that none passes through many roundings.
RUN = 32


@compiled
def _sums(values: Any, centre: float) -> tuple[float, float]:
    """Of the distances from the centre, and of their squares."""
    distances = squares = 0.0
    for start in range(0, values.size, RUN):
        own_distances = own_squares = 0.0
        for value in values[start : start + RUN]:
            own_distances += value - centre
            own_squares += (value - centre) * (value - centre)
        distances, squares = distances + own_distances, squares + own_squares
    return distances, squares


@compiled
def store_moments(values: Any, moments: Any) -> None:
    centre = np.float64(like(values[0], _sums(values, 0.0)[0] / values.size))
    deviations, squares = _sums(values, centre)
    moments[0] = values.size
    moments[1] = centre
    moments[2] = deviations
    moments[3] = math.sqrt(squares)
