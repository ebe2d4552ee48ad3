"""The binomial tree of Cox, Ross and Rubinstein (1979)."""

import numpy as np
from numpy.typing import NDArray

Reals = NDArray[np.float64]


def move_of(drift: Reals, deviation: Reals, steps: int) -> Reals:
    """The log of a rise, from one step's drift and standard deviation.

    A step's variance is its move's square less the drift's. The move makes up whatever that loses beyond 4 / steps of
    the variance, and is never less than the drift, so that the chance of a rise stays in [0, 1].
    """
    lost = drift**2 - 4 * deviation**2 / steps
    return np.maximum(np.where(lost > 0, np.sqrt(deviation**2 + np.maximum(lost, 0)), deviation), np.abs(drift))


def price(
    is_put: NDArray[np.bool_],
    spot: Reals,
    strike: Reals,
    expiry: Reals,
    rate: Reals,
    dividend: Reals,
    volatility: Reals,
    *,
    steps: int,
    american: bool,
) -> Reals:
    # A call's top nodes overflow. It is worth the put with spot and strike, and rate and dividend, exchanged.
    spot, strike = np.where(is_put, [spot, strike], [strike, spot])[..., np.newaxis]
    rate, dividend = np.where(is_put, [rate, dividend], [dividend, rate])[..., np.newaxis]
    dt = expiry[:, np.newaxis] / steps
    drift = (rate - dividend) * dt
    move = move_of(drift, volatility[:, np.newaxis] * np.sqrt(dt), steps)
    with np.errstate(invalid="ignore", over="ignore"):
        p = np.where(move > 0, np.exp(drift - move) * np.expm1(-drift - move) / np.expm1(-2 * move), 0.5)
        # What exercise pays after each net number of rises, from -steps to steps.
        exercise = np.maximum(strike - spot * np.exp(move * np.arange(-steps, steps + 1)), 0)
    up, down = np.exp(-rate * dt) * p, np.exp(-rate * dt) * (1 - p)

    values = exercise[:, ::2]
    for step in reversed(range(steps)):
        values = up * values[:, 1:] + down * values[:, :-1]
        if american:
            values = np.maximum(values, exercise[:, steps - step : steps + step + 1 : 2])
    return np.asarray(values[:, 0])
