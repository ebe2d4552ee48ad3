"""Which device and cores each rank takes."""

import contextlib
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import psutil

from finbench.hardware.device import Device
from finbench.hardware.selection import Selector, ranked


def own_cores() -> frozenset[int]:
    return frozenset(os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else range(os.cpu_count() or 1))


def pin(cores: frozenset[int]) -> None:
    """The children that this thread starts from now on inherit these."""
    if hasattr(os, "sched_setaffinity"):
        with contextlib.suppress(OSError):
            os.sched_setaffinity(0, cores)


def _take_back_cores() -> None:
    """Unasked, Open MPI 4 binds each of one or two ranks to a single core. A binding that the user chose is kept."""
    chosen = any(
        name.startswith(
            ("OMPI_MCA_hwloc_base", "OMPI_MCA_rmaps_base_map", "OMPI_MCA_rmaps_rank", "OMPI_MCA_orte_rankfile")
        )
        for name in os.environ
    )
    if "OMPI_MCA_orte_bound_at_launch" in os.environ and not chosen and hasattr(os, "sched_setaffinity"):
        with contextlib.suppress(psutil.Error, OSError):
            launcher = (p for p in psutil.Process().parents() if p.name() in ("mpirun", "mpiexec", "orterun", "orted"))
            pin(next((frozenset(os.sched_getaffinity(parent.pid)) for parent in launcher), own_cores()))


@contextlib.contextmanager
def free_to_pin() -> Iterator[None]:
    """Afterwards this thread is bound as it was before."""
    before = own_cores()
    _take_back_cores()
    try:
        yield
    finally:
        pin(before)


@dataclass(frozen=True)
class CoreShare:
    cores: frozenset[int]
    threads: int
    is_shared: bool


def share_cores(allowed: Sequence[frozenset[int]], usable: int, threads: int | None) -> list[CoreShare]:
    """For each of a node's ranks, from the cores that each may use. `usable` is the most that one may keep busy.

    Ranks that may use the same cores get equal runs of them, since the slowest rank sets the time.
    """
    shares = []
    for position, mine in enumerate(allowed):
        alike = [other for other, cores in enumerate(allowed) if cores == mine]
        each = min(len(mine), usable) // len(alike)
        fits = each >= (threads or 1)
        first = alike.index(position) * (len(mine) // len(alike))
        cores = frozenset(sorted(mine)[first : first + len(mine) // len(alike)]) if fits else mine
        shares.append(CoreShare(cores, threads or max(each, 1), not fits))
    return [
        CoreShare(s.cores, s.threads, s.is_shared or any(s.cores & other.cores for other in shares if other is not s))
        for s in shares
    ]


def device_for(local_rank: int, best: Device, selector: Selector, found: Sequence[Device]) -> Device:
    """One of the matches that are of the best one's kind, so that no GPU counts once for each of its runtimes."""

    def kind(device: Device) -> tuple[object, ...]:
        return device.backend, device.platform, device.type, device.integrated

    alike = [device for device in ranked(found) if selector.matches(device) and kind(device) == kind(best)]
    # A driver that is registered twice lists each of its devices twice.
    alike = [device for device in alike if device.id.split(":")[:-1] == best.id.split(":")[:-1]]
    return alike[local_rank % len(alike)] if best.type != "cpu" else best


def identity(device: Device) -> str:
    """The same for two ranks of a node only if they mean one card. Slurm may show each rank its own as number 0."""
    visible = (
        os.environ.get(name, "") for name in ("CUDA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES", "ZE_AFFINITY_MASK")
    )
    return device.pci_address or " ".join([device.id, *visible])
