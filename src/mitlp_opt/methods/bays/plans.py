"""Plans with bays: a greedy one, those that the relaxation suggests, and the best so far."""

import heapq
import itertools
import math
from dataclasses import replace

import numpy as np

from mitlp_opt.core.arrays import Counts, Floats, Indices
from mitlp_opt.core.control import Control
from mitlp_opt.methods.assignment.flow import assign_by_flow
from mitlp_opt.methods.assignment.least_travel import assign_least_travel
from mitlp_opt.methods.bays.limits import Limits
from mitlp_opt.methods.bays.nearest import with_less_travel
from mitlp_opt.methods.bays.pricing import Pricer
from mitlp_opt.methods.bays.relaxation import Node, Relaxation
from mitlp_opt.methods.bays.seating import Seating
from mitlp_opt.problem.problem import ROUNDING, Assignment, Plan, Problem

_DIVE_STEPS, _SEATING_ROUNDS = 12, 3
_SPARE_ROUNDS = 2
_DIVE_STEP = 0.012  # as a share of a typical value
_SHARE_FOR_A_DIVE = 0.3  # of the time that is left, so that its sites can still be seated
_SURE_SHARE, _OPENED_AT_ONCE = 0.9, 0.2


class Plans:
    def __init__(
        self,
        problem: Problem,
        pricer: Pricer,
        limits: Limits,
        relaxation: Relaxation,
        seed: int,
        control: Control,
    ) -> None:
        self.best: Plan | None = None
        self.value = -math.inf
        self.worst = -math.inf  # no plan is worth less
        self.scale = 1.0  # a typical difference between values
        self.random = np.random.default_rng(seed)
        self._problem, self._pricer, self._limits = problem, pricer, limits
        self._relaxation, self._control = relaxation, control

    @property
    def noise(self) -> float:
        return ROUNDING * self.scale

    def offer(self, sites: Indices, assignment: Assignment, bays: Counts) -> None:
        """Keep a plan if it breaks no rule and is the best so far."""
        problem = self._problem
        value = float(assignment.value @ assignment.amount + problem.bonus[sites].sum())
        is_short = problem.serve_all and assignment.amount.sum() < problem.counts.sum()
        if value > self.value and not is_short and self._limits.permits(sites, bays):
            self.best, self.value = Plan(sites, assignment), value
            self._control.objective = value

    def take(self, plan: Plan) -> None:
        """Keep a plan that is known to break no rule."""
        self.offer(*plan, self._limits.least[plan.sites])

    def greedy(self, root: Node) -> Seating:
        """Open the site that adds most, time after time, with an even share of the bays."""
        problem, pricer, limits = self._problem, self._pricer, self._limits
        relaxation = self._relaxation
        forced, free = root.sites[: root.forced], root.sites[root.forced :]
        terms = relaxation.fixed_terms(free, limits.even()[free])
        seating = Seating(pricer, terms, problem.counts, relaxation.floor, self._control)
        seating.open(forced)
        seating.fill(np.tile(forced, 2))
        price = np.full(len(problem.counts), relaxation.floor)

        def gains(sites: Indices, above: float) -> Floats:
            left, needed = problem.counts - seating.claims, above - problem.bonus[sites]
            return pricer.worths(terms, sites, needed, left, price)[0] + problem.bonus[sites]

        queue = list(zip((-gains(free, math.inf)).tolist(), free.tolist(), strict=True))
        heapq.heapify(queue)
        fits = np.zeros(len(problem.site_ids), np.bool_)
        while (clear := limits.joinable(seating.sites, free)) is not None and clear.any():
            fits[free], best, best_gain, tried = clear, -1, -math.inf, []
            while queue and -queue[0][0] > best_gain:
                batch = [heapq.heappop(queue)[1] for _ in range(min(16, len(queue)))]
                sites = np.array(batch, np.int32)[fits[batch]]
                for gain, site in zip(gains(sites, best_gain), sites.tolist(), strict=True):
                    tried.append((-gain, site))
                    if gain > best_gain:
                        best, best_gain = site, gain
            if best < 0 or (best_gain <= 0 and problem.permits(seating.sites)):
                break
            for entry in tried:
                if entry[1] != best:
                    heapq.heappush(queue, entry)
            seating.open(np.array([best], np.int32))
            seating.fill(np.array([best, best], np.int32))
            free = free[free != best]
        sites = seating.sites
        if (bays := limits.allot(sites, terms.least[sites].astype(np.float64))).size:
            terms.least[sites] = bays
            seating.fill(sites)
        self.offer(sites, seating.assignment(), bays)
        return seating

    def dive(self, node: Node, sweeps: int, kept: Indices | None = None) -> None:
        """Open the sites that the relaxation favours, a few at a time, repricing in between.

        `kept` are places in the node's sites to open first.
        """
        relaxation = self._relaxation
        chosen = np.empty(0, np.int32) if kept is None else kept
        deadline, levels = (
            self._control.seconds + _SHARE_FOR_A_DIVE * self._control.remaining,
            math.inf,
        )
        while not node.is_decided:
            slots = self._problem.k - node.forced
            order = np.lexsort((-node.worth, -node.share)).astype(np.int32)
            order = order[order >= node.forced]
            if not len(chosen):
                sure = np.count_nonzero(node.share[order] >= _SURE_SHARE)
                share = node.share[order] * self.random.uniform(0.8, 1.2, len(order))
                many = max(sure, math.ceil(max(_OPENED_AT_ONCE, 1 / levels) * slots))
                chosen = order[np.argsort(-share, kind="stable")[: min(many, slots)]]
                if not self._problem.exactly_k:
                    chosen = chosen[node.share[chosen] > self.random.uniform(0, 0.5)]
            others = order[~np.isin(order, chosen)][: 10 * slots + 50 if len(chosen) else 0]
            child = relaxation.restrict(node, chosen, others)
            if child is None and len(chosen):
                # They do not fit together, so open the first alone, or else close it.
                child = relaxation.restrict(node, chosen[:1], order[order != chosen[0]])
                child = child or relaxation.restrict(node, chosen[:0], order[order != chosen[0]])
            if child is None:
                return
            node, chosen = child, chosen[:0]
            began = self._control.seconds
            self._improve(node, 1)
            now = self._control.seconds
            levels = max(1.0, (deadline - now) / (now - began + 1e-9))  # that there is time for
            if node.value <= self.value:
                return
        self.seat(node, sweeps)

    def seat(self, node: Node, sweeps: int) -> None:
        """Size and fill the sites of a decided node."""
        problem, limits, relaxation = self._problem, self._limits, self._relaxation
        whole, node, sites, people = node, replace(node), node.sites, len(problem.counts)
        self._improve(node, _SEATING_ROUNDS)
        if node.value <= self.value:
            whole.bound = min(whole.bound, node.value)
            return
        if (limits.least[sites] >= problem.counts.sum()).all():  # only capacities limit them
            assign = assign_least_travel if problem.goal.is_by_travel else assign_by_flow
            self.offer(sites, assign(problem, sites, self._control), limits.least[sites])
            whole.bound = min(whole.bound, self.value)
            return
        bays = limits.allot(sites, limits.least[sites] + node.more_bays)
        if (bays < limits.most[sites]).any():
            price = np.append(node.price[:people], np.zeros(len(node.price) - people))
            node = replace(node, bays=bays, price=price, value=math.inf)
            self._improve(node, _SEATING_ROUNDS)
        terms = relaxation.fixed_terms(sites, bays)
        seating = Seating(self._pricer, terms, problem.counts, relaxation.floor, self._control)
        seating.open(sites)
        seating.negotiate(node.price[:people], self.scale, sweeps, self.random)
        self.offer(sites, rows := seating.assignment(), bays)
        if problem.goal.counts_travel or problem.goal.is_weighted:
            # A site only picks among the unseated, so some are left far from a free bay.
            nearer = with_less_travel(problem, Plan(sites, rows), self._control, by_mip=False)
            self.offer(sites, nearer.assignment, bays)

    def dive_near_best(self, node: Node, sweeps: int) -> None:
        """Keep some of the best plan's sites, above all those that the relaxation agrees with."""
        places = node.free[np.isin(node.sites[node.forced :], self.best.sites if self.best else ())]
        is_kept = self.random.random(len(places)) < 0.4 + 0.5 * node.share[places]
        self.dive(node, sweeps, places[is_kept])

    def _improve(self, node: Node, rounds: int) -> None:
        if (
            node.is_decided
            and self._control.remaining < _SPARE_ROUNDS * self._relaxation.round_seconds
        ):
            return  # the time is better spent on seating
        step, must_move = _DIVE_STEP * self.scale, not node.is_decided
        descent = self._relaxation.descend(node, step, _DIVE_STEPS, must_move)
        late = self._control.remaining * (1 - _SHARE_FOR_A_DIVE / 2)
        for _ in itertools.islice(descent, rounds):
            if node.value <= self.value or self._control.remaining < late:
                break
