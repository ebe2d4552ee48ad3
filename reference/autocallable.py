"""A worst-of autocallable note under local volatility. docs/workloads/autocallable.md defines the note and the scheme.

Each path also carries a bound on its rounding error, which says which comparisons with a barrier may go either way.
"""

import functools
import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .monte_carlo import draw_error, four_normals
from .ssvi import Surface

Reals = NDArray[np.float64]
Integers = NDArray[np.int64]

# The table's nodes are values of the log of the spot over the forward.
NODE_GAP = 1 / 32
NODES: Reals = np.arange(-80.0, 48.0) * NODE_GAP
STEPS_PER_ROW = 7
# The steps whose draws are held at once.
_BATCH_STEPS = 64
# In epsilons: how far the hardware's sine and cosine may be out, perhaps always in the same direction.
_SINE_BIAS = 4


class Market(NamedTuple):
    assets: int
    rate: float
    dividend: float
    correlation: float
    volatility: float
    skew: float
    smile: float

    @property
    def at_the_money(self) -> Reals:
        """Each asset's at-the-money volatility."""
        return self.volatility * (1 + np.arange(self.assets) / 10)

    @property
    def mixing(self) -> tuple[float, float]:
        """The weights of an asset's own draw and of the sum of all the draws: the correlations' symmetric root."""
        own = math.sqrt(1 - self.correlation)
        return own, (math.sqrt(max(1 + (self.assets - 1) * self.correlation, 0)) - own) / self.assets


class Schedule(NamedTuple):
    """A period ends on each observation date. Its steps are of equal length, so the dates are exact."""

    expiry: float
    observations: int
    steps: int

    @property
    def dates(self) -> Reals:
        """Today, and then each observation date."""
        return self.expiry * (np.arange(self.observations + 1) / self.observations)

    @property
    def steps_by_date(self) -> Integers:
        """How many steps have been taken by each of `dates`."""
        return (2 * np.arange(self.observations + 1) * self.steps + self.observations) // (2 * self.observations)

    @property
    def step_lengths(self) -> Reals:
        """In each period."""
        return self.expiry / self.observations / np.diff(self.steps_by_date)

    def time_after(self, steps: Integers) -> Reals:
        return np.asarray(np.interp(steps, self.steps_by_date, self.dates))

    @property
    def row_times(self) -> Reals:
        """The middle of the time that each of the table's rows serves."""
        edges = self.time_after(np.append(np.arange(0, self.steps, STEPS_PER_ROW), self.steps))
        return (edges[:-1] + edges[1:]) / 2


class Note(NamedTuple):
    """The barriers are logarithms."""

    coupon: float
    coupon_barrier: float
    call_barrier: float
    knock_in: float


class Levels(NamedTuple):
    """The log of the worst spot, by path. A path that has surely been called has no further levels, but zeros."""

    # On each observation date, and how far rounding may move that.
    worst: Reals
    worst_error: Reals
    # The range that rounding leaves for its lowest value after any step, with that value in the middle column.
    lowest: Reals


class Outcomes(NamedTuple):
    """Ways in which paths end, in order. `path` is a row of the Levels, and `error` bounds the rounding in `payoff`."""

    path: Integers
    payoff: Reals
    life: Reals
    error: Reals


@functools.lru_cache(maxsize=4)
def local_volatilities(market: Market, schedule: Schedule) -> Reals:
    """The table, by row, asset and node."""
    times, volatilities = schedule.row_times[:, np.newaxis, np.newaxis], market.at_the_money[:, np.newaxis]
    return Surface(market.skew, market.smile).local_volatility(NODES, times, volatilities)


def slopes(table: Reals) -> Reals:
    """The table's slope in each cell. Cell i ends at node i, and the first and the last lie beyond the ends."""
    return np.diff(table, prepend=table[..., :1], append=table[..., -1:]) / NODE_GAP


def _draws(seed: int, paths: Integers, steps: Integers, assets: int) -> tuple[Reals, Reals]:
    """The independent draws by step, asset and path, and the radius of the Box-Muller pair that each is from."""
    streams = range(math.ceil(assets / 4))
    draws = np.stack([z for stream in streams for z in four_normals(seed, paths, steps[:, np.newaxis], stream)], 1)
    radii = np.sqrt(draws[:, 0::2] ** 2 + draws[:, 1::2] ** 2).repeat(2, axis=1)
    return draws[:, :assets], radii[:, :assets]


def _mixed(values: Reals, own: float, common: float) -> Reals:
    # NumPy's own sum would add in an order that depends on the number of paths.
    return np.asarray(own * values + common * sum(values.swapaxes(0, 1))[:, np.newaxis])  # type: ignore[index]


def _euler_steps(start: Reals, shocks: Reals, rows: Reals, dt: float) -> tuple[Reals, Reals]:
    """The states before the first step and after each, and the volatility in each; by step, asset and path."""
    states, volatilities = np.empty((len(shocks) + 1, *start.shape)), np.empty_like(shocks)
    states[0] = start
    for step, (row, volatility) in enumerate(zip(rows, volatilities, strict=True)):
        for asset, state in enumerate(states[step]):
            volatility[asset] = np.interp(state, NODES, row[asset])
        states[step + 1] = states[step] + volatility * (shocks[step] - dt / 2 * volatility)
    return states, volatilities


class _Walk:
    """Some paths' states, by asset and path, and their rounding errors.

    An error has two parts. Roundings of either sign add as squares, and those that may all have one sign add plainly.
    """

    def __init__(self, paths: Integers, seed: int, market: Market, schedule: Schedule, epsilon: float) -> None:
        self._paths, self._seed, self._market, self._epsilon = paths, seed, market, epsilon
        self._table = local_volatilities(market, schedule)
        self._states = np.zeros((market.assets, len(paths)))
        self._errors = np.zeros((2, *self._states.shape))

    def keep(self, which: NDArray[np.bool_]) -> None:
        self._paths, self._states, self._errors = self._paths[which], self._states[:, which], self._errors[..., which]

    def take(self, steps: Integers, dt: float) -> tuple[Reals, Reals]:
        """Take these steps. Returns the states after each, and their errors, by step, asset and path."""
        epsilon, rows = self._epsilon, self._table[steps // STEPS_PER_ROW]
        own, common = (math.sqrt(dt) * weight for weight in self._market.mixing)
        draws, radii = _draws(self._seed, self._paths, steps, self._market.assets)
        shocks = _mixed(draws, own, common)
        states, volatilities = _euler_steps(self._states, shocks, rows, dt)

        cells = np.clip(np.floor((states[:-1] - NODES[0]) / NODE_GAP) + 1, 0, len(NODES)).astype(np.int64)
        slope, drift = np.take_along_axis(slopes(rows), cells, axis=-1), volatilities * dt
        in_volatility = epsilon * (2 * volatilities + np.abs(slope) * (4 + 2 * np.abs(states[:-1])))
        in_shock = _mixed(draw_error(radii, epsilon), own, abs(common))
        unbiased = volatilities * in_shock + in_volatility * np.abs(shocks) + epsilon * np.abs(states[1:])
        biased = volatilities * _mixed(_SINE_BIAS * epsilon * radii, own, abs(common)) + in_volatility * drift
        # A step multiplies an earlier error by the derivative of the new state with respect to the old.
        growth = np.abs(1 + slope * (shocks - drift))
        errors = np.stack([unbiased**2, biased], axis=1)
        for error, factor in zip(errors, np.stack([growth**2, growth], axis=1), strict=True):
            error += factor * self._errors
            self._errors = error
        self._states = states[-1]
        return states[1:], 2 * np.sqrt(errors[:, 0]) + errors[:, 1]


def simulate(paths: Integers, seed: int, market: Market, schedule: Schedule, note: Note, epsilon: float) -> Levels:
    """Follow each of the numbered paths until it is surely called, in arithmetic with this machine epsilon."""
    worst, worst_error = np.zeros((2, len(paths), schedule.observations))
    lowest, live = np.full((len(paths), 3), np.inf), np.arange(len(paths))
    walk, taken = _Walk(paths, seed, market, schedule, epsilon), schedule.steps_by_date
    for period, (dt, date) in enumerate(zip(schedule.step_lengths, schedule.dates[1:], strict=True)):
        for start in range(taken[period], taken[period + 1], _BATCH_STEPS):
            steps = np.arange(start, min(start + _BATCH_STEPS, taken[period + 1]))
            states, errors = walk.take(steps, dt)
            logs = states + (market.rate - market.dividend) * schedule.time_after(steps + 1)[:, np.newaxis, np.newaxis]
            # This is for rounding the forward, the sum, and a barrier that is near the sum.
            errors += 2 * epsilon * ((abs(market.rate) + abs(market.dividend)) * date + np.abs(logs))
            ranges = np.stack([each.min(axis=1) for each in (logs - errors, logs, logs + errors)], axis=-1)
            lowest[live] = np.minimum(lowest[live], ranges.min(axis=0))
        low, level, high = ranges[-1].T
        worst[live, period], worst_error[live, period] = level, np.maximum(level - low, high - level)
        may_go_on = level - worst_error[live, period] < note.call_barrier
        walk.keep(may_go_on)
        if not len(live := live[may_go_on]):
            break
    return Levels(worst, worst_error, lowest)


def _branches(low: Reals, high: Reals, barrier: float) -> tuple[Integers, NDArray[np.bool_]]:
    """For levels that lie in these ranges, each result that `level >= barrier` may have: its level's index, and it."""
    above, below = np.flatnonzero(high >= barrier), np.flatnonzero(low < barrier)
    return np.concatenate([above, below]), np.arange(len(above) + len(below)) < len(above)


def outcomes(levels: Levels, rate: float, schedule: Schedule, note: Note, epsilon: float, every: bool) -> Outcomes:
    """How each path ends. With `every`, a path also ends in each other way that rounding allows."""
    reach = levels.worst_error * every
    low, high = levels.worst - reach, levels.worst + reach
    path: Integers = np.arange(len(low))
    paid, unpaid = np.zeros((2, len(path)))
    ended: list[tuple[NDArray[Any], ...]] = []

    def end(paths: Integers, payoff: Reals, period: int, in_redemption: Reals | float = 0) -> None:
        date = schedule.dates[period + 1]
        in_sum = epsilon * (4 + abs(rate) * date + period / 2) * payoff
        ended.append((paths, payoff, np.full(len(paths), date), in_sum + in_redemption))

    for period, discount in enumerate(np.exp(-rate * schedule.dates[1:])):
        at, pays = _branches(low[path, period], high[path, period], note.coupon_barrier)
        has_split, due = len(at) > len(path), unpaid[at] + 1
        path, paid, unpaid = path[at], paid[at] + pays * due * note.coupon * discount, due * ~pays
        if has_split:
            # Branches that differ by less than a rounding are merged, or their number could double on every date.
            at = np.unique([path, unpaid, np.rint(paid / (epsilon / 4))], axis=1, return_index=True)[1]
            path, paid, unpaid = path[at], paid[at], unpaid[at]
        at, is_called = _branches(low[path, period], high[path, period], note.call_barrier)
        end(path[at[is_called]], paid[at[is_called]] + discount, period)
        at = at[~is_called]
        path, paid, unpaid = path[at], paid[at], unpaid[at]

    lowest = levels.lowest[path]
    at, is_safe = _branches(lowest[:, 0 if every else 1], lowest[:, 2 if every else 1], note.knock_in)
    level, error = levels.worst[path[at], -1], levels.worst_error[path[at], -1]
    least, redemption, most = (np.where(is_safe, 1, np.exp(np.minimum(level + n * error, 0))) for n in (-1, 0, 1))
    in_redemption = np.maximum(most - redemption, redemption - least)
    end(path[at], paid[at] + discount * redemption, period, discount * in_redemption)
    columns = [np.concatenate(parts) for parts in zip(*ended, strict=True)]
    order = np.argsort(columns[0], kind="stable")
    return Outcomes(*(column[order] for column in columns))
