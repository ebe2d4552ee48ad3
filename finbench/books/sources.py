"""Where each of a benchmark's inputs comes from in a table, which rules then hold, and which columns are left."""

import dataclasses
import functools
import re
from collections.abc import Iterator

from finbench.books import dates
from finbench.books.header import Source, listed, match_header
from finbench.books.naming import LAST_RESORT, column_named, header_matches, is_named, key_of, match_rank, unit_of
from finbench.books.reading import Reading
from finbench.books.vendors.entries import EXPIRY, Question, default_text, entry_of, terms_of
from finbench.errors import InputError
from finbench.spec import Benchmark, Column, Conversion, Rule
from finbench.tables.cells import as_text
from finbench.tables.sheet import RowBatch, Sheet

_FIRST_ROWS = 100


def _on_column(rule: Rule, key: str) -> Rule:
    """The rule, with the source that has this key as its first column."""
    return dataclasses.replace(rule, columns=(key, *rule.columns[1:]))


class Sources:
    """Raises InputError if an input has no source.

    `of` has the source of each input and term that is read, and `rules` the rules that hold for this table. `unread`
    has each other column, once for each input or term that its cells may reveal. `named` has both kinds of source.
    """

    def __init__(self, benchmark: Benchmark, sheet: Sheet, how: Reading) -> None:
        self.benchmark, self._sheet, self._how = benchmark, sheet, how
        self.inputs = {column.name: column for column in benchmark.inputs}
        self._matches = match_header(benchmark, sheet.names, how, sheet.title)
        self._found = {c.name: s for c in (*benchmark.inputs, *terms_of(benchmark)) if (s := self._find(c))}
        # The term that each row's expiry is counted from, and whether expiries are dates at all.
        self.start = next((entry_of(c).counted_from for c in benchmark.inputs if c.name == EXPIRY), None)
        has_starts = self.start is not None and self.start.name in self._found and EXPIRY not in how.unit
        self.has_dated_expiries = how.valuation_date is not None or (has_starts and self._are_expiries_dates())

        self.rules: list[Rule | Conversion] = []
        for rule in filter(self._holds, benchmark.rules):
            # Any of a term's columns may refuse a row, but only the first converts.
            further = [key for key in self._matches if key.startswith(f"{rule.names[0]} ")]
            self.rules += [rule, *(_on_column(rule, key) for key in further if isinstance(rule, Rule))]
        used = {*self.inputs, *(name for rule in self.rules for name in rule.names)}
        if self.start:
            used = used | {self.start.name} if self.has_dated_expiries else used - {self.start.name}
        self.of = {key: source for key, source in (self._found | self._matches).items() if key in used}
        # The inputs that a conversion may change, and those that nothing gives.
        self.converted = {rule.target for rule in self.rules if isinstance(rule, Conversion)}
        self._absent = [c for c in benchmark.inputs if c.name not in self.of and c.name not in self.converted]
        self._refuse_missing()

        self.unread: dict[str, Source] = {}
        self.rules += [each for rule in benchmark.rules if isinstance(rule, Rule) for each in self._on_unread(rule)]
        self.named = self.of | self.unread

    def _find(self, column: Column) -> Source | None:
        """The user's value, or else a column of its own, or else a column of symbols that hold it."""
        how, within = self._how, column.entry.within
        if column.name in how.value:
            return Source(column, value=how.value[column.name], is_given=True)
        if column.name in self._matches or not within or "" in map(how.column.get, (column.name, within.term.name)):
            return self._matches.get(column.name)
        named = [source.position] if (source := self._matches.get(within.term.name)) else []
        unknown = (at for at, header in enumerate(self._sheet.names) if not column_named(self.benchmark, header))
        holders = (at for at in (*named, *unknown) if any(re.match(within.pattern, c) for c in self._first_cells(at)))
        return next((Source(column, at, self._sheet.names[at], within) for at in holders), None)

    @functools.cached_property
    def _first_batch(self) -> RowBatch | None:
        return next(filter(len, self._sheet.batches()), None)

    def _first_cells(self, position: int) -> list[str]:
        cells = self._first_batch.columns[position][:_FIRST_ROWS] if self._first_batch else []
        return [cell for cell in as_text(cells).to_pylist() if cell.strip()]

    def _are_expiries_dates(self) -> bool:
        if not (source := self._found.get(EXPIRY)) or source.within:
            return source is not None
        cells = self._first_cells(source.position) if source.value is None else [source.value]
        return 2 * sum(bool(dates.readings_of(text, self._sheet.epoch)) for text in cells) > len(cells)

    def _holds(self, rule: Rule | Conversion) -> bool:
        """Whether the rule is applied to the columns that are read."""
        first = rule.columns[0]
        if isinstance(rule, Question) or (isinstance(first, Column) and first.name not in self._found):
            return False
        if isinstance(rule, Conversion):
            return self._converts(rule)
        if isinstance(first, Column):
            entry = entry_of(first)
            if entry.within:
                # A part of a symbol is checked against a column, and not against itself or the user's own value.
                checked = self._found.get(rule.names[-1])
                return bool(checked and not checked.within and not checked.is_given)
            if entry.cell_patterns and not (entry.pattern or entry.spellings):
                # Nothing else can read such a term, so its own column is searched as any unread one is.
                return False
        return self._applies(rule) and not (rule.unless_unit_of and self._is_unit_clear(rule.unless_unit_of))

    def _applies(self, rule: Rule) -> bool:
        return any(map(rule.applies, self._how.params or [self.benchmark.defaults]))

    def _is_chosen(self, source: Source) -> bool:
        """Whether the user gave its value or named its column."""
        return source.is_given or source.column.name in self._how.column

    def _is_unit_clear(self, name: str) -> bool:
        if not (source := self._found.get(name)) or source.is_given or source.within or name in self._how.unit:
            return True
        vague = source.entry.vague_headers
        is_header_clear = vague and (self._is_chosen(source) or not is_named(source.header, *vague))
        return bool(is_header_clear or unit_of(source.column, source.header))

    def _converts(self, conversion: Conversion) -> bool:
        """Whether the table has the conversion's first column, and the target's own column doesn't win over it."""
        target, source = self._found.get(conversion.target), self._found.get(conversion.names[0])
        if not source:
            return False
        if not target:
            # `--column dividend=` asks for the default.
            return conversion.target not in self._how.column or self.inputs[conversion.target].entry.default is None
        return not conversion.only_if_absent and (self._is_chosen(source) or not self._is_chosen(target))

    def _seems_to_lack(self, name: str) -> bool:
        source = self.of.get(name)
        return name not in self.converted and (not source or match_rank(source.column, source.header) == LAST_RESORT)

    def _on_unread(self, rule: Rule) -> Iterator[Rule]:
        """The rule once for each unread column that it is tried on."""
        name, how, is_question = rule.names[0], self._how, isinstance(rule, Question)
        column = self.inputs.get(name, rule.columns[0])
        if not isinstance(column, Column):
            return
        entry = entry_of(column)
        if not (self._seems_to_lack(name) if is_question else entry.cell_patterns):
            return
        lacks_start = self.start is not None and self.start.name in rule.names and not self.has_dated_expiries
        if name in how.value or how.column.get(name) == "" or lacks_start or not self._applies(rule):
            return
        harmless = rule.harmless_headers if isinstance(rule, Question) else entry.harmless_headers
        # Cell patterns are looked for in the terms' columns too.
        taken = {source.position for key, source in self.of.items() if is_question or key in self.inputs}
        for position, header in (each for each in enumerate(self._sheet.names) if each[0] not in taken):
            known = column_named(self.benchmark, header)
            is_explained = known and (is_question or known.name in how.column or known.name in how.value)
            if not is_explained and not header_matches(header, harmless):
                self.unread[key := f"{name} unread {position}"] = Source(column, position, header)
                yield _on_column(rule.about(header) if isinstance(rule, Question) else rule, key)

    def _refuse_missing(self) -> None:
        sheet, how, terms = self._sheet, self._how, terms_of(self.benchmark)
        is_table = how.keywords != len(sheet.names)  # Otherwise it is a call of keywords alone.
        entries = {column.name: entry_of(column) for column in self._absent}
        if needed := [name for name, e in entries.items() if e.default is None or (e.must_be_stated and is_table)]:
            if not any(sheet.names):
                raise InputError(f"{sheet.title} is empty. It needs the columns {', '.join(needed)}.")
            message = (
                f"{sheet.title} has no column for {', '.join(needed)}. It has {listed(sheet.names)}. Point to one with "
                f"{how.flag('column', 'HEADER', needed[0])}, or give every row one value with "
                + " and ".join(how.flag("value", "VALUE", name) for name in needed)
            )
            raise InputError("\n".join([message, *sheet.notes]))
        for column in (column for column in self._absent if column.name not in how.column):
            suspects = (h for h in self.left if header_matches(h, entry_of(column).header_hint))
            if header := next((h for h in suspects if column_named(self.benchmark, h) not in terms), None):
                raise InputError(
                    f"{sheet.title} has no column for {column.name} ({column.meaning}), but has {listed([header])}. If "
                    f"a column holds just that, point to it with {how.flag('column', 'HEADER', column.name)}. If none "
                    f"does, take the default with {how.flag('column', '', column.name)}"
                )

    @property
    def headers(self) -> dict[str, str]:
        """The header that each input and term is read from."""
        return {key: s.header for key, s in self.of.items() if not s.is_given and (key in self.inputs or not s.within)}

    @property
    def left(self) -> list[str]:
        """The headers of the columns that nothing is read from."""
        read = {*range(self._how.keywords or 0), *(source.position for source in self.of.values())}
        return [name for position, name in enumerate(self._sheet.names) if position not in read]

    def notes(self) -> Iterator[str]:
        renamed = [f"{name} from {listed([h])}" for name, h in self.headers.items() if key_of(h) != key_of(name)]
        said = [f"Read {', '.join(renamed)}."] if renamed else []
        if self.left:
            said.append(f"Left unread: {listed(self.left)}.")
        if said:
            yield " ".join(said)
        for column in self._absent:
            if column.name not in self._how.column:
                yield f"It has no {column.name}, so that is {default_text(column)}."
