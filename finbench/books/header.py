"""Matching a table's headers to a benchmark's inputs and terms."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from finbench.books.naming import LAST_RESORT, currencies_of, fit, fit_as_term, is_named, key_of, unit_of
from finbench.books.reading import Reading
from finbench.errors import InputError
from finbench.spec import Benchmark, Column

_MOST_SHOWN = 20


@dataclass(frozen=True)
class Match:
    """A column's place in the table, and what its header says of it."""

    position: int
    header: str
    unit: str | None = None
    currencies: frozenset[str] = frozenset()
    is_last_resort: bool = False


def header_score(benchmark: Benchmark, reading: Reading, names: Sequence[str]) -> int:
    """How many of the inputs a row names. With all that are needed, it has full marks."""
    keys = {key_of(name) for name in names if name}
    named = [
        key_of(reading.column[column.name]) in keys
        if column.name in reading.column
        else any(fit(column, name) for name in names)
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


def _stated_position(column: Column, header: str, names: Sequence[str], title: str) -> int:
    found = [n for n, name in enumerate(names) if name == header]
    found = found or [n for n, name in enumerate(names) if name.strip().casefold() == header.strip().casefold()]
    if len(found) != 1:
        count = "several columns" if found[1:] else "no column"
        raise InputError(f"{title} has {count} called {header!r}, to read as {column.name}. It has {listed(names)}.")
    return found[0]


def _match(column: Column, names: Sequence[str], position: int) -> Match:
    header = names[position]
    return Match(position, header, unit_of(column, header), currencies_of(header), fit(column, header) == LAST_RESORT)


def _rivalry(column: Column, rivals: Sequence[str], title: str, from_python: bool) -> InputError:
    clearest = min(rivals, key=lambda header: is_named(header, *column.entry.vague_headers))
    flag = Reading(from_python=from_python).flag("column", clearest, column.name)
    advice = "Rename one" if rivals[0] == rivals[1] else f"Rename one, or pick one: {flag}"
    return InputError(f"{title} has several columns that could be {column.name}: {listed(rivals)}. {advice}")


@functools.lru_cache(64)
def _matches(
    benchmark: Benchmark,
    names: tuple[str, ...],
    title: str,
    stated: tuple[tuple[str, str], ...],
    valued: tuple[str, ...],
    keywords: int,
    from_python: bool,
) -> Mapping[str, Match]:
    """Remembered, since a program may price many small tables with one header."""
    columns = {column.name: column for column in (*benchmark.inputs, *benchmark.terms)}
    matches = {
        name: _match(columns[name], names, _stated_position(columns[name], header, names, title))
        for name, header in stated
        if header
    }
    overruled = {*(name for name, header in stated if not header), *valued}
    free = dict(enumerate(names))
    for match in matches.values():
        free.pop(match.position, None)

    for column in [column for name, column in columns.items() if name not in matches]:
        is_input = column in benchmark.inputs
        fits = {at: (fit if is_input else fit_as_term)(column, header) for at, header in free.items()}
        candidates = sorted((at for at in fits if fits[at]), key=lambda at: -fits[at])
        if column.name in overruled or any(at < keywords for at in candidates):
            # A column that the user has turned off, or replaced, isn't offered to another input or term.
            free = {
                at: h for at, h in free.items() if not (fits[at] or is_named(h, column.name, *column.entry.aliases))
            }
            candidates = [at for at in candidates if at < keywords and column.name not in overruled]
        if is_input:
            candidates = [at for at in candidates if fits[at] == fits[candidates[0]]]
            if candidates[1:]:
                raise _rivalry(column, [names[at] for at in candidates], title, from_python)
        for number, at in enumerate(candidates, 1):
            matches[column.name if number == 1 else f"{column.name} {number}"] = _match(column, names, at)
            free.pop(at, None)
    return matches


def match_header(benchmark: Benchmark, names: Sequence[str], how: Reading, title: str) -> Mapping[str, Match]:
    """The inputs and terms that the table has. A term's further columns are called `NAME 2`, `NAME 3` and so on.

    Inputs choose first, in turn, and a keyword beats a column.
    """
    stated = tuple(how.column.items())
    return _matches(benchmark, tuple(names), title, stated, tuple(how.value), how.keywords or 0, how.from_python)
