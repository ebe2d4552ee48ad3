"""One outcome for a case, from every rank's."""

import statistics
from collections.abc import Mapping, Sequence
from typing import Any

from finbench.engine.chunks import even_parts
from finbench.errors import FinbenchError, NoDeviceError
from finbench.jobs.case import Outcome
from finbench.jobs.mpi.plan import Placement
from finbench.jobs.mpi.world import name_ranks
from finbench.spec import Problem

_SLOWEST = ("compile_s", "upload_s", "download_s", "end_to_end_s", "wall_s")
_WORST = ("max_abs_error", "error_ratio")
_OWN_DETAILS = ("launch_shape", "native_functions", "tuned", "timer", "throttled", "clocks_mhz")


def _places(placements: Sequence[Placement], problem: Problem) -> list[dict[str, Any]]:
    ranks = len(placements)
    spans = [(0, problem.size)] * ranks if problem.share[1] > 1 else even_parts(0, problem.size, ranks)
    return [
        {
            "rank": rank,
            "node": place.node,
            "local_rank": place.local_rank,
            "device_id": place.device.id,
            "device_name": place.device.name,
            "driver": place.device.driver,
            "pci_address": place.device.pci_address,
            "threads": place.threads,
            "shares": place.shares,
            "first_item": first,
            "items": count,
        }
        for rank, (place, (first, count)) in enumerate(zip(placements, spans, strict=True))
    ]


def _details(placements: Sequence[Placement], per_rank: list[dict[str, Any]]) -> dict[str, Any]:
    return {"per_rank": per_rank, "shared": any(place.shares for place in placements)}


def _why_no_energy(outcomes: Sequence[Outcome], placements: Sequence[Placement]) -> str | None:
    """None if it was measured soundly, or wasn't asked for."""
    if causes := [str(outcome.details["no_energy"]) for outcome in outcomes if "no_energy" in outcome.details]:
        return causes[0]
    pairs = zip(placements, outcomes, strict=True)
    meters = [(place.node, each.details["energy"]["meter"]) for place, each in pairs if "energy" in each.details]
    if len(set(meters)) < len(meters):
        return "Ranks share a GPU's board or a node's CPUs, whose energy each would count."
    return None


def all_passed(outcomes: Sequence[Outcome], placements: Sequence[Placement], problem: Problem) -> Outcome:
    """Each time is the slowest rank's. The estimate is already the whole job's on every rank."""
    per_rank = _places(placements, problem)
    for entry, outcome in zip(per_rank, outcomes, strict=True):
        entry |= {name: outcome.columns[name] for name in ("checked", "features", *_WORST, *_SLOWEST)}
        entry |= {name: outcome.details.get(name) for name in _OWN_DETAILS}
        entry |= {"kernel_median_s": statistics.median(outcome.samples_s), "samples_s": outcome.samples_s}
    columns = {**outcomes[0].columns, **{name: max(entry[name] for entry in per_rank) for name in (*_SLOWEST, *_WORST)}}
    columns["checked"] = min(sum(entry["checked"] for entry in per_rank), problem.size)
    columns["scratch_share"] = min(outcome.columns["scratch_share"] for outcome in outcomes)
    throttled = sorted({reason for entry in per_rank for reason in entry["throttled"]})
    load = {name: max(outcome.details[name] for outcome in outcomes) for name in ("busy", "other_load")}
    details = {**outcomes[0].details, "throttled": throttled, **load, **_details(placements, per_rank)}
    if why := _why_no_energy(outcomes, placements):
        columns["energy_j_per_item"] = None
        details = {name: value for name, value in details.items() if name != "energy"} | {"no_energy": why}
    elif "energy" in details:
        joules = (outcome.columns["energy_j_per_item"] for outcome in outcomes)
        columns["energy_j_per_item"] = statistics.fmean(joules) * problem.share[1]
    samples = tuple(map(max, zip(*(outcome.samples_s for outcome in outcomes), strict=True)))
    return Outcome("passed", outcomes[0].reason, columns, samples, details)


def not_passed(
    causes: Mapping[int, Outcome | FinbenchError], placements: Sequence[Placement], problem: Problem
) -> Outcome:
    """From the ranks that didn't pass. A wrong answer comes before an error, and that before a skip."""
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
        details={**worst.details, **_details(placements, _places(placements, problem))},
        private_reason=worst.private_reason and f"{where}{worst.private_reason}{elsewhere}",
    )
