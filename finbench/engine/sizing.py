"""Cutting a case into chunks that fit in memory, and whose kernels end before a display's watchdog would stop them."""

import contextlib
import dataclasses
from collections.abc import Callable, Iterator

from finbench.backends.program import Span, wall_time
from finbench.counts import ceil_div
from finbench.engine import memory
from finbench.engine.chunk import Chunk
from finbench.engine.executor import Executor
from finbench.isolation.serve import report_progress, still_working

# Windows resets a GPU after 2 s.
LONGEST_STEP_S = 0.5
# A CPU has no watchdog, and need only report its progress now and then.
LONGEST_CPU_STEP_S = 5.0


def _wall_seconds(span: Span) -> float:
    still_working()
    return wall_time(span)[0]


def _longest_step_s(executor: Executor, count: int) -> float:
    """The wall-clock seconds of the longest step in a trial launch of so many items, at the better of two tries."""
    with executor.load(0, count) as chunk:
        chunk.upload()
        steps, longest = chunk.each_step(), []
        report_progress("launching", 0)
        for _ in range(2):
            chunk.poison()
            longest.append(max(map(_wall_seconds, steps)))
    return min(longest)


@contextlib.contextmanager
def load_one_item(executor: Executor) -> Iterator[Chunk]:
    """The least chunk that there can be, uploaded."""
    if not executor.problem.benchmark.splittable:
        # Its steps may count on having all of the problem's items.
        executor = dataclasses.replace(executor, problem=dataclasses.replace(executor.problem, size=1))
    with executor.load(0, 1) as chunk:
        chunk.upload()
        yield chunk


def items_that_fit(executor: Executor, count: int) -> int:
    """The most of `count` items that memory allows in one chunk. Raises NoDeviceError if no launch can fit."""
    launch, guard_bytes = executor.launch_of(0, count), executor.checks.guard_bytes
    return memory.items_that_fit(executor.context, executor.implementation, launch, executor.sharing, guard_bytes)


def _fit_batches_to_watchdog(executor: Executor, count: int) -> None:
    """An integrated GPU may be far too slow for the batches that the host's memory allows, and drives a display."""
    whole = executor.launch_of(0, count)
    small = dataclasses.replace(whole, room_bytes=memory.SMALL_BATCH_BYTES)
    if memory.scratch_bytes(executor.implementation, small) >= memory.scratch_bytes(executor.implementation, whole):
        return

    def longest_step_s(room_bytes: int) -> float:
        executor.room_bytes = room_bytes
        return _longest_step_s(executor, count)

    executor.room_bytes = items_that_finish(whole.room_bytes, small.room_bytes, longest_step_s)


def most_items(executor: Executor, count: int) -> int:
    """The most of `count` items that one launch can take. Raises NoDeviceError if no launch can fit."""
    context, device, most = executor.context, executor.context.device, items_that_fit(executor, count)
    if not executor.problem.benchmark.splittable:
        if device.integrated:
            _fit_batches_to_watchdog(executor, count)
        return most
    if context.compiles_each_size or executor.implementation.has_one_size:
        # An array library's kernels are short, and each trial would be another compilation. One size allows no trial.
        return most
    # A tile for each compute unit takes no longer than one tile does.
    smallest = executor.program.tile * (context.threads or device.compute_units)
    allowed_s = LONGEST_CPU_STEP_S if device.type == "cpu" else LONGEST_STEP_S
    return items_that_finish(most, smallest, lambda items: _longest_step_s(executor, items), allowed_s)


def items_that_finish(
    most: int, smallest: int, longest_step: Callable[[int], float], allowed_s: float = LONGEST_STEP_S
) -> int:
    """The most items, up to `most`, for which every step ends in time. Trial launches grow from `smallest`.

    Time grows no faster than the number of items, so a trial never overruns, unless the first does. The same holds for
    the bytes of a batch.
    """
    count = smallest
    while count < most:
        headroom = allowed_s / max(longest_step(count), 1e-9)
        if count * headroom >= most:
            break
        if headroom < 2:
            return count
        count *= 8 if headroom >= 8 else 4 if headroom >= 4 else 2
    return most


def cut(size: int, most: int, tile: int) -> Iterator[tuple[int, int]]:
    """Each chunk's start and length. They are whole tiles, bar the last, and near equal, so the first is typical."""
    tiles = ceil_div(size, tile)
    length = ceil_div(tiles, ceil_div(tiles, ceil_div(most, tile))) * tile
    return ((start, min(length, size - start)) for start in range(0, size, length))


def even_parts(start: int, count: int, parts: int) -> list[tuple[int, int]]:
    """Each part's start and length. The lengths differ by one at most, and the longer come first."""
    length, longer = divmod(count, parts)
    return [(start + part * length + min(part, longer), length + (part < longer)) for part in range(parts)]
