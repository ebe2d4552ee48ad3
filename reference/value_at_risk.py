"""Desks' losses in scenarios of correlated returns, to second order in each return."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .monte_carlo import draw_error, normals

Reals = NDArray[np.float64]


class Market(NamedTuple):
    # By draw and factor; and then by factor and desk.
    loadings: Reals
    delta: Reals
    gamma: Reals
    # What the bound on rounding needs: each factor's volatility, and each draw's largest loading as a share of that.
    volatilities: Reals
    reaches: Reals


def market_of(loadings: Reals, delta: Reals, gamma: Reals) -> Market:
    volatilities = np.linalg.norm(loadings, axis=0)
    return Market(loadings, delta, gamma, volatilities, np.abs(loadings / volatilities).max(axis=1))


def losses(scenarios: NDArray[np.int64], seed: int, market: Market, epsilon: float) -> tuple[Reals, Reals]:
    """By scenario and desk; and how far rounding may move each.

    A sum over the factors errs as the root of their number. The factors' errors are nearly independent, so they add as
    squares.
    """
    factors = len(market.loadings)
    draws = normals(seed, scenarios, factors + factors % 2)
    log_returns = draws[:, :factors] @ market.loadings
    returns = np.expm1(log_returns)
    loss = -(returns @ market.delta + (returns * returns / 2) @ market.gamma)

    # Box and Muller's two draws share their radius, and the error of each follows that.
    in_draws = draw_error(np.hypot(draws[:, ::2], draws[:, 1::2]), epsilon).repeat(2, axis=1)[:, :factors]
    from_draws = 3 * np.linalg.norm(in_draws * market.reaches, axis=1, keepdims=True)
    in_sum = (2 * np.sqrt(factors) + 8) * epsilon
    in_returns = (1 + returns) * ((from_draws + in_sum) * market.volatilities + 2 * in_sum * np.abs(log_returns))
    squares = in_returns**2 @ market.delta**2 + (in_returns * returns) ** 2 @ market.gamma**2
    return loss, np.sqrt(squares) + in_sum * np.abs(loss)


def mean_losses(market: Market) -> Reals:
    """Each desk's expected loss. One plus a return is lognormal, so it has the moments e^(v/2) and e^(2v)."""
    variances = market.volatilities**2
    mean, mean_square = np.expm1(variances / 2), np.expm1(2 * variances) - 2 * np.expm1(variances / 2)
    return np.asarray(-(mean @ market.delta + mean_square / 2 @ market.gamma))
