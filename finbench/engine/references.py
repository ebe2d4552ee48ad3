"""Which items are checked, and their reference outputs, computed on every core and kept for the next case."""

import contextlib
import dataclasses
import hashlib
import math
import pickle
import secrets
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar, cast

import numpy as np

from finbench.engine.blocks import BLOCK_ITEMS
from finbench.hardware.host import available_memory_bytes, usable_cores
from finbench.isolation.pool import Calculators
from finbench.spec import Array, Columns, Problem, uniforms

# `auto` checks everything if the reference needs no longer than this on one core, or else a sample that needs half.
# The estimate is the benchmark's and not a measurement, so every machine checks the same items.
REFERENCE_BUDGET_S = 6.0
# The budget for code that isn't built in. It covers every default size but heston-greeks'.
OUTSIDE_BUDGET_S = 120.0
# At most this many items at each end of a problem, and of each chunk, are always checked.
EDGE_ITEMS = 32
# Threads would mostly wait for each other over shorter blocks.
_BLOCK_S = 0.02
# Threads share the interpreter's lock, so a reference that spends longer than this on an item gets processes: one for
# each so much of its work, and of the available memory.
_SLOW_ITEM_S, _PROCESS_S, _PROCESS_BYTES = 1e-6, 0.4, 2**29
_MOST_KEPT_BYTES = 2**29

Kept = TypeVar("Kept")


def item_cost_s(problem: Problem) -> float:
    """The reference's seconds for one item. A benchmark may declare 0 for a reference that takes next to no time."""
    return max(problem.benchmark.reference_s_per_item(problem.params), 1e-9)


@dataclass(frozen=True)
class Sample:
    """The `count` items that are compared: those at both ends, and one from each of equal stretches between.

    They are numbered from 0, and don't depend on how the problem is cut into chunks.
    """

    size: int
    count: int
    seed: int

    @staticmethod
    def of(problem: Problem, mode: str, budget_s: float | None = None, most: int | None = None) -> "Sample":
        affordable = (budget_s or REFERENCE_BUDGET_S) / item_cost_s(problem)
        if mode == "full" or not problem.benchmark.splittable:
            return Sample(problem.size, problem.size, problem.seed)
        count = problem.size if problem.size <= affordable else max(math.ceil(affordable / 2), 3)
        return Sample(problem.size, min(count, most or count, problem.size), problem.seed)

    @property
    def _edge(self) -> int:
        return min(EDGE_ITEMS, max(1, self.count // 4))

    def indices(self, start: int, stop: int) -> Array:
        """The items with these numbers in the sample."""
        numbers = np.arange(start, stop)
        if self.count == self.size:
            return numbers
        edge = self._edge
        stretches = self.count - 2 * edge
        length, rest = divmod(self.size - 2 * edge, stretches)
        low, high = (edge + n * length + n * rest // stretches for n in (numbers - edge, numbers - edge + 1))
        drawn = low + (uniforms(self.seed, "validation", start, stop - start) * (high - low)).astype(np.int64)
        ends = np.where(numbers < edge, numbers, numbers + self.size - self.count)
        return np.where((edge <= numbers) & (numbers < self.count - edge), drawn, ends)

    def count_below(self, index: int) -> int:
        if self.count == self.size:
            return index
        # The index is in this stretch or the next, unless it is among those at an end.
        edge = self._edge
        stretch = edge + (int(index) - edge) * (self.count - 2 * edge) // (self.size - 2 * edge)
        near = index if index <= edge else index - self.size + self.count if index >= self.size - edge else stretch
        low, high = max(int(near) - 1, 0), min(int(near) + 3, self.count)
        return low + int(np.count_nonzero(self.indices(low, high) < index))


def _compute(problem: Problem, indices: Array, inputs: Columns) -> Columns:
    return problem.benchmark.reference(problem, indices, inputs)


class References:
    """The reference's outputs for blocks of one problem's sample. With a `folder`, each is computed only once.

    `is_outside` is for code that isn't built in. That is checked in full, or if that would take minutes, on a sample
    that it can't predict.
    """

    def __init__(
        self,
        problem: Problem,
        mode: str,
        folder: Path | None = None,
        use_processes: bool = True,
        budget_s: float | None = None,
        most: int | None = None,
        is_outside: bool = False,
    ) -> None:
        cost_s = item_cost_s(problem)
        self.sample = Sample.of(problem, mode, OUTSIDE_BUDGET_S if is_outside else budget_s, most)
        self.in_full = mode == "full" or (is_outside and cost_s * problem.size <= OUTSIDE_BUDGET_S)
        if is_outside and self.sample.count < problem.size:
            self.sample, folder = dataclasses.replace(self.sample, seed=secrets.randbits(64)), None
        self.problem, self._folder = problem, folder
        # A process that computes the reference gets the inputs, and needs no user's book.
        self._without_rows = dataclasses.replace(problem, rows=None)
        # The reference's own draws, once code that draws other random numbers has needed them.
        self.populations: dict[str, Any] = {}
        # A slow reference loops in Python, and needs a few items at once to make each turn worth its while.
        self.block = max(1, min(BLOCK_ITEMS, int(_BLOCK_S / cost_s)), min(24, int(10 * _BLOCK_S / cost_s)))
        self.processes = 0
        wanted = int(cost_s * self.sample.count / _PROCESS_S)
        if use_processes and wanted > 1 and cost_s >= _SLOW_ITEM_S and problem.benchmark.splittable:
            most = min(wanted, usable_cores(), available_memory_bytes() // _PROCESS_BYTES)
            # Only a benchmark that the registry knows can be found again in another process.
            self.processes = most if most > 1 and problem.benchmark.locator else 0
        self._calculators = Calculators(self.processes)

    def _once(self, name: str, compute: Callable[[], Kept], copies: float = 1) -> Kept:
        """Compute something, or read it from the folder. It is kept there if `copies` of its size would fit."""
        if not self._folder:
            return compute()
        path = self._folder / name
        with contextlib.suppress(OSError, EOFError, pickle.UnpicklingError):
            return cast(Kept, pickle.loads(path.read_bytes()))
        result = compute()
        data = pickle.dumps(result, pickle.HIGHEST_PROTOCOL)
        if len(data) * copies <= _MOST_KEPT_BYTES:
            with contextlib.suppress(OSError):
                path.write_bytes(data)
        return result

    def outputs(self, numbers: slice, indices: Array, inputs: Columns) -> Columns:
        """The reference's outputs for a block of the sample."""

        def compute() -> Columns:
            return self._calculators.call(_compute, self._without_rows, indices, inputs)

        name = f"{numbers.start}-{numbers.stop}-of-{self.sample.count}"
        return self._once(name, compute, numbers.stop / len(indices))

    def verdict_on(self, arrays: Columns, judge: Callable[[], Kept]) -> Kept:
        """Call `judge`, or reuse another case's certificate if every bit of its arrays was the same."""
        digest = hashlib.sha256(repr((self.problem.seed, self.problem.share, self.in_full)).encode())
        for array in arrays.values() if self._folder else ():
            digest.update(np.ascontiguousarray(array).data)
        return self._once(digest.hexdigest(), judge)
