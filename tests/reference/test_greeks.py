import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from finbench.reference.greeks import greeks
from oracles import exact_price, quantlib_option

ORDINARY = st.tuples(
    st.booleans(),
    st.floats(50, 200),
    st.floats(50, 200),
    st.integers(5, 3650),
    st.floats(-0.02, 0.15),
    st.floats(0, 0.1),
    st.floats(0.05, 1.5),
)


@given(ORDINARY)
def test_agrees_with_quantlib(terms):
    ql, payoff, expiry, process = quantlib_option(*terms)
    option = ql.VanillaOption(payoff, ql.EuropeanExercise(expiry))
    option.setPricingEngine(ql.AnalyticEuropeanEngine(process))
    expected = {name: getattr(option, name)() for name in ("delta", "gamma", "vega", "theta", "rho")}
    assert greeks(*terms[:3], terms[3] / 365, *terms[4:]) == pytest.approx(
        {"price": option.NPV(), **expected}, abs=1e-9
    )


@given(ORDINARY)
def test_agrees_with_finite_differences_of_the_price(terms):
    option = [*terms[:3], terms[3] / 365, *terms[4:]]

    def bumped(position, step):
        return [
            exact_price(*option[:position], option[position] + h, *option[position + 1 :]) for h in (-step, 0, step)
        ]

    got = greeks(*option)
    for name, position, sign in (("delta", 1, 1), ("theta", 3, -1), ("rho", 4, 1), ("vega", 6, 1)):
        low, _, high = bumped(position, 1e-6)
        assert got[name] == pytest.approx(sign * (high - low) / 2e-6, rel=1e-6, abs=1e-6), name
    low, middle, high = bumped(1, 1e-3)
    assert got["gamma"] == pytest.approx((low - 2 * middle + high) / 1e-6, rel=1e-5, abs=1e-6)


@pytest.mark.parametrize(("expiry", "volatility"), [(0, 0.2), (2, 0)])
@pytest.mark.parametrize(("strike", "share"), [(90, 1), (100, 0.5), (110, 0)])
def test_with_no_variance_they_are_those_of_the_intrinsic_value(expiry, volatility, strike, share):
    discount = math.exp(-0.05 * expiry)
    assert greeks(False, 100.0, strike, expiry, 0.05, 0.05, volatility) == pytest.approx(
        {
            "price": share * discount * (100 - strike),
            "delta": share * discount,
            "gamma": 0,
            "vega": exact_price(False, 100, strike, expiry, 0.05, 0.05, 1e-9) / 1e-9 if share == 0.5 else 0,
            "theta": share * 0.05 * discount * (100 - strike),
            "rho": share * expiry * strike * discount,
        }
    )
