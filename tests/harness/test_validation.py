import numpy as np
import pytest

from finbench.benchmarks import BENCHMARKS
from finbench.harness import estimate
from finbench.harness.validation import sample_of, validate_chunk
from known_values import DEFAULT_MONTE_CARLO_PRICE, OPTION_COLUMNS
from support import problem

OPTION = dict(zip(OPTION_COLUMNS, np.array([[0, 42, 40, 0.75, 0.04, 0.08, 0.35]]).T, strict=True))
OPTION["type"] = OPTION["type"].astype(np.uint8)


@pytest.mark.parametrize(("precision", "tolerance"), [("fp32", 82e-6), ("fp64", 82e-14)])
@pytest.mark.parametrize(("share", "wrong"), [(0.95, 0), (1.05, 1), (-1.05, 1)])
def test_a_price_may_be_off_by_its_tolerance_and_no_more(precision, tolerance, share, wrong):
    price = np.array([5.097547717726159 + share * tolerance])
    verdict = validate_chunk(problem("black-scholes", precision, 1), 0, OPTION, {"price": price}, "auto")
    assert verdict.wrong == wrong
    assert verdict.error_ratio == pytest.approx(abs(share), rel=0.02)
    assert verdict.max_abs_error == pytest.approx(abs(share) * tolerance, rel=0.02, abs=0)


@pytest.mark.parametrize(
    ("precision", "params", "relative"),
    [
        ("fp64", {}, 1e-12),
        ("fp32", {}, 1e-5 + 1e-3 * 0.2 / 250**0.5),
        ("fp32", {"steps": 1000, "volatility": 1, "expiry": 4}, 1e-5 * 2 * 2 + 1e-3 * 0.004**0.5),
    ],
)
def test_a_payoffs_tolerance_is_as_documented(precision, params, relative):
    case = problem("monte-carlo", precision, **params)
    tolerance = case.benchmark.tolerances(case, {}, {"payoff": np.array([5.0])})["payoff"][0]
    assert tolerance == pytest.approx(relative * 75, rel=1e-6, abs=0)


def test_a_failure_shows_the_inputs_the_value_and_the_expected_value():
    verdict = validate_chunk(problem("black-scholes", size=1), 900, OPTION, {"price": np.array([5.2])}, "auto")
    for part in ("item 900", "type call, spot 42.0, strike 40.0", "price is 5.2", "expected 5.0975477177"):
        assert part in verdict.failure


@pytest.mark.parametrize("name", ["black-scholes", "monte-carlo", "greeks"])
def test_a_default_size_with_a_quick_reference_is_checked_in_full(name):
    size = BENCHMARKS[name].default_size
    assert sample_of(problem(name, size=size), 0, size, "auto") is None


def test_a_sample_is_seeded_and_holds_both_ends_of_its_chunk():
    case = problem("monte-carlo", size=10**9)
    sample = sample_of(case, 5 * 10**8, 10**6, "auto")
    assert (sample[0], sample[-1]) == (0, 10**6 - 1)
    assert len(set(sample)) == len(sample) < 10**4
    np.testing.assert_array_equal(sample, sample_of(case, 5 * 10**8, 10**6, "auto"))
    assert sample_of(case, 0, 10**6, "full") is None


def estimate_of(values, **params):
    case = problem("monte-carlo", "fp64", len(values), **params)
    tally = estimate.Tally(case)
    for part in np.array_split(values, 3):
        tally.add(np.array([[len(part), 1.0, (part - 1).sum(), np.linalg.norm(part - 1)]]), part)
    return tally.finish(case.benchmark.estimator)


@pytest.mark.parametrize(("standard_errors", "fails"), [(5.9, False), (6.1, True), (-6.1, True)])
def test_the_estimate_must_be_within_six_standard_errors_of_the_closed_form(standard_errors, fails):
    values = DEFAULT_MONTE_CARLO_PRICE + np.tile([-4.0, 4.0], 20_000) + standard_errors * 0.02
    result = estimate_of(values)
    assert result.moments.standard_error == pytest.approx(0.02, rel=1e-4)
    assert (result.first_failure is not None) == fails
    assert not fails or "closed form" in str(result.first_failure)


@pytest.mark.parametrize(("params", "why"), [({"volatility": 1.5}, "volatility"), ({"strike": 20}, "expected to pay")])
def test_the_closed_form_is_left_out_where_it_is_unsound(params, why):
    result = estimate_of(np.tile([0.0, 100.0], 20_000), **params)
    assert result.first_failure is None
    assert why in result.record["closed_form_left_out"]
