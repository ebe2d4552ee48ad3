"""Matching a table's headers to a benchmark's inputs and terms."""

import difflib
import functools
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from finbench.books.numbers import CURRENCIES, CURRENCY_SIGNS, UNIT_OF_SUFFIX
from finbench.books.reading import Reading
from finbench.errors import InputError
from finbench.spec import DATE, Benchmark, Column
from finbench.spec.entries import MONEY

_WORD = re.compile(r"[%$€£¥]|[^\W_]+")
_BRACKETS = re.compile(r"[(\[]([^)\]]*)[)\]]")
_UNITS = {word: unit for word, unit in UNIT_OF_SUFFIX.items() if len(word) > 1 or word == "%"} | {"decimal": "decimal"}
_UNITS |= dict.fromkeys((*CURRENCIES, *CURRENCY_SIGNS), "money")
# What an amount may be in that no unlabelled column can be assumed to share.
NOT_CASH = frozenset(("%", "pct", "percent", "bp", "bps", "pips", "cents", "pence", "gbx", "btc", "eth"))
# Words that leave a header's meaning as it is. Any other, such as "dirty" or "daily", makes it another column.
_FILLERS = {"in", "to", "annual", "annualised", "annualized", "pa", "per", "100"}
_NONE, _LAST_RESORT, _ALIAS, _NAME_AND_UNIT, _NAME = range(5)
_MOST_SHOWN = 20


@dataclass(frozen=True)
class Match:
    """A column's place in the table, and what its header says of it."""

    position: int
    header: str
    unit: str | None = None
    currencies: frozenset[str] = frozenset()
    is_last_resort: bool = False


def key_of(text: str) -> str:
    return "".join(_WORD.findall(text.casefold()))


def _spaced(header: str) -> str:
    """`settleDate` is two words."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])", " ", header[:200]).casefold()


@functools.lru_cache(4096)
def _parse(header: str) -> tuple[str, tuple[str, ...], tuple[str, ...]]:
    """A header's name, what else its brackets hold, and its units: `Days to expiry (T)` gives expiry, t and days."""
    spaced = _spaced(header).replace("p.a.", "pa")
    parts = [_WORD.findall(part) for part in (_BRACKETS.sub(" ", spaced), *_BRACKETS.findall(spaced))]
    units = tuple(_UNITS[word] for words in parts for word in words if word in _UNITS)
    name, *remarks = ("".join(word for word in words if word not in _UNITS and word not in _FILLERS) for words in parts)
    return name, tuple(filter(None, remarks)), ("days",) if key_of(header) == "dte" or name == "dte" else units


def _has_clue(column: Column, header: str) -> bool:
    return bool(column.entry.clue and re.search(column.entry.clue, " ".join(_WORD.findall(_spaced(header)))))


@functools.cache
def _keys(*names: str) -> frozenset[str]:
    return frozenset(key_of(form) for name in names for form in (name, name.replace("_to_", "_")))


def is_vague(column: Column, header: str) -> bool:
    """Whether a header leaves open what kind of number it holds. All do, unless the column lists those that do."""
    return not column.entry.vague_headers or _parse(header)[0] in _keys(*column.entry.vague_headers)


@functools.lru_cache(2**14)
def _fit(column: Column, header: str) -> int:
    entry, (name, remarks, units) = column.entry, _parse(header)
    names = {name}
    if column.integer == DATE or column.name == "expiry":
        stem = name.removesuffix("date").removesuffix("dt")
        names = {name} if stem == name else {stem, f"{stem}date"}
        remarks = tuple(remark for remark in remarks if remark not in ("date", "yyyymmdd", "utc"))
    possible = {*entry.scale.units} if entry.scale else {"money", "percent"} if entry.per_hundred else {"money"}
    known = _keys(column.name, *entry.aliases)
    if not (possible.issuperset(units) and known.issuperset(remarks)):
        names = set()
    own, names = key_of(column.name), names | {key_of(header)}
    # `dividend` beside `dividend_yield` is probably cash.
    if own in names and column.name not in entry.vague_headers:
        return _NAME if own == key_of(header) else _NAME_AND_UNIT
    return _ALIAS if names & known else _LAST_RESORT if names & _keys(*entry.last_resorts) else _NONE


def could_be(column: Column, header: str) -> bool:
    """For a term."""
    return _fit(column, header) != _NONE or _has_clue(column, header)


def header_score(benchmark: Benchmark, reading: Reading, names: Sequence[str]) -> int:
    """How many of the inputs a row names. With all that are needed, it has full marks."""
    keys = {key_of(name) for name in names if name}
    named = [
        key_of(reading.column[column.name]) in keys
        if column.name in reading.column
        else any(_fit(column, name) for name in names)
        for column in benchmark.inputs
    ]
    will_do = all(
        found or column.entry.default is not None or column.name in reading.value
        for column, found in zip(benchmark.inputs, named, strict=True)
    )
    return len(named) if will_do and any(named) else sum(named)


def listed(names: Sequence[str]) -> str:
    more = f", and {len(names) - _MOST_SHOWN:,} more" * (len(names) > _MOST_SHOWN)
    return ", ".join(repr(name[:40]) for name in names[:_MOST_SHOWN]) + more


def misspelling(column: Column, spare: Iterable[str]) -> str | None:
    """A header that is the column's own name, but for a slip. One that is merely like it may mean something else."""
    own = key_of(column.name)
    # Anything added to the whole name, as in `Dividend ($)`, is no slip.
    unlike = (header for header in spare if len(header) < 40 and own not in key_of(header))
    slips = (header for header in unlike if difflib.SequenceMatcher(None, key_of(header), own).ratio() > 0.9)
    return next(slips, None) if len(own) > len("issue") else None


def mentioning(column: Column, spare: Iterable[str]) -> str | None:
    """A header that has a clue to an input, or if it has a default, one of its names among its words."""
    known = {
        name for name in _keys(column.name, *column.entry.aliases) if len(name) > 2 and column.entry.default is not None
    }
    for header in spare:
        words = _WORD.findall(_spaced(header))
        runs = {"".join(words[start:end]) for end in range(len(words) + 1) for start in range(max(end - 3, 0), end)}
        if (
            _has_clue(column, header)
            or (known and _fit(column, header))
            or (runs & known and (column.integer != DATE or runs & {"date", "dt"}))
        ):
            return header
    return None


def _stated_position(column: Column, header: str, names: Sequence[str], title: str) -> int:
    found = [n for n, name in enumerate(names) if name == header]
    found = found or [n for n, name in enumerate(names) if name.strip().casefold() == header.strip().casefold()]
    if len(found) != 1:
        count = "several columns" if found[1:] else "no column"
        raise InputError(f"{title} has {count} called {header!r}, to read as {column.name}. It has {listed(names)}.")
    return found[0]


def _match(column: Column, names: Sequence[str], position: int) -> Match:
    header, scale = names[position], column.entry.scale
    units = [unit for unit in _parse(header)[2] if scale and scale is not MONEY and unit in scale.units]
    words = _WORD.findall(header[:200].replace("GBp", "gbx").casefold())
    currencies = frozenset(word for word in words if word in CURRENCIES or word in CURRENCY_SIGNS or word in NOT_CASH)
    return Match(position, header, units[-1] if units else None, currencies, _fit(column, header) == _LAST_RESORT)


@functools.lru_cache(64)
def _matches(
    benchmark: Benchmark,
    names: tuple[str, ...],
    title: str,
    stated: tuple[tuple[str, str], ...],
    valued: tuple[str, ...],
    keywords: int | None,
    from_python: bool,
) -> Mapping[str, Match]:
    columns, positions = {column.name: column for column in (*benchmark.inputs, *benchmark.terms)}, {}
    for name, header in stated:
        if header:
            positions[name] = _stated_position(columns[name], header, names, title)
    taken, overruled = set(positions.values()), {name for name, header in stated if not header}.union(valued)
    for column in (column for name, column in columns.items() if name not in positions):
        is_term, chosen = column not in benchmark.inputs, {_parse(names[n])[0] for n in positions.values()}
        paired = _keys(*(header for header, others in column.entry.beside.items() if _keys(*others) & chosen))
        ranks = [
            _NONE
            if n in taken
            else _fit(column, name) or int(_parse(name)[0] in paired or (is_term and _has_clue(column, name)))
            for n, name in enumerate(names)
        ]
        if column.name in overruled or any(ranks[: keywords or 0]):
            # The columns that the user has turned off, or replaced, aren't offered to another input or term.
            own = _keys(column.name, *column.entry.aliases)
            taken.update(n for n, name in enumerate(names) if ranks[n] or _parse(name)[0] in own)
            ranks = [] if column.name in overruled else ranks[:keywords]
        best = [n for n, fit in enumerate(ranks) if fit and fit == max(ranks)]
        if best[1:] and not is_term:
            rivals = [names[n] for n in best]
            pick = Reading(from_python=from_python).flag(
                "column", min(rivals, key=functools.partial(is_vague, column)), column.name
            )
            choice = f", or pick one: {pick}" * (rivals[0] != rivals[1])
            raise InputError(
                f"{title} has several columns that could be {column.name}: {listed(rivals)}. Rename one{choice}"
            )
        if best:
            positions[column.name] = best[0]
            others = [n for n, rank in enumerate(ranks) if rank and is_term and n != best[0]]
            positions |= {f"{column.name} {number}": n for number, n in enumerate(others, 2)}
            taken.update([best[0], *others])
    return {
        name: _match(columns.get(name) or columns[name.rpartition(" ")[0]], names, at) for name, at in positions.items()
    }


def match_header(benchmark: Benchmark, names: Sequence[str], how: Reading, title: str) -> Mapping[str, Match]:
    """The inputs and terms that the table has. A term's further columns are called `NAME 2`, `NAME 3` and so on.

    Inputs choose first, in turn, and a keyword beats a column.
    """
    stated = tuple(how.column.items())
    return _matches(benchmark, tuple(names), title, stated, tuple(how.value), how.keywords, how.from_python)


def column_named(benchmark: Benchmark, header: str) -> Column | None:
    best = max((*benchmark.inputs, *benchmark.terms), key=lambda column: _fit(column, header))
    return best if _fit(best, header) else next((term for term in benchmark.terms if _has_clue(term, header)), None)
