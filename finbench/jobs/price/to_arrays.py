"""`finbench.price`: from scalars, arrays, a table or a file to NumPy arrays."""

import functools
import math
import os
import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np

from finbench.books.book import Book, open_book
from finbench.books.header import is_input_header, match_header
from finbench.books.plain import plain_inputs
from finbench.books.reading import Reading
from finbench.errors import InputError
from finbench.jobs.planning.request import Request
from finbench.jobs.price.job import Job
from finbench.jobs.price.to_file import REASON_COLUMN, reasons_of
from finbench.names import suggestion
from finbench.spec import Array, Benchmark, Columns
from finbench.tables.arrays import index_in, named_columns, sheet_of
from finbench.tables.files import as_path

_NO_SETTINGS = (Reading(from_python=True), Reading(from_python=True, skip_invalid=True))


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


def _from_book(request: Request, book: Book) -> dict[str, Array]:
    job = Job(request, book.good_rows)
    outputs = job.problem.outputs
    results = {
        column.name: np.empty((book.rows, *column.shape_in(job.problem)), column.dtype(job.problem.precision))
        for column in outputs
    }
    reasons, end = [], 0
    for priced in job.priced(book.sheet, book.batches()):
        start, end = end, end + len(priced.rows.bad)
        reasons += reasons_of(priced.rows) if book.how.skip_invalid else []
        for column in outputs:
            results[column.name][start:end] = priced.outputs[column.name]
            if column.labels:
                results[column.name][start:end][priced.rows.bad] = len(column.labels)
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
    if how in _NO_SETTINGS and (plain := plain_inputs(benchmark, columns)):
        inputs, shape = plain
        outputs = Job(request, math.prod(shape)).price(inputs, 0, functools.partial(index_in, shape))
        return {**outputs, REASON_COLUMN: np.full(math.prod(shape), "", object)} if how.skip_invalid else outputs, shape
    sheet, shape = sheet_of(columns)
    return _from_book(request, Book(benchmark, sheet, how)), shape


def price_arrays(request: Request, table: object, given: Mapping[str, Any], how: Reading) -> dict[str, Array]:
    results, shape = _results(request, table, given, how)
    labelled = (column for column in request.workloads[0][0].outputs if column.labels and column.name in results)
    words = {c.name: np.array([*c.labels, ""])[results[c.name]] for c in labelled}
    return {name: values.reshape(shape + values.shape[1:]) for name, values in {**results, **words}.items()}
