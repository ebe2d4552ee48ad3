"""A table's decimal mark and its order of day and month, worked out from the cells that can be read only one way."""

from collections.abc import Collection, Mapping, Sequence
from typing import TypeVar

Value = TypeVar("Value")


class Convention:
    """A choice among a few options, which holds for the whole table."""

    def __init__(self, options: Sequence[str], stated: str | None, last_resort: str | None = None) -> None:
        self._options = frozenset([stated] if stated else options)
        self._is_stated = bool(stated)
        self._last_resort = last_resort
        # For each option that is ruled out: a cell that can't be read under it.
        self._against: dict[str, str] = {}

    def wants(self, option: str) -> bool:
        """Whether a cell that rules this option out would be news."""
        return not self._is_stated and option not in self._against

    def observe(self, text: str, valid_under: Collection[str]) -> None:
        for option in filter(self.wants, sorted(self._options.difference(valid_under)) if valid_under else ()):
            self._against[option] = text

    @property
    def open_options(self) -> frozenset[str]:
        """Where the evidence conflicts, every option stays open, so that one typo changes no other cell's value."""
        if self._last_resort and not self._against and not self._is_stated:
            return frozenset([self._last_resort])
        return self._options.difference(self._against) or self._options

    def candidates(self, readings: Mapping[str, Value]) -> dict[Value, str]:
        """Each value that a cell could have, with an option that gives it."""
        still_open = self.open_options
        return {value: option for option, value in readings.items() if option in still_open}

    @property
    def conflict(self) -> str | None:
        """Cells that follow different conventions, if there are any."""
        if len(self._against) < len(self._options):
            return None
        return " and ".join(map(repr, dict.fromkeys(self._against.values())))

    def why_open(self) -> str:
        return f"other cells disagree ({self.conflict})" if self.conflict else "no other cell shows which"
