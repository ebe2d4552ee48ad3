"""Fitting Heston's model to surfaces of quotes. kernels/heston_calibration.h and its headers explain the formulas."""

import math
from typing import Any

import numba
import numpy as np
from numba import prange

from finbench.kernels.numba import OPTIONS
from finbench.kernels.numba.complex import (
    combined,
    complex_exp,
    complex_inverse,
    complex_log_one_plus,
    complex_root,
    floored_exp,
    rotation,
    scaled,
)
from finbench.kernels.numba.elementary import exp_of_product
from finbench.kernels.numba.least_squares import newton_step, next_trial
from finbench.kernels.numba.normal import gaussian, times_normal_cdf
from finbench.kernels.numba.primitives import by_precision, compiled, inlined, like

EXPIRIES, STRIKES, AT_THE_MONEY, NODES, COLUMNS = 8, 9, 4, 64, 6
MOST_ITERATIONS = 50
BOUNDS = np.array([[0.001, 1], [0.1, 10], [0.001, 1], [0.05, 2.5], [-0.95, 0.95]])
# A row of this length has real parts, one for each node, and then imaginary ones.
ROW = 2 * NODES


@inlined
def black_price(moneyness: Any, deviation: Any) -> Any:
    """For a forward of 1, of whichever of the call and the put is out of the money."""
    one, d1 = like(deviation, 1), like(deviation, 0.5) * deviation - moneyness / deviation
    side, density = -one if moneyness < 0 else one, gaussian(d1)
    cash = times_normal_cdf(exp_of_product(moneyness, one), density, side * (d1 - deviation))
    return side * (times_normal_cdf(one, density, side * d1) - cash)


@compiled
def read_expiry(years: Any, moneyness: Any, volatility: Any, nodes: Any, phases: Any, offsets: Any) -> None:
    """Store each quote's offset, and its phases times its scale. A CPU's cache holds those for the whole fit."""
    half, root_years = like(years, 0.5), math.sqrt(years)
    level = volatility[AT_THE_MONEY] * root_years
    for strike in range(STRIKES):
        k, deviation, row = moneyness[strike], volatility[strike] * root_years, phases[strike]
        vega = root_years * like(k, 0.3989422804014327) * gaussian(half * deviation - k / deviation)
        offsets[strike] = (black_price(k, level) - black_price(k, deviation)) / vega
        scale, turns = -exp_of_product(k, half) / (like(k, math.pi) * vega), k * like(k, 12 / math.pi) / level
        for node in range(NODES):
            cosine, sine = rotation(turns * nodes[node])
            row[node], row[NODES + node] = scale * cosine, scale * sine


@inlined
def store_term(terms: Any, column: int, node: int, value: Any) -> None:
    terms[column * ROW + node], terms[column * ROW + NODES + node] = value.real, value.imag


@compiled
def store_terms(years: Any, at_the_money: Any, quadrature: Any, trial: Any, terms: Any) -> None:
    """Store one expiry's integrand at each node, but for the strike's phase; and its derivatives."""
    variance, reversion, long_variance, vol_of_vol, leverage = trial[0], trial[1], trial[2], trial[3], trial[4]
    zero, half, one, two = like(years, 0), like(years, 0.5), like(years, 1), like(years, 2)
    level, s, pull = at_the_money * math.sqrt(years), vol_of_vol * vol_of_vol, reversion * long_variance
    reach, per_s, coupling = like(level, 24) / level, one / s, leverage * vol_of_vol
    for node in range(NODES):
        u = quadrature[node] * reach
        square = u * u + half * half
        weight, b = quadrature[NODES + node] * reach / square, complex(reversion - half * coupling, -coupling * u)
        d = complex_root(b * b + s * square)
        per_d, limit, decay = (
            complex_inverse(d),
            scaled(complex_inverse(b + d), -square),
            complex_exp(scaled(d, -years)),
        )
        h = scaled(one - decay, half) * per_d
        y = limit * h
        log_w, per_w = complex_log_one_plus(scaled(y, s)), complex_inverse(one + scaled(y, s))
        in_long_run, in_first = combined(years, limit, -two * per_s, log_w), scaled(h * per_w, -square)

        by_y_times_w = scaled(in_first, -variance * s) - two * pull
        limit_part = (pull * years + by_y_times_w * (h * per_w)) * limit
        by_d = (by_y_times_w * limit - variance * square) * per_w * (scaled(decay, half * years) - h) * per_d
        by_b = (by_d * b - limit_part) * per_d
        by_s = combined(half * square, by_d, half, limit_part * limit) * per_d
        by_s += combined(two * pull * per_s * per_s, log_w, per_s, by_y_times_w * y * per_w)
        shifted_by_b = complex(half, u) * by_b

        value = scaled(complex_exp(combined(pull, in_long_run, variance, in_first)), weight)
        store_term(terms, 0, node, value - complex(weight * floored_exp(-half * square * level * level), zero))
        store_term(terms, 1, node, value * in_first)
        store_term(terms, 2, node, value * (scaled(in_long_run, long_variance) + by_b))
        store_term(terms, 3, node, value * scaled(in_long_run, reversion))
        store_term(terms, 4, node, value * combined(two * vol_of_vol, by_s, -leverage, shifted_by_b))
        store_term(terms, 5, node, value * scaled(shifted_by_b, -vol_of_vol))


# Its sums vectorise only if they may be taken in any order.
@numba.njit(**{**OPTIONS, "fastmath": {"contract", "reassoc"}})  # type: ignore[untyped-decorator]
def add_quote(phases: Any, offset: Any, terms: Any, sums: Any) -> None:
    """Add the products of a quote's residual and its derivatives to `sums`."""
    residual = a = b = c = d = e = like(offset, 0)
    for n in range(ROW):
        residual += phases[n] * terms[n]
        a += phases[n] * terms[ROW + n]
        b += phases[n] * terms[2 * ROW + n]
        c += phases[n] * terms[3 * ROW + n]
        d += phases[n] * terms[4 * ROW + n]
        e += phases[n] * terms[5 * ROW + n]
    row = (residual + offset, a, b, c, d, e)
    for i in range(COLUMNS):
        for j in range(COLUMNS):
            sums[i, j] += row[i] * row[j]


@compiled
def fit_surface(expiries: Any, quadrature: Any, moneyness: Any, volatility: Any) -> tuple[Any, Any]:
    """The parameters, and their sum of squares."""
    real, epsilon = expiries.dtype, by_precision(expiries[0], 2.0**-23, 2.0**-52)
    phases, offsets = np.empty((EXPIRIES, STRIKES, ROW), real), np.empty((EXPIRIES, STRIKES), real)
    for n in range(EXPIRIES):
        read_expiry(expiries[n], moneyness[n], volatility[n], quadrature, phases[n], offsets[n])
    bounds, trial, terms = BOUNDS.astype(real), np.empty(COLUMNS - 1, real), np.empty(COLUMNS * ROW, real)
    start = (volatility[0, AT_THE_MONEY] ** 2.0, 2.0, volatility[-1, AT_THE_MONEY] ** 2.0, 0.5, -0.5)
    for i in range(trial.size):
        trial[i] = min(max(start[i], bounds[i, 0]), bounds[i, 1])

    best, sums, damping, foreseen = trial.copy(), np.zeros((COLUMNS, COLUMNS), real), 0.01, 1.0
    for iteration in range(MOST_ITERATIONS + 1):
        tried = np.zeros_like(sums)
        for n in range(EXPIRIES):
            store_terms(expiries[n], volatility[n, AT_THE_MONEY], quadrature, trial, terms)
            for strike in range(STRIKES):
                add_quote(phases[n, strike], offsets[n, strike], terms, tried)
        gain = (sums[0, 0] - tried[0, 0]) / abs(foreseen)
        if iteration:
            damping *= max(1 - (2 * gain - 1) ** 3, 1 / 3) if gain > 0 else 4
        if gain > 0 or not iteration:
            best, sums = trial.copy(), tried
        if newton_step(best, bounds, sums, 0.0, trial) < 1e-6 * sums[0, 0] + 100 * epsilon * math.sqrt(sums[0, 0]):
            break
        foreseen = next_trial(best, bounds, sums, damping, trial)
    return best, sums[0, 0]


def heston_calibration(
    first: Any,
    count: Any,
    expiries: Any,
    quadrature: Any,
    moneyness: Any,
    volatility: Any,
    variance: Any,
    reversion: Any,
    long_variance: Any,
    vol_of_vol: Any,
    leverage: Any,
    error: Any,
) -> None:
    for i in prange(count):
        best, squares = fit_surface(expiries, quadrature.ravel(), moneyness[i], volatility[i])
        variance[i], reversion[i], long_variance[i] = best[0], best[1], best[2]
        vol_of_vol[i], leverage[i], error[i] = best[3], best[4], math.sqrt(squares / (EXPIRIES * STRIKES))
