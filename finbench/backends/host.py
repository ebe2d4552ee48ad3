"""What backends that work on the host's arrays share. They work in place, and are timed by the monotonic clock."""

import math
import time
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from finbench.backends.context import Call, Kernels
from finbench.backends.launcher import LaunchingContext
from finbench.backends.program import Pending, Span
from finbench.isolation.serve import still_working
from finbench.spec import Array

_CACHE_LINE_BYTES = 64


class HostBuffer:
    def __init__(self, dtype: np.dtype[Any], shape: tuple[int, ...], margin: int) -> None:
        size_bytes, self._margin = math.prod(shape) * dtype.itemsize, margin
        # NumPy aligns an array to 16 bytes, where each of a SIMD loop's loads would straddle two cache lines.
        room = np.empty(size_bytes + 2 * margin + _CACHE_LINE_BYTES, np.uint8)
        self._bytes = room[-room.ctypes.data % _CACHE_LINE_BYTES :][: size_bytes + 2 * margin]
        self.host: Array = self.part(0, size_bytes).view(dtype).reshape(shape)

    def part(self, offset: int, size_bytes: int) -> Array:
        return self._bytes[self._margin + offset :][:size_bytes]

    def close(self) -> None:
        """NumPy frees the array once no view of it is left."""
        self._bytes = self.host = np.empty(0, np.uint8)


class HostStream:
    """Kernels work on the host's arrays themselves, so only a margin is ever copied.

    A kernel takes the number of work-groups and then its arguments, and returns its seconds.
    """

    def upload(self, buffer: HostBuffer, source: Array, offset: int = 0) -> None:
        if offset:
            buffer.part(offset, source.nbytes)[:] = source

    def download(self, buffer: HostBuffer, target: Array, offset: int = 0) -> None:
        if offset:
            target[:] = buffer.part(offset, target.nbytes)

    def fill(self, buffer: HostBuffer, byte: int) -> None:
        buffer.host.reshape(-1).view(np.uint8).fill(byte)

    def prepare(self, kernels: Kernels, calls: Sequence[Call]) -> Span:
        bound = [
            (kernels.kernel(name), groups, [each.host if isinstance(each, HostBuffer) else each for each in arguments])
            for name, groups, arguments in calls
        ]

        def span() -> Pending:
            seconds = 0.0
            for kernel, groups, values in bound:
                seconds += kernel(groups, *values)
                still_working()
            return lambda: seconds

        return span

    def finish(self) -> None:
        """A span ends before it returns."""


class HostContext(LaunchingContext):
    streams = (HostStream(),)
    copies_data = False

    def allocate(self, dtype: np.dtype[Any], shape: tuple[int, ...], margin: int = 0) -> HostBuffer:
        return HostBuffer(dtype, shape, margin)

    def export(self, buffer: HostBuffer) -> Array:
        return buffer.host

    def export_stream(self, stream: HostStream) -> None:
        return None

    def span_of(self, queue: Callable[[], object], stream: HostStream) -> Span:
        def span() -> Pending:
            start = time.perf_counter()
            queue()
            seconds = time.perf_counter() - start
            return lambda: seconds

        return span
