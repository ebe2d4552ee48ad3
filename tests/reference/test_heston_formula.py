import math

import numpy as np
import pytest
from scipy.integrate import solve_ivp

from finbench.reference.heston_formula import Variance, european, explosion_time
from oracles import quantlib_heston


@pytest.mark.parametrize("seed", range(12))
def test_the_closed_form_agrees_with_quantlib(seed):
    draw = np.random.default_rng(seed)
    days, *terms = np.exp(draw.uniform(np.log([2, 1e-3, 0.02, 1e-3, 1e-3]), np.log([7000, 2, 30, 2, 4]))).tolist()
    variance, strike, is_put = Variance(*terms, draw.uniform(-0.95, 0.95)), draw.uniform(70, 140), seed % 2 == 0
    expected = quantlib_heston(is_put, int(days), 100, strike, 0.03, 0.01, *variance)
    assert european(is_put, 100, strike, int(days) / 360, 0.03, 0.01, variance) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("terms", [(1, 1, 0), (0.1, 2, 0.9), (0.5, 1, 0.5), (1.5, 0.5, -0.7)])
def test_the_spots_variance_is_infinite_from_when_its_riccati_equation_blows_up(terms):
    reversion, vol_of_vol, leverage = terms

    def angle_slope(_, angle):
        sine, cosine = np.sin(angle), np.cos(angle)
        return cosine**2 + (2 * leverage * vol_of_vol - reversion) * sine * cosine + (vol_of_vol * sine) ** 2 / 2

    (times,) = solve_ivp(angle_slope, (0, 100), [0], events=lambda _, y: y[0] - math.pi / 2, rtol=1e-8).t_events
    found = explosion_time(Variance(0.04, reversion, 0.04, vol_of_vol, leverage))
    assert found == pytest.approx(min(times, default=math.inf), rel=1e-4)
