"""The nearest node, and the nearest place on a road."""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np

from mitlp_opt.city.city import AT_NODE, Arcs, RoadPlaces
from mitlp_opt.city.network import arcs_among, arcs_without, key_pairs, road_keys
from mitlp_opt.core.arrays import Counts, Floats, Indices, Mask
from mitlp_opt.core.jit import inner, kernel

_ROADS_A_LEAF = 4
_DEEPEST = 64  # more levels than any tree has
_ROUNDING = 1e-9


class NodeFinder:
    def __init__(self, node_xy: Floats) -> None:
        from scipy.spatial import KDTree

        self._tree = KDTree(node_xy, balanced_tree=False)

    def nearest(self, points: Floats) -> tuple[Indices, Floats]:
        """Each point's nearest node, and the distance to it."""
        distance, node = self._tree.query(points)
        return node.astype(np.int32), distance


class _Tree(NamedTuple):
    """The roads, and boxes round runs of them. Box b holds boxes 2b and 2b + 1."""

    road: Counts
    line: Floats  # (n, 5): the x and y of its start, the way from there to its end, and its size
    box: Floats  # (n, 4): west, south, east and north. The second half are the leaves


class RoadFinder:
    def __init__(self, node_xy: Floats, low: Indices, high: Indices) -> None:
        """There must be a road. Its two ends may be one node."""
        self._low, self._high = low, high
        start, end = node_xy.take(low, 0), node_xy.take(high, 0)
        road, middle = np.arange(len(low)), (start + end).T.copy()
        leaves = 1 << ((len(road) - 1) // _ROADS_A_LEAF).bit_length()
        _halve(middle, road, leaves * _ROADS_A_LEAF)
        start, end = start.take(road, 0), end.take(road, 0)
        line = np.column_stack([start, end - start, np.hypot(*(end - start).T)])
        self._tree = _Tree(road, line, np.empty((2 * leaves, 4)))
        _fill_boxes(self._tree)

    def nearest(self, points: Floats) -> tuple[RoadPlaces, Floats]:
        """Each point's nearest place on a straight road, and the distance to it.

        It is several times quicker if points that follow each other are near each other.
        """
        tree, (fraction, distance) = self._tree, np.empty((2, len(points)))
        found = np.empty(len(points), np.int64)
        points, waiting = np.ascontiguousarray(points, np.float64), np.empty(_DEEPEST, np.int64)
        _find_nearest(tree, points, waiting, found, fraction, distance)
        road, size = tree.road[found], tree.line[found, 4]
        at_low, at_high = fraction * size < AT_NODE, (1 - fraction) * size < AT_NODE
        fraction[at_low | at_high] = 0
        low, high = self._low[road], self._high[road]
        return RoadPlaces(np.where(at_high & ~at_low, high, low), high, fraction), distance


def nearest_points(xy: Floats, points: Floats) -> tuple[Indices, Floats]:
    """As `NodeFinder`, but the first wins a tie, and it is quicker for points that are in order."""
    every = np.arange(len(xy), dtype=np.int32)
    places, distance = RoadFinder(xy, every, every).nearest(points)
    return places.low, distance


class Roadside:
    """The roads that can be joined from beside them: none that leads to a terminal, and none
    whose two ends are a column of `no_stopping`."""

    def __init__(self, xy: Floats, roads: Arcs, is_open: Mask, no_stopping: Indices) -> None:
        self._xy, self._open = xy, roads if is_open.all() else arcs_among(roads, is_open)
        usable = arcs_without(self._open, no_stopping)
        self.arcs = usable if len(usable.head) else self._open

    def nearest(self, points: Floats) -> tuple[RoadPlaces, Floats]:
        return self._finder.nearest(points)

    def for_sites(self, points: Floats, within: float) -> tuple[RoadPlaces, Floats]:
        """A site with no such road `within` reach, as on an island, makes do with another."""
        places, distance = self.nearest(points)
        if self.arcs is not self._open and (far := distance > within).any():
            again, distance[far] = nearest_roads(self._xy, self._open, points[far])
            places.low[far], places.high[far], places.fraction[far] = again
        return places, distance

    @cached_property
    def _finder(self) -> RoadFinder:
        return RoadFinder(self._xy, *key_pairs(road_keys(self.arcs)))


def nearest_roads(node_xy: Floats, roads: Arcs, points: Floats) -> tuple[RoadPlaces, Floats]:
    """For a caller that asks once."""
    return RoadFinder(node_xy, *key_pairs(road_keys(roads))).nearest(points)


@kernel
def _halve(xy: Floats, road: Counts, run: int) -> None:
    """Order the columns of `xy`, and `road`, so that each half of a run lies to one side.

    The runs are then halved in turn. Each is cut across its longer side, by Hoare's selection.
    """
    while run > _ROADS_A_LEAF:
        for first in range(0, len(road) - run // 2, run):
            low, high, middle = first, min(first + run, len(road)) - 1, first + run // 2
            west = east = xy[0, low]
            south = north = xy[1, low]
            for at in range(low, high + 1, 1 + run // 64):
                west, east = min(west, xy[0, at]), max(east, xy[0, at])
                south, north = min(south, xy[1, at]), max(north, xy[1, at])
            key, other = (xy[0], xy[1]) if east - west > north - south else (xy[1], xy[0])
            while low < high:
                pivot, left, right = key[middle], low, high
                while left <= right:
                    while key[left] < pivot:
                        left += 1
                    while key[right] > pivot:
                        right -= 1
                    if left <= right:
                        key[left], key[right] = key[right], key[left]
                        other[left], other[right] = other[right], other[left]
                        road[left], road[right] = road[right], road[left]
                        left, right = left + 1, right - 1
                low, high = left if right < middle else low, right if middle < left else high
        run //= 2


@kernel
def _fill_boxes(tree: _Tree) -> None:
    _, line, box = tree
    leaves = len(box) // 2
    for at in range(2 * leaves - 1, 0, -1):
        for axis in range(2):
            least, most = np.inf, -np.inf
            if at < leaves:
                least = min(box[2 * at, axis], box[2 * at + 1, axis])
                most = max(box[2 * at, 2 + axis], box[2 * at + 1, 2 + axis])
            else:
                first = (at - leaves) * _ROADS_A_LEAF
                for road in range(first, min(first + _ROADS_A_LEAF, len(line))):
                    start, end = line[road, axis], line[road, axis] + line[road, 2 + axis]
                    least, most = min(least, start, end), max(most, start, end)
            box[at, axis], box[at, 2 + axis] = least, most


@inner
def _to_box(box: Floats, at: int, x: float, y: float) -> float:
    """The square of the distance."""
    east = max(box[at, 0] - x, x - box[at, 2], 0.0)
    north = max(box[at, 1] - y, y - box[at, 3], 0.0)
    return float(east * east + north * north)


@inner
def _foot(line: Floats, road: int, x: float, y: float) -> tuple[float, float, float]:
    """The fraction of the road at which it is nearest, and the way from there to the point."""
    x, y, east, north = x - line[road, 0], y - line[road, 1], line[road, 2], line[road, 3]
    foot = min(max((x * east + y * north) / max(line[road, 4] ** 2, 1e-300), 0.0), 1.0)
    return foot, x - foot * east, y - foot * north


@kernel
def _find_nearest(
    tree: _Tree, points: Floats, waiting: Counts, found: Counts, fraction: Floats, distance: Floats
) -> None:
    """Of roads that are equally near, that of the lowest nodes wins."""
    number, line, box = tree
    leaves, best = len(box) // 2, 0
    for point in range(len(points)):
        x, y = points[point, 0], points[point, 1]
        # The search starts at the road of the point before, and widens from there.
        _, east, north = _foot(line, best, x, y)
        least = math.hypot(east, north)
        limit = (least * (1 + _ROUNDING) + AT_NODE) ** 2
        climbed = leaves + best // _ROADS_A_LEAF
        waiting[0], size = climbed, 1
        while size or climbed > 1:
            if size:
                size -= 1
                at = waiting[size]
            else:
                at, climbed = climbed ^ 1, climbed >> 1
            if not _to_box(box, at, x, y) <= limit:
                continue
            if at < leaves:
                nearer = 2 * at + (_to_box(box, 2 * at + 1, x, y) < _to_box(box, 2 * at, x, y))
                waiting[size], waiting[size + 1] = nearer ^ 1, nearer
                size += 2
                continue
            first = (at - leaves) * _ROADS_A_LEAF
            for road in range(first, min(first + _ROADS_A_LEAF, len(line))):
                _, east, north = _foot(line, road, x, y)
                if east * east + north * north <= limit and road != best:
                    away = math.hypot(east, north)
                    if away < least or (away == least and number[road] < number[best]):
                        best, least = road, away
                        limit = (least * (1 + _ROUNDING) + AT_NODE) ** 2
        found[point], fraction[point], distance[point] = best, _foot(line, best, x, y)[0], least
