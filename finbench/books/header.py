"""Matching a table's headers to a benchmark's inputs and terms."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass

from finbench.books.naming import is_named, key_of, match_rank, term_match_rank
from finbench.books.reading import Reading
from finbench.books.vendors.entries import VendorEntry, entry_of, terms_of
from finbench.errors import InputError
from finbench.spec import Benchmark, Column, Within

_MOST_SHOWN = 20


@dataclass(frozen=True)
class Source:
    """Where an input or a term is read: a table's column, a part of each of its cells, or one value for every row."""

    column: Column
    # Of the table's column, or -1 for one value.
    position: int = -1
    header: str = ""
    within: Within | None = None
    value: str | None = None
    # Whether the user gave it by name, as a value or a keyword.
    is_given: bool = False

    @functools.cached_property
    def entry(self) -> VendorEntry:
        return entry_of(self.column)

    @property
    def shown(self) -> str:
        """What messages call it."""
        name, header = self.column.name, " ".join(self.header.split())
        return name if header.casefold() in (name, "") else f"{name} ({header[:80]})"


def header_score(benchmark: Benchmark, how: Reading, names: Sequence[str]) -> int:
    """How many of the inputs a row of cells names. One that names all the required inputs has the top score."""
    keys = {key_of(name) for name in names if name}
    named = [
        key_of(how.column[column.name]) in keys
        if column.name in how.column
        else any(match_rank(column, name) for name in names)
        for column in benchmark.inputs
    ]
    is_complete = all(
        found or column.entry.default is not None or column.name in how.value
        for column, found in zip(benchmark.inputs, named, strict=True)
    )
    return len(named) if is_complete and any(named) else sum(named)


def listed(names: Sequence[str]) -> str:
    shown = ", ".join(repr(name[:40]) for name in names[:_MOST_SHOWN])
    return f"{shown}, and {len(names) - _MOST_SHOWN:,} more" if len(names) > _MOST_SHOWN else shown


def _stated_position(column: Column, header: str, names: Sequence[str], title: str) -> int:
    found = [n for n, name in enumerate(names) if name == header]
    found = found or [n for n, name in enumerate(names) if name.strip().casefold() == header.strip().casefold()]
    if len(found) != 1:
        count = "several columns" if found[1:] else "no column"
        raise InputError(f"{title} has {count} called {header!r}, to read as {column.name}. It has {listed(names)}.")
    return found[0]


def _several_columns_error(column: Column, headers: Sequence[str], title: str, how: Reading) -> InputError:
    clearest = min(headers, key=lambda header: is_named(header, *entry_of(column).vague_headers))
    flag = how.flag("column", clearest, column.name)
    advice = "Rename one" if headers[0] == headers[1] else f"Rename one, or pick one: {flag}"
    return InputError(f"{title} has several columns that could be {column.name}: {listed(headers)}. {advice}")


@functools.lru_cache(64)
def _match_ranks(benchmark: Benchmark, names: tuple[str, ...]) -> dict[str, dict[int, int]]:
    """Each input's and term's rank at each matching position. It is cached for programs that price many tables."""
    ranks = {column.name: [match_rank(column, header) for header in names] for column in benchmark.inputs}
    ranks |= {term.name: [term_match_rank(term, header) for header in names] for term in terms_of(benchmark)}
    return {name: {at: rank for at, rank in enumerate(each) if rank} for name, each in ranks.items()}


def match_header(benchmark: Benchmark, names: Sequence[str], how: Reading, title: str) -> dict[str, Source]:
    """The inputs and terms that the table has. A term's further columns are called `NAME 2`, `NAME 3` and so on.

    Inputs choose first, in turn, and a keyword beats a column.
    """
    columns, keywords = (*benchmark.inputs, *terms_of(benchmark)), how.keywords or 0
    found = {c.name: (c, _stated_position(c, h, names, title)) for c in columns if (h := how.column.get(c.name))}
    taken, ranks_of = {at for _, at in found.values()}, _match_ranks(benchmark, tuple(names))
    for column in [column for column in columns if column.name not in found]:
        ranks, is_overruled = ranks_of[column.name], column.name in how.column or column.name in how.value
        candidates = sorted((at for at in ranks if at not in taken), key=lambda at: -ranks[at])
        if is_overruled or any(at < keywords for at in candidates):
            # A column that the user has turned off, or replaced, isn't offered to another input or term.
            taken |= {
                at for at, h in enumerate(names) if at in ranks or is_named(h, column.name, *column.entry.aliases)
            }
            candidates = [at for at in candidates if at < keywords and not is_overruled]
        if candidates[1:] and column in benchmark.inputs:
            candidates = [at for at in candidates if ranks[at] == ranks[candidates[0]]]
            if candidates[1:]:
                raise _several_columns_error(column, [names[at] for at in candidates], title, how)
        for number, at in enumerate(candidates, 1):
            found[column.name if number == 1 else f"{column.name} {number}"] = column, at
            taken.add(at)
    return {key: Source(column, at, names[at], is_given=at < keywords) for key, (column, at) in found.items()}
