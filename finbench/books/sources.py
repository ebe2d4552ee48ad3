"""Where each of a benchmark's inputs comes from in a table, which rules then hold, and which columns are left."""

import dataclasses
import functools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from finbench.books import dates
from finbench.books.header import Match, listed, match_header
from finbench.books.missing import refuse_missing
from finbench.books.naming import is_vague
from finbench.books.reading import Reading
from finbench.spec import Benchmark, Column, Conversion, Rule, Within
from finbench.tables.cells import Cells, as_text, text_at
from finbench.tables.sheet import Batch, Sheet

_FIRST_ROWS = 100


@dataclass(frozen=True)
class Source:
    """A table's column, a part of each of its cells, or one value for every row."""

    column: Column
    match: Match | None = None
    within: Within | None = None
    value: str = ""
    # Whether the user gave it by name, as a value or a keyword; and whether the user pointed to its column.
    is_given: bool = False
    is_pointed_to: bool = False

    @property
    def header(self) -> str:
        return self.match.header if self.match else ""

    @property
    def is_users_choice(self) -> bool:
        return self.is_given or self.is_pointed_to

    @property
    def own_position(self) -> int | None:
        """Of the column that holds just this."""
        return self.match.position if self.match and not self.within else None

    @property
    def shown(self) -> str:
        """What messages call it."""
        name = self.column.name
        return (
            name if self.header.strip().casefold() in (name, "") else f"{name} ({' '.join(self.header.split())[:80]})"
        )

    @property
    def states_unit(self) -> bool:
        """Whether it is clear from the source alone what kind of number this is."""
        is_overruled = self.is_pointed_to and bool(self.column.entry.vague_headers)
        has_unit = bool(self.within or (self.match and self.match.unit))
        return self.is_given or has_unit or is_overruled or not is_vague(self.column, self.header)

    def cells(self, batch: Batch) -> Cells:
        if not self.match:
            return pa.repeat(self.value, len(batch))
        cells = batch.columns[self.match.position]
        if not self.within:
            return cells
        text, (_, pattern, template) = as_text(cells), self.within
        return pc.if_else(
            pc.match_substring_regex(text, pattern), pc.replace_substring_regex(text, pattern, template), "?"
        )

    def text(self, batch: Batch, row: int) -> str:
        return text_at(batch.columns[self.match.position], row) if self.match else self.value


def _on_each_column(rule: Rule | Conversion, matches: Mapping[str, Match]) -> list[Rule | Conversion]:
    """Any of a term's columns may refuse a row, but only the first converts."""
    further = [name for name in matches if name.rpartition(" ")[0] == rule.names[0] and isinstance(rule, Rule)]
    return [rule, *(dataclasses.replace(rule, columns=(name, *rule.columns[1:])) for name in further)]


class Sources:
    """Raises InputError if an input has no source, or if its default might be taken in place of an unknown column."""

    def __init__(self, benchmark: Benchmark, sheet: Sheet, how: Reading) -> None:
        self._benchmark, self._sheet, self._how = benchmark, sheet, how
        self.inputs = {column.name: column for column in benchmark.inputs}
        matches = match_header(benchmark, sheet.names, how, sheet.title)
        found = {c.name: s for c in (*benchmark.inputs, *benchmark.terms) if (s := self._source(c, matches))}
        self.rules = [
            each for rule in benchmark.rules if self._holds(rule, found) for each in _on_each_column(rule, matches)
        ]
        for name in [name for name in matches if name not in found]:
            if first := found.get(name.rpartition(" ")[0]):
                found[name] = Source(first.column, matches[name])
        # The term that each row's expiry is counted from, and whether expiries are dates at all.
        self.start = next((c.entry.counted_from for c in benchmark.inputs if c.name == "expiry"), None)
        has_starts = self.start is not None and self.start.name in found and "expiry" not in how.unit
        self.has_dated_expiries = how.valuation_date is not None or (
            has_starts and self._holds_dates(found.get("expiry"))
        )

        used = {*self.inputs, *(name for rule in self.rules for name in rule.names)}
        if self.start:
            used = used | {self.start.name} if self.has_dated_expiries else used - {self.start.name}
        self.of = {name: source for name, source in found.items() if name in used}
        # The inputs that a conversion may change.
        self.converted = {rule.target for rule in self.rules if isinstance(rule, Conversion)}
        refuse_missing(benchmark, self.absent, matches, sheet, how)

    def _source(self, column: Column, matches: Mapping[str, Match]) -> Source | None:
        how, within = self._how, column.entry.within
        if column.name in how.value:
            return Source(column, value=how.value[column.name], is_given=True)
        if match := matches.get(column.name):
            is_keyword = match.position < (how.keywords or 0)
            return Source(column, match, is_given=is_keyword, is_pointed_to=column.name in how.column)
        if within and (match := matches.get(within.term.name)):
            source = Source(column, match, within)
            return source if set(self._first_cells(source)) - {"?"} else None
        return None

    @functools.cached_property
    def _first_batch(self) -> Batch | None:
        return next(filter(len, self._sheet.batches()), None)

    def _first_cells(self, source: Source) -> list[str]:
        return list(as_text(source.cells(self._first_batch)[:_FIRST_ROWS]).to_pylist()) if self._first_batch else []

    def _holds_dates(self, source: Source | None) -> bool:
        cells = [text for text in self._first_cells(source) if text.strip()] if source else []
        return 2 * sum(bool(dates.readings_of(text, self._sheet.epoch)) for text in cells) > len(cells)

    def _holds(self, rule: Rule | Conversion, found: Mapping[str, Source]) -> bool:
        if isinstance(rule.columns[0], Column) and rule.names[0] not in found:
            return False
        if isinstance(rule, Conversion):
            return self._converts(rule, found)
        name = rule.unless_unit_of
        is_unit_known = name and (name not in found or found[name].states_unit or name in self._how.unit)
        return not is_unit_known and any(map(rule.applies, self._how.params or [self._benchmark.defaults]))

    def _converts(self, conversion: Conversion, found: Mapping[str, Source]) -> bool:
        target, source = found.get(conversion.target), found.get(conversion.names[0])
        if not source:
            return False
        if not target:
            # `--column dividend=` asks for the default.
            return conversion.target not in self._how.column or self.inputs[conversion.target].entry.default is None
        return not conversion.only_if_absent and (source.is_users_choice or not target.is_users_choice)

    @property
    def absent(self) -> list[Column]:
        return [c for c in self._benchmark.inputs if c.name not in self.of and c.name not in self.converted]

    @property
    def headers(self) -> dict[str, str]:
        """By input or term, for those that come from the table."""
        return {name: source.header for name, source in self.of.items() if source.match and not source.is_given}

    @property
    def left(self) -> list[str]:
        """The headers of the columns that nothing is read from."""
        read = {source.match.position for source in self.of.values() if source.match}
        names = enumerate(self._sheet.names)
        return [name for position, name in names if position not in read and position >= (self._how.keywords or 0)]

    def notes(self) -> Iterator[str]:
        read = [f"{name} from {listed([header])}" for name, header in self.headers.items()]
        read += [f"{name} as {listed([source.value])}" for name, source in self.of.items() if not source.match]
        if read or self.left:
            yield f"Read {', '.join(read) or 'no column'}. Left unread: {listed(self.left) or 'nothing'}."
        for column in self.absent:
            if column.name not in self._how.column:
                yield f"It has no {column.name}, so that is {column.default_text}."
