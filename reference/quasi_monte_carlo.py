"""Paths of geometric Brownian motion from shifted Sobol points and a Brownian bridge, and an option's payoffs."""

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from . import sobol
from .philox import philox

REPLICATES = 16


def shifts(seed: int, dimensions: int) -> NDArray[np.uint32]:
    """A row for each replicate."""
    counter = (np.arange(REPLICATES)[:, np.newaxis], 0, np.arange(dimensions), 0)
    return philox(counter, key=(seed % 2**32, seed // 2**32))[0]


def normals(seed: int, paths: NDArray[np.int64], dimensions: int) -> NDArray[np.float64]:
    """A row for each path."""
    numbers, replicates = np.divmod(paths, REPLICATES)
    return np.asarray(ndtri(((sobol.points(numbers, dimensions) ^ shifts(seed, dimensions)[replicates]) + 0.5) / 2**32))


def bisections(steps: int) -> list[tuple[int, int, int]]:
    """Each date before the last, between two that come before it in this list: level by level, from left to right."""
    spans, found = [(0, steps)], []
    for left, right in spans:
        if right - left > 1:
            middle = (left + right) // 2
            found.append((left, middle, right))
            spans += [(left, middle), (middle, right)]
    return found


def bridge(draws: NDArray[np.float64]) -> NDArray[np.float64]:
    """Brownian motion over unit time, with a row for each date after time 0. `draws` has a row for each dimension."""
    steps = len(draws)
    motion = np.zeros((steps + 1, *draws.shape[1:]))
    motion[steps] = draws[0]
    for (left, middle, right), z in zip(bisections(steps), draws[1:], strict=True):
        before, after, span = middle - left, right - middle, right - left
        mean = (after * motion[left] + before * motion[right]) / span
        motion[middle] = mean + np.sqrt(before * after / span / steps) * z
    return motion[1:]


def payoffs(
    paths: NDArray[np.int64],
    *,
    seed: int,
    steps: int,
    is_put: bool,
    geometric: bool,
    spot: float,
    strike: float,
    expiry: float,
    rate: float,
    dividend: float,
    volatility: float,
) -> NDArray[np.float64]:
    """An Asian option's discounted payoff on each of the numbered paths. With one step it is a European option."""
    times = expiry * np.arange(1, steps + 1)[:, np.newaxis] / steps
    motion = np.sqrt(expiry) * bridge(np.ascontiguousarray(normals(seed, paths, steps).T))
    # By path, since NumPy adds pairwise only along the last axis.
    log_path = np.ascontiguousarray(((rate - dividend - volatility**2 / 2) * times + volatility * motion).T)
    level = spot * (np.exp(log_path.mean(axis=1)) if geometric else np.exp(log_path).mean(axis=1))
    return np.asarray(np.exp(-rate * expiry) * np.maximum(strike - level if is_put else level - strike, 0.0))
