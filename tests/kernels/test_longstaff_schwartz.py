import numpy as np
import pytest

import finbench
from support import cli, estimates, launch, problem, verdict_of

# Longstaff and Schwartz (2001), Table 1, by finite differences: spot, volatility, years, value.
TABLE_1 = [
    (36, 0.2, 1, 4.478),
    (36, 0.2, 2, 4.840),
    (36, 0.4, 1, 7.101),
    (36, 0.4, 2, 8.508),
    (44, 0.2, 1, 1.110),
    (44, 0.2, 2, 1.690),
    (44, 0.4, 1, 3.948),
    (44, 0.4, 2, 5.647),
]
MOST_BIAS = 0.02


def case(precision="fp64", size=1500, seed=0, **params):
    return problem("longstaff-schwartz", precision, size, seed, **params)


@pytest.mark.slow
@pytest.mark.parametrize(("spot", "volatility", "expiry", "value"), TABLE_1)
def test_the_published_values(device, precision, spot, volatility, expiry, value):
    terms = {"spot": spot, "volatility": volatility, "expiry": expiry, "steps": 50 * expiry}
    price = estimates(device, case(precision, 200_000, **terms))["price"]
    assert -MOST_BIAS - 3 * price.standard_error < price.value - value < 3 * price.standard_error < 0.05


def test_the_reference_gives_the_first_published_value_and_passes_its_own_certificate():
    (found,) = finbench.run("longstaff-schwartz", backend="numpy", size=20_000, params={"steps": 50}).cases
    assert found.status == "passed"
    assert found.estimate == pytest.approx(4.478, abs=3 * found.standard_error)


def test_no_seed_fails_falsely(device, precision):
    sizes = np.random.default_rng(0).integers(1, 800, 40).tolist()
    failures = [verdict_of(device, case(precision, size, seed, steps=8)).failure for seed, size in enumerate(sizes)]
    assert failures == [None] * len(sizes)


@pytest.mark.parametrize(
    "params",
    [
        {"volatility": 0},
        {"volatility": 1e-6},
        {"expiry": 0},
        {"spot": 400},
        {"spot": 58},
        {"spot": 40, "volatility": 0, "rate": 0},
        {"spot": 1e-12, "strike": 1e12},
        {"spot": 1e12, "strike": 1e-12},
        {"volatility": 10, "expiry": 100, "rate": -0.1},
        {"type": "call", "dividend": 0.2, "volatility": 1, "expiry": 5},
        {"steps": 1},
    ],
    ids=str,
)
def test_few_paths_in_the_money_or_none_or_dependent_columns(device, precision, params):
    assert verdict_of(device, case(precision, **{"steps": 12, **params})).failure is None


def test_with_no_volatility_a_put_is_exercised_on_the_first_date(device, precision):
    _, outputs = launch(device, case(precision, volatility=0))
    np.testing.assert_allclose(outputs["payoff"], 40 * np.exp(-0.06 / 50) - 36, rtol=1e-5)


def test_a_run_repeats_bit_for_bit(device):
    first, second = (launch(device, case("fp32", 30_000))[1] for _ in range(2))
    assert all(np.array_equal(first[name], second[name]) for name in first)


@pytest.mark.parametrize(
    ("flags", "code", "cause"),
    [
        ("--size 1e9", 3, "one launch of 1,000,000,000 paths needs"),
        ("--set type=call --set volatility=9", 2, "the regression would overflow"),
        ("--set rate=1 --set expiry=50", 2, "rate × expiry must be within"),
    ],
)
def test_what_cannot_run_is_refused(flags, code, cause):
    result = cli(f"run longstaff-schwartz --backend numba {flags}")
    assert (result.returncode, cause in result.words) == (code, True)
