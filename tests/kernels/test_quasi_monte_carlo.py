import numpy as np
import pytest

from oracles import exact_price
from support import cli, estimates, launch, problem, validate_chunk


def case(precision="fp32", size=262_144, seed=0, **params):
    return problem("quasi-monte-carlo", precision, size, seed, **params)


def geometric_call(steps):
    """A geometric mean is lognormal, so it has Black-Scholes's price with another dividend and volatility."""
    mean_time, variance = (steps + 1) / (2 * steps), 0.04 * (steps + 1) * (2 * steps + 1) / (6 * steps**2)
    return exact_price(0, 100, 100, 1, 0.05, 0.05 - 0.03 * mean_time - variance / 2, variance**0.5)


@pytest.mark.slow
def test_the_default_price_has_a_far_smaller_error_than_random_paths_give(device, precision):
    price = estimates(device, case(precision))["price"]
    assert price.value == pytest.approx(5.7810, abs=3 * np.hypot(0.0004, price.standard_error))
    assert 0.0001 < price.standard_error < 0.0008
    terms = {"type": "call", "payoff": "asian", "spot": 100, "strike": 100, "rate": 0.05, "steps": 256}
    random = estimates(device, problem("monte-carlo", precision, 262_144, **terms))["price"]
    assert random.standard_error == pytest.approx(0.016, abs=0.0005)


@pytest.mark.parametrize(
    ("params", "value"),
    [
        ({"payoff": "european", "type": "put", "dividend": 0.02}, exact_price(1, 100, 100, 1, 0.05, 0.02, 0.2)),
        ({"payoff": "geometric-asian", "steps": 50}, geometric_call(50)),
    ],
    ids=["european", "geometric-asian"],
)
def test_the_closed_forms(device, precision, params, value):
    price = estimates(device, case(precision, **params))["price"]
    assert abs(price.value - value) < 4 * price.standard_error < 0.003


def test_the_standard_error_is_the_spread_over_seeds(device):
    prices = [
        estimates(device, case("fp32", 4096, seed, payoff="geometric-asian", steps=12))["price"] for seed in range(60)
    ]
    scores = np.array([(price.value - geometric_call(12)) / price.standard_error for price in prices])
    # Student's t with 15 degrees of freedom has a deviation of 1.07.
    assert 0.8 < np.sqrt(np.mean(scores**2)) < 1.4


@pytest.mark.parametrize(
    ("size", "first", "params"),
    [
        (1, 0, {}),
        (5, 0, {"steps": 2}),
        (1003, 7, {"steps": 77, "type": "put"}),
        (300, 0, {"steps": 1024, "volatility": 2, "expiry": 4}),
        (3000, 2**36 - 3000, {"steps": 3, "strike": 1}),
        (1000, 0, {"steps": 9, "volatility": 10, "expiry": 100, "rate": 1, "type": "put"}),
        (100, 0, {"steps": 9, "volatility": 0}),
        (100, 0, {"steps": 9, "expiry": 0, "strike": 90}),
    ],
    ids=str,
)
def test_every_path_passes_wherever_it_starts(device, precision, size, first, params):
    each = case(precision, size, 5, **params)
    assert validate_chunk(each, first, *launch(device, each, start=first), "full").failure is None


@pytest.mark.parametrize(("flags", "limit"), [("--size 1e11", "68,719,476,736"), ("--set steps=1025", "1,024")])
def test_more_paths_or_steps_than_there_are_points_is_refused(flags, limit):
    result = cli(f"run quasi-monte-carlo --backend numpy {flags}")
    assert (result.returncode, limit in result.words) == (2, True)
