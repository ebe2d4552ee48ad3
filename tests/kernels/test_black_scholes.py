import pytest
from hypothesis import given
from hypothesis import strategies as st

from known_values import PRICED_OPTIONS
from strategies import options, wide_book
from support import validated


def priced(device, precision, book):
    return validated(device, "black-scholes", precision, book)["price"]


def test_published_prices(device, precision):
    prices = priced(device, precision, [option for option, _ in PRICED_OPTIONS])
    for got, (option, expected) in zip(prices, PRICED_OPTIONS, strict=True):
        assert got == pytest.approx(expected, abs={"fp32": 1e-6, "fp64": 1e-14}[precision] * (option[1] + option[2]))
    assert prices[1] == 0


@given(book=st.lists(options(), min_size=1, max_size=40))
def test_wide_inputs_are_within_tolerance(device, precision, book):
    priced(device, precision, book)


def test_a_dense_sweep_of_wide_inputs_is_within_tolerance(device, precision):
    priced(device, precision, wide_book(100_000))


def test_far_tails_keep_their_relative_accuracy(device):
    (far,) = priced(device, "fp64", [(0, 100, 1000, 1, 0, 0, 0.2)])
    assert far == pytest.approx(3.05867011260541e-30, rel=1e-10, abs=0)  # from mpmath
