"""Plans from the relaxation, and the best parts of two plans put together."""

from copy import copy

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from mitlp_opt.core.arrays import Counts, Floats, Indices, Mask, where
from mitlp_opt.core.control import Control
from mitlp_opt.methods.spatial.relaxation import Descent
from mitlp_opt.methods.spatial.space import Space
from mitlp_opt.methods.spatial.swaps import Siting
from mitlp_opt.problem.problem import ROUNDING
from mitlp_opt.problem.spacing import point_tree

_DOUBT = 0.1  # a share this far from 0 and from 1 is undecided
_WIDEST_SURPLUS = 40  # of sites, on the way to a balanced choice of differences
_STEPS_TO_SETTLE, _STEPS_IF_LARGE = 50, 30
_FEWEST_TO_SHRINK = 100_000  # customers
_SHRINK_AT = 0.7  # of the sites that were undecided at the last shrinking
_MOST_NOISE = 0.6  # on a share, so that dives differ


def dive(
    space: Space, descent: Descent, near_by: int, random: np.random.Generator, error: float
) -> Indices:
    """Open the likeliest site of every neighbourhood, let the others settle, and repeat.

    A neighbourhood is the `near_by` nearest undecided sites. With more the dive is slower, but
    fewer of its choices conflict. A large problem sheds its decided parts on the way.
    """
    whole, descent, noise = descent, copy(descent), _MOST_NOISE * random.uniform(0.2, 1)
    fixed, settled = np.zeros((2, len(descent.core)), np.bool_)
    is_large, few = len(space.weight) >= _FEWEST_TO_SHRINK, 0.0
    while True:
        share = descent.mean.share
        undecided = where((share > _DOUBT) & (share < 1 - _DOUBT) & ~fixed)
        if not len(undecided) or np.count_nonzero(fixed | settled) >= space.k:
            whole.effort = descent.effort
            return where((share > 0.5) | settled)
        few = few or _SHRINK_AT * len(undecided)
        if is_large and len(undecided) < few:
            few, is_open = 0.0, fixed | (share >= 1 - _DOUBT)
            if descent.settle(is_open):
                settled, fixed = settled | is_open, np.zeros_like(fixed)
        score = share[undecided] + noise * random.random(len(undecided))
        place = space.sites.place[undecided]
        near = point_tree(place).query(place, range(1, 1 + min(near_by, len(place))))[1]
        fixed[undecided[score >= score[near].max(axis=1)]] = True
        descent.step(_STEPS_IF_LARGE if is_large else _STEPS_TO_SETTLE, fixed)
        descent.price(error)


def recombined(space: Space, best: Siting, other: Siting) -> Indices | None:
    """`best` with those of its differences from `other` that help, if any do.

    Two plans differ in patches that share no customers, so each can be taken or left. `other` need
    not have k sites: the patches that are taken add as many as they remove.
    """
    ours, theirs = best.state, other.state
    differs = np.append(ours.is_open != theirs.is_open, False)
    sites, number = where(differs), np.cumsum(differs) - 1
    one, two = ours.near[:, 0], theirs.near[:, 0]
    is_link = differs[one] & differs[two]
    ends = number[one[is_link]], number[two[is_link]]
    links = coo_array((np.ones(len(ends[0])), ends), (len(sites), len(sites)))
    patches, patch = connected_components(links, directed=False)
    moved = where(differs[one] | differs[two])
    saving = space.weight[moved] * (ours.cost[moved, 0] - theirs.cost[moved, 0])
    owner = patch[number[np.where(differs[one[moved]], one[moved], two[moved])]]
    saving = np.bincount(owner, saving, patches).astype(np.float64)
    surplus = np.bincount(patch, np.where(theirs.is_open[sites], 1, -1), patches).astype(np.int64)
    taken = _balanced(saving, surplus)
    if saving[taken].sum() <= 1e-12 * best.cost:
        return None
    is_open = ours.is_open.copy()
    is_open[sites[taken[patch]]] ^= True
    return where(is_open)


def _balanced(saving: Floats, surplus: Counts) -> Mask:
    """The patches with the greatest saving whose surpluses of sites cancel."""
    taken, uneven = (surplus == 0) & (saving > 0), where(surplus != 0)
    # In a random order, the surplus of a good choice seldom strays far from 0.
    uneven = np.random.default_rng(0).permutation(uneven)
    totals = np.arange(-_WIDEST_SURPLUS, _WIDEST_SURPLUS + 1)
    best, is_taken = np.where(totals == 0, 0.0, -np.inf), []
    for patch in uneven:
        with_it = np.roll(best, surplus[patch]) + saving[patch]
        with_it[abs(totals - surplus[patch]) > _WIDEST_SURPLUS] = -np.inf
        is_taken.append(with_it > best)
        best = np.maximum(best, with_it)
    total = _WIDEST_SURPLUS
    for patch, choice in zip(uneven[::-1], is_taken[::-1], strict=True):
        taken[patch] = choice[total]
        total -= surplus[patch] * choice[total]
    return np.asarray(taken)


class Plans:
    """The best plan so far, as a pruner's incumbent. Its value is `ceiling` less its cost."""

    worst = -np.inf

    def __init__(self, space: Space, ceiling: float, start: Indices, control: Control) -> None:
        """The first plan has the sites of `start`, and others spread as the people are."""
        self._space, self.ceiling, self._control = space, ceiling, control
        self.best = Siting(space, _spread_out(space, start))
        self._changed()

    def _changed(self) -> None:
        cost = self.best.cost
        self._control.objective = self.value = self.ceiling - cost
        self.noise, self.scale = ROUNDING * (cost + abs(self.ceiling)), cost / self._space.k

    def swap(self, passes: int, random: np.random.Generator) -> None:
        """Try samples of all the sites."""
        size = len(self._space.sites.place)
        for _ in range(passes if self.best.cost else 0):
            sample = random.choice(size, min(size, 10 * self._space.k + 200), replace=False)
            try:
                moves = self.best.improve(np.sort(sample).astype(np.int32), self._control)
            finally:
                self._changed()
            self._control.report("improving the plan")
            if not moves:
                return

    def take(self, sites: Indices) -> None:
        """Keep these k sites if they are better."""
        if (other := Siting(self._space, sites)).cost < self.best.cost:
            self.best = other
            self._changed()

    def offer(self, sites: Indices, candidates: Indices, rent: float) -> None:
        """Improve any number of `sites` with the `candidates`, and keep what is good of them."""
        other = Siting(self._space, sites)
        other.settle(candidates, self._control, rent)
        self._take_from(other, candidates)
        if len(other.sites) != self._space.k:
            other.resize(candidates)
            other.settle(candidates, self._control)
            self._take_from(other, candidates)

    def _take_from(self, other: Siting, candidates: Indices) -> None:
        if (sites := recombined(self._space, self.best, other)) is not None:
            self.take(sites)
            try:
                self.best.settle(candidates, self._control)
            finally:
                self._changed()


def _spread_out(space: Space, start: Indices) -> Indices:
    """`start`, and the sites nearest to customers at even steps through the people."""
    people, missing = np.cumsum(space.weight), space.k - len(start)
    homes = np.searchsorted(people, (np.arange(missing) + 0.5) * people[-1] / max(1, missing))
    nearest = point_tree(space.sites.place).query(space.homes.place[homes])[1]
    sites = np.union1d(start, nearest)
    others = np.setdiff1d(np.arange(len(space.sites.place)), sites, assume_unique=True)
    missing = space.k - len(sites)
    return np.append(sites, others[np.arange(missing) * len(others) // max(1, missing)]).astype(
        np.int32
    )
