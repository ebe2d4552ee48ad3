"""Routes that one request can take, from the host's arrays to the host's results. A backend offers those it has."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from finbench.backends.program import Work
from finbench.counts import ceil_div
from finbench.spec import Array

if TYPE_CHECKING:
    from finbench.backends.context import Buffer, Context, Stream

# Each array's type and shape, by its name.
Layouts = Mapping[str, tuple[np.dtype[Any], tuple[int, ...]]]


class Allocated(NamedTuple):
    # What the kernels are given, and what is copied for each request.
    by_name: Mapping[str, "Buffer"]
    copied: Sequence["Buffer"]


class Route:
    """The route that every backend has. Work that is to take it is bound to its `stream`."""

    # True if it counts on something that a driver needn't do. A wrong response in its trial then only rules it out.
    may_not_work = False

    def __init__(self, context: "Context", stream: "Stream") -> None:
        self.context, self.stream = context, stream

    @property
    def name(self) -> str:
        return "a copy for each column" if self.context.copies_data else "in place"

    def allocate(self, layouts: Layouts, releases: ExitStack) -> Allocated:
        """Buffers for arrays that all travel the same way."""
        buffers = {}
        for name, layout in layouts.items():
            buffers[name] = self.context.allocate(*layout)
            releases.callback(buffers[name].close)
        return Allocated(buffers, list(buffers.values()) if self.context.copies_data else [])

    def _queue(self, uploads: Sequence["Buffer"], work: Work, downloads: Sequence["Buffer"]) -> None:
        for buffer in uploads:
            self.stream.upload(buffer, buffer.host)
        for span in work.spans:
            span()
        for buffer in downloads:
            self.stream.download(buffer, buffer.host)

    def server(self, uploads: Sequence["Buffer"], work: Work, downloads: Sequence["Buffer"]) -> Callable[[], None]:
        """A function that serves one request, and returns once its results are on the host."""

        def serve() -> None:
            self._queue(uploads, work, downloads)
            self.stream.finish()

        return serve


class OneThreadRoute(Route):
    """On a CPU, with a stream that uses one thread. A small request takes less time than waking the others would."""

    @property
    def name(self) -> str:
        return "in place, on one thread"


class BlockRoute(Route, ABC):
    """The columns lie side by side in one block, so a request takes one copy each way."""

    # In bytes. Each column starts at a multiple of it.
    alignment = 256

    @property
    def name(self) -> str:
        return "one copy each way"

    @abstractmethod
    def _part(self, block: Any, offset: int, host: Array) -> "Buffer":
        """The part of a block, at an offset in bytes, whose host copy is `host`."""

    def allocate(self, layouts: Layouts, releases: ExitStack) -> Allocated:
        offsets = [0]
        for dtype, shape in layouts.values():
            offsets.append(offsets[-1] + self.alignment * ceil_div(math.prod(shape) * dtype.itemsize, self.alignment))
        block = self.context.allocate(np.dtype(np.uint8), (offsets.pop(),))
        releases.callback(block.close)
        parts = {}
        for (name, (dtype, shape)), offset in zip(layouts.items(), offsets, strict=True):
            parts[name] = self._part(block, offset, np.ndarray(shape, dtype, block.host, offset))
            releases.callback(parts[name].close)
        return Allocated(parts, [block])
