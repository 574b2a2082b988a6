"""Travel along the roads, found by searches around each site or by sweeps over the whole map."""

import math
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numba import int64, uint32, uint64
from numba.cpython.unsafe.numbers import trailing_zeros
from numpy.typing import NDArray

from mitlp_opt.city.access import Access
from mitlp_opt.city.city import OFF_ROAD, Arcs, City
from mitlp_opt.city.distances import road_weights
from mitlp_opt.city.hierarchy import FAR, Climb, Hierarchy, build_hierarchy
from mitlp_opt.city.sweeps import SweepMemory, prepare_sweep, run_sweep
from mitlp_opt.core.arrays import Columns, Counts, Floats, Indices, offsets, where
from mitlp_opt.core.control import Control, spans
from mitlp_opt.core.jit import LANES, LOOK_AHEAD, kernel, lanes_within, prefetch
from mitlp_opt.demand.geometry import Dijkstra, Workspaces, clear_search, search_roads
from mitlp_opt.demand.travel.legs import NO_SPOT, Homes, Legs
from mitlp_opt.demand.travel.source import TravelSource, members_of
from mitlp_opt.problem.columns import Merged, Stops
from mitlp_opt.problem.goal import Goal

_SAME_TRAVEL = 1e-9  # legs this close are a tie
_SAMPLED_SITES = 16
# Roughly, in the time that a sweep takes to pass one node for one site.
_SEARCHING_A_NODE, _PREPARING_A_NODE = 30, 3000
_SPARE_PAIRS = 1 << 18
_MOST_LEFT_BY_MERGING = 0.8  # of the customers
# A leg of a point, with its travel to its node, and the node and travel of the point's other leg.
_RESIDENT = np.dtype([("customer", "i4"), ("other", "i4"), ("way", "f8"), ("other_way", "f8")])


class Roads:
    """A network with its sites. The hierarchy stays in the city's `memo`."""

    def __init__(self, city: City) -> None:
        self.network, self._start, self.plain = Access.of(city.network, city.access_only)
        site_node = city.site_node
        self.site_node, self.site_start = site_node, self._start[site_node]
        self.stretch = np.zeros(len(site_node))  # the travel between each site and its node
        self.spot = np.full(len(site_node), NO_SPOT, np.int32)  # as in `Homes`
        self.searches = Workspaces(partial(Dijkstra.empty, self.network.forward))
        self._memo = city.memo

    def hierarchy(self, control: Control) -> Hierarchy:
        def build() -> Hierarchy:
            control.report("preparing roads")
            like, _ = self._memo.kept("hierarchy for routes", self.network.forward) or (None, None)
            return build_hierarchy(self.network.forward, for_routes=False, like=like)

        return self._memo.get("hierarchy for travel", self.network.forward, build)

    def started(self, legs: Legs) -> Legs:
        """The legs with each origin at the node where its routes start."""
        if np.array_equal(self._start, self.plain) or not len(legs.origin):
            return legs
        start = np.append(self._start, np.int32(OFF_ROAD))
        homes = legs.homes and legs.homes._replace(node=start[legs.homes.node])
        return legs._replace(origin=start[legs.origin], homes=homes)

    def from_sites(self, points: Legs) -> tuple[Arcs, Indices]:
        """The arcs that lead from the sites to the points, and each site's node among them."""
        if len(points.origin):
            return self.network.backward, self.site_node
        return self.network.forward, self.site_start


def source_on_roads(goal: Goal, roads: Roads, legs: Legs, control: Control) -> TravelSource:
    if legs.are_points and _searches_are_quicker(goal, roads, legs):
        return SearchedSource(goal, roads, legs)
    return SweptSource(goal, roads, legs, control)


def _searches_are_quicker(goal: Goal, roads: Roads, points: Legs) -> bool:
    if goal.within is None:
        return False
    (arcs, site_node), sites, sizes = roads.from_sites(points), len(roads.site_node), []
    with roads.searches.borrow() as search:
        for site in range(0, sites, 1 + sites // _SAMPLED_SITES):
            node = site_node[site : site + 1]
            sizes.append(search_roads(arcs, node, goal.longest_travel, search))
            clear_search(search, sizes[-1])
    searching = _SEARCHING_A_NODE * sites * sum(sizes) / max(1, len(sizes))
    return searching < (len(arcs.start) - 1) * (_PREPARING_A_NODE + sites)


class _RoadSource(TravelSource):
    def __init__(self, goal: Goal, roads: Roads, legs: Legs, longest: float) -> None:
        super().__init__(goal, len(roads.site_node), len(legs.stay), longest)
        self._roads, self._legs = roads, legs
        self._merged: Merged | None = None
        self._merged_counts = np.empty(0, np.int64)

    def merged(self, counts: Counts, control: Control) -> Merged | None:
        if self._merged is None or not np.array_equal(counts, self._merged_counts):
            first, group = self._legs.alike()
            if len(first) > _MOST_LEFT_BY_MERGING * len(group):
                return None
            legs = self._legs.of_customers(first)
            gain = np.zeros(len(group))
            if self._legs.homes is not None and legs.homes is not None:
                # Stretches differ within a group only where the goal needs no more than their sum.
                more = (self._legs.homes.stretch - legs.homes.stretch[group]) * counts
                legs.homes.stretch[:] += np.bincount(group, more) / np.bincount(group, counts).clip(
                    1
                )
                gain = legs.homes.stretch[group] - self._legs.homes.stretch
                gain *= self.goal.travel_weight
            source = source_on_roads(self.goal, self._roads, legs, control)
            self._merged, self._merged_counts = Merged(source, group, first, gain), counts
        return self._merged

    def among(self, customers: Indices, least: Floats, control: Control) -> TravelSource | None:
        if self.goal.counts_people or self.goal.ignores_travel:
            return None
        legs, limits = self._legs.of_customers(customers), -least / self.goal.travel_weight
        return SweptSource(self.goal, self._roads, legs, control, limits)

    def sites_near(self, customers: Indices) -> Indices:
        legs, roads, near = self._legs, self._roads, np.ones(self._sites, np.bool_)
        is_chosen = np.zeros(len(legs.stay), np.bool_)
        is_chosen[customers] = True
        theirs = where(is_chosen[legs.customer])
        radius = (self.goal.longest_travel + self._longest_leg(theirs)) * (1 + 1e-9)
        with roads.searches.borrow() as search:
            sides = (legs.origin, roads.site_node), (legs.destination, roads.site_start)
            for arcs, (ends, site_node) in zip(roads.network, sides, strict=True):
                if len(ends):
                    reached = search_roads(arcs, np.unique(ends[theirs]), radius, search)
                    near &= search.distance[site_node] < np.inf
                    clear_search(search, reached)
        if legs.homes is not None:
            near |= (roads.spot != NO_SPOT) & np.isin(roads.spot, legs.homes.spot[customers])
        return where(near)

    def _longest_leg(self, chosen: Indices) -> float:
        return 0.0

    def _stops(self, leg: Indices, travel: Floats, way_there: Floats) -> Stops:
        stops = self._legs.stops(leg, travel, way_there)
        return stops._replace(turn_off=self._roads.plain[stops.turn_off])


class _Residents(NamedTuple):
    """The legs that begin at node n are `start[n]:start[n + 1]`."""

    start: Counts
    legs: NDArray[np.void]
    spot: Indices  # by customer
    spot_start: Counts
    at_spot: Indices  # the customers at spot s are `at_spot[spot_start[s]:spot_start[s + 1]]`


class SearchedSource(_RoadSource):
    """For points, where `within` takes in only a small part of the map."""

    def __init__(self, goal: Goal, roads: Roads, legs: Legs) -> None:
        super().__init__(goal, roads, legs, math.inf)
        self._arcs, self._site_node = roads.from_sites(legs)
        homes, customer, node = legs.homes, legs.customer, legs.first_node
        assert homes is not None
        self._leg_of = np.zeros(len(legs.stay), np.int32)
        self._leg_of[customer[::-1]] = np.arange(len(customer), dtype=np.int32)[::-1]
        start = offsets(np.bincount(node, minlength=len(self._arcs.start) - 1))
        by_leg = np.empty(len(node), _RESIDENT)
        _list_residents(homes, start[:-1].copy(), by_leg)
        own = where((homes.spot != NO_SPOT) & (homes.node[:, 0] != OFF_ROAD))
        own_start, member = members_of(homes.spot[own], int(roads.spot.max(initial=0)) + 1)
        self._residents = _Residents(start, by_leg, homes.spot, own_start, own[member])
        size = len(legs.stay) + _SPARE_PAIRS
        self._buffers = Workspaces(lambda: (np.empty(size, np.int32), np.empty(size)))

    def travel(self, sites: Indices) -> Columns:
        roads, parts, radius = self._roads, [], self.goal.longest_travel
        with roads.searches.borrow() as search, self._buffers.borrow() as (customer, travel):
            while len(sites):
                starts, ends = np.empty((2, len(sites)), np.int64)
                out = Columns(starts, ends, customer, travel)
                by_site = self._site_node[sites], roads.stretch[sites], roads.spot[sites]
                done = _search_sites(self._arcs, self._residents, *by_site, radius, search, out)
                end, lengths = ends[done - 1], ends[:done] - starts[:done]
                parts.append(Columns.packed(lengths, customer[:end].copy(), travel[:end].copy()))
                sites = sites[done:]
        return Columns.joined(parts)

    def stops(self, sites: Indices) -> tuple[Columns, Stops]:
        columns = self.travel(sites)
        return columns, self._stops(self._leg_of[columns.customer], columns.value, columns.value)


@kernel
def _list_residents(homes: Homes, cursor: Counts, legs: NDArray[np.void]) -> None:
    node, along, stretch = homes.node, homes.along, homes.stretch
    for customer in range(len(node)):
        for end in range(2):
            if node[customer, end] != OFF_ROAD:
                leg = legs[cursor[node[customer, end]]]
                cursor[node[customer, end]] += 1
                leg.customer, leg.other = customer, node[customer, 1 - end]
                leg.way = along[customer, end] + stretch[customer]
                leg.other_way = along[customer, 1 - end] + stretch[customer]


@kernel
def _search_sites(
    arcs: Arcs,
    residents: _Residents,
    sites: Indices,
    stretch: Floats,
    spot: Indices,
    radius: float,
    search: Dijkstra,
    out: Columns,
) -> int:
    """Fill columns while `out` is sure to have room. Returns how many."""
    start, legs, their_spot, spot_start, at_spot = residents
    size, distance = uint64(0), search.distance
    for i in range(len(sites)):
        if int64(size) + len(their_spot) > len(out.value):
            return i
        out.start[i], own, last_stretch = size, spot[i], stretch[i]
        if own != NO_SPOT:
            for place in range(uint64(spot_start[own]), uint64(spot_start[own + 1])):
                out.customer[size], out.value[size] = at_spot[place], 0.0
                size += uint64(1)
        reached = search_roads(arcs, sites[i : i + 1], radius - last_stretch, search)
        for node in search.nodes[:reached]:
            for place in range(uint64(start[node]), uint64(start[node + 1])):
                leg = legs[place]
                travel, other = distance[node] + leg.way, leg.other
                if other != OFF_ROAD:
                    by_other = distance[other] + leg.other_way
                    if by_other < travel or (by_other == travel and other < node):
                        continue
                if travel + last_stretch > radius:
                    continue
                if own == NO_SPOT or their_spot[leg.customer] != own:
                    out.customer[size] = leg.customer
                    # Equal routes then tie, in whatever order their roads were summed.
                    out.value[size] = np.rint((travel + last_stretch) * 1e9) / 1e9
                    size += uint64(1)
        clear_search(search, reached)
        out.end[i] = size
    return len(sites)


class _SweptLegs(NamedTuple):
    """Legs as the sweeps see them. Lengths are weights, of which `scale` make one unit."""

    customer: Indices
    first_row: Indices
    second_row: Indices
    direct: Counts  # what a stop saves: the leg itself, or minus the way from a point to its node
    most: Counts  # the longest way by a site that can serve
    begin: Floats
    pace: Floats
    spot: Indices  # empty if no site is at anyone's own position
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
        scale = 10.0 ** -round(math.log10(hierarchy.unit))
        self._stretch = _weights(roads.stretch, scale)
        ends = [it for it in ((legs.origin, False), (legs.destination, True)) if len(it[0])]
        self._sweeps = [prepare_sweep(hierarchy, nodes, outbound=out) for nodes, out in ends]
        self._site_nodes = [roads.site_start if out else roads.site_node for _, out in ends]
        rows = [sweep.rows_of(it[0]) for sweep, it in zip(self._sweeps, ends, strict=True)]
        longest = (_longest_road(hierarchy) + int(self._stretch.max(initial=0))) * len(rows)
        direct, spot = np.zeros(0, np.int64), np.zeros(0, np.int32)
        if legs.homes is not None:
            direct = -_weights(legs.to_nodes(), scale)
            longest -= int(direct.min(initial=0))
            spot = legs.homes.spot[legs.customer] if (roads.spot != NO_SPOT).any() else spot
        elif rows:
            direct = road_weights(hierarchy, legs.origin, legs.destination, control)
        super().__init__(goal, roads, legs, longest / scale)
        first_row, second_row = (rows + [np.zeros(len(direct), np.int32)] * 2)[:2]
        limit = np.minimum(goal.longest_travel, np.inf if limits is None else limits[legs.customer])
        most = direct + np.minimum(limit * scale, FAR // 2).astype(np.int64)
        most[direct >= FAR // 2] = -1  # a given path may pass where no route can
        by_leg = legs.customer, first_row, second_row, direct, most, legs.begin, legs.pace
        self._swept = _SweptLegs(*by_leg, spot, scale, int(_SAME_TRAVEL * scale))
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
                some = sites[span]
                for sweep, memory, at in zip(self._sweeps, memories, self._site_nodes, strict=True):
                    memory.start[: len(some)] = self._stretch[some]
                    run_sweep(sweep, at[some], memory)
                _collect_pairs(swept, first, second, self._roads.spot[some], found)
                lengths, travel = found.size[: len(some)], found.joined(found.travel)
                parts.append(Columns.packed(lengths, found.joined(found.customer), travel))
                if keep_stops:
                    leg, way_there = found.joined(found.leg), travel
                    if not self._legs.are_points:
                        lane = np.repeat(np.arange(len(some)), lengths)
                        way_there = first[LANES * swept.first_row[leg] + lane] / swept.scale
                    stops.append(self._stops(leg, travel, way_there))
        return Columns.joined(parts), Stops.joined(stops)


@kernel
def _collect_pairs(
    legs: _SweptLegs, first: Counts, second: Counts, spot: Indices, found: _Found
) -> None:
    """Each customer's least travel to each lane's site, by the leg that arrives first on a tie."""
    size, customers, travels, chosen = found
    for lane in range(LANES):
        size[lane] = 0
    previous, seen = -1, 0
    for leg in range(len(legs.customer)):
        prefetch(first, LANES * legs.first_row[min(leg + LOOK_AHEAD, len(legs.customer) - 1)])
        row, other_row = legs.first_row[leg], legs.second_row[leg]
        lanes = lanes_within(first, row, second, other_row, legs.most[leg])
        own = 0  # the lanes of sites at the customer's own position
        if len(legs.spot) and legs.spot[leg] != NO_SPOT:
            for site in range(len(spot)):
                own |= (spot[site] == legs.spot[leg]) << site
        if not lanes | own:
            continue
        customer, direct = legs.customer[leg], legs.direct[leg]
        seen = seen if customer == previous else 0  # the lanes in which they have a pair already
        known, previous, seen = seen, customer, seen | lanes | own
        lanes &= ~own
        own &= ~known
        while own:
            lane = uint64(trailing_zeros(own))
            own &= own - 1
            place = uint64(size[lane])
            customers[lane, place], chosen[lane, place], travels[lane, place] = customer, leg, 0.0
            size[lane] += 1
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
            # A stop on a road for local traffic may open a way that is shorter than the leg.
            travels[lane, place] = max(weight, 0) / legs.scale


def _weights(travel: Floats, scale: float) -> Counts:
    return np.rint(np.minimum(travel * scale, FAR // 8)).astype(np.int64)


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
