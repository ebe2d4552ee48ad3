"""The kinds of parameter that `--set` can change."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from finbench.counts import parse_count
from finbench.errors import InputError
from finbench.names import choose, fold

Value = int | float | str
Params = Mapping[str, Value]


@dataclass(frozen=True)
class Choice:
    """One of a few words. The first is the default."""

    name: str
    choices: tuple[str, ...]
    meaning: str
    # Other words, each for one of the choices.
    synonyms: Mapping[str, str] = field(default_factory=dict, hash=False)

    @property
    def default(self) -> str:
        return self.choices[0]

    @property
    def allowed(self) -> str:
        return ", ".join(self.choices)

    def parse(self, value: object) -> str:
        return self.synonyms.get(fold(str(value))) or choose(value, self.choices, self.name)


@dataclass(frozen=True)
class Count:
    name: str
    default: int
    low: int
    high: int
    meaning: str

    @property
    def allowed(self) -> str:
        return f"{self.low:,} to {self.high:,}"

    def parse(self, value: object) -> int:
        return parse_count(value, self.name, self.low, self.high)


@dataclass(frozen=True)
class Number:
    name: str
    default: float
    low: float
    high: float
    meaning: str

    @property
    def allowed(self) -> str:
        return f"{self.low:g} to {self.high:g}"

    def parse(self, value: object) -> float:
        try:
            number = float(str(value))
        except ValueError:
            raise InputError(f"{self.name} must be a number ({self.meaning}), not {str(value)!r}.") from None
        if not self.low <= number <= self.high:
            raise InputError(f"{self.name} must be from {self.allowed} ({self.meaning}), not {value}.")
        return number + 0.0  # -0.0 becomes 0.0


Parameter = Choice | Count | Number


def format_value(value: Value) -> str:
    return str(value).removesuffix(".0")


def format_params(params: Params) -> str:
    """The record's form: sorted `name=value`, joined by `;`."""
    return ";".join(f"{name}={format_value(params[name])}" for name in sorted(params))
