"""The straight stretches between the roads and the points and sites that lie beside them."""

import math
from typing import NamedTuple

import numpy as np

from mitlp_opt.city.city import OFF_ROAD, Arcs, City, DemandPoints, RoadPlaces
from mitlp_opt.city.snapping import nearest_points
from mitlp_opt.core.arrays import Counts, Floats, Indices, where
from mitlp_opt.core.jit import inner, kernel
from mitlp_opt.demand.travel.legs import NO_SPOT, Homes
from mitlp_opt.instance.data import OffRoad, Sites
from mitlp_opt.instance.settings import Settings

_SAME_SPOT = 0.25  # metres, which a position may lose by being converted or rounded
_HASH_BITS = 24

# With this many points off the nodes, neighbours are measured as one, so that they can be merged.
_FEWEST_TO_GATHER = 20_000
_MOST_ERROR = 45.0  # metres that this may add to a travel, or take from it
_TO_A_NODE, _CELL = 44.0, 50.0  # metres of road that are gathered at a node, and between nodes
_CELL_BITS = 24


class _Joins(NamedTuple):
    """By point, the one or two nodes by which it leaves its road, or is reached."""

    node: Indices  # (n, 2); OFF_ROAD where there is none
    along: Floats  # (n, 2): the travel to each. With one node, this is in `stretch` instead
    stretch: Floats
    moved: Floats  # how far along its road, in metres, it was moved to be with its neighbours
    anchor: Counts  # the same for points with the same `node` and `along`, if they were gathered


class _Exits(NamedTuple):
    """By node of a dead end with no site, from which every way to a site begins alike."""

    next: Indices  # OFF_ROAD for any other node
    mouth: Indices  # where the dead end is left; the node itself for any other
    travel: Floats  # to there

    @classmethod
    def none(cls, nodes: int) -> "_Exits":
        every = np.arange(nodes, dtype=np.int32)
        return cls(np.full_like(every, OFF_ROAD), every, np.zeros(nodes))

    @classmethod
    def of(cls, arcs: Arcs, site_node: Indices) -> "_Exits":
        ways = np.diff(arcs.start)
        ways[site_node] += 2  # so that it is never down to one
        exits = cls.none(len(ways))
        _find_dead_ends(arcs, ways, np.empty(len(ways), np.int32), exits)
        return exits


def travel_a_metre(settings: Settings) -> float:
    """Off the road, in the measure."""
    if not settings.off_road:
        return 0.0
    return 0.06 / settings.off_road_speed if settings.measure == "minutes" else 1.0


def site_stretches(city: City, sites: list[Sites], settings: Settings) -> tuple[Floats, Floats]:
    """Where each of the city's sites really is, and the travel between there and its node."""
    parts = [it.off_road for it in sites if it.off_road is not None]
    own = OffRoad._make(map(np.concatenate, zip(*parts, strict=True)))
    return own.xy, own.metres_from(city.xy[city.site_node]) * travel_a_metre(settings)


def shared_spots(point_xy: Floats, site_xy: Floats) -> tuple[Indices, Indices]:
    """By point and by site, a number that is the same for those at one position, or NO_SPOT."""
    # Few points share a square metre with a site, and only those need to be looked up.
    is_taken = np.zeros(1 << _HASH_BITS, np.bool_)
    for corner in _SAME_SPOT * np.array([(-1, -1), (-1, 1), (1, -1), (1, 1)]):
        is_taken[_square(site_xy + corner)] = True
    maybe = where(is_taken[_square(point_xy)] & ~np.isnan(point_xy[:, 0]))
    of_point, of_site = (np.full(len(it), NO_SPOT, np.int32) for it in (point_xy, site_xy))
    if len(maybe):
        homes, home = np.unique(point_xy[maybe], axis=0, return_inverse=True)
        # Sites and points that are at one position go by the first of those points.
        of_home, apart = nearest_points(site_xy, homes)
        spot, to_home = nearest_points(homes, site_xy)
        of_site[:] = np.where(to_home <= _SAME_SPOT, spot, NO_SPOT)
        of_point[maybe] = np.where(apart <= _SAME_SPOT, of_site[of_home], NO_SPOT)[home.ravel()]
    return of_point, of_site


def _square(xy: Floats) -> Counts:
    east, north = np.floor(np.nan_to_num(xy)).astype(np.int64).T
    return np.asarray((east * 40_503 + north) & ((1 << _HASH_BITS) - 1))


def homes_of(city: City, settings: Settings, spot: Indices, *, adds_up: bool) -> Homes:
    """How the city's points reach the nodes. With `adds_up`, only the sum of travels matters."""
    points, a_metre = city.points, travel_a_metre(settings)
    assert points is not None
    places, size = _places(points, settings), len(spot)
    is_exact = (places.fraction == 0) & (points.stretch * a_metre == 0)
    gathers = a_metre > 0 and size - np.count_nonzero(is_exact) >= _FEWEST_TO_GATHER
    by_end = np.full((size, 2), OFF_ROAD, np.int32), np.zeros((size, 2))
    joins = _Joins(*by_end, points.stretch * a_metre, np.zeros(size), np.empty(size, np.int64))
    arcs = city.network.backward if settings.outbound else city.network.forward
    exits = _Exits.of(arcs, city.site_node) if gathers else _Exits.none(len(city.xy))
    _join_roads(arcs, city.xy, places, exits.next, a_metre if gathers else 0.0, joins)
    node, along, stretch, moved, journey = joins
    at_exit = np.zeros(size, np.bool_)
    if gathers and (marked := city.access_only) is not None:
        # Someone who was moved out of an area for local traffic would lose its other exits.
        at_exit = (places.fraction > 0) & (marked[places.low] != marked[places.high])
        exact = _Joins._make(it[at_exit] for it in joins)
        exact.stretch[:], exact.moved[:] = points.stretch[at_exit] * a_metre, 0
        theirs = RoadPlaces._make(it[at_exit] for it in places)
        _join_roads(arcs, city.xy, theirs, exits.next, 0.0, exact)
        node[at_exit], along[at_exit], stretch[at_exit], moved[at_exit], journey[at_exit] = exact
    if gathers:
        _leave_dead_ends(exits, joins)
        between = journey >= len(city.xy)
        journey[between] = len(city.xy) + np.unique(journey[between], return_inverse=True)[1]
        if not adds_up:
            slack = np.where(is_exact, 0, (_MOST_ERROR - moved) * a_metre)
            journey = _gather_stretches(journey, stretch, slack)
    # A site at someone's own position spares them their stretch, so it is no constant of theirs.
    apart = where((spot != NO_SPOT) | at_exit | ~(is_exact | gathers))
    rows = np.column_stack([it[apart] for it in (node, along, stretch, spot)])
    journey[apart] = journey.max() + 1 + np.unique(rows, axis=0, return_inverse=True)[1].ravel()
    return Homes(node, along, stretch, spot, journey)


def _places(points: DemandPoints, settings: Settings) -> RoadPlaces:
    places = points.joins(settings.off_road, settings.max_snap)
    if not settings.outbound:
        return places
    at_node = (places.fraction == 0) & (places.low == points.node)
    return places._replace(low=np.where(at_node, points.arrival, places.low))


@inner
def _arc(arcs: Arcs, tail: int, head: int) -> int:
    """Its number, or -1."""
    low, high = arcs.start[tail], arcs.start[tail + 1]
    while low < high:
        middle = (low + high) // 2
        if arcs.head[middle] == head:
            return int(middle)
        low, high = (middle + 1, high) if arcs.head[middle] < head else (low, middle)
    return -1


@kernel
def _join_roads(
    arcs: Arcs, xy: Floats, places: RoadPlaces, next_node: Indices, a_metre: float, out: _Joins
) -> None:
    """Points are gathered along their roads, unless `a_metre` is 0."""
    for point in range(len(places.low)):
        low, high, share = places.low[point], places.high[point], places.fraction[point]
        out.node[point, 0] = out.anchor[point] = low
        if share == 0:
            continue
        there, back = _arc(arcs, low, high), _arc(arcs, high, low)
        if back < 0 or next_node[low] == high:
            out.node[point, 0] = out.anchor[point] = high
            out.stretch[point] += (1 - share) * arcs.length[there]
            continue
        if there < 0 or next_node[high] == low:
            out.stretch[point] += share * arcs.length[back]
            continue
        if a_metre:
            # A road that winds, or is slower than the way off it, counts as that much longer.
            size = math.hypot(xy[low, 0] - xy[high, 0], xy[low, 1] - xy[high, 1])
            size = max(size, arcs.length[there] / a_metre, arcs.length[back] / a_metre)
            to_node = min(share, 1 - share) * size
            if to_node <= _TO_A_NODE:
                out.node[point, 0] = out.anchor[point] = low if share <= 0.5 else high
                out.moved[point] = to_node
                continue
            middle = size - 2 * _TO_A_NODE
            cells = math.ceil(middle / _CELL)
            if cells >> _CELL_BITS == 0:
                cell = min(int((share * size - _TO_A_NODE) / middle * cells), cells - 1)
                centre = _TO_A_NODE + (cell + 0.5) * middle / cells
                out.moved[point], share = abs(centre - share * size), centre / size
                out.anchor[point] = len(xy) + (there << _CELL_BITS | cell)
            else:
                out.anchor[point] = len(xy) + (len(arcs.head) << _CELL_BITS) + point
        out.node[point, 1] = high
        out.along[point, 0] = share * arcs.length[back]
        out.along[point, 1] = (1 - share) * arcs.length[there]


@kernel
def _find_dead_ends(arcs: Arcs, ways: Counts, order: Indices, exits: _Exits) -> None:
    """`ways` counts each node's arcs, less those into dead ends that lead back to it."""
    found = 0
    for tip in range(len(ways)):
        node = tip
        while ways[node] == 1 and exits.next[node] == OFF_ROAD:
            arc = arcs.start[node]
            while exits.next[arcs.head[arc]] == node:
                arc += 1
            head = arcs.head[arc]
            if exits.next[head] != OFF_ROAD:  # which keeps a ring from being taken for a dead end
                break
            exits.next[node], exits.travel[node], order[found] = head, arcs.length[arc], node
            ways[head] -= _arc(arcs, head, node) >= 0
            node, found = head, found + 1
    for node in order[:found][::-1]:
        exits.mouth[node] = exits.mouth[exits.next[node]]
        exits.travel[node] += exits.travel[exits.next[node]]


@kernel
def _leave_dead_ends(exits: _Exits, joins: _Joins) -> None:
    """All who live in one dead end then share an anchor, and no travel changes."""
    for point in range(len(joins.anchor)):
        node = joins.node[point, 0]
        if node != OFF_ROAD and joins.node[point, 1] == OFF_ROAD:
            joins.node[point, 0] = joins.anchor[point] = exits.mouth[node]
            joins.stretch[point] += exits.travel[node]


def _gather_stretches(anchor: Counts, stretch: Floats, slack: Floats) -> Counts:
    """Give points of one anchor as few stretches as their slacks allow. Returns their groups."""
    most = stretch + slack
    order = np.argsort(anchor + most / (2 * most.max() + 1))
    group = np.empty(len(anchor), np.int64)
    _gather_runs(order, anchor, stretch, slack, group)
    return group


@kernel
def _gather_runs(
    order: Counts, anchor: Counts, stretch: Floats, slack: Floats, group: Counts
) -> None:
    """A run shares the stretch that is nearest to its mean, of those that suit all its points."""
    first, groups = 0, 0
    while first < len(order):
        end, least, most, total = first, 0.0, np.inf, 0.0
        while end < len(order) and anchor[order[end]] == anchor[order[first]]:
            own, spare = stretch[order[end]], slack[order[end]]
            if end > first and (own - spare > most or own + spare < least):
                break
            least, most, total = max(least, own - spare), min(most, own + spare), total + own
            end += 1
        shared = min(max(total / (end - first), least), most)
        for point in order[first:end]:
            stretch[point], group[point] = shared, groups
        first, groups = end, groups + 1
