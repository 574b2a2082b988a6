"""The scores of the merges that a round could make.

A root's *offer* to a partner is the score that its label would have with the customers of both.
The root whose label names the parent is the *taker*.
"""

from typing import NamedTuple

import numpy as np

from mitlp_opt.core.arrays import Columns, Counts, Floats, Indices, Mask, where
from mitlp_opt.core.jit import kernel
from mitlp_opt.methods.forest.candidates import Holders
from mitlp_opt.methods.forest.columns import PreparedColumns
from mitlp_opt.methods.forest.ranking import GroupRanking
from mitlp_opt.problem.problem import Assignment


class Roots(NamedTuple):
    """The roots of one round, by rising label."""

    label: Indices
    score: Floats
    bonus: Floats
    capacity: Counts
    served: Counts
    x: Floats
    y: Floats
    free: Mask  # not yet paired in this round


class Offers(NamedTuple):
    """The offers of several roots, end to end: the i-th has those from `start[i]` on."""

    start: Counts
    partner: Indices
    score: Floats


class RoundOffers:
    """Works out a round's offers. Threads may ask at once while `roots.free` does not change."""

    def __init__(
        self,
        ranking: GroupRanking,
        labels: Indices,
        held: Assignment,
        delta: float,
        cache: PreparedColumns,
    ) -> None:
        problem = ranking.problem
        self._ranking = ranking
        self._cache = cache
        self._delta = delta
        self._held = held
        self.unit = ranking.unit
        self.customer_count = len(problem.counts)
        self._first_row = np.append(np.searchsorted(held.site, labels), len(held.site))
        served, _, score = ranking.totals(labels, held)
        xy = np.zeros((len(labels), 2)) if problem.xy is None else problem.xy[labels]
        self.roots = Roots(
            labels,
            score,
            problem.bonus[labels],
            problem.capacity[labels],
            served,
            xy[:, 0].copy(),
            xy[:, 1].copy(),
            np.ones(len(labels), np.bool_),
        )
        # Columns of neighbours read the same trips, so in this order they are made faster.
        self.map_order = _z_order(xy)
        root = np.searchsorted(labels, held.site).astype(np.int32)
        self._holders = Holders.of(root, held.customer, held.amount, self.customer_count)
        self._split_rows = len(root) - np.count_nonzero(np.diff(self._holders.start))

    def rows(self, root: int) -> slice:
        """Where the root's customers are in the round's assignment."""
        return slice(self._first_row[root], self._first_row[root + 1])

    def offers(self, takers: Indices) -> Offers:
        """For each of `takers`, every free root it may merge with and can serve a customer of."""
        roots, ranking = self.roots, self._ranking
        columns = self._cache.columns(roots.label[takers])
        most = int(np.minimum(columns.lengths + self._split_rows, len(roots.label)).sum())
        start = np.zeros(len(takers) + 1, np.int64)
        found = Offers(start, np.empty(most, np.int32), np.empty(most))
        own_rows = int((self._first_row[takers + 1] - self._first_row[takers]).max()) + 1
        scratch = _OfferMemory(
            np.full(len(roots.label), -1, np.int32),
            np.empty(most, np.int64),
            np.zeros(own_rows, np.int64),
            np.zeros(own_rows),
        )
        rules = ranking.least, ranking.shift, self._delta
        _make_offers(takers, columns, self._holders, roots, *rules, scratch, found)
        return Offers(start, found.partner[: start[-1]], ranking.rounded(found.score[: start[-1]]))

    def next_one_way(self, root: int, first: int, known: Indices) -> Indices:
        """The lowest free root, if any, from `first` on and not `known`, that can serve `root`."""
        roots = self.roots
        distance = np.hypot(roots.x - roots.x[root], roots.y - roots.y[root])
        possible = roots.free & (distance <= self._delta)
        if roots.served[root] == roots.capacity[root]:
            possible &= roots.served < roots.capacity
        possible[:first] = possible[known] = possible[root] = False
        if not possible.any():
            return where(possible)
        customers = np.unique(self._held.customer[self.rows(root)])
        near = self._ranking.problem.source.sites_near(customers)
        for other in np.flatnonzero(possible & np.isin(roots.label, near)):
            if np.isin(self._cache.columns(roots.label[[other]]).customer, customers).any():
                return np.array([other], np.int32)
        return np.empty(0, np.int32)


def _z_order(xy: Floats) -> Counts:
    """A key for each point, such that close keys are close on the map."""
    cell = ((xy - xy.min(axis=0)) / (np.ptp(xy, axis=0).max() or 1.0) * 4095).astype(np.int64)
    key = np.zeros(len(xy), np.int64)
    for bit in range(12):
        key |= ((cell >> bit & 1) @ [1, 2]) << 2 * bit
    return key


class _OfferMemory(NamedTuple):
    slot: Indices  # by root: its place among the taker's offers, or -1
    gained: Counts  # by offer: the units taken from the partner
    own_units: Counts  # running totals of the taker's own customers, from the best down
    own_score: Floats


@kernel
def _make_offers(
    takers: Indices,
    columns: Columns,
    holders: Holders,
    roots: Roots,
    least: float,
    shift: float,
    delta: float,
    scratch: _OfferMemory,
    found: Offers,
) -> None:
    """One walk down a column, which falls in value, fills the site once for every partner."""
    slot, gained, own_units, own_score = scratch
    start, partners, scores = found
    _, _, bonus, capacities, served, x, y, free = roots
    first_row, holder, amounts = holders
    customers, values = columns.customer, columns.value
    size = 0
    for i in range(len(takers)):
        taker, first, own_rows = takers[i], size, 0
        capacity = capacities[taker]
        for pair in range(columns.start[i], columns.end[i]):
            customer, value = customers[pair], values[pair]
            for row in range(first_row[customer], first_row[customer + 1]):
                root, amount = holder[row], amounts[row]
                if root == taker:
                    own_units[own_rows + 1] = own_units[own_rows] + amount
                    own_score[own_rows + 1] = own_score[own_rows] + amount * (value + shift)
                    own_rows += 1
                elif free[root]:
                    if slot[root] < 0:
                        slot[root], partners[size], gained[size], scores[size] = size, root, 0, 0.0
                        size += 1
                    offer = slot[root]
                    amount = min(amount, capacity - own_units[own_rows] - gained[offer])
                    if amount > 0 and value > least:
                        gained[offer] += amount
                        scores[offer] += amount * (value + shift)

        last, size = size, first
        taker_is_full = served[taker] == capacity
        for offer in range(first, last):
            root = partners[offer]
            slot[root] = -1
            dx, dy = x[root] - x[taker], y[root] - y[taker]
            if dx * dx + dy * dy > delta * delta:
                continue
            if taker_is_full and served[root] == capacities[root]:
                continue
            # The taker's own customers keep the places that remain, from the best down.
            places, row = capacity - gained[offer], own_rows
            while own_units[row] > places:
                row -= 1
            score = bonus[taker] + scores[offer] + own_score[row]
            if row < own_rows:
                share = (places - own_units[row]) / (own_units[row + 1] - own_units[row])
                score += share * (own_score[row + 1] - own_score[row])
            partners[size], scores[size] = root, score
            size += 1
        start[i + 1] = size
