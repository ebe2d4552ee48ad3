"""A fixed-rate bond: its schedule, its accrued interest and its yield. kernels/lib/bond.h explains each step."""

import math
from typing import Any, NamedTuple

from finbench.kernels.numba.calendar import Date, date_of, day_of_month, days_30_360, days_in_month
from finbench.kernels.numba.elementary import constant, exp_less_one, exp_of_product, log_of_ratio
from finbench.kernels.numba.primitives import add_keeping, by_precision, compiled, inlined, larger, like, smaller

THIRTY_360, ACT_ACT = range(2)
OK, NO_YIELD, NOT_CONVERGED = range(3)
MOST_EVALUATIONS = 32
NEVER = 10**9


class Bond(NamedTuple):
    issue: Date
    maturity: Date
    coupon_day: int
    period_months: int
    day_count: int
    last_february: int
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
    period_months, per_year = 12 // frequency, like(coupon, frequency)
    periods, months_over = divmod((last.month + 1) % 12, period_months)
    last_february = periods if day_count == THIRTY_360 and coupon_day > 28 and months_over == 0 else NEVER
    payment = like(coupon, 100) * coupon / per_year
    return Bond(date_of(issue), last, coupon_day, period_months, day_count, last_february, per_year, payment)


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


@inlined
def period_back(value: Any, lost: Any, timed: Any, payment: Any, length: Any, decay: Any) -> tuple[Any, Any, Any]:
    flow = payment * length
    due = value + flow
    careful, lost = add_keeping(value, flow + due * decay + (lost + lost * decay))
    timed += length * due
    return by_precision(value, careful, due + due * decay), lost, timed + timed * decay


@compiled
def roll_back(b: Bond, upcoming: int, x: Any) -> tuple[Any, Any]:
    whole_decay, value, lost, timed = exp_less_one(-x), like(x, 100), like(x, 0), like(x, 0)
    february = b.last_february
    for number in range(upcoming):
        if number < february - 1:
            value, lost, timed = period_back(value, lost, timed, b.payment, like(x, 1), whole_decay)
            continue
        length = like(x, days_30_360(coupon_date(b, number + 1), coupon_date(b, number))) * b.frequency / like(x, 360)
        value, lost, timed = period_back(value, lost, timed, b.payment, length, exp_less_one(-x * length))
        if number == february:
            february += 12 // b.period_months
    return value, timed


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
