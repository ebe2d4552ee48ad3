"""A tile's share of a mean and its standard error, laid out as kernels/lib/moments.h lays it out."""

import math
from typing import Any

import numpy as np

from finbench.kernels.numba.primitives import compiled, like


@compiled
def store_moments(values: Any, moments: Any) -> None:
    total = 0.0
    for i in range(values.size):
        total += values[i]
    centre = np.float64(like(values[0], total / values.size))
    deviations = squares = 0.0
    for i in range(values.size):
        deviation = values[i] - centre
        deviations += deviation
        squares += deviation * deviation
    moments[0] = values.size
    moments[1] = centre
    moments[2] = deviations
    moments[3] = math.sqrt(squares)
