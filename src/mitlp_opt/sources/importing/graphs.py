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
from mitlp_opt.instance.roads import read_through
from mitlp_opt.sources.importing.columns import has_pair
from mitlp_opt.sources.importing.inputs import Sources
from mitlp_opt.sources.importing.options import ImportOptions
from mitlp_opt.sources.importing.road_attributes import read_lengths, read_traits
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
    """Every node of the graph stays. An edge's `geometry` adds nodes where it bends."""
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

    ways, traits, bends, bend_names = _ways(graph, names, frame.own.values, sources, options)
    values = np.concatenate([frame.own.values, bends])
    axes = ("lon", "lat") if frame.own.crs.upper() == "EPSG:4326" else frame.own.columns
    points = node_table(label, pa.array(names + bend_names), values, axes)
    frame = Frame(points, crs)
    frame.crs = sources.crs or (crs if axes[0] == "x" else None)
    return Streets.along_ways(points, frame, ways, traits, read_through(nodes))


def _node_row(name: str, data: dict[Any, Any]) -> dict[Any, Any]:
    row = {key: value for key, value in data.items() if str(key).lower() != "id"}
    if "x" not in row and np.shape(row.get("pos", ())) == (2,):
        row["x"], row["y"] = map(float, row["pos"])
    return {**row, "id": name}


def _edge_row(data: dict[Any, Any]) -> dict[Any, Any]:
    """In a column that holds some lists, each plain name would be read as a list of its words."""
    name = data.get("name")
    return data | {"name": name[0]} if isinstance(name, list) and name else data


@dataclass
class _Way:
    """An edge, with the row of the table of edges that describes each of its directions."""

    bends: Floats
    forward: int
    backward: int | None


def _ways(
    graph: Any, names: list[str], positions: Floats, sources: Sources, options: ImportOptions
) -> tuple[Ways, Traits, Floats, list[str]]:
    """The ways, their traits, and their points beyond the graph's nodes, with names."""
    label = f"{sources.label('roads')}, edges"
    number = {node: place for place, node in enumerate(graph)}
    edges = [(number[u], number[v], data) for u, v, data in graph.edges(data=True)]
    table = sources.table([_edge_row(data) for *_, data in edges], "roads", label)
    lengths = read_lengths(table, options)
    if unstated := int(np.isnan(lengths).sum()):
        sources.ledger.notes.append(f"{label}: measured {unstated:,} that have no `length`.")
    simplified = str(graph.graph.get("simplified")) == "True"
    traits = read_traits(table, options, sources.ledger, is_graph=True, simplified=simplified)
    metres = np.nan_to_num(lengths, nan=1.0)
    slowness = road_minutes(metres, traits.speed[:, 0], traits.minutes[:, 0], options.speed)

    def quicker(row: int, other: int | None) -> int:
        return row if other is None or slowness[row] < slowness[other] else other

    # A directed graph lists a two-way road twice, and its bends must not become two sets of nodes.
    found: dict[tuple[int, int, bytes, str], _Way] = {}
    for row, (tail, head, data) in enumerate(edges):
        bends = _bends(data.get("geometry"), positions[tail], f"{label}, row {row + 1}")
        size = f"{lengths[row]:.2f}"
        if twin := found.get((head, tail, bends[::-1].round(6).tobytes(), size)):
            twin.backward = quicker(row, twin.backward)
        else:
            key = (tail, head, bends.round(6).tobytes(), size)
            way = found.setdefault(key, _Way(bends, row, None))
            way.forward = quicker(row, way.forward)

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
    oneway = np.array([way.backward is None for way in ways]) & graph.is_directed()
    rows = np.array(
        [(it.forward, it.forward if it.backward is None else it.backward) for it in ways]
    )
    return (
        Ways(start, np.array(point, np.int32), oneway, lengths[rows[:, 0]]),
        traits.take(rows[:, 0])._replace(
            speed=traits.speed[rows, 0], minutes=traits.minutes[rows, 0]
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
