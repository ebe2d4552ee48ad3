"""One chunk's buffers, laid out as the benchmark's kernels expect them."""

import contextlib
import zlib
from collections.abc import Callable
from typing import Any, Self

import numpy as np

from finbench.backends.base import POISON, Argument, Backend, Buffer, Kernel, Pending
from finbench.benchmarks.base import Array, Columns, Problem
from finbench.harness.blocks import map_blocks
from finbench.harness.estimate import MOMENTS_PER_TILE


class Workspace:
    """Buffers for `count` items, padded to whole tiles."""

    def __init__(self, backend: Backend, kernel: Kernel, problem: Problem, count: int) -> None:
        self.problem = problem
        self.count = count
        self.start = 0
        self._kernel = kernel
        self._tiles = -(-count // kernel.tile)
        benchmark = problem.benchmark
        self._scalars = benchmark.arguments(problem)
        with contextlib.ExitStack() as stack:

            def allocate(dtype: np.dtype[Any], length: int = self._tiles * kernel.tile) -> Buffer:
                return stack.enter_context(contextlib.closing(backend.allocate(dtype, length)))

            self._inputs = {column.name: allocate(column.dtype(problem.precision)) for column in benchmark.inputs}
            self._outputs = {column.name: allocate(column.dtype(problem.precision)) for column in benchmark.outputs}
            scratch = benchmark.scratch_per_item(problem.params) * self._tiles * kernel.tile
            self._scratch = [allocate(np.dtype(problem.real), scratch)] if scratch else []
            self._moments = []
            if benchmark.estimator:
                self._moments.append(allocate(np.dtype(problem.real), MOMENTS_PER_TILE * self._tiles))
            self._written = [*self._outputs.values(), *self._moments]
            self.close = stack.pop_all().close

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def resize(self, count: int) -> bool:
        """Change the number of items, if that takes the same number of tiles."""
        fits = -(-count // self._kernel.tile) == self._tiles
        self.count = count if fits else self.count
        return fits

    @property
    def inputs(self) -> Columns:
        """The host's copies, without padding. They are valid only until the workspace closes."""
        return {name: buffer.host[: self.count] for name, buffer in self._inputs.items()}

    @property
    def outputs(self) -> Columns:
        return {name: buffer.host[: self.count] for name, buffer in self._outputs.items()}

    @property
    def moments(self) -> Array:
        return self._moments[0].host.reshape(self._tiles, MOMENTS_PER_TILE)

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

    def upload(self) -> None:
        for buffer in self._inputs.values():
            # Kernels compute the padding too, so it holds a real item and not whatever the memory held.
            buffer.host[self.count :] = buffer.host[self.count - 1]
            buffer.upload()

    def poison_device(self) -> None:
        for buffer in (*self._written, *self._scratch):
            buffer.fill(POISON)

    def poison_host(self) -> None:
        for buffer in self._written:
            buffer.host.view(np.uint8).fill(POISON)

    def launch(self) -> Pending:
        arguments: list[Argument] = [np.uint64(self.start), np.uint32(self.count), *self._scalars]
        return self._kernel.launch(
            self._tiles, [*arguments, *self._inputs.values(), *self._outputs.values(), *self._scratch, *self._moments]
        )

    def round_trip(self, poisoned: bool = False) -> None:
        """From the host's inputs to the host's outputs."""
        self.upload()
        if poisoned:
            self.poison_device()
        self.launch()()
        self.download()

    def altered_inputs(self) -> list[str]:
        """The input columns that a kernel has written to. The host's copies then hold what it wrote."""
        altered = []
        for name, buffer in self._inputs.items():
            before = zlib.crc32(buffer.host.data)
            buffer.download()
            if zlib.crc32(buffer.host.data) != before:
                altered.append(name)
        return altered

    def reads_back_faithfully(self) -> bool:
        """Whether a known pattern comes back from the outputs' buffers unchanged. This overwrites them."""
        self.poison_device()
        self.download()
        return all(buffer.host.view(np.uint8).min() == POISON for buffer in self._written)

    def download(self) -> None:
        for buffer in self._written:
            buffer.download()
