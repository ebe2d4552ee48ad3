import math

import pytest
from hypothesis import given, settings

from finbench.reference.black_scholes import exercise_probability, price
from known_values import PRICED_OPTIONS
from oracles import exact_price, scale
from strategies import options


@pytest.mark.parametrize(("option", "expected"), PRICED_OPTIONS)
def test_published_prices(option, expected):
    assert price(*option) == pytest.approx(expected, abs=1e-15 * scale(*option))


@settings(max_examples=500)
@given(options())
def test_is_well_within_the_fp64_tolerance_of_mpmath(option):
    assert price(*option) == pytest.approx(exact_price(*option), abs=1.5e-15 * scale(*option))


@settings(max_examples=300)
@given(options())
def test_agrees_with_quantlib(option):
    ql = pytest.importorskip("QuantLib")
    is_put, spot, strike, expiry, rate, dividend, volatility = option
    terms = (strike, spot * math.exp((rate - dividend) * expiry), volatility * math.sqrt(expiry))
    expected = ql.blackFormula(ql.Option.Put if is_put else ql.Option.Call, *terms, math.exp(-rate * expiry))
    assert price(*option) == pytest.approx(expected, abs=1e-13 * scale(*option))


@pytest.mark.parametrize("is_put", [False, True])
def test_exercise_probability_is_the_undiscounted_slope_in_the_strike(is_put):
    low, high = (exact_price(is_put, 30, strike, 1, 0.06, 0.01, 0.2) for strike in (39.9999, 40.0001))
    slope = abs(high - low) / 0.0002 * math.exp(0.06)
    assert exercise_probability(is_put, 30, 40, 1, 0.06, 0.01, 0.2) == pytest.approx(slope, rel=1e-7)
