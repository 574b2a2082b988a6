"""The imported road network, and how other inputs find their place on it."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from mitlp_opt.city.access import Access
from mitlp_opt.city.city import Arcs, RoadPlaces
from mitlp_opt.city.hierarchy import Hierarchy, build_hierarchy
from mitlp_opt.city.network import (
    arcs_among,
    arrival_nodes,
    build_network,
    pair_keys,
    road_minutes,
    split_terminals,
    tails,
)
from mitlp_opt.city.snapping import NodeFinder, nearest_roads
from mitlp_opt.core.arrays import Counts, Floats, Indices, Mask, where
from mitlp_opt.core.control import Control
from mitlp_opt.core.errors import InputError
from mitlp_opt.instance.positions import Frame, Points, read_points
from mitlp_opt.sources.importing.ways import Roads, Stopping, Traits, Ways, roads_along
from mitlp_opt.tables.ids import IdIndex, as_text
from mitlp_opt.tables.table import Table

_LEAST_PIECE = 0.1  # of the largest piece; a smaller one is an island
_TIE = 1e-6  # metres


def node_table(label: str, ids: pa.Array, values: Floats, axes: tuple[str, str]) -> Table:
    columns = {"id": ids, axes[0]: values[:, 0].copy(), axes[1]: values[:, 1].copy()}
    return Table(label, len(ids), {name: pa.chunked_array([it]) for name, it in columns.items()})


@dataclass(frozen=True, eq=False)
class Streets:
    """A node is known by its row in `nodes`."""

    nodes: Table
    frame: Frame
    roads: Roads
    through: Mask  # by node: routes may pass it
    is_open_end: Mask  # by node: one can stop there, whatever its roads are
    usual_speed: float | None = None  # km/h, for roads with no speed; None to count in metres
    scale: float = 1.0  # by which the given x and y were multiplied
    access_only: Mask | None = None  # by node, as in `City`
    # By the two ends of a local road as it was given, the nodes that now stand between them.
    added: dict[tuple[int, int], list[int]] = field(default_factory=dict)

    @classmethod
    def along_ways(
        cls,
        nodes: Table,
        frame: Frame,
        ways: Ways,
        traits: Traits,
        through: Mask | None = None,
        lone: Counts | None = None,
    ) -> "Streets":
        """The first nodes are those of `through`. A node stays if a road joins it, or is `lone`."""
        given = np.empty(0, np.bool_) if through is None else through
        roads = roads_along(ways, frame.xy, traits)
        is_open_end, is_used = np.zeros((2, nodes.rows), np.bool_)
        is_open_end[ways.ends(traits.has_open_ends)] = True
        is_used[[] if lone is None else lone] = is_used[roads.tail] = is_used[roads.head] = True
        roads.refuse_none(nodes.label)
        through = np.append(given, np.ones(nodes.rows - len(given), np.bool_))
        return cls(nodes, frame, roads, through, is_open_end).only(is_used)

    def only(self, kept: Mask) -> "Streets":
        """The same streets with only some of the nodes."""
        if kept.all():
            return self
        number = (np.cumsum(kept) - 1).astype(np.int32)
        nodes = self.nodes.select(kept)
        frame = Frame(nodes, self.frame.own.crs if "x" in nodes else None)
        frame.crs = self.frame.crs
        roads = self.roads.take(kept[self.roads.tail] & kept[self.roads.head])
        return replace(
            self,
            nodes=nodes,
            frame=frame,
            roads=roads._replace(tail=number[roads.tail], head=number[roads.head]),
            through=self.through[kept],
            is_open_end=self.is_open_end[kept],
            access_only=None if self.access_only is None else self.access_only[kept],
        )

    @property
    def xy(self) -> Floats:
        return self.frame.xy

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
    def roadside(self) -> Mask:
        """The nodes at which a trip can start or end."""
        return self._nodes_with(Stopping.WHERE_ASKED)

    @cached_property
    def candidates(self) -> Mask:
        """The nodes that are sure to have room for a site."""
        return self._nodes_with(Stopping.ANYWHERE) & self.through

    def _nodes_with(self, stopping: Stopping) -> Mask:
        ends, found = np.stack([self.roads.tail, self.roads.head]), np.ones(len(self.xy), np.bool_)
        found[ends] = False
        found[ends[:, self.roads.traits.stopping >= stopping]] = True
        return found | self.is_open_end

    @cached_property
    def arcs(self) -> Arcs:
        """Their lengths are in the measure."""
        tail, head, length, oneway, traits = self.roads
        cost, back = np.column_stack([length, length]), ~oneway
        if self.usual_speed is not None:
            cost = road_minutes(cost, traits.speed, traits.minutes, self.usual_speed)
        both = np.append(tail, head[back]), np.append(head, tail[back])
        return build_network(len(self.xy), *both, np.append(cost[:, 0], cost[back, 1])).forward

    @cached_property
    def _arc_keys(self) -> Counts:
        return np.append(pair_keys(tails(self.arcs), self.arcs.head), np.iinfo(np.int64).max)

    def find_arcs(self, tail: Indices, head: Indices) -> Counts:
        """The arc from each tail to its head, or -1."""
        keys = pair_keys(tail, head)
        found = np.searchsorted(self._arc_keys, keys)
        return np.where(self._arc_keys[found] == keys, found, -1)

    def with_added(self, start: Counts, node: Indices, is_path: Mask) -> tuple[Counts, Indices]:
        """Runs of nodes, with the `added` ones in each that `is_path`."""
        if not self.added:
            return start, node
        is_step = np.repeat(is_path, np.diff(start))
        is_step[start[1:] - 1] = False
        steps = where(is_step[:-1] & (self.find_arcs(node[:-1], node[1:]) < 0))
        pairs = zip(node[steps].tolist(), node[steps + 1].tolist(), strict=True)
        more = [self.added.get(it, []) for it in pairs]
        at = np.repeat(steps + 1, np.array([*map(len, more)], np.int64))
        nodes = np.array([it for some in more for it in some], np.int32)
        return start + np.searchsorted(at, start), np.insert(node, at, nodes)

    def along(self, node: Indices) -> Floats:
        """The travel so far at each of a run of nodes. Where no road leads on, it stays."""
        steps = np.append(self.arcs.length, 0.0)[self.find_arcs(node[:-1], node[1:])]
        return np.append(0.0, np.cumsum(steps))

    @cached_property
    def piece(self) -> Indices:
        """Nodes of one piece can all be reached from each other."""
        arcs = self.arcs if self.through.all() else arcs_among(self.arcs, self.through)
        size = len(self.xy)
        graph = csr_array((np.ones(len(arcs.head), np.int8), arcs.head, arcs.start), (size, size))
        return np.asarray(connected_components(graph, connection="strong")[1], np.int32)

    @cached_property
    def mainland(self) -> Mask:
        """The nodes that are not on an island or a one-way dead end."""
        sizes = np.bincount(self.piece)
        least = max(_LEAST_PIECE * sizes.max(), min(2, sizes.max()))
        found: Mask = sizes[self.piece] >= least
        # A node that no route passes is a piece by itself, and belongs where its roads lead.
        ends = np.stack([self.roads.tail, self.roads.head])
        found[ends[~self.through[ends] & found[ends[::-1]]]] = True
        return found

    def routes(
        self, source: Indices, target: Indices, control: Control, cost: Floats | None = None
    ) -> tuple[Counts, Indices]:
        """The least routes as `shortest_paths` gives them, by the arcs' own cost or another."""
        access, hierarchy = self._routing if cost is None else self._prepare(cost)
        start, node = access.routes(hierarchy, source, arrival_nodes(self.through)[target], control)
        if self.through.all():
            return start, node
        return start, np.append(np.arange(len(self.xy), dtype=np.int32), where(~self.through))[node]

    @cached_property
    def _routing(self) -> tuple[Access, Hierarchy]:
        return self._prepare(self.arcs.length)

    def _prepare(self, cost: Floats) -> tuple[Access, Hierarchy]:
        arcs = split_terminals(self.through, tails(self.arcs), self.arcs.head, cost)
        rows = np.append(np.arange(len(self.xy)), where(~self.through)).astype(np.int64)
        marked = None if self.access_only is None else self.access_only[rows]
        access = Access.of(build_network(len(rows), *arcs), marked)
        return access, build_hierarchy(access.arcs)

    def connects(self, source: Indices, target: Indices, control: Control) -> Mask:
        """Whether a road leads from each source to its target."""
        joined: Mask = self.piece[source] == self.piece[target]
        if len(unsure := np.flatnonzero(~joined)):
            joined[unsure] = np.diff(self.routes(source[unsure], target[unsure], control)[0]) > 0
        return joined

    def place(self, table: Table, prefix: str = "") -> tuple[Points, Floats]:
        """A table's positions as it gives them, and in metres."""
        points = read_points(table, self.frame.crs, prefix)
        points = points._replace(values=points.values * self.scale)
        refuse_degrees(self.frame, table, points, prefix)
        return points, self.frame.metres(table, points)

    def position(self, points: Points) -> dict[str, Floats]:
        """The columns that give the points as the nodes are given."""
        return self.frame.position(self.frame.as_own(points))

    def snap(self, xy: Floats) -> tuple[Indices, Floats]:
        """The nearest node at which a trip can start or end, and the distance to it."""
        usable = self.mainland & self.roadside
        nodes = where(usable if usable.any() else self.mainland)
        nearest, distance = NodeFinder(self.xy[nodes]).nearest(xy)
        return nodes[nearest], distance

    def is_near(self, xy: Floats, within: float) -> Mask:
        """Whether a road passes within that distance of each point."""
        near = ((xy >= self.xy.min(0) - within) & (xy <= self.xy.max(0) + within)).all(1)
        unsure = np.flatnonzero(near)
        unsure = unsure[NodeFinder(self.xy).nearest(xy[unsure])[1] > within]
        if len(unsure):
            near[unsure] = nearest_roads(self.xy, self.arcs, xy[unsure])[1] <= within
        return np.asarray(near)

    @cached_property
    def _street_kinds(self) -> tuple[Mask, Mask, Mask]:
        """By road: it joins no terminal; one can also stop on it; it is also on the mainland."""
        tail, head, *_, traits = self.roads
        is_street = self.through[tail] & self.through[head]
        stops = is_street & (traits.stopping >= Stopping.WHERE_ASKED)
        stops = stops if stops.any() else is_street
        return is_street, stops, stops & self.mainland[tail] & self.mainland[head]

    def to_roadside(self, xy: Floats) -> Floats:
        """How far each point is from a road that can be joined."""
        joined = self._street_kinds[2]
        return self._nearest_of(joined, xy)[1] if joined.any() else np.full(len(xy), np.inf)

    def nearest_roadside(self, xy: Floats, within: float) -> tuple[Floats, Floats]:
        """How far each point is from a road on which a site can lie, and that place on it, as the
        nodes are given. The distance is NaN where loading would choose that road anyway.
        """
        is_street, stops, joined = self._street_kinds
        if joined.all() or not stops.any():
            return np.full(len(xy), np.nan), xy
        (low, high, fraction), distance = self._nearest_of(stops, xy)
        if joined.any() and (joined != stops).any():
            # A car park that the map leaves unjoined must not cut off the site beside it.
            places, to_mainland = self._nearest_of(joined, xy)
            near = to_mainland <= within
            low[near], high[near], fraction[near] = (column[near] for column in places)
            distance[near] = to_mainland[near]
        is_nearest = distance <= self._nearest_of(is_street, xy)[1] + _TIE
        distance[is_nearest & (distance <= within)] = np.nan
        given = self.frame.own.values
        return distance, given[low] + fraction[:, None] * (given[high] - given[low])

    def _nearest_of(self, chosen: Mask, xy: Floats) -> tuple[RoadPlaces, Floats]:
        tail, head, length, *_ = self.roads.take(chosen)
        arcs = build_network(len(self.xy), tail, head, length).forward
        return nearest_roads(self.xy, arcs, xy)

    def tables(self) -> dict[str, pa.Table]:
        """A road whose speed or time differs by direction becomes two one-way roads."""
        tail, head, length, oneway, traits = self.roads
        timing = {"minutes": traits.minutes, "speed": traits.speed}
        forward, back = np.stack([*timing.values()]).T
        differs = ~np.isclose(forward, back, rtol=1e-9, equal_nan=True)
        twice, joined = ~oneway & differs.any(1), self._street_kinds[2]
        roads = {
            "from": self.ids.take(np.append(tail, head[twice])),
            "to": self.ids.take(np.append(head, tail[twice])),
            "length": np.append(length, length[twice]),
            "oneway": np.append(oneway | twice, twice[twice]),
            "roadside": np.append(joined, joined[twice]),
        }
        for name, values in timing.items():
            if not np.isnan(column := np.append(values[:, 0], values[twice, 1])).all():
                roads[name] = pa.array(column, from_pandas=True)
        # A place above a tunnel or under a bridge is not in that street.
        street = np.where(traits.stopping == Stopping.NOWHERE, np.array(None), traits.street)
        if any(street):
            roads["street"] = pa.array(np.append(street, street[twice]), pa.large_string())
        nodes = {"id": self.ids, **self.frame.position(self.frame.own.values)}
        if not self.through.all():
            nodes["through"] = self.through
        if self.access_only is not None:
            nodes["access_only"] = self.access_only
        return {"nodes": pa.table(nodes), "roads": pa.table(roads)}


def refuse_degrees(frame: Frame, table: Table, points: Points, prefix: str = "") -> None:
    """As `Frame.refuse_degrees`, in the terms of an import."""
    if frame.suspects_degrees(points):
        x, y = (table.written.get(name, name) for name in points.columns)
        raise InputError(
            f"{table.label}: the positions in {x!r} and {y!r} look like degrees, not metres. "
            f"Add --crs EPSG:4326, or map them to {prefix}lon and {prefix}lat with --columns."
        )
