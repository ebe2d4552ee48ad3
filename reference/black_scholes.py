"""The Black-Scholes-Merton formula."""

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import ndtr

Reals = float | NDArray[np.float64]


def d1_d2(
    spot: Reals, strike: Reals, expiry: Reals, rate: Reals, dividend: Reals, volatility: Reals
) -> tuple[Reals, Reals]:
    """With no expiry or volatility the outcome is certain, and both are infinite; at the forward, 0."""
    deviation = volatility * np.sqrt(expiry)
    moneyness = np.log(spot / strike) + (rate - dividend) * expiry
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        d1 = np.where(
            deviation > 0,
            moneyness / deviation + deviation / 2,
            np.where(moneyness == 0, 0, np.copysign(np.inf, moneyness)),
        )
    return d1, d1 - deviation


def price(
    is_put: ArrayLike, spot: Reals, strike: Reals, expiry: Reals, rate: Reals, dividend: Reals, volatility: Reals
) -> NDArray[np.float64]:
    """European prices. With no expiry or volatility, the discounted intrinsic value of the forward."""
    side = np.where(is_put, -1.0, 1.0)
    d1, d2 = d1_d2(spot, strike, expiry, rate, dividend, volatility)
    asset = spot * np.exp(-dividend * expiry)
    cash = strike * np.exp(-rate * expiry)
    return np.asarray(np.maximum(side * (asset * ndtr(side * d1) - cash * ndtr(side * d2)), 0.0))


def exercise_probability(
    is_put: ArrayLike, spot: Reals, strike: Reals, expiry: Reals, rate: Reals, dividend: Reals, volatility: Reals
) -> NDArray[np.float64]:
    """The risk-neutral chance that the option ends in the money."""
    _, d2 = d1_d2(spot, strike, expiry, rate, dividend, volatility)
    return np.asarray(ndtr(np.where(is_put, -d2, d2)))
