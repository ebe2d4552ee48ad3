"""Host work on long arrays, in blocks that fit the cache, on several threads. NumPy releases the lock meanwhile."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import numpy as np

from finbench.hardware.host import usable_cores

Result = TypeVar("Result")

BLOCK_ITEMS = 65_536
# More threads than this mostly wait for the interpreter's lock.
_MOST_THREADS = 8
_BLOCKS_PER_ROUND = 4 * _MOST_THREADS

# Once it has freed a block this large, glibc keeps smaller ones for reuse. Otherwise each of NumPy's temporaries is
# mapped and faulted in afresh, which doubles a reference's time.
np.empty(30 * 2**20, np.uint8)


def map_blocks(function: Callable[[slice], Result], count: int, block: int = BLOCK_ITEMS) -> Iterator[Result]:
    """`function` of each block of range(count), in order. Little work is wasted if the caller stops early."""
    if count <= block:
        yield from [function(slice(0, count))] if count else []
        return
    starts = range(0, count, block)
    with ThreadPoolExecutor(min(usable_cores(), _MOST_THREADS)) as pool:
        for first in range(0, len(starts), _BLOCKS_PER_ROUND):
            some = starts[first : first + _BLOCKS_PER_ROUND]
            yield from pool.map(function, [slice(start, min(start + block, count)) for start in some])
