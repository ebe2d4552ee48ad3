"""The headers, units and spellings that files give the inputs of a bond and of a repo."""

from finbench.books.vendors.entries import VendorEntry
from finbench.reference.bonds import ACT_360, ACT_365, ACT_ACT, BOND_BASIS, THIRTY_360_US, THIRTY_E_360
from finbench.spec.entries import COUPON, RATE, Scale

# The issue date of a bond that has none, in days from 1970: a year before the first date that a table may hold.
LONG_AGO = -26_000
# A bond's price is quoted for so much of its face value.
PER_FACE_VALUE = Scale({"per-100": 1, "per-1": 0.01, "per-1000": 10})

ISSUE = VendorEntry(
    ("issued", "start", "first_issue", "original_issue"),
    default=LONG_AGO,
    default_means="long ago, and every period is regular",
    before="settlement",
    header_hint=r"\bissue\b.* (date|dt)\b|\bdate of issue",
)
MATURITY = VendorEntry(("mat", "matures"), last_resorts=("redemption",), after="settlement")
SETTLEMENT = VendorEntry(("settle", "value_date"))
COUPON_RATE = VendorEntry(("cpn", "coupon_rate", "rate"), scale=COUPON, fraction_unit="percent")
CLEAN_PRICE = VendorEntry(
    ("price", "clean", "px", "px_last", "quoted_price", "market_price"), scale=PER_FACE_VALUE, per_hundred=True
)
FREQUENCY = VendorEntry(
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
_EXCEL_CODES = (THIRTY_360_US, ACT_ACT, ACT_360, ACT_365, THIRTY_E_360)
# Act/Act ISDA and 30E/360 ISDA give other answers at some dates, so they are no spellings of these.
DAY_COUNT = VendorEntry(
    ("basis", "dcc", "dc", "day_cnt", "day_count_convention", "day_count_basis", "day_counter", "convention"),
    last_resorts=("accrual_method", "accrual_basis"),
    default=BOND_BASIS,
    must_be_stated=True,
    spellings={
        BOND_BASIS: (
            *("30/360 (Bond Basis)", "30/360", "30/360 ISDA", "30360", "360/360", "30A/360", "Thirty360", "Bond Basis"),
            *(f"{name} {kind}" for name in ("30/360", "Thirty360") for kind in ("Bond Basis", "Bond", "BB")),
        ),
        ACT_ACT: (
            *("act/act (ICMA)", "ICMA", "ISMA", "ISMA-99"),
            *(f"{name}/{name} {kind}" for name in _ACTUAL for kind in ("", "ICMA", "ISMA", "Bond")),
        ),
        THIRTY_360_US: (
            *("30/360 US", "30U/360", "30US/360", "US 30/360"),
            *("30/360 SIA", "30/360 NASD", "US (NASD) 30/360", "Thirty360 USA"),
        ),
        THIRTY_E_360: (
            *("30E/360", "30/360 European", "European 30/360", "Eurobond Basis"),
            *("30/360 ICMA", "30/360 ISMA", "ISMA-30/360", "30S/360"),
        ),
        ACT_365: ("act/365", *(f"{name}/365{kind}" for name in _ACTUAL for kind in ("", "F", " Fixed"))),
        ACT_360: ("act/360", "actual/360", "a/360"),
    },
    spellings_under={"basis": {day_count: (str(code),) for code, day_count in enumerate(_EXCEL_CODES)}},
)

DELIVERY = VendorEntry(("forward_date", "repurchase_date", "termination"))
REPO_RATE = VendorEntry(("repo",), scale=RATE)
REPO_STRIKE = VendorEntry(("K", "strike_price", "delivery_price", "repurchase_price"), per_hundred=True)
