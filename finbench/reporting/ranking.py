"""The ranking that ends a run of several kernel files."""

from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

from finbench.records.comparison import Runs, grouped, workload_key
from finbench.records.pooling import kernel_time
from finbench.records.result import CaseResult
from finbench.reporting.scores import Rating, rating_of
from finbench.reporting.series import natural_key
from finbench.reporting.text import aligned, counted, digits_for, seconds, with_margin, wrapped

# From the best to the worst. A file has the worst status of its cases.
_STATUSES = ("passed", "inexact", "failed", "error", "skipped")


class _Entry(NamedTuple):
    name: str
    runs: Runs
    status: str
    # Geometric means over the file's cases, if all of them were timed.
    time: Rating | None
    speed_up: Rating | None
    # Whether its runs or the built-in kernel's met other work, which can lengthen a time by any amount.
    is_busy: bool = False
    has_other_shape: bool = False


def _case_of(case: CaseResult) -> Hashable:
    return workload_key(case), case.device_id, case.threads, case.implementation


def _entry(name: str, runs: Runs, built_in: dict[Hashable, list[CaseResult]]) -> _Entry:
    status = max((run.status for run in runs), key=_STATUSES.index)
    if not all(run.is_timed for run in runs):
        return _Entry(name, runs, status, None, None)
    cases = grouped(runs, _case_of)
    time = rating_of(kernel_time(own, allow_for_drift=False) for own in cases.values())
    if runs[0].kernel_source != "file" or not cases.keys() <= built_in.keys():
        return _Entry(name, runs, status, time, None)
    speed_up = rating_of(kernel_time(built_in[key]) / kernel_time(own) for key, own in cases.items())
    both = [*runs, *(run for key in cases for run in built_in[key])]
    has_other_shape = any(own[0].info.launch_shape != built_in[key][0].info.launch_shape for key, own in cases.items())
    return _Entry(name, runs, status, time, speed_up, any(run.info.busy for run in both), has_other_shape)


def _place(entry: _Entry) -> tuple[object, ...]:
    speed_up = entry.speed_up.value if entry.speed_up else 1
    return _STATUSES.index(entry.status), -speed_up, entry.time.value if entry.time else 0, natural_key(entry.name)


def _speed_up_cell(entry: _Entry) -> str:
    if not (speed_up := entry.speed_up):
        return "-"
    return f"{speed_up.value:.2g}, busy" if entry.is_busy else with_margin(speed_up.value, speed_up.interval)


def _cells(entry: _Entry) -> list[str]:
    case, time = entry.runs[0], entry.time
    ratios = [run.error_ratio for run in entry.runs if run.error_ratio is not None]
    return [
        entry.name + ("†" if entry.has_other_shape else ""),
        "" if case.info.refused else f"{case.backend} {case.precision}",
        entry.status,
        seconds(time.value, digits_for(time.value, time.interval)) if time else "-",
        _speed_up_cell(entry),
        f"{float(f'{max(ratios):.2g}'):,g}" if ratios else "-",
        f"{sum(run.status == 'passed' for run in entry.runs)} of {len(entry.runs)}",
    ]


def ranking_lines(cases: Sequence[CaseResult], width: int) -> Iterator[str]:
    own = [case for case in cases if case.kernel_source in ("builtin", "plugin")]
    built_in = grouped((case for case in own if case.status == "passed"), _case_of)
    files = [
        _entry(name or "", runs, built_in)
        for name, runs in grouped((c for c in cases if c.kernel_file), lambda c: c.kernel_file).items()
    ]
    if not files:
        return
    others = [
        _entry("(built-in)", runs, built_in)
        for runs in grouped(own, lambda case: (case.backend, case.precision)).values()
    ]
    rows = [
        ["file", "for", "status", "kernel", "speed-up", "error", "passed"],
        *map(_cells, sorted([*files, *others], key=_place)),
    ]
    has_many = any(entry.runs[1:] for entry in files)
    yield from ("", *aligned([row if has_many else row[:-1] for row in rows], width, (3, 4, 5, 6)), "")
    good = [entry for entry in files if entry.status == "passed"]
    faster = sum(entry.speed_up.interval[0] > 1 for entry in good if entry.speed_up and not entry.is_busy)
    tried = sum(entry.status != "skipped" for entry in files)
    text = (
        f"{len(good):,} of {counted(tried, 'file')} passed ({len(good) / max(tried, 1):.0%}), and {faster:,} of "
        "those clearly beat the built-in kernel. Speed-ups are over that, with 95% intervals. The error is the "
        "largest, as a multiple of the tolerance."
    )
    if any(entry.has_other_shape for entry in files):
        yield from wrapped(
            "† Its launch shape isn't the built-in kernel's, which `finbench source --device` writes.", width
        )
    yield from wrapped(text, width)
