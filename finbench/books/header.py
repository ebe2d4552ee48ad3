"""Matching a table's headers to a benchmark's inputs."""

import difflib
import functools
import re
from collections.abc import Sequence
from dataclasses import dataclass

from finbench.books.numbers import CURRENCIES, UNIT_OF_SUFFIX
from finbench.books.reading import Reading
from finbench.errors import InputError
from finbench.spec import DATE, Benchmark, Column

_WORD = re.compile(r"[%$€£¥]|[^\W_]+")
_BRACKETS = re.compile(r"[(\[]([^)\]]*)[)\]]")
_UNITS = {word: unit for word, unit in UNIT_OF_SUFFIX.items() if len(word) > 1 or word == "%"} | {"decimal": "decimal"}
_UNITS |= dict.fromkeys((*CURRENCIES, *"$€£¥"), "money")
# Words that leave a header's meaning as it is. Any other, such as "dirty" or "daily", makes it another column.
_FILLERS = {"in", "to", "annual", "annualised", "annualized", "pa", "per", "100"}


@dataclass(frozen=True)
class Match:
    """Where an input is in the table, if it is there, and the unit that its header states."""

    position: int | None
    unit: str | None = None


def _key(text: str) -> str:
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
    return name, tuple(filter(None, remarks)), ("days",) if name == "dte" else units


@functools.cache
def _known(column: Column) -> frozenset[str]:
    names = (column.name, *column.entry.aliases)
    return frozenset(_key(form) for name in names for form in (name, name.replace("_to_", "_")))


@functools.lru_cache(4096)
def _fit(column: Column, header: str) -> int:
    """3 for the column's own name, 2 for that with a unit or the like, 1 for another name that it goes by, or 0."""
    if _key(header) == _key(column.name):
        return 3
    name, remarks, units = _parse(header)
    known, scale = _known(column), column.entry.scale
    if column.integer == DATE or column.name == "expiry":
        name = name.removesuffix("date").removesuffix("dt")
        remarks = tuple(remark for remark in remarks if remark not in ("date", "yyyymmdd"))
    possible = {*scale.units} if scale else {"money", "percent"} if column.entry.per_hundred else {"money"}
    if possible.issuperset(units) and known.issuperset(remarks) and name in known:
        return 2 if name == _key(column.name) else 1
    return int(_key(header) in known)


def header_score(benchmark: Benchmark, reading: Reading, names: Sequence[str]) -> int:
    """How many of the inputs a row names. With all that are needed, it has full marks."""
    keys = {_key(name) for name in names if name}
    named = [
        _key(reading.column[column.name]) in keys
        if column.name in reading.column
        else any(_fit(column, name) for name in names)
        for column in benchmark.inputs
    ]
    will_do = all(
        found or column.entry.default is not None for column, found in zip(benchmark.inputs, named, strict=True)
    )
    return len(named) if will_do else sum(named)


def _shown(names: Sequence[str]) -> str:
    return ", ".join(repr(name[:40]) for name in names[:20]) + ", ..." * (len(names) > 20)


def _stated_position(column: Column, names: Sequence[str], reading: Reading, title: str) -> int | None:
    header = reading.column[column.name]
    if not header and column.entry.default is not None:
        return None
    found = [n for n, name in enumerate(names) if name == header]
    found = found or [n for n, name in enumerate(names) if name.strip().casefold() == header.strip().casefold()]
    if len(found) != 1 or not header:
        count = "several columns" if found[1:] else "no column"
        raise InputError(f"{title} has {count} called {header!r}, to read as {column.name}. It has {_shown(names)}.")
    return found[0]


def _lookalike(column: Column, spare: Sequence[str]) -> str | None:
    """A header that isn't one of the column's names, but may have been meant as one."""
    known = [name for name in _known(column) if len(name) > 2]
    for header in spare:
        words = _WORD.findall(_spaced(header))
        runs = {"".join(words[start:end]) for end in range(len(words) + 1) for start in range(max(end - 3, 0), end)}
        if runs.intersection(known) or difflib.get_close_matches(_key(header), known, 1, 0.8):
            return header
    return None


def _refuse_missing(
    absent: Sequence[Column], names: Sequence[str], spare: Sequence[str], reading: Reading, title: str
) -> None:
    if needed := [column for column in absent if column.entry.default is None]:
        if not any(names):
            raise InputError(f"{title} is empty. It needs the columns {', '.join(c.name for c in needed)}.")
        guess = next(((c.name, near) for c in needed if (near := _lookalike(c, spare))), (needed[0].name, "HEADER"))
        raise InputError(
            f"{title} has no column for {', '.join(column.name for column in needed)}. It has {_shown(names)}. "
            f"Add or rename a column, or point to one: {reading.flag('column', guess[1], guess[0])}"
        )
    for column in absent:
        # Taking the default here would give a wrong price without a word.
        if column.name not in reading.column and (near := _lookalike(column, spare)):
            raise InputError(
                f"{title} has no column for {column.name}, but has {near!r}. Use that with "
                f"{reading.flag('column', near, column.name)}, or the default with "
                + reading.flag("column", "", column.name)
            )


def _match(column: Column, names: Sequence[str], position: int | None) -> Match:
    scale = column.entry.scale
    units = (
        [unit for unit in _parse(names[position])[2] if unit in scale.units] if scale and position is not None else []
    )
    return Match(position, units[-1] if units else None)


def match_header(
    benchmark: Benchmark, names: Sequence[str], reading: Reading, title: str, preferred: int = 0
) -> dict[str, Match]:
    """The first `preferred` names win over any others that fit."""
    positions = {
        c.name: _stated_position(c, names, reading, title) for c in benchmark.inputs if c.name in reading.column
    }
    for column in (column for column in benchmark.inputs if column.name not in reading.column):
        fits = [0 if n in positions.values() else _fit(column, name) for n, name in enumerate(names)]
        fits = fits[:preferred] if any(fits[:preferred]) else fits
        best = [n for n, fit in enumerate(fits) if fit and fit == max(fits)]
        if best[1:]:
            rivals = [names[n] for n in best]
            choice = f", or pick one: {reading.flag('column', rivals[0], column.name)}" * (rivals[0] != rivals[1])
            raise InputError(
                f"{title} has several columns that could be {column.name}: {_shown(rivals)}. Rename one{choice}"
            )
        positions[column.name] = best[0] if best else None
    if absent := [column for column in benchmark.inputs if positions[column.name] is None]:
        spare = [name for n, name in enumerate(names) if n not in positions.values()]
        _refuse_missing(absent, names, spare, reading, title)
    return {column.name: _match(column, names, positions[column.name]) for column in benchmark.inputs}


def is_input_header(benchmark: Benchmark, header: str) -> bool:
    return any(_fit(column, header) for column in benchmark.inputs)
