"""An implementation that launches its own kernels, in Triton, numba.cuda, Warp or CuPy, on a backend's buffers."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from finbench.spec.implementation import Implementation

if TYPE_CHECKING:
    from finbench.spec.benchmark import Problem


@dataclass(frozen=True, kw_only=True, eq=False)
class Launcher(Implementation):
    """The backend owns the buffers and the stream, and times what is queued there. See docs/launchers.md."""

    # Any of cuda, opencl, numba and numpy.
    languages: tuple[str, ...] = ("cuda",)
    # Gives the function that launches so many items on a stream, and isn't timed. It serves every seed, so the
    # problem's is 0. The function's parameters name what it takes: any of the buffers, `stream`, `seed` and `first`.
    make: Callable[[Problem, int, Any], Callable[..., object]]
    # Columns are padded to a multiple of this many items, and a mean's moments are stored once for each such tile.
    tile: int = 1
