"""digital.h, for Numba. finbench's own functions are inlined arithmetic, so the loop vectorises."""

from typing import Any

from numba import prange

from finbench.kernels.numba.elementary import exp_of_product
from finbench.kernels.numba.normal import gaussian, times_normal_cdf
from finbench.kernels.numba.option import forward_of, side_of, spread_of


def digital(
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
        moneyness = forward_of(side, spot[i], strike[i], expiry[i], rate[i], dividend[i])[4]
        d = side * spread_of(moneyness, volatility[i] * volatility[i] * expiry[i])[3]
        discount = exp_of_product(-rate[i], expiry[i])
        price[i] = times_normal_cdf(discount, discount * gaussian(d), d)
