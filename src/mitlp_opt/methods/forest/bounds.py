"""Upper bounds on a round's offers, so that few pairs of a city's columns are ever valued.

Roots that are close on the map form a *cell*. A cell knows how many units of each root's customers
one of its labels might serve. For a taker in the cell, each of those counts at the taker's *level*,
which is the most that the outline can hide, and a pair in the outline adds what it has above that.
"""

from functools import partial
from typing import NamedTuple

import numpy as np
from numba import int64, uint32, uint64
from numba.cpython.unsafe.numbers import trailing_zeros

from mitlp_opt.core.arrays import Columns, Counts, Floats, Indices, Mask, offsets
from mitlp_opt.core.control import Control, spans
from mitlp_opt.core.jit import inner, kernel
from mitlp_opt.demand.geometry import Workspaces
from mitlp_opt.methods.forest.candidates import Holders
from mitlp_opt.methods.forest.offers import Roots, RoundOffers, may_merge

_MOST_CELLS = 6000
_CELLS_A_CHUNK = 32
_SHARED = -1  # stands for the holders of a customer who has several units
_GRADES = 128  # partners are told apart only by the grade of their bound, which spares a sort
_SLACK = 1e-8  # as a share of a score's terms; more than any rounding
_MARGIN = 1 + _SLACK


class _Cells(NamedTuple):
    """Most roots have at most one unit near a cell, so it lists only those that have more."""

    of_root: Counts
    is_near: Counts  # a row for each cell, with a bit for each root that has any
    start: Counts  # cell c lists `partner[start[c]:start[c + 1]]`
    partner: Indices
    units: Floats


class _Terms(NamedTuple):
    """By root, what bounds its offers. All are in scores, and so include the ranking's shift."""

    shift: float
    places: Floats  # that are free
    base: Floats  # its own score and some slack
    level: Floats  # no pair that the outline hides is worth more, and it is not negative
    best_swap: Floats  # what a unit at that level gains by displacing the root's worst
    all_swaps: Floats  # what such units gain by displacing all who are worth less


class _Index(NamedTuple):
    """Who holds each customer. One small table answers for most, since every look reads it."""

    sole_holder: Indices  # the root that has the customer's one unit, `nobody`, or _SHARED
    nobody: int  # one more than the last root
    holders: Holders

    @classmethod
    def of(cls, holders: Holders, roots: int) -> "_Index":
        units = np.diff(offsets(holders.amount)[holders.start])
        sole_holder = np.where(units == 0, roots, _SHARED).astype(np.int32)
        sole_holder[units == 1] = holders.group[holders.start[:-1][units == 1]]
        return cls(sole_holder, roots, holders)


class _Memory(NamedTuple):
    """One thread's."""

    root: Indices  # these three list the holders of some customers
    amount: Floats
    place: Indices  # of the customer among those
    total: Floats  # by root; zero between calls
    partner: Indices
    gain: Floats  # by entry of `partner`
    rows: Counts  # by grade

    @classmethod
    def empty(cls, index: _Index) -> "_Memory":
        rows, roots = len(index.sole_holder) + len(index.holders.group), index.nobody + 1
        listed = np.empty(rows, np.int32), np.empty(rows), np.empty(rows, np.int32)
        partners = np.empty(roots, np.int32), np.empty(roots)
        return cls(*listed, np.zeros(roots), *partners, np.empty(_GRADES, np.int64))


class Shortlists(NamedTuple):
    """The i-th taker needs the values of `customer[start[i]:start[i + 1]]`."""

    start: Counts
    customer: Indices
    cutoff: Floats  # its offers to the other roots score no more, and nor does the root itself


class OfferBounds:
    """Threads may ask at once while `roots.free` does not change."""

    def __init__(self, round_offers: RoundOffers, control: Control, stage: str) -> None:
        self._round = round_offers
        self._index = _Index.of(round_offers.holders, len(round_offers.roots.label))
        self._memory = Workspaces(partial(_Memory.empty, self._index))
        self._cells = self._make_cells(control, stage)
        self._outline, rest = round_offers.ranking.problem.source.outline(control)
        self._terms = _make_terms(round_offers, rest[round_offers.roots.label])

    def shortlists(self, takers: Indices, threshold: float, most: int) -> Shortlists:
        """Each taker's customers, and up to `most` of those of its most promising partners.

        A taker gets no list if none fits, or if it has no bound as high as `threshold`.
        """
        this, size = self._round, len(takers)
        chosen = np.empty(size * (most + 1), np.int32)
        start, cutoff = np.zeros(size + 1, np.int64), np.empty(size)
        known = self._cells, self._outline, self._index, this.roots, self._terms
        with self._memory.borrow() as memory:
            _choose_roots(takers, *known, threshold, most, memory, start, chosen, cutoff)
        first, rows = this.rows_of(chosen[: start[-1]])
        return Shortlists(first[start], this.held.customer[rows], cutoff)

    def next_near(self, root: int, first: int, among: Mask) -> int:
        """The lowest root from `first` on that may merge with `root` and might serve it.

        Returns `len(among)` if there is none `among` those.
        """
        return _next_near(root, first, among, self._cells, self._round.roots, self._round.delta)

    def _make_cells(self, control: Control, stage: str) -> _Cells:
        labels, order = self._round.roots.label, np.argsort(self._round.map_order)
        groups = np.array_split(order, min(len(labels), _MOST_CELLS))
        of_root = np.empty(len(labels), np.int64)
        of_root[order] = np.repeat(np.arange(len(groups)), list(map(len, groups)))
        is_near = np.zeros((len(groups), len(labels) // 64 + 1), np.int64)

        def list_partners(span: slice) -> list[tuple[Indices, Floats]]:
            lists = []
            with self._memory.borrow() as memory:
                for group, bits in zip(groups[span], is_near[span], strict=True):
                    customers = self._round.columns.customers_near(labels[group])
                    size = _count_by_root(customers, self._index, bits, memory)
                    lists.append((memory.partner[:size].copy(), memory.gain[:size].copy()))
            return lists

        chunks = control.map(list_partners, spans(len(groups), _CELLS_A_CHUNK), stage)
        partner, units = zip(*(each for chunk in chunks for each in chunk), strict=True)
        start = offsets(np.array([len(each) for each in partner]))
        return _Cells(of_root, is_near, start, np.concatenate(partner), np.concatenate(units))


def _make_terms(round_offers: RoundOffers, rest: Floats) -> _Terms:
    ranking, roots, held = round_offers.ranking, round_offers.roots, round_offers.held
    worth, firsts = held.value + ranking.shift, roots.first_row[:-1]
    worst = np.minimum.reduceat(worth, firsts)
    level = np.where(rest > ranking.least, np.maximum(rest + ranking.shift, 0.0), 0.0)
    # A full root gains only what a newcomer has above its worst customer.
    level = np.where(roots.served == roots.capacity, np.maximum(level, worst), level)
    swap = np.maximum(np.repeat(level, np.diff(roots.first_row)) - worth, 0.0)
    size = np.add.reduceat(held.amount * (np.abs(held.value) + abs(ranking.shift)), firsts)
    return _Terms(
        ranking.shift,
        (roots.capacity - roots.served).astype(np.float64),
        roots.score + _SLACK * (ranking.unit + np.abs(roots.bonus) + size),
        level,
        np.maximum.reduceat(swap, firsts),
        np.add.reduceat(held.amount * swap, firsts),
    )


@inner
def _list_holders(customers: Indices, index: _Index, memory: _Memory) -> int:
    """Fill `memory.root`, `memory.amount` and `memory.place`, and return how far.

    The first entries run alongside `customers`. The reads have a loop to themselves, in which many
    are under way at once.
    """
    root, amount, place, holders = memory.root, memory.amount, memory.place, index.holders
    size = len(customers)
    for i in range(size):
        root[i], amount[i], place[i] = index.sole_holder[uint32(customers[i])], 1.0, i
    for i in range(len(customers)):
        if root[i] == _SHARED:
            root[i] = index.nobody
            for row in range(holders.start[customers[i]], holders.start[customers[i] + 1]):
                root[size], amount[size], place[size] = holders.group[row], holders.amount[row], i
                size += 1
    return size


@kernel
def _count_by_root(customers: Indices, index: _Index, is_near: Counts, memory: _Memory) -> int:
    """Mark the roots that hold any of `customers`, and return how many hold more than one unit.

    Those go in `memory.partner`, with their units in `memory.gain`.
    """
    total, roots = memory.total, memory.root[: _list_holders(customers, index, memory)]
    for i in range(len(roots)):
        root = uint32(roots[i])
        total[root] += memory.amount[i]
        is_near[root >> 6] |= 1 << (root & 63)
    total[index.nobody], size = 0.0, 0
    for i in range(len(roots)):
        root = uint32(roots[i])
        memory.partner[size], memory.gain[size], total[root] = root, total[root], 0.0
        size += memory.gain[size] > 1
    return size


@inner
def _gain_at_level(terms: _Terms, taker: int, units: float) -> float:
    """What so many units would add if each were worth the taker's level."""
    places = terms.places[taker]
    swaps = min(max(units - places, 0.0) * terms.best_swap[taker], terms.all_swaps[taker])
    return float(min(units, places) * terms.level[taker] + swaps)


@inner
def _bound_gains(
    taker: int,
    may_join: Mask,
    cells: _Cells,
    customers: Indices,
    values: Floats,
    index: _Index,
    terms: _Terms,
    memory: _Memory,
) -> int:
    """Fill `memory.partner` and `memory.gain` from the taker's outline, and return their number.

    Left out are roots that may not join it, and those of one unit that is not in the outline.
    Whether a root may join cannot be predicted, so the loops count without a branch.
    """
    root, amount, place, excess, partner, gain, _ = memory
    outlined, level = uint64(0), terms.level[taker] - terms.shift
    for i in range(_list_holders(customers, index, memory)):
        holder, extra = uint32(root[i]), amount[i] * (values[uint32(place[i])] - level)
        root[outlined], amount[outlined] = holder, extra
        outlined += uint64(may_join[holder] & (extra > 0) & (holder != taker))
    for i in range(outlined):
        excess[uint32(root[i])] += amount[i]

    size, cell = uint64(0), cells.of_root[taker]
    for entry in range(uint64(cells.start[cell]), uint64(cells.start[cell + 1])):
        holder = uint32(cells.partner[entry])
        partner[size], gain[size] = holder, cells.units[entry]
        size += uint64(may_join[holder] & (holder != taker))
    for i in range(size):
        gain[i] = _gain_at_level(terms, taker, gain[i])
    for i in range(size):
        holder = uint32(partner[i])
        gain[i], excess[holder] = gain[i] + excess[holder], 0.0
    one_unit = _gain_at_level(terms, taker, 1.0)
    for i in range(outlined):
        holder = uint32(root[i])
        extra, excess[holder] = excess[holder], 0.0
        partner[size], gain[size] = holder, extra + one_unit
        size += uint64(extra > 0)
    return int(int64(size))


@inner
def _choose_best(
    roots: Roots, memory: _Memory, size: int, left_out: float, most: int, chosen: Indices
) -> tuple[int, float]:
    """Choose the partners of the highest gains above `left_out`, with at most `most` rows.

    Returns their number, and the highest gain that is then left out.
    """
    partners, gain, rows = memory.partner, memory.gain, memory.rows
    step = _greatest(gain[:size], left_out) / (_GRADES - 1) or 1.0
    rows[:] = 0
    for i in range(size):
        rows[int(gain[i] / step)] += roots.first_row[partners[i] + 1] - roots.first_row[partners[i]]
    grade, total = _GRADES, 0
    while grade > 0 and total + rows[grade - 1] <= most:
        grade -= 1
        total += rows[grade]
    count = 0
    for i in range(size):
        if gain[i] > left_out and int(gain[i] / step) >= grade:
            chosen[count] = partners[i]
            count += 1
        else:
            left_out = max(left_out, gain[i])
    return count, left_out


@inner
def _choose_all(
    taker: int, may_join: Mask, cells: _Cells, roots: Roots, most: int, chosen: Indices
) -> int:
    """Choose every partner near the taker. Returns their number, or -1 if over `most` rows."""
    count = rows = 0
    for word, bits in enumerate(cells.is_near[cells.of_root[taker]]):
        while bits:
            root = 64 * word + trailing_zeros(bits)
            bits &= bits - 1
            if may_join[root] and root != taker:
                rows += roots.first_row[root + 1] - roots.first_row[root]
                if rows > most:
                    return -1
                chosen[count] = root
                count += 1
    return count


@inner
def _greatest(gains: Floats, greatest: float) -> float:
    for i in range(len(gains)):
        greatest = max(greatest, gains[i])
    return greatest


@kernel
def _choose_roots(
    takers: Indices,
    cells: _Cells,
    outline: Columns,
    index: _Index,
    roots: Roots,
    terms: _Terms,
    threshold: float,
    most: int,
    memory: _Memory,
    start: Counts,
    chosen: Indices,
    cutoff: Floats,
) -> None:
    """List in `chosen` each taker's most promising partners and then, if it has any, the taker."""
    for i, taker in enumerate(takers):
        may_join = roots.free if terms.places[taker] else roots.free_with_room
        one_unit, base = _gain_at_level(terms, taker, 1.0), terms.base[taker]
        count, cutoff[i], its = -1, roots.score[taker], chosen[start[i] :]
        if base + one_unit * _MARGIN >= threshold:
            count = _choose_all(taker, may_join, cells, roots, most, its)
        if count < 0:
            span = slice(outline.start[roots.label[taker]], outline.end[roots.label[taker]])
            customers, values = outline.customer[span], outline.value[span]
            size = _bound_gains(taker, may_join, cells, customers, values, index, terms, memory)
            count, left_out = 0, _greatest(memory.gain[:size], one_unit)
            if base + left_out * _MARGIN >= threshold:
                count, left_out = _choose_best(roots, memory, size, one_unit, most, its)
            cutoff[i] = base + left_out * _MARGIN
        its[count] = taker
        start[i + 1] = start[i] + count + (count > 0)


@kernel
def _next_near(
    root: int, first: int, among: Mask, cells: _Cells, roots: Roots, delta: float
) -> int:
    for other in range(first, len(among)):
        if among[other] and may_merge(roots, root, other, delta):
            is_near = cells.is_near[cells.of_root[other]]
            if is_near[root >> 6] >> (root & 63) & 1:
                return other
    return len(among)
