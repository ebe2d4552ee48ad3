"""Counts and times as people write them: 5000000, 5_000_000, 5M, 400k, 1e6, 2^20."""

import itertools
import math
import re
from collections.abc import Callable
from fractions import Fraction

from finbench.errors import InputError

SUFFIXES = {"": 1, "k": 10**3, "m": 10**6, "g": 10**9, "t": 10**12}
# The digit counts keep a typo such as 9^9^9 or 1e999999 from becoming a huge integer.
_DECIMAL = re.compile(r"([+-]?\d{1,40}(?:\.\d{0,40})?(?:e[+-]?\d{1,3})?)([kmgt]?)", re.ASCII)
_POWER = re.compile(r"(\d{1,4})(?:\^|\*\*)(\d{1,3})", re.ASCII)
_FACTOR = re.compile(r"[x×*](\d{1,12}(?:\.\d{1,6})?)", re.ASCII)
MOST_IN_A_RANGE = 1000


def parse_count(value: object, name: str, low: int, high: int) -> int:
    text = re.sub(r"(?<=\d)_(?=\d)", "", str(value).strip().lower())
    number = None
    if power := _POWER.fullmatch(text):
        number = Fraction(int(power[1]) ** int(power[2]))
    elif decimal := _DECIMAL.fullmatch(text):
        number = Fraction(decimal[1]) * SUFFIXES[decimal[2]]
    if number is None or number.denominator != 1:
        raise InputError(f"{name} must be a whole number, such as 250, 400k, 5M, 1e6 or 2^20, not {str(value)!r}.")
    if not low <= number <= high:
        raise InputError(f"{name} must be from {low:,} to {high:,}, not {value}.")
    return int(number)


def is_range(value: object) -> bool:
    return ".." in str(value)


def parse_range(value: object, name: str, parse: Callable[[str], float]) -> list[float]:
    """For `1k..1M:x2`: the first, each doubling of it, and the last. With no factor, the steps are tenfold."""
    ends, colon, suffix = str(value).partition(":")
    written = _FACTOR.fullmatch(suffix.strip().lower()) if colon else None
    factor = Fraction(written[1]) if written else Fraction(10)
    if (colon and not written) or factor <= 1:
        raise InputError(f"A {name} range ends with a factor over 1, as 1k..1M:x2 does, not {value}.")
    first, last = (Fraction(str(parse(end))) for end in ends.partition("..")[::2])
    if not 0 < first <= last:
        raise InputError(f"A {name} range must rise from above 0, as 1k..100M does, not {value}.")
    if math.log(last) - math.log(first) > MOST_IN_A_RANGE * math.log(factor):
        raise InputError(f"The {name} range {value} has over {MOST_IN_A_RANGE:,} values. Give a larger factor.")
    rising = itertools.takewhile(lambda each: each < last, (first * factor**power for power in itertools.count()))
    return [float(f"{float(each):.15g}") for each in (*rising, last)]


def parse_counts(value: object, name: str, low: int, high: int) -> list[int]:
    """One count, or a range of them, each rounded."""
    if not is_range(value):
        return [parse_count(value, name, low, high)]
    return list(dict.fromkeys(map(round, parse_range(value, name, lambda end: parse_count(end, name, low, high)))))


def parse_seconds(value: object, name: str) -> float:
    try:
        seconds = float(str(value).strip().removesuffix("s"))
    except ValueError:
        seconds = math.nan
    if not 0 < seconds < math.inf:
        raise InputError(f"{name} must be a number of seconds above 0, not {str(value)!r}.")
    return seconds


def format_count(number: int) -> str:
    """A short, exact form that `parse_count` reads back."""
    for suffix in "TGMk":
        unit = SUFFIXES[suffix.lower()]
        if number >= unit and number % max(unit // 10, 1000) == 0:
            whole, tenths = divmod(number * 10 // unit, 10)
            return f"{whole}.{tenths}{suffix}" if tenths else f"{whole}{suffix}"
    return str(number)


def ceil_div(dividend: int, divisor: int) -> int:
    return (dividend + divisor - 1) // divisor
