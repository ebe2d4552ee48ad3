"""A comparison, as text."""

from collections import Counter
from collections.abc import Iterator, Sequence

from finbench.counts import format_count
from finbench.records.comparison import Comparison, Overall, Pair, Runs, counting, grouped, seconds_of
from finbench.records.pooling import DEVICE_METRICS, ENOUGH_RUNS, OTHER_DRIFT
from finbench.records.result import assignments
from finbench.reporting.caveats import drifts_assumed
from finbench.reporting.series import case_title, device_label
from finbench.reporting.text import aligned, counted, digits_for, first_few, seconds, significant, wrapped

HEADER = ("device", "prec", "size", "old", "new", "new/old", "95% interval", "verdict")
# From this factor on, a ratio is given in words.
_LARGE = 2
# Each case has its own of these, so where many differ they are counted.
_OF_EACH_CASE = ("kernel", "inputs", "launch shape")


def _time(runs: Runs, metric: str) -> str:
    failures, time = [run.status for run in runs if run.status != "passed"], seconds_of(runs, metric)
    return "+".join([*([seconds(time)] if time else []), *failures[:1]]) or "-"


def _ranks(runs: Runs) -> str:
    return f", {runs[0].ranks} ranks" if runs[0].ranks > 1 else ""


def _devices(pair: Pair) -> str:
    return " -> ".join(dict.fromkeys(map(device_label, (pair.old[0], pair.new[0])))) + _ranks(pair.old)


def _ratio(ratio: float, interval: tuple[float, float]) -> tuple[str, str]:
    if 1 / _LARGE < ratio < _LARGE:
        return significant(ratio), "-".join(map(significant, interval))
    factor, *ends = (value if ratio > 1 else 1 / value for value in (ratio, *interval))
    digits = digits_for(ratio, interval)
    words = f"{significant(factor, digits)}× {'slower' if ratio > 1 else 'faster'}"
    return words, "-".join(significant(end, digits) for end in sorted(ends)) + "×"


def cells(pair: Pair) -> list[str]:
    case, times = pair.old[0], (_time(side, pair.metric) for side in (pair.old, pair.new))
    ratio = _ratio(pair.ratio, pair.interval) if pair.ratio else ("-", "")
    if pair.ratio and pair.is_busy:
        # No interval covers what other work on the machine can do to a time.
        ratio = significant(pair.ratio), "none: busy"
    return [_devices(pair), case.precision, format_count(case.size), *times, *ratio, pair.verdict]


def tables(comparison: Comparison) -> dict[str, list[Pair]]:
    """The pairs, by their table's title. A title names its metric unless only kernel times are compared."""
    is_plain = all(pair.metric == "kernel" for pair in comparison.pairs)

    def title(pair: Pair) -> str:
        metric = "" if is_plain else f", {pair.metric} time"
        return f"{pair.old[0].benchmark}{metric}  {' '.join(assignments(pair.old[0].settings))}"

    return grouped(comparison.pairs, title)


def _name(runs: Runs) -> str:
    return f"{case_title(runs[0])} on {device_label(runs[0])}{_ranks(runs)}"


def differences(pairs: Sequence[Pair]) -> Iterator[str]:
    """What else could explain a ratio: a sentence for each pair of devices."""
    for devices, own in grouped({id(pair.old): pair for pair in pairs}.values(), _devices).items():
        found = grouped((note for pair in own for note in pair.differences()), lambda note: note.partition(":")[0])
        parts = [
            f"{name}, in {len(same)} of {len(own)} cases"
            if name in _OF_EACH_CASE and len(set(same)) > 1
            else first_few(same)
            for name, same in found.items()
        ]
        if parts:
            yield f"Also differs on {devices}, {'; '.join(parts)}."


def _overall(metric: str, overall: Overall) -> str:
    (low, high), ratio = overall.interval, overall.ratio
    subject = f"Overall {metric} time, over {counted(overall.cases, 'case')}"
    if overall.busy:
        return f"{subject}: {ratio:,.3f} of the old, but unclear, since a machine was busy."
    words, interval = _ratio(ratio, overall.interval)
    if 1 / _LARGE < ratio < _LARGE:
        direction = "slower" if low > 1 else "faster" if high < 1 else ""
        change = f"{max(ratio, 1 / ratio) - 1:.1%} {direction}" if direction else "no clear change"
        words, interval = f"{ratio:.3f} of the old, {change}", f"{low:.3f}-{high:.3f}"
    return f"{subject}: {words} (95% interval {interval})."


def conclusion(comparison: Comparison) -> Iterator[str]:
    counts = Counter(pair.verdict for pair in comparison.pairs)
    counts += Counter({"only in OLD": len(comparison.only_old), "only in NEW": len(comparison.only_new)})
    yield ", ".join(f"{count} {verdict}" for verdict, count in counts.items()) + "."
    yield from (_overall(metric, overall) for metric, overall in comparison.overall.items())
    if asked := [f"{count} {reason}" for reason, count in comparison.failures.items() if reason in comparison.fail_on]:
        yield f"Fails by --fail-on: {', '.join(asked)}."


def notes(comparison: Comparison) -> Iterator[str]:
    """Sentences on what the tables don't show: broken and unmatched cases, other differences, and assumed drift."""
    cases = {id(pair.old): pair for pair in comparison.pairs}.values()
    for pair in cases:
        if pair.verdict == "broken":
            reason = next(run.reason for run in pair.new if run.status != "passed") or ""
            yield f"No longer passes: {_name(pair.new)}. {reason.partition(chr(10))[0]}"
        if pair.has_moved and "missing" in comparison.fail_on:
            yield f"Missing from its device: {_name(pair.old)}, which NEW ran on {device_label(pair.new[0])}"
    for side, alone in (("OLD", comparison.only_old), ("NEW", comparison.only_new)):
        for runs in alone:
            statuses = sorted({run.status for run in runs} - {"passed"})
            yield f"Only in {side}: {_name(runs)}" + (f" ({', '.join(statuses)})" if statuses else "")
    yield from differences(comparison.pairs)
    timed = [(pair.metric, counting(side)) for pair in comparison.pairs if pair.ratio for side in (pair.old, pair.new)]
    if few := [(metric, runs) for metric, runs in timed if len(runs) < ENOUGH_RUNS]:
        assumed = [drifts_assumed(runs for metric, runs in few if metric in DEVICE_METRICS)]
        assumed += [f"{OTHER_DRIFT:.0%} in {metric} times" for metric in dict(few) if metric not in DEVICE_METRICS]
        note = (
            f"With under {ENOUGH_RUNS} runs a side, drift between runs is assumed: {'; '.join(filter(None, assumed))}."
        )
        yield f"{note} `run --repeat 5` measures it."


def comparison_lines(comparison: Comparison, width: int) -> Iterator[str]:
    for title, pairs in tables(comparison).items():
        yield from wrapped(title, width, hang="  ")
        yield from (*aligned([HEADER, *map(cells, pairs)], width, (2, 3, 4, 5)), "")
    if lines := [line for sentence in notes(comparison) for line in wrapped(sentence, width, hang="  ")]:
        yield from (*lines, "")
    for sentence in conclusion(comparison):
        yield from wrapped(sentence, width, hang="  ")
