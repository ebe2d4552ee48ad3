"""Checking another program's Longstaff-Schwartz, by walking back under that program's own fits.

One rounding that flips one decision changes every earlier regression, so two right programs' payoffs differ. But each
date's fit must be the least-squares one for the cash flows that the later fits lead to, and each payoff must follow
from the fits. The arrays are laid out as in regression.py. `errors` bounds how far rounding may have moved each state.

Given the fits, paths don't depend on one another. So they are walked in blocks, whose tallies add up.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .regression import Reals, basis


@dataclass(frozen=True)
class Rounding:
    """The other program's arithmetic."""

    # The most that rounding moves one of its sums over the paths, relative to the sum of the terms' sizes. It may be a
    # column, with a row for each regression.
    in_sums: float | Reals
    # The share of a column's sum of squares under which it drops the column.
    dependent: float


class Tally(NamedTuple):
    """Sums over some paths, by regression and by column. A path is sure if rounding can't take it out of the money."""

    # Over the sure paths: each column's products with the residuals, and with every column.
    gradient: Reals
    gram: Reals
    # The squares of: the most that each column may be; how far rounding may move it; and its unsure paths' values.
    squares: Reals
    moved_squares: Reals
    unsure_squares: Reals
    # The gradient's errors that add as squares, from rounding and from ties; and those that add plainly.
    noise_squares: Reals
    tie_squares: Reals
    plain_errors: Reals
    # Each column's size times the cash flow.
    flows: Reals

    def plus(self, other: "Tally") -> "Tally":
        return Tally(*map(np.add, self, other))

    def allowed(self, coefficients: Reals, rounding: Rounding) -> Reals:
        """How far the gradient may be from the other program's."""
        lengths = np.sqrt(self.squares)
        in_sums = rounding.in_sums * (self.flows + lengths * _dot(lengths, np.abs(coefficients)))
        return np.asarray(6 * np.sqrt(self.noise_squares) + 4 * np.sqrt(self.tie_squares) + self.plain_errors + in_sums)


class Walk(NamedTuple):
    # Each path's payoff, the least and the most that ties allow, and how much further rounding may move it.
    payoffs: Reals
    low: Reals
    high: Reals
    slack: Reals
    tally: Tally


def _dot(a: Reals, b: Reals) -> Reals:
    """Along the last axis, which is kept."""
    return np.asarray((a * b).sum(-1, keepdims=True))


def _outer(a: Reals, b: Reals) -> Reals:
    return a[..., np.newaxis] * b[..., np.newaxis, :]


def _sum_squares(terms: Reals) -> Reals:
    return np.asarray(np.einsum("ij,ij->i", terms, terms))


def _ratios(errors: Reals, allowed: Reals) -> Reals:
    return np.asarray(np.nan_to_num(np.abs(errors) / np.maximum(allowed, 1e-300), nan=np.inf))


def _tally(columns: Reals, moved: Reals, coefficients: Reals, flows: Reals, doubts: Reals, sure: Any) -> Tally:
    """`moved` bounds the error in `columns`. `doubts` bounds that in `flows`: from rounding, and from later ties."""
    sizes, (slack, ties), residuals = np.abs(columns), doubts, flows - coefficients @ columns
    noise, most = sizes * (slack + np.abs(coefficients) @ moved) + moved * np.abs(residuals), sizes + moved
    counted, unsure = columns * sure, most[:, ~sure]
    # Paths' errors are nearly independent, and their bounds generous, but an eighth of each may lean one way.
    plain = noise.sum(axis=1) / 8 + unsure @ (np.abs(residuals) + slack + ties)[~sure]
    squares = map(_sum_squares, (most, moved * sure, unsure, noise, sizes * ties))
    return Tally(counted @ residuals, counted @ columns.T, *squares, plain, sizes @ flows)  # type: ignore[call-arg]


def _worst_of_kept(
    ratios: Reals, coefficients: Reals, gram: Reals, lengths: Reals, moved: Reals | float, rounding: Rounding
) -> Reals:
    """Each regression's worst ratio, leaving out any column that was dropped because those before it explain it."""
    ratios, blur = ratios.copy(), np.sqrt(rounding.in_sums) * lengths + moved
    for k in range(ratios.shape[1]):
        (rows,) = np.nonzero((ratios[:, k] > 1) & (coefficients[:, k] == 0) & np.isfinite(gram).all(axis=(1, 2)))
        own = gram[rows, : k + 1, : k + 1]
        scales = (coefficients[rows, :k] != 0) / np.maximum(lengths[rows, :k], 1e-150)
        inverse = np.linalg.pinv(own[:, :k, :k] * _outer(scales, scales), hermitian=True)
        explaining = scales * np.einsum("rij,rj->ri", inverse, scales * own[:, k, :k])
        weights = np.append(-explaining, np.ones((len(rows), 1)), axis=1)
        left = np.sqrt(np.maximum(np.einsum("ri,rij,rj->r", weights, own, weights), 0))
        most = np.sqrt(2 * rounding.dependent) * lengths[rows, k] + _dot(np.abs(weights), blur[rows, : k + 1])[:, 0]
        ratios[rows[left <= most], k] = 0
    return np.asarray(ratios.max(axis=1))


def misfits(tally: Tally, coefficients: Reals, rounding: Rounding) -> Reals:
    """A fit is the least-squares one if its residuals are orthogonal to every column that it keeps.

    For each regression on all the paths, this is the worst inner product, over what rounding allows.
    """
    ratios = _ratios(tally.gradient, tally.allowed(coefficients, rounding))
    lengths, moved = np.sqrt(tally.squares), np.sqrt(tally.moved_squares)
    return _worst_of_kept(ratios, coefficients, tally.gram, lengths, moved, rounding)


def _normal_equations(sums: Reals) -> tuple[Reals, Reals]:
    """The matrix and the right side, from the sums along axis 1, in the order that kernels/lib/regression.h gives."""
    places = [
        [0, 1, 2, 3, 11, 15, 7],
        [1, 2, 3, 4, 12, 16, 8],
        [2, 3, 4, 5, 13, 17, 9],
        [3, 4, 5, 6, 14, 18, 10],
        [11, 12, 13, 14, 19, 20, 22],
        [15, 16, 17, 18, 20, 21, 23],
    ]
    terms = 4 if sums.shape[1] == 11 else 6
    return sums[:, np.array(places)[:terms, :terms]], sums[:, np.array(places)[:terms, -1]]


def misfits_to_sums(block_sums: Reals, worths: Reals, coefficients: Reals, rounding: Rounding) -> Reals:
    """As `misfits`, but from the other program's own sums, which are by regression, sum and block."""
    gram, right = _normal_equations(block_sums.sum(axis=-1, dtype=np.float64))
    sizes = _normal_equations(np.abs(block_sums).sum(axis=-1, dtype=np.float64))[1] / worths[:, np.newaxis]
    gradient = right / worths[:, np.newaxis] - np.einsum("rij,rj->ri", gram, coefficients)
    lengths = np.sqrt(np.abs(gram.diagonal(axis1=1, axis2=2)))
    allowed = rounding.in_sums * (sizes + lengths * _dot(lengths, np.abs(coefficients)))
    return _worst_of_kept(_ratios(gradient, allowed), coefficients, gram, lengths, 0, rounding)


def errors_in_sums(sums: Reals, tally: Tally, worths: Reals, coefficients: Reals, rounding: Rounding) -> Reals:
    """For each regression: the worst error in the other program's sums over one block, over what rounding allows."""
    gram, right = _normal_equations(sums.astype(np.float64))
    gradient = right / worths[:, np.newaxis] - np.einsum("rij,rj->ri", gram, coefficients)
    lengths, moved, unsure = map(np.sqrt, (tally.squares, tally.moved_squares, tally.unsure_squares))
    # By Cauchy and Schwarz's inequality.
    allowed = _outer(moved + rounding.in_sums * lengths, lengths) + _outer(lengths, moved) + _outer(unsure, unsure)
    in_gradient = _ratios(gradient - tally.gradient, tally.allowed(coefficients, rounding)).max(axis=1)
    return np.asarray(np.maximum(in_gradient, _ratios(gram - tally.gram, allowed).max(axis=(1, 2))))


def walk_back(states: Reals, errors: NDArray[Any], worths: Reals, window: Reals, fits: Reals, epsilon: float) -> Walk:
    variables, dates, count = states.shape
    payoffs, low, high, slack = np.zeros((4, count))
    shape = (dates - 1, variables + 3)
    tally = Tally(*(np.zeros((*shape, shape[1]) if name == "gram" else shape) for name in Tally._fields))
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
            error = error + epsilon * np.abs(centred)
            columns = basis(centred)
            moved = basis(np.abs(centred) + error) - np.abs(columns)
            doubts = np.array([slack[paths], high[paths] - low[paths]]) / worth
            for sums, own in zip(tally, _tally(columns, moved, c, payoffs[paths] / worth, doubts, sure), strict=True):
                sums[date] = own

            # Near the boundary x and the fit rise together, so an error in x largely cancels in their difference.
            u, e, margin = centred[0], error[0], x - c @ columns
            slope, bend = 1 - c[1] - u * (2 * c[2] + 3 * c[3] * u), c[2] + 3 * c[3] * u
            reach = e * (np.abs(slope) + e * (np.abs(bend) + abs(c[3]) * e))
            reach += np.abs(c[4:]) @ error[1:] + 8 * epsilon * (np.abs(c) @ np.abs(columns) + np.abs(x))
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
    return Walk(payoffs, low, high, slack, tally)
