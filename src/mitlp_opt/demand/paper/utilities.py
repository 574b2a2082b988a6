"""Whole columns of utilities: the paper's four features put together.

The summed overlap is the integral of the peers' occupancy over the stay. Arrivals and departures
are put in buckets of time, so that the integral up to any moment costs a prefix sum and the few
events of one bucket, with no sort.
"""

import math
from typing import NamedTuple

import numpy as np
from numba import uint32

from mitlp_opt.city.city import DAY, City, Friends, Network, Trips, Visits
from mitlp_opt.core.arrays import Columns, Counts, Floats, Indices, Mask
from mitlp_opt.core.jit import inner, kernel, prefetch
from mitlp_opt.demand.geometry import (
    LOOK_AHEAD,
    SAME_DETOUR,
    Ball,
    Detours,
    Passers,
    clear_ball,
    clock_time,
    find_passers,
    grow_ball,
    meet_trips,
    scan_trips,
)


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


_ON_ROUTE = -1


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


class People(NamedTuple):
    """By customer."""

    counts: Counts
    stay: Floats
    own_appeal: Floats  # the weighted check-in and degree terms, which no site changes


class Details(NamedTuple):
    """More about each pair of the output. An empty `arrival` or `features` asks for none of it."""

    arrival: Floats = np.empty(0)
    off_route: Mask = np.empty(0, np.bool_)  # goes with `arrival`, and comes in true throughout
    # Of off-route pairs, before any weight: the detour's logarithm, friends and conflict.
    features: Floats = np.empty((0, 3))


class Workspace(NamedTuple):
    """One thread's memory. Each column leaves it ready for the next."""

    inward: Ball
    outward: Ball
    passers: Passers
    crowd: Crowd
    detours: Detours
    is_nearby: Counts  # a bit for each customer, which unlike a count stays in the fastest cache
    peer_friends: Indices  # by customer: friends among the peers, or _ON_ROUTE for a peer
    detour_range: Floats  # the least and greatest detour seen

    @classmethod
    def empty(cls, city: City) -> "Workspace":
        customers = len(city.stay)
        return cls(
            Ball.empty(city.network.backward),
            Ball.empty(city.network.forward),
            Passers.empty(customers),
            Crowd.empty(customers),
            Detours.empty(city.trips),
            np.zeros(customers // 64 + 1, np.int64),
            np.zeros(customers, np.int32),
            np.array([np.inf, -np.inf]),
        )


@inner
def _count_peer_friends(friends: Friends, peers: Indices, nearby: Indices, work: Workspace) -> None:
    """Set `peer_friends` for the `nearby` customers."""
    is_nearby, peer_friends = work.is_nearby, work.peer_friends
    for customer in nearby:
        is_nearby[customer >> 6] |= 1 << (customer & 63)
        peer_friends[customer] = 0
    for i, peer in enumerate(peers):
        prefetch(friends.start, peers[min(i + 8, len(peers) - 1)])
        soon = peers[min(i + 3, len(peers) - 1)]
        for place in range(friends.start[soon], friends.start[soon + 1], 16):
            prefetch(friends.friend, place)
        its = friends.friend[friends.start[peer] : friends.start[peer + 1]]
        for place in range(len(its)):
            friend = uint32(its[place])
            if is_nearby[friend >> 6] >> (friend & 63) & 1:
                peer_friends[friend] += 1
    for peer in peers:
        peer_friends[peer] = _ON_ROUTE
    for customer in nearby:
        is_nearby[customer >> 6] = 0


@inner
def _off_route(
    trips: Trips,
    people: People,
    terms: Terms,
    work: Workspace,
    peers: int,
    peer_people: float,
    rows: int,
    out_customer: Indices,
    out_utility: Floats,
    out_arrival: Floats,
    out_features: Floats,
) -> int:
    """Turn the trips' detours into one utility a customer. Returns how many there are."""
    crowd, to_site = work.crowd, work.inward.distance
    trip_of, length, step_of = work.detours.trip, work.detours.length, work.detours.step
    customer_of = work.detours.customer
    whole_day = index_crowd(crowd, peers)
    each_friend = terms.friends_weight / (peer_people + terms.friends_smoothing)
    each_conflict = terms.conflict_weight / (peer_people + terms.conflict_smoothing)
    shortest, longest = work.detour_range[0], work.detour_range[1]
    written = row = 0
    while row < rows:
        soon = min(row + LOOK_AHEAD, rows - 1)
        for by_customer in people.stay, people.own_appeal:
            prefetch(by_customer, customer_of[soon])
        for by_trip in trips.depart, trips.speed:
            prefetch(by_trip, trip_of[soon])
        prefetch(trips.node, step_of[soon])
        prefetch(trips.along, step_of[soon])

        best, customer, detour = row, customer_of[row], np.inf
        while row < rows and customer_of[row] == customer:
            detour = min(detour, length[row])
            row += 1
        if work.peer_friends[customer] == _ON_ROUTE:
            continue
        detour = max(detour, terms.min_detour)
        while length[best] > detour + SAME_DETOUR:  # rows come by departure
            best += 1
        shortest, longest = min(shortest, detour), max(longest, detour)

        step = step_of[best]
        arrival = clock_time(trips, trip_of[best], step, to_site[trips.node[step]])
        leaving = arrival + people.stay[customer]
        overlap = -occupancy_until(crowd, peers, arrival)
        if leaving > DAY:
            overlap += whole_day
            leaving -= DAY
        overlap += occupancy_until(crowd, peers, leaving)

        friends, conflict = work.peer_friends[customer] + 1, overlap / terms.longest_stay + 1
        log_detour = math.log(detour / terms.free_detour)
        if len(out_arrival):
            out_arrival[written] = arrival
        if len(out_features):
            out_features[written, 0] = log_detour
            out_features[written, 1] = friends / (peer_people + terms.friends_smoothing)
            out_features[written, 2] = conflict / (peer_people + terms.conflict_smoothing)
        out_customer[written] = customer
        out_utility[written] = (
            people.own_appeal[customer]
            + each_friend * friends
            - each_conflict * conflict
            - terms.detour_weight * log_detour
        )
        written += 1
    work.detour_range[0], work.detour_range[1] = shortest, longest
    return written


@kernel
def fill_columns(
    network: Network,
    trips: Trips,
    visits: Visits,
    friends: Friends,
    people: People,
    terms: Terms,
    nodes: Indices,
    work: Workspace,
    out: Columns,
    details: Details,
) -> int:
    """Write the columns of as many of `nodes` as surely fit in `out`, and return how many."""
    inward, outward, passers = work.inward, work.outward, work.passers
    end = 0
    for i in range(len(nodes)):
        if end + len(people.stay) > len(out.value):
            return i
        out.start[i] = end
        peers = find_passers(visits, trips.customer, nodes[i], passers)
        peer_people = 0.0
        for peer in range(peers):
            soon = min(peer + LOOK_AHEAD, peers - 1)
            prefetch(trips.along, visits.step[passers.visit[soon]])
            prefetch(people.stay, passers.customer[soon])
            customer, visit = passers.customer[peer], passers.visit[peer]
            out.customer[end + peer] = customer
            out.value[end + peer] = 1.0 - terms.loss_a_metre * visits.from_end[visit]
            arrival = clock_time(trips, visits.trip[visit], visits.step[visit], 0.0)
            count = float(people.counts[customer])
            set_peer(work.crowd, peer, arrival, people.stay[customer], count)
            peer_people += count
            if len(details.arrival):
                details.arrival[end + peer], details.off_route[end + peer] = arrival, False
        end += peers

        before = grow_ball(network.backward, nodes[i : i + 1], terms.reach, inward)
        after = grow_ball(network.forward, nodes[i : i + 1], terms.reach, outward)
        meet_trips(visits, inward.nodes[:before], inward.distance[:0], work.detours)
        meet_trips(visits, outward.nodes[:after], inward.distance, work.detours)
        rows = scan_trips(trips, inward.distance, outward.distance, work.detours)

        _count_peer_friends(friends, passers.customer[:peers], work.detours.customer[:rows], work)
        end += _off_route(
            trips,
            people,
            terms,
            work,
            peers,
            peer_people,
            rows,
            out.customer[end:],
            out.value[end:],
            details.arrival[end:],
            details.features[end:],
        )
        out.end[i] = end
        clear_ball(inward, before)
        clear_ball(outward, after)
    return len(nodes)
