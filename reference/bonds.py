"""Fixed-rate bonds: backward, unadjusted schedules, six day counts, and the yield."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

OK, NO_YIELD, NOT_CONVERGED = range(3)
BOND_BASIS, ACT_ACT, THIRTY_360_US, THIRTY_E_360, ACT_365, ACT_360 = range(6)

Dates = NDArray[np.datetime64]
Reals = NDArray[np.float64]
Integers = NDArray[np.int64]


@dataclass(frozen=True)
class Bonds:
    issue: Dates
    maturity: Dates
    coupon: Reals
    frequency: Integers
    day_count: Integers

    def __getitem__(self, rows: Integers) -> "Bonds":
        return Bonds(*(column[rows] for column in vars(self).values()))


def month_of(dates: Dates) -> Integers:
    """Counted from January 1970."""
    return dates.astype("datetime64[M]").astype(np.int64)


def days_between(start: Dates, end: Dates) -> Integers:
    return np.asarray((end - start).astype(np.int64))


def _first_of(months: Integers) -> Dates:
    """NumPy converts slowly, and many flows share a month, so each month is converted once."""
    calendar = np.arange(months.min(), months.max() + 1).astype("datetime64[M]").astype("datetime64[D]")
    return np.asarray(calendar[months - months.min()])


def day_of(dates: Dates) -> Integers:
    return days_between(_first_of(month_of(dates)), dates) + 1


def date_in(months: Integers, day: Integers | int) -> Dates:
    """That day of each month, or the month's last if it has fewer."""
    first = _first_of(months)
    last_day = days_between(first, _first_of(months + 1))
    return np.asarray(first + (np.minimum(day, last_day) - 1).astype("timedelta64[D]"))


def _periods_before(bonds: Bonds, dates: Dates, periods: Integers | int) -> Dates:
    to_month_end = bonds.maturity == date_in(month_of(bonds.maturity), 31)
    return date_in(month_of(dates) - periods * (12 // bonds.frequency), np.where(to_month_end, 31, day_of(dates)))


def coupon_date(bonds: Bonds, remaining: Integers) -> Dates:
    """The date of the first of so many remaining coupons."""
    return _periods_before(bonds, bonds.maturity, remaining - 1)


def coupons_after(bonds: Bonds, dates: Dates) -> Integers:
    """How many coupons are still to come. One that falls on the date has gone."""
    whole_periods = (month_of(bonds.maturity) - month_of(dates)) // (12 // bonds.frequency)
    return np.asarray(whole_periods + (_periods_before(bonds, bonds.maturity, whole_periods) > dates))


def _days_30_360(day_count: Integers, start: Dates, end: Dates) -> Integers:
    d1, d2 = np.minimum(day_of(start), 30), day_of(end)
    if (is_us := day_count == THIRTY_360_US).any():
        from_february, to_february = (
            (month_of(d) % 12 == 1) & (day_of(d + np.timedelta64(1, "D")) == 1) for d in (start, end)
        )
        d1 = np.where(is_us & from_february, 30, d1)
        d2 = np.where(is_us & from_february & to_february, 30, d2)
    d2 = np.where((d2 == 31) & ((d1 == 30) | (day_count == THIRTY_E_360)), 30, d2)
    return np.asarray(30 * (month_of(end) - month_of(start)) + d2 - d1)


def count_days(bonds: Bonds, remaining: Integers, until: Dates | None = None) -> tuple[Dates, Integers, Integers]:
    """The end of the period in which so many coupons remain, the days from its start to that or to `until`, and the
    days in a year."""
    scheduled_start = _periods_before(bonds, bonds.maturity, remaining)
    end = coupon_date(bonds, remaining)
    start = np.maximum(scheduled_start, bonds.issue)
    until = end if until is None else until

    whole_start = np.where(start > scheduled_start, _periods_before(bonds, end, 1), start)
    is_actual = np.isin(bonds.day_count, (ACT_ACT, ACT_365, ACT_360))
    days = np.where(is_actual, days_between(start, until), _days_30_360(bonds.day_count, start, until))
    fixed_year = np.where(bonds.day_count == ACT_365, 365, 360)
    return end, days, np.where(bonds.day_count == ACT_ACT, bonds.frequency * days_between(whole_start, end), fixed_year)


def accrued(bonds: Bonds, dates: Dates) -> Reals:
    _, days, year = count_days(bonds, coupons_after(bonds, dates), dates)
    return 100 * bonds.coupon * (days / year)


@dataclass(frozen=True)
class Flows:
    """Every bond's coupons after settlement, end to end. `owner` is the index of each one's bond, and `periods` its
    time from settlement."""

    owner: Integers
    date: Dates
    coupon: Reals
    principal: Reals
    periods: Reals

    def total(self, values: Reals) -> Reals:
        """The sum for each bond."""
        return np.asarray(np.bincount(self.owner, values), dtype=np.float64)


def flows_after(bonds: Bonds, settlement: Dates) -> Flows:
    counts = coupons_after(bonds, settlement)
    owner = np.repeat(np.arange(len(counts)), counts)
    remaining = counts.cumsum()[owner] - np.arange(len(owner))
    date, days, year = count_days(bonds[owner], remaining)

    # A row for each bond, so that its running sum of periods starts afresh.
    place = counts[owner] - remaining
    table = np.zeros((len(counts), counts.max()))
    days_gone = np.where(place == 0, count_days(bonds, counts, settlement)[1][owner], 0)
    table[owner, place] = (days - days_gone) * bonds.frequency[owner] / year
    periods = table.cumsum(axis=1)[owner, place]
    coupons = 100 * bonds.coupon[owner] * days / year
    return Flows(owner, date, coupons, 100.0 * (remaining == 1), periods)


def solve(
    bonds: Bonds, settlement: Dates, clean_price: Reals, simple_final_period: bool = False
) -> tuple[dict[str, NDArray[Any]], Flows]:
    """The yield and what follows from it, by Newton's method on ln(value / price) in x = ln(1 + yield / frequency)."""
    flows = flows_after(bonds, settlement)
    interest = accrued(bonds, settlement)
    periods = flows.periods
    x = np.zeros(len(clean_price))
    with np.errstate(all="ignore"):
        for _ in range(50):
            discounted = (flows.coupon + flows.principal) * np.exp(-x[flows.owner] * periods)
            value = flows.total(discounted)
            duration = flows.total(discounted * periods) / value
            residual = np.log(value / (clean_price + interest))
            # A bond that is solved waits for the others, so its last digits don't depend on which they are.
            unsolved = np.isfinite(x) & (np.abs(residual) > 1e-13)
            if not unsolved.any():
                break
            x[unsolved] += (residual / duration)[unsolved]
        x += residual / duration
        yields = bonds.frequency * np.expm1(x)
        convexity = flows.total(discounted * periods**2) / value
        after_next = periods - periods[np.searchsorted(flows.owner, flows.owner)]
        slopes = (flows.coupon + flows.principal) * after_next * np.exp(-x[flows.owner] * (periods - 1))
        per_discount_factor = flows.total(np.where(after_next > 0, slopes, 0)) / value
        is_simple = simple_final_period & (np.bincount(flows.owner) == 1)
        growth = flows.total(flows.coupon + flows.principal) / (clean_price + interest)
        yields = np.where(is_simple, (growth - 1) * bonds.frequency / flows.total(periods), yields)

    has_none = (flows.total(periods) == 0) | (clean_price <= 0)
    is_solved = np.isfinite(yields) & (is_simple | (np.abs(residual) <= 1e-13))
    outcome = np.select([has_none, is_solved], [NO_YIELD, OK], NOT_CONVERGED)
    # The exact yield gives the price back exactly.
    dirty_price = np.where(outcome == OK, clean_price + interest, np.nan)
    results = {
        "yield": np.where(outcome == OK, yields, np.nan),
        "accrued": interest,
        "dirty_price": dirty_price,
        "model_clean_price": dirty_price - interest,
        "outcome": outcome.astype(np.uint8),
        # For the tolerances: x; the mean of the flows' times in periods, and of their squares, weighted by value; and
        # the slope of ln(value) in the discount factor of the periods after the next coupon.
        "log_growth": x,
        "duration": duration,
        "convexity": convexity,
        "per_discount_factor": per_discount_factor,
        # Where the yield is simple interest: the last flow over the dirty price, and its time. Elsewhere, NaN.
        "simple_growth": np.where(is_simple, growth, np.nan),
        "simple_periods": np.where(is_simple, flows.total(periods), np.nan),
    }
    return results, flows
