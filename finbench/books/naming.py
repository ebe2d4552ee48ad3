"""What one header says: how well it fits an input or a term, and its unit and currency."""

import functools
import re

from finbench.books.numbers import CURRENCIES, CURRENCY_SIGNS, UNIT_OF_SUFFIX
from finbench.books.vendors.entries import EXPIRY, entry_of, terms_of
from finbench.spec import DATE, Benchmark, Column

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


@functools.lru_cache(2**14)
def says(header: str, pattern: str | None) -> bool:
    """Whether a regular expression is found in a header's words."""
    return bool(pattern and re.search(pattern, " ".join(_WORD.findall(_spaced(header)))))


@functools.cache
def _keys(*names: str) -> frozenset[str]:
    return frozenset(key_of(form) for name in names for form in (name, name.replace("_to_", "_")))


@functools.lru_cache(2**14)
def fit(column: Column, header: str) -> int:
    entry, (name, remarks, units) = entry_of(column), _parse(header)
    names = {name}
    if column.integer == DATE or column.name == EXPIRY:
        stem = name.removesuffix("date").removesuffix("dt")
        names = {name} if stem == name else {stem, f"{stem}date"}
        remarks = tuple(remark for remark in remarks if remark not in ("date", "yyyymmdd", "utc"))
    possible = {"money", "percent"} if entry.per_hundred else {*entry.scale.units} if entry.scale else {"money"}
    known = _keys(column.name, *entry.aliases)
    if not (possible.issuperset(units) and known.issuperset(remarks)):
        names = set()
    own, names = key_of(column.name), names | {key_of(header)}
    # `dividend` beside `dividend_yield` is probably cash.
    if own in names and column.name not in entry.vague_headers:
        return _NAME if own == key_of(header) else _NAME_AND_UNIT
    return _ALIAS if names & known else LAST_RESORT if names & _keys(*entry.last_resorts) else _NONE


def fit_as_term(term: Column, header: str) -> int:
    return fit(term, header) or (LAST_RESORT if says(header, entry_of(term).header_hint) else _NONE)


@functools.lru_cache(4096)
def is_named(header: str, *names: str) -> bool:
    """Whatever its unit is."""
    return _parse(header)[0] in _keys(*names)


def unit_of(column: Column, header: str) -> str | None:
    scale = column.entry.scale
    return next((u for u in reversed(_parse(header)[2]) if scale and u != "money" and u in scale.units), None)


@functools.lru_cache(4096)
def currencies_of(header: str) -> frozenset[str]:
    words = _WORD.findall(header[:200].replace("GBp", "gbx").casefold())
    return frozenset(word for word in words if word in CURRENCIES or word in CURRENCY_SIGNS or word in NOT_CASH)


@functools.lru_cache(256)
def column_named(benchmark: Benchmark, header: str) -> Column | None:
    best = max((*benchmark.inputs, *terms_of(benchmark)), key=lambda column: fit(column, header))
    return (
        best if fit(best, header) else next((term for term in terms_of(benchmark) if fit_as_term(term, header)), None)
    )
