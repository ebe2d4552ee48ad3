"""Fitting Heston's model to quoted volatilities, by Levenberg and Marquardt's method within bounds.

Every array's first axis is the surface. The forward is 1. The parameters are in this order: today's variance, its rate
of reversion, its long-run level, the vol of vol, and the leverage.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import log1p

from . import black_scholes
from .quoted_surfaces import AT_THE_MONEY, EXPIRIES, STRIKES

Reals = NDArray[np.float64]

LOWEST, HIGHEST = np.array([[0.001, 1], [0.1, 10], [0.001, 1], [0.05, 2.5], [-0.95, 0.95]]).T
# Lewis's integral ends at this over the root of the at-the-money total variance.
REACH = 24
MOST_ITERATIONS = 50
FIRST_DAMPING = 0.01
# A fit stops once a Gauss-Newton step promises less than this share of the sum of squares, plus so many epsilons
# times the sum's root. A smaller fall would be lost in the residuals' rounding.
LEAST_SHARE, ROUNDINGS = 1e-6, 100


class Quotes(NamedTuple):
    """What the residuals need that doesn't depend on the parameters."""

    # By expiry and node: the integral's variable, and Black's characteristic function there.
    u: Reals
    flat: Reals
    # By expiry, strike and node: what turns a difference of characteristic functions into part of a residual.
    weights: NDArray[np.complex128]
    # By expiry and strike: the residual of Black's model at the at-the-money volatility, and the quote's vega.
    offsets: Reals
    vegas: Reals

    def take(self, rows: NDArray[np.bool_] | NDArray[np.intp]) -> "Quotes":
        return Quotes(self.u[rows], self.flat[rows], self.weights[rows], self.offsets[rows], self.vegas[rows])


def quotes_of(moneyness: Reals, volatility: Reals, quadrature: Reals) -> Quotes:
    """`quadrature` has a row of nodes on [0, 1], and a row of their weights."""
    expiry, level = EXPIRIES[:, np.newaxis], volatility[..., AT_THE_MONEY, np.newaxis]
    variance, strike, deviation = level**2 * expiry, np.exp(moneyness), volatility * np.sqrt(expiry)
    u, widths = quadrature[:, np.newaxis, np.newaxis] * REACH / np.sqrt(variance)
    vegas = np.sqrt(expiry / (2 * np.pi)) * np.exp(-((deviation / 2 - moneyness / deviation) ** 2) / 2)
    # Puts and calls differ by the same amount in both models, and the one that is out of the money keeps more digits.
    at_level, quoted = (black_scholes.price(strike < 1, 1, strike, expiry, 0, 0, each) for each in (level, volatility))
    phases = np.exp(-1j * moneyness[..., np.newaxis] * u[..., np.newaxis, :])
    weights = (-np.sqrt(strike) / (np.pi * vegas))[..., np.newaxis] * (widths / (u * u + 0.25))[..., np.newaxis, :]
    return Quotes(u, np.exp(-(u * u + 0.25) * variance / 2), weights * phases, (at_level - quoted) / vegas, vegas)


def residuals(quotes: Quotes, parameters: Reals) -> Reals:
    """For each quote: its residual, and then that one's derivative by each parameter.

    The characteristic function is taken at u − i/2, in the form that has no branch cut (Albrecher and others, 2007).
    It depends on the leverage only through b, so it is differentiated by b and by s, the squared vol of vol.
    """
    variance, reversion, long_variance, vol_of_vol, leverage = parameters.T[..., np.newaxis, np.newaxis]
    expiry, shift, square = EXPIRIES[:, np.newaxis], 0.5 + 1j * quotes.u, quotes.u**2 + 0.25
    b, s = reversion - leverage * vol_of_vol * shift, vol_of_vol**2
    d = np.sqrt(b * b + s * square)
    root, decay = -square / (b + d), np.exp(-d * expiry)
    h = (1 - decay) / (2 * d)
    y = root * h
    w, log_w = 1 + s * y, log1p(s * y)
    in_long_run, in_first = root * expiry - 2 * log_w / s, -square * h / w
    pull, h_by_d = reversion * long_variance, (expiry * decay / 2 - h) / d

    def through(root_slope: Reals, d_slope: Reals) -> Reals:
        """The exponent's derivative through `root` and d."""
        h_slope = h_by_d * d_slope
        y_slope = (root_slope * h + root * h_slope) / w
        return np.asarray(
            pull * (root_slope * expiry - 2 * y_slope) - variance * square * (h_slope - h * s * y_slope) / w
        )

    by_b = through(-root / d, b / d)
    by_s = through(root * root / (2 * d), square / (2 * d))
    by_s += 2 * pull * (log_w - s * y / w) / s**2 - variance * in_first * y / w
    slopes = (
        in_first,
        long_variance * in_long_run + by_b,
        reversion * in_long_run,
        2 * vol_of_vol * by_s - leverage * shift * by_b,
        -vol_of_vol * shift * by_b,
    )
    function = np.exp(pull * in_long_run + variance * in_first)
    found = (quotes.weights @ np.stack([function - quotes.flat, *(function * slope for slope in slopes)], -1)).real
    found[..., 0] += quotes.offsets
    return np.asarray(found.reshape(len(found), len(EXPIRIES) * STRIKES, 1 + len(slopes)))


def products(columns: Reals) -> Reals:
    """The products of each pair of `residuals`' columns: the sum of squares, half its gradient, and JᵀJ."""
    return np.asarray(columns.swapaxes(1, 2) @ columns)


def step(parameters: Reals, sums: Reals, damping: Reals | float) -> tuple[Reals, Reals]:
    """The damped Gauss-Newton step from `products`' sums, and the fall in the sum of squares that it promises undamped.

    A parameter stays where it is if it is on a bound, and the gradient would take it beyond.
    """
    gradient, identity = sums[:, 0, 1:], np.eye(len(LOWEST))
    is_free = np.where(gradient > 0, parameters > LOWEST, parameters < HIGHEST)
    matrix = sums[:, 1:, 1:] * (1 + np.reshape(damping, (-1, 1, 1)) * identity)
    matrix = np.where(is_free[:, np.newaxis] & is_free[..., np.newaxis], matrix, identity)
    change = -np.linalg.solve(matrix, (gradient * is_free)[..., np.newaxis])[..., 0]
    return change, -(change * gradient).sum(axis=1)


def least_promise(sums: Reals, epsilon: float) -> Reals:
    """The promise under which a fit stops, in arithmetic with this machine epsilon."""
    return np.asarray(LEAST_SHARE * sums[:, 0, 0] + ROUNDINGS * epsilon * np.sqrt(sums[:, 0, 0]))


def fit(quotes: Quotes, volatility: Reals, most: int = MOST_ITERATIONS) -> tuple[Reals, Reals, NDArray[np.int64]]:
    """The parameters, their `products`, and the iterations taken.

    The damping follows each step's gain, which is its fall in the sum of squares over the fall that the linear model
    foresaw (Nielsen, "Damping parameter in Marquardt's method", 1999).
    """
    first, last = volatility[:, [0, -1], AT_THE_MONEY].T ** 2
    best = np.clip(np.column_stack(np.broadcast_arrays(first, 2, last, 0.5, -0.5)), LOWEST, HIGHEST)
    sums, damping = products(residuals(quotes, best)), np.full(len(best), FIRST_DAMPING)
    iterations = np.zeros(len(best), np.int64)
    for _ in range(most):
        (rows,) = np.nonzero(step(best, sums, 0)[1] >= least_promise(sums, float(np.finfo(float).eps)))
        if not len(rows):
            break
        trial = np.clip(best[rows] + step(best[rows], sums[rows], damping[rows])[0], LOWEST, HIGHEST)
        tried, moved = products(residuals(quotes.take(rows), trial)), np.insert(trial - best[rows], 0, 1, axis=1)
        foreseen = sums[rows, 0, 0] - np.einsum("si,sij,sj->s", moved, sums[rows], moved)
        gain = (sums[rows, 0, 0] - tried[:, 0, 0]) / np.abs(foreseen)
        best[rows[gain > 0]], sums[rows[gain > 0]] = trial[gain > 0], tried[gain > 0]
        damping[rows] *= np.where(gain > 0, np.maximum(1 / 3, 1 - (2 * gain - 1) ** 3), 4)
        iterations[rows] += 1
    return best, sums, iterations
