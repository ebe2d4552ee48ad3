"""Black-Scholes-Merton prices of European options."""

from typing import Any

from numba import prange

from finbench.kernels.numba.elementary import tiny
from finbench.kernels.numba.normal import gaussian, times_normal_cdf
from finbench.kernels.numba.option import forward_of, side_of, spread_of
from finbench.kernels.numba.primitives import inlined, larger

TILE = 1


@inlined
def option_price(side: Any, spot: Any, strike: Any, expiry: Any, rate: Any, dividend: Any, volatility: Any) -> Any:
    """`side` is 1 for a call and -1 for a put."""
    _, asset, cash, intrinsic, moneyness = forward_of(side, spot, strike, expiry, rate, dividend)
    variance, _, d1, d2 = spread_of(moneyness, volatility * volatility * expiry)

    # asset · gaussian(d1) equals cash · gaussian(d2), so one exponential serves both terms.
    density = asset * gaussian(d1)
    price = side * (times_normal_cdf(asset, density, side * d1) - times_normal_cdf(cash, density, side * d2))
    return larger(price, intrinsic) if variance > tiny(spot) else intrinsic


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
        side = side_of(spot[i], is_put[i])
        price[i] = option_price(side, spot[i], strike[i], expiry[i], rate[i], dividend[i], volatility[i])
