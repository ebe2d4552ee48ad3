"""Figures that set devices side by side, on one workload at one size."""

import statistics
from collections.abc import Iterator, Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from finbench.counts import format_count
from finbench.records.comparison import grouped
from finbench.records.pooling import end_to_end_time
from finbench.records.suite import is_suite_case
from finbench.reporting.drawing import add_legend, canvas, fold_text, log_axis
from finbench.reporting.figures.styles import (
    LARGEST_DRAWN,
    MOST_SERIES,
    Drawn,
    SeriesStyles,
    bars,
    few_series,
    in_seconds,
    shown_of,
)
from finbench.reporting.study import Point

_ROW_INCHES = 0.33
# A stage that takes a smaller share of the end-to-end time copies nothing.
_LEAST_SHARE = 1e-3
_END_TO_END: dict[str, Any] = {"marker": "|", "markersize": 9, "markeredgewidth": 1.6}
_COPIES: dict[str, dict[str, Any]] = {
    "upload": {"marker": "2", "markersize": 7},
    "download": {"marker": "1", "markersize": 7},
}


def _at_common_size(points: Sequence[Point]) -> list[Point]:
    """The points at the size that the most share; of those the suite's, or else the largest."""
    by_size = grouped(points, lambda point: point.case.size).values()
    return max(by_size, key=lambda own: (len(own), is_suite_case(own[0].case), own[0].case.size))


def _rows(title: str, points: Sequence[Point], styles: SeriesStyles) -> tuple[Figure, Axes, list[Point]]:
    """A row for each point, with its name above it, where that has the figure's whole width."""
    shown = sorted(points, key=lambda point: point.case.precision)
    figure, axes = canvas(f"{title}, size {format_count(shown[0].case.size)}", 0.75 + _ROW_INCHES * len(shown))
    axes.set(yticks=[], ylim=(len(shown) - 0.6, -0.75))
    axes.spines["left"].set_visible(False)
    for row, point in enumerate(shown):
        name = fold_text(f"{point.case.precision}  {styles.names[point.series]}", 58, lines=1)
        behind = {"facecolor": "white", "edgecolor": "none", "pad": 0.5}
        axes.text(0, row - 0.3, name, transform=axes.get_yaxis_transform(), fontsize=7, va="baseline", bbox=behind)
    return figure, axes, shown


def _dot(point: Point, styles: SeriesStyles, among: Sequence[Point]) -> dict[str, Any]:
    return styles.of(point, among) | {"markersize": 4.5, "linewidth": 0.9, "linestyle": ""}


def _key(figure: Figure, styles: dict[str, dict[str, Any]]) -> None:
    add_legend(figure, [Line2D([], [], color="0.3", linestyle="", **style) for style in styles.values()], list(styles))


def speed_up(title: str, points: Sequence[Point], styles: SeriesStyles) -> Iterator[Drawn]:
    """A figure of speed-ups for each baseline, since different baselines can't share an axis."""
    compared = (point for point in points if point.baseline and point.baseline.rows is not point.rows)
    groups = list(grouped(compared, lambda point: point.baseline and point.baseline.setup).values())
    others = shown_of(len(groups[:MOST_SERIES]), len(groups), "baselines", "the first, a figure each")
    for group in groups[:MOST_SERIES]:
        panel, note = few_series(group)
        figure, axes, shown = _rows(title, _at_common_size(panel), styles)
        ends = [1.0]
        for row, point in enumerate(shown):
            assert point.speed_ups
            style = _dot(point, styles, shown)
            for ratio, shift, more in zip(point.speed_ups, (-0.03, 0.17), ({}, _END_TO_END), strict=True):
                axes.errorbar([ratio.value], [row + shift], xerr=bars([ratio]), **style | more)
                ends += [min(max(end, ratio.value / 3), 3 * ratio.value) for end in ratio.interval]
        baseline = max((point.baseline_name for point in shown), key=len)
        log_axis(
            axes.xaxis,
            fold_text(f"speed-up over {styles.names.get(baseline, baseline)}", 56),
            ends,
            lambda value: f"{value:,.12g}×",
        )
        axes.axvline(1, color="0.3", linewidth=0.7, zorder=1)
        _key(figure, {"kernel alone": {"marker": "o"}, "with transfers": _END_TO_END})
        caption = f"Speed-up over {baseline}, without and with transfers. Bars are 95% intervals.{note}{others}"
        yield Drawn(figure, caption, None if note else [*shown, *filter(None, (point.baseline for point in shown))])


def end_to_end(title: str, points: Sequence[Point], styles: SeriesStyles) -> Iterator[Drawn]:
    """Each stage's time and the end-to-end time, on one axis. A GPU's stages overlap, so they aren't stacked."""
    panel, note = few_series(points)
    figure, axes, shown = _rows(title, _at_common_size(panel), styles)
    times = []
    for row, point in enumerate(shown):
        style, total = _dot(point, styles, shown), end_to_end_time(point.runs).value
        stages = [(total, _END_TO_END, 0.05), (point.time.value, {}, 0.05)]
        for (name, marker), shift in zip(_COPIES.items(), (-0.05, 0.17), strict=True):
            taken = statistics.fmean(getattr(run, f"{name}_s") or 0 for run in point.runs)
            if taken > _LEAST_SHARE * total:
                stages.append((taken, marker, shift))
        own = [taken for taken, *_ in stages]
        axes.hlines(row + 0.05, min(own), max(own), "0.75", linewidth=0.7, zorder=1)
        for taken, marker, shift in stages:
            axes.plot([taken], [row + shift], **style | marker)
        times += own
    log_axis(axes.xaxis, "time", times, in_seconds)
    _key(
        figure,
        {
            "upload": _COPIES["upload"],
            "kernel": {"marker": "o"},
            "download": _COPIES["download"],
            "whole trip": _END_TO_END,
        },
    )
    caption = (
        "The whole trip from host arrays to host results, and each of its stages timed alone. On a GPU they overlap. "
        "A transfer under a thousandth of the trip is left out."
    )
    yield Drawn(figure, caption + note, None if note else shown)


def accuracy(title: str, points: Sequence[Point], styles: SeriesStyles) -> Iterator[Drawn]:
    panel, note = few_series(points)
    errors = {id(point): max(run.max_abs_error or 0 for run in point.runs) for point in panel}
    # The reference has no error against itself, and a logarithmic axis no place for that.
    inexact = [point for point in panel if 1 / LARGEST_DRAWN < errors[id(point)] < LARGEST_DRAWN]
    sizes = grouped(inexact, lambda point: point.case.size).values()
    both = [point for size in sizes if len({point.case.precision for point in size}) > 1 for point in size]
    if not both:
        return
    shown = _at_common_size(both)
    figure, axes = canvas(f"{title}, size {format_count(shown[0].case.size)}", 2.2)
    for point in shown:
        axes.errorbar(
            [point.time.value], [errors[id(point)]], xerr=bars([point.time]), elinewidth=0.8, **styles.of(point, shown)
        )
    log_axis(axes.xaxis, "kernel time", (point.time.value for point in shown), in_seconds)
    padded = (errors[id(point)] * pad for point in shown for pad in (0.2, 5))
    log_axis(axes.yaxis, "largest absolute error", padded, lambda value: f"{value:.0e}")
    styles.legend(figure, shown, lines=False)
    caption = f"The largest error against the float64 reference, and the kernel time, in fp32 and fp64.{note}"
    yield Drawn(figure, caption, None if note else [*shown, *(point for point in panel if point not in inexact)])
