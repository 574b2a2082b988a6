"""The `nodes` and `roads` tables."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from mitlp_opt.city.access import Access
from mitlp_opt.city.basemap import Basemap
from mitlp_opt.city.city import Network
from mitlp_opt.city.network import (
    arrival_nodes,
    build_network,
    curve_order,
    key_pairs,
    pair_keys,
    road_minutes,
    split_terminals,
)
from mitlp_opt.city.projection import PLANAR
from mitlp_opt.city.snapping import NodeFinder, Roadside
from mitlp_opt.core.arrays import Floats, Indices, Mask
from mitlp_opt.core.errors import InputError
from mitlp_opt.core.findings import Finding
from mitlp_opt.instance.basemap import read_basemap, with_localities
from mitlp_opt.instance.data import Sites
from mitlp_opt.instance.lengths import (
    METRES_IN,
    length_ratios,
    lies_on_a_grid,
    refuse_other_unit,
    refuse_shortness,
    refuse_winding,
    shortness_warnings,
)
from mitlp_opt.instance.positions import Frame
from mitlp_opt.instance.schema import Tables, filled_positions
from mitlp_opt.instance.settings import Settings
from mitlp_opt.instance.street_names import NamedRoads, read_named_roads
from mitlp_opt.tables.ids import IdIndex
from mitlp_opt.tables.numbers import read_flags, read_numbers
from mitlp_opt.tables.table import Table

_LONGEST_ROAD = 4e7  # metres, round the Earth
_MOST_MINUTES = 1e6  # for one road
_SLOWEST = 0.01  # km/h


class Units(NamedTuple):
    """What an instance says of the numbers in its tables."""

    crs: str | None
    length_unit: str | None
    was_imported: bool  # so its lengths were accepted once already


@dataclass(frozen=True)
class RoadMap:
    """The network before any road is split. Nodes are numbered along a curve, not by id.

    A terminal, which no route may pass, is two nodes: routes leave from the one that its id
    names, and end at its `arrival`. Those second nodes come after all the others.
    """

    ids: IdIndex
    node_of: Indices  # by the index of the id
    frame: Frame
    xy: Floats
    given: Floats  # the positions as the table gives them
    network: Network
    through: Mask  # by node that has an id
    named: NamedRoads | None = None
    no_stopping: Indices | None = None  # as in `Intake`; None if the table does not say
    was_imported: bool = False
    access_only: Mask | None = None  # as in `City`
    basemap: Basemap | None = None

    def with_addresses(self, sites: Sites) -> Sites:
        """Each gets its `street` and its `locality`, where those are known."""
        sites = with_localities(sites, self.basemap.places) if self.basemap else sites
        return self.named.with_streets(sites) if self.named else sites

    def look_up(self, table: Table, column: str) -> Indices:
        return self.node_of[self.ids.look_up(table, column)]

    def name(self, node: int) -> str:
        if node >= len(self.ids):
            node = int(np.flatnonzero(~self.through)[node - len(self.ids)])
        return self.ids.name(int((self.node_of == node).argmax()))

    def arrival(self, nodes: Indices) -> Indices:
        """Where routes to those nodes end."""
        return nodes if self.through.all() else arrival_nodes(self.through)[nodes]

    def nearest_nodes(self, xy: Floats) -> tuple[Indices, Floats]:
        """The node from which each point's routes leave, and the distance to it."""
        return self._node_finder.nearest(xy)

    def has_stretch(self, table: Table) -> Mask:
        """Imports once named the node beside a position, and had no column to say so."""
        return has_stretch(table, despite_node=self.was_imported and table.is_stored)

    # These are kept for the trips and the sites of changed copies.

    @cached_property
    def access(self) -> Access:
        return Access.of(self.network, self.access_only)

    @cached_property
    def _node_finder(self) -> NodeFinder:
        return NodeFinder(self.xy[: len(self.ids)])

    @cached_property
    def roadside(self) -> Roadside:
        is_open = np.append(self.through, np.zeros(len(self.xy) - len(self.ids), np.bool_))
        closed = np.empty((2, 0), np.int32) if self.no_stopping is None else self.no_stopping
        return Roadside(self.xy, self.network.forward, is_open, closed)


def read_road_map(tables: Tables, units: Units, settings: Settings) -> RoadMap:
    nodes = tables.read("nodes", needs_rows=True)
    ids = IdIndex.listed(nodes, "node")
    frame = Frame(nodes, units.crs)
    frame.refuse_degrees(nodes, frame.own)
    if units.crs is None and frame.own.crs == PLANAR:
        tables.warnings.append(on_a_plane("`crs`"))
    order = curve_order(frame.xy[ids.rows])
    node_of = np.empty(len(ids), np.int32)
    node_of[order] = np.arange(len(ids))
    rows = ids.rows[order]
    through = read_through(nodes)[rows]
    rows = np.append(rows, rows[~through])
    xy, given = frame.xy[rows], frame.own.values[rows]

    roads = tables.read("roads")
    tail, head = node_of[ids.look_up(roads, "from")], node_of[ids.look_up(roads, "to")]
    straight = np.hypot(*(xy[tail] - xy[head]).T)
    cost = _lengths(roads, straight, units, frame, tables.warnings)
    if settings.measure == "minutes":
        cost = road_minutes(cost, read_speeds(roads), read_minutes(roads), settings.speed)
    back = ~read_flags(roads, "oneway" if "oneway" in roads else "directed")
    arcs = np.append(tail, head[back]), np.append(head, tail[back]), np.append(cost, cost[back])
    network = build_network(len(xy), *split_terminals(through, *arcs))
    speed = np.full(roads.rows, settings.speed)
    if "street" in roads:
        with suppress(InputError):  # they only rank the streets, and metres need no speeds
            speed = np.nan_to_num(read_speeds(roads), nan=settings.speed)
    named = read_named_roads(roads, tail, head, xy, speed)
    closed = _no_stopping(roads, tail, head) if "roadside" in roads else None
    marked = read_flags(nodes, "access_only")[rows]
    local = marked if marked.any() else None
    described = (
        named,
        closed,
        units.was_imported,
        local,
        read_basemap(tables.read("basemap"), frame),
    )
    return RoadMap(ids, node_of, frame, xy, given, network, through, *described)


def _no_stopping(roads: Table, tail: Indices, head: Indices) -> Indices:
    """Two nodes that several roads join are listed only if none of those can be joined."""
    keys = pair_keys(np.minimum(tail, head), np.maximum(tail, head))
    is_open = read_flags(roads, "roadside") | ~roads.filled("roadside")
    return np.array(key_pairs(np.setdiff1d(keys[~is_open], keys[is_open])))


def has_stretch(table: Table, despite_node: bool = False) -> Mask:
    """By row of points, sites or facilities: whether its way to the road counts as travel."""
    usual = ~table.filled("node") | despite_node
    stated = np.where(table.filled("off_road"), read_flags(table, "off_road"), usual)
    return np.asarray(stated & filled_positions(table))


def read_through(nodes: Table) -> Mask:
    """Whether routes may pass each node. A blank is yes."""
    return read_flags(nodes, "through") | ~nodes.filled("through")


def read_speeds(roads: Table, column: str = "speed") -> Floats:
    """NaN where there is none."""
    speed = read_numbers(roads, column, np.nan)
    problem = "is not a speed. Leave the cell blank if it is unknown, or the road out if closed."
    roads.refuse(speed < _SLOWEST, column, problem)
    return speed


def read_minutes(roads: Table, column: str = "minutes") -> Floats:
    """NaN where there are none."""
    minutes = read_numbers(roads, column, np.nan, least=0)
    roads.refuse(minutes > _MOST_MINUTES, column, "is longer than any road takes.")
    return minutes


def _lengths(
    roads: Table, straight: Floats, units: Units, frame: Frame, warnings: list[Finding]
) -> Floats:
    """In metres."""
    if "length" not in roads:
        return straight
    # An inline row may leave the key out; a blank cell is more likely a slip.
    stated = ~roads.omitted.get("length", np.zeros(roads.rows, np.bool_))
    unit, length = units.length_unit, straight.copy()
    length[stated] = read_numbers(roads.select(stated), "length", least=0) * METRES_IN[unit or "m"]
    problem = f"{unit or 'metres'} is longer than any road."
    roads.refuse(stated & (length > _LONGEST_ROAD), "length", problem)
    ratios = length_ratios(length[stated], straight[stated])
    if unit is None:
        suspects_feet = frame.plane.is_given_in_feet and not units.was_imported
        setting = '"length_unit": "{}"'
        refuse_other_unit(roads.label, ratios, setting, suspects_feet)
        if not units.was_imported:
            on_grid = not frame.plane.on_earth and lies_on_a_grid(frame.xy)
            refuse_shortness(roads.label, ratios, setting, on_grid and units.crs is None)
            if on_grid or frame.plane.on_earth:
                refuse_winding(roads.label, ratios, setting)
    warnings += shortness_warnings(roads.label, ratios)
    return length


def on_a_plane(setting: str) -> Finding:
    return Finding(
        "on_a_plane",
        "There is no {setting}, so x and y are taken as metres on a plane.",
        "Positions are taken as metres on a flat plane.",
        setting=setting,
    )
