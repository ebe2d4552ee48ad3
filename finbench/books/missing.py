"""Refusing a table that lacks an input, or whose unknown columns put an input in doubt."""

from collections.abc import Iterable, Mapping, Sequence

from finbench.books.header import Match, listed
from finbench.books.naming import fit_as_term, mentioning, misspelling
from finbench.books.reading import Reading
from finbench.errors import InputError
from finbench.spec import Benchmark, Column
from finbench.tables.sheet import Sheet


def _refuse_needed(needed: Sequence[Column], spare: Iterable[str], sheet: Sheet, how: Reading) -> None:
    wanted = ", ".join(column.name for column in needed)
    if not any(sheet.names):
        raise InputError(f"{sheet.title} is empty. It needs the columns {wanted}.")
    slips = ((column.name, slip) for column in needed if (slip := misspelling(column, spare)))
    name, header = next(slips, (needed[0].name, "HEADER"))
    message = (
        f"{sheet.title} has no column for {wanted}. It has {listed(sheet.names)}. Point to one with "
        f"{how.flag('column', header, name)}, or give every row one value with {how.flag('value', 'VALUE', name)}"
    )
    raise InputError("\n".join([message, *sheet.notes]))


def refuse_missing(
    benchmark: Benchmark, absent: Sequence[Column], matches: Mapping[str, Match], sheet: Sheet, how: Reading
) -> None:
    """`absent` are the inputs that nothing gives."""
    known = {match.position for match in matches.values()}
    ignored = [term for term in benchmark.terms if term.name in how.column]
    spare = [h for at, h in enumerate(sheet.names) if at not in known and not any(fit_as_term(t, h) for t in ignored)]
    if needed := [column for column in absent if column.entry.default is None]:
        _refuse_needed(needed, spare, sheet, how)
    for column in (column for column in benchmark.inputs if spare and column.name not in how.column):
        name, match = column.name, matches.get(column.name)
        if match and match.is_last_resort and column.entry.default is None and (near := mentioning(column, spare)):
            raise InputError(
                f"{sheet.title} has {listed([match.header, near])}, and either could be {name}. Say which with "
                + how.flag("column", "HEADER", name)
            )
        # Taking the default here could give a wrong price without a word.
        if column in absent and (near := (slip := misspelling(column, spare)) or mentioning(column, spare)):
            raise InputError(
                f"{sheet.title} has no column for {name} ({column.meaning}), but has {near[:80]!r}. If a column holds "
                f"just that, point to it with {how.flag('column', slip or 'HEADER', name)}. If none does, take the "
                f"default with {how.flag('column', '', name)}"
            )
