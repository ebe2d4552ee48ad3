"""What a reader of a report or a comparison should know before trusting it."""

from collections.abc import Iterable, Iterator, Sequence
from statistics import median

from finbench.records.comparison import Comparison, Runs, grouped
from finbench.records.pooling import SERVICE_METRICS, assumed_drift, have_metric
from finbench.records.privacy import base_name
from finbench.records.reading import Record
from finbench.records.result import downloaded_paths, is_batched_on_gpu
from finbench.records.traits import build_options_of
from finbench.reporting.text import first_few

# A boost clock wanders by less than this share.
_CLOCK_CHANGE = 0.02


def _progress(record: Record) -> str:
    planned = record.machine.planned_cases
    return base_name(record.path.name) + (f" ({record.finished:,} of {planned:,} cases)" if planned else "")


def record_caveats(records: Sequence[Record]) -> Iterator[str]:
    """A sentence each for the runs that were cut short, and for the busy, the throttled and the batched cases."""
    records = list({record.path.resolve(): record for record in records}.values())
    if short := [_progress(record) for record in records if record.is_cut_short]:
        subject = f"{len(short):,} runs were" if short[1:] else "One run was"
        yield f"{subject} cut short, so cases may be missing: {first_few(short)}."
    timed = [case for record in records for case in record.cases if case.status == "passed"]
    if busy := [case.device_name for case in timed if case.info.busy]:
        yield (
            f"The machine was busy with other work during {len(busy):,} of {len(timed):,} timed cases, "
            f"on {first_few(busy)}. Those times may be too long."
        )
    if throttled := [case for case in timed if case.info.throttled]:
        causes = " and ".join(sorted({cause for case in throttled for cause in case.info.throttled}))
        yield (
            f"Clocks were throttled ({causes}) during {len(throttled):,} of {len(timed):,} timed cases, "
            f"on {first_few(case.device_name for case in throttled)}. Those kernel times may be too long."
        )
    sustained = [(case.device_name, case.info.sustained.throttled) for case in timed if case.info.sustained]
    if held := [name for name, reasons in sustained if reasons]:
        causes = " and ".join(sorted({reason for _, reasons in sustained for reason in reasons}))
        yield (
            f"Under a sustained load, clocks were throttled ({causes}) in {len(held):,} of {len(sustained):,} cases, "
            f"on {first_few(held)}. The sustained times include that."
        )
    if batched := [f"{case.benchmark} on {case.device_name}" for case in timed if is_batched_on_gpu(case)]:
        yield (
            f"Scratch was limited in {len(batched):,} of {len(timed):,} timed cases, which ran in batches: "
            f"{first_few(batched)}. Their times depend on how much memory was free."
        )


def _clock_changes(comparison: Comparison) -> Iterator[str]:
    """A sentence for each clock that changed on a GPU that both sides ran on."""
    same_card = (pair for pair in comparison.pairs if pair.old[0].device_name == pair.new[0].device_name)
    for name, pairs in grouped(same_card, lambda pair: pair.old[0].device_name).items():
        for clock in ("core", "memory"):
            old, new = (
                [mhz for runs in side for run in runs if (mhz := run.info.clocks_mhz.get(clock))]
                for side in ([pair.old for pair in pairs], [pair.new for pair in pairs])
            )
            if old and new and abs(median(new) / median(old) - 1) > _CLOCK_CHANGE:
                yield f"The {clock} clock of {name} was {median(old):,.0f} MHz in OLD, and {median(new):,.0f} in NEW."


def _option_changes(comparison: Comparison) -> Iterator[str]:
    def options(runs: Runs) -> str:
        given = [run for run in runs if run.info.compiler_settings is not None]
        return " and ".join(sorted({build_options_of(run) or "no build options" for run in given}))

    for old, new in dict.fromkeys((options(pair.old), options(pair.new)) for pair in comparison.pairs):
        if old and new and old != new:
            yield f"Kernels were compiled with {old} in OLD, and with {new} in NEW."


def _uncompared(comparison: Comparison) -> Iterator[str]:
    """A sentence for each further measurement that both sides made, and that wasn't asked for."""
    compared = {pair.metric for pair in comparison.pairs}
    for metric in SERVICE_METRICS:
        if metric not in compared and any(
            have_metric(pair.old, metric) and have_metric(pair.new, metric) for pair in comparison.pairs
        ):
            yield f"Both sides also have {metric} times, which `--metric {metric}` compares."


def comparison_caveats(comparison: Comparison, old: Sequence[Record], new: Sequence[Record]) -> Iterator[str]:
    """The caveats of a comparison. One that both sides have appears once, and any other names its side."""
    before, after = list(record_caveats(old)), list(record_caveats(new))
    for side, own, others in (("OLD", before, after), ("NEW", after, before)):
        yield from (f"In {side}: {sentence}" for sentence in own if sentence not in others)
    yield from (f"On each side: {sentence}" for sentence in before if sentence in after)
    yield from _clock_changes(comparison)
    yield from _option_changes(comparison)
    yield from _uncompared(comparison)
    trips = (pair for pair in comparison.pairs if pair.metric == "end-to-end" and pair.ratio)
    if unlike := [
        pair.old[0].benchmark for pair in trips if downloaded_paths(pair.old[0]) != downloaded_paths(pair.new[0])
    ]:
        yield f"Only one side's end-to-end times include every path's outputs, for {first_few(unlike)}."


def drifts_assumed(groups: Iterable[Runs]) -> str:
    """The drift assumed for groups of runs, as in `1% on H100 (a quiet discrete GPU), and 13% on Xeon (not a GPU)`."""
    devices = sorted({(*assumed_drift(runs), runs[0].device_name) for runs in groups})
    return ", and ".join(
        f"{share:.0%} on {first_few(f'{name} ({reason})' for _, reason, name in members)}"
        for share, members in grouped(devices, lambda device: device[0]).items()
    )
