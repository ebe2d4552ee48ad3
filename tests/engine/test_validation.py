import numpy as np
import pytest

from finbench.engine import estimates
from finbench.engine.references import References, Sample
from finbench.engine.validation import validate
from known_values import DEFAULT_MONTE_CARLO_PRICE, OPTION_COLUMNS
from support import BENCHMARKS, problem, validate_chunk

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
        ("fp64", {}, 4e-14),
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
    assert Sample.of(problem(name, size=size), "auto").count == size


@pytest.mark.parametrize("size", [500_000, 10**12])
def test_a_sample_is_seeded_spread_evenly_and_holds_both_ends(size):
    sample = Sample.of(problem("monte-carlo", size=size), "auto")
    indices = sample.indices(0, sample.count)
    assert (*indices[:2], *indices[-2:]) == (0, 1, size - 2, size - 1)
    assert 0 < np.diff(indices).min() <= np.diff(indices).max() < 2 * size / sample.count + 2
    np.testing.assert_array_equal(sample.indices(1000, 1050), indices[1000:1050])
    assert sample.count_below(size // 3) == (indices < size // 3).sum()
    assert (Sample.of(problem("monte-carlo", size=size, seed=1), "auto").indices(0, sample.count) != indices).any()
    assert Sample.of(problem("monte-carlo", size=size), "full").count == size


@pytest.mark.parametrize(("size", "count"), [(10, 3), (1000, 999), (10_001, 2000), (30_011, 17)])
def test_a_sample_counts_its_items_below_any_index(size, count):
    sample, every = Sample(size, count, 5), np.arange(0, size + 1, 1 + size // 5000)
    expected = np.searchsorted(sample.indices(0, count), every)
    assert [sample.count_below(index) for index in every] == expected.tolist()


def closed_form_check(values, **params):
    case = problem("monte-carlo", "fp64", len(values), **params)
    tiles = [[[[len(part), 1.0, (part - 1).sum(), np.linalg.norm(part - 1)]]] for part in np.array_split(values, 3)]
    parts = [estimates.Reductions({"payoff": estimates.from_tiles(np.array(tile))}, {}) for tile in tiles]
    found = estimates.estimates_from(case, parts)
    return found["price"], *estimates.closed_form_checks(case, found)


@pytest.mark.parametrize(("standard_errors", "fails"), [(5.9, False), (6.1, True), (-6.1, True)])
def test_the_estimate_must_be_within_six_standard_errors_of_the_closed_form(standard_errors, fails):
    estimate, check = closed_form_check(
        DEFAULT_MONTE_CARLO_PRICE + np.tile([-4.0, 4.0], 20_000) + standard_errors * 0.02
    )
    assert estimate.standard_error == pytest.approx(0.02, rel=1e-4)
    assert (check.error_ratio > 1, "closed form" in str(check)) == (fails, True)


@pytest.mark.parametrize(("params", "why"), [({"volatility": 1.5}, "volatility"), ({"strike": 20}, "expected to pay")])
def test_the_closed_form_is_left_out_where_it_is_unsound(params, why):
    assert why in closed_form_check(np.tile([0.0, 100.0], 20_000), **params)[1]


@pytest.mark.parametrize("bad", [np.nan, np.inf, -1e-300])
@pytest.mark.parametrize("near", [1000, 300_000, 599_000])
def test_a_price_that_cannot_be_right_is_found_wherever_it_is_outside_the_sample(bad, near):
    case = problem("black-scholes", "fp64", 600_000)
    inputs = {name: values.repeat(case.size) for name, values in OPTION.items()}
    prices, references = np.full(case.size, 5.097547717726159), References(case, "auto", most=100)
    assert not validate(case, 0, inputs, {"price": prices}, references).failure
    at = np.setdiff1d([near, near + 1], references.sample.indices(0, 100))[0]
    prices[at] = bad
    verdict = validate(case, 0, inputs, {"price": prices}, references)
    assert (verdict.wrong, verdict.worst_item) == (1, at)
