"""What a benchmark declares about inputs that a user supplies: their other names, their units and their ranges."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from finbench.spec.late import Array


@dataclass(frozen=True)
class Scale:
    """The units that a quantity is quoted in, and the sizes at which a bare number's unit is in doubt."""

    # Each unit, and how many of it make one of the first, which is the kernels'.
    units: Mapping[str, int]
    # A column that is mostly this large is remarked on.
    unusual: float
    # A number this large is taken only with its unit stated.
    doubtful: float


FRACTIONS = {"decimal": 1, "percent": 100, "bp": 10_000}
RATE = Scale(FRACTIONS, unusual=0.2, doubtful=1)
COUPON = Scale(FRACTIONS, unusual=0.1, doubtful=0.35)
VOLATILITY = Scale(FRACTIONS, unusual=1.5, doubtful=5)
YEARS = Scale({"years": 1, "months": 12, "days": 365}, unusual=7, doubtful=51)


@dataclass(frozen=True, eq=False)
class Entry:
    # Other headers that mean this column. Letter case, spaces and punctuation are ignored.
    aliases: tuple[str, ...] = ()
    # Within these the kernels meet their tolerances in both precisions.
    low: float = 0
    high: float = 0
    # The value if the whole column is absent.
    default: float | None = None
    scale: Scale | None = None
    # Whether 98.5% means 98.5, as it does for a bond's price.
    per_hundred: bool = False
    # For a column with a few possible values: each one's spellings, the usual one first.
    spellings: Mapping[int, tuple[str, ...]] = field(default_factory=dict)


@dataclass(frozen=True)
class Rule:
    """A condition on several of a row's values. A row that breaks it is reported at the first of `columns`."""

    columns: tuple[str, ...]
    is_broken: Callable[..., Array]
    # What follows the cell's value in a message. `{name}` stands for another cell's.
    reason: str
    # If so, such a row is good, and `reason` is a note on a book in which most rows are like it.
    is_remark: bool = False
