"""A plugin's own columns are read as its entries and rules say, and owe nothing to the built-in ones of their names."""

import numpy as np
import pytest

from books_read import column, read, refusal
from finbench.spec import Benchmark, Column, Conversion, Entry, Rule, Within
from finbench.spec.entries import RATE
from support import BENCHMARKS

CODE = Column("code", "such as XYZ-100")
FEE = Column("fee", "is added to the spot", entry=Entry(high=10))
TRADES = Benchmark(
    name="trades",
    summary="Trades",
    inputs=(
        Column("side", "buy or sell", labels=("buy", "sell")),
        Column("spot", "a price", entry=Entry(("level",), 1, 1000)),
        Column("strike", "a price", entry=Entry(high=1000, within=Within(CODE, r"^\w+-(\d+)$", r"\1"))),
        Column("rate", "a year", entry=Entry(("funding",), -1, 1, 0.01, RATE)),
    ),
    outputs=(Column("value", "the spot"),),
    reference=lambda problem, indices, inputs: {"value": inputs["spot"]},
    rules=(
        Conversion((FEE, "spot"), "spot", lambda fee, spot: spot + np.nan_to_num(fee), "spot includes the fee."),
        Rule(("strike", "spot"), np.greater, "is over the spot, {spot}"),
    ),
)


@pytest.fixture(autouse=True)
def registered(monkeypatch):
    monkeypatch.setitem(BENCHMARKS, "trades", TRADES)


def test_aliases_labels_units_symbols_and_conversions():
    book = read("Side,Level,code,funding,fee\nSELL,120,XYZ-100,5%,2\nbuy,90,XYZ-80,25bp,\n", "trades")
    values = [column(book, name) for name in ("side", "spot", "strike", "rate")]
    assert values == [[1, 0], [122, 90], [100, 80], [0.05, 0.0025]]
    assert book.remarks == ["spot includes the fee."]


def test_a_missing_column_takes_its_default():
    assert column(read("side,spot,strike\nbuy,90,80\n", "trades"), "rate") == [0.01]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("side,spot,strike\nhold,90,80\n", "side 'hold' isn't buy or sell"),
        ("side,spot,strike\nbuy,2000,80\n", "spot '2000' is outside the range 1 to 1000"),
        ("side,spot,strike\nbuy,90,95\n", "strike '95' is over the spot, '90'"),
        ("side,S,K\nbuy,90,80\n", "has no column for spot, strike"),
    ],
)
def test_refusals(content, message):
    assert message in refusal(content, "trades")
