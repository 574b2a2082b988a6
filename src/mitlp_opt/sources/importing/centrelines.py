"""Roads from a layer of lines, which are joined at the points that they share."""

from typing import Any

import numpy as np
import pyarrow as pa
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from mitlp_opt.core.arrays import Counts, Floats, Indices, offsets
from mitlp_opt.instance.positions import Frame
from mitlp_opt.instance.shapes import RowShapes, in_known_system
from mitlp_opt.sources.importing.dirty_rows import UsableRows
from mitlp_opt.sources.importing.inputs import Sources
from mitlp_opt.sources.importing.options import ImportOptions
from mitlp_opt.sources.importing.road_attributes import (
    Links,
    read_directions,
    read_lengths,
    read_open_roads,
)
from mitlp_opt.sources.importing.streets import Streets, node_table, refuse_degrees
from mitlp_opt.sources.importing.ways import Ways
from mitlp_opt.tables.ids import as_text
from mitlp_opt.tables.table import Table

_SAME_POINT = 0.01  # metres; programs round coordinates in their own ways


def centreline_streets(
    table: Table, shapes: RowShapes, sources: Sources, options: ImportOptions
) -> Streets:
    """Lines that cross with no point in common pass over each other."""
    import shapely

    table, lines = _usable_lines(table, shapes.shapes, sources)
    parts, row = shapely.get_parts(lines, return_index=True)
    is_line = (shapely.get_dimensions(parts) == 1) & ~shapely.is_empty(parts)
    parts, row = parts[is_line], row[is_line]
    given, way = shapely.get_coordinates(parts, return_index=True)
    given, axes = in_known_system(given, shapes.system, table.label, sources.crs)
    vertices = node_table(table.label, pa.array(np.arange(len(given))), given, axes)
    frame = Frame(vertices, sources.crs)
    refuse_degrees(frame, vertices, frame.own)

    point, first = _shared_points(frame.xy)
    xy = frame.xy[first]
    start = offsets(np.bincount(way))
    inside = way[1:] == way[:-1]
    tail, head = point[:-1][inside], point[1:][inside]
    # A feature's stated length and time are shared among its parts.
    size = np.bincount(way[1:][inside], np.hypot(*(xy[tail] - xy[head]).T)) + 1e-300
    whole = np.bincount(row, size).astype(np.float64)
    stated = read_lengths(table, options)
    part = offsets(np.bincount(row))
    links = Links(point[start[part[:-1]]], point[start[part[1:]] - 1], whole)
    direction = read_directions(table, options, tail, head, sources.ledger)
    found = read_open_roads(table, links, direction, options, sources.ledger)
    ids = _node_ids(table, row, links.tail, links.head, len(xy))

    is_open = found.is_open[row]
    point, way = point[is_open[way]], (np.cumsum(is_open) - 1)[way[is_open[way]]]
    share, length = (size / whole[row])[is_open], stated[row[is_open]]
    row = (np.cumsum(found.is_open) - 1)[row[is_open]]
    traits = found.traits.take(row)
    traits = traits._replace(minutes=traits.minutes * share[:, None])
    point, way = _with_side_streets(point, way, xy)
    start, steps = offsets(np.bincount(way)), np.arange(len(way))
    steps = np.where(found.is_turned[row][way], start[way] + start[way + 1] - 1 - steps, steps)
    ways = Ways(start, point[steps], found.oneway[row], length * share)
    nodes = node_table(table.label, ids, given[first], axes)
    return Streets.along_ways(nodes, Frame(nodes, sources.crs), ways, traits)


def measure_lines(shapes: RowShapes, frame: Frame, label: str) -> Floats:
    """The length of each line on the plane of the nodes, and NaN where there is no line."""
    import shapely

    def in_metres(points: Floats) -> Floats:
        points, axes = in_known_system(points, shapes.system, label, frame.crs)
        table = node_table(label, pa.array(np.arange(len(points))), points, axes)
        return frame.metres(table, Frame(table, frame.crs).own)

    is_line = shapely.get_dimensions(shapes.shapes) == 1
    is_line &= ~shapely.is_empty(shapes.shapes)
    length = np.full(len(is_line), np.nan)
    if is_line.any():
        length[is_line] = shapely.length(shapely.transform(shapes.shapes[is_line], in_metres))
    return length


def _usable_lines(table: Table, lines: Any, sources: Sources) -> tuple[Table, Any]:
    import shapely

    is_line = (shapely.get_dimensions(lines) == 1) & ~shapely.is_empty(lines)
    # A layer from OpenStreetMap has its squares as outlines and its crossings as points.
    is_other = ~is_line & table.filled("osmid") & is_line.any()
    rows = UsableRows(sources.ledger, table.select(~is_other), "road")
    hint = "ROADS must be the centrelines of the streets, not their points or outlines."
    return rows.leave_out(~is_line[~is_other], "with no line", hint), lines[is_line]


def _shared_points(xy: Floats) -> tuple[Indices, Counts]:
    """Each vertex's point, and each point's first vertex. Points are numbered from the west."""
    _, first, spot = np.unique(xy[:, 0] + 1j * xy[:, 1], return_index=True, return_inverse=True)
    one, other = KDTree(xy[first]).query_pairs(_SAME_POINT, output_type="ndarray").T
    near = coo_array((np.ones(len(one), np.int8), (one, other)), (len(first), len(first)))
    label = connected_components(near, directed=False)[1]
    return label[spot].astype(np.int32), first[np.unique(label, return_index=True)[1]]


def _with_side_streets(point: Indices, way: Counts, xy: Floats) -> tuple[Indices, Counts]:
    """The lines with a new vertex wherever another line ends on them, between two of their own."""
    import shapely

    step = np.flatnonzero(way[1:] == way[:-1])
    tail, head = point[step], point[step + 1]
    start = offsets(np.bincount(way))
    ends = np.unique(point[np.append(start[:-1], start[1:] - 1)])
    # Where a line ends at another line, the street goes on, perhaps as a bridge over this one.
    neighbours = np.unique(np.append(tail + 1j * head, head + 1j * tail)).real.astype(np.int64)
    ends = ends[np.bincount(neighbours, minlength=len(xy))[ends] == 1]
    segments = shapely.linestrings(np.stack([xy[tail], xy[head]], axis=1))
    end, met = shapely.STRtree(segments).query(shapely.points(xy[ends]), "dwithin", _SAME_POINT)
    is_new = (ends[end] != tail[met]) & (ends[end] != head[met])
    added, met = ends[end][is_new], met[is_new]
    order = np.lexsort((np.hypot(*(xy[added] - xy[tail[met]]).T), met))
    before = step[met[order]] + 1
    return np.insert(point, before, added[order]), np.insert(way, before, way[before])


def _node_ids(table: Table, row: Counts, first: Indices, last: Indices, points: int) -> pa.Array:
    """Numbers from 1, unless `from` and `to` give one name to each point at which lines end."""
    numbers = pa.array(np.arange(1, points + 1))
    if len(row) != table.rows or not (table.filled("from") & table.filled("to")).all():
        return numbers
    names = [name for end in ("from", "to") for name in as_text(table.column(end)).to_pylist()]
    pairs = set(zip(np.append(first, last).tolist(), names, strict=True))
    named = dict(pairs)
    if not len(pairs) == len(named) == len(set(names)):
        return numbers
    return pa.array([named.get(point, f"~{point + 1}") for point in range(points)])
