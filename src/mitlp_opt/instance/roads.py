"""The `nodes` and `roads` tables."""

from dataclasses import dataclass

import numpy as np

from mitlp_opt.city.city import Network
from mitlp_opt.city.network import build_network, curve_order
from mitlp_opt.city.projection import PLANAR
from mitlp_opt.core.arrays import Floats, Indices
from mitlp_opt.instance.positions import Frame
from mitlp_opt.instance.schema import Tables
from mitlp_opt.tables.ids import IdIndex
from mitlp_opt.tables.numbers import read_flags, read_numbers
from mitlp_opt.tables.table import Table

_LONGEST_ROAD = 4e7  # round the Earth


@dataclass(frozen=True)
class RoadMap:
    """The network before any road is split. Nodes are numbered along a curve, not by id."""

    ids: IdIndex
    node_of: Indices  # by the index of the id
    frame: Frame
    xy: Floats
    given: Floats  # the positions as the table gives them
    network: Network

    def look_up(self, table: Table, column: str) -> Indices:
        return self.node_of[self.ids.look_up(table, column)]

    def name(self, node: int) -> str:
        return self.ids.name(int((self.node_of == node).argmax()))


def read_road_map(tables: Tables, crs: str | None) -> RoadMap:
    nodes = tables.read("nodes", needs_rows=True)
    ids = IdIndex.listed(nodes, "node")
    frame = Frame(nodes, crs)
    frame.refuse_degrees(nodes, frame.own)
    if crs is None and frame.own.crs == PLANAR:
        tables.warnings.append("There is no `crs`, so x and y are taken as metres on a plane.")
    order = curve_order(frame.xy[ids.rows])
    node_of = np.empty(len(ids), np.int32)
    node_of[order] = np.arange(len(ids))
    xy, given = frame.xy[ids.rows[order]], frame.own.values[ids.rows[order]]

    roads = tables.read("roads")
    tail, head = node_of[ids.look_up(roads, "from")], node_of[ids.look_up(roads, "to")]
    length = _lengths(roads, np.hypot(*(xy[tail] - xy[head]).T), tables.warnings)
    back = ~read_flags(roads, "oneway")
    arcs = np.append(tail, head[back]), np.append(head, tail[back]), np.append(length, length[back])
    return RoadMap(ids, node_of, frame, xy, given, build_network(len(ids), *arcs))


def _lengths(roads: Table, straight: Floats, warnings: list[str]) -> Floats:
    if "length" not in roads:
        return straight
    # An inline row may leave the key out; a blank cell is more likely a slip.
    stated = ~roads.omitted.get("length", np.zeros(roads.rows, np.bool_))
    length = straight.copy()
    length[stated] = read_numbers(roads.select(stated), "length", least=0)
    roads.refuse(stated & (length > _LONGEST_ROAD), "length", "metres is longer than any road.")
    apart = straight > 0
    if apart.any() and (ratio := float(np.median(length[apart] / straight[apart]))) < 0.5:
        warnings.append(
            f"{roads.label}: a typical length is {ratio:.2g} times the straight line between its "
            "nodes. Lengths and positions must both be in metres."
        )
    return length
