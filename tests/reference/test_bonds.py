import pytest

from finbench.benchmarks.bonds import OUTCOMES
from known_values import BOND_WITH_NO_YIELD, PRICED_BONDS, REPO, REPO_VALUES
from oracles import quantlib_repo
from strategies import awkward_repos
from support import reference


@pytest.mark.parametrize(("bond", "expected_yield", "accrued"), PRICED_BONDS)
def test_published_bonds(bond, expected_yield, accrued):
    got = reference("bonds", [bond])
    assert (got["yield"][0], got["accrued"][0]) == pytest.approx((expected_yield, accrued), abs=1e-12)
    assert got["model_clean_price"][0] == pytest.approx(bond[4], abs=1e-10)


def test_the_published_repo():
    got = reference("repo", [REPO])
    assert {name: got[name][0] for name in REPO_VALUES} == pytest.approx(REPO_VALUES, abs=1e-11)


def test_no_time_left_is_no_yield():
    assert OUTCOMES[reference("bonds", [BOND_WITH_NO_YIELD])["outcome"][0]] == "no-yield"


def test_awkward_bonds_and_repos_agree_with_quantlib():
    rows = awkward_repos(3000)
    got = reference("repo", rows)
    for index, row in enumerate(rows):
        expected = quantlib_repo(*row)
        assert {name: got[name][index] for name in expected} == pytest.approx(expected, abs=1e-9), row
    # The cases that FinanceBench gets wrong are well represented.
    on_settlement = sum(row[0] < row[2] and row[3] > 0 and got["accrued"][n] == 0 for n, row in enumerate(rows))
    on_delivery = ((got["accrued_at_delivery"] == 0) & (got["income"] > 0)).sum()
    assert min(on_settlement, on_delivery) > 100
