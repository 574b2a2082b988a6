"""Every nearby customer's least detour to one site."""

from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from mitlp_opt.arrays import Counts, Floats, Indices
from mitlp_opt.city.city import DAY, Trips, Visits
from mitlp_opt.runtime.jit import inner

SAME_DETOUR = 1e-3
_NO_STEP = np.iinfo(np.int32).max


class Detours(NamedTuple):
    """A search's memory, and its answer: a row for each trip with a detour, in trip order."""

    met: Counts  # a bit for each trip that enters the site's surroundings
    window: Indices  # trip t does so from step window[2t] to window[2t + 1]
    by_step: Floats  # the least detour that leaves the trip in hand at each step
    trip: Indices
    length: Floats
    step: Indices  # where the detour leaves the trip

    @classmethod
    def empty(cls, trips: Trips) -> "Detours":
        size = len(trips.customer)
        return cls(
            np.zeros(size // 64 + 1, np.int64),
            np.tile(np.array([_NO_STEP, -1], np.int32), size),
            np.empty(np.diff(trips.start).max(initial=0)),
            np.empty(size, np.int32),
            np.empty(size),
            np.empty(size, np.int32),
        )


@inner
def clock_time(trips: Trips, trip: int, step: int, further: float) -> float:
    """When the trip passes `step`, plus `further` metres at its average speed."""
    if len(trips.elapsed):
        time = trips.depart[trip] + trips.elapsed[step] + further / trips.speed[trip]
    else:
        time = trips.depart[trip] + (trips.along[step] + further) / trips.speed[trip]
    return float(time if time < DAY else time % DAY)


@inner
def meet_trips(visits: Visits, nodes: Indices, seen: Floats, detours: Detours) -> None:
    """Note the trips through those of `nodes` that have no finite distance in `seen`."""
    met, window, trips, steps = detours.met, detours.window, visits.trip, visits.step
    for node in nodes:
        if len(seen) and seen[node] < np.inf:
            continue
        for visit in range(visits.start[node], visits.start[node + 1]):
            trip, step = trips[visit], steps[visit]
            met[trip >> 6] |= 1 << (trip & 63)
            window[2 * trip] = min(window[2 * trip], step)
            window[2 * trip + 1] = max(window[2 * trip + 1], step)


@inner
def scan_trips(trips: Trips, to_site: Floats, from_site: Floats, detours: Detours) -> int:
    """Work out the detour of each trip met, and forget the meeting. Returns the row count."""
    met, window, by_step = detours.met, detours.window, detours.by_step
    nodes, along, leg_start = trips.node, trips.along, trips.leg_start
    listed = 0
    touched = 0.0
    for word in range(len(met)):
        bits, met[word] = met[word], 0
        while bits:
            trip = 64 * word + trailing_zeros(bits)
            bits &= bits - 1
            detours.trip[listed] = trip
            listed += 1
    rows = 0
    for batch in range(0, listed, 32):
        trips_in_hand = detours.trip[batch : min(batch + 32, listed)]
        # The paths lie all over memory. Reading a little of many at once overlaps the misses.
        for trip in trips_in_hand:
            first, last = window[2 * trip], window[2 * trip + 1]
            touched += nodes[first] + nodes[last] + leg_start[last]
            touched += along[first] + along[(first >> 1) + (last >> 1)] + along[last]
        for trip in trips_in_hand:
            first, last = window[2 * trip], window[2 * trip + 1]
            window[2 * trip], window[2 * trip + 1] = _NO_STEP, -1
            least = rejoin = np.inf
            for step in range(last, first - 1, -1):
                node = nodes[step]
                here = from_site[node] - along[step]
                rejoin = min(rejoin, here)
                detour = to_site[node] + along[step] + rejoin
                by_step[step - first] = detour
                least = min(least, detour)
                if leg_start[step]:
                    rejoin = here
            if least < np.inf:
                while by_step[last - first] > least + SAME_DETOUR:
                    last -= 1
                detours.trip[rows], detours.length[rows], detours.step[rows] = trip, least, last
                rows += 1
    if len(by_step):
        by_step[0] = touched  # or the compiler would drop the reads
    return rows
