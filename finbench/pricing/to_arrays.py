"""`finbench.price`: from scalars, arrays, a table or a file to NumPy arrays."""

import os
from collections.abc import Mapping
from typing import Any

import numpy as np

from finbench.benchmarks.base import Array, Benchmark
from finbench.books.book import Book, open_book
from finbench.books.header import is_input_header, match_header
from finbench.books.reading import Reading
from finbench.errors import InputError
from finbench.harness.request import Request
from finbench.names import suggestion
from finbench.pricing.job import Job
from finbench.pricing.to_file import REASON_COLUMN, reasons_of
from finbench.tables.arrays import named_columns, sheet_of
from finbench.tables.files import as_path


def _chosen_columns(
    benchmark: Benchmark, table: object, given: Mapping[str, Any], how: Reading
) -> list[tuple[str, Any]]:
    """The keywords, and those of the table's columns that are inputs which no keyword gives."""
    names = [column.name for column in benchmark.inputs]
    for name in given:
        if name in benchmark.defaults:
            raise InputError(f"{name} is a parameter, and is the same for every row: params={{{name!r}: ...}}")
        if name not in names and not is_input_header(benchmark, name):
            raise InputError(
                f"{benchmark.name} has no input {name!r}.{suggestion(name, names)} It takes {', '.join(names)}."
            )
    if table is None:
        return list(given.items())
    columns = [*given.items(), *named_columns(table)]
    matches = match_header(benchmark, [name for name, _ in columns], how, "The input", preferred=len(given))
    return [columns[match.position] for match in matches.values() if match.position is not None]


def _book(benchmark: Benchmark, table: object, given: Mapping[str, Any], how: Reading) -> tuple[Book, tuple[int, ...]]:
    if isinstance(table, str | os.PathLike) and (path := as_path(table, "The table")):
        if given:
            raise InputError(f"A file holds all the inputs, so {', '.join(given)} can't be given beside it.")
        book = open_book(benchmark, path, how)
        return book, (book.rows,)
    sheet, shape = sheet_of(_chosen_columns(benchmark, table, given, how))
    book = Book(benchmark, sheet, how)
    if unused := set(range(len(sheet.names))) - {place.position for place in book.places.values()}:
        raise InputError(f"{sheet.names[min(unused)]} gives an input that another keyword gives too.")
    return book, shape


def price_arrays(request: Request, table: object, given: Mapping[str, Any], how: Reading) -> dict[str, Array]:
    benchmark = request.workloads[0][0]
    book, shape = _book(benchmark, table, given, how)
    job = Job(request, book)
    results = {column.name: np.empty(book.rows, column.dtype(job.problem.precision)) for column in benchmark.outputs}
    bad, reasons, start = np.zeros(book.rows, bool), [], 0
    for priced in job.batches():
        span = slice(start, start := start + len(priced.rows.bad))
        bad[span] = priced.rows.bad
        reasons += reasons_of(priced.rows) if how.skip_invalid else []
        for name, values in priced.outputs.items():
            results[name][span] = values
    for column in benchmark.outputs:
        if column.labels:
            results[column.name] = np.array([*column.labels, ""])[np.where(bad, -1, results[column.name].astype(int))]
    if how.skip_invalid:
        results[REASON_COLUMN] = np.array(reasons, object)
    return {name: values.reshape(shape) for name, values in results.items()}
