"""The Lagrangian bound with bays, and the descent that lowers it.

With prices on the customers and on the limits, any number of sites may serve a customer, and each
site is worth its best schedule less what it uses of the limits. The prices plus the greatest worths
are at least the optimum.

The prices follow a subgradient with momentum. Sites near the k-th best count in part, since they
would otherwise flip in and out and drown the direction in noise. Those steps are rough. A bound is
only ever read from pricing all the sites of a node, at the mean prices of a round.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from mitlp_opt.core.arrays import Counts, Floats, Indices, where
from mitlp_opt.core.control import Control
from mitlp_opt.methods.bays.limits import Limits
from mitlp_opt.methods.bays.pricing import Pricer
from mitlp_opt.methods.bays.schedule import Terms
from mitlp_opt.methods.bays.screening import Screen
from mitlp_opt.problem.problem import Problem

_MOMENTUM = 0.8
# After a round a price's step grows if the price moved mostly one way, and shrinks otherwise.
_ONE_WAY, _GROWTH, _SHRINKING = 0.8, 1.3, 0.6
_SOFTNESS = 0.15  # of a step times a site's load: the sites this near to the k-th count in part
_FIRST_LOAD, _MOST_LOADED_AT_ONCE = 32, 2000
_BY_SITE = ("sites", "worth", "share", "more_bays")


@dataclass
class Node:
    """The plans that open the first `forced` of `sites`, and none but `sites`.

    `share` and `more_bays` are means over the last steps, and so near a solution of the linear
    relaxation.
    """

    sites: Indices
    forced: int
    price: Floats  # of the customers, and then of the limits
    worth: Floats  # at `price`, net of the limits: at least the truth, and exact for the leaders
    share: Floats
    more_bays: Floats  # beyond the least, times the share
    value: float = math.inf  # the bound at `price`; infinite until the node has been priced
    bound: float = math.inf
    bays: Counts | None = None  # if they are fixed too, which only a heuristic does

    @classmethod
    def of(cls, forced: Indices, free: Indices, price: Floats) -> "Node":
        sites = np.append(forced, free)
        worth, share, more_bays = np.zeros((3, len(sites)))
        return cls(sites, len(forced), price, worth, share, more_bays)

    @property
    def is_decided(self) -> bool:
        return self.forced == len(self.sites)

    @property
    def free(self) -> Indices:
        """The places of the undecided sites."""
        return np.arange(self.forced, len(self.sites), dtype=np.int32)

    @property
    def nbytes(self) -> int:
        return self.price.nbytes + sum(int(getattr(self, name).nbytes) for name in _BY_SITE)

    def child(self, forced: Indices, free: Indices) -> "Node":
        """By places in `sites`. It keeps the prices, and must be priced anew."""
        places = np.concatenate([np.arange(self.forced), forced, free])
        by_site = {name: getattr(self, name)[places] for name in _BY_SITE}
        return replace(self, **by_site, forced=self.forced + len(forced), value=math.inf)


class Relaxation:
    def __init__(self, problem: Problem, pricer: Pricer, limits: Limits, control: Control) -> None:
        self.floor = 0.0  # of a customer's price; below 0 if everyone must be served
        self.round_seconds = 0.0  # that the last round of the descent took
        self.screen: Screen | None = None  # for the sites that are not loaded
        self._problem, self._pricer, self._limits, self._control = problem, pricer, limits, control

    def fixed_terms(self, sites: Indices, bays: Counts) -> Terms:
        fixed = self._limits.least.copy()
        fixed[sites] = bays
        return Terms(fixed, fixed, self._pricer.capacity, np.zeros(len(fixed)))

    def restrict(self, node: Node, forced: Indices, free: Indices) -> Node | None:
        """As `Node.child`, without the sites that no longer fit. None if it has no plan."""
        opened = np.append(node.sites[: node.forced], node.sites[forced])
        if len(opened) > self._problem.k:
            return None
        fits = self._limits.joinable(opened, node.sites[free])
        if fits is None:
            return None
        if 0 < np.count_nonzero(fits) == self._problem.still_needed(len(opened)):
            return self.restrict(node, np.append(forced, free[fits]), free[:0])
        return node.child(forced, free[fits])

    def price(self, node: Node, price: Floats, every_site: bool = False) -> None:
        """Move the node to `price` if the bound is lower there, or if `every_site` is asked for.

        With `every_site`, the worths then agree with the prices of the sites' moments.
        """
        problem, pricer = self._problem, self._pricer
        price = self._padded(price)
        people, sites, slots = len(problem.counts), node.sites, problem.k - node.forced
        terms, fixed = self._terms(node, price)
        sides = np.append(problem.counts, self._limits.weight * self._limits.priced.limit)
        worth = np.full(len(sites), np.inf) if self.screen is None else self.screen.ceiling[sites]
        worth, is_exact = worth + fixed, np.zeros(len(sites), np.bool_)

        def weigh(places: Indices, above: float) -> None:
            pricer.load(sites[places])
            demand = above - fixed[places], problem.counts, price[:people]
            gain, bays = pricer.worths(terms, sites[places], *demand)
            worth[places], is_exact[places] = gain + fixed[places], bays >= 0

        def entry() -> float:
            """A site that is worth no more than this is not among the best."""
            known = worth[node.forced :][is_exact[node.forced :]]
            last = -math.inf if len(known) < max(1, slots) else float(np.sort(known)[-slots])
            return last if problem.exactly_k else max(0.0, last)

        def total() -> float:
            best = -np.sort(-worth[node.forced :])[:slots]
            chosen = (best if problem.exactly_k else best.clip(0)).sum()
            return float(price @ sides + worth[: node.forced].sum() + chosen)

        # The sites that led last time set a mark, which most others miss without a flow.
        is_loaded = pricer.is_loaded[sites]
        is_leader = np.full(len(sites), every_site)
        is_leader[node.forced + _greatest(node.share[node.forced :], slots)] = True
        is_leader &= is_loaded
        is_leader[: node.forced] = True
        weigh(where(is_leader), -math.inf)
        weigh(where(is_loaded & ~is_leader), entry())
        if self.screen is not None:
            unseen = where(~pricer.is_loaded[sites] & (worth > entry()))
            worth[unseen] = self.screen.at(sites[unseen], price[:people]) + fixed[unseen]
        batch = _FIRST_LOAD
        while len(unseen := where(~pricer.is_loaded[sites] & (worth > entry()))):
            node.bound = min(node.bound, total())  # in case the time ends before all are loaded
            hopeful = unseen[_greatest(worth[unseen], batch)]
            if self.screen is not None:
                closer = self.screen.refined(sites[hopeful]) + fixed[hopeful]
                worth[hopeful] = np.minimum(worth[hopeful], closer)
            weigh(hopeful[worth[hopeful] > entry()], entry())
            batch = min(batch + batch // 2, _MOST_LOADED_AT_ONCE)

        value = total()
        if every_site or value < node.value:
            node.price, node.worth, node.value = price, worth, value
            node.bound = min(node.bound, value)

    def descend(
        self, node: Node, step: float, steps: int, must_move: bool = False
    ) -> Iterator[float]:
        """Lower the node's bound, `steps` at a time. Yields the typical step after each round.

        A new node that `must_move` is not priced at first, and so takes the first round's prices.
        """
        people, limits = len(self._problem.counts), self._limits
        self._pricer.load(node.sites[: node.forced])
        if node.value == math.inf and not must_move:
            self.price(node, node.price)
        price, pace, direction = node.price, np.full(len(node.price), step), np.zeros(people)
        while True:
            began = self._control.seconds
            if not node.is_decided:
                limits.priced.separate(node.sites, node.share, node.worth, self._control)
            price, direction, sizes = self._padded(price), self._padded(direction), self._sizes()
            pace = np.append(pace, np.full(len(price) - len(pace), 4 * step))
            floor = self._padded(np.full(people, self.floor))
            start, (total, travelled) = price, np.zeros((2, len(price)))
            node.share, node.more_bays = np.zeros((2, len(node.sites)))
            watched, counted = self._watched(node), steps - steps // 2
            for left in range(steps, 0, -1):
                self._control.check()
                places, share, more_bays = self._answer(node, watched, price, step)
                sites = node.sites[places]
                claims = self._pricer.claims(sites, share), limits.claims(sites, share, more_bays)
                direction += (1 - _MOMENTUM) * (np.concatenate(claims) / sizes - 1 - direction)
                moved = np.maximum(floor, price + pace * direction)
                travelled += np.abs(moved - price)
                price = moved
                if left <= counted:
                    total += price
                    node.share[places] += share / counted
                    node.more_bays[places] += more_bays / counted
            self.price(node, np.maximum(floor, total / counted))
            pace *= np.where(np.abs(price - start) > _ONE_WAY * travelled, _GROWTH, _SHRINKING)
            step *= _SHRINKING
            self.round_seconds = self._control.seconds - began
            yield step

    def bounds_if(self, node: Node) -> tuple[Floats, Floats]:
        """By site, the bound at the node's prices if it must open, and if it must not."""
        free = node.worth[node.forced :]
        slots, idle = self._problem.k - node.forced, -np.inf if self._problem.exactly_k else 0.0
        ranked = np.append(np.maximum(idle, -np.sort(-free)), np.full(slots + 1, idle))
        last_in, first_out = ranked[slots - 1] if slots else np.inf, ranked[slots]
        if_open = node.value - np.append(np.zeros(node.forced), np.maximum(0, last_in - free))
        loss = np.append(np.full(node.forced, np.inf), np.maximum(0, free - first_out))
        return if_open, node.value - loss

    def fix(self, node: Node, cutoff: float) -> tuple[Node | None, float]:
        """Decide the sites whose other choice is no better than `cutoff`.

        Also returns a bound on the plans that this leaves out.
        """
        free = node.free
        if_open, if_closed = (bounds[free] for bounds in self.bounds_if(node))
        must_close = if_open <= cutoff
        must_open = (if_closed <= cutoff) & ~must_close
        if not (must_close | must_open).any():
            return node, -math.inf
        left_out = float(np.append(if_open[must_close], if_closed[must_open]).max())
        return self.restrict(node, free[must_open], free[~must_close & ~must_open]), left_out

    def _answer(
        self, node: Node, watched: Indices, price: Floats, step: float
    ) -> tuple[Indices, Floats, Floats]:
        """The places of the sites that open at `price`, their shares, and their further bays."""
        problem, pricer = self._problem, self._pricer
        terms, fixed = self._terms(node, price)
        slots, demand = problem.k - node.forced, (problem.counts, price[: len(problem.counts)])
        if len(watched) > (most := 3 * slots + 10):
            never = np.full(len(watched), np.inf)
            bounds, _ = pricer.worths(terms, node.sites[watched], never, *demand)
            watched = watched[_greatest(bounds + fixed[watched], most)]
        places = np.append(np.arange(node.forced, dtype=np.int32), watched)
        sites, always = node.sites[places], np.full(len(places), -np.inf)
        gain, bays = pricer.worths(terms, sites, always, *demand, is_rough=True)
        softness = _SOFTNESS * step * self._limits.load
        worth = (gain + fixed[places])[node.forced :]
        share = np.append(np.ones(node.forced), _shares(worth, slots, problem.exactly_k, softness))
        used = share > 0
        return places[used], share[used], (share * (bays - self._limits.least[sites]))[used]

    def _watched(self, node: Node) -> Indices:
        """The undecided sites that the steps of one round look at."""
        free = node.free[self._pricer.is_loaded[node.sites[node.forced :]]]
        return free[_greatest(node.worth[free], 20 * (self._problem.k - node.forced) + 200)]

    def _terms(self, node: Node, price: Floats) -> tuple[Terms, Floats]:
        """Also, by the node's sites, the part of the worth that no customer brings."""
        limits = self._limits
        opening, bay_price = limits.charges(price[len(self._problem.counts) :])
        terms = Terms(limits.least, limits.most, self._pricer.capacity, bay_price)
        if node.bays is not None:
            terms = self.fixed_terms(node.sites, node.bays)
        return terms, self._problem.bonus[node.sites] - opening[node.sites]

    def _sizes(self) -> Floats:
        return np.append(self._problem.counts, self._limits.weight)

    def _padded(self, by_row: Floats) -> Floats:
        """With zeros for the limits that it lacks."""
        size = len(self._problem.counts) + len(self._limits.weight)
        return np.append(by_row, np.zeros(size - len(by_row)))


def _shares(worth: Floats, slots: int, is_exact: bool, softness: float) -> Floats:
    """1 well above the mark at which the shares sum to `slots`, and 0 well below it."""
    if not len(worth):
        return worth
    marks = np.sort(np.append(worth - softness, worth + softness))
    rising = np.sort(worth)
    sums = np.append(0.0, np.cumsum(rising))
    low = np.searchsorted(rising, marks - softness)
    high = np.searchsorted(rising, marks + softness)
    partly = (sums[high] - sums[low] - (high - low) * (marks - softness)) / (2 * softness)
    mark = np.interp(-slots, np.maximum.accumulate(high - len(worth) - partly), marks)
    entry = float(mark) if is_exact else max(0.0, float(mark))
    return np.asarray(np.clip((worth - entry) / (2 * softness) + 0.5, 0, 1))


def _greatest(scores: Floats, many: int) -> Indices:
    return np.argsort(-scores, kind="stable")[:many].astype(np.int32)
