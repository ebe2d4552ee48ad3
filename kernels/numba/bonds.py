"""Fixed-rate bonds' yields from their prices."""

from typing import Any

from numba import prange

from finbench.kernels.numba.bond import bond_of, solve_yield
from finbench.kernels.numba.calendar import date_of
from finbench.kernels.numba.primitives import inlined

TILE = 1


@inlined
def solve(
    issue: Any, maturity: Any, settlement: Any, coupon: Any, price: Any, frequency: Any, basis: Any, simple: Any
) -> Any:
    return solve_yield(bond_of(issue, maturity, coupon, frequency, basis), date_of(settlement), price, simple)


def bonds(
    first: Any,
    count: Any,
    issue: Any,
    maturity: Any,
    settlement: Any,
    coupon: Any,
    clean_price: Any,
    frequency: Any,
    day_count: Any,
    yields: Any,
    accrued: Any,
    dirty_price: Any,
    model_clean_price: Any,
    outcome: Any,
    simple: Any,
) -> None:
    for i in prange(count):
        solution = solve(
            issue[i], maturity[i], settlement[i], coupon[i], clean_price[i], frequency[i], day_count[i], simple
        )
        yields[i], accrued[i], dirty_price[i], outcome[i] = solution
        model_clean_price[i] = dirty_price[i] - accrued[i]
