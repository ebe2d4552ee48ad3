"""Host work on long arrays, in blocks that fit the cache, on several threads. NumPy releases the lock meanwhile."""

import contextlib
import functools
import itertools
from collections.abc import Callable, Iterator
from concurrent.futures import wait
from typing import TypeVar

import numpy as np

from finbench.counts import ceil_div
from finbench.hardware.host import usable_cores
from finbench.isolation.serve import still_working
from finbench.spec import Array, Columns
from finbench.threads import in_background, map_on_threads

Result = TypeVar("Result")

BLOCK_ITEMS = 65_536
_COPY_ITEMS = 2**17
_EXTREMES_BYTES = 2**21
# More threads than this mostly wait for the interpreter's lock.
_MOST_THREADS = 8

# Once it has freed a block this large, glibc keeps smaller ones for reuse. Otherwise each of NumPy's temporaries is
# mapped and faulted in afresh, which doubles a reference's time.
np.empty(30 * 2**20, np.uint8)


@functools.cache
def _usual_threads() -> int:
    """The threads for host work. It is cached, since reading a container's limits can outlast a block's work."""
    return min(usable_cores(), _MOST_THREADS)


def map_blocks(
    function: Callable[[slice], Result], stop: int, block: int = BLOCK_ITEMS, start: int = 0, threads: int = 0
) -> Iterator[Result]:
    """`function` of each block of range(start, stop), in order. Little work is wasted if the caller stops early.

    Blocks end at multiples of `block`, wherever the range starts.
    """
    ends = [start, *range(start - start % block + block, stop, block), stop]
    blocks = [slice(low, high) for low, high in itertools.pairwise(ends) if low < high]
    if len(blocks) < 2:
        yield from map(function, blocks)
        return
    threads = threads or _usual_threads()
    for first in range(0, len(blocks), 16 * threads):
        with contextlib.closing(map_on_threads(function, blocks[first : first + 16 * threads], threads)) as results:
            for result in results:
                still_working()
                yield result


def with_heartbeat(function: Callable[[], Result]) -> Result:
    """Call a function that can't be cut into blocks. However long it takes, it isn't taken for a hung driver."""
    future = in_background(function)
    while not wait([future], timeout=1).done:
        still_working()
    return future.result()


def copy_columns(targets: Columns, sources: Columns) -> None:
    """Copy into each target from the source of its name. The targets are all of one length."""

    def copy(block: slice) -> None:
        for name, target in targets.items():
            target[block] = sources[name][block]

    for _ in map_blocks(copy, len(next(iter(targets.values()), ())), _COPY_ITEMS):
        pass


def extremes(values: Array) -> Array:
    """The least and the greatest of the values, which are both NaN if any is."""
    items = ceil_div(_EXTREMES_BYTES, values[:1].nbytes)
    each = np.array(list(map_blocks(lambda block: (values[block].min(), values[block].max()), len(values), items)))
    return np.array([each.min(), each.max()])
