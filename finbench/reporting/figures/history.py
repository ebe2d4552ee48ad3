"""Each track over time, a small panel each."""

import math
from collections.abc import Sequence

from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from finbench.records.comparison import REGRESSIONS
from finbench.records.history import Track
from finbench.reporting.drawing import COLOURS, PAGE_INCHES, fold_text

_COLUMNS = 3


def panels(tracks: Sequence[Track], titles: Sequence[str]) -> Figure:
    rows, columns = math.ceil(len(tracks) / _COLUMNS), min(len(tracks), _COLUMNS)
    figure = Figure(figsize=(PAGE_INCHES, 0.3 + (1.45 if tracks[2:] else 2.2) * rows), layout="constrained")
    for number, (track, title) in enumerate(zip(tracks, titles, strict=True), 1):
        axes, places = figure.add_subplot(rows, columns, number), {id(each): n for n, each in enumerate(track.builds)}
        best = min(math.exp(level.mean) for level in track.levels)
        colour = COLOURS[track.verdict in REGRESSIONS]
        for is_busy, face in ((False, colour), (True, "none")):
            own = [
                (n, each.time.value / best - 1)
                for n, each in enumerate(track.builds)
                if each.time and each.is_busy == is_busy
            ]
            axes.plot(
                [n for n, _ in own],
                [share for _, share in own],
                "o",
                markersize=2.2,
                color=colour,
                markerfacecolor=face,
                markeredgewidth=0.5,
            )
        for level in track.levels:
            start, stop = (places[id(track.timed[n])] for n in (level.start, level.stop - 1))
            axes.hlines(math.exp(level.mean) / best - 1, start - 0.5, stop + 0.5, "0.15", linewidth=0.9)
        untimed = [n for n, each in enumerate(track.builds) if not each.time]
        axes.plot(untimed, [0.95] * len(untimed), "x", color=COLOURS[1], transform=axes.get_xaxis_transform())
        axes.axhspan(0, track.threshold, color="0.92", linewidth=0, zorder=0)
        axes.set_title(fold_text(title, 130 // columns, 2), fontsize=7)
        ticks = sorted(
            {
                0,
                len(track.builds) - 1,
                *(
                    places[id(each.first)]
                    for each in track.changes[:1]
                    if 0.3 < places[id(each.first)] / len(track.builds) < 0.7
                ),
            }
        )
        axes.set_xticks(ticks, [fold_text(track.builds[n].name, 12, 2) for n in ticks], fontsize=6)
        axes.yaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
        axes.yaxis.set_major_formatter(lambda share, _: f"{100 * share:+.3g}%" if abs(share) > 1e-9 else "best")
    return figure
