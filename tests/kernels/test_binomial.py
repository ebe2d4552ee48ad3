import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from known_values import AMERICAN_OPTIONS, CALL, PUT
from oracles import exact_price
from strategies import options, wide_book
from support import columns_of, launch, problem, validated

EXERCISES = ["american", "european"]


def test_published_values(device, precision):
    book, expected = zip(*AMERICAN_OPTIONS, strict=True)
    assert validated(device, "binomial", precision, book)["price"] == pytest.approx(expected, rel=1e-6)


@given(
    book=st.lists(options(), min_size=1, max_size=20), steps=st.integers(1, 140), exercise=st.sampled_from(EXERCISES)
)
def test_wide_inputs_are_within_tolerance(device, precision, book, steps, exercise):
    validated(device, "binomial", precision, book, steps=steps, exercise=exercise)


@pytest.mark.parametrize("exercise", EXERCISES)
@pytest.mark.parametrize(("steps", "count"), [(1, 5000), (8, 5000), (64, 3000), (1025, 60), (2048, 17)])
def test_a_sweep_of_wide_inputs_is_within_tolerance(device, precision, steps, count, exercise):
    validated(device, "binomial", precision, wide_book(count), steps=steps, exercise=exercise)


def test_a_volatile_long_call_does_not_overflow(device):
    option = (CALL, 100, 100, 30, 0.05, 0.02, 2)
    got = validated(device, "binomial", "fp32", [option], exercise="european")["price"][0]
    assert got == pytest.approx(exact_price(*option), rel=1e-3)


def test_a_step_whose_growth_is_beyond_fp32_has_a_price(device):
    option = (PUT, 100, 100, 100, 0, 2, 0.2)
    rows = [option, (PUT, 100, 100, 100, 0.01, 0, 10), (CALL, 100, 100, 100, 0, 2, 0.2)]
    got = validated(device, "binomial", "fp32", rows, steps=1, exercise="european")["price"]
    assert got == pytest.approx([exact_price(*row) for row in rows], rel=1e-5, abs=1e-20)


def test_a_drift_of_many_deviations_leaves_the_variance_whole(device):
    option = (CALL, 100, 100 * math.exp(0.05), 1, 0.05, 0, 0.002)
    got = validated(device, "binomial", "fp64", [option], exercise="european")["price"][0]
    assert got == pytest.approx(exact_price(*option), rel=2e-3)


def test_the_most_steps_reach_black_scholes(device):
    option = (PUT, 100, 105, 1, 0.05, 0.02, 0.3)
    steps = 50_000 if device.type == "gpu" or device.backend == "numba" else 10_000
    case = problem("binomial", "fp64", 1, steps=steps, exercise="european")
    got = launch(device, case, columns_of("binomial", [option]))[1]["price"][0]
    assert got == pytest.approx(exact_price(*option), rel=0.5 / steps)
