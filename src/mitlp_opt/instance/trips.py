"""The `trips` table: paths as given, or ends that are snapped and routed."""

from functools import cache
from typing import NamedTuple

import numpy as np

from mitlp_opt.city.city import DAY, TripEnds, Trips
from mitlp_opt.city.hierarchy import Hierarchy, build_hierarchy
from mitlp_opt.city.legs import mark_legs
from mitlp_opt.city.paths import NoRoad, Paths, measure_trips, require_room_for_steps, trip_order
from mitlp_opt.city.routing import shortest_paths
from mitlp_opt.city.snapping import nearest_nodes
from mitlp_opt.core.arrays import Counts, Floats, Indices, Mask, where
from mitlp_opt.core.control import Control, spans
from mitlp_opt.core.errors import InputError
from mitlp_opt.core.names import counted, first_few
from mitlp_opt.instance.positions import Points, has_position, read_points
from mitlp_opt.instance.roads import RoadMap
from mitlp_opt.instance.settings import Settings
from mitlp_opt.tables.ids import MISSING, read_items
from mitlp_opt.tables.table import Table, cell_text
from mitlp_opt.tables.times import NOT_A_TIME, clock_minutes, read_times

_MOST_LEFT_OUT = 0.1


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
        elif end not in table:
            raise InputError(
                f"{table.label} needs a column 'path', or 'from' and 'to', or 'from_lon', "
                "'from_lat', 'to_lon' and 'to_lat' (or the same with x and y)."
            )
        node[side, ~free[side]] = roads.look_up(table.select(~free[side]), end)
        if free[side].any():
            given.append(read_points(table.select(free[side]), roads.frame.crs, f"{end}_"))
    if not given:
        return Ends(node[0], node[1], near[0] & near[1], None, snap)
    if given[0].crs != given[-1].crs:
        raise InputError(f"{table.label}: give both ends as lon and lat, or both as x and y.")
    points = given[0]._replace(values=np.concatenate([part.values for part in given]))
    roads.frame.refuse_degrees(table, points)
    node[free], distance = nearest_nodes(roads.xy, roads.frame.metres(table, points))
    near[free], snap[free] = distance <= max_snap, distance
    far = points._replace(values=points.values[distance > max_snap])
    return Ends(node[0], node[1], near[0] & near[1], far, snap)


def record_ends(table: Table, customer: Indices, ends: Ends, routed: Mask) -> TripEnds:
    rows = np.flatnonzero(~routed | ~np.isnan(ends.snap).all(axis=0))
    numbers = rows + 1 if table.row_numbers is None else table.row_numbers[rows]
    return TripEnds(numbers, customer[rows], ends.snap.T[rows], routed[rows])


def report_left_out(
    table: Table, ends: Ends, routed: Mask | None, trips: int, roads: RoadMap, max_snap: float
) -> list[str]:
    """Warnings that name the trips left out, or an error if they are too many of all `trips`.

    Before routing, `routed` is None.
    """
    far = ~ends.snapped
    cut_off = np.zeros_like(far) if routed is None else ends.snapped & ~routed
    causes = [
        f"{counted(int(rows.sum()), 'trip')} with {cause}: {_name_rows(table, rows)}"
        for rows, cause in (
            (far, f"an end over {max_snap:g} m from any node"),
            (cut_off, "no road from start to end"),
        )
        if rows.any()
    ]
    left_out = int(far.sum() + cut_off.sum())
    if left_out <= _MOST_LEFT_OUT * trips:
        return [f"{table.label}: left out {cause}." for cause in causes]
    if ends.far is not None and far.sum() >= cut_off.sum():
        likely = roads.frame.why_far(table, ends.far, max_snap)
    else:
        likely = "The network may be in pieces, or its one-way roads may point the wrong way."
    raise InputError(
        f"{table.label}: {left_out:,} of {counted(trips, 'trip')} cannot be used, which is more "
        f"than a tenth. {likely} Found {'; '.join(causes)}."
    )


def _name_rows(table: Table, rows: Mask) -> str:
    customers = table.column("customer")
    names = [
        f"row {table.row_number(row)} ({cell_text(customers[row].as_py())})"
        for row in np.flatnonzero(rows)[:5].tolist()
    ]
    return first_few(names, int(rows.sum()))


def read_trips(
    table: Table,
    customer: Indices,
    roads: RoadMap,
    settings: Settings,
    warnings: list[str],
    control: Control,
) -> tuple[Trips, TripEnds, Counts]:
    """The trips, what became of their ends, and the row of the table that each comes from."""

    @cache
    def hierarchy() -> Hierarchy:
        control.report("preparing roads")
        return build_hierarchy(roads.network.forward)

    has_path = table.filled("path")
    start, node = _read_paths(table, roads, control)
    depart, duration, elapsed = _read_schedule(table, start)
    first, steps = start[:-1].copy(), np.diff(start)
    record = TripEnds.none()
    if not has_path.all():
        rest = table.select(~has_path)
        ends = read_ends(rest, roads, settings.max_snap)
        rows = np.flatnonzero(~has_path)[ends.snapped]
        source, target = ends.source[ends.snapped], ends.target[ends.snapped]
        report_left_out(rest, ends, None, table.rows, roads, settings.max_snap)
        route_start, route = shortest_paths(hierarchy(), source, target, control)
        first[rows], steps[rows] = route_start[:-1] + len(node), np.diff(route_start)
        routed = steps[~has_path] > 0
        warnings += report_left_out(rest, ends, routed, table.rows, roads, settings.max_snap)
        record = record_ends(rest, customer[~has_path], ends, routed)
        node = np.append(node, route) if len(node) else route
        if len(elapsed):
            elapsed = np.append(elapsed, np.full(len(route), np.nan))

    paths = Paths(first, steps, node, elapsed, customer, depart, duration)
    order = trip_order(paths)
    try:
        speed = settings.speed * 1000 / 60
        trips = measure_trips(paths, order, roads.network.forward, speed, control)
    except NoRoad as gap:
        raise table.error(gap.trip, "path", _describe_gap(gap, roads)) from None
    # A routed trip is a shortest road, and so one leg; so is a path of one road.
    if len(unsure := where(has_path[order] & (steps[order] > 2))):
        mark_legs(hierarchy(), trips, unsure, settings.min_detour, control)
    return trips, record, order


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
        node[span] = roads.node_of.take(node[span])

    list(control.map(renumber, spans(len(node), 1 << 18)))
    if "from" not in table and not has_position(table, "from_"):
        table.refuse(np.diff(items.start) == 0, "path", "is not a path: it needs a node at least.")
    del table.columns["path"]  # by far the largest column, and no longer needed
    return items.start, node


def _read_schedule(table: Table, start: Counts) -> tuple[Floats, Floats, Floats]:
    """Each trip's departure and duration, and the time since departure at each given node."""
    depart, arrive = read_times(table, "depart"), read_times(table, "arrive")
    duration, elapsed = (arrive - depart) % DAY, np.empty(0)
    timed = table.filled("times")
    table.select(~timed).required("depart")
    if timed.any():
        clock, elapsed = _read_node_times(table, start, timed)
        first, last = start[:-1][timed], start[1:][timed] - 1
        for column, stated, steps in (("depart", depart, first), ("arrive", arrive, last)):
            differs = np.abs((stated[timed] - clock[steps] + DAY / 2) % DAY - DAY / 2) >= 1
            table.select(timed).refuse(differs, column, "disagrees with the trip's `times`.")
        depart[timed], duration[timed] = clock[first], elapsed[last]
    return depart, duration, elapsed


def _read_node_times(table: Table, start: Counts, timed: Mask) -> tuple[Floats, Floats]:
    """By step, the time on the clock and since departure; NaN in trips without times."""
    items, steps = read_items(table, "times"), np.diff(start)
    given = np.diff(items.start)
    if (uneven := timed & (given != steps)).any():
        row = int(uneven.argmax())
        problem = f"{counted(given[row], 'time')} for {counted(steps[row], 'node')} of `path`."
        raise table.error(row, "times", problem)
    minutes = clock_minutes(items.cells)
    if (bad := np.isnan(minutes)).any():
        item = int(bad.argmax())
        raise table.error(
            items.row_of(item), "times", f"{items.cells[item].as_py()!r} {NOT_A_TIME}"
        )
    since = (minutes - np.repeat(minutes[items.start[:-1][timed]], given[timed])) % DAY
    falls = np.diff(since, prepend=0) < 0
    falls[items.start[:-1][timed]] = False
    if falls.any():
        item = int(falls.argmax())
        problem = f"the times run backwards near {items.cells[item].as_py()}, or span over a day."
        raise table.error(items.row_of(item), "times", problem)
    clock, elapsed = np.full((2, start[-1]), np.nan)
    timed_steps = np.repeat(timed, steps)
    clock[timed_steps], elapsed[timed_steps] = minutes, since
    return clock, elapsed


def _describe_gap(gap: NoRoad, roads: RoadMap) -> str:
    arcs = roads.network.forward
    problem = f"no road leads from {roads.name(gap.tail)!r} to {roads.name(gap.head)!r}"
    if gap.tail in arcs.head[arcs.start[gap.head] : arcs.start[gap.head + 1]]:
        return f"{problem}; the road between them is one-way."
    return f"{problem}. List every node of the path, or give only `from` and `to`."
