"""Passes over the site-customer pairs of a set of open sites, however many they are."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from mitlp_opt.core.arrays import Columns, Counts, Floats, Indices, where
from mitlp_opt.core.control import Control
from mitlp_opt.core.jit import kernel
from mitlp_opt.problem.problem import ROUNDING, Assignment, Problem
from mitlp_opt.problem.store import stream_columns

# Up to this many sites, making every column at once costs less than finding which are needed.
_FEW_SITES = 256
_PAIRS_A_CHUNK = 1_000_000

Chunks = Iterator[tuple[Indices, Columns]]


class Pairs(NamedTuple):
    site: Indices
    customer: Indices
    value: Floats

    @classmethod
    def joined(cls, parts: Sequence["Pairs"]) -> "Pairs":
        return cls(
            np.concatenate([np.empty(0, np.int32), *(part.site for part in parts)]),
            np.concatenate([np.empty(0, np.int32), *(part.customer for part in parts)]),
            np.concatenate([np.empty(0), *(part.value for part in parts)]),
        )


def worth_serving_above(problem: Problem) -> float:
    """A pair is served only if its value is greater than this."""
    return -np.inf if problem.serve_all else 0.0


def by_position(problem: Problem, sites: Indices, above: float) -> Assignment | None:
    """Everyone at the nearest of `sites`, whatever its capacity, if that is worth over `above`.

    None unless the source has positions. As in `nearness`, travel stands in for equal values.
    """
    if (positions := problem.source.positions()) is None:
        return None
    site = positions.nearest(sites)
    near = where((site >= 0) & (problem.counts > 0))
    value, stops = positions.pairs(site[near], near)
    value = -stops.travel if stops and problem.goal.ignores_travel else value
    served = near[is_served := value > above]
    return Assignment(site[served], served, problem.counts[served], value[is_served])


def select_pairs(sites: Indices, columns: Columns, wanted: Counts, above: float) -> Pairs:
    """The pairs worth more than `above` of customers whose `wanted` is positive, site by site."""
    size = int(columns.lengths.sum())
    found = Pairs(np.empty(size, np.int32), np.empty(size, np.int32), np.empty(size))
    size = _select(sites, columns, wanted, above, found)
    return Pairs(found.site[:size].copy(), found.customer[:size].copy(), found.value[:size].copy())


@kernel
def _select(sites: Indices, columns: Columns, wanted: Counts, above: float, found: Pairs) -> int:
    size = 0
    for i in range(len(sites)):
        for pair in range(columns.start[i], columns.end[i]):
            if columns.value[pair] > above and wanted[columns.customer[pair]] > 0:
                found.site[size] = sites[i]
                found.customer[size] = columns.customer[pair]
                found.value[size] = columns.value[pair]
                size += 1
    return size


@kernel
def keep_best_pairs(sites: Indices, columns: Columns, site: Indices, value: Floats) -> None:
    """Raise each customer's `value` to that of their best pair, whose `site` is noted."""
    for i in range(len(sites)):
        for pair in range(columns.start[i], columns.end[i]):
            customer = columns.customer[pair]
            if columns.value[pair] > value[customer]:
                site[customer], value[customer] = sites[i], columns.value[pair]


class OpenSites:
    """The columns of `sites`: a part that is at hand, and the whole on demand.

    `sites` is in rising order, as is every subset that the methods take. `rest` follows it, and
    bounds the pairs that are not at hand.
    """

    def __init__(self, problem: Problem, sites: Indices, control: Control) -> None:
        self._problem = problem
        self._control = control
        self.sites = np.sort(sites).astype(np.int32)
        if len(sites) <= _FEW_SITES:
            parts = [columns for _, columns in stream_columns(problem, self.sites, control)]
            self._columns, self.rest = Columns.joined(parts), np.full(len(sites), -np.inf)
            return
        columns, rest = problem.source.outline(control)
        self._columns, self.rest = columns.view(self.sites), rest[self.sites]

    def at_hand(self, sites: Indices) -> Chunks:
        places = np.searchsorted(self.sites, sites).astype(np.int32)
        chunk_of = np.cumsum(self._columns.lengths[places]) // _PAIRS_A_CHUNK
        for chunk in np.split(places, np.flatnonzero(np.diff(chunk_of)) + 1):
            self._control.check()
            yield self.sites[chunk], self._columns.view(chunk)

    def whole(self, sites: Indices) -> Chunks:
        return stream_columns(self._problem, sites, self._control, "assigning customers")

    def near(self, customers: Indices) -> Indices:
        """Every open site that can serve one of `customers`, and perhaps others."""
        if len(customers) == 0:
            return self.sites[:0]
        return self.sites[np.isin(self.sites, self._problem.source.sites_near(customers))]


class TwoBest(NamedTuple):
    """Each customer's best site in the first row, and their second best in the second."""

    slot: Indices  # its place among the sites; -1 where there is none
    value: Floats  # then -inf
    pairs: int  # how many the sites have


def two_best(problem: Problem, sites: Indices, control: Control) -> TwoBest:
    """Of the sites that have any places."""
    shape, pairs = (2, len(problem.counts)), 0
    slot, value = np.full(shape, -1, np.int32), np.full(shape, -np.inf)
    place = np.zeros(len(problem.capacity), np.int32)
    place[sites] = np.arange(len(sites))
    sites = sites[problem.capacity[sites] > 0]
    near = _two_nearest_or_more(problem, sites, control)
    for chunk, columns in stream_columns(near or problem, sites, control):
        _keep_two_best(place[chunk], columns, slot, value)
        pairs += len(columns.value)
    return TwoBest(slot, value, len(sites) * shape[1] if near else pairs)


def _two_nearest_or_more(problem: Problem, sites: Indices, control: Control) -> Problem | None:
    """Where every column has everyone, the problem with few pairs beyond each one's best two.

    Each half of the sites has a nearest, and the second best is no worse than the worse of those.
    """
    positions, everyone = problem.source.positions(), np.arange(len(problem.counts), dtype=np.int32)
    if positions is None or problem.goal.within is not None or len(sites) <= _FEW_SITES:
        return None
    halves = (positions.pairs(positions.nearest(sites[half::2]), everyone)[0] for half in (0, 1))
    source = problem.source.among(everyone, np.minimum(*halves) * (1 + ROUNDING), control)
    return None if source is None else replace(problem, source=source)


@kernel
def _keep_two_best(slots: Indices, columns: Columns, slot: Indices, best: Floats) -> None:
    for i in range(len(slots)):
        for pair in range(columns.start[i], columns.end[i]):
            customer, value = columns.customer[pair], columns.value[pair]
            if value > best[1, customer]:
                rank = 0 if value > best[0, customer] else 1
                slot[1, customer], best[1, customer] = slot[0, customer], best[0, customer]
                slot[rank, customer], best[rank, customer] = slots[i], value
