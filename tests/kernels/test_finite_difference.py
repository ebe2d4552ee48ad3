from pathlib import Path

import numpy as np
import pytest

import finbench
from finbench.jobs.run.measure import measure
from strategies import extreme_options, wide_book
from support import ROOT, cli, edited_case, problem, rows_of, saved_rows, validated

NAME = "finite-difference"


def test_the_known_put_and_the_call_that_mirrors_it(device, precision):
    found = validated(device, NAME, precision, [(1, 36, 40, 1, 0.06, 0, 0.2), (0, 40, 36, 1, 0, 0.06, 0.2)])
    assert found["price"] == pytest.approx([4.4867] * 2, abs=1e-3)
    assert (found["delta"][0], found["gamma"][0]) == pytest.approx((-0.697, 0.0867), abs=5e-4)


@pytest.mark.parametrize(
    ("row", "price", "delta"),
    [
        ((1, 36, 40, 0, 0.06, 0, 0.2), 4, -1),
        ((0, 36, 40, 0, 0.06, 0, 0.2), 0, 0),
        ((1, 36, 40, 1, 0.06, 0, 0), 4, -1),
        ((0, 44, 40, 1, 0.06, 0, 0), 44 - 40 * np.exp(-0.06), 1),
        ((0, 44, 40, 1, 0.06, 0, 1e-6), 44 - 40 * np.exp(-0.06), 1),
    ],
)
def test_with_no_time_or_no_volatility_an_option_is_worth_its_best_exercise(device, precision, row, price, delta):
    found = validated(device, NAME, precision, [row])
    assert (found["price"][0], found["delta"][0]) == pytest.approx((price, delta), abs=1e-3)


def test_the_grid_is_as_narrow_as_the_deviation(device, precision):
    rows = [(0, 5000, 5000, 1.9e-6, 0.04, 0, 0.1), (0, 3.6725, 3.6725, 0.00274, 0.04, 0.04, 0.001)]
    assert validated(device, NAME, precision, rows)["price"] == pytest.approx([0.27514, 7.67e-5], rel=5e-3)


def test_with_no_deviation_delta_steps_at_the_strike_and_there_is_no_gamma(device, precision):
    found = validated(device, NAME, precision, [(0, spot, 100, 0, 0.05, 0, 0.2) for spot in (99.999, 100, 100.001)])
    assert found["delta"] == pytest.approx([0, 0.5, 1], abs=1e-4)
    assert not found["gamma"].any()


def test_gamma_does_not_ring_where_steps_are_few_for_the_nodes(device):
    rows = [(1, 75.3, 100, 0.5, 0.05, 0, 0.3), (1, 79.1, 100, 0.25, 0.05, 0, 0.3)]
    assert validated(device, NAME, "fp64", rows, nodes=2048)["gamma"] == pytest.approx([0.0206, 0.0182], abs=1e-4)


def test_an_option_that_is_exercised_beside_the_boundary_has_its_payoffs_greeks(device, precision):
    found = validated(device, NAME, precision, [(1, 100, 120, 10, 0.1, 0, 0.2), (0, 120, 100, 10, 0, 0.1, 0.2)])
    assert found["price"] == pytest.approx([20, 20])
    assert (found["delta"].tolist(), found["gamma"].tolist()) == ([-1, 1], [0, 0])


@pytest.mark.parametrize(
    ("rows", "params"),
    [
        (wide_book(200), {}),
        (extreme_options(1000), {"steps": 30}),
        (extreme_options(1000), {"steps": 1}),
        (extreme_options(100), {"exercise": "european"}),
        (extreme_options(5000), {"steps": 7, "nodes": 9}),
        (wide_book(50), {"steps": 5, "nodes": 2048}),
    ],
    ids=lambda value: str(value) if isinstance(value, dict) else "",
)
def test_any_book_passes_on_any_grid(device, precision, rows, params):
    assert (validated(device, NAME, precision, rows, **params)["price"] >= 0).all()


@pytest.mark.slow
@pytest.mark.parametrize("threads", [1, 2, 16, 64])
def test_any_work_group_can_share_an_option_without_shuffles(text_device, threads):
    edit = ("#define WORK_GROUP_SIZE 32", f"#define WORK_GROUP_SIZE {threads}")
    outcome = measure(edited_case(text_device, problem(NAME, size=21, nodes=70, steps=70), edit))
    assert (outcome.reason, outcome.info.launch_shape["work_group_size"]) == (None, threads)


def test_a_users_book_is_priced_and_timed():
    book = ROOT / "examples/options.csv"
    assert cli(f"price {NAME} --backend numba --output priced.csv", book).returncode == 0
    priced, european = rows_of(Path("priced.csv").read_text()), finbench.price("black-scholes", book, backend="numpy")
    premiums = np.array([float(row["price"]) for row in priced]) - european["price"]
    assert -0.01 < premiums.min() < 0.01 < premiums.max()
    assert {"delta", "gamma"} < priced[0].keys()
    assert cli(f"run {NAME} --backend numba --size 100 --input", book).returncode == 0
    assert [row["status"] for row in saved_rows()] == ["passed"]
