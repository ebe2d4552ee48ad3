"""Writing a priced book: the user's rows and columns as they were, and then the outputs."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from finbench.books.book import Book
from finbench.books.rows import ParsedRows
from finbench.jobs.price.job import Job, PricedRows, with_gaps
from finbench.spec import Array, Problem
from finbench.tables.cells import Cells
from finbench.tables.writer import cells_of, has_types, table_writer
from finbench.threads import in_background

REASON_COLUMN = "invalid_reason"
Item = TypeVar("Item")


def _one_ahead(items: Iterator[Item]) -> Iterator[Item]:
    """While the caller works on one item, another thread makes the next, so reading, pricing and writing overlap."""
    coming = in_background(next, items, None)
    while (item := coming.result()) is not None:
        coming = in_background(next, items, None)
        yield item


def added_names(book: Book, problem: Problem) -> list[str]:
    """The outputs' headers. One that the user already has, in any letter case, gets a prefix."""
    taken = {name.strip().casefold() for name in book.sheet.names}
    wanted = [header for column in book.benchmark.outputs for header in column.headers(problem)]
    if book.how.skip_invalid:
        wanted.append(REASON_COLUMN)
    names = []
    for name in wanted:
        choices = (name, f"finbench_{name}", *(f"finbench_{name}_{n}" for n in range(2, len(taken) + 3)))
        names.append(next(choice for choice in choices if choice not in taken))
    return names


def reasons_of(rows: ParsedRows) -> list[str]:
    reasons = [""] * len(rows.bad)
    for row in np.flatnonzero(rows.bad).tolist():
        reasons[row] = rows.reason(row)
    return reasons


def _with_points(text: Cells, bad: Array) -> Cells:
    """The outputs have decimal points, and beside them 1.250 would be misread."""
    return pc.if_else(bad, text, pc.replace_substring(pc.replace_substring(text, ".", ""), ",", "."))


def _cells(book: Book, problem: Problem, priced: PricedRows, typed: bool) -> Sequence[Cells]:
    rows = priced.rows
    columns = list(rows.batch.columns)
    for name, source in book.sources.of.items() if book.sheet.text_file else ():
        if (position := source.position) < 0 or source.within:
            continue
        if typed and book.is_as_written(name):
            columns[position] = cells_of(source.column, rows.values[name])[0]
        elif book.has_decimal_commas(name):
            columns[position] = _with_points(columns[position], rows.bad)
    outputs = with_gaps(problem, priced.outputs, rows.bad)
    columns += [cells for c in problem.outputs for cells in cells_of(c, outputs[c.name], rows.bad)]
    return [*columns, pa.array(reasons_of(rows), pa.string())] if book.how.skip_invalid else columns


def write_priced(job: Job, book: Book, path: Path, suffix: str, on_progress: Callable[[str, float], None]) -> None:
    done = 0

    def tell(stage: str, _: float = 0) -> None:
        on_progress(stage, done / book.rows)

    recode, text = None, book.sheet.text_file
    if text and text.passes_through and has_types(suffix):
        text.require_unicode(suffix)
    elif text and text.passes_through:
        recode = text.bytes_for
    with table_writer(path, suffix, [*book.sheet.names, *added_names(book, job.problem)], recode) as sink:
        for priced in _one_ahead(job.priced(book.sheet, _one_ahead(book.batches()), tell)):
            tell("writing")
            sink.write(_cells(book, job.problem, priced, has_types(suffix)))
            done += len(priced.rows.bad)
