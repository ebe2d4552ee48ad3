"""Books of European options: their columns, their datasets, and the scale that tolerances are stated in."""

import itertools
from collections.abc import Mapping

import numpy as np

from finbench.benchmarks import option_terms
from finbench.spec import Array, Column, Columns, Problem
from finbench.spec.draws import to_step, uniforms
from finbench.spec.entries import MONEY, RATE, VOLATILITY, YEARS, Conversion, Entry, Rule
from finbench.spec.parameters import Choice

TYPES = ("call", "put")
CALL, PUT = option_terms.CALL, option_terms.PUT

_TYPE = Entry(
    ("cp_flag", "cp", "pc", "call_put", "put_call", "call_or_put", "option_type", "opt_type", "right", "flag", "kind"),
    spellings={CALL: ("call", "c", "calls", "ce"), PUT: ("put", "p", "puts", "pe")},
    within=option_terms.TYPE_IN_SYMBOL,
)
_SPOT = Entry(("S", "S0", "spot_price", "underlying_price", "stock_price", "asset_price"), 1e-9, 1e12)
_STRIKE = Entry(
    ("K", "X", "strike_price", "exercise_price"),
    1e-9,
    1e12,
    scale=MONEY,
    currency_of="spot",
    within=option_terms.STRIKE_IN_SYMBOL,
)
_EXPIRY = Entry(
    (
        *("T", "tau", "ttm", "tte", "dte", "time", "tenor", "maturity", "expiration", "exdate"),
        *("time_to_expiry", "time_to_expiration", "time_to_maturity"),
    ),
    high=100,
    scale=YEARS,
    within=option_terms.EXPIRY_IN_SYMBOL,
    counted_from=option_terms.QUOTE_DATE,
)
_DOMESTIC = ("rd", "r_dom", "r_domestic", "domestic_rate", "domestic_interest_rate", "dom_rate", "rate_dom")
_FOREIGN = ("r_for", "r_foreign", "foreign_rate", "foreign_interest_rate", "for_rate", "rate_for", "rate_foreign")
_RATE = Entry(
    ("r", "risk_free", "risk_free_rate", "interest_rate", "rate_domestic", *_DOMESTIC),
    -1,
    2,
    scale=RATE,
    last_resorts=("rf",),
)
_DIVIDEND = Entry(
    (
        *("q", "div", "dividends", "div_yield", "div_yld", "dividend_yield", "dividend_rate", "dvd_yld"),
        *("continuous_yield", "convenience_yield", "lease_rate", *_FOREIGN),
    ),
    -1,
    2,
    default=0,
    scale=RATE,
    # `rf` is the risk-free rate, unless that has another column. Then it is a currency option's foreign rate.
    last_resorts=("rf",),
    clue=r"\b(divi?d\w*|divs?|dvd|foreign)\b|yield|yld|^(rf|r f|dy)( %)?$",
    # Yahoo's is cash for each share.
    disputed_headers=("dividend_rate",),
    vague_headers=("dividend", "dividends", "div", "dividend_rate"),
)
_VOLATILITY = Entry(
    ("vol", "sigma", "σ", "iv", "implied_vol", "implied_volatility", "impl_volatility"), high=10, scale=VOLATILITY
)
COLUMNS = (
    Column("type", "call or put", labels=TYPES, entry=_TYPE),
    Column("spot", "price of the underlying", entry=_SPOT),
    Column("strike", "in the spot's currency", entry=_STRIKE),
    Column("expiry", "years", entry=_EXPIRY),
    Column("rate", "continuous, a year; 0.05 is 5%", entry=_RATE),
    Column("dividend", "continuous yield, a year; not cash", entry=_DIVIDEND),
    Column("volatility", "a year; 0.2 is 20%", entry=_VOLATILITY),
)
# Growth past e^10, on top of a large spot or a lucky path, could overflow fp32.
MOST_GROWTH = 10
RULES: tuple[Rule | Conversion, ...] = (
    *option_terms.RULES,
    *(
        Rule(
            (name, "expiry"),
            lambda rate, expiry: rate * expiry < -MOST_GROWTH,
            f"times the expiry, {{expiry}}, is under {-MOST_GROWTH}",
        )
        for name in ("rate", "dividend")
    ),
    Rule(
        ("strike", "spot"),
        lambda strike, spot: strike > 50 * spot,
        "Most strikes are over 50 times the spot, and some vendors give them times 1,000. Say which with {flags}",
        is_doubt=True,
        unless_unit_of="strike",
        flags=(("unit", "strike", "thousandths"), ("unit", "strike", "money")),
    ),
)
_PRICE = Entry(
    ("option_price", "market_price", "premium", "mid", "mid_price"), high=1e12, scale=MONEY, currency_of="spot"
)
PRICE = Column("price", "in the spot's currency", nonnegative=True, entry=_PRICE)
DATASET = Choice("dataset", ("market", "financebench"), "a varied book, or FinanceBench's 37 options in a cycle")

# The values are FinanceBench's (Grauer-Gray, Killian, Searles and Cavazos, 2013).
_FINANCEBENCH = (
    (CALL, 42, 40, 0.75, 0.04, 0.08, 0.35),
    *(
        (kind, spot, 100, expiry, 0.1, 0.1, volatility)
        for kind, volatility, expiry, spot in itertools.product(
            (CALL, PUT), (0.15, 0.25, 0.35), (0.1, 0.5), (90, 100, 110)
        )
    ),
)


def generate(problem: Problem, start: int, count: int) -> Columns:
    if problem.params["dataset"] == "financebench":
        rows = np.array(_FINANCEBENCH)[np.arange(start, start + count) % len(_FINANCEBENCH)]
        return {column.name: rows[:, position] for position, column in enumerate(COLUMNS)}
    return _market(problem.seed, start, count)


def _market(seed: int, start: int, count: int) -> Columns:
    """Mostly cheap stocks, short expiries and strikes near the money, with a volatility skew."""
    u = {column.name: uniforms(seed, column.name, start, count) for column in COLUMNS}
    spot = to_step(5 + 995 * u["spot"] * u["spot"] * u["spot"], 100)
    away = 2 * u["strike"] - 1
    away *= 0.1 + 0.4 * away * away
    return {
        "type": u["type"] < 0.5,
        "spot": spot,
        "strike": to_step(spot * (1 + away), 2),
        "expiry": to_step(1 / 365 + 3 * u["expiry"] * u["expiry"] * u["expiry"], 365),
        "rate": to_step(-0.01 + 0.09 * u["rate"], 10_000),
        "dividend": to_step(0.06 * u["dividend"] * u["dividend"], 10_000),
        "volatility": to_step((0.1 + 0.7 * u["volatility"] * u["volatility"]) * (1 + away * (away - 0.5)), 10_000),
    }


def terms(inputs: Columns) -> dict[str, Array]:
    """A book's columns under the names that the references take."""
    return {"is_put": inputs["type"] == PUT} | {name: values for name, values in inputs.items() if name != "type"}


def as_put(inputs: Columns) -> dict[str, Array]:
    """The put that each option is worth: for a call, spot and strike are exchanged, and so are the two rates."""
    is_put, others = inputs["type"] == PUT, {"spot": "strike", "strike": "spot", "rate": "dividend", "dividend": "rate"}
    return {c.name: np.where(is_put, inputs[c.name], inputs[others.get(c.name, c.name)]) for c in COLUMNS[1:]}


def scale(option: Mapping[str, Array | float]) -> Array:
    """The size of the two terms whose difference is the price, and so of its rounding error."""
    spot, strike, expiry, rate, dividend = (
        np.asarray(option[name]) for name in ("spot", "strike", "expiry", "rate", "dividend")
    )
    return np.asarray(spot * np.maximum(1, np.exp(-dividend * expiry)) + strike * np.maximum(1, np.exp(-rate * expiry)))
