import functools
import itertools

import numpy as np
import pytest

from finbench.benchmarks.implied_vol import OUTCOMES
from finbench.reference.black_scholes import price
from finbench.reference.greeks import greeks
from known_values import BELOW_INTRINSIC, CALL, PUT
from oracles import exact_price, scale
from strategies import wide_book
from support import columns_of, problem, reference, validate_chunk, validated

EACH_OUTCOME = [
    ((CALL, 100, 100, 1, 0.05, 0, 10), "ok"),
    (BELOW_INTRINSIC, "below-intrinsic"),
    ((CALL, 100, 100, 1, 0.05, 0.01, 99.5), "above-maximum"),
    ((PUT, 100, 100, 0, 0.05, 0, 1), "above-maximum"),
    ((PUT, 100, 50, 1, 0.05, 0, 0), "no-time-value"),
    ((CALL, 100, 50, 0, 0.05, 0, 50), "no-time-value"),
]


@functools.cache
def round_trips():
    """From a day to 50 years, strikes from a hundredth of the spot to a hundred times it, and 1% to 400%."""
    strikes = (1, 10, 50, 80, 95, 99.9, 100, 100.1, 105, 125, 200, 1000, 10_000)
    expiries, volatilities = (1 / 365, 7 / 365, 0.25, 1, 10, 50), (0.01, 0.03, 0.1, 0.3, 1, 2, 4)
    grid = itertools.product((CALL, PUT), strikes, expiries, ((0, 0), (0.05, 0.02), (-0.01, 0.03)), volatilities)
    book = [(kind, 100, strike, expiry, *rates, volatility) for kind, strike, expiry, rates, volatility in grid]
    return np.array(book), [(*option[:6], exact_price(*option)) for option in book]


def check_round_trip(got, epsilon):
    book, _ = round_trips()
    with np.errstate(divide="ignore", over="ignore"):
        allowed = 8 * epsilon * (np.array([scale(*option) for option in book]) / greeks(*book.T)["vega"] + book[:, 6])
    # Elsewhere the price has lost the volatility to rounding.
    telling = allowed < 0.01 * book[:, 6]
    assert telling.mean() > 0.4
    assert not got["outcome"][telling].any()
    assert (np.abs(got["implied_volatility"] - book[:, 6]) <= allowed)[telling].all()


def test_the_reference_recovers_the_volatility_from_mpmaths_price():
    check_round_trip(reference("implied-vol", round_trips()[1]), 2.0**-52)


def test_the_kernel_recovers_the_volatility_from_mpmaths_price(device, precision):
    got = validated(device, "implied-vol", precision, round_trips()[1])
    check_round_trip(got, np.finfo(got["implied_volatility"].dtype).eps)


def test_each_outcome(device, precision):
    quotes, outcomes = zip(*EACH_OUTCOME, strict=True)
    got = validated(device, "implied-vol", precision, quotes)
    assert tuple(OUTCOMES[code] for code in got["outcome"]) == outcomes
    assert list(np.isnan(got["implied_volatility"])) == [outcome != "ok" for outcome in outcomes]


def test_a_price_within_rounding_of_the_maximum_gives_no_volatility(device, precision):
    # Any volatility from about 300% up gives such a price.
    most = np.nextafter(problem("implied-vol", precision).real(100), 0)
    got = validated(device, "implied-vol", precision, [(kind, 100, 100, 30, 0, 0, most) for kind in (CALL, PUT)])
    assert [OUTCOMES[code] for code in got["outcome"]] == ["above-maximum"] * 2


def test_a_dense_sweep_of_wide_inputs_is_within_tolerance(device, precision):
    book = wide_book(40_000)
    book[:, 4:6] = book[:, 4:6] / 2 + 0.05
    book[:, 6] = price(*book.T)
    assert set(validated(device, "implied-vol", precision, book)["outcome"]) >= {0, 2, 3}


@pytest.mark.parametrize(
    ("epsilons", "outcome", "volatility", "passes"),
    [
        (6, "no-time-value", np.nan, True),
        (9, "no-time-value", np.nan, False),
        (-2, "below-intrinsic", np.nan, True),
        (2, "below-intrinsic", np.nan, False),
        (2, "ok", 1e-15, True),
        (2, "ok", 0.1, False),
        (2, "ok", np.nan, False),
        (2, "no-time-value", 1e-15, False),
        (2, "above-maximum", np.nan, False),
    ],
)
def test_either_outcome_passes_only_near_a_threshold(epsilons, outcome, volatility, passes):
    inputs = columns_of("implied-vol", [(CALL, 1, 1, 1, 0, 0, epsilons * 2.0**-52 * 2)])
    outputs = {"implied_volatility": np.array([volatility]), "outcome": np.array([OUTCOMES.index(outcome)], np.uint8)}
    assert (validate_chunk(problem("implied-vol", "fp64", 1), 0, inputs, outputs, "full").wrong == 0) == passes
