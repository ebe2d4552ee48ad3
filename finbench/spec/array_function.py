"""An implementation that is a Python function on whole arrays, and what it is given to work with."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol

from finbench.spec.arrays import Array
from finbench.spec.implementation import Implementation

if TYPE_CHECKING:
    from finbench.spec.benchmark import Problem

# From the tables and inputs, as keywords, to the outputs and aggregates by name. All are the library's own arrays.
OnArrays = Callable[..., Mapping[str, Any]]


class ArrayLibrary(Protocol):
    """PyTorch, JAX, CuPy or NumPy: its namespace, and the few things that each spells in its own way."""

    @property
    def xp(self) -> Any:
        """`torch`, `jax.numpy`, `cupy` or `numpy`."""

    @property
    def seed(self) -> int:
        """63 bits for a generator of one's own, which differ for each chunk. Read it in a launch, and not compiled."""

    def constant(self, values: Array) -> Any:
        """A NumPy array, on the device."""

    def normal(self, shape: tuple[int, ...], precision: str) -> Any:
        """Standard normal draws from the library's generator, which is seeded before each launch."""

    def ndtr(self, x: Any) -> Any:
        """The normal distribution function."""

    def sum_rows(self, matrix: Any) -> Any:
        """The sum over the first axis."""

    def highest(self, matrix: Any, count: int) -> Any:
        """The `count` highest values of each row, in any order."""

    def fuse(self, function: Callable[..., Any]) -> Callable[..., Any]:
        """A function that works element by element, as one kernel. Only CuPy needs telling."""


@dataclass(frozen=True, kw_only=True, eq=False)
class ArrayFunction(Implementation):
    """The backend compiles it as the library's users would, and reduces its outputs to their means."""

    # Any of these and numpy.
    languages: tuple[str, ...] = ("torch", "jax", "cupy")
    # Gives the function for so many items, outside the timed span. It serves every seed, so the problem's is 0.
    make: Callable[[ArrayLibrary, Problem, int], OnArrays]
    # False to call it as it is, without torch.compile or jax.jit.
    compiled: bool = True
    # The items in each set of moments, which the function may return itself, as `COLUMN_moments`. Round sizes are whole
    # tiles of this length, so their chunks are more often alike, and need compiling only once.
    tile: int = 500
