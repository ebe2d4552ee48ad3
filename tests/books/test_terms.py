"""A column that can change an answer is honoured, or refused for just the rows that it changes."""

import datetime

import numpy as np
import pyarrow as pa
import pytest

import finbench
from books_read import column, read, refusal
from saved_forms import workbook

OPTION = {
    "type": "put",
    "spot": "100",
    "strike": "90",
    "expiry": "0.5",
    "rate": "0.05",
    "volatility": "0.2",
    "mid": "3",
}
BOND = {"issue": "2024-03-01", "maturity": "2034-02-15", "settlement": "2024-08-10", "coupon": "0.04", "price": "99"}
BOND |= {"frequency": "2", "day_count": "30/360"}
REPO = BOND | {"settlement": "2024-04-10", "delivery": "2024-08-10", "repo_rate": "0.03", "strike": "100"}
DATED = {"expiry": "2025-07-01", "quote_date": "2025-01-01"}
ROWS = {"black-scholes": OPTION, "implied-vol": OPTION, "bonds": BOND, "repo": REPO}


def table(name, *changes):
    """A row for each change. A value of None drops the column."""
    rows = [{header: cell for header, cell in (ROWS[name] | change).items() if cell is not None} for change in changes]
    return "".join(",".join(cells) + "\n" for cells in (rows[0], *(row.values() for row in rows)))


@pytest.mark.parametrize(
    ("name", "change", "input", "value"),
    [
        *(
            ("black-scholes", {h: "0.02"}, "dividend", 0.02)
            for h in ("r_foreign", "Foreign Rate", "divYld", "lease_rate")
        ),
        ("black-scholes", {"rate": None, "rf": "0.02"}, "rate", 0.02),
        ("black-scholes", {"rate": None, "rf": "0.02", "r": "0.03"}, "dividend", 0.02),
        ("black-scholes", {"rate": None, "rf": "0.02", "r_domestic": "0.03"}, "dividend", 0.02),
        ("black-scholes", {"rf": "0.02"}, "dividend", 0.02),
        ("black-scholes", {"b": "0.01"}, "dividend", 0.04),
        ("black-scholes", {"b": ""}, "dividend", 0),
        ("black-scholes", {"expiry": None, "[DTE]": "5"}, "expiry", 5 / 365),
        ("black-scholes", {"expiry": "1591689600000000", "timestamp": "1591574400000"}, "expiry", 32 / 24 / 365),
        ("black-scholes", {"expiry": "2025-01-02", "Quote Date (ET)": "2025-01-01"}, "expiry", 1 / 365),
        ("bonds", {"price": None, "dirty": "101", "price_type": "Dirty"}, "clean_price", 101 - 4 * 159 / 360),
        ("bonds", {"frequency": None, "Coupons p.a.": "1"}, "frequency", 1),
        ("black-scholes", {"Dividend (%)": "2", "ex_div_date": "03/04/2025"}, "dividend", 0.02),
        ("black-scholes", {"dividend_yield": "0.02", "ex_div_date": "soon"}, "dividend", 0.02),
        ("black-scholes", {"dividend": "2%", "ex_div_date": "2025-03-04"}, "dividend", 0.02),
        ("black-scholes", {"date": "not one"}, "expiry", 0.5),
        ("black-scholes", DATED, "expiry", 181 / 365),
        ("black-scholes", {"expiry": "20250701", "As Of": "20250101"}, "expiry", 181 / 365),
        ("black-scholes", {"expiry": "2025-01-01 16:00", "quote_datetime": "2025-01-01 10:00"}, "expiry", 0.25 / 365),
        ("black-scholes", {"expiry": "2025-01-01 16:00-05:00", "timestamp": "2025-01-01T15:00Z"}, "expiry", 0.25 / 365),
        ("black-scholes", {"expiry": "2025-01-02", "quote_datetime": "2025-01-01 15:45"}, "expiry", 1 / 365),
        ("black-scholes", {"expiry": "2025-01-02 00:00-05:00", "date": "2025-01-01"}, "expiry", 1 / 365),
        *(
            ("black-scholes", {"strike": None, "type": None, header: symbol}, "strike", 92.5)
            for header, symbol in (("Symbol", "SPXW  250718P00092500"), ("ticker", "O:BRK.B250718C00092500"))
        ),
        ("bonds", {"Dated Date": "2024-02-15"}, "issue", 19768),
        ("bonds", {"Dated Date": "-"}, "issue", 19783),
        ("bonds", {"issue": None, "INT_ACC_DT": "2024-02-15"}, "issue", 19768),
        ("bonds", {"issue": "01-Mar-65"}, "issue", -1767),
        ("bonds", {"maturity": None, "Redemption": "2034-02-15"}, "maturity", 23421),
        ("bonds", {"Dirty Price": "200"}, "clean_price", 99),
        ("bonds", {"price": None, "Price (dirty)": "101"}, "clean_price", 101 - 4 * 159 / 360),
        ("bonds", {"coupon": "4¼"}, "coupon", 0.0425),
        *(
            ("bonds", {"day_count": None, "Basis": str(code)}, "day_count", ours)
            for code, ours in enumerate((2, 1, 5, 4, 3))
        ),
    ],
)
def test_a_known_column_is_honoured(name, change, input, value):
    assert column(read(table(name, change), name), input) == [pytest.approx(value, abs=1e-12)]


@pytest.mark.parametrize(
    ("name", "term", "changes", "harmless"),
    [
        ("black-scholes", "exercise_style", {"Style": "American"}, {"type": "call"}),
        ("black-scholes", "exercise_style", {"exercise": "A", "type": "c", "q": "0.01"}, {"exercise": ""}),
        ("black-scholes", "exercise_style", {"exercise": "A", "type": "c", "rate": "-0.01"}, {"type": "p"}),
        ("black-scholes", "exercise_style", {"exercise": "Bermudan"}, {"exercise": "EU"}),
        ("black-scholes", "cash_dividend", {"Dividend ($)": "0.5"}, {"Dividend ($)": "0"}),
        (
            "black-scholes",
            "cash_dividend",
            DATED | {"dps": "1", "ex_div_date": "2025-06-01"},
            {"ex_div_date": "2025-08-01"},
        ),
        ("black-scholes", "ex_dividend_date", {"div": "0.01", "Ex-Dividend Date": "2025-06-01"}, {"div": "0"}),
        ("black-scholes", "exercise_style", {"Exercise Style (A/E)": "A"}, {"Exercise Style (A/E)": "Vanilla"}),
        ("black-scholes", "exercise_style", {"is_american": "TRUE"}, {"is_american": "0"}),
        ("black-scholes", "exercise_style", {"style": "E", "exercise_type": "A"}, {"exercise_type": "E"}),
        ("black-scholes", "cash_dividend", DATED | {"dps": "1", "ex_div_date": "2024-12-01"}, {"dps": "No"}),
        (
            "black-scholes",
            "cash_dividend",
            {"div_amt": "0", "Dividend per share (USD)": "2"},
            {"Dividend per share (USD)": ""},
        ),
        ("black-scholes", "pv_dividends", {"pv_dividends": "3.9"}, {"pv_dividends": "0"}),
        ("black-scholes", "strike_currency", {"spot_ccy": "USD", "strike_ccy": "EUR"}, {"strike_ccy": "usd"}),
        ("implied-vol", "premium_currency", {"currency": "BTC"}, {"currency": "USD"}),
        ("implied-vol", "premium_currency", {"pair": "EURUSD", "premium_ccy": "USD pips"}, {"premium_ccy": "USD"}),
        ("bonds", "dated_date", {"Accrual Date": "2024-08-10"}, {"Accrual Date": "2024-03-05"}),
        (
            "bonds",
            "first_coupon_date",
            {"first_int_payment_date": "2024-08-15", "issue": None},
            {"settlement": "2024-09-01"},
        ),
        (
            "bonds",
            "ex_dividend_date",
            {"CURRENT_EX_DIV_DATE": "2024-08-06"},
            {"CURRENT_EX_DIV_DATE": "#N/A Field Not Applicable"},
        ),
        ("bonds", "is_ex_dividend", {"Ex Dividend": "Y"}, {"Ex Dividend": "N"}),
        ("bonds", "redemption_value", {"Redemption Amount": "105.125"}, {"Redemption Amount": "5000000"}),
        ("bonds", "redemption_value", {"Redemption": "97.5"}, {"Redemption": "Bullet"}),
        ("bonds", "coupon_type", {"Coupon Type": "Fixed to Floating"}, {"Coupon Type": "Conventional"}),
        ("bonds", "floating", {"floatingRate": "1.0"}, {"floatingRate": "No"}),
        ("bonds", "index_linked", {"inflation_index_security": "Yes"}, {"inflation_index_security": "No"}),
        (
            "bonds",
            "bond_name",
            {"Name": "Variable Annuity Life", "Description": "TREASURY (CPI) NOTE"},
            {"Description": "NOTE"},
        ),
        ("black-scholes", "cost_of_carry", {"q": "0.01", "cost_of_carry": "0"}, {"cost_of_carry": "4%"}),
        ("black-scholes", "borrow_rate", {"Borrow (%)": "3"}, {"Borrow (%)": "N/A"}),
        ("black-scholes", "forward", {"forward": "100"}, {"forward": "102.53"}),
        ("black-scholes", "barrier", {"barrier": "80"}, {"barrier": ""}),
        ("black-scholes", "time_of_day", DATED | {"expiry_time": "10:00"}, {"expiry_time": ""}),
        ("implied-vol", "premium_currency", {"price_unit": "BTC"}, {"price_unit": "USD"}),
        ("implied-vol", "premium_currency", {"pair": "EUR/USD", "premium_ccy": "EUR"}, {"premium_ccy": "usd"}),
        ("implied-vol", "premium_currency", {"spot_ccy": "GBP", "premium_ccy": "USD"}, {"spot_ccy": "USD"}),
        ("bonds", "dated_date", {"dated": "2024-08-15"}, {"dated": "2024-02-15"}),
        ("bonds", "first_coupon_date", {"First Coupon": "2025-02-15"}, {"First Coupon": "2024-08-15"}),
        ("bonds", "first_coupon_date", {"FIRST_CPN_DT": "2025-02-15"}, {"settlement": "2025-02-15"}),
        (
            "bonds",
            "first_coupon_date",
            {"first_coupon": "2024-06-03", "settlement": "2030-01-01"},
            {"first_coupon": "2025-02-17"},
        ),
        ("bonds", "next_coupon_date", {"Next Coupon Date": "2025-02-15"}, {"Next Coupon Date": "2024-08-15"}),
        ("bonds", "ex_dividend_date", {"Ex-Div Date": "2024-08-06"}, {"Ex-Div Date": "2024-02-06"}),
        ("bonds", "ex_dividend_days", {"ex_div_days": "7"}, {"settlement": "2024-07-10"}),
        ("repo", "ex_dividend_date", {"ex_coupon_date": "2024-08-06"}, {"delivery": "2024-08-15"}),
        ("bonds", "redemption_value", {"Redemption": "102"}, {"Redemption": "100%"}),
        ("bonds", "index_ratio", {"Index Ratio": "1.2"}, {"Index Ratio": "1"}),
        ("bonds", "coupon_type", {"CPN_TYP": "FLOATING"}, {"CPN_TYP": "FIXED"}),
        ("bonds", "index_linked", {"Inflation Linked": "Y"}, {"Inflation Linked": "N"}),
        ("bonds", "reference_index", {"Reference Rate": "SOFR"}, {"Reference Rate": "-"}),
        ("bonds", "bond_type", {"Security Type": "TIPS"}, {"Security Type": "Note"}),
        ("bonds", "bond_type", {"Name": "1¼% Index-linked Gilt 2034"}, {"Name": "Multips 4% 2034"}),
        ("bonds", "price_type", {"Price Type": "Dirty"}, {"Price Type": "Clean"}),
    ],
)
def test_a_known_column_is_refused_only_where_it_changes_the_answer_and_can_be_overruled(name, term, changes, harmless):
    content = table(name, changes | harmless, changes)
    message = refusal(content, name)
    assert f"1 bad row of 2:\n  line 3: {term}" in message
    assert f"--column {term}=\n" in message
    assert read(content, name, column={term: ""}).good_rows == 2


@pytest.mark.parametrize(
    ("name", "change", "how", "message"),
    [
        ("black-scholes", DATED, {"valuation_date": "2025-01-02"}, "quote_date '2025-01-01' isn't the valuation date"),
        ("black-scholes", DATED | {"quote_date": ""}, {}, "quote_date is empty"),
        ("black-scholes", {"dividend": "0.2", "div_yield": "0.01"}, {}, "--column dividend=div_yield"),
        ("black-scholes", {"rate": None, "rf": "0.02"}, {"value": {"rate": 0.05}}, "no column for dividend"),
        *(("black-scholes", {header: "0.02"}, {}, "no column for dividend") for header in ("Yield", "Foreign Depo")),
        (
            "black-scholes",
            {"rate": None, "rf": "0.02", "Domestic Rate (USD)": "0.03"},
            {},
            "'Domestic Rate (USD)' could be dividend",
        ),
        ("black-scholes", {"spot": None, "Spot (GBp)": "100"}, {}, "spot in GBX"),
        ("black-scholes", {"strike": "€90", "spot": "$100"}, {}, "must be in one currency"),
        ("black-scholes", {"type": None, "symbol": "AAPL"}, {}, "no column for type"),
        ("black-scholes", {}, {"value": {"spot": "abc"}}, "The value for spot, 'abc', isn't a number."),
        ("black-scholes", {}, {"value": {"rate": 4}}, "The value for rate, '4', is too large to be a decimal"),
        ("black-scholes", {}, {"value": {"spot": 1}, "column": {"spot": "mid"}}, "both a value and a column"),
        (
            "implied-vol",
            {"spot": None, "Spot (USD)": "100", "mid": None, "Price (EUR)": "3"},
            {},
            "is in EUR and spot in USD",
        ),
        ("implied-vol", {"mid": None, "mark_btc": "0.02"}, {"column": {"price": "mark_btc"}}, "is in BTC"),
        ("implied-vol", {"mid": None, "Premium (%)": "2"}, {"column": {"price": "Premium (%)"}}, "--unit price=money"),
        ("bonds", {"frequency": "0"}, {}, "is for a zero coupon"),
        ("bonds", {"maturity": "15-Feb-23"}, {}, "isn't before maturity"),
        ("bonds", {"issue": "15-Aug-24"}, {}, "is before issue"),
        ("bonds", {"issue": None, "Orig. Issue Dt": "2024-03-01"}, {}, "no column for issue"),
        ("bonds", {"price": None, "dirty": "1"}, {}, "gives no clean_price that is in range"),
    ],
)
def test_what_cant_be_honoured_is_named(name, change, how, message):
    assert message in refusal(table(name, change), name, **how)


@pytest.mark.parametrize(
    ("name", "input", "header"),
    [
        ("black-scholes", "spot", "lastPrice"),
        ("black-scholes", "spot", "askPrice"),
        ("black-scholes", "rate", "fx_rate"),
        ("black-scholes", "volatility", "volume"),
        ("black-scholes", "dividend", "dividend_count"),
        ("black-scholes", "strike", "Strike (%)"),
        ("bonds", "coupon", "coupon_date"),
        ("bonds", "price", "call_price"),
        ("repo", "repo_rate", "report_date"),
    ],
)
def test_a_hint_never_proposes_a_column_that_means_something_else(name, input, header):
    message = refusal(table(name, {input: None, header: "1"}), name)
    assert "=HEADER" in message
    assert f"={header}" not in message


def test_a_value_replaces_a_column_and_is_no_evidence_of_the_files_conventions():
    book = read("type;S;K;T;r;vol\nc;1.234;90,5;1;x;20%\n", value={"rate": "0.04"})
    assert (column(book, "spot"), column(book, "rate"), book.sources.left) == ([1234], [0.04], ["r"])


@pytest.mark.parametrize("spot", [100.125, "100,125"])
def test_a_value_keeps_its_own_decimal_mark(spot):
    assert column(read("type;K;T;r;vol\nc;90,5;1;0;20%\n", value={"spot": spot}, decimal="comma"), "spot") == [100.125]


def test_a_column_that_the_user_points_to_is_kept():
    book = read(table("bonds", {"dated": "2024-02-15"}), column={"issue": "issue"})
    assert column(book, "issue") == [19783]


def test_an_issuer_is_no_issue_date_and_without_one_every_period_is_regular():
    book = read(table("bonds", {"issue": None, "Issuer": "X", "Issue Size": "5"}), "bonds")
    assert "every period is regular" in " ".join(book.notes)
    assert finbench.price("bonds", "book.csv", backend="numpy")["accrued"] == pytest.approx([4 * 175 / 360])


def test_times_of_day_count_in_every_kind_of_cell():
    noon = datetime.datetime(2025, 1, 2, 12)
    terms = {"type": "c", "spot": 1, "strike": 1, "rate": 0, "volatility": 0.2, "backend": "numpy"}
    expected = finbench.price("black-scholes", expiry=[1.25 / 365], **terms)["price"]
    tokyo = pa.array([noon], pa.timestamp("ms", "UTC")).cast(pa.timestamp("ms", "+09:00"))
    for expiry in ([noon], np.array([noon], "datetime64[ns]"), tokyo, [noon.replace(tzinfo=datetime.UTC)], [45659.5]):
        got = finbench.price("black-scholes", expiry=expiry, valuation_date="2025-01-01T06:00Z", **terms)
        assert got["price"] == pytest.approx(expected, rel=1e-9)
    got = finbench.price("black-scholes", workbook([["expiry"], [noon]]), valuation_date="2025-01-01 06:00", **terms)
    assert got["price"] == pytest.approx(expected, rel=1e-9)


def test_a_sweep_refuses_rows_that_any_of_its_cases_would_misprice():
    read(table("black-scholes", {"style": "A"}), "binomial")
    with pytest.raises(finbench.InputError, match="exercise_style"):
        finbench.run("binomial", input="book.csv", params={"exercise": ["american", "european"]}, backend="numpy")
