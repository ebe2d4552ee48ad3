"""A table's decimal mark and its order of day and month, worked out from the cells that can be read only one way."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

from finbench.books.reading import Reading

Value = TypeVar("Value")


class Convention:
    """One of a few options, which holds for the whole table. `fallback` is taken if no cell rules any out."""

    def __init__(self, options: Sequence[str], stated: str | None, fallback: str | None = None) -> None:
        self._options = frozenset([stated] if stated else options)
        self._is_stated = bool(stated)
        self._fallback = fallback
        # For each option that is ruled out: a cell that can't be read under it.
        self._counterexamples: dict[str, str] = {}

    def could_rule_out(self, option: str) -> bool:
        return not self._is_stated and option not in self._counterexamples

    def observe(self, text: str, valid_under: Collection[str]) -> None:
        """Rule out the options that a cell isn't valid under, unless it is valid under none."""
        for option in filter(self.could_rule_out, sorted(self._options.difference(valid_under)) if valid_under else ()):
            self._counterexamples[option] = text

    @property
    def open_options(self) -> frozenset[str]:
        """Where the evidence conflicts, every option stays open, so that one typo changes no other cell's value."""
        if self._fallback and not self._counterexamples and not self._is_stated:
            return frozenset([self._fallback])
        return self._options.difference(self._counterexamples) or self._options

    def candidates(self, readings: Mapping[str, Value]) -> dict[Value, str]:
        """Each value that a cell could have, with an option that gives it."""
        still_open = self.open_options
        return {value: option for option, value in readings.items() if option in still_open}

    @property
    def conflict(self) -> str | None:
        """Cells that follow different conventions, if there are any."""
        if len(self._counterexamples) < len(self._options):
            return None
        return " and ".join(map(repr, dict.fromkeys(self._counterexamples.values())))

    def why_open(self) -> str:
        return f"other cells disagree ({self.conflict})" if self.conflict else "no other cell shows which"


@dataclass(frozen=True)
class Conventions:
    """What all of a table's columns are read under."""

    how: Reading
    marks: Convention
    orders: Convention
    # As Sheet.epoch.
    epoch: int
