"""The tolerances alone pass right answers over all that a book may hold, and fail kernels that do less."""

import functools

import numpy as np
import pytest

from finbench.benchmarks import options
from finbench.benchmarks.bonds import OUTCOMES
from finbench.engine.validation import widened
from finbench.reference.black_scholes import price
from finbench.reference.implied_vol import price_range
from known_values import CALL, PUT
from strategies import extreme_options, extreme_repos
from support import columns_of, edited_case, launch, problem, reference, validate_chunk, validated

CLOSE = "(FP64 ? REAL(1e-9) : REAL(1e-4))"
# These are the first of the default size's items, so a shortcut that shows in them shows there too.
TREES, ITEMS = 32, 2000
LESS_WORK = {
    "one Halley step fewer": ("implied-vol", "(FP64 ? 3 : 2)", "(FP64 ? 2 : 1)"),
    "one Newton step fewer": ("bonds", "was_close && fabs(residual)", "fabs(residual)"),
    "a looser stopping rule": ("bonds", CLOSE, "(FP64 ? REAL(1e-6) : REAL(1e-2))"),
    "coupons that aren't discounted": ("repo", " * reciprocal(1 + repo_rate[i] * years_act_360(start, p.end))", ""),
}
LESS_PRECISION = {
    "a discount factor in fp32": ("repo", "reciprocal(growth)", "(float)reciprocal(growth)"),
    **{
        f"a shorter exponential in {name}": (name, "2.5106262550879078e-08}", "0}")
        for name in ("black-scholes", "monte-carlo")
    },
}


def verdict_on_edit(device, precision, name, old, new):
    if precision not in device.precisions:
        pytest.skip(f"{device.name} has no {precision}")
    case = problem(name, precision, ITEMS)
    with edited_case(device, case, (old, new)).executor().load(0, case.size, None) as chunk:
        chunk.round_trip()
        return validate_chunk(case, 0, chunk.inputs, chunk.outputs, "full")


def assert_wrong_numbers(verdict):
    """An infinite ratio would mean that the edit broke the kernel, and say nothing of the tolerance."""
    assert verdict.wrong
    assert np.isfinite(verdict.error_ratio)


@pytest.mark.parametrize("edit", LESS_WORK)
def test_a_kernel_that_does_less_fails(text_device, precision, edit):
    assert_wrong_numbers(verdict_on_edit(text_device, precision, *LESS_WORK[edit]))


@pytest.mark.parametrize("edit", LESS_PRECISION)
def test_an_fp64_kernel_with_fewer_digits_fails(text_device, edit):
    assert_wrong_numbers(verdict_on_edit(text_device, "fp64", *LESS_PRECISION[edit]))


@pytest.mark.parametrize("steps", [256, 1024, 2047])
def test_a_tree_with_fewer_steps_fails(device, precision, steps):
    inputs, outputs = launch(device, problem("binomial", precision, TREES, steps=steps))
    assert_wrong_numbers(validate_chunk(problem("binomial", precision, TREES, steps=2048), 0, inputs, outputs, "full"))


def test_the_closed_form_fails_as_a_european_tree(precision):
    case = problem("binomial", precision, TREES, exercise="european")
    book = case.benchmark.generate(case, 0, case.size)
    inputs = {column.name: book[column.name].astype(column.dtype(precision)) for column in case.benchmark.inputs}
    prices = price(**options.terms(widened(inputs)))
    assert_wrong_numbers(validate_chunk(case, 0, inputs, {"price": prices.astype(case.real)}, "full"))


@pytest.mark.parametrize("exercise", ["american", "european"])
@pytest.mark.parametrize(("steps", "count"), [(9, 10_000), (131, 1000)])
def test_trees_pass_over_the_whole_range(device, precision, steps, count, exercise):
    validated(device, "binomial", precision, extreme_options(count), steps=steps, exercise=exercise)


def test_greeks_pass_over_the_whole_range(device, precision):
    validated(device, "greeks", precision, extreme_options(50_000))


def test_greeks_pass_where_the_drift_cancels_a_remote_strike(device, precision):
    expiry = np.linspace(30, 46, 2000)
    book = [(PUT, 1e-9 * np.exp(0.99 * years), 1e-9, years, -0.21, 0.78, 0.003) for years in expiry]
    validated(device, "greeks", precision, book)


def test_implied_volatilities_pass_at_both_ends_of_every_price_range(device, precision):
    book, draw = extreme_options(30_000), np.random.default_rng(0)
    contract = dict(zip(("spot", "strike", "expiry", "rate", "dividend"), book[:, 1:6].T, strict=True))
    rounding = np.finfo(problem("implied-vol", precision).real).eps * options.scale(contract)
    starts = draw.integers(0, 3, len(book)).choose([*price_range(*book[:, :6].T), price(*book.T)])
    book[:, 6] = np.clip(starts + rounding * draw.normal(0, 10, len(book)), 0, 1e12)
    assert set(validated(device, "implied-vol", precision, book)["outcome"]) == {0, 1, 2, 3}


def test_a_price_range_of_a_few_roundings_passes(device):
    book = [(CALL, 1e-9, 1e6, 1, 0, 0, quote) for quote in np.linspace(0, 2e-9, 200)]
    validated(device, "implied-vol", "fp64", book)


def test_ok_passes_where_a_price_range_is_barely_wider_than_the_threshold():
    # The threshold is 8.9e-10 and the maximum 1e-9, so a rounding could make this price `ok`.
    inputs = columns_of("implied-vol", [(CALL, 1e-9, 1e6, 1, 0, 0, 8.5e-10)])
    outputs = {"implied_volatility": np.array([9.5]), "outcome": np.zeros(1, np.uint8)}
    assert validate_chunk(problem("implied-vol", "fp64", 1), 0, inputs, outputs, "full").failure is None


@functools.cache
def repos():
    return extreme_repos(5000)


@pytest.mark.slow
def test_repos_and_their_bonds_pass_over_the_whole_range(device, precision):
    validated(device, "repo", precision, repos())
    validated(device, "bonds", precision, [row[:7] for row in repos()])


@pytest.mark.slow
def test_a_repo_passes_where_a_large_price_and_strike_cancel(device, precision):
    bond = ("2020-01-15", "2045-01-15", "2025-01-15", 0.05, 10_000, 2, 0)
    book = [(*bond, "2025-01-16", rate, 10_000) for rate in np.linspace(-0.01, 0.01, 500)]
    validated(device, "repo", precision, book)


@pytest.mark.slow
def test_a_repo_passes_where_the_income_cancels_the_price(device, precision):
    prices = np.linspace(9.7, 9.9, 500)
    book = [("2020-01-15", "2045-01-15", "2025-01-15", 0.1, p, 12, 1, "2026-01-20", 0.04, 50) for p in prices]
    assert np.abs(validated(device, "repo", precision, book)["implied_repo"]).max() > 1e4


@pytest.mark.slow
def test_a_bond_passes_where_nearly_all_its_value_is_due_at_once(device, precision):
    # Under 30/360, no time passes from 30 July to 31 July.
    book = [("2020-01-31", "2026-07-31", "2025-07-30", 0.9, p, 1, 0) for p in np.geomspace(0.01, 1, 500)]
    validated(device, "bonds", precision, book)


@pytest.mark.parametrize(("clean_price", "wrong"), [(70, 0), (99, 1)])
def test_not_converged_passes_only_for_a_yield_that_is_too_large(clean_price, wrong):
    # A day from maturity, 70 yields 5e56 and 99 yields 39.
    book = [("2024-01-15", "2025-01-15", "2025-01-14", 0, clean_price, 1, 1)]
    assert OUTCOMES[reference("bonds", book)["outcome"][0]] == "ok"
    outputs = dict.fromkeys(("yield", "dirty_price", "model_clean_price"), np.array([np.nan], np.float32))
    outputs |= {"accrued": np.zeros(1, np.float32), "outcome": np.array([OUTCOMES.index("not-converged")], np.uint8)}
    assert validate_chunk(problem("bonds", "fp32", 1), 0, columns_of("bonds", book), outputs, "full").wrong == wrong
