"""The headers, units and spellings that files give an option's inputs."""

from finbench.books.vendors import option_terms
from finbench.books.vendors.entries import VendorEntry
from finbench.books.vendors.option_terms import CALL, PUT
from finbench.spec.entries import MONEY, RATE, VOLATILITY, YEARS, Rule

TYPE = VendorEntry(
    ("cp_flag", "cp", "pc", "call_put", "put_call", "call_or_put", "option_type", "opt_type", "right", "flag", "kind"),
    spellings={CALL: ("call", "c", "calls", "ce"), PUT: ("put", "p", "puts", "pe")},
    within=option_terms.TYPE_IN_SYMBOL,
)
SPOT = VendorEntry(("S", "S0", "spot_price", "underlying_price", "stock_price", "asset_price"))
STRIKE = VendorEntry(
    ("K", "X", "strike_price", "exercise_price"), scale=MONEY, currency_of="spot", within=option_terms.STRIKE_IN_SYMBOL
)
EXPIRY = VendorEntry(
    (
        *("T", "tau", "ttm", "tte", "dte", "time", "tenor", "maturity", "expiration", "exdate"),
        *("time_to_expiry", "time_to_expiration", "time_to_maturity"),
    ),
    scale=YEARS,
    within=option_terms.EXPIRY_IN_SYMBOL,
    counted_from=option_terms.QUOTE_DATE,
)
_DOMESTIC = ("rd", "r_dom", "r_domestic", "domestic_rate", "domestic_interest_rate", "dom_rate", "rate_dom")
_FOREIGN = ("r_for", "r_foreign", "foreign_rate", "foreign_interest_rate", "for_rate", "rate_for", "rate_foreign")
INTEREST_RATE = VendorEntry(
    ("r", "risk_free", "risk_free_rate", "interest_rate", "rate_domestic", *_DOMESTIC), scale=RATE, last_resorts=("rf",)
)
DIVIDEND = VendorEntry(
    (
        *("q", "div", "dividends", "div_yield", "div_yld", "dividend_yield", "dividend_rate", "dvd_yld"),
        *("continuous_yield", "convenience_yield", "lease_rate", *_FOREIGN),
    ),
    scale=RATE,
    # `rf` is the risk-free rate, unless that has another column. Then it is a currency option's foreign rate.
    last_resorts=("rf",),
    header_hint=r"\b(divi?d\w*|divs?|dvd|foreign)\b|yield|yld|^(rf|r f|dy)( %)?$",
    # Yahoo's dividendRate is cash for each share.
    disputed_headers=("dividend_rate",),
    vague_headers=("dividend", "dividends", "div", "dividend_rate"),
)
VOL = VendorEntry(("vol", "sigma", "σ", "iv", "implied_vol", "implied_volatility", "impl_volatility"), scale=VOLATILITY)
PRICE = VendorEntry(("option_price", "market_price", "premium", "mid", "mid_price"), scale=MONEY, currency_of="spot")

STRIKE_UNIT_RULE = Rule(
    ("strike", "spot"),
    lambda strike, spot: strike > 50 * spot,
    "Most strikes are over 50 times the spot, and some vendors give them times 1,000. Say which with {flags}",
    is_doubt=True,
    unless_unit_of="strike",
    flags=(("unit", "strike", "thousandths"), ("unit", "strike", "money")),
)
