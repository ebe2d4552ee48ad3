import itertools

import numpy as np
import pytest

from finbench.benchmarks import options
from finbench.jobs.run.input_hash import input_hash
from support import problem


def book(start, count, seed=0, **params):
    return options.generate(problem("black-scholes", seed=seed, **params), start, count)


@pytest.mark.parametrize("dataset", ["market", "financebench"])
def test_an_item_depends_on_its_index_and_not_on_the_cut(dataset):
    whole, part = book(2**33, 500, dataset=dataset), book(2**33 + 123, 77, dataset=dataset)
    for name in whole:
        np.testing.assert_array_equal(whole[name][123:200], part[name])


def test_the_market_book_varies_in_every_input_and_with_the_seed():
    first, other = book(0, 100_000), book(0, 100_000, seed=1)
    for name in first:
        assert np.mean(first[name] != other[name]) > 0.45
    for name in ("spot", "strike", "expiry", "volatility"):
        assert first[name].min() > 0
    assert first["rate"].min() < 0 < first["rate"].max()
    assert abs(np.corrcoef(first["rate"], first["dividend"])[0, 1]) < 0.02


def test_financebench_cycles_through_its_37_options():
    rows = list(zip(*book(0, 74, dataset="financebench").values(), strict=True))
    grid = itertools.product((0, 1), (90, 100, 110), [100], (0.1, 0.5), [0.1], [0.1], (0.15, 0.25, 0.35))
    assert rows[0] == (0, 42, 40, 0.75, 0.04, 0.08, 0.35)
    assert sorted(rows[1:37]) == sorted(grid)
    assert rows[:37] == rows[37:]


def test_inputs_are_the_same_on_every_machine_and_in_every_release():
    assert input_hash(problem("black-scholes", "fp64", 5_000_000)) == "7fab6c9d5a389594"


def test_the_input_hash_follows_all_that_the_inputs_depend_on():
    changes = [{}, {"precision": "fp64"}, {"size": 2000}, {"size": 2001}, {"seed": 1}, {"steps": 3}]
    assert len({input_hash(problem("monte-carlo", **change)) for change in changes}) == len(changes)


@pytest.mark.parametrize("dataset", ["market", "financebench"])
def test_bond_and_repo_dates_are_in_order(dataset):
    bonds, repos = (generated(name, dataset) for name in ("bonds", "repo"))
    assert ((bonds["issue"] <= bonds["settlement"]) & (bonds["settlement"] < bonds["maturity"])).all()
    assert ((repos["issue"] <= repos["settlement"]) & (repos["settlement"] < repos["delivery"])).all()
    assert (repos["delivery"] < repos["maturity"]).all()


def generated(name, dataset):
    case = problem(name, dataset=dataset)
    return case.benchmark.generate(case, 0, 30_000)


def span(days):
    return tuple(str(np.datetime64(int(day), "D")) for day in (days.min(), days.max()))


def test_financebench_dates_span_their_ranges():
    bonds, repos = generated("bonds", "financebench"), generated("repo", "financebench")
    assert span(bonds["issue"]) == ("1998-01-01", "1999-12-28")
    assert span(bonds["maturity"]) == ("2000-01-01", "2001-12-28")
    assert ((bonds["maturity"] - bonds["settlement"] >= 181) | (bonds["settlement"] == bonds["issue"])).all()
    assert span(repos["maturity"]) == ("2001-01-01", "2001-12-28")
    assert span(repos["settlement"]) == ("2000-01-01", "2000-03-28")
    assert span(repos["delivery"]) == ("2000-09-01", "2000-11-28")


def test_the_bond_market_has_every_convention_and_realistic_yields():
    bonds = generated("bonds", "market")
    case = problem("bonds")
    yields = case.benchmark.reference(case, None, bonds)["yield"]
    assert (yields.min(), yields.max()) == pytest.approx((-0.005, 0.12), abs=0.012)
    assert set(zip(bonds["frequency"], bonds["day_count"], strict=True)) == set(
        itertools.product((1, 2, 4, 12), (0, 1))
    )
    assert 29.5 < (bonds["maturity"] - bonds["settlement"]).max() / 365.25 <= 30
