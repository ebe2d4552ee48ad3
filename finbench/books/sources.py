"""Where each of a benchmark's inputs comes from in a table, which rules then hold, and which columns are left."""

import dataclasses
import functools
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from finbench.books import dates
from finbench.books.header import Match, listed, match_header
from finbench.books.naming import column_named, is_named, key_of, says
from finbench.books.reading import Reading
from finbench.errors import InputError
from finbench.spec import Benchmark, Column, Conversion, Rule, Within
from finbench.spec.entries import UnreadRule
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
    def own_position(self) -> int | None:
        """Of the column that holds just this."""
        return self.match.position if self.match and not self.within else None

    @property
    def shown(self) -> str:
        """What messages call it."""
        name, header = self.column.name, " ".join(self.header.split())
        return name if header.casefold() in (name, "") else f"{name} ({header[:80]})"

    @property
    def states_unit(self) -> bool:
        """Whether it is clear from the source alone what kind of number this is."""
        vague = self.column.entry.vague_headers
        is_clear = bool(vague) and (self.is_pointed_to or not is_named(self.header, *vague))
        return self.is_given or is_clear or bool(self.within or (self.match and self.match.unit))

    def cells(self, batch: Batch) -> Cells:
        if not self.match:
            return pa.repeat(self.value, len(batch))
        cells = batch.columns[self.match.position]
        if not self.within:
            return cells
        text, (_, pattern, template) = as_text(cells), self.within
        parts = pc.replace_substring_regex(text, pattern, template)
        return pc.if_else(pc.not_equal(parts, text), parts, "?")

    def text(self, batch: Batch, row: int) -> str:
        return text_at(batch.columns[self.match.position], row) if self.match else self.value


def _on_column(rule: Rule, name: str) -> Rule:
    return dataclasses.replace(rule, columns=(name, *rule.columns[1:]))


class Sources:
    """Raises InputError if an input has no source."""

    def __init__(self, benchmark: Benchmark, sheet: Sheet, how: Reading) -> None:
        self._benchmark, self._sheet, self._how = benchmark, sheet, how
        self.inputs = {column.name: column for column in benchmark.inputs}
        # The position and header of each column that has cells to look at.
        self._columns = [each for each in enumerate(sheet.names) if each[0] not in sheet.unusable_columns]
        self._seen: dict[int, list[str]] = {}
        matches = match_header(benchmark, sheet.names, how, sheet.title)
        found = {c.name: s for c in (*benchmark.inputs, *benchmark.terms) if (s := self._source(c, matches))}
        self.rules: list[Rule | Conversion] = []
        for rule in (r for r in benchmark.rules if not isinstance(r, UnreadRule) and self._holds(r, found)):
            # Any of a term's columns may refuse a row, but only the first converts.
            further = [name for name in matches if name.rpartition(" ")[0] == rule.names[0] and rule.names[0] in found]
            found |= {name: Source(found[rule.names[0]].column, matches[name]) for name in further}
            self.rules += [rule, *(_on_column(rule, name) for name in further if isinstance(rule, Rule))]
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
        self._refuse_missing()
        # Each try of a rule on an unread column has a name. By position: those names, and the rule's words, if any.
        self.unread: dict[str, Source] = {}
        self.tries: dict[int, dict[str, str | None]] = {}
        for rule in benchmark.rules:
            if isinstance(rule, UnreadRule) and (self.has_dated_expiries or self.start not in rule.columns):
                self._try_on_unread(rule)

    def _source(self, column: Column, matches: Mapping[str, Match]) -> Source | None:
        how, within = self._how, column.entry.within
        if column.name in how.value:
            return Source(column, value=how.value[column.name], is_given=True)
        if match := matches.get(column.name):
            is_keyword = match.position < (how.keywords or 0)
            return Source(column, match, is_given=is_keyword, is_pointed_to=column.name in how.column)
        if within and how.column.get(within.term.name) != "" and how.column.get(column.name) != "":
            named = [match] if (match := matches.get(within.term.name)) else []
            unknown = (Match(at, h) for at, h in self._columns if not column_named(self._benchmark, h))
            for match in (*named, *unknown):
                if any(re.match(within.pattern, cell) for cell in self._first_cells(match)):
                    return Source(column, match, within)
        return None

    def _try_on_unread(self, rule: UnreadRule) -> None:
        name, how = rule.names[0], self._how
        column, source = self.inputs.get(name, rule.columns[0]), self.of.get(name)
        assert isinstance(column, Column)
        is_sure = name in self.converted or (source and not (source.match and source.match.is_last_resort))
        if name in how.value or how.column.get(name) == "" or (is_sure and not rule.words) or not self._applies(rule):
            return
        taken = {s.match.position for n, s in self.of.items() if s.match and (n in self.inputs or not rule.words)}
        for position, header in self._columns:
            known = column_named(self._benchmark, header)
            is_explained = known and (not rule.words or known.name in how.column or known.name in how.value)
            if position not in taken and not is_explained and not says(header, rule.harmless_headers):
                key = f"{name} unread {len(self.unread)}"
                self.unread[key] = Source(column, Match(position, header))
                self.tries.setdefault(position, {})[key] = rule.words
                reason = rule.reason.replace("{header}", listed([header]))
                flags = tuple((flag, input, value.replace("{header}", header)) for flag, input, value in rule.flags)
                self.rules.append(dataclasses.replace(_on_column(rule, key), reason=reason, flags=flags))

    def _refuse_missing(self) -> None:
        sheet, how, terms = self._sheet, self._how, self._benchmark.terms
        is_table = how.keywords != len(sheet.names)
        if needed := [c.name for c in self.absent if c.entry.default is None or (c.entry.must_be_stated and is_table)]:
            if not any(sheet.names):
                raise InputError(f"{sheet.title} is empty. It needs the columns {', '.join(needed)}.")
            message = (
                f"{sheet.title} has no column for {', '.join(needed)}. It has {listed(sheet.names)}. Point to one with "
                f"{how.flag('column', 'HEADER', needed[0])}, or give every row one value with "
                + " and ".join(how.flag("value", "VALUE", name) for name in needed)
            )
            raise InputError("\n".join([message, *sheet.notes]))
        for column in (column for column in self.absent if column.name not in how.column):
            suspects = (h for h in self.left if says(h, column.entry.clue))
            if header := next((h for h in suspects if column_named(self._benchmark, h) not in terms), None):
                raise InputError(
                    f"{sheet.title} has no column for {column.name} ({column.meaning}), but has {listed([header])}. If "
                    f"a column holds just that, point to it with {how.flag('column', 'HEADER', column.name)}. If none "
                    f"does, take the default with {how.flag('column', '', column.name)}"
                )

    @functools.cached_property
    def _first_batch(self) -> Batch | None:
        return next(filter(len, self._sheet.batches()), None)

    def _first_cells(self, match: Match) -> list[str]:
        if match.position not in self._seen:
            cells = self._first_batch.columns[match.position][:_FIRST_ROWS] if self._first_batch else []
            self._seen[match.position] = [cell for cell in as_text(cells).to_pylist() if cell.strip()]
        return self._seen[match.position]

    def _holds_dates(self, source: Source | None) -> bool:
        if not source or source.within:
            return source is not None
        cells = self._first_cells(source.match) if source.match else [source.value]
        return 2 * sum(bool(dates.readings_of(text, self._sheet.epoch)) for text in cells) > len(cells)

    def _holds(self, rule: Rule | Conversion, found: Mapping[str, Source]) -> bool:
        if isinstance(rule.columns[0], Column) and rule.names[0] not in found:
            return False
        if isinstance(rule, Conversion):
            return self._converts(rule, found)
        name = rule.unless_unit_of
        is_unit_known = name and (name not in found or found[name].states_unit or name in self._how.unit)
        if isinstance(term := rule.columns[0], Column) and term.entry.within:
            # A part of a symbol is checked against a column, and not against itself or the user's own value.
            checked = found.get(rule.names[-1])
            return bool(checked and not checked.within and not checked.is_given)
        return not is_unit_known and self._applies(rule)

    def _applies(self, rule: Rule) -> bool:
        return any(map(rule.applies, self._how.params or [self._benchmark.defaults]))

    def _converts(self, conversion: Conversion, found: Mapping[str, Source]) -> bool:
        target, source = found.get(conversion.target), found.get(conversion.names[0])
        if not source:
            return False
        if not target:
            # `--column dividend=` asks for the default.
            return conversion.target not in self._how.column or self.inputs[conversion.target].entry.default is None
        is_chosen, is_own_chosen = (each.is_given or each.is_pointed_to for each in (source, target))
        return not conversion.only_if_absent and (is_chosen or not is_own_chosen)

    def named(self, name: str) -> Source | None:
        return self.unread.get(name) or self.of.get(name)

    @property
    def absent(self) -> list[Column]:
        return [c for c in self._benchmark.inputs if c.name not in self.of and c.name not in self.converted]

    @property
    def headers(self) -> dict[str, str]:
        """By input or term, for those that come from the table."""
        read = ((name, s) for name, s in self.of.items() if name in self.inputs or not s.within)
        return {name: source.header for name, source in read if source.match and not source.is_given}

    @property
    def left(self) -> list[str]:
        """The headers of the columns that nothing is read from."""
        read = {source.match.position for source in self.of.values() if source.match}
        names = enumerate(self._sheet.names)
        return [name for position, name in names if position not in read and position >= (self._how.keywords or 0)]

    def notes(self) -> Iterator[str]:
        renamed = [f"{name} from {listed([h])}" for name, h in self.headers.items() if key_of(h) != key_of(name)]
        said = [
            f"Read {', '.join(renamed)}." if renamed else "",
            f"Left unread: {listed(self.left)}." if self.left else "",
        ]
        if any(said):
            yield " ".join(said).strip()
        for column in self.absent:
            if column.name not in self._how.column:
                yield f"It has no {column.name}, so that is {column.default_text}."
