import datetime
import math

import pytest

import finbench
from finbench.books.dates import iso, readings_of, time_of
from finbench.books.numbers import fraction_of, number_of
from oracles import quantlib_option, quantlib_repo
from saved_forms import EXAMPLES, FORMS, clean_rows


def prices(name, path):
    return {output: values.tolist() for output, values in finbench.price(name, path, backend="numpy").items()}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("name", EXAMPLES)
def test_every_form_gives_the_clean_files_results(name, form):
    assert prices(name, FORMS[form](clean_rows(name))) == prices(name, EXAMPLES[name])


def test_the_options_file_matches_quantlib(device):
    got = finbench.price("black-scholes", EXAMPLES["black-scholes"], device=device.id)["price"]
    for price, (_, _, kind, *terms) in zip(got, clean_rows("black-scholes")[1:], strict=True):
        spot, strike, expiry, rate, dividend, volatility = map(float, terms)
        ql, payoff, _, _ = quantlib_option(kind == "put", spot, strike, 1, rate, dividend, volatility)
        forward, discount = spot * math.exp((rate - dividend) * expiry), math.exp(-rate * expiry)
        assert price == pytest.approx(
            ql.BlackCalculator(payoff, forward, volatility * expiry**0.5, discount).value(), 1e-12
        )


def test_the_bonds_file_matches_quantlib(device):
    got = finbench.price("bonds", EXAMPLES["bonds"], device=device.id)
    for row, (_, issue, maturity, settlement, coupon, price, frequency, basis) in enumerate(clean_rows("bonds")[1:]):
        delivery = datetime.date.fromisoformat(settlement) + datetime.timedelta(1)
        terms = (float(coupon), float(price), int(frequency), basis == "act/act", delivery, 0.01, 100)
        expected = quantlib_repo(issue, maturity, settlement, *terms)
        for output in ("yield", "accrued", "dirty_price", "model_clean_price"):
            assert got[output][row] == pytest.approx(expected[output], abs=1e-9)


@pytest.mark.parametrize(
    ("text", "point", "comma"),
    [
        ("1,234.5", 1234.5, None),
        ("1.234,5", None, 1234.5),
        ("1.234", 1.234, 1234),
        ("0,125", None, 0.125),
        ("1'234.50", 1234.5, None),
        ("12,34,567.8", 1234567.8, None),
        ("4.125%", 4.125, None),
        ("(0.5)", -0.5, None),
        ("−1,5E-2", None, -0.015),
        ("$1,200", 1200, 1.2),
        ("0.5-", -0.5, None),
        *(
            (text, None, None)
            for text in ("1,23,4", "--1", "(1", "1.2.3", "12 34", "0x10", "1_000", "10²", ".", "98-16")
        ),
    ],
)
def test_a_numbers_value_under_each_decimal_mark(text, point, comma):
    values = number_of(text).values
    assert (values.get("point"), values.get("comma")) == (point, comma)


@pytest.mark.parametrize(
    ("text", "value"),
    [
        *((text, 99.5) for text in ("99-16", "99:16", "99'16", "99 1/2", "99½", "99-160", "99 16/32")),
        *((text, 99 + 16.5 / 32) for text in ("99-16+", "99-164", "99-16 1/2", "99-16½")),
        ("101-072", 101 + 7.25 / 32),
        ("7/8", 0.875),
        *((text, None) for text in ("99-32", "99-5", "99-168", "4 1/3", "4 5/4", "2025-01-15", "-99-16")),
    ],
)
def test_fractions_and_32nds(text, value):
    assert fraction_of(text, in_32nds=True).values.get("point") == value


@pytest.mark.parametrize(
    ("text", "hours", "ahead"),
    [
        ("2025-04-03", 0, math.nan),
        ("4/3/2025 12:30 AM", 0.5, math.nan),
        ("4/3/2025 4:00:00 PM", 16, math.nan),
        ("45750.25", 6, math.nan),
        ("2025-04-03T08:00:00.000Z", 8, 0),
        ("2025-04-03 15:30:00+05:30", 15.5, 5.5),
        ("2025-04-03 16:00 -0400", 16, -4),
    ],
)
def test_a_dates_time_of_day_and_zone(text, hours, ahead):
    assert [24 * days for days in time_of(text)] == pytest.approx([hours, ahead], nan_ok=True)


@pytest.mark.parametrize(
    ("text", "days"),
    [
        *(
            (text, {"2025-04-03"})
            for text in (
                "2025/4/3",
                "3rd April 2025",
                "Thu, Apr 3, 2025",
                "03APR2025",
                "3 avr. 2025",
                "45750",
                "20250403",
            )
        ),
        ("2025-04-03T23:30:00-05:00", {"2025-04-03"}),
        ("03/04/2025", {"2025-04-03", "2025-03-04"}),
        ("15-06-30", {"2030-06-15", "2015-06-30"}),
        ("15.06.30", {"2030-06-15"}),
        *((text, set()) for text in ("31/02/2025", "2025", "June 2025", "3 Jui 2025", "2025-13-01", "1/2/345")),
    ],
)
def test_the_days_that_a_date_could_be(text, days):
    assert set(map(iso, readings_of(text, -25_569).values())) == days
