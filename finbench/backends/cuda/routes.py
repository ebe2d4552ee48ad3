"""The routes of a request through CUDA. Each is replayed as a graph, which takes one call."""

import functools
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

import numpy as np
from cuda.bindings import driver

from finbench.backends.context import Buffer, Context, Stream
from finbench.backends.cuda.probe import checked
from finbench.backends.program import Work
from finbench.backends.routes import Allocated, BlockRoute, Layouts
from finbench.spec import Array

# Captures what some functions queue, and gives the function that replays it.
Capture = Callable[[Sequence[Callable[[], object]]], Callable[[], object]]


@dataclass(eq=False)
class _Part:
    """Part of a block, which kernels and launchers take as they take a buffer."""

    pointer: int
    host: Array

    def __post_init__(self) -> None:
        self.dtype: np.dtype[Any] = self.host.dtype
        self.shape, self.size_bytes = self.host.shape, self.host.nbytes

    def close(self) -> None:
        """The block frees it."""


class CopyingRoute(BlockRoute):
    def __init__(self, context: Context, stream: Stream, capture: Capture | None) -> None:
        super().__init__(context, stream)
        self._capture = capture

    def _part(self, block: Any, offset: int, host: Array) -> Buffer:
        return _Part(block.pointer + offset, host)

    def server(self, uploads: Sequence[Buffer], work: Work, downloads: Sequence[Buffer]) -> Callable[[], None]:
        if not self._capture:
            return super().server(uploads, work, downloads)
        replay, finish = self._capture([functools.partial(self._queue, uploads, work, downloads)]), self.stream.finish

        def serve() -> None:
            replay()
            finish()

        return serve


class MappedRoute(CopyingRoute):
    """The kernels read and write the host's pinned memory across the link, so nothing is copied."""

    @property
    def name(self) -> str:
        return "mapped host memory"

    def _part(self, block: Any, offset: int, host: Array) -> Buffer:
        return _Part(int(checked(driver.cuMemHostGetDevicePointer(block.host.ctypes.data, 0))) + offset, host)

    def allocate(self, layouts: Layouts, releases: ExitStack) -> Allocated:
        return super().allocate(layouts, releases)._replace(copied=[])
