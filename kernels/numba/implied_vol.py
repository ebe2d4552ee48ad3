"""The volatility at which the Black-Scholes-Merton formula gives a price. kernels/implied_vol.h explains the method."""

import math
from typing import Any

from numba import prange

from finbench.kernels.numba.elementary import constant, exp_less_one, log_of_ratio, tiny
from finbench.kernels.numba.normal import gaussian, tail_ratio, times_normal_cdf
from finbench.kernels.numba.option import forward_of, side_of
from finbench.kernels.numba.primitives import by_precision, inlined, larger, like, smaller

TILE = 1
OK, BELOW_INTRINSIC, ABOVE_MAXIMUM, NO_TIME_VALUE = range(4)


@inlined
def rough_quantile(y: Any, one_less_square: Any) -> Any:
    log = -log_of_ratio(one_less_square, like(y, 1))
    b = like(y, 4.330747) - like(y, 0.5) * log
    far = math.sqrt(larger(like(y, 2) * (math.sqrt(b * b + like(y, 6.802721) * log) - b), tiny(y)))
    return like(y, 1.2533141) * y if abs(y) < like(y, 0.1) else math.copysign(far, y)


@inlined
def first_guess(x: Any, c: Any, rest: Any) -> Any:
    one, two = like(x, 1), like(x, 2)
    m = exp_less_one(x)
    per_sum = one / (two * c + m)
    below, above = c * (c + one + m) * per_sum, rest * (c + m) * per_sum
    d1 = rough_quantile((two * c * c - m * (rest - c)) * per_sum, like(x, 4) * below * above)
    width = abs(d1) + math.sqrt(d1 * d1 + two * x + tiny(x))
    return two * x / width if d1 < like(x, 0) else width


@inlined
def halley_step(s: Any, x: Any, sign: Any, target: Any) -> Any:
    one, half = like(x, 1), like(x, 0.5)
    per_s = one / s
    d1 = half * s - x * per_s
    d2 = d1 - s
    density = gaussian(d1)
    value = larger(times_normal_cdf(one, density, sign * d1) - sign * density * tail_ratio(d2), tiny(x))
    slope = sign * like(x, 0.3989422804014327) * density
    gap, bend = log_of_ratio(value, target), d1 * d2 * per_s
    divisor = sign * (slope + half * gap * (slope - bend * value))
    return s - sign * gap * value / larger(divisor, like(x, 0.25) * sign * slope)


@inlined
def deviation_of(x: Any, c: Any, rest: Any) -> Any:
    sign, target = like(x, 1) if c < rest else like(x, -1), smaller(c, rest)
    # The steps are written out, because a loop here would keep the loop over options from vectorising.
    s = halley_step(halley_step(first_guess(x, c, rest), x, sign, target), x, sign, target)
    return halley_step(s, x, sign, target) if by_precision(x, False, True) else s


def implied_vol(
    first: Any,
    count: Any,
    is_put: Any,
    spot: Any,
    strike: Any,
    expiry: Any,
    rate: Any,
    dividend: Any,
    price: Any,
    implied_volatility: Any,
    outcome: Any,
) -> None:
    for i in prange(count):
        zero = like(spot[i], 0)
        side = side_of(zero, is_put[i])
        _, asset, cash, intrinsic, moneyness = forward_of(side, spot[i], strike[i], expiry[i], rate[i], dividend[i])
        rounding = constant(zero, 4 * 2.0**-23, 4 * 2.0**-52) * (larger(spot[i], asset) + larger(strike[i], cash))
        time_value = price[i] - intrinsic
        headroom = (asset if side > zero else cash) - price[i]
        headroom = headroom if expiry[i] > zero else zero

        status = OK if headroom > like(zero, 0.5) * rounding else ABOVE_MAXIMUM
        status = status if time_value > rounding else BELOW_INTRINSIC if time_value < -rounding else NO_TIME_VALUE

        per_bound = like(zero, 1) / (time_value + headroom)
        volatility = deviation_of(abs(moneyness), time_value * per_bound, headroom * per_bound) / math.sqrt(expiry[i])
        implied_volatility[i] = volatility if status == OK else like(zero, math.nan)
        outcome[i] = status
