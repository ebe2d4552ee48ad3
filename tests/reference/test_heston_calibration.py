import itertools

import numpy as np
import pytest
from scipy.optimize import least_squares

from finbench.jobs.run.input_hash import input_hash
from finbench.reference import black_scholes
from finbench.reference import heston_calibration as model
from finbench.reference.heston_formula import Variance, european
from finbench.reference.quoted_surfaces import EXPIRIES, surfaces
from oracles import quantlib_heston
from support import problem

EXAMPLE = surfaces(0.2, 0.22, -0.6, 0.8)
SHORT, RATIO, SKEW, SMILE = np.transpose([*itertools.product((0.12, 0.42), (0.8, 1.3), (-0.75, -0.2), (0.5, 1))])
CORNERS = surfaces(SHORT, SHORT * RATIO, SKEW, SMILE)
CASE = problem("heston-calibration", "fp64", 4096)


def quotes_of(inputs, quadrature=CASE.tables["quadrature"]):
    return model.quotes_of(inputs["moneyness"], inputs["volatility"], quadrature)


def fitted(inputs):
    return model.fit(quotes_of(inputs), inputs["volatility"])


def test_the_example_has_the_fit_that_quantlibs_prices_give():
    (best,), (sums,), _ = fitted(EXAMPLE)
    assert best == pytest.approx([0.04352, 1.0726, 0.07091, 0.4967, -0.6726], rel=2e-4)
    assert np.sqrt(sums[0, 0] / 72) == pytest.approx(0.00245987, abs=5e-9)


def test_a_surface_has_its_term_structure_and_strikes_two_deviations_each_way():
    moneyness, volatility = EXAMPLE["moneyness"][0], EXAMPLE["volatility"][0]
    assert volatility[:, 4] ** 2 == pytest.approx(0.22**2 + (0.2**2 - 0.22**2) / (1 + EXPIRIES))
    assert moneyness[4] == pytest.approx(volatility[4, 4] * np.arange(-2, 2.1, 0.5))


def test_the_dataset_is_the_same_on_every_machine_and_however_it_is_cut():
    assert input_hash(CASE) == "8409dc5f7ead6054"
    whole, part = CASE.inputs(2**33, 50), CASE.inputs(2**33 + 13, 7)
    np.testing.assert_array_equal(whole["volatility"][13:20], part["volatility"])


def by_the_formula(strike, expiry, parameters):
    return european(False, 1, strike, expiry, 0, 0, Variance(*parameters))


def by_quantlib(strike, expiry, parameters):
    return quantlib_heston(False, round(360 * expiry), 1, strike, 0, 0, *parameters)


@pytest.mark.parametrize("price", [by_the_formula, by_quantlib])
def test_a_residual_is_hestons_price_less_the_quotes_over_its_vega(price):
    parameters = [0.05, 1.5, 0.06, 0.6, -0.7]
    found = model.residuals(quotes_of(EXAMPLE), np.array([parameters]))[0, :, 0].reshape(8, 9)
    for row, column in zip([*range(8), 0], range(9), strict=True):
        strike, quote = np.exp(EXAMPLE["moneyness"][0, row, column]), EXAMPLE["volatility"][0, row, column]
        low, quoted, high = black_scholes.price(False, 1, strike, EXPIRIES[row], 0, 0, quote + 1e-5 * np.arange(-1, 2))
        residual = (price(strike, EXPIRIES[row], parameters) - quoted) / ((high - low) / 2e-5)
        assert found[row, column] == pytest.approx(residual, abs=1e-6)


def test_the_quadrature_is_within_a_millionth_of_a_far_finer_rule():
    nodes, weights = np.polynomial.legendre.leggauss(1024)
    # It has 16 times the nodes, and goes four times as far.
    finer = 4 * np.array([(nodes + 1) / 2, weights / 2])
    for inputs in (CORNERS, CASE.inputs(0, 32)):
        best = fitted(inputs)[0]
        ours, exact = (model.residuals(each, best)[..., 0] for each in (quotes_of(inputs), quotes_of(inputs, finer)))
        assert 0 < np.abs(ours - exact).max() < 1e-6


def test_the_jacobian_agrees_with_differences():
    quotes = quotes_of(CORNERS)
    points = np.random.default_rng(0).uniform(model.LOWEST, model.HIGHEST, (16, 5))
    exact = model.residuals(quotes, points)
    for column, bump in enumerate(1e-6 * np.eye(5), 1):
        up, down = (model.residuals(quotes, points + side * bump)[..., 0] for side in (1, -1))
        np.testing.assert_allclose(exact[..., column], (up - down) / 2e-6, rtol=1e-6, atol=1e-6)


@pytest.mark.slow
def test_every_default_surface_converges_well_within_50_iterations():
    blocks = [CORNERS, *(CASE.inputs(first, 16) for first in range(0, CASE.size, 16))]
    iterations = np.concatenate([fitted(inputs)[2] for inputs in blocks])
    assert (np.median(iterations), iterations.max() < 25) == (5, True)
    # The count of operations rests on this mean.
    assert 1 + iterations.mean() == pytest.approx(6.56, abs=0.02)


def test_a_fit_that_ends_on_a_bound_agrees_with_scipys():
    inputs = surfaces(0.2, 0.22, -0.6, 0.05)
    quotes, ((best,), (sums,), _) = quotes_of(inputs), fitted(inputs)
    theirs = least_squares(
        lambda point: model.residuals(quotes, point[np.newaxis])[0, :, 0],
        [0.04, 2, 0.05, 0.5, -0.5],
        bounds=(model.LOWEST, model.HIGHEST),
        gtol=1e-14,
    )
    assert best[3] == 0.05
    assert (best, sums[0, 0]) == (pytest.approx(theirs.x, rel=2e-3), pytest.approx(2 * theirs.cost, rel=2e-6))
