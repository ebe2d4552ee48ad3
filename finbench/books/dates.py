"""One date as people write it, and each day that it could mean."""

import datetime
import functools
import math
import re
from collections.abc import Mapping

from finbench.books.numbers import normalised

ORDERS = ("dmy", "mdy", "ymd")
FIRST_YEAR, LAST_YEAR = 1900, 2199
# A two-digit year is the one in the century from here, unless the row's other dates rule that out.
PIVOT_YEAR = 1970
# A smaller serial number, before May 1927, is more likely a year or a count of days.
LEAST_SERIAL, MOST_SERIAL = 10_000, 150_000

# In English, German, French and Spanish. Any start of three letters or more that fits one month will do.
_MONTHS = (
    "january januar janvier enero jänner",
    "february februar février fevrier febrero",
    "march märz maerz mrz mars marzo",
    "april avril abril",
    "may mai mayo",
    "june juni juin junio",
    "july juli juillet julio",
    "august août aout agosto",
    "september septembre septiembre",
    "october oktober octobre octubre",
    "november novembre noviembre",
    "december dezember décembre decembre diciembre",
)
_WEEKDAY = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? +")
_TIME = re.compile(
    r"(?:,? +|t)(?P<hours>[01]?\d|2[0-4]):(?P<minutes>[0-5]\d)(?::(?P<seconds>\d\d(?:[.,]\d+)?))? *(?P<half>[ap]m)? *"
    r"(?:(?P<utc>z|utc|gmt)|(?P<sign>[+-])(?P<zone_hours>\d\d)(?::?(?P<zone_minutes>\d\d))?)?$"
)
_FIELD = r"([0-9]{1,4}|[^\W\d_]{3,10})"
_GAP = r"(?:st|nd|rd|th)?(?:[-/., ]{1,3}(?:de |of )?|(?<=\d)(?=[^\W\d_])|(?<=[^\W\d_])(?=\d))"
_FIELDS = re.compile(rf"{_FIELD}{_GAP}{_FIELD}{_GAP}{_FIELD}\.?")
_NUMBER = re.compile(r"[0-9]{1,19}([.,][0-9]+)?")


def day_number(year: int, month: int, day: int) -> int:
    return (datetime.date(year, month, day) - datetime.date(1970, 1, 1)).days


FIRST_DAY, LAST_DAY = day_number(FIRST_YEAR, 1, 1), day_number(LAST_YEAR, 12, 31)


def iso(day: float) -> str:
    return str(datetime.date(1970, 1, 1) + datetime.timedelta(math.floor(day)))


def _month(field: str) -> int:
    if field.isdigit():
        return int(field)
    fits = [number for number, names in enumerate(_MONTHS, 1) if any(n.startswith(field) for n in names.split())]
    return fits[0] if len(fits) == 1 else 0


def _day(year: str, month: str, day: str) -> int | None:
    if not (year.isdigit() and day.isdigit() and len(year) in (2, 4) and len(day) <= 2):
        return None
    try:
        whole_year = int(year) if len(year) == 4 else PIVOT_YEAR + (int(year) - PIVOT_YEAR) % 100
        return day_number(whole_year, _month(month), int(day))
    except ValueError:
        return None


def _unix_seconds(number: float) -> float | None:
    """From 2001 on, its size tells whether it counts seconds, or their thousandths, millionths or billionths."""
    return next((number / 1000**power for power in range(4) if 1e9 <= number / 1000**power < 8e9), None)


def time_of_number(number: float) -> tuple[float, float]:
    """The time of day and UTC offset of a serial number or a Unix time, in days. A serial number's offset is NaN."""
    seconds = _unix_seconds(number)
    return (math.modf(number)[0], math.nan) if seconds is None else (seconds % 86_400 / 86_400, 0)


def day_of_number(number: float, epoch: int) -> int | None:
    """The day, counted from 1970, of a spreadsheet's serial number, a Unix time, or the likes of 20250630."""
    if (seconds := _unix_seconds(number)) is not None:
        return int(seconds // 86_400)
    if LEAST_SERIAL <= number <= MOST_SERIAL:
        return epoch + int(number)
    digits = f"{number:.0f}"
    return _day(digits[:4], digits[4:6], digits[6:]) if len(digits) == 8 and number == int(number) else None


def _plain(text: str) -> str:
    return normalised(text).strip("'\"=")


def _fields(text: str) -> tuple[str, ...]:
    found = _FIELDS.fullmatch(_TIME.sub("", _WEEKDAY.sub("", _plain(text))))
    return found.groups() if found else ()


def time_of(text: str) -> tuple[float, float]:
    """A date's time of day, and its UTC offset or NaN if it has none. Both are in days."""
    if _NUMBER.fullmatch(text.strip()):
        return time_of_number(float(text.replace(",", ".")))
    if not (found := _TIME.search(_plain(text))):
        return 0, math.nan
    hours = int(found["hours"]) % 12 + 12 * (found["half"] == "pm") if found["half"] else int(found["hours"])
    seconds = 3600 * hours + 60 * int(found["minutes"]) + float((found["seconds"] or "0").replace(",", "."))
    offset = (60 * int(found["zone_hours"] or 0) + int(found["zone_minutes"] or 0)) * (
        -1 if found["sign"] == "-" else 1
    )
    return seconds / 86_400, offset / 1440 if found["utc"] or found["sign"] else math.nan


@functools.lru_cache(2**16)
def has_short_year(text: str) -> bool:
    return bool(fields := _fields(text)) and all(len(field) != 4 or not field.isdigit() for field in fields)


@functools.lru_cache(2**16)
def readings_of(text: str, epoch: int, year_first: bool = False) -> Mapping[str, int]:
    """The day, counted from 1970, that the text means in each order of fields under which it is a date.

    A two-digit year is taken to come first only in the likes of 25-06-30, or if `year_first` says that it does.
    """
    days: dict[str, int | None] = {}
    if _NUMBER.fullmatch(text.strip()):
        days = dict.fromkeys(ORDERS, day_of_number(float(text.replace(",", ".")), epoch))
    elif fields := _fields(text):
        first, second, third = fields
        days = {"dmy": _day(third, second, first), "mdy": _day(third, first, second), "ymd": _day(first, second, third)}
        # A leading year or a month's name fixes the order, whatever the other dates' is.
        if not first.isdigit():
            days = dict.fromkeys(ORDERS, days["mdy"])
        elif len(first) == 4 or not second.isdigit():
            is_year_first = len(first) == 4 or (year_first and len(third) < 4)
            days = dict.fromkeys(ORDERS, days["ymd" if is_year_first else "dmy"])
        elif not year_first and "-" not in text:
            del days["ymd"]
    return {order: day for order, day in days.items() if day is not None}
