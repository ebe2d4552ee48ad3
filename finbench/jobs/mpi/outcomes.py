"""One outcome for a case, from every rank's."""

import statistics
from collections.abc import Mapping, Sequence

from msgspec import structs

from finbench.engine.sizing import even_parts
from finbench.errors import FinbenchError, NoDeviceError
from finbench.jobs.case import Outcome
from finbench.jobs.mpi.plan import Placement
from finbench.jobs.mpi.world import name_ranks
from finbench.records.info import CaseInfo, RankInfo
from finbench.spec import Problem

_SLOWEST = ("compile_s", "upload_s", "download_s", "end_to_end_s", "wall_s")
_WORST = ("max_abs_error", "error_ratio")


def _placed_ranks(placements: Sequence[Placement], problem: Problem) -> list[RankInfo]:
    """Each rank's device and range of items."""
    ranks = len(placements)
    ranges = [(0, problem.size)] * ranks if problem.share[1] > 1 else even_parts(0, problem.size, ranks)
    return [
        RankInfo(
            rank=rank,
            node=place.node,
            local_rank=place.local_rank,
            device_id=place.device.id,
            device_name=place.device.name,
            driver=place.device.driver,
            pci_address=place.device.pci_address,
            threads=place.threads,
            shares=place.shares,
            first_item=first,
            items=count,
        )
        for rank, (place, (first, count)) in enumerate(zip(placements, ranges, strict=True))
    ]


def _with_results(rank: RankInfo, outcome: Outcome) -> RankInfo:
    info = outcome.info
    return structs.replace(
        rank,
        **{name: outcome.columns[name] for name in ("checked", "features", *_WORST, *_SLOWEST)},
        launch_shape=info.launch_shape,
        native_functions=info.native_functions,
        tuned=info.tuned,
        timer=info.timer,
        throttled=info.throttled,
        clocks_mhz=info.clocks_mhz,
        kernel_median_s=statistics.median(outcome.samples_s),
        samples_s=outcome.samples_s,
    )


def _with_ranks(info: CaseInfo, ranks: Sequence[RankInfo]) -> CaseInfo:
    return structs.replace(info, per_rank=tuple(ranks), shared=any(rank.shares for rank in ranks))


def _why_no_energy(infos: Sequence[CaseInfo], placements: Sequence[Placement]) -> str | None:
    """Why the job has no energy figure. None if it has one, or none was asked for."""
    if causes := [info.no_energy for info in infos if info.no_energy]:
        return causes[0]
    meters = [(place.node, info.energy.meter) for place, info in zip(placements, infos, strict=True) if info.energy]
    if len(set(meters)) < len(meters):
        return "Ranks share a GPU's board or a node's CPUs, whose energy each would count."
    return None


def all_timed(outcomes: Sequence[Outcome], placements: Sequence[Placement], problem: Problem) -> Outcome:
    """The job's outcome, in which each time is the slowest rank's. Every rank already has the whole job's estimate."""
    infos = [outcome.info for outcome in outcomes]
    columns = dict(outcomes[0].columns)
    columns |= {name: max(outcome.columns[name] for outcome in outcomes) for name in (*_SLOWEST, *_WORST)}
    columns["checked"] = min(sum(outcome.columns["checked"] for outcome in outcomes), problem.size)
    if all(outcome.columns["rms_error"] is not None for outcome in outcomes):
        weights = [outcome.columns["checked"] for outcome in outcomes]
        columns["mean_error"] = statistics.fmean([outcome.columns["mean_error"] for outcome in outcomes], weights)
        columns["rms_error"] = (
            statistics.fmean([outcome.columns["rms_error"] ** 2 for outcome in outcomes], weights) ** 0.5
        )
    columns["scratch_share"] = min(outcome.columns["scratch_share"] for outcome in outcomes)
    if all(each.sustained for each in infos):
        columns["sustained_s"] = max(outcome.columns["sustained_s"] for outcome in outcomes)
    slowest = [outcome.columns["end_to_end_s"] for outcome in outcomes].index(columns["end_to_end_s"])
    info = structs.replace(
        infos[0],
        end_to_end_samples_s=infos[slowest].end_to_end_samples_s,
        throttled=tuple(sorted({reason for each in infos for reason in each.throttled})),
        busy=any(each.busy for each in infos),
        other_load=max(each.other_load for each in infos),
    )
    if why := _why_no_energy(infos, placements):
        columns["energy_j_per_item"] = None
        info = structs.replace(info, energy=None, no_energy=why)
    elif info.energy:
        joules = (outcome.columns["energy_j_per_item"] for outcome in outcomes)
        columns["energy_j_per_item"] = statistics.fmean(joules) * problem.share[1]
    samples = tuple(map(max, zip(*(outcome.samples_s for outcome in outcomes), strict=True)))
    ranks = list(map(_with_results, _placed_ranks(placements, problem), outcomes))
    least_exact = max(outcomes, key=lambda outcome: outcome.columns["error_ratio"])
    return Outcome(least_exact.status, least_exact.reason, columns, samples, _with_ranks(info, ranks))


def not_passed(
    causes: Mapping[int, Outcome | FinbenchError], placements: Sequence[Placement], problem: Problem
) -> Outcome:
    """The job's outcome, from the ranks that didn't pass. A wrong answer outranks an error, and an error a skip."""
    outcomes = {
        rank: Outcome("skipped" if isinstance(cause, NoDeviceError) else "error", str(cause))
        if isinstance(cause, FinbenchError)
        else cause
        for rank, cause in causes.items()
    }
    rank = min(outcomes, key=lambda rank: (("failed", "error", "skipped").index(outcomes[rank].status), rank))
    worst, others = outcomes[rank], sorted(outcomes.keys() - {rank})
    where = f"On rank {rank} ({placements[rank].device.id} of node {placements[rank].node}): "
    elsewhere = f"\nIt didn't pass on {name_ranks(others)} either." if others else ""
    return Outcome(
        worst.status,
        f"{where}{worst.reason}{elsewhere}",
        worst.columns,
        info=_with_ranks(worst.info, _placed_ranks(placements, problem)),
        private_reason=worst.private_reason and f"{where}{worst.private_reason}{elsewhere}",
    )
