"""What a site is worth when customers have prices, from as few whole columns as that allows.

For any threshold t >= 0, `capacity * t + sum(count * max(0, gain - t))` is at least that worth,
and equals it at the gain of the last customer who fits. So last time's threshold gives a good
bound in one pass, and the selection is needed only for the sites that matter.
"""

from typing import NamedTuple

import numpy as np
from numba import int64, uint32, uint64

from mitlp_opt.core.arrays import Columns, Counts, Floats, Indices, where
from mitlp_opt.core.control import Control
from mitlp_opt.core.jit import inner, kernel, summing
from mitlp_opt.problem.problem import Problem
from mitlp_opt.problem.store import ColumnStore


class Subproblem(NamedTuple):
    """The data of the Lagrangian subproblem. `counts` is by customer, and the rest by site."""

    columns: Columns
    capacity: Counts
    bonus: Floats
    threshold: Floats  # where each site's last selection ended; kept up to date
    counts: Counts


class GainBuffer(NamedTuple):
    """Scratch space for one column's gains and their counts."""

    gain: Floats
    weight: Counts

    @classmethod
    def empty(cls, size: int) -> "GainBuffer":
        return cls(np.empty(size + 1), np.empty(size + 1, np.int64))


class PriceGroups(NamedTuple):
    """The customers in groups of rising price. No price in a group is below the group's."""

    price: Floats
    people: Counts


@summing
def gain_above(columns: Columns, site: int, counts: Counts, price: Floats, level: float) -> float:
    """The sum of `count * max(0, gain - level)` over a column."""
    customers = columns.customer[columns.start[site] : columns.end[site]]
    values = columns.value[columns.start[site] : columns.end[site]]
    total = 0.0
    for pair in range(len(values)):
        customer = uint32(customers[pair])  # unsigned, to skip the test for wrap-around
        net = values[pair] - price[customer] - level
        total += counts[customer] * (net if net > 0 else 0.0)
    return total


@inner
def gather_gains(
    columns: Columns, site: int, counts: Counts, price: Floats, level: float, buffer: GainBuffer
) -> int:
    """Put the column's gains above `level` in the buffer, and return how many."""
    customers = columns.customer[columns.start[site] : columns.end[site]]
    values = columns.value[columns.start[site] : columns.end[site]]
    gain, weight = buffer
    size = uint64(0)
    for pair in range(len(values)):
        customer = uint32(customers[pair])
        net = values[pair] - price[customer]
        gain[size], weight[size] = net, counts[customer]
        size += uint64(net > level)
    return int(int64(size))


@summing
def select(buffer: GainBuffer, size: int, capacity: int, guess: float) -> tuple[float, float]:
    """The sum of the best `capacity` units in the buffer, and the last one's gain.

    That gain is 0 if everything fits. This is a weighted quickselect; it overwrites the buffer.
    """
    gain, weight = buffer
    total, room, pivot, first = 0.0, capacity, guess, True
    while size:
        above = equal = 0
        gained = 0.0
        for i in range(size):
            units = weight[i] * (gain[i] > pivot)
            above += units
            gained += units * gain[i]
            equal += weight[i] * (gain[i] == pivot)
        kept = uint64(0)
        if above > room:
            for i in range(size):
                net = gain[i]
                gain[kept], weight[kept] = net, weight[i]
                kept += uint64(net > pivot)
        elif above + equal > room or (first and above == room and pivot > 0):
            return total + gained + (room - above) * pivot, pivot
        elif pivot <= 0:
            return total + gained, 0.0
        else:
            total += gained + equal * pivot
            room -= above + equal
            for i in range(size):
                net = gain[i]
                gain[kept], weight[kept] = net, weight[i]
                kept += uint64(net < pivot)
        size, first = int64(kept), False
        # A guess is usually close, so the answer tends to lie at one end of what is left.
        a, b, c = gain[0], gain[size >> 1], gain[max(0, size - 1)]
        if above > room and 4 * room > 3 * above:
            pivot = min(a, b, c)
        elif 4 * room < size:
            pivot = max(a, b, c)
        else:
            pivot = max(min(a, b), min(max(a, b), c))
    return total, 0.0


@kernel
def bound_worths(
    subproblem: Subproblem,
    rest: Floats,
    price: Floats,
    cheapest: PriceGroups,
    sites: Indices,
    tight: bool,
    buffer: GainBuffer,
    worth: Floats,
) -> None:
    """An upper bound on the worth of each of `sites`; with `tight`, the best that is known.

    A column's missing pairs, worth at most `rest`, are taken to be with the cheapest customers.
    """
    columns, capacity, bonus, threshold, counts = subproblem
    for i, site in enumerate(sites):
        if tight:
            size = gather_gains(columns, site, counts, price, 0.0, buffer)
            for group in range(len(cheapest.price)):
                buffer.gain[size] = rest[site] - cheapest.price[group]
                buffer.weight[size] = cheapest.people[group]
                size += buffer.gain[size] > 0
            gained, threshold[site] = select(buffer, size, capacity[site], threshold[site])
        else:
            level = threshold[site]
            gained = capacity[site] * level + gain_above(columns, site, counts, price, level)
            for group in range(len(cheapest.price)):
                unseen = rest[site] - cheapest.price[group] - level
                if unseen <= 0:
                    break
                gained += cheapest.people[group] * unseen
        worth[i] = bonus[site] + gained


_PAIRS_A_CHUNK = 1_000_000
_PRICE_GROUPS = 48
_NOBODY = PriceGroups(np.empty(0), np.empty(0, np.int64))


def greatest(scores: Floats, many: int) -> Indices:
    """The places of the `many` greatest scores, in no order."""
    if many >= len(scores):
        return np.arange(len(scores), dtype=np.int32)
    return np.argpartition(-scores, many)[:many].astype(np.int32)


def _leaders(worth: Floats, forced: int, many: int) -> Indices:
    return np.concatenate(
        [np.arange(forced, dtype=np.int32), forced + greatest(worth[forced:], many)]
    )


class Pricer:
    def __init__(self, problem: Problem, control: Control) -> None:
        self.store = ColumnStore(problem, control)
        self.capacity = np.minimum(problem.capacity, problem.counts.sum())
        self.threshold = np.zeros(len(self.capacity))
        # Roughly the pairs looked at so far: a clock that is the same on every run.
        self.effort = 0
        self._problem = problem
        self._control = control
        self._lazy = bool((self.store.rest > -np.inf).any())

    @property
    def subproblem(self) -> Subproblem:
        problem = self._problem
        columns = self.store.columns
        return Subproblem(columns, self.capacity, problem.bonus, self.threshold, problem.counts)

    def buffer(self) -> GainBuffer:
        return GainBuffer.empty(len(self._problem.counts) + _PRICE_GROUPS)

    def worths(
        self,
        sites: Indices,
        price: Floats,
        exact: int,
        forced: int = 0,
        charges: Floats | None = None,
        tight: int = 0,
    ) -> Floats:
        """Upper bounds on the sites' worths: exact for the first `forced` and the `exact` best.

        The `tight` best are as close as they can be without new columns. `charges`, by site, are
        taken off.
        """
        cheapest, tight = self._cheapest(price), max(tight, exact)

        def bound(some: Indices, unseen: PriceGroups, tight: bool) -> Floats:
            worth = self._bound(some, price, unseen, tight)
            return worth if charges is None else worth - charges[some]

        if 2 * (tight + forced) >= len(sites):
            worth = bound(sites, cheapest, tight=True)
        else:
            worth = bound(sites, cheapest, tight=False)
            first = _leaders(worth, forced, tight)
            worth[first] = bound(sites[first], cheapest, tight=True)
            doubtful = worth > worth[first[forced:]].min(initial=np.inf)
            doubtful[first] = False
            worth[doubtful] = bound(sites[doubtful], cheapest, tight=True)
        if not self._lazy:
            return worth
        # An incomplete column is as good as whole while no missing pair could displace a known one.
        guessed = self.store.rest[sites] - cheapest.price[0] >= self.threshold[sites]
        batch = 32
        while True:
            top = _leaders(worth, forced, exact)
            if not guessed[top].any():
                return worth
            # The batch grows, so that the sites are not ranked anew for every few columns.
            unknown = where(guessed)
            now = np.union1d(top[guessed[top]], unknown[greatest(worth[unknown], batch)])
            if self.store.over_budget:
                self.store.forget(sites[top])
            self.store.complete(sites[now], "computing detours")
            worth[now] = bound(sites[now], _NOBODY, tight=True)
            guessed[now] = False
            batch = min(batch + batch // 2, 1024)

    def known_worths(self, sites: Indices, price: Floats, counts: Counts) -> Floats:
        """The worths from the pairs seen so far alone, with other `counts`."""
        return self._bound(sites, price, _NOBODY, True, self.subproblem._replace(counts=counts))

    def filling_price(self, site: int, elsewhere: Floats) -> float:
        """The price that would just fill the site, when customers can earn that `elsewhere`."""
        sites = np.array([site], np.int32)
        self.known_worths(sites, elsewhere, self._problem.counts)
        if self.store.rest[site] - self.threshold[site] > elsewhere.min():
            self.store.complete(sites)
            self.known_worths(sites, elsewhere, self._problem.counts)
        return float(self.threshold[site])

    def chunks(self, sites: Indices) -> list[Indices]:
        """`sites` in runs of about equal work."""
        if not len(sites):
            return []
        columns = self.store.columns
        work = np.cumsum(columns.end[sites] - columns.start[sites] + 16)
        self.effort += 2 * int(work[-1]) + 20_000
        if work[-1] <= _PAIRS_A_CHUNK:
            return [sites]
        cuts = np.searchsorted(work, np.arange(_PAIRS_A_CHUNK, work[-1], _PAIRS_A_CHUNK))
        return [chunk for chunk in np.split(sites, cuts) if len(chunk)]

    def _bound(
        self,
        sites: Indices,
        price: Floats,
        cheapest: PriceGroups,
        tight: bool,
        subproblem: Subproblem | None = None,
    ) -> Floats:
        chosen, rest = subproblem or self.subproblem, self.store.rest

        def bound(chunk: Indices) -> Floats:
            worth = np.empty(len(chunk))
            bound_worths(chosen, rest, price, cheapest, chunk, tight, self.buffer(), worth)
            return worth

        return np.concatenate([np.empty(0), *self._control.map(bound, self.chunks(sites))])

    def _cheapest(self, price: Floats) -> PriceGroups:
        if not self._lazy:
            return _NOBODY
        counts, lowest = self._problem.counts, price.min()
        enough = int(self.capacity.max())
        if (people := counts[price == lowest].sum()) >= enough:
            return PriceGroups(np.array([lowest]), np.array([people]))
        order = greatest(-price, enough)
        order = order[np.argsort(price[order])]
        firsts = np.unique(np.geomspace(1, len(order), _PRICE_GROUPS).astype(np.int64)) - 1
        people = np.add.reduceat(counts[order], firsts)
        people[-1] += counts.sum() - people.sum()
        return PriceGroups(price[order[firsts]], people)
