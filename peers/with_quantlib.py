"""QuantLib, from a loop in Python, on one thread. It does the first few items, since its time for each is the same."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import QuantLib as ql

from peers.work import Attempt, Model, Work

NAME = "QuantLib"
_ITEMS = {"black-scholes": 100_000, "monte-carlo": 10_000, "bonds": 1_000}
# QuantLib's serial number for 1970-01-01.
_EPOCH = 25_569


def _option(
    is_put: int, spot: float, strike: float, expiry: float, rate: float, dividend: float, volatility: float
) -> float:
    """The bare formula, which is many times faster than an instrument and its engine."""
    forward, discount = spot * math.exp((rate - dividend) * expiry), math.exp(-rate * expiry)
    kind = ql.Option.Put if is_put else ql.Option.Call
    return max(float(ql.blackFormula(kind, strike, forward, volatility * math.sqrt(expiry), discount)), 0.0)


def _bond(issue: int, maturity: int, settlement: int, coupon: float, price: float, frequency: int, basis: int) -> Any:
    start, end, today = (ql.Date(day + _EPOCH) for day in (issue, maturity, settlement))
    rules = (ql.Unadjusted, ql.Unadjusted, ql.DateGeneration.Backward, ql.Date.isEndOfMonth(end))
    schedule = ql.Schedule(start, end, ql.Period(12 // frequency, ql.Months), ql.NullCalendar(), *rules)
    day_count = ql.ActualActual(ql.ActualActual.ISMA) if basis else ql.Thirty360(ql.Thirty360.BondBasis)
    bond = ql.FixedRateBond(0, 100, schedule, [coupon], day_count, ql.Unadjusted)
    terms = (day_count, ql.Compounded, frequency, today)
    solved = bond.bondYield(ql.BondPrice(price, ql.BondPrice.Clean), *terms, 1e-13)
    accrued, dirty = bond.accruedAmount(today), bond.dirtyPrice(solved, *terms)
    return solved, accrued, dirty, dirty - accrued


def _bond_answers(rows: Any) -> dict[str, Any]:
    columns = dict(zip(("yield", "accrued", "dirty_price", "model_clean_price"), np.array(rows).T, strict=True))
    return columns | {"outcome": np.zeros(len(rows), np.uint8)}


def _simulate(work: Work, paths: int) -> dict[str, float]:
    p, model = work.problem.params, Model.of(work)
    today = ql.Settings.instance().evaluationDate = ql.Date(2, 1, 2025)
    basis = ql.Actual365Fixed()
    curves = (ql.YieldTermStructureHandle(ql.FlatForward(today, p[name], basis)) for name in ("dividend", "rate"))
    surface = ql.BlackVolTermStructureHandle(ql.BlackConstantVol(today, ql.NullCalendar(), p["volatility"], basis))
    process = ql.BlackScholesMertonProcess(ql.QuoteHandle(ql.SimpleQuote(model.spot)), *curves, surface)
    exercise = ql.EuropeanExercise(today + round(365 * float(p["expiry"])))
    option = ql.VanillaOption(ql.PlainVanillaPayoff(ql.Option.Put, model.strike), exercise)
    option.setPricingEngine(ql.MCEuropeanEngine(process, "pr", timeSteps=model.steps, requiredSamples=paths, seed=1))
    return {"mean": option.NPV(), "standard_error": option.errorEstimate()}


def entries(work: Work) -> Iterator[Attempt]:
    count = min(work.size, _ITEMS[work.benchmark])
    rows = list(zip(*(values[:count].tolist() for values in work.inputs.values()), strict=True))
    if work.benchmark == "black-scholes":
        prices = lambda: [_option(*row) for row in rows]  # noqa: E731
        yield Attempt(NAME, prices, lambda out: {"price": np.array(out)}, variant="blackFormula, float64", items=count)
    elif work.benchmark == "bonds":
        yield Attempt(NAME, lambda: [_bond(*row) for row in rows], _bond_answers, variant="FixedRateBond", items=count)
    else:
        yield Attempt(NAME, lambda: _simulate(work, count), dict, variant="MCEuropeanEngine, float64", items=count)
