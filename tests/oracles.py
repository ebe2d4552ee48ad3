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


def exact_delta(is_put, spot, strike, expiry, rate, dividend, volatility):
    """With no deviation, that of the forward's payoff, and at its kink the mean of the two sides."""
    with mpmath.workdps(50):
        spot, strike, expiry, rate, dividend = map(mpmath.mpf, (spot, strike, expiry, rate, dividend))
        moneyness, deviation = mpmath.log(spot / strike) + (rate - dividend) * expiry, volatility * mpmath.sqrt(expiry)
        chance = mpmath.ncdf(moneyness / deviation + deviation / 2) if deviation else (1 + mpmath.sign(moneyness)) / 2
        return float(mpmath.exp(-dividend * expiry) * (chance - is_put))


def _put_with_no_volatility(spot, strike, rate, dividend):
    """It is exercised today, at expiry, or when the interest on the strike matches the dividends. Expiry is at 1."""
    times = [0, 1]
    if rate * dividend > 0 and rate != dividend:
        times.append(min(max(math.log(dividend * spot / (rate * strike)) / (dividend - rate), 0), 1))
    return max((strike * math.exp(-rate * t) - spot * math.exp(-dividend * t), -math.exp(-dividend * t)) for t in times)


def _perpetual_put(spot, strike, rate, dividend, volatility):
    """Merton's price and delta, and a bound on the share of that price that is paid after time 1; or None."""
    with mpmath.workdps(60):
        spot, strike, rate, dividend, volatility = map(mpmath.mpf, (spot, strike, rate, dividend, volatility))
        drift = rate - dividend - volatility**2 / 2
        square = drift**2 + 2 * rate * volatility**2
        if rate <= 0 and (square <= 0 or drift <= 0):
            return None
        decay, other = ((drift + sign * mpmath.sqrt(square)) / volatility**2 for sign in (1, -1))
        boundary = strike * decay / (1 + decay)
        if spot <= boundary:
            # With a negative rate there is a lower boundary too (Battauz, De Donno and Sbuelz, 2015).
            return (float(strike - spot), -1.0, 0.0) if rate >= 0 or spot >= strike * other / (1 + other) else None
        price = (strike - boundary) * (spot / boundary) ** -decay
        late = mpmath.ncdf((mpmath.log(spot / boundary) - mpmath.sqrt(square)) / volatility)
        return float(price), float(-decay * price / spot), float(late)


def _quantlib_put(spot, strike, rate, dividend, volatility, fineness):
    """QdFpAmericanEngine. It takes no put with two exercise boundaries, so those go to QuantLib's own grid."""
    prices, bump = [], 2e-3 * min(volatility, 1) / (1 + abs(rate - dividend) / volatility)
    for moved in (1, 1 + bump, 1 - bump):
        ql, payoff, expiry, process = quantlib_option(True, moved * spot / strike, 1, 365, rate, dividend, volatility)
        option = ql.VanillaOption(payoff, ql.AmericanExercise(expiry - 365, expiry))
        if rate < 0:
            option.setPricingEngine(ql.FdBlackScholesVanillaEngine(process, 600 * fineness, 600 * fineness, 2))
            return strike * option.NPV(), option.delta()
        scheme = ql.QdFpAmericanEngine.highPrecisionScheme()
        if fineness > 1:
            scheme = ql.QdFpLegendreTanhSinhScheme(128, 24, 48, 1e-10)
        option.setPricingEngine(ql.QdFpAmericanEngine(process, scheme))
        prices.append(option.NPV())
    # The difference of two prices may be nothing but their rounding.
    is_telling = 1e-10 * max(prices[0], 1e-3 * volatility) * strike < bump * spot
    return strike * prices[0], (prices[1] - prices[2]) / (2 * bump) * strike / spot if is_telling else math.nan


def american_values(is_put, spot, strike, expiry, rate, dividend, volatility):
    """An American option's price and delta, twice over, so that their difference shows how well they are known.

    It raises RuntimeError where QuantLib fails.
    """
    row = (is_put, spot, strike, expiry, rate, dividend, volatility)
    # A call is worth the put with these exchanged (McDonald and Schroder, 1998). Time is counted in expiries.
    asset, cash, earned, forgone = (spot, strike, rate, dividend) if is_put else (strike, spot, dividend, rate)
    put, deviation = (asset, cash, earned * expiry, forgone * expiry), volatility * math.sqrt(expiry)
    if not expiry or earned <= min(forgone, 0):
        return [(exact_price(*row), exact_delta(*row))] * 2
    # With no volatility, delta at the kink is the mean of its two sides.
    payoff, slope = _put_with_no_volatility(*put)
    certain = (payoff, slope) if payoff > 0 else (0, slope / 2 if payoff == 0 else 0)
    if not deviation or (deviation < 1e-5 and certain[0] > -1e4 * deviation * asset * certain[1]):
        found = [certain] * 2
    elif (perpetual := _perpetual_put(*put, deviation)) and (
        perpetual[2] < 1e-6 or perpetual[0] * (1 + 1 / deviation) - perpetual[1] * asset < 1e-7 * spot
    ):
        found = [perpetual[:2]] * 2
    else:
        found = [_quantlib_put(*put, deviation, fineness) for fineness in (1, 2)]
        if found[1][0] > 1.0001 * cash * max(1, math.exp(-earned * expiry)):
            raise RuntimeError("QuantLib's price is over the most that the option can pay.")
    return [(price, slope if is_put else (price - slope * asset) / spot) for price, slope in found]
