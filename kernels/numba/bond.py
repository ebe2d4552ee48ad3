"""A fixed-rate bond: its schedule, its accrued interest and its yield. kernels/lib/bond.h explains each step."""

import math
from typing import Any, NamedTuple

from finbench.kernels.numba.calendar import (
    ACT_365,
    ACT_ACT,
    THIRTY_360_US,
    Date,
    date_of,
    day_of_month,
    days_between,
    days_in_month,
)
from finbench.kernels.numba.elementary import constant, exp_less_one, exp_of_product, log_of_ratio
from finbench.kernels.numba.primitives import (
    add_keeping,
    by_precision,
    compiled,
    inlined,
    larger,
    like,
    quotient,
    remainder,
    smaller,
)

OK, NO_YIELD, NOT_CONVERGED = range(3)
MOST_EVALUATIONS = 32
NEVER = 10**9
FEW_PERIODS = 8


class Bond(NamedTuple):
    issue: Date
    maturity: Date
    coupon_day: int
    period_months: int
    day_count: int
    last_odd: int
    odd_every: int
    frequency: Any
    payment: Any
    day: Any


class Period(NamedTuple):
    start: Date
    end: Date
    day: Any


class Flows(NamedTuple):
    value: Any
    timed: Any
    odd_days: int
    cache: int


@inlined
def bond_of(issue: int, maturity: int, coupon: Any, frequency: int, day_count: int) -> Bond:
    last = date_of(maturity)
    coupon_day = 31 if last.day == days_in_month(last.month) else last.day
    period_months, per_year = quotient(12, frequency), like(coupon, frequency)
    twelfths = remainder(last.month + 1, 12) * frequency
    periods, months_over = quotient(twelfths, 12), remainder(twelfths, 12)
    late_day = coupon_day > 28 or (coupon_day == 28 and day_count == THIRTY_360_US)
    last_odd, odd_every = periods if day_count != ACT_ACT and late_day and months_over == 0 else NEVER, frequency + 0
    if day_count >= ACT_365:
        last_odd, odd_every = 0, 1
    day = per_year / like(coupon, 365 if day_count == ACT_365 else 360)
    payment = like(coupon, 100) * coupon / per_year
    return Bond(date_of(issue), last, coupon_day, period_months, day_count, last_odd, odd_every, per_year, payment, day)


@inlined
def coupon_date(b: Bond, number: int) -> Date:
    return day_of_month(b.maturity.month - number * b.period_months, b.coupon_day)


@inlined
def next_coupon(b: Bond, date: Date) -> int:
    """The number of the first coupon after a date. Coupons are numbered back from maturity, which is number 0."""
    number = quotient(b.maturity.month - date.month, b.period_months)
    return number if coupon_date(b, number).serial > date.serial else number - 1


@inlined
def period_of(b: Bond, number: int) -> Period:
    start, end = coupon_date(b, number + 1), coupon_date(b, number)
    whole_start = start.serial
    if start.serial < b.issue.serial:
        whole_start = day_of_month(start.month, 31 if b.coupon_day == 31 else end.day).serial
        start = b.issue
    return Period(
        start, end, like(b.day, 1) / like(b.day, end.serial - whole_start) if b.day_count == ACT_ACT else b.day
    )


@inlined
def days_into(b: Bond, p: Period, date: Date) -> int:
    return days_between(p.start, date, b.day_count)


@inlined
def accrued_in(b: Bond, p: Period, date: Date) -> Any:
    return b.payment * like(b.payment, days_into(b, p, date)) * p.day


@inlined
def period_back(value: Any, lost: Any, timed: Any, payment: Any, length: Any, decay: Any) -> tuple[Any, Any, Any]:
    """Add a coupon to the flows, and discount them to the start of its period, by a factor of 1 + `decay`."""
    flow = payment * length
    due = value + flow
    compensated, lost = add_keeping(value, flow + due * decay + (lost + lost * decay))
    timed += length * due
    return by_precision(value, compensated, due + due * decay), lost, timed + timed * decay


@inlined
def walk_back(
    b: Bond, value: Any, timed: Any, count: int, x: Any, whole_decay: Any, repeats: bool, cache: int
) -> Flows:
    """Discount back through the bond's last `count` periods, one at a time."""
    lost, odd, odd_days, seen = like(x, 0), b.last_odd, 0, 0
    for number in range(count):
        if number < odd - 1:
            value, lost, timed = period_back(value, lost, timed, b.payment, like(x, 1), whole_decay)
            continue
        # Under 30/360 the lengths repeat with the leap years, so the cache keeps eight, each plus 8 in four bits.
        shift, seen = 4 * (seen & 7), seen + 1
        extra = (cache >> shift & 15) - 8
        if extra == -8:
            days = days_between(coupon_date(b, number + 1), coupon_date(b, number), b.day_count)
            extra = days - 30 * b.period_months
            cache |= (extra + 8) << shift if repeats else 0
        length = like(x, 30 * b.period_months + extra) * b.day
        value, lost, timed = period_back(value, lost, timed, b.payment, length, exp_less_one(-x * length))
        odd_days += extra
        if number == odd:
            odd += b.odd_every
    return Flows(value, timed, odd_days, cache)


@inlined
def repeated(run: Flows, length: Any, times: Any, x: Any) -> tuple[Any, Any]:
    """Sum `times` repeats of a run of coupons as a geometric series, and add the principal."""
    span = length * times
    last_discount, numbered = exp_of_product(-x, span), times * (times - like(x, 1)) / like(x, 2)
    total = times - x * length * numbered
    if abs(x * span) > constant(x, 5e-4, 3e-8):
        decay = exp_less_one(-x * length)
        total = exp_less_one(-x * span) / decay
        numbered = (times * last_discount - total - total * decay) / decay
    principal = like(x, 100) * last_discount
    return run.value * total + principal, run.timed * total + run.value * length * numbered + principal * span


@inlined
def cycle_of(b: Bond, settlement: Date) -> int:
    """The number of periods after which their lengths repeat."""
    if b.last_odd == NEVER:
        return 1
    return (
        quotient(48, b.period_months)
        if quotient(settlement.month, 1200) == quotient(b.maturity.month + 1, 1200)
        else NEVER
    )


@inlined
def roll_back(b: Bond, upcoming: int, cycle: int, x: Any, cache: int) -> Flows:
    """Value the flows after coupon `upcoming`, on its date, at x = ln(1 + yield / frequency)."""
    whole_decay, value, timed = exp_less_one(-x), like(x, 100), like(x, 0)
    repeats = cycle != NEVER and b.day_count < ACT_365
    if upcoming > cycle + FEW_PERIODS:
        run = walk_back(b, timed, timed, cycle, x, whole_decay, repeats, cache)
        cache = run.cache
        length = like(x, 1) if cycle == 1 else like(x, 4 * 360 + run.odd_days) * b.day
        times, upcoming = quotient(upcoming, cycle), remainder(upcoming, cycle)
        value, timed = repeated(run, length, like(x, times), x)
    return walk_back(b, value, timed, upcoming, x, whole_decay, repeats, cache)


@compiled
def solve_yield(b: Bond, settlement: Date, clean_price: Any, simple_final_period: int) -> tuple[Any, Any, Any, int]:
    """The yield, the accrued interest, the dirty price and the outcome."""
    upcoming = next_coupon(b, settlement)
    p = period_of(b, upcoming)
    nan, par = like(clean_price, math.nan), like(clean_price, 100)
    wait = like(par, days_into(b, p, p.end) - days_into(b, p, settlement)) * p.day
    next_flow, accrued = accrued_in(b, p, p.end), accrued_in(b, p, settlement)
    if not clean_price > 0 or (upcoming == 0 and wait == 0):
        return nan, accrued, nan, NO_YIELD
    if simple_final_period and upcoming == 0:
        gain = (par + next_flow - (clean_price + accrued)) / (clean_price + accrued)
        return b.frequency * gain / wait, accrued, (par + next_flow) / (like(par, 1) + gain), OK

    pull = (par - clean_price) / (like(par, upcoming) + wait)
    x = smaller(larger(like(par, 2) * (b.payment + pull) / (par + clean_price), like(par, -0.01)), like(par, 0.25))
    was_close, cycle, cache = False, cycle_of(b, settlement), 0
    for _ in range(MOST_EVALUATIONS):
        value, timed, _, cache = roll_back(b, upcoming, cycle, x, cache)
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
