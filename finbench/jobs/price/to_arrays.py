"""`finbench.price`: from scalars, arrays, a table or a file to NumPy arrays."""

import dataclasses
import os
import warnings
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from finbench.books.book import Book, open_book
from finbench.books.header import match_header
from finbench.books.naming import column_named
from finbench.books.reading import Reading
from finbench.errors import InputError, ReadingWarning
from finbench.jobs.price.job import Job, PriceRequest, empty_outputs, joined, with_gaps
from finbench.jobs.price.to_file import REASON_COLUMN, reasons_of
from finbench.names import suggestion
from finbench.records.prices import Prices
from finbench.spec import Benchmark, Columns
from finbench.tables.arrays import TITLE, named_columns, sheet_of
from finbench.tables.cells import text_of
from finbench.tables.files import as_path


def _keywords(benchmark: Benchmark, given: Mapping[str, Any]) -> dict[str, str]:
    """The input or term that each keyword gives."""
    names, inputs = {}, [column.name for column in benchmark.inputs]
    for keyword in given:
        if keyword in benchmark.defaults:
            raise InputError(f"{keyword} is a parameter, and is the same for every row: params={{{keyword!r}: ...}}")
        if not (column := column_named(benchmark, keyword)):
            raise InputError(
                f"{benchmark.name} has no input {keyword!r}.{suggestion(keyword, inputs)} It takes {', '.join(inputs)}."
            )
        names[keyword] = column.name
    return names


def _refuse_twins(keywords: Iterable[str]) -> None:
    if twin := next(iter(keywords), None):
        raise InputError(f"{twin} gives an input that is also given under another name.")


def _open_file(benchmark: Benchmark, path: Path, given: Mapping[str, Any], how: Reading) -> Book:
    names = _keywords(benchmark, given)
    if arrays := [keyword for keyword, value in given.items() if np.ndim(np.asarray(value, object))]:
        raise InputError(f"Beside a file, a keyword gives one value for every row, and {arrays[0]} has several.")
    _refuse_twins(
        keyword for keyword, name in names.items() if how.column.get(name) or [*names.values()].count(name) > 1
    )
    values = {names[keyword]: text_of(value) for keyword, value in given.items()}
    return open_book(benchmark, path, dataclasses.replace(how, value=values, keywords=0))


def _open_table(
    benchmark: Benchmark, table: object, given: Mapping[str, Any], how: Reading
) -> tuple[Book, tuple[int, ...]]:
    """Keywords are the table's first columns. Only those with a known header need to broadcast."""
    _keywords(benchmark, given)
    headers, fetch = named_columns({} if table is None else table)
    names, how = [*given, *headers], dataclasses.replace(how, keywords=len(given))
    known = {match.position for match in match_header(benchmark, names, how, TITLE).values()}
    _refuse_twins(keyword for position, keyword in enumerate(given) if position not in known)
    columns = {at: given[names[at]] if at < len(given) else fetch(at - len(given)) for at in range(len(names))}
    read = {at: columns.pop(at) for at in sorted(known)}
    sheet, shape = sheet_of(names, read, others=columns)
    return Book(benchmark, sheet, how), shape


def _from_book(request: PriceRequest, book: Book) -> Columns:
    job = Job(request, book.good_rows, here=True)
    outputs = empty_outputs(job.problem, book.good_rows)
    bad, parts, reasons = [np.empty(0, bool)], [], []
    for priced in job.priced(book.sheet, book.batches(), into=outputs):
        if book.how.skip_invalid:
            bad.append(priced.rows.bad)
            reasons += reasons_of(priced.rows)
            parts.append(priced.outputs)
    if job.unpriced:
        outputs = joined(parts)
    skipped = np.concatenate(bad)
    results = dict(with_gaps(job.problem, outputs, skipped))
    for column in (column for column in job.problem.outputs if column.labels):
        results[column.name] = np.array(column.labels).take(results[column.name])
        results[column.name][np.flatnonzero(skipped)] = ""
    return results | ({REASON_COLUMN: np.array(reasons, object)} if book.how.skip_invalid else {})


def price_arrays(request: PriceRequest, table: object, given: Mapping[str, Any], how: Reading) -> Prices:
    benchmark = request.workloads[0][0]
    if isinstance(table, str | os.PathLike) and (path := as_path(table, "The table")):
        book = _open_file(benchmark, path, given, how)
        shape: tuple[int, ...] = (book.rows,)
    else:
        book, shape = _open_table(benchmark, table, given, how)
    headers, left, notes = book.sources.headers, book.sources.left, book.notes
    # Keywords, and a table whose headers are just the inputs' names, leave no question of what was read.
    is_plain = not left and not book.sheet.notes and all(name == header for name, header in headers.items())
    for note in () if table is None else book.remarks if is_plain else notes:
        warnings.warn(f"{book.sheet.title}: {note}", ReadingWarning, stacklevel=3)
    arrays = {name: values.reshape(shape + values.shape[1:]) for name, values in _from_book(request, book).items()}
    return Prices(arrays, headers, left, notes)
