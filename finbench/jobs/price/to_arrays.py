"""`finbench.price`: from scalars, arrays, a table or a file to NumPy arrays."""

import functools
import os
import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np

from finbench.books.book import Book, open_book
from finbench.books.header import is_input_header, match_header
from finbench.books.reading import Reading
from finbench.errors import InputError
from finbench.jobs.planning.request import Request
from finbench.jobs.price.job import Job, empty_outputs, with_gaps
from finbench.jobs.price.to_file import REASON_COLUMN, reasons_of
from finbench.names import suggestion
from finbench.spec import Array, Benchmark, Columns
from finbench.tables.arrays import named_columns, sheet_of
from finbench.tables.files import as_path


@functools.lru_cache(64)
def _needed(
    benchmark: Benchmark, keywords: tuple[str, ...], headers: tuple[str, ...], stated: tuple[tuple[str, str], ...]
) -> list[int]:
    """The positions of the table's columns that are inputs which no keyword gives."""
    inputs = [column.name for column in benchmark.inputs]
    for keyword in keywords:
        if keyword in benchmark.defaults:
            raise InputError(f"{keyword} is a parameter, and is the same for every row: params={{{keyword!r}: ...}}")
        if not is_input_header(benchmark, keyword):
            raise InputError(
                f"{benchmark.name} has no input {keyword!r}.{suggestion(keyword, inputs)} It takes {', '.join(inputs)}."
            )
    how = Reading(column=dict(stated), from_python=True)
    matches = match_header(benchmark, keywords + headers, how, "The input", preferred=len(keywords))
    used = {match.position for match in matches.values() if match.position is not None}
    if twice := set(range(len(keywords))) - used:
        raise InputError(f"{keywords[min(twice)]} gives an input that is also given under another name.")
    return sorted(position - len(keywords) for position in used if position >= len(keywords))


def _from_book(request: Request, book: Book) -> Columns:
    job = Job(request, book.good_rows, here=True)
    outputs = empty_outputs(job.problem, book.good_rows)
    bad, reasons = [np.empty(0, bool)], []
    for priced in job.priced(book.sheet, book.batches(), into=outputs):
        bad += [priced.rows.bad] if book.skipped else []
        reasons += reasons_of(priced.rows) if book.how.skip_invalid else []
    skipped = np.concatenate(bad)
    results = dict(with_gaps(job.problem, outputs, skipped))
    for column in (column for column in job.problem.outputs if column.labels):
        results[column.name] = np.array(column.labels).take(results[column.name])
        results[column.name][np.flatnonzero(skipped)] = ""
    return results | ({REASON_COLUMN: np.array(reasons, object)} if book.how.skip_invalid else {})


def _results(
    request: Request, table: object, given: Mapping[str, Any], how: Reading
) -> tuple[Columns, tuple[int, ...]]:
    benchmark = request.workloads[0][0]
    if isinstance(table, str | os.PathLike) and (path := as_path(table, "The table")):
        if given:
            raise InputError(f"A file holds all the inputs, so {', '.join(given)} can't be given beside it.")
        book = open_book(benchmark, path, how)
        for note in book.remarks:
            warnings.warn(f"{book.sheet.title}: {note}", stacklevel=4)
        return _from_book(request, book), (book.rows,)
    headers, fetch = named_columns({} if table is None else table)
    needed = _needed(benchmark, tuple(given), tuple(headers), tuple(how.column.items()))
    columns = [*given.items(), *((headers[position], fetch(position)) for position in needed)]
    sheet, shape = sheet_of(columns)
    return _from_book(request, Book(benchmark, sheet, how)), shape


def price_arrays(request: Request, table: object, given: Mapping[str, Any], how: Reading) -> dict[str, Array]:
    results, shape = _results(request, table, given, how)
    return {name: values.reshape(shape + values.shape[1:]) for name, values in results.items()}
