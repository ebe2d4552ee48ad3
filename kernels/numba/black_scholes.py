"""Black-Scholes-Merton prices of European options."""

import math
from typing import Any

from numba import prange

from finbench.kernels.numba.elementary import constant, exp_of_product, log_of_ratio
from finbench.kernels.numba.normal import gaussian, times_normal_cdf
from finbench.kernels.numba.primitives import inlined, larger, like

TILE = 1


@inlined
def option_price(side: Any, spot: Any, strike: Any, expiry: Any, rate: Any, dividend: Any, volatility: Any) -> Any:
    """`side` is 1 for a call and -1 for a put."""
    asset = spot * exp_of_product(-dividend, expiry)
    cash = strike * exp_of_product(-rate, expiry)
    intrinsic = larger(side * (asset - cash), like(spot, 0))

    tiny = constant(spot, 1e-30, 1e-280)
    variance = larger(volatility * volatility * expiry, tiny)
    per_deviation = like(spot, 1) / math.sqrt(variance)
    moneyness = log_of_ratio(spot, strike) + (rate - dividend) * expiry
    d1 = (moneyness + like(spot, 0.5) * variance) * per_deviation
    d2 = (moneyness - like(spot, 0.5) * variance) * per_deviation

    # asset · gaussian(d1) equals cash · gaussian(d2), so one exponential serves both terms.
    density = asset * gaussian(d1)
    price = side * (times_normal_cdf(asset, density, side * d1) - times_normal_cdf(cash, density, side * d2))
    return larger(price, intrinsic) if variance > tiny else intrinsic


def black_scholes(
    first: Any,
    count: Any,
    is_put: Any,
    spot: Any,
    strike: Any,
    expiry: Any,
    rate: Any,
    dividend: Any,
    volatility: Any,
    price: Any,
) -> None:
    for i in prange(count):
        side = like(spot[i], -1) if is_put[i] else like(spot[i], 1)
        price[i] = option_price(side, spot[i], strike[i], expiry[i], rate[i], dividend[i], volatility[i])
