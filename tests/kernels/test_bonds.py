import numpy as np
import pytest

from finbench.benchmarks.bond_books import as_bonds, as_dates
from finbench.benchmarks.bonds import OUTCOMES
from finbench.reference.bonds import coupons_after, flows_after
from known_values import BOND_WITH_NO_YIELD, PRICED_BONDS, REPO, REPO_VALUES
from oracles import quantlib_repo, quantlib_simple_yield
from strategies import awkward_repos, extreme_repos
from support import columns_of, edited_case, launch, problem, validated


def test_published_values(device):
    bonds, yields, accrued = zip(*PRICED_BONDS, strict=True)
    got = validated(device, "bonds", "fp64", bonds)
    assert (*got["yield"], *got["accrued"]) == pytest.approx(yields + accrued, abs=1e-12)
    got = validated(device, "repo", "fp64", [REPO])
    assert {name: got[name][0] for name in REPO_VALUES} == pytest.approx(REPO_VALUES, abs=1e-11)


def test_awkward_schedules_pass(device, precision):
    rows = awkward_repos(6000, seed=1)
    validated(device, "repo", precision, rows)
    validated(device, "bonds", precision, [row[:7] for row in rows])


@pytest.mark.slow
@pytest.mark.parametrize("name", ["bonds", "repo"])
@pytest.mark.parametrize("cut_short", ["some", "all", "the last"])
def test_gathering_the_bonds_that_february_cuts_short_changes_no_bit(text_device, name, cut_short):
    case = problem(name, "fp32", 4096 + 130)
    inputs = dict(case.inputs(0, case.size))
    chosen = {"some": slice(0), "all": slice(None), "the last": slice(-1, None)}[cut_short]
    if cut_short != "some":
        inputs["day_count"][:] = 1
    inputs["maturity"][chosen], inputs["day_count"][chosen] = np.datetime64("2060-08-31").astype(int), 0
    outputs = []
    for fewest in (1, 300_000):
        edit = ("FEWEST_TO_GATHER 300000", f"FEWEST_TO_GATHER {fewest}")
        with edited_case(text_device, case, edit).executor().load(0, case.size, inputs) as chunk:
            chunk.round_trip()
            assert chunk.verify().failure is None
            outputs.append({key: values.tobytes() for key, values in chunk.outputs.items()})
    assert outputs[0] == outputs[1]


def test_the_kernel_itself_agrees_with_quantlib(device):
    rows = awkward_repos(300, seed=2)
    got = validated(device, "repo", "fp64", rows)
    for index, row in enumerate(rows):
        expected = quantlib_repo(*row)
        assert {name: got[name][index] for name in expected} == pytest.approx(expected, abs=1e-9), row


def test_a_simple_final_period_agrees_with_quantlib_and_changes_no_other_bond(device):
    rows = [row[:7] for row in awkward_repos(600, seed=3)]
    simple = validated(device, "bonds", "fp64", rows, final_period="simple")["yield"]
    compounded = validated(device, "bonds", "fp64", rows)["yield"]
    book = columns_of("bonds", rows)
    is_final = coupons_after(as_bonds(book), as_dates(book["settlement"])) == 1
    assert 100 < is_final.sum() < 500
    assert simple[~is_final] == pytest.approx(compounded[~is_final], abs=1e-13)
    expected = [quantlib_simple_yield(*rows[index]) for index in np.flatnonzero(is_final)]
    assert simple[is_final] == pytest.approx(expected, abs=1e-9)


def test_a_simple_final_period_passes_over_the_whole_range(device, precision):
    validated(device, "repo", precision, extreme_repos(3000), final_period="simple")


@pytest.mark.parametrize("day_count", range(6))
def test_yields_near_zero_pass_where_the_coupons_series_is_flat(device, precision, day_count):
    bond = ("2020-08-31", "2055-08-31", "2025-08-31", 0.04)
    flows = flows_after(as_bonds(columns_of("bonds", [(*bond, 1, 2, day_count)])), np.array([bond[2]], "datetime64[D]"))
    offsets = np.concatenate([[0], np.geomspace(1e-12, 1e-2, 200), -np.geomspace(1e-12, 1e-2, 200)])
    book = [(*bond, price, 2, day_count) for price in (100 + flows.coupon.sum()) * (1 + offsets)]
    assert np.abs(validated(device, "bonds", precision, book)["yield"]).max() < 5e-4


def test_distressed_and_century_bonds_converge(device):
    ends = ("2025-04-17", "2026-02-28", "2055-08-31", "2125-01-15")
    terms = [(c, p, f, d) for c in (0, 0.3) for p in (0.5, 20, 100, 400) for f in (1, 12) for d in range(6)]
    got = validated(device, "bonds", "fp64", [("2020-01-01", end, "2025-01-14", *t) for end in ends for t in terms])
    assert not got["outcome"].any()


def test_a_bond_with_no_yield_says_so_and_keeps_its_accrued(device, precision):
    got = validated(device, "bonds", precision, [BOND_WITH_NO_YIELD])
    assert (OUTCOMES[got["outcome"][0]], got["accrued"][0]) == ("no-yield", pytest.approx(2.5))
    assert np.isnan([got["yield"], got["dirty_price"], got["model_clean_price"]]).all()


def test_a_solve_that_cannot_end_is_reported_and_never_returned_as_a_yield(device, precision):
    # A day from maturity at a thousandth of par, the yield is past the largest number of either precision.
    bond = ("2024-01-15", "2025-01-15", "2025-01-14", 0, 0.1, 1, 1)
    _, got = launch(device, problem("bonds", precision, 1), columns_of("bonds", [bond]))
    assert OUTCOMES[got["outcome"][0]] == "not-converged"
    assert np.isnan([got["yield"], got["dirty_price"]]).all()
