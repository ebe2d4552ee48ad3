"""Which device and cores each rank takes."""

import contextlib
import os
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import psutil

from finbench.hardware.device import Device
from finbench.hardware.visibility import visibility_settings
from finbench.selection.selector import Selector, ranked

# mpirun's options that choose a binding. The file that --app names may hold any of them.
_BINDING_OPTION = re.compile(
    r"--?(bind-?to(-core|-socket)?|map-?by|cpu-(set|list)|cpus-per-(proc|rank)|rankfile|rf|by(core|slot|node)"
    r"|npersocket|ppr|app)(=.*)?"
)
# The MCA parameters that do, as a variable's name or as the word after --mca or --prtemca.
_BINDING_PARAMETER = re.compile(
    r"((OMPI|PRTE|PMIX)_MCA_)?"
    r"(hwloc_(base|default)_|rmaps_(base|default)_map|rmaps_rank|(orte|prte)_rankfile|bindto$|mapby$)"
)


def own_cores() -> frozenset[int]:
    return frozenset(os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else range(os.cpu_count() or 1))


def pin(cores: frozenset[int]) -> None:
    """Bind this thread to these cores, and with it the children that it starts from now on."""
    if hasattr(os, "sched_setaffinity"):
        with contextlib.suppress(OSError):
            os.sched_setaffinity(0, cores)


@dataclass(frozen=True)
class Mpirun:
    """The Open MPI process that started a rank."""

    cores: frozenset[int]
    # Open MPI 5's `prted`, which starts the ranks of other nodes, isn't given mpirun's options.
    knows_the_options: bool
    binding_was_chosen: bool


def _find_launcher() -> Mpirun | None:
    """Open MPI 4 turns its options into the rank's variables. Version 5 shows them only in `prterun`'s own process."""
    is_version_4 = "OMPI_MCA_orte_bound_at_launch" in os.environ
    names = ("mpirun", "mpiexec", "orterun", "orted") if is_version_4 else ("prterun", "prted")
    if hasattr(os, "sched_getaffinity"):
        with contextlib.suppress(psutil.Error, OSError):
            for parent in psutil.Process().parents():
                if parent.name() in names:
                    words = [*os.environ] if is_version_4 else [*os.environ, *parent.environ(), *parent.cmdline()]
                    chosen = any(_BINDING_OPTION.fullmatch(word) or _BINDING_PARAMETER.match(word) for word in words)
                    return Mpirun(frozenset(os.sched_getaffinity(parent.pid)), parent.name() != "prted", chosen)
    return None


@contextlib.contextmanager
def free_to_pin(exchange: Callable[[Mpirun | None], list[Mpirun | None]]) -> Iterator[None]:
    """Undo the binding that Open MPI makes unasked, which can be to a single core. One that the user chose is kept.

    `exchange` gives every rank's value. Afterwards this thread is bound as it was before.
    """
    before, own = own_cores(), _find_launcher()
    launchers = [launcher for launcher in exchange(own) if launcher]
    was_chosen = any(launcher.binding_was_chosen for launcher in launchers)
    if own and not was_chosen and any(launcher.knows_the_options for launcher in launchers):
        pin(own.cores)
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
    """A rank's device, among the matches of the best one's kind, so that no GPU counts once for each runtime."""

    def kind(device: Device) -> tuple[object, ...]:
        return device.backend, device.platform, device.type, device.integrated

    alike = [device for device in ranked(found) if selector.matches(device) and kind(device) == kind(best)]
    # A driver that is registered twice lists each of its devices twice.
    alike = [device for device in alike if device.id.split(":")[:-1] == best.id.split(":")[:-1]]
    return alike[local_rank % len(alike)] if best.type != "cpu" else best


def identity(device: Device) -> str:
    """A key that two ranks of a node share only if they mean one card. Slurm may show each rank its own as number 0."""
    address = device.pci_address or ""
    # With its domain, as in 0000:01:00.0, an address is one card's. Several cards can be at 01:00.0.
    if address.count(":") == 2:
        return address
    return repr((address, device.id, visibility_settings(device, os.environ)))
