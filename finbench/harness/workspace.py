"""One chunk's buffers, laid out as the benchmark's kernels expect them."""

import contextlib
import functools
import itertools
import zlib
from collections.abc import Callable
from typing import Any, Self

import numpy as np

from finbench.backends.base import POISON, Argument, Backend, Buffer, Kernel, Pending
from finbench.benchmarks.base import Array, Columns, Problem
from finbench.harness.blocks import map_blocks
from finbench.harness.estimate import MOMENTS_PER_TILE
from finbench.harness.overlap import tiles_per_slice


class _Buffers:
    """All that one launch of up to `tiles` tiles reads and writes. They close with the stack."""

    def __init__(self, backend: Backend, problem: Problem, tiles: int, tile: int, stack: contextlib.ExitStack) -> None:
        def allocate(dtype: np.dtype[Any], per_tile: int = tile) -> Buffer:
            return stack.enter_context(contextlib.closing(backend.allocate(dtype, tiles * per_tile)))

        benchmark, real = problem.benchmark, np.dtype(problem.real)
        self.inputs = {column.name: allocate(column.dtype(problem.precision)) for column in benchmark.inputs}
        self.outputs = {column.name: allocate(column.dtype(problem.precision)) for column in benchmark.outputs}
        scratch = benchmark.scratch_per_item(problem.params)
        self.scratch = [allocate(real, scratch * tile)] if scratch else []
        self.moments = [allocate(real, MOMENTS_PER_TILE)] if benchmark.estimator else []
        self.written = [*self.outputs.values(), *self.moments]
        self._scalars = benchmark.arguments(problem)

    def arguments(self, start: int, count: int) -> list[Argument]:
        buffers = (*self.inputs.values(), *self.outputs.values(), *self.scratch, *self.moments)
        return [np.uint64(start), np.uint32(count), *self._scalars, *buffers]


class Workspace:
    """Buffers for `count` items, padded to whole tiles."""

    def __init__(self, backend: Backend, kernel: Kernel, problem: Problem, count: int) -> None:
        self.problem = problem
        self.count = count
        self.start = 0
        self._backend = backend
        self._kernel = kernel
        self._tiles = -(-count // kernel.tile)
        self._slice_tiles = tiles_per_slice(backend, problem, self._tiles, kernel.tile)
        self.slices = -(-self._tiles // self._slice_tiles)
        with contextlib.ExitStack() as stack:
            self._own = _Buffers(backend, problem, self._tiles, kernel.tile, stack)
            self._stack = stack.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._stack.close()

    def resize(self, count: int) -> bool:
        """Change the number of items, if that takes the same number of tiles."""
        fits = -(-count // self._kernel.tile) == self._tiles
        self.count = count if fits else self.count
        return fits

    @property
    def inputs(self) -> Columns:
        """The host's copies, without padding. They are valid only until the workspace closes."""
        return {name: buffer.host[: self.count] for name, buffer in self._own.inputs.items()}

    @property
    def outputs(self) -> Columns:
        return {name: buffer.host[: self.count] for name, buffer in self._own.outputs.items()}

    @property
    def moments(self) -> Array:
        return self._own.moments[0].host.reshape(self._tiles, MOMENTS_PER_TILE)

    def load(self, start: int, tick: Callable[[], None] = lambda: None) -> None:
        """Make the inputs of the items from `start` on, and upload them."""
        self.start = start
        inputs = self.inputs

        def generate(block: slice) -> None:
            made = self.problem.inputs(start + block.start, block.stop - block.start)
            for name, column in inputs.items():
                column[block] = made[name]

        for _ in map_blocks(generate, self.count if inputs else 0):
            tick()
        self.upload()

    def _pad(self) -> None:
        """Kernels compute the padding too, so it holds a real item and not whatever the memory held."""
        for buffer in self._own.inputs.values():
            buffer.host[self.count :] = buffer.host[self.count - 1]

    def upload(self) -> None:
        self._pad()
        for buffer in self._own.inputs.values():
            buffer.upload()

    def poison_device(self) -> None:
        for buffer in (*self._own.written, *self._own.scratch):
            buffer.fill(POISON)

    def poison_host(self) -> None:
        for buffer in self._own.written:
            buffer.host.view(np.uint8).fill(POISON)

    def launch(self) -> Pending:
        return self._kernel.launch(self._tiles, self._own.arguments(self.start, self.count))

    def download(self) -> None:
        for buffer in self._own.written:
            buffer.download()

    def download_moments(self) -> None:
        for buffer in self._own.moments:
            buffer.download()

    @functools.cached_property
    def _lane_buffers(self) -> list[_Buffers]:
        """Each lane has its own, so no lane waits for another, and OpenCL never sees two queues share a buffer."""
        if self.slices == 1:
            return [self._own]
        lanes = self._backend.lanes[: self.slices]
        return [_Buffers(self._backend, self.problem, self._slice_tiles, self._kernel.tile, self._stack) for _ in lanes]

    def round_trip(self, poisoned: bool = False) -> None:
        """From the host's inputs to the host's outputs, with the slices' transfers and kernels overlapped."""
        self._pad()
        lanes, tile = list(zip(self._backend.lanes, self._lane_buffers, strict=False)), self._kernel.tile
        for first, (lane, buffers) in zip(range(0, self._tiles, self._slice_tiles), itertools.cycle(lanes)):
            last = min(first + self._slice_tiles, self._tiles)
            for buffer, own in zip(buffers.inputs.values(), self._own.inputs.values(), strict=True):
                lane.upload(buffer, own.host[first * tile : last * tile])
            for buffer in buffers.written if poisoned else ():
                lane.fill(buffer, POISON)
            count = min(last * tile, self.count) - first * tile
            lane.launch(self._kernel, last - first, buffers.arguments(self.start + first * tile, count))
            for buffer, own in zip(buffers.written, self._own.written, strict=True):
                per_tile = len(own.host) // self._tiles
                lane.download(buffer, own.host[first * per_tile : last * per_tile])
        for lane, _ in lanes:
            lane.finish()

    def checksum(self) -> list[int]:
        """Of the host's outputs."""
        return [zlib.crc32(buffer.host.data) for buffer in self._own.written]

    def altered_inputs(self) -> list[str]:
        """The input columns that a kernel has written to. The host's copies then hold what it wrote."""
        altered = []
        for name, buffer in self._own.inputs.items():
            before = zlib.crc32(buffer.host.data)
            buffer.download()
            if zlib.crc32(buffer.host.data) != before:
                altered.append(name)
        return altered

    def reads_back_faithfully(self) -> bool:
        """Whether a known pattern comes back from the outputs' buffers unchanged. This overwrites them."""
        self.poison_device()
        self.download()
        return all(buffer.host.view(np.uint8).min() == POISON for buffer in self._own.written)
