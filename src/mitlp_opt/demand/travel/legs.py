"""The legs of customers' journeys, from which a stop at a site is made."""

from typing import NamedTuple

import numpy as np

from mitlp_opt.city.city import DAY, OFF_ROAD, City
from mitlp_opt.core.arrays import Counts, Floats, Indices, where
from mitlp_opt.problem.columns import Stops

NOWHERE = np.empty(0, np.int32)


class Legs(NamedTuple):
    """Sorted by customer. A leg's travel is d(origin, site) + d(site, destination) less its own.

    Someone who lives at a point has one leg with only an origin, or only a destination if the
    site comes to them. The other array is then empty.
    """

    customer: Indices
    origin: Indices
    destination: Indices
    begin: Floats  # in minutes from midnight of the first day; NaN if it is not known
    pace: Floats  # the length covered in a minute on the way to a site
    trip: Indices  # -1 for a point
    stay: Floats  # by customer

    @property
    def are_points(self) -> bool:
        return len(self.origin) != len(self.destination)

    @property
    def first_node(self) -> Indices:
        return self.origin if len(self.origin) else self.destination

    def stops(self, leg: Indices | Counts, travel: Floats, way_there: Floats) -> Stops:
        """For pairs that use these legs, and cover `way_there` before they arrive."""
        arrival = self.begin[leg] + way_there / self.pace[leg]
        stay = self.stay[self.customer[leg]]
        return Stops(travel, arrival, stay, self.trip[leg], self.first_node[leg])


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
    return Legs._make((*(array[order] for array in by_leg), stay))


def legs_of_points(
    node: Indices, begin: Floats, pace: float, stay: Floats, *, outbound: bool
) -> Legs:
    """The arrays are by customer. A point that is off the roads has no leg."""
    customer = where(node != OFF_ROAD)
    ends = (NOWHERE, node[customer]) if outbound else (node[customer], NOWHERE)
    paces, no_trip = np.full(len(customer), pace), np.full_like(customer, -1)
    return Legs(customer, *ends, begin[customer], paces, no_trip, stay)


def on_calendar(depart: Floats, day: Indices) -> Floats:
    """Minutes from midnight of the first day. `day` is empty for undated demand."""
    return depart + DAY * day if len(day) else depart
