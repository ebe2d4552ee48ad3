"""Black-Scholes-Merton prices and their sensitivities."""

import math
from typing import Any

from numba import prange

from finbench.kernels.numba.elementary import tiny
from finbench.kernels.numba.normal import gaussian, times_normal_cdf
from finbench.kernels.numba.option import forward_of, side_of, spread_of
from finbench.kernels.numba.primitives import larger, like

TILE = 1


def greeks(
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
    delta: Any,
    gamma: Any,
    vega: Any,
    theta: Any,
    rho: Any,
) -> None:
    for i in prange(count):
        years, sigma, one = expiry[i], volatility[i], like(spot[i], 1)
        side = side_of(one, is_put[i])
        discount, asset, cash, intrinsic, moneyness = forward_of(side, spot[i], strike[i], years, rate[i], dividend[i])
        variance, per_deviation, d1, d2 = spread_of(moneyness, sigma * sigma * years)

        density = gaussian(d1)
        asset_share = side * times_normal_cdf(one, density, side * d1)
        cash_term = side * cash * times_normal_cdf(one, gaussian(d2), side * d2)
        asset_term = asset * asset_share
        # This is N'(d1) / (volatility · sqrt(expiry)), or 0 if there is no variance.
        curvature = like(one, 0.3989422804014327) * density * per_deviation if variance > tiny(one) else like(one, 0)

        theta[i] = dividend[i] * asset_term - rate[i] * cash_term - like(one, 0.5) * asset * curvature * sigma * sigma
        gamma[i] = discount * curvature / spot[i]
        price[i] = larger(asset_term - cash_term, intrinsic) if variance > tiny(one) else intrinsic
        delta[i] = discount * asset_share
        vega[i] = asset * like(one, 0.3989422804014327) * density * math.sqrt(years)
        rho[i] = years * cash_term
