"""A port, as an implementation of one benchmark."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from finbench.counts import parse_count
from finbench.errors import InputError
from finbench.names import choose
from finbench.spec import PRECISIONS, Implementation, Problem
from finbench.spec.benchmark import MOST_SIZE


@dataclass(frozen=True, kw_only=True, eq=False)
class Port(Implementation):
    # The parameters, precision and size that it can't vary. It serves several benchmarks, so some may be others'.
    only: Mapping[str, str]

    @property
    def stores_moments(self) -> bool:
        return False

    @property
    def has_one_size(self) -> bool:
        return "size" in self.only

    def _needed_flags(self, problem: Problem) -> Iterator[str]:
        for parameter in problem.benchmark.parameters:
            if (text := self.only.get(parameter.name)) and parameter.parse(text) != problem.params[parameter.name]:
                yield f"--set {parameter.name}={text}"
        if (text := self.only.get("precision")) and choose(text, PRECISIONS, "precision") != problem.precision:
            yield f"--precision {text}"
        if (text := self.only.get("size")) and parse_count(text, "size", 1, MOST_SIZE) != problem.size:
            yield f"--size {text}"

    def why_not(self, problem: Problem) -> str | None:
        try:
            needed = " ".join(self._needed_flags(problem))
        except InputError as error:
            raise InputError(f"The port {self.name} has a mistake in `only`. {error}") from None
        return f"The port {self.name} runs {problem.benchmark.name} only with {needed}." if needed else None
