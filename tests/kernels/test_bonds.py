import numpy as np
import pytest

from finbench.benchmarks.bonds import OUTCOMES
from known_values import BOND_WITH_NO_YIELD, PRICED_BONDS, REPO, REPO_VALUES
from oracles import quantlib_repo
from strategies import awkward_repos
from support import columns_of, launch, problem, validated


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


def test_the_kernel_itself_agrees_with_quantlib(device):
    rows = awkward_repos(300, seed=2)
    got = validated(device, "repo", "fp64", rows)
    for index, row in enumerate(rows):
        expected = quantlib_repo(*row)
        assert {name: got[name][index] for name in expected} == pytest.approx(expected, abs=1e-9), row


def test_distressed_and_century_bonds_converge(device):
    ends = ("2025-04-17", "2026-02-28", "2055-08-31", "2125-01-15")
    terms = [(c, p, f, d) for c in (0, 0.3) for p in (0.5, 20, 100, 400) for f in (1, 12) for d in (0, 1)]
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
