"""The processes that measure one case together: this one alone, or one for each MPI rank."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar, cast

Value = TypeVar("Value")


@dataclass(frozen=True)
class Communicator:
    # Gives every rank's value, in order, once all have called it. None for a process on its own.
    gather: Callable[[Any], Any] | None = None

    def exchange(self, value: Value) -> list[Value]:
        return cast(list[Value], self.gather(value)) if self.gather else [value]

    def barrier(self) -> None:
        self.exchange(None)

    def clock(self) -> float:
        """The first rank's clock, so that all stop sampling at the same sample."""
        return self.exchange(time.perf_counter())[0]


ALONE = Communicator()
