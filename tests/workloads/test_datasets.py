import itertools

import numpy as np
import pytest

from finbench.benchmarks import options
from finbench.harness.measure import input_hash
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
