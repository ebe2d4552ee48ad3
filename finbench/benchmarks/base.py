"""What a benchmark declares. The harness and the backends know a benchmark only through these records."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from finbench.benchmarks.late import Array as Array
from finbench.benchmarks.late import np
from finbench.benchmarks.parameters import Parameter, Params

PRECISIONS = {"fp32": "float32", "fp64": "float64"}

Columns = Mapping[str, Array]


@dataclass(frozen=True)
class Column:
    """A value for each item: a real number, or with `labels` a one-byte code that indexes them."""

    name: str
    meaning: str
    labels: tuple[str, ...] = ()
    nonnegative: bool = False

    def dtype(self, precision: str) -> np.dtype[Any]:
        return np.dtype("uint8" if self.labels else PRECISIONS[precision])


@dataclass(frozen=True)
class Shape:
    """How a kernel text is launched. Each field is a build option."""

    work_group_size: int
    items_per_thread: int
    vector_width: int = 1

    @property
    def tile(self) -> int:
        """The items that one work-group handles."""
        return self.work_group_size * self.items_per_thread * self.vector_width


@dataclass(frozen=True)
class Problem:
    """All that a case's answers depend on."""

    benchmark: Benchmark
    precision: str
    size: int
    params: Params
    seed: int

    @property
    def real(self) -> type[np.floating[Any]]:
        return np.float32 if self.precision == "fp32" else np.float64

    def rounded(self, name: str) -> float:
        """A real parameter as the kernel sees it."""
        return float(self.real(self.params[name]))


@dataclass(frozen=True)
class ClosedForm:
    """The exact value of a mean, and how far rounding alone may move an estimate of it."""

    value: float
    tolerance: float


@dataclass(frozen=True)
class Estimator:
    """Says that the kernel also reduces one output to a mean and a standard error, with lib/moments.h."""

    column: str
    # The rough size of the column's values.
    scale: Callable[[Problem], float]
    # The exact mean, or why comparing with it would be unsound.
    closed_form: Callable[[Problem], ClosedForm | str]


@dataclass(frozen=True)
class Benchmark:
    """A workload. Its kernels are named after it, and take these arguments in this order:

    the index of the launch's first item, the number of items, `arguments`, `inputs`, `outputs`,
    and the moments if there is an `estimator`.
    """

    name: str
    summary: str
    items: str
    default_size: int
    default_precision: str
    parameters: tuple[Parameter, ...]
    inputs: tuple[Column, ...]
    outputs: tuple[Column, ...]
    # The float64 outputs for the items with these indices and inputs.
    reference: Callable[[Problem, Array, Columns], Columns]
    # The largest error allowed in each output, from the inputs and the reference's outputs.
    tolerances: Callable[[Problem, Columns, Columns], Columns]
    # About how long the reference takes over one item, on one core.
    reference_s_per_item: Callable[[Params], float]
    # What throughput counts. An item is `work_per_item` of them.
    work_unit: str
    gpu_shape: Shape
    cpu_items_per_thread: int
    work_per_item: Callable[[Params], int] = lambda params: 1
    # The inputs of `count` items from index `start` on.
    generate: Callable[[Problem, int, int], Columns] = lambda problem, start, count: {}
    arguments: Callable[[Problem], tuple[np.generic, ...]] = lambda problem: ()
    # Raises InputError for parameters that are each in range but can't go together.
    check: Callable[[Params], None] = lambda params: None
    estimator: Estimator | None = None

    @property
    def kernel_name(self) -> str:
        return self.name.replace("-", "_")

    @property
    def defaults(self) -> Params:
        return {parameter.name: parameter.default for parameter in self.parameters}

    def bytes_per_item(self, precision: str) -> int:
        """Each input read once and each output written once."""
        return sum(column.dtype(precision).itemsize for column in self.inputs + self.outputs)

    def __reduce__(self) -> tuple[Any, ...]:
        """A benchmark reaches the worker process by name."""
        from finbench.benchmarks import find_benchmark

        return find_benchmark, (self.name,)
