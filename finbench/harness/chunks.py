"""Cutting a case into chunks that fit the device's buffers and memory, the host's memory, and a display's watchdog."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from finbench.backends.base import Backend
from finbench.benchmarks.base import Problem
from finbench.errors import NoDeviceError
from finbench.hardware.host import available_memory_bytes

# Kernels index a launch's items with 32 bits.
MOST_ITEMS = 2**30
# Past these sizes a larger chunk runs no faster.
MOST_BYTES_ON_CPU = 384 * 2**20
MOST_BYTES_ON_GPU = 8 * 2**30
# Windows resets a GPU after 2 s.
LONGEST_LAUNCH_S = 0.5
# A CPU has no watchdog, and need only report its progress now and then.
LONGEST_CPU_LAUNCH_S = 5.0


class Crowd(NamedTuple):
    """How many processes, this one among them, are taking the host's memory and the device's at the same time."""

    on_host: int = 1
    on_device: int = 1


NO_CROWD = Crowd()


def _scratch_bytes(problem: Problem) -> int:
    return problem.benchmark.scratch_per_item(problem.params) * problem.real().itemsize


def item_bytes(problem: Problem) -> int:
    """The device memory that an item takes."""
    return problem.benchmark.bytes_per_item(problem.precision) + _scratch_bytes(problem)


def items_that_fit(problem: Problem, backend: Backend, tile: int, crowd: Crowd = NO_CROWD) -> int:
    """The most items, in whole tiles, that memory allows in a chunk."""
    device, benchmark = backend.device, problem.benchmark
    each = item_bytes(problem)
    widest = max(column.dtype(problem.precision).itemsize for column in benchmark.inputs + benchmark.outputs)
    # Each limit's bytes, and the bytes of it that an item takes. The factors leave room for the driver and for other
    # programs, and on the host for a second copy, which a CPU or an integrated GPU keeps there.
    limits = {
        "largest buffer": (device.max_buffer_bytes, max(widest, _scratch_bytes(problem))),
        "free memory": (backend.free_memory_bytes(), 1.25 * each * crowd.on_device),
        "host's available memory": (available_memory_bytes(), 3 * each * crowd.on_host),
    }
    most = min(MOST_ITEMS, (MOST_BYTES_ON_GPU if device.type == "gpu" else MOST_BYTES_ON_CPU) // each)
    most = max(most, tile)
    for name, (room, need) in limits.items():
        if room is None:
            continue
        if room < need * tile:
            raise NoDeviceError(
                f"The smallest launch, {tile:,} {benchmark.items}, needs {need * tile:,.0f} bytes, "
                f"and on {device.id} the {name} is {room:,}."
            )
        most = min(most, int(room / need))
    return most // tile * tile


def items_that_finish(
    most: int, smallest: int, time_launch: Callable[[int], float], longest_s: float = LONGEST_LAUNCH_S
) -> int:
    """The most items, up to `most`, that one launch finishes in time. Trial launches grow from `smallest`.

    Time grows no faster than the number of items, so a trial never overruns, unless the first does.
    """
    count = smallest
    while count < most:
        headroom = longest_s / max(time_launch(count), 1e-9)
        if count * headroom >= most:
            break
        if headroom < 2:
            return count
        count *= 8 if headroom >= 8 else 4 if headroom >= 4 else 2
    return most


def cut(size: int, most: int, tile: int) -> Iterator[tuple[int, int]]:
    """Each chunk's start and length. They are whole tiles, bar the last, and near equal, so the first is typical."""
    tiles = -(-size // tile)
    chunks = -(-tiles // -(-most // tile))
    length = -(-tiles // chunks) * tile
    return ((start, min(length, size - start)) for start in range(0, size, length))


def even_parts(start: int, count: int, parts: int) -> list[tuple[int, int]]:
    """Each part's start and length. The lengths differ by one at most, and the longer come first."""
    length, longer = divmod(count, parts)
    return [(start + part * length + min(part, longer), length + (part < longer)) for part in range(parts)]
