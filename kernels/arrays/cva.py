"""A book's exposure along paths. The arrays are by date, then by asset or trade, then by path."""

import math
from typing import Any

import numpy as np

from finbench.counts import ceil_div
from finbench.kernels.arrays.options import LEAST_DEVIATION, positive_part
from finbench.spec import ArrayLibrary, Launch, OnArrays, Problem

# The dates of a period are revalued at once, on the trades that are live on its first. More periods would waste less
# work on expired trades, but each is another kernel to compile.
_PERIODS = 4


def _counts(problem: Problem) -> tuple[int, ...]:
    return tuple(int(problem.params[name]) for name in ("trades", "assets", "dates", "netting_sets"))


def temporary_bytes(launch: Launch) -> int:
    """The memory for the draws and paths, and for one period's values of each trade and each netting set."""
    trades, assets, dates, netting_sets = _counts(launch.problem)
    reals = 4 * dates * (assets + 1) + 2 * ceil_div(dates, _PERIODS) * (trades + assets + netting_sets)
    return reals * launch.count * launch.problem.real().itemsize


def exposures(library: ArrayLibrary, problem: Problem, count: int) -> OnArrays:
    xp, precision, (trades, assets, dates, netting_sets) = library.xp, problem.precision, _counts(problem)
    rate, correlation = problem.rounded("rate"), problem.rounded("correlation")
    common, own = math.sqrt(correlation), math.sqrt(1 - correlation)
    length, first_live = ceil_div(dates, _PERIODS), problem.tables["calendar"][:, 1]
    # Trade n is on asset n mod `assets`. A period starts at a multiple of `assets`, so spots broadcast with no gather.
    periods = [(start, min(int(first_live[start]), trades - 1) // assets * assets) for start in range(0, dates, length)]
    no_trades = library.constant(np.tile(np.array([0, 1, 0, 1, 0], problem.real), (-trades % assets, 1)))
    set_numbers = library.constant(np.arange(netting_sets, dtype=problem.real)[:, None])
    # Exposures aren't negative, so zeros can make up a chunk that is shorter than the tail.
    tail = problem.benchmark.aggregates[0].shape_for(problem, count)[1]
    zeros = library.constant(np.zeros((dates, max(tail - count, 1)), problem.real))

    @library.fuse
    def values(spot: Any, log_spot: Any, side: Any, live: Any, cash: Any, log_cash: Any, deviation: Any) -> Any:
        d1 = (log_spot - log_cash) / deviation + 0.5 * deviation
        return live * side * (spot * library.ndtr(side * d1) - cash * library.ndtr(side * (d1 - deviation)))

    def revalue(book: Any, volatilities: Any, times: Any, log_spots: Any) -> Any:
        side, strike, expiry = (book[:, field].reshape(-1, assets, 1) for field in (1, 3, 4))
        left, log_spots = expiry - times[:, None], log_spots[:, None]
        cash = strike * xp.exp(-rate * xp.abs(left))
        deviation = volatilities * xp.sqrt(xp.abs(left)) + LEAST_DEVIATION
        each = values(xp.exp(log_spots), log_spots, side, left > 0, cash, xp.log(cash), deviation)
        holdings = (set_numbers == book[:, 0]) * book[:, 2]
        return positive_part(xp, holdings @ each.reshape(len(times), len(book), count)).sum(1)

    def simulate(book: Any, volatilities: Any, calendar: Any) -> dict[str, Any]:
        times, volatilities = calendar[:, :1, None], volatilities[:, None]
        draws = library.normal((dates, 1 + assets, count), precision)
        walks = (common * draws[:, :1] + own * draws[:, 1:]).cumsum(0)
        log_spots = (rate - 0.5 * volatilities * volatilities) * times + volatilities * xp.sqrt(times[0]) * walks
        book = xp.concatenate([book, no_trades])
        exposure = xp.concatenate(
            [
                revalue(book[first:], volatilities, times[at : at + length], log_spots[at : at + length])
                for at, first in periods
            ]
        )
        return {
            "loss": (calendar[:, 2:] * exposure).sum(0),
            "exposure": exposure.T,
            "tails": library.highest(xp.concatenate([exposure, zeros], 1), tail),
        }

    return simulate
