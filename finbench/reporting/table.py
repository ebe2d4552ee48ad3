"""A table as plain cells, which each format escapes for itself."""

import dataclasses
import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

# A larger table would run off a printed page.
_MOST_ROWS, _MOST_DEVICES = 28, 6


@dataclass(frozen=True)
class ReportTable:
    name: str
    about: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    # For each column: l or r; p for prose that wraps; or w for figures under a heading that wraps.
    kinds: str
    # What each mark means. The caption explains those that the cells have.
    marks: Mapping[str, str] = field(default_factory=dict)
    # If the table ends with a column for each device: how many columns come before those.
    before_devices: int = 0

    @property
    def caption(self) -> str:
        text = "\n".join(cell for row in self.rows for cell, kind in zip(row, self.kinds, strict=True) if kind != "p")
        return " ".join([self.about, *(f"{mark} {meaning}" for mark, meaning in self.marks.items() if mark in text)])

    def with_columns(self, columns: Sequence[int]) -> "ReportTable":
        header, kinds, *rows = ([row[n] for n in columns] for row in (self.header, self.kinds, *self.rows))
        return dataclasses.replace(self, header=header, kinds="".join(kinds), rows=rows)

    def without_empty_columns(self) -> "ReportTable":
        return self.with_columns([n for n in range(len(self.header)) if any(row[n] for row in self.rows)])

    def pages(self) -> Iterator["ReportTable"]:
        fixed, columns = self.before_devices or len(self.header), range(len(self.header))
        starts = itertools.product(columns[fixed::_MOST_DEVICES] or [fixed], range(0, len(self.rows), _MOST_ROWS))
        for number, (column, row) in enumerate(starts):
            page = dataclasses.replace(
                self, rows=self.rows[row:][:_MOST_ROWS], about=self.about + (" Continued." if number else "")
            )
            yield page.with_columns([*columns[:fixed], *columns[column:][:_MOST_DEVICES]])
