"""Exposure to a counterparty on a book of European options, with netting. Every asset's spot starts at 1."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .black_scholes import price
from .monte_carlo import draw_error, normals

Reals = NDArray[np.float64]


class Book(NamedTuple):
    """A value for each trade. `side` is 1 for a call and -1 for a put, and a short trade's quantity is negative."""

    asset: NDArray[Any]
    netting_set: Reals
    side: Reals
    quantity: Reals
    strike: Reals
    expiry: Reals


def spots(
    paths: NDArray[np.int64],
    seed: int,
    times: Reals,
    volatilities: Reals,
    rate: float,
    correlation: float,
    epsilon: float,
) -> tuple[Reals, Reals]:
    """By asset, path and date, which are evenly spaced; and how far rounding may move each, relatively."""
    common, *own = (normals(seed, paths, len(times), stream) for stream in range(len(volatilities) + 1))
    volatility = volatilities[:, np.newaxis, np.newaxis]
    draws = np.sqrt(correlation) * common + np.sqrt(1 - correlation) * np.array(own)
    shocks, drifts = volatility * np.sqrt(times[0]) * draws.cumsum(axis=-1), (rate - volatility**2 / 2) * times
    in_steps = volatility * np.sqrt(times[0]) * (draw_error(common, epsilon) + draw_error(np.array(own), epsilon)) / 2
    errors = np.sqrt(np.cumsum((in_steps + epsilon * shocks) ** 2, axis=-1)) + 2 * epsilon * (abs(shocks) + abs(drifts))
    return np.exp(drifts + shocks), errors


def exposure(book: Book, spot: Reals, time: float, volatilities: Reals, rate: float) -> Reals:
    """On one date, for each path. `spot` is by asset and path."""
    live = book.expiry > time
    asset, netting_set, side, quantity, strike, expiry = Book(*(each[live, np.newaxis] for each in book))
    values = quantity * price(side < 0, spot[asset[:, 0]], strike, expiry - time, rate, 0, volatilities[asset])
    members = np.unique(netting_set)[:, np.newaxis] == netting_set.T
    return np.asarray(np.maximum(np.einsum("st,tp->sp", members.astype(float), values), 0).sum(axis=0))
