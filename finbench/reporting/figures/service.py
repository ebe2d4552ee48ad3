"""Figures of a device in service: one request at a time, and under a sustained load."""

import math
from collections.abc import Callable, Iterator, Sequence

from finbench.counts import format_count
from finbench.records.comparison import grouped
from finbench.records.info import Moment
from finbench.reporting.drawing import canvas, fold_text, log_axis
from finbench.reporting.figures.styles import Drawn, SeriesStyles, few_series, in_seconds, rounded
from finbench.reporting.latency import crossovers, latency_of
from finbench.reporting.study import Point


def latency(title: str, points: Sequence[Point], styles: SeriesStyles) -> Iterator[Drawn]:
    shown, note = few_series([point for point in points if latency_of(point)], lambda point: point.case.size)
    if len({point.case.size for point in shown}) < 2:
        return
    figure, axes = canvas(title, 2.3)
    heights = []
    for line in grouped(shown, lambda point: (point.series, point.case.precision)).values():
        line.sort(key=lambda point: point.case.size)
        sizes, style = [point.case.size for point in line], styles.of(line[0], shown)
        medians = [latency_of(point) or 0 for point in line]
        tails = [latency_of(point, "latency_p99_s") or median for point, median in zip(line, medians, strict=True)]
        axes.plot(sizes, medians, **style)
        axes.fill_between(sizes, medians, tails, color=style["color"], alpha=0.15, linewidth=0)
        heights += [*medians, *tails]
    found = list(crossovers(shown))
    for size in (each.size for each in found if 0 < each.size < math.inf):
        axes.axvline(size, color="0.5", linestyle=":", zorder=1)
    items = fold_text(f"{shown[0].case.info.items} in a request", 50, 1)
    log_axis(axes.xaxis, items, (point.case.size for point in shown), rounded)
    log_axis(axes.yaxis, "latency", heights, in_seconds)
    styles.legend(figure, shown, lines=True)
    caption = "The median time of a request, from the host's inputs to its results, shaded up to the 99th percentile."
    yield Drawn(figure, " ".join([caption, *(each.sentence for each in found)]) + note)


def _trace(point: Point) -> tuple[Sequence[Moment], float]:
    """The latest sustained run's trace, and that run's kernel time."""
    run = max((run for run in point.runs if run.info.sustained), key=lambda run: run.timestamp)
    return run.info.sustained.trace if run.info.sustained else (), run.kernel_median_s or 1


def sustained(title: str, points: Sequence[Point], styles: SeriesStyles) -> Iterator[Drawn]:
    traced = [point for point in points if any(run.info.sustained and run.info.sustained.trace for run in point.runs)]
    if not traced:
        return
    size = max(point.case.size for point in traced)
    shown, note = few_series([point for point in traced if point.case.size == size])
    every: dict[str, Callable[[Moment, float], float | None]] = {
        "time over\nkernel time": lambda moment, kernel_s: moment.launch_s / kernel_s,
        "power, W": lambda moment, _: moment.power_w,
        "core, MHz": lambda moment, _: moment.clocks_mhz.get("core"),
    }
    moments = [moment for point in shown for moment in _trace(point)[0]]
    panels = {label: read for label, read in every.items() if any(read(moment, 1) for moment in moments)}
    figure, whole = canvas(f"{title}, size {format_count(size)}", 1.2 + 0.9 * len(panels))
    whole.remove()
    for axes, (label, read) in zip(
        figure.subplots(len(panels), sharex=True, squeeze=False)[:, 0], panels.items(), strict=True
    ):
        for point in shown:
            trace, kernel_s = _trace(point)
            known = [(each.end_s, value, each.throttled) for each in trace if (value := read(each, kernel_s))]
            style = styles.of(point, shown) | {"markersize": 3.5, "linewidth": 1}
            marked = [n for n, (*_, throttled) in enumerate(known) if throttled]
            axes.plot([each[0] for each in known], [each[1] for each in known], markevery=marked, **style)
        axes.set(ylabel=label, xlabel="seconds", xlim=(0, max(moment.end_s for moment in moments)))
        axes.grid(True)
        axes.label_outer()
    styles.legend(figure, shown, lines=True)
    reasons = ", ".join(sorted({reason for moment in moments for reason in moment.throttled}))
    throttling = f"Markers show where the clocks were throttled: {reasons}." if reasons else "No throttling was read."
    yield Drawn(figure, f"Launches back to back. {throttling}{note}")
