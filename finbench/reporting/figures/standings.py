"""Figures of which setup is faster: over all the benchmarks, and on each."""

from matplotlib.figure import Figure
from matplotlib.patches import Patch

from finbench.reporting.drawing import PAGE_INCHES, add_legend, canvas, fold_text, log_axis
from finbench.reporting.figures.styles import MOST_SERIES, Drawn, SeriesStyles, bars, in_seconds, shown_of
from finbench.reporting.standings import END_TO_END, KERNEL, Entrant, Standing
from finbench.reporting.study import Point
from finbench.reporting.text import digits_for, significant

_MOST_BENCHMARKS = 30
_TITLES = {KERNEL: "kernel alone", END_TO_END: "with transfers"}
# The opacity of each figure's bars.
_SHADES = {KERNEL: 1.0, END_TO_END: 0.35}


def _shown(standing: Standing) -> tuple[list[Entrant], str]:
    kept = [*dict.fromkeys([standing.baseline, *standing.ranked])][:MOST_SERIES]
    note = shown_of(len(kept), len(standing.entrants), f"setups in {standing.title}", "the fastest, and the baseline")
    return [each for each in standing.ranked if each in kept], note


def _point(entrant: Entrant) -> Point:
    return Point(entrant.row.setup, [entrant.row])


def summary(standing: Standing, styles: SeriesStyles) -> Drawn:
    """Bars of speed-up. Each name lies above its bars, where it has the figure's whole width."""
    entrants, note = _shown(standing)
    figure, axes = canvas(
        f"{standing.title}: speed-up over {standing.names[standing.baseline]}", 0.45 + 0.35 * len(entrants)
    )
    for row, entrant in enumerate(entrants):
        colour = styles.of(_point(entrant), list(map(_point, entrants)))["color"]
        axes.text(0, row - 0.3, f" {fold_text(standing.names[entrant], 58, lines=1)}", fontsize=7.5, va="baseline")
        for (name, shade), place in zip(_SHADES.items(), (row - 0.08, row + 0.2), strict=True):
            found = standing.speed_up(entrant, name)
            # A bar's whisker stops at twice its length, so that a wide interval doesn't shrink every bar.
            low, high = found.interval[0], min(found.interval[1], 2 * found.value)
            axes.barh(place, found.value, 0.26, color=colour, alpha=shade, linewidth=0)
            axes.hlines(place, low, high, "0.2", linewidth=0.6)
            text = significant(found.value, digits_for(found.value, found.interval))
            axes.text(
                high, place, " 1×" if entrant is standing.baseline else f" {text}×", fontsize=7, va="center_baseline"
            )
    axes.set(xticks=[], yticks=[], xlim=(0, 1.1 * axes.get_xlim()[1]), ylim=(len(entrants) - 0.55, -0.6))
    axes.spines["bottom"].set_visible(False)
    add_legend(
        figure, [Patch(color="0.2", alpha=shade, linewidth=0) for shade in _SHADES.values()], list(_TITLES.values())
    )
    return Drawn(figure, f"On {standing.which}. Longer is faster, and lines are 95% intervals.{note}")


def by_benchmark(standing: Standing, styles: SeriesStyles) -> Drawn:
    """Each benchmark's speed-ups, or its times if there is only one setup."""
    (entrants, note), names = _shown(standing), standing.benchmarks[:_MOST_BENCHMARKS]
    points, is_alone = list(map(_point, entrants)), len(entrants) == 1
    figure = Figure(figsize=(PAGE_INCHES, 0.8 + len(names) * max(0.2, 0.05 * len(entrants))), layout="constrained")
    panels, values = figure.subplots(1, 2, sharex=True, sharey=True), []
    for axes, (name, title) in zip(panels, _TITLES.items(), strict=True):
        for lane, entrant in enumerate(entrants):
            times = [entrant.figures[benchmark][name] for benchmark in names]
            found = times if is_alone else standing.ratios(entrant, standing.baseline, name)[: len(names)]
            # Each setup has a lane of its own in a benchmark's row, so that none hides another.
            rows = [row + 0.76 * ((lane + 0.5) / len(entrants) - 0.5) for row in range(len(names))]
            style = styles.of(points[lane], points) | {"markersize": 3.6, "linewidth": 0.6, "linestyle": ""}
            axes.errorbar([each.value for each in found], rows, xerr=bars(found), **style)
            values += [each.value for each in found]
        for row in range(0, len(names), 2):
            axes.axhspan(row - 0.5, row + 0.5, color="0.95", linewidth=0, zorder=0)
        axes.set_yticks(range(len(names)), [fold_text(each, 24, 1) for each in names])
        axes.set(title=f"{standing.title}, {title}", ylim=(len(names) - 0.5, -0.5))
        axes.tick_params(axis="y", length=0)
    for axes in panels:
        if is_alone:
            log_axis(axes.xaxis, "time", values, in_seconds)
        else:
            log_axis(axes.xaxis, "speed-up", values, lambda value: f"{value:,.12g}×")
            axes.axvline(1, color="0.3", linewidth=0.7, zorder=1)
    styles.legend(figure, points, lines=False, precisions=False)
    what = "time" if is_alone else f"speed-up over {standing.names[standing.baseline]}"
    note += shown_of(len(names), len(standing.benchmarks), "benchmarks", "the first")
    return Drawn(figure, f"Each benchmark's {what}, with 95% intervals.{note}")
