"""Running an array function. A library makes new arrays where a kernel fills old ones, so a buffer holds the latest."""

import dataclasses
import functools
import math
import time
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from finbench.backends import compiler_settings, driver_settings
from finbench.backends.context import Build, Call, Context, Pending, Program, Span, Stopwatch
from finbench.backends.function import check_shape, hash_of
from finbench.backends.host import HostBuffer, HostStream
from finbench.backends.libraries.library import Library
from finbench.backends.libraries.stopwatch import LibraryStopwatch
from finbench.errors import InputError
from finbench.hardware.device import Device
from finbench.spec import Array, ArrayFunction, Implementation, OnArrays, Problem, Shape
from finbench.spec.draws import own_seed

_MOST_KEPT_FUNCTIONS = 16
_RUN = 20


class LibraryBuffer(HostBuffer):
    """`array` is on the device. An output's has no padding."""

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

    def prepare(self, program: Program, calls: Sequence[Call]) -> Span:
        (call,) = calls
        span: Span = program.kernel(call.kernel)(*call.arguments)
        return span

    def finish(self) -> None:
        self._library.wait([])


def _tile_sums(tiles: Any) -> Any:
    """In runs, since a library may add one value at a time, and then equal values' roundings all add up."""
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
        self._library = library
        self.streams = [LibraryStream(library)]
        self._functions: dict[object, OnArrays] = {}

    def _make(self, problem: Problem, implementation: ArrayFunction, count: int) -> OnArrays:
        library, means = self._library, [(mean.column, mean.buffer) for mean in problem.means]
        function = implementation.make(library, dataclasses.replace(problem, seed=0), count)

        def with_moments(**arrays: Any) -> Mapping[str, Any]:
            outputs = dict(function(**arrays))
            for column, buffer in means:
                if column in outputs and buffer not in outputs:
                    outputs[buffer] = _moments(library.xp, outputs[column], implementation.tile)
            return outputs

        return library.compile(with_moments, problem.precision) if implementation.compiled else with_moments

    def _function(self, problem: Problem, implementation: ArrayFunction, count: int) -> OnArrays:
        """A new one is called on stand-ins for the inputs, so that no timed launch compiles or has seen its inputs."""
        key = (implementation, problem.precision, problem.size, tuple(problem.params.items()), count)
        if not (function := self._functions.pop(key, None)):
            library, start = self._library, time.perf_counter()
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

    def _span(self, problem: Problem, implementation: ArrayFunction, first: int, count: int, *buffers: Any) -> Span:
        benchmark, library, count = problem.benchmark, self._library, int(count)
        names = [*(array.name for array in benchmark.arrays), *(mean.buffer for mean in benchmark.means)]
        held = dict(zip(names, buffers, strict=True))
        function, seed = self._function(problem, implementation, count), own_seed(problem.seed, int(first))
        shapes = {column.name: (count, *column.shape_in(problem)) for column in problem.outputs}
        shapes |= {c.name: c.shape_for(problem, count) for c in benchmark.aggregates if not benchmark.certify}
        written = [*shapes, *(mean.buffer for mean in problem.means)]

        def span() -> Pending:
            arrays = {table.name: held[table.name].array for table in benchmark.tables}
            for name in (column.name for column in benchmark.inputs):
                arrays[name] = held[name].array if len(held[name].host) == count else held[name].array[:count]
            for name in written:
                # The library can then reuse the memory, as it would in a user's loop.
                held[name].array = None
            if implementation.own_draws:
                library.reseed(seed)
            outputs: dict[str, Any] = {}

            def work() -> Any:
                outputs.update(function(**arrays))
                return outputs

            pending = library.timed(work)
            for name, shape in shapes.items():
                check_shape(outputs, name, shape)
            for name in written:
                held[name].array = outputs[name]
            return pending

        return span

    def compile(
        self, problem: Problem, implementation: Implementation, shape: Shape | None = None, text: str | None = None
    ) -> Program:
        if not isinstance(implementation, ArrayFunction) or implementation.estimates_only:
            raise InputError(f"The {self.device.backend} backend runs only an ArrayFunction that gives its outputs.")
        settings = compiler_settings(self.device.backend, None, dict(driver_settings()))
        options = self._library.options if implementation.compiled else ()
        build = Build(hash_of(implementation), self._library.compiler, options, settings=settings)
        span = functools.partial(self._span, problem, implementation)
        return Program(build, implementation.tile if problem.means else 1, lambda _: span)

    def allocate(self, dtype: np.dtype[Any], shape: tuple[int, ...], margin: int = 0) -> LibraryBuffer:
        return LibraryBuffer(dtype, shape, margin)

    def _reported_free_bytes(self) -> int | None:
        return self._library.free_memory_bytes()

    @functools.cached_property
    def stopwatch(self) -> Stopwatch:
        return LibraryStopwatch(self.device, self._library) if self.device.type == "gpu" else Stopwatch()
