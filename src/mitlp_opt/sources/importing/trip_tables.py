"""Tables with a row for each trip, or for each flow from an origin to a destination."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mitlp_opt.city.city import why_left_out
from mitlp_opt.core.arrays import UNLIMITED, Counts, Floats, Indices, Mask, offsets, runs
from mitlp_opt.core.errors import InputError
from mitlp_opt.core.findings import Finding
from mitlp_opt.core.names import counted
from mitlp_opt.instance.people import read_stays
from mitlp_opt.instance.points import windows
from mitlp_opt.instance.positions import Points
from mitlp_opt.instance.reader import has_pair, missing
from mitlp_opt.instance.shapes import LINE
from mitlp_opt.sources.importing.columns import need, need_position
from mitlp_opt.sources.importing.context import Context
from mitlp_opt.sources.importing.dirty_rows import UsableRows
from mitlp_opt.sources.importing.journeys import NO_ROAD, WHY_NO_ROAD, Journeys, trip_facts
from mitlp_opt.sources.importing.local_times import read_local_trip_times
from mitlp_opt.sources.importing.matrix import read_matrix
from mitlp_opt.sources.importing.places import numbered, texts
from mitlp_opt.sources.importing.traces import match_lines
from mitlp_opt.tables.ids import MISSING, IdIndex, as_text, id_cells, read_items, read_labels
from mitlp_opt.tables.numbers import read_numbers, read_whole_numbers
from mitlp_opt.tables.table import Table
from mitlp_opt.tables.times import IMPOSSIBLE_TIMES

_HOUR = 3600
_ENDS = ("from", "to")
_BLANK_END = "with a blank start or end"


class Zones(NamedTuple):
    ids: IdIndex
    points: Points
    xy: Floats


class _Routes(NamedTuple):
    """The known nodes of row r are `node[first[r]:][:steps[r]]`, by the whole table's rows."""

    first: Counts
    steps: Counts
    node: Indices

    def replaced(self, rows: Counts, start: Counts, node: Indices) -> "_Routes":
        first, steps = self.first.copy(), self.steps.copy()
        first[rows], steps[rows] = len(self.node) + start[:-1], np.diff(start)
        return _Routes(first, steps, np.append(self.node, node).astype(np.int32))


def read_zones(context: Context) -> Zones:
    table = context.sources.read("zones")
    need(table, "zones", "id")
    need_position(table, "zones")
    rows = UsableRows(context.ledger, table, "zone")
    rows.leave_out_blank("with no id", "id")
    table = context.leave_out_unplaced(rows)
    points, xy = context.streets.place(table)
    # The parts of one zone have been given one point. Any other repeat of an id is an error.
    places = np.column_stack([read_labels(table, "id")[0], xy])
    first = np.isin(np.arange(table.rows), np.unique(places, axis=0, return_index=True)[1])
    if repeats := int((~first).sum()):
        context.ledger.notes.append(
            f"{table.label}: joined {counted(repeats, 'row')} to an earlier one of the same zone."
        )
    points = points._replace(values=points.values[first])
    return Zones(IdIndex.listed(table.select(first), "zone"), points, xy[first])


def read_trip_table(context: Context, name: str, zones: Zones | None) -> Journeys:
    """The input `trips` or `flows`. Arrays are by the rows of the whole table."""
    table = _read_flows(context, zones) if name == "flows" else context.sources.read(name)
    column = "flow" if name == "flows" else "count"
    amount = read_numbers(table, column, np.nan if column in table else 1, least=0)
    table.refuse(amount >= UNLIMITED / table.rows, column, "is too large.")
    usual = amount[amount > 0].mean() if (amount > 0).any() else 1.0
    rows = UsableRows(context.ledger, table, name[:-1], people=np.nan_to_num(amount, nan=usual))
    rows.leave_out_blank("with no customer", "customer")
    rows.leave_out_blank(f"with a blank {column}", column)
    routes, snap = _read_routes(context, rows, name, zones)
    depart, arrive, day = _read_times(context, rows, name)
    start, node, gap = _connected_steps(context, rows, routes)

    kept, used = rows.index, rows.table
    count = amount[kept]
    others = _of_customers(context, used, column, count)
    depart, window = _departures(context, used, name, depart[kept])
    others |= {"window": pa.array(window)} if window.any() else {}
    customer = texts(table, "customer") if "customer" in table else numbered(name[:-1], table.rows)
    context.ledger.counts[f"rows_of_{name}"] = table.rows
    max_snap = context.options.max_snap
    is_far_or_cut_off = (snap > max_snap).any(1) | (rows.reasons == NO_ROAD)
    reasons = np.where(is_far_or_cut_off, why_left_out(snap, max_snap), rows.reasons)
    told = np.delete(np.arange(table.rows), kept[count == 0])
    context.ledger.record_trips(table, told, customer.take(told), snap[told], reasons[told])
    facts = trip_facts(customer.take(kept), depart, arrive[kept], day[kept], count, **others)
    return Journeys(start, node, gap, np.full(len(node), np.nan), facts).only(count > 0)


def _read_flows(context: Context, zones: Zones | None) -> Table:
    """With a row for each pair of places, or else as a matrix."""
    sources, table = context.sources, None
    try:
        table = sources.load("flows")
        if "flow" not in table:
            what = "a column flow, or else ids of --zones or of nodes as the headers of a matrix"
            raise missing(table, "flows", "flow", what)
    except InputError:
        is_long = table is not None and "to" in table
        places = context.streets.index if zones is None else zones.ids
        if is_long or (matrix := read_matrix(sources, places)) is None:
            raise
        return matrix
    sources.account_for(table, "flows")
    return table


def _read_routes(
    context: Context, rows: UsableRows, name: str, zones: Zones | None
) -> tuple[_Routes, Floats]:
    """The nodes that each row names or lies by, and how far its ends are from theirs, or NaN."""
    size = len(rows.reasons)
    routes = _Routes(np.zeros(size, np.int64), np.zeros(size, np.int64), np.empty(0, np.int32))
    snap = np.full((size, 2), np.nan)
    if rows.table.filled("path").any():
        routes = _read_paths(context, rows, routes)
    table = rows.table
    if table.filled("path").all():
        return routes, snap
    is_named = all(end in table for end in _ENDS)
    if is_named and zones is not None:
        index, zone = _look_up_ends(rows, zones.ids, "zone", "Check that --zones has the same ids.")
        nodes, distances = context.streets.snap(zones.xy)
        node, distance = nodes[zone], distances[zone]
        points = zones.points._replace(values=zones.points.values[zone])
    elif has_pair(table, "from_") and has_pair(table, "to_"):
        index, points, xy = _place_ends(context, rows)
        node, distance = context.streets.snap(xy)
    elif is_named:
        hint = "If the ends are zones, add --zones."
        index, named = _look_up_ends(rows, context.streets.index, "node", hint)
        return routes.replaced(index, 2 * np.arange(len(index) + 1), named.astype(np.int32)), snap
    elif "path" in table:
        rows.leave_out_blank("with a blank path", "path")
        return routes, snap
    else:
        wanted = ("from_lon", "from_lat", "to_lon", "to_lat") if zones is None else _ENDS
        what = "from_lon, from_lat, to_lon and to_lat (or x and y), or from and to (zones or nodes)"
        raise missing(table, name, next(it for it in wanted if it not in table), what)

    snap[index], max_snap = distance.reshape(-1, 2), context.options.max_snap
    far = distance > max_snap
    outside = points._replace(values=points.values[far])
    context.leave_out_far(rows, np.asarray((snap[rows.index] > max_snap).any(1)), outside)
    if not far.all():
        context.ledger.notes.append(
            f"{table.label}: the ends lie {np.median(distance[~far]):,.0f} m from their nodes at "
            f"the median, and {distance[~far].max():,.0f} m at most."
        )
    routes = routes.replaced(index, 2 * np.arange(len(index) + 1), node)
    # A line of flows is drawn for the eye, and seldom along the roads.
    lines = context.options.lines or ("ends" if name == "flows" else "route")
    if LINE in table and lines == "route":
        routes = _follow_lines(context, rows, routes, points)
    return routes, snap


def _read_paths(context: Context, rows: UsableRows, routes: _Routes) -> _Routes:
    items, ids = read_items(rows.table, "path"), context.streets.index
    found = ids.find(items.cells)
    routes = routes.replaced(rows.index, items.start, ids.rows[found].astype(np.int32))
    if len(unknown := np.flatnonzero(found == MISSING)):
        dirty = np.zeros(rows.table.rows, np.bool_)
        dirty[np.searchsorted(items.start, unknown, "right") - 1] = True
        hint = f"In the paths, {ids.unknown(items.cells[int(unknown[0])].as_py())}"
        rows.leave_out(dirty, "through a node that is not listed", hint)
    return routes


def _look_up_ends(rows: UsableRows, ids: IdIndex, noun: str, hint: str) -> tuple[Counts, Counts]:
    """The rows that have no path and two known ends, and the rows of `ids` for those in turn."""
    table = rows.leave_out_blank(_BLANK_END, *_ENDS, among=~rows.table.filled("path"))
    free = ~table.filled("path")
    index, cells = rows.index[free], [id_cells(table.select(free), end) for end in _ENDS]
    found = np.column_stack([ids.find(column) for column in cells])
    known = np.asarray((found != MISSING).all(1))
    if not known.all():
        row, side = np.argwhere(found == MISSING)[0].tolist()
        unknown = ids.unknown(cells[side][row].as_py())
        why = f"from or to a {noun} that is not listed"
        hint = f"In {table.written.get(_ENDS[side], _ENDS[side])!r}, {unknown} {hint}"
        rows.leave_out(np.isin(rows.index, index[~known]), why, hint)
    return index[known], ids.rows[found[known].ravel()]


def _place_ends(context: Context, rows: UsableRows) -> tuple[Counts, Points, Floats]:
    """The rows that have no path, and their starts and ends in turn, as given and in metres."""
    table = rows.table
    axes = [it for end in _ENDS for it in context.position_columns(table, f"{end}_")]
    table = rows.leave_out_blank(_BLANK_END, *axes, among=~table.filled("path"))
    free = ~table.filled("path")
    (points, origin), (others, destination) = (
        context.streets.place(table.select(free), f"{end}_") for end in _ENDS
    )
    if points.crs != others.crs:
        raise InputError(f"{table.label}: give both ends as lon and lat, or both as x and y.")
    points = points._replace(values=np.hstack([points.values, others.values]).reshape(-1, 2))
    return rows.index[free], points, np.hstack([origin, destination]).reshape(-1, 2)


def _follow_lines(context: Context, rows: UsableRows, routes: _Routes, ends: Points) -> _Routes:
    """A line with points between its ends is matched to the roads."""
    table = rows.table
    sizes = np.asarray(pc.list_value_length(table.column(LINE)), np.int64) // 2
    if not (bends := (sizes > 2) & ~table.filled("path")).any():
        return routes
    index, start = rows.index[bends], offsets(sizes[bends])
    values = np.asarray(pc.list_flatten(table.column(LINE).filter(bends))).reshape(-1, 2)
    xy = context.streets.frame.metres(table, ends._replace(values=values))
    snapped = routes.node[routes.first[index, None] + np.arange(2)]
    node_start, node, follows = match_lines(context, start, xy, snapped)
    hint = "To take only the ends of each line, add --lines ends."
    rows.leave_out(np.isin(rows.index, index[~follows]), "whose line follows no road", hint)
    return routes.replaced(index, node_start, node)


def _connected_steps(
    context: Context, rows: UsableRows, routes: _Routes
) -> tuple[Counts, Indices, Mask]:
    """The `start`, `node` and `gap` of the rows that remain once those with no road are out."""
    streets, lengths = context.streets, routes.steps[rows.index]
    start, node = offsets(lengths), routes.node[runs(routes.first[rows.index], lengths)]
    start, node = streets.with_added(start, node, rows.table.filled("path"))
    lengths = np.diff(start)
    gap = np.append((node[:-1] != node[1:]) & (streets.find_arcs(node[:-1], node[1:]) < 0), False)
    gap[start[:-1][~rows.table.filled("path") & (lengths == 2)]] = True
    gap[start[1:] - 1] = False
    steps = np.flatnonzero(gap)
    blocked = steps[~streets.connects(node[steps], node[steps + 1], context.control)]
    cut_off = np.zeros(len(lengths), np.bool_)
    cut_off[np.searchsorted(start, blocked, "right") - 1] = True
    rows.leave_out(cut_off, NO_ROAD, WHY_NO_ROAD)
    kept = np.repeat(~cut_off, lengths)
    return offsets(lengths[~cut_off]), node[kept], gap[kept]


def _read_times(context: Context, rows: UsableRows, name: str) -> tuple[Floats, Floats, Floats]:
    """Seconds on the local clock at departure and at arrival, and the date; each may be NaN."""
    table = rows.table
    _refuse_bare_dates(table, name)
    timed = table.filled("depart") | table.filled("hour")
    if timed.any():
        hint = (
            f"Fill in their times, or spread all rows over --period with --columns {name}:"
            f"{'depart' if 'depart' in table else 'hour'}=."
        )
        table = rows.leave_out(~timed, "with no time of departure", hint)
    no_departure = table.filled("arrive") & ~table.filled("depart")
    hint = f"To do without arrivals, add --columns {name}:arrive=."
    table = rows.leave_out(no_departure, "with an arrival and no departure", hint)
    times = read_local_trip_times(table, context.options)
    depart, arrive, day = np.full((3, len(rows.reasons)), np.nan)
    day[rows.index] = times.date
    depart[rows.index], arrive[rows.index] = times.depart, times.depart + times.duration
    hint = "Check the dates, and that departures and arrivals are not swapped."
    rows.leave_out(times.impossible, f"with {IMPOSSIBLE_TIMES}", hint)
    return depart, arrive, day


def _refuse_bare_dates(table: Table, name: str) -> None:
    """A spreadsheet holds a bare date as its midnight."""
    if not (filled := table.filled("depart")).any():
        return
    texts = as_text(table.column("depart"))
    if pc.all(pc.match_substring_regex(texts, r"^\d{4}-\d\d-\d\d[ T]00:00(:00(\.0+)?)?$")).as_py():
        problem = (
            "is a date with no time of day, as are all the others. Name a column of times with "
            f'--columns {name}:depart="HEADER", or do without one with --columns {name}:depart=.'
        )
        table.refuse(filled, "depart", problem)


def _departures(context: Context, table: Table, name: str, depart: Floats) -> tuple[Floats, Floats]:
    """With their windows, in minutes. That of a row with no time is its hour, or the period."""
    hour = read_whole_numbers(table, "hour", -1, least=0)
    untimed, has_hour = np.isnan(depart), hour >= 0
    table.refuse(untimed & (hour > 24), "hour", "is not an hour of the day.")
    start, length = context.options.period_seconds
    depart = np.where(untimed, np.where(has_hour, hour * _HOUR, start), depart)
    window = np.where(untimed, np.where(has_hour, _HOUR, length) / 60, context.options.window or 0)
    if (given := table.filled("window")).any():
        own = windows(table, np.arange(table.rows))
        window[given] = own[given] if len(own) else 0
    if guessed := int((untimed & ~has_hour).sum()):
        context.ledger.caveats.append(
            f"Departures within {context.options.period} are assumed for "
            f"{counted(guessed, name[:-1])}."
        )
        context.ledger.warnings.append(
            Finding(
                "departures_assumed",
                "{label}: spread {rows} with no time of departure evenly over {period}. Change "
                'that with --period, or name the column with --columns {table}:depart="HEADER".',
                "Times of day are assumed for {rows}, spread evenly over {period}.",
                rows=counted(guessed, "row"),
                period=context.options.period,
                table=name,
                private={"label": table.label},
            )
        )
    return depart, window


def _of_customers(
    context: Context, table: Table, column: str, count: Floats
) -> dict[str, pa.Array]:
    """The `stay`, if there is one. Like the count, it must be the same in a customer's rows."""
    stay = read_stays(table)
    if "customer" in table:
        id_cells(table, "customer")
        who = read_labels(table, "customer")[0]
        first = np.unique(who, return_index=True)[1][who]
        problem = (
            "differs from an earlier row of the same customer. To count each row by itself, "
            "give the table as --flows."
        )
        table.refuse(count != count[first], column, problem)
        table.refuse(np.nan_to_num(stay) != np.nan_to_num(stay[first]), "stay", problem)
    if empty := int((count == 0).sum()):
        context.ledger.notes.append(f"{table.label}: passed over {counted(empty, 'row')} of 0.")
    return {"stay": pa.array(stay, from_pandas=True)} if "stay" in table else {}
