"""The states of a Bermudan option under geometric Brownian motion, for regression.py."""

import numpy as np
from numpy.typing import ArrayLike

from .monte_carlo import normals
from .regression import Reals


def exercise_values(
    paths: ArrayLike,
    *,
    seed: int,
    steps: int,
    is_put: bool,
    spot: float,
    strike: float,
    expiry: float,
    rate: float,
    dividend: float,
    volatility: float,
) -> Reals:
    """Over the strike, and negative out of the money: a row for each date after time 0, and a column for each path."""
    dt = expiry / steps
    drifts = (rate - dividend - volatility**2 / 2) * dt * np.arange(1, steps + 1)
    moneyness = spot / strike * np.exp(drifts + volatility * np.sqrt(dt) * normals(seed, paths, steps).cumsum(axis=1))
    return np.asarray((1 - moneyness if is_put else moneyness - 1).T)
