import numpy as np
import pytest

import finbench
from finbench.benchmarks import one_option
from finbench.jobs.case import Case
from finbench.jobs.options import Measuring
from finbench.reference.longstaff_schwartz import exercise_values, lattice_price
from finbench.spec import Shape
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


@pytest.mark.parametrize(("spot", "volatility", "expiry", "value"), TABLE_1[::3])
def test_the_tree_that_judges_an_estimate_has_the_published_values(spot, volatility, expiry, value):
    terms = {"spot": spot, "strike": 40, "expiry": expiry, "rate": 0.06, "dividend": 0, "volatility": volatility}
    assert lattice_price(steps=50 * expiry, is_put=True, **terms) == pytest.approx(value, abs=0.004)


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


def test_a_long_call_with_no_dividend_has_the_european_price(device, precision):
    own = case(precision, 200_000, type="call", spot=100, strike=100, expiry=10, volatility=0.5)
    found = estimates(device, own)
    assert abs(found["price"].value - 69.21) < 3 * found["price"].standard_error < 2.5
    assert own.benchmark.why_misleading(own, found) is None


@pytest.mark.parametrize(
    ("side", "rate", "dividend"), [("call", 0.08, 0.04), ("put", 0.03, 0.06), ("put", -0.02, -0.04), ("put", -0.01, 0)]
)
def test_no_path_is_exercised_for_less_than_the_forward_pays_a_date_later(device, precision, side, rate, dividend):
    own = case(precision, type=side, spot=40, rate=rate, dividend=dividend, volatility=0.6, expiry=2, steps=2)
    first, last = exercise_values(np.arange(1500), seed=0, steps=2, is_put=side == "put", **one_option.terms(own))
    sign = -1 if side == "put" else 1
    should_wait = first < sign * ((1 + sign * first) * np.exp(-dividend) - np.exp(-rate)) - 1e-5
    paid = launch(device, own)[1]["payoff"]
    assert (should_wait & (first > 0)).sum() > 100
    np.testing.assert_allclose(paid[should_wait], (40 * np.exp(-2 * rate) * last.clip(0))[should_wait], atol=1e-3)
    assert verdict_of(device, own).failure is None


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


@pytest.mark.slow
@pytest.mark.parametrize(("size", "kernels_per_date"), [(2048, 1), (2049, 2)])
def test_a_date_is_one_kernel_until_there_are_more_tiles_than_threads(text_device, size, kernels_per_date):
    case = Case(
        problem("longstaff-schwartz", "fp32", size, steps=6),
        text_device,
        Measuring(validate="full"),
        shape=Shape(32, 2),
    )
    with case.executor().load(0, size) as chunk:
        chunk.round_trip()
        assert chunk.verify().failure is None
        # Four others simulate, find the centres, exercise on the last date and average.
        assert len(list(chunk.each_step())) == 4 + 5 * kernels_per_date
