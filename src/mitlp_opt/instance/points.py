"""The `points` table: people who are somewhere, and make no trips."""

import numpy as np
import pyarrow as pa

from mitlp_opt.city.city import AT_NODE, DAY, OFF_ROAD, DemandPoints, RoadPlaces
from mitlp_opt.city.network import curve_order
from mitlp_opt.city.snapping import nearest_points
from mitlp_opt.core.arrays import Counts, Floats, Indices, Mask, where
from mitlp_opt.core.errors import InputError
from mitlp_opt.core.findings import Finding, left_out
from mitlp_opt.core.names import counted, first_few
from mitlp_opt.instance.data import Departures
from mitlp_opt.instance.people import People, as_amounts, read_counts, read_stays
from mitlp_opt.instance.positions import has_position, read_points
from mitlp_opt.instance.roads import RoadMap
from mitlp_opt.instance.schema import MOST_LEFT_OUT, Tables, filled_positions
from mitlp_opt.instance.sites import other_columns
from mitlp_opt.tables.ids import IdIndex
from mitlp_opt.tables.numbers import read_numbers
from mitlp_opt.tables.table import Table
from mitlp_opt.tables.times import read_trip_times


def read_demand_points(
    tables: Tables, roads: RoadMap, max_snap: float
) -> tuple[People, Departures | None, DemandPoints]:
    table = tables.read("points", needs_rows=True)
    if "node" not in table and not has_position(table):
        raise InputError(
            f"{table.label} needs a column 'node', or 'lon' and 'lat', or 'x' and 'y'."
        )
    if "id" not in table:
        table.columns["id"] = pa.chunked_array([np.arange(1, table.rows + 1)])
    table = without_nobody(table, tables.warnings)
    people, departures = read_listed_people(table, tables.warnings)
    points = _place(table, people.ids, roads, max_snap, tables.warnings)
    return people, departures, DemandPoints._make(it.take(people.ids.rows, 0) for it in points)


def without_nobody(table: Table, warnings: list[Finding]) -> Table:
    """A census has cells where nobody lives. They need no service, however far off they are."""
    if "count" in table and not table.omitted.get("count", np.zeros(1, np.bool_)).any():
        table.refuse(~table.filled("count"), "count", "is no count. Write 0 for nobody.")
    empty = read_numbers(table, "count", 1, least=0) == 0
    if empty.all():
        raise InputError(f"{table.label}: every count is 0.")
    if empty.any():
        warnings.append(left_out(table.label, int(empty.sum()), "row", "of count 0"))
    return table.select(~empty)


def read_listed_people(table: Table, warnings: list[Finding]) -> tuple[People, Departures | None]:
    """From a table with a row for each customer."""
    ids = IdIndex.listed(table, "customer")
    counts, stay = as_amounts(read_counts(table)[ids.rows], table.label), read_stays(table)
    others = other_columns(table, ids.rows)
    areas = table.column("geometry").take(ids.rows) if "geometry" in table else None
    people = People(ids, counts, stay[ids.rows], np.ones(len(ids), np.bool_), others, areas)
    if not any(table.filled(name).any() for name in ("depart", "date", "window")):
        return people, None
    times = read_trip_times(table)
    day, window = calendar_days(table, times.date, ids.rows, warnings), windows(table, ids.rows)
    return people, Departures(times.depart[ids.rows] / 60, day, window)


def calendar_days(table: Table, date: Floats, rows: Counts, warnings: list[Finding]) -> Indices:
    """For those rows, the days since the first date. Empty unless all of them have a date."""
    undated = np.isnan(date[rows])
    if not undated.any():
        return np.asarray(date[rows] - date[rows].min(initial=np.inf), np.int32)
    if not undated.all() or table.filled("date").any():
        warnings.append(
            Finding(
                "undated_row",
                "{label}: {row} has no date, so no dates are used, and all rows count as "
                "one day's.",
                "Some rows have no date, so all count as one day's.",
                private={"label": table.label, "row": table.row_name(rows[undated].min())},
            )
        )
    return np.empty(0, np.int32)


def windows(table: Table, rows: Counts, usual: float = 0) -> Floats:
    """For those rows. Empty if none has one."""
    window = read_numbers(table, "window", usual, least=0)
    table.refuse(window > DAY, "window", f"is in minutes, and at most {DAY:g}.")
    return window[rows] if window.any() else np.empty(0)


def _place(
    table: Table, ids: IdIndex, roads: RoadMap, max_snap: float, warnings: list[Finding]
) -> DemandPoints:
    """By row. Each point gets a node as well as a place, for when stretches are left out."""
    node, snap = np.full(table.rows, OFF_ROAD, np.int32), np.full(table.rows, np.nan)
    xy = np.full((table.rows, 2), np.nan)
    named = table.filled("node")
    node[named] = roads.look_up(table.select(named), "node")
    xy[named] = roads.xy[node[named]]
    placed, likely = filled_positions(table), ""
    places = RoadPlaces(node.copy(), node.copy(), np.zeros(table.rows))
    stretch, counts = np.zeros(table.rows), roads.has_stretch(table)
    if placed.any():
        part, frame = table.select(placed), roads.frame
        given = read_points(part, frame.crs)
        frame.refuse_degrees(part, given)
        xy[placed] = metres = frame.metres(part, given)
        order = where(placed)[curve_order(metres)]  # in which searches are several times quicker
        if len(free := order[~named[order]]):
            node[free], snap[free] = nearest_points(roads.xy[: len(roads.ids)], xy.take(free, 0))
        beside = order[(counts | ~named)[order]]
        joined, stretch[beside] = _join(roads, xy.take(beside, 0), node[beside], named[beside])
        stretch[stretch < AT_NODE] = 0
        places.low[beside], places.high[beside], places.fraction[beside] = joined
        is_area, far = placed & ~(counts | named), (stretch > max_snap) & ~named
        node[is_area] = np.where(places.fraction > 0.5, places.high, places.low)[is_area]
        stretch[is_area] = 0
        if far.any():
            likely = frame.why_far(part, given._replace(values=given.values[far[placed]]), max_snap)
            node[far] = places.low[far] = places.high[far] = OFF_ROAD
            places.fraction[far] = stretch[far] = 0
    if (lost := node == OFF_ROAD).any():
        first = np.flatnonzero(lost[ids.rows])[:5]
        names = first_few([ids.name(it) for it in first], int(lost.sum()))
        found = Finding(
            "points_off_the_roads",
            "{label}: {points} with no position within {metres:g} m of a road cannot be served: "
            "{names}.",
            "{points} cannot be served, for lack of a road nearby.",
            points=counted(int(lost.sum()), "point"),
            metres=max_snap,
            private={"label": table.label, "names": names},
        )
        if lost.mean() > MOST_LEFT_OUT and lost.sum() > 1:
            raise InputError(f"{found} That is more than a tenth. {likely}".strip())
        warnings.append(found)
    arrival = np.where(lost, node, roads.arrival(node))
    return DemandPoints(node, arrival, xy, snap, *places, stretch)


def _join(roads: RoadMap, xy: Floats, node: Indices, named: Mask) -> tuple[RoadPlaces, Floats]:
    """Where points join the roads, and how far off that is. `node` is the nearest, or `named`."""
    to_node = np.hypot(*(xy - roads.xy.take(node, 0)).T)
    if not len(xy) or not len(roads.roadside.arcs.head):
        return RoadPlaces(node, node, np.zeros(len(xy))), to_node
    (low, high, fraction), to_road = roads.roadside.nearest(xy)
    # A zone's centre or a ferry's pier may have no road that can be joined, and yet be nearest.
    stays = (named | ~roads.through[node]) & (to_node < to_road)
    if roads.no_stopping is None:  # any road but the named node's own may then be a tunnel
        stays |= named & (low != node) & (high != node)
    low[stays], high[stays], fraction[stays] = node[stays], node[stays], 0
    return RoadPlaces(low, high, fraction), np.where(stays, to_node, to_road)
