"""What else a user's table may say about an option, and what that does to a Black-Scholes price."""

import numpy as np

from finbench.books.vendors.entries import Question, term
from finbench.spec import Array, Conversion, Rule, Within
from finbench.spec.entries import RATE

CALL, PUT = 0, 1
_EUROPEAN, _AMERICAN, _UNSTATED = range(3)
# Rates are quoted to a basis point, and forwards to about this share of themselves.
_RATE_ROUNDING, _FORWARD_ROUNDING = 1.5e-4, 1e-3

_SYMBOL = term(
    "occ_symbol",
    "such as SPY250718C00500000, under any header; gives type, strike and expiry, or must agree with their columns",
    "contract_symbol option_symbol osi_symbol option_ticker occ osi",
    last_resorts=("symbol", "ticker", "contract", "option"),
)
# The Options Clearing Corporation's form: a root, the expiry as YYMMDD, C or P, and the strike in thousandths.
_OCC = r"(?i)^\s*(?:O:)?[.-]?[a-z][a-z0-9./]{0,5} *(\d\d)(\d\d)(\d\d)([cp])(\d{8})\s*$"
TYPE_IN_SYMBOL, STRIKE_IN_SYMBOL, EXPIRY_IN_SYMBOL = (
    Within(_SYMBOL, _OCC, t) for t in (r"\4", r"\5e-3", r"20\1-\2-\3")
)
_LETTERS = {CALL: ("c",), PUT: ("p",)}
# A cell that gives an option's type: as a word, or in Deribit's or Bloomberg's symbol.
_SHOWS_TYPE = r"(^|\d ){0}$|\d[a-z]{{3}}\d\d-\d+-{0:.1}$|\d/\d\d/\d\d {0:.1}\d"
_TYPES = {CALL: _SHOWS_TYPE.format("call"), PUT: _SHOWS_TYPE.format("put")}
_SYMBOL_TYPE = term(
    "symbol_type", "refused if it isn't type", within=TYPE_IN_SYMBOL, spellings=_LETTERS, cell_patterns=_TYPES
)
_SYMBOL_STRIKE = term("symbol_strike", "refused if it isn't strike", within=STRIKE_IN_SYMBOL)
_SYMBOL_EXPIRY = term("symbol_date", "refused if it isn't expiry", within=EXPIRY_IN_SYMBOL)

QUOTE_DATE = term(
    "quote_date",
    "where expiry holds dates, each row's years are counted from this",
    "quote_readtime val_date price_date as_of data_date snapshot_date observation_date business_date",
    last_resorts=("date", "datetime", "timestamp"),
    header_hint=r"\b(quote|valuation|price|pricing|as ?of) ?(date|dt|datetime|timestamp)\b",
)
_TIME = term(
    "time_of_day",
    "refused where expiry holds dates: write the time in its date's cell",
    "expiry_time expiration_time quote_time valuation_time",
    pattern=r"\d:\d\d",
)
# A cell that names a kind of option, which `American Airlines` doesn't.
_NAMES = r"^\W*((call|put)\W+)?({0})\W*$|\b({0})\W*(call|put|option|style|exercise|vanilla)s?\b"
_EXOTIC = r"asian|bermudan|barrier|binary|digital|knock.?(in|out)|(up|down).and.(in|out)|(one|no).touch|lookback|quanto"
# Under these headers, Asian and American are places.
_PLACES = "region|market|sector"
_STYLES = {"european": _EUROPEAN, "american": _AMERICAN}
_EXERCISE = term(
    "exercise_style",
    "european or american, under any header; refused where the other style has another price",
    "exercise exer_style ex_style opt_exer_typ option_style style ame_euro",
    spellings={
        _EUROPEAN: ("european", "e", "eu", "eur", "euro"),
        _AMERICAN: ("american", "a", "am", "ame", "amer"),
        _UNSTATED: ("vanilla", "plain vanilla", "standard"),
    },
    spellings_under={
        header: {style: ("true", "y", "yes", "1"), 1 - style: ("false", "n", "no", "0")}
        for name, style in _STYLES.items()
        for header in (name, f"is{name}")
    },
    header_hint=r"\b(exer|opt)\w* ?style\b|\bexercise ?type\b|^(is )?(american|european)$",
    cell_patterns={style: _NAMES.format(name) for name, style in _STYLES.items()},
    harmless_headers=_PLACES,
)
_KIND = term(
    "option_kind",
    "refused if any unread cell names an exotic option",
    cell_patterns={1: _NAMES.format(_EXOTIC)},
    harmless_headers=_PLACES,
)
_EX_DIVIDEND = term(
    "ex_dividend_date",
    "shows that a bare `dividend` may be cash, which is refused",
    "ex_div_date ex_date div_ex_date dvd_ex_date dividend_ex_date dividend_date div_date",
)
_CASH_DIVIDEND = term(
    "cash_dividend",
    "refused unless it is 0, or is known to come after expiry",
    "dividend_cash dps next_dividend",
    # An input is matched first, so these are left only by headers such as `Dividend ($)`.
    last_resorts=("dividend", "dividends", "div"),
    header_hint=r"\bdiv(idend)?s? ?(per ?share|amount|amt)\b|\b(cash|discrete) ?div",
)
_DIVIDENDS_VALUE = term("pv_dividends", "refused unless it is 0", "pv_div dividend_pv pv_of_dividends")
_CARRY = term("cost_of_carry", "rate less dividend, which it may give", "b carry_rate", low=-3, high=3, scale=RATE)
_BORROW = term(
    "borrow_rate", "refused unless 0", "borrow borrow_cost borrow_fee stock_loan_fee", low=-1e15, per_hundred=True
)
_FORWARD = term("forward", "refused unless the inputs give it", "forward_price fwd fwd_price futures_price")
_BARRIER = term(
    "barrier", "refused unless 0", "knock_out knock_in", header_hint=r"\b(barrier|knock (in|out)) ?(level|price)\b"
)
_PREMIUM_UNIT = term(
    "premium_currency",
    "refused if it isn't the spot's",
    "premium_ccy premium_unit price_currency price_ccy price_unit",
    last_resorts=("quote_currency", "currency"),
    pattern=r"^(?!.*(?:pips|%))\w+|pips|%",
)
_SPOT_CURRENCY = term("spot_currency", "for the others", "spot_ccy underlying_currency underlying_ccy", pattern=r"\w+")
_STRIKE_CURRENCY = term("strike_currency", "refused if it isn't the spot's", "strike_ccy", pattern=r"\w+")
_PAIR = term("currency_pair", "such as EURUSD, whose spot is in USD", "pair ccy_pair", pattern=r"[a-z]{3}$")
_NOT_CASH = ("%", "pct", "percent", "bp", "bps", "pips", "cents", "pence", "vol", "btc", "eth")

# Headers of columns that change no price: dates after the quote date, dates before it, and small numbers.
_EVENTS = r"\b(last ?(trad|day)|ex\b|div|earn|settle|deliver|pay|premium)"
_DEALS = f"{_EVENTS}|last|trade|deal|open|purchase|bought|entry|creat|issue|list|start|vol|interest|qty|quantity"
_QUOTES = r"\b(bid|ask|mid|last|mark|close|high|low|pn?l|[hir]v)\b|price|premium|theo|change|return|spread|fee|commis"
_STATISTICS = "vol|delta|gamma|vega|theta|rho|weight|tick|size|quantity|qty|error|margin|prob|money"


def _may_pay_to_exercise_early(kind: Array, expiry: Array, rate: Array, dividend: Array) -> Array:
    """Exercising a put early earns the rate and forgoes the dividend. A call does the reverse."""
    earned, forgone = np.where(kind == PUT, rate, dividend), np.where(kind == PUT, dividend, rate)
    return np.asarray((expiry > 0) & (earned > np.minimum(forgone, 0)))


def _exercise_rule(refused: str, priced: str, advice: str) -> Rule:
    return Rule(
        (_EXERCISE, "type", "expiry", "rate", "dividend"),
        lambda style, *rest: (style == _STYLES[refused]) & _may_pay_to_exercise_early(*rest),
        f"has another price than the {priced} option that would be priced{advice}",
        applies=lambda params: params.get("exercise", "european") != refused,
        flags=(("set", "exercise", "european"),),
    )


def _could_be_yields(values: Array, spot: Array, expiry: Array) -> Array:
    """Unlike a price or a Greek, a dividend yield is the same at every strike."""
    values, order = np.nan_to_num(values), np.lexsort((spot, expiry))
    varies = (np.diff(values[order]) != 0) & (np.diff(spot[order]) == 0) & (np.diff(expiry[order]) == 0)
    return np.asarray((values != 0) & ~(varies.any() or np.abs(values).max() >= RATE.first_below))


def _days_after_start(day: Array, start: Array, expiry: Array) -> Array:
    """Each day less the start. NaN for a day near expiry or far before it, and for all if any is after expiry."""
    days_left = start + 365 * expiry - day
    return np.where((days_left > 3) & (days_left < 15 * 365) & ~(days_left < -1).any(), day - start, np.nan)


def _is_paid(amount: Array, ex_dividend: Array, start: Array, expiry: Array) -> Array:
    """Whether cash may be paid before expiry. A dividend whose date is past is the last of a series that goes on."""
    days = ex_dividend - np.floor(start)
    return np.asarray((np.abs(amount) > 0) & (expiry > 0) & ~(days > 365 * expiry + 1))


def _is_other_currency(premium: Array, spot: Array, strike: Array, pair: Array) -> Array:
    known = np.where(spot != "", spot, np.where(strike != "", strike, pair))
    return np.asarray((premium != "") & np.where(known != "", premium != known, np.isin(premium, _NOT_CASH)))


RULES: tuple[Rule | Conversion, ...] = (
    Conversion(
        (_CARRY, "rate"),
        "dividend",
        lambda carry, rate: np.nan_to_num(rate - carry),
        "dividend is the rate less the cost of carry.",
        only_if_absent=True,
    ),
    Rule(
        (_CARRY, "rate", "dividend"),
        lambda carry, rate, dividend: np.abs(rate - dividend - carry) > _RATE_ROUNDING,
        "isn't the rate less the dividend",
    ),
    Rule(
        (_EX_DIVIDEND, "dividend"),
        lambda ex_dividend, dividend: dividend != 0,
        "suggests that the dividend, {dividend}, is cash. finbench takes only a yield; if it is one, give {flags}",
        unless_unit_of="dividend",
        flags=(("unit", "dividend", "decimal"),),
    ),
    Rule((_CASH_DIVIDEND, _EX_DIVIDEND, QUOTE_DATE, "expiry"), _is_paid, "is cash, and finbench takes only a yield"),
    Rule((_DIVIDENDS_VALUE,), lambda value: value > 0, "is cash, and finbench takes only a yield"),
    Rule(
        (_STRIKE_CURRENCY, _SPOT_CURRENCY),
        lambda strike, spot: (strike != "") & (spot != "") & (strike != spot),
        "isn't the spot's currency, {spot_currency}",
    ),
    Rule((_BORROW,), lambda rate: np.abs(rate) > 0, "acts as a dividend yield, so it must be added to that"),
    Rule(
        (_FORWARD, "spot", "expiry", "rate", "dividend"),
        lambda forward, spot, expiry, rate, dividend: (
            (forward > 0) & (np.abs(np.log(forward / spot) - (rate - dividend) * expiry) > _FORWARD_ROUNDING)
        ),
        "isn't the forward that spot, rate and dividend give",
    ),
    Rule((_BARRIER,), lambda level: level > 0, "makes it a barrier option, which finbench doesn't price"),
    Rule(
        (_TIME, QUOTE_DATE),
        lambda time, start: (time != "") & ~np.isnan(start),
        "is a time of day, which is counted only in its date's own cell, as in 2025-06-30 16:00",
    ),
    _exercise_rule("american", "European", ". binomial and finite-difference price American options"),
    _exercise_rule("european", "American", " without {flags}"),
    Rule((_KIND,), lambda found: found == 1, "is no plain option"),
    Rule((_SYMBOL_TYPE, "type"), lambda own, kind: own == 1 - kind, "disagrees with type, {type}"),
    # A strike in thousandths is left to the rule that asks for its unit.
    Rule(
        (_SYMBOL_STRIKE, "strike"),
        lambda own, strike: (np.abs(own - strike) > 0.0051) & (np.abs(1000 * own - strike) > 0.5),
        "disagrees with strike, {strike}",
    ),
    # Until 2015, a symbol had the Saturday after the last day of trading.
    Rule(
        (_SYMBOL_EXPIRY, QUOTE_DATE, "expiry"),
        lambda own, start, expiry: np.abs(own - start - 365 * expiry) > 2.5,
        "disagrees with expiry, {expiry}",
    ),
    Question(
        (QUOTE_DATE, QUOTE_DATE, "expiry"), lambda *dates: _days_after_start(*dates) > 0, harmless_headers=_EVENTS
    ),
    Question((QUOTE_DATE, QUOTE_DATE, "expiry"), lambda *dates: _days_after_start(*dates) < 0, harmless_headers=_DEALS),
    Question(("dividend", "spot", "expiry"), _could_be_yields, harmless_headers=f"{_QUOTES}|{_STATISTICS}"),
)
PREMIUM_RULE = Rule(
    (_PREMIUM_UNIT, _SPOT_CURRENCY, _STRIKE_CURRENCY, _PAIR),
    _is_other_currency,
    "isn't the spot's currency, which the price must be in",
)
