"""Opening a book that a test has written."""

from pathlib import Path

import pytest

from finbench import InputError
from finbench.books.book import open_book
from finbench.books.reading import make_reading
from support import BENCHMARKS


def read(content, name=None, params=(), **how):
    path = content if isinstance(content, Path) else Path("book.csv")
    if path is not content:
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    benchmark = BENCHMARKS[name or ("bonds" if str(content).startswith(("issue", "frequency")) else "black-scholes")]
    return open_book(benchmark, path, make_reading(benchmark, [{**benchmark.defaults, **dict(params)}], **how))


def column(book, name):
    return [value for rows in book.batches() for value in rows.valid[name].tolist()]


def refusal(content, name=None, **how):
    with pytest.raises(InputError) as caught:
        read(content, name, **how)
    return str(caught.value)
