import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from finbench.harness.validation import validate_chunk
from known_values import OPTION_COLUMNS, PRICED_OPTIONS
from strategies import options
from support import launch, problem


def priced(device, precision, book):
    case = problem("black-scholes", precision, len(book))
    inputs, outputs = launch(device, case, dict(zip(OPTION_COLUMNS, np.array(book).T, strict=True)))
    return outputs["price"], validate_chunk(case, 0, inputs, outputs, "full")


def test_published_prices(device, precision):
    prices, _ = priced(device, precision, [option for option, _ in PRICED_OPTIONS])
    for got, (option, expected) in zip(prices, PRICED_OPTIONS, strict=True):
        assert got == pytest.approx(expected, abs={"fp32": 1e-6, "fp64": 1e-14}[precision] * (option[1] + option[2]))
    assert prices[1] == 0


@given(book=st.lists(options(), min_size=1, max_size=40))
def test_wide_inputs_are_within_tolerance(device, precision, book):
    assert priced(device, precision, book)[1].failure is None


def test_a_dense_sweep_of_wide_inputs_is_within_tolerance(device, precision):
    u = np.random.default_rng(1).random((8, 400_000))
    spot = 10 ** (16 * u[1] - 7)
    strike = spot * 10 ** (6 * (2 * u[2] - 1) ** 5)
    book = [u[0] < 0.5, spot, strike, 100 * u[3] ** 6, 0.6 * u[4] - 0.2, 0.6 * u[5] - 0.2, 10 * u[6] ** 6]
    assert priced(device, precision, np.array(book).T)[1].failure is None


def test_far_tails_keep_their_relative_accuracy(device):
    (far,), _ = priced(device, "fp64", [(0, 100, 1000, 1, 0, 0, 0.2)])
    assert far == pytest.approx(3.05867011260541e-30, rel=1e-10, abs=0)  # from mpmath


@pytest.mark.parametrize("dataset", ["market", "financebench"])
@pytest.mark.parametrize("size", [1, 37, 10_007])
def test_datasets_at_awkward_sizes(device, precision, dataset, size):
    case = problem("black-scholes", precision, size, seed=5, dataset=dataset)
    verdict = validate_chunk(case, 0, *launch(device, case), "full")
    assert (verdict.checked, verdict.failure) == (size, None)
