"""A repo, as a forward on a bond, discounted at a simple Act/360 rate."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .bonds import Bonds, Dates, Reals, accrued, days_between, solve


def value(
    bonds: Bonds,
    settlement: Dates,
    clean_price: Reals,
    delivery: Dates,
    repo_rate: Reals,
    strike: Reals,
    simple_final_period: bool = False,
) -> dict[str, NDArray[Any]]:
    """The bond's results and the repo's. `strike` is a dirty price."""
    results, flows = solve(bonds, settlement, clean_price, simple_final_period)
    owner = flows.owner
    # Later coupons aren't income, and a negative rate could make their discount factors infinite.
    paid = np.minimum(flows.date, delivery[owner])
    coupon_discount = 1 / (1 + repo_rate[owner] * days_between(settlement[owner], paid) / 360)
    income = flows.total(np.where(flows.date <= delivery[owner], flows.coupon * coupon_discount, 0))

    term = days_between(settlement, delivery) / 360
    discount = 1 / (1 + repo_rate * term)
    dirty_forward = (results["dirty_price"] - income) / discount
    accrued_at_delivery = accrued(bonds, delivery)
    return results | {
        "accrued_at_delivery": accrued_at_delivery,
        "income": income,
        "income_at_delivery": income / discount,
        "dirty_forward": dirty_forward,
        "clean_forward": dirty_forward - accrued_at_delivery,
        "npv": (dirty_forward - strike) * discount,
        "implied_repo": (strike / (results["dirty_price"] - income) - 1) / term,
        "market_repo": (1 / discount - 1) / term,
    }
