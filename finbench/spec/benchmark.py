"""A benchmark's mathematics. The engine and the backends know a benchmark only through these records."""

from __future__ import annotations

import functools
import math
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from finbench.errors import InputError
from finbench.spec.arrays import PRECISIONS, Aggregate, Array, Column, Columns, Table
from finbench.spec.entries import Conversion, Rule
from finbench.spec.estimates import Certificate, Check, Estimate, Mean
from finbench.spec.implementation import Implementation
from finbench.spec.parameters import Parameter, Params
from finbench.spec.refinement import Refinement

MOST_SIZE = 10**12
_FUNCTIONS = (
    "flops_per_item",
    "scratch_bytes_per_item",
    "check_params",
    "generate",
    "reference",
    "tolerances",
    "reconcile",
    "why_misleading",
    "reference_s_per_item",
    "work_per_item",
    "work_share",
)


class Rows(Protocol):
    """A user's rows, which stand in for a dataset."""

    @property
    def record(self) -> Mapping[str, Any]:
        """Where they came from, with the file's `sha256`."""

    def take(self, first: int, count: int, /) -> Columns: ...


@dataclass(frozen=True)
class Problem:
    """All that a case's answers depend on."""

    benchmark: Benchmark
    precision: str
    size: int
    params: Params
    seed: int
    rows: Rows | None = None
    # If MPI ranks divide its estimates among them, and not its items: this rank's number, and the number of ranks.
    share: tuple[int, int] = (0, 1)

    def inputs(self, first: int, count: int) -> Columns:
        made = self.rows.take(first, count) if self.rows else self.benchmark.generate(self, first, count)
        if lacking := [column.name for column in self.benchmark.inputs if column.name not in made]:
            raise InputError(f"The `generate` of {self.benchmark.name} doesn't give {' or '.join(lacking)}.")
        return made

    @property
    def real(self) -> type[np.floating[Any]]:
        return np.float32 if self.precision == "fp32" else np.float64

    def rounded(self, name: str) -> float:
        """A real parameter as the kernels see it."""
        return float(self.real(self.params[name]))

    @functools.cached_property
    def tables(self) -> Columns:
        """The benchmark's tables, with real numbers rounded to the problem's precision."""
        made = {table.name: np.asarray(table.make(self)) for table in self.benchmark.tables}
        return {name: values.astype(self.real) if values.dtype.kind == "f" else values for name, values in made.items()}

    @functools.cached_property
    def outputs(self) -> tuple[Column, ...]:
        """The benchmark's outputs, less any that these parameters leave empty."""
        return tuple(column for column in self.benchmark.outputs if math.prod(column.shape_in(self)))

    @property
    def means(self) -> list[Mean]:
        return [mean for mean in self.benchmark.means if any(mean.column == column.name for column in self.outputs)]

    @property
    def bytes_per_item(self) -> int:
        """The memory traffic if each input is read once and each output written once."""
        columns = self.benchmark.inputs + self.benchmark.outputs
        return sum(column.dtype(self.precision).itemsize * math.prod(column.shape_in(self)) for column in columns)


@dataclass(frozen=True, kw_only=True, eq=False)
class Benchmark:
    """A workload: what to compute, and how close is close enough."""

    name: str
    summary: str
    implementations: tuple[Implementation, ...] = ()
    # What the size counts, in the plural.
    items: str = "items"
    default_size: int = 1_000_000
    most_size: int = MOST_SIZE
    default_precision: str = "fp32"
    parameters: tuple[Parameter, ...] = ()
    # Raises InputError for parameters that are each in range but can't go together.
    check_params: Callable[[Params], None] = lambda params: None

    tables: tuple[Table, ...] = ()
    inputs: tuple[Column, ...] = ()
    outputs: tuple[Column, ...]
    aggregates: tuple[Aggregate, ...] = ()
    # The inputs of `count` items from number `first` on.
    generate: Callable[[Problem, int, int], Columns] = lambda problem, first, count: {}
    # What a user's row must meet, besides each column's range, and how its other columns change its inputs.
    rules: tuple[Rule | Conversion, ...] = ()
    # False if an item's outputs depend on other items. There is then one launch, and the reference sees all the items.
    splittable: bool = True
    # If it isn't splittable: how many ranks can share it by each working out some of the estimates, on all the items.
    most_ranks: Callable[[Params], int] = lambda params: 1

    # The float64 outputs for the items with these indices and inputs, and anything more that `tolerances` needs.
    # If it sees all the items, it may give the aggregates too.
    reference: Callable[[Problem, Array, Columns], Columns]
    # The largest error allowed in each real output, from the inputs and the reference's outputs.
    tolerances: Callable[[Problem, Columns, Columns], Mapping[str, Array | float]] = lambda problem, *columns: {}
    # The tolerances of an implementation with `own_grid`: how far two sound schemes may differ on grids of this size.
    grid_tolerances: Callable[[Problem, Columns, Columns], Mapping[str, Array | float]] | None = None
    # For a method on a grid: how `price` bounds the default grid's own error. The items must be splittable.
    refinement: Refinement | None = None
    # Where there are several right answers: the reference's outputs, changed to those that the device chose.
    reconcile: Callable[[Problem, Columns, Columns, Columns], Columns] = lambda problem, inputs, expected, got: expected
    # The aggregates, if they follow from a launch's indices and outputs. A pricer or the reference needn't give them.
    aggregate: Callable[[Problem, Array, Columns], Columns] | None = None
    # Further checks, given a launch's indices, its inputs, and its outputs and aggregates. They must cover any
    # aggregate that the reference doesn't give.
    checks: Callable[[Problem, Array, Columns, Columns], Iterable[Check]] | None = None
    # In place of `reference` and `tolerances`, where one rounding changes all that follows. It is given the inputs, the
    # outputs and aggregates, whether to check them in full, and the threads that it may use. The items can't be split.
    certify: Callable[[Problem, Columns, Columns, bool, int], Certificate] | None = None
    # The host memory that checking all the items at once takes, if that is much.
    reference_bytes: Callable[[Problem], int] = lambda problem: 0
    # Changes to the parameters under which a shortcut can't hide, such as a few steps. Code that isn't built in is also
    # checked under each, on a few items and untimed.
    probes: tuple[Params, ...] = ()
    # About how long the reference takes over one item, on one core.
    reference_s_per_item: Callable[[Params], float] = lambda params: 1e-6
    # The tolerances in each precision, in words, for a report.
    tolerance_text: Mapping[str, str] = field(default_factory=dict)

    means: tuple[Mean, ...] = ()
    # Merges several launches' aggregates, where keeping every chunk's would fill the memory.
    combine: Callable[[Problem, Sequence[Columns]], Columns] | None = None
    # Named figures, from the aggregates of each of the problem's launches. They follow those of `means`.
    estimates: Callable[[Problem, Sequence[Columns]], Mapping[str, Estimate]] = lambda problem, aggregates: {}
    # Why the estimates would mislead although the outputs are right, if they would. The case then has none.
    why_misleading: Callable[[Problem, Mapping[str, Estimate]], str | None] = lambda problem, estimates: None

    # What throughput counts, if not the items. An item is `work_per_item` of them.
    work_unit: str = ""
    work_per_item: Callable[[Params], int] = lambda params: 1
    # If items can end early: the share of that work that was done, from the estimates. It scales the flops too.
    work_share: Callable[[Problem, Mapping[str, Estimate]], float] = lambda problem, estimates: 1.0
    # Whether a large GPU is held back by its memory, so that the copy bandwidth is the limit to measure against.
    memory_bound: bool = False
    # For a roofline: an item's additions and multiplications, and the scratch that it must write and read in memory.
    flops_per_item: Callable[[Problem], float] = lambda problem: 0
    scratch_bytes_per_item: Callable[[Problem], float] = lambda problem: 0

    # The registry sets these: whether this came from a plugin, and a call that finds it again in a worker process.
    is_plugin: bool = field(default=False, repr=False)
    locator: tuple[Callable[..., Benchmark], tuple[Any, ...]] | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        outputs = [column.name for column in self.outputs]
        names = [*(array.name for array in self.arrays), *(mean.buffer for mean in self.means)]
        not_functions = [name for name in _FUNCTIONS if not callable(getattr(self, name))]
        unknown = [name for probe in self.probes for name in probe if name not in self.defaults]
        grids = (self.refinement.coarser, *self.refinement.finer) if self.refinement else ()
        unknown_in_grids = sorted({name for grid in grids for name in grid if name not in self.defaults})
        has_estimates = self.estimates is not Benchmark.estimates
        for is_wrong, why in (
            (not_functions, f"`{'` and `'.join(not_functions)}` must be a function"),
            (unknown, f"its probes set {', '.join(unknown)}, which isn't one of its parameters"),
            (unknown_in_grids, f"its refinement sets {', '.join(unknown_in_grids)}, which isn't one of its parameters"),
            (self.refinement and not self.splittable, "with a `refinement` its items must be splittable"),
            (has_estimates and not (self.aggregates or self.means), "its `estimates` need an aggregate to come from"),
            (not re.fullmatch(r"[a-z][a-z0-9-]*", self.name), "its name must be in small letters, digits and hyphens"),
            (self.name == "all", "that name stands for every benchmark"),
            (self.default_precision not in PRECISIONS, "its default precision must be fp32 or fp64"),
            (not outputs, "it needs an output for each item"),
            (len(set(names)) < len(names), "two of its arrays have one name"),
            (any(mean.column not in outputs for mean in self.means), "a Mean must name one of its outputs"),
            (self.certify and self.splittable, "with `certify` it must have splittable=False"),
            (self.aggregates and self.splittable and not self.checks, "it needs `checks` for its aggregates"),
        ):
            if is_wrong:
                raise InputError(f"The benchmark {self.name!r} is declared wrongly: {why}.")

    @property
    def arrays(self) -> tuple[Table | Column, ...]:
        return *self.tables, *self.inputs, *self.outputs, *self.aggregates

    @property
    def is_simulation(self) -> bool:
        """Whether its results are its estimates. Its items have no inputs, and their outputs serve the checks."""
        return not self.inputs and bool(self.means or self.estimates is not Benchmark.estimates)

    @property
    def defaults(self) -> Params:
        return {parameter.name: parameter.default for parameter in self.parameters}

    def __reduce_ex__(self, protocol: Any) -> Any:
        return self.locator or super().__reduce_ex__(protocol)
