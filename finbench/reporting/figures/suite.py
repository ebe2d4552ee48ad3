"""Figures of all the benchmarks at once: their times, and each device's roofline."""

import dataclasses
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.transforms import Bbox

from finbench.counts import format_count
from finbench.records.comparison import grouped
from finbench.records.operation_counts import operation_counts
from finbench.reporting.drawing import PAGE_INCHES, fold_text, log_axis
from finbench.reporting.figures.styles import (
    MOST_SERIES,
    Drawn,
    SeriesStyles,
    bars,
    few_series,
    in_seconds,
    rounded,
    shown_of,
)
from finbench.reporting.study import Point, Study
from finbench.reporting.summary_tables import limits_of
from finbench.reporting.text import first_few, with_prefix

_MOST_BENCHMARKS = 30
_DOT: dict[str, Any] = {"markersize": 4, "linewidth": 0.8}
# Where a point's name may go, in order of preference: its offset in typographic points, and its alignment.
_PLACES = [
    (x * reach, y * reach, side)
    for reach in (1, 2.2, 3.4, 4.6)
    for x, y, side in (
        (4, 0, "left"),
        (-4, 0, "right"),
        (0, -7, "center"),
        (4, -5, "left"),
        (-4, -5, "right"),
        (0, 7, "center"),
    )
]


def _panels(points: Sequence[Point], inches: float, **sharing: Any) -> tuple[Figure, dict[str, Axes]]:
    precisions = sorted({point.case.precision for point in points})[:2]
    figure = Figure(figsize=(PAGE_INCHES, inches), layout="constrained")
    return figure, dict(zip(precisions, figure.subplots(1, len(precisions), squeeze=False, **sharing)[0], strict=True))


def overview(study: Study, styles: SeriesStyles) -> Iterator[Drawn]:
    ran = {point.case.benchmark: point.case.size for point in study.headline_points}
    names = [name for name in study.benchmarks if name in ran][:_MOST_BENCHMARKS]
    by_setup = [dataclasses.replace(p, series=p.setup) for p in study.headline_points if p.case.benchmark in names]
    shown, note = few_series(by_setup)
    if not shown:
        return
    setups = list(dict.fromkeys(point.setup for point in shown))
    figure, panels = _panels(shown, 0.7 + len(names) * max(0.24, 0.055 * len(setups)), sharex=True, sharey=True)
    for precision, axes in panels.items():
        for point in (each for each in shown if each.case.precision == precision):
            # Each device has a lane of its own in a benchmark's row, so that none hides another.
            row = names.index(point.case.benchmark) + 0.76 * ((setups.index(point.setup) + 0.5) / len(setups) - 0.5)
            style = styles.of(point, shown) | _DOT
            axes.errorbar([point.time.value], [row], xerr=bars([point.time]), **style)
        for row in range(0, len(names), 2):
            axes.axhspan(row - 0.5, row + 0.5, color="0.95", linewidth=0, zorder=0)
        log_axis(axes.xaxis, "kernel time", (point.time.value for point in shown), in_seconds)
        axes.set_yticks(range(len(names)), [f"{fold_text(name, 24, 1)}, {format_count(ran[name])}" for name in names])
        axes.set(title=fold_text(precision, 20, 1), ylim=(len(names) - 0.5, -0.5))
        axes.tick_params(axis="y", length=0)
    styles.legend(figure, shown, lines=False, precisions=False)
    note += shown_of(len(names), len(ran), "benchmarks", "the first")
    caption = f"Kernel time of each benchmark, at the size beside its name, with 95% intervals. Left is faster.{note}"
    if not note and (absent := [point.setup for point in study.points if point.setup not in setups]):
        caption += f" Not run at these sizes and parameters: {first_few(absent)}."
    yield Drawn(figure, caption)


def _name_points(axes: Axes, roof: Line2D, places: dict[str, tuple[float, float]]) -> None:
    """Label each point, at the nearest spot that covers no other name, no point and no part of the roof."""
    inside, edge = axes.get_window_extent(), axes.transData.transform_path(roof.get_path())
    taken = [Bbox(axes.transData.transform(place) + np.array([[-3], [3]])) for place in places.values()]
    for name, place in sorted(places.items(), key=lambda item: -item[1][1]):
        for number, (x, y, side) in enumerate(_PLACES):
            leader = {"arrowstyle": "-", "color": "0.6", "linewidth": 0.4, "shrinkA": 0} if number >= 6 else None
            style: dict[str, Any] = {"textcoords": "offset points", "ha": side, "va": "center", "fontsize": 6.5}
            text = axes.annotate(name, place, (x, y), **style)
            box = text.get_window_extent()
            text.remove()
            is_free = not box.count_overlaps(taken) and inside.x0 < box.x0 and box.x1 < inside.x1
            if (is_free and not edge.intersects_bbox(box, filled=False)) or number == len(_PLACES) - 1:
                axes.annotate(name, place, (x, y), arrowprops=leader, **style)
                taken.append(box)
                break


def _roofline(hardware: str, points: Sequence[Point], limits: dict[str, float], styles: SeriesStyles) -> Figure:
    figure, panels = _panels(points, 3.3, sharex=True, sharey=True)
    figure.suptitle(fold_text(hardware, 100, 1), fontsize=8)
    places, roofs = {}, {}
    for point in points:
        counts = operation_counts(point.case)
        assert counts
        flops, moved = counts
        places[point.case.precision, point.case.benchmark] = flops / moved, flops * point.case.size / point.time.value
    copy, peaks = limits["copy_bytes_s"], {precision: limits[f"{precision}_flop_s"] for precision in panels}
    across = [
        *(x for x, _ in places.values()),
        *(peak / copy / 3 for peak in peaks.values()),
        3 * max(peaks.values()) / copy,
    ]
    for precision, axes in panels.items():
        log_axis(axes.xaxis, "operations for each byte", (min(across) / 2, 2 * max(across)), rounded)
        log_axis(axes.yaxis, "flop/s", [*(y for _, y in places.values()), *peaks.values()], rounded)
        corners = np.array([axes.get_xlim()[0], peaks[precision] / copy, axes.get_xlim()[1]])
        (roofs[precision],) = axes.plot(corners, np.minimum(copy * corners, peaks[precision]), color="0.3")
        axes.set_title(f"{precision}: {with_prefix(copy, 'B/s')} and {with_prefix(peaks[precision], 'flop/s')}")
        axes.label_outer()
        for point in (each for each in points if each.case.precision == precision):
            axes.plot(*places[precision, point.case.benchmark], **styles.of(point, points) | _DOT)
    styles.legend(figure, points, lines=False, precisions=False)
    # The names are fitted to the layout, so it must not move after this.
    figure.draw_without_rendering()
    figure.set_layout_engine("none")
    for precision, axes in panels.items():
        named = {fold_text(name, 24, 1): at for (own, name), at in places.items() if own == precision}
        _name_points(axes, roofs[precision], named)
    return figure


def rooflines(study: Study, styles: SeriesStyles) -> Iterator[Drawn]:
    """A roofline for each device whose limits were measured, with each benchmark's fastest backend there."""
    alone = (point for point in study.headline_points if point.case.ranks == 1 and point.case.kernel_source != "file")
    devices = grouped(alone, lambda point: point.rows[0].hardware)
    for hardware, points in list(devices.items())[:MOST_SERIES]:
        limits: dict[str, float] = {}
        for own in grouped(points, lambda point: point.setup).values():
            limits |= {name: max(value, limits.get(name, 0)) for name, value in limits_of(own).items()}
        counted = [
            point
            for point in points
            if {"copy_bytes_s", f"{point.case.precision}_flop_s"} <= limits.keys() and operation_counts(point.case)
        ]
        cases = grouped(counted, lambda point: (point.case.benchmark, point.case.precision)).values()
        fastest = [min(alike, key=lambda point: point.time.value) for alike in cases][: 2 * _MOST_BENCHMARKS]
        if not (shown := [point for point in counted if any(point is each for each in fastest)]):
            continue
        uncounted = [p.case.benchmark for p in points if all(p.case.benchmark != each.case.benchmark for each in shown)]
        caption = (
            f"Roofline of {hardware}, with each benchmark through its fastest backend. The roof is the best copy rate "
            "and peak that were measured. Operations are the additions and multiplications that the benchmark "
            "declares, and bytes are its arrays, each written and read at most once."
        )
        if uncounted:
            caption += f" No count is recorded for {first_few(uncounted, 13)}."
        caption += shown_of(min(len(devices), MOST_SERIES), len(devices), "devices", "the first")
        yield Drawn(_roofline(hardware, shown, limits, styles), caption, suffix=hardware)
