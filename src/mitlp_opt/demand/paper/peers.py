"""Utilities when a customer's peers are the others whom the same site serves.

A group's value is then no sum of fixed values, so `methods.served` works with these terms directly.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from mitlp_opt.city.city import DAY, Friends
from mitlp_opt.core.arrays import Counts, Floats, Indices, Mask, offsets
from mitlp_opt.core.jit import inner, kernel
from mitlp_opt.problem.cache import ColumnCache
from mitlp_opt.problem.problem import Problem

_SHARE_OF_BUDGET = 1 / 16


class Catchment(NamedTuple):
    """The customers whom a site can serve, in rising order, before any peers are counted."""

    customer: Indices
    base: Floats  # on route the utility; off route, that without friends and conflict
    arrival: Floats
    off_route: Mask

    def only(self, chosen: Mask | Counts) -> "Catchment":
        customer, base, arrival, off_route = self
        return Catchment(customer[chosen], base[chosen], arrival[chosen], off_route[chosen])

    def find(self, customers: Indices) -> tuple[Counts, Mask]:
        """The places of those of `customers` who are here, and which of them are."""
        places = np.searchsorted(self.customer, customers)
        found = places < len(self.customer)
        found[found] = self.customer[places[found]] == customers[found]
        return places[found], found

    @classmethod
    def joined(cls, parts: Sequence["Catchment"]) -> tuple[Counts, "Catchment"]:
        """Where each part starts, and all of them end to end."""
        start = offsets(np.array([len(part.customer) for part in parts], np.int64))
        if len(parts) == 1:
            return start, parts[0]
        nobody = cls(np.empty(0, np.int32), np.empty(0), np.empty(0), np.empty(0, np.bool_))
        return start, cls(*map(np.concatenate, zip(nobody, *parts, strict=True)))


class PeerTerms(NamedTuple):
    """What turns a `Catchment` and a group into values."""

    stay: Floats
    friends: Friends
    friends_weight: float
    friends_smoothing: float
    conflict_weight: float
    conflict_smoothing: float
    longest_stay: float
    scale: float
    reward: float

    def values(self, utilities: Floats) -> Floats:
        return (utilities + self.reward) * self.scale


class ServedPeers:
    """The true utilities of groups. Threads may share it."""

    def __init__(self, terms: PeerTerms, make_catchment: Callable[[int], Catchment]) -> None:
        self.terms = terms
        self._make_catchment = make_catchment
        self._cache: ColumnCache[Catchment] = ColumnCache(_SHARE_OF_BUDGET, keep_recent=True)

    def catchment(self, site: int) -> Catchment:
        """The arrays are shared, so callers must not write to them."""
        return self._cache.fetch([site], lambda _: [self._make_catchment(site)])[0]

    def utilities(self, site: int, customers: Indices) -> Floats:
        """Of the distinct `customers`, served together. One out of reach has NaN and is no peer."""
        return _utilities(self.terms, self.catchment(int(site)), customers)

    def friends_and_conflict(
        self, catchment: Catchment, customers: Indices
    ) -> tuple[Floats, Floats]:
        """What each of the two adds to the utilities of `customers`, served together."""
        bare = catchment._replace(base=np.zeros(len(catchment.base)))
        return (
            _utilities(self.terms._replace(conflict_weight=0.0), bare, customers),
            _utilities(self.terms._replace(friends_weight=0.0), bare, customers),
        )

    def values(self, site: int, customers: Indices) -> Floats:
        return self.terms.values(self.utilities(site, customers))

    def value(self, site: int, customers: Indices) -> float:
        """The group's value, without the site's bonus."""
        return float(self.values(site, customers).sum())


def served_peers(problem: Problem) -> ServedPeers:
    """The peers of a problem that is known to have them."""
    assert isinstance(problem.peers, ServedPeers)
    return problem.peers


def _utilities(terms: PeerTerms, catchment: Catchment, customers: Indices) -> Floats:
    customers = np.asarray(customers, np.int32)
    order = np.argsort(customers)
    places, found = catchment.find(customers[order])
    known, utilities = np.empty(len(places)), np.full(len(customers), np.nan)
    _group_utilities(terms, catchment.only(places), known)
    utilities[order[found]] = known
    return utilities


@inner
def overlap(terms: PeerTerms, catchment: Catchment, one: int, other: int) -> float:
    """The time that two pairs' stays share on the 24-hour circle, in longest stays."""
    first, second = terms.stay[catchment.customer[one]], terms.stay[catchment.customer[other]]
    later = catchment.arrival[other] - catchment.arrival[one]
    if later < 0:
        later += DAY
    shared = max(0.0, min(first - later, second)) + max(0.0, min(first, later + second - DAY))
    return float(shared / terms.longest_stay)


@inner
def peer_effect(terms: PeerTerms, size: int, friends: float, conflict: float) -> float:
    """The utility that the numerators `friends` and `conflict` make in a group of `size`."""
    gained = terms.friends_weight * friends / (size - 1 + terms.friends_smoothing)
    return gained - terms.conflict_weight * conflict / (size - 1 + terms.conflict_smoothing)


@inner
def place_of(customers: Indices, first: int, end: int, customer: int) -> int:
    """Where `customer` is in the rising `customers[first:end]`, or -1."""
    low, high = first, end
    while low < high:
        middle = (low + high) >> 1
        if customers[middle] < customer:
            low = middle + 1
        else:
            high = middle
    return low if low < end and customers[low] == customer else -1


@kernel
def _group_utilities(terms: PeerTerms, group: Catchment, out: Floats) -> None:
    size, (start, friend) = len(out), terms.friends
    for one in range(size):
        out[one] = group.base[one]
        if not group.off_route[one]:
            continue
        customer, friends, conflict = group.customer[one], 1.0, 1.0
        for known in friend[start[customer] : start[customer + 1]]:
            friends += place_of(group.customer, 0, size, known) >= 0
        for other in range(size):
            if other != one:
                conflict += overlap(terms, group, one, other)
        out[one] += peer_effect(terms, size, friends, conflict)
