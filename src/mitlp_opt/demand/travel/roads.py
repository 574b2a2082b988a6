"""Travel along the roads, found by searches around each site or by sweeps over the whole map."""

import math
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numba import uint32, uint64
from numba.cpython.unsafe.numbers import trailing_zeros
from numpy.typing import NDArray

from mitlp_opt.city.city import Arcs, Network
from mitlp_opt.city.distances import road_weights
from mitlp_opt.city.hierarchy import FAR, Climb, Hierarchy, build_hierarchy
from mitlp_opt.city.sweeps import SweepMemory, prepare_sweep, run_sweep
from mitlp_opt.core.arrays import Columns, Counts, Floats, Indices, where
from mitlp_opt.core.control import Control, spans
from mitlp_opt.core.jit import LANES, LOOK_AHEAD, kernel, lanes_within, prefetch
from mitlp_opt.core.memo import Memo
from mitlp_opt.demand.geometry import Dijkstra, Workspaces, clear_search, search_roads
from mitlp_opt.demand.travel.legs import Legs
from mitlp_opt.demand.travel.source import TravelSource, members_of
from mitlp_opt.problem.columns import Merged, Stops
from mitlp_opt.problem.goal import Goal

_SAME_TRAVEL = 1e-9  # legs this close are a tie
_SAMPLED_SITES = 16
# Roughly, in the time that a sweep takes to pass one node for one site.
_SEARCHING_A_NODE, _PREPARING_A_NODE = 30, 3000
_SPARE_PAIRS = 1 << 18
_MOST_LEFT_BY_MERGING = 0.8  # of the customers


class Roads:
    """A network with its sites. The hierarchy stays in the city's `memo`."""

    def __init__(self, network: Network, site_node: Indices, memo: Memo) -> None:
        self.network, self.site_node = network, site_node
        self.searches = Workspaces(partial(Dijkstra.empty, network.forward))
        self._memo = memo

    def hierarchy(self, control: Control) -> Hierarchy:
        def build() -> Hierarchy:
            control.report("preparing roads")
            like, _ = self._memo.kept("hierarchy for routes", self.network.forward) or (None, None)
            return build_hierarchy(self.network.forward, for_routes=False, like=like)

        return self._memo.get("hierarchy for travel", self.network.forward, build)

    def arcs_from_sites(self, points: Legs) -> Arcs:
        return self.network.backward if len(points.origin) else self.network.forward


def source_on_roads(goal: Goal, roads: Roads, legs: Legs, control: Control) -> TravelSource:
    if legs.are_points and _searches_are_quicker(goal, roads, legs):
        return SearchedSource(goal, roads, legs)
    return SweptSource(goal, roads, legs, control)


def _searches_are_quicker(goal: Goal, roads: Roads, points: Legs) -> bool:
    if goal.within is None:
        return False
    arcs, sites, sizes = roads.arcs_from_sites(points), len(roads.site_node), []
    with roads.searches.borrow() as search:
        for site in range(0, sites, 1 + sites // _SAMPLED_SITES):
            node = roads.site_node[site : site + 1]
            sizes.append(search_roads(arcs, node, goal.longest_travel, search))
            clear_search(search, sizes[-1])
    searching = _SEARCHING_A_NODE * sites * sum(sizes) / max(1, len(sizes))
    return searching < (len(arcs.start) - 1) * (_PREPARING_A_NODE + sites)


class _RoadSource(TravelSource):
    def __init__(self, goal: Goal, roads: Roads, legs: Legs, longest: float) -> None:
        super().__init__(goal, len(roads.site_node), len(legs.stay), longest)
        self._roads, self._legs = roads, legs
        self._merged: Merged | None = None

    def merged(self, control: Control) -> Merged | None:
        if self._merged is None:
            _, first, group = np.unique(self._legs.journey_keys(), True, True)
            if len(first) > _MOST_LEFT_BY_MERGING * len(group):
                return None
            legs = self._legs.of_customers(first)
            source = source_on_roads(self.goal, self._roads, legs, control)
            self._merged = Merged(source, group, first)
        return self._merged

    def among(self, customers: Indices, least: Floats, control: Control) -> TravelSource | None:
        if self.goal.counts_people:
            return None
        return SweptSource(
            self.goal, self._roads, self._legs.of_customers(customers), control, -least
        )

    def sites_near(self, customers: Indices) -> Indices:
        legs, roads, near = self._legs, self._roads, np.ones(self._sites, np.bool_)
        is_chosen = np.zeros(len(legs.stay), np.bool_)
        is_chosen[customers] = True
        theirs = where(is_chosen[legs.customer])
        radius = (self.goal.longest_travel + self._longest_leg(theirs)) * (1 + 1e-9)
        with roads.searches.borrow() as search:
            for arcs, ends in zip(roads.network, (legs.origin, legs.destination), strict=True):
                if len(ends):
                    reached = search_roads(arcs, np.unique(ends[theirs]), radius, search)
                    near &= search.distance[roads.site_node] < np.inf
                    clear_search(search, reached)
        return where(near)

    def _longest_leg(self, chosen: Indices) -> float:
        return 0.0


class SearchedSource(_RoadSource):
    """For points, where `within` takes in only a small part of the map."""

    def __init__(self, goal: Goal, roads: Roads, legs: Legs) -> None:
        super().__init__(goal, roads, legs, math.inf)
        self._arcs = roads.arcs_from_sites(legs)
        start, leg = members_of(legs.first_node, len(self._arcs.start) - 1)
        self._residents = start, legs.customer[leg]
        self._leg_of = np.zeros(len(legs.stay), np.int32)
        self._leg_of[legs.customer] = np.arange(len(legs.customer))
        size = len(legs.stay) + _SPARE_PAIRS
        self._buffers = Workspaces(lambda: (np.empty(size, np.int32), np.empty(size)))

    def travel(self, sites: Indices) -> Columns:
        nodes, parts, radius = self._roads.site_node[sites], [], self.goal.longest_travel
        with self._roads.searches.borrow() as search, self._buffers.borrow() as (customer, travel):
            while len(nodes):
                starts, ends = np.empty((2, len(nodes)), np.int64)
                out = Columns(starts, ends, customer, travel)
                done = _search_sites(self._arcs, *self._residents, nodes, radius, search, out)
                end, lengths = ends[done - 1], ends[:done] - starts[:done]
                parts.append(Columns.packed(lengths, customer[:end].copy(), travel[:end].copy()))
                nodes = nodes[done:]
        return Columns.joined(parts)

    def stops(self, sites: Indices) -> tuple[Columns, Stops]:
        columns = self.travel(sites)
        return columns, self._legs.stops(
            self._leg_of[columns.customer], columns.value, columns.value
        )


@kernel
def _search_sites(
    arcs: Arcs,
    start: Counts,
    resident: Indices,
    sites: Indices,
    radius: float,
    search: Dijkstra,
    out: Columns,
) -> int:
    """Fill columns while `out` is sure to have room. Returns how many."""
    size = 0
    for i in range(len(sites)):
        if size + len(resident) > len(out.value):
            return i
        out.start[i] = size
        reached = search_roads(arcs, sites[i : i + 1], radius, search)
        for node in search.nodes[:reached]:
            # Equal routes then tie, in whatever order their roads were summed.
            travel = np.rint(search.distance[node] * 1e9) / 1e9
            for place in range(start[node], start[node + 1]):
                out.customer[size], out.value[size] = resident[place], travel
                size += 1
        clear_search(search, reached)
        out.end[i] = size
    return len(sites)


class _SweptLegs(NamedTuple):
    """Legs as the sweeps see them. Lengths are weights, of which `scale` make one unit."""

    customer: Indices
    first_row: Indices
    second_row: Indices
    direct: Counts
    most: Counts  # the longest way by a site that can serve
    begin: Floats
    pace: Floats
    scale: float
    tie: int


class _Found(NamedTuple):
    """The pairs of each lane's site."""

    size: Counts
    customer: Indices
    travel: Floats
    leg: Indices

    @classmethod
    def empty(cls, customers: int) -> "_Found":
        customer, leg = np.empty((2, LANES, customers), np.int32)
        return cls(np.empty(LANES, np.int64), customer, np.empty((LANES, customers)), leg)

    def joined(self, array: NDArray[Any]) -> NDArray[Any]:
        return np.concatenate([array[lane, :size] for lane, size in enumerate(self.size.tolist())])


class SweptSource(_RoadSource):
    """A leg's travel comes from two sweeps. Points need one, and a row of zeros for the other."""

    def __init__(
        self,
        goal: Goal,
        roads: Roads,
        legs: Legs,
        control: Control,
        limits: Floats | None = None,
    ) -> None:
        """`limits`, by customer, leave out the pairs with a longer travel."""
        hierarchy = roads.hierarchy(control)
        longest = _longest_road(hierarchy) * (1 if legs.are_points else 2)
        scale = 10.0 ** -round(math.log10(hierarchy.unit))
        super().__init__(goal, roads, legs, longest / scale)
        ends = [it for it in ((legs.origin, False), (legs.destination, True)) if len(it[0])]
        self._sweeps = [prepare_sweep(hierarchy, nodes, outbound=out) for nodes, out in ends]
        rows = [sweep.rows_of(it[0]) for sweep, it in zip(self._sweeps, ends, strict=True)]
        direct = np.zeros(len(legs.customer), np.int64)
        if len(rows) == 2:
            direct = road_weights(hierarchy, legs.origin, legs.destination, control)
        first_row, second_row = (rows + [np.zeros(len(direct), np.int32)] * 2)[:2]
        limit = np.minimum(goal.longest_travel, np.inf if limits is None else limits[legs.customer])
        most = direct + np.minimum(limit * scale, FAR // 2).astype(np.int64)
        by_leg = legs.customer, first_row, second_row, direct, most, legs.begin, legs.pace
        self._swept = _SweptLegs(*by_leg, scale, int(_SAME_TRAVEL * scale))
        self._memory = Workspaces(self._new_memory)

    def travel(self, sites: Indices) -> Columns:
        return self._sweep(sites, keep_stops=False)[0]

    def stops(self, sites: Indices) -> tuple[Columns, Stops]:
        return self._sweep(sites, keep_stops=True)

    def _longest_leg(self, chosen: Indices) -> float:
        return float(self._swept.direct[chosen].max(initial=0) / self._swept.scale)

    def _new_memory(self) -> tuple[list[SweepMemory], _Found]:
        return [SweepMemory.empty(it) for it in self._sweeps], _Found.empty(self._customers)

    def _sweep(self, sites: Indices, *, keep_stops: bool) -> tuple[Columns, Stops]:
        swept, parts, stops = self._swept, [], []
        with self._memory.borrow() as (memories, found):
            first, second = ([it.table for it in memories] + [np.zeros(LANES, np.int64)] * 2)[:2]
            for span in spans(len(sites), LANES):
                nodes = self._roads.site_node[sites[span]]
                for sweep, memory in zip(self._sweeps, memories, strict=True):
                    run_sweep(sweep, nodes, memory)
                _collect_pairs(swept, first, second, found)
                lengths, travel = found.size[: len(nodes)], found.joined(found.travel)
                parts.append(Columns.packed(lengths, found.joined(found.customer), travel))
                if keep_stops:
                    leg, way_there = found.joined(found.leg), travel
                    if not self._legs.are_points:
                        lane = np.repeat(np.arange(len(nodes)), lengths)
                        way_there = first[LANES * swept.first_row[leg] + lane] / swept.scale
                    stops.append(self._legs.stops(leg, travel, way_there))
        return Columns.joined(parts), Stops.joined(stops)


@kernel
def _collect_pairs(legs: _SweptLegs, first: Counts, second: Counts, found: _Found) -> None:
    """Each customer's least travel to each lane's site, by the leg that arrives first on a tie."""
    size, customers, travels, chosen = found
    for lane in range(LANES):
        size[lane] = 0
    previous, seen = -1, 0
    for leg in range(len(legs.customer)):
        prefetch(first, LANES * legs.first_row[min(leg + LOOK_AHEAD, len(legs.customer) - 1)])
        row, other_row = legs.first_row[leg], legs.second_row[leg]
        lanes = lanes_within(first, row, second, other_row, legs.most[leg])
        if not lanes:
            continue
        customer, direct = legs.customer[leg], legs.direct[leg]
        seen = seen if customer == previous else 0  # the lanes in which they have a pair already
        known, previous, seen = seen, customer, seen | lanes
        while lanes:
            bit = trailing_zeros(lanes)
            lane = uint64(bit)
            lanes &= lanes - 1
            way_there = first[uint64(LANES * row + bit)]
            weight = way_there + second[uint64(LANES * other_row + bit)] - direct
            place = uint64(size[lane])
            if known >> bit & 1:
                place -= uint64(1)
                rival = uint32(chosen[lane, place])
                its_way = first[LANES * legs.first_row[rival] + bit]
                least = its_way + second[LANES * legs.second_row[rival] + bit] - legs.direct[rival]
                arrival = legs.begin[leg] + way_there / legs.scale / legs.pace[leg]
                its_arrival = legs.begin[rival] + its_way / legs.scale / legs.pace[rival]
                is_tied = abs(weight - least) <= legs.tie
                if arrival >= its_arrival if is_tied else weight > least:
                    continue
            else:
                size[lane] += 1
            customers[lane, place], chosen[lane, place] = customer, leg
            travels[lane, place] = weight / legs.scale


def _longest_road(hierarchy: Hierarchy) -> int:
    """A weight that no shortest road exceeds."""
    climbs = np.zeros((2, len(hierarchy.rank)), np.int64)
    _longest_climbs(hierarchy.up, climbs[0])
    _longest_climbs(hierarchy.down, climbs[1])
    return int(climbs.sum(axis=0).max(initial=0))


@kernel
def _longest_climbs(arcs: Climb, longest: Counts) -> None:
    for node in range(len(longest)):
        for place in range(arcs.start[node], arcs.start[node + 1]):
            further = min(FAR // 4, longest[node] + arcs.weight[place])
            longest[arcs.head[place]] = max(longest[arcs.head[place]], further)
