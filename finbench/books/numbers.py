"""One number as people write it, and what it is under each decimal mark."""

import functools
import re
import unicodedata
from collections.abc import Mapping
from fractions import Fraction
from typing import NamedTuple

MARK_OF = {"point": ".", "comma": ","}
UNIT_OF_SUFFIX = {
    **dict.fromkeys(("%", "pct", "percent"), "percent"),
    **dict.fromkeys(("bp", "bps"), "bp"),
    **dict.fromkeys(("y", "yr", "yrs", "year", "years"), "years"),
    **dict.fromkeys(("m", "mo", "month", "months"), "months"),
    **dict.fromkeys(("d", "day", "days"), "days"),
}

CURRENCIES = ("usd", "eur", "gbp", "chf", "jpy", "cad", "aud")
# The currencies that a sign may stand for.
CURRENCY_SIGNS = {"$": ("usd", "cad", "aud"), "€": ("eur",), "£": ("gbp",), "¥": ("jpy",)}
_CURRENCY = f"(?:(?:us|[ac]|hk)?[$]|[€£¥₹]|{'|'.join(CURRENCIES)})"
_SUFFIX = "|".join(sorted(UNIT_OF_SUFFIX, key=len, reverse=True))
_NUMBER = re.compile(
    rf"(?P<open>\()? ?(?P<sign>[+-])? ?(?P<currency>{_CURRENCY})? ?(?P<inner_sign>-|(?P<inner_open>\())?"
    rf"(?P<digits>[0-9.,](?:[0-9.,' ]*[0-9.,])?)(?:e(?P<exponent>[+-]?[0-9]{{1,4}}))?"
    rf" ?(?:(?P<suffix>{_SUFFIX})|(?P<last_currency>{_CURRENCY}))?(?P<last_sign>-)? ?(?P<close>\))?"
)
# East Asian keyboards type a full-width twin of each ASCII character.
TO_ASCII = {code + 0xFEE0: chr(code) for code in range(0x21, 0x7F)} | str.maketrans({"−": "-", "–": "-", "\u2019": "'"})
_LONGEST = 400
_VULGAR = re.compile("[¼½¾⅛⅜⅝⅞]")
_FRACTION = re.compile(
    r"(?:(?P<whole>[0-9]{1,4})[ -])?(?P<over>[0-9]{1,3})/(?P<under>2|4|8|16|32|64|128|256) ?(?P<percent>%)?"
)
_THIRTY_SECONDS = re.compile(
    r"(?P<whole>[0-9]{1,4})[-:'](?P<ticks>[0-2][0-9]|3[01])(?: ?(?P<eighths>[0-7+])| (?P<part>1/2|[13]/4|[1357]/8))?"
)


def _digits_pattern(mark: str) -> re.Pattern[str]:
    """Thousands come in threes, or in twos before the last three, as in India."""
    group = "[' .,]".replace(mark, "")
    grouped = rf"[1-9][0-9]{{0,2}}(?:{group}[0-9]{{3}})+|[1-9][0-9]?(?:{group}[0-9]{{2}})+{group}[0-9]{{3}}"
    return re.compile(rf"(?=.*[0-9])({grouped}|[0-9]*)(?:[{mark}]([0-9]*))?")


_DIGITS = {name: _digits_pattern(mark) for name, mark in MARK_OF.items()}


class WrittenNumber(NamedTuple):
    # Its value under each decimal mark that the text is valid under. It is empty if the text is no number.
    values: Mapping[str, float]
    unit: str | None = None
    currency: str | None = None


def normalised(text: str) -> str:
    """In small letters, with ASCII's signs and single spaces."""
    return " ".join(text.translate(TO_ASCII).casefold().split())


@functools.lru_cache(2**16)
def number_of(text: str) -> WrittenNumber:
    # A leading apostrophe and ="..." are how spreadsheets keep a number as text.
    plain = normalised(text).lstrip("'=").strip('"')
    if plain.lstrip("+-") in ("inf", "infinity", "∞"):
        return WrittenNumber(dict.fromkeys(MARK_OF, float("inf")))
    found = _NUMBER.fullmatch(plain) if len(plain) <= _LONGEST else None
    if not found or bool(found["open"] or found["inner_open"]) != bool(found["close"]):
        return WrittenNumber({})
    signs = [sign for sign in found.group("open", "sign", "inner_sign", "last_sign") if sign]
    unit, values = UNIT_OF_SUFFIX.get(found["suffix"]), {}
    for name, pattern in _DIGITS.items():
        digits = pattern.fullmatch(found["digits"])
        whole = re.sub("[^0-9]", "", digits[1]) if digits else ""
        # Nobody groups the thousands of a percentage or a mantissa, so 4.125% has a decimal point.
        if digits and len(signs) <= 1 and (whole == digits[1] or not (unit == "percent" or found["exponent"])):
            sign = "" if signs in ([], ["+"]) else "-"
            values[name] = float(f"{sign}0{whole}.{digits[2] or ''}e{found['exponent'] or 0}")
    return WrittenNumber(values, unit, found["currency"] or found["last_currency"])


def fraction_of(text: str, in_32nds: bool) -> WrittenNumber:
    """4 1/4 or 4¼; and as US Treasuries are quoted, 99-16 for 16/32, with + for half a 32nd or a digit for eighths."""
    # This writes ¼ out with a fraction slash.
    plain = unicodedata.normalize("NFKC", _VULGAR.sub(r" \g<0>", text)).replace("\u2044", "/").translate(TO_ASCII)
    plain = " ".join(plain.split()).lstrip("'=").strip('"')
    if (found := _FRACTION.fullmatch(plain)) and int(found["over"]) < int(found["under"]):
        value = int(found["whole"] or 0) + int(found["over"]) / int(found["under"])
        return WrittenNumber(dict.fromkeys(MARK_OF, value), "percent" if found["percent"] else None)
    if in_32nds and (found := _THIRTY_SECONDS.fullmatch(plain)):
        part = int(found["eighths"].replace("+", "4")) / 8 if found["eighths"] else Fraction(found["part"] or 0)
        return WrittenNumber(dict.fromkeys(MARK_OF, int(found["whole"]) + (int(found["ticks"]) + float(part)) / 32))
    return WrittenNumber({})
