"""What the reader can know about a vendor's column, beyond what any benchmark may declare in an Entry."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from finbench.spec import DATE, Benchmark, Column, Entry, Rule

# Any benchmark's input of this name is a time in years, which a table may give as a date.
EXPIRY = "expiry"


@dataclass(frozen=True, eq=False, kw_only=True)
class VendorEntry(Entry):
    # A regular expression on a header's words, in small letters, that suggests this column. A term is read from such a
    # column. An input isn't, but nor does it take its default beside one.
    header_hint: str | None = None
    # Headers that don't say what kind of number is under them. See Rule.unless_unit_of.
    vague_headers: tuple[str, ...] = ()
    # Headers that some vendors use for another quantity. Under them, a number needs its unit.
    disputed_headers: tuple[str, ...] = ()
    # Further spellings, by the one header under which they hold.
    spellings_under: Mapping[str, Mapping[int, tuple[str, ...]]] = field(default_factory=dict)
    # If so, only a call of keywords gets the default, and a table must state the value.
    must_be_stated: bool = False
    # What the default means, if it is no value that a user would write.
    default_means: str | None = None
    # The unit of a number with a fraction, such as 4 1/4, if it may have one.
    fraction_unit: str | None = None
    # The input whose currency this must be in.
    currency_of: str | None = None
    # The date input that this date must lie after, or before, which tells the century of a two-digit year.
    after: str | None = None
    before: str | None = None
    # For the expiry: the term that holds the date from which each row's years are counted.
    counted_from: Column | None = None
    # For a term of free text: its value is the first match of this regular expression, in small letters, or "".
    pattern: str | None = None
    # For a term that any unread column may reveal: by each value, an RE2 pattern for the cells that have it.
    cell_patterns: Mapping[int, str] | Mapping[str, str] = field(default_factory=dict)
    # A regular expression, like `header_hint`, for the unread columns that aren't searched for those patterns.
    harmless_headers: str | None = None


@dataclass(frozen=True)
class Question(Rule):
    """For a table that seems to lack the first of `columns`: whether an unread column of dates or numbers is that."""

    reason: str = ""
    # A regular expression, like `VendorEntry.header_hint`, for the unread columns that it isn't asked about.
    harmless_headers: str | None = None

    def about(self, header: str) -> Rule:
        """The rule that refuses the book if any cell under this header fits."""
        name = self.names[0]
        reason = f"The column {header[:40]!r} could be {name}, and would change the results. Say which with {{flags}}"
        flags = (("column", name, header), ("column", name, ""))
        return replace(self, reason=reason, is_doubt=True, share=0, flags=flags)


def term(name: str, meaning: str, aliases: str = "", high: float = 1e15, **entry: Any) -> Column:
    """A column that is no input, but can change an answer. It holds dates if its name ends in `date`."""
    integer = DATE if name.endswith("date") else None
    return Column(name, meaning, integer=integer, entry=VendorEntry(tuple(aliases.split()), high=high, **entry))


def entry_of(column: Column) -> VendorEntry:
    """The column's entry as the reader uses it. A plugin's plain Entry gets the defaults, and its labels' spellings."""
    entry = column.entry if isinstance(column.entry, VendorEntry) else VendorEntry(**vars(column.entry))
    if column.labels and not entry.spellings:
        return replace(entry, spellings={code: (label,) for code, label in enumerate(column.labels)})
    return entry


def default_text(column: Column) -> str | None:
    """The value if a table lacks the whole column, as a user would write it."""
    if (default := column.entry.default) is None:
        return None
    return entry_of(column).default_means or (column.labels[int(default)] if column.labels else f"{default:g}")


@functools.lru_cache(64)
def terms_of(benchmark: Benchmark) -> tuple[Column, ...]:
    """The terms that the benchmark's inputs and rules name."""
    entries = [entry_of(column) for column in benchmark.inputs]
    terms = [entry.within.term for entry in entries if entry.within]
    terms += [entry.counted_from for entry in entries if entry.counted_from]
    terms += [each for rule in benchmark.rules for each in rule.columns if isinstance(each, Column)]
    inputs = {column.name for column in benchmark.inputs}
    return tuple({each.name: each for each in terms if each.name not in inputs}.values())
