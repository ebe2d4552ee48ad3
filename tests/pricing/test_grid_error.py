"""`price` bounds the error of its default grid. The right values are from QuantLib or closed forms."""

import dataclasses
from pathlib import Path

import numpy as np
import pytest

import finbench
from finbench.errors import InputError, ValidationError
from finbench.jobs.price import job
from finbench.jobs.price.refining import refine
from finbench.spec import Refinement, Shortfall
from grid_survey import survey
from known_values import OPTION_COLUMNS
from support import BENCHMARKS, cli, problem, reference, rows_of

GRID, TREE = "finite-difference", "binomial"
NARROW = {
    ("call", 1.1, 1.1, 1.9e-6, 0.04, 0.02, 0.06): 3.631e-5,
    ("call", 1.1, 1.1, 1.9e-5, 0.04, 0.02, 0.06): 1.150e-4,
    ("call", 5000, 5000, 1.9e-6, 0.04, 0, 0.1): 0.27514,
    ("call", 96, 96, 0.00274, 0.04, 0.04, 0.002): 0.004009,
    ("call", 3.6725, 3.6725, 0.00274, 0.04, 0.04, 0.001): 7.67e-5,
}
ORDINARY, HIGH_RATE = ("put", 36, 40, 1, 0.06, 0, 0.2), ("put", 100, 100, 5, 0.15, 0, 0.03)
# Its value is within 1e-5 of the strike, which is the gap between the nodes of the finest grid.
TOO_NARROW = ("put", 100, 100, 1, 0.05, 0, 0.0005)
# Its deviation is 9.5, its strike is far off, and a grid reaches 16 each way.
TOO_WIDE = ("call", 1, 1e9, 10, 0.02, 1e-5, 3)


def price(name, *rows, **settings):
    inputs = {column: np.array(values) for column, values in zip(OPTION_COLUMNS, zip(*rows, strict=True), strict=True)}
    return finbench.price(name, **inputs, backend="numba", **settings)


@pytest.mark.parametrize("name", [GRID, TREE])
def test_options_with_a_tiny_deviation_or_a_high_rate_have_their_true_values(name):
    got = price(name, *NARROW, HIGH_RATE, ("put", 100, 120, 10, 0.1, 0, 0.2))
    assert got["price"] == pytest.approx([*NARROW.values(), 0.1102, 20], rel=5e-3)
    if name == GRID:
        assert got["delta"][-2:].tolist() == [pytest.approx(-0.3673, abs=0.01), -1]


@pytest.mark.slow
@pytest.mark.parametrize("name", [GRID, TREE])
def test_a_put_whose_drift_is_twenty_deviations_has_its_true_value(name):
    got = price(name, ("put", 100, 100, 0.5, 0.05, 0.02, 0.001))
    assert got["price"][0] == pytest.approx(0.000613, abs=1e-4 * 100 * 0.001 * 0.5**0.5)


def test_delta_is_refined_where_two_grids_agree_that_a_held_put_is_exercised():
    row = ("put", 5, 5.5, 651 / 365, 0.0769, 0.011, 0.1249)
    assert [reference(GRID, [(1, *row[1:])], nodes=nodes)["delta"][0] for nodes in (128, 256)] == [-1, -1]
    assert price(GRID, row)["delta"][0] == pytest.approx(-0.9752, abs=0.01)


@pytest.mark.slow
def test_a_gamma_that_rings_on_the_default_grid_is_refined():
    row = ("call", 73.136, 78.01, 23.587, 1.7737, 0.034971, 5.2105)
    settings = {"unit": dict.fromkeys(("rate", "volatility"), "decimal") | {"expiry": "years"}}
    assert price(GRID, row, params={"nodes": 256}, **settings)["gamma"][0] < -1e-4
    assert price(GRID, row, **settings)["gamma"][0] == pytest.approx(3.07e-5, rel=0.2)


def test_only_the_rows_that_need_it_leave_the_default_grid_and_a_grid_that_is_set_is_used_as_given():
    rows = ORDINARY, HIGH_RATE, TOO_NARROW
    given = price(GRID, *rows, params={"Nodes": 256})["price"]
    assert given == pytest.approx(reference(GRID, [(1, *row[1:]) for row in rows])["price"], abs=1e-9)
    refined = price(GRID, *rows[:2], params={"exercise": "american"})["price"]
    assert (refined[0], refined[1] > 1.1 * given[1]) == (given[0], True)


def test_a_row_whose_error_has_no_bound_is_a_bad_row():
    with pytest.raises(InputError, match=r"(?s)1: can't be priced .* further than the grid reaches.*skip_invalid"):
        price(GRID, ORDINARY, TOO_WIDE)
    got = price(GRID, ("put", -1, *ORDINARY[2:]), TOO_WIDE, ORDINARY, skip_invalid=True)
    assert np.isnan([got[name][:2] for name in ("price", "delta", "gamma")]).all()
    assert got["price"][2] == pytest.approx(4.4867, abs=1e-3)
    assert [reason.split(" ")[0] for reason in got["invalid_reason"]] == ["spot", "can't", ""]


def test_a_deviation_that_is_lost_in_fp32_asks_for_fp64():
    row = ("put", 100, 100.00002, 1e-9, 0.05, 0, 0.01)
    with pytest.raises(InputError, match="fp32 has too few digits, so try fp64"):
        price(GRID, row, precision="fp32")
    assert price(GRID, row)["price"][0] == pytest.approx(2.5058e-5, rel=5e-3)


@pytest.mark.slow
def test_the_command_names_the_line_of_a_row_with_no_price_or_leaves_it_empty():
    Path("book.csv").write_text("\n".join(",".join(map(str, row)) for row in (OPTION_COLUMNS, ORDINARY, TOO_NARROW)))
    result = cli(f"price {GRID} book.csv --backend numba --output priced.csv")
    assert (result.returncode, Path("priced.csv").exists()) == (2, False)
    assert "line 3: can't be priced to within 0.5%" in result.words
    assert "the volatility is too low" in result.words
    result = cli(f"price {GRID} book.csv --backend numba --skip-invalid")
    priced, refused = rows_of(result.stdout)
    assert (priced["price"][:5], priced["invalid_reason"]) == ("4.486", "")
    assert (refused["price"], refused["delta"], refused["invalid_reason"][:15]) == ("", "", "can't be priced")
    assert "Priced 1 of 2 rows" in result.words


def test_a_wrong_answer_on_a_finer_grid_fails_and_names_its_row(monkeypatch):
    def wrong_when_finer(child, problem, *arguments):
        verdict = price_in(child, problem, *arguments)
        return dataclasses.replace(verdict, wrong=1, worst_item=0) if problem.params["nodes"] > 256 else verdict

    price_in = job.price_in
    monkeypatch.setattr(job, "price_in", wrong_when_finer)
    with pytest.raises(ValidationError, match=r"1 of 1 checked is wrong. The worst is \w+ 2"):
        price(GRID, ORDINARY, ORDINARY, HIGH_RATE)


def test_each_row_goes_only_as_far_as_it_needs_and_is_compared_with_its_last_grid():
    def shortfalls(case, inputs, answers, coarser):
        assert (answers["price"] == 2 * coarser["price"]).all()
        return [
            Shortfall(inputs["needs"] < 0, "never", True),
            Shortfall(inputs["needs"] > case.params["steps"], "more"),
        ]

    def price_on(grid, rows):
        asked.append((grid["steps"], rows.tolist()))
        return {"price": np.full(len(rows), float(grid["steps"]))}

    asked, outputs = [], {"price": np.full(5, 2.0)}
    grids = Refinement(coarser={"steps": 1}, finer=({"steps": 4}, {"steps": 8}), shortfalls=shortfalls, promise="well")
    reasons = refine(problem(TREE, steps=2), grids, {"needs": np.array([8, 2, -1, 9, 3])}, outputs, price_on)
    assert asked == [(1, [0, 1, 2, 3, 4]), (4, [0, 3, 4]), (8, [0, 3])]
    assert reasons == {2: "can't be priced well: never", 3: "can't be priced well: more"}
    assert outputs["price"][[0, 1, 4]].tolist() == [8, 2, 4]


def test_a_refinement_must_set_the_benchmarks_own_parameters():
    tree = BENCHMARKS[TREE]
    with pytest.raises(InputError, match="its refinement sets nodes"):
        dataclasses.replace(tree, refinement=dataclasses.replace(tree.refinement, coarser={"nodes": 8}))


@pytest.mark.slow
@pytest.mark.parametrize("exercise", ["american", "european"])
@pytest.mark.parametrize("name", [GRID, TREE])
def test_over_the_whole_range_every_row_with_a_price_is_as_near_as_is_promised(name, exercise):
    found = survey(name, "fp32" if exercise == "european" else "fp64", exercise, 90, 3)
    assert found.wrong == 0
    assert found.refused + found.unconfirmed < 10
    assert survey(name, "fp64", exercise, 90, 3, steps=BENCHMARKS[name].defaults["steps"]).wrong > 0
