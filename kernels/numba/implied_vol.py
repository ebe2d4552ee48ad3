"""The volatility at which the Black-Scholes-Merton formula gives a price. kernels/implied_vol.h explains the method."""

import math
from typing import Any

import numpy as np
from numba import prange

from finbench.kernels.numba.elementary import constant, exp_less_one, log_of_ratio, tiny
from finbench.kernels.numba.normal import gaussian, tail_ratio, times_normal_cdf
from finbench.kernels.numba.option import forward_of, side_of
from finbench.kernels.numba.primitives import by_precision, compiled, inlined, larger, like, smaller

TILE = 1
# The options are solved in runs of this many.
RUN = 256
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


@compiled
def solve(x: Any, c: Any, rest: Any, s: Any) -> None:
    """Find a run's deviations `s`. Each step has its own loop, which is short enough for its turns to overlap."""
    for i in range(s.size):
        s[i] = first_guess(x[i], c[i], rest[i])
    for _ in range(by_precision(s[0], 2, 3)):
        for i in range(s.size):
            sign = like(s[i], 1) if c[i] < rest[i] else like(s[i], -1)
            s[i] = halley_step(s[i], x[i], sign, smaller(c[i], rest[i]))


@compiled
def solve_run(start: Any, inputs: Any, volatility: Any, outcome: Any) -> None:
    """The outputs are those of the run that begins with option `start`."""
    is_put, spot, strike, expiry, rate, dividend, price = inputs
    x, c, rest = np.empty(RUN, spot.dtype), np.empty(RUN, spot.dtype), np.empty(RUN, spot.dtype)
    zero = like(spot[0], 0)
    for n in range(volatility.size):
        i = np.uint64(start + n)
        side = side_of(zero, is_put[i])
        _, asset, cash, intrinsic, moneyness = forward_of(side, spot[i], strike[i], expiry[i], rate[i], dividend[i])
        rounding = constant(zero, 4 * 2.0**-23, 4 * 2.0**-52) * (larger(spot[i], asset) + larger(strike[i], cash))
        time_value = price[i] - intrinsic
        headroom = (asset if side > zero else cash) - price[i]
        headroom = headroom if expiry[i] > zero else zero

        status = OK if headroom > like(zero, 0.5) * rounding else ABOVE_MAXIMUM
        outcome[n] = status if time_value > rounding else BELOW_INTRINSIC if time_value < -rounding else NO_TIME_VALUE
        per_bound = like(zero, 1) / (time_value + headroom)
        x[n], c[n], rest[n] = abs(moneyness), time_value * per_bound, headroom * per_bound
    solve(x, c, rest, volatility)
    for n in range(volatility.size):
        solution = volatility[n] / math.sqrt(expiry[np.uint64(start + n)])
        volatility[n] = solution if outcome[n] == OK else like(zero, math.nan)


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
    for run in prange((np.int64(count) + RUN - 1) // RUN):
        start = np.int64(run) * RUN
        stop, inputs = min(start + RUN, np.int64(count)), (is_put, spot, strike, expiry, rate, dividend, price)
        solve_run(start, inputs, implied_volatility[start:stop], outcome[start:stop])
