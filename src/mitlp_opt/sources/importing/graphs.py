"""Roads from a networkx or OSMnx graph, or from GraphML."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import ParseError

import numpy as np
import pyarrow as pa

from mitlp_opt.city.network import road_minutes
from mitlp_opt.city.projection import check_crs
from mitlp_opt.core.arrays import Floats, offsets
from mitlp_opt.core.errors import InputError
from mitlp_opt.core.extras import require
from mitlp_opt.instance.positions import Frame
from mitlp_opt.instance.reader import has_pair
from mitlp_opt.instance.roads import read_through
from mitlp_opt.sources.importing.inputs import Sources
from mitlp_opt.sources.importing.options import ImportOptions
from mitlp_opt.sources.importing.road_attributes import (
    BOTH_WAYS,
    FORWARD,
    REVERSIBLE,
    Links,
    read_lengths,
    read_open_roads,
)
from mitlp_opt.sources.importing.road_tags import with_plain_columns
from mitlp_opt.sources.importing.streets import Streets, node_table, refuse_degrees
from mitlp_opt.sources.importing.ways import Traits, Ways
from mitlp_opt.tables.ids import IdIndex
from mitlp_opt.tables.table import cell_text

EXTENSIONS = (".graphml", ".graphml.gz")
_STRAIGHT = np.empty((0, 2))


def is_graph(source: object) -> bool:
    return hasattr(type(source), "is_multigraph")


def read_graphml(path: Path, label: str) -> Any:
    import networkx as nx  # type: ignore[import-untyped]

    try:
        return nx.read_graphml(path, force_multigraph=True)
    except (ParseError, nx.NetworkXError, ValueError, KeyError, OSError, EOFError) as error:
        raise InputError(f"{label} cannot be read as GraphML: {error}") from error


def is_from_osm(graph: Any) -> bool:
    if "osmnx" in str(graph.graph.get("created_with", "")).lower():
        return True
    return any("osmid" in data for *_, data in graph.edges(data=True))


def graph_streets(graph: Any, sources: Sources, options: ImportOptions) -> Streets:
    """A node stays unless all its edges are closed. An edge's `geometry` adds nodes at bends."""
    label = sources.label("roads")
    if not graph.number_of_edges():
        raise InputError(f"{label}: the graph has no edges.")
    names = [str(cell_text(node)) for node in graph]
    rows = [_node_row(name, data) for name, data in zip(names, graph.nodes.values(), strict=True)]
    nodes = sources.table(rows, "nodes", f"{label}, nodes")
    if not has_pair(nodes):
        raise InputError(
            f"{label}: the graph's nodes need the attributes x and y, lon and lat, or pos."
        )
    IdIndex.listed(nodes, "node")
    crs = check_crs(graph.graph["crs"]) if graph.graph.get("crs") else sources.crs
    frame = Frame(nodes, crs)
    refuse_degrees(frame, nodes, frame.own)

    ways, traits, bends, bend_names = _ways(graph, names, frame, sources, options)
    values = np.concatenate([frame.own.values, bends])
    axes = ("lon", "lat") if frame.own.crs.upper() == "EPSG:4326" else frame.own.columns
    points = node_table(label, pa.array(names + bend_names), values, axes)
    frame = Frame(points, crs)
    frame.crs = sources.crs or (crs if axes[0] == "x" else None)
    stops = options.profile.is_stopped_by
    tags = ({key: it for key, it in row.items() if isinstance(it, str)} for row in rows)
    through = read_through(nodes) & ~np.array(["barrier" in it and stops(it) for it in tags])
    lone = np.flatnonzero([not degree for _, degree in graph.degree])
    return Streets.along_ways(points, frame, ways, traits, through, lone)


def _node_row(name: str, data: dict[Any, Any]) -> dict[Any, Any]:
    row = {key: value for key, value in data.items() if str(key).lower() != "id"}
    if "x" not in row and np.shape(row.get("pos", ())) == (2,):
        row["x"], row["y"] = map(float, row["pos"])
    return {**row, "id": name}


def _edge_row(data: dict[Any, Any]) -> dict[Any, Any]:
    """Lists go as text, as in GraphML. Beside them, a plain text would become a list of words."""
    return {key: str(it) if isinstance(it, list) else it for key, it in data.items()}


@dataclass
class _Way:
    """An edge, with the road and the side of it that describe each of its directions."""

    bends: Floats
    forward: tuple[int, int]
    backward: tuple[int, int] | None = None


def _ways(
    graph: Any, names: list[str], frame: Frame, sources: Sources, options: ImportOptions
) -> tuple[Ways, Traits, Floats, list[str]]:
    """The ways, their traits, and their points beyond the graph's nodes, with names."""
    label = f"{sources.label('roads')}, edges"
    number = {node: place for place, node in enumerate(graph)}
    edges = [data for *_, data in graph.edges(data=True)]
    ends = np.array([(number[u], number[v]) for u, v in graph.edges()], np.int32)
    table = sources.table([*map(_edge_row, edges)], "roads", label)
    lengths = read_lengths(table, options)
    if unstated := int(np.isnan(lengths).sum()):
        sources.ledger.notes.append(f"{label}: measured {unstated:,} that have no `length`.")
    metres = np.where(np.isnan(lengths), np.hypot(*np.subtract(*frame.xy[ends.T]).T), lengths)
    direction = np.full(len(edges), FORWARD if graph.is_directed() else BOTH_WAYS, np.int32)
    direction[[str(data.get("oneway")) == "reversible" for data in edges]] = REVERSIBLE
    is_open, is_turned, is_oneway, traits = read_open_roads(
        with_plain_columns(table),
        Links(ends[:, 0], ends[:, 1], metres),
        direction,
        options,
        sources.ledger,
        ways_in_a_row=2 if str(graph.graph.get("simplified")) == "True" else 0,
    )
    usual = options.profile.speed
    slowness = road_minutes(metres[is_open, None], traits.speed, traits.minutes, usual)

    # A directed graph lists a two-way road twice, and its bends must not become two sets of nodes.
    found: dict[tuple[int, int, bytes, str], _Way] = {}

    def add(tail: int, head: int, bends: Floats, likeness: str, arc: tuple[int, int]) -> None:
        if twin := found.get((head, tail, bends[::-1].round(6).tobytes(), likeness)):
            twin.backward = min(twin.backward or arc, arc, key=slowness.__getitem__)
        else:
            key = (tail, head, bends.round(6).tobytes(), likeness)
            way = found.setdefault(key, _Way(bends, arc))
            way.forward = min(way.forward, arc, key=slowness.__getitem__)

    for road, row in enumerate(np.flatnonzero(is_open).tolist()):
        tail, head = ends[row, :: -1 if is_turned[road] else 1].tolist()
        place = f"{label}, row {row + 1}"
        bends = _bends(edges[row].get("geometry"), frame.own.values[tail], place)
        likeness = f"{lengths[row]:.2f} {traits.is_local[road]}"
        add(tail, head, bends, likeness, (road, 0))
        if not is_oneway[road]:
            add(head, tail, bends[::-1], likeness, (road, 1))

    point: list[int] = []
    bend_names: list[str] = []
    earlier: dict[tuple[int, int], int] = {}
    for (tail, head, *_), way in found.items():
        first, taken = len(names) + len(bend_names), earlier.get((tail, head), 0)
        earlier[tail, head] = taken + len(way.bends)
        point += [tail, *range(first, first + len(way.bends)), head]
        bend_names += [
            f"{names[tail]}~{names[head]}.{it + 1}" for it in range(taken, earlier[tail, head])
        ]
    ways = list(found.values())
    start = offsets(np.array([len(way.bends) + 2 for way in ways]))
    oneway = np.array([way.backward is None for way in ways])
    arcs = np.array([(it.forward, it.backward or it.forward) for it in ways])
    roads, sides = arcs[..., 0], arcs[..., 1]
    return (
        Ways(start, np.array(point, np.int32), oneway, lengths[is_open][roads[:, 0]]),
        traits.take(roads[:, 0])._replace(
            speed=traits.speed[roads, sides], minutes=traits.minutes[roads, sides]
        ),
        np.concatenate([way.bends for way in ways]),
        bend_names,
    )


def _bends(geometry: Any, origin: Floats, where: str) -> Floats:
    """The inner points of an edge's line, starting at the end that is nearer to `origin`."""
    if geometry is None or (isinstance(geometry, float) and np.isnan(geometry)):
        return _STRAIGHT
    shapely = require("shapely", "geo", "Reading the geometry of a graph's edges")
    if isinstance(geometry, str):
        geometry = shapely.from_wkt(geometry, on_invalid="ignore")
    if not isinstance(geometry, shapely.LineString) or geometry.is_empty:
        raise InputError(f"{where}: the geometry is not a line.")
    line: Floats = shapely.get_coordinates(geometry)
    to_first, to_last = np.hypot(*(line[[0, -1]] - origin).T)
    if not min(to_first, to_last) <= geometry.length:
        raise InputError(f"{where}: the geometry lies far from its nodes. Is it in their system?")
    return line[1:-1] if to_first <= to_last else line[-2:0:-1]
