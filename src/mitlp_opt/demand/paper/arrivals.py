"""How served customers come to their sites: the trip and the time behind each utility."""

from typing import NamedTuple

import numpy as np

from mitlp_opt.city.city import City, Network, Trips, Visits
from mitlp_opt.core.arrays import Counts, Floats, Indices
from mitlp_opt.core.jit import kernel
from mitlp_opt.demand.geometry import (
    SAME_DETOUR,
    SAME_LENGTH,
    clear_ball,
    clock_time,
    find_passers,
    grow_ball,
    meet_trips,
    scan_trips,
)
from mitlp_opt.demand.paper.utilities import Workspace
from mitlp_opt.instance.settings import Settings


class Arrivals(NamedTuple):
    """By pair of site and customer."""

    trip: Indices
    turn_off: Indices  # the node at which the customer leaves the trip
    time: Floats
    detour: Floats  # 0 on route, and otherwise at least `min_detour`


def find_arrivals(city: City, settings: Settings, site: Indices, customer: Indices) -> Arrivals:
    """Each site must be able to serve the customer beside it."""
    size = len(site)
    found = Arrivals(
        np.empty(size, np.int32), np.empty(size, np.int32), np.empty(size), np.empty(size)
    )
    graph, work = (city.network, city.trips, city.visits), Workspace.empty(city)
    lengths = settings.reach + SAME_LENGTH, float(settings.min_detour)
    order = np.lexsort((customer, site))
    for pairs in np.split(order, np.flatnonzero(np.diff(site[order], prepend=-1)))[1:]:
        _fill(*graph, lengths, city.site_node[site[pairs[:1]]], customer, pairs, work, found)
    return found


@kernel
def _fill(
    network: Network,
    trips: Trips,
    visits: Visits,
    lengths: tuple[float, float],
    node: Indices,
    customers: Indices,
    pairs: Counts,
    work: Workspace,
    found: Arrivals,
) -> None:
    """The `pairs` of the site at the one `node`, which come by rising customer."""
    reach, min_detour = lengths
    inward, outward, passers, detours = work.inward, work.outward, work.passers, work.detours
    peers = find_passers(visits, trips.customer, node[0], passers)
    before = grow_ball(network.backward, node, reach, inward)
    after = grow_ball(network.forward, node, reach, outward)
    meet_trips(visits, inward.nodes[:before], inward.distance[:0], detours)
    meet_trips(visits, outward.nodes[:after], inward.distance, detours)
    rows = scan_trips(trips, inward.distance, outward.distance, detours)

    peer = row = 0
    for pair in pairs:
        customer, detour = customers[pair], 0.0
        while peer < peers and passers.customer[peer] < customer:
            peer += 1
        if peer < peers and passers.customer[peer] == customer:
            trip, step = visits.trip[passers.visit[peer]], visits.step[passers.visit[peer]]
        else:
            while detours.customer[row] < customer:
                row += 1
            other, least = row, np.inf
            while other < rows and detours.customer[other] == customer:
                least = min(least, detours.length[other])
                other += 1
            detour = max(least, min_detour)
            while detours.length[row] > detour + SAME_DETOUR:  # rows come by departure
                row += 1
            trip, step = detours.trip[row], detours.step[row]
        found.trip[pair], found.turn_off[pair], found.detour[pair] = trip, trips.node[step], detour
        found.time[pair] = clock_time(trips, trip, step, inward.distance[trips.node[step]])
    clear_ball(inward, before)
    clear_ball(outward, after)
