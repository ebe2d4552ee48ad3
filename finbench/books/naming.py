"""What one header says: how well it fits an input or a term, and its unit and currency."""

import difflib
import functools
import re
from collections.abc import Iterable

from finbench.books.numbers import CURRENCIES, CURRENCY_SIGNS, UNIT_OF_SUFFIX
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
# How well a header fits.
_NONE, LAST_RESORT, _ALIAS, _NAME_AND_UNIT, _NAME = range(5)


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
    return not column.entry.vague_headers or is_named(header, *column.entry.vague_headers)


@functools.lru_cache(2**14)
def fit(column: Column, header: str) -> int:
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
    return _ALIAS if names & known else LAST_RESORT if names & _keys(*entry.last_resorts) else _NONE


def fit_as_term(term: Column, header: str) -> int:
    return fit(term, header) or (LAST_RESORT if _has_clue(term, header) else _NONE)


def fit_beside(column: Column, header: str, chosen: Iterable[str]) -> int:
    """For an input, given the headers that earlier ones have chosen."""
    for own, others in column.entry.beside.items():
        if is_named(header, own) and any(is_named(each, *others) for each in chosen):
            return LAST_RESORT
    return fit(column, header)


def is_named(header: str, *names: str) -> bool:
    """Whatever its unit is."""
    return _parse(header)[0] in _keys(*names)


def unit_of(column: Column, header: str) -> str | None:
    scale = column.entry.scale
    return next((u for u in reversed(_parse(header)[2]) if scale and scale is not MONEY and u in scale.units), None)


def currencies_of(header: str) -> frozenset[str]:
    words = _WORD.findall(header[:200].replace("GBp", "gbx").casefold())
    return frozenset(word for word in words if word in CURRENCIES or word in CURRENCY_SIGNS or word in NOT_CASH)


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
            or (known and fit(column, header))
            or (runs & known and (column.integer != DATE or runs & {"date", "dt"}))
        ):
            return header
    return None


@functools.lru_cache(256)
def column_named(benchmark: Benchmark, header: str) -> Column | None:
    best = max((*benchmark.inputs, *benchmark.terms), key=lambda column: fit(column, header))
    return best if fit(best, header) else next((term for term in benchmark.terms if _has_clue(term, header)), None)
