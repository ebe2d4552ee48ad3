"""Paths of geometric Brownian motion, and what an option pays on each."""

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import logsumexp

from .philox import philox


def four_normals(seed: int, path: ArrayLike, block: ArrayLike, stream: ArrayLike = 0) -> list[NDArray[np.float64]]:
    """A path's standard normal draws for steps 4·block to 4·block + 3. The last three arguments broadcast."""
    path_high, path_low = np.divmod(np.asarray(path, dtype=np.uint64), np.uint64(2**32))
    words = philox((path_low, path_high, block, stream), key=(seed % 2**32, seed // 2**32))
    u0, u1, u2, u3 = ((word + 0.5) / 2**32 for word in words)

    draws = []
    for u_radius, u_angle in ((u0, u1), (u2, u3)):
        radius = np.sqrt(-2 * np.log(u_radius))
        angle = 2 * np.pi * u_angle
        draws += [radius * np.cos(angle), radius * np.sin(angle)]
    return draws


def draw_error(z: NDArray[np.float64], epsilon: float) -> NDArray[np.float64]:
    """How far rounding may move a draw. The last term is for a uniform near 1, where the root magnifies the error."""
    return np.asarray(epsilon * (24 + 8 * np.abs(z)) + 4 * epsilon / (np.abs(z) + np.sqrt(2 * epsilon)))


def normals(seed: int, paths: ArrayLike, steps: int, stream: int = 0) -> NDArray[np.float64]:
    """The draws of the numbered paths: a row for each path, a column for each step."""
    numbers, blocks = np.asarray(paths, dtype=np.uint64)[:, np.newaxis], np.arange((steps + 3) // 4)
    return np.stack(four_normals(seed, numbers, blocks, stream), axis=-1).reshape(len(numbers), 4 * len(blocks))[
        :, :steps
    ]


def payoffs(
    paths: ArrayLike,
    *,
    seed: int,
    steps: int,
    is_put: bool,
    payoff: str = "european",
    spot: float,
    strike: float,
    expiry: float,
    rate: float,
    dividend: float,
    volatility: float,
) -> NDArray[np.float64]:
    """An option's discounted payoff on each of the numbered paths. An Asian one averages the spot after each step."""
    dt = expiry / steps
    drift = (rate - dividend - volatility**2 / 2) * dt
    shocks = volatility * np.sqrt(dt) * normals(seed, paths, steps)
    if payoff == "european":
        level = spot * np.exp((drift + shocks).sum(axis=1))
    else:
        # The same running sum, with the drift multiplied out: a million equal addends would round one way.
        log_path = drift * np.arange(1, steps + 1) + shocks.cumsum(axis=1)
        level = spot * (np.exp(log_path).mean(axis=1) if payoff == "asian" else np.exp(log_path.mean(axis=1)))
    return np.asarray(np.exp(-rate * expiry) * np.maximum(strike - level if is_put else level - strike, 0.0))


def geometric_equivalent(steps: int, rate: float, dividend: float, volatility: float) -> dict[str, float]:
    """The dividend and volatility of a European option that is worth as much as the geometric Asian one.

    The geometric mean is lognormal, and these give it its mean and variance (Kemna and Vorst, 1990).
    """
    variance = volatility**2 * (steps + 1) * (2 * steps + 1) / (6 * steps**2)
    drift = (rate - dividend - volatility**2 / 2) * (steps + 1) / (2 * steps)
    return {"dividend": rate - drift - variance / 2, "volatility": variance**0.5}


def arithmetic_log_variance(steps: int, expiry: float, rate: float, dividend: float, volatility: float) -> float:
    """The variance of the logarithm of the lognormal level that has the arithmetic mean's first two moments.

    Further dates hardly change it, so it takes no more than 256.
    """
    times = np.linspace(0, expiry, min(steps, 256) + 1)[1:]
    growths = (rate - dividend) * times
    in_square = growths + growths[:, np.newaxis] + volatility**2 * np.minimum.outer(times, times)
    return max(float(logsumexp(in_square) - 2 * logsumexp(growths)), 0)
