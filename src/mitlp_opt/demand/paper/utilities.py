"""Utilities, by whole columns or by single pairs: the paper's four features put together.

The summed overlap is the integral of the peers' occupancy over the stay. Arrivals and departures
are put in buckets of time, so that the integral up to any moment costs a prefix sum and the few
events of one bucket, with no sort.
"""

import math
from typing import NamedTuple

import numpy as np
from numba import uint32

from mitlp_opt.city.city import DAY, City, Friends, Network, Trips, Visits
from mitlp_opt.core.arrays import Columns, Counts, Floats, Indices
from mitlp_opt.core.jit import LOOK_AHEAD, inner, kernel, prefetch
from mitlp_opt.demand.geometry import (
    StopSearch,
    Travellers,
    find_passers,
    find_stops,
    stops_from,
)
from mitlp_opt.problem.columns import Stops

_BUCKETS_A_PEER = 8


class Occupancy(NamedTuple):
    """Peer p arrives at event 2p and leaves at event 2p + 1."""

    time: Floats
    change: Floats  # in the number of people present
    next_event: Indices  # in the same bucket, or -1
    first_event: Indices  # by bucket
    # By bucket, over all earlier ones: the sum of change, and of change times time.
    present: Floats
    moment: Floats

    @classmethod
    def empty(cls, customers: int) -> "Occupancy":
        size = _BUCKETS_A_PEER * customers + 2
        links = np.empty((2, size), np.int32)
        return cls(
            np.empty(size), np.empty(size), links[0], links[1], np.empty(size), np.empty(size)
        )


@inner
def _set_peer(occupancy: Occupancy, peer: int, arrival: float, stay: float, people: float) -> None:
    occupancy.time[2 * peer], occupancy.time[2 * peer + 1] = arrival, arrival + stay
    occupancy.change[2 * peer], occupancy.change[2 * peer + 1] = people, -people


@inner
def _index_occupancy(occupancy: Occupancy, peers: int) -> float:
    """Call once the peers are set. Returns the whole day's integral."""
    time, change, next_event, first_event, present, moment = occupancy
    buckets = _BUCKETS_A_PEER * peers
    first_event[: buckets + 2] = -1
    present[: buckets + 2] = 0.0
    moment[: buckets + 2] = 0.0
    whole_day = overnight = 0.0
    for event in range(2 * peers):
        whole_day -= change[event] * time[event]
        is_next_day = time[event] > DAY
        time[event] -= DAY * is_next_day
        overnight -= change[event] * is_next_day
        next_event[event] = int(time[event] * (buckets / DAY))  # for now, its bucket
    for event in range(2 * peers):
        bucket = uint32(next_event[event])
        next_event[event], first_event[bucket] = first_event[bucket], event
        present[bucket + 1] += change[event]
        moment[bucket + 1] += change[event] * time[event]
    present[0], people, minutes = overnight, overnight, 0.0
    for bucket in range(1, buckets + 1):
        people, minutes = people + present[bucket], minutes + moment[bucket]
        present[bucket], moment[bucket] = people, minutes
    return whole_day


@inner
def _occupancy_until(occupancy: Occupancy, peers: int, until: float) -> float:
    """The person-minutes from midnight to `until`, which is at most a day."""
    bucket = int(until * (_BUCKETS_A_PEER * peers / DAY))
    total = occupancy.present[bucket] * until - occupancy.moment[bucket]
    event = occupancy.first_event[bucket]
    while event >= 0:
        total += occupancy.change[event] * max(0.0, until - occupancy.time[event])
        event = occupancy.next_event[event]
    return float(total)


class Terms(NamedTuple):
    """The constants of the utility, with the weights multiplied in."""

    loss_a_metre: float  # on route, by distance from the trip's nearer end
    reach: float
    min_detour: float
    free_detour: float  # the detour that costs nothing
    detour_weight: float  # for each unit of log(detour / free_detour)
    friends_weight: float
    friends_smoothing: float
    conflict_weight: float
    conflict_smoothing: float
    longest_stay: float


class CustomerTerms(NamedTuple):
    """By customer."""

    counts: Counts
    stay: Floats
    own_appeal: Floats  # the weighted check-in and degree terms, which no site changes


class Model(NamedTuple):
    """All that utilities are worked out from."""

    network: Network
    trips: Trips
    visits: Visits
    friends: Friends
    people: CustomerTerms
    travellers: Travellers
    terms: Terms


class Workspace(NamedTuple):
    """One thread's memory. Each column leaves it ready for the next."""

    search: StopSearch
    occupancy: Occupancy
    marks: Counts  # a bit for each customer, which unlike a count stays in the fastest cache
    peer_friends: Indices  # by customer: how many of their friends are peers

    @classmethod
    def empty(cls, city: City) -> "Workspace":
        customers = len(city.stay)
        return cls(
            StopSearch.empty(city),
            Occupancy.empty(customers),
            np.zeros(customers // 64 + 1, np.int64),
            np.zeros(customers, np.int32),
        )


@inner
def _count_peer_friends(friends: Friends, peers: Indices, nearby: Indices, work: Workspace) -> None:
    """Set `peer_friends` for the `nearby` customers.

    Friendship is mutual, so it is enough to read the friends of the smaller group.
    """
    marks, peer_friends = work.marks, work.peer_friends
    by_peer = len(peers) < len(nearby)
    read, marked = (peers, nearby) if by_peer else (nearby, peers)
    for customer in nearby:
        peer_friends[customer] = 0
    for customer in marked:
        marks[customer >> 6] |= 1 << (customer & 63)
    for i, customer in enumerate(read):
        prefetch(friends.start, read[min(i + 8, len(read) - 1)])
        soon = read[min(i + 3, len(read) - 1)]
        for place in range(friends.start[soon], friends.start[soon + 1], 16):
            prefetch(friends.friend, place)
        its = friends.friend[friends.start[customer] : friends.start[customer + 1]]
        for place in range(len(its)):
            friend = uint32(its[place])
            if marks[friend >> 6] >> (friend & 63) & 1:
                peer_friends[friend if by_peer else uint32(customer)] += 1
    for customer in marked:
        marks[customer >> 6] = 0


@inner
def _on_route(model: Model, visit: int) -> float:
    return float(1.0 - model.terms.loss_a_metre * model.visits.from_end[visit])


@inner
def _value_column(
    model: Model,
    node: Indices,
    work: Workspace,
    customers: Indices,
    utility: Floats,
    stops: Stops,
    features: Floats,
    chosen_trips: Indices | None = None,
) -> tuple[int, int]:
    """As `find_stops`, and also fill `utility`."""
    network, trips, visits, friends, people, travellers, terms = model
    peers, size = find_stops(
        network, trips, visits, travellers, node, terms.reach, terms.min_detour, work.search,
        customers, stops, chosen_trips,
    )  # fmt: skip
    occupancy, peer_people = work.occupancy, 0.0
    for peer in range(peers):
        utility[peer] = _on_route(model, work.search.passers.visit[peer])
        count = travellers[stops.trip[peer]].people
        _set_peer(occupancy, peer, stops.arrival[peer], stops.stay[peer], count)
        peer_people += count
    if peers == size:
        return peers, size

    _count_peer_friends(friends, customers[:peers], customers[peers:size], work)
    whole_day = _index_occupancy(occupancy, peers)
    each_friend = terms.friends_weight / (peer_people + terms.friends_smoothing)
    each_conflict = terms.conflict_weight / (peer_people + terms.conflict_smoothing)
    for pair in range(peers, size):
        prefetch(people.own_appeal, customers[min(pair + LOOK_AHEAD, size - 1)])
        customer, arrival = customers[pair], stops.arrival[pair]
        leaving = arrival + stops.stay[pair]
        overlap = -_occupancy_until(occupancy, peers, arrival)
        if leaving > DAY:
            overlap += whole_day
            leaving -= DAY
        overlap += _occupancy_until(occupancy, peers, leaving)

        known, conflict = work.peer_friends[customer] + 1, overlap / terms.longest_stay + 1
        log_detour = math.log(stops.travel[pair] / terms.free_detour)
        if len(features):
            features[pair, 0] = log_detour
            features[pair, 1] = known / (peer_people + terms.friends_smoothing)
            features[pair, 2] = conflict / (peer_people + terms.conflict_smoothing)
        utility[pair] = (
            people.own_appeal[customer]
            + each_friend * known
            - each_conflict * conflict
            - terms.detour_weight * log_detour
        )
    return peers, size


@kernel
def fill_columns(
    model: Model,
    nodes: Indices,
    work: Workspace,
    out: Columns,
    all_stops: Stops,
    keep_stops: bool,
    features: Floats,
) -> int:
    """Write the utilities of as many of `nodes` as surely fit in `out`, and return how many.

    With `keep_stops`, `all_stops` runs alongside `out`. Otherwise each column overwrites the last
    one's stops, which keeps them in the processor's cache. Unless it is empty, `features` gets each
    off-route pair's detour, friends and conflict, before any weight.
    """
    end = 0
    for i in range(len(nodes)):
        if end + len(model.people.stay) > len(out.value):
            return i
        node, stops = nodes[i : i + 1], stops_from(all_stops, end * keep_stops)
        customers, utility = out.customer[end:], out.value[end:]
        _, size = _value_column(model, node, work, customers, utility, stops, features[end:])
        out.start[i], out.end[i] = end, end + size
        end += size
    return len(nodes)


class PairWorkspace(NamedTuple):
    """What `fill_pairs` needs beside a `Workspace`."""

    customer: Indices  # these four hold one column at a time
    utility: Floats
    stops: Stops
    features: Floats  # empty
    utility_of: Floats  # by customer
    trips: Indices  # those to search for a detour


@kernel
def fill_pairs(
    model: Model,
    first_trip: Counts,
    nodes: Indices,
    work: Workspace,
    scratch: PairWorkspace,
    out: Columns,
) -> None:
    """Write the utilities of the customers that `out` lists, or NaN for those out of reach."""
    customers, utility, stops, features, utility_of, chosen = scratch
    passers = work.search.passers
    for i in range(len(nodes)):
        wanted, searched = out.customer[out.start[i] : out.end[i]], 0
        for customer in wanted:
            utility_of[customer] = -np.inf
            prefetch(first_trip, customer)
        for peer in range(find_passers(model.visits, model.trips.customer, nodes[i], passers)):
            utility_of[passers.customer[peer]] = _on_route(model, passers.visit[peer])
        for customer in wanted:
            if utility_of[customer] == -np.inf:
                utility_of[customer] = np.nan  # until a detour is found
                for trip in range(first_trip[customer], first_trip[customer + 1]):
                    chosen[searched] = trip
                    searched += 1
        if searched:
            node, its = nodes[i : i + 1], chosen[:searched]
            peers, size = _value_column(model, node, work, customers, utility, stops, features, its)
            for row in range(peers, size):
                utility_of[customers[row]] = utility[row]
        for pair in range(out.start[i], out.end[i]):
            out.value[pair] = utility_of[out.customer[pair]]
