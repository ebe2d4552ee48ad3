"""The figures that sum a problem up, such as a price with its standard error, and checks on such figures."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from finbench.spec.arrays import Array, Columns

if TYPE_CHECKING:
    from finbench.spec.benchmark import Problem


def _to_floats(record: object, *fields: str) -> None:
    """A benchmark may give NumPy's numbers, which JSON can't hold."""
    for name in fields:
        if (value := getattr(record, name)) is not None:
            object.__setattr__(record, name, float(value))


@dataclass(frozen=True)
class Estimate:
    value: float
    standard_error: float | None = None

    def __post_init__(self) -> None:
        _to_floats(self, "value", "standard_error")


@dataclass(frozen=True)
class ClosedForm:
    """The exact value of a mean, and how far rounding alone may move an estimate of it."""

    value: float
    tolerance: float


@dataclass(frozen=True)
class Mean:
    """Says that the kernels also reduce an output to its mean over the items and a standard error.

    They do so with lib/moments.h, into the buffer `COLUMN_moments`: four numbers for each tile and each of the
    column's values.
    """

    column: str
    # The estimate's name. For a column with several values for each item, a function that names them all.
    name: str | Callable[[Problem], Sequence[str]]
    # The rough size of the column's values.
    scale: Callable[[Problem], float] = lambda problem: 1.0
    # The exact mean of the column's first value, or why comparing with it would be unsound.
    closed_form: Callable[[Problem], ClosedForm | str] = lambda problem: "there is none"

    @property
    def buffer(self) -> str:
        return f"{self.column}_moments"

    def names(self, problem: Problem) -> Sequence[str]:
        return [self.name] if isinstance(self.name, str) else self.name(problem)


@dataclass(frozen=True)
class Check:
    """A comparison of one figure with what it should be."""

    name: str
    value: float
    expected: float
    tolerance: float

    def __post_init__(self) -> None:
        _to_floats(self, "value", "expected", "tolerance")

    @property
    def error_ratio(self) -> float:
        """The error over the tolerance. Over 1 is a failure, and a NaN gives infinity."""
        error = abs(self.value - self.expected)
        if error == 0:
            return 0.0
        return error / self.tolerance if self.tolerance > 0 and error > 0 else math.inf

    def __str__(self) -> str:
        return f"The {self.name} is {self.value:.10g}, expected {self.expected:.10g} within {self.tolerance:.2g}."


@dataclass(frozen=True)
class Certificate:
    """A benchmark's judgement of outputs that can be checked only against one another."""

    # What each item's outputs should be, and how far from that they may be.
    expected: Columns
    tolerances: Mapping[str, Array | float]
    checks: Sequence[Check]
    # What was looked at, if not everything, such as "3 of 115 scenarios"; and what share of the outputs that is.
    sample: str = ""
    share: float = 1.0
