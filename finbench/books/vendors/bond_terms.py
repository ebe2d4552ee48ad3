"""What else a user's table may say about a bond, and what that does to a plain fixed-rate bond's yield."""

import operator

import numpy as np

from finbench.books.vendors.bond_inputs import LONG_AGO, PER_FACE_VALUE
from finbench.books.vendors.entries import Question, term
from finbench.reference.bonds import Bonds, accrued, coupon_date, coupons_after
from finbench.spec import Array, Column, Conversion, Rule

_SCHEDULE = ("maturity", "frequency")
_NOT_PLAIN = "shows that it is no plain fixed-rate bond"
# Words that name another kind of bond wherever they are, and then those that do so only as a whole cell.
_OTHER_KIND = (
    r"convertib|exchangeable|wandelanl|sinkable|sinking.?fund|amorti[sz]ing|(index|inflation|cpi).?(link|index|prot)"
    r"|floating.?rate|fix(ed)?\W*(to)?\W*float|\b(frn|floaters?|linker|tips|tii|oat[e€]?i|(mortgage|asset).backed)\b"
    r"|pass.?through|^\W*(float(ing)?|variable|step.?(up|down|cpn)|perpetual|coco|defaulted|[rc]?mbs|cmo)"
    r"(\W*(rate|coupon|bond|note)s?)*\W*$"
)
# These may be part of an issuer's name, as they are taken to be at the start of a longer one, or in Mexico's `de CV`.
_HINTS = r"(cpi|i/l|inflation|float(ing)?|flt|var|variable rate|step(.up)?|conv|pik|perp)"
_HINT_OF_KIND = rf"^{_HINTS}$|\w\W+{_HINTS}\b|^step.up|([^e]|[^d]e) cv\b|(sofr|sonia|ibor)\w* ?\+"
# Headers of dates that change no yield.
_EVENTS = r"trade|deal|purchase|bought|acqui|pric|quote|as ?of|report|valu|update|time|rating|auction|announc|^date$"


def _flag(name: str, aliases: str, header_hint: str | None = None) -> Column:
    yes = r"^(?:y|yes|true|t|1|1[.,]0|x)$"
    return term(name, "refused if it is true", aliases, pattern=yes, header_hint=header_hint)


_DATED = term(
    "dated_date",
    "when interest starts to accrue; takes the place of issue",
    "dated accrual_date first_accrual interest_accrual_date int_acc_date accrual_start interest_start",
    before="settlement",
)
_FIRST_COUPON = term(
    "first_coupon_date",
    "refused if a long first period is still running, or if it is off the schedule",
    "first_coupon first_cpn first_interest first_interest_payment first_payment first_pay",
    header_hint=r"\bfirst (coupon|cpn|int|interest)( payment| pay)? (date|dt)\b",
)
_NEXT_COUPON = term("next_coupon_date", "refused if it is off the schedule", "nxt_cpn_date next_cpn_date")
_EX_DIVIDEND = term(
    "ex_dividend_date",
    "refused for a trade from then until the coupon",
    "ex_date xd_date",
    header_hint=r"\b(next)?ex ?(div|dividend|coupon|cpn|interest) ?(date|dt)\b",
)
_EX_DAYS = term("ex_dividend_days", "the same, as business days before", "ex_div_days ex_coupon_days", high=366)
_IS_EX_DIVIDEND = _flag("is_ex_dividend", "ex_dividend ex_div xd")
_DIRTY_PRICE = term(
    "dirty_price",
    "per 100; gives clean_price if that has no column",
    "dirty price_dirty full_price invoice_price px_dirty",
    low=0.01,
    high=10_000,
    per_hundred=True,
)
_DIRTY = {"dirty": r"^\W*dirty( price)?\W*$"}
_PRICE_TYPE = term(
    "price_type", "refused if dirty", "quote_type", pattern="dirty|full|yield|discount", cell_patterns=_DIRTY
)
_REDEMPTION = term(
    "redemption_value",
    "refused unless it is 100",
    "redemption redemption_price redemption_amount redemp_val maturity_price",
    # A price that isn't par. Under these headers, a date, a word or a nominal amount changes nothing.
    pattern=r"^(?!100(?:[.,]0*)? ?%?$|0$)\d{1,3}(?:[.,](?:\d{1,2}|(?!000)\d+))? ?%?$",
)
_FACTOR = term("index_ratio", "refused unless it is 1", "index_factor inflation_factor")
_COUPON_TYPE = term(
    "coupon_type",
    "refused if it shows that the coupons vary",
    "cpn_type cpn_typ rate_type interest_type",
    pattern=r"flo?a?t|frn|var|step|index|link|infl|cpi|pik|adjust|^fix(?=(ed)?( rate| coupon)?$)",
)
_BOND_TYPE = term(
    "bond_type", "refused if any unread cell names a kind such as convertible", cell_patterns={1: _OTHER_KIND}
)
_BOND_NAME = term(
    "bond_name",
    "the same for a hint such as CPI, unless coupon_type is fixed",
    cell_patterns={1: _HINT_OF_KIND},
    harmless_headers="ticker|symbol|issuer",
)
_ASSET_CLASS = term(
    "asset_class",
    "the same for ABS, unless that is a ticker",
    cell_patterns={1: r"^\W*abs\W*((bond|note)s?)?$"},
    harmless_headers="ticker|symbol",
)
_KINDS = (
    _flag("index_linked", "linker tips", r"\binflation\b|\bindex linked\b"),
    _flag("floating", "frn", r"\bfloat(ing|er)\b"),
    _flag("amortising", "", r"\bamorti[sz]ing\b|\bsink(able|ing)\b"),
    _flag("convertible", "", r"\b(convertible|exchangeable|perpetual)\b"),
    term(
        "reference_index",
        "refused if there is one",
        "reference_rate rate_index",
        pattern=r"^(?!n/?a$|none|nan|null|fix|0)\w+",
        header_hint=r"\b(reset|floating) (index|idx)\b|indexation lag",
    ),
)


def _dates(days: Array) -> Array:
    return days.astype(np.int64).astype("datetime64[D]")


def _bonds(issue: Array, maturity: Array, coupon: Array, frequency: Array, day_count: Array) -> Bonds:
    return Bonds(_dates(issue), _dates(maturity), coupon, frequency.astype(np.int64), day_count.astype(np.int64))


def _coupon_after(day: Array, maturity: Array, frequency: Array) -> Array:
    """The first scheduled coupon date after each day. It is NaN where the day is NaN."""
    unused = np.zeros(len(day))
    bonds = _bonds(maturity, maturity, unused, frequency, unused)
    coupon = coupon_date(bonds, coupons_after(bonds, _dates(np.nan_to_num(day))))
    return np.where(np.isnan(day), np.nan, coupon.astype(np.int64))


def _scheduled(paid: Array, *schedule: Array) -> Array:
    """The coupon date that a payment stands for, which is its own day unless it was moved off a weekend."""
    near = _coupon_after(paid - 4, *schedule)
    # 1970 began on a Thursday.
    return np.where(((near + 3) % 7 >= 5) & (np.abs(near - paid) <= 3), near, paid)


def _has_odd_first_coupon(first: Array, issue: Array, settlement: Array, *schedule: Array) -> Array:
    first = _scheduled(first, *schedule)
    is_off_schedule = _coupon_after(first - 1, *schedule) > first
    return np.asarray(is_off_schedule | ((settlement < first) & (_coupon_after(issue, *schedule) != first)))


def _may_be_accrued_to(dated: Array, issue: Array, settlement: Array, *schedule: Array) -> Array:
    is_late = (issue > LONG_AGO) & (dated > issue + 31)
    is_in_this_period = _coupon_after(dated, *schedule) > settlement
    return np.asarray(is_late & is_in_this_period & (_coupon_after(dated - 1, *schedule) != dated))


def _has_odd_next_coupon(paid: Array, settlement: Array, *schedule: Array) -> Array:
    """Whether the next coupon date is off the schedule. One on or before settlement is merely stale."""
    paid = _scheduled(paid, *schedule)
    return np.asarray((paid > settlement) & (paid != _coupon_after(settlement, *schedule)))


def _clean_price(dirty_price: Array, settlement: Array, *bond: Array) -> Array:
    return np.asarray(dirty_price - accrued(_bonds(*bond), _dates(settlement)))


def _is_in_final_period(settlement: Array, maturity: Array, frequency: Array) -> Array:
    is_final = maturity - settlement <= 366
    if is_final.any():
        near = np.flatnonzero(is_final)
        is_final[near] = _coupon_after(settlement[near], maturity[near], frequency[near]) == maturity[near]
    return np.asarray(is_final)


def _could_be_issue(day: Array, settlement: Array, *schedule: Array) -> Array:
    """Whether it could be an issue date inside the current period. Dates all just before settlement are trades'."""
    is_possible = not (day > settlement).any() and (day < settlement - 7).any()
    return np.asarray(is_possible and (_coupon_after(day - 1, *schedule) > settlement))


def _could_be_dated(day: Array, issue: Array, settlement: Array, *schedule: Array) -> Array:
    """Whether it is the coupon date that starts the current period, and issue is later."""
    is_coupon = _coupon_after(day - 1, *schedule) == day
    return np.asarray(is_coupon & (day < issue) & (_coupon_after(day, *schedule) > settlement))


def _could_be_ex_dividend(day: Array, settlement: Array, *schedule: Array) -> Array:
    coupon = _coupon_after(day, *schedule)
    return np.asarray((day <= settlement) & (settlement < coupon) & ~(coupon - day > 16).any())


def ex_dividend_rules(day: str) -> tuple[Rule, ...]:
    """The rules that refuse an ex-dividend trade on the date in the input `day`."""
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


# What kind of bond a row is, and when its interest starts. These precede any rule on the order of its dates.
CONTRACT_RULES: tuple[Rule | Conversion, ...] = (
    *(Rule((kind,), lambda found: found != "", _NOT_PLAIN) for kind in _KINDS),
    Rule((_COUPON_TYPE,), lambda found: (found != "") & (found != "fix"), _NOT_PLAIN),
    Rule((_FACTOR,), lambda ratio: (ratio > 0) & (ratio != 1), _NOT_PLAIN),
    Rule((_BOND_TYPE,), lambda found: found == 1, _NOT_PLAIN),
    Rule((_ASSET_CLASS,), lambda found: found == 1, _NOT_PLAIN),
    Rule(
        (_BOND_NAME, _COUPON_TYPE),
        lambda found, coupon_type: (found == 1) & (coupon_type == ""),
        "suggests that it is no plain fixed-rate bond. If it is one, give {flags}",
        flags=(("value", "coupon_type", "fixed"),),
    ),
    Rule(
        ("clean_price",),
        lambda price: (price < 2) | (price > 500),
        "Most prices are far from 100, so they may be for another face value. Say which with {flags}",
        is_doubt=True,
        unless_unit_of="clean_price",
        flags=tuple(("unit", "clean_price", unit) for unit in PER_FACE_VALUE.units),
    ),
    Rule((_REDEMPTION,), lambda found: found != "", "isn't 100, at which finbench redeems every bond"),
    Rule((_IS_EX_DIVIDEND,), lambda found: found != "", "leaves the next coupon with the seller, which finbench can't"),
    # Until it is converted from the dirty one, a clean price that has no column is 0.
    Rule(
        (_PRICE_TYPE, "clean_price", _DIRTY_PRICE),
        lambda found, clean, dirty: (found != "") & (clean > 0) & ~(dirty > clean),
        "says that the price isn't a clean one. For a dirty one, give {flags}",
        flags=(("column", "dirty_price", "HEADER"),),
    ),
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
    Rule(
        (_DATED, "issue", "settlement", *_SCHEDULE),
        _may_be_accrued_to,
        "is long after issue, {issue}, and is no coupon date, so it may be the day that interest has accrued to",
    ),
    Conversion(
        (_DATED, "issue"),
        "issue",
        lambda dated, issue: np.asarray(np.where(np.isnan(dated), issue, dated)),
        "Interest accrues from the dated date, in place of the issue date.",
    ),
)
# These need the dates to be in order.
SCHEDULE_RULES: tuple[Rule | Conversion, ...] = (
    Rule(
        (_FIRST_COUPON, "issue", "settlement"),
        lambda first, issue, settlement: (issue == LONG_AGO) & (settlement < first),
        "is still to come, so the first period needs its start: an issue or dated date",
    ),
    Rule(
        (_FIRST_COUPON, "issue", "settlement", *_SCHEDULE),
        _has_odd_first_coupon,
        "isn't the first date after issue, {issue}, on a schedule counted back from maturity, {maturity}. If that "
        "ends a month, so does every coupon",
    ),
    Rule(
        (_NEXT_COUPON, "settlement", *_SCHEDULE),
        _has_odd_next_coupon,
        "isn't the next date on a schedule counted back from maturity, {maturity}, at a frequency of {frequency}",
    ),
    *ex_dividend_rules("settlement"),
    Question(("issue", "settlement", *_SCHEDULE), _could_be_issue, harmless_headers=_EVENTS),
    Question((_DATED, "issue", "settlement", *_SCHEDULE), _could_be_dated, harmless_headers=_EVENTS),
    Question((_EX_DIVIDEND, "settlement", *_SCHEDULE), _could_be_ex_dividend, harmless_headers=_EVENTS),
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
