"""How `price` bounds the error of a benchmark's own grid, which a check against the reference can't see."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from finbench.names import fold
from finbench.spec.arrays import Array, Columns
from finbench.spec.parameters import Params

if TYPE_CHECKING:
    from finbench.spec.benchmark import Problem


class Shortfall(NamedTuple):
    """Which rows may be further from their true values than is promised, and the cause, in words."""

    rows: Array
    cause: str
    # Whether a finer grid would be no better.
    is_final: bool = False


@dataclass(frozen=True, kw_only=True)
class Refinement:
    """`price` takes each row from the default grid to finer ones, until it has no shortfall or there is none finer."""

    # Each grid is a change to the parameters. The default grid is compared with the coarser one.
    coarser: Params
    finer: tuple[Params, ...]
    # From a grid's problem, the rows' inputs, that grid's outputs, and those of the grid before it.
    shortfalls: Callable[[Problem, Columns, Columns, Columns], Iterable[Shortfall]]
    # What is promised, to follow "can't be priced", such as "to within 0.5%".
    promise: str

    def is_overridden_by(self, names: Iterable[object]) -> bool:
        """Whether a user who sets the parameters with these names has chosen a grid."""
        return not set(map(fold, self.coarser)).isdisjoint(fold(str(name)) for name in names)
