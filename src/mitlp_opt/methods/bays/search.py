"""The exact method with bays: a greedy plan, the bound, dives, and then branching and a MIP."""

import itertools
import math
from dataclasses import replace

import numpy as np

from mitlp_opt.core.arrays import Indices, where
from mitlp_opt.core.control import Control
from mitlp_opt.methods.bays.branching import STEPS_A_ROUND, Branching, Tuning
from mitlp_opt.methods.bays.limits import Limits
from mitlp_opt.methods.bays.plans import Plans
from mitlp_opt.methods.bays.pricing import Pricer
from mitlp_opt.methods.bays.quick_plan import busyness, is_large, quick_plans
from mitlp_opt.methods.bays.relaxation import Node, Relaxation
from mitlp_opt.methods.bays.screening import Screen
from mitlp_opt.methods.branching.pruner import Pruner
from mitlp_opt.methods.branching.tree import Tree
from mitlp_opt.methods.start import fitting_start
from mitlp_opt.methods.units import are_whole
from mitlp_opt.problem.bays import Bays
from mitlp_opt.problem.problem import Options, Problem

# Steps are shares of a typical value.
_FIRST_STEP, _DIVING_STEP, _LAST_STEP = 0.07, 0.008, 0.0015
_STALL = 0.02  # the bound has stalled once a round closes less than this part of the gap
_FIRST_SWEEPS, _LATER_SWEEPS = 50, 200
# With a choice of sites and more pairs than this, dives and branching end sooner than the MIP.
_MIP_AT_ONCE = 200
_MANY_SITES, _SAMPLE_A_SITE, _LEAST_SAMPLE, _SAMPLE_ROUNDS = 10_000, 3, 200, 3
_SHARE_FOR_BOUNDING = 0.4  # of the time that is left, after which a dive is due
_THINNING = 6


class Search:
    """`plans.best` and `bound` are true at every moment, so it can be stopped at any."""

    def __init__(
        self, problem: Problem, bays: Bays, options: Options, control: Control, tuning: Tuning
    ) -> None:
        self._problem, self._bays, self._tuning, self._control = problem, bays, tuning, control
        self._pricer = Pricer(problem, bays, control)
        self.limits = Limits(problem, bays)
        self._relaxation = Relaxation(problem, self._pricer, self.limits, control)
        parts = self._pricer, self.limits, self._relaxation
        self.plans = Plans(problem, *parts, options.seed, control)
        self._pruner = Pruner(self.plans, options.gap, control)
        self._branching = Branching(problem, *parts, self.plans, self._pruner, tuning, control)
        self._step = 0.0  # of the prices, when the root is first bounded
        self._is_large = is_large(problem)

    @property
    def bound(self) -> float:
        return self._pruner.bound

    @property
    def is_infeasible(self) -> bool:
        return self.plans.best is None and self.bound <= self._pruner.cutoff

    def run(self, branches: bool = True) -> None:
        """Without `branches` it ends after the first dives, unless a small MIP can settle it."""
        root = self._start()
        if root is not None and not self._is_settled(root, is_last_hope=False):
            root = self._bound_root(root)
            if root is not None and not self._is_settled(root, is_last_hope=not branches):
                if branches:
                    self._branch(root)
                return
        self._pruner.note(-math.inf, "bounding")

    def _is_settled(self, root: Node, is_last_hope: bool) -> bool:
        most_pairs = self._tuning.few_pairs if is_last_hope or root.is_decided else _MIP_AT_ONCE
        if is_settled := self._branching.solve_by_mip(root, most_pairs):
            self._pruner.prune(root.bound)
        return is_settled

    def _branch(self, root: Node) -> None:
        branching, tuning, sites = self._branching, self._tuning, len(self._problem.site_ids)
        # The prices only come near the linear relaxation, which is often whole on a small problem.
        root.bound = min(root.bound, branching.mip_bound(root, tuning.most_pairs, most_nodes=0))
        Tree(root, sites, branching, self._pruner, tuning, self._control).run()

    def _start(self) -> Node | None:
        """A greedy plan, and the root at first prices. Of many sites, the busiest give both."""
        problem, relaxation = self._problem, self._relaxation
        forced, free = where(problem.required), where(problem.allowed & ~problem.required)
        whole = Node.of(forced, free, np.zeros(len(problem.counts)))
        if (root := relaxation.restrict(whole, whole.free[:0], whole.free)) is None:
            return None
        if problem.incumbent is not None:
            self.plans.take(problem.incumbent)
        elif self._is_large:
            for plan in quick_plans(problem, self._control):
                self.plans.take(plan)
        size = _SAMPLE_A_SITE * problem.k + _LEAST_SAMPLE
        if len(root.free) > max(_MANY_SITES, size) and not problem.serve_all:
            self._begin_among_busiest(root, size)
        else:
            self._begin(root, root.sites)
            if self._is_large and not self._pruner.finished:
                self._price_by_plan(root)
        root.bound = min(root.bound, self._pruner.open_bound)
        if root.bound <= self._pruner.cutoff:
            return self._branching.narrow(root)
        try:
            relaxation.price(root, root.price)
        finally:
            self._pruner.note(root.bound, "bounding")
        return root

    def _price_by_plan(self, root: Node) -> None:
        """Take the first steps with just the best plan's sites. Far-off prices make flows slow."""
        if (best := self.plans.best) is None:
            return
        planned = root.free[np.isin(root.sites[root.free], best.sites)]
        node = root.child(planned, planned[:0])
        rounds = self._relaxation.descend(node, self._step, STEPS_A_ROUND, must_move=True)
        self._step, root.price = next(rounds), node.price
        if root.is_decided:
            self._pruner.note(node.bound, "bounding")

    def _begin_among_busiest(self, root: Node, size: int) -> None:
        """A plan and prices from a thin sample of the busiest sites, and then from all of those.

        The better the prices, the fewer of the other sites pass the screen.
        """
        problem, relaxation, control = self._problem, self._relaxation, self._control
        pairs = busyness(problem, control)[root.sites[root.free]]
        busiest = root.free[np.argsort(-pairs, kind="stable")[: _THINNING * size]]
        # The busiest may all be alike, while the best plan so far is spread out.
        best = self.plans.best
        planned = root.free[np.isin(root.sites[root.free], best.sites if best else ())]
        thin, wide = (
            relaxation.restrict(root, some[:0], np.union1d(some, planned)) or replace(root)
            for some in (busiest[::_THINNING], busiest)
        )
        self._begin(thin, root.sites)
        for node, following in ((thin, wide), (wide, root)):
            self._pricer.load(node.sites)
            rounds = relaxation.descend(node, self._step, STEPS_A_ROUND)
            *_, step = itertools.islice(rounds, _SAMPLE_ROUNDS)
            self._step = 2 * step
            following.price = node.price
            following.share = np.isin(following.sites, node.sites[node.share > 0.5]).astype(float)
        self.plans.dive(wide, _FIRST_SWEEPS)
        screened = self.limits.most, root.sites, wide.price
        relaxation.screen = Screen(problem, self._bays, *screened, control)
        self._step /= 2

    def _begin(self, root: Node, every_site: Indices) -> None:
        """Find a greedy plan among the node's sites, and take scales and prices from it."""
        problem, pricer, relaxation = self._problem, self._pricer, self._relaxation
        pricer.load(root.sites)
        lowest, bonus = min(0.0, problem.source.floor), problem.bonus[every_site]
        self.plans.worst = float(lowest * problem.counts.sum() + bonus[bonus < 0].sum())
        is_known = pricer.is_loaded[every_site].all()
        if is_known:  # for a run that ends before its prices are any good
            best_bonus = np.sort(bonus)[::-1][: problem.k].clip(0).sum()
            forced = problem.bonus[problem.required].clip(max=0).sum()
            best = pricer.best_values(every_site).clip(min=lowest * problem.serve_all)
            self._pruner.note(float(best @ problem.counts + best_bonus + forced), "bounding")
        if is_known and pricer.is_whole and are_whole(bonus) and self._branching.sees_units:
            self._pruner.step = 1.0
        spread = (pricer.highest - lowest) or float(np.abs(bonus).max(initial=0)) or 1.0
        if problem.serve_all:
            # Any floor gives a true bound. One this low seldom makes it pay to leave someone out.
            relaxation.floor = -(problem.k + 10) * spread - float(np.abs(bonus).max(initial=0))
        if self.plans.best is not None and self._is_large:
            sites, rows = self.plans.best
        else:
            seating = self.plans.greedy(self._with_start(root))
            sites, rows = seating.sites, seating.assignment()
        served = int(rows.amount.sum())
        self.plans.scale = float(np.abs(rows.value) @ rows.amount) / max(1, served) or spread
        self.limits.expect(served, len(sites))
        root.price[:] = lowest * problem.serve_all
        root.price[rows.customer] = np.maximum(
            relaxation.floor, rows.value - 0.6 * self.plans.scale
        )
        root.share[np.isin(root.sites, sites)] = 1
        self._step = _FIRST_STEP * self.plans.scale

    def _with_start(self, root: Node) -> Node:
        """The node in which what fits of the problem's start must open."""
        if self._problem.start is None:
            return root
        kept = np.isin(root.sites[root.free], fitting_start(self._problem, self.limits.joinable))
        return self._relaxation.restrict(root, root.free[kept], root.free[~kept]) or root

    def _bound_root(self, root: Node) -> Node | None:
        """Returns the part of the root that may still hold a better plan."""
        scale, step = self.plans.scale, self._step
        if root.bound <= self._pruner.cutoff:
            return self._branching.narrow(root)
        for last_step, sweeps in ((_DIVING_STEP, _FIRST_SWEEPS), (_LAST_STEP, _LATER_SWEEPS)):
            before, late = root.bound, (1 - _SHARE_FOR_BOUNDING) * self._control.remaining
            for step in self._relaxation.descend(root, step, STEPS_A_ROUND):  # noqa: B020
                self._pruner.note(root.bound, "bounding")
                gap = root.bound - max(self.plans.value, self.plans.worst)
                stalled = before - root.bound <= _STALL * min(gap, 0.1 * abs(root.bound))
                if root.bound <= self._pruner.cutoff or (step <= last_step * scale and stalled):
                    break
                if self._control.remaining < late:
                    break
                before = root.bound
            if root.bound > self._pruner.cutoff:
                self.plans.dive(root, sweeps)
            if (kept := self._branching.narrow(root)) is None:
                return None
            root, step = kept, max(step, last_step * scale)
        return root
