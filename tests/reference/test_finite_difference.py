import numpy as np
import pytest

from finbench.reference import black_scholes
from oracles import quantlib_option, scale
from support import problem, reference

NAME = "finite-difference"


def market(count):
    """With whole days to expiry, for QuantLib."""
    case = problem(NAME, "fp64", count)
    columns = dict(case.benchmark.generate(case, 0, count))
    columns["expiry"] = np.ceil(365 * columns["expiry"]) / 365
    return np.column_stack([columns[column.name] for column in case.benchmark.inputs])


def quantlib_american(is_put, spot, strike, expiry, *terms):
    ql, payoff, date, process = quantlib_option(is_put, spot, strike, round(365 * expiry), *terms)
    option = ql.VanillaOption(payoff, ql.AmericanExercise(ql.Settings.instance().evaluationDate, date))
    option.setPricingEngine(ql.QdFpAmericanEngine(process, ql.QdFpAmericanEngine.accurateScheme()))
    return option.NPV()


@pytest.mark.parametrize("exercise", ["european", "american"])
def test_market_prices_are_near_the_true_ones_and_nearer_as_the_grid_doubles(exercise):
    rows = market(300)
    if exercise == "european":
        exact = black_scholes.price(rows[:, 0] == 1, *rows[:, 1:].T)
    else:
        exact = np.array([quantlib_american(*row) for row in rows])
    scales = np.array([scale(*row) for row in rows])
    prices = [reference(NAME, rows, exercise=exercise, nodes=n, steps=n)["price"] for n in (64, 128, 256)]
    coarse, middling, default = (np.abs((each - exact) / scales) for each in prices)
    assert default.max() < 2e-4
    assert 9 * default.mean() < 3 * middling.mean() < coarse.mean()


def test_a_european_options_greeks_are_the_closed_forms():
    rows = market(300)
    found, exact = reference(NAME, rows, exercise="european"), reference("greeks", rows)
    np.testing.assert_allclose(found["delta"], exact["delta"], atol=5e-4)
    # In these units gamma is at most 0.4.
    spot_deviation = rows[:, 1] * rows[:, 6] * np.sqrt(rows[:, 3])
    np.testing.assert_allclose(found["gamma"] * spot_deviation, exact["gamma"] * spot_deviation, atol=1e-4)


def test_the_put_tends_to_its_known_value():
    prices = [reference(NAME, [(1, 36, 40, 1, 0.06, 0, 0.2)], nodes=n, steps=n)["price"][0] for n in (256, 2048)]
    assert prices == [pytest.approx(4.4867, abs=1e-3), pytest.approx(4.4867, abs=5e-5)]
