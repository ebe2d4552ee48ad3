"""Running an array function. A library makes new arrays where a kernel fills old ones, so a buffer holds the latest."""

import dataclasses
import functools
import math
import time
from collections.abc import Mapping
from typing import Any

import numpy as np

from finbench.backends import backend_named, driver_settings
from finbench.backends.context import Adapters, Context, Stopwatch, Stream
from finbench.backends.function import check_shape
from finbench.backends.host import HostBuffer, HostStream
from finbench.backends.libraries.library import Library
from finbench.backends.libraries.stopwatch import LibraryStopwatch
from finbench.backends.program import Buffers, Build, Pending, Program, Work
from finbench.backends.python_code import hash_of
from finbench.errors import InputError
from finbench.hardware.device import Device
from finbench.spec import Array, ArrayFunction, Launch, OnArrays, Problem
from finbench.spec.draws import own_seed

_MOST_KEPT_FUNCTIONS = 16
_RUN = 20


class LibraryBuffer(HostBuffer):
    """A host array, and in `array` the library's own on the device, which for an output has no padding."""

    array: Any = None

    def close(self) -> None:
        self.array = None


class LibraryStream(HostStream):
    """No function can reach outside an array, so margins stay on the host."""

    def __init__(self, library: Library) -> None:
        self._library = library

    def upload(self, buffer: Any, source: Array, offset: int = 0) -> None:
        super().upload(buffer, source, offset)
        if not offset:
            buffer.array = self._library.constant(source)

    def download(self, buffer: Any, target: Array, offset: int = 0) -> None:
        super().download(buffer, target, offset)
        if not offset and buffer.array is not None:
            values = self._library.to_host(buffer.array).reshape(-1)
            target.reshape(-1)[: len(values)] = values

    def fill(self, buffer: Any, byte: int) -> None:
        value = np.frombuffer(bytearray([byte] * buffer.host.itemsize), buffer.host.dtype)
        buffer.array = self._library.filled(value, buffer.host.shape)
        self._library.wait(buffer.array)

    def finish(self) -> None:
        self._library.wait([])


def _tile_sums(tiles: Any) -> Any:
    """Sum each tile in short runs. A library may add one value at a time, and then the roundings all add up."""
    count, length, width = tiles.shape
    runs, rest = divmod(length, _RUN)
    sums = tiles[:, : runs * _RUN].reshape(count, runs, _RUN, width).sum(2).sum(1)
    return sums + tiles[:, runs * _RUN :].sum(1) if rest else sums


def _moments(xp: Any, values: Any, tile: int) -> Any:
    """What kernels/lib/moments.h stores, for each tile and each of an item's values."""
    count, width = values.shape[0], math.prod(values.shape[1:])
    whole, stored = count - count % tile, []
    for part, length in ((values[:whole], tile), (values[whole:], count - whole)):
        if part.shape[0]:
            tiles = part.reshape(-1, length, width)
            centre = tiles.mean(1)
            away = tiles - centre[:, None]
            figures = [xp.full_like(centre, length), centre, _tile_sums(away), xp.sqrt(_tile_sums(away * away))]
            stored.append(xp.stack(figures, 2))
    return xp.concatenate(stored)


class LibraryContext(Context):
    compiles_each_size = True

    def __init__(self, device: Device, library: Library, threads: int | None = None) -> None:
        super().__init__(device, threads if device.type == "cpu" else None)
        self.library = library
        self.streams = [LibraryStream(library)]
        self._functions: dict[object, OnArrays] = {}

    def _make(self, problem: Problem, implementation: ArrayFunction, count: int) -> OnArrays:
        library, means = self.library, [(mean.column, mean.buffer) for mean in problem.means]
        function = implementation.make(library, dataclasses.replace(problem, seed=0), count)

        def with_moments(**arrays: Any) -> Mapping[str, Any]:
            outputs = dict(function(**arrays))
            for column, buffer in means:
                if column in outputs and buffer not in outputs:
                    outputs[buffer] = _moments(library.xp, outputs[column], implementation.tile)
            return outputs

        return library.compile(with_moments, problem.precision) if implementation.compiled else with_moments

    def function_for(self, problem: Problem, implementation: ArrayFunction, count: int) -> OnArrays:
        """The function for `count` items.

        It first runs on stand-ins, so no timed launch compiles or has seen its inputs.
        """
        key = (implementation, problem.precision, problem.size, tuple(problem.params.items()), count)
        if not (function := self._functions.pop(key, None)):
            library, start = self.library, time.perf_counter()
            function = self._make(problem, implementation, count)
            arrays = {name: library.constant(values.copy()) for name, values in problem.tables.items()}
            for column in problem.benchmark.inputs:
                one = np.ones(1, column.dtype(problem.precision))
                arrays[column.name] = library.filled(one, (count, *column.shape_in(problem)))
            library.wait(function(**arrays))
            first_s = time.perf_counter() - start
            self.late_compile_s += max(first_s - library.timed(lambda: function(**arrays))(), 0)
        self._functions = dict([*self._functions.items(), (key, function)][-_MOST_KEPT_FUNCTIONS:])
        return function

    def _adapters(self) -> Adapters:
        return {ArrayFunction: functools.partial(_LibraryProgram, self)}

    def allocate(self, dtype: np.dtype[Any], shape: tuple[int, ...], margin: int = 0) -> LibraryBuffer:
        return LibraryBuffer(dtype, shape, margin)

    def _reported_free_bytes(self) -> int | None:
        return self.library.free_memory_bytes()

    @functools.cached_property
    def stopwatch(self) -> Stopwatch:
        return LibraryStopwatch(self.device, self.library) if self.device.type == "gpu" else Stopwatch()


class _LibraryProgram(Program):
    compiles_in_first_launch = False

    def __init__(self, context: LibraryContext, problem: Problem, implementation: ArrayFunction) -> None:
        backend, library = context.device.backend, context.library
        if implementation.estimates_only:
            raise InputError(f"The {backend} backend runs only an ArrayFunction that gives its outputs.")
        settings = backend_named(backend).compiler_settings(None, dict(driver_settings()))
        options = library.options if implementation.compiled else ()
        self.build = Build(hash_of(implementation.make), library.compiler, options, settings=settings)
        self.tile = implementation.tile if problem.means else 1
        self._context, self._implementation = context, implementation

    def bind(self, launch: Launch, buffers: Buffers, stream: Stream) -> Work:
        problem, count, library = launch.problem, launch.count, self._context.library
        benchmark, seed = problem.benchmark, own_seed(problem.seed, launch.first)
        function = self._context.function_for(problem, self._implementation, count)
        shapes = {column.name: (count, *column.shape_in(problem)) for column in problem.outputs}
        shapes |= {c.name: c.shape_for(problem, count) for c in benchmark.aggregates if not benchmark.certify}
        written = [*shapes, *(mean.buffer for mean in problem.means)]

        def span() -> Pending:
            arrays = {table.name: buffers[table.name].array for table in benchmark.tables}
            for column in benchmark.inputs:
                buffer = buffers[column.name]
                arrays[column.name] = buffer.array if len(buffer.host) == count else buffer.array[:count]
            for name in written:
                # The library can then reuse the memory, as it would in a user's loop.
                buffers[name].array = None
            if self._implementation.own_draws:
                library.reseed(seed)
            outputs: dict[str, Any] = {}

            def compute() -> Any:
                outputs.update(function(**arrays))
                return outputs

            pending = library.timed(compute)
            for name, shape in shapes.items():
                check_shape(outputs, name, shape)
            for name in written:
                buffers[name].array = outputs[name]
            return pending

        return Work([span])
