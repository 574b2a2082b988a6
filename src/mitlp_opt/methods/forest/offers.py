"""The scores of the merges that a round could make.

A root's *offer* to a partner is the score that its label would have with the customers of both.
The root whose label names the parent is the *taker*.
"""

from typing import NamedTuple

import numpy as np

from mitlp_opt.core.arrays import Columns, Counts, Floats, Indices, Mask, offsets, runs
from mitlp_opt.core.jit import inner, kernel
from mitlp_opt.methods.forest.candidates import Holders
from mitlp_opt.methods.forest.columns import PreparedColumns
from mitlp_opt.methods.forest.ranking import GroupRanking
from mitlp_opt.problem.problem import Assignment


class Roots(NamedTuple):
    """The roots of one round, by rising label."""

    label: Indices
    first_row: Counts  # in the assignment of the round, and then the number of its rows
    score: Floats
    bonus: Floats
    capacity: Counts
    served: Counts
    x: Floats
    y: Floats
    # Not yet paired in this round. These two have one more entry, which stands for no root.
    free: Mask
    free_with_room: Mask  # and not full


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
        columns: PreparedColumns,
    ) -> None:
        problem = ranking.problem
        self.ranking, self.held, self.delta, self.columns = ranking, held, delta, columns
        served, _, score = ranking.totals(labels, held)
        xy = np.zeros((len(labels), 2)) if problem.xy is None else problem.xy[labels]
        self.roots = Roots(
            labels,
            np.append(np.searchsorted(held.site, labels), len(held.site)),
            score,
            problem.bonus[labels],
            problem.capacity[labels],
            served,
            xy[:, 0].copy(),
            xy[:, 1].copy(),
            np.append(np.ones(len(labels), np.bool_), False),
            np.append(served < problem.capacity[labels], False),
        )
        # Columns of neighbours read the same trips, so in this order they are made faster.
        self.map_order = _z_order(xy)
        root = np.searchsorted(labels, held.site).astype(np.int32)
        self.holders = Holders.of(root, held.customer, held.amount, len(problem.counts))
        self._split_rows = len(root) - np.count_nonzero(np.diff(self.holders.start))

    def rows_of(self, roots: Indices) -> tuple[Counts, Counts]:
        """The rows of `held` that belong to each of `roots` in turn, and where each one's start."""
        first = self.roots.first_row[roots]
        lengths = self.roots.first_row[roots + 1] - first
        return offsets(lengths), runs(first, lengths)

    def offers(self, takers: Indices, columns: Columns | None = None) -> Offers:
        """For each of `takers`, every free root it may merge with and can serve a customer of.

        `columns` stand in for their whole columns, and so must have the takers' own customers.
        """
        roots, ranking = self.roots, self.ranking
        if columns is None:
            columns = self.columns.columns(roots.label[takers])
        most = int(np.minimum(columns.lengths + self._split_rows, len(roots.label)).sum())
        start = np.zeros(len(takers) + 1, np.int64)
        found = Offers(start, np.empty(most, np.int32), np.empty(most))
        own_rows = int((roots.first_row[takers + 1] - roots.first_row[takers]).max()) + 1
        scratch = _OfferMemory(
            np.full(len(roots.label), -1, np.int32),
            np.empty(most, np.int64),
            np.zeros(own_rows, np.int64),
            np.zeros(own_rows),
        )
        rules = ranking.least, ranking.shift, self.delta
        _make_offers(takers, columns, self.holders, roots, *rules, scratch, found)
        return Offers(start, found.partner[: start[-1]], ranking.rounded(found.score[: start[-1]]))


@inner
def may_merge(roots: Roots, one: int, other: int, delta: float) -> bool:
    """Whether the two are close enough, and one has a free place."""
    dx, dy = roots.x[other] - roots.x[one], roots.y[other] - roots.y[one]
    served, capacity = roots.served, roots.capacity
    has_room = served[one] < capacity[one] or served[other] < capacity[other]
    return bool(has_room and dx * dx + dy * dy <= delta * delta)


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
    free = roots.free
    first_row, holder, amounts = holders
    customers, values = columns.customer, columns.value
    size = 0
    for i in range(len(takers)):
        taker, first, own_rows = takers[i], size, 0
        capacity = roots.capacity[taker]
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
        for offer in range(first, last):
            root = partners[offer]
            slot[root] = -1
            if not may_merge(roots, taker, root, delta):
                continue
            # The taker's own customers keep the places that remain, from the best down.
            places, row = capacity - gained[offer], own_rows
            while own_units[row] > places:
                row -= 1
            score = roots.bonus[taker] + scores[offer] + own_score[row]
            if row < own_rows:
                share = (places - own_units[row]) / (own_units[row + 1] - own_units[row])
                score += share * (own_score[row + 1] - own_score[row])
            partners[size], scores[size] = root, score
            size += 1
        start[i + 1] = size
