"""A fixed-rate bond: its schedule, its accrued interest and its yield. kernels/lib/bond.h explains each step."""

import math
from typing import Any, NamedTuple

from finbench.kernels.numba.calendar import Date, date_of, day_of_month, days_30_360, days_in_month
from finbench.kernels.numba.elementary import constant, exp_less_one, exp_of_product, log_of_ratio
from finbench.kernels.numba.primitives import add_keeping, by_precision, compiled, inlined, larger, like, smaller

THIRTY_360, ACT_ACT = range(2)
OK, NO_YIELD, NOT_CONVERGED = range(3)
MOST_EVALUATIONS = 32


class Bond(NamedTuple):
    issue: Date
    maturity: Date
    coupon_day: int
    period_months: int
    day_count: int
    frequency: Any
    payment: Any


class Period(NamedTuple):
    start: Date
    end: Date
    whole_days: int


@compiled
def bond_of(issue: int, maturity: int, coupon: Any, frequency: int, day_count: int) -> Bond:
    last = date_of(maturity)
    coupon_day = 31 if last.day == days_in_month(last.month) else last.day
    per_year = like(coupon, frequency)
    return Bond(
        date_of(issue), last, coupon_day, 12 // frequency, day_count, per_year, like(coupon, 100) * coupon / per_year
    )


@inlined
def coupon_date(b: Bond, number: int) -> Date:
    return day_of_month(b.maturity.month - number * b.period_months, b.coupon_day)


@compiled
def next_coupon(b: Bond, date: Date) -> int:
    number = (b.maturity.month - date.month) // b.period_months
    return number if coupon_date(b, number).serial > date.serial else number - 1


@compiled
def period_of(b: Bond, number: int) -> Period:
    start, end = coupon_date(b, number + 1), coupon_date(b, number)
    whole_start = start.serial
    if start.serial < b.issue.serial:
        whole_start = day_of_month(start.month, 31 if b.coupon_day == 31 else end.day).serial
        start = b.issue
    return Period(start, end, end.serial - whole_start if b.day_count == ACT_ACT else 30 * b.period_months)


@compiled
def days_into(b: Bond, p: Period, date: Date) -> int:
    return date.serial - p.start.serial if b.day_count == ACT_ACT else days_30_360(p.start, date)


@compiled
def accrued_in(b: Bond, p: Period, date: Date) -> Any:
    return b.payment * like(b.payment, days_into(b, p, date)) / like(b.payment, p.whole_days)


@compiled
def roll_back(b: Bond, upcoming: int, x: Any) -> tuple[Any, Any]:
    uneven = b.day_count == THIRTY_360 and b.coupon_day > 28
    whole_decay, value, lost, weighted = exp_less_one(-x), like(x, 100), like(x, 0), like(x, 0)
    start = b.maturity
    for number in range(upcoming):
        length, decay = like(x, 1), whole_decay
        if uneven:
            start, end = coupon_date(b, number + 1), start
            days = days_30_360(start, end)
            if days != 30 * b.period_months:
                length = like(x, days) * b.frequency / like(x, 360)
                decay = exp_less_one(-x * length)
        flow = b.payment * length
        due = value + flow
        change = flow + due * decay
        value, lost = add_keeping(value, by_precision(x, change + (lost + lost * decay), change))
        weighted += length * due
        weighted += weighted * decay
    return value, weighted


@compiled
def solve_yield(b: Bond, settlement: Date, clean_price: Any) -> tuple[Any, Any, Any, int]:
    """The yield, the accrued interest, the dirty price and the outcome."""
    upcoming = next_coupon(b, settlement)
    p = period_of(b, upcoming)
    nan, par = like(clean_price, math.nan), like(clean_price, 100)
    wait = like(par, days_into(b, p, p.end) - days_into(b, p, settlement)) / like(par, p.whole_days)
    next_flow, accrued = accrued_in(b, p, p.end), accrued_in(b, p, settlement)
    if not clean_price > 0 or (upcoming == 0 and wait == 0):
        return nan, accrued, nan, NO_YIELD

    pull = (par - clean_price) / (like(par, upcoming) + wait)
    x = smaller(larger(like(par, 2) * (b.payment + pull) / (par + clean_price), like(par, -0.01)), like(par, 0.25))
    was_close = False
    for _ in range(MOST_EVALUATIONS):
        value, timed = roll_back(b, upcoming, x)
        value += next_flow
        residual = log_of_ratio(value, clean_price + accrued) - x * wait
        is_close = abs(residual) < constant(x, 1e-4, 1e-9)
        if was_close and is_close:
            solution = b.frequency * exp_less_one(x)
            if not solution < math.inf:
                break
            return solution, accrued, value * exp_of_product(-x, wait), OK
        was_close = is_close
        x += residual * value / (timed + wait * value)
    return nan, accrued, nan, NOT_CONVERGED
