"""A study's figures. Each draws one workload's points, all of which passed."""

import statistics
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from finbench.counts import format_count
from finbench.records.comparison import grouped
from finbench.records.pooling import Measured, end_to_end_time
from finbench.records.result import CaseResult
from finbench.reporting.drawing import (
    COLOURS,
    LOOKS,
    Picture,
    add_legend,
    canvas,
    fold_text,
    log_axis,
    look,
    render,
    styled,
)
from finbench.reporting.scaling import SCALING_MEANING, lines_of
from finbench.reporting.study import Point, Study, device_name, lookup
from finbench.reporting.study_tables import workload_title
from finbench.reporting.text import first_few, seconds, with_prefix

Drawn = tuple[Figure, str] | None
# Nobody can tell more apart in one figure.
MOST_SERIES = 10
# A benchmark's errors and estimates may be any number, and Matplotlib's arithmetic overflows far beyond this.
_LARGEST_DRAWN = 1e100
_ROW_INCHES = 0.36
_IDEAL: dict[str, Any] = {"color": "0.5", "linestyle": ":"}
_SHARED: dict[str, Any] = {"marker": "o", "markersize": 9, "markerfacecolor": "none", "color": "0.3", "linestyle": ""}
_STAGES = (
    ("upload", "#56B4E9", "////"),
    ("kernel", "#000000", ""),
    ("download", "#E69F00", "...."),
    ("other", "#FFFFFF", ""),
)


def _round(value: float, unit: str = "") -> str:
    number, _, prefix = with_prefix(value, unit, largest=0 if unit else 5).partition(" ")
    return f"{float(number):g} {prefix}".strip()


def _bars(estimates: Sequence[Measured]) -> list[list[float]]:
    return [[e.value - e.interval[0] for e in estimates], [e.interval[1] - e.value for e in estimates]]


def _at_common_size(points: Sequence[Point]) -> list[Point]:
    """The points at the size that the most share, and of those the largest."""
    by_size = grouped(points, lambda point: point.case.size)
    return by_size[max(by_size, key=lambda size: (len(by_size[size]), size))]


def _left_out(shown: Sequence[Point], points: Sequence[Point]) -> str:
    names = sorted({point.series for point in points} - {point.series for point in shown})
    return f" Not run at this size: {first_few(names)}." if names else ""


def _shown_of(shown: int, total: int, things: str, which: str) -> str:
    if shown == total:
        return ""
    return f" Only {shown} of {total:,} {things} are drawn: {which}. The tables have the other {total - shown:,} too."


def _few_series(points: Sequence[Point]) -> tuple[Sequence[Point], str]:
    """The points of as many series as a figure can show, and a sentence for its caption if that leaves any out."""
    series = list(grouped(points, lambda point: point.series).values())
    if len(series) <= MOST_SERIES:
        return points, ""
    series.sort(key=lambda own: (-len(own), -max(point.throughput.value for point in own)))
    by_device = grouped(series, lambda own: device_name(own[0].case)).values()
    # Every device gets one series before any gets a second.
    places = {own[0].series: place for ranked in by_device for place, own in enumerate(ranked)}
    kept = set(sorted(places, key=places.__getitem__)[:MOST_SERIES])
    note = _shown_of(len(kept), len(series), "series", "each device's fastest, of those with the most cases")
    return [point for point in points if point.series in kept], note


def _series_legend(figure: Figure, points: Sequence[Point], order: Sequence[str], lines: bool) -> None:
    names = _series_names(points)
    precisions = sorted({point.case.precision for point in points})
    styles = [look(order.index(name), precisions[0]) for name in names]
    styles += [
        look(0, precision) | {"color": "0.4", "markerfacecolor": "white" if precision == "fp64" else "0.4"}
        for precision in precisions
    ]
    dots: dict[str, Any] = {} if lines else {"linestyle": ""}
    handles = [Line2D([], [], **style | dots) for style in styles]
    add_legend(figure, handles, [*names, *(f"{p}: {'open' if p == 'fp64' else 'filled'} markers" for p in precisions)])


def _name_rows(axes: Axes, points: Sequence[Point]) -> None:
    """Each row's name stands above it, where it has the figure's whole width."""
    axes.set(yticks=[], ylim=(len(points) - 0.55, -0.75))
    axes.spines["left"].set_visible(False)
    for row, point in enumerate(points):
        name = fold_text(f"{point.case.precision}  {point.series}", 58).split("\n")
        text = name[0] + ("…" if name[1:] else "")
        axes.text(0, row - 0.26, text, transform=axes.get_yaxis_transform(), fontsize=7, va="baseline")


def throughput(title: str, points: Sequence[Point], order: Sequence[str]) -> Drawn:
    if len({point.case.size for point in points}) < 2:
        return None
    figure, axes = canvas(title, 2.3)
    for (series, precision), line in grouped(points, lambda point: (point.series, point.case.precision)).items():
        line.sort(key=lambda point: point.case.size)
        rates = [point.throughput for point in line]
        axes.errorbar(
            [p.case.size for p in line], [r.value for r in rates], _bars(rates), **look(order.index(series), precision)
        )
    unit = fold_text(points[0].case.throughput_unit or "", 36)
    log_axis(axes.xaxis, "size", (point.case.size for point in points), _round)
    log_axis(axes.yaxis, unit, (point.throughput.value for point in points), _round)
    _series_legend(figure, points, order, lines=True)
    return figure, "Throughput of the kernel alone against size, with 95% intervals."


def speed_up(title: str, points: Sequence[Point], order: Sequence[str]) -> Drawn:
    shown = sorted(_at_common_size(points), key=lambda point: (point.case.precision, point.time.value))
    figure, axes = canvas(f"{title}, size {format_count(shown[0].case.size)}", 0.75 + _ROW_INCHES * len(shown))
    both = list(filter(None, (point.speed_ups for point in shown)))
    handles = []
    for kind, style in enumerate(({"marker": "o"}, {"marker": "s", "markerfacecolor": "white"})):
        ratios, rows = [pair[kind] for pair in both], [row + 0.2 * kind - 0.05 for row in range(len(shown))]
        options: dict[str, Any] = {"color": COLOURS[kind], "linestyle": "", "capsize": 1.5, **style}
        handles.append(axes.errorbar([ratio.value for ratio in ratios], rows, xerr=_bars(ratios), **options))
    baseline = max((point.baseline_name for point in shown), key=len)
    ends = [1.0, *(end for pair in both for ratio in pair for end in ratio.interval)]
    log_axis(axes.xaxis, fold_text(f"speed-up over {baseline}", 56), ends, lambda value: f"{value:,g}×")
    axes.vlines(
        [1] * len(shown),
        [row - 0.2 for row in range(len(shown))],
        [row + 0.35 for row in range(len(shown))],
        "0.3",
        linewidth=0.7,
    )
    _name_rows(axes, shown)
    add_legend(figure, handles, ["kernel alone", "with transfers"], columns=2)
    return figure, f"Speed-up over {baseline}, without and with transfers. Bars are 95% intervals." + _left_out(
        shown, points
    )


def end_to_end(title: str, points: Sequence[Point], order: Sequence[str]) -> Drawn:
    shown = sorted(_at_common_size(points), key=lambda point: (point.case.precision, end_to_end_time(point.runs).value))
    figure, axes = canvas(f"{title}, size {format_count(shown[0].case.size)}", 0.75 + _ROW_INCHES * len(shown))
    handles, longest = [], 100.0
    for row, point in enumerate(shown):
        total = end_to_end_time(point.runs).value
        upload, download = (
            statistics.fmean(getattr(run, name) or 0 for run in point.runs) for name in ("upload_s", "download_s")
        )
        parts = [upload, point.time.value, download, max(0, total - upload - point.time.value - download)]
        shares = [100 * part / total for part in parts]
        longest = max(longest, sum(shares))
        handles = [
            axes.barh(
                row + 0.05,
                shares[n],
                0.42,
                left=sum(shares[:n]),
                color=colour,
                hatch=hatch,
                edgecolor="black",
                linewidth=0.4,
            )
            for n, (_, colour, hatch) in enumerate(_STAGES)
        ]
        axes.text(0.87, row + 0.05, seconds(total), va="center", fontsize=7, transform=axes.get_yaxis_transform())
    ticks = [float(tick) for tick in range(0, int(longest) + 1, 25 * int(longest // 125 + 1))]
    axes.set(xlim=(0, longest / 0.85), xticks=ticks, xlabel="share of end-to-end time, %")
    axes.spines["bottom"].set_bounds(0, longest)
    _name_rows(axes, shown)
    add_legend(figure, handles, [name for name, *_ in _STAGES], columns=4)
    caption = "Where the time from host arrays to host results goes. Each bar ends with that time."
    if longest > 101:
        caption += " The parts are timed apart, so they pass 100% where they overlap, or by noise."
    return figure, caption + _left_out(shown, points)


def accuracy(title: str, points: Sequence[Point], order: Sequence[str]) -> Drawn:
    errors = {id(point): max(run.max_abs_error or 0 for run in point.runs) for point in points}
    # The reference has no error against itself, and a logarithmic axis no place for that.
    inexact = [point for point in points if 1 / _LARGEST_DRAWN < errors[id(point)] < _LARGEST_DRAWN]
    sizes = grouped(inexact, lambda point: point.case.size).values()
    both = [point for size in sizes if len({point.case.precision for point in size}) > 1 for point in size]
    if not both:
        return None
    shown = _at_common_size(both)
    figure, axes = canvas(f"{title}, size {format_count(shown[0].case.size)}", 2.2)
    # Later markers are smaller, so that one at the same place doesn't hide another.
    names = _series_names(shown)
    for point in shown:
        axes.errorbar(
            [point.time.value],
            [errors[id(point)]],
            xerr=_bars([point.time]),
            markersize=8 - 4.5 * names.index(point.series) / max(len(names) - 1, 1),
            **look(order.index(point.series), point.case.precision),
        )
    log_axis(axes.xaxis, "kernel time", (point.time.value for point in shown), lambda value: _round(value, "s"))
    log_axis(
        axes.yaxis,
        "largest absolute error",
        (errors[id(point)] * pad for point in shown for pad in (0.2, 5)),
        lambda value: f"{value:.0e}",
    )
    _series_legend(figure, shown, order, lines=False)
    return (
        figure,
        "The largest error against the float64 reference, and the kernel time, in fp32 and fp64."
        + _left_out(shown, inexact),
    )


def _exact_value(points: Sequence[Point]) -> float | None:
    checks = (check for point in points for check in lookup(point.case.details, "estimate_checks", "made") or ())
    values = (check.get("expected") for check in checks if "closed form" in str(check.get("name")))
    return next((float(value) for value in values if value is not None and abs(float(value)) < _LARGEST_DRAWN), None)


def _has_estimate(case: CaseResult) -> bool:
    return abs(case.estimate or 0) < _LARGEST_DRAWN and 0 < (case.standard_error or 0) < _LARGEST_DRAWN


def convergence(title: str, points: Sequence[Point], order: Sequence[str]) -> Drawn:
    # Every device draws the same paths, so one point stands for each size, in fp64 if there is one.
    estimated = sorted((p.case for p in points if _has_estimate(p.case)), key=lambda case: (case.size, case.precision))
    cases = list({case.size: case for case in estimated}.values())
    if len(cases) < 2:
        return None
    figure, axes = canvas(title, 2.1)
    sizes, reach = [case.size for case in cases], [1.96 * (case.standard_error or 0) for case in cases]
    handles: list[Any] = [
        axes.errorbar(sizes, [case.estimate or 0 for case in cases], reach, capsize=2, **look(0, "fp32"))
    ]
    if (exact := _exact_value(points)) is not None:
        handles.append(axes.axhline(exact, color="black", linestyle="--", linewidth=0.8))
    log_axis(axes.xaxis, "paths", sizes, _round)
    axes.set_ylabel("estimate")
    add_legend(figure, handles, ["estimate, 95% interval", "closed form"][: len(handles)], columns=2)
    return figure, "The Monte Carlo estimate against the number of paths, ±1.96 standard errors."


def scaling(title: str, points: Sequence[Point], order: Sequence[str]) -> Drawn:
    if not (every_line := lines_of(points)):
        return None
    lines = every_line
    if lines[MOST_SERIES:]:
        lines = sorted(lines, key=lambda line: -len(line.steps))[:MOST_SERIES]
    figure, _ = canvas(title, 3.4)
    figure.axes[0].remove()
    top, bottom = figure.subplots(2, sharex=True, height_ratios=(3, 2))
    names, handles = list(dict.fromkeys(line.name for line in lines)), []
    for line in lines:
        ranks, style = [step.ranks for step in line.steps], look(names.index(line.name), line.precision)
        for axes, estimates in ((top, [s.speed_up for s in line.steps]), (bottom, [s.efficiency for s in line.steps])):
            axes.errorbar(ranks, [each.value for each in estimates], _bars(estimates), **style)
            shared = [(s.ranks, each.value) for s, each in zip(line.steps, estimates, strict=True) if s.is_shared]
            axes.plot(*zip(*shared, strict=True), **_SHARED)
        top.plot(ranks, [step.ideal for step in line.steps], **_IDEAL)
        handles.append(Line2D([], [], **style))
    steps = [step for line in lines for step in line.steps]
    counts = sorted({step.ranks for step in steps})
    reach = [*(step.ideal for step in steps), *(end for step in steps for end in step.speed_up.interval)]
    log_axis(top.yaxis, "speed-up", reach, lambda value: f"{value:,g}×")
    log_axis(bottom.xaxis, "ranks", counts, lambda value: f"{value:,g}")
    bottom.set_xticks(counts[:: 1 + len(counts) // 10])
    bottom.axhline(1, **_IDEAL)
    bottom.set(ylabel="efficiency", ylim=(0, None))
    bottom.yaxis.set_major_formatter(lambda value, _: f"{value:.0%}")
    keys = {"ideal": _IDEAL} | ({"ranks shared a device or cores": _SHARED} if any(s.is_shared for s in steps) else {})
    handles += [Line2D([], [], **style) for style in keys.values()]
    add_legend(figure, handles, [*(f"{line.precision}  {line.name}" for line in lines), *keys])
    note = _shown_of(len(lines), len(every_line), "lines", "those with the most numbers of ranks")
    return figure, f"{SCALING_MEANING} Bars are 95% intervals.{note}"


# Each figure, and what the records need for it.
KINDS: dict[str, tuple[Callable[[str, Sequence[Point], Sequence[str]], Drawn], str]] = {
    "throughput": (throughput, "two sizes or more, as --size 1k..10M gives"),
    "speed-up": (speed_up, "the baseline and another device, as --backend all gives"),
    "end-to-end": (end_to_end, "a case that passed"),
    "accuracy": (accuracy, "both precisions, as --precision fp32,fp64 gives"),
    "convergence": (convergence, "monte-carlo at two sizes or more"),
    "scaling": (scaling, "one case on two numbers of MPI ranks or more"),
}


def _panels(kind: str, points: Sequence[Point]) -> list[tuple[Sequence[Point], str]]:
    """The points of each figure of one kind, and what its caption must say was left out."""
    if kind in ("convergence", "scaling"):
        # Neither draws a line for each series.
        return [(points, "")]
    if kind != "speed-up":
        return [_few_series(points)]
    # Speed-ups over different baselines can't be read off one axis, so each gets a figure.
    compared = (point for point in points if point.baseline and point.baseline.rows is not point.rows)
    groups = list(grouped(compared, lambda point: point.baseline and point.baseline.series).values())
    others = _shown_of(len(groups[:MOST_SERIES]), len(groups), "baselines", "the first in the records, a figure each")
    return [(panel, note + others) for panel, note in map(_few_series, groups[:MOST_SERIES])]


def _series_names(points: Sequence[Point]) -> list[str]:
    return list(dict.fromkeys(point.series for point in points))


def pictures(study: Study) -> Iterator[Picture]:
    every_series = _series_names(study.points)
    for benchmark, points in grouped(study.points, lambda point: point.case.benchmark).items():
        workloads = grouped(points, lambda point: point.case.params)
        shared = set.intersection(*(set(params.split(";")) for params in workloads))
        stem = "".join(letter if letter.isascii() and letter.isalnum() else "-" for letter in benchmark)[:60]
        for number, (params, chosen) in enumerate(workloads.items(), 1):
            title = " ".join([benchmark, *(setting for setting in params.split(";") if setting not in shared)])
            for kind, (draw, _) in KINDS.items():
                panels = _panels(kind, chosen)
                for part, (panel, note) in enumerate(panels, 1):
                    # A series looks the same in every figure, while there are looks enough.
                    order = every_series if len(every_series) <= LOOKS else _series_names(panel)
                    numbers = [str(n) for n, among in ((number, workloads), (part, panels)) if len(among) > 1]
                    with styled():
                        if drawn := draw(title, panel, order):
                            caption = f"{workload_title(benchmark, params)}. {drawn[1]}{note}"
                            yield render(drawn[0], "-".join([kind, stem, *numbers]), caption)
