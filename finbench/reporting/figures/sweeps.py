"""Figures of a time or a rate against whatever was swept: the size, a parameter, threads or ranks."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from finbench.counts import format_count
from finbench.records.comparison import grouped
from finbench.records.pooling import Measured
from finbench.records.result import settings_beyond
from finbench.reporting.drawing import add_legend, canvas, fold_text, log_axis
from finbench.reporting.figures.styles import (
    LARGEST_DRAWN,
    MOST_SERIES,
    Drawn,
    SeriesStyles,
    bars,
    few_series,
    has_curve,
    in_seconds,
    rounded,
    shown_of,
)
from finbench.reporting.scaling import SCALING_MEANING, lines_of
from finbench.reporting.series import short_names
from finbench.reporting.study import Point

_IDEAL: dict[str, Any] = {"color": "0.5", "linestyle": ":"}
_SHARED: dict[str, Any] = {"marker": "o", "markersize": 9, "markerfacecolor": "none", "color": "0.3", "linestyle": ""}


def _draw_lines(
    axes: Axes,
    points: Sequence[Point],
    styles: SeriesStyles,
    x_of: Callable[[Point], float],
    y_of: Callable[[Point], Measured],
) -> None:
    for line in grouped(points, lambda point: (point.series, point.case.precision)).values():
        line.sort(key=x_of)
        heights = list(map(y_of, line))
        own = styles.of(line[0], points)
        axes.errorbar(list(map(x_of, line)), [each.value for each in heights], bars(heights), elinewidth=0.8, **own)


def _time_axis(axes: Axes, points: Sequence[Point]) -> None:
    log_axis(axes.yaxis, "kernel time", (point.time.value for point in points), in_seconds)


def throughput(title: str, points: Sequence[Point], styles: SeriesStyles) -> Iterator[Drawn]:
    shown, note = few_series([point for point in points if not point.rows[0].is_aside], lambda point: point.case.size)
    if not has_curve(shown, lambda point: point.case.size):
        return
    figure, axes = canvas(title, 2.3)
    _draw_lines(axes, shown, styles, lambda point: point.case.size, lambda point: point.throughput)
    unit = fold_text(shown[0].case.throughput_unit or "", 36)
    log_axis(axes.xaxis, "size", (point.case.size for point in shown), rounded)
    log_axis(axes.yaxis, unit, (point.throughput.value for point in shown), rounded)
    styles.legend(figure, shown, lines=True)
    yield Drawn(
        figure, f"Throughput of the kernel alone against size, with 95% intervals.{note}", None if note else shown
    )


def _number(text: str) -> float:
    try:
        return float(text) if abs(float(text)) < LARGEST_DRAWN else math.nan
    except ValueError:
        return math.nan


def _parameter_axis(axes: Axes, name: str, values: Sequence[float]) -> None:
    if 1 / LARGEST_DRAWN < 4 * min(values) <= max(values):
        log_axis(axes.xaxis, fold_text(name, 56), values, lambda value: f"{value:,g}")
        if len(values) <= 8:
            axes.set_xticks(values)
    axes.set_xlabel(fold_text(name, 56))


def _parameter_sweep(title: str, name: str, points: Sequence[Point], styles: SeriesStyles) -> Drawn | None:
    """Kernel time against one parameter. Of its sweeps at several sizes or settings, the longest is drawn."""

    def value_of(point: Point) -> str:
        return point.case.settings.get(name, "")

    def all_else(point: Point) -> tuple[int, str]:
        return point.case.size, ", ".join(settings_beyond(point.case, {name: value_of(point)}))

    numeric = (point for point in points if not math.isnan(_number(value_of(point))))
    sweeps = [own for own in grouped(numeric, all_else).values() if has_curve(own, value_of)]
    if not sweeps:
        return None
    shown, note = few_series(max(sweeps, key=lambda own: (len(own), own[0].case.size)), value_of)
    size, fixed = all_else(shown[0])
    figure, axes = canvas(f"{title}, size {format_count(size)}", 2.3)
    _parameter_axis(axes, name, sorted({_number(value_of(point)) for point in shown}))
    _draw_lines(axes, shown, styles, lambda point: _number(value_of(point)), lambda point: point.time)
    _time_axis(axes, shown)
    styles.legend(figure, shown, lines=True)
    caption = f"Kernel time against {name}, with 95% intervals{f', at {fixed}' if fixed else ''}.{note}"
    caption += shown_of(1, len(sweeps), "such sweeps", "the one with the most cases").replace(" are drawn", " is drawn")
    return Drawn(figure, caption, None if note else shown, name)


def parameters(title: str, points: Sequence[Point], styles: SeriesStyles) -> Iterator[Drawn]:
    """A figure for each number that was swept. `points` are all of a benchmark's."""
    for name in sorted({name for point in points for name in point.case.settings}):
        if drawn := _parameter_sweep(title, name, points, styles):
            yield drawn


def threads(title: str, points: Sequence[Point], styles: SeriesStyles) -> Iterator[Drawn]:
    counted = sorted((p for p in points if p.case.threads and p.case.ranks == 1), key=lambda p: p.case.threads or 0)
    lines = grouped(counted, lambda point: (point.case.size, point.case.precision, point.rows[0].all_but_threads))
    sweeps = grouped(
        (own for own in lines.values() if own[0].case.threads != own[-1].case.threads), lambda own: own[0].case.size
    )
    if not sweeps:
        return
    size = max(sweeps, key=lambda each: (len(sweeps[each]), each))
    every = sorted(sweeps[size], key=lambda line: points.index(line[-1]))
    # A line looks like the series at its end, which has the most threads.
    shown, ends = every[:MOST_SERIES], [line[-1] for line in every[:MOST_SERIES]]
    figure, axes = canvas(f"{title}, size {format_count(size)}", 2.3)
    for line in shown:
        counts, times = [point.case.threads or 1 for point in line], [point.time for point in line]
        axes.errorbar(counts, [time.value for time in times], bars(times), elinewidth=0.8, **styles.of(line[-1], ends))
        axes.plot(counts, [times[0].value * counts[0] / count for count in counts], zorder=1, **_IDEAL)
    drawn = [point for line in shown for point in line]
    counts = sorted({point.case.threads or 1 for point in drawn})
    log_axis(axes.xaxis, "threads", counts, lambda value: f"{value:,g}")
    axes.set_xticks(counts[:: 1 + len(counts) // 10])
    _time_axis(axes, drawn)
    names = {end.series: styles.names[end.series].replace(f", {end.case.threads} threads", "") for end in ends}
    styles.legend(figure, ends, lines=True, names=list(names.values()))
    note = shown_of(len(shown), len(every), "lines", "the first")
    yield Drawn(figure, f"Kernel time against threads, with 95% intervals. Dotted lines are perfect scaling.{note}")


def scaling(title: str, points: Sequence[Point], styles: SeriesStyles) -> Iterator[Drawn]:
    if not (every_line := lines_of(points)):
        return
    lines = every_line
    if lines[MOST_SERIES:]:
        lines = sorted(lines, key=lambda line: -len(line.steps))[:MOST_SERIES]
    figure, _ = canvas(title, 3.4)
    figure.axes[0].remove()
    top, bottom = figure.subplots(2, sharex=True, height_ratios=(3, 2))
    handles, firsts = [], [line.steps[0].point for line in lines]
    names = short_names(line.name for line in lines)
    for line in lines:
        ranks, style = [step.ranks for step in line.steps], styles.of(line.steps[0].point, firsts)
        # Both kinds of scaling may start from one run.
        style |= {"marker": "x"} if line.steps[-1].point.case.scaling == "weak" else {}
        for axes, estimates in ((top, [s.speed_up for s in line.steps]), (bottom, [s.efficiency for s in line.steps])):
            axes.errorbar(ranks, [each.value for each in estimates], bars(estimates), **style)
            shared = [(s.ranks, each.value) for s, each in zip(line.steps, estimates, strict=True) if s.is_shared]
            axes.plot(*zip(*shared, strict=True), **_SHARED)
        top.plot(ranks, [step.ideal for step in line.steps], **_IDEAL)
        handles.append(Line2D([], [], **style))
    steps = [step for line in lines for step in line.steps]
    counts = sorted({step.ranks for step in steps})
    heights = [*(step.ideal for step in steps), *(end for step in steps for end in step.speed_up.interval)]
    log_axis(top.yaxis, "speed-up", heights, lambda value: f"{value:,g}×")
    log_axis(bottom.xaxis, "ranks", counts, lambda value: f"{value:,g}")
    bottom.set_xticks(counts[:: 1 + len(counts) // 10])
    bottom.axhline(1, **_IDEAL)
    bottom.set(ylabel="efficiency", ylim=(0, None))
    bottom.yaxis.set_major_formatter(lambda value, _: f"{value:.0%}")
    keys = {"ideal": _IDEAL} | ({"ranks shared a device or cores": _SHARED} if any(s.is_shared for s in steps) else {})
    handles += [Line2D([], [], **style) for style in keys.values()]
    add_legend(figure, handles, [*(f"{line.precision}  {names[line.name]}" for line in lines), *keys])
    note = shown_of(len(lines), len(every_line), "lines", "those with the most numbers of ranks")
    yield Drawn(figure, f"{SCALING_MEANING} Bars are 95% intervals.{note}")
