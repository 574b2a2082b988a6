"""Filling the gaps of trips with roads."""

import numpy as np

from mitlp_opt.arrays import Counts, Floats, Indices, offsets
from mitlp_opt.city.network import key_pairs, pair_keys
from mitlp_opt.city.paths import require_room_for_steps
from mitlp_opt.city.routing import shortest_paths
from mitlp_opt.importing.context import Context
from mitlp_opt.importing.journeys import Journeys, runs
from mitlp_opt.importing.popular import popular_routes
from mitlp_opt.importing.streets import Streets


def fill_gaps(context: Context, journeys: Journeys) -> Journeys:
    """The same trips with a road from every step to the next."""
    streets, control = context.streets, context.control
    steps = np.flatnonzero(journeys.gap)
    context.ledger.counts["gaps_filled"] = len(steps)
    if not len(steps):
        return journeys
    ends = pair_keys(journeys.node[steps], journeys.node[steps + 1])
    keys, route = np.unique(ends, return_inverse=True)
    control.report("preparing roads")
    route_start, route_node = shortest_paths(streets.hierarchy, *key_pairs(keys), control)
    if context.options.gaps == "popular":
        context.ledger.caveats.append("Unknown routes follow those that other trips use most.")
        people = journeys.facts["count"].to_numpy()[journeys.trip_of_steps()[steps]]
        demand = np.bincount(route, people).astype(np.float64)
        shortest = route_start, route_node
        route_start, route_node = popular_routes(streets, journeys, shortest, demand, control)

    # A step before a gap becomes its route without the last node, which is the next step.
    first, lengths = np.arange(len(journeys.node)), np.ones(len(journeys.node), np.int64)
    first[steps] = len(journeys.node) + route_start[route]
    lengths[steps] = np.diff(route_start)[route] - 1
    place = offsets(lengths)
    require_room_for_steps(int(place[-1]))
    node = np.append(journeys.node, route_node)[runs(first, lengths)]
    seconds = np.full(len(node), np.nan)
    seconds[place[:-1][lengths > 0]] = journeys.seconds[lengths > 0]
    start = place[journeys.start]
    _time_new_steps(streets, start, node, seconds)
    return Journeys(start, node, np.zeros(len(node), np.bool_), seconds, journeys.facts)


def _time_new_steps(streets: Streets, start: Counts, node: Indices, seconds: Floats) -> None:
    """In trips that have times, a gap is crossed at constant speed."""
    steps = np.flatnonzero(np.repeat(~np.isnan(seconds[start[:-1]]), np.diff(start)))
    is_new = np.isnan(seconds[steps])
    if is_new.any():
        along = streets.along(node[steps]) + 1e-3 * np.arange(len(steps))  # it must always rise
        seconds[steps[is_new]] = np.interp(along[is_new], along[~is_new], seconds[steps[~is_new]])
