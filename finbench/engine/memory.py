"""How many items, and how much scratch, fit a device's buffers, its memory and the host's.

A GPU's free memory is what its driver or array library reports, and otherwise its total. NVIDIA's GB10 and Jetson count
the file cache as used, so theirs is at least the host's available memory. The host's is within any control group's
limit and `ulimit`. MPI ranks divide what they share.
"""

import bisect
import dataclasses
from typing import NamedTuple

from finbench.backends.context import Context
from finbench.engine.workspace import layout
from finbench.errors import NoDeviceError
from finbench.hardware.host import available_memory_bytes
from finbench.spec import Implementation, Launch

# Kernels index a launch's items with 32 bits.
MOST_ITEMS = 2**30
# Past these sizes a larger chunk runs no faster.
MOST_BYTES_ON_CPU = 384 * 2**20
MOST_BYTES_ON_GPU = 8 * 2**30
# All the scratch that a CPU is offered for batches, and what an integrated GPU's trial launches start from.
SMALL_BATCH_BYTES = 2**30
_UNLIMITED_BYTES = 2**62


class Sharing(NamedTuple):
    """How many processes, this one among them, are taking the host's memory and the device's at the same time."""

    on_host: int = 1
    on_device: int = 1


UNSHARED = Sharing()


def room_for_scratch(context: Context, sharing: Sharing) -> int:
    """What an implementation that works in batches is told that it may take."""
    device, rooms = context.device, [_UNLIMITED_BYTES]
    if (free := context.free_memory_bytes()) is not None:
        rooms.append(int(0.7 * free / sharing.on_device))
    if device.type != "gpu" or device.integrated:
        # The rest is for the reference, the host's copies and the user's other programs.
        rooms.append(available_memory_bytes() // (3 * sharing.on_host))
    if device.type != "gpu":
        rooms.append(SMALL_BATCH_BYTES)
    return min(rooms)


def scratch_bytes(implementation: Implementation, launch: Launch) -> int:
    return sum(slot.size_bytes for slot in layout(implementation, launch).values() if slot.role == "scratch")


def scratch_share(implementation: Implementation, launch: Launch) -> float:
    """The launch's scratch, over what it would take with no limit on memory. Under 1, it works in batches."""
    unlimited = dataclasses.replace(launch, room_bytes=_UNLIMITED_BYTES, buffer_bytes=_UNLIMITED_BYTES)
    taken, wanted = (scratch_bytes(implementation, each) for each in (launch, unlimited))
    return taken / wanted if taken < wanted else 1.0


def items_that_fit(
    context: Context, implementation: Implementation, whole: Launch, sharing: Sharing = UNSHARED, guard_bytes: int = 0
) -> int:
    """The most of the launch's items that memory allows in a chunk: all of them, or some whole tiles."""
    device, benchmark = context.device, whole.problem.benchmark
    rooms = {
        "largest buffer": device.max_buffer_bytes,
        "free memory": context.free_memory_bytes(),
        "host's available memory": available_memory_bytes(),
    }

    def sizes(count: int) -> dict[str, float]:
        launch = dataclasses.replace(whole, count=count)
        slots, temporary = layout(implementation, launch).values(), implementation.temporary_bytes(launch)
        total = temporary + sum(slot.size_bytes for slot in slots)
        scratch = temporary + sum(slot.size_bytes for slot in slots if slot.role == "scratch")
        # The factors leave room for the driver and for other programs, and on the host for a second copy. A CPU's or
        # an integrated GPU's scratch is in the host's memory too.
        on_host = 3 * (total - scratch) + 1.25 * scratch * (device.type != "gpu" or device.integrated)
        on_host += benchmark.reference_bytes(whole.problem)
        return {
            "all": total,
            "largest buffer": max(slot.size_bytes for slot in slots) + 2 * guard_bytes,
            "free memory": 1.25 * total * sharing.on_device,
            "host's available memory": on_host * sharing.on_host,
        }

    def lack(needs: dict[str, float]) -> str | None:
        short = ((name, room) for name, room in rooms.items() if room is not None and needs[name] > room)
        return next(
            (f"needs {needs[n]:,.0f} bytes, and on {device.id} the {n} is {room:,}." for n, room in short), None
        )

    def is_too_many(count: int) -> bool:
        needs = sizes(count)
        most_bytes = MOST_BYTES_ON_GPU if device.type == "gpu" else MOST_BYTES_ON_CPU
        return count > MOST_ITEMS or needs["all"] > most_bytes or bool(lack(needs))

    if not benchmark.splittable or implementation.has_one_size:
        subject = f"{benchmark.name} can't be split, and one launch of {whole.count:,} {benchmark.items}"
        too_many = f"is over the limit of {MOST_ITEMS:,}." if whole.count > MOST_ITEMS else None
        if why := lack(sizes(whole.count)) or too_many:
            raise NoDeviceError(f"{subject} {why}")
        return whole.count
    if not is_too_many(whole.count):
        return whole.count
    if why := lack(sizes(whole.tile)):
        raise NoDeviceError(f"The smallest launch, {whole.tile:,} {benchmark.items}, {why}")
    counts = range(whole.tile, whole.count, whole.tile)
    return whole.tile * max(1, bisect.bisect_left(counts, True, key=is_too_many))
