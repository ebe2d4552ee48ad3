"""What one header says: how well it matches an input or a term, and its unit and currency."""

import functools
import re

from finbench.books.numbers import CURRENCIES, CURRENCY_SIGNS, UNIT_OF_SUFFIX
from finbench.books.vendors.entries import EXPIRY, entry_of, terms_of
from finbench.spec import DATE, Benchmark, Column

_WORD = re.compile(r"[%$€£¥]|[^\W_]+")
_BRACKETS = re.compile(r"[(\[]([^)\]]*)[)\]]")
_UNITS = {word: unit for word, unit in UNIT_OF_SUFFIX.items() if len(word) > 1 or word == "%"} | {"decimal": "decimal"}
_UNITS |= dict.fromkeys((*CURRENCIES, *CURRENCY_SIGNS), "money")
# Units of an amount that a column with no stated unit can't be assumed to share.
NOT_CASH = frozenset(("%", "pct", "percent", "bp", "bps", "pips", "cents", "pence", "gbx", "btc", "eth"))
# Words that leave a header's meaning as it is. Any other, such as "dirty" or "daily", makes it another column.
_FILLERS = {"in", "to", "annual", "annualised", "annualized", "pa", "per", "100"}
# How well a header matches a column, from worst to best.
_NONE, LAST_RESORT, _ALIAS, _NAME_AND_UNIT, _NAME = range(5)


def key_of(text: str) -> str:
    """The form in which headers are compared: without letter case, spaces or punctuation."""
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
def header_matches(header: str, pattern: str | None) -> bool:
    """Whether a regular expression is found in a header's words."""
    return bool(pattern and re.search(pattern, " ".join(_WORD.findall(_spaced(header)))))


@functools.cache
def _keys(*names: str) -> frozenset[str]:
    return frozenset(key_of(form) for name in names for form in (name, name.replace("_to_", "_")))


@functools.lru_cache(2**14)
def match_rank(column: Column, header: str) -> int:
    """How well the header names the column, or 0 if it doesn't, or has a unit that the column can't have."""
    entry, (name, remarks, units) = entry_of(column), _parse(header)
    names = {name}
    if column.integer == DATE or column.name == EXPIRY:
        stem = name.removesuffix("date").removesuffix("dt")
        names = {name} if stem == name else {stem, f"{stem}date"}
        remarks = tuple(remark for remark in remarks if remark not in ("date", "yyyymmdd", "utc"))
    possible = set(entry.scale.units) if entry.scale else {"money"}
    if entry.per_hundred:
        possible = {"money", "percent"}
    known = _keys(column.name, *entry.aliases)
    if not (possible.issuperset(units) and known.issuperset(remarks)):
        names = set()
    own, names = key_of(column.name), names | {key_of(header)}
    # `dividend` beside `dividend_yield` is probably cash.
    if own in names and column.name not in entry.vague_headers:
        return _NAME if own == key_of(header) else _NAME_AND_UNIT
    if names & known:
        return _ALIAS
    return LAST_RESORT if names & _keys(*entry.last_resorts) else _NONE


def term_match_rank(term: Column, header: str) -> int:
    return match_rank(term, header) or (LAST_RESORT if header_matches(header, entry_of(term).header_hint) else _NONE)


@functools.lru_cache(4096)
def is_named(header: str, *names: str) -> bool:
    """Whether the header, without any unit, is one of these names."""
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
    """The input or term that the header matches best, or else the first term that it hints at."""
    terms = terms_of(benchmark)
    best = max((*benchmark.inputs, *terms), key=lambda column: match_rank(column, header))
    return best if match_rank(best, header) else next((term for term in terms if term_match_rank(term, header)), None)
