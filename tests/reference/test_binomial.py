import math

import mpmath
import pytest

from known_values import AMERICAN_OPTIONS, CALL, PUT
from oracles import exact_price, quantlib_option
from support import reference

BOOK = [(PUT, 36, 40, 1, 0.06, 0, 0.2), (CALL, 100, 95, 2, 0.03, 0.08, 0.35), (PUT, 100, 80, 3, 0.04, 0.01, 0.5)]


def tree(option, **params):
    return reference("binomial", [option], **params)["price"][0]


@pytest.mark.parametrize(("option", "expected"), AMERICAN_OPTIONS)
def test_published_values(option, expected):
    assert tree(option) == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize("exercise", ["american", "european"])
@pytest.mark.parametrize("option", BOOK)
def test_matches_a_tree_built_node_by_node(option, exercise):
    is_put, spot, strike, expiry, rate, dividend, volatility = option
    up = mpmath.exp(volatility * mpmath.sqrt(expiry / 8))
    p = (mpmath.exp((rate - dividend) * expiry / 8) - 1 / up) / (up - 1 / up)

    def value(price, steps_left):
        now = max(strike - price if is_put else price - strike, 0)
        if not steps_left:
            return now
        held = p * value(price * up, steps_left - 1) + (1 - p) * value(price / up, steps_left - 1)
        return max(held * mpmath.exp(-rate * expiry / 8), now if exercise == "american" else 0)

    assert tree(option, steps=8, exercise=exercise) == pytest.approx(float(value(spot, 8)), rel=1e-13)


@pytest.mark.parametrize("option", BOOK)
def test_european_converges_to_black_scholes(option):
    for steps in (64, 512, 4096):
        assert tree(option, steps=steps, exercise="european") == pytest.approx(exact_price(*option), rel=0.5 / steps)


@pytest.mark.parametrize("option", BOOK)
def test_american_converges_to_quantlibs_value(option):
    ql, payoff, expiry, process = quantlib_option(*option[:3], 365 * option[3], *option[4:])
    american = ql.VanillaOption(payoff, ql.AmericanExercise(ql.Settings.instance().evaluationDate, expiry))
    american.setPricingEngine(ql.QdFpAmericanEngine(process, ql.QdFpAmericanEngine.highPrecisionScheme()))
    for steps in (64, 512, 4096):
        assert tree(option, steps=steps) == pytest.approx(american.NPV(), rel=0.5 / steps)


@pytest.mark.parametrize("volatility", [0, 1e-4])
def test_with_too_little_volatility_for_its_drift_the_spot_follows_its_forward(volatility):
    option = (CALL, 100, 100, 2, 0.08, 0.01, volatility)
    assert tree(option, steps=64, exercise="european") == pytest.approx(100 * (math.exp(-0.02) - math.exp(-0.16)))
