"""Books of fixed-rate bonds: their columns, their rules and their datasets."""

import operator
from dataclasses import replace

import numpy as np

from finbench.books.vendors import bond_inputs as vendors
from finbench.books.vendors import bond_terms
from finbench.reference.bonds import Bonds, date_in, month_of
from finbench.spec import DATE, Array, Choice, Column, Columns, Conversion, Params, Problem, Rule
from finbench.spec.draws import to_step, uniforms

DAY_COUNTS = ("30/360", "act/act", "30/360 US", "30E/360", "act/365", "act/360")
COLUMNS = (
    Column("issue", "date; the first period starts here", integer=DATE, entry=vendors.ISSUE),
    Column("maturity", "date", integer=DATE, entry=vendors.MATURITY),
    Column("settlement", "date, from issue to before maturity", integer=DATE, entry=vendors.SETTLEMENT),
    Column("coupon", "a year; 0.05 is 5%", entry=replace(vendors.COUPON_RATE, low=0, high=1)),
    Column("clean_price", "per 100", entry=replace(vendors.CLEAN_PRICE, low=0.01, high=10_000)),
    Column(
        "frequency", "coupons a year: 1, 2, 4 or 12, or 0 for a zero coupon", integer="uint8", entry=vendors.FREQUENCY
    ),
    Column(
        "day_count",
        "30/360 (Bond Basis), act/act (ICMA), 30/360 US, 30E/360, act/365 or act/360",
        labels=DAY_COUNTS,
        entry=vendors.DAY_COUNT,
    ),
)
RULES: tuple[Rule | Conversion, ...] = (
    *bond_terms.CONTRACT_RULES,
    Rule(("settlement", "issue"), operator.lt, "is before issue, {issue}"),
    Rule(("settlement", "maturity"), operator.ge, "isn't before maturity, {maturity}"),
    *bond_terms.SCHEDULE_RULES,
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
