"""The Gregorian calendar. kernels/lib/calendar.h explains it."""

from typing import NamedTuple

from finbench.kernels.numba.primitives import inlined, quotient, remainder

DAYS_BEFORE_1970 = 719468
BOND_BASIS, ACT_ACT, THIRTY_360_US, THIRTY_E_360, ACT_365, ACT_360 = range(6)


class Date(NamedTuple):
    serial: int
    month: int
    day: int


@inlined
def date_of(serial: int) -> Date:
    quarter_days = 4 * (serial + DAYS_BEFORE_1970) + 3
    in_century = remainder(quarter_days, 146097) | 3
    year = 100 * quotient(quarter_days, 146097) + quotient(in_century, 1461)
    in_year = quotient(remainder(in_century, 1461), 4)
    month = quotient(5 * in_year + 2, 153)
    # Adding 0 widens an int32, so that every Date has one type.
    return Date(serial + 0, 12 * year + month, in_year - quotient(153 * month + 2, 5) + 1)


@inlined
def days_in_month(month: int) -> int:
    year, in_year = quotient(month, 12) + 1, remainder(month, 12)
    return 30 + (0x6B5 >> in_year & 1) if in_year != 11 else 28 + (year & (3 if remainder(year, 25) else 15) == 0)


@inlined
def day_of_month(month: int, day: int) -> Date:
    """The date of a day in a month, or of the month's last day if the month is too short."""
    year, in_year = quotient(month, 12), remainder(month, 12)
    days_before = quotient(1461 * year, 4) - quotient(year, 100) + quotient(year, 400) + quotient(153 * in_year + 2, 5)
    day = min(day, days_in_month(month))
    return Date(days_before - DAYS_BEFORE_1970 + day - 1, month, day)


@inlined
def ends_february(date: Date) -> bool:
    return date.day == days_in_month(date.month) and date.day < 30


@inlined
def days_between(start: Date, end: Date, day_count: int) -> int:
    if day_count == ACT_ACT or day_count >= ACT_365:
        return end.serial - start.serial
    first, last = min(start.day, 30), end.day
    if day_count == THIRTY_360_US and ends_february(start):
        first, last = 30, 30 if ends_february(end) else last
    if first == 30 or day_count == THIRTY_E_360:
        last = min(last, 30)
    return 30 * (end.month - start.month) + last - first
