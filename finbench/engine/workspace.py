"""The buffers of one launch, by name."""

import contextlib
import math
import os
import zlib
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from finbench.backends.context import Buffer, Call, Context, Program, Span, Stream
from finbench.errors import InputError
from finbench.spec import Columns, Implementation, Launch, Problem

# As every byte of a value, this is NaN in both precisions and an invalid code.
POISON = 0xFF
# See store_moments in kernels/lib/moments.h.
_MOMENTS = 4
# Buffers' roles: those that kernels only read, and those that come back to the host.
GIVEN = ("table", "input")
WRITTEN = ("output", "aggregate", "moments")


class Slot(NamedTuple):
    """What a buffer is for, and how large it is."""

    role: str
    dtype: np.dtype[Any]
    shape: tuple[int, ...]

    @property
    def size_bytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize


def layout(implementation: Implementation, launch: Launch) -> dict[str, Slot]:
    """Columns are padded to whole tiles."""
    problem, benchmark = launch.problem, launch.problem.benchmark
    real, padded = np.dtype(problem.real), (launch.tiles * launch.tile,)
    slots = {name: Slot("table", values.dtype, values.shape) for name, values in problem.tables.items()}
    for role, columns in (("input", benchmark.inputs), ("output", problem.outputs)):
        slots |= {c.name: Slot(role, c.dtype(problem.precision), padded + c.shape_in(problem)) for c in columns}
    for c in benchmark.aggregates:
        slots[c.name] = Slot("aggregate", c.dtype(problem.precision), c.shape_for(problem, launch.count) or (1,))
    for mean in problem.means:
        slots[mean.buffer] = Slot("moments", real, (launch.tiles * math.prod(slots[mean.column].shape[1:]) * _MOMENTS,))
    declared = (*(column.name for column in benchmark.outputs), *(mean.buffer for mean in benchmark.means))
    slots |= {name: Slot("scratch", real, (1,)) for name in declared if name not in slots}
    for name, scratch in implementation.scratch(launch).items():
        if name in slots:
            raise InputError(f"{benchmark.name} has an array called {name}, so its scratch needs another name.")
        slots[name] = Slot("scratch", np.dtype(scratch.dtype or real), (max(scratch.length, 1),))
    return slots


class Workspace:
    """Buffers for up to `launch.count` items, each between two guards of so many bytes, and the stream for them."""

    def __init__(
        self, context: Context, stream: Stream, implementation: Implementation, launch: Launch, guard_bytes: int = 0
    ) -> None:
        self.stream = stream
        self._implementation, self._steps_per_span = implementation, context.steps_per_span
        self.slots = layout(implementation, launch)
        # Random, so that a kernel can't write what is there.
        self._guard = np.frombuffer(os.urandom(guard_bytes), np.uint8)
        self._buffers: dict[str, Buffer] = {}
        with contextlib.ExitStack() as on_failure:
            on_failure.callback(self.close)
            for name, slot in self.slots.items():
                self._buffers[name] = context.allocate(slot.dtype, slot.shape, guard_bytes)
            for _, buffer, offset in self._guards():
                stream.upload(buffer, self._guard, offset)
            self.set_tables(launch.problem)
            on_failure.pop_all()

    def close(self) -> None:
        while self._buffers:
            self._buffers.popitem()[1].close()

    def drop_scratch(self) -> None:
        for name in self.buffers("scratch"):
            self._buffers.pop(name).close()

    def set_tables(self, problem: Problem) -> None:
        for name, buffer in self.buffers("table").items():
            buffer.host[...] = problem.tables[name]
        self.upload("table")

    def _guards(self) -> Iterator[tuple[str, Buffer, int]]:
        for name, buffer in self._buffers.items() if len(self._guard) else ():
            yield f"before the start of {name}", buffer, -len(self._guard)
            yield f"past the end of {name}", buffer, self.slots[name].size_bytes

    def broken_guards(self) -> list[str]:
        """Where, just outside a buffer, a kernel has written."""
        found = {}
        for where, buffer, offset in self._guards():
            found[where] = np.empty_like(self._guard)
            self.stream.download(buffer, found[where], offset)
        self.stream.finish()
        return [where for where, guard in found.items() if not np.array_equal(guard, self._guard)]

    def buffers(self, *roles: str) -> dict[str, Buffer]:
        return {name: buffer for name, buffer in self._buffers.items() if self.slots[name].role in roles}

    def arrays(self, role: str, count: int | None = None) -> Columns:
        """The host's copies, of the first `count` items. They are valid only until the workspace closes."""
        return {name: buffer.host[:count] for name, buffer in self.buffers(role).items()}

    def aggregates(self, launch: Launch) -> Columns:
        arrays, problem = self.arrays("aggregate"), launch.problem
        return {
            c.name: arrays[c.name].reshape(c.shape_for(problem, launch.count)) for c in problem.benchmark.aggregates
        }

    def outputs(self, launch: Launch) -> Columns:
        """Without padding, and with the aggregates."""
        return {**self.arrays("output", launch.count), **self.aggregates(launch)}

    def borrow(self, columns: Columns) -> None:
        """These arrays become the host's copies of the buffers with their names."""
        for name, array in columns.items():
            self._buffers[name].host = array[: self.slots[name].shape[0]]  # type: ignore[misc]

    def upload(self, *roles: str) -> None:
        for buffer in self.buffers(*roles).values():
            self.stream.upload(buffer, buffer.host)
        self.stream.finish()

    def download(self, *roles: str) -> None:
        for buffer in self.buffers(*roles).values():
            self.stream.download(buffer, buffer.host)
        self.stream.finish()

    def poison(self) -> None:
        """Queue the spoiling of all that kernels write on the device."""
        for buffer in self.buffers(*WRITTEN, "scratch").values():
            self.stream.fill(buffer, POISON)

    def poison_host(self) -> None:
        for buffer in self.buffers(*WRITTEN).values():
            buffer.host.view(np.uint8).fill(POISON)

    def checksums(self, *roles: str) -> dict[str, int]:
        """Of the host's copies."""
        return {name: zlib.crc32(buffer.host.data) for name, buffer in self.buffers(*roles).items()}

    def calls(self, launch: Launch) -> list[Call]:
        calls = []
        for step in self._implementation.steps(launch):
            for each in step.arguments:
                if not (each in self._buffers if isinstance(each, str) else isinstance(each, np.generic)):
                    raise InputError(
                        f"The step {step.kernel} is given {each!r}, which is neither a NumPy scalar, such as "
                        f"np.uint32(1), nor one of these buffers: {', '.join(self._buffers)}."
                    )
            arguments = [self._buffers[each] if isinstance(each, str) else each for each in step.arguments]
            calls.append(Call(step.kernel, step.groups or launch.tiles, arguments))
        if not calls:
            raise InputError(f"An implementation of {launch.problem.benchmark.name} has no steps.")
        return calls

    def prepare(self, program: Program, calls: Sequence[Call]) -> list[Span]:
        each = self._steps_per_span
        return [self.stream.prepare(program, calls[first : first + each]) for first in range(0, len(calls), each)]
