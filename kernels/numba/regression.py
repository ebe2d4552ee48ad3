"""Longstaff and Schwartz's backward induction, a tile of paths at a time.

kernels/lib/regression.h describes the fits, the windows and the sums. A model gives a tile's x, y and v as arrays. A
model that has only x passes it as all three.
"""

from typing import Any

import numpy as np

from finbench.kernels.numba.elementary import constant, tiny
from finbench.kernels.numba.primitives import add_in_lanes, compiled, inlined, larger, like

TILE = 1024
# Paths are summed in runs of this many, so that rounding errors stay small even on a CPU with few SIMD lanes.
RUN = 256
# The length of a fit on x alone: one centre and four coefficients.
X_ONLY = 5
# Where each group of the normal equations' sums starts.
POWERS, FLOWS, WITH_Y, WITH_V, Y_Y, Y_V, V_V, Y_FLOW, V_FLOW = 0, 7, 11, 15, 19, 20, 21, 22, 23


@compiled
def store_centres(x: Any, y: Any, v: Any, fit: Any) -> None:
    """Start a fit with the means of x, y and v over the paths in the money, and with coefficients of 0."""
    weights = sum_x = sum_y = sum_v = 0.0
    for i in range(x.size):
        weight = (x[i] > 0) + 1e-12
        weights, sum_x = add_in_lanes(weights, weight), add_in_lanes(sum_x, weight * larger(x[i], 0))
        sum_y, sum_v = add_in_lanes(sum_y, weight * y[i]), add_in_lanes(sum_v, weight * v[i])
    fit[:] = 0
    fit[0] = sum_x / weights
    if fit.size > X_ONLY:
        fit[1], fit[2] = sum_y / weights, sum_v / weights


@compiled
def exercise(x: Any, y: Any, v: Any, fit: Any, window: Any, is_last_date: Any, strike: Any, payoffs: Any) -> None:
    """Update the paths' discounted cash flows, `payoffs`, for exercise on one date. `strike` is discounted."""
    if is_last_date:
        for i in range(x.size):
            payoffs[i] = strike * larger(x[i], 0)
        return
    c, centre, low, high = fit[(fit.size - 3) // 2 :], fit[0], window[0], window[1]
    c0, c1, c2, c3 = c[0], c[1], c[2], c[3]
    if fit.size > X_ONLY:
        centre_y, centre_v, c4, c5 = fit[1], fit[2], c[4], c[5]
        for i in range(x.size):
            u = x[i] - centre
            fitted = c0 + u * (c1 + u * (c2 + u * c3)) + c4 * (y[i] - centre_y) + c5 * (v[i] - centre_v)
            payoffs[i] = strike * x[i] if (x[i] > larger(fitted, low)) & (x[i] < high) else payoffs[i]
    else:
        for i in range(x.size):
            u = x[i] - centre
            fitted = c0 + u * (c1 + u * (c2 + u * c3))
            payoffs[i] = strike * x[i] if (x[i] > larger(fitted, low)) & (x[i] < high) else payoffs[i]


@inlined
def add_four(totals: Any, factor: Any, values: Any) -> Any:
    """Four totals, each with its value times the factor added."""
    return (
        add_in_lanes(totals[0], factor * values[0]),
        add_in_lanes(totals[1], factor * values[1]),
        add_in_lanes(totals[2], factor * values[2]),
        add_in_lanes(totals[3], factor * values[3]),
    )


@inlined
def add_to(sums: Any, first: Any, totals: Any) -> None:
    for k, total in enumerate(totals):
        sums[first + k] += total


@inlined
def powers_of(x: Any, centre: Any) -> Any:
    """1 and the first three powers of x less its centre, or zeros if the path isn't in the money."""
    one = like(centre, x > 0)
    u = one * (larger(x, 0) - centre)
    return one, u, u * u, u * u * u


@compiled
def sum_powers(x: Any, centre: Any, flows: Any, sums: Any) -> None:
    """Store the sums, over the paths in the money, of the powers of x and of their products with the cash flow."""
    zero = like(centre, 0)
    sums[:WITH_Y] = 0
    for start in range(0, x.size, RUN):
        xs, run_flows = x[start : start + RUN], flows[start:]
        low = high = with_flow = (zero, zero, zero, zero)
        for i in range(xs.size):
            powers = powers_of(xs[i], centre)
            low, high = add_four(low, like(zero, 1), powers), add_four(high, powers[3], powers)
            with_flow = add_four(with_flow, run_flows[i], powers)
        add_to(sums, POWERS, low + high[1:])
        add_to(sums, FLOWS, with_flow)


@compiled
def sum_y_and_v(x: Any, y: Any, v: Any, centres: Any, flows: Any, sums: Any) -> None:
    """Store those of the normal equations' sums that involve y or v."""
    zero, centre_x, centre_y, centre_v = like(centres[0], 0), centres[0], centres[1], centres[2]
    sums[WITH_Y : V_FLOW + 1] = 0
    for start in range(0, x.size, RUN):
        xs, ys, vs, run_flows = x[start : start + RUN], y[start:], v[start:], flows[start:]
        with_y = with_v = (zero, zero, zero, zero)
        y_y = y_v = v_v = y_flow = v_flow = zero
        for i in range(xs.size):
            powers = powers_of(xs[i], centre_x)
            a, b, flow = powers[0] * (ys[i] - centre_y), powers[0] * (vs[i] - centre_v), run_flows[i]
            with_y, with_v = add_four(with_y, a, powers), add_four(with_v, b, powers)
            y_y, y_v, v_v = add_in_lanes(y_y, a * a), add_in_lanes(y_v, a * b), add_in_lanes(v_v, b * b)
            y_flow, v_flow = add_in_lanes(y_flow, a * flow), add_in_lanes(v_flow, b * flow)
        add_to(sums, WITH_Y, with_y + with_v + (y_y, y_v, v_v, y_flow, v_flow))


@inlined
def sum_index(j: Any, k: Any, terms: Any) -> Any:
    """The index of the sum of the products of terms j and k, where j ≤ k. The cash flow is term number `terms`."""
    if k == terms:
        return FLOWS + j if j < 4 else Y_FLOW + j - 4
    return POWERS + j + k if k < 4 else WITH_Y + 4 * (k - 4) + j if j < 4 else Y_Y + j + k - 8


@compiled
def store_coefficients(tile_sums: Any, strike: Any, fit: Any) -> None:
    """Solve the normal equations for a fit's coefficients.

    `tile_sums` has a row for each tile, and `strike` is discounted from the fit's date.
    """
    variables = (fit.size - 3) // 2
    terms, c = variables + 3, fit[variables:]
    a, least, inverse = np.zeros((terms, terms + 1), fit.dtype), np.empty_like(c), np.zeros_like(c)
    for j in range(terms):
        for k in range(j, terms + 1):
            a[j, k] = tile_sums[:, sum_index(j, k, terms)].sum()
        a[j, terms] /= strike
        least[j] = constant(strike, 1e-4, 1e-10) * a[j, j] + tiny(strike)
    for j in range(terms):
        if a[j, j] > least[j]:
            inverse[j] = like(strike, 1) / a[j, j]
        for i in range(j + 1, terms):
            for k in range(i, terms + 1):
                a[i, k] -= a[j, i] * inverse[j] * a[j, k]
    for j in range(terms - 1, -1, -1):
        c[j] = a[j, terms]
        for k in range(j + 1, terms):
            c[j] -= a[j, k] * c[k]
        c[j] *= inverse[j]
