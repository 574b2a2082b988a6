"""One round's pairs of roots: greedily by falling score, or as a maximum-weight matching.

A pair's η is the greater of its two offers, so taking offers in that order takes pairs by falling
η and makes the taker the parent. A city has too many offers to hold, so each root keeps a list of
its best and looks again if they are all taken.

A root may also take in a root whose customers it cannot serve, if that root can serve some of its
own. Such a *one-way partner* adds nothing, so the offer is the root's own score. It shows only in
the partner's column, so these partners are listed apart and count when nothing better is left.

`OfferTable` holds every offer of a round, for the two cases that short lists cannot handle. A
matching needs all offers at once, and with served peers an offer is only a bound until its group
has been worked out.
"""

import heapq
from typing import NamedTuple

import numpy as np

from mitlp_opt.core.arrays import Counts, Floats, Indices, Mask, where
from mitlp_opt.core.control import Control, spans
from mitlp_opt.core.jit import inner, kernel
from mitlp_opt.core.memory import available_bytes
from mitlp_opt.methods.forest.offers import Offers, Roots, RoundOffers
from mitlp_opt.methods.forest.ranking import ServedRound

_MOST_OFFERS = 48_000_000
_MOST_ONE_WAYS = 16_000_000
_ROOTS_A_CHUNK = 32
_ROOTS_A_SECOND_LOOK = 8
_LOOK_AGAIN = -1
_STEPS_A_UNIT = 10**9  # scores have 9 decimals, and networkx is exact only on whole numbers
_FEW_PAIRS = 200
_FIRST_PAIRS_A_ROOT = 2


class _Lists(NamedTuple):
    """Row r of each table belongs to root r."""

    partner: Indices
    score: Floats
    size: Counts
    cutoff: Floats  # no offer left out scores more; -inf if none was
    one_way: Indices  # its one-way partners that are lower than `horizon`
    one_ways: Counts  # how many those are
    horizon: Counts  # the number of roots, if none was left out
    has_one_ways: Mask  # its one-way partners are among its offers


class _Queue(NamedTuple):
    """Each root's best offer when it last looked, and a tournament tree over the roots."""

    score: Floats  # -inf once it has none
    choice: Indices  # or _LOOK_AGAIN, and then `score` is only a bound
    winner: Indices  # match m is between 2m and 2m + 1; the roots fill the second half
    taken: Indices  # the root that it took in, or -1


def pair_roots(round_offers: RoundOffers, control: Control, stage: str) -> tuple[Indices, Indices]:
    """The roots that become parents, in rising order, and the root that each takes in."""
    roots = round_offers.roots
    count = len(roots.label)
    lists = _first_look(round_offers, control, stage)
    slots = 1 << count.bit_length()  # the last is a placeholder that loses every match
    queue = _Queue(
        np.full(slots, -np.inf),
        np.zeros(slots, np.int32),
        np.full(2 * slots, slots - 1, np.int32),
        np.full(count, -1, np.int32),
    )
    queue.winner[slots:] = np.arange(slots)
    renewed = np.arange(count, dtype=np.int32)

    def look_again(takers: Indices) -> None:
        start, partner, score = round_offers.offers(takers)
        for i, root in enumerate(takers):
            span = slice(start[i], start[i + 1])
            _list_with_one_ways(round_offers, lists, root, partner[span], score[span])

    while _take_offers(renewed, roots, lists, queue):
        # The next roots in the queue look too, so that every thread has work.
        waiting = where(roots.free & (queue.choice[:count] == _LOOK_AGAIN))
        batch = _ROOTS_A_SECOND_LOOK * control.threads
        renewed = waiting[np.argsort(-queue.score[waiting], kind="stable")[:batch]]
        chunks = [renewed[span] for span in spans(len(renewed), _ROOTS_A_SECOND_LOOK)]
        control.report(stage)
        list(control.map(look_again, chunks))
    takers = where(queue.taken >= 0)
    return takers, queue.taken[takers]


def _first_look(round_offers: RoundOffers, control: Control, stage: str) -> _Lists:
    count = len(round_offers.roots.label)
    offers = max(1, min(count, min(_MOST_OFFERS, available_bytes() // 48) // count))
    one_ways = max(1, min(count, _MOST_ONE_WAYS // count))
    lists = _Lists(
        np.empty((count, offers), np.int32),
        np.empty((count, offers)),
        np.zeros(count, np.int64),
        np.full(count, -np.inf),
        np.empty((count, one_ways), np.int32),
        np.zeros(count, np.int64),
        np.full(count, count, np.int64),
        np.zeros(count, np.bool_),
    )

    def look(takers: Indices) -> Offers:
        start, partner, score = found = round_offers.offers(takers)
        for i, root in enumerate(takers):
            span = slice(start[i], start[i + 1])
            _list(lists, root, partner[span], score[span], -np.inf)
        return found

    everyone = np.argsort(round_offers.map_order).astype(np.int32)
    chunks = [everyone[span] for span in spans(count, _ROOTS_A_CHUNK)]
    for takers, found in zip(chunks, control.map(look, chunks, stage), strict=True):
        _note_one_ways(takers, found, round_offers.roots.score, lists)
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


def _list_with_one_ways(
    round_offers: RoundOffers, lists: _Lists, root: int, partner: Indices, score: Floats
) -> None:
    own = round_offers.roots.score[root]
    one_ways, horizon = lists.one_way[root, : lists.one_ways[root]], lists.horizon[root]
    one_ways = one_ways[round_offers.roots.free[one_ways]]
    if len(one_ways):
        one_ways = one_ways[~np.isin(one_ways, partner)]
    roots = len(lists.horizon)
    if horizon < roots and len(one_ways) == 0 and not (score > own).any():
        one_ways = round_offers.next_one_way(root, horizon, partner)
        horizon = one_ways[0] + 1 if len(one_ways) else roots
    partner, score = np.append(partner, one_ways), np.append(score, np.full(len(one_ways), own))
    if horizon == roots:
        _list(lists, root, partner, score, -np.inf)
    else:
        sure = (score > own) | ((score == own) & (partner < horizon))
        _list(lists, root, partner[sure], score[sure], own)
    lists.has_one_ways[root] = True


@kernel
def _note_one_ways(takers: Indices, found: Offers, own: Floats, lists: _Lists) -> None:
    one_way, one_ways, horizon = lists.one_way, lists.one_ways, lists.horizon
    for i in range(len(takers)):
        for offer in range(found.start[i], found.start[i + 1]):
            root = found.partner[offer]
            if found.score[offer] > own[root]:
                continue  # this offer comes up first, and settles the pair
            while takers[i] < horizon[root] and one_ways[root] == one_way.shape[1]:
                horizon[root] //= 2
                one_ways[root] = 0
                for place in range(one_way.shape[1]):
                    if one_way[root, place] < horizon[root]:
                        one_way[root, one_ways[root]] = one_way[root, place]
                        one_ways[root] += 1
            if takers[i] < horizon[root]:
                one_way[root, one_ways[root]] = takers[i]
                one_ways[root] += 1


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
    if best <= roots.score[root] and not lists.has_one_ways[root]:
        may_have_one_way = lists.horizon[root] < len(free)
        for i in range(lists.one_ways[root]):
            may_have_one_way |= free[lists.one_way[root, i]]
        if may_have_one_way:
            best, choice = roots.score[root], _LOOK_AGAIN
    return best, choice


class OfferTable:
    """`score[taker, partner]` is -inf if the two may not merge, or once either is paired.

    With served `groups`, the round's offers are upper bounds, each replaced when it matters.
    """

    def __init__(
        self, round_offers: RoundOffers, groups: ServedRound | None, control: Control, stage: str
    ) -> None:
        count = len(round_offers.roots.label)
        self._groups, self._control, self._stage = groups, control, stage
        self._taken = np.full(count, -1, np.int32)
        self.score = np.full((count, count), -np.inf)
        everyone = np.argsort(round_offers.map_order).astype(np.int32)
        chunks = [everyone[span] for span in spans(count, _ROOTS_A_CHUNK)]
        for takers, found in zip(
            chunks, control.map(round_offers.offers, chunks, stage), strict=True
        ):
            self.score[np.repeat(takers, np.diff(found.start)), found.partner] = found.score
        serves = self.score > -np.inf
        # A root gains nothing from a partner whose customers it cannot serve.
        is_one_way, alone = serves.T & ~serves, round_offers.roots.score.copy()
        if groups is not None:
            for root in np.flatnonzero(is_one_way.any(axis=1)).tolist():
                control.check()
                alone[root] = groups.offer(root)
        np.copyto(self.score, alone[:, None], where=is_one_way)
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


def pair_by_matching(table: OfferTable, unit: float) -> None:
    """Pair roots for the greatest sum of η. Pairs of η ≤ 0 add nothing, and are left unpaired."""
    eta = np.zeros_like(table.score)
    for low, high in np.argwhere(np.triu(np.maximum(table.score, table.score.T) > 0)).tolist():
        eta[low, high] = max(0.0, table.eta(low, high) / unit)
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
    import networkx as nx  # type: ignore[import-untyped]  # slow to import

    count = len(weight)
    # Below its weight, an edge has one digit for each root, which makes the best matching unique.
    digit = count.bit_length()
    graph = nx.Graph()
    for low, high in np.argwhere(usable).tolist():
        steps = round(float(weight[low, high]) * _STEPS_A_UNIT)
        preference = (count - high) << (digit * (count - 1 - low))
        graph.add_edge(low, high, weight=(steps << (digit * count)) + preference)
    return sorted((min(pair), max(pair)) for pair in nx.max_weight_matching(graph))
