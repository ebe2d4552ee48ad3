"""Longstaff and Schwartz's backward induction, a tile of paths at a time.

kernels/lib/regression.h describes the fits, the windows and the sums. A model gives a tile's x, y and v as arrays. A
model that has only x passes it as all three.
"""

from typing import Any

import numpy as np

from finbench.kernels.numba.elementary import constant, tiny
from finbench.kernels.numba.primitives import compiled, inlined, larger, like

TILE = 1024
# Each sum is kept in this many lanes, so that its loop vectorises and adds in the same order in every run.
LANES = 64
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
        weights += weight
        sum_x, sum_y, sum_v = sum_x + weight * max(x[i], 0), sum_y + weight * y[i], sum_v + weight * v[i]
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
def add(lanes: Any, k: int, lane: Any, value: Any) -> None:
    lanes[k * LANES + lane] += value


@compiled
def sum_lanes(lanes: Any, sums: Any) -> None:
    """Add up each sum's lanes, as trees of eight, because in one long run each addition would wait for the last."""
    for k in range(lanes.size // LANES):
        part, total = lanes[k * LANES :], like(lanes[0], 0)
        for i in range(0, LANES, 8):
            total += ((part[i] + part[i + 1]) + (part[i + 2] + part[i + 3])) + (
                (part[i + 4] + part[i + 5]) + (part[i + 6] + part[i + 7])
            )
        sums[k] = total


@compiled
def sum_powers(x: Any, centre: Any, flows: Any, sums: Any) -> None:
    """Store the sums, over the paths in the money, of the powers of x and of their products with the cash flow."""
    zero, lanes = like(centre, 0), np.zeros(WITH_Y * LANES, x.dtype)
    for start in range(0, x.size, LANES):
        xs, run_flows = x[start : start + LANES], flows[start:]
        for i in range(min(xs.size, LANES)):
            one, flow = like(centre, xs[i] > zero), run_flows[i]
            u = one * (larger(xs[i], 0) - centre)
            square = u * u
            cube = square * u
            add(lanes, POWERS, i, one)
            add(lanes, POWERS + 1, i, u)
            add(lanes, POWERS + 2, i, square)
            add(lanes, POWERS + 3, i, cube)
            add(lanes, POWERS + 4, i, cube * u)
            add(lanes, POWERS + 5, i, cube * square)
            add(lanes, POWERS + 6, i, cube * cube)
            add(lanes, FLOWS, i, one * flow)
            add(lanes, FLOWS + 1, i, u * flow)
            add(lanes, FLOWS + 2, i, square * flow)
            add(lanes, FLOWS + 3, i, cube * flow)
    sum_lanes(lanes, sums)


@compiled
def sum_products(x: Any, y: Any, centre_x: Any, centre_y: Any, flows: Any, sums: Any) -> None:
    """Store the sums, over the paths in the money, of y times each of 1, x, x², x³, y and the cash flow."""
    lanes = np.zeros(6 * LANES, x.dtype)
    for start in range(0, x.size, LANES):
        xs, ys, run_flows = x[start : start + LANES], y[start:], flows[start:]
        for i in range(min(xs.size, LANES)):
            u, a, flow = larger(xs[i], 0) - centre_x, like(centre_x, xs[i] > 0) * (ys[i] - centre_y), run_flows[i]
            add(lanes, 0, i, a)
            add(lanes, 1, i, a * u)
            add(lanes, 2, i, a * u * u)
            add(lanes, 3, i, a * u * u * u)
            add(lanes, 4, i, a * a)
            add(lanes, 5, i, a * flow)
    sum_lanes(lanes, sums)


@compiled
def sum_y_and_v(x: Any, y: Any, v: Any, centres: Any, flows: Any, sums: Any) -> None:
    """Store those of the normal equations' sums that involve y or v."""
    centre_y, centre_v, products, lanes = centres[1], centres[2], np.empty(6, x.dtype), np.zeros(LANES, x.dtype)
    for values, centre, first, square, flow in ((y, centre_y, WITH_Y, Y_Y, Y_FLOW), (v, centre_v, WITH_V, V_V, V_FLOW)):
        sum_products(x, values, centres[0], centre, flows, products)
        sums[first], sums[first + 1], sums[first + 2], sums[first + 3] = (
            products[0],
            products[1],
            products[2],
            products[3],
        )
        sums[square], sums[flow] = products[4], products[5]
    for start in range(0, x.size, LANES):
        xs, ys, vs = x[start : start + LANES], y[start:], v[start:]
        for i in range(min(xs.size, LANES)):
            lanes[i] += like(centre_y, xs[i] > 0) * (ys[i] - centre_y) * (vs[i] - centre_v)
    sums[Y_V] = lanes.sum()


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
