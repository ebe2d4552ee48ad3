"""A child for each device, kept between calls so that its context and compiled kernels are reused."""

import atexit
import contextlib
import os
import queue
import threading
from collections.abc import Callable, Hashable, Iterator, Mapping
from typing import Any, TypeVar

from finbench.isolation.child import Child

Result = TypeVar("Result")

# Keyed by the owner's process id too: after a fork, the parent's children are not ours to use or close.
_idle: dict[tuple[int, str], tuple[Hashable, Child]] = {}
_lock = threading.Lock()
_SPARE = "spare"
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


def start_spare(settings: Hashable, *modules: str) -> None:
    """Start the next device's child now, so that it imports these modules while this process does other work."""
    child = Child(preload=modules)
    with _lock:
        _idle[os.getpid(), _SPARE] = ((settings, ()), child)


@contextlib.contextmanager
def borrow(name: str, settings: Hashable, environment: Mapping[str, str]) -> Iterator[Child]:
    """The child of this name, for the caller alone. One that was started under other settings is replaced."""
    key = (os.getpid(), name)
    settings = (settings, tuple(environment.items()))
    with _lock:
        earlier, child = _idle.pop(key if key in _idle else (os.getpid(), _SPARE), ((), None))
    if child and not (child.alive and earlier == settings):
        child.close()
        child = None
    child = child or Child(environment)
    try:
        yield child
    finally:
        with _lock:
            kept = child.alive and _idle.setdefault(key, (settings, child))[1] is child
        if not kept:
            child.close()


class Calculators:
    """So many children for host arithmetic, which threads would do no faster for sharing the interpreter's lock.

    As many threads may `call` at once. With no children, the work is done in the caller's thread.
    """

    def __init__(self, count: int) -> None:
        self.count = count
        # The lowest numbers first, so that no more children start than are needed at once.
        self._free: queue.PriorityQueue[int] = queue.PriorityQueue()
        for number in range(count):
            self._free.put(number)

    def call(self, function: Callable[..., Result], *arguments: Any) -> Result:
        if not self.count:
            return function(*arguments)
        number = self._free.get()
        try:
            with borrow(f"reference {number}", (), _ONE_THREAD) as child:
                return child.call(function, *arguments)
        finally:
            self._free.put(number)


@atexit.register
def close_all() -> None:
    with _lock:
        children = [_idle.pop(key)[1] for key in list(_idle) if key[0] == os.getpid()]
    for child in children:
        child.close()
