"""Early exercise by least squares, from Longstaff and Schwartz, "Valuing American options by simulation" (2001).

A path's state on a date is x, its exercise value over the strike, and perhaps further variables. `states` has an axis
for the variables, one for the dates and one for the paths. A date's fit is a centre for each variable, and then a
coefficient for each of 1, x, x², x³ and the further variables, all measured from their centres.
"""

import numpy as np
from numpy.typing import NDArray

Reals = NDArray[np.float64]


def basis(centred: Reals) -> Reals:
    x, *others = centred
    return np.array([np.ones_like(x), x, x * x, x * x * x, *others])


def unexplained(column: Reals, others: Reals) -> tuple[float, Reals]:
    """The length of what the other columns leave of this one, and their weights in explaining it."""
    sizes = np.maximum(np.linalg.norm(others, axis=1), 1e-300)
    weights = np.linalg.lstsq(others.T / sizes, column)[0] / sizes
    return float(np.linalg.norm(column - weights @ others)), weights


def fit_of(states: Reals, cash_flows: Reals, dependent: float) -> Reals:
    """A column is dropped if those before it leave no more than the share `dependent` of its sum of squares."""
    centres = states.mean(axis=1) if len(cash_flows) else np.zeros(len(states))
    columns = basis(states - centres[:, np.newaxis])
    kept: list[int] = []
    for k, column in enumerate(columns):
        if unexplained(column, columns[kept])[0] ** 2 > dependent * (column @ column):
            kept.append(k)
    coefficients = np.zeros(len(columns))
    coefficients[kept] = unexplained(cash_flows, columns[kept])[1]
    return np.concatenate([centres, coefficients])


def exercise(states: Reals, worths: Reals, window: Reals, dependent: float) -> tuple[Reals, Reals]:
    """Each path's discounted payoff, and each date's fit.

    `worths` is the strike, discounted from each date. Before the last, exercise needs an x inside the `window`.
    """
    variables, dates, _ = states.shape
    fits = np.zeros((dates, 2 * variables + 3))
    payoffs = worths[-1] * np.maximum(states[0, -1], 0)
    for date in reversed(range(dates - 1)):
        paths = np.flatnonzero(states[0, date] > 0)
        now = states[:, date, paths]
        fits[date] = fit_of(now, payoffs[paths] / worths[date], dependent)
        centres, coefficients = np.split(fits[date], [variables])
        held = coefficients @ basis(now - centres[:, np.newaxis])
        exercised = (now[0] > held) & (window[0] < now[0]) & (now[0] < window[1])
        payoffs[paths[exercised]] = worths[date] * now[0, exercised]
    return payoffs, fits
