"""What else a user's table may say about an option, and what that does to a Black-Scholes price."""

from collections.abc import Callable

from finbench.spec import DATE, Array, Column, Conversion, Entry, Rule, Within
from finbench.spec.entries import RATE, UnreadRule
from finbench.spec.late import np

CALL, PUT = 0, 1
_EUROPEAN, _AMERICAN, _UNSTATED = range(3)
# Rates are quoted to a basis point, and forwards to about this share of themselves.
_RATE_ROUNDING, _FORWARD_ROUNDING = 1.5e-4, 1e-3

_SYMBOL = Column(
    "occ_symbol",
    "such as SPY250718C00500000; gives type, strike and expiry, or must agree with their columns",
    entry=Entry(
        ("contract_symbol", "option_symbol", "osi_symbol", "option_ticker", "occ", "osi"),
        last_resorts=("symbol", "ticker", "contract", "option"),
    ),
)
# The Options Clearing Corporation's form: a root, the expiry as YYMMDD, C or P, and the strike in thousandths.
_OCC = r"(?i)^\s*(?:O:)?[.-]?[a-z][a-z0-9./]{0,5} *(\d\d)(\d\d)(\d\d)([cp])(\d{8})\s*$"
TYPE_IN_SYMBOL, STRIKE_IN_SYMBOL, EXPIRY_IN_SYMBOL = (
    Within(_SYMBOL, _OCC, t) for t in (r"\4", r"\5e-3", r"20\1-\2-\3")
)
_SYMBOL_TYPE, _SYMBOL_STRIKE, _SYMBOL_EXPIRY = (
    Column("symbol_type", "refused if it isn't type", ("c", "p"), entry=Entry(within=TYPE_IN_SYMBOL)),
    Column("symbol_strike", "refused if it isn't strike", entry=Entry(high=1e15, within=STRIKE_IN_SYMBOL)),
    Column("symbol_expiry", "refused if it isn't expiry's date", integer=DATE, entry=Entry(within=EXPIRY_IN_SYMBOL)),
)

QUOTE_DATE = Column(
    "quote_date",
    "where expiry holds dates, each row's years are counted from this",
    integer=DATE,
    entry=Entry(
        (
            *("quote_datetime", "quote_timestamp", "quote_readtime", "valuation_date", "val_date", "pricing_date"),
            *("as_of", "as_of_date", "data_date", "snapshot_date", "observation_date", "business_date"),
        ),
        last_resorts=("date", "datetime", "timestamp"),
        clue=r"\b(quote|valuation|price|pricing|as of) (date|datetime|timestamp)\b",
    ),
)
_TIME_OF_DAY = Column(
    "time_of_day",
    "refused where expiry holds dates: write the time in its date's cell",
    entry=Entry(("expiry_time", "expiration_time", "quote_time", "valuation_time"), pattern=r"\d:\d\d"),
)
_EXERCISE = Column(
    "exercise_style",
    "european or american; refused where the other style has another price",
    labels=("european", "american"),
    entry=Entry(
        ("exercise", "exercise_type", "exer_style", "ex_style", "opt_exer_typ", "option_style", "style", "ame_euro"),
        spellings={
            _EUROPEAN: ("european", "e", "eu", "eur", "euro"),
            _AMERICAN: ("american", "a", "am", "ame", "amer"),
            _UNSTATED: ("vanilla", "plain vanilla", "standard"),
        },
        spellings_under={
            header: {style: ("true", "y", "yes", "1"), 1 - style: ("false", "n", "no", "0")}
            for style, name in ((_EUROPEAN, "european"), (_AMERICAN, "american"))
            for header in (name, f"is{name}")
        },
        clue=r"\bexercise (style|type)\b|^(is )?(american|european)$",
    ),
)
_KIND = Column("option_kind", "any cell that names an exotic option, such as barrier, refuses its row")
# A cell that names a kind of option and nothing else, which `American Airlines` and `Digital Realty` don't.
_ONLY = r"^\W*((call|put|fx|equity|plain|vanilla)\W+)*({})(\W*(call|put|option|style|exercise|vanilla|[cp])s?)*\W*$"
_EXOTIC = (
    r"asian|average (price|rate|strike)|bermudan?|(single |double )?barrier|knock.?(in|out)|"
    r"(up|down)\W*(and)?\W*(in|out)|(one|no).?touch|lookback|cliquet|chooser|quanto|swaption"
)
_EX_DIVIDEND = Column(
    "ex_dividend_date",
    "shows that a bare `dividend` may be cash, which is refused",
    integer=DATE,
    entry=Entry(
        ("ex_div_date", "ex_date", "div_ex_date", "dvd_ex_date", "dividend_ex_date", "dividend_date", "div_date")
    ),
)
_CASH_DIVIDEND = Column(
    "cash_dividend",
    "refused unless it is 0, or is known to come after expiry",
    entry=Entry(
        (
            *("dividend_amount", "div_amount", "div_amt", "dividend_cash", "cash_div", "discrete_dividend"),
            *("dividend_per_share", "dps", "next_dividend"),
        ),
        # An input is matched first, so these are left only by headers such as `Dividend ($)`.
        last_resorts=("dividend", "dividends", "div"),
        clue=r"\bdiv(idend)?s? (per share|amount|amt)\b|\b(cash|discrete) div",
        high=1e15,
    ),
)
_DIVIDENDS_VALUE = Column(
    "pv_dividends", "refused unless it is 0", entry=Entry(("pv_div", "dividend_pv", "pv_of_dividends"), high=1e15)
)
_CARRY = Column(
    "cost_of_carry",
    "rate less dividend; gives dividend if that has no column",
    entry=Entry(("b", "carry_rate"), -3, 3, scale=RATE),
)
_BORROW = Column(
    "borrow_rate",
    "refused unless it is 0: add it to dividend",
    entry=Entry(("borrow", "borrow_cost", "borrow_fee", "stock_loan_fee"), -1e15, 1e15, per_hundred=True),
)
_FORWARD = Column(
    "forward",
    "refused if it isn't the one that spot, rate and dividend give",
    entry=Entry(("forward_price", "fwd", "fwd_price", "futures_price"), high=1e15),
)
_BARRIER = Column(
    "barrier",
    "refused unless it is 0",
    entry=Entry(
        ("barrier_level", "knock_out", "knock_in"), high=1e15, clue=r"\b(barrier|knock (in|out)) (level|price)\b"
    ),
)
_PREMIUM_UNIT = Column(
    "premium_currency",
    "refused if it isn't the spot's",
    entry=Entry(
        ("premium_ccy", "premium_unit", "price_currency", "price_ccy", "price_unit"),
        last_resorts=("quote_currency", "currency"),
        pattern=r"^(?!.*(?:pips|%))\w+|pips|%",
    ),
)
_SPOT_CURRENCY = Column(
    "spot_currency",
    "for the other currencies",
    entry=Entry(("spot_ccy", "underlying_currency", "underlying_ccy"), pattern=r"\w+"),
)
_STRIKE_CURRENCY = Column(
    "strike_currency", "refused if it isn't the spot's", entry=Entry(("strike_ccy",), pattern=r"\w+")
)
_PAIR = Column(
    "currency_pair",
    "such as EURUSD, whose spot is in USD; for premium_currency",
    entry=Entry(("pair", "ccy_pair"), pattern=r"[a-z]{3}$"),
)
_NOT_CASH = ("%", "pct", "percent", "bp", "bps", "pips", "cents", "pence", "vol", "btc", "eth")


def _may_pay_to_exercise_early(kind: Array, expiry: Array, rate: Array, dividend: Array) -> Array:
    """Exercising a put early earns the rate and forgoes the dividend. A call does the reverse."""
    earned, forgone = np.where(kind == PUT, rate, dividend), np.where(kind == PUT, dividend, rate)
    return np.asarray((expiry > 0) & (earned > np.minimum(forgone, 0)))


def _exercise_rules(refused: int, advice: str) -> tuple[Rule, Rule]:
    """For a column of styles, and for the style's name in any other."""
    style, other = _EXERCISE.labels[refused], _EXERCISE.labels[1 - refused]
    rule = Rule(
        (_EXERCISE, "type", "expiry", "rate", "dividend"),
        lambda style, *option: (style == refused) & _may_pay_to_exercise_early(*option),
        f"has another price than the {other.title()} option that would be priced{advice}",
        applies=lambda params: params.get("exercise", "european") != style,
        flags=(("set", "exercise", "european"),),
    )
    in_any_cell = {"is_broken": lambda found, *option: found & _may_pay_to_exercise_early(*option)}
    return rule, UnreadRule(**vars(rule) | in_any_cell, words=_ONLY.format(style), harmless_headers="region|market")


def _could_be_yields(values: Array, spot: Array, expiry: Array) -> Array:
    """Unlike a price or a Greek, a dividend yield is the same at every strike."""
    if not (np.abs(values := np.nan_to_num(values)) < RATE.first_below).all():
        return np.zeros(len(values), bool)
    order = np.lexsort((spot, expiry))
    varies = (np.diff(values[order]) != 0) & (np.diff(spot[order]) == 0) & (np.diff(expiry[order]) == 0)
    return np.asarray((values != 0) & ~varies.any())


def _quote_date_rule(harmless_headers: str, is_suspect: Callable[[Array, Array], Array]) -> Rule:
    def could_be(day: Array, start: Array, expiry: Array) -> Array:
        days_left = np.floor(start + 365 * expiry + 1e-6) - day
        return np.asarray(is_suspect(day, start) & (days_left > 3) & ~((days_left < -1) | (days_left > 36_500)).any())

    return UnreadRule(
        (QUOTE_DATE, QUOTE_DATE, "expiry"),
        could_be,
        "The dates in {header} could be the days that the rows were quoted, and aren't the day that expiry is counted "
        "from. Say whether they are with {flags}. With the first, give no valuation date",
        is_doubt=True,
        share=0,
        flags=(("column", "quote_date", "{header}"), ("column", "quote_date", "")),
        harmless_headers=harmless_headers,
    )


def _is_paid(amount: Array, ex_dividend: Array, start: Array, expiry: Array) -> Array:
    """Unless its date is known to be after expiry. One that is past is the last of a series that goes on."""
    days = ex_dividend - np.floor(start)
    return np.asarray((np.abs(amount) > 0) & (expiry > 0) & ~(days > 365 * expiry + 1))


def _is_other_currency(premium: Array, spot: Array, strike: Array, pair: Array) -> Array:
    known = np.where(spot != "", spot, np.where(strike != "", strike, pair))
    return np.asarray((premium != "") & np.where(known != "", premium != known, np.isin(premium, _NOT_CASH)))


def _is_other_strike(own: Array, strike: Array) -> Array:
    """One in thousandths is left to the rule that asks for its unit."""
    return np.asarray((np.abs(own - strike) > 0.0051) & (np.abs(1000 * own - strike) > 0.5))


# Headers of dates, and of small numbers, that change no price.
_EVENTS = r"\b(last|ex|div|earn|settle|deliver|pay|premium|matur|fixing)|^last"
_QUOTES_AND_GREEKS = (
    r"price|premium|\b(bid|ask|mid|last|mark|close|open|high|low|settle|value|pn?l|iv|hv|rv)\b|vol|delta|gamma|vega"
    "|theta|rho|change|chg|return|spread|fee|commission|weight|tick|size|quantity|qty|error"
)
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
        (_TIME_OF_DAY, QUOTE_DATE),
        lambda time, start: (time != "") & ~np.isnan(start),
        "is a time of day, which is counted only in its date's own cell, as in 2025-06-30 16:00",
    ),
    *_exercise_rules(_AMERICAN, ". binomial and finite-difference price American options"),
    *_exercise_rules(_EUROPEAN, " without {flags}"),
    UnreadRule(
        (_KIND,),
        lambda found: found,
        "isn't a plain option",
        words=_ONLY.format(_EXOTIC),
        harmless_headers="region|market",
    ),
    Rule((_SYMBOL_TYPE, "type"), lambda own, kind: own == 1 - kind, "disagrees with type, {type}"),
    Rule((_SYMBOL_STRIKE, "strike"), _is_other_strike, "disagrees with strike, {strike}"),
    # Until 2015, a symbol had the Saturday after the last day of trading.
    Rule(
        (_SYMBOL_EXPIRY, QUOTE_DATE, "expiry"),
        lambda own, start, expiry: np.abs(own - start - 365 * expiry) > 2.5,
        "disagrees with expiry, {expiry}",
    ),
    _quote_date_rule(_EVENTS, np.greater),
    _quote_date_rule(rf"{_EVENTS}|trade|deal|open|purchase|buy|bought|entry|creat|issue|list|start|grant", np.less),
    UnreadRule(
        ("dividend", "spot", "expiry"),
        _could_be_yields,
        "There is no column for dividend, and the numbers in {header} could be yields. Say which with {flags}",
        is_doubt=True,
        share=0,
        flags=(("column", "dividend", "{header}"), ("column", "dividend", "")),
        harmless_headers=_QUOTES_AND_GREEKS,
    ),
)
PREMIUM_RULE = Rule(
    (_PREMIUM_UNIT, _SPOT_CURRENCY, _STRIKE_CURRENCY, _PAIR),
    _is_other_currency,
    "isn't the spot's currency, which the price must be in",
)
