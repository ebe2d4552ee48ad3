"""A user's table, whatever holds it: a header, and rows that can be read through more than once."""

import contextlib
import itertools
import statistics
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from finbench.errors import InputError
from finbench.spec import Array
from finbench.tables.cells import Cells, quoted, text_of
from finbench.tables.text_file import TextFile

# The header is looked for in this many rows, below any title.
HEADER_ROWS = 100
# A batch from a file ends at whichever of these it reaches first.
BATCH_ROWS, BATCH_CELLS, BATCH_BYTES = 2**18, 2**21, 2**24
_MOST_SHOWN_CELLS = 3

# How much a row looks like the header: 0 for not at all. All rows that would do as one score the same.
HeaderScore = Callable[[Sequence[str]], int]
NumberedRow = tuple[int, Sequence[Any]]


@dataclass(frozen=True)
class RowBatch:
    """Consecutive rows of a table, held by column."""

    columns: Sequence[Cells]
    # Where each row is in the source, for `Sheet.place`.
    lines: Array | range
    # By position: a message for each row that has more cells than the header, and for each that has fewer.
    long_rows: Mapping[int, str] = field(default_factory=dict)
    short_rows: Mapping[int, str] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.lines)


@dataclass(frozen=True)
class Sheet:
    # What messages call it.
    title: str
    names: Sequence[str]
    batches: Callable[[], Iterator[RowBatch]]
    # "line 12", for a line of a batch.
    place: Callable[[int], str]
    notes: Sequence[str] = ()
    # Whether 1.234 is a decimal when no other cell shows which mark the source uses.
    uses_points: bool = True
    # For CSV and TSV, whose cells have no types.
    text_file: TextFile | None = None
    # The day, counted from 1970, that a spreadsheet's serial number 0 stands for.
    epoch: int = -25_569
    # For a table in memory: the positions of the columns that may hold text.
    text_columns: Collection[int] | None = None


@contextlib.contextmanager
def reporting_read_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, pa.ArrowException) as error:
        raise InputError(f"Can't read {path}: {str(getattr(error, 'strerror', None) or error).rstrip('.')}.") from error


def is_blank(cell: Any) -> bool:
    # Some Windows programs end a text file with Ctrl-Z.
    return cell is None or (isinstance(cell, str) and cell.strip() in ("", "\x1a"))


def cut_by_bytes(row_bytes: Array) -> Iterator[slice]:
    """Runs of rows with these sizes, each of which holds about a batch's bytes, or one row more."""
    ends = np.flatnonzero(np.diff(np.cumsum(row_bytes) // BATCH_BYTES)) + 1
    return (slice(start, end) for start, end in itertools.pairwise([0, *ends.tolist(), len(row_bytes)]))


def best_header(rows: Iterable[NumberedRow], score: HeaderScore) -> tuple[int, int, list[str]]:
    """The score, line and cells of the first row that looks most like the header. All are 0 or empty for no rows."""
    best: tuple[int, int, list[str]] = (0, 0, [])
    for line, row in itertools.islice(rows, HEADER_ROWS):
        names = [text_of(cell) for cell in row]
        # Where no row has a known name, the fullest is the one to show in a message.
        if (points := score(names)) > best[0] or (not best[0] and sum(map(bool, names)) > sum(map(bool, best[2]))):
            best = (points, line, names)
    return best


def batch_of(rows: Iterable[NumberedRow], width: int, empty: Any) -> RowBatch:
    """Rows of any length as lists of cells, without the blank ones. Short rows end in `empty` cells."""
    kept = [(line, row) for line, row in rows if not all(map(is_blank, row))]
    # Some programs end every row, but not the header, with a separator.
    usual = statistics.mode([len(row) for _, row in kept] or [width])
    long_rows, short_rows = {}, {}
    for position, (line, row) in enumerate(kept):
        if len(row) == width:
            continue
        count = f"it has {len(row)} cells and the header has {width}"
        if len(row) < width:
            short_rows[position] = f"{count}, so one may be missing"
        elif len(row) != usual or not all(map(is_blank, row[width:])):
            shown = ", ".join(quoted(text_of(cell)) for cell in row[width : width + _MOST_SHOWN_CELLS])
            more = ", ..." if len(row) > width + _MOST_SHOWN_CELLS else ""
            long_rows[position] = f"{count}, so a value may need quotes; the last are [{shown}{more}]"
        kept[position] = (line, [*row[:width], *[empty] * (width - len(row))])
    columns = [[row[column] for _, row in kept] for column in range(width)]
    return RowBatch(columns, np.array([line for line, _ in kept], np.int64), long_rows, short_rows)
