"""The `trips` table: paths as given, or ends that are snapped and routed."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from mitlp_opt.city.city import DAY, TripEnds, Trips
from mitlp_opt.city.distances import Labels
from mitlp_opt.city.hierarchy import Hierarchy
from mitlp_opt.city.legs import mark_legs
from mitlp_opt.city.paths import NoRoad, Paths, measure_trips, require_room_for_steps, trip_order
from mitlp_opt.core.arrays import Counts, Floats, Indices, Mask, offsets, where
from mitlp_opt.core.control import Control, spans
from mitlp_opt.core.counting import translate
from mitlp_opt.core.errors import InputError
from mitlp_opt.core.findings import Finding, left_out
from mitlp_opt.core.names import counted, first_few
from mitlp_opt.instance.people import read_counts
from mitlp_opt.instance.points import calendar_days, windows
from mitlp_opt.instance.positions import Points, has_position, read_points
from mitlp_opt.instance.roads import RoadMap
from mitlp_opt.instance.schema import MOST_LEFT_OUT, filled_positions
from mitlp_opt.instance.settings import Settings
from mitlp_opt.tables.ids import MISSING, read_items
from mitlp_opt.tables.table import Table, cell_text, is_text
from mitlp_opt.tables.times import (
    IMPOSSIBLE_TIMES,
    NOT_A_TIME,
    clock_minutes,
    read_trip_times,
    seconds_since_midnight,
)

_STEPS_A_CHUNK = 1 << 22


class TripRows(NamedTuple):
    """What the table says besides the paths, so that rows can be added and removed later."""

    customer: Indices
    counts: Floats  # NaN where it is blank, like the duration and the date
    duration: Floats
    is_timed: Mask  # it has `times`
    date: Floats
    window: Floats
    order: Counts  # by trip: its row
    ends: TripEnds
    end_rows: Counts  # the row of each of `ends`

    @classmethod
    def none(cls) -> "TripRows":
        real, rows = np.empty(0), np.empty(0, np.int64)
        by_row = np.empty(0, np.int32), real, real, np.empty(0, np.bool_), real, real
        return cls(*by_row, rows, TripEnds.none(), rows)


class Ends(NamedTuple):
    source: Indices
    target: Indices
    snapped: Mask  # both ends are at a node or near one
    far: Points | None  # the positions that are not
    snap: Floats  # (2, n): from each end to its node; NaN where the row names the node


def read_ends(table: Table, roads: RoadMap, max_snap: float) -> Ends:
    """Each end is a node where the row names one, and otherwise a position."""
    node, near = np.zeros((2, table.rows), np.int32), np.ones((2, table.rows), np.bool_)
    free, given = np.zeros((2, table.rows), np.bool_), []
    snap = np.full((2, table.rows), np.nan)
    for side, end in enumerate(("from", "to")):
        if has_position(table, f"{end}_"):
            free[side] = ~table.filled(end)
        node[side, ~free[side]] = roads.look_up(table.select(~free[side]), end)
        if free[side].any():
            given.append(read_points(table.select(free[side]), roads.frame.crs, f"{end}_"))
    if not given:
        return Ends(node[0], node[1], near[0] & near[1], None, snap)
    if given[0].crs != given[-1].crs:
        raise InputError(f"{table.label}: give both ends as lon and lat, or both as x and y.")
    points = given[0]._replace(values=np.concatenate([part.values for part in given]))
    roads.frame.refuse_degrees(table, points)
    node[free], distance = roads.nearest_nodes(roads.frame.metres(table, points))
    near[free], snap[free] = distance <= max_snap, distance
    far = points._replace(values=points.values[distance > max_snap])
    return Ends(node[0], node[1], near[0] & near[1], far, snap)


def _has_blank_end(table: Table) -> Mask:
    """The rows with no path, and with neither a node nor a whole position at one of their ends."""
    ends = ("from", "to")
    if "path" not in table and not all(it in table or has_position(table, f"{it}_") for it in ends):
        raise InputError(
            f"{table.label} needs a column 'path', or 'from' and 'to', or 'from_lon', "
            "'from_lat', 'to_lon' and 'to_lat' (or the same with x and y)."
        )
    start, end = (table.filled(it) | filled_positions(table, f"{it}_") for it in ends)
    return ~(table.filled("path") | (start & end))


def _record_ends(
    table: Table, customer: Indices, snap: Floats, kept: Mask, faults: dict[str, Mask]
) -> tuple[TripEnds, Counts]:
    rows = np.flatnonzero(~kept | ~np.isnan(snap).all(axis=0))
    fault = np.full(len(rows), "", object)
    for cause, has_it in faults.items():
        fault[has_it[rows]] = f"it has {cause}"
    return TripEnds(table.numbers()[rows], customer[rows], snap.T[rows], kept[rows], fault), rows


def _report_left_out(table: Table, causes: dict[str, Mask], likely: str = "") -> list[Finding]:
    """Warnings that name the trips left out, or an error if they are too many."""
    found = [
        (int(rows.sum()), f"with {cause}", _name_rows(table, rows))
        for cause, rows in causes.items()
        if rows.any()
    ]
    lost = sum(number for number, _, _ in found)
    if lost <= MOST_LEFT_OUT * table.rows:
        return [left_out(table.label, number, "trip", why, names) for number, why, names in found]
    listed = "; ".join(f"{counted(number, 'trip')} {why}: {names}" for number, why, names in found)
    raise InputError(
        f"{table.label}: {lost:,} of {counted(table.rows, 'trip')} cannot be used, which is "
        f"more than a tenth. {likely}{' ' * bool(likely)}Found {listed}."
    )


def _why_cut_off(roads: RoadMap) -> str:
    if not len(roads.network.forward.head):
        return "There are no roads: the table `roads` has no rows that join two nodes."
    return "The network may be in pieces, or its one-way roads may point the wrong way."


def _name_rows(table: Table, rows: Mask) -> str:
    customers = table.column("customer")
    names = [
        f"{table.row_name(row)} ({cell_text(customers[row].as_py())})"
        for row in np.flatnonzero(rows)[:5].tolist()
    ]
    return first_few(names, int(rows.sum()))


def read_trips(
    table: Table,
    customer: Indices,
    roads: RoadMap,
    routing: Callable[[], tuple[Hierarchy, Labels]],
    settings: Settings,
    warnings: list[Finding],
    control: Control,
) -> tuple[Trips, TripRows]:
    """The trips lack their days and windows, which `with_dates` adds."""

    def prepared() -> tuple[Hierarchy, Labels]:
        control.report("preparing roads")
        return routing()

    has_path, blank_end = table.filled("path"), _has_blank_end(table)
    start, node = _read_paths(table, roads, control)
    pa.default_memory_pool().release_unused()  # so that the trips can have the paths' memory
    depart, duration, elapsed, impossible, date = _read_schedule(table, start)
    faults = {
        "a blank start or end": blank_end,
        "a blank departure": np.isnan(depart) & ~blank_end,
        IMPOSSIBLE_TIMES: impossible & ~blank_end,
    }
    is_faulty = np.logical_or.reduce([*faults.values()])
    reports = _report_left_out(table, faults)
    if not roads.through.all():
        start, node, elapsed = _end_at_arrivals(start, node, elapsed, roads)
    first, steps = start[:-1].copy(), np.diff(start)
    steps[is_faulty] = 0
    snap = np.full((2, table.rows), np.nan)
    if (to_route := ~has_path & ~is_faulty).any():
        ends = read_ends(table.select(to_route), roads, settings.max_snap)
        far, snap[:, to_route] = to_route.copy(), ends.snap
        far[to_route] = ~ends.snapped
        causes = faults | {f"an end over {settings.max_snap:g} m from any node": far}
        likely = ""
        if ends.far is not None and far.any():
            likely = roads.frame.why_far(table, ends.far, settings.max_snap)
        _report_left_out(table, causes, likely)  # before the routing, which takes long
        rows = np.flatnonzero(to_route & ~far)
        source, target = ends.source[ends.snapped], roads.arrival(ends.target[ends.snapped])
        route_start, route = roads.access.routes(prepared()[0], source, target, control)
        first[rows], steps[rows] = route_start[:-1] + len(node), np.diff(route_start)
        causes["no road from start to end"] = cut_off = to_route & ~far & (steps == 0)
        likely = _why_cut_off(roads) if cut_off.sum() > far.sum() else likely
        reports = _report_left_out(table, causes, likely)
        node = np.append(node, route) if len(node) else route
        if len(elapsed):
            elapsed = np.append(elapsed, np.full(len(route), np.nan))
    warnings += reports
    record = _record_ends(table, customer, snap, steps > 0, faults)

    paths = Paths(first, steps, node, elapsed, customer, depart, duration)
    order = trip_order(paths)
    speed, slack = settings.speed * 1000 / 60, settings.min_detour
    if settings.measure == "minutes":
        speed, slack = 1.0, slack / speed
    try:
        trips = measure_trips(paths, order, roads.network.forward, speed, control)
    except NoRoad as gap:
        raise table.error(gap.trip, "path", _describe_gap(gap, roads)) from None
    # A routed trip is a shortest road, and so one leg; so is a path of one road.
    if len(unsure := where(has_path[order] & (steps[order] > 2))):
        mark_legs(*prepared(), roads.access.start, trips, unsure, slack, control)
    given = windows(table, np.arange(table.rows))
    window = given if len(given) else np.zeros(table.rows)
    by_row = customer, given_counts(table), duration, table.filled("times"), date, window
    return trips, TripRows(*by_row, order, *record)


def given_counts(table: Table) -> Floats:
    return np.where(table.filled("count"), read_counts(table), np.nan)


def with_dates(trips: Trips, rows: TripRows, table: Table, warnings: list[Finding]) -> Trips:
    window = rows.window[rows.order] if rows.window.any() else np.empty(0)
    return trips._replace(day=calendar_days(table, rows.date, rows.order, warnings), window=window)


def _read_paths(table: Table, roads: RoadMap, control: Control) -> tuple[Counts, Indices]:
    if "path" not in table:
        return np.zeros(table.rows + 1, np.int64), np.empty(0, np.int32)
    items = read_items(table, "path")
    require_room_for_steps(len(items.cells))
    node = roads.ids.find(items.cells)
    if node.min(initial=0) == MISSING:
        item = int(node.argmin())
        cell = items.cells[item].as_py()
        problem = roads.ids.unknown(cell)
        if any(mark in str(cell) for mark in ",;|>"):
            problem += " Put only spaces between the nodes of a path."
        raise table.error(items.row_of(item), "path", problem)

    def renumber(span: slice) -> None:
        translate(node[span], roads.node_of, 0, node[span])

    list(control.map(renumber, spans(len(node), _STEPS_A_CHUNK)))
    del table.columns["path"]  # by far the largest column, and no longer needed
    return items.start, node


def _end_at_arrivals(
    start: Counts, node: Indices, elapsed: Floats, roads: RoadMap
) -> tuple[Counts, Indices, Floats]:
    """The paths with their last node, and any wait there, moved to where routes to it end."""
    steps = np.diff(start)
    is_alone = steps == 1
    is_alone[is_alone] = ~roads.through[node[start[:-1][is_alone]]]
    # Someone who stays at a terminal needs both of its nodes, to leave it and to come back.
    lone = start[:-1][is_alone]
    node = np.insert(node, lone, node[lone])
    if len(elapsed):
        elapsed = np.insert(elapsed, lone, elapsed[lone])
    start = offsets(steps + is_alone)
    has_path = steps > 0
    first, step = start[:-1][has_path], start[1:][has_path] - 1
    while (is_arrival := step > first).any():
        first, step = first[is_arrival], step[is_arrival]
        waited = (node[step - 1] == node[step]) & ~roads.through[node[step]]
        node[step] = roads.arrival(node[step])
        first, step = first[waited], step[waited] - 1
    return start, node, elapsed


def _read_schedule(table: Table, start: Counts) -> tuple[Floats, Floats, Floats, Mask, Floats]:
    """Each trip's departure and duration, the time since departure at each given node, the trips
    whose times are impossible, and each trip's date.
    """
    timed, elapsed = table.filled("times"), np.empty(0)
    if not timed.any():
        table.column("depart")  # which says so if there is none
    times = read_trip_times(table)
    depart, arrive, duration = times.depart / 60, times.arrive / 60, times.duration / 60
    # Saved evaluations are keyed on the speeds to the last bit, as this difference gives them.
    by_the_clock = (arrive - depart) % DAY
    duration = np.where(np.abs(by_the_clock - duration) < 1e-9, by_the_clock, duration)
    impossible = times.impossible & ~timed
    if timed.any():
        clock, elapsed, broken, date = _read_node_times(table, start, timed)
        np.copyto(times.date, date, where=~np.isnan(date))
        impossible |= broken
        first, last = start[:-1][timed], start[1:][timed] - 1
        for column, stated, steps in (("depart", depart, first), ("arrive", arrive, last)):
            differs = np.abs((stated[timed] - clock[steps] + DAY / 2) % DAY - DAY / 2) >= 1
            table.select(timed).refuse(differs, column, "disagrees with the trip's `times`.")
        depart[timed], duration[timed] = clock[first], elapsed[last]
    return depart, duration, elapsed, impossible, times.date


def _read_node_times(
    table: Table, start: Counts, timed: Mask
) -> tuple[Floats, Floats, Mask, Floats]:
    """By step, the time on the clock and since departure; NaN in trips without times. And by trip,
    whether its dates are impossible, and the first of them.
    """
    items, steps = read_items(table, "times"), np.diff(start)
    given = np.diff(items.start)
    if (uneven := timed & (given != steps)).any():
        row = int(uneven.argmax())
        problem = f"{counted(given[row], 'time')} for {counted(steps[row], 'node')} of `path`."
        raise table.error(row, "times", problem)
    flat = replace(table, rows=len(items.cells), columns={"times": items.cells}, row_numbers=None)
    seconds = seconds_since_midnight(replace(flat, file_of=None), "times")
    minutes = clock_minutes(items.cells) if seconds is None else seconds / 60 % DAY
    if (bad := np.isnan(minutes)).any():
        item = int(bad.argmax())
        raise table.error(
            items.row_of(item), "times", f"{items.cells[item].as_py()!r} {NOT_A_TIME}"
        )
    since = (minutes - np.repeat(minutes[items.start[:-1][timed]], given[timed])) % DAY
    falls = np.diff(since, prepend=0) < 0
    falls[items.start[:-1][timed]] = False
    impossible, date = np.zeros(table.rows, np.bool_), np.full(table.rows, np.nan)
    if is_text(items.cells) or pa.types.is_timestamp(items.cells.type):
        firsts = np.repeat(items.start[:-1][timed], given[timed])
        pairs = {"depart": items.cells.take(firsts), "arrive": items.cells}
        *_, wrong, dates = read_trip_times(replace(flat, columns=pairs))
        date[timed] = dates[items.start[:-1][timed]]
        impossible[np.repeat(np.arange(table.rows), given)[wrong]] = True
        falls &= ~np.repeat(impossible, given)
    if falls.any():
        item = int(falls.argmax())
        problem = f"the times run backwards near {items.cells[item].as_py()}, or span over a day."
        raise table.error(items.row_of(item), "times", problem)
    clock, elapsed = np.full((2, start[-1]), np.nan)
    timed_steps = np.repeat(timed, steps)
    clock[timed_steps], elapsed[timed_steps] = minutes, since
    return clock, elapsed, impossible, date


def _describe_gap(gap: NoRoad, roads: RoadMap) -> str:
    if gap.head < len(roads.through) and not roads.through[gap.head]:
        return f"it passes {roads.name(gap.head)!r}, whose `through` is no."
    arcs = roads.network.forward
    if not len(arcs.head):
        return _why_cut_off(roads)
    problem = f"no road leads from {roads.name(gap.tail)!r} to {roads.name(gap.head)!r}"
    if gap.tail in arcs.head[arcs.start[gap.head] : arcs.start[gap.head + 1]]:
        return f"{problem}; the road between them is one-way."
    return f"{problem}. List every node of the path, or give only `from` and `to`."
