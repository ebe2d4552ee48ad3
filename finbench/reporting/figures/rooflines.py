"""Each device's roofline."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from finbench.records.comparison import grouped
from finbench.records.operation_counts import operation_counts
from finbench.reporting.drawing import PAGE_INCHES, fold_text, log_axis
from finbench.reporting.figures.labels import name_points
from finbench.reporting.figures.styles import (
    MOST_SERIES,
    Drawn,
    SeriesStyles,
    rounded,
    shown_of,
)
from finbench.reporting.study import Point, Study
from finbench.reporting.summary_tables import limits_of
from finbench.reporting.text import first_few, with_prefix

_MOST_BENCHMARKS = 30
_DOT: dict[str, Any] = {"markersize": 4, "linewidth": 0.8}


def _place(point: Point) -> tuple[float, float]:
    """Operations for each byte, and for each second."""
    counts = operation_counts(point.case)
    assert counts
    flops, moved = counts
    return flops / moved, flops * point.case.size / point.time.value


def _is_above_roof(point: Point, limits: dict[str, float]) -> bool:
    """By enough to see. A kernel that writes less than a copy does can pass the copy's rate by a few percent."""
    intensity, rate = _place(point)
    return rate > 1.1 * min(intensity * limits["copy_bytes_s"], limits[f"{point.case.precision}_flop_s"])


def _roofline(hardware: str, points: Sequence[Point], limits: dict[str, float], styles: SeriesStyles) -> Figure:
    figure, precisions = (
        Figure(figsize=(PAGE_INCHES, 3.3), layout="constrained"),
        sorted({p.case.precision for p in points}),
    )
    panels = dict(
        zip(precisions, figure.subplots(1, len(precisions), squeeze=False, sharex=True, sharey=True)[0], strict=True)
    )
    figure.suptitle(fold_text(hardware, 100, 1), fontsize=8)
    places, roofs = {(point.case.precision, point.case.benchmark): _place(point) for point in points}, {}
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
    figure.set_layout_engine(None)
    for precision, axes in panels.items():
        named = {fold_text(name, 24, 1): at for (own, name), at in places.items() if own == precision}
        name_points(axes, roofs[precision], named)
    return figure


def rooflines(study: Study, styles: SeriesStyles) -> Iterator[Drawn]:
    """A roofline for each device whose limits were measured, with each benchmark's fastest backend there."""
    alone = (point for point in study.headline_points if point.case.ranks == 1 and point.case.kernel_source != "file")
    devices = grouped(alone, lambda point: point.rows[0].hardware)
    for hardware, points in list(devices.items())[:MOST_SERIES]:
        limits: dict[str, float] = {}
        for own in grouped(points, lambda point: point.setup).values():
            medians = limits_of(run for point in own for run in point.runs)
            limits |= {name: max(value, limits.get(name, 0)) for name, value in medians.items()}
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
            f"Roofline of {hardware}, with each benchmark through its fastest backend. The roof is the best backend's "
            "median copy rate and peak. Operations are the additions and multiplications that the benchmark "
            "declares, and bytes are its arrays, each written and read at most once."
        )
        if uncounted:
            caption += f" No count is recorded for {first_few(uncounted, 13)}."
        if above := sorted({point.case.benchmark for point in shown if _is_above_roof(point, limits)}):
            caption += f" Matrix units, caches or drift can put a point above the roof: {first_few(above, 5)}."
        caption += shown_of(min(len(devices), MOST_SERIES), len(devices), "devices", "the first")
        yield Drawn(_roofline(hardware, shown, limits, styles), caption, suffix=hardware)
