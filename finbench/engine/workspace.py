"""The buffers of one launch, by name."""

import contextlib
import math
import os
import zlib
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from finbench.backends.context import Buffer, Context, Stream
from finbench.backends.program import Program, Work
from finbench.engine import estimates
from finbench.errors import InputError
from finbench.spec import Array, Columns, Implementation, Launch, Mean, Problem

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
    """Every buffer of a launch, by name. Columns are padded to whole tiles."""
    problem, benchmark = launch.problem, launch.problem.benchmark
    real, padded = np.dtype(problem.real), (launch.tiles * launch.tile,)
    slots = {name: Slot("table", values.dtype, values.shape) for name, values in problem.tables.items()}
    for role, columns in (("input", benchmark.inputs), ("output", problem.outputs)):
        slots |= {c.name: Slot(role, c.dtype(problem.precision), padded + c.shape_in(problem)) for c in columns}
    for c in benchmark.aggregates:
        slots[c.name] = Slot("aggregate", c.dtype(problem.precision), c.shape_for(problem, launch.count) or (1,))
    for mean in problem.means if implementation.stores_moments else ():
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
        self.stream, self.implementation = stream, implementation
        self.slots = layout(implementation, launch)
        self._evidence = {name: each.evidence for name, each in implementation.scratch(launch).items() if each.evidence}
        # Random, so that a kernel can't write what is there.
        self._guard = np.frombuffer(os.urandom(guard_bytes), np.uint8)
        self.by_name: dict[str, Buffer] = {}
        with contextlib.ExitStack() as on_failure:
            on_failure.callback(self.close)
            for name, slot in self.slots.items():
                self.by_name[name] = context.allocate(slot.dtype, slot.shape, guard_bytes)
            for _, buffer, offset in self._guards():
                stream.upload(buffer, self._guard, offset)
            self.set_tables(launch.problem)
            on_failure.pop_all()

    def close(self) -> None:
        while self.by_name:
            self.by_name.popitem()[1].close()

    def free_scratch(self) -> None:
        for name in self.buffers("scratch").keys() - self._evidence.keys():
            self.by_name.pop(name).close()

    @property
    def size_bytes(self) -> int:
        return sum(slot.size_bytes for slot in self.slots.values())

    def set_tables(self, problem: Problem) -> None:
        for name, buffer in self.buffers("table").items():
            buffer.host[...] = problem.tables[name]
        self.upload("table")

    def _guards(self) -> Iterator[tuple[str, Buffer, int]]:
        for name, buffer in self.by_name.items() if len(self._guard) else ():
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
        return {name: buffer for name, buffer in self.by_name.items() if self.slots[name].role in roles}

    def arrays(self, role: str, count: int | None = None) -> Columns:
        """The host's copies, of the first `count` items. They are valid only until the workspace closes."""
        return {name: buffer.host[:count] for name, buffer in self.buffers(role).items()}

    def _aggregates(self, launch: Launch) -> Columns:
        arrays, problem = self.arrays("aggregate"), launch.problem
        return {
            c.name: arrays[c.name].reshape(c.shape_for(problem, launch.count)) for c in problem.benchmark.aggregates
        }

    def outputs(self, launch: Launch) -> Columns:
        """Host copies of the outputs and aggregates, unpadded."""
        return {**self.arrays("output", launch.count), **self._aggregates(launch)}

    def download_evidence(self) -> Columns:
        """What the last launch left in its scratch for the benchmark's certificate."""
        found: dict[str, Array] = {}
        for name, read in self._evidence.items():
            buffer = self.by_name[name]
            self.stream.download(buffer, buffer.host)
            self.stream.finish()
            found |= read(buffer.host)
        return found

    def _moments(self, mean: Mean, launch: Launch) -> estimates.Moments:
        if not self.implementation.stores_moments:
            return estimates.from_values(self.by_name[mean.column].host[: launch.count])
        return estimates.from_tiles(self.by_name[mean.buffer].host.reshape(launch.tiles, -1, _MOMENTS))

    def reductions(self, launch: Launch) -> estimates.Reductions:
        """What a launch adds to the estimates, from the host's copies."""
        moments = {mean.column: self._moments(mean, launch) for mean in launch.problem.means}
        return estimates.Reductions(moments, {name: a.copy() for name, a in self._aggregates(launch).items()})

    def borrow(self, columns: Columns) -> None:
        """These arrays become the host's copies of the buffers with their names."""
        for name, array in columns.items():
            self.by_name[name].host = array[: self.slots[name].shape[0]]  # type: ignore[misc]

    def upload(self, *roles: str) -> None:
        for buffer in self.buffers(*roles).values():
            self.stream.upload(buffer, buffer.host)
        self.stream.finish()

    def download(self, *roles: str) -> None:
        for buffer in self.buffers(*roles).values():
            self.stream.download(buffer, buffer.host)
        self.stream.finish()

    def poison(self) -> None:
        """Queue the filling of the device's outputs and scratch with 0xFF."""
        for buffer in self.buffers(*WRITTEN, "scratch").values():
            self.stream.fill(buffer, POISON)

    def poison_host(self) -> None:
        for buffer in self.buffers(*WRITTEN).values():
            buffer.host.view(np.uint8).fill(POISON)

    def checksums(self, *roles: str) -> dict[str, int]:
        """A checksum of each host copy."""
        return {name: zlib.crc32(buffer.host.data) for name, buffer in self.buffers(*roles).items()}

    def bind(self, program: Program, launch: Launch) -> Work:
        return program.bind(launch, self.by_name, self.stream)
