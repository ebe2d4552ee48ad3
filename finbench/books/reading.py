"""What the user says about how to read a table. Each field is a flag that settles one kind of ambiguity."""

import codecs
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from finbench.books.dates import ORDERS, day_number, readings_of, time_of
from finbench.books.vendors.entries import EXPIRY, terms_of
from finbench.errors import InputError
from finbench.names import choose
from finbench.spec import Benchmark, Params
from finbench.tables.cells import text_of

MARKS = ("point", "comma")


@dataclass(frozen=True)
class Reading:
    sheet: str | None = None
    encoding: str | None = None
    # By input or term: its header, or "" for none; its value in every row, as a cell's text; and its unit.
    column: Mapping[str, str] = field(default_factory=dict)
    value: Mapping[str, str] = field(default_factory=dict)
    unit: Mapping[str, str] = field(default_factory=dict)
    date_order: str | None = None
    decimal: str | None = None
    # In days from 1970, and its UTC offset in days.
    valuation_date: tuple[float, float] | None = None
    skip_invalid: bool = False
    from_python: bool = False
    # Each set of parameters that the rows will be priced under. With none, it is the defaults.
    params: Sequence[Params] = ()
    # How many of the table's first columns are keywords of `finbench.price`, or None if the call isn't to that.
    keywords: int | None = None

    def flag(self, name: str, value: str | None = None, key: str | None = None) -> str:
        """How the user would give a setting: as a flag, or as a keyword."""
        if name == "value" and self.keywords is not None:
            return f"{key}={value}"
        if self.from_python:
            name = "params" if name == "set" else name
            argument = True if value is None else value
            return f"{name}={ {key: value} if key else argument!r}"
        word = f"{key}={value}" if key else value or ""
        quote = "" if re.fullmatch(r"[\w=-]*", word) else '"'
        return f"--{name.replace('_', '-')} {quote}{word}{quote}".strip()


def _by_column(given: object, names: list[str], flag: str, benchmark: Benchmark) -> dict[str, str]:
    if not isinstance(given, Mapping):
        raise InputError(f"{flag} must map column names to values, not {given!r}.")
    kind = f"{benchmark.name} input with units" if flag == "unit" else f"{benchmark.name} input"
    return {choose(name, names, kind): text_of(value) for name, value in given.items()}


def _valuation_date(value: object, benchmark: Benchmark) -> tuple[float, float]:
    if all(column.name != EXPIRY for column in benchmark.inputs):
        raise InputError(f"A valuation date turns expiry dates into years, and {benchmark.name} has no expiry.")
    days = set(readings_of(str(value), day_number(1899, 12, 30)).values())
    if len(days) != 1:
        raise InputError(f"The valuation date must be written as 2025-06-30 is, not {str(value)!r}.")
    time, zone = time_of(str(value))
    return days.pop() + time, zone


def _encoding(name: object) -> str:
    try:
        # This refuses a codec that isn't for text.
        "".encode(str(name))
        return codecs.lookup(str(name)).name
    except (LookupError, ValueError):
        raise InputError(f"There is no encoding called {str(name)!r}. Some are utf-8, cp1251 and shift_jis.") from None


def check_takes_rows(benchmark: Benchmark) -> None:
    if not benchmark.inputs:
        example = " --set spot=42 --set strike=40" if {"spot", "strike"} <= benchmark.defaults.keys() else ""
        raise InputError(
            f"{benchmark.name} takes no rows: it prices what its parameters describe. For example:\n"
            f"    finbench run {benchmark.name}{example}"
        )
    if shaped := [column.name for column in benchmark.inputs if column.shape]:
        raise InputError(
            f"{benchmark.name} can't take a table's rows, because {shaped[0]} has several values for each."
        )


def make_reading(benchmark: Benchmark, params: Sequence[Params] = (), **given: Any) -> Reading:
    """Check the user's settings, which are given by the names of Reading's fields. One that is None isn't set."""
    check_takes_rows(benchmark)
    scales = {each.name: each.entry.scale for each in benchmark.inputs if each.entry.scale}
    names = [each.name for each in (*benchmark.inputs, *terms_of(benchmark))]
    checks: dict[str, Callable[[Any], Any]] = {
        "sheet": str,
        "encoding": _encoding,
        "column": lambda headers: _by_column(headers, names, "column", benchmark),
        "value": lambda values: _by_column(values, names, "value", benchmark),
        "unit": lambda units: {
            name: choose(word.replace("%", "percent"), scales[name].units, f"{name} unit")
            for name, word in _by_column(units, list(scales), "unit", benchmark).items()
        },
        "date_order": lambda order: choose(order, ORDERS, "date order"),
        "decimal": lambda mark: choose({".": "point", ",": "comma"}.get(str(mark), mark), MARKS, "decimal mark"),
        "valuation_date": lambda date: _valuation_date(date, benchmark),
    }
    how = Reading(params=params, **{n: checks.get(n, bool)(value) for n, value in given.items() if value is not None})
    if how.valuation_date and EXPIRY in how.unit:
        raise InputError("With a valuation date, expiry holds dates, so it can't have a unit too.")
    if both := [name for name in how.value if how.column.get(name)]:
        raise InputError(f"{both[0]} is given both a value and a column. Give one.")
    return how
