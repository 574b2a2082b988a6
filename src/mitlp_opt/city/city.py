"""A city as arrays. Positions are metres, and times are minutes from midnight.

Lengths and distances along the roads are in the city's `measure`, which is metres or minutes.
They are apart from the clock: a trip may take longer than its roads' minutes.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from mitlp_opt.city.basemap import Basemap
from mitlp_opt.core.arrays import Counts, Floats, Indices, Mask, Texts, offsets, runs
from mitlp_opt.core.defaults import Measure
from mitlp_opt.core.memo import Memo

DAY = 1440.0
OFF_ROAD = -1  # the node of a point that is too far from any
AT_NODE = 1e-3  # metres; a place this close to the end of a road is that node


class TripEnds(NamedTuple):
    """The trips that were snapped or left out, in the order of their table."""

    row: Counts  # as messages number it
    customer: Indices
    snap: Floats  # (n, 2): from the start and the end to their nodes; NaN where a node was named
    is_kept: Mask
    fault: Texts  # what is wrong with the row itself, or ""

    @classmethod
    def none(cls) -> "TripEnds":
        row, customer = np.empty(0, np.int64), np.empty(0, np.int32)
        return cls(row, customer, np.empty((0, 2)), np.empty(0, bool), np.empty(0, object))


def why_left_out(snap: Floats, max_snap: float) -> Texts:
    """For trips that were left out, from their rows of `TripEnds.snap`."""
    reasons = [
        "no road leads from its start to its end",
        f"its start is over {max_snap:g} m from any node",
        f"its end is over {max_snap:g} m from any node",
        f"both its ends are over {max_snap:g} m from any node",
    ]
    return np.asarray(np.array(reasons, object)[(snap > max_snap) @ np.array([1, 2])])


class Intake(NamedTuple):
    nodes: int  # before sites split any road
    arcs: int  # likewise
    site_snap: Floats  # by site: the distance to its road; NaN where a node was named
    trip_ends: TripEnds
    terminals: Indices  # (2, n): where routes leave and end at each node that none may pass
    no_stopping: Indices  # (2, n): the ends of each road that cannot be joined from beside it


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
    speed: Floats  # the trip's average, in length for each minute of the clock; positive
    node: Indices  # by step
    along: Floats  # by step: the distance from the trip's start
    leg_start: Mask  # by step: a leg starts here, and the one before ends here
    # By step: the time since departure. Empty if every trip keeps a constant speed.
    elapsed: Floats
    day: Indices = np.empty(0, np.int32)  # calendar days since the first date; empty if undated
    window: Floats = np.empty(0)  # the minutes over which its people leave; empty if none has any

    @classmethod
    def none(cls) -> "Trips":
        whole, real = np.empty(0, np.int32), np.empty(0)
        return cls(np.zeros(1, np.int64), whole, real, real, whole, real, np.empty(0, bool), real)

    def take(self, chosen: Indices) -> "Trips":
        lengths = np.diff(self.start)[chosen]
        start, steps = offsets(lengths), runs(self.start[chosen], lengths)
        by_step = self.node, self.along, self.leg_start, self.elapsed
        return Trips._make(
            [start, self.customer[chosen], self.depart[chosen], self.speed[chosen]]
            + [each[steps] if len(each) else each for each in by_step]
            + [each[chosen] if len(each) else each for each in (self.day, self.window)]
        )


class RoadPlaces(NamedTuple):
    """Places at `fraction` of the way from node `low` to node `high`. At 0 it is `low` itself."""

    low: Indices
    high: Indices
    fraction: Floats


class DemandPoints(NamedTuple):
    """Where each customer is, in a city that has points in place of trips."""

    node: Indices  # the nearest or the named one, from which routes leave; or OFF_ROAD
    arrival: Indices  # routes to it end here, which differs only at a node that none may pass
    xy: Floats  # of the point itself
    snap: Floats  # from the point to its node; NaN where the node was named
    # Where it joins the roads, as in `RoadPlaces`, and the metres from there that count as travel.
    low: Indices
    high: Indices
    fraction: Floats
    stretch: Floats

    def joins(self, off_road: bool, max_snap: float) -> RoadPlaces:
        """Without `off_road` a point goes to a node nearby, as the end of a trip does."""
        if off_road:
            return RoadPlaces(self.low, self.high, self.fraction)
        is_far = self.snap > max_snap
        return RoadPlaces(np.where(is_far, self.low, self.node), self.high, self.fraction * is_far)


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
    """Existing facilities as rivals. `category` indexes `City.category_keys`; no brand is ""."""

    xy: Floats
    category: Indices
    brand: Texts


class StreetLabels(NamedTuple):
    """Where a map may write the streets' names. The main streets come first."""

    names: Texts
    street: Indices  # by place, in rising order
    xy: Floats
    degrees: Floats  # of the road there, anticlockwise from east, between -90 and 90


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
    measure: Measure = "metres"
    points: DemandPoints | None = None  # if there are any, there are no trips
    street_labels: StreetLabels | None = field(default=None, compare=False)
    memo: Memo = field(default_factory=Memo, compare=False, repr=False)
    # By node: a route has such nodes only at its start and at its end. None if there are none.
    access_only: Mask | None = None
    basemap: Basemap | None = field(default=None, compare=False)

    def pace(self, speed: Floats) -> Floats:
        """The length that is covered in a minute off the route, by trips of those speeds."""
        return np.ones_like(speed) if self.measure == "minutes" else speed
