"""The sensitivities of the Black-Scholes-Merton price, each per unit: vega per 1.0 of volatility, theta per year."""

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import ndtr

from .black_scholes import Reals, d1_d2, price


def greeks(
    is_put: ArrayLike, spot: Reals, strike: Reals, expiry: Reals, rate: Reals, dividend: Reals, volatility: Reals
) -> dict[str, NDArray[np.float64]]:
    """With no expiry or volatility they are those of the intrinsic value, and at its kink the mean of its two sides.

    Vega is the exception: at the kink, the price rises from 0 in proportion to the volatility.
    """
    side = np.where(is_put, -1.0, 1.0)
    d1, d2 = d1_d2(spot, strike, expiry, rate, dividend, volatility)
    asset = spot * np.exp(-dividend * expiry)
    cash = strike * np.exp(-rate * expiry)
    deviation = volatility * np.sqrt(expiry)
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        density = np.exp(-(d1**2) / 2) / np.sqrt(2 * np.pi)
        gamma = np.where(deviation > 0, asset * density / (spot**2 * deviation), 0)
        decay = np.where(deviation > 0, asset * density * volatility / (2 * np.sqrt(expiry)), 0)
    return {
        "price": price(is_put, spot, strike, expiry, rate, dividend, volatility),
        "delta": side * np.exp(-dividend * expiry) * ndtr(side * d1),
        "gamma": gamma,
        "vega": asset * density * np.sqrt(expiry),
        "theta": side * (dividend * asset * ndtr(side * d1) - rate * cash * ndtr(side * d2)) - decay,
        "rho": side * expiry * cash * ndtr(side * d2),
    }
