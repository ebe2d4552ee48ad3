"""A user's table, whatever holds it: a header, and rows that can be read through more than once."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from finbench.benchmarks.base import Array
from finbench.tables.cells import Cells, text_of

# The header is looked for in this many rows, below any title.
HEADER_ROWS = 100
BATCH_ROWS = 2**18

# How much a row looks like the header: 0 for not at all.
Score = Callable[[Sequence[str]], int]
NumberedRow = tuple[int, Sequence[Any]]


@dataclass(frozen=True)
class Batch:
    columns: Sequence[Cells]
    # Where each row is in the source, for `Sheet.place`.
    lines: Array
    # By a row's position: its cells beyond the header's last.
    surplus: Mapping[int, Sequence[str]] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.lines)


@dataclass(frozen=True)
class Sheet:
    # What messages call it.
    title: str
    names: Sequence[str]
    batches: Callable[[], Iterator[Batch]]
    # "line 12", for a line of a batch.
    place: Callable[[int], str]
    notes: Sequence[str] = ()
    # Whether 1.234 is a decimal when no other cell shows which mark the source uses.
    uses_points: bool = True
    # The day, counted from 1970, that a spreadsheet's serial number 0 stands for.
    epoch: int = -25_569


def is_blank(cell: Any) -> bool:
    # Some Windows programs end a text file with Ctrl-Z.
    return cell is None or (isinstance(cell, str) and cell.strip() in ("", "\x1a"))


def best_header(rows: Iterable[NumberedRow], score: Score) -> tuple[int, int, list[str]]:
    """The score, line and cells of the first row that looks most like the header. All are 0 or empty for no rows."""
    best: tuple[int, int, list[str]] = (0, 0, [])
    for line, row in itertools.islice(rows, HEADER_ROWS):
        names = [text_of(cell) for cell in row]
        # Where no row has a known name, the fullest is the one to show in a message.
        if (points := score(names)) > best[0] or (not best[0] and sum(map(bool, names)) > sum(map(bool, best[2]))):
            best = (points, line, names)
    return best


def batch_of(rows: Iterable[NumberedRow], width: int, empty: Any) -> Batch:
    """Rows of any length as lists of cells, without the blank ones. Short rows end in `empty` cells."""
    kept: list[Sequence[Any]] = []
    lines, surplus = [], {}
    for line, row in rows:
        if all(map(is_blank, row)):
            continue
        if len(row) != width:
            if not all(map(is_blank, row[width:])):
                surplus[len(kept)] = [text_of(cell) for cell in row[width:]]
            row = [*row[:width], *[empty] * (width - len(row))]
        lines.append(line)
        kept.append(row)
    return Batch([[row[column] for row in kept] for column in range(width)], np.array(lines, np.int64), surplus)
