"""The exact method with bays: a greedy plan, the bound, dives, and then branching and a MIP."""

import heapq
import itertools
import math
from dataclasses import replace

import numpy as np

from mitlp_opt.core.arrays import Columns, Counts, Indices, where
from mitlp_opt.core.control import Control
from mitlp_opt.methods.bays.limits import Limits
from mitlp_opt.methods.bays.plans import Plans
from mitlp_opt.methods.bays.pricing import Pricer
from mitlp_opt.methods.bays.quick_plan import is_large, listing_pairs, quick_plans
from mitlp_opt.methods.bays.relaxation import Node, Relaxation
from mitlp_opt.methods.bays.residual import Model, Residual
from mitlp_opt.methods.bays.screening import Screen
from mitlp_opt.methods.start import fitting_start
from mitlp_opt.problem.bays import Bays
from mitlp_opt.problem.problem import ROUNDING, Options, Problem

_STEPS_A_ROUND = 20
# Steps are shares of a typical value.
_FIRST_STEP, _DIVING_STEP, _LAST_STEP, _BRANCH_STEP = 0.07, 0.008, 0.0015, 0.015
_ROUNDS_A_BRANCH = 3
_STALL = 0.02  # the bound has stalled once a round closes less than this part of the gap
_FIRST_SWEEPS, _MOST_SWEEPS = 50, 400
# A residual of so few pairs goes to the MIP whole. A larger one waits until its sites are decided.
_FEW_PAIRS, _MOST_PAIRS, _MOST_MIP_NODES = 700, 3000, 200
# With a choice of sites and more pairs than this, dives and branching end sooner than the MIP.
_MIP_AT_ONCE = 200
_MANY_SITES, _SAMPLE_A_SITE, _LEAST_SAMPLE, _SAMPLE_ROUNDS = 10_000, 3, 200, 3
_SHARE_FOR_BOUNDING = 0.4  # of the time that is left, after which a dive is due
_THINNING = 6
_FIRST_MIP_AFTER, _MIP_PAIRS_A_BRANCH, _MOST_MIP_PAIRS = 16, 200, 20_000
# Fractional people come in amounts of billions, of which no solver can tell a unit from rounding.
_LARGEST_AMOUNT = 100_000
_UNLIMITED_NODES = 2**31 - 1


class Search:
    """`plans.best` and `bound` are true at every moment, so it can be stopped at any."""

    def __init__(self, problem: Problem, bays: Bays, options: Options, control: Control) -> None:
        self._problem, self._bays, self._control = problem, bays, control
        self._gap = options.gap * (1 - 1e-3)
        self._pricer = Pricer(problem, bays, control)
        self.limits = Limits(problem, bays)
        self._relaxation = Relaxation(problem, self._pricer, self.limits, control)
        parts = self._pricer, self.limits, self._relaxation
        self.plans = Plans(problem, *parts, options.seed, control)
        self._open_bound = math.inf  # on the plans still to be searched
        self._ceiling = math.inf  # on all plans: everyone at their best site
        self._pruned = -math.inf  # on those that will not be
        self._worst = -math.inf  # no plan is worth less
        self._step = 0.0  # of the prices, when the root is first bounded
        self._sees_units = min(problem.counts.max(), self.limits.most.max()) <= _LARGEST_AMOUNT
        self._is_large = is_large(problem)
        self._is_whole = False  # whether every plan's value is a whole number

    @property
    def bound(self) -> float:
        bound = min(self._ceiling, max(self._open_bound, self._pruned))
        if bound <= self.plans.value + ROUNDING * self.plans.scale:
            return self.plans.value
        return math.floor(bound + 1e-6) if self._is_whole and math.isfinite(bound) else bound

    @property
    def is_infeasible(self) -> bool:
        return self.plans.best is None and self.bound <= self._cutoff

    @property
    def _cutoff(self) -> float:
        """Plans under a bound no higher than this need no search."""
        value, scale = self.plans.value, self.plans.scale
        if self.plans.best is None:
            return self._worst - 1e-6 * (scale + abs(self._worst))
        slack = max(self._gap * abs(value), ROUNDING * scale)
        return value + (math.floor(slack) + 1 - 1e-5 if self._is_whole else slack)

    def run(self, branches: bool = True) -> None:
        """Without `branches` it ends after the first dives, unless a small MIP can settle it."""
        root = self._start()
        if root is not None and not self._settle(root, _few_pairs(root, is_last_hope=False)):
            root = self._bound_root(root)
            if root is not None and not self._settle(root, _few_pairs(root, not branches)):
                if branches:
                    self._branch(root)
                return
        self._note(-math.inf, "bounding")

    def _note(self, open_bound: float, stage: str) -> None:
        self._open_bound = min(self._open_bound, open_bound)
        self._control.bound = self.bound if math.isfinite(self.bound) else None
        self._control.report(stage)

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
            if self._is_large and self._ceiling > self._cutoff:
                self._price_by_plan(root)
        root.bound = min(root.bound, self._ceiling)
        if root.bound <= self._cutoff:
            return self._narrowed(root)
        try:
            relaxation.price(root, root.price)
        finally:
            self._note(root.bound, "bounding")
        return root

    def _price_by_plan(self, root: Node) -> None:
        """Take the first steps with just the best plan's sites. Far-off prices make flows slow."""
        if (best := self.plans.best) is None:
            return
        planned = root.free[np.isin(root.sites[root.free], best.sites)]
        node = root.child(planned, planned[:0])
        rounds = self._relaxation.descend(node, self._step, _STEPS_A_ROUND, must_move=True)
        self._step, root.price = next(rounds), node.price
        if root.is_decided:
            self._note(node.bound, "bounding")

    def _begin_among_busiest(self, root: Node, size: int) -> None:
        """A plan and prices from a thin sample of the busiest sites, and then from all of those.

        The better the prices, the fewer of the other sites pass the screen.
        """
        problem, relaxation, control = self._problem, self._relaxation, self._control
        pairs = self._busyness()[root.sites[root.free]]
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
            rounds = relaxation.descend(node, self._step, _STEPS_A_ROUND)
            *_, step = itertools.islice(rounds, _SAMPLE_ROUNDS)
            self._step = 2 * step
            following.price = node.price
            following.share = np.isin(following.sites, node.sites[node.share > 0.5]).astype(float)
        self.plans.dive(wide, _FIRST_SWEEPS)
        screened = self.limits.most, root.sites, wide.price
        relaxation.screen = Screen(problem, self._bays, *screened, control)
        self._step /= 2

    def _busyness(self) -> Counts:
        return (
            listing_pairs(self._problem, self._control)
            .source.outline(self._control)
            .columns.lengths
        )

    def _begin(self, root: Node, every_site: Indices) -> None:
        """Find a greedy plan among the node's sites, and take scales and prices from it."""
        problem, pricer, relaxation = self._problem, self._pricer, self._relaxation
        pricer.load(root.sites)
        lowest, bonus = min(0.0, problem.source.floor), problem.bonus[every_site]
        self._worst = float(lowest * problem.counts.sum() + bonus[bonus < 0].sum())
        is_known = pricer.is_loaded[every_site].all()
        if is_known:  # for a run that ends before its prices are any good
            best_bonus = np.sort(bonus)[::-1][: problem.k].clip(0).sum()
            forced = problem.bonus[problem.required].clip(max=0).sum()
            best = pricer.best_values(every_site).clip(min=lowest * problem.serve_all)
            self._ceiling = float(best @ problem.counts + best_bonus + forced)
            self._note(self._ceiling, "bounding")
        self._is_whole = bool(is_known and pricer.is_whole and (bonus == np.rint(bonus)).all())
        self._is_whole &= bool(self._sees_units)
        spread = (pricer.highest - lowest) or float(np.abs(bonus).max(initial=0)) or 1.0
        if problem.serve_all:
            # Any floor gives a true bound. One this low seldom makes it pay to leave someone out.
            relaxation.floor = -(problem.k + 10) * spread - float(np.abs(bonus).max(initial=0))
        if self.plans.best is None or not self._is_large:
            seating = self.plans.greedy(self._with_start(root))
            sites, rows = seating.sites, seating.assignment()
        if self.plans.best is not None and (self._is_large or problem.serve_all):
            sites, rows = self.plans.best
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
        if root.bound <= self._cutoff:
            return self._narrowed(root)
        for last_step, sweeps in ((_DIVING_STEP, _FIRST_SWEEPS), (_LAST_STEP, _MOST_SWEEPS // 2)):
            before, late = root.bound, (1 - _SHARE_FOR_BOUNDING) * self._control.remaining
            for step in self._relaxation.descend(root, step, _STEPS_A_ROUND):  # noqa: B020
                self._note(root.bound, "bounding")
                gap = root.bound - max(self.plans.value, self._worst)
                stalled = before - root.bound <= _STALL * min(gap, 0.1 * abs(root.bound))
                if root.bound <= self._cutoff or (step <= last_step * scale and stalled):
                    break
                if self._control.remaining < late:
                    break
                before = root.bound
            if root.bound > self._cutoff:
                self.plans.dive(root, sweeps)
            if (kept := self._narrowed(root)) is None:
                return None
            root, step = kept, max(step, last_step * scale)
        return root

    def _narrowed(self, node: Node) -> Node | None:
        """The node without the sites that its bound rules out, priced. None if nothing is left."""
        if node.bound <= self._cutoff:
            self._pruned = max(self._pruned, node.bound)
            return None
        kept, left_out = self._relaxation.fix(node, self._cutoff)
        self._pruned = max(self._pruned, left_out)
        if kept is not None and kept is not node:
            self._relaxation.price(kept, kept.price)
        return kept

    def _branch(self, root: Node) -> None:
        """Best bound first. Dives get most of the effort while they pay, and a half after that."""
        pricer, plans, order = self._pricer, self.plans, itertools.count()
        # The prices only come near the linear relaxation, which is often whole on a small problem.
        root.bound = min(root.bound, self._mip_bound(root, _MOST_PAIRS, most_nodes=0))
        queue = [(-root.bound, next(order), root)]
        next_dive, misses, explored, next_mip = pricer.effort, 0, 0, _FIRST_MIP_AFTER
        while queue and -queue[0][0] > self._cutoff:
            self._note(-queue[0][0], "branching")
            if pricer.effort >= next_dive:
                before, began = plans.value, pricer.effort
                plans.dive_near_best(root, _MOST_SWEEPS)
                misses = misses + 1 if plans.value == before else 0
                next_dive = pricer.effort + min(misses, 8) * (pricer.effort - began) // 8
            if (explored := explored + 1) == next_mip:
                # Cuts close what branching cannot, such as many sites that are nearly the same.
                most_pairs = min(_MIP_PAIRS_A_BRANCH * explored, _MOST_MIP_PAIRS)
                self._note(self._mip_bound(root, most_pairs, 10 * explored), "branching")
                if self._open_bound <= self._cutoff:
                    return
                next_mip *= 4
            node = heapq.heappop(queue)[2]
            for child in self._children(node):
                heapq.heappush(queue, (-child.bound, next(order), child))
        self._note(-queue[0][0] if queue else -math.inf, "branching")

    def _children(self, node: Node) -> list[Node]:
        if node.is_decided:
            self.plans.seat(node, _MOST_SWEEPS)
            if not self._settle(node, _MOST_PAIRS):
                self._pruned = max(self._pruned, node.bound)
            return []
        free, relaxation, children = node.free, self._relaxation, []
        site = free[np.argmin(np.abs(node.share[free] - 0.6))]
        for forced in (free[free == site], free[:0]):
            if (child := relaxation.restrict(node, forced, free[free != site])) is None:
                continue
            rounds = relaxation.descend(child, _BRANCH_STEP * self.plans.scale, _STEPS_A_ROUND)
            for _ in itertools.islice(rounds, _ROUNDS_A_BRANCH):
                if child.bound <= self._cutoff:
                    break
            if (child := self._narrowed(child)) is not None:
                children.append(child)
        return children

    def _settle(self, node: Node, most_pairs: int) -> bool:
        """Give the node to the MIP, unless over `most_pairs` pairs could be in a better plan."""
        if not len(node.sites):
            self.plans.seat(node, 0)
            return True
        if node.bound > self._cutoff:
            if (bound := self._mip_bound(node, most_pairs, _MOST_MIP_NODES)) == math.inf:
                return False
            node.bound = bound
        self._pruned = max(self._pruned, node.bound)
        return True

    def _mip_bound(self, node: Node, most_pairs: int, most_nodes: int) -> float:
        """Search the pairs that could be in a better plan. Infinite if they are too many."""
        pricer, problem = self._pricer, self._problem
        most_pairs = most_pairs if self._sees_units else -1
        if len(node.sites) > most_pairs or pricer.lengths(node.sites).sum() > 50 * most_pairs:
            return math.inf
        pricer.load(node.sites)
        self._relaxation.price(node, node.price, every_site=True)
        columns, moments, left_out = [], [], -math.inf
        for site, if_open in zip(node.sites, self._relaxation.bounds_if(node)[0], strict=True):
            bound = if_open + np.minimum(0, pricer.reduced_gains(site, node.price))
            kept = bound > self._cutoff
            left_out = max(left_out, bound[~kept].max(initial=-math.inf))
            pairs, times = pricer.column(site), pricer.moments_of(site)
            customer, value = pricer.table.customer[pairs][kept], pricer.table.value[pairs][kept]
            columns.append(Columns.packed(np.array([len(value)]), customer, value))
            moments.append(times._replace(first=times.first[kept], last=times.last[kept]))
        residual = Residual(node.sites, node.forced, Columns.joined(columns), moments)
        if (size := len(residual.columns.value)) > most_pairs:
            return math.inf
        most_nodes = _UNLIMITED_NODES if most_nodes and size <= _FEW_PAIRS else most_nodes
        model = Model(problem, self.limits, residual)
        plan, bays, bound = model.best(self.plans.best, self._gap, most_nodes, self._control)
        pricer.effort += 50_000 * size
        if plan is not None:
            self.plans.offer(*plan, bays)
        return min(node.bound, max(left_out, bound))


def _few_pairs(root: Node, is_last_hope: bool) -> int:
    return _FEW_PAIRS if is_last_hope or root.is_decided else _MIP_AT_ONCE
