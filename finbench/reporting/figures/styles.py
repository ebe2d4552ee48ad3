"""How each series is drawn, which is the same in every figure, and what figures of points share."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from finbench.records.comparison import grouped
from finbench.records.pooling import Measured
from finbench.reporting.drawing import COLOURS, MARKERS, add_legend, series_style
from finbench.reporting.series import device_name, short_names
from finbench.reporting.study import Point
from finbench.reporting.text import with_prefix

# Nobody can tell more apart in one figure.
MOST_SERIES = 10
# Fewer points than this make no curve, and are left to the tables.
CURVE_POINTS = 3
# A benchmark's errors and estimates may be any number, and Matplotlib's arithmetic overflows far beyond this.
LARGEST_DRAWN = 1e100


@dataclass(frozen=True)
class Drawn:
    figure: Figure
    caption: str
    # The points that it shows, if it is meant to show every series.
    points: Sequence[Point] | None = None
    # What tells its file from others of its kind and benchmark.
    suffix: str = ""


def rounded(value: float, unit: str = "") -> str:
    number, _, prefix = with_prefix(value, unit, largest=0 if unit else 5).partition(" ")
    return f"{float(number):g}{' ' if unit else ''}{prefix}"


def in_seconds(value: float) -> str:
    return rounded(value, "s")


def bars(estimates: Sequence[Measured]) -> list[list[float]]:
    return [[e.value - e.interval[0] for e in estimates], [e.interval[1] - e.value for e in estimates]]


def shown_of(shown: int, total: int, things: str, which: str) -> str:
    """A sentence for a caption if only some `things` are drawn, and otherwise nothing."""
    if shown == total:
        return ""
    return f" Only {shown} of {total:,} {things} are drawn: {which}. The tables have the other {total - shown:,} too."


def has_curve(points: Sequence[Point], x_of: Callable[[Point], object]) -> bool:
    lines = grouped(points, lambda point: (point.series, point.case.precision)).values()
    return any(len(set(map(x_of, line))) >= CURVE_POINTS for line in lines)


def few_series(points: Sequence[Point], x_of: Callable[[Point], object] = lambda _: 0) -> tuple[list[Point], str]:
    """The points of as many series as a figure can show, and a sentence for its caption if that leaves any out.

    In a figure against `x_of`, a series that makes a curve comes before any that is a single point.
    """
    series = list(grouped(points, lambda point: point.series).values())
    series.sort(key=lambda own: (-len(own), -max(point.throughput.value for point in own)))
    by_device = grouped(series, lambda own: device_name(own[0].case)).values()
    # Every device gets one series before any gets a second.
    places = {own[0].series: place for ranked in by_device for place, own in enumerate(ranked)}
    curves = {own[0].series for own in series if len(set(map(x_of, own))) > 1}
    kept = set(sorted(places, key=lambda name: (name not in curves, places[name]))[:MOST_SERIES])
    which = "each device's fastest, of those with the most cases"
    if 0 < len(curves) < len(kept):
        which = f"the curves, then {which}"
    note = shown_of(len(kept), len(series), "series", which)
    return [point for point in points if point.series in kept], note


class SeriesStyles:
    """A colour for each device, and a marker for each of its series. With one device, colours tell those apart too."""

    def __init__(self, points: Sequence[Point]) -> None:
        self._numbers: dict[str, tuple[int, int]] = {}
        devices = grouped(points, lambda point: point.rows[0].hardware)
        for device, own in enumerate(devices.values()):
            for number, name in enumerate(dict.fromkeys([*(p.setup for p in own), *(p.series for p in own)])):
                self._numbers[name] = (
                    (device, device // len(COLOURS) + number) if len(devices) > 1 else (number, number)
                )
        self._are_distinct = max((marker for _, marker in self._numbers.values()), default=0) < len(MARKERS)
        self.names = short_names(self._numbers)

    def of(self, point: Point, among: Sequence[Point], precision: str | None = None) -> dict[str, Any]:
        """A point's style. A device's backends often tie, so each is drawn smaller than the one before, and on top."""
        place = list(dict.fromkeys(each.series for each in among)).index(point.series)
        colour, marker = self._numbers[point.series] if self._are_distinct else (place, place)
        same_device = list(
            dict.fromkeys(each.series for each in among if each.rows[0].hardware == point.rows[0].hardware)
        )
        depth = same_device.index(point.series) / (len(same_device) - 1) if same_device[1:] else 0.7
        size = {"markersize": 7 - 3.8 * depth, "linewidth": 2.2 - 1.5 * depth, "zorder": 2 + depth}
        return series_style(colour, marker, precision or point.case.precision) | size

    def legend(
        self, figure: Figure, points: Sequence[Point], lines: bool, names: Sequence[str] = (), precisions: bool = True
    ) -> None:
        firsts = [own[0] for own in grouped(points, lambda point: point.series).values()]
        kinds = sorted({point.case.precision for point in points}) if precisions else []
        styles = [self.of(point, points, kinds[0] if kinds else "fp32") for point in firsts]
        styles += [
            series_style(0, 0, kind) | {"color": "0.4", "markerfacecolor": "white" if kind == "fp64" else "0.4"}
            for kind in kinds
        ]
        dots: dict[str, Any] = {} if lines else {"linestyle": ""}
        labels = [*(names or (self.names[point.series] for point in firsts)), *kinds]
        add_legend(figure, [Line2D([], [], **style | dots) for style in styles], labels)
