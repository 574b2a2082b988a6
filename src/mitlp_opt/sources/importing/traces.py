"""A raw GPS log, cut into trips at its stops and laid along the roads."""

from typing import NamedTuple

import numpy as np

from mitlp_opt.city.snapping import nearest_roads
from mitlp_opt.core.arrays import Counts, Floats, Indices, Mask, offsets, where
from mitlp_opt.core.errors import InputError
from mitlp_opt.core.jit import kernel
from mitlp_opt.sources.importing.context import Context
from mitlp_opt.sources.importing.journeys import Journeys, trip_facts
from mitlp_opt.sources.importing.logs import Log, read_log
from mitlp_opt.sources.importing.matching import match, timed_nodes
from mitlp_opt.sources.importing.options import Options

# In metres a second.
_SLOWEST = 1.0  # a walk
_SPIKE = 30.0
_FASTEST = 70.0
_LONGEST_TRIP = 23 * 3600  # an instance's trips last under a day
_AT_STOP = 2.5  # GPS errors from the middle of a stop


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


def split_trips(xy: Floats, seconds: Floats, first: Mask, options: Options) -> tuple[Counts, int]:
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


# In GPS errors.
_MERGED = 4.0  # closer fixes could swap places, which would read as turning round
_NOISE = 4.0
_BY_ROAD = 5.0
_SPARSE = 15.0  # a fix this far from its neighbours is worth keeping even if it stands alone


class _Marks(NamedTuple):
    """The points that are matched: each is the mean of a few successive fixes of a trip."""

    trip: Counts
    xy: Floats
    seconds: Floats
    fixes: Counts  # how many it stands for


def read_traces(context: Context) -> Journeys:
    table, options, ledger = context.sources.read("traces"), context.options, context.ledger
    log = read_log(context, table, "traces", "GPS point")
    context.control.report("finding stops")
    fix = np.flatnonzero(log.near)
    stray = spikes(log.xy[fix], log.seconds[fix], _firsts(log.who[fix]), options.gps_error)
    ledger.leave_out(table.label, int(stray.sum()), "GPS point", "far from the points round them")
    fix = fix[~stray]
    trip, stops = split_trips(log.xy[fix], log.seconds[fix], _firsts(log.who[fix]), options)
    resting = int((trip < 0).sum())
    fix, trip = fix[trip >= 0], trip[trip >= 0]
    if not len(fix):
        raise InputError(
            f"{table.label}: nobody moves more than {2 * options.stop_radius:g} m between stops. "
            "Check the times and the column customer, and --stop-radius and --max-silence."
        )
    marks = _merge(log.xy[fix], log.seconds[fix], trip, _MERGED * options.gps_error)
    journeys, matched = _follow(context, marks, log, fix[_firsts(trip)])

    on_roads = int(marks.fixes[matched].sum())
    ledger.leave_out(table.label, len(fix) - on_roads, "GPS point", "that fit no road")
    travellers = len(journeys.facts["customer"].unique())
    ledger.leave_out(table.label, len(log.names) - travellers, "trace", "with no trip on the roads")
    ledger.share_matched = on_roads / (table.rows - resting)
    ledger.counts |= {
        "traces": len(log.names),
        "traces_matched": travellers,
        "gps_points": table.rows,
        "gps_points_at_rest": resting,
        "gps_points_matched": on_roads,
        "stops": stops,
    }
    if ledger.share_matched < 0.8:
        ledger.warnings.append(
            f"{table.label}: only {ledger.share_matched:.0%} of the moving points were matched. "
            "The map may lack roads, or suit another --travel, or --gps-error may be too small."
        )
    return journeys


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


def _follow(context: Context, marks: _Marks, log: Log, origin: Counts) -> tuple[Journeys, Mask]:
    """The trips, and which marks lie on them. `origin` is each trip's first place in the log."""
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
    if not order:
        raise InputError(
            f"{log.table.label}: no trace follows the roads. Check --crs, --travel and --gps-error."
        )
    node = np.concatenate([parts[mark][0] for mark in order])
    seconds = np.concatenate([parts[mark][1] for mark in order])
    lengths = np.array([len(parts[mark][0]) for mark in order])
    trip = np.repeat(marks.trip[order], lengths)

    begins, gap = _firsts(trip), np.zeros(len(node), np.bool_)
    gap[offsets(lengths)[1:-1] - 1] = True
    gap[:-1] &= ~begins[1:] & (node[:-1] != node[1:])
    steps = np.flatnonzero(gap)
    blocked = steps[~streets.connects(node[steps], node[steps + 1], context.control)]
    gap[blocked], begins[blocked + 1] = False, True
    start = np.append(np.flatnonzero(begins), len(node))
    seconds += log.shift[origin[trip]]  # one shift a trip, though clocks may change during it
    customer = log.names.take(log.who[origin[trip[begins]]])
    facts = trip_facts(customer, seconds[begins], seconds[start[1:] - 1])
    return Journeys(start, node, gap, seconds, facts), matched


def _lone_marks(context: Context, marks: _Marks, free: Mask) -> tuple[Indices, Indices]:
    """Marks by a road that are too far from others for the matcher, and their nearest nodes."""
    streets, error = context.streets, context.options.gps_error
    step = np.hypot(*np.diff(marks.xy, axis=0).T)
    step[np.diff(marks.trip) != 0] = np.inf
    nearest = np.minimum(np.append(np.inf, step), np.append(step, np.inf))
    lone = where(free & (nearest > _SPARSE * error))
    if not len(lone):
        return lone, lone
    places, distance = nearest_roads(streets.xy, streets.arcs, marks.xy[lone], _BY_ROAD * error)
    node = np.where(places.fraction > 0.5, places.high, places.low)
    usable = (distance <= _BY_ROAD * error) & streets.mainland[node]
    return lone[usable], node[usable]
