"""What a benchmark declares. The harness and the backends know a benchmark only through these records."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Protocol

from finbench.benchmarks.entries import Entry, Rule
from finbench.benchmarks.late import Array as Array
from finbench.benchmarks.late import np
from finbench.benchmarks.parameters import Parameter, Params
from finbench.hardware.device import Device

PRECISIONS = {"fp32": "float32", "fp64": "float64"}

# A date column counts days from 1970-01-01.
DATE = "int32"

Columns = Mapping[str, Array]


@dataclass(frozen=True)
class Column:
    """A value for each item: a real number, a one-byte index into `labels`, or of an `integer` type."""

    name: str
    meaning: str
    labels: tuple[str, ...] = ()
    nonnegative: bool = False
    integer: str | None = None
    entry: Entry = field(default_factory=Entry)

    @property
    def default_text(self) -> str | None:
        """The value if a user's table lacks the whole column, as the user would write it."""
        if (default := self.entry.default) is None:
            return None
        return self.labels[int(default)] if self.labels else f"{default:g}"

    def dtype(self, precision: str) -> np.dtype[Any]:
        return np.dtype("uint8" if self.labels else self.integer or PRECISIONS[precision])


@dataclass(frozen=True)
class Shape:
    """How a kernel text is launched. Each field is a build option."""

    work_group_size: int
    items_per_thread: int
    vector_width: int = 1
    # 1 if a work-group's threads work together on the same items; 0 if each has its own.
    shared_items: int = 0

    @property
    def tile(self) -> int:
        """The items that one work-group handles."""
        return (1 if self.shared_items else self.work_group_size) * self.items_per_thread * self.vector_width


# The widest that OpenCL has. Where that is several registers, each fills the stalls in the others' polynomials.
CPU_VECTOR_WIDTH = 16


class Rows(Protocol):
    """A user's rows, which stand in for a dataset."""

    @property
    def record(self) -> Mapping[str, Any]:
        """Where they came from, with the file's `sha256`."""

    def take(self, start: int, count: int) -> Columns: ...


@dataclass(frozen=True)
class Problem:
    """All that a case's answers depend on."""

    benchmark: Benchmark
    precision: str
    size: int
    params: Params
    seed: int
    rows: Rows | None = None

    def inputs(self, start: int, count: int) -> Columns:
        return self.rows.take(start, count) if self.rows else self.benchmark.generate(self, start, count)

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
    the scratch memory if there is any, and the moments if there is an `estimator`.
    """

    name: str
    summary: str
    items: str
    default_size: int
    default_precision: str
    parameters: tuple[Parameter, ...]
    inputs: tuple[Column, ...]
    outputs: tuple[Column, ...]
    # The float64 outputs for the items with these indices and inputs, and anything more that `tolerances` needs.
    reference: Callable[[Problem, Array, Columns], Columns]
    # The largest error allowed in each real output, from the inputs and the reference's outputs.
    tolerances: Callable[[Problem, Columns, Columns], Columns]
    # The tolerances in each precision, in words, for a report.
    tolerance_text: Mapping[str, str]
    # About how long the reference takes over one item, on one core.
    reference_s_per_item: Callable[[Params], float]
    # What throughput counts. An item is `work_per_item` of them.
    work_unit: str
    gpu_shape: Shape
    cpu_shape: Shape
    work_per_item: Callable[[Params], int] = lambda params: 1
    # The inputs of `count` items from index `start` on.
    generate: Callable[[Problem, int, int], Columns] = lambda problem, start, count: {}
    arguments: Callable[[Problem], tuple[np.generic, ...]] = lambda problem: ()
    # Choices that pick a kernel's code. A kernel text gets them as macros, and a Numba kernel as its last arguments.
    variant: Callable[[Params], Mapping[str, int]] = lambda params: {}
    # Raises InputError for parameters that are each in range but can't go together.
    check: Callable[[Params], None] = lambda params: None
    # What a user's row must meet, besides each column's range.
    rules: tuple[Rule, ...] = ()
    estimator: Estimator | None = None
    # Whether a large GPU is held back by its memory, so that the copy bandwidth is the limit to measure against.
    memory_bound: bool = False
    # The reals of working memory that the kernel needs for each item.
    scratch_per_item: Callable[[Params], int] = lambda params: 0
    # For items that have two right answers: the reference's outputs, changed to the one that the device chose.
    reconcile: Callable[[Problem, Columns, Columns, Columns], Columns] = lambda problem, inputs, expected, got: expected

    @property
    def kernel_name(self) -> str:
        return self.name.replace("-", "_")

    @property
    def defaults(self) -> Params:
        return {parameter.name: parameter.default for parameter in self.parameters}

    def shape_on(self, device: Device) -> Shape:
        """The default, with a work-group that fills a wavefront."""
        shape = self.cpu_shape if device.type == "cpu" else self.gpu_shape
        return replace(shape, work_group_size=max(shape.work_group_size, device.wavefront_size or 1))

    def bytes_per_item(self, precision: str) -> int:
        """Each input read once and each output written once."""
        return sum(column.dtype(precision).itemsize for column in self.inputs + self.outputs)

    def __reduce__(self) -> tuple[Any, ...]:
        """A benchmark reaches the worker process by name."""
        from finbench.benchmarks import find_benchmark

        return find_benchmark, (self.name,)
