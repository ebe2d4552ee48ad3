"""The terms that every Black-Scholes-Merton formula starts from."""

import math
from typing import Any

from finbench.kernels.numba.elementary import exp_of_product, log_of_ratio, tiny
from finbench.kernels.numba.primitives import inlined, larger, like


@inlined
def side_of(model: Any, is_put: Any) -> Any:
    """1 for a call and -1 for a put, in the type of `model`."""
    return like(model, -1) if is_put else like(model, 1)


@inlined
def forward_of(side: Any, spot: Any, strike: Any, expiry: Any, rate: Any, dividend: Any) -> tuple[Any, ...]:
    """The fields of Forward in kernels/lib/option.h.

    They are the dividend's discount factor, today's values of the asset and of the strike, the option's value with no
    volatility, and ln(asset / cash).
    """
    dividend_discount = exp_of_product(-dividend, expiry)
    asset = spot * dividend_discount
    cash = strike * exp_of_product(-rate, expiry)
    moneyness = log_of_ratio(spot, strike) + (rate - dividend) * expiry
    return dividend_discount, asset, cash, larger(side * (asset - cash), like(spot, 0)), moneyness


@inlined
def spread_of(moneyness: Any, variance: Any) -> tuple[Any, ...]:
    """The variance, raised to `tiny` if it is less; the reciprocal of its root; d1; and d2."""
    variance = larger(variance, tiny(variance))
    per_deviation = like(variance, 1) / math.sqrt(variance)
    half = like(variance, 0.5) * variance
    return variance, per_deviation, (moneyness + half) * per_deviation, (moneyness - half) * per_deviation
