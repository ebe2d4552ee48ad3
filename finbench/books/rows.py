"""A batch's rows as a benchmark's inputs, and what is wrong with the bad ones."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from finbench.books.columns import EMPTY, BadCells, Parsed
from finbench.books.numbers import number_of
from finbench.spec import Array, Columns
from finbench.spec.entries import Rule
from finbench.tables.cells import as_text, distinct, text_at
from finbench.tables.sheet import Batch

_LONGEST_SHOWN = 40
# A rule's temporary arrays then stay in the cache.
_RULE_ROWS = 2**17


def _quoted(text: str) -> str:
    return repr(text if len(text) <= _LONGEST_SHOWN else f"{text[:_LONGEST_SHOWN]}...")


@dataclass(frozen=True)
class Place:
    """Where an input is in the table, and what messages call it."""

    position: int
    shown: str


def _could_shift_unseen(batch: Batch, places: Mapping[str, Place]) -> bool:
    """Excel leaves out a row's empty last cells. But where a number follows the inputs, so could a lost cell."""
    following = max(place.position for place in places.values()) + 1
    if not batch.short_rows or following == len(batch.columns):
        return False
    return any(number_of(text).values for text in distinct(as_text(batch.columns[following]))[0])


def _where_broken(rule: Rule, values: Columns, count: int) -> Array:
    broken = np.empty(count, bool)
    with np.errstate(all="ignore"):
        for block in (slice(start, start + _RULE_ROWS) for start in range(0, count, _RULE_ROWS)):
            broken[block] = rule.is_broken(*(values[name][block] for name in rule.columns))
    return broken


class ParsedRows:
    def __init__(
        self, batch: Batch, parsed: Mapping[str, Parsed], places: Mapping[str, Place], rules: tuple[Rule, ...]
    ) -> None:
        self.batch = batch
        self._parsed = parsed
        self._places = places
        self.values: Columns = {name: column.values for name, column in parsed.items()}
        self.bad = np.zeros(len(batch), bool)
        self.shifted = {**batch.long_rows, **(batch.short_rows if _could_shift_unseen(batch, places) else {})}
        self.bad[list(self.shifted)] = True
        for column in parsed.values():
            if column.codes is not None:
                self.bad |= column.codes > 0
        self._broken: list[tuple[Rule, Array]] = []
        # The number of rows that each remark is true of.
        self.remarks: dict[str, int] = {}
        for rule in rules:
            broken = _where_broken(rule, self.values, len(batch))
            if rule.is_remark:
                self.remarks[rule.reason] = int(np.count_nonzero(broken))
            elif broken.any():
                self._broken.append((rule, broken & ~self.bad))
                self.bad |= broken

    @property
    def valid(self) -> Columns:
        return {name: values[~self.bad] for name, values in self.values.items()} if self.bad.any() else self.values

    @property
    def columns_with_faults(self) -> set[str]:
        return {name for name, column in self._parsed.items() if column.codes is not None}

    def _cell(self, name: str, row: int) -> str:
        return _quoted(text_at(self.batch.columns[self._places[name].position], row))

    def _describe(self, name: str, row: int, reason: str) -> str:
        shown = self._places[name].shown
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
                cells = {name: self._cell(name, row) for name in rule.columns}
                yield self._describe(rule.columns[0], row, rule.reason.format(**cells))

    def reason(self, row: int) -> str:
        return "; ".join(self._reasons(row))

    def first_doubt(self) -> tuple[int, BadCells] | None:
        """The first row with a cell that could mean several things, unless the row's cells have shifted."""
        doubts = []
        for name, column in self._parsed.items():
            if column.codes is not None and any(fault.is_doubt for fault in column.faults):
                in_doubt = np.array([False, *(fault.is_doubt for fault in column.faults)])[column.codes]
                in_doubt[list(self.shifted)] = False
                for row in np.flatnonzero(in_doubt)[:1].tolist():
                    doubts.append(
                        (row, BadCells(self._describe(name, row, column.faults[column.codes[row] - 1].reason)))
                    )
        return min(doubts, default=None)
