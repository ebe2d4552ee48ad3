"""Writing points' names beside them. Lengths are in typographic points, and a box is its lower and upper corners."""

import itertools
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.transforms import Affine2D, Bbox

from finbench.spec import Array

_STYLE: dict[str, Any] = {"textcoords": "offset points", "ha": "center", "va": "center", "fontsize": 6.5}
_LEADER = {"arrowstyle": "-", "color": "0.6", "linewidth": 0.4, "shrinkA": 0}
_MARKER_RADIUS = 2.5
# How far a name's nearest side or corner may be from its point. Any name beyond the first distance has a leader.
_DISTANCES = (4, 10, 16, 24, 34)
_DIRECTIONS = ((1, 0), (-1, 0), (0, -1), (0, 1), (1, -1), (-1, -1), (1, 1), (-1, 1))
# A spot costs its distance, and these for each fault.
_COVERS, _MISLEADS, _CROSSES = 1000, 60, 40
_PASSES = 4


@dataclass(frozen=True)
class _Spots:
    """Everywhere that one name may go. Each array has a row for each spot."""

    boxes: Array
    # Points along the way from the name's own point to its box.
    leaders: Array
    distances: Array


def _spots_around(point: Array, size: Array, beside: bool) -> _Spots:
    choices = [(distance, way) for distance in _DISTANCES for way in _DIRECTIONS if beside or way[1]]
    distances, ways = (np.array(each, float) for each in zip(*choices, strict=True))
    reaches = ways / np.hypot(*ways.T)[:, None] * distances[:, None]
    centres = point + reaches + ways * size / 2
    leaders = point + np.linspace(0.1, 1, 12)[:, None] * reaches[:, None]
    return _Spots(np.stack([centres - size / 2, centres + size / 2], axis=1), leaders, distances)


def _touch(boxes: Array, others: Array, margin: float) -> Any:
    """Whether boxes come within a margin of others, with NumPy's broadcasting."""
    meet = (boxes[..., 0, :] < others[..., 1, :] + margin) & (others[..., 0, :] < boxes[..., 1, :] + margin)
    return meet.all(axis=-1)


def _as_boxes(points: Array) -> Array:
    return np.stack([points, points], axis=-2)


def _cost_among_points(spots: _Spots, points: Array) -> Any:
    """A name must not cover another's point, or lie so near it as to seem its name. Nor should its leader cross it."""
    boxes, others = spots.boxes[:, None], _as_boxes(points)
    covers, misleads = (_touch(boxes, others, margin).sum(axis=1) for margin in (_MARKER_RADIUS, _DISTANCES[0] + 1.5))
    crosses = _touch(_as_boxes(spots.leaders)[:, :, None], others, _MARKER_RADIUS).any(axis=1).sum(axis=1)
    return _COVERS * covers + _MISLEADS * misleads + _CROSSES * crosses


def _cost_between(own: _Spots, other: _Spots) -> Any:
    """What each of one name's spots costs with each of another's."""

    def crossings(first: _Spots, second: _Spots) -> Any:
        return _touch(_as_boxes(first.leaders)[:, :, None], second.boxes, 0.5).any(axis=1)

    covers = _touch(own.boxes[:, None], other.boxes, 0.5)
    return _COVERS * covers + _CROSSES * (crossings(own, other) | crossings(other, own).T)


def _cheapest(spots: list[_Spots], alone: list[Array]) -> list[int]:
    """Each name's spot. Every pair of names that could collide moves in turn to its best two, with the rest held."""
    between: list[dict[int, Any]] = [{} for _ in spots]
    for first, second in itertools.combinations(range(len(spots)), 2):
        if (costs := _cost_between(spots[first], spots[second])).any():
            between[first][second], between[second][first] = costs, costs.T
    chosen = [int(costs.argmin()) for costs in alone]

    def held(name: int, moving: int) -> Any:
        return alone[name] + sum(costs[:, chosen[other]] for other, costs in between[name].items() if other != moving)

    for _, first in itertools.product(range(_PASSES), range(len(spots))):
        for second, costs in between[first].items():
            total = held(first, second)[:, None] + held(second, first) + costs
            chosen[first], chosen[second] = divmod(int(total.argmin()), total.shape[1])
    return chosen


def name_points(axes: Axes, line: Line2D, places: dict[str, tuple[float, float]], beside: bool = True) -> None:
    """Label each point, as near as can be without covering another name, a point or any part of the line.

    Without `beside`, no name is level with its point, where an error bar would cross it.
    """
    from_pixels = Affine2D().scale(72 / axes.figure.dpi)
    from_data = axes.transData + from_pixels
    frame, edge = axes.get_window_extent().transformed(from_pixels), from_data.transform_path(line.get_path())
    points = from_data.transform(list(places.values()))
    spots, costs = [], []
    for number, (name, place) in enumerate(places.items()):
        text = axes.annotate(name, place, (0, 0), **_STYLE)
        size = np.array(text.get_window_extent().transformed(from_pixels).size)
        text.remove()
        own = _spots_around(points[number], size, beside)
        is_outside = ((own.boxes < frame.min) | (own.boxes > frame.max)).any(axis=(1, 2))
        is_on_line = np.array([edge.intersects_bbox(Bbox(box), filled=False) for box in own.boxes])
        among_points = _cost_among_points(own, np.delete(points, number, axis=0))
        spots.append(own)
        costs.append(own.distances + _COVERS * (is_outside | is_on_line) + among_points)
    for (name, place), point, own, spot in zip(places.items(), points, spots, _cheapest(spots, costs), strict=True):
        offset = own.boxes[spot].mean(axis=0) - point
        # The leader leaves the name's box at the side or corner that faces the point.
        start = tuple((own.leaders[spot, -1] - own.boxes[spot, 0]) / np.ptp(own.boxes[spot], axis=0))
        leader = _LEADER | {"relpos": start, "patchA": None} if own.distances[spot] > _DISTANCES[0] else None
        axes.annotate(name, place, tuple(offset), arrowprops=leader, **_STYLE)
