"""A run's results as a table for each benchmark."""

import itertools
import math
from collections.abc import Iterable, Iterator, Sequence

from finbench.counts import format_count
from finbench.records.comparison import grouped
from finbench.records.info import EstimateInfo
from finbench.records.pooling import assumed_drift
from finbench.records.result import (
    DEPARTURES,
    CaseResult,
    assignments,
    is_batched_on_gpu,
    settings_beyond,
    shared_settings,
    work_per_kwh,
)
from finbench.records.statistics import TARGET_NOISE
from finbench.records.traits import launch_shape_of
from finbench.reporting.series import device_label, is_variant, ranks_of
from finbench.reporting.text import aligned, digits_for, margin, seconds, with_prefix, wrapped

_NUMERIC_COLUMNS = (2, 4, 6, 7, 8, 9)
_LEADING_ESTIMATES = 6
# An error of more tolerances than this is a mistake, and no approximation.
_MOST_INEXACT = 1e5


def _row(case: CaseResult) -> list[str]:
    timing = ["-", "", "-", "-"]
    if case.kernel_median_s and case.throughput and case.end_to_end_s and case.noise is not None:
        noise = margin(case.kernel_ci_low_s or 0, case.kernel_median_s, case.kernel_ci_high_s or 0)
        noise += "*" if case.info.noisy else ""
        digits = digits_for(case.kernel_median_s, (case.kernel_ci_low_s or 0, case.kernel_ci_high_s or 0))
        trip_digits = digits_for(case.end_to_end_s, case.info.end_to_end_interval_s or (0, 0))
        rate = with_prefix(case.throughput, digits=digits)
        timing = [seconds(case.kernel_median_s, digits), noise, rate, seconds(case.end_to_end_s, trip_digits)]
    checked = "-"
    if case.info.own_draws and case.is_timed:
        checked = "stat."
    elif case.checked:
        share = 100 * case.checked / case.size
        checked = "all" if case.checked == case.size else f"{min(share, 99):.2g}%" if share >= 0.01 else "<0.01%"
    return [device_label(case), case.precision, format_count(case.size), case.status, *timing, checked]


def _figures(estimate: EstimateInfo) -> str:
    """An estimate as text, with as many digits as its standard error supports."""
    value, error = estimate.value, estimate.standard_error
    if error and math.isfinite(error) and (digits := max(1 - math.floor(math.log10(error)), 0)) < 13:
        return f"{value:.{digits}f}, standard error {error:.{digits}f}"
    return f"{value:.7g}" + ("" if error is None else f", standard error {error:.2g}")


def _estimates(cases: Sequence[CaseResult], width: int) -> Iterator[str]:
    """The estimates, once for each size since devices share their items, and again for code with its own draws."""

    def source_of(case: CaseResult) -> str:
        own = f" on {device_label(case)} {case.precision}" if case.info.own_draws else ""
        return f"from {format_count(case.size)} {case.info.items}{own}"

    exact = (case for case in cases if case.status != "inexact" or len(cases) == 1)
    answered = {source_of(case): case for case in exact if case.info.estimates or case.info.no_estimate}
    for source, case in answered.items():
        if not case.info.estimates:
            yield from wrapped(f"No estimate {source}. {case.info.no_estimate}", width, hang="  ")
            continue
        estimates = list(case.info.estimates.items())
        if len(estimates) == 1:
            yield f"Estimate {source}: {_figures(estimates[0][1])}"
            continue
        more = len(estimates) - _LEADING_ESTIMATES
        yield f"Estimates {source}" + (f", with {more} more in the record:" if more > 0 else ":")
        rows = [(name, _figures(estimate)) for name, estimate in estimates[:_LEADING_ESTIMATES]]
        yield from (f"  {line}" for line in aligned(rows, 120))


def _sustained(case: CaseResult, which: str) -> Iterator[str]:
    if case.sustained_s and case.kernel_median_s and (run := case.info.sustained):
        change = f"{case.sustained_s / case.kernel_median_s - 1:+.1%} on the kernel time"
        yield f"Sustained on {which} for {run.seconds:g} s: {seconds(case.sustained_s)}, {change}"
        if run.throttled:
            yield f"  clocks were throttled: {', '.join(run.throttled)}"
        if run.drift is None:
            yield "  too few launches to tell whether it has settled"
        elif abs(run.drift) > 2 * assumed_drift([case])[0]:
            yield f"  not settled: the time moved by {run.drift:+.1%} in the second half"
    if case.energy_j_per_item and (energy := case.info.energy):
        load = f"at {energy.power_w:.0f} W, {energy.busy_share:.0%} busy"
        yield f"Energy on {which}: {with_prefix(case.energy_j_per_item, 'J')} an item, {load}"
        yield f"  {with_prefix(work_per_kwh(case))} {case.info.work_unit} for each kWh"


def _latency(case: CaseResult, which: str) -> Iterator[str]:
    if case.info.no_latency:
        yield f"No latency on {which}. {case.info.no_latency}"
    if requests := case.info.requests:
        found = {"median": case.latency_p50_s, "99%": case.latency_p99_s, "99.9%": case.latency_p999_s}
        figures = (f"{name} {seconds(value) if value else 'needs more requests'}" for name, value in found.items())
        yield f"Latency on {which}: {', '.join(figures)}"
        empty = f"; an empty one takes {seconds(requests.empty_s)}" if requests.empty_s else ""
        yield f"  {requests.count:,} requests, {requests.route}{empty}"


def _remarks(cases: Sequence[CaseResult]) -> Iterator[str]:
    for case in cases:
        which = f"{device_label(case)} {case.precision} {format_count(case.size)}"
        yield from _sustained(case, which)
        yield from _latency(case, which)
        if case.wall_s and (times := [rank.kernel_median_s or 0 for rank in case.info.per_rank or ()]):
            yield (
                f"Ranks on {which}: own medians {seconds(min(times))} to {seconds(max(times))}, "
                f"wall {seconds(case.wall_s)}{', sharing' if case.info.shared else ''}"
            )
        if case.info.tolerance_factor > 1 and case.is_timed and case.rms_error is not None:
            errors = f"RMS {case.rms_error:.2g}, mean {case.mean_error:.2g}, largest {case.max_abs_error:.2g}"
            yield f"Error on {which}: {errors} ({case.error_ratio:.2g} tolerances)"
        if case.info.audit and case.info.audit.in_doubt:
            yield f"Timed on new inputs on {which}: its time on the usual ones could not be had again"
        if case.info.own_grid and case.status == "passed":
            yield f"On its own grid on {which}: checked to within a grid's error"
        if case.info.certified:
            yield f"Certified on {which}: {case.info.certified}"
        if is_batched_on_gpu(case):
            yield f"In batches on {which}: it had {case.scratch_share:.0%} of the scratch that it can use"
        if case.info.tuned:
            yield f"Tuned launch shape on {which}: {launch_shape_of(case)}"
        if case.info.throttled:
            yield f"Clocks were throttled on {which}: {', '.join(case.info.throttled)}"


def _table(name: str, cases: Sequence[CaseResult], width: int) -> Iterator[str]:
    shared = shared_settings(cases)
    edited = " (edited kernel)" if all(case.kernel_source == "file" for case in cases) else ""
    ranks = f" ({ranks_of(cases[0])})" if cases[0].scaling else ""
    yield from wrapped(f"{name}{edited}{ranks}  {' '.join(assignments(shared))}", width, hang="  ")
    rate = f"{cases[0].info.work_unit}/s"
    header = ["device", "prec", "size", "status", "kernel", "noise", rate, "end-to-end", "checked"]
    rows = [header, *map(_row, cases)]
    if any(case.share_of_limit for case in cases):
        shares = ["of copy", *(f"{case.share_of_limit:.0%}" if case.share_of_limit else "-" for case in cases)]
        rows = [[*row[:7], share, *row[7:]] for row, share in zip(rows, shares, strict=True)]
    lines = iter(aligned(rows, width, _NUMERIC_COLUMNS))
    yield next(lines)
    for _, members in itertools.groupby(cases, key=lambda case: case.params):
        group = list(members)
        if varying := settings_beyond(group[0], shared):
            yield from wrapped(f"with {' '.join(varying)}:", width, hang="  ")
        yield from itertools.islice(lines, len(group))
        yield from _estimates(group, width)
        yield from _remarks(group)


def result_lines(cases: Sequence[CaseResult], width: int) -> Iterator[str]:
    # A case's repeats stand together.
    repeats = grouped(
        (case for case in cases if not case.info.refused),
        lambda case: (case.benchmark, case.params, device_label(case), case.precision, case.size),
    )
    for name, group in grouped(itertools.chain(*repeats.values()), lambda case: case.benchmark).items():
        yield ""
        yield from _table(name, group, width)
    if any(case.info.swept_threads for case in cases):
        yield from ("", "×N after a device is its number of threads.")
    if any(case.info.own_draws and case.status == "passed" for case in cases):
        yield from ("", f"stat.: {DEPARTURES['own_draws']}")
    unmeasured = [(case.device_id, case.info.no_energy) for case in cases if case.info.no_energy]
    for device, why in dict.fromkeys(unmeasured):
        yield from ("", *wrapped(f"No energy on {device}. {why}", width))
    if any(case.info.noisy for case in cases):
        yield from ("", f"* Noisy: the median's 95% interval is wider than ±{TARGET_NOISE:.0%}.")
    for device in dict.fromkeys(case.device_id for case in cases if case.info.timer == "wall clock"):
        note = f"{device} was timed by the wall clock, launch delay included, because its own clock disagreed with it."
        yield from ("", *wrapped(note, width))


def reason_lines(cases: Sequence[CaseResult], statuses: Iterable[str], width: int) -> Iterator[str]:
    """Why cases didn't pass, with each reason given once."""
    for status in statuses:
        by_reason = grouped((case for case in cases if case.status == status), lambda case: case.reason or "")
        for reason, (case, *others) in by_reason.items():
            shared = shared_settings([other for other in cases if other.benchmark == case.benchmark])
            which = " ".join([case.benchmark, case.precision, format_count(case.size), *settings_beyond(case, shared)])
            more = f", and {len(others)} more" if others else ""
            yield ""
            which = str(case.kernel_file) if case.info.refused else f"{which} on {device_label(case)}"
            yield from wrapped(f"{status}: {which}{more}", width, hang="  ")
            yield from wrapped(reason, width, indent="  ")
            if (
                status == "failed"
                and is_variant(case)
                and case.info.tolerance_factor < (ratio := case.error_ratio or 0) < _MOST_INEXACT
            ):
                advice = f"To time it anyway, as inexact, give --tolerance {10 ** math.ceil(math.log10(2 * ratio)):g}."
                yield from wrapped(f"Its error is {ratio:.3g} times the tolerance. {advice}", width, indent="  ")
