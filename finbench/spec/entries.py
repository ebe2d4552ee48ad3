"""What a benchmark declares about inputs that a user supplies: their headers, units and ranges, and rules on rows."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

from finbench.spec.parameters import Params

if TYPE_CHECKING:
    from finbench.spec.arrays import Array, Column


@dataclass(frozen=True)
class Scale:
    """The units that a quantity is quoted in, and the numbers that are plausible in them."""

    # Each unit, and how many of it make one of the first, which is the kernels' unit.
    units: Mapping[str, float]
    # A number is plausible in the first unit below `first_below`, and in another unit from `others_from` up.
    first_below: float = math.inf
    others_from: float = 0


FRACTIONS = {"decimal": 1, "percent": 100, "bp": 10_000}
RATE = Scale(FRACTIONS, first_below=0.2, others_from=0.01)
COUPON = Scale(FRACTIONS, first_below=0.1, others_from=0.1)
VOLATILITY = Scale(FRACTIONS, first_below=3, others_from=1)
YEARS = Scale({"years": 1, "months": 12, "days": 365}, first_below=10.5, others_from=1)
MONEY = Scale({"money": 1, "thousandths": 1000})


class Within(NamedTuple):
    """Where an input lies inside another column's text, such as an option's symbol."""

    term: Column
    # In RE2's syntax. The template, which names the pattern's groups as \1, is read as the input's cell.
    pattern: str
    template: str


@dataclass(frozen=True, eq=False)
class Entry:
    """How a user's table gives a column."""

    # Other headers that mean this column. Letter case, spaces and punctuation are ignored.
    aliases: tuple[str, ...] = ()
    # The valid range, within which the kernels meet their tolerances in both precisions.
    low: float = 0
    high: float = 0
    # The value if the whole column is absent.
    default: float | None = None
    scale: Scale | None = None
    # Whether 98.5% means 98.5, as it does for a bond's price, which may also be in 32nds.
    per_hundred: bool = False
    # For a column with a few possible values: each one's spellings, the usual one first. The default is its labels.
    spellings: Mapping[int, tuple[str, ...]] = field(default_factory=dict)
    # Headers that mean this column only where no other does.
    last_resorts: tuple[str, ...] = ()
    # Where to find it in a table that has no column for it.
    within: Within | None = None


@dataclass(frozen=True)
class _OnColumns:
    # Inputs by name, and terms. A term is a Column that no kernel takes but that can change a row's answer, such as a
    # bond's dated date. A table that lacks the first term is exempt. The function gets the columns' values in the rows
    # that are good so far. A term's are float64, with NaN for a blank cell or an absent column.
    columns: tuple[str | Column, ...]

    @functools.cached_property
    def names(self) -> list[str]:
        return [each if isinstance(each, str) else each.name for each in self.columns]


@dataclass(frozen=True)
class Rule(_OnColumns):
    """A condition on several of a row's values. A row that breaks it is bad, and is reported at the first column."""

    is_broken: Callable[..., Array]
    # What follows the cell's value in a message. `{name}` stands for another cell's value, and `{flags}` for `flags`.
    reason: str
    # With either of these, no row is bad. If over `share` of the rows break the rule, `reason` is a note on the book
    # (a remark), or the book is refused as ambiguous (a doubt).
    is_remark: bool = False
    is_doubt: bool = False
    share: float = 0.5
    # The parameters under which it holds.
    applies: Callable[[Params], bool] = lambda params: True
    # An input whose unit is in question. A row is exempt if its cell, its header or the user states the unit.
    unless_unit_of: str | None = None
    # Settings that would resolve it, such as ("unit", "strike", "thousandths").
    flags: tuple[tuple[str, str, str], ...] = ()


@dataclass(frozen=True)
class Conversion(_OnColumns):
    """Computes the input `target` from other columns. Rules and conversions are applied in the order listed."""

    target: str
    convert: Callable[..., Array]
    # Shown if it changes any row.
    note: str
    # If so, the input's own column wins. If not, the conversion does, unless the user has chosen that column.
    only_if_absent: bool = False
