"""Books of European options: their columns, their datasets, and the scale that tolerances are stated in."""

import itertools
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from finbench.books.vendors import option_inputs as vendors
from finbench.books.vendors import option_terms
from finbench.spec import Array, Choice, Column, Columns, Conversion, Problem, Rule
from finbench.spec.draws import to_step, uniforms

TYPES = ("call", "put")
CALL, PUT = option_terms.CALL, option_terms.PUT

COLUMNS = (
    Column("type", "call or put", labels=TYPES, entry=vendors.TYPE),
    Column("spot", "price of the underlying", entry=replace(vendors.SPOT, low=1e-9, high=1e12)),
    Column("strike", "in the spot's currency", entry=replace(vendors.STRIKE, low=1e-9, high=1e12)),
    Column("expiry", "years", entry=replace(vendors.EXPIRY, low=0, high=100)),
    Column("rate", "continuous, a year; 0.05 is 5%", entry=replace(vendors.INTEREST_RATE, low=-1, high=2)),
    Column(
        "dividend", "continuous yield, a year; not cash", entry=replace(vendors.DIVIDEND, low=-1, high=2, default=0)
    ),
    Column("volatility", "a year; 0.2 is 20%", entry=replace(vendors.VOL, low=0, high=10)),
)
PRICE = Column("price", "in the spot's currency", nonnegative=True, entry=replace(vendors.PRICE, low=0, high=1e12))
# Growth past e^10, on top of a large spot or a lucky path, could overflow fp32.
MOST_GROWTH = 10
_GROWTH_RULES = [
    Rule(
        (name, "expiry"),
        lambda rate, expiry: rate * expiry < -MOST_GROWTH,
        f"times the expiry, {{expiry}}, is under {-MOST_GROWTH}",
    )
    for name in ("rate", "dividend")
]
RULES: tuple[Rule | Conversion, ...] = (*option_terms.RULES, *_GROWTH_RULES, vendors.STRIKE_UNIT_RULE)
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
