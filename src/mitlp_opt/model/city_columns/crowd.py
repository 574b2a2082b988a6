"""How long a stay overlaps those of a site's peers, on the 24-hour circle.

The summed overlap is the integral of the peers' occupancy over the stay. Arrivals and departures
are put in buckets of time, so that the integral up to any moment costs a prefix sum and the few
events of one bucket, with no sort.
"""

from typing import NamedTuple

import numpy as np

from mitlp_opt.arrays import Floats, Indices
from mitlp_opt.city.city import DAY
from mitlp_opt.runtime.jit import inner


class Crowd(NamedTuple):
    """Peer p arrives at event 2p and leaves at event 2p + 1."""

    time: Floats
    change: Floats  # in the number of people present
    next_event: Indices  # in the same bucket, or -1
    first_event: Indices  # by bucket
    # By bucket, over all earlier ones: the sum of change, and of change times time.
    present: Floats
    moment: Floats

    @classmethod
    def empty(cls, customers: int) -> "Crowd":
        size = _BUCKETS_A_PEER * customers + 2
        links = np.empty((2, size), np.int32)
        return cls(
            np.empty(size), np.empty(size), links[0], links[1], np.empty(size), np.empty(size)
        )


_BUCKETS_A_PEER = 8


@inner
def set_peer(crowd: Crowd, peer: int, arrival: float, stay: float, people: float) -> None:
    crowd.time[2 * peer], crowd.time[2 * peer + 1] = arrival, arrival + stay
    crowd.change[2 * peer], crowd.change[2 * peer + 1] = people, -people


@inner
def index_crowd(crowd: Crowd, peers: int) -> float:
    """Call once the peers are set. Returns the whole day's integral."""
    time, change, next_event, first_event, present, moment = crowd
    buckets = _BUCKETS_A_PEER * peers
    for bucket in range(buckets + 2):
        first_event[bucket], present[bucket], moment[bucket] = -1, 0.0, 0.0
    whole_day = 0.0
    for event in range(2 * peers):
        whole_day -= change[event] * time[event]
        if time[event] > DAY:
            time[event] -= DAY
            present[0] -= change[event]  # still there at midnight
        bucket = int(time[event] * (buckets / DAY))
        next_event[event], first_event[bucket] = first_event[bucket], event
        present[bucket + 1] += change[event]
        moment[bucket + 1] += change[event] * time[event]
    for bucket in range(buckets):
        present[bucket + 1] += present[bucket]
        moment[bucket + 1] += moment[bucket]
    return whole_day


@inner
def occupancy_until(crowd: Crowd, peers: int, until: float) -> float:
    """The person-minutes from midnight to `until`, which is at most a day."""
    bucket = int(until * (_BUCKETS_A_PEER * peers / DAY))
    total = crowd.present[bucket] * until - crowd.moment[bucket]
    event = crowd.first_event[bucket]
    while event >= 0:
        total += crowd.change[event] * max(0.0, until - crowd.time[event])
        event = crowd.next_event[event]
    return float(total)
