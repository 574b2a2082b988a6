"""A round with every offer in one table, for forests that are small enough to hold them.

It serves where `pairing` cannot: a matching needs all offers at once, and with served peers an
offer is only a bound until its group has been worked out.
"""

import heapq

import numpy as np

from mitlp_opt.arrays import Indices, where
from mitlp_opt.forest.offers import Market
from mitlp_opt.forest.served import ServedRound
from mitlp_opt.runtime.control import Control, spans

_ROOTS_A_CHUNK = 32


class OfferTable:
    """`score[taker, partner]` is -inf if the two may not merge, or once either is paired.

    With served `groups`, the market's offers are upper bounds, each replaced when it matters.
    """

    def __init__(
        self, market: Market, groups: ServedRound | None, control: Control, stage: str
    ) -> None:
        count = len(market.roots.label)
        self._groups, self._control, self._stage = groups, control, stage
        self._taken = np.full(count, -1, np.int32)
        self.score = np.full((count, count), -np.inf)
        everyone = np.argsort(market.map_order).astype(np.int32)
        chunks = [everyone[span] for span in spans(count, _ROOTS_A_CHUNK)]
        for takers, found in zip(chunks, control.map(market.offers, chunks, stage), strict=True):
            self.score[np.repeat(takers, np.diff(found.start)), found.partner] = found.score
        serves = self.score > -np.inf
        # A root gains nothing from a partner whose customers it cannot serve.
        in_vain, alone = serves.T & ~serves, market.roots.score.copy()
        if groups is not None:
            for root in np.flatnonzero(in_vain.any(axis=1)).tolist():
                control.check()
                alone[root] = groups.offer(root)
        np.copyto(self.score, alone[:, None], where=in_vain)
        self._is_bound = serves

    def eta(self, low: int, high: int) -> float:
        """The greater of the two roots' true offers to each other."""
        while self._settle(*(best := self._better_way(low, high))):
            pass
        return float(self.score[best])

    def pair(self, low: int, high: int) -> None:
        """Merge two roots whose `eta` has been asked for."""
        self._take(*self._better_way(low, high))

    def pair_by_falling_eta(self) -> None:
        """Pair the free roots: by falling offer, then rising taker, then rising partner."""
        queue: list[tuple[float, int, int]] = []

        def enter(taker: int) -> None:
            partner = int(self.score[taker].argmax())
            if (score := float(self.score[taker, partner])) > -np.inf:
                heapq.heappush(queue, (-score, taker, partner))

        for root in range(len(self.score)):
            enter(root)
        while queue:
            _, taker, partner = heapq.heappop(queue)
            if self.score[taker, partner] == -np.inf or self._settle(taker, partner):
                enter(taker)
            else:
                self._take(taker, partner)

    def pairs(self) -> tuple[Indices, Indices]:
        """The roots that become parents, in rising order, and the root that each takes in."""
        takers = where(self._taken >= 0)
        return takers, self._taken[takers]

    def _better_way(self, low: int, high: int) -> tuple[int, int]:
        return (high, low) if self.score[high, low] > self.score[low, high] else (low, high)

    def _settle(self, taker: int, partner: int) -> bool:
        """Replace a bound by the true offer, and tell whether it was one."""
        if self._groups is None or not self._is_bound[taker, partner]:
            return False
        self._control.check()
        self.score[taker, partner] = self._groups.offer(taker, partner)
        self._is_bound[taker, partner] = False
        return True

    def _take(self, taker: int, partner: int) -> None:
        self._control.report(self._stage)
        self._taken[taker] = partner
        for root in taker, partner:
            self.score[root] = self.score[:, root] = -np.inf
