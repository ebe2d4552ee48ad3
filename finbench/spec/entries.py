"""What a benchmark declares about inputs that a user supplies: their other names, their units and their ranges.

A *term* is a Column that no kernel takes, but that can change a row's answer, such as a bond's dated date. A benchmark
knows the terms that its rules and its inputs' entries name.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, NamedTuple

from finbench.spec.parameters import Params

if TYPE_CHECKING:
    from finbench.spec.arrays import Array, Column


@dataclass(frozen=True)
class Scale:
    """The units that a quantity is quoted in, and the numbers that are plausible in them."""

    # Each unit, and how many of it make one of the first, which is the kernels'.
    units: Mapping[str, float]
    # A number is plausible in the first unit below this, and in another unit from `others_from` up.
    first_below: float = math.inf
    others_from: float = 0


FRACTIONS = {"decimal": 1, "percent": 100, "bp": 10_000}
RATE = Scale(FRACTIONS, first_below=0.2, others_from=0.01)
COUPON = Scale(FRACTIONS, first_below=0.1, others_from=0.1)
VOLATILITY = Scale(FRACTIONS, first_below=3, others_from=1)
YEARS = Scale({"years": 1, "months": 12, "days": 365}, first_below=10.5, others_from=1)
# In the spot's currency.
MONEY = Scale({"money": 1, "thousandths": 1000})
# A bond's price, for so much of its face value.
PER_HUNDRED = Scale({"per-100": 1, "per-1": 0.01, "per-1000": 10})


class Within(NamedTuple):
    """Where an input lies inside a term's text, such as an option's symbol, for a table with no column for it."""

    term: Column
    # In RE2's syntax. The template, which names the pattern's groups as \1, is read as the input's cell.
    pattern: str
    template: str


@dataclass(frozen=True, eq=False)
class Entry:
    # Other headers that mean this column. Letter case, spaces and punctuation are ignored.
    aliases: tuple[str, ...] = ()
    # Within these the kernels meet their tolerances in both precisions.
    low: float = 0
    high: float = 0
    # The value if the whole column is absent.
    default: float | None = None
    # If so, only a call of keywords gets that default, and a table must state the value.
    must_be_stated: bool = False
    scale: Scale | None = None
    # Whether 98.5% means 98.5, as it does for a bond's price.
    per_hundred: bool = False
    # For a column with a few possible values: each one's spellings, the usual one first.
    spellings: Mapping[int, tuple[str, ...]] = field(default_factory=dict)
    # More of them, by the one header under which they hold.
    spellings_under: Mapping[str, Mapping[int, tuple[str, ...]]] = field(default_factory=dict)
    # Headers that mean this column only where no other does.
    last_resorts: tuple[str, ...] = ()
    # A regular expression, for a header's words in small letters, that suggests this column. A term is read from such a
    # column. An input isn't, but nor does it take its default beside one.
    clue: str | None = None
    # Those of its headers that don't say what kind of number is under them. See Rule.unless_unit_of.
    vague_headers: tuple[str, ...] = ()
    # Those that some vendors use for another quantity. Under them, a number needs its unit.
    disputed_headers: tuple[str, ...] = ()
    # What the default means, if it is no value that a user would write.
    default_means: str | None = None
    # The unit of a number with a fraction, such as 4 1/4, if it may have one. With `per_hundred`, 32nds are read too.
    fraction_unit: str | None = None
    # The input whose currency this must be in.
    currency_of: str | None = None
    # The date input that this date must lie after, or before, which tells the century of a year of two digits.
    after: str | None = None
    before: str | None = None
    within: Within | None = None
    # For a time in years that may be given as dates: the term that holds each row's start.
    counted_from: Column | None = None
    # For a term of free text: its value is the first match of this regular expression, in small letters, or "".
    pattern: str | None = None
    # For a term that an unread column may show: by each value, a pattern in RE2's syntax for the cells that have it.
    words: Mapping[int, str] | Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class _OnColumns:
    # Inputs by name, and terms. It holds for a table that has the first, or can make it. The function gets their
    # values, in rows that are good so far. A term's are float64, with NaN for a blank cell or an absent column.
    columns: tuple[str | Column, ...]

    @functools.cached_property
    def names(self) -> list[str]:
        return [each if isinstance(each, str) else each.name for each in self.columns]


@dataclass(frozen=True)
class Rule(_OnColumns):
    """A condition on several of a row's values. A row that breaks it is reported at the first of `columns`."""

    is_broken: Callable[..., Array]
    # What follows the cell's value in a message. `{name}` stands for another cell's, and `{flags}` for the flags.
    reason: str
    # If so, such a row is good, and `reason` is a note on a book in which over `share` of the rows are like it.
    is_remark: bool = False
    # The same, but such a book is refused.
    is_doubt: bool = False
    share: float = 0.5
    # The parameters under which it holds.
    applies: Callable[[Params], bool] = lambda params: True
    # An input whose unit is in question. A row is exempt if its cell, its header or the user has stated that.
    unless_unit_of: str | None = None
    # Settings that would settle it, such as ("unit", "strike", "thousandths").
    flags: tuple[tuple[str, str, str], ...] = ()
    # A regular expression, as `Entry.clue` is, for the unread columns that it isn't tried on.
    harmless_headers: str | None = None


@dataclass(frozen=True)
class Question(Rule):
    """Where a table seems to lack the first of `columns`: whether an unread column of dates or numbers could be it."""

    reason: str = ""

    def about(self, header: str) -> Rule:
        name = self.names[0]
        reason = f"The column {header[:40]!r} could be {name}, and would change the results. Say which with {{flags}}"
        flags = (("column", name, header), ("column", name, ""))
        return replace(self, reason=reason, is_doubt=True, share=0, flags=flags)


@dataclass(frozen=True)
class Conversion(_OnColumns):
    """An input's values, from other columns'. It takes its turn among the rules."""

    target: str
    convert: Callable[..., Array]
    # For a book in which it changes any row.
    note: str
    # If so, the input's own column wins. If not, it loses, unless the user has pointed to it.
    only_if_absent: bool = False
