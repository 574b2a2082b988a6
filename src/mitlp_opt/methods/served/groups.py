"""Searching the groups that one site can serve, at given prices for the customers.

With the group's size fixed, its value is a sum over members and over pairs of members. So each
size gets a depth-first search, which leaves a branch once its upper bound is below the threshold.
"""

from typing import NamedTuple

import numpy as np

from mitlp_opt.core.arrays import Columns, Counts, Floats, Indices
from mitlp_opt.core.errors import InputError
from mitlp_opt.core.jit import inner, kernel
from mitlp_opt.demand.paper.peers import Catchment, PeerTerms, overlap, peer_effect, place_of

MOST_CUSTOMERS = 200
MOST_STEPS = 200_000_000  # a step looks at one customer
_KEPT_GROUPS = 4
_OUT_OF_STEPS, _OUT_OF_ROOM = -1, -2


class TooLarge(InputError):
    """A proof with served peers is past one of the stated limits."""

    def __init__(self, limit: str) -> None:
        super().__init__(
            f"With served peers, an optimal assignment takes at most {limit}, and this needs "
            "more. Use a method that assigns greedily, or `exact`, or peers 'passing'."
        )
        self.limit = limit

    def __reduce__(self) -> tuple[type, tuple[str]]:
        return type(self), (self.limit,)


class _SearchMemory(NamedTuple):
    link: Floats  # (m, m): what two members add by being together
    link_bound: Floats  # (m, most): half the sum of a customer's best so many links
    margin: Floats  # (most + 1, m): what each would add to the first so many members
    total: Floats  # by depth
    path: Counts  # by depth: the member being tried
    top: Floats
    steps: Counts  # one number: how many are left


class GroupSearch:
    """A group's profit is its value less its members' prices."""

    def __init__(self, terms: PeerTerms, catchment: Catchment, capacity: int) -> None:
        size = len(catchment.customer)
        self.catchment, self.most = catchment, min(capacity, size)
        self.steps = 0  # of the last search
        self._terms = terms
        self._relations = np.zeros((2, size, size))
        _fill_relations(terms, catchment, self._relations)

    def best(self, price: Floats, least: int = 0) -> tuple[list[Indices], Floats]:
        """A few good groups of at least `least` members, the best last, and their profits."""
        found = self._search(price, least, -np.inf, _KEPT_GROUPS, rising=True)
        assert found is not None
        groups, profits = found
        order = np.argsort(profits)
        return [groups[i] for i in order], profits[order]

    def above(
        self, price: Floats, threshold: float, room: int
    ) -> tuple[list[Indices], Floats] | None:
        """Every group with a profit above `threshold`, with the profits. None past `room`."""
        return self._search(price, 0, threshold, room, rising=False)

    def _search(
        self, price: Floats, least: int, threshold: float, room: int, *, rising: bool
    ) -> tuple[list[Indices], Floats] | None:
        terms, catchment, most, size = (
            self._terms,
            self.catchment,
            self.most,
            len(self.catchment.customer),
        )
        alone = terms.values(catchment.base) - price
        order = np.argsort(-alone, kind="stable")
        work = _SearchMemory(
            np.empty((size, size)),
            np.empty((size, most + 1)),
            np.empty((most + 1, size)),
            np.empty(most + 1),
            np.empty(most + 1, np.int64),
            np.empty(most + 1),
            np.array([MOST_STEPS]),
        )
        start = np.arange(room) * most
        out = Columns(start, start.copy(), np.empty(room * most, np.int32), np.empty(room))
        found = _search(
            terms, catchment, self._relations, alone, order, least, threshold, rising, work, out
        )
        self.steps = MOST_STEPS - int(work.steps[0])
        if found == _OUT_OF_STEPS:
            raise TooLarge(f"{MOST_STEPS:,} steps to search one site's groups")
        if found == _OUT_OF_ROOM:
            return None
        found = min(found, room)
        groups = [np.sort(out.customer[out.start[i] : out.end[i]]) for i in range(found)]
        return groups, out.value[:found]


def check_customers(catchment: Catchment) -> None:
    if len(catchment.customer) > MOST_CUSTOMERS:
        raise TooLarge(f"{MOST_CUSTOMERS} customers within a site's reach")


@kernel
def _fill_relations(terms: PeerTerms, catchment: Catchment, relations: Floats) -> None:
    """Friendship and overlap, counted once for each of the two who is off route."""
    size, (start, friend) = len(catchment.customer), terms.friends
    for one, customer in enumerate(catchment.customer):
        off = np.int64(catchment.off_route[one])
        for known in friend[start[customer] : start[customer + 1]]:
            other = place_of(catchment.customer, 0, size, known)
            if other >= 0:
                relations[0, one, other] = off + catchment.off_route[other]
        for other in range(size):
            relations[1, one, other] = (off + catchment.off_route[other]) * overlap(
                terms, catchment, one, other
            )


@inner
def _keep_greatest(top: Floats, many: int, number: float) -> None:
    """Insert `number` into the falling `top[:many]`, whose last entry it beats."""
    place = many - 1
    while place > 0 and top[place - 1] < number:
        top[place] = top[place - 1]
        place -= 1
    top[place] = number


@inner
def _prepare(
    terms: PeerTerms,
    catchment: Catchment,
    relations: Floats,
    alone: Floats,
    order: Counts,
    size: int,
    work: _SearchMemory,
) -> None:
    link, link_bound, margin, _, _, top, steps = work
    a_friend = terms.scale * peer_effect(terms, size, 1.0, 0.0)
    a_clash = terms.scale * peer_effect(terms, size, 0.0, 1.0)
    for i, one in enumerate(order):
        margin[0, i] = alone[one] + catchment.off_route[one] * (a_friend + a_clash)
        for place in range(size):
            top[place] = -np.inf
        for j, other in enumerate(order):
            link[i, j] = a_friend * relations[0, one, other] + a_clash * relations[1, one, other]
            if i != j and link[i, j] > top[size - 1]:
                _keep_greatest(top, size, link[i, j])
        link_bound[i, 0] = 0.0
        for place in range(size - 1):
            link_bound[i, place + 1] = link_bound[i, place] + top[place] / 2
    steps[0] -= len(order) ** 2


@inner
def _most_to_add(work: _SearchMemory, depth: int, first: int, many: int) -> float:
    """A bound on what `many` of the customers from `first` on can add."""
    top, margin = work.top, work.margin
    for place in range(many):
        top[place] = -np.inf
    for i in range(first, margin.shape[1]):
        bound = margin[depth, i] + work.link_bound[i, many - 1]
        if bound > top[many - 1]:
            _keep_greatest(top, many, bound)
    work.steps[0] -= (margin.shape[1] - first) * (2 + many // 4)
    total = 0.0
    for place in range(many):
        total += top[place]
    return total


@kernel
def _search(
    terms: PeerTerms,
    catchment: Catchment,
    relations: Floats,
    alone: Floats,
    order: Counts,
    least: int,
    threshold: float,
    rising: bool,
    work: _SearchMemory,
    out: Columns,
) -> int:
    """Returns how many groups it found.

    If `rising`, each group raises the threshold, and a new one overwrites the oldest in `out`.
    """
    link, _, margin, total, path, _, steps = work
    customers, room, found = len(order), len(out.value), 0
    if least == 0 and threshold < 0:
        if room == 0:
            return _OUT_OF_ROOM
        out.value[0], found = 0.0, 1
        threshold = 0.0 if rising else threshold
    # Full groups are usually the best, and an early good one cuts the other searches short.
    for size in range(len(path) - 1, max(least, 1) - 1, -1):
        _prepare(terms, catchment, relations, alone, order, size, work)
        depth, total[0], path[0] = 0, 0.0, -1
        while depth >= 0:
            path[depth] += 1
            member, many = path[depth], size - depth
            if steps[0] < 0:
                return _OUT_OF_STEPS
            if member + many > customers or (
                many > 1 and total[depth] + _most_to_add(work, depth, member, many) <= threshold
            ):
                depth -= 1
                continue
            profit = total[depth] + margin[depth, member]
            if many > 1:
                for other in range(member + 1, customers):
                    margin[depth + 1, other] = margin[depth, other] + link[member, other]
                depth += 1
                total[depth], path[depth] = profit, member
            elif profit > threshold:
                if found == room and not rising:
                    return _OUT_OF_ROOM
                row = found % room
                for place in range(size):
                    out.customer[out.start[row] + place] = catchment.customer[order[path[place]]]
                out.end[row], out.value[row] = out.start[row] + size, profit
                found += 1
                threshold = (
                    profit + 1e-13 if rising else threshold
                )  # so that ties are not all searched
    return found
