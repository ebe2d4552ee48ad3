"""A plugin: QuantLib, from a loop in Python, on one thread."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import QuantLib as ql

from finbench.reference.quoted_surfaces import AT_THE_MONEY, EXPIRIES
from finbench.spec import ArrayFunction, ArrayLibrary, Estimate, OnArrays, Problem
from peers.european import model_of

# QuantLib's serial number for 1970-01-01.
_EPOCH = 25_569
_TODAY = ql.Date(2, 1, 2025)
_TERMS = ("spot", "strike", "expiry", "rate", "dividend", "volatility")


def _by_row(function: Callable[..., Sequence[float]], library: ArrayLibrary, problem: Problem, count: int) -> OnArrays:
    """`function` takes the problem and a row's inputs, and gives its outputs, each in the benchmark's order."""
    names = [column.name for column in problem.outputs]

    def each_row(**arrays: Any) -> dict[str, Any]:
        rows = zip(*(arrays[column.name].tolist() for column in problem.benchmark.inputs), strict=True)
        return dict(zip(names, np.array([function(problem, *row) for row in rows]).T, strict=True))

    return each_row


def _black_formula(
    _: Problem, is_put: int, spot: float, strike: float, expiry: float, rate: float, dividend: float, volatility: float
) -> Sequence[float]:
    """The bare formula, which is many times faster than an instrument and its engine."""
    forward, discount = spot * math.exp((rate - dividend) * expiry), math.exp(-rate * expiry)
    kind = ql.Option.Put if is_put else ql.Option.Call
    return [max(ql.blackFormula(kind, strike, forward, volatility * math.sqrt(expiry), discount), 0.0)]


_DAY_COUNTS = (
    ql.Thirty360(ql.Thirty360.BondBasis),
    ql.ActualActual(ql.ActualActual.ISMA),
    ql.Thirty360(ql.Thirty360.USA),
    ql.Thirty360(ql.Thirty360.European),
    ql.Actual365Fixed(),
    ql.Actual360(),
)


def _bond(
    _: Problem, issue: int, maturity: int, settlement: int, coupon: float, price: float, frequency: int, basis: int
) -> Sequence[float]:
    start, end, today = (ql.Date(day + _EPOCH) for day in (issue, maturity, settlement))
    rules = (ql.Unadjusted, ql.Unadjusted, ql.DateGeneration.Backward, ql.Date.isEndOfMonth(end))
    schedule = ql.Schedule(start, end, ql.Period(12 // frequency, ql.Months), ql.NullCalendar(), *rules)
    day_count = _DAY_COUNTS[basis]
    bond = ql.FixedRateBond(0, 100, schedule, [coupon], day_count, ql.Unadjusted)
    terms = (day_count, ql.Compounded, frequency, today)
    solved = bond.bondYield(ql.BondPrice(price, ql.BondPrice.Clean), *terms, 1e-13)
    accrued, dirty = bond.accruedAmount(today), bond.dirtyPrice(solved, *terms)
    return solved, accrued, dirty, dirty - accrued, 0


def _option(
    is_american: bool,
    is_put: bool,
    spot: float,
    strike: float,
    expiry: float,
    rate: float,
    dividend: float,
    volatility: float,
) -> tuple[Any, Any]:
    """The option and its process. An expiry must be a date, so time is counted in expiries, and each is a year."""
    ql.Settings.instance().evaluationDate, basis = _TODAY, ql.Actual365Fixed()
    curves = (ql.YieldTermStructureHandle(ql.FlatForward(_TODAY, each * expiry, basis)) for each in (dividend, rate))
    surface = ql.BlackConstantVol(_TODAY, ql.NullCalendar(), volatility * math.sqrt(expiry), basis)
    process = ql.BlackScholesMertonProcess(
        ql.QuoteHandle(ql.SimpleQuote(spot)), *curves, ql.BlackVolTermStructureHandle(surface)
    )
    exercise = ql.AmericanExercise(_TODAY, _TODAY + 365) if is_american else ql.EuropeanExercise(_TODAY + 365)
    payoff = ql.PlainVanillaPayoff(ql.Option.Put if is_put else ql.Option.Call, strike)
    return ql.VanillaOption(payoff, exercise), process


def _on_a_grid(problem: Problem, is_put: int, *terms: float) -> Sequence[float]:
    """Douglas's scheme, which in one dimension is Crank-Nicolson, after two implicit steps."""
    option, process = _option(problem.params["exercise"] == "american", bool(is_put), *terms)
    option.setPricingEngine(
        ql.FdBlackScholesVanillaEngine(process, problem.params["steps"], problem.params["nodes"], 2)
    )
    return max(option.NPV(), 0.0), option.delta(), option.gamma()


def _calibration(_: Problem, moneyness: list[list[float]], volatility: list[list[float]]) -> Sequence[float]:
    """MINPACK's Levenberg-Marquardt with a Jacobian by differences, on prices from 64 Gauss-Laguerre nodes."""
    # With 360 days in a year, every expiry is a date.
    ql.Settings.instance().evaluationDate = _TODAY
    flat = ql.YieldTermStructureHandle(ql.FlatForward(_TODAY, 0.0, ql.Actual360()))
    start = (volatility[0][AT_THE_MONEY] ** 2, 2, volatility[-1][AT_THE_MONEY] ** 2, 0.5, -0.5)
    model = ql.HestonModel(ql.HestonProcess(flat, flat, ql.QuoteHandle(ql.SimpleQuote(1.0)), *start))
    engine, helpers, vegas = ql.AnalyticHestonEngine(model, 64), [], []
    for expiry, logs, quotes in zip(EXPIRIES.tolist(), moneyness, volatility, strict=True):
        for k, quote in zip(logs, quotes, strict=True):
            terms = (ql.Period(round(360 * expiry), ql.Days), ql.NullCalendar(), 1.0, math.exp(k))
            quoted = ql.QuoteHandle(ql.SimpleQuote(quote))
            helpers.append(ql.HestonModelHelper(*terms, quoted, flat, flat, ql.BlackCalibrationHelper.PriceError))
            helpers[-1].setPricingEngine(engine)
            deviation = quote * math.sqrt(expiry)
            vegas.append(math.sqrt(expiry / math.tau) * math.exp(-((deviation / 2 - k / deviation) ** 2) / 2))
    stop, weights = ql.EndCriteria(400, 40, 1e-6, 1e-6, 1e-6), [vega**-2 for vega in vegas]
    model.calibrate(helpers, ql.LevenbergMarquardt(), stop, ql.NoConstraint(), weights)
    residuals = [helper.calibrationError() / vega for helper, vega in zip(helpers, vegas, strict=True)]
    error = math.hypot(*residuals) / math.sqrt(len(residuals))
    return model.v0(), model.kappa(), model.theta(), model.sigma(), model.rho(), error


def _simulation(library: ArrayLibrary, problem: Problem, count: int) -> OnArrays:
    is_american = problem.benchmark.name == "longstaff-schwartz"
    if is_american:
        # It fits the regressions to 2,048 paths of their own, which is less work than fitting them to all.
        engine = functools.partial(ql.MCAmericanEngine, polynomOrder=3)
    else:
        model_of(problem)
        engine = ql.MCEuropeanEngine

    def simulate(**tables: object) -> dict[str, Estimate]:
        option, process = _option(is_american, problem.params["type"] == "put", *map(problem.rounded, _TERMS))
        # A seed of 0 would be taken from the clock.
        settings = {"timeSteps": problem.params["steps"], "requiredSamples": count, "seed": 1 + library.seed % 2**30}
        option.setPricingEngine(engine(process, "pr", **settings))
        return {"price": Estimate(option.NPV(), option.errorEstimate())}

    return simulate


_ours = functools.partial(ArrayFunction, name="quantlib", languages=("numpy",))
BLACK_SCHOLES = _ours(of="black-scholes", make=functools.partial(_by_row, _black_formula))
BONDS = _ours(of="bonds", make=functools.partial(_by_row, _bond))
FINITE_DIFFERENCE = _ours(of="finite-difference", make=functools.partial(_by_row, _on_a_grid), own_grid=True)
HESTON_CALIBRATION = _ours(of="heston-calibration", make=functools.partial(_by_row, _calibration), own_grid=True)
MONTE_CARLO = _ours(of="monte-carlo", make=_simulation, own_draws=True, estimates_only=True)
LONGSTAFF_SCHWARTZ = _ours(of="longstaff-schwartz", make=_simulation, own_draws=True, estimates_only=True)
