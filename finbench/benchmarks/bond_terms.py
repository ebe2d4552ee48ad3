"""What else a user's table may say about a bond, and what that does to a plain fixed-rate bond's yield."""

from __future__ import annotations

import operator
from typing import TYPE_CHECKING

from finbench.spec import DATE, Array, Column, Conversion, Entry, Rule
from finbench.spec.late import np

if TYPE_CHECKING:
    from finbench.reference.bonds import Bonds

# In days from 1970: a year before the first date that a table may hold.
LONG_AGO = -26_000
_SCHEDULE = ("maturity", "frequency")
_YES = r"^(?:y|yes|true|t|1|x)$"
_NOT_FIXED = r"\b(?:tips|frn|float(?:ing|er)?|variable|inflation|index.linked|linker|i/l|step.up)\b"


def _date(name: str, meaning: str, *aliases: str, before: str | None = None) -> Column:
    return Column(name, meaning, integer=DATE, entry=Entry(aliases, before=before))


_DATED = _date(
    "dated_date",
    "when interest starts to accrue; takes the place of issue",
    *(
        "dated",
        "accrual_date",
        "first_accrual",
        "interest_accrual_date",
        "int_acc_date",
        "accrual_start",
        "interest_start",
    ),
    before="settlement",
)
_FIRST_COUPON = _date(
    "first_coupon_date",
    "refused if a long first period is still running, or if it is off the schedule",
    *("first_coupon", "first_cpn", "first_interest", "first_interest_payment", "first_payment", "first_pay"),
)
_NEXT_COUPON = _date("next_coupon_date", "refused if it is off the schedule", "nxt_cpn_date", "next_cpn_date")
_EX_DIVIDEND = _date(
    "ex_dividend_date",
    "refused for a trade from then until the coupon",
    *("ex_div_date", "ex_coupon_date", "ex_interest_date", "ex_date", "xd_date", "next_ex_dividend_date"),
)
_EX_DAYS = Column(
    "ex_dividend_days",
    "the same, as business days before each coupon",
    entry=Entry(("ex_div_days", "ex_coupon_days"), high=366),
)
_DIRTY_PRICE = Column(
    "dirty_price",
    "per 100; gives clean_price if that has no column",
    entry=Entry(("dirty", "price_dirty", "full_price", "invoice_price", "px_dirty"), 0.01, 10_000, per_hundred=True),
)
_PRICE_TYPE = Column("price_type", "refused if it is dirty", entry=Entry(("quote_type",), pattern="dirty|full|yield"))
_REDEMPTION = Column(
    "redemption_value",
    "refused unless it is 100",
    entry=Entry(("redemption", "redemption_price", "redemp_val", "maturity_price"), high=1e15, per_hundred=True),
)
_FACTOR = Column("index_ratio", "refused unless it is 1", entry=Entry(("index_factor", "inflation_factor"), high=1e15))
# Each is refused where its pattern is found.
_KINDS = tuple(
    Column(name, "refused if it shows that the coupons or the principal vary", entry=Entry(aliases, pattern=pattern))
    for name, aliases, pattern in (
        (
            "coupon_type",
            ("cpn_type", "cpn_typ", "rate_type", "interest_type"),
            r"^(?!fix|f$|zero|z$|straight|plain|reg|n/?a$|none)\w+",
        ),
        ("index_linked", ("is_index_linked", "inflation_linked", "is_inflation_linked", "linker", "tips"), _YES),
        ("floating", ("is_floating", "floater", "is_floater", "frn"), _YES),
        ("amortising", ("amortizing", "is_amortizing", "sinkable", "sinking_fund"), _YES),
        (
            "reference_index",
            ("reference_rate", "reset_index", "floating_index", "rate_index"),
            r"^(?!n/?a$|none|fix)\w+",
        ),
        ("bond_type", ("security_type", "instrument_type", "type"), _NOT_FIXED),
        ("bond_name", ("name", "security_name", "description", "security_description"), _NOT_FIXED),
    )
)


def _bonds(issue: Array, maturity: Array, coupon: Array, frequency: Array, day_count: Array) -> Bonds:
    from finbench.reference.bonds import Bonds

    dates = (days.astype("datetime64[D]") for days in (issue, maturity))
    return Bonds(next(dates), next(dates), coupon, frequency.astype(np.int64), day_count.astype(np.int64))


def _coupon_after(day: Array, maturity: Array, frequency: Array) -> Array:
    """The day of the schedule's first coupon after each day, or NaN if that is."""
    from finbench.reference.bonds import coupon_date, coupons_after

    unused = np.zeros(len(day))
    bonds = _bonds(maturity, maturity, unused, frequency, unused)
    dates = np.nan_to_num(day).astype(np.int64).astype("datetime64[D]")
    return np.where(np.isnan(day), np.nan, coupon_date(bonds, coupons_after(bonds, dates)).astype(np.int64))


def _scheduled(paid: Array, *schedule: Array) -> Array:
    """The coupon date that a payment stands for, which is its own day unless it was moved off a weekend."""
    near = _coupon_after(paid - 4, *schedule)
    # 1970 began on a Thursday.
    return np.where(((near + 3) % 7 >= 5) & (np.abs(near - paid) <= 3), near, paid)


def _has_odd_first_coupon(first: Array, issue: Array, settlement: Array, *schedule: Array) -> Array:
    first = _scheduled(first, *schedule)
    is_off_schedule = _coupon_after(first - 1, *schedule) > first
    return np.asarray(is_off_schedule | ((settlement < first) & (_coupon_after(issue, *schedule) != first)))


def _has_odd_next_coupon(paid: Array, settlement: Array, *schedule: Array) -> Array:
    """One that is on or before settlement is merely stale."""
    paid = _scheduled(paid, *schedule)
    return np.asarray((paid > settlement) & (paid != _coupon_after(settlement, *schedule)))


def _clean_price(dirty_price: Array, settlement: Array, *bond: Array) -> Array:
    from finbench.reference.bonds import accrued

    return np.asarray(dirty_price - accrued(_bonds(*bond), settlement.astype("datetime64[D]")))


def _is_in_final_period(settlement: Array, maturity: Array, frequency: Array) -> Array:
    is_final = maturity - settlement <= 366
    if is_final.any():
        near = np.flatnonzero(is_final)
        is_final[near] = _coupon_after(settlement[near], maturity[near], frequency[near]) == maturity[near]
    return np.asarray(is_final)


def ex_dividend_rules(day: str) -> tuple[Rule, ...]:
    """For a trade on the date in this input."""
    reason = f"leaves the next coupon with the seller at {day}, {{{day}}}, and finbench gives it to the buyer"
    return (
        Rule(
            (_EX_DIVIDEND, day, "coupon", *_SCHEDULE),
            lambda ex, on, coupon, *schedule: (coupon > 0) & (ex <= on) & (on < _coupon_after(ex - 1, *schedule)),
            reason,
        ),
        # Holidays aren't known, so this allows for a long weekend.
        Rule(
            (_EX_DAYS, day, "coupon", *_SCHEDULE),
            lambda days, on, coupon, *schedule: (
                (coupon * days > 0) & (_coupon_after(on, *schedule) - on <= days * 7 / 5 + 4)
            ),
            reason.replace("leaves", "may leave"),
        ),
    )


RULES: tuple[Rule | Conversion, ...] = (
    *(Rule((kind,), lambda found: found != "", "shows that it is no plain fixed-rate bond") for kind in _KINDS),
    Rule((_FACTOR,), lambda ratio: (ratio > 0) & (ratio != 1), "shows that it is no plain fixed-rate bond"),
    Rule((_REDEMPTION,), lambda value: np.abs(value - 100) > 0, "isn't 100, at which finbench redeems every bond"),
    Rule((_PRICE_TYPE,), lambda found: found != "", "says that the price isn't a clean one"),
    Rule(
        ("frequency", "coupon"),
        lambda frequency, coupon: (frequency == 0) & (coupon > 0),
        "is for a zero coupon, and the coupon is {coupon}",
    ),
    Conversion(
        ("frequency",),
        "frequency",
        lambda frequency: np.where(frequency == 0, 2, frequency),
        "A zero coupon with a frequency of 0 has its yield compounded twice a year.",
    ),
    Rule((_DATED, "settlement"), operator.gt, "is after settlement, {settlement}"),
    Conversion(
        (_DATED, "issue"),
        "issue",
        lambda dated, issue: np.asarray(np.where(np.isnan(dated), issue, dated)),
        "Interest accrues from the dated date, in place of the issue date.",
    ),
    Rule(("settlement", "issue"), operator.lt, "is before issue, {issue}"),
    Rule(("settlement", "maturity"), operator.ge, "isn't before maturity, {maturity}"),
    Rule(
        (_FIRST_COUPON, "issue", "settlement", *_SCHEDULE),
        _has_odd_first_coupon,
        "isn't the first date after issue, {issue}, on a schedule counted back from maturity, {maturity}",
    ),
    Rule(
        (_NEXT_COUPON, "settlement", *_SCHEDULE),
        _has_odd_next_coupon,
        "isn't the next date on a schedule counted back from maturity, {maturity}, at a frequency of {frequency}",
    ),
    *ex_dividend_rules("settlement"),
    Conversion(
        (_DIRTY_PRICE, "settlement", "issue", "maturity", "coupon", "frequency", "day_count"),
        "clean_price",
        _clean_price,
        "clean_price is the dirty price less the accrued interest.",
        only_if_absent=True,
    ),
    Rule(
        ("settlement", *_SCHEDULE),
        _is_in_final_period,
        "Some bonds have one coupon left, and their yields are compounded. Excel and Bloomberg take those as simple "
        "interest, as finbench does with {flags}",
        is_remark=True,
        share=0,
        applies=lambda params: params.get("final_period") == "compounded",
        flags=(("set", "final_period", "simple"),),
    ),
)
