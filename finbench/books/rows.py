"""A batch's rows as a benchmark's inputs: its rules and conversions, and what is wrong with the bad rows."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from finbench.books.columns import EMPTY, ParsedColumn
from finbench.books.numbers import number_of
from finbench.books.reading import Reading
from finbench.books.reals import check_range
from finbench.books.sources import Sources
from finbench.books.vendors.entries import entry_of
from finbench.spec import Array, Column, Columns, Conversion, Rule
from finbench.tables.cells import BLOCK_CELLS, distinct, quoted, text_at
from finbench.tables.sheet import RowBatch


def _could_hide_a_lost_cell(batch: RowBatch, sources: Sources) -> bool:
    """Excel drops a row's empty last cells, so short rows are harmless unless a number follows the inputs."""
    if not batch.short_rows:
        return False
    following = 1 + max((s.position for name, s in sources.of.items() if name in sources.inputs), default=-1)
    cells = distinct(batch.columns[following])[0] if following < len(batch.columns) else ()
    return any(number_of(text).values for text in cells)


def with_flags(rule: Rule, how: Reading) -> str:
    """The rule's reason, with its flags written as the user would give them."""
    return rule.reason.replace("{flags}", " or ".join(how.flag(flag, value, key) for flag, key, value in rule.flags))


class ParsedRows:
    """`values` has every row's inputs, `bad` marks the rows that can't be priced, and `good` counts the others."""

    def __init__(self, sources: Sources, how: Reading, batch: RowBatch, parsed: Mapping[str, ParsedColumn]) -> None:
        self.batch = batch
        self._sources, self.how, self._parsed = sources, how, dict(parsed)
        for name in (name for name in sources.inputs if name not in parsed):
            default = np.array(sources.inputs[name].entry.default or 0, sources.inputs[name].dtype("fp64"))
            self._parsed[name] = ParsedColumn(np.broadcast_to(default, len(batch)))
        self.bad = np.zeros(len(batch), bool)
        # By position, the rows whose cells may be under the wrong headers, and why.
        self.shifted = {**batch.long_rows, **(batch.short_rows if _could_hide_a_lost_cell(batch, sources) else {})}
        self.bad[list(self.shifted)] = True
        for column in parsed.values():
            if column.codes is not None:
                self.bad |= column.codes > 0
        self._broken: list[tuple[Rule, Array]] = []
        # The number of rows that each remark or doubt is true of, and that each conversion has changed.
        self.counts: Counter[Rule | Conversion] = Counter()
        for rule in sources.rules:
            if isinstance(rule, Conversion):
                self._convert(rule)
            elif rule.names[0] in parsed or rule.names[0] not in sources.unread:
                self._apply(rule)
        self.values: Columns = {name: self._parsed[name].values for name in sources.inputs}
        self.good = len(batch) - int(np.count_nonzero(self.bad))

    def _on_good_rows(self, rule: Rule | Conversion, function: Callable[..., Array], result: Array) -> Array:
        """Fill `result` with the function's values in the rows that are good so far, and return it."""
        blanks = {c.name: "" if entry_of(c).pattern else np.nan for c in rule.columns if isinstance(c, Column)}
        parsed, count = self._parsed, len(result)
        arguments = [parsed[n].values if n in parsed else np.broadcast_to(blanks[n], count) for n in rule.names]
        with np.errstate(all="ignore"):
            for start in range(0, len(result), BLOCK_CELLS):
                rows: Any = slice(start, start + BLOCK_CELLS)
                rows = start + np.flatnonzero(~self.bad[rows]) if self.bad[rows].any() else rows
                if isinstance(rows, slice) or len(rows):
                    result[rows] = function(*(values[rows] for values in arguments))
        return result

    def _apply(self, rule: Rule) -> None:
        broken = self._on_good_rows(rule, rule.is_broken, np.zeros(len(self.bad), bool))
        if rule.unless_unit_of:
            broken[self._parsed[rule.unless_unit_of].has_unit] = False
        if rule.is_remark or rule.is_doubt:
            self.counts[rule] = int(np.count_nonzero(broken))
        elif broken.any():
            self._broken.append((rule, broken))
            self.bad |= broken

    def _convert(self, rule: Conversion) -> None:
        target, column = self._parsed[rule.target], self._sources.inputs[rule.target]
        values = self._on_good_rows(rule, rule.convert, target.values.copy())
        self.counts[rule] = int(np.count_nonzero(values != target.values))
        target.values = values
        if values.dtype.kind == "f":
            check_range(column, checked := ParsedColumn(values))
            if checked.codes is not None and (broken := (checked.codes > 0) & ~self.bad).any():
                reason = f"gives no {column.name} that is in range"
                self._broken.append((Rule(rule.columns, rule.convert, reason), broken))
                self.bad |= broken

    @property
    def held(self) -> list[object]:
        """The arrays that this keeps in memory, including the terms' values and the dates' times."""
        return [each for p in self._parsed.values() for each in (p.values, p.times, p.zones, p.has_short_year)]

    @property
    def valid(self) -> Columns:
        return {name: values[~self.bad] for name, values in self.values.items()} if self.bad.any() else self.values

    @property
    def columns_with_faults(self) -> set[str]:
        """The columns with a bad cell, or at which a broken rule is reported."""
        own = {name for name, column in self._parsed.items() if column.codes is not None and column.codes.any()}
        return own | {rule.names[0] for rule, _ in self._broken if rule.names[0] not in self._sources.inputs}

    def _cell(self, name: str, row: int) -> str:
        """How a message shows this row's value."""
        if source := self._sources.named.get(name):
            return quoted(text_at(self.batch.columns[source.position], row) if source.value is None else source.value)
        column = self._sources.inputs.get(name)
        has_value = column and not entry_of(column).default_means
        return f"{self._parsed[name].values[row]:g}" if has_value else "which isn't given"

    def _describe(self, name: str, row: int, reason: str) -> str:
        shown = source.shown if (source := self._sources.named.get(name)) else name
        return f"{shown} {reason}" if reason == EMPTY else f"{shown} {self._cell(name, row)} {reason}"

    def _reasons(self, row: int) -> Iterator[str]:
        if row in self.shifted:
            yield self.shifted[row]
            return
        for name, column in self._parsed.items():
            if column.codes is not None and column.codes[row]:
                yield self._describe(name, row, column.faults[column.codes[row] - 1].reason)
        for rule, broken in self._broken:
            if broken[row]:
                reason = with_flags(rule, self.how)
                for name in rule.names:
                    reason = reason.replace(f"{{{name}}}", self._cell(name, row))
                yield self._describe(rule.names[0], row, reason)

    def reason(self, row: int) -> str:
        return "; ".join(self._reasons(row))

    def first_ambiguity(self) -> tuple[int, str] | None:
        """The first row with a cell that could mean several things, unless the row's cells have shifted."""
        found = []
        for name, column in self._parsed.items():
            if column.codes is not None and any(fault.is_ambiguous for fault in column.faults):
                is_ambiguous = np.array([False, *(fault.is_ambiguous for fault in column.faults)])[column.codes]
                is_ambiguous[list(self.shifted)] = False
                for row in np.flatnonzero(is_ambiguous)[:1].tolist():
                    reason = column.faults[column.codes[row] - 1].reason
                    found.append((row, self._describe(name, row, reason)))
        return min(found, default=None)
