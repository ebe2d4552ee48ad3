"""A child for each device, kept between calls so that its context and compiled kernels are reused."""

import atexit
import contextlib
import os
import threading
from collections.abc import Hashable, Iterator, Mapping

from finbench.isolation.child import Child

# Keyed by the owner's process id too: after a fork, the parent's children are not ours to use or close.
_idle: dict[tuple[int, str], tuple[Hashable, Child]] = {}
_lock = threading.Lock()
_SPARE = "spare"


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


@atexit.register
def close_all() -> None:
    with _lock:
        children = [_idle.pop(key)[1] for key in list(_idle) if key[0] == os.getpid()]
    for child in children:
        child.close()
