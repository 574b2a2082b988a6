"""Roads from a networkx or OSMnx graph, or from GraphML."""

from pathlib import Path
from typing import Any
from xml.etree.ElementTree import ParseError

import numpy as np
import pyarrow as pa

from mitlp_opt.city.projection import check_crs
from mitlp_opt.core.arrays import Floats, Mask, offsets
from mitlp_opt.core.errors import InputError
from mitlp_opt.core.extras import require
from mitlp_opt.instance.positions import Frame
from mitlp_opt.sources.importing.columns import has_pair
from mitlp_opt.sources.importing.inputs import Sources
from mitlp_opt.sources.importing.osm_rules import has_roadside
from mitlp_opt.sources.importing.streets import Streets, Ways, node_table, roads_along
from mitlp_opt.tables.ids import IdIndex
from mitlp_opt.tables.numbers import read_numbers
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


def graph_streets(graph: Any, sources: Sources) -> Streets:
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
    frame.refuse_degrees(nodes, frame.own)

    ways, roadside, bends, bend_names = _ways(graph, names, frame.own.values, sources)
    values = np.concatenate([frame.own.values, bends])
    axes = ("lon", "lat") if frame.own.crs.upper() == "EPSG:4326" else frame.own.columns
    points = node_table(nodes.label, pa.array(names + bend_names), values, axes)
    frame = Frame(points, crs)
    frame.crs = sources.crs or (crs if axes[0] == "x" else None)
    roads = roads_along(ways, frame.xy, roadside)
    is_used = np.arange(len(values)) < len(names)
    is_used[roads.tail] = is_used[roads.head] = True
    return Streets(points, frame, roads).only(is_used)


def _node_row(name: str, data: dict[Any, Any]) -> dict[Any, Any]:
    row = {key: value for key, value in data.items() if str(key).lower() != "id"}
    if "x" not in row and np.shape(row.get("pos", ())) == (2,):
        row["x"], row["y"] = map(float, row["pos"])
    return {**row, "id": name}


def _ways(
    graph: Any, names: list[str], positions: Floats, sources: Sources
) -> tuple[Ways, Mask, Floats, list[str]]:
    """The ways, which have a roadside, and their points beyond the graph's nodes, with names."""
    label = f"{sources.label('roads')}, edges"
    number = {node: place for place, node in enumerate(graph)}
    edges = [(number[u], number[v], data) for u, v, data in graph.edges(data=True)]
    table = sources.table([data for *_, data in edges], "roads", label)
    lengths = read_numbers(table, "length", np.nan, least=0).tolist()
    if unstated := int((~table.filled("length")).sum()):
        sources.ledger.notes.append(f"{label}: measured {unstated:,} that have no `length`.")

    # A directed graph lists a two-way road twice, and its bends must not become two sets of nodes.
    found: dict[tuple[int, int, bytes, str], tuple[Floats, float, bool, bool]] = {}
    for row, (tail, head, data) in enumerate(edges):
        bends = _bends(data.get("geometry"), positions[tail], f"{label}, row {row + 1}")
        size = f"{lengths[row]:.2f}"
        if (reverse := (head, tail, bends[::-1].round(6).tobytes(), size)) in found:
            found[reverse] = (*found[reverse][:3], False)
        else:
            key = (tail, head, bends.round(6).tobytes(), size)
            found.setdefault(key, (bends, lengths[row], _has_roadside(data), graph.is_directed()))

    point: list[int] = []
    bend_names: list[str] = []
    earlier: dict[tuple[int, int], int] = {}
    for (tail, head, *_), (bends, *_) in found.items():
        first, taken = len(names) + len(bend_names), earlier.get((tail, head), 0)
        point += [tail, *range(first, first + len(bends)), head]
        bend_names += [f"{names[tail]}~{names[head]}.{taken + it + 1}" for it in range(len(bends))]
        earlier[tail, head] = taken + len(bends)
    all_bends, length, roadside, oneway = zip(*found.values(), strict=True)
    start = offsets(np.array([len(bends) + 2 for bends in all_bends]))
    ways = Ways(start, np.array(point, np.int32), np.array(oneway), np.array(length))
    return ways, np.array(roadside), np.concatenate(all_bends), bend_names


def _has_roadside(data: dict[Any, Any]) -> bool:
    """By the OpenStreetMap tags that OSMnx keeps, where an edge has one value for them."""
    return has_roadside({key: value for key, value in data.items() if isinstance(value, str)})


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
