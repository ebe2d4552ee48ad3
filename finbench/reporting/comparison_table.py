"""A comparison, as text."""

from collections import Counter
from collections.abc import Iterator

from finbench.counts import format_count
from finbench.records.comparison import Comparison, Pair, Runs, grouped, passed
from finbench.records.pooling import ENOUGH_RUNS, kernel_time
from finbench.reporting.caveats import drifts_assumed
from finbench.reporting.text import aligned, seconds, wrapped


def _time(runs: Runs) -> str:
    failures = [run.status for run in runs if run.status != "passed"]
    if len(failures) == len(runs):
        return failures[0]
    return seconds(kernel_time(passed(runs)).value) + ("+" + failures[0] if failures else "")


def _ranks(runs: Runs) -> str:
    return f", {runs[0].ranks} ranks" if runs[0].ranks > 1 else ""


def _devices(pair: Pair) -> str:
    return " -> ".join(
        dict.fromkeys(f"{side[0].device_id} {side[0].implementation}".rstrip() for side in (pair.old, pair.new))
    ) + _ranks(pair.old)


def _row(pair: Pair) -> list[str]:
    ratio = ["-", ""]
    if pair.ratio:
        ratio = [
            f"{pair.ratio:#.3g}".rstrip("."),
            "-".join(f"{end:#.3g}".rstrip(".") for end in pair.interval),
        ]
    case = pair.old[0]
    return [
        _devices(pair),
        case.precision,
        format_count(case.size),
        _time(pair.old),
        _time(pair.new),
        *ratio,
        pair.verdict,
    ]


def _name(runs: Runs) -> str:
    case = runs[0]
    return f"{case.benchmark} {case.precision} {format_count(case.size)} on {case.device_id}{_ranks(runs)}"


def comparison_lines(comparison: Comparison, width: int) -> Iterator[str]:
    pairs = comparison.pairs
    for (benchmark, params), group in grouped(pairs, lambda pair: (pair.old[0].benchmark, pair.old[0].params)).items():
        yield from wrapped(f"{benchmark}  {params.replace(';', ' ')}", width, hang="  ")
        header = ["device", "prec", "size", "old", "new", "new/old", "95% interval", "verdict"]
        yield from aligned([header, *map(_row, group)], width, (2, 3, 4, 5))
        notes = [f"{_devices(pair)}, {note}" for pair in group for note in pair.differences()]
        for note in dict.fromkeys(notes):
            yield from wrapped(f"Also differs on {note}", width, hang="  ")
        yield ""
    for pair in pairs:
        if pair.verdict == "broken":
            reason = next(run.reason for run in pair.new if run.status != "passed") or ""
            yield from wrapped(f"No longer passes: {_name(pair.new)}. {reason.partition(chr(10))[0]}", width, hang="  ")
    for side, cases in (("OLD", comparison.only_old), ("NEW", comparison.only_new)):
        for runs in cases:
            yield f"Only in {side}: {_name(runs)}"
    counts = Counter(pair.verdict for pair in pairs)
    counts += Counter({"only in OLD": len(comparison.only_old), "only in NEW": len(comparison.only_new)})
    yield ", ".join(f"{count} {verdict}" for verdict, count in counts.items()) + "."
    sides = (passed(side) for pair in pairs if pair.ratio for side in (pair.old, pair.new))
    if few := [runs for runs in sides if len(runs) < ENOUGH_RUNS]:
        note = f"With under {ENOUGH_RUNS} runs a side, drift between runs is assumed: {drifts_assumed(few)}."
        yield from wrapped(f"{note} `run --repeat 5` measures it.", width)
