"""Work on other threads: one call in the background, or a function of each of many items."""

import os
import threading
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import Any, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

# In a virtual machine, starting threads can take longer than their work, so pools are kept. Each calling thread has its
# own, which end with it, so a call from within a pool never waits for that pool.
_kept = threading.local()


def in_background(function: Callable[..., Result], *arguments: Any) -> Future[Result]:
    """Start the call on a thread of its own, which Ctrl-C neither interrupts nor waits for."""
    future: Future[Result] = Future()

    def call() -> None:
        try:
            future.set_result(function(*arguments))
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=call, daemon=True).start()
    return future


def _pool(threads: int) -> ThreadPoolExecutor:
    # A forked process inherits the pools, but not their threads.
    pools: dict[tuple[int, int], ThreadPoolExecutor] = vars(_kept).setdefault("pools", {})
    if (key := (os.getpid(), threads)) not in pools:
        pools[key] = ThreadPoolExecutor(threads)
    return pools[key]


def map_on_threads(
    function: Callable[[Item], Result], items: Iterable[Item], threads: int
) -> Generator[Result, None, None]:
    """The results, in order. Once the iterator ends or is closed, no thread is still at work on an item."""
    futures: list[Future[Result]] = []
    try:
        futures += (_pool(threads).submit(function, item) for item in items)
        yield from (future.result() for future in futures)
    finally:
        wait([future for future in futures if not future.cancel()])
