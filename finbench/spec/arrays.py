"""The arrays that a benchmark's kernels read and write."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from finbench.spec.entries import Entry

if TYPE_CHECKING:
    from finbench.spec.benchmark import Problem

PRECISIONS = {"fp32": "float32", "fp64": "float64"}
# As a column's `integer`: days from 1970-01-01, in 32 bits.
DATE = "date"

Array = NDArray[Any]
Columns = Mapping[str, Array]


def read_only(columns: Columns) -> Columns:
    views = {name: values.view() for name, values in columns.items()}
    for view in views.values():
        view.flags.writeable = False
    return views


@dataclass(frozen=True)
class Column:
    """Values for each item: real numbers, one-byte indices into `labels`, or of an `integer` type."""

    name: str
    meaning: str
    labels: tuple[str, ...] = ()
    nonnegative: bool = False
    integer: str | None = None
    # Its valid range, and how a user's own table gives it.
    entry: Entry = field(default_factory=lambda: Entry(low=-1e30, high=1e30))
    # The shape of one item's values, which lie together in memory. The default is a single value.
    # An output of no values is left out, and its buffers are mere placeholders.
    shape: tuple[int, ...] | Callable[[Problem], tuple[int, ...]] = ()

    def dtype(self, precision: str) -> np.dtype[Any]:
        integer = "uint8" if self.labels else "int32" if self.integer == DATE else self.integer
        return np.dtype(integer or PRECISIONS[precision])

    def shape_in(self, problem: Problem) -> tuple[int, ...]:
        return self.shape(problem) if callable(self.shape) else self.shape

    def headers(self, problem: Problem) -> list[str]:
        """Its headers in a table: its name, or name_0, name_1 and so on if each item has several values."""
        return ["_".join([self.name, *map(str, at)]) for at in np.ndindex(self.shape_in(problem))]


@dataclass(frozen=True)
class Aggregate(Column):
    """An output of all a launch's items together, such as a histogram. `shape` is the whole array's."""

    # In place of `shape`, where that depends on the number of items in the launch.
    shape_by_count: Callable[[Problem, int], tuple[int, ...]] | None = None

    def shape_for(self, problem: Problem, count: int) -> tuple[int, ...]:
        return self.shape_by_count(problem, count) if self.shape_by_count else self.shape_in(problem)


@dataclass(frozen=True)
class Table:
    """A small constant array that depends only on the parameters. It is made and uploaded before any timing."""

    name: str
    meaning: str
    # Real numbers are rounded to the problem's precision. Integers keep their type.
    make: Callable[[Problem], Array]
