"""The imported road network, and how other inputs find their place on it."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from mitlp_opt.city.city import Arcs
from mitlp_opt.city.hierarchy import Hierarchy, build_hierarchy
from mitlp_opt.city.network import build_network, pair_keys, tails
from mitlp_opt.city.routing import shortest_paths
from mitlp_opt.city.snapping import nearest_nodes, nearest_roads
from mitlp_opt.core.arrays import Counts, Floats, Indices, Mask, where
from mitlp_opt.core.control import Control
from mitlp_opt.core.errors import InputError
from mitlp_opt.instance.positions import Frame, Points, read_points
from mitlp_opt.tables.ids import IdIndex, as_text
from mitlp_opt.tables.table import Table

_LEAST_PIECE = 0.1  # of the largest piece; a smaller one is an island
_TIE = 1e-6  # metres


class Roads(NamedTuple):
    tail: Indices
    head: Indices
    length: Floats
    oneway: Mask
    roadside: Mask  # one can stop there, as one cannot on a motorway or in a tunnel


def node_table(label: str, ids: pa.Array, values: Floats, axes: tuple[str, str]) -> Table:
    columns = {"id": ids, axes[0]: values[:, 0].copy(), axes[1]: values[:, 1].copy()}
    return Table(label, len(ids), {name: pa.chunked_array([it]) for name, it in columns.items()})


class Streets:
    """A node is known by its row in `nodes`."""

    def __init__(self, nodes: Table, frame: Frame, roads: Roads) -> None:
        self.nodes, self.frame, self.roads, self.xy = nodes, frame, roads, frame.xy
        self.roadside = np.ones(nodes.rows, np.bool_)  # by node
        for stops in (False, True):
            self.roadside[np.stack([roads.tail, roads.head])[:, roads.roadside == stops]] = stops

    def only(self, kept: Mask) -> "Streets":
        """The same streets with only some of the nodes."""
        tail, head, *_ = self.roads
        inside = kept[tail] & kept[head]
        number = (np.cumsum(kept) - 1).astype(np.int32)
        nodes = self.nodes.select(kept)
        frame = Frame(nodes, self.frame.own.crs if "x" in nodes else None)
        frame.crs = self.frame.crs
        roads = Roads._make(column[inside] for column in self.roads)
        roads = roads._replace(tail=number[roads.tail], head=number[roads.head])
        return Streets(nodes, frame, roads)

    @cached_property
    def ids(self) -> pa.Array:
        cells = self.nodes.column("id")
        return (cells if pa.types.is_integer(cells.type) else as_text(cells)).combine_chunks()

    @cached_property
    def index(self) -> IdIndex:
        return IdIndex.listed(self.nodes, "node")

    def look_up(self, table: Table, column: str) -> Indices:
        return self.index.rows[self.index.look_up(table, column)].astype(np.int32)

    @cached_property
    def arcs(self) -> Arcs:
        tail, head, length, oneway, _ = self.roads
        back = ~oneway
        both = np.append(tail, head[back]), np.append(head, tail[back])
        return build_network(len(self.xy), *both, np.append(length, length[back])).forward

    @cached_property
    def _arc_keys(self) -> Counts:
        return np.append(pair_keys(tails(self.arcs), self.arcs.head), np.iinfo(np.int64).max)

    def find_arcs(self, tail: Indices, head: Indices) -> Counts:
        """The arc from each tail to its head, or -1."""
        keys = pair_keys(tail, head)
        found = np.searchsorted(self._arc_keys, keys)
        return np.where(self._arc_keys[found] == keys, found, -1)

    def along(self, node: Indices) -> Floats:
        """The distance travelled at each of a run of nodes. Where no road leads on, it stays."""
        steps = np.append(self.arcs.length, 0.0)[self.find_arcs(node[:-1], node[1:])]
        return np.append(0.0, np.cumsum(steps))

    @cached_property
    def piece(self) -> Indices:
        """Nodes of one piece can all be reached from each other."""
        arcs, size = self.arcs, len(self.xy)
        graph = csr_array((np.ones(len(arcs.head), np.int8), arcs.head, arcs.start), (size, size))
        return np.asarray(connected_components(graph, connection="strong")[1], np.int32)

    @cached_property
    def mainland(self) -> Mask:
        """The nodes that are not on an island or a one-way dead end."""
        sizes = np.bincount(self.piece)
        least = max(_LEAST_PIECE * sizes.max(), min(2, sizes.max()))
        return np.asarray(sizes[self.piece] >= least)

    @cached_property
    def hierarchy(self) -> Hierarchy:
        return build_hierarchy(self.arcs)

    def connects(self, source: Indices, target: Indices, control: Control) -> Mask:
        """Whether a road leads from each source to its target."""
        joined: Mask = self.piece[source] == self.piece[target]
        if len(unsure := np.flatnonzero(~joined)):
            start, _ = shortest_paths(self.hierarchy, source[unsure], target[unsure], control)
            joined[unsure] = np.diff(start) > 0
        return joined

    def place(self, table: Table, prefix: str = "") -> tuple[Points, Floats]:
        """A table's positions as it gives them, and in metres."""
        points = read_points(table, self.frame.crs, prefix)
        try:
            self.frame.refuse_degrees(table, points)
        except InputError as error:
            x, y = (table.written.get(name, name) for name in points.columns)
            raise InputError(
                f"{table.label}: the positions in {x!r} and {y!r} look like degrees, not metres. "
                f"Add --crs EPSG:4326, or map them to {prefix}lon and {prefix}lat with --columns."
            ) from error
        return points, self.frame.metres(table, points)

    def position(self, points: Points) -> dict[str, Floats]:
        """The columns that give the points as the nodes are given."""
        return self.frame.position(self.frame.as_own(points))

    def snap(self, xy: Floats) -> tuple[Indices, Floats]:
        """The nearest node at which a trip can start or end, and the distance to it."""
        usable = self.mainland & self.roadside
        nodes = where(usable if usable.any() else self.mainland)
        nearest, distance = nearest_nodes(self.xy[nodes], xy)
        return nodes[nearest], distance

    def is_near(self, xy: Floats, within: float) -> Mask:
        """Whether a road passes within that distance of each point."""
        near = ((xy >= self.xy.min(0) - within) & (xy <= self.xy.max(0) + within)).all(1)
        unsure = np.flatnonzero(near)
        unsure = unsure[nearest_nodes(self.xy, xy[unsure])[1] > within]
        if len(unsure):
            near[unsure] = nearest_roads(self.xy, self.arcs, xy[unsure], within)[1] <= within
        return np.asarray(near)

    def nearest_roadside(self, xy: Floats, within: float) -> tuple[Floats, Floats]:
        """How far each point is from a road on which one can stop, and that place on it, as the
        nodes are given. The distance is NaN where no other road is nearer.
        """
        tail, head, length, _, stops = self.roads
        if stops.all() or not stops.any():
            return np.full(len(xy), np.nan), xy
        arcs = build_network(len(self.xy), tail[stops], head[stops], length[stops]).forward
        (low, high, fraction), distance = nearest_roads(self.xy, arcs, xy, within)
        distance[distance <= nearest_roads(self.xy, self.arcs, xy, within)[1] + _TIE] = np.nan
        given = self.frame.own.values
        return distance, given[low] + fraction[:, None] * (given[high] - given[low])

    def tables(self) -> dict[str, pa.Table]:
        tail, head, length, oneway, _ = self.roads
        ends = {"from": self.ids.take(tail), "to": self.ids.take(head)}
        return {
            "nodes": pa.table({"id": self.ids, **self.frame.position(self.frame.own.values)}),
            "roads": pa.table({**ends, "length": length, "oneway": oneway}),
        }


TOLERANCE = 5.0  # metres between a straight road and the line that it stands for
SPACING = 100.0  # metres between nodes, where the line has points that close


class Ways(NamedTuple):
    """The points of way w are `point[start[w]:start[w + 1]]`, and there are two at least."""

    start: Counts
    point: Indices
    oneway: Mask
    length: Floats  # NaN where it is to be measured

    def way_of_steps(self) -> Counts:
        return np.repeat(np.arange(len(self.oneway)), np.diff(self.start))


def roads_along(ways: Ways, xy: Floats, roadside: Mask | None = None) -> Roads:
    """Roads between the points that are kept. Each is as long as its part of the line."""
    line, way = xy[ways.point], ways.way_of_steps()
    first, last = ways.start[:-1], ways.start[1:] - 1
    along = np.append(0.0, np.cumsum(np.hypot(*np.diff(line, axis=0).T) * (way[1:] == way[:-1])))
    kept = np.bincount(ways.point)[ways.point] > 1
    kept[first] = kept[last] = True
    _keep_bends(line, along, kept)

    steps = np.flatnonzero(kept)
    inside = way[steps[:-1]] == way[steps[1:]]
    before, after = steps[:-1][inside], steps[1:][inside]
    owner, length = way[before], along[after] - along[before]
    measured, stated = (along[last] - along[first])[owner], ways.length[owner]
    share = np.divide(length, measured, out=np.ones(len(length)), where=measured > 0)
    length = np.where(np.isnan(stated), length, stated * share)
    tail, head = ways.point[before], ways.point[after]
    proper = tail != head
    stops = np.ones(len(owner), np.bool_) if roadside is None else roadside[owner]
    return Roads(*(it[proper] for it in (tail, head, length, ways.oneway[owner], stops)))


def _keep_bends(line: Floats, along: Floats, kept: Mask) -> None:
    """Douglas and Peucker's rule on all stretches at once, and then halving of the long ones."""
    free = np.flatnonzero(~kept)
    while len(free):
        steps = np.flatnonzero(kept)
        stretch = np.searchsorted(steps, free)
        before, after = steps[stretch - 1], steps[stretch]
        chord, offset = line[after] - line[before], line[free] - line[before]
        foot = (offset * chord).sum(1) / np.maximum((chord**2).sum(1), 1e-12)
        away = np.hypot(*(offset - foot.clip(0, 1)[:, None] * chord).T)
        middle = np.minimum(along[free] - along[before], along[after] - along[free])
        is_long = along[after] - along[before] > SPACING
        # A bend comes before any halving, and a node just beside another would halve nothing.
        halving = np.where(is_long & (middle > SPACING / 10), -1 / (1 + middle), -np.inf)
        merit = np.where(away > TOLERANCE, away, halving)
        firsts = np.flatnonzero(np.diff(stretch, prepend=-1))
        best = np.lexsort((-merit, stretch))[firsts]
        splits = np.isfinite(merit[best])
        kept[free[best[splits]]] = True
        free = free[np.repeat(splits, np.diff(firsts, append=len(free))) & ~kept[free]]
