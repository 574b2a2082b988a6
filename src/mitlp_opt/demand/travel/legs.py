"""The legs of customers' journeys, from which a stop at a site is made."""

from typing import NamedTuple

import numpy as np
from numba import uint32

from mitlp_opt.city.city import DAY, OFF_ROAD, City
from mitlp_opt.city.network import pair_keys
from mitlp_opt.core.arrays import Counts, Floats, Indices, offsets, runs
from mitlp_opt.core.jit import kernel
from mitlp_opt.problem.columns import Stops

NOWHERE = np.empty(0, np.int32)
NO_SPOT = -1


class Homes(NamedTuple):
    """By customer, how someone who lives at a point gets to the nodes, or is reached from them."""

    node: Indices  # (n, 2): the ends of their road. OFF_ROAD for one that they do not use
    along: Floats  # (n, 2): the travel along their road to each
    stretch: Floats  # travel that they have by either end
    spot: Indices  # a site with the same number is at their own position; or NO_SPOT
    journey: Counts  # those with the same one differ in nothing but, at most, their `stretch`


class Legs(NamedTuple):
    """Sorted by customer. A leg's travel is d(origin, site) + d(site, destination) less its own.

    Someone who lives at a point has a leg for each end of their road, with only an origin, or only
    a destination if the site comes to them. The other array is then empty.
    """

    customer: Indices
    origin: Indices
    destination: Indices
    begin: Floats  # in minutes from midnight of the first day; NaN if it is not known
    pace: Floats  # the length covered in a minute on the way to a site
    trip: Indices  # -1 for a point
    stay: Floats  # by customer
    homes: Homes | None = None  # for points

    @property
    def are_points(self) -> bool:
        return len(self.origin) != len(self.destination)

    @property
    def first_node(self) -> Indices:
        return self.origin if len(self.origin) else self.destination

    def stops(self, leg: Indices, travel: Floats, way_there: Floats) -> Stops:
        """For pairs that use these legs, and cover `way_there` before they arrive."""
        stops = Stops.empty(len(leg))._replace(travel=travel)
        _fill_stops(self._replace(homes=None), self.first_node, leg, way_there, stops)
        return stops

    def alike(self) -> tuple[Counts, Counts]:
        """One customer of each group with the same travel along the roads, and each one's group."""
        customers = len(self.stay)
        if self.homes is not None:  # their journeys are small numbers, and need no sorting
            journey = self.homes.journey - OFF_ROAD
            first = np.full(journey.max(initial=0) + 1, -1)
            first[journey[::-1]] = np.arange(customers)[::-1]
            return first[first >= 0], (np.cumsum(first >= 0) - 1)[journey]
        legs = np.bincount(self.customer, minlength=customers)
        keys = np.where(legs > 0, -2 - np.arange(customers), -1)
        is_only = legs[self.customer] == 1
        keys[self.customer[is_only]] = pair_keys(self.origin, self.destination)[is_only]
        return np.unique(keys, True, True)[1:]

    def of_customers(self, chosen: Indices | Counts) -> "Legs":
        """The legs of distinct customers, who are numbered in the order given."""
        start = offsets(np.bincount(self.customer, minlength=len(self.stay)))
        legs = np.diff(start)[chosen]
        customer, kept = (
            np.arange(len(chosen), dtype=np.int32).repeat(legs),
            runs(start[chosen], legs),
        )
        others = self.origin, self.destination, self.begin, self.pace, self.trip
        by_leg = (it[kept] if len(it) else it for it in others)
        homes = self.homes and Homes._make(it.take(chosen, 0) for it in self.homes)
        return Legs._make((customer, *by_leg, self.stay[chosen], homes))

    def to_nodes(self) -> Floats:
        """By leg of a point, the travel between the point and the leg's node."""
        assert self.homes is not None
        node, along, stretch, *_ = self.homes
        return np.asarray(along[node != OFF_ROAD] + stretch[self.customer])


@kernel
def _fill_stops(legs: Legs, node: Indices, chosen: Indices, way_there: Floats, out: Stops) -> None:
    for pair in range(len(chosen)):
        leg = uint32(chosen[pair])
        out.arrival[pair] = legs.begin[leg] + way_there[pair] / legs.pace[leg]
        out.stay[pair] = legs.stay[uint32(legs.customer[leg])]
        out.trip[pair], out.turn_off[pair] = legs.trip[leg], node[leg]


def legs_of_trips(city: City, customer: Indices, stay: Floats) -> Legs:
    """`customer` is by trip. A trip of one step is a leg from its node to itself."""
    trips = city.trips
    first = np.flatnonzero(trips.leg_start)
    trip = (np.searchsorted(trips.start, first, side="right") - 1).astype(np.int32)
    last = np.minimum(np.append(first[1:], len(trips.node)), trips.start[trip + 1] - 1)
    speed = trips.speed[trip]
    since = trips.elapsed[first] if len(trips.elapsed) else trips.along[first] / speed
    begin = on_calendar(trips.depart, trips.day)[trip] + since
    order = np.argsort(customer[trip], kind="stable")
    by_leg = customer[trip], trips.node[first], trips.node[last], begin, city.pace(speed), trip
    return Legs._make((*(array[order] for array in by_leg), stay, None))


def legs_of_points(
    homes: Homes, begin: Floats, pace: float, stay: Floats, *, outbound: bool
) -> Legs:
    """The arrays are by customer. A point that is off the roads has no leg."""
    used = np.flatnonzero(homes.node != OFF_ROAD)
    customer, node = (used >> 1).astype(np.int32), homes.node.ravel()[used]
    origin, destination = (NOWHERE, node) if outbound else (node, NOWHERE)
    paces, no_trip = np.full(len(customer), pace), np.full_like(customer, -1)
    return Legs(customer, origin, destination, begin[customer], paces, no_trip, stay, homes)


def on_calendar(depart: Floats, day: Indices) -> Floats:
    """Minutes from midnight of the first day. `day` is empty for undated demand."""
    return depart + DAY * day if len(day) else depart
