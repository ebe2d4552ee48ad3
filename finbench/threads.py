"""A function of each of some items, on threads that are kept between calls.

In a virtual machine, starting threads can take longer than the work that they are started for.
"""

import os
import threading
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

# Each calling thread has its own pools, which end with it. So a call from within a pool never waits for that pool.
_kept = threading.local()


def _pool(threads: int) -> ThreadPoolExecutor:
    # A forked process inherits the pools, but not their threads.
    pools: dict[tuple[int, int], ThreadPoolExecutor] = vars(_kept).setdefault("pools", {})
    if (key := (os.getpid(), threads)) not in pools:
        pools[key] = ThreadPoolExecutor(threads)
    return pools[key]


def map_on_threads(
    function: Callable[[Item], Result], items: Iterable[Item], threads: int
) -> Generator[Result, None, None]:
    """In order. Once the iterator ends or is closed, no thread is still at work on an item."""
    futures: list[Future[Result]] = []
    try:
        futures += (_pool(threads).submit(function, item) for item in items)
        yield from (future.result() for future in futures)
    finally:
        wait([future for future in futures if not future.cancel()])
