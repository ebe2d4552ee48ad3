"""Validation can fail: each of these kernels is wrong in one small way."""

import pytest

from finbench.harness import sampling, validation
from finbench.harness.case import Case
from finbench.harness.measure import measure
from finbench.harness.rows import make_row
from support import edited, problem

STORE = "price[i] = option_price("
DRAWS = "item_position(i), steps);"
WRONG = {
    "d1 and d2 swapped": (
        "black-scholes",
        [("density, side * d1)", "density, side*d2)"), ("density, side * d2)", "density, side*d1)")],
        "price is",
    ),
    "one element unwritten": ("black-scholes", [(STORE, f"if (i != 12345) {STORE}")], "item 12,345 (type"),
    "a NaN": ("black-scholes", [(STORE, "price[i] = i == 7 ? sqrt(-spot[i]) : option_price(")], "price is nan"),
    "a part in 100,000": ("black-scholes", [(STORE, "price[i] = 1.00001f * option_price(")], "price is"),
    "a hair below zero": ("black-scholes", [(STORE, "price[i] = -1e-20f + option_price(")], "never negative"),
    "249 steps for 250": ("monte-carlo", [(DRAWS, "item_position(i), steps - 1);")], "payoff is"),
    "nine rounds of Philox": ("monte-carlo", [("round < 10", "round < 9")], "payoff is"),
    "padding in the mean": ("monte-carlo", [("moments(payoffs, count,", "moments(payoffs, count + 1,")], "count in"),
    "a biased mean": ("monte-carlo", [("mine[1] = centre;", "mine[1] = centre * 1.0001f;")], "mean of its own"),
    "a low standard error": (
        "monte-carlo",
        [("sqrt(sum_of_squares)", "0.999f * sqrt(sum_of_squares)")],
        "standard error",
    ),
    "no reduction": ("monte-carlo", [("store_moments(payoffs,", "if (!steps) store_moments(payoffs,")], "count in"),
}


@pytest.fixture(autouse=True)
def _few_samples(monkeypatch):
    monkeypatch.setattr(sampling, "BUDGET_S", 0)


def row_for(device, name, replacements):
    case = Case(problem(name, size=20_001), device, edited_text=edited(name, device.backend, *replacements))
    return make_row("run", "", case, measure(case))


@pytest.mark.parametrize("name", ["black-scholes", "monte-carlo"])
def test_the_unedited_text_passes(text_device, name):
    assert row_for(text_device, name, []).status == "passed"


@pytest.mark.parametrize("fault", WRONG)
def test_a_wrong_kernel_fails_and_has_no_time(text_device, fault):
    name, replacements, message = WRONG[fault]
    row = row_for(text_device, name, replacements)
    assert row.status == "failed"
    assert message in row.reason
    assert row.error_ratio > 1
    assert (row.throughput, row.kernel_median_s, row.estimate, row.samples_s) == (None, None, None, ())


def test_a_sampled_check_still_finds_one_unwritten_element(text_device, monkeypatch):
    monkeypatch.setattr(validation, "REFERENCE_BUDGET_S", 1e-5)
    row = row_for(text_device, *WRONG["one element unwritten"][:2])
    assert row.checked < 200
    assert "item 12,345" in row.reason
    assert "never written" in row.reason


def test_a_kernel_that_reuses_an_earlier_launchs_answer_fails(text_device):
    # This one writes only where the output isn't poison, so it would pass if samples didn't poison it.
    row = row_for(text_device, "black-scholes", [(STORE, f"if (price[i] == price[i]) {STORE}")])
    assert "never written" in row.reason
