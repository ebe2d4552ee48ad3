"""Repos on fixed-rate bonds: each bond's yield, and the value of a forward on it at a simple Act/360 rate."""

import math
from typing import Any

from numba import prange

from finbench.kernels.numba.bond import OK, accrued_in, bond_of, next_coupon, period_of
from finbench.kernels.numba.bonds import solve
from finbench.kernels.numba.calendar import date_of
from finbench.kernels.numba.primitives import inlined, like

TILE = 1


@inlined
def carry(
    issue: Any, maturity: Any, settlement: Any, coupon: Any, frequency: Any, day_count: Any, delivery: Any, rate: Any
) -> tuple[Any, Any]:
    """The discounted coupons up to delivery, one on that day included, and the interest accrued by then."""
    b = bond_of(issue, maturity, coupon, frequency, day_count)
    number = next_coupon(b, date_of(settlement))
    p = period_of(b, number)
    received = like(rate, 0)
    while p.end.serial <= delivery and number > 0:
        years = like(rate, p.end.serial - settlement) / like(rate, 360)
        received += accrued_in(b, p, p.end) / (like(rate, 1) + rate * years)
        number -= 1
        p = period_of(b, number)
    return received, accrued_in(b, p, date_of(delivery))


def repo(
    first: Any,
    count: Any,
    issue: Any,
    maturity: Any,
    settlement: Any,
    coupon: Any,
    clean_price: Any,
    frequency: Any,
    day_count: Any,
    delivery: Any,
    repo_rate: Any,
    strike: Any,
    yields: Any,
    accrued: Any,
    dirty_price: Any,
    model_clean_price: Any,
    outcome: Any,
    accrued_at_delivery: Any,
    income: Any,
    income_at_delivery: Any,
    dirty_forward: Any,
    clean_forward: Any,
    npv: Any,
    implied_repo: Any,
    market_repo: Any,
    simple: Any,
) -> None:
    for i in prange(count):
        solution = solve(
            issue[i], maturity[i], settlement[i], coupon[i], clean_price[i], frequency[i], day_count[i], simple
        )
        yields[i], accrued[i], dirty_price[i], outcome[i] = solution
        model_clean_price[i] = dirty_price[i] - accrued[i]

        rate, one = repo_rate[i], like(repo_rate[i], 1)
        income[i], accrued_at_delivery[i] = carry(
            issue[i], maturity[i], settlement[i], coupon[i], frequency[i], day_count[i], delivery[i], rate
        )
        term = like(rate, delivery[i] - settlement[i]) / like(rate, 360)
        growth = one + rate * term
        # This uses the quoted price, because an overnight rate would magnify the rounding in the repriced one.
        funded = clean_price[i] + accrued[i] - income[i] if outcome[i] == OK else like(rate, math.nan)
        income_at_delivery[i] = income[i] * growth
        dirty_forward[i] = funded * growth
        clean_forward[i] = funded * growth - accrued_at_delivery[i]
        npv[i] = funded - strike[i] / growth
        implied_repo[i] = (strike[i] - funded) / (funded * term)
        market_repo[i] = (growth - one) / term
