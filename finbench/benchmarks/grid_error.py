"""How far an option's price and delta on a grid or a tree may be from the contract's.

A closed form gives the true values for a European option, one that is never worth exercising early, one with no
volatility, and a put that is as good as perpetual. Elsewhere the estimate is the whole difference from a coarser grid,
which is about three times the error, with an allowance for each feature that the grid is too coarse to see: two grids
that both miss one agree, and are both wrong.
"""

from typing import NamedTuple

import numpy as np

from finbench.benchmarks import options
from finbench.spec import Array, Columns, Problem, Shortfall

# What is promised: a share of the price, or of spot × deviation if that is more; and the error in delta.
OF_PRICE, OF_DEVIATION, IN_DELTA = 5e-3, 1e-4, 0.01
# With no deviation a worthless option would be allowed no error at all, not even float64's rounding of the spot.
_OF_SPOT = 1e-15
# The share of the allowed error that an estimate may take, and that a known error may.
_IF_ESTIMATED, _IF_KNOWN = 0.8, 0.95


class Grid(NamedTuple):
    steps: int
    # For each option: the gap between nodes and the distance to the grid's ends, in the log of the spot.
    spacing: Array
    reach: Array
    # What rounding may have added to each option's price and delta.
    rounding: Columns


def chance_of_falling(distance: Array, drift: Array | float, deviation: Array) -> Array:
    """Hoeffding's bound on the chance that the log of the spot ever falls by `distance`, if its forward's drifts."""
    beyond_drift = distance + np.minimum(0, drift - deviation**2 / 2)
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        return np.where(beyond_drift > 0, np.exp(-((beyond_drift / deviation) ** 2) / 2), 1)


class _Put:
    """The American put that each option is worth, and what the put that never expires says about it."""

    def __init__(self, inputs: Columns) -> None:
        self.asset, self.cash, self.expiry, self.rate, self.dividend, volatility = options.as_put(inputs).values()
        # The option's own spot, by which delta is measured. It is the cash if the option is a call.
        self.spot, self.is_call = inputs["spot"], inputs["type"] == options.CALL
        self.variance, self.deviation = volatility**2, volatility * np.sqrt(self.expiry)
        self.may_exercise_early = (self.expiry > 0) & (self.rate > np.minimum(self.dividend, 0))

        # Above its exercise boundary, a perpetual put's value falls as the asset to the power -decay (Merton, 1973).
        drift = self.rate - self.dividend - self.variance / 2
        root = np.sqrt(np.maximum(drift**2 + 2 * self.rate * self.variance, 0))
        decay = np.where(drift > 0, (root + drift) / self.variance, 2 * self.rate / (root - drift))
        self.decay = np.where(decay > 0, decay, 0)
        self.above_boundary = np.log(self.asset / self.cash) + np.log1p(1 / self.decay)

        # With a negative rate there may be no boundary, or a second one, under which the put is held again.
        has_boundary = (self.rate > 0) | ((drift > 0) & (root > 0))
        lower_boundary = np.where(self.rate < 0, self.cash / (1 + self.variance / (drift - root)), 0)
        # A put that expires is exercised wherever a perpetual one is.
        self.is_exercised = (self.above_boundary <= 0) & (lower_boundary <= self.asset) & (self.asset < self.cash)
        self.is_exercised &= has_boundary
        # Under 1e-7 of the perpetual put's value is then paid after this one's expiry.
        self.is_as_perpetual = (self.above_boundary > 0) & has_boundary
        self.is_as_perpetual &= root * self.expiry - self.above_boundary > 5.2 * self.deviation

    def perpetual_price(self, above_boundary: Array) -> Array:
        return np.asarray(self.cash / (1 + self.decay) * np.exp(-self.decay * above_boundary))

    def _perpetual(self) -> tuple[Array, Array]:
        """The price with no expiry, and the asset times the price's slope in it."""
        price = np.where(self.is_exercised, self.cash - self.asset, self.perpetual_price(self.above_boundary))
        return price, np.where(self.is_exercised, -self.asset, -self.decay * price)

    def _certain(self) -> tuple[Array, Array]:
        """The price with no volatility, and the asset times the price's slope in it, which at a kink is the mean."""
        # The best time is today, or expiry, or when the asset's dividends match the interest on the cash.
        turn = np.log(self.dividend * self.asset / (self.rate * self.cash)) / (self.dividend - self.rate)
        times = np.array([0 * self.expiry, self.expiry, np.clip(np.nan_to_num(turn), 0, self.expiry)])
        assets = self.asset * np.exp(-self.dividend * times)
        payoffs = self.cash * np.exp(-self.rate * times) - assets
        best, asset = (np.choose(payoffs.argmax(axis=0), each) for each in (payoffs, assets))
        return np.maximum(best, 0), -asset * (1 + np.sign(best)) / 2

    def closed_form(self) -> tuple[Array, Columns]:
        """Which of the American options have one, and the price and delta that it gives."""
        is_certain = self.deviation == 0
        price, slope = (
            np.where(is_certain, self._certain(), self._perpetual()) if is_certain.any() else self._perpetual()
        )
        values = {"price": price, "delta": np.where(self.is_call, price - slope, slope) / self.spot}
        return is_certain | self.is_exercised | self.is_as_perpetual, values

    def grown(self, amount: Array, rate: Array) -> Array:
        """The most that an amount, paid at any time up to expiry, is worth today."""
        return np.asarray(amount * np.maximum(1, np.exp(-rate * self.expiry)))


def _only(rows: Array, price: Array | float, delta: Array) -> Columns:
    return {"price": np.where(rows, price, 0), "delta": np.where(rows, delta, 0)}


def _above_the_boundary(put: _Put, grid: Grid) -> Columns:
    """Early exercise adds value in a layer that is 1 / decay wide, which a coarse grid steps over."""
    coarseness = put.decay**2 * (grid.spacing**2 + put.variance * put.expiry / grid.steps)
    missed = put.perpetual_price(np.maximum(put.above_boundary - grid.spacing, 0)) * np.minimum(coarseness / 8, 1)
    is_missed = (coarseness > 0.1) & (put.above_boundary > -grid.spacing)
    return _only(is_missed, missed, missed * (1 + put.decay) / put.spot)


def _at_the_boundary(put: _Put, grid: Grid, price: Array) -> Columns:
    """Gamma jumps at the exercise boundary, and a grid places that only to within half its spacing."""
    jump = 2 * np.maximum(put.rate * put.cash - put.dividend * put.asset, 0) / put.variance
    is_near = price - (put.cash - put.asset) <= 2 * jump * grid.spacing**2
    is_near &= np.log(put.asset / put.cash) < grid.spacing
    distance = np.where(put.above_boundary > 0, np.minimum(put.above_boundary, grid.spacing / 2), grid.spacing / 2)
    return _only(is_near, 0, jump * distance / put.spot)


def _at_the_kink(put: _Put, grid: Grid) -> Columns:
    """The payoff's kink is smoothed over one deviation, which may be too few nodes."""
    to_kink = np.abs(np.log(put.asset / put.cash) + np.minimum((put.rate - put.dividend) * put.expiry, 0))
    is_missed = (put.deviation < 8 * grid.spacing) & (to_kink < 5 * put.deviation + 2 * grid.spacing)
    stake = put.grown(put.cash, put.rate)
    return _only(is_missed, stake * grid.spacing, stake / put.spot)


def _between_dates(put: _Put, grid: Grid, answers: Columns) -> Columns:
    """The best time to exercise falls between two steps, and both grids may take the same date for it."""
    growth = (np.abs(put.rate) + np.abs(put.dividend)) * put.expiry / grid.steps
    return {"price": answers["price"] * growth**2 / 8, "delta": np.abs(answers.get("delta", 0)) * growth / 2}


def _past_the_ends(put: _Put, grid: Grid) -> Columns:
    """Paths that reach a grid's end go no further, which changes their payoff by at most its lesser term."""
    asset, cash, edge = put.grown(put.asset, put.dividend), put.grown(put.cash, put.rate), np.exp(-grid.reach)
    stake = np.minimum(cash, asset * edge) + np.minimum(asset, cash * edge)
    lost = stake * chance_of_falling(grid.reach, 0, put.deviation)
    return {"price": lost * np.minimum(put.deviation, 1), "delta": lost / put.spot}


def _allowed(put: _Put, price: Array) -> Columns:
    least = put.spot * np.maximum(OF_DEVIATION * put.deviation, _OF_SPOT)
    return {"price": np.maximum(OF_PRICE * price, least), "delta": np.full(len(price), IN_DELTA)}


def too_few_digits(problem: Problem) -> str:
    return "fp32 has too few digits, so try fp64" if problem.precision == "fp32" else "fp64 has too few digits"


def shortfalls(problem: Problem, grid: Grid, inputs: Columns, answers: Columns, coarser: Columns) -> list[Shortfall]:
    """The rows whose price, or delta if that is among the answers, may be out by more than is promised."""
    from finbench.reference.greeks import greeks

    names = [name for name in ("price", "delta") if name in answers]
    # No volatility, or extreme terms, give infinities. An error that comes out as NaN exceeds any allowance.
    with np.errstate(all="ignore"):
        put, european = _Put(inputs), greeks(**options.terms(inputs))
        is_european = (problem.params["exercise"] == "european") | ~put.may_exercise_early
        has_closed_form, american = put.closed_form()
        is_known = is_european | has_closed_form
        known = {name: np.where(is_european, european[name], american[name]) for name in names}
        allowed = _allowed(put, np.where(is_known, known["price"], answers["price"]))

        def share(*errors: Columns) -> Array:
            """The errors' sum over what is allowed, in whichever output that is most."""
            return np.asarray(np.max([sum(each[name] for each in errors) / allowed[name] for name in names], axis=0))

        change = {name: np.abs(answers[name] - coarser[name]) for name in names}
        # An American option is worth no less than a European one.
        change["price"] = np.maximum(change["price"], european["price"] - answers["price"])
        unseen = _above_the_boundary(put, grid), _at_the_kink(put, grid)
        misplaced = _at_the_boundary(put, grid, answers["price"]), _between_dates(put, grid, answers)
        at_ends, in_rounding = share(_past_the_ends(put, grid)), share(grid.rounding)
        estimate = share(change, *unseen, *misplaced) / _IF_ESTIMATED + at_ends + in_rounding
        error = share({name: np.abs(answers[name] - known[name]) for name in names}) / _IF_KNOWN
        is_short = ~(np.where(is_known, error, estimate) <= 1)
        is_unseen = share(*unseen) > _IF_ESTIMATED

    digits, reach = too_few_digits(problem), "the spot can move further than the grid reaches"
    return [
        # The two bounds are cautious. A row whose error is known may still pass on a finer grid.
        Shortfall(is_short & ~is_known & (in_rounding > 1), digits, is_final=True),
        Shortfall(is_short & ~is_known & (at_ends > 1), reach, is_final=True),
        Shortfall(is_short & (in_rounding > 0.5), digits),
        Shortfall(is_short & (at_ends > 0.5), reach),
        Shortfall(is_short & is_unseen, "the volatility is too low beside the rates"),
        Shortfall(is_short, "the finest grid is too coarse for it"),
    ]
