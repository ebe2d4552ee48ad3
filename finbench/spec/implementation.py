"""One way to compute a benchmark: its source, the kernels that it launches in turn, and what may be tuned."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Self

import numpy as np

from finbench.counts import ceil_div
from finbench.spec.arrays import Array, Columns
from finbench.spec.parameters import Params

if TYPE_CHECKING:
    from finbench.spec.benchmark import Problem

# The widest that OpenCL has. Where that is several registers, each fills the stalls in the others' polynomials.
CPU_VECTOR_WIDTH = 16
_SHAPE_FIELDS = ("work_group_size", "items_per_thread", "vector_width", "shared_items")


@dataclass(frozen=True)
class Shape:
    """How a kernel text is launched. Each value reaches the text as a macro, with its name in capitals."""

    work_group_size: int
    items_per_thread: int
    vector_width: int = 1
    # 1 if a work-group's threads work together on the same items; 0 if each has its own.
    shared_items: int = 0
    # Further values of the text's own that may be tuned, such as {"unroll": 4}.
    own: Mapping[str, int] = field(default_factory=dict, hash=False)

    @property
    def tile(self) -> int:
        """The items that one work-group handles."""
        return (1 if self.shared_items else self.work_group_size) * self.items_per_thread * self.vector_width

    @property
    def values(self) -> dict[str, int]:
        return {**{name: getattr(self, name) for name in _SHAPE_FIELDS}, **self.own}

    def with_values(self, **changes: int) -> Shape:
        values = self.values | changes
        return Shape(*(values.pop(name) for name in _SHAPE_FIELDS), own=values)  # type: ignore[misc, arg-type]


@dataclass(frozen=True)
class Launch:
    """The items that the steps are run over: `count` of them, from number `first` of the problem on."""

    problem: Problem
    first: int
    count: int
    # Columns are padded to a multiple of this many items.
    tile: int
    # None, unless the implementation is a KernelText.
    shape: Shape | None = None
    # For an implementation that can work in batches: about how much scratch it may take, and how much in one buffer.
    room_bytes: int = 2**62
    buffer_bytes: int = 2**62

    @property
    def tiles(self) -> int:
        return ceil_div(self.count, self.tile)

    @property
    def row(self) -> int:
        """The length of a value for each item, padding included, in the kernels' own elements, which may be vectors."""
        return self.tiles * self.tile // (self.shape.vector_width if self.shape else 1)


@dataclass(frozen=True)
class Step:
    """One kernel's launch. An argument is a buffer's name, or a NumPy scalar of the type that the kernel takes."""

    kernel: str
    arguments: Sequence[str | np.generic]
    # How many work-groups. The default is one for each tile.
    groups: int | None = None


@dataclass(frozen=True)
class Scratch:
    """Working memory: so many real numbers, or values of another NumPy type. It starts as garbage in every launch."""

    length: int
    dtype: str | None = None
    # If a launch leaves evidence here for the benchmark's `certify`: what turns this buffer into named arrays. They are
    # downloaded only for the check, and are given to `certify` among the outputs.
    evidence: Callable[[Array], Columns] | None = None


def single_step(
    launch: Launch, *scalars: np.generic, kernel: str | None = None, scratch: Sequence[str] = ()
) -> list[Step]:
    """The steps of an implementation with one kernel, which by default is named after the benchmark.

    It takes: `first` as 64 bits, `count` as 32, the scalars, and then the tables, inputs, outputs, aggregates, the
    named scratch, and the moments.
    """
    benchmark = launch.problem.benchmark
    arrays = [array.name for array in benchmark.arrays]
    buffers = (*arrays, *scratch, *(mean.buffer for mean in benchmark.means))
    arguments = [np.uint64(launch.first), np.uint32(launch.count), *scalars, *buffers]
    return [Step(kernel or benchmark.name.replace("-", "_"), arguments)]  # type: ignore[arg-type]


@dataclass(frozen=True, kw_only=True, eq=False)
class Implementation:
    """What every kind of implementation declares. A backend runs those that are in its language."""

    languages: tuple[str, ...]
    # They run in this order, in one timed span.
    steps: Callable[[Launch], Iterable[Step]] = single_step
    scratch: Callable[[Launch], Mapping[str, Scratch]] = lambda launch: {}
    # Choices that pick the code. A kernel text gets them as macros, and a Numba kernel as its last arguments.
    variant: Callable[[Params], Mapping[str, int]] = lambda params: {}
    # Memory that it takes from its library as it goes, which chunks must leave room for.
    temporary_bytes: Callable[[Launch], int] = lambda launch: 0
    # True if it doesn't draw the benchmark's random numbers. It is then checked statistically, and its row says so.
    own_draws: bool = False
    # With its own draws: True if it gives no outputs, but an Estimate for each mean, as a library's engine does.
    estimates_only: bool = False
    # True if it lays out a grid of the given size in its own way. It is then held to the benchmark's `grid_tolerances`.
    own_grid: bool = False
    # To add an implementation to another package's benchmark: that benchmark's name, and a name for this.
    of: str | None = None
    name: str = "default"

    @property
    def is_users_own(self) -> bool:
        """Whether a user gave its code for one run, as an edited kernel or a pricer, and no plugin declares it."""
        return False

    @property
    def stores_moments(self) -> bool:
        """Whether it reduces each mean's column on the device. If not, the host does that from the outputs."""
        return True

    @property
    def has_one_size(self) -> bool:
        """Whether every launch must have all of the problem's items."""
        return False

    def why_not(self, problem: Problem) -> str | None:
        """Why it can't run a problem, if it serves only some."""
        return None

    def adjusted(self, shape: Shape | None, edited_text: str | None, build_options: tuple[str, ...]) -> Self:
        """The implementation as one case runs it. Only a kernel text has anything to adjust."""
        return self


_GPU_TUNABLE = {
    "work_group_size": (32, 64, 128, 256, 512, 1024),
    "items_per_thread": (1, 2, 4, 8),
    "vector_width": (1, 2, 4),
}
_CPU_TUNABLE = {"vector_width": (4, 8, 16), "items_per_thread": (1, 4, 16, 64, 256), "work_group_size": (1, 8)}


@dataclass(frozen=True, kw_only=True, eq=False)
class KernelText(Implementation):
    """Kernels in finbench's dialect, which compiles as CUDA, as OpenCL C 1.2, and as C++ with OpenMP, SYCL or HIP."""

    languages: tuple[str, ...] = ("cuda", "opencl", "openmp", "sycl", "hip")
    # A file, or the text itself. `#include "NAME"` finds files beside it, and finbench's own such as lib/items.h.
    source: Path | str
    gpu_shape: Shape = field(default_factory=lambda: Shape(work_group_size=256, items_per_thread=1))
    # Where the best shape depends on them: the one for a precision, and for the 32-bit registers that a thread may use.
    gpu_shape_for: Callable[[str, int], Shape] | None = None
    # A vector width over 1 says that the text is written to work on vectors.
    cpu_shape: Shape = field(default_factory=lambda: Shape(work_group_size=1, items_per_thread=64))
    # The values that `finbench tune` may try, by their names in a Shape, where they aren't the usual ones.
    gpu_tunable: Mapping[str, tuple[int, ...]] = field(default_factory=dict)
    cpu_tunable: Mapping[str, tuple[int, ...]] = field(default_factory=dict)
    # For the compiler, a word each. `--build-options` adds to them.
    build_options: tuple[str, ...] = ()
    # For one case: a tuned shape in place of the default one, and `--kernel`'s whole text in place of `source`.
    tuned_shape: Shape | None = None
    edited_text: str | None = None

    @property
    def is_users_own(self) -> bool:
        return self.edited_text is not None

    def adjusted(self, shape: Shape | None, edited_text: str | None, build_options: tuple[str, ...]) -> Self:
        options = (*self.build_options, *build_options)
        return replace(self, tuned_shape=shape, edited_text=edited_text, build_options=options)

    def tunable(self, is_cpu: bool) -> dict[str, tuple[int, ...]]:
        """The values that `finbench tune` may try, by their names in a Shape."""
        scalar = {"vector_width": (1,)} if self.cpu_shape.vector_width == 1 else {}
        return (
            {**_CPU_TUNABLE, **scalar, **self.cpu_tunable} if is_cpu else {**_GPU_TUNABLE, **scalar, **self.gpu_tunable}
        )


@dataclass(frozen=True, kw_only=True, eq=False)
class NumbaKernels(Implementation):
    """Plain Python functions, which the backend compiles, in parallel if they use `prange`. Buffers are arrays."""

    languages: tuple[str, ...] = ("numba",)
    # The module that holds them, by name or as a file. Its TILE, if it has one, is the items in each set of moments.
    source: Path | str
    # True if its threads call BLAS, as np.dot does. BLAS is then kept from starting threads of its own.
    calls_blas: bool = False
