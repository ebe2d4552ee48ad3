"""Several assets under Heston's model, by Andersen's QE scheme (2008), and the states of an option on the best of them.

Beside each quantity runs a bound on how far another program's rounding, of relative size `epsilon`, may have moved it.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr

from . import black_scholes
from .monte_carlo import draw_error, four_normals
from .regression import Reals, unexplained

SWITCH = 1.5


class Market(NamedTuple):
    """Each array is a column, with a row for each asset."""

    expiry: float
    rate: float
    spot: Reals
    dividend: Reals
    variance: Reals
    reversion: Reals
    long_variance: Reals
    vol_of_vol: Reals
    leverage: Reals
    # Of the spots' own draws.
    correlation: Reals


def _moments(m: Market, dt: float, v: Reals) -> tuple[Reals, Reals]:
    """The next variance's mean, and ψ, its variance over the square of that."""
    decay, rise = np.exp(-m.reversion * dt), -np.expm1(-m.reversion * dt)
    mean = v * decay + m.long_variance * rise
    return mean, m.vol_of_vol**2 * rise / m.reversion * (v * decay + m.long_variance * rise / 2) / mean**2


def _quadratic(mean: Reals, psi: Reals, z: Reals) -> Reals:
    inverse = 2 / np.minimum(psi, 2)
    b_squared = inverse - 1 + np.sqrt(inverse * (inverse - 1))
    return np.asarray(mean / (1 + b_squared) * (np.sqrt(b_squared) + z) ** 2)


def _exponential(mean: Reals, psi: Reals, z: Reals) -> Reals:
    """Negative where the next variance is 0."""
    chance_of_more = 2 / (psi + 1)
    return np.asarray(mean / chance_of_more * np.log(chance_of_more / ndtr(-z)))


def _variance_step(m: Market, dt: float, v: Reals, error: Reals, z: Reals, epsilon: float) -> tuple[Reals, Reals]:
    """The next variance and its error. The step is taken again from v + error, to see what becomes of that."""
    (mean, psi), (other_mean, other_psi) = _moments(m, dt, v), _moments(m, dt, v + error)
    after = _quadratic(mean, psi, z)
    carried = np.abs(_quadratic(other_mean, other_psi, z) - after)
    fresh = mean * (2 * epsilon + np.maximum(psi, np.sqrt(psi)) * (1 + np.abs(z)) * draw_error(z, epsilon))
    # A mean that is found as v plus its change cancels where a step takes most of v away.
    fresh += 2 * epsilon * np.abs(mean - v)

    reach = 2 * np.abs(other_psi - psi) + 32 * epsilon * psi
    at = np.nonzero(psi > SWITCH - reach)
    raw = _exponential(mean[at], psi[at], z[at])
    # Above this variance only the quadratic branch is taken. Carrying more of an error through both would double it
    # at every step, until it bounded nothing.
    ceiling = m.vol_of_vol**2 * np.expm1(np.minimum(m.reversion * dt, 50)) / m.reversion
    far = carried[at] * (error > ceiling)[at]
    if far.any():
        other_mean, other_psi = _moments(m, dt, v + np.minimum(error, ceiling))
        carried[at] = np.abs(_quadratic(other_mean[at], other_psi[at], z[at]) - after[at])
    raw_error = np.abs(_exponential(other_mean[at], other_psi[at], z[at]) - raw)
    is_zero, is_tied = raw < -2 * (raw_error + fresh[at]), psi[at] <= SWITCH + reach[at]
    # Within rounding of the switch, either branch may have been taken.
    either = np.abs(after[at] - np.maximum(raw, 0)) + carried[at] + raw_error
    carried[at] = np.maximum(np.where(is_tied, either, raw_error * ~is_zero), far)
    fresh[at] *= is_tied | ~is_zero
    after[at] = np.where(psi[at] > SWITCH, np.maximum(raw, 0), after[at])
    return after, np.hypot(carried, fresh) + epsilon / 2 * after


def _integral(m: Market, dt: float, v: Reals, after: Reals) -> Reals:
    """The variance's integral over a step, from its ends. Its mean is exact, however fast the variance reverts."""
    weight = np.tanh(m.reversion * dt / 2) / m.reversion
    return np.asarray(weight * (v + after) + m.long_variance * np.maximum(dt - 2 * weight, 0))


def _lever(m: Market, dt: float) -> Reals:
    """What the log of the spot gains for each unit by which the next variance is above its mean.

    Reversion has undone part of the variance's shocks by the end of the step, and the root restores their spread.
    """
    twice = 2 * m.reversion * dt
    return np.asarray(m.leverage / m.vol_of_vol * np.sqrt(twice / -np.expm1(-twice)))


def _highest_two(rows: Reals) -> Reals:
    """Of each column, or its only value if there is one row. Sorting short columns takes several times as long."""
    first, second = rows[0], np.full_like(rows[0], -np.inf)
    for row in rows[1:]:
        first, second = np.maximum(first, row), np.maximum(second, np.minimum(first, row))
    return np.array([first, second][: len(rows)])


def states(
    m: Market, paths: NDArray[np.int64], *, seed: int, steps: int, side: int, strike: float, epsilon: float = 0
) -> Iterator[tuple[Reals, Reals]]:
    """After each step: x, y and v for every path, and their errors.

    `side` is 1 for a call on the highest spot, and -1 for a put on the lowest. x and y are the exercise values over the
    strike of the leading asset and the runner-up, and v is the leader's variance.
    """
    # This program rounds too, and its textbook formulas do so several times as often.
    epsilon += 4 * float(np.finfo(np.float64).eps)
    assets, dt, cholesky = len(m.spot), m.expiry / steps, np.linalg.cholesky(m.correlation)
    v, log_return = np.repeat(m.variance, len(paths), axis=1), np.zeros((assets, len(paths)))
    v_error, scattered, leaning = epsilon * v, np.zeros_like(v), np.zeros_like(v)
    lever, own_share = _lever(m, dt), 1 - m.leverage**2
    rise = -np.expm1(-m.reversion * dt)
    for step in range(steps):
        if step % 4 == 0:
            draws = four_normals(seed, paths, step // 4, np.arange(2 * assets)[:, np.newaxis])
        z_variance, z_own = draws[step % 4][0::2], draws[step % 4][1::2]
        after, after_error = _variance_step(m, dt, v, v_error, z_variance, epsilon)
        integral, implied_draw = _integral(m, dt, v, after), lever * (after - _moments(m, dt, v)[0])
        z, deviation = cholesky @ z_own, np.sqrt(own_share * integral)
        log_return = log_return + (m.rate - m.dividend) * dt - integral / 2 + implied_draw + deviation * z

        # Errors that lean one way add up. Those whose signs are random add as squares.
        shift = np.sqrt(own_share * _integral(m, dt, v + v_error, after + after_error)) - deviation
        shaken = 4 * shift * np.abs(z) + 2 * deviation * (np.abs(cholesky) @ draw_error(z_own, epsilon))
        scattered += (shaken + 4 * epsilon * (np.abs(log_return) + np.abs(implied_draw))) ** 2
        drift_error = (v_error + after_error) / 2 + 4 * epsilon * ((v + after) / 2 + m.long_variance)
        leaning += (np.abs(lever) * rise + dt / 2) * drift_error + epsilon * np.abs(log_return) / 4
        leaning += 4 * epsilon * dt * (abs(m.rate) + np.abs(m.dividend))
        v, v_error = after, after_error

        moneyness = m.spot / strike * np.exp(log_return)
        value = side * (moneyness - 1)
        error = moneyness * np.expm1(np.minimum(np.sqrt(scattered) + leaning + np.abs(lever) * v_error, 50))
        error += 8 * epsilon * (1 + moneyness)
        ranked, highest, lowest = map(_highest_two, (value, value + error, value - error))
        found, errors = np.zeros((2, 3, len(paths)))
        found[: min(assets, 2)] = ranked
        errors[: min(assets, 2)] = np.maximum(highest - ranked, ranked - lowest)
        found[2] = np.take_along_axis(v, value.argmax(axis=0)[np.newaxis], axis=0)
        # Any asset that is within rounding of the lead may have been taken for the leader.
        errors[2] = ((np.abs(v - found[2]) + v_error) * (value + error >= lowest[0])).max(axis=0)
        yield found, errors


def european_by_scheme(m: Market, is_put: bool, strike: float, steps: int, paths: int) -> tuple[float, float]:
    """One asset's European price under this scheme, and its standard error, which is small for the number of paths.

    Given the variance's path the spot is lognormal, so only the variance is simulated. Three sums whose means are 0
    serve as control variates.
    """
    dt, generator = m.expiry / steps, np.random.default_rng(0)
    lever, v, mean_v = _lever(m, dt), np.full((1, paths), m.variance), m.variance
    implied, spread, total, mean_total = np.zeros((4, 1, paths))
    for _ in range(steps):
        (mean, psi), z = _moments(m, dt, v), generator.standard_normal(v.shape)
        after, at = _quadratic(mean, psi, z), psi > SWITCH
        after[at] = np.maximum(_exponential(mean[at], psi[at], z[at]), 0)
        mean_after = _moments(m, dt, mean_v)[0]
        implied += lever * (after - mean)
        spread += (lever * mean) ** 2 * psi
        total += _integral(m, dt, v, after)
        mean_total += _integral(m, dt, mean_v, mean_after)
        v, mean_v = after, mean_after
    spots, volatilities = (
        m.spot * np.exp(implied - m.leverage**2 * total / 2),
        np.sqrt((1 - m.leverage**2) * total / m.expiry),
    )
    prices = black_scholes.price(is_put, spots, strike, m.expiry, m.rate, m.dividend, volatilities)[0]
    controls = np.vstack([np.ones(paths), implied, implied**2 - spread, total - mean_total])
    left, weights = unexplained(prices, controls)
    return float(weights[0]), left / paths
