import math

import mpmath
import numpy as np
import pytest
from scipy import stats

from finbench.reference.black_scholes import price
from finbench.reference.monte_carlo import normals, payoffs
from finbench.reference.philox import philox
from known_values import DEFAULT_MONTE_CARLO_PRICE, PHILOX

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
