"""Each rank's own plan: the same cases, on its own device, over its own range of the items."""

import dataclasses
import os
from collections.abc import Sequence
from dataclasses import dataclass

from finbench.backends.source import text_hash
from finbench.engine.memory import Sharing
from finbench.engine.sizing import even_parts
from finbench.errors import InputError, NoDeviceError
from finbench.hardware.device import Device
from finbench.hardware.host import usable_cores
from finbench.jobs.case import Case
from finbench.jobs.mpi import placement
from finbench.jobs.mpi.world import World, name_ranks
from finbench.jobs.planning.plan import Plan, cases_for, make_plan, refuse_if_none_can_run
from finbench.jobs.planning.request import Request
from finbench.records.comparison import grouped
from finbench.version import VERSION


@dataclass(frozen=True)
class Placement:
    """Where a rank works, for one of the run's devices."""

    # Nodes are numbered from 0, since records hold no host name.
    node: int
    local_rank: int
    device: Device
    threads: int | None
    # "device" or "cores", if another rank has them too.
    shares: str | None


def _plan_alone(request: Request) -> Plan:
    try:
        return make_plan(request)
    except NoDeviceError as error:
        if "OCL_ICD_FILENAMES" in os.environ and "OMPI_COMM_WORLD_RANK" in os.environ:
            advice = (
                "If it is there without mpirun, set HWLOC_COMPONENTS=-opencl: Open MPI can cut OCL_ICD_FILENAMES short."
            )
            raise NoDeviceError(f"{error}\n{advice}") from error
        raise


def _work(plan: Plan, request: Request, scaling: str) -> list[object]:
    """All that the ranks must agree on."""
    problems = (case.problem for case in plan.cases)
    settings = (scaling, request.measuring, request.output is None, request.build_options, request.options.portable)
    names = [case.implementation_name for case in plan.cases]
    return [
        VERSION,
        settings,
        [text_hash(kernel.text) for kernel in request.kernel_files.usable],
        names,
        *((p.benchmark.name, p.precision, p.size, dict(p.params), p.seed) for p in problems),
    ]


def _check_alike(kinds: Sequence[list[tuple[str, str]]], workloads: Sequence[object]) -> None:
    if odd := [rank for rank, kind in enumerate(kinds) if kind != kinds[0]]:
        theirs, first = (" and ".join(f"a {type} through {name}" for name, type in kinds[rank]) for rank in (odd[0], 0))
        raise NoDeviceError(
            f"Rank {odd[0]} would use {theirs}, and rank 0 {first}. There is no fallback: name a --platform and a "
            "--backend that every node has."
        )
    if odd := [rank for rank, cases in enumerate(workloads) if cases != workloads[0]]:
        raise InputError(f"On {name_ranks(odd)}, the arguments, a file or finbench's version differ from rank 0's.")


def _own_case(case: Case, world: World, scaling: str, threads: int | None, on_device: int) -> Case:
    problem = case.problem
    size = problem.size * (world.size if scaling == "weak" else 1)
    items, most = problem.benchmark.items, problem.benchmark.most_size
    if not world.size <= size <= most:
        raise InputError(f"{world.size} ranks need from {world.size} to {most:,} {items} in all, not {size:,}.")
    item_range, share = even_parts(0, size, world.size)[world.rank], problem.share
    if not problem.benchmark.splittable and world.size <= problem.benchmark.most_ranks(problem.params):
        item_range, share = (0, size), (world.rank, world.size)
    return dataclasses.replace(
        case,
        problem=dataclasses.replace(problem, size=size, share=share),
        threads=threads,
        item_range=item_range,
        sharing=Sharing(len(world.neighbours), on_device),
    )


def _warnings(placements: Sequence[Sequence[Placement]]) -> list[str]:
    """Warn of ranks that share hardware or differ in it. `placements` has every rank's place, for each device."""
    warnings = []
    for row in placements:
        for what, ranks in grouped(range(len(row)), lambda rank: row[rank].shares).items():  # noqa: B023
            if what:
                warnings.append(
                    f"{name_ranks(ranks).capitalize()} share {'cores' if what == 'cores' else 'a device'}, so the "
                    "times show contention, not scaling. Kernels that take turns hide it: read the wall time."
                )
        if len(names := dict.fromkeys(place.device.name for place in row)) > 1:
            warnings.append(f"The ranks' devices differ ({', '.join(names)}), and the slowest sets the time.")
    return list(dict.fromkeys(warnings))


def plan_for_rank(request: Request, world: World, scaling: str) -> tuple[Plan, dict[str, Sequence[Placement]]]:
    """This rank's plan; and for the id of each of its devices, every rank's place."""
    asked = world.agree(lambda: request.threads)
    alone = world.agree(lambda: _plan_alone(request))
    kinds = world.exchange([(device.backend, device.type) for device in alone.chosen])
    _check_alike(kinds, world.exchange(_work(alone, request, scaling)))

    local_rank, everyone = (
        world.neighbours.index(world.rank),
        world.exchange((placement.own_cores(), world.neighbours[0])),
    )
    node = sorted({first for _, first in everyone}).index(world.neighbours[0])
    allowed = [everyone[rank][0] for rank in world.neighbours]
    share = placement.share_cores(allowed, usable_cores(), asked)[local_rank]
    placement.pin(share.cores)

    chosen, placements, on_device = [], {}, {}
    for best in alone.chosen:
        selector = next(s for s in (*request.selectors, *request.optional_selectors) if s.matches(best))
        device = placement.device_for(local_rank, best, selector, alone.found)
        cards = world.exchange((node, placement.identity(device)))
        on_device[device.id] = cards.count(cards[world.rank])
        if device.type == "cpu":
            place = Placement(node, local_rank, device, share.threads, "cores" if share.is_shared else None)
        else:
            place = Placement(node, local_rank, device, None, "device" if on_device[device.id] > 1 else None)
        chosen.append(device)
        placements[device.id] = world.exchange(place)

    threads = share.threads if any(device.type == "cpu" for device in chosen) else asked
    cases = cases_for(dataclasses.replace(request, thread_counts=[threads]), chosen)
    cases = world.agree(lambda: [_own_case(case, world, scaling, threads, on_device[case.device.id]) for case in cases])
    if request.output and cases[0].problem.share[1] > 1:
        raise InputError("Each rank has only its own scenarios' columns, so --output needs a run on one rank.")
    world.agree(lambda: refuse_if_none_can_run(cases))
    warnings = [
        *dict.fromkeys(w for each in world.exchange(alone.warnings) for w in each),
        *_warnings(list(placements.values())),
    ]
    return dataclasses.replace(alone, cases=cases, chosen=chosen, warnings=warnings), dict(placements)
