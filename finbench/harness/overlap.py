"""Cutting a round trip into slices, so that one uploads while the one before computes and downloads."""

from finbench.backends.base import Backend
from finbench.benchmarks.base import Problem
from finbench.harness.chunks import item_bytes

# A shorter copy spends a noticeable share of its time starting.
LEAST_COPY_BYTES = 4_000_000
# Each slice costs a start for each column. With this many, the last one's download, which nothing hides, is as small.
MOST_SLICES = 8


def tiles_per_slice(backend: Backend, problem: Problem, tiles: int, tile: int) -> int:
    """All of them, where there is nothing to overlap or no room for the lanes' own buffers."""
    columns = problem.benchmark.inputs + problem.benchmark.outputs
    widest = max(column.dtype(problem.precision).itemsize for column in columns)
    slices = min(tiles * tile * widest // LEAST_COPY_BYTES, MOST_SLICES)
    if len(backend.lanes) < 2 or slices < 2:
        return tiles
    each = -(-tiles // slices)
    needed = (tiles + 2 * len(backend.lanes) * each) * tile * item_bytes(problem)
    return each if needed <= (backend.free_memory_bytes() or needed) else tiles
