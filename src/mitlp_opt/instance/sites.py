"""The candidate sites of a city."""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from mitlp_opt.city.city import RoadPlaces
from mitlp_opt.core.arrays import Counts, Floats
from mitlp_opt.core.errors import InputError
from mitlp_opt.core.findings import Finding
from mitlp_opt.instance.data import FROM_CATEGORY, OffRoad, Sites
from mitlp_opt.instance.limits import read_bay_columns, read_min_loads
from mitlp_opt.instance.positions import has_position, read_points
from mitlp_opt.instance.roads import RoadMap
from mitlp_opt.instance.schema import Tables
from mitlp_opt.tables.ids import IdIndex, as_text
from mitlp_opt.tables.numbers import read_numbers, read_whole_numbers
from mitlp_opt.tables.table import Table, row_cells


def read_sites(tables: Tables, roads: RoadMap, max_snap: float) -> tuple[Sites, RoadPlaces, Floats]:
    """The sites, where each meets the roads, and how far off that is: NaN for one at a node."""
    table = tables.read("sites")
    if not table.rows:
        if "sites" in tables:
            tables.warnings.append(
                Finding(
                    "no_sites_listed",
                    "{label} has no rows, so every node is a candidate.",
                    "No sites were listed, so every junction is a candidate.",
                    private={"label": table.label},
                )
            )
        is_candidate = roads.through[roads.node_of]
        node = roads.node_of[is_candidate]
        if not (size := len(node)):
            raise InputError("There are no candidates: `through` is no for every node.")
        capacity = np.full(size, FROM_CATEGORY, np.int64)
        position = roads.frame.position(roads.given[node])
        names, plane = roads.ids.names()[is_candidate], roads.frame.plane
        sites = Sites(names, capacity, np.zeros(size), roads.xy[node], position, plane, None)
        sites = replace(
            sites, are_nodes=True, off_road=OffRoad(roads.xy[node], np.zeros(size, np.bool_))
        )
        return sites, RoadPlaces(node, node, np.zeros(size)), np.full(size, np.nan)

    ids = IdIndex.listed(table, "site")
    if "node" not in table and not has_position(table):
        raise InputError(
            f"{table.label} needs a column 'node', or 'lon' and 'lat', or 'x' and 'y'."
        )
    at_node = table.filled("node") | (not has_position(table))
    low, fraction = np.zeros(table.rows, np.int32), np.zeros(table.rows)
    low[at_node] = roads.look_up(table.select(at_node), "node")
    problem = "is a node whose `through` is no, so it cannot be a site."
    table.refuse(at_node & ~roads.through[low], "node", problem)
    high, xy, given = low.copy(), roads.xy[low], roads.given[low]
    snap = np.full(table.rows, np.nan)
    if (free := ~at_node).any():
        places, xy[free], given[free], snap[free] = _snap(table.select(free), roads, max_snap)
        low[free], high[free], fraction[free] = places
    capacity = read_whole_numbers(table, "capacity", FROM_CATEGORY, least=0)
    rows = ids.rows
    position = roads.frame.position(given[rows])
    bonus, cost = np.zeros(len(ids)), read_costs(table, rows)
    bays = read_bay_columns(table, rows, tables.warnings)
    sites = Sites(
        ids.names(), capacity[rows], bonus, xy[rows], position, roads.frame.plane, cost, bays
    )
    sites = replace(sites, others=other_columns(table, rows), are_nodes="bare_node" in table)
    sites = replace(sites, min_load=read_min_loads(table, rows))
    moved = np.column_stack([read_numbers(table, f"moved_{it}", 0) for it in ("east", "north")])
    sites = replace(sites, off_road=OffRoad((xy - moved)[rows], roads.has_stretch(table)[rows]))
    return sites, RoadPlaces(low[rows], high[rows], fraction[rows]), snap[rows]


def read_costs(table: Table, rows: Counts) -> Floats | None:
    return read_numbers(table, "cost", np.nan, least=0)[rows] if "cost" in table else None


def other_columns(table: Table, rows: Counts) -> dict[str, pa.ChunkedArray]:
    """Those that only describe the places, such as a name or a rent."""
    columns = dict(table.others)
    if "brand" in table:
        columns["brand"] = as_text(table.column("brand"))
    return {
        header: it.take(row_cells(rows))
        for header, it in columns.items()
        if it.null_count < len(it)
    }


def _snap(
    table: Table, roads: RoadMap, max_snap: float
) -> tuple[RoadPlaces, Floats, Floats, Floats]:
    frame = roads.frame
    points = read_points(table, frame.crs)
    frame.refuse_degrees(table, points)
    xy = frame.metres(table, points)
    if not len(roads.roadside.arcs.head):
        raise table.error(0, points.columns[0], "there is no road to put the site on.")
    places, distance = roads.roadside.for_sites(xy, max_snap)
    if (far := distance > max_snap).any():
        row = int(far.argmax())
        cause = frame.why_far(table, points._replace(values=points.values[far]), max_snap)
        raise table.error(
            row,
            points.columns[0],
            f"the site is {distance[row]:,.0f} m from the nearest road, and `max_snap` is "
            f"{max_snap:g} m ({far.sum():,} of {table.rows:,} sites are too far). {cause}",
        )
    return places, xy, frame.as_own(points), distance
