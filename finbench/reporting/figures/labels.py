"""Writing points' names beside them."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.transforms import Bbox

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


def name_points(axes: Axes, line: Line2D, places: dict[str, tuple[float, float]], beside: bool = True) -> None:
    """Label each point, at the nearest spot that covers no other name, no point and no part of the line.

    Without `beside`, no name is level with its point, where an error bar would cross it.
    """
    inside, edge = axes.get_window_extent(), axes.transData.transform_path(line.get_path())
    taken = [Bbox(axes.transData.transform(place) + np.array([[-3], [3]])) for place in places.values()]
    for name, place in sorted(places.items(), key=lambda item: -item[1][1]):
        for number, (x, y, side) in enumerate(_PLACES):
            if not (y or beside):
                continue
            leader = {"arrowstyle": "-", "color": "0.6", "linewidth": 0.4, "shrinkA": 0} if number >= 6 else None
            style: dict[str, Any] = {"textcoords": "offset points", "ha": side, "va": "center", "fontsize": 6.5}
            text = axes.annotate(name, place, (x, y), **style)
            box = text.get_window_extent()
            text.remove()
            is_free = not box.count_overlaps(taken) and inside.contains(*box.min) and inside.contains(*box.max)
            if (is_free and not edge.intersects_bbox(box, filled=False)) or number == len(_PLACES) - 1:
                axes.annotate(name, place, (x, y), arrowprops=leader, **style)
                taken.append(box)
                break
