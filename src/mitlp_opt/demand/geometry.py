"""How trips meet a site: the customers who pass it, and every other one's least detour."""

from typing import NamedTuple

import numpy as np
from numba import uint32
from numba.cpython.unsafe.numbers import trailing_zeros

from mitlp_opt.city.city import DAY, Arcs, Trips, Visits
from mitlp_opt.core.arrays import Columns, Counts, Floats, Indices
from mitlp_opt.core.heap import heap_pop, heap_push
from mitlp_opt.core.jit import inner, kernel, prefetch, summing


class Ball(NamedTuple):
    """A search's memory. Between searches every distance is infinite."""

    distance: Floats
    nodes: Indices
    heap_key: Floats
    heap_node: Indices

    @classmethod
    def empty(cls, arcs: Arcs) -> "Ball":
        nodes = len(arcs.start) - 1
        pushes = nodes + len(arcs.head)
        return cls(
            np.full(nodes, np.inf),
            np.empty(nodes, np.int32),
            np.empty(pushes),
            np.empty(pushes, np.int32),
        )


@kernel
def grow_ball(arcs: Arcs, sources: Indices, radius: float, ball: Ball) -> int:
    """Dijkstra from distinct `sources`. Returns how many of `ball.nodes` it reached."""
    distance, nodes, keys, items = ball
    start, heads, length = arcs
    queued = 0
    for source in sources:
        distance[source] = 0.0
        keys[queued], items[queued] = 0.0, source
        queued += 1
    reached = 0
    while queued:
        so_far, node = keys[0], items[0]
        queued = heap_pop(keys, items, queued)
        if so_far > distance[node]:
            continue
        nodes[reached] = node
        reached += 1
        for arc in range(start[node], start[node + 1]):
            head, further = heads[arc], so_far + length[arc]
            if further <= radius and further < distance[head]:
                distance[head] = further
                queued = heap_push(keys, items, queued, further, head)
    return reached


@kernel
def clear_ball(ball: Ball, reached: int) -> None:
    for node in ball.nodes[:reached]:
        ball.distance[node] = np.inf


# Lengths that differ only by the order in which they were summed.
SAME_LENGTH = 1e-6
_BISECTIONS = 16


class Passers(NamedTuple):
    """The on-route customers of one node, in rising order, each with their best visit."""

    customer: Indices
    visit: Counts

    @classmethod
    def empty(cls, customers: int) -> "Passers":
        return cls(np.empty(customers, np.int32), np.empty(customers, np.int64))


@inner
def find_passers(visits: Visits, trip_customer: Indices, node: int, passers: Passers) -> int:
    """Returns their number. Visits come by customer, then departure, so the first wins a tie."""
    trip, from_end = visits.trip, visits.from_end
    customers, best = passers
    found = 0
    for visit in range(visits.start[node], visits.start[node + 1]):
        customer = trip_customer[trip[visit]]
        if found == 0 or customers[found - 1] != customer:
            customers[found], best[found] = customer, visit
            found += 1
        elif from_end[visit] < from_end[best[found - 1]] - SAME_LENGTH:
            best[found - 1] = visit
    return found


@kernel
def count_passers(
    visits: Visits, trip_customer: Indices, nodes: Indices, passers: Passers, rows: Counts
) -> None:
    for i in range(len(nodes)):
        rows[i] = find_passers(visits, trip_customer, nodes[i], passers)


@summing
def _cut_for(lengths: Floats, room: int) -> float:
    """A length that at most `room` of `lengths` are below: by bisection, nearly that many."""
    low, high = 0.0, 0.0
    for i in range(len(lengths)):
        high += lengths[i]
    high *= 2 / len(lengths)  # about the longest
    for _ in range(_BISECTIONS):
        middle, below = (low + high) / 2, 0
        for i in range(len(lengths)):
            below += lengths[i] < middle
        if below > room:
            high = middle
        else:
            low = middle
            if 4 * below > 3 * room:
                break
    return low


@kernel
def fill_on_route(
    visits: Visits,
    trip_customer: Indices,
    counts: Counts,
    nodes: Indices,
    factors: tuple[float, float, float],
    passers: Passers,
    out: Columns,
    people: Counts,
    best_left_out: Floats,
) -> None:
    """Each node's on-route values: the best, if its column of `out` is too short for them all."""
    loss_a_metre, scale, reward = factors
    for i in range(len(nodes)):
        customers = out.customer[out.start[i] : out.end[i]]
        values = out.value[out.start[i] : out.end[i]]
        found = find_passers(visits, trip_customer, nodes[i], passers)
        cut = np.inf
        if found > len(values):
            at_node = visits.from_end[visits.start[nodes[i]] : visits.start[nodes[i] + 1]]
            cut = _cut_for(at_node, len(values))
        kept, crowd, left_out = 0, 0, -np.inf
        for row in range(found):
            customer, from_end = passers.customer[row], visits.from_end[passers.visit[row]]
            crowd += counts[customer]
            value = (1.0 - loss_a_metre * from_end + reward) * scale
            if from_end < cut:
                customers[kept], values[kept] = customer, value
                kept += 1
            elif value > left_out:
                left_out = value
        out.end[i], people[i], best_left_out[i] = out.start[i] + kept, crowd, left_out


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
