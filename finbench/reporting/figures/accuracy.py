"""The figure of error against time, for kernels, ports, build options and precisions that trade one for the other."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

from matplotlib.lines import Line2D

from finbench.counts import format_count
from finbench.records.comparison import grouped
from finbench.reporting.drawing import add_legend, canvas, fold_text, log_axis
from finbench.reporting.figures.labels import name_points
from finbench.reporting.figures.styles import LARGEST_DRAWN, MOST_SERIES, Drawn, bars, in_seconds
from finbench.reporting.series import without_common_parts
from finbench.reporting.study import Point

_STATUSES: dict[str, dict[str, Any]] = {
    "passed": {"color": "#0072B2", "marker": "o"},
    "inexact": {"color": "#D55E00", "marker": "X"},
}


def accuracy(title: str, points: Sequence[Point]) -> Iterator[Drawn]:
    """`points` are of one workload, and may be inexact. The size that the most of them ran is drawn."""
    has_rms = all(run.rms_error is not None for point in points for run in point.runs if not run.info.own_draws)
    column, quantity = ("rms_error", "RMS error") if has_rms else ("max_abs_error", "largest error")
    # The reference has no error against itself, and a logarithmic axis no place for that.
    errors = ((point, max(getattr(run, column) or 0 for run in point.runs)) for point in points)
    sizes = grouped(
        (each for each in errors if 1 / LARGEST_DRAWN < each[1] < LARGEST_DRAWN), lambda each: each[0].case.size
    )
    shown = max(sizes.values(), key=lambda own: (len(own), own[0][0].case.size), default=[])
    if len(shown) < 2:
        return
    shown.sort(key=lambda each: each[0].time.value)
    figure, axes = canvas(f"{title}, size {format_count(shown[0][0].case.size)}", 2.7)
    front, least = [], math.inf
    for number, (point, error) in enumerate(shown):
        axes.errorbar(
            [point.time.value], [error], xerr=bars([point.time]), elinewidth=0.7, **_STATUSES[point.case.status]
        )
        if error < least:
            front.append(number)
            least = error
    places = [(point.time.value, error) for point, error in shown]
    (line,) = axes.plot(*zip(*(places[n] for n in front), strict=True), drawstyle="steps-post", color="0.7", zorder=1)
    log_axis(axes.xaxis, "kernel time", (time for time, _ in places), in_seconds)
    log_axis(
        axes.yaxis, quantity, (error * pad for _, error in places for pad in (0.3, 3)), lambda value: f"{value:.0e}"
    )
    statuses = [name for name in _STATUSES if any(point.case.status == name for point, _ in shown)]
    add_legend(figure, [Line2D([], [], linestyle="", **_STATUSES[name]) for name in statuses], statuses)
    # The names are fitted to the layout, so it must not move after this.
    figure.draw_without_rendering()
    figure.set_layout_engine(None)
    _, names = without_common_parts([f"{point.series}, {point.case.precision}" for point, _ in shown])
    named = [*dict.fromkeys([*front, *range(len(shown))])]
    name_points(axes, line, {fold_text(names[n], 34, 1): places[n] for n in named[:MOST_SERIES]}, beside=False)
    caption = f"The {quantity} against the float64 reference, and the kernel time. The line is the best trade-off."
    yield Drawn(figure, caption + (" Not every point is named: the table has them all." if named[MOST_SERIES:] else ""))
