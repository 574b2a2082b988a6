"""Greedy maximum coverage, which looks at as few sites as it can.

A group of neighbouring sites is bounded by all that its members might cover, and is split only when
that bound leads. Gains never rise, so a stale one is a bound too.
"""

import heapq
from collections.abc import Iterator
from itertools import islice, pairwise
from typing import NamedTuple, Protocol

import numpy as np

from mitlp_opt.arrays import Counts, Indices, Mask
from mitlp_opt.runtime.control import Control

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
