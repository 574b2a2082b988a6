"""Every nearby customer's least detour to one site."""

from typing import NamedTuple

import numpy as np
from numba import uint32
from numba.cpython.unsafe.numbers import trailing_zeros

from mitlp_opt.arrays import Counts, Floats, Indices
from mitlp_opt.city.city import DAY, Trips, Visits
from mitlp_opt.runtime.jit import inner
from mitlp_opt.runtime.prefetch import prefetch

SAME_DETOUR = 1e-3
LOOK_AHEAD = 12
_NO_STEP = np.iinfo(np.int32).max


class Detours(NamedTuple):
    """A search's memory, and its answer: a row for each trip with a detour, in trip order."""

    met: Counts  # a bit for each trip that enters the site's surroundings
    window: Indices  # trip t does so from step window[2t] to window[2t + 1]
    by_step: Floats  # the least detour that leaves the trip in hand at each step
    trip: Indices
    customer: Indices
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
    met, window = detours.met, detours.window
    for node in nodes:
        if len(seen) and seen[node] < np.inf:
            continue
        trips = visits.trip[visits.start[node] : visits.start[node + 1]]
        steps = visits.step[visits.start[node] : visits.start[node + 1]]
        for visit in range(len(trips)):
            trip, step = uint32(trips[visit]), steps[visit]
            met[trip >> 6] |= 1 << (trip & 63)
            window[2 * trip] = min(window[2 * trip], step)
            window[2 * trip + 1] = max(window[2 * trip + 1], step)


@inner
def scan_trips(trips: Trips, to_site: Floats, from_site: Floats, detours: Detours) -> int:
    """Work out the detour of each trip met, and forget the meeting. Returns the row count."""
    met, window, by_step = detours.met, detours.window, detours.by_step
    nodes, along, leg_start = trips.node, trips.along, trips.leg_start
    listed = 0
    for word in range(len(met)):
        bits, met[word] = met[word], 0
        while bits:
            detours.trip[listed] = 64 * word + trailing_zeros(bits)
            bits &= bits - 1
            listed += 1
    rows = 0
    for i in range(listed):
        # The paths lie all over memory, so most of the time would go in waiting for them.
        soon = detours.trip[min(i + LOOK_AHEAD, listed - 1)]
        for step in window[2 * soon : 2 * soon + 2]:
            prefetch(nodes, step)
            prefetch(along, step)
            prefetch(leg_start, step)
        prefetch(trips.customer, soon)

        trip = detours.trip[i]
        first, last = window[2 * trip], window[2 * trip + 1]
        window[2 * trip], window[2 * trip + 1] = _NO_STEP, -1
        least = rejoin = np.inf
        for offset in range(last - first, -1, -1):
            step = uint32(first + offset)
            node = uint32(nodes[step])
            here = from_site[node] - along[step]
            rejoin = here if here < rejoin else rejoin
            detour = to_site[node] + along[step] + rejoin
            by_step[uint32(offset)] = detour
            least = detour if detour < least else least
            rejoin = here if leg_start[step] else rejoin
        if least < np.inf:
            while by_step[last - first] > least + SAME_DETOUR:
                last -= 1
            detours.trip[rows], detours.length[rows], detours.step[rows] = trip, least, last
            detours.customer[rows] = trips.customer[trip]
            rows += 1
    return rows
