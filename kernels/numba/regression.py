"""Longstaff and Schwartz's walk back, a tile of paths at a time. kernels/lib/regression.h explains the layout.

A model gives a tile's x, y and v as arrays. One with only x gives that three times, and has a fit of five numbers.
"""

from typing import Any

import numpy as np

from finbench.kernels.numba.elementary import constant, tiny
from finbench.kernels.numba.primitives import compiled, inlined, larger, like, summing

TILE = 1024
POWERS, FLOWS, WITH_Y, WITH_V, Y_Y, Y_V, V_V, Y_FLOW, V_FLOW = 0, 7, 11, 15, 19, 20, 21, 22, 23


@compiled
def find_centre(x: Any, y: Any, v: Any, fit: Any) -> None:
    weights = sum_x = sum_y = sum_v = 0.0
    for i in range(x.size):
        weight = (x[i] > 0) + 1e-12
        weights += weight
        sum_x, sum_y, sum_v = sum_x + weight * max(x[i], 0), sum_y + weight * y[i], sum_v + weight * v[i]
    fit[:] = 0
    fit[0] = sum_x / weights
    if fit.size > 5:
        fit[1], fit[2] = sum_y / weights, sum_v / weights


@compiled
def exercise(x: Any, y: Any, v: Any, fit: Any, worth: Any, payoffs: Any) -> None:
    c, centre = fit[(fit.size - 3) // 2 :], fit[0]
    c0, c1, c2, c3 = c[0], c[1], c[2], c[3]
    if fit.size > 5:
        centre_y, centre_v, c4, c5 = fit[1], fit[2], c[4], c[5]
        for i in range(x.size):
            u = x[i] - centre
            held = c0 + u * (c1 + u * (c2 + u * c3)) + c4 * (y[i] - centre_y) + c5 * (v[i] - centre_v)
            payoffs[i] = worth * x[i] if x[i] > larger(held, 0) else payoffs[i]
    else:
        for i in range(x.size):
            u = x[i] - centre
            payoffs[i] = worth * x[i] if x[i] > larger(c0 + u * (c1 + u * (c2 + u * c3)), 0) else payoffs[i]


@summing
def add_powers(x: Any, centre: Any, flows: Any, sums: Any) -> None:
    zero = p0 = p1 = p2 = p3 = p4 = p5 = p6 = f0 = f1 = f2 = f3 = like(centre, 0)
    for i in range(x.size):
        one = like(centre, 1) if x[i] > zero else zero
        u = x[i] - centre if x[i] > zero else zero
        square, flow = u * u, flows[i]
        cube = square * u
        p0, p1, p2, p3 = p0 + one, p1 + u, p2 + square, p3 + cube
        p4, p5, p6 = p4 + cube * u, p5 + cube * square, p6 + cube * cube
        f0, f1, f2, f3 = f0 + one * flow, f1 + u * flow, f2 + square * flow, f3 + cube * flow
    for k, total in enumerate((p0, p1, p2, p3, p4, p5, p6, f0, f1, f2, f3)):
        sums[POWERS + k] = total


@summing
def add_others(x: Any, y: Any, v: Any, centres: Any, flows: Any, sums: Any) -> None:
    centre_x, centre_y, centre_v = centres[0], centres[1], centres[2]
    zero = y0 = y1 = y2 = y3 = v0 = v1 = v2 = v3 = y_y = y_v = v_v = y_flow = v_flow = like(centre_x, 0)
    for i in range(x.size):
        one = like(zero, 1) if x[i] > zero else zero
        u, a, b, flow = one * (x[i] - centre_x), one * (y[i] - centre_y), one * (v[i] - centre_v), flows[i]
        square = u * u
        y0, y1, y2, y3 = y0 + a, y1 + a * u, y2 + a * square, y3 + a * (square * u)
        v0, v1, v2, v3 = v0 + b, v1 + b * u, v2 + b * square, v3 + b * (square * u)
        y_y, y_v, v_v, y_flow, v_flow = y_y + a * a, y_v + a * b, v_v + b * b, y_flow + a * flow, v_flow + b * flow
    for k, total in enumerate((y0, y1, y2, y3, v0, v1, v2, v3, y_y, y_v, v_v, y_flow, v_flow)):
        sums[WITH_Y + k] = total


@inlined
def sum_for(j: Any, k: Any, terms: Any) -> Any:
    if k == terms:
        return FLOWS + j if j < 4 else Y_FLOW + j - 4
    return POWERS + j + k if k < 4 else WITH_Y + 4 * (k - 4) + j if j < 4 else Y_Y + j + k - 8


@compiled
def solve_fit(tile_sums: Any, worth: Any, fit: Any) -> None:
    """`tile_sums` has a row for each tile."""
    variables = (fit.size - 3) // 2
    terms, c = variables + 3, fit[variables:]
    a, least, inverse = np.zeros((terms, terms + 1), fit.dtype), np.empty_like(c), np.zeros_like(c)
    for j in range(terms):
        for k in range(j, terms + 1):
            a[j, k] = tile_sums[:, sum_for(j, k, terms)].sum()
        a[j, terms] /= worth
        least[j] = constant(worth, 1e-4, 1e-10) * a[j, j] + tiny(worth)
    for j in range(terms):
        if a[j, j] > least[j]:
            inverse[j] = like(worth, 1) / a[j, j]
        for i in range(j + 1, terms):
            for k in range(i, terms + 1):
                a[i, k] -= a[j, i] * inverse[j] * a[j, k]
    for j in range(terms - 1, -1, -1):
        c[j] = a[j, terms]
        for k in range(j + 1, terms):
            c[j] -= a[j, k] * c[k]
        c[j] *= inverse[j]
