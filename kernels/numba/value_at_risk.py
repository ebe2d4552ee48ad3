"""Delta-gamma Monte Carlo. Each thread takes whole tiles of scenarios, and BLAS does their matrix products."""

from typing import Any

import numpy as np
from numba import prange

from finbench.kernels.numba.elementary import exp_less_one
from finbench.kernels.numba.primitives import compiled, like
from finbench.kernels.numba.random import draw_tile
from finbench.kernels.numba.selection import keep_highest

TILE = 256


@compiled
def tile_losses(first: Any, seed: Any, loadings: Any, delta: Any, gamma: Any) -> Any:
    """By desk, and then by scenario."""
    factors, words = len(loadings), np.empty((4, TILE), np.uint32)
    draws = np.empty((factors + 3, TILE), loadings.dtype)
    for done in range(0, factors, 4):
        draw_tile(seed, first, done // 4, 0, words, draws[done : done + 4])
    # The draws are done with, so their memory takes half the squares of the returns.
    returns, halves = np.dot(loadings.T, draws[:factors]), draws[:factors]
    for factor in range(factors):
        own, own_halves = returns[factor], halves[factor]
        for i in range(TILE):
            own[i] = exp_less_one(own[i])
            own_halves[i] = like(own[i], 0.5) * own[i] * own[i]
    losses, in_gamma = np.dot(delta.T, returns), np.dot(gamma.T, halves)
    for desk in range(len(losses)):
        for i in range(TILE):
            losses[desk, i] = -losses[desk, i] - in_gamma[desk, i]
    return losses


@compiled
def store_losses(losses: Any, stride: Any, loss: Any, by_desk: Any) -> None:
    """Row 0 of `by_desk` gets the firm's losses, and row d + 1 gets desk d's."""
    for i in range(TILE):
        by_desk[i] = 0
    for desk in range(len(losses)):
        own, row = losses[desk], by_desk[(desk + 1) * stride :]
        for i in range(TILE):
            row[i] = own[i]
            by_desk[i] += own[i]
    for i in range(TILE):
        for desk in range(len(losses)):
            loss[i, desk] = losses[desk, i]


def find_losses(
    first: Any, seed: Any, stride: Any, loadings: Any, delta: Any, gamma: Any, loss: Any, by_desk: Any
) -> None:
    for tile in prange(stride // TILE):
        start = np.int64(tile) * TILE
        losses = tile_losses(first + np.uint64(start), seed, loadings, delta, gamma)
        store_losses(losses, np.int64(stride), loss[start:], by_desk[start:])


def find_tails(count: Any, stride: Any, wanted: Any, filler: Any, by_desk: Any, tails: Any) -> None:
    for row in prange(len(tails)):
        keep_highest(by_desk[np.int64(row) * stride :][:count], filler, tails[row])
