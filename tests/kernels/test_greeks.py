import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from strategies import options, wide_book
from support import columns_of, problem, reference, validated


@given(book=st.lists(options(), min_size=1, max_size=40))
def test_wide_inputs_are_within_tolerance(device, precision, book):
    validated(device, "greeks", precision, book)


def test_a_dense_sweep_of_wide_inputs_is_within_tolerance(device, precision):
    validated(device, "greeks", precision, wide_book(100_000))


def test_the_limits_with_no_variance(device, precision):
    book = [(put, 100, k, t, 0.05, 0.05, v) for put in (0, 1) for k in (90, 100, 110) for t, v in ((0, 0.2), (2, 0))]
    got, expected = validated(device, "greeks", precision, book), reference("greeks", book)
    for name, values in expected.items():
        assert got[name] == pytest.approx(values, rel=1e-5, abs=1e-5), name


def test_a_volatility_whose_square_underflows_is_within_tolerance_at_the_kink(device):
    validated(device, "greeks", "fp64", [(0, 1, 1, 1, 0, 0, volatility) for volatility in (1e-160, 1e-280, 1e-305)])


def test_deltas_tolerance_is_under_its_ceiling_for_a_moderate_strike_and_drift():
    book = np.abs(wide_book(20_000))
    book = book[np.abs(np.log(book[:, 1] / book[:, 2])) + np.abs(book[:, 4] - book[:, 5]) * book[:, 3] <= 4]
    case, inputs = problem("greeks"), columns_of("greeks", book)
    ceiling = 1e-6 * (1 + 1 / (inputs["volatility"] * np.sqrt(inputs["expiry"])))
    assert (case.benchmark.tolerances(case, inputs, {})["delta"] <= ceiling * (1 + 1e-12)).all()
