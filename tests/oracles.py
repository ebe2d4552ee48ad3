"""Answers from outside the code under test: mpmath and QuantLib."""

import math

import mpmath
import pytest


def scale(_, spot, strike, expiry, rate, dividend, volatility):
    return spot * max(1, math.exp(-dividend * expiry)) + strike * max(1, math.exp(-rate * expiry))


def exact_price(is_put, *terms):
    with mpmath.workdps(50):
        spot, strike, expiry, rate, dividend, volatility = map(mpmath.mpf, terms)
        forward, deviation = spot * mpmath.exp((rate - dividend) * expiry), volatility * mpmath.sqrt(expiry)
        call = max(forward - strike, 0)
        if deviation > 1e-30:
            d1 = mpmath.log(forward / strike) / deviation + deviation / 2
            call = forward * mpmath.ncdf(d1) - strike * mpmath.ncdf(d1 - deviation)
        return float(mpmath.exp(-rate * expiry) * (call - (forward - strike) * is_put))


def _quantlib_bond(issue, maturity, settlement, coupon, frequency, day_count):
    """QuantLib itself, a FixedRateBond on a backward, unadjusted schedule, its day count and the settlement date."""
    ql = pytest.importorskip("QuantLib")
    issue, maturity, settlement = (ql.DateParser.parseISO(str(d)) for d in (issue, maturity, settlement))
    ql.Settings.instance().evaluationDate = settlement
    calendar, tenor = ql.NullCalendar(), ql.Period(12 // frequency, ql.Months)
    rules = (ql.Unadjusted, ql.Unadjusted, ql.DateGeneration.Backward, ql.Date.isEndOfMonth(maturity))
    schedule = ql.Schedule(issue, maturity, tenor, calendar, *rules)
    basis = (
        ql.Thirty360(ql.Thirty360.BondBasis),
        ql.ActualActual(ql.ActualActual.ISMA),
        ql.Thirty360(ql.Thirty360.USA),
        ql.Thirty360(ql.Thirty360.European),
        ql.Actual365Fixed(),
        ql.Actual360(),
    )[day_count]
    return ql, ql.FixedRateBond(0, 100, schedule, [coupon], basis, ql.Unadjusted), basis, settlement


def quantlib_simple_yield(issue, maturity, settlement, coupon, clean_price, frequency, day_count):
    ql, bond, basis, settlement = _quantlib_bond(issue, maturity, settlement, coupon, frequency, day_count)
    return bond.bondYield(ql.BondPrice(clean_price, ql.BondPrice.Clean), basis, ql.Simple, frequency, settlement, 1e-13)


def quantlib_repo(issue, maturity, settlement, coupon, clean_price, frequency, day_count, delivery, repo_rate, strike):
    """BondForward, with the repo curve as both curves."""
    ql, bond, basis, settlement = _quantlib_bond(issue, maturity, settlement, coupon, frequency, day_count)
    calendar, delivery = ql.NullCalendar(), ql.DateParser.parseISO(str(delivery))
    price = ql.BondPrice(clean_price, ql.BondPrice.Clean)
    solved = bond.bondYield(price, basis, ql.Compounded, frequency, settlement, 1e-14, 1000)

    curve = ql.YieldTermStructureHandle(ql.FlatForward(settlement, solved, basis, ql.Compounded, frequency))
    dirty = bond.dirtyPrice(solved, basis, ql.Compounded, frequency, settlement)
    # BondForward asks the bond for its price, so the curve is shifted until that is the quoted one.
    bond.setPricingEngine(ql.DiscountingBondEngine(curve))
    spread = ql.BondFunctions.zSpread(
        bond, price, curve.currentLink(), basis, ql.Continuous, frequency, settlement, 1e-14, 1000
    )
    shifted = ql.ZeroSpreadedTermStructure(curve, ql.QuoteHandle(ql.SimpleQuote(spread)))
    bond.setPricingEngine(ql.DiscountingBondEngine(ql.YieldTermStructureHandle(shifted)))

    repo = ql.YieldTermStructureHandle(ql.FlatForward(settlement, repo_rate, ql.Actual360(), ql.Simple))
    forward = ql.BondForward(
        settlement, delivery, ql.Position.Long, strike, 0, ql.Actual360(), calendar, ql.Unadjusted, bond, repo, repo
    )
    income = forward.spotIncome(repo)
    return {
        "yield": solved,
        "accrued": bond.accruedAmount(settlement),
        "dirty_price": dirty,
        "model_clean_price": bond.cleanPrice(solved, basis, ql.Compounded, frequency, settlement),
        "accrued_at_delivery": bond.accruedAmount(delivery),
        "income": income,
        "income_at_delivery": income / repo.discount(delivery),
        "dirty_forward": forward.forwardPrice(),
        "clean_forward": forward.cleanForwardPrice(),
        "npv": forward.NPV(),
        "implied_repo": forward.impliedYield(dirty, strike, settlement, ql.Simple, ql.Actual360()).rate(),
        "market_repo": repo.zeroRate(delivery, ql.Actual360(), ql.Simple).rate(),
    }


def quantlib_option(is_put, spot, strike, days, rate, dividend, volatility):
    """QuantLib itself, the payoff, the expiry date and the process."""
    ql = pytest.importorskip("QuantLib")
    today = ql.Settings.instance().evaluationDate = ql.Date(2, 1, 2025)
    basis = ql.Actual365Fixed()
    curves = (ql.YieldTermStructureHandle(ql.FlatForward(today, r, basis)) for r in (dividend, rate))
    surface = ql.BlackVolTermStructureHandle(ql.BlackConstantVol(today, ql.NullCalendar(), volatility, basis))
    process = ql.BlackScholesMertonProcess(ql.QuoteHandle(ql.SimpleQuote(spot)), *curves, surface)
    return ql, ql.PlainVanillaPayoff(ql.Option.Put if is_put else ql.Option.Call, strike), today + days, process


def quantlib_heston(
    is_put, days, spot, strike, rate, dividend, variance, reversion, long_variance, vol_of_vol, leverage
):
    """A European option, by AnalyticHestonEngine. A year has 360 days."""
    ql = pytest.importorskip("QuantLib")
    ql.Settings.instance().evaluationDate = today = ql.Date(1, 1, 2020)
    curves = (ql.YieldTermStructureHandle(ql.FlatForward(today, level, ql.Actual360())) for level in (rate, dividend))
    quote = ql.QuoteHandle(ql.SimpleQuote(spot))
    process = ql.HestonProcess(*curves, quote, variance, reversion, long_variance, vol_of_vol, leverage)
    payoff = ql.PlainVanillaPayoff(ql.Option.Put if is_put else ql.Option.Call, strike)
    option = ql.VanillaOption(payoff, ql.EuropeanExercise(today + days))
    option.setPricingEngine(ql.AnalyticHestonEngine(ql.HestonModel(process)))
    return option.NPV()
