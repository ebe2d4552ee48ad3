"""Files in the shapes that vendors and desks use. The right values are QuantLib 1.44's or mpmath's."""

import warnings
from pathlib import Path

import pytest
from pyarrow import csv

import finbench
from support import cli, saved_details

VENDORS = Path(__file__).with_name("vendors")
JUNE = {"valuation_date": "2025-06-17", "spot": 100, "rate": 0.04}
HOLDINGS = {"settlement": "2026-08-20", "day_count": "act/act", "frequency": 2, "skip_invalid": True}
THOUSANDTHS = {"unit": {"strike": "thousandths"}}
NAN = float("nan")
PRICED = [
    ("fx", "black-scholes", {}, {"price": [0.017458, 8.648707, 0.029099]}),
    ("dated-date", "bonds", {"frequency": 2}, {"accrued": [0.659341, 0.034185], "yield": [0.04572600, 0.04160771]}),
    ("time-of-day", "black-scholes", {"valuation_date": "2020-06-08T00:00:00Z"}, {"price": [215.617428, 73.775217]}),
    (
        "final-period",
        "bonds",
        {"params": {"final_period": "simple"}},
        {"yield": [0.0795, -0.67428579, 372.01725555, 0.07747834]},
    ),
    ("strikes-in-thousandths", "black-scholes", THOUSANDTHS, {"price": [119.863898, 70.195068]}),
    (
        "strikes-in-thousandths",
        "black-scholes",
        THOUSANDTHS | {"valuation_date": "2023-06-01"},
        {"price": [119.863898, 70.195068]},
    ),
    ("chain", "black-scholes", JUNE, {"price": [2.530424, 0.691591]}),
    (
        "thirty-seconds",
        "bonds",
        {"frequency": 2},
        {"yield": [0.04064018, 0.04062005, 0.04063012, 0.04064018, 0.04314726]},
    ),
    (
        "day-counts",
        "bonds",
        {},
        {
            "yield": [0.04405033, 0.04404660, 0.04404477, 0.04398894, 0.04006601],
            "accrued": [1.5, 1.511111, 1.512329, 1.533333, 0],
        },
    ),
    ("two-digit-years", "bonds", {"frequency": 2}, {"yield": [0.04379940, 0.04300507]}),
    ("dirty-price", "bonds", {"unit": {"coupon": "percent"}}, {"yield": [0.02859997], "dirty_price": [101.6214]}),
    ("holdings", "bonds", HOLDINGS, {"yield": [0.05205532, NAN], "accrued": [1.252038, NAN]}),
    ("holdings", "bonds", HOLDINGS | {"column": {"dated_date": ""}}, {"yield": [0.05205532, NAN]}),
]


def assert_right(got, expected):
    for name, values in expected.items():
        assert got[name].tolist() == pytest.approx(values, abs=6e-9 if name == "yield" else 6e-7, nan_ok=True)


@pytest.mark.parametrize(("file", "name", "how", "expected"), PRICED)
def test_a_file_and_its_table_give_the_right_values_and_the_same_notes(file, name, how, expected):
    got = finbench.price(name, VENDORS / f"{file}.csv", backend="numpy", **how)
    assert_right(got, expected)
    if file != "holdings":
        table = csv.read_csv(VENDORS / f"{file}.csv")
        in_memory = finbench.price(name, table, backend="numpy", **how)
        assert_right(in_memory, expected)
        assert (in_memory.headers, in_memory.left, in_memory.notes) == (got.headers, got.left, got.notes)


@pytest.mark.parametrize(
    ("file", "name", "how", "expected"), [row for row in PRICED if row[0] in ("day-counts", "final-period")]
)
def test_each_device_has_the_conventions(device, file, name, how, expected):
    assert_right(finbench.price(name, VENDORS / f"{file}.csv", device=device.id, **how), expected)


@pytest.mark.parametrize(
    ("file", "name", "named", "lines"),
    [
        ("exercise-style", "binomial", "exercise_style", [3]),
        ("exercise-style", "finite-difference", "exercise_style", [3]),
        ("exercise-style", "implied-vol", "exercise_style", [2]),
        ("exercise-style", "greeks", "exercise_style", [2]),
        ("ex-dividend", "bonds", "ex_dividend_date", [2, 3, 4]),
        ("cash-dividend", "black-scholes", "not cash", []),
        ("strikes-in-thousandths", "black-scholes", "'thousandths'", []),
        ("chain", "black-scholes", "no column for spot, rate", []),
    ],
)
def test_a_refusal_names_the_column_and_just_the_rows_that_it_changes(file, name, named, lines):
    with pytest.raises(finbench.InputError, match=named) as caught:
        finbench.price(name, VENDORS / f"{file}.csv", backend="numpy")
    assert [line for line in range(2, 8) if f"line {line}:" in str(caught.value)] == lines
    assert "lastPrice'}" not in str(caught.value)


@pytest.mark.parametrize(("style", "prices"), [("american", [4.4867, NAN]), ("european", [NAN, 3.8443])])
def test_each_style_is_priced_under_its_own_parameter(style, prices):
    how = {"params": {"exercise": style}, "skip_invalid": True, "backend": "numpy"}
    got = finbench.price("binomial", VENDORS / "exercise-style.csv", **how)["price"]
    assert got.tolist() == pytest.approx(prices, abs=4e-4, nan_ok=True)


def test_a_compounded_final_period_is_announced():
    with pytest.warns(finbench.ReadingWarning) as caught:
        got = finbench.price("bonds", VENDORS / "final-period.csv", backend="numpy")
    assert "params={'final_period': 'simple'}" in str(caught[-1].message)
    assert got["yield"][2] == pytest.approx(1.86e32, rel=1e-3)


def test_a_dataframe_is_warned_of_what_its_file_is():
    def said(table):
        with pytest.warns(finbench.ReadingWarning) as caught:
            finbench.price("black-scholes", table, backend="numpy")
        return [str(warning.message).split(": ", 1)[1] for warning in caught]

    of_frame = said(pytest.importorskip("pandas").read_csv(VENDORS / "fx.csv"))
    assert of_frame == said(VENDORS / "fx.csv")
    assert of_frame == ["Read rate from 'rd', dividend from 'rf', volatility from 'vol'. Left unread: 'pair'."]


def test_keywords_and_a_table_of_just_the_inputs_draw_no_warning():
    terms = {"type": ["call"], "spot": [1], "strike": [1], "expiry": [1], "rate": [0], "volatility": [0.2]}
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert finbench.price("black-scholes", terms, backend="numpy").headers == {name: name for name in terms}
        assert finbench.price("black-scholes", **terms | {"strike": 99, "expiry": 30}, backend="numpy").headers == {}


def test_the_commands_take_values_and_say_what_they_read():
    flags = "--value spot=100 --value rate=4% --valuation-date 2025-06-17 --backend numpy"
    priced = cli(f"price black-scholes {VENDORS / 'chain.csv'} {flags}")
    assert priced.stdout.splitlines()[1].rpartition(",")[2].startswith("2.530424")
    timed = cli(f"run black-scholes --input {VENDORS / 'chain.csv'} {flags} --encoding utf-8")
    assert [case["status"] for case in saved_details()] == ["passed"]
    for words in (priced.words, timed.words):
        assert "volatility from 'impliedVolatility'." in words
        assert "Left unread: 'lastTradeDate', 'lastPrice'" in words
