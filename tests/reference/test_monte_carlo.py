import math

import mpmath
import numpy as np
import pytest
from scipy import stats

from finbench.reference.black_scholes import price
from finbench.reference.monte_carlo import geometric_equivalent, normals, payoffs
from finbench.reference.philox import philox
from known_values import DEFAULT_MONTE_CARLO_PRICE, PHILOX
from oracles import quantlib_option

TERMS = {"is_put": True, "spot": 30, "strike": 40, "expiry": 1, "rate": 0.06, "dividend": 0, "volatility": 0.2}


def box_muller(words):
    with mpmath.workdps(30):
        u = [(mpmath.mpf(int(word)) + 0.5) / 2**32 for word in words]
        waves = (mpmath.cospi, mpmath.sinpi)
        return [float(mpmath.sqrt(-2 * mpmath.log(u[k])) * wave(2 * u[k + 1])) for k in (0, 2) for wave in waves]


@pytest.mark.parametrize(("counter", "key", "words"), PHILOX)
def test_philox_known_answers(counter, key, words):
    assert tuple(map(int, philox(counter, key))) == words


def test_the_first_draws_come_from_the_known_answer():
    assert normals(0, [0], 4)[0] == pytest.approx(box_muller(PHILOX[0][2]), abs=1e-14)


def test_seed_path_and_step_take_their_places_in_the_key_and_counter():
    expected = box_muller(philox((7, 5, 2, 0), (3, 9)))
    assert normals(9 * 2**32 + 3, [5 * 2**32 + 7], 11)[0, 8:] == pytest.approx(expected[:3], abs=1e-14)


def test_draws_are_standard_normal():
    assert stats.kstest(normals(1, np.arange(4000), 50).ravel(), "norm").pvalue > 0.001


def test_a_payoff_follows_its_steps():
    spot = 30.0
    for z in box_muller(PHILOX[0][2])[:3]:
        spot *= math.exp((0.06 - 0.02) / 3 + 0.2 * z / math.sqrt(3))
    assert payoffs([0], seed=0, steps=3, **TERMS)[0] == pytest.approx(math.exp(-0.06) * (40 - spot), rel=1e-13)


def test_the_mean_payoff_is_the_exact_price():
    assert price(**TERMS) == pytest.approx(DEFAULT_MONTE_CARLO_PRICE, rel=1e-14)
    values = payoffs(np.arange(400_000), seed=0, steps=6, **TERMS)
    assert abs(values.mean() - DEFAULT_MONTE_CARLO_PRICE) < 4 * stats.sem(values)


@pytest.mark.parametrize(("payoff", "mean"), [("asian", np.mean), ("geometric-asian", stats.gmean)])
def test_an_asian_payoff_averages_the_spot_after_each_step(payoff, mean):
    spots = 30 * np.cumprod([math.exp(0.04 / 4 + 0.1 * z) for z in box_muller(PHILOX[0][2])])
    got = payoffs([0], seed=0, steps=4, payoff=payoff, **TERMS)[0]
    assert got == pytest.approx(math.exp(-0.06) * (40 - mean(spots)), rel=1e-13)


@pytest.mark.parametrize("is_put", [False, True])
def test_asian_prices_agree_with_quantlib(is_put):
    terms = {**TERMS, "is_put": is_put, "strike": 31, "dividend": 0.01}
    ql, payoff, expiry, process = quantlib_option(is_put, 30, 31, 365, 0.06, 0.01, 0.2)
    fixings, exercise = [expiry - 73 * n for n in range(4, -1, -1)], ql.EuropeanExercise(expiry)
    geometric = ql.DiscreteAveragingAsianOption(ql.Average.Geometric, 1.0, 0, fixings, payoff, exercise)
    geometric.setPricingEngine(ql.AnalyticDiscreteGeometricAveragePriceAsianEngine(process))
    assert price(**terms | geometric_equivalent(5, 0.06, 0.01, 0.2)) == pytest.approx(geometric.NPV(), rel=1e-12)

    arithmetic = ql.DiscreteAveragingAsianOption(ql.Average.Arithmetic, 0.0, 0, fixings, payoff, exercise)
    arithmetic.setPricingEngine(ql.ChoiAsianEngine(process))
    for name, option in (("asian", arithmetic), ("geometric-asian", geometric)):
        values = payoffs(np.arange(400_000), seed=0, steps=5, payoff=name, **terms)
        assert abs(values.mean() - option.NPV()) < 4 * stats.sem(values)
