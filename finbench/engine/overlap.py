"""A round trip in slices, so that one uploads while the one before computes and downloads."""

import dataclasses
import itertools
import math
from collections.abc import Callable

from finbench.backends.context import Context, Stream
from finbench.backends.program import Program
from finbench.counts import ceil_div
from finbench.engine.workspace import WRITTEN, Workspace
from finbench.spec import Launch, Problem

# A shorter copy spends a noticeable share of its time starting.
LEAST_COPY_BYTES = 4_000_000
# Each slice costs a start for each column. With this many, the last one's download, which nothing hides, is as small.
MOST_SLICES = 8


def most_slices(problem: Problem, count: int) -> int:
    """The slices that so many items are cut into on a GPU with room to spare, or 1 if nothing can overlap."""
    benchmark = problem.benchmark
    if benchmark.is_simulation or benchmark.aggregates or not benchmark.splittable:
        return 1
    columns = (*benchmark.inputs, *benchmark.outputs)
    widest = max(c.dtype(problem.precision).itemsize * math.prod(c.shape_in(problem)) for c in columns)
    return max(1, min(count * widest // LEAST_COPY_BYTES, MOST_SLICES))


def slice_count(context: Context, whole: Workspace, launch: Launch) -> int:
    """The launch's slices. It has 1 where there is nothing to overlap, or no room for the streams' own buffers."""
    slices = min(most_slices(launch.problem, launch.count), launch.tiles)
    if len(context.streams) < 2 or slices < 2:
        return 1
    needed = (1 + 2 * len(context.streams) / slices) * (whole.size_bytes + whole.implementation.temporary_bytes(launch))
    free = context.free_memory_bytes()
    fits = free is None or needed <= free
    return ceil_div(launch.tiles, ceil_div(launch.tiles, slices)) if fits else 1


class Slices:
    """A workspace for each stream, so that none waits for another, and OpenCL never sees two queues share a buffer."""

    def __init__(
        self, context: Context, launch: Launch, slices: int, allocate: Callable[[Stream, Launch], Workspace]
    ) -> None:
        self._items = ceil_div(launch.tiles, slices) * launch.tile
        one_slice = dataclasses.replace(launch, count=self._items)
        self.workspaces = [allocate(stream, one_slice) for stream in context.streams[:slices]]

    def bind(self, program: Program, whole: Workspace, launch: Launch) -> Callable[[bool], None]:
        """A round trip between the chunk's host arrays. Its argument says whether to poison each slice first."""
        slices = []
        for start, own in zip(range(0, launch.count, self._items), itertools.cycle(self.workspaces)):
            part = dataclasses.replace(launch, first=launch.first + start, count=min(self._items, launch.count - start))
            first_tile = start // launch.tile
            # Every buffer that is copied has the same length for each tile.
            hosts = {
                name: buffer.host.reshape(launch.tiles, -1)[first_tile : first_tile + part.tiles]
                for name, buffer in whole.buffers("input", *WRITTEN).items()
            }
            slices.append((own, own.bind(program, part), hosts))

        def trip(poisoned: bool) -> None:
            for own, work, hosts in slices:
                for name, buffer in own.buffers("input").items():
                    own.stream.upload(buffer, hosts[name])
                if poisoned:
                    own.poison()
                work.start()
                for name, buffer in own.buffers(*WRITTEN).items():
                    own.stream.download(buffer, hosts[name])
            for own in self.workspaces:
                own.stream.finish()

        return trip
