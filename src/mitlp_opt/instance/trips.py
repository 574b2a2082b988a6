"""The `trips` table: paths as given, or ends that are snapped and routed."""

from functools import cache

import numpy as np

from mitlp_opt.arrays import Counts, Floats, Indices, Mask, where
from mitlp_opt.city.city import DAY, Trips
from mitlp_opt.city.hierarchy import Hierarchy, build_hierarchy
from mitlp_opt.city.intake import TripEnds
from mitlp_opt.city.legs import mark_legs
from mitlp_opt.city.paths import NoRoad, Paths, measure_trips, require_room_for_steps, trip_order
from mitlp_opt.city.routing import shortest_paths
from mitlp_opt.instance.positions import has_position
from mitlp_opt.instance.roads import RoadMap
from mitlp_opt.instance.settings import Settings
from mitlp_opt.instance.trip_ends import read_ends, record_ends, report_left_out
from mitlp_opt.io.clock import NOT_A_TIME, clock_minutes, read_times
from mitlp_opt.io.ids import MISSING, read_items
from mitlp_opt.io.names import counted
from mitlp_opt.io.table import Table
from mitlp_opt.runtime.control import Control, spans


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
