"""A raw GPS log, cut into trips at its stops and laid along the roads."""

from typing import NamedTuple

import numpy as np
from scipy.spatial import ConvexHull, Delaunay

from mitlp_opt.city.snapping import nearest_roads
from mitlp_opt.core.arrays import Counts, Floats, Indices, Mask, offsets, where
from mitlp_opt.core.errors import InputError
from mitlp_opt.core.extras import require
from mitlp_opt.core.findings import Finding
from mitlp_opt.core.jit import kernel
from mitlp_opt.sources.importing.context import Context
from mitlp_opt.sources.importing.dirty_rows import FOR_LOGS, UsableRows
from mitlp_opt.sources.importing.journeys import Journeys, trip_facts
from mitlp_opt.sources.importing.logs import RUNS_OFF_THE_MAP, Log, leave_out_trips, read_log
from mitlp_opt.sources.importing.matching import WHERE_IT_RUNS, match, timed_nodes
from mitlp_opt.sources.importing.options import ImportOptions

# In metres a second.
_SLOWEST = 1.0  # a walk
_SPIKE = 30.0
_FASTEST = 70.0
_LONGEST_TRIP = 23 * 3600  # an instance's trips last under a day
_MOST_PARTS = 100  # into which a straight part of a line is cut
_WELL_MATCHED = 0.8  # of the moving points on the map

# In GPS errors.
_AT_STOP = 2.5  # from the middle of a stop
_MERGED = 4.0  # closer fixes could swap places, which would read as turning round
_NOISE = 4.0
_BY_ROAD = 5.0
_SPARSE = 15.0  # a fix this far from its neighbours is worth keeping even if it stands alone

_OFF_THE_MAP = "with an end off the map"
_POOR_MATCH = "The map may lack roads, or suit another --travel, or --gps-error may be too small."


def spikes(xy: Floats, seconds: Floats, first: Mask, gps_error: float) -> Mask:
    """Lone fixes that lie far from both neighbours, to be reached only at great speed."""
    found = np.zeros(len(xy), np.bool_)
    step, past = _lengths(xy[1:] - xy[:-1]), _lengths(xy[2:] - xy[:-2])
    found[1:-1] = (
        ~first[1:-1]
        & ~first[2:]
        & (np.minimum(step[:-1], step[1:]) > np.maximum(1.5 * past, 6 * gps_error))
        & (step[:-1] + step[1:] > _SPIKE * (seconds[2:] - seconds[:-2]))
    )
    return found


def clusters(xy: Floats, seconds: Floats, first: Mask, radius: float, least: float) -> Counts:
    """Rows of start and end: runs that stay within `radius` of their start for `least` seconds.

    This is the stay-point rule of Li, Zheng and others. No run passes a fix marked `first`.
    """
    found = np.empty((len(xy), 2), np.int64)
    return found[: _find_clusters(xy, seconds, first, float(radius), float(least), found)]


@kernel
def _find_clusters(
    xy: Floats, seconds: Floats, first: Mask, radius: float, least: float, found: Counts
) -> int:
    count, start = 0, 0
    while start < len(xy):
        end = start + 1
        while end < len(xy) and not first[end]:
            if (xy[end, 0] - xy[start, 0]) ** 2 + (xy[end, 1] - xy[start, 1]) ** 2 > radius**2:
                break
            end += 1
        if seconds[end - 1] - seconds[start] >= least:
            found[count, 0], found[count, 1] = start, end
            count, start = count + 1, end
        else:
            start += 1
    return count


def split_trips(
    xy: Floats, seconds: Floats, first: Mask, options: ImportOptions
) -> tuple[Counts, int]:
    """Each fix's trip, or -1 where it is at rest; and the number of stops.

    `first` marks each customer's first fix.
    """
    stop_seconds = options.stop_minutes * 60
    step, wait = _lengths(xy[1:] - xy[:-1]), np.diff(seconds)
    begins, resting = first.copy(), np.zeros(len(xy), np.bool_)
    begins[1:] |= (
        (wait > options.max_silence * 60)
        | (wait - step / _SLOWEST >= stop_seconds)  # time enough to walk there and to stop
        | (step > _FASTEST * wait + options.max_snap)
    )
    stops = clusters(xy, seconds, first, options.stop_radius, stop_seconds)
    for start, end in stops.tolist():
        # The run starts on the way in and ends on the way out. Those fixes belong to the trips.
        away = _lengths(xy[start:end] - np.median(xy[start:end], axis=0))
        there = start + np.flatnonzero(away <= max(away.min(), _AT_STOP * options.gps_error))
        if there[-1] > there[0]:
            resting[there[0] + 1 : there[-1]] = begins[there[-1]] = True
    since = seconds - seconds[begins][np.cumsum(begins) - 1]
    begins[1:] |= np.diff(since // _LONGEST_TRIP) > 0

    trip = np.cumsum(begins) - 1
    away = np.where(resting, 0, _lengths(xy - xy[begins][trip]))
    goes_somewhere = np.maximum.reduceat(away, np.flatnonzero(begins)) > 2 * options.stop_radius
    number = np.where(goes_somewhere, np.cumsum(goes_somewhere) - 1, -1)
    return np.where(resting, -1, number[trip]), len(stops)


def _lengths(vectors: Floats) -> Floats:
    return np.hypot(vectors[:, 0], vectors[:, 1])


class _Marks(NamedTuple):
    """The points that are matched: each is the mean of a few successive fixes of a trip."""

    trip: Counts
    xy: Floats
    seconds: Floats
    fixes: Counts  # how many it stands for


class _Steps(NamedTuple):
    """The nodes that were matched, in order."""

    trip: Counts
    node: Indices
    seconds: Floats
    breaks: Mask  # the match does not go on to the next


def read_traces(context: Context) -> Journeys:
    table, ledger = context.sources.read("traces"), context.ledger
    log = read_log(context, UsableRows(ledger, table, "GPS point", FOR_LOGS), "traces")
    context.control.report("finding stops")
    fix, trip, stops, resting = _find_trips(context, log)
    fix, trip = _trips_on_the_map(context, log, fix, trip)
    marks = _merge(log.xy[fix], log.seconds[fix], trip, _MERGED * context.options.gps_error)
    steps, matched = _match_marks(context, marks)
    on_roads = np.repeat(matched, marks.fixes)
    _account_for_unmatched(context, log, fix, on_roads)
    journeys = _timed_journeys(context, steps, log, fix[_firsts(trip)])

    travellers = len(journeys.facts["customer"].unique())
    ledger.leave_out(table.label, len(log.names) - travellers, "trace", "with no trip on the roads")
    ledger.share_matched = int(on_roads.sum()) / (table.rows - resting)
    ledger.counts |= {
        "traces": len(log.names),
        "traces_matched": travellers,
        "gps_points": table.rows,
        "gps_points_at_rest": resting,
        "gps_points_matched": int(on_roads.sum()),
        "stops": stops,
    }
    return journeys


def match_lines(
    context: Context, start: Counts, xy: Floats, ends: Indices
) -> tuple[Counts, Indices, Mask]:
    """The nodes along each line, which may have gaps, and whether most of it follows roads.

    `ends` are the nodes nearest to each line's start and end, for where those fit no road.
    """
    require("fastmm", "gps", f"Following lines (--lines ends does without), {WHERE_IT_RUNS},")
    error, line = context.options.gps_error, np.repeat(np.arange(len(ends)), np.diff(start))
    # A drawn line has points only at its corners, where they fit several roads alike.
    length = np.append(_lengths(np.diff(xy, axis=0)) * (line[1:] == line[:-1]), 0)
    parts = np.clip(np.ceil(length / (_SPARSE * error / 2)), 1, _MOST_PARTS).astype(np.int64)
    point = np.repeat(np.arange(len(xy)), parts)
    share = (np.arange(len(point)) - offsets(parts)[point]) / parts[point]
    dense = xy[point] + share[:, None] * (xy[np.minimum(point + 1, len(xy) - 1)] - xy[point])
    marks = _merge(dense, np.arange(len(dense), dtype=float), line[point], _MERGED * error)
    steps, matched = _match_marks(context, marks)

    first = offsets(np.bincount(marks.trip))
    is_bare = np.bincount(steps.trip, minlength=len(ends)) == 0
    before, after = (np.flatnonzero(~matched[it] | is_bare) for it in (first[:-1], first[1:] - 1))
    trip = np.concatenate([before, steps.trip, after])
    node = np.concatenate([ends[before, 0], steps.node, ends[after, 1]])
    follows = np.bincount(marks.trip, matched) >= np.diff(first) / 2
    return offsets(np.bincount(trip)), node[np.argsort(trip, kind="stable")], follows


def _find_trips(context: Context, log: Log) -> tuple[Counts, Counts, int, int]:
    """The moving fixes and their trips; the number of stops, and of fixes at rest on the map.

    Fixes off the map take part, so that the map's edge is not taken for the end of a trip.
    """
    options = context.options
    fix = np.flatnonzero(~_false_absences(log, options.max_snap))
    stray = spikes(log.xy[fix], log.seconds[fix], _firsts(log.who[fix]), options.gps_error)
    strays, why = int(log.near[fix[stray]].sum()), "far from the points round them"
    context.ledger.leave_out(log.table.label, strays, "GPS point", why)
    fix = fix[~stray]
    trip, stops = split_trips(log.xy[fix], log.seconds[fix], _firsts(log.who[fix]), options)
    if not log.near[fix[trip >= 0]].any():
        raise InputError(
            f"{log.table.label}: nobody moves more than {2 * options.stop_radius:g} m between "
            "stops. Check the times and the column customer, and --stop-radius and --max-silence."
        )
    return fix[trip >= 0], trip[trip >= 0], stops, int(log.near[fix[trip < 0]].sum())


def _false_absences(log: Log, slack: float) -> Mask:
    """Runs of fixes off the map that nobody could have reached, such as a receiver's 0, 0."""
    is_new_person = _firsts(log.who)
    begins = is_new_person | np.append(True, log.near[1:] != log.near[:-1])
    reachable = _lengths(np.diff(log.xy, axis=0)) <= _FASTEST * np.diff(log.seconds) + slack
    is_joined = np.append(False, reachable)[begins] & ~is_new_person[begins]  # to the run before
    is_real = is_joined | np.append(is_joined[1:], False)
    return np.asarray(~log.near & ~is_real[np.cumsum(begins) - 1])


def _trips_on_the_map(
    context: Context, log: Log, fix: Counts, trip: Counts
) -> tuple[Counts, Counts]:
    """The fixes on the map of the trips that start and end on it, and those trips renumbered."""
    near, starts = log.near[fix], np.flatnonzero(_firsts(trip))
    is_seen = np.logical_or.reduceat(near, starts)
    is_whole = near[starts] & near[np.append(starts[1:], len(fix)) - 1]
    seen = fix[starts[is_seen]], ~is_whole[is_seen]
    leave_out_trips(context, log, *seen, _OFF_THE_MAP, RUNS_OFF_THE_MAP, FOR_LOGS)
    cut = fix[starts[is_seen & ~is_whole]]
    facts = np.full((len(cut), 2), np.nan), np.full(len(cut), _OFF_THE_MAP, object)
    context.ledger.record_trips(log.table, log.row[cut], log.names.take(log.who[cut]), *facts)
    lost = int((near & ~is_whole[trip]).sum())
    context.ledger.leave_out(log.table.label, lost, "GPS point", f"of trips {_OFF_THE_MAP}")
    kept = near & is_whole[trip]
    return fix[kept], (np.cumsum(is_whole) - 1)[trip[kept]]


def _account_for_unmatched(context: Context, log: Log, fix: Counts, on_roads: Mask) -> None:
    """Only the fixes within the map's outline tell how well its roads fit."""
    label, beyond = log.table.label, ~on_roads
    if beyond.any():
        nodes = context.streets.xy
        # A triangle round each node gives an outline even to a single straight road.
        corners = nodes + context.options.gps_error * np.array([[[1, 1]], [[1, -1]], [[-1, 0]]])
        outline = ConvexHull(corners.reshape(-1, 2))
        triangles = Delaunay(outline.points[outline.vertices])
        beyond[~on_roads] = triangles.find_simplex(log.xy[fix[~on_roads]]) < 0
    context.ledger.leave_out(label, int(beyond.sum()), "GPS point", "beyond the edge of the map")
    if not on_roads.any():
        cause = RUNS_OFF_THE_MAP if beyond.all() else "Check --crs, --travel and --gps-error."
        raise InputError(f"{label}: no trace follows the roads. {cause}")
    inside, unmatched = np.zeros((2, log.table.rows), np.bool_)
    inside[log.row[fix[~beyond]]], unmatched[log.row[fix[~on_roads]]] = True, True
    points = UsableRows(context.ledger, log.table.select(inside), "GPS point", FOR_LOGS)
    points.leave_out(unmatched[inside], "that fit no road", _POOR_MATCH)
    if (share := on_roads[~beyond].mean()) < _WELL_MATCHED:
        context.ledger.warnings.append(
            Finding(
                "poorly_matched",
                "{label}: only {share:.0%} of the moving points were matched. {advice}",
                "Only {share:.0%} of the GPS points fit the roads, so trips may be missing.",
                share=share,
                advice=_POOR_MATCH,
                private={"label": label},
            )
        )


def _firsts(labels: Counts | Indices) -> Mask:
    return np.asarray(np.diff(labels, prepend=-1) != 0)


def _merge(xy: Floats, seconds: Floats, trip: Counts, radius: float) -> _Marks:
    first, end = clusters(xy, seconds, _firsts(trip), radius, 0).T
    fixes = end - first
    # Times are taken from each run's start, as sums of seconds since 1970 would lose digits.
    since = np.add.reduceat(seconds - np.repeat(seconds[first], fixes), first) / fixes
    when = np.where(_firsts(trip)[first], 0, since) + seconds[first]
    is_last = np.append(_firsts(trip[first])[1:], True)
    when[is_last] = seconds[end[is_last] - 1]
    return _Marks(trip[first], np.add.reduceat(xy, first) / fixes[:, None], when, fixes)


def _match_marks(context: Context, marks: _Marks) -> tuple[_Steps, Mask]:
    """The nodes that the trips pass, and which marks lie on them."""
    streets, error = context.streets, context.options.gps_error
    start = offsets(np.bincount(marks.trip))
    matched = np.zeros(len(marks.trip), np.bool_)
    parts: dict[int, tuple[Indices, Floats]] = {}  # by their first mark
    for piece in match(streets, start, marks.xy, error, context.control):
        matched[piece.fixes] = True
        parts[piece.fixes.start] = timed_nodes(piece, marks.seconds[piece.fixes], _NOISE * error)
    for mark, node in zip(*_lone_marks(context, marks, ~matched), strict=True):
        matched[mark] = True
        parts[int(mark)] = np.array([node], np.int32), marks.seconds[mark : mark + 1]
    order = sorted(mark for mark in parts if len(parts[mark][0]))
    node = np.concatenate([np.empty(0, np.int32), *(parts[mark][0] for mark in order)])
    seconds = np.concatenate([np.empty(0), *(parts[mark][1] for mark in order)])
    lengths = np.array([len(parts[mark][0]) for mark in order], np.int64)
    breaks = np.zeros(len(node), np.bool_)
    breaks[offsets(lengths)[1:-1] - 1] = True
    return _Steps(np.repeat(marks.trip[order], lengths), node, seconds, breaks), matched


def _timed_journeys(context: Context, matched: _Steps, log: Log, origin: Counts) -> Journeys:
    """`origin` is each trip's first place in the log."""
    streets, (trip, node, seconds, gap) = context.streets, matched
    begins = _firsts(trip)
    gap[:-1] &= ~begins[1:] & (node[:-1] != node[1:])
    steps = np.flatnonzero(gap)
    blocked = steps[~streets.connects(node[steps], node[steps + 1], context.control)]
    gap[blocked], begins[blocked + 1] = False, True
    start = np.append(np.flatnonzero(begins), len(node))
    seconds += log.shift[origin[trip]]  # one shift a trip, though clocks may change during it
    customer = log.names.take(log.who[origin[trip[begins]]])
    facts = trip_facts(customer, seconds[begins], seconds[start[1:] - 1], log.epoch)
    return Journeys(start, node, gap, seconds, facts)


def _lone_marks(context: Context, marks: _Marks, free: Mask) -> tuple[Indices, Indices]:
    """Marks by a road that are too far from others for the matcher, and their nearest nodes."""
    streets, error = context.streets, context.options.gps_error
    step = np.hypot(*np.diff(marks.xy, axis=0).T)
    step[np.diff(marks.trip) != 0] = np.inf
    nearest = np.minimum(np.append(np.inf, step), np.append(step, np.inf))
    lone = where(free & (nearest > _SPARSE * error))
    if not len(lone):
        return lone, lone
    places, distance = nearest_roads(streets.xy, streets.arcs, marks.xy[lone])
    node = np.where(places.fraction > 0.5, places.high, places.low)
    usable = (distance <= _BY_ROAD * error) & streets.mainland[node]
    return lone[usable], node[usable]
