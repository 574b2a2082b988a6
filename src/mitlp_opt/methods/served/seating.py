"""Groups at several sites, with sums that price any change to one of them in constant time."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numba import int64

from mitlp_opt.core.arrays import Counts, Floats, Indices, Mask
from mitlp_opt.core.jit import inner, kernel
from mitlp_opt.demand.paper.peers import (
    Catchment,
    PeerTerms,
    overlap,
    peer_effect,
    place_of,
    served_peers,
)
from mitlp_opt.problem.problem import Assignment, Plan, Problem


def plan_of(problem: Problem, groups: Mapping[int, Indices]) -> Plan:
    """The plan that opens each site of `groups` for its customers."""
    sites = sorted(groups)
    members = [np.sort(groups[site]) for site in sites]
    values = map(served_peers(problem).values, sites, members)
    customer = np.concatenate([np.empty(0, np.int32), *members])
    opened = np.array(sites, np.int32)
    site = np.repeat(opened, np.array([len(group) for group in members], np.int64))
    amount = np.ones(len(site), np.int64)
    return Plan(opened, Assignment(site, customer, amount, np.concatenate([np.empty(0), *values])))


def revalued(problem: Problem, plan: Plan) -> Plan:
    """The same plan, with true values in place of best cases."""
    rows = plan.assignment
    order = np.argsort(rows.site, kind="stable")
    used, firsts = np.unique(rows.site[order], return_index=True)
    groups = dict(zip(used.tolist(), np.split(rows.customer[order], firsts)[1:], strict=True))
    return Plan(plan.sites, plan_of(problem, groups).assignment)


def rows_of(assignment: Assignment, chosen: Mask) -> Assignment:
    site, customer, amount, value = assignment
    return Assignment(site[chosen], customer[chosen], amount[chosen], value[chosen])


def worth(problem: Problem, plan: Plan) -> float:
    """By the values in its rows."""
    return float(plan.assignment.value.sum() + problem.bonus[plan.sites].sum())


NOBODY = -1
PAIR_BYTES = 90  # with the catchment that it was made from
# What a pair has in common with the others in its site's group: with all, and those off route.
FRIENDS, OVERLAP, OFF_FRIENDS, OFF_OVERLAP = range(4)
# A group's sums: the numerators of its members off route.
_FRIENDS, _CONFLICT = range(2)


class Seating(NamedTuple):
    """The site in slot s has the pairs `start[s]:start[s + 1]`."""

    sites: Indices
    capacity: Counts
    start: Counts
    catchment: Catchment
    slot: Indices  # by pair
    person: Indices  # by pair: the customer, numbered among those who have a pair
    shared: Floats  # (pairs, 4)
    seat: Counts  # by person: the pair that serves them, or NOBODY
    size: Counts  # by slot
    member: Counts  # the first `size[s]` from `start[s]` are the pairs served there
    sums: Floats  # (slots, 2)
    is_friend: Mask  # by pair; false between calls

    @classmethod
    def empty(cls, sites: Indices, capacity: Counts, catchments: Sequence[Catchment]) -> "Seating":
        start, catchment = Catchment.joined(catchments)
        pairs, slots = len(catchment.customer), len(sites)
        if slots == 1:
            person = np.arange(pairs, dtype=np.int32)
        else:
            person = (np.cumsum(np.bincount(catchment.customer) > 0, dtype=np.int32) - 1)[
                catchment.customer
            ]
        return cls(
            sites,
            capacity,
            start,
            catchment,
            np.repeat(np.arange(slots, dtype=np.int32), start[1:] - start[:-1]),
            person,
            np.zeros((pairs, 4)),
            np.full(person.max(initial=-1) + 1, NOBODY, np.int64),
            np.zeros(slots, np.int64),
            np.empty(pairs, np.int64),
            np.zeros((slots, 2)),
            np.zeros(pairs, np.bool_),
        )

    def assignment(self, terms: PeerTerms) -> Assignment:
        """By slot, then customer."""
        pairs = np.sort(self.seat[self.seat != NOBODY])
        values = np.empty(len(pairs))
        _values(terms, self, pairs, values)
        site, customer = self.sites[self.slot[pairs]], self.catchment.customer[pairs]
        return Assignment(site, customer, np.ones(len(pairs), np.int64), values)


@inner
def utility_among(terms: PeerTerms, seating: Seating, pair: int, size: int) -> float:
    """The pair's utility if the group, with it, numbers `size`."""
    utility = float(seating.catchment.base[pair])
    if seating.catchment.off_route[pair]:
        shared = seating.shared
        utility += peer_effect(terms, size, shared[pair, FRIENDS] + 1, shared[pair, OVERLAP] + 1)
    return utility


@inner
def share(terms: PeerTerms, seating: Seating, pair: int) -> tuple[float, float, float]:
    """What the pair brings to its group: base with reward, and the two sums."""
    shared, off = seating.shared, seating.catchment.off_route[pair]
    return (
        seating.catchment.base[pair] + terms.reward,
        off * (shared[pair, FRIENDS] + 1) + shared[pair, OFF_FRIENDS],
        off * (shared[pair, OVERLAP] + 1) + shared[pair, OFF_OVERLAP],
    )


@inner
def gain(terms: PeerTerms, seating: Seating, pair: int, sign: int) -> float:
    """The change in the site's value if the pair joins (`sign` 1) or leaves (-1)."""
    slot = seating.slot[pair]
    size, sums = seating.size[slot], seating.sums
    had_friends, had_conflict = sums[slot, _FRIENDS], sums[slot, _CONFLICT]
    base, friends, conflict = share(terms, seating, pair)
    change = sign * base
    if size > 0:
        change -= peer_effect(terms, size, had_friends, had_conflict)
    if size + sign > 0:
        friends, conflict = had_friends + sign * friends, had_conflict + sign * conflict
        change += peer_effect(terms, size + sign, friends, conflict)
    return float(terms.scale * change)


@inner
def mark_friends(terms: PeerTerms, seating: Seating, pair: int, mark: np.bool_) -> None:
    """Set `is_friend` for the pair's friends at its own site."""
    slot, customers = seating.slot[pair], seating.catchment.customer
    start, friend = terms.friends
    for known in friend[start[customers[pair]] : start[customers[pair] + 1]]:
        place = place_of(customers, seating.start[slot], seating.start[slot + 1], known)
        if place >= 0:
            seating.is_friend[place] = mark


@kernel
def move(terms: PeerTerms, seating: Seating, pair: int, sign: int) -> None:
    """Let the pair join its site's group (`sign` 1) or leave it (-1)."""
    slot, catchment, shared = seating.slot[pair], seating.catchment, seating.shared
    first, size = seating.start[slot], seating.size[slot]
    _, friends, conflict = share(terms, seating, pair)
    seating.sums[slot, _FRIENDS] += sign * friends
    seating.sums[slot, _CONFLICT] += sign * conflict
    seating.size[slot] += sign
    seating.seat[seating.person[pair]] = pair if sign > 0 else NOBODY
    if sign > 0:
        seating.member[first + size] = pair
    else:
        place = first
        while seating.member[place] != pair:
            place += 1
        seating.member[place] = seating.member[first + size - 1]
    off = catchment.off_route[pair]
    mark_friends(terms, seating, pair, np.bool_(True))
    for other in range(first, seating.start[slot + 1]):
        if other != pair:
            known, time = (
                sign * seating.is_friend[other],
                sign * overlap(terms, catchment, pair, other),
            )
            shared[other, FRIENDS] += known
            shared[other, OVERLAP] += time
            shared[other, OFF_FRIENDS] += off * known
            shared[other, OFF_OVERLAP] += off * time
        seating.is_friend[other] = False


@kernel
def seat_all(terms: PeerTerms, seating: Seating, pairs: Counts) -> None:
    for pair in pairs:
        move(terms, seating, pair, int64(1))


@kernel
def _values(terms: PeerTerms, seating: Seating, pairs: Counts, out: Floats) -> None:
    for i, pair in enumerate(pairs):
        utility = utility_among(terms, seating, pair, seating.size[seating.slot[pair]])
        out[i] = (utility + terms.reward) * terms.scale
