"""Reading a column of real numbers: its decimal mark, its unit and its range."""

import math

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from finbench.books import dates
from finbench.books.columns import EMPTY, CellFault, ColumnReader, ParsedColumn, Tally
from finbench.books.conventions import Conventions
from finbench.books.header import Source
from finbench.books.naming import currencies_of, is_named, unit_of
from finbench.books.numbers import MARK_OF, fraction_of, number_of
from finbench.books.vendors.entries import EXPIRY
from finbench.spec import Array, Column
from finbench.spec.entries import Scale
from finbench.tables.cells import BLOCK_CELLS, CellGroup, Cells, bytes_of, distinct

_NOT_A_NUMBER = CellFault("isn't a number")
_OTHER_MARK = {"point": "comma", "comma": "point"}
# Such as 1.234 and 1,234.
_EITHER_WAY = r"^[+-]?[1-9]\d{0,2}[.,]\d{3}$"
_FIRST_ROWS = 1024
# A number with no unit that is so many times too large to be plausible is a mistake, whatever its column is like.
_FAR_TOO_LARGE = 5
# The bits of -0.0. Its sign would pass through a square root and flip a quotient, so it is read as 0.0.
_MINUS_ZERO = -(2**63)


def _divided(values: Array, divisor: float) -> Array:
    """4.35 / 100 isn't the nearest number to 0.0435, so a short decimal is first made a whole number."""
    if divisor == 1:
        return values
    with np.errstate(over="ignore", invalid="ignore"):
        whole = np.rint(values * 1e9)
        return np.where((whole / 1e9 == values) & (np.abs(whole) < 2**53), whole / (1e9 * divisor), values / divisor)


def check_range(column: Column, parsed: ParsedColumn) -> None:
    values, low, high = parsed.values, column.entry.low, column.entry.high
    if column.integer:
        # Past 2⁵³, a cell's number may have been rounded.
        limits = np.iinfo(column.integer)
        low, high = max(low, limits.min, 1 - 2**53), min(high, limits.max, 2**53 - 1)
        parsed.mark(np.floor(values) < values, CellFault("isn't a whole number"))
    if len(values) and not low <= values.min() <= values.max() <= high:
        parsed.mark(np.isnan(values), _NOT_A_NUMBER)
        parsed.mark(np.isinf(values), CellFault("is infinite"))
        if low >= 0:
            parsed.mark(values <= 0 if low else values < 0, CellFault("isn't above 0" if low else "is negative"))
        parsed.mark((values < low) | (values > high), CellFault(f"is outside the range {low:g} to {high:g}"))
    if low == 0:
        parsed.values += 0.0  # -0.0 becomes 0.0


class RealReader(ColumnReader):
    def __init__(self, source: Source, conventions: Conventions) -> None:
        super().__init__(source, conventions)
        # A column with no scale has no units, and any number in it is plausible.
        self._scale = self.entry.scale or Scale({})
        stated_unit = None if source.within else conventions.how.unit.get(self.column.name)
        # The unit of a number that has none of its own, if that is known.
        self.unit = stated_unit or unit_of(self.column, source.header)
        self.is_as_written = not self.unit
        self._too_large = self._scale.first_below
        # A keyword is in its documented unit.
        is_keyword = source.is_given and conventions.how.keywords is not None
        self._is_unit_uncertain = self._too_large < math.inf and not (stated_unit or is_keyword)
        # The currencies that its header and its cells name.
        self.currencies = set(() if source.within else currencies_of(source.header))
        # Each batch adds its own, since batches may be read on several threads.
        self._tallies: list[Tally] = [(0, 0, 0, 0)]

    def observe(self, groups: list[CellGroup]) -> None:
        marks = self._conventions.marks
        for text in (group.values for group in groups if group.kind == "text"):
            data = bytes_of(text)
            for mark, letter in MARK_OF.items():
                # The first few cells nearly always settle it.
                for cells in (text[:_FIRST_ROWS], text) if letter.encode() in data else ():
                    if marks.could_rule_out(_OTHER_MARK[mark]):
                        self._look_for(mark, cells)

    def _look_for(self, mark: str, text: Cells) -> None:
        """Look for a cell that can be read only with this decimal mark."""
        has_mark = pc.match_substring_regex(text, rf"[{MARK_OF[mark]}][^.,]*$")
        for cell in text.filter(pc.and_not(has_mark, pc.match_substring_regex(text, _EITHER_WAY))).unique():
            self._conventions.marks.observe(cell.as_py(), number_of(cell.as_py()).values)
            if not self._conventions.marks.could_rule_out(_OTHER_MARK[mark]):
                return

    def _convert_all(self, text: Cells) -> Array | None:
        """The values, if every cell is a bare number with no grouping, whose mark is the column's."""
        data, still_open = bytes_of(text), self._conventions.marks.open_options
        used = {mark for mark, letter in MARK_OF.items() if letter.encode() in data}
        if used and (used != still_open or len(used) > 1):
            return None
        try:
            text = pc.replace_substring(text, ",", ".") if "comma" in used else text
            return np.asarray((pc.ascii_trim(text, " ") if b" " in data else text).cast(pa.float64()).to_numpy())
        except pa.ArrowInvalid:
            return None

    def _date_fault(self) -> CellFault:
        """For a cell that holds a date."""
        if self.column.name != EXPIRY:
            return _NOT_A_NUMBER
        flag = self._conventions.how.flag
        settings = f"{flag('valuation_date', 'YYYY-MM-DD')}, or {flag('column', 'HEADER', 'quote_date')} for each row's"
        return CellFault(f"is a date, and expiry is a time in years. Give the day to count from: {settings}", True)

    def _convert_cell(self, text: str) -> tuple[float | CellFault, float]:
        """A cell's number, and what to divide it by if it has a unit of its own, or else 0."""
        marks, how = self._conventions.marks, self._conventions.how
        number, entry = number_of(text), self.entry
        if not number.values and (entry.per_hundred or entry.fraction_unit):
            number = fraction_of(text, in_32nds=entry.per_hundred)
            number = number._replace(unit=number.unit or entry.fraction_unit)
            self.is_as_written = False
        if not number.values:
            if not text.strip():
                return CellFault(EMPTY), 0
            return self._date_fault() if dates.readings_of(text, self._conventions.epoch) else _NOT_A_NUMBER, 0
        units = {"percent": 1} if entry.per_hundred else self._scale.units
        if (number.unit and number.unit not in units) or (number.currency and self._too_large < math.inf):
            return CellFault(f"has a unit that {self.column.name} can't have"), 0
        self.currencies.update([number.currency] if number.currency else [])
        values = marks.candidates(number.values)
        if not values and not how.decimal:
            values = {value: mark for mark, value in number.values.items()}
        if len(values) > 1:
            could_be = " or ".join(f"{value:g}" for value in values)
            settings = " or ".join(how.flag("decimal", mark) for mark in values.values())
            return CellFault(
                f"could be {could_be}, and {marks.why_open()}. Say which with {settings}", is_ambiguous=True
            ), 0
        if not values:
            return CellFault(f"isn't a number with a decimal {how.decimal}"), 0
        return next(iter(values)), units[number.unit] if number.unit else 0

    def _tally_of(self, values: Array, low: float, high: float) -> Tally:
        """The values' extremes often settle a count, which saves a pass over them."""
        largest = max(high, -low)

        def reaching(size: float) -> int:
            if low >= size or largest < size:
                return len(values) if low >= size else 0
            return int(np.count_nonzero(values >= size)) + (int(np.count_nonzero(values <= -size)) if low < 0 else 0)

        as_other = reaching(self._scale.others_from) if self._scale.others_from > 0 else len(values)
        return reaching(math.ulp(0)), reaching(self._too_large), as_other, largest

    def tally(self, parsed: ParsedColumn, left_out: Array | None) -> None:
        """Gather evidence of the column's unit from numbers that have none of their own, bar those at `left_out`."""
        bare, parsed.bare = parsed.bare, None
        if bare is None:
            return
        if left_out is not None:
            bare = np.delete(bare, left_out)
        if parsed.tallies and left_out is None:
            self._tallies += parsed.tallies
        elif len(bare):
            self._tallies.append(self._tally_of(bare, float(bare.min()), float(bare.max())))

    def _as_they_are(self, values: Array) -> ParsedColumn | None:
        """The numbers with no copy made, if none needs converting. Each block is tallied while it is in the cache."""
        entry, parsed = self.entry, ParsedColumn(values, bare=values if self._is_unit_uncertain else None)
        if self.column.integer or self.unit:
            return None
        for block in (values[start : start + BLOCK_CELLS] for start in range(0, len(values), BLOCK_CELLS)):
            # A scalar's copies are all in one place.
            own = block if block.strides[0] else block[:1]
            low, high = float(own.min()), float(own.max())
            if not entry.low <= low <= high <= entry.high or high >= _FAR_TOO_LARGE * self._too_large:
                return None
            if low == entry.low == 0 and own.view(np.int64).min() == _MINUS_ZERO:
                return None
            if self._is_unit_uncertain:
                parsed.tallies.append(self._tally_of(block, low, high))
        return parsed

    def read(self, groups: list[CellGroup], count: int) -> ParsedColumn:
        if len(groups) == 1 and groups[0].kind == "number" and (as_they_are := self._as_they_are(groups[0].values)):
            return as_they_are
        parsed = ParsedColumn(np.zeros(count))
        divisors = np.zeros(count, np.int32)
        for group in groups:
            values = self._convert_all(group.values) if group.kind == "text" else group.values
            if values is None:
                texts, indices = distinct(group.values)
                each = [self._convert_cell(text) for text in texts]
                parsed.fill(group.positions, [value for value, _ in each], indices)
                divisors[group.positions] = np.array([divisor for _, divisor in each])[indices]
                self.is_as_written &= not divisors.any()
            elif group.kind == "date":
                parsed.mark(group.positions, self._date_fault())
            elif group.kind == "percent" and self.entry.per_hundred:
                parsed.values[group.positions] = [float(f"{100 * value:.15g}") for value in values.tolist()]
            elif group.kind == "percent" and "percent" not in self._scale.units:
                parsed.mark(group.positions, CellFault("is formatted as a percentage"))
            else:
                parsed.values[group.positions] = values
                divisors[group.positions] = group.kind == "percent"
        if self._scale.units and count:
            self._apply_units(parsed, divisors)
        check_range(self.column, parsed)
        parsed.has_unit = divisors > 0
        return parsed

    def _apply_units(self, parsed: ParsedColumn, divisors: Array) -> None:
        values = parsed.values
        bare = np.where(np.isfinite(values) & (divisors == 0), values, 0)
        parsed.bare = bare if self._is_unit_uncertain else None
        if not self.unit and bare.max() >= _FAR_TOO_LARGE * self._too_large:
            advice = f"is too large to be {self._first_unit()}. Give its unit with {self._unit_flags()}"
            parsed.mark(bare >= _FAR_TOO_LARGE * self._too_large, CellFault(advice))
        parsed.values = _divided(values, self._scale.units[self.unit] if self.unit else 1)
        for divisor in np.unique(divisors[divisors > 0]).tolist():
            parsed.values = np.where(divisors == divisor, _divided(values, divisor), parsed.values)

    def _first_unit(self) -> str:
        return "a decimal (0.05 is 5%)" if "percent" in self._scale.units else "in years"

    def _unit_flags(self) -> str:
        first, *others = self._scale.units
        return ", or ".join(self._conventions.how.flag("unit", unit, self.column.name) for unit in (*others, first))

    def unit_ambiguity(self) -> str | None:
        """Why the numbers may not be in the unit that their header, or else the manual, gives them."""
        name, header, disputed = self.column.name, self._source.shown, self.entry.disputed_headers
        *counts, largests = zip(*self._tallies, strict=True)
        (bare, too_large, as_other), largest = map(sum, counts), max(largests)
        if self.unit in ("percent", "bp") and bare - too_large >= max(as_other, 1):
            why = f"The header of {header} says {self.unit}, but it looks like decimals."
        elif self.unit or not bare:
            return None
        elif is_named(self._source.header, *disputed) and name not in self._conventions.how.column:
            why = f"Some vendors use the header of {header} for another quantity."
        elif too_large and bare - too_large <= as_other:
            why = f"The numbers in {header} go up to {largest:.10g}, which is unlikely to be {self._first_unit()}."
        else:
            return None
        if name == EXPIRY and dates.day_of_number(largest, self._conventions.epoch):
            return f"In {header}, {largest:.10g} {self._date_fault().reason}"
        meaning = f" {name} must be a {self.column.meaning}." if disputed else ""
        return f"{why}{meaning} Give the unit with {self._unit_flags()}"
