"""What a reader of a report or a comparison should know before trusting it."""

from collections.abc import Iterable, Iterator, Sequence

from finbench.records.comparison import Runs, grouped
from finbench.records.pooling import assumed_drift
from finbench.records.reading import Record
from finbench.reporting.text import first_few


def _progress(record: Record) -> str:
    planned = record.machine.get("planned_cases")
    return record.path.name + (f" ({len(record.cases):,} of {planned:,} cases)" if planned else "")


def record_caveats(records: Sequence[Record]) -> Iterator[str]:
    """A sentence for all the records that were cut short, and one for all the cases that ran on a busy machine."""
    records = list({record.path.resolve(): record for record in records}.values())
    if short := [_progress(record) for record in records if record.is_cut_short]:
        subject = f"{len(short):,} runs were" if short[1:] else "One run was"
        yield f"{subject} cut short, so cases may be missing: {first_few(short)}."
    timed = [case for record in records for case in record.cases if case.status == "passed"]
    if busy := [case.device_name for case in timed if case.details.get("busy")]:
        yield (
            f"The machine was busy with other work during {len(busy):,} of {len(timed):,} timed cases, "
            f"on {first_few(busy)}. Those times may be too long."
        )


def drifts_assumed(groups: Iterable[Runs]) -> str:
    """Such as `1% on H100 (a quiet discrete GPU), and 13% on Xeon (not a GPU)`. Each group is a case's runs."""
    devices = sorted({(*assumed_drift(runs), runs[0].device_name) for runs in groups})
    return ", and ".join(
        f"{share:.0%} on {first_few(f'{name} ({reason})' for _, reason, name in members)}"
        for share, members in grouped(devices, lambda device: device[0]).items()
    )
