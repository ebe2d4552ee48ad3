"""When heston-greeks's estimates would mislead, as one asset's European option and its closed form show."""

import math
from collections.abc import Mapping

from finbench.benchmarks import early_exercise, misleading
from finbench.benchmarks.heston_scenarios import BASE, market_of, variance_of
from finbench.spec import Estimate, Problem

_FEWEST_TRIAL_PATHS, _MOST_TRIAL_PATHS = 2_000, 20_000
# As a share of the spot plus the strike: the closed form's own error, and in fp32 the paths' rounding.
_FORMULA_ERROR = 1e-5
_MOST_MISSED = 0.01


def _long_steps(problem: Problem, price: Estimate, exact: float, allowance: float) -> str | None:
    from finbench.reference.heston import european_by_scheme

    params, paths = problem.params, min(max(problem.size, _FEWEST_TRIAL_PATHS), _MOST_TRIAL_PATHS)
    market, steps = market_of({**params, "assets": 1}, BASE), int(params["steps"])
    found, error = european_by_scheme(market, params["type"] == "put", float(params["strike"]), steps, paths)
    # An option on the best of several assets is dearer, and so is its error.
    factor = min(int(params["assets"]), max(price.value / max(exact, allowance), 1))
    if factor * (abs(found - exact) - 3 * error - allowance) <= 2 * (price.standard_error or math.inf):
        return None
    return (
        f"The steps are too long for these parameters: they price one asset's European option at {found:.5g}, where "
        f"the closed form gives {exact:.5g}. Raise steps."
    )


def _blurred_vegas(problem: Problem, estimates: Mapping[str, Estimate]) -> str | None:
    """A step sees the variance only at its ends, so it misses some of a change that reverts within the step."""
    params = problem.params
    reverted = min(float(params["reversion"]) * float(params["expiry"]) / int(params["steps"]), 100)
    missed = 1 - reverted / math.sinh(reverted)
    vegas = (each for name, each in estimates.items() if name.startswith("vega_"))
    if missed > _MOST_MISSED and any(missed * abs(v.value) > 2 * (v.standard_error or math.inf) for v in vegas):
        return f"The steps are so long beside the reversion that the vegas could be {missed:.0%} off. Raise steps."
    return None


def why_misleading(problem: Problem, estimates: Mapping[str, Estimate]) -> str | None:
    from finbench.reference.heston_formula import european, explosion_time

    params, price, variance = problem.params, estimates["price"], variance_of(problem.params)
    spot, strike, expiry, rate, dividend = (float(params[n]) for n in ("spot", "strike", "expiry", "rate", "dividend"))
    is_put, is_european = params["type"] == "put", params["exercise"] == "european"
    if not is_put and expiry >= explosion_time(variance):
        return "The spot's variance is infinite at this expiry, so a call's standard error is no guide."
    tail = None if is_put else misleading.heavy_tail(variance.total(expiry), problem.size)
    if why := tail or misleading.few_paths_pay(price, is_random=True):
        return why
    exact = european(is_put, spot, strike, expiry, rate, dividend, variance)
    allowance = _FORMULA_ERROR * (spot + strike)
    low = exact * (1 if is_european else 1 - early_exercise.USUAL_BIAS) - allowance
    high = exact * int(params["assets"]) + allowance if is_european else math.inf
    source = f"one asset's European option is worth {exact:.5g}"
    why = _blurred_vegas(problem, estimates) or _long_steps(problem, price, exact, allowance)
    return why or misleading.outside(price, low, high, source)
