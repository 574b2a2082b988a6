"""The nearest place on a road, and the new node that splits the road there."""

from itertools import product
from typing import Any, NamedTuple

import numpy as np

from mitlp_opt.city.city import Arcs, Network, Trips
from mitlp_opt.city.network import build_network, key_pairs, pair_keys, road_keys, tails
from mitlp_opt.city.paths import require_room_for_steps
from mitlp_opt.core.arrays import Counts, Floats, Indices, Mask, offsets
from mitlp_opt.core.control import Control, spans
from mitlp_opt.core.jit import kernel

_AT_NODE = 1e-3  # metres; a place this close to the end of a road is that node
_POINTS_A_CHUNK = 20_000
_TRIPS_A_CHUNK = 16384
_ROADS_A_POINT = 50  # with fewer points than this allows, only the roads around them are searched
_GRID = 2048  # squares along a side


class RoadPlaces(NamedTuple):
    """Places at `fraction` of the way from node `low` to node `high`. At 0 it is `low` itself."""

    low: Indices
    high: Indices
    fraction: Floats

    def with_nodes(self, nodes: Indices) -> "RoadPlaces":
        """These places, and then those nodes."""
        at_nodes = np.append(self.fraction, np.zeros(len(nodes)))
        return RoadPlaces(np.append(self.low, nodes), np.append(self.high, nodes), at_nodes)


def nearest_nodes(node_xy: Floats, points: Floats) -> tuple[Indices, Floats]:
    """Each point's nearest node, and the distance to it."""
    distance, node = _tree(node_xy).query(points)
    return node.astype(np.int32), distance


def nearest_roads(
    node_xy: Floats, roads: Arcs, points: Floats, within: float
) -> tuple[RoadPlaces, Floats]:
    """Each point's nearest place on a straight road, and the distance to it.

    For a point farther than `within` from every road, both are only roughly the nearest.
    """
    low, high = key_pairs(road_keys(roads))
    if _ROADS_A_POINT * len(points) > len(low) or not len(points):
        return _nearest_among(node_xy, low, high, points, within)
    # Indexing every road would take far longer than placing these few points.
    x, y = node_xy.T.copy()
    size = np.hypot(x[low] - x[high], y[low] - y[high])
    usual = float(size.mean()) or 1.0
    is_near = _near_any(node_xy, points, 3 * usual)
    kept = is_near[low] | is_near[high] | (size > 4 * usual)  # among them, all within `usual`
    if not kept.any():
        return _nearest_among(node_xy, low, high, points, within)
    places, distance = _nearest_among(node_xy, low[kept], high[kept], points, within)
    if (unsure := distance > min(usual, within)).any():
        again, distance[unsure] = _nearest_among(node_xy, low, high, points[unsure], within)
        places.low[unsure], places.high[unsure], places.fraction[unsure] = again
    return places, distance


def _near_any(xy: Floats, points: Floats, reach: float) -> Mask:
    """True for all of `xy` that are within `reach` of a point, and for some others."""
    corner = xy.min(0)
    side = max(reach, float((xy.max(0) - corner).max()) / _GRID) * (1 + 1e-9)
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


class _Pieces(NamedTuple):
    """Old arc a becomes pieces `start[a]:start[a + 1]`, in the order of travel."""

    start: Counts
    head: Indices
    share: Floats  # of the old arc, at the piece's end
    is_by_cut: Mask  # by old node: it is an end of a road that is split


def split_roads(
    network: Network,
    xy: Floats,
    trips: Trips,
    places: RoadPlaces,
    control: Control,
    split: Network | None = None,
) -> tuple[Network, Floats, Trips, Indices]:
    """The network, its positions and the trips with a node at every place, and those nodes.

    `split` is that network, if the caller has it already.
    """
    inside = places.fraction > 0
    if not inside.any():
        return network, xy, trips, places.low
    roads, old_nodes = network.forward, len(network.forward.start) - 1
    cuts, cut_of = np.unique(np.column_stack(places)[inside], axis=0, return_inverse=True)
    low, high = cuts[:, 0].astype(np.int32), cuts[:, 1].astype(np.int32)
    fraction = cuts[:, 2].astype(np.float64)

    # A new node is numbered next to an end of its road, which keeps neighbours close in memory.
    number = np.empty(old_nodes + len(cuts), np.int32)
    number[np.argsort(np.append(np.arange(old_nodes), low), kind="stable")] = np.arange(len(number))
    renumber, cut_node = number[:old_nodes], number[old_nodes:]
    place_node = renumber[places.low]
    place_node[inside] = cut_node[cut_of.ravel()]
    new_xy = np.empty((len(number), 2))
    new_xy[renumber], new_xy[cut_node] = xy, xy[low] + fraction[:, None] * (xy[high] - xy[low])

    tail = tails(roads)
    arc_keys = pair_keys(tail, roads.head)
    cut_keys = np.append(pair_keys(low, high), pair_keys(high, low))
    cut_arc = np.searchsorted(arc_keys, cut_keys).clip(max=len(arc_keys) - 1)
    exists = arc_keys[cut_arc] == cut_keys  # a one-way road has only one of the two arcs
    arc = np.append(cut_arc[exists], np.arange(len(tail)))
    share = np.append(np.append(fraction, 1 - fraction)[exists], np.ones(len(tail)))
    head = np.append(np.tile(cut_node, 2)[exists], renumber[roads.head])
    order = np.lexsort((share, arc))
    is_by_cut = np.zeros(old_nodes, np.bool_)
    is_by_cut[low] = is_by_cut[high] = True
    pieces = _Pieces(offsets(np.bincount(arc)), head[order], share[order], is_by_cut)

    piece_tail, begins = np.roll(pieces.head, 1), np.roll(pieces.share, 1)
    piece_tail[pieces.start[:-1]], begins[pieces.start[:-1]] = renumber[tail], 0
    length = (pieces.share - begins) * roads.length[arc[order]]
    split = split or build_network(len(number), piece_tail, pieces.head, length)
    return split, new_xy, _with_new_nodes(trips, roads, pieces, renumber, control), place_node


def _with_new_nodes(
    trips: Trips, roads: Arcs, pieces: _Pieces, renumber: Indices, control: Control
) -> Trips:
    def sized(start: Counts, steps: int) -> Trips:
        return trips._replace(
            start=start,
            node=np.empty(steps, np.int32),
            along=np.empty(steps),
            leg_start=np.zeros(steps, np.bool_),
            elapsed=np.empty(steps if len(trips.elapsed) else 0),
        )

    def insert_into(new: Trips) -> None:
        def insert(span: slice) -> None:
            _insert(trips, span.start, span.stop, roads, pieces, renumber, new, lengths)

        list(control.map(insert, spans(len(lengths), _TRIPS_A_CHUNK), "splitting roads"))

    lengths = np.zeros(len(trips.customer), np.int64)
    insert_into(sized(trips.start, 0))
    require_room_for_steps(int(lengths.sum()))
    new = sized(offsets(lengths), int(lengths.sum()))
    insert_into(new)
    return new


@kernel
def _insert(
    old: Trips,
    first: int,
    last: int,
    roads: Arcs,
    pieces: _Pieces,
    renumber: Indices,
    new: Trips,
    lengths: Counts,
) -> None:
    """Count each trip's new steps, and write them if `new` has room."""
    for trip in range(first, last):
        place = new.start[trip]
        for step in range(old.start[trip], old.start[trip + 1]):
            may_be_split = pieces.is_by_cut[old.node[step]] and step > old.start[trip]
            if may_be_split and old.node[step] != old.node[step - 1]:
                arc = roads.start[old.node[step - 1]]
                while roads.head[arc] != old.node[step]:
                    arc += 1
                for piece in range(pieces.start[arc], pieces.start[arc + 1] - 1):
                    share = pieces.share[piece]
                    if len(new.node):
                        new.node[place] = pieces.head[piece]
                        new.along[place] = old.along[step - 1] + share * roads.length[arc]
                    if len(new.elapsed):
                        before = old.elapsed[step - 1]
                        new.elapsed[place] = before + share * (old.elapsed[step] - before)
                    place += 1
            if len(new.node):
                new.node[place] = renumber[old.node[step]]
                new.along[place] = old.along[step]
                new.leg_start[place] = old.leg_start[step]
            if len(new.elapsed):
                new.elapsed[place] = old.elapsed[step]
            place += 1
        lengths[trip] = place - new.start[trip]
