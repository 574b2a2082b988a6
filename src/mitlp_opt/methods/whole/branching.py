"""The tree's relaxation. It decides sites, and then whether a customer goes to their favourite.

Plans come from plunges, and from searching the customers of a few neighbouring sites afresh.
"""

import itertools
import math

import numpy as np

from mitlp_opt.core.arrays import Floats, Indices, where
from mitlp_opt.core.control import Control, InnerControl
from mitlp_opt.methods.branching.pruner import Pruner
from mitlp_opt.methods.branching.relaxation import Relaxation
from mitlp_opt.methods.branching.tree import Pacing, Tree
from mitlp_opt.methods.whole.bounding import AT_THE_ROOT, Bounds
from mitlp_opt.methods.whole.node import NO, YES, Node
from mitlp_opt.methods.whole.plans import Plans
from mitlp_opt.methods.whole.shifting import shifted
from mitlp_opt.problem.loads import loads_in
from mitlp_opt.problem.problem import Problem

_PACING = Pacing(first_dive_after=16, between_dives=(0.5, 5))
_WITHOUT_DIVES = Pacing(first_dive_after=2**62)
_SURE = 0.9  # a share from which a site or a pair counts as chosen
_FEW = 40  # customers a site
# A plunge takes at most so many steps, adds noise to the shares, and leaves the last site open to
# the relaxation, which can fit it to the room that is lacking.
_MOST_PLUNGES, _NOISE, _LAST_SITES = 40, 0.2, 1.5
# With more pairs, prices settle too slowly to steer a plunge. It then keeps to the sites of earlier
# plunges, and to those whose share beats a random one of up to this.
_MANY_PAIRS, _LIKELY, _DESCENTS_AMONG_FEW = 500_000, 0.3, 3
_CUSTOMERS_TO_BRANCH_ON = 8
_SWEEPS, _EFFORT_BETWEEN_ROUNDINGS = 40, 4  # the second is a multiple of the last one's
_BRANCHES_NEARBY, _FEWEST_NEARBY = 60, 3


class Branching(Relaxation[Node]):
    """A decision is on a site, or past the sites' numbers, on a customer."""

    def __init__(
        self, problem: Problem, bounds: Bounds, plans: Plans, pruner: Pruner, control: Control
    ) -> None:
        self._problem, self._bounds, self._plans = problem, bounds, plans
        self._pruner, self._control = pruner, control
        self._is_whole = loads_in(problem).is_whole
        self._tried: set[bytes] = set()
        self._was_reached = np.zeros(len(problem.site_ids), np.bool_)  # by a plunge
        self._next_rounding = self._dives = 0
        self._nearby = float(_FEWEST_NEARBY + 1)  # sites; it grows while their searches end

    def tree(self, root: Node, pacing: Pacing = _PACING) -> Tree[Node]:
        decisions = len(self._problem.site_ids) + len(self._problem.counts)
        return Tree(root, decisions, self, self._pruner, pacing, self._control)

    def undecided(self, node: Node) -> tuple[Indices, Floats]:
        free = where(~node.is_open)
        if len(free) or not self._is_whole:
            return node.sites[free], node.share[free].clip(0.01, 0.99)
        share = node.surety.clip(0.01, 0.99)
        doubt = share * (1 - share) * node.counts
        most = np.argsort(-doubt, kind="stable")[:_CUSTOMERS_TO_BRANCH_ON]
        return len(self._problem.site_ids) + node.customers[most], share[most]

    def child(self, parent: Node, site: int, is_open: bool) -> Node | None:
        verdict = YES if is_open else NO
        if (customer := site - len(self._problem.site_ids)) < 0:
            return self._bounded(parent, (parent.sites == site) * np.int32(verdict))
        pairs = np.zeros(len(parent.columns.value), np.int32)
        pairs[parent.favourite[np.searchsorted(parent.customers, customer)]] = verdict
        return self._bounded(parent, pairs=pairs)

    def _bounded(
        self, parent: Node, sites: Indices | None = None, pairs: Indices | None = None
    ) -> Node | None:
        if (node := parent.decided(self._problem, sites, pairs)) is not None:
            self._bounds.lower(node, self._pruner)
        return node

    def _hopeful(self, node: Node | None) -> Node | None:
        return node if node is not None and node.bound > self._pruner.cutoff else None

    def settle(self, leaf: Node) -> float:
        self._plans.flow(leaf)
        return -math.inf

    def narrow(self, node: Node) -> Node | None:
        narrowed, left_out = self._bounds.narrowed(node, self._pruner.cutoff)
        self._pruner.prune(left_out)
        return narrowed

    @property
    def effort(self) -> int:
        return self._plans.effort

    def round(self, node: Node) -> None:
        if (began := self.effort) < self._next_rounding and not (node.surety > _SURE).all():
            return
        self._assign(node if node.is_open.all() else self._as_relaxed(node), _SWEEPS)
        self._next_rounding = self.effort + _EFFORT_BETWEEN_ROUNDINGS * (self.effort - began)

    def _as_relaxed(self, node: Node) -> Node | None:
        """With the sites that its relaxation chooses, unless they have been tried."""
        places = where(self._bounds.chosen(node))
        if (key := node.sites[places].tobytes()) in self._tried:
            return None
        self._tried.add(key)
        return node.opening(self._problem, places)

    def _assign(self, leaf: Node | None, sweeps: int) -> None:
        """Where a site has few customers, its knapsack is a better guide than the flow."""
        plans = self._plans
        if leaf is not None and self._is_whole and len(leaf.counts) < _FEW * len(leaf.sites):
            if not len(leaf.surety):
                self._bounds.lower(leaf, self._pruner)
            if leaf.bound <= self._pruner.cutoff or plans.anneal(leaf, sweeps):
                return
        if (leaf := plans.flow(leaf)) is not None:
            plans.make_whole(leaf, sweeps)

    def dive(self, root: Node, node: Node) -> None:
        self._dives += 1
        if self._plans.best is None or self._dives % 2:
            self.plunge(root, node)
        else:
            self.search_nearby(root)

    def plunge(self, root: Node, node: Node) -> None:
        """Open what the relaxation is surest of, and then shift the sites while that pays."""
        is_large = len(node.columns.value) > _MANY_PAIRS
        node = (is_large and self._plunged_among_few(node)) or self._plunged(node)
        opened = where(np.isin(root.sites, node.sites[self._bounds.chosen(node)]))
        if leaf := shifted(self._problem, root, opened, self._plans, self._control):
            self._was_reached[leaf.sites] = True
        self._assign(leaf, 4 * _SWEEPS)

    def _plunged_among_few(self, node: Node) -> Node | None:
        is_kept = node.is_open | self._was_reached[node.sites]
        is_kept |= node.share > _LIKELY * self._plans.random.random(len(is_kept))
        few, aside = node.decided(self._problem, is_kept.astype(np.int32) - 1), self._aside()
        for _ in range(_DESCENTS_AMONG_FEW):
            if few is not None:
                self._bounds.lower(few, aside._pruner, AT_THE_ROOT)
            few = aside._hopeful(few)
        return few and aside._plunged(few)

    def _aside(self) -> "Branching":
        """For a search of some plans. It proves nothing, and heeds gains well within the gap."""
        control = InnerControl(self._control)
        pruner = Pruner(self._plans, self._pruner.gap / 20, control)
        pruner.step, pruner.least_noise = self._pruner.step, self._pruner.least_noise
        return Branching(self._problem, self._bounds, self._plans, pruner, control)

    def _plunged(self, node: Node) -> Node:
        for _ in range(_MOST_PLUNGES):
            free = where(~node.is_open)
            sure = node.share[free] + _NOISE * self._plans.random.random(len(free))
            if (lacking := node.share[free].sum()) < _LAST_SITES:
                break
            verdicts = np.zeros(len(node.sites), np.int32)
            order = free[np.argsort(-sure)]
            many = max(
                1,
                min(int(lacking) // 2, np.count_nonzero(node.share[free] > _SURE)),
                int(lacking) // 8,
            )
            verdicts[order[:many]] = YES
            deeper = self._hopeful(self._bounded(node, verdicts)) or self._hopeful(
                self.child(node, int(node.sites[order[0]]), is_open=False)
            )
            if deeper is None:
                break
            node = deeper
        return node

    def search_nearby(self, root: Node) -> None:
        """A short search in which only a few neighbouring sites of the best plan may change."""
        problem, plan = self._problem, self._plans.best
        if plan is None or not len(plan.sites):
            return
        at = np.full(len(problem.counts), -1, np.int32)
        at[plan.assignment.customer] = plan.assignment.site
        site, home = np.repeat(root.sites, root.columns.lengths), at[root.customers]
        stays = np.zeros(len(problem.site_ids) + 1, np.bool_)
        stays[plan.sites] = True
        stays[self._neighbours(root, site, home)] = False
        pairs = None
        if self._is_whole:
            is_kept = stays[site] & (site == home[root.columns.customer])
            pairs = is_kept.astype(np.int32)
        node = root.decided(problem, stays[root.sites].astype(np.int32), pairs)
        self._plans.effort += 20 * len(site)
        if node is None:
            return
        node.bound, aside = math.inf, self._aside()
        self._bounds.lower(node, aside._pruner)
        for _ in itertools.islice(aside.tree(node, _WITHOUT_DIVES).steps(), _BRANCHES_NEARBY):
            pass
        grown = self._nearby * (1.1 if aside._pruner.finished else 0.85)
        self._nearby = min(max(grown, _FEWEST_NEARBY), len(plan.sites) + 1)

    def _neighbours(self, root: Node, site: Indices, home: Indices) -> Indices:
        """A random open site, and those that most want the customers of the ones before them."""
        assert self._plans.best is not None
        opened, random, columns = self._plans.best.sites, self._plans.random, root.columns
        is_open = np.zeros(len(self._problem.site_ids), np.bool_)
        is_open[opened] = True
        pairs = where(is_open[site])
        site, customer = site[pairs], columns.customer[pairs]
        loss = root.price[customer] + np.repeat(root.level, columns.lengths)[pairs]
        loss = (loss - columns.value[pairs]).clip(0)
        pull = 1 / (loss + (0.1 * loss.mean() if loss.any() else 1.0)) ** 3
        group, wanted = [int(random.choice(opened))], np.zeros(len(is_open))
        while len(group) < min(int(self._nearby), len(opened)):
            theirs = home[customer] == group[-1]
            wanted += np.bincount(site[theirs], pull[theirs], len(is_open))
            others = np.setdiff1d(opened, group, assume_unique=True)
            group.append(int(others[np.argmax(wanted[others] * random.random(len(others)))]))
        return np.array(group, np.int32)
