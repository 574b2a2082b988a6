"""The worth of every site at given prices, with as few whole columns as that allows."""

import numpy as np

from mitlp_opt.arrays import Counts, Floats, Indices, where
from mitlp_opt.model.problem import Problem
from mitlp_opt.model.store import ColumnStore
from mitlp_opt.runtime.control import Control
from mitlp_opt.solvers.exact.knapsack import Basket, Cheapest, Market, bound_worths

_PAIRS_A_CHUNK = 1_000_000
_PRICE_GROUPS = 48
_NOBODY = Cheapest(np.empty(0), np.empty(0, np.int64))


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
    def market(self) -> Market:
        problem = self._problem
        columns = self.store.columns
        return Market(columns, self.capacity, problem.bonus, self.threshold, problem.counts)

    def basket(self) -> Basket:
        return Basket.empty(len(self._problem.counts) + _PRICE_GROUPS)

    def worths(
        self,
        sites: Indices,
        price: Floats,
        exact: int,
        forced: int = 0,
        charges: Floats | None = None,
    ) -> Floats:
        """Upper bounds on the sites' worths: exact for the first `forced` and the `exact` best.

        `charges`, by site, are taken off.
        """
        cheapest = self._cheapest(price)

        def bound(some: Indices, unseen: Cheapest, tight: bool) -> Floats:
            worth = self._bound(some, price, unseen, tight)
            return worth if charges is None else worth - charges[some]

        if 2 * (exact + forced) >= len(sites):
            worth = bound(sites, cheapest, tight=True)
        else:
            worth = bound(sites, cheapest, tight=False)
            first = _leaders(worth, forced, exact)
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
        return self._bound(sites, price, _NOBODY, True, self.market._replace(counts=counts))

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
        cheapest: Cheapest,
        tight: bool,
        market: Market | None = None,
    ) -> Floats:
        sellers, rest = market or self.market, self.store.rest

        def bound(chunk: Indices) -> Floats:
            worth = np.empty(len(chunk))
            bound_worths(sellers, rest, price, cheapest, chunk, tight, self.basket(), worth)
            return worth

        return np.concatenate([np.empty(0), *self._control.map(bound, self.chunks(sites))])

    def _cheapest(self, price: Floats) -> Cheapest:
        if not self._lazy:
            return _NOBODY
        counts, lowest = self._problem.counts, price.min()
        enough = int(self.capacity.max())
        if (people := counts[price == lowest].sum()) >= enough:
            return Cheapest(np.array([lowest]), np.array([people]))
        order = greatest(-price, enough)
        order = order[np.argsort(price[order])]
        firsts = np.unique(np.geomspace(1, len(order), _PRICE_GROUPS).astype(np.int64)) - 1
        people = np.add.reduceat(counts[order], firsts)
        people[-1] += counts.sum() - people.sum()
        return Cheapest(price[order[firsts]], people)
