"""Reading a column of dates, and what depends on two dates in a row: a century, and the years between them."""

import numpy as np
import pyarrow as pa

from finbench.books import dates
from finbench.books.columns import EMPTY, CellFault, ColumnReader, ParsedColumn
from finbench.spec import Array
from finbench.tables.cells import CellGroup, Cells, distinct

_NOT_A_DATE = CellFault("isn't a date")
# A date that would then lie further than this from the other is more likely to be wrong than in another century.
_MOST_YEARS_APART = 80


def _iso_days(text: Cells) -> Array | None:
    """Days from 1970, if every cell is written as 2025-06-30 is."""
    try:
        return np.asarray(text.cast(pa.date32()).cast(pa.int32()).to_numpy())
    except pa.ArrowInvalid:
        return None


class DateReader(ColumnReader):
    is_as_written = True

    def observe(self, groups: list[CellGroup]) -> None:
        for group in groups:
            if group.kind == "text" and _iso_days(group.values) is None:
                for text in distinct(group.values)[0]:
                    self._conventions.orders.observe(text, dates.readings_of(text, self._conventions.epoch))

    def _day(self, text: str) -> float | CellFault:
        orders, how = self._conventions.orders, self._conventions.how
        if not (readings := dates.readings_of(text, self._conventions.epoch, year_first=how.date_order == "ymd")):
            return _NOT_A_DATE if text.strip() else CellFault(EMPTY)
        days = orders.candidates(readings)
        if len(days) > 1:
            settings = " or ".join(how.flag("date_order", order) for order in days.values())
            could_be = " or ".join(map(dates.iso, days))
            return CellFault(
                f"could be {could_be}, and {orders.why_open()}. Say which with {settings}", is_ambiguous=True
            )
        if not days:
            return CellFault(f"isn't a date in the order {how.date_order}")
        return next(iter(days))

    def read(self, groups: list[CellGroup], count: int) -> ParsedColumn:
        times, zones, short = np.zeros(count), np.full(count, np.nan), np.zeros(count, bool)
        parsed = ParsedColumn(np.zeros(count, np.int64), times=times, zones=zones, has_short_year=short)
        for kind, at, values, own_zones in groups:
            if kind == "date":
                (parsed.values[at], times[at]), zones[at] = np.divmod(values, 1), own_zones
            elif kind != "text":
                numbers, indices = np.unique(values, return_inverse=True)
                each = (dates.day_of_number(number, self._conventions.epoch) for number in numbers.tolist())
                parsed.fill(at, [_NOT_A_DATE if day is None else day for day in each], indices)
                times_and_zones = np.array([*map(dates.time_of_number, numbers.tolist())]).reshape(-1, 2)
                times[at], zones[at] = times_and_zones[indices].T
            elif (days := _iso_days(values)) is not None:
                parsed.values[at] = days
            else:
                texts, indices = distinct(values)
                parsed.fill(at, [self._day(text) for text in texts], indices)
                times[at], zones[at] = np.array([dates.time_of(text) for text in texts])[indices].T
                short[at] = np.array([dates.has_short_year(text) for text in texts])[indices]
        outside = (parsed.values < dates.FIRST_DAY) | (parsed.values > dates.LAST_DAY)
        parsed.mark(outside, CellFault(f"isn't in the years {dates.FIRST_YEAR} to {dates.LAST_YEAR}"))
        parsed.values = parsed.values.astype(np.int32)
        self.is_as_written &= not times.any()
        return parsed


def fit_century(parsed: ParsedColumn, other: Array, must_be_later: bool) -> None:
    """Move a date with a two-digit year between the 1900s and the 2000s, if only the other fits."""
    days, side = parsed.values, 1 if must_be_later else -1
    months = days.astype("datetime64[D]").astype("datetime64[M]")
    moved = days + ((months + np.timedelta64(1200 * side, "M")).astype("datetime64[D]") - months).astype(np.int32)
    can_move = parsed.has_short_year & ((days < dates.day_number(2000, 1, 1)) == must_be_later)
    fits = (side * (days - other) < 0) & (side * (moved - other) <= 365.25 * _MOST_YEARS_APART)
    parsed.values = np.where(can_move & fits, moved, days)


def _has_time(parsed: ParsedColumn) -> Array:
    """Spreadsheets and DataFrames write a plain date as a midnight with no zone."""
    return np.asarray((parsed.times != 0) | ~np.isnan(parsed.zones))


def start_dates(own: ParsedColumn | None, valuation_date: tuple[float, float] | None, count: int) -> ParsedColumn:
    """When each row is valued: at its own date, which must agree with any valuation date, or else at that."""
    if valuation_date is None:
        assert own
        own.mark(np.isnan(own.values), CellFault(EMPTY))
        return own
    day, time = divmod(valuation_date[0], 1)
    stated = ParsedColumn(np.broadcast_to(day, count), times=time, zones=valuation_date[1])
    if own is None:
        return stated
    is_own = ~np.isnan(own.values) & _has_time(own)
    apart = own.values + own.times - day - time - np.nan_to_num(own.zones - stated.zones)
    differs = np.where(is_own & _has_time(stated), np.abs(apart) > 1 / 86_400, np.abs(own.values - day) > 0)
    own.mark(differs, CellFault(f"isn't the valuation date, {dates.iso(day)}. Leave that out to use each row's own"))
    own.values = np.where(is_own, own.values, day)
    own.times, own.zones = np.where(is_own, own.times, time), np.where(is_own, own.zones, stated.zones)
    return own


def count_years(expiry: ParsedColumn, start: ParsedColumn, most_years: float) -> list[str]:
    """Turn expiry dates into Act/365 years from the start. Returns what was assumed about times of day."""
    is_timed, has_start_time = _has_time(expiry), _has_time(start)
    offset = expiry.zones - start.zones
    days = expiry.values - start.values + is_timed * (expiry.times - start.times - np.nan_to_num(offset))
    expiry.values = np.nan_to_num(days) / 365
    valued = np.unique(start.values[expiry.values < 0])
    when = f"the valuation date, {dates.iso(valued[0])}" if len(valued) == 1 else "its quote date"
    expiry.mark(expiry.values < 0, CellFault(f"is before {when}"))
    expiry.mark(expiry.values > most_years, CellFault(f"is over {most_years:g} years after the valuation date"))
    has_one_zone = np.isnan(expiry.zones) != np.isnan(start.zones)
    is_midnight = is_timed & (expiry.times == 0) & (start.times != 0)
    notes = {
        "An expiry at midnight with a zone is taken as that instant, and not as the day.": is_midnight,
        "Where only one of two times has a zone, both are taken to be in it.": is_timed & has_start_time & has_one_zone,
    }
    return [note for note, where in notes.items() if np.any(where)]
