"""A city as arrays. Lengths are metres; times are minutes from midnight."""

from dataclasses import dataclass
from typing import NamedTuple

from mitlp_opt.arrays import Counts, Floats, Indices, Mask, Texts
from mitlp_opt.city.intake import Intake

DAY = 1440.0


class Arcs(NamedTuple):
    """Directed roads. Those of node n are `start[n]:start[n + 1]`, each to a distinct `head`."""

    start: Counts
    head: Indices
    length: Floats


class Network(NamedTuple):
    """The roads, and the same roads reversed. Nodes close on the map have close indices."""

    forward: Arcs
    backward: Arcs


class Trips(NamedTuple):
    """Every trip's path, end to end. Trips are sorted by customer, then by departure.

    The steps of trip t are `start[t]:start[t + 1]`, and there is at least one.
    """

    start: Counts
    customer: Indices
    depart: Floats  # in [0, DAY)
    speed: Floats  # the trip's average, in metres a minute; positive
    node: Indices  # by step
    along: Floats  # by step: the distance from the trip's start
    leg_start: Mask  # by step: a leg starts here, and the one before ends here
    # By step: the time since departure. Empty if every trip keeps a constant speed.
    elapsed: Floats


class Visits(NamedTuple):
    """The steps at each node. Those of node n are `start[n]:start[n + 1]`, in rising order."""

    start: Counts
    trip: Indices
    step: Indices
    from_end: Floats  # the distance along the trip to its nearer end


class Friends(NamedTuple):
    """The distinct friends of customer u are `friend[start[u]:start[u + 1]]`."""

    start: Counts
    friend: Indices


class Checkins(NamedTuple):
    """Rows of check-ins by known customers. `category` indexes `City.category_keys`."""

    customer: Indices
    category: Indices
    total: Floats


class Facilities(NamedTuple):
    """Existing facilities. `category` indexes `City.category_keys`; no brand is ""."""

    xy: Floats
    category: Indices
    brand: Texts


@dataclass(frozen=True)
class City:
    """Everything that utilities are computed from, whatever the category."""

    network: Network
    xy: Floats  # by node
    trips: Trips
    visits: Visits
    site_node: Indices
    stay: Floats  # by customer; NaN where it is to be drawn
    friends: Friends
    checkins: Checkins
    facilities: Facilities
    category_keys: tuple[str, ...]  # as `name_key` gives them
    intake: Intake | None  # None for a sample of a city
