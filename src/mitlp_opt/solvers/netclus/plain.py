"""Coverage by each trip's true detour."""

import numpy as np

from mitlp_opt.arrays import Indices, Mask, offsets
from mitlp_opt.city.city import Network, Trips, Visits
from mitlp_opt.city.network import distinct
from mitlp_opt.model.city_columns.ball import Ball, clear_ball, grow_ball
from mitlp_opt.model.city_columns.detours import SAME_DETOUR, Detours, meet_trips, scan_trips
from mitlp_opt.model.city_columns.on_route import SAME_LENGTH
from mitlp_opt.model.problem import Streets
from mitlp_opt.runtime.jit import kernel


def visits_of(visits: Visits, wanted: Mask) -> Visits:
    """The index for the `wanted` trips alone."""
    if wanted.all():
        return visits
    kept = wanted[visits.trip]
    start = offsets(kept.view(np.int8))[visits.start]
    return Visits(start, visits.trip[kept], visits.step[kept], visits.from_end[kept])


class DetourCoverage:
    """A group's detour may go to one member and come back from another, so it is never longer."""

    def __init__(self, streets: Streets, threshold: float) -> None:
        self._city = city = streets.city
        self._reach = streets.reach + SAME_LENGTH
        self._threshold = threshold + SAME_DETOUR
        self._visits = city.visits
        self._balls = Ball.empty(city.network.backward), Ball.empty(city.network.forward)
        self._detours = Detours.empty(city.trips)

    def focus(self, wanted: Mask) -> None:
        self._visits = visits_of(self._city.visits, wanted)

    def trips(self, sites: Indices) -> Indices:
        city, found = self._city, self._detours
        nodes = distinct(city.site_node[sites].astype(np.int64)).astype(np.int32)
        rows = _find_detours(
            city.network, city.trips, self._visits, nodes, self._reach, *self._balls, found
        )
        return found.trip[:rows][found.length[:rows] <= self._threshold]


@kernel
def _find_detours(
    network: Network,
    trips: Trips,
    visits: Visits,
    nodes: Indices,
    reach: float,
    inward: Ball,
    outward: Ball,
    detours: Detours,
) -> int:
    before = grow_ball(network.backward, nodes, reach, inward)
    after = grow_ball(network.forward, nodes, reach, outward)
    meet_trips(visits, inward.nodes[:before], inward.distance[:0], detours)
    meet_trips(visits, outward.nodes[:after], inward.distance, detours)
    rows = scan_trips(trips, inward.distance, outward.distance, detours)
    clear_ball(inward, before)
    clear_ball(outward, after)
    return rows
