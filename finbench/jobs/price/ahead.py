"""Running an iterator ahead of its consumer, so that reading, pricing and writing overlap."""

import threading
from collections.abc import Iterator
from concurrent.futures import Future
from typing import TypeVar

Item = TypeVar("Item")


def _start_next(items: Iterator[Item]) -> "Future[Item | None]":
    coming: Future[Item | None] = Future()

    def make() -> None:
        try:
            coming.set_result(next(items, None))
        except BaseException as error:
            coming.set_exception(error)

    # Not an executor's thread, which Ctrl-C would have to wait for.
    threading.Thread(target=make, daemon=True).start()
    return coming


def one_ahead(items: Iterator[Item]) -> Iterator[Item]:
    """The same items. While the caller works on one, another thread makes the next."""
    coming = _start_next(items)
    while (item := coming.result()) is not None:
        coming = _start_next(items)
        yield item
