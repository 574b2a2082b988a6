"""One round's pairs of roots: greedily by falling score, or as a maximum-weight matching.

A pair's η is the greater of its two offers, so taking offers in that order takes pairs by falling
η and makes the taker the parent. A city has too many offers to hold, so each root keeps a list of
its best and looks again if they are all taken.

A root may also take one whose customers it cannot serve, if that one can serve some of its own.
Such a *suitor* adds nothing, and the offer is the root's own score. It shows in the suitor's column
only, so suitors are listed apart, and count once the root has nothing better.

It serves where `pairing` cannot: a matching needs all offers at once, and with served peers an
offer is only a bound until its group has been worked out.
"""

import heapq
from typing import NamedTuple

import networkx as nx  # type: ignore[import-untyped]
import numpy as np

from mitlp_opt.core.arrays import Counts, Floats, Indices, Mask, where
from mitlp_opt.core.control import Control, spans
from mitlp_opt.core.jit import inner, kernel
from mitlp_opt.core.memory import available_bytes
from mitlp_opt.methods.forest.offers import Market, Offers, Roots
from mitlp_opt.methods.forest.ranking import ServedRound

_MOST_OFFERS = 48_000_000
_MOST_SUITORS = 16_000_000
_ROOTS_A_CHUNK = 32
_ROOTS_A_SECOND_LOOK = 8
_LOOK_AGAIN = -1


class _Lists(NamedTuple):
    """Row r of each table belongs to root r."""

    partner: Indices
    score: Floats
    size: Counts
    cutoff: Floats  # no offer left out scores more; -inf if none was
    suitor: Indices  # all its suitors that are lower than `horizon`
    suitors: Counts  # how many those are
    horizon: Counts  # the number of roots, if none was left out
    has_suitors: Mask  # its suitors are among its offers


class _Queue(NamedTuple):
    """Each root's best offer when it last looked, and a knock-out tournament among the roots."""

    score: Floats  # -inf once it has none
    choice: Indices  # or _LOOK_AGAIN, and then `score` is only a bound
    winner: Indices  # match m is between 2m and 2m + 1; the roots fill the second half
    taken: Indices  # the root that it took in, or -1


def pair_roots(market: Market, control: Control, stage: str) -> tuple[Indices, Indices]:
    """The roots that become parents, in rising order, and the root that each takes in."""
    roots = market.roots
    count = len(roots.label)
    lists = _first_look(market, control, stage)
    entrants = 1 << count.bit_length()  # the last is no root, and stands in until they enter
    queue = _Queue(
        np.full(entrants, -np.inf),
        np.zeros(entrants, np.int32),
        np.full(2 * entrants, entrants - 1, np.int32),
        np.full(count, -1, np.int32),
    )
    queue.winner[entrants:] = np.arange(entrants)
    renewed = np.arange(count, dtype=np.int32)

    def look_again(takers: Indices) -> None:
        start, partner, score = market.offers(takers)
        for i, root in enumerate(takers):
            span = slice(start[i], start[i + 1])
            _list_with_suitors(market, lists, root, partner[span], score[span])

    while _take_offers(renewed, roots, lists, queue):
        # Those next in line look too, which gives the threads something to share.
        waiting = where(roots.free & (queue.choice[:count] == _LOOK_AGAIN))
        batch = _ROOTS_A_SECOND_LOOK * control.threads
        renewed = waiting[np.argsort(-queue.score[waiting], kind="stable")[:batch]]
        chunks = [renewed[span] for span in spans(len(renewed), _ROOTS_A_SECOND_LOOK)]
        control.report(stage)
        list(control.map(look_again, chunks))
    takers = where(queue.taken >= 0)
    return takers, queue.taken[takers]


def _first_look(market: Market, control: Control, stage: str) -> _Lists:
    count = len(market.roots.label)
    offers = max(1, min(count, min(_MOST_OFFERS, available_bytes() // 48) // count))
    suitors = max(1, min(count, _MOST_SUITORS // count))
    lists = _Lists(
        np.empty((count, offers), np.int32),
        np.empty((count, offers)),
        np.zeros(count, np.int64),
        np.full(count, -np.inf),
        np.empty((count, suitors), np.int32),
        np.zeros(count, np.int64),
        np.full(count, count, np.int64),
        np.zeros(count, np.bool_),
    )

    def look(takers: Indices) -> Offers:
        start, partner, score = found = market.offers(takers)
        for i, root in enumerate(takers):
            span = slice(start[i], start[i + 1])
            _list(lists, root, partner[span], score[span], -np.inf)
        return found

    everyone = np.argsort(market.map_order).astype(np.int32)
    chunks = [everyone[span] for span in spans(count, _ROOTS_A_CHUNK)]
    for takers, found in zip(chunks, control.map(look, chunks, stage), strict=True):
        _note_suitors(takers, found, market.roots.score, lists)
    return lists


def _list(lists: _Lists, root: int, partner: Indices, score: Floats, cutoff: float) -> None:
    """Keep as many of the root's best offers as fit."""
    width = lists.partner.shape[1]
    if len(partner) > width:
        cutoff = np.partition(score, -width)[-width]
        kept = np.flatnonzero(score >= cutoff)
        if len(kept) > width:
            kept = kept[np.lexsort((partner[kept], -score[kept]))[:width]]
        partner, score = partner[kept], score[kept]
    lists.partner[root, : len(partner)] = partner
    lists.score[root, : len(partner)] = score
    lists.size[root], lists.cutoff[root] = len(partner), cutoff


def _list_with_suitors(
    market: Market, lists: _Lists, root: int, partner: Indices, score: Floats
) -> None:
    own = market.roots.score[root]
    suitors, horizon = lists.suitor[root, : lists.suitors[root]], lists.horizon[root]
    suitors = suitors[market.roots.free[suitors]]
    if len(suitors):
        suitors = suitors[~np.isin(suitors, partner)]
    roots = len(lists.horizon)
    if horizon < roots and len(suitors) == 0 and not (score > own).any():
        suitors = market.next_suitor(root, horizon, partner)
        horizon = suitors[0] + 1 if len(suitors) else roots
    partner, score = np.append(partner, suitors), np.append(score, np.full(len(suitors), own))
    if horizon == roots:
        _list(lists, root, partner, score, -np.inf)
    else:
        sure = (score > own) | ((score == own) & (partner < horizon))
        _list(lists, root, partner[sure], score[sure], own)
    lists.has_suitors[root] = True


@kernel
def _note_suitors(takers: Indices, found: Offers, own: Floats, lists: _Lists) -> None:
    suitor, suitors, horizon = lists.suitor, lists.suitors, lists.horizon
    for i in range(len(takers)):
        for offer in range(found.start[i], found.start[i + 1]):
            root = found.partner[offer]
            if found.score[offer] > own[root]:
                continue  # this offer comes up first, and settles the pair
            while takers[i] < horizon[root] and suitors[root] == suitor.shape[1]:
                horizon[root] //= 2
                suitors[root] = 0
                for place in range(suitor.shape[1]):
                    if suitor[root, place] < horizon[root]:
                        suitor[root, suitors[root]] = suitor[root, place]
                        suitors[root] += 1
            if takers[i] < horizon[root]:
                suitor[root, suitors[root]] = takers[i]
                suitors[root] += 1


@kernel
def _take_offers(renewed: Indices, roots: Roots, lists: _Lists, queue: _Queue) -> bool:
    """Pair roots until none is left (False) or the next in line must look again (True)."""
    free, winner = roots.free, queue.winner
    entered = 0
    while True:
        if entered < len(renewed):
            root = renewed[entered]
            entered += 1
        else:
            root = winner[1]
            if queue.score[root] == -np.inf:
                return False
            partner = queue.choice[root]
            if free[root] and partner == _LOOK_AGAIN:
                return True
            if free[root] and free[partner]:
                free[root] = free[partner] = False
                queue.taken[root] = partner
        if free[root]:
            queue.score[root], queue.choice[root] = _best_offer(root, roots, lists)
        else:
            queue.score[root] = -np.inf
        match = (len(queue.score) + root) // 2
        while match > 0:
            lower, higher = winner[2 * match], winner[2 * match + 1]
            winner[match] = higher if queue.score[higher] > queue.score[lower] else lower
            match //= 2


@inner
def _best_offer(root: int, roots: Roots, lists: _Lists) -> tuple[float, int]:
    """Also drops the offers to roots that are taken."""
    free, partners, scores = roots.free, lists.partner, lists.score
    best, choice, size = -np.inf, 0, 0
    for i in range(lists.size[root]):
        partner, score = partners[root, i], scores[root, i]
        if free[partner]:
            partners[root, size], scores[root, size] = partner, score
            size += 1
            if score > best or (score == best and partner < choice):
                best, choice = score, partner
    lists.size[root] = size
    if size == 0 and lists.cutoff[root] > -np.inf:
        best, choice = lists.cutoff[root], _LOOK_AGAIN
    if best <= roots.score[root] and not lists.has_suitors[root]:
        may_have_suitor = lists.horizon[root] < len(free)
        for i in range(lists.suitors[root]):
            may_have_suitor |= free[lists.suitor[root, i]]
        if may_have_suitor:
            best, choice = roots.score[root], _LOOK_AGAIN
    return best, choice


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


_STEPS_A_UNIT = 10**9  # scores have 9 decimals, and networkx is exact only on whole numbers
_FEW_PAIRS = 200
_FIRST_PAIRS_A_ROOT = 2


def pair_by_matching(table: OfferTable) -> None:
    """Pair roots for the greatest sum of η. Pairs of η ≤ 0 add nothing, and are left unpaired."""
    eta = np.zeros_like(table.score)
    for low, high in np.argwhere(np.triu(np.maximum(table.score, table.score.T) > 0)).tolist():
        eta[low, high] = max(0.0, table.eta(low, high))
    for low, high in best_matching(eta):
        table.pair(low, high)


def best_matching(weight: Floats) -> list[tuple[int, int]]:
    """`weight[low, high]` is positive for a pair that may be matched, and otherwise 0.

    Among equal sums, the lowest root gets the lowest partner it can, then the next root, and so on.
    """
    possible = weight > 0
    if np.count_nonzero(possible) <= _FEW_PAIRS:
        return _match(weight, possible)
    # networkx is slow on a dense graph. A matching falls short of the bound by at least the slack
    # of each of its pairs, so a good first one rules most pairs out.
    bound, slack = _relax(weight)
    slacks = np.sort(slack[possible])
    tried = slacks[: _FIRST_PAIRS_A_ROOT * len(weight)][-1]
    while True:
        pairs = _match(weight, possible & (slack <= tried))
        shortfall = bound - sum(weight[pair] for pair in pairs) + 1e-9 * (len(weight) + bound)
        done, needed = np.searchsorted(slacks, [tried, shortfall], side="right")
        if needed <= done:
            return pairs
        tried = slacks[min(needed, 4 * done) - 1]


def _relax(weight: Floats) -> tuple[float, Floats]:
    """A bound on any matching, and each pair's slack, from the prices of an assignment problem."""
    from scipy.optimize import linear_sum_assignment

    count = len(weight)
    # With an even number of roots, those left unmatched can pair up at no weight.
    both_ways = np.pad(weight + weight.T, (0, count % 2))
    np.fill_diagonal(both_ways, -np.inf)
    rows, partner = linear_sum_assignment(both_ways, maximize=True)
    price = np.zeros(len(rows))
    for _ in rows:
        profit = both_ways[rows, partner] - price[partner]
        before, price = price, (both_ways - profit[:, None]).max(axis=0)
        if (price - before).max() < 1e-12:
            break
    # Whatever the prices, two roots' shares now cover the weight of their pair.
    share = (price + (both_ways - price).max(axis=1)) / 2
    return float(share.sum()), share[:count, None] + share[:count] - weight


def _match(weight: Floats, usable: Mask) -> list[tuple[int, int]]:
    count = len(weight)
    # Below its weight, an edge has one digit for each root, which makes the best matching unique.
    digit = count.bit_length()
    graph = nx.Graph()
    for low, high in np.argwhere(usable).tolist():
        steps = round(float(weight[low, high]) * _STEPS_A_UNIT)
        preference = (count - high) << (digit * (count - 1 - low))
        graph.add_edge(low, high, weight=(steps << (digit * count)) + preference)
    return sorted((min(pair), max(pair)) for pair in nx.max_weight_matching(graph))
