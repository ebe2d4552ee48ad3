"""A table's decimal mark and its order of day and month, worked out from the cells that can be read only one way."""

from collections.abc import Collection, Mapping, Sequence
from typing import TypeVar

Value = TypeVar("Value")


class Convention:
    """A choice among a few options. A column's own cells decide it, or failing that the whole table's."""

    def __init__(self, options: Sequence[str], stated: str | None, last_resort: str | None = None) -> None:
        self._options = frozenset(options)
        self._stated = stated
        self._last_resort = last_resort
        # By column, then option: a cell that can't be read under that option.
        self._against: dict[str, dict[str, str]] = {}

    def wants(self, column: str, option: str) -> bool:
        """Whether a cell that rules this option out would be news."""
        return not self._stated and option not in self._against.get(column, ())

    def observe(self, column: str, text: str, valid_under: Collection[str]) -> None:
        for option in self._options.difference(valid_under) if valid_under else ():
            self._against.setdefault(column, {}).setdefault(option, text)

    def open_options(self, column: str) -> frozenset[str]:
        """Where the evidence conflicts, every option stays open."""
        if self._stated:
            return frozenset([self._stated])
        own = self._options.difference(self._against.get(column, ()))
        if not self._against and self._last_resort:
            return frozenset([self._last_resort])
        return own.difference(*self._against.values()) or own or self._options

    def candidates(self, column: str, readings: Mapping[str, Value]) -> dict[Value, str]:
        """Each value that a cell could have, with an option that gives it."""
        still_open = self.open_options(column)
        return {value: option for option, value in readings.items() if option in still_open}

    def why_open(self) -> str:
        witnesses = {option: text for against in self._against.values() for option, text in against.items()}
        if len(witnesses) < len(self._options):
            return "no other cell shows which"
        return f"other cells disagree ({' and '.join(map(repr, dict.fromkeys(witnesses.values())))})"
