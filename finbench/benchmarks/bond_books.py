"""Books of fixed-rate bonds: their columns and their datasets."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from finbench.spec import DATE, Array, Column, Columns, Problem
from finbench.spec.draws import to_step, uniforms
from finbench.spec.entries import COUPON, PER_HUNDRED, Entry
from finbench.spec.parameters import Choice, Params

if TYPE_CHECKING:
    from finbench.reference.bonds import Bonds

# In days from 1970: a year before the first date that a table may hold.
LONG_AGO = -26_000
DAY_COUNTS = ("30/360", "act/act", "30/360 US", "30E/360", "act/365", "act/360")
_COUPON = Entry(("cpn", "coupon_rate", "rate"), high=1, scale=COUPON, fraction_unit="percent")
_PRICES = ("price", "clean", "px", "px_last", "quoted_price", "market_price")
_CLEAN_PRICE = Entry(_PRICES, 0.01, 10_000, scale=PER_HUNDRED, per_hundred=True)
_FREQUENCY = Entry(
    ("freq", "coupon_frequency", "cpn_freq", "payment_frequency", "coupons_per_year", "payments_per_year"),
    last_resorts=("coupons_pa", "coupons_p_a"),
    default=2,
    must_be_stated=True,
    spellings={
        1: ("1", "annual", "annually", "yearly", "a", "1y", "12m"),
        2: ("2", "semiannual", "semiannually", "semi", "half-yearly", "s", "sa", "6m"),
        4: ("4", "quarterly", "q", "3m"),
        12: ("12", "monthly", "m", "1m"),
        0: ("0", "zero", "zero coupon", "z"),
    },
)
_ACTUAL = ("act", "actual", "a")
# Act/Act ISDA and 30E/360 ISDA give other answers at some dates, so they are no spellings of these.
_DAY_COUNT = Entry(
    ("basis", "dcc", "dc", "day_cnt", "day_count_convention", "day_count_basis", "day_counter", "convention"),
    last_resorts=("accrual_method", "accrual_basis"),
    default=0,
    must_be_stated=True,
    spellings={
        0: (
            *("30/360 (Bond Basis)", "30/360", "30/360 ISDA", "30360", "360/360", "30A/360", "Thirty360", "Bond Basis"),
            *(f"{name} {kind}" for name in ("30/360", "Thirty360") for kind in ("Bond Basis", "Bond", "BB")),
        ),
        1: (
            *("act/act (ICMA)", "ICMA", "ISMA", "ISMA-99"),
            *(f"{name}/{name} {kind}" for name in _ACTUAL for kind in ("", "ICMA", "ISMA", "Bond")),
        ),
        2: (
            *("30/360 US", "30U/360", "30US/360", "US 30/360"),
            *("30/360 SIA", "30/360 NASD", "US (NASD) 30/360", "Thirty360 USA"),
        ),
        3: (
            *("30E/360", "30/360 European", "European 30/360", "Eurobond Basis"),
            *("30/360 ICMA", "30/360 ISMA", "ISMA-30/360", "30S/360"),
        ),
        4: ("act/365", *(f"{n}/365{kind}" for n in _ACTUAL for kind in ("", "F", " Fixed"))),
        5: ("act/360", "actual/360", "a/360"),
    },
    # Excel's codes.
    spellings_under={"basis": {2: ("0",), 1: ("1",), 5: ("2",), 4: ("3",), 3: ("4",)}},
)
_ISSUE = Entry(
    ("issued", "start", "first_issue", "original_issue"),
    default=LONG_AGO,
    default_means="long ago, and every period is regular",
    before="settlement",
    clue=r"\bissue\b.* (date|dt)\b|\bdate of issue",
)
_MATURITY = Entry(("mat", "matures"), last_resorts=("redemption",), after="settlement")
COLUMNS = (
    Column("issue", "date; the first period starts here", integer=DATE, entry=_ISSUE),
    Column("maturity", "date", integer=DATE, entry=_MATURITY),
    Column("settlement", "date, from issue to before maturity", integer=DATE, entry=Entry(("settle", "value_date"))),
    Column("coupon", "a year; 0.05 is 5%", entry=_COUPON),
    Column("clean_price", "per 100", entry=_CLEAN_PRICE),
    Column("frequency", "coupons a year: 1, 2, 4 or 12, or 0 for a zero coupon", integer="uint8", entry=_FREQUENCY),
    Column(
        "day_count",
        "30/360 (Bond Basis), act/act (ICMA), 30/360 US, 30E/360, act/365 or act/360",
        labels=DAY_COUNTS,
        entry=_DAY_COUNT,
    ),
)
DATASET = Choice("dataset", ("market", "financebench"), "a varied book, or one like FinanceBench's")
FINAL_PERIOD = Choice(
    "final_period",
    ("compounded", "simple"),
    "the yield of a bond with one coupon left; simple is as Excel and Bloomberg quote it",
    synonyms={"compound": "compounded"},
)
FINANCEBENCH_PRICE = 89.97693786


def is_simple(params: Params) -> bool:
    return params["final_period"] == "simple"


def variant(params: Params) -> dict[str, int]:
    return {"SIMPLE_FINAL_PERIOD": int(is_simple(params))}


def as_dates(days: Array) -> Array:
    return days.astype("datetime64[D]")


def as_bonds(book: Columns) -> Bonds:
    from finbench.reference.bonds import Bonds

    frequency, day_count = book["frequency"].astype(np.int64), book["day_count"].astype(np.int64)
    return Bonds(as_dates(book["issue"]), as_dates(book["maturity"]), book["coupon"], frequency, day_count)


def whole(u: Array, count: Array | int) -> Array:
    """Uniform whole numbers below `count`."""
    return np.asarray((u * count).astype(np.int64))


def early_date(u: Array, first_month: str, months: int) -> Array:
    """Days 1 to 28 of so many months, as FinanceBench draws its dates."""
    month, day = np.divmod(whole(u, 28 * months), 28)
    return np.asarray(as_dates(np.datetime64(first_month) + month.astype("timedelta64[M]")).astype(np.int64) + day)


def _financebench(u: Columns) -> Columns:
    issue = early_date(u["issue"], "1998-01", 24)
    # The same draw, half a year earlier, is six months before maturity.
    latest = np.maximum(issue, early_date(u["maturity"], "1999-07", 24))
    return {
        "issue": issue,
        "maturity": early_date(u["maturity"], "2000-01", 24),
        "settlement": issue + whole(u["settlement"], latest - issue + 1),
        "coupon": 0.03 + 0.1 * u["coupon"],
        "clean_price": np.full(len(issue), FINANCEBENCH_PRICE),
        "frequency": np.full(len(issue), 2),
        "day_count": np.zeros(len(issue), np.uint8),
    }


def _market(u: Columns) -> Columns:
    from finbench.reference.bonds import date_in, month_of

    settlement = np.datetime64("2024-01-01").astype(np.int64) + whole(u["settlement"], 731)
    maturity = settlement + 30 + whole(u["maturity"] * u["maturity"], 30 * 365 - 60)
    maturity = np.where(u["month_end"] < 0.1, date_in(month_of(as_dates(maturity)), 31).astype(np.int64), maturity)
    frequency = np.array([2, 1, 4, 12])[np.searchsorted([0.7, 0.85, 0.95], u["frequency"])]
    coupon = to_step(0.1 * u["coupon"], 800)

    # The price of a level annuity and the principal, which is near enough to give about this yield.
    rate = (-0.005 + 0.125 * u["clean_price"]) / frequency
    decay = np.expm1(-(maturity - settlement) / 365.25 * frequency * np.log1p(rate))
    return {
        "issue": settlement - whole(u["issue"] * u["issue"], 3653),
        "maturity": maturity,
        "settlement": settlement,
        "coupon": coupon,
        "clean_price": to_step(100 * (1 + decay - coupon / frequency * decay / np.where(rate, rate, 1)), 10_000),
        "frequency": frequency,
        "day_count": u["day_count"] < 0.5,
    }


def generate(problem: Problem, start: int, count: int) -> Columns:
    streams = ("month_end", *(column.name for column in COLUMNS))
    u = {name: uniforms(problem.seed, name, start, count) for name in streams}
    return _financebench(u) if problem.params["dataset"] == "financebench" else _market(u)
