"""The states of a Bermudan option under geometric Brownian motion, for regression.py."""

import numpy as np
from numpy.typing import ArrayLike

from .monte_carlo import normals
from .regression import Reals

_TREE_STEPS = 2000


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


def lattice_price(
    *,
    steps: int,
    is_put: bool,
    spot: float,
    strike: float,
    expiry: float,
    rate: float,
    dividend: float,
    volatility: float,
) -> float:
    """The same option with the best exercise, to well within 1%, on a tree whose two branches are equally likely."""
    dates = min(steps, _TREE_STEPS)
    between = -(-_TREE_STEPS // dates)
    levels, dt = dates * between, expiry / (dates * between)
    jump = volatility * np.sqrt(dt)
    # The two differ only where jumps are long. A put then needs the right median, and a call the right mean.
    drift = (rate - dividend) * dt - (jump**2 / 2 if is_put else np.log(np.cosh(jump)))

    def payoffs(level: int) -> Reals:
        spots = spot * np.exp(np.minimum(drift * level + jump * np.arange(-level, level + 1, 2), 500))
        return np.asarray(np.maximum(strike - spots if is_put else spots - strike, 0))

    values = payoffs(levels)
    for level in reversed(range(levels)):
        values = np.exp(-rate * dt) * (values[1:] + values[:-1]) / 2
        if level and level % between == 0:
            values = np.maximum(values, payoffs(level))
    return float(values[0])
