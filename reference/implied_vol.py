"""Implied volatility, by bisection."""

import numpy as np
from numpy.typing import NDArray

from . import black_scholes

OK, BELOW_INTRINSIC, ABOVE_MAXIMUM, NO_TIME_VALUE = range(4)

Reals = NDArray[np.float64]


def price_range(
    is_put: NDArray[np.bool_], spot: Reals, strike: Reals, expiry: Reals, rate: Reals, dividend: Reals
) -> tuple[Reals, Reals]:
    """The price with no volatility, and its limit as volatility grows."""
    intrinsic = black_scholes.price(is_put, spot, strike, expiry, rate, dividend, 0.0)
    maximum = np.where(is_put, strike * np.exp(-rate * expiry), spot * np.exp(-dividend * expiry))
    return intrinsic, np.where(expiry > 0, maximum, intrinsic)


def outcome_of(price: Reals, intrinsic: Reals, maximum: Reals, rounding: Reals) -> NDArray[np.uint8]:
    """A price within `rounding` of the intrinsic value has no time value. One within half of that of the maximum
    is at it, since any large volatility would give it."""
    conditions = [price < intrinsic - rounding, price <= intrinsic + rounding, price >= maximum - rounding / 2]
    return np.select(conditions, [BELOW_INTRINSIC, NO_TIME_VALUE, ABOVE_MAXIMUM], OK).astype(np.uint8)


def implied_volatility(
    is_put: NDArray[np.bool_], spot: Reals, strike: Reals, expiry: Reals, rate: Reals, dividend: Reals, price: Reals
) -> Reals:
    """For prices inside their range. Halving the ratio of the bracket's ends 60 times leaves no digit open."""
    low, high = 1e-18 / np.sqrt(expiry), 1e2 / np.sqrt(expiry)
    for _ in range(60):
        middle = np.sqrt(low * high)
        too_low = black_scholes.price(is_put, spot, strike, expiry, rate, dividend, middle) < price
        low, high = np.where(too_low, middle, low), np.where(too_low, high, middle)
    return np.asarray((low + high) / 2)
