"""How trips meet a site: who passes it, and everyone else's least detour to it.

`find_stops` is the one place that picks a customer's trip and works out their detour and arrival.
Nothing here puts a value on them.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from queue import Empty, SimpleQueue
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np
from numba import int64, uint32, uint64
from numba.cpython.unsafe.numbers import trailing_zeros
from numpy.typing import NDArray

from mitlp_opt.city.access import Access
from mitlp_opt.city.city import DAY, Arcs, City, Network, Trips, Visits
from mitlp_opt.core.arrays import Columns, Counts, Floats, Indices, Mask, runs, where
from mitlp_opt.core.heap import heap_pop, heap_push
from mitlp_opt.core.jit import LOOK_AHEAD, inner, kernel, prefetch
from mitlp_opt.problem.columns import ColumnSource, Stops

SAME_LENGTH = 1e-6  # lengths this close differ only by the order in which they were summed
SAME_DETOUR = 1e-3  # detours this close are a tie
_NO_STEP = np.iinfo(np.int32).max
_TRAVELLER = np.dtype([(name, np.float64) for name in ("depart", "speed", "stay", "people")])

Travellers = NDArray[np.void]
Memory = TypeVar("Memory")


class Dijkstra(NamedTuple):
    """The memory of a search along the roads. Between searches every distance is infinite."""

    distance: Floats
    nodes: Indices
    heap_key: Floats
    heap_node: Indices

    @classmethod
    def empty(cls, arcs: Arcs) -> "Dijkstra":
        nodes = len(arcs.start) - 1
        pushes = nodes + len(arcs.head)
        return cls(
            np.full(nodes, np.inf),
            np.empty(nodes, np.int32),
            np.empty(pushes),
            np.empty(pushes, np.int32),
        )


@kernel
def search_roads(arcs: Arcs, sources: Indices, radius: float, search: Dijkstra) -> int:
    """Search out to `radius` from distinct `sources`.

    Returns how many of `search.nodes` it reached.
    """
    distance, nodes, keys, items = search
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
def clear_search(search: Dijkstra, reached: int) -> None:
    for node in search.nodes[:reached]:
        search.distance[node] = np.inf


@kernel
def _list_leaving(arcs: Arcs, visited: Mask, nodes: Indices, leaving: Indices) -> int:
    """Those of `nodes` with a road to one that is not `visited`. Returns their number."""
    found = 0
    for node in nodes:
        for arc in range(arcs.start[node], arcs.start[node + 1]):
            if not visited[arcs.head[arc]]:
                leaving[found] = node
                found += 1
                break
    return found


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
    found, last = uint64(0), -1
    for visit in range(uint64(visits.start[node]), uint64(visits.start[node + 1])):
        customer = trip_customer[uint32(trip[visit])]
        if customer != last:
            customers[found], best[found], last = customer, visit, customer
            found += uint64(1)
        elif from_end[visit] < from_end[best[int64(found) - 1]] - SAME_LENGTH:
            best[int64(found) - 1] = visit
    return int(int64(found))


@kernel
def count_passers(
    visits: Visits, trip_customer: Indices, nodes: Indices, passers: Passers, rows: Counts
) -> None:
    for i in range(len(nodes)):
        rows[i] = find_passers(visits, trip_customer, nodes[i], passers)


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


def travellers_of(trips: Trips, stay: Floats, counts: Counts) -> Travellers:
    """By trip, what a stop needs of it and its customer, in records that one read fetches whole."""
    travellers = np.empty(len(trips.customer), _TRAVELLER)
    travellers["depart"], travellers["speed"] = trips.depart, trips.speed
    travellers["stay"], travellers["people"] = stay[trips.customer], counts[trips.customer]
    return travellers


@inner
def _clock_time(trips: Trips, traveller: Any, step: int, further: float) -> float:
    """When the trip passes `step`, plus `further` metres at its average speed."""
    if len(trips.elapsed):
        time = traveller.depart + trips.elapsed[step] + further / traveller.speed
    else:
        time = traveller.depart + (trips.along[step] + further) / traveller.speed
    return float(time if time < DAY else time % DAY)


@inner
def _mark_trips(visits: Visits, nodes: Indices, seen: Floats, detours: Detours) -> None:
    """Mark the trips through those of `nodes` that have no finite distance in `seen`."""
    met, window = detours.met, detours.window
    for node in nodes:
        if node >= len(visits.start) - 1 or (len(seen) and seen[node] < np.inf):
            continue
        trips = visits.trip[visits.start[node] : visits.start[node + 1]]
        steps = visits.step[visits.start[node] : visits.start[node + 1]]
        for visit in range(len(trips)):
            trip, step = uint32(trips[visit]), steps[visit]
            met[trip >> 6] |= 1 << (trip & 63)
            window[2 * trip] = min(window[2 * trip], step)
            window[2 * trip + 1] = max(window[2 * trip + 1], step)


@inner
def _mark_chosen_trips(trips: Trips, chosen: Indices, is_near: Mask, detours: Detours) -> None:
    """Mark those of the `chosen` trips that go through a node that `is_near`."""
    met, window, nodes = detours.met, detours.window, trips.node
    for i, trip in enumerate(chosen):
        prefetch(trips.start, chosen[min(i + LOOK_AHEAD, len(chosen) - 1)])
        soon = chosen[min(i + 3, len(chosen) - 1)]
        for step in range(trips.start[soon], trips.start[soon + 1], 16):
            prefetch(nodes, step)
        first, last = trips.start[trip], trips.start[trip + 1] - 1
        while first <= last and not is_near[uint32(nodes[uint32(first)])]:
            first += 1
        if first <= last:
            while not is_near[uint32(nodes[uint32(last)])]:
                last -= 1
            met[trip >> 6] |= 1 << (trip & 63)
            window[2 * trip], window[2 * trip + 1] = first, last
            for step in first, last:
                prefetch(trips.along, step)
                prefetch(trips.leg_start, step)


@inner
def _list_marked(detours: Detours) -> int:
    """Move the marked trips to `detours.trip`, in rising order. Returns their number."""
    met, listed = detours.met, 0
    for word in range(len(met)):
        bits = met[word]
        if bits:
            met[word] = 0
        while bits:
            detours.trip[listed] = 64 * word + trailing_zeros(bits)
            bits &= bits - 1
            listed += 1
    return listed


@inner
def _scan_trips(trips: Trips, to_site: Floats, from_site: Floats, detours: Detours) -> int:
    """Work out the detour of each marked trip, and clear the marks. Returns the row count."""
    window, by_step = detours.window, detours.by_step
    nodes, along, leg_start = trips.node, trips.along, trips.leg_start
    listed, rows = _list_marked(detours), 0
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


class StopSearch(NamedTuple):
    """One thread's memory for `find_stops`. Each call leaves it ready for the next."""

    inward: Dijkstra
    outward: Dijkstra
    passers: Passers
    detours: Detours
    is_near: Mask  # by node: either search reached it
    start: Indices  # of `stop_roads`

    @classmethod
    def empty(cls, city: City) -> "StopSearch":
        network, start, _ = stop_roads(city)
        searches = Dijkstra.empty(network.backward), Dijkstra.empty(network.forward)
        found = Passers.empty(len(city.stay)), Detours.empty(city.trips)
        return cls(*searches, *found, np.zeros(len(start), np.bool_), start)


def stop_roads(city: City) -> Access:
    """Its network is the one in which to search for detours."""
    return Access.around_a_stop(city.network, city.access_only)


@inner
def _search_both_ways(
    network: Network, nodes: Indices, reach: float, work: StopSearch
) -> tuple[int, int]:
    """Returns how many nodes each search reached."""
    starts = work.outward.nodes[: len(nodes)]  # a search reads its sources before it writes here
    for i in range(len(nodes)):
        starts[i] = work.start[nodes[i]]
    before = search_roads(network.backward, starts, reach, work.inward)
    return before, search_roads(network.forward, starts, reach, work.outward)


@inner
def _search_detours(
    network: Network, trips: Trips, visits: Visits, nodes: Indices, reach: float, work: StopSearch
) -> tuple[int, int, int]:
    """Returns the rows of `work.detours`, and the nodes reached by the searches left to clear."""
    inward, outward, detours = work.inward, work.outward, work.detours
    before, after = _search_both_ways(network, nodes, reach, work)
    _mark_trips(visits, inward.nodes[:before], inward.distance[:0], detours)
    _mark_trips(visits, outward.nodes[:after], inward.distance, detours)
    return _scan_trips(trips, inward.distance, outward.distance, detours), before, after


@inner
def _search_chosen_detours(
    network: Network, trips: Trips, chosen: Indices, nodes: Indices, reach: float, work: StopSearch
) -> tuple[int, int, int]:
    """As `_search_detours`, but it reads the `chosen` trips in place of the visits around."""
    inward, outward, _, detours, is_near, _ = work
    before, after = _search_both_ways(network, nodes, reach, work)
    for reached in inward.nodes[:before], outward.nodes[:after]:
        for node in reached:
            is_near[node] = True
    _mark_chosen_trips(trips, chosen, is_near, detours)
    for reached in inward.nodes[:before], outward.nodes[:after]:
        for node in reached:
            is_near[node] = False
    return _scan_trips(trips, inward.distance, outward.distance, detours), before, after


@kernel
def _list_customers_near(
    backward: Arcs,
    visits: Visits,
    trip_customer: Indices,
    nodes: Indices,
    reach: float,
    work: StopSearch,
) -> int:
    """Those who come within `reach` of the distinct `nodes` go in `work.detours.customer`.

    Returns their number.
    """
    inward, detours = work.inward, work.detours
    met, customers = detours.met, detours.customer
    reached = search_roads(backward, nodes, reach, inward)
    for node in inward.nodes[:reached]:
        trips = visits.trip[visits.start[node] : visits.start[node + 1]]
        for visit in range(len(trips)):
            trip = uint32(trips[visit])
            met[trip >> 6] |= 1 << (trip & 63)
    clear_search(inward, reached)
    found = 0
    for trip in detours.trip[: _list_marked(detours)]:
        if found == 0 or customers[found - 1] != trip_customer[trip]:
            customers[found] = trip_customer[trip]
            found += 1
    return found


@kernel
def find_detours(
    network: Network, trips: Trips, visits: Visits, nodes: Indices, reach: float, work: StopSearch
) -> int:
    """Fill `work.detours` with each trip's least detour to `nodes`. Returns the row count."""
    rows, before, after = _search_detours(network, trips, visits, nodes, reach, work)
    clear_search(work.inward, before)
    clear_search(work.outward, after)
    return rows


@inner
def find_stops(
    network: Network,
    trips: Trips,
    visits: Visits,
    travellers: Travellers,
    node: Indices,
    reach: float,
    min_detour: float,
    work: StopSearch,
    customers: Indices,
    out: Stops,
    chosen_trips: Indices | None = None,
) -> tuple[int, int]:
    """Write everyone who can stop at the one `node` to `customers`, and their stops to `out`.

    Those on route come first, in the order of `work.passers`. Returns their number and the total.
    With `chosen_trips`, only those are searched for detours.
    """
    passers, to_site = work.passers, work.inward.distance
    passing = find_passers(visits, trips.customer, node[0], passers)
    for i in range(passing):  # in a loop of their own, many more reads are under way at once
        visit = passers.visit[i]
        prefetch(trips.along, visits.step[visit])
        prefetch(travellers, visits.trip[visit])
    for i in range(passing):
        visit = uint64(passers.visit[i])
        trip = uint32(visits.trip[visit])
        customers[i], out.travel[i], out.stay[i] = passers.customer[i], 0.0, travellers[trip].stay
        out.trip[i], out.turn_off[i] = trip, node[0]
        out.arrival[i] = _clock_time(trips, travellers[trip], uint32(visits.step[visit]), 0.0)

    if chosen_trips is None:
        rows, before, after = _search_detours(network, trips, visits, node, reach, work)
    else:
        rows, before, after = _search_chosen_detours(
            network, trips, chosen_trips, node, reach, work
        )
    trip_of, length, step_of = work.detours.trip, work.detours.length, work.detours.step
    customer_of = work.detours.customer
    found, row, passer = passing, 0, 0
    while row < rows:
        soon = min(row + LOOK_AHEAD, rows - 1)
        prefetch(travellers, trip_of[soon])
        prefetch(trips.node, step_of[soon])
        prefetch(trips.along, step_of[soon])

        best, customer, detour = row, customer_of[row], np.inf
        while row < rows and customer_of[row] == customer:
            detour = min(detour, length[row])
            row += 1
        while passer < passing and passers.customer[passer] < customer:  # both lists rise
            passer += 1
        if passer < passing and passers.customer[passer] == customer:
            continue
        detour = max(detour, min_detour)
        while length[best] > detour + SAME_DETOUR:  # of tied trips, the first departs earliest
            best += 1
        trip, step = trip_of[best], step_of[best]
        turn_off, traveller = trips.node[step], travellers[trip]
        customers[found], out.travel[found], out.stay[found] = customer, detour, traveller.stay
        out.trip[found], out.turn_off[found] = trip, turn_off
        out.arrival[found] = _clock_time(trips, traveller, step, to_site[turn_off])
        found += 1
    clear_search(work.inward, before)
    clear_search(work.outward, after)
    return passing, found


@inner
def stops_from(stops: Stops, first: int) -> Stops:
    travel, arrival, stay, trip, turn_off = stops
    return Stops(travel[first:], arrival[first:], stay[first:], trip[first:], turn_off[first:])


class Workspaces(Generic[Memory]):
    """Lends working memory to one thread at a time, and keeps it for the next call."""

    def __init__(self, make: Callable[[], Memory]) -> None:
        self._make = make
        self._idle: SimpleQueue[Memory] = SimpleQueue()

    @contextmanager
    def borrow(self) -> Iterator[Memory]:
        """An interrupted call may leave the memory half used, so then it is not kept."""
        try:
            memory = self._idle.get_nowait()
        except Empty:
            memory = self._make()
        yield memory
        self._idle.put(memory)


class TripGeometry(NamedTuple):
    """A city's trips, and how far from them a site may lie."""

    city: City
    reach: float

    def sites_within_reach(self, visited: Mask, search: Dijkstra) -> Mask:
        """By site: whether roads, open to all or not, lead from the `visited` nodes and back."""
        nodes, near = where(visited), np.ones_like(visited)
        for arcs in self.city.network:
            # Most nodes may be visited, and only those with a road to another need searching.
            sources = np.empty_like(nodes)
            sources = sources[: _list_leaving(arcs, visited, nodes, sources)]
            search.distance[nodes] = 0.0
            reached = search_roads(arcs, sources, self.reach + SAME_LENGTH, search)
            near &= search.distance[: len(near)] < np.inf
            clear_search(search, reached)
            search.distance[nodes] = np.inf
        return near[self.city.site_node]

    def customers_near(self, sites: Indices, work: StopSearch) -> Indices:
        """In rising order, those with a trip from which one of `sites` is within reach."""
        city, nodes = self.city, np.unique(self.city.site_node[sites])
        index = city.network.backward, city.visits, city.trips.customer
        found = _list_customers_near(*index, nodes, self.reach + SAME_LENGTH, work)
        return work.detours.customer[:found].copy()

    def passing(self, sites: slice) -> tuple[Columns, Floats]:
        """Every time that a trip passes a site: how far that is from its nearer end, and when."""
        trips, visits, nodes = self.city.trips, self.city.visits, self.city.site_node[sites]
        first, lengths = visits.start[nodes], visits.start[nodes + 1] - visits.start[nodes]
        visit = runs(first, lengths)
        trip, step = visits.trip[visit], visits.step[visit]
        since = trips.elapsed[step] if len(trips.elapsed) else trips.along[step] / trips.speed[trip]
        columns = Columns.packed(lengths, trips.customer[trip], visits.from_end[visit])
        return columns, trips.depart[trip] + since

    def arrival_times(self) -> tuple[Floats, Floats]:
        """By customer, the earliest and the latest that they can reach any site."""
        trips, size = self.city.trips, len(self.city.stay)
        last_step = trips.start[1:] - 1
        duration = trips.along[last_step] / trips.speed
        duration = trips.elapsed[last_step] if len(trips.elapsed) else duration
        earliest, latest = np.full(size, DAY), np.zeros(size)
        np.minimum.at(earliest, trips.customer, trips.depart)
        off_route = (self.reach + SAME_LENGTH) / trips.speed
        np.maximum.at(latest, trips.customer, trips.depart + duration + off_route)
        return earliest, np.maximum(earliest, latest)

    def nodes_visited(self, customers: Indices) -> Mask:
        trips = self.city.trips
        firsts = trips.start[np.searchsorted(trips.customer, customers)]
        ends = trips.start[np.searchsorted(trips.customer, customers, side="right")]
        visited = np.zeros(len(self.city.visits.start) - 1, np.bool_)
        for first, end in zip(firsts.tolist(), ends.tolist(), strict=True):
            visited[trips.node[first:end]] = True
        return visited


class TripSource(ColumnSource):
    """A source whose customers make trips. Methods that choose by detours use its geometry."""

    geometry: TripGeometry
