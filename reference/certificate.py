"""Checking another program's Longstaff-Schwartz, by walking back under that program's own fits.

One rounding that flips one decision changes every earlier regression, so two right programs' payoffs differ. But each
date's fit must be the least-squares one for the cash flows that the later fits lead to, and each payoff must follow
from the fits. The arrays are laid out as in regression.py. `errors` bounds how far rounding may have moved each state.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .regression import Reals, basis, unexplained


@dataclass(frozen=True)
class Rounding:
    """The other program's arithmetic."""

    epsilon: float
    # The most that rounding moves one of its sums over the paths, relative to the sum of the terms' sizes.
    in_sums: float
    # The share of a column's sum of squares under which it drops the column.
    dependent: float


@dataclass(frozen=True)
class Walk:
    # Each path's payoff, the least and the most that ties allow, and how much further rounding may move it.
    payoffs: Reals
    low: Reals
    high: Reals
    slack: Reals
    # For each date: the residuals' worst inner product with a column, over what rounding allows.
    misfits: Reals


def _root_sum_square(terms: Reals) -> Reals:
    return np.asarray(np.sqrt(np.einsum("ij,ij->i", terms, terms)))


def _may_be_dropped(k: int, kept: NDArray[Any], columns: Reals, moved: Reals, sizes: Reals, rounding: Rounding) -> bool:
    earlier = kept[kept < k]
    left, weights = unexplained(columns[k], columns[earlier])
    blur = np.sqrt(rounding.in_sums) * sizes + _root_sum_square(moved)
    return bool(left <= np.sqrt(2 * rounding.dependent) * sizes[k] + blur[k] + np.abs(weights) @ blur[earlier])


def _misfit(
    columns: Reals, moved: Reals, coefficients: Reals, flows: Reals, doubts: Reals, sure: Any, rounding: Rounding
) -> float:
    """A fit is the least-squares one if its residuals are orthogonal to every column that it keeps.

    `moved` bounds the error in `columns`. `doubts` bounds that in `flows`: from rounding, and from ties at later dates.
    """
    sizes, weights, (slack, ties) = np.abs(columns), np.abs(coefficients), doubts
    residuals = flows - coefficients @ columns
    lengths = _root_sum_square(sizes + moved)
    noise = sizes * (slack + weights @ moved) + moved * np.abs(residuals)
    # Paths' errors are nearly independent, and their bounds generous, but an eighth of each may lean one way.
    allowed = 6 * _root_sum_square(noise) + noise.sum(axis=1) / 8 + 4 * _root_sum_square(sizes * ties)
    allowed += (sizes + moved)[:, ~sure] @ (np.abs(residuals) + slack + ties)[~sure]
    allowed += rounding.in_sums * (sizes @ flows + lengths * (lengths @ weights))
    ratios = np.abs(columns @ (residuals * sure)) / np.maximum(allowed, 1e-300)
    for k in np.flatnonzero((ratios > 1) & (coefficients == 0)).tolist():
        if _may_be_dropped(k, np.flatnonzero(coefficients), columns[:, sure], moved[:, sure], lengths, rounding):
            ratios[k] = 0
    return float(np.nan_to_num(ratios, nan=np.inf).max())


def walk_back(
    states: Reals, errors: NDArray[Any], worths: Reals, window: Reals, fits: Reals, rounding: Rounding
) -> Walk:
    variables, dates, count = states.shape
    payoffs, low, high, slack = np.zeros((4, count))
    misfits = np.zeros(dates)
    for date in reversed(range(dates)):
        # The paths that may be in the money, and of those the ones that surely are.
        paths = np.flatnonzero(states[0, date] > -errors[0, date])
        now, error, worth = states[:, date, paths], errors[:, date, paths].astype(np.float64), worths[date]
        x, sure = now[0], now[0] > error[0]
        gain, doubt = np.maximum(x, 0), error[0]
        exercised, tied = np.ones(len(x), bool), np.zeros(len(x), bool)
        if date < dates - 1:
            centres, c = np.split(fits[date], [variables])
            centred = now - centres[:, np.newaxis]
            error = error + rounding.epsilon * np.abs(centred)
            columns = basis(centred)
            moved = basis(np.abs(centred) + error) - np.abs(columns)
            doubts = np.array([slack[paths], high[paths] - low[paths]]) / worth
            misfits[date] = _misfit(columns, moved, c, payoffs[paths] / worth, doubts, sure, rounding)

            # Near the boundary x and the fit rise together, so an error in x largely cancels in their difference.
            u, e, margin = centred[0], error[0], x - c @ columns
            slope, bend = 1 - c[1] - u * (2 * c[2] + 3 * c[3] * u), c[2] + 3 * c[3] * u
            reach = e * (np.abs(slope) + e * (np.abs(bend) + abs(c[3]) * e))
            reach += np.abs(c[4:]) @ error[1:] + 8 * rounding.epsilon * (np.abs(c) @ np.abs(columns) + np.abs(x))
            inside = np.minimum(x - window[0], window[1] - x)
            exercised = sure & (margin > 0) & (inside > 0)
            tied = (margin >= -reach) & (inside > -doubt) & ((margin <= reach) | (inside <= doubt))
        at, certain, either = paths[exercised], paths[exercised & ~tied], paths[tied]
        payoffs[at] = worth * gain[exercised]
        low[certain] = high[certain] = payoffs[certain]
        slack[certain] = worth * doubt[exercised & ~tied]
        low[either] = np.minimum(low[either], worth * gain[tied])
        high[either] = np.maximum(high[either], worth * gain[tied])
        slack[either] = np.maximum(slack[either], worth * doubt[tied])
    return Walk(payoffs, low, high, slack, misfits)
