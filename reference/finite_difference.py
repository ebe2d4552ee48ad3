"""A put by Crank-Nicolson, with Rannacher's start (1984) and Ikonen and Toivanen's splitting (2004).

The grid is uniform in the log of the spot and moves with the forward, and values are in today's money. Terms are
columns with a row for each option, and a grid has a column for each node.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import lapack

Reals = NDArray[np.float64]


def spacing_of(
    spot: Reals,
    strike: Reals,
    expiry: Reals,
    rate: Reals,
    dividend: Reals,
    volatility: Reals,
    *,
    nodes: int,
    american: bool,
) -> Reals:
    """The grid reaches five standard deviations each way, but no less than 1e-10 and no more than 16.

    The Greeks of a grid narrower than 0.01 lose digits, so it widens towards that, but only half-way to the kink.
    """
    drift = (rate - dividend) * expiry
    to_kink = np.abs(np.log(spot / strike) + (np.minimum(drift, 0) if american else drift))
    return np.asarray(2 * np.clip(5 * volatility * np.sqrt(expiry), np.clip(to_kink / 2, 1e-10, 0.01), 16) / nodes)


def half_steps_of(nodes: int, steps: int) -> list[int]:
    """Each solve's length, from expiry back: 1 for an implicit half-step, and 2 for a step of Crank-Nicolson.

    Half-steps damp the payoff's kink. Where steps are long for the grid, they damp the ripples from exercise too.
    """
    first = min(steps, 2)
    last = min(steps - first, 4) if nodes**2 > 512 * steps else 0
    return [1] * 2 * first + [2] * (steps - first - last) + [1] * 2 * last


def _half_step_matrix(variance: Reals, spacing: Reals, nodes: int) -> tuple[Reals, Reals, Reals]:
    """The three diagonals for an implicit step with this variance, of all the options' systems end to end."""
    both = variance / spacing**2 * np.ones(nodes)
    above, below = both / (1 + np.exp(spacing)), both / (1 + np.exp(-spacing))
    # Nothing flows through the ends. The first node's weight is the one that makes all the pivots but the last equal.
    pivot = (1 + both + np.sqrt(1 + 2 * both + (below - above) ** 2)) / 2
    above[:, 0] *= (1 - below / pivot)[:, 0]
    below[:, 0] = above[:, -1] = 0
    return -below.ravel()[1:], (1 + above + below).ravel(), -above.ravel()[:-1]


def put_values(
    spot: Reals,
    strike: Reals,
    expiry: Reals,
    rate: Reals,
    dividend: Reals,
    volatility: Reals,
    *,
    nodes: int,
    steps: int,
    american: bool,
) -> Reals:
    """Today's value at every node. The spot is at node number `nodes // 2`."""
    spacing = spacing_of(spot, strike, expiry, rate, dividend, volatility, nodes=nodes, american=american)
    half_step = expiry / steps / 2
    spots = spot * np.exp(spacing * (np.arange(nodes) - nodes // 2))
    *factors, _ = lapack.dgttrf(*_half_step_matrix(volatility**2 * half_step, spacing, nodes))

    def exercised(time: Reals) -> Reals:
        return np.asarray(strike * np.exp(-rate * time) - spots * np.exp(-dividend * time))

    # The multiplier is held times half a step. Denormals are slow, so the values have a floor.
    values, multiplier, halves_left = np.maximum(exercised(expiry), 1e-280), np.zeros_like(spots), 2 * steps
    for halves in half_steps_of(nodes, steps):
        implicit = lapack.dgttrs(*factors, (values + multiplier).ravel())[0].reshape(values.shape)
        held = implicit - multiplier if halves == 1 else 2 * (implicit - multiplier) - values
        halves_left -= halves
        values = np.maximum(held, exercised(halves_left * half_step)) if american else held
        multiplier = (values - held) / halves
    return values


def slopes_and_bends(values: Reals, spacing: Reals) -> tuple[Reals, Reals]:
    """At each inner node: the first derivative times the spot, and the second times its square."""
    up, down = np.expm1(spacing), np.expm1(-spacing)
    above, below = (values[:, 2:] - values[:, 1:-1]) / up, (values[:, :-2] - values[:, 1:-1]) / down
    return (up * below - down * above) / (up - down), 2 * (above - below) / (up - down)
