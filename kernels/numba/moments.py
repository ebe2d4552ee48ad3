"""A tile's share of a mean and its standard error, laid out as kernels/lib/moments.h lays it out."""

import math
from typing import Any

import numpy as np

from finbench.kernels.numba.primitives import compiled, like

# Values are summed in runs of this many, so that none passes through many roundings.
RUN = 32


@compiled
def _sums(values: Any, centre: float) -> tuple[float, float]:
    """The sum of the values' deviations from the centre, and the sum of their squares."""
    deviations = squares = 0.0
    for start in range(0, values.size, RUN):
        run_deviations = run_squares = 0.0
        for value in values[start : start + RUN]:
            run_deviations += value - centre
            run_squares += (value - centre) * (value - centre)
        deviations, squares = deviations + run_deviations, squares + run_squares
    return deviations, squares


@compiled
def store_moments(values: Any, moments: Any) -> None:
    """Store the number of values, a centre, the sum of deviations from it, and the root of their sum of squares."""
    centre = np.float64(like(values[0], _sums(values, 0.0)[0] / values.size))
    deviations, squares = _sums(values, centre)
    moments[0] = values.size
    moments[1] = centre
    moments[2] = deviations
    moments[3] = math.sqrt(squares)
