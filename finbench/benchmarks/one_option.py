"""What the benchmarks that simulate one option under geometric Brownian motion have in common."""

import math

import numpy as np

from finbench.benchmarks import misleading, options
from finbench.errors import InputError
from finbench.spec import Estimate, Number, Params, Problem

PAYOFFS = ("european", "asian", "geometric-asian")
# A call so deep in the money that every path shows its draws.
ALWAYS_PAYS: Params = {
    "type": "call",
    "spot": 97.0,
    "strike": 11.0,
    "expiry": 1.5,
    "rate": 0.03,
    "dividend": 0.01,
    "volatility": 0.3,
}
_NAMES = ("spot", "strike", "expiry", "rate", "dividend", "volatility")


def parameters(spot: float, strike: float, rate: float) -> tuple[Number, ...]:
    """The option's parameters, with these defaults."""
    return (
        Number("spot", spot, 1e-12, 1e12, "price of the underlying"),
        Number("strike", strike, 1e-12, 1e12, "in the spot's currency"),
        Number("expiry", 1.0, 0, 100, "years"),
        Number("rate", rate, -1, 1, "a year; 0.05 is 5%"),
        Number("dividend", 0.0, -1, 1, "a year; 0.02 is 2%"),
        Number("volatility", 0.2, 0, 10, "a year; 0.2 is 20%"),
    )


def check_growth(params: Params) -> None:
    for name in ("rate", "dividend"):
        if (product := float(params[name]) * float(params["expiry"])) < -options.MOST_GROWTH:
            raise InputError(
                f"{name} × expiry must be {-options.MOST_GROWTH} or more, not {product:g}: payoffs could overflow."
            )


def terms(problem: Problem) -> dict[str, float]:
    """The option's parameters, rounded to the problem's precision, in the order that the kernels take them."""
    return {name: problem.rounded(name) for name in _NAMES}


def is_put(problem: Problem) -> bool:
    return problem.params["type"] == "put"


def deviation(problem: Problem) -> float:
    return problem.rounded("volatility") * math.sqrt(problem.rounded("expiry"))


def scale(problem: Problem) -> float:
    return float(options.scale(terms(problem)))


def scalars(problem: Problem) -> list[np.generic]:
    """The side, which is 1 for a call and -1 for a put, and then the terms."""
    return [problem.real(value) for value in (-1 if is_put(problem) else 1, *terms(problem).values())]


def lognormal_terms(problem: Problem) -> dict[str, float] | None:
    """The terms of the European option that is worth as much. An option on the arithmetic mean has none."""
    from finbench.reference.monte_carlo import geometric_equivalent

    own, payoff = terms(problem), problem.params["payoff"]
    if payoff != "geometric-asian":
        return own if payoff == "european" else None
    return own | geometric_equivalent(int(problem.params["steps"]), own["rate"], own["dividend"], own["volatility"])


def why_misleading(problem: Problem, price: Estimate, rounding: float) -> str | None:
    """Why the price would mislead, if it would. `rounding` is a payoff's tolerance, over the scale plus the payoff."""
    from finbench.reference import black_scholes
    from finbench.reference.monte_carlo import arithmetic_log_variance

    if lognormal := lognormal_terms(problem):
        log_variance = lognormal["volatility"] ** 2 * lognormal["expiry"]
    else:
        _, _, *motion = terms(problem).values()
        log_variance = arithmetic_log_variance(int(problem.params["steps"]), *motion)
    tail = None if is_put(problem) else misleading.heavy_tail(log_variance, problem.size)
    if (why := tail or misleading.few_paths_pay(price, deviation(problem) > 0)) or not lognormal:
        return why
    exact = float(black_scholes.price(is_put(problem), **lognormal))
    allowance = rounding * (scale(problem) + exact)
    return misleading.outside(price, exact - allowance, exact + allowance, f"the closed form gives {exact:.7g}")
