"""The nearest node, and the nearest place on a road."""

from itertools import product
from typing import Any, NamedTuple

import numpy as np

from mitlp_opt.city.city import Arcs
from mitlp_opt.city.network import key_pairs, road_keys
from mitlp_opt.core.arrays import Floats, Indices, Mask, box_round, offsets

_AT_NODE = 1e-3  # metres; a place this close to the end of a road is that node
_POINTS_A_CHUNK = 20_000
_ROADS_A_POINT = 50  # with fewer points than this allows, only the roads around them are searched
_GRID = 2048  # squares along a side


class RoadPlaces(NamedTuple):
    """Places at `fraction` of the way from node `low` to node `high`. At 0 it is `low` itself."""

    low: Indices
    high: Indices
    fraction: Floats


class NodeFinder:
    def __init__(self, node_xy: Floats) -> None:
        self._tree = _tree(node_xy)

    def nearest(self, points: Floats) -> tuple[Indices, Floats]:
        """Each point's nearest node, and the distance to it."""
        distance, node = self._tree.query(points)
        return node.astype(np.int32), distance


class RoadFinder:
    def __init__(self, node_xy: Floats, roads: Arcs) -> None:
        self._xy = node_xy
        self._low, self._high = low, high = key_pairs(road_keys(roads))
        x, y = node_xy.T.copy()
        self._size = np.hypot(x[low] - x[high], y[low] - y[high])

    def nearest(self, points: Floats, within: float) -> tuple[RoadPlaces, Floats]:
        """Each point's nearest place on a straight road, and the distance to it.

        For a point farther than `within` from every road, both are only roughly the nearest.
        """
        xy, low, high = self._xy, self._low, self._high
        if _ROADS_A_POINT * len(points) > len(low) or not len(points):
            return _nearest_among(xy, low, high, points, within)
        # Indexing every road would take far longer than placing these few points.
        usual = float(self._size.mean()) or 1.0
        is_near = _near_any(xy, points, 3 * usual)
        # Among these are all the roads within `usual` of a point.
        kept = is_near[low] | is_near[high] | (self._size > 4 * usual)
        if not kept.any():
            return _nearest_among(xy, low, high, points, within)
        places, distance = _nearest_among(xy, low[kept], high[kept], points, within)
        if (unsure := distance > min(usual, within)).any():
            again, distance[unsure] = _nearest_among(xy, low, high, points[unsure], within)
            places.low[unsure], places.high[unsure], places.fraction[unsure] = again
        return places, distance


def nearest_roads(
    node_xy: Floats, roads: Arcs, points: Floats, within: float
) -> tuple[RoadPlaces, Floats]:
    """For a caller that asks once."""
    return RoadFinder(node_xy, roads).nearest(points, within)


def _near_any(xy: Floats, points: Floats, reach: float) -> Mask:
    """True for all of `xy` that are within `reach` of a point, and for some others."""
    corner, far_corner = box_round(xy)
    side = max(reach, float((far_corner - corner).max()) / _GRID) * (1 + 1e-9)
    grid = np.zeros((_GRID + 2, _GRID + 2), np.bool_)
    column, row = ((points - corner) / side).clip(0, _GRID).astype(np.int64).T
    for east, north in product((-1, 0, 1), repeat=2):
        grid[column + east, row + north] = True
    column, row = ((xy - corner) / side).astype(np.int64).T
    return np.asarray(grid[column, row])


def _nearest_among(
    node_xy: Floats, low: Indices, high: Indices, points: Floats, within: float
) -> tuple[RoadPlaces, Floats]:
    origin, direction = node_xy[low], node_xy[high] - node_xy[low]
    size = np.hypot(*direction.T)
    # Every place on a road is within half of `spacing` of one of that road's marks.
    spacing = float(size.mean()) or 1.0
    pieces = np.maximum(1, np.ceil(size / spacing)).astype(np.int64)
    marked = np.repeat(np.arange(len(low)), pieces)
    share = (np.arange(len(marked)) - offsets(pieces)[marked] + 0.5) / pieces[marked]
    marks = _tree(origin[marked] + share[:, None] * direction[marked])

    road = np.empty(len(points), np.int64)
    fraction, distance = np.empty((2, len(points)))
    for first in range(0, len(points), _POINTS_A_CHUNK):
        span = slice(first, first + _POINTS_A_CHUNK)
        to_mark = marks.query(points[span])[0]
        margin = np.where(to_mark <= within + spacing, spacing / 2, 0)
        near = marks.query_ball_point(points[span], to_mark * (1 + 1e-12) + margin + _AT_NODE)
        counts = np.fromiter(map(len, near), np.int64)
        point, option = np.repeat(np.arange(len(near)), counts), marked[np.concatenate(near)]
        offset = points[span][point] - origin[option]
        foot = (offset * direction[option]).sum(1) / np.maximum(size[option] ** 2, 1e-300)
        foot = foot.clip(0, 1)
        away = np.hypot(*(offset - foot[:, None] * direction[option]).T)
        best = np.lexsort((option, away, point))[offsets(counts)[:-1]]
        road[span], fraction[span], distance[span] = option[best], foot[best], away[best]

    at_low, at_high = fraction * size[road] < _AT_NODE, (1 - fraction) * size[road] < _AT_NODE
    fraction[at_low | at_high] = 0
    return RoadPlaces(
        np.where(at_high & ~at_low, high[road], low[road]), high[road], fraction
    ), distance


def _tree(points: Floats) -> Any:
    from scipy.spatial import KDTree

    return KDTree(points, balanced_tree=False)
