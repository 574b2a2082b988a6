"""One round's pairs of roots: greedily by falling score, or as a maximum-weight matching.

A pair's η is the greater of its two offers, so taking offers in that order takes pairs by falling
η and makes the taker the parent. A city has too many offers even to work out. So a root waits in
line with a bound, and *looks* for its best offers only when its turn is near. By then most roots
that it would have preferred are taken, and need not be valued. It keeps a list of what it finds,
and looks again if those are all taken too.

A root may also take in a root whose customers it cannot serve, if that root can serve some of its
own. Such a *one-way partner* adds nothing, so the offer is the root's own score. It is sought only
for a root that comes first in line with nothing better.

`OfferTable` holds every offer of a round, for the two cases that short lists cannot handle. A
matching needs all offers at once, and with served peers an offer is only a bound until its group
has been worked out.
"""

import heapq
from collections.abc import Callable
from functools import cache, partial
from typing import NamedTuple, TypeVar

import numpy as np

from mitlp_opt.core.arrays import Counts, Floats, Indices, Mask, where
from mitlp_opt.core.control import Control, spans
from mitlp_opt.core.jit import inner, kernel
from mitlp_opt.methods.forest.bounds import OfferBounds
from mitlp_opt.methods.forest.offers import Offers, Roots, RoundOffers
from mitlp_opt.methods.forest.ranking import ServedRound

_MOST_OFFERS = 8_000_000
_SHORTLISTS = (128, 768)  # the customers valued at each try; for more, a whole column is as quick
_SHARE_IN_LINE, _FEWEST_IN_LINE = 1 / 32, 128  # the roots whose turn is near
_LOOKS_A_CHUNK = 256
_ROOTS_A_CHUNK = 32
_LOOK_AGAIN = -1
_STEPS_A_UNIT = 10**9  # scores have 9 decimals, and networkx is exact only on whole numbers
_FEW_PAIRS = 200
_FIRST_PAIRS_A_ROOT = 2

Found = TypeVar("Found")


class _Lists(NamedTuple):
    """Row r of each table belongs to root r."""

    partner: Indices
    score: Floats
    size: Counts
    cutoff: Floats  # no offer left out scores more; -inf if none was


class _Queue(NamedTuple):
    """Each root's best offer when it last looked, and a tournament tree over the roots."""

    score: Floats  # -inf once it has none
    choice: Indices  # or _LOOK_AGAIN, and then `score` is only a bound
    winner: Indices  # match m is between 2m and 2m + 1; the roots fill the second half
    taken: Indices  # the root that it took in, or -1


def pair_roots(round_offers: RoundOffers, control: Control, stage: str) -> tuple[Indices, Indices]:
    """The roots that become parents, in rising order, and the root that each takes in."""
    roots, search = round_offers.roots, _OfferSearch(round_offers, control, stage)
    count = len(roots.label)
    slots = 1 << count.bit_length()  # the last is a placeholder that loses every match
    queue = _Queue(
        np.full(slots, -np.inf),
        np.zeros(slots, np.int32),
        np.full(2 * slots, slots - 1, np.int32),
        np.full(count, -1, np.int32),
    )
    queue.winner[slots:] = np.arange(slots)
    renewed = np.arange(count, dtype=np.int32)
    if roots.free_with_room.any():
        search.look(renewed, np.inf)
    while _take_offers(renewed, roots, search.lists, queue) and roots.free_with_room.any():
        control.check()
        if queue.score[first := queue.winner[1]] <= roots.score[first]:
            renewed = np.array([first], np.int32)
            search.look_without_gain(first)
            continue
        control.report(stage, 1 - np.count_nonzero(roots.free) / count)
        renewed, threshold = _next_to_look(roots, queue)
        search.look(renewed, threshold)
    takers = where(queue.taken >= 0)
    return takers, queue.taken[takers]


def _next_to_look(roots: Roots, queue: _Queue) -> tuple[Indices, float]:
    """The roots near the head of the queue that must look again, and the score where it ends.

    They look together, so that every thread has work.
    """
    count = len(roots.label)
    queued = where(roots.free[:count] & (queue.score[:count] > roots.score))
    score = queue.score[queued]
    size = min(len(queued), max(_FEWEST_IN_LINE, int(_SHARE_IN_LINE * len(queued))))
    threshold = float(np.partition(score, -size)[-size])
    head = np.append(queued[score > threshold], queued[score == threshold])[:size]
    return head[queue.choice[head] == _LOOK_AGAIN], threshold


class _OfferSearch:
    """Keeps a list of each root's best offers to free roots."""

    def __init__(self, round_offers: RoundOffers, control: Control, stage: str) -> None:
        self._round, self._roots, self._control = round_offers, round_offers.roots, control
        self._bounds = cache(partial(OfferBounds, round_offers, control, stage))  # if any is needed
        count = len(self._roots.label)
        width = max(1, min(count, _MOST_OFFERS // count))
        self.lists = _Lists(
            np.empty((count, width), np.int32),
            np.empty((count, width)),
            np.zeros(count, np.int64),
            np.full(count, np.inf),
        )

    def look(self, takers: Indices, threshold: float) -> None:
        """Give each of `takers`, whose lists are empty, an offer or a cutoff below `threshold`.

        Only offers above a root's own score are listed, so no cutoff falls below that.
        """
        takers = takers[np.argsort(self._round.map_order[takers])]
        is_whole = self._round.columns.are_quickest_whole(self._roots.label[takers])
        whole = takers[is_whole]
        if not is_whole.all():
            look = partial(self._look_in_part, self._bounds(), threshold)
            whole = np.concatenate([whole, *self._map(look, takers[~is_whole], _LOOKS_A_CHUNK)])
        self._map(self._look_in_whole, whole, _ROOTS_A_CHUNK)

    def look_without_gain(self, root: int) -> None:
        """List the offers of the root that is first in line, none of which beats its own score."""
        takers, own, part = np.array([root], np.int32), self._roots.score[root], None
        site, columns = self._roots.label[takers], self._round.columns
        if not columns.are_quickest_whole(site)[0]:
            start, customers, cutoff = self._bounds().shortlists(takers, -np.inf, _SHORTLISTS[-1])
            if cutoff[0] == own:  # no partner was left out
                part = columns.among(site, start, customers)
        found = self._round.offers(takers, part)
        end = found.partner[found.score == own].min(initial=len(self._roots.label))
        if (one_way := self._lowest_one_way(root, end, found.partner)) < end:
            # Being first in line, it will take this one at once.
            found = Offers(np.array([0, 1]), np.array([one_way], np.int32), np.array([own]))
        self.lists.cutoff[root] = -np.inf
        self._list(takers, found)

    def _map(self, look: Callable[[Indices], Found], takers: Indices, most: int) -> list[Found]:
        size = min(most, len(takers) // self._control.threads + 1)
        return list(self._control.map(look, [takers[span] for span in spans(len(takers), size)]))

    def _look_in_part(self, bounds: OfferBounds, threshold: float, takers: Indices) -> Indices:
        """Returns the takers for which no shortlist was long enough."""
        lists, roots = self.lists, self._roots
        for most in _SHORTLISTS:
            start, customers, cutoff = bounds.shortlists(takers, threshold, most)
            lists.cutoff[takers], has_list = cutoff, np.diff(start) > 0
            if has_list.any():
                listed, start = takers[has_list], start[np.append(has_list, True)]
                columns = self._round.columns.among(roots.label[listed], start, customers)
                self._list(listed, self._round.offers(listed, columns))
            may_gain = (cutoff >= threshold) & (cutoff > roots.score[takers])
            takers = takers[may_gain & (lists.size[takers] == 0)]
            if not len(takers):
                break
        return takers

    def _look_in_whole(self, takers: Indices) -> None:
        self.lists.cutoff[takers] = self._roots.score[takers]
        self._list(takers, self._round.offers(takers))

    def _list(self, takers: Indices, found: Offers) -> None:
        """Keep as many of each taker's offers above its cutoff as fit."""
        lists, width = self.lists, self.lists.partner.shape[1]
        _list_first_offers(takers, found, lists)
        for i in np.flatnonzero(lists.size[takers] > width).tolist():
            root, span = takers[i], slice(found.start[i], found.start[i + 1])
            partner, score = found.partner[span], found.score[span]
            lists.size[root], lists.cutoff[root] = width, np.partition(score, -width)[-width]
            kept = np.flatnonzero(score >= lists.cutoff[root])
            kept = kept[np.lexsort((partner[kept], -score[kept]))[:width]]
            lists.partner[root], lists.score[root] = partner[kept], score[kept]

    def _lowest_one_way(self, root: int, end: int, two_way: Indices) -> int:
        """The root's lowest free one-way partner, or `end` if there is none below that."""
        unseen = self._roots.free[:end].copy()
        unseen[two_way[two_way < end]] = unseen[root : root + 1] = False
        if not unseen.any():
            return end
        start, rows = self._round.rows_of(np.array([root], np.int32))
        customers, other = self._round.held.customer[rows], -1
        while (other := self._bounds().next_near(root, other + 1, unseen)) < end:
            values = self._round.columns.values(self._roots.label[[other]], start, customers)
            if not np.isnan(values).all():
                break
        return other


@kernel
def _list_first_offers(takers: Indices, found: Offers, lists: _Lists) -> None:
    """List the offers above each taker's cutoff. Its `size` also counts those that do not fit."""
    for i, root in enumerate(takers):
        size = 0
        for offer in range(found.start[i], found.start[i + 1]):
            if found.score[offer] > lists.cutoff[root]:
                if size < lists.partner.shape[1]:
                    lists.partner[root, size] = found.partner[offer]
                    lists.score[root, size] = found.score[offer]
                size += 1
        lists.size[root] = size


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
                roots.free_with_room[root] = roots.free_with_room[partner] = False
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
