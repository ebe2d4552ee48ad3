"""Nothing is assumed that a table's own cells contradict, and tables that contradict nothing are read."""

import dataclasses
import datetime
import decimal
from pathlib import Path

import pyarrow as pa
import pytest
from pyarrow import parquet

import finbench
from books_read import column, read, refusal
from support import BENCHMARKS

OPTION = {"type": "put", "spot": 100, "strike": 100, "expiry": 1, "rate": 0.04, "volatility": 0.2}
BOND = {"maturity": "2035-02-15", "settlement": "2025-11-17", "coupon": "2.5%", "price": 98.5}
BOND |= {"frequency": 1, "day_count": "act/act"}
DATED = {"type": "call", "expiry": "2026-12-18"}
QUOTED = ["2026-01-05", "2026-06-15", "2026-12-14"]


def table(base, **columns):
    """A list gives each row its own cell, and None drops the column."""
    columns = {header: cells for header, cells in (base | columns).items() if cells is not None}
    count = max(len(cells) if isinstance(cells, list) else 1 for cells in columns.values())
    rows = zip(*(cells if isinstance(cells, list) else [cells] * count for cells in columns.values()), strict=True)
    return "".join(",".join(map(str, row)) + "\n" for row in (columns, *rows))


def priced(content, name, output, **how):
    read(content, name, **how)
    return finbench.price(name, "book.csv", backend="numpy", **how.pop("value", {}), **how)[output].tolist()


def test_a_table_of_bonds_must_state_frequency_and_day_count():
    content = table(BOND, frequency=None, day_count=None)
    for how in ({}, {"column": {"frequency": "", "day_count": ""}}):
        assert "--value frequency=VALUE and --value day_count=VALUE" in refusal(content, "bonds", **how)
    stated = {"frequency": 1, "day_count": "act/act"}
    assert priced(content, "bonds", "accrued", value=stated) == pytest.approx([1.8836], abs=5e-5)


@pytest.mark.parametrize(
    ("name", "cells", "unit", "first"),
    [
        ("expiry", [1, 3, 6, 2, 30], "days", 1 / 365),
        ("expiry", [3, 6, 12], "months", 0.25),
        ("expiry", [0.25, 7, 30], "days", 0.25 / 365),
        ("rate", [0.05, 0.1, 0.25], "percent", 0.0005),
        ("dividend", [0.96, 0.04, 0.16], "percent", 0.0096),
        ("volatility", [2, 3, 4], "percent", 0.02),
        ("volatility", [0.5, 7, 8], "percent", 0.005),
        ("coupon", [0.25, 0.125], "percent", 0.0025),
        ("coupon", [0.1, 0.005, 0, 0.1], "percent", 0.001),
        ("clean_price", [0.985, 1.02], "per-1", 98.5),
        ("clean_price", [985, 1020], "per-1000", 98.5),
    ],
)
def test_a_column_that_is_more_plausible_in_another_unit_is_asked_about(name, cells, unit, first):
    benchmark, base = ("bonds", BOND | {"price": None}) if name == "clean_price" else ("black-scholes", OPTION)
    benchmark, base = ("bonds", BOND) if name == "coupon" else (benchmark, base)
    content = table(base, **{name: cells})
    assert f"--unit {name}={unit}" in refusal(content, benchmark, skip_invalid=True)
    assert column(read(content, benchmark, unit={name: unit}), name)[0] == pytest.approx(first, rel=1e-14)


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("expiry", [1, 2, 3]),
        ("expiry", [5, 10]),
        ("expiry", [0.1, 0.25, 0.5, 1, 15]),
        ("volatility", [0.2, 2.5]),
        ("volatility", [0.00001, 0.3, 0.4, 4.2]),
        ("rate", [-0.005, 0, 0.15]),
        ("coupon", [0.0625, 0.0875, 0.135]),
    ],
)
def test_a_column_that_is_plausible_as_documented_is_read_so(name, cells):
    benchmark, base = ("bonds", BOND) if name == "coupon" else ("black-scholes", OPTION)
    assert column(read(table(base, **{name: cells}), benchmark), name) == cells


def test_a_row_of_totals_puts_no_unit_in_doubt():
    content = table(OPTION, type=["put", "put", "Total"], expiry=[6, 7, 13])
    assert column(read(content, skip_invalid=True), "expiry") == [6, 7]


@pytest.mark.parametrize("cells", [[0.96, 0.04, 0.16], [0.04, 0.16]])
def test_a_dividend_rate_may_be_cash(cells):
    assert "not cash" in refusal(table(OPTION, dividendRate=cells))
    assert column(read(table(OPTION, dividendRate="2%")), "dividend") == [0.02]


@pytest.mark.parametrize("header", ["Stichtag", "trade_date", "last_updated"])
@pytest.mark.parametrize("form", ["{}-{}-{}", "{}{}{}", "{2}/{1}/{0} 16:00"])
def test_unread_dates_that_could_be_quote_dates_are_asked_about(header, form):
    content = table(OPTION | DATED, **{header: [form.format(*day.split("-")) for day in QUOTED]})
    assert f"--column quote_date={header}" in refusal(content, valuation_date=QUOTED[0])
    got = priced(content, "black-scholes", "price", column={"quote_date": header})
    assert got == pytest.approx([9.632, 6.700, 0.857], abs=5e-4)
    assert read(content, valuation_date=QUOTED[0], column={"quote_date": ""}).good_rows == 3


def test_a_column_of_quote_dates_must_agree_with_the_valuation_date():
    content = table(OPTION | DATED, pricedate=QUOTED)
    assert "line 3: quote_date (pricedate) '2026-06-15' isn't" in refusal(content, valuation_date=QUOTED[0])
    assert priced(content, "black-scholes", "price") == pytest.approx([9.632, 6.700, 0.857], abs=5e-4)


def test_earlier_unread_dates_are_asked_about_and_so_are_those_beside_a_vague_date():
    assert "quote_date=Stichtag" in refusal(table(OPTION | DATED, Stichtag=[*QUOTED, "?!"]), valuation_date=QUOTED[-1])
    assert "quote_date=Stichtag" in refusal(table(OPTION | DATED, Stichtag=QUOTED, date="2025-12-01"))


@pytest.mark.parametrize(
    "columns",
    [
        {"lastTradeDate": ["2025-12-30 19:59:01+00:00", "2026-01-05 15:00:00+00:00"], "volume": [45_000, 12]},
        {"trade_date": ["2025-03-01", "2025-11-01"], "Stichtag": "2026-01-05", "Verfall": "2026-12-18"},
        {"Ex-Div Date": "2026-02-09", "Earnings": "2026-01-29", "OI": [100, 46_100], "Nominal": 10_000},
        {"bid": 0.05, "gamma": 0.02, "Change %": "1.5%", "Theo": [0.11, 0.07], "strike": [150, 160], "id": [0, 1]},
        {"name": ["American Airlines", "Barrier Therapeutics", "Asian Paints"], "Region": "Asian", "Division": "A"},
        {"symbol": "SPY261218C00100000", "hedge": "SPY261218P00090000"},
    ],
    ids=lambda columns: next(iter(columns)),
)
def test_a_plain_chain_is_read(columns):
    assert set(column(read(table(OPTION | DATED, **columns), valuation_date=QUOTED[0]), "expiry")) == {347 / 365}


@pytest.mark.parametrize(
    ("header", "cell", "term"),
    [
        ("SecTypeDesc", "Convertible bond", "bond_type"),
        ("SecTypeDesc", "Floater", "bond_type"),
        ("Art", "FLOATING_RATE", "bond_type"),
        ("Art", "Variable", "bond_type"),
        ("Sector", "MBS Pass-Through", "bond_type"),
        ("Redemption", "Convertible", "bond_type"),
        ("Titel", "TIPS 0 1/8 2030", "bond_type"),
        ("Is Convertible", "Y", "convertible"),
        ("Notierung", "Dirty", "price_type"),
        ("Sector", "ABS", "asset_class"),
        ("Ticker", "TII", "bond_type"),
    ],
)
def test_a_cell_that_names_another_kind_of_bond_refuses_its_row_even_if_the_coupon_is_fixed(header, cell, term):
    content = table(BOND, coupon_type="Fixed", **{header: ["", cell]})
    assert f"1 bad row of 2:\n  line 3: {term} ({header}) {cell!r}" in refusal(content, "bonds")
    assert read(content, "bonds", column={term: ""}).good_rows == 2


def test_an_issuers_name_is_no_kind_of_bond():
    names = ["CPI HOMES 20/28 MTN", "Floatel Intl", "Variable Annuity Life", "Non-Convertible Debenture", "AMX de CV"]
    assert read(table(BOND, name=names, Issuer=names, Ticker="VAR", Symbol="ABS"), "bonds").good_rows == 5
    hints = table(BOND, name=["TREASURY (CPI) NOTE", "0.25 GAMMA CV 22-27", "BANK SOFR+50"])
    assert "3 bad rows of 3" in refusal(hints, "bonds")
    assert read(hints, "bonds", value={"coupon_type": "fixed"}).good_rows == 3


@pytest.mark.parametrize(
    ("columns", "term"),
    [
        ({"Emission": ["2020-02-15", "2025-06-02"]}, "issue"),
        ({"issue": "2025-04-15", "Zinsbeginn": "2025-02-15"}, "dated_date"),
        ({"settlement": "2026-02-10", "XD": None, "Books Close": "2026-02-06"}, "ex_dividend_date"),
    ],
)
def test_unread_dates_that_could_change_the_accrued_interest_are_asked_about(columns, term):
    content = table(BOND, **columns)
    assert f"could be {term}" in refusal(content, "bonds")
    assert read(content, "bonds", column={term: ""}).good_rows


def test_other_dates_in_a_list_of_bonds_are_left_alone():
    dates = {"Handelstag": "2025-11-13", "Purchase Date": "2025-06-02", "Call": "2030-02-15", "Emission": "2020-02-15"}
    assert read(table(BOND, **dates, Nominal=50_000, Vorkupon="2025-02-15"), "bonds").good_rows == 1


@pytest.mark.parametrize(
    ("cell", "term"),
    [
        *((cell, "exercise_style") for cell in ("American", "SPY Dec26 100 American Put")),
        *((cell, "option_kind") for cell in ("Up-and-Out Put", "Digital")),
        *((cell, "symbol_type") for cell in ("Call", "BTC-9JUN20-100-C", "AAPL US 12/18/26 C100 Equity")),
    ],
)
def test_a_cell_that_names_another_kind_of_option_refuses_its_row(cell, term):
    content = table(OPTION, Produkt=["European", cell])
    assert f"1 bad row of 2:\n  line 3: {term} (Produkt)" in refusal(content)
    assert read(content, column={term: ""}).good_rows == 2


def test_a_plugin_that_borrows_the_rules_takes_the_kind_of_option_that_it_is_named_for(monkeypatch):
    monkeypatch.setitem(BENCHMARKS, "digital", dataclasses.replace(BENCHMARKS["black-scholes"], name="digital"))
    content = table(OPTION, Produkt=["Digital", "Digital Put", "Digital Barrier Put"])
    assert "1 bad row of 3:\n  line 4: option_kind (Produkt)" in refusal(content, "digital")


@pytest.mark.parametrize("header", ["contractSymbol", "Kennung"])
@pytest.mark.parametrize(
    ("symbol", "name"),
    [("ZZZ261218P00100000", "type"), ("ZZZ261218C00105000", "strike"), ("ZZZ261120C00100000", "date")],
)
def test_a_symbol_must_agree_with_its_row(header, symbol, name):
    content, how = table(OPTION | DATED, **{header: ["ZZZ261218C00100000", "", symbol]}), {"valuation_date": QUOTED[0]}
    assert f"1 bad row of 3:\n  line 4: symbol_{name} ({header}) {symbol!r} disagrees" in refusal(content, **how)
    assert read(content, column={f"symbol_{name}": ""}, **how).good_rows == 3


def test_a_value_overrides_a_symbol():
    assert column(read(table(OPTION, symbol="ZZZ261218P00100000"), value={"strike": 90}), "strike") == [90]


@pytest.mark.parametrize("rows", [2, 40])
def test_unread_columns_of_any_type_are_judged_in_long_tables_as_in_short_ones(rows):
    odd = {
        "blob": [b"\xff"],
        "nested": [{"a": [1]}],
        "empty": pa.nulls(1),
        "flag": [True],
        "took": [datetime.timedelta(1)],
        "desk": pa.array(["x"]).dictionary_encode(),
        "amount": [decimal.Decimal(7)],
    }
    plain = pa.table({name: [cell] for name, cell in (OPTION | DATED).items()} | odd)
    plain = plain.take([0] * rows)
    stamps = pa.array([datetime.datetime(2026, 6, 15, 12)] * rows, pa.timestamp("ms", "UTC"))
    kinds = pa.array(["Vanilla"] * (rows - 1) + ["KNOCK_OUT"]).dictionary_encode()
    parquet.write_table(plain.append_column("Produkt", kinds), "book.parquet")
    assert read(Path("book.parquet"), valuation_date=QUOTED[0], skip_invalid=True).good_rows == rows - 1
    parquet.write_table(plain.append_column("Stand", stamps), "book.parquet")
    assert "quote_date=Stand" in refusal(Path("book.parquet"), valuation_date=QUOTED[0])
