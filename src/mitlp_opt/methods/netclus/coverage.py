"""Greedy maximum coverage, by each trip's true detour or by a value instance's best sites.

A group of neighbouring sites is bounded by all that its members might cover, and is split only when
that bound leads. Gains never rise, so an earlier gain is a bound too.
"""

import heapq
from collections.abc import Iterator
from itertools import islice, pairwise
from typing import NamedTuple, Protocol

import numpy as np

from mitlp_opt.city.city import Visits
from mitlp_opt.city.network import distinct
from mitlp_opt.core.arrays import Columns, Counts, Indices, Mask, offsets, where
from mitlp_opt.core.control import Control
from mitlp_opt.demand.geometry import (
    SAME_DETOUR,
    SAME_LENGTH,
    StopSearch,
    TripGeometry,
    find_detours,
    stop_roads,
)
from mitlp_opt.methods.assignment.pairs import worth_serving_above
from mitlp_opt.problem.problem import Problem

_PARTS = 4
_MOST_REMEMBERED = 50_000_000  # trips in all lists, at 4 bytes each
_NEVER = -1


class Coverage(Protocol):
    def focus(self, wanted: Mask) -> None:
        """From now on, answers may leave out the trips that are not `wanted`."""

    def trips(self, sites: Indices) -> Indices:
        """The distinct trips that one site covers. For several, at least those of each."""


class _Group(NamedTuple):
    """An entry of the heap. No two share `lowest`, so the arrays are never compared."""

    minus_gain: int
    lowest: int
    picks: int  # how many sites had been picked when the gain was true
    sites: Indices
    trips: Indices | None


def cover_greedily(
    coverage: Coverage, weight: Counts, candidates: Indices, k: int, control: Control
) -> Indices:
    """Up to k candidates, each adding the most weight; among equals, the lowest.

    When none adds any, the covering starts afresh with the unused ones. The search is fastest if
    candidates that are close in the list cover much the same.
    """
    chosen: list[int] = []
    while len(chosen) < k and len(candidates):
        before = len(chosen)
        for site in islice(_picks(coverage, weight, candidates, control), k - before):
            chosen.append(site)
            control.report("covering trips", len(chosen) / k)
        if len(chosen) == before:
            chosen += np.sort(candidates)[: k - before].tolist()
        candidates = candidates[~np.isin(candidates, chosen[before:])]
    return np.array(chosen, np.int32)


def _picks(
    coverage: Coverage, weight: Counts, candidates: Indices, control: Control
) -> Iterator[int]:
    left = weight.copy()
    coverage.focus(left > 0)
    in_focus, picks, remembered = np.count_nonzero(left), 0, 0
    heap = [_Group(-int(left.sum()), int(candidates.min()), _NEVER, candidates, None)]
    while heap:
        control.check()
        group = heapq.heappop(heap)
        remembered -= 0 if group.trips is None else len(group.trips)
        if group.picks == picks and len(group.sites) > 1:
            cuts = {len(group.sites) * part // _PARTS for part in range(_PARTS + 1)}
            for first, end in pairwise(sorted(cuts)):
                part = group.sites[first:end]
                heapq.heappush(heap, _Group(group.minus_gain, int(part.min()), _NEVER, part, None))
            continue
        trips = coverage.trips(group.sites) if group.trips is None else group.trips
        if group.picks == picks:
            yield group.lowest
            left[trips] = 0
            picks += 1
            if 2 * (uncovered := np.count_nonzero(left)) < in_focus:
                coverage.focus(left > 0)
                in_focus = uncovered
        elif gain := int((gains := left[trips]).sum()):
            kept = trips[gains > 0] if remembered < _MOST_REMEMBERED else None
            remembered += 0 if kept is None else len(kept)
            heapq.heappush(heap, _Group(-gain, group.lowest, picks, group.sites, kept))


def visits_of(visits: Visits, wanted: Mask) -> Visits:
    """The index for the `wanted` trips alone."""
    if wanted.all():
        return visits
    kept = wanted[visits.trip]
    start = offsets(kept.view(np.int8))[visits.start]
    return Visits(start, visits.trip[kept], visits.step[kept], visits.from_end[kept])


class DetourCoverage:
    """A group's detour may go to one member and come back from another, so it is never longer."""

    def __init__(self, geometry: TripGeometry, threshold: float) -> None:
        self._city = city = geometry.city
        self._reach = geometry.reach + SAME_LENGTH
        self._threshold = threshold + SAME_DETOUR
        self._visits = city.visits
        self._network, self._work = stop_roads(city).network, StopSearch.empty(city)

    def focus(self, wanted: Mask) -> None:
        self._visits = visits_of(self._city.visits, wanted)

    def trips(self, sites: Indices) -> Indices:
        city, found = self._city, self._work.detours
        nodes = distinct(city.site_node[sites].astype(np.int64)).astype(np.int32)
        rows = find_detours(self._network, city.trips, self._visits, nodes, self._reach, self._work)
        return found.trip[:rows][found.length[:rows] <= self._threshold]


class ValueCoverage:
    """Of n candidates, a customer is covered by their best n / 2k and any that tie with those."""

    def __init__(self, problem: Problem) -> None:
        candidates = where(problem.allowed)
        columns = problem.values(candidates)
        customer, value = columns.customer, columns.value
        options = np.bincount(customer, minlength=len(problem.counts))
        best_count = np.minimum(options, -(-len(candidates) // (2 * problem.k)))
        last_best = (offsets(options)[:-1] + best_count - 1)[customer]
        covers = value >= value[np.lexsort((-value, customer))][last_best]
        covers &= value > worth_serving_above(problem)
        site = np.repeat(candidates, columns.lengths)[covers]
        lengths = np.bincount(site, minlength=len(problem.allowed))
        self._covered = Columns.packed(lengths, customer[covers], value[covers])

    def focus(self, wanted: Mask) -> None:
        """The lists are at hand, so there is nothing to save."""

    def trips(self, sites: Indices) -> Indices:
        return np.unique(self._covered.take(sites).customer)
