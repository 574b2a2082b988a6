"""The steps of the exact method: a first plan, the root's bound, then branching and a MIP."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from mitlp_opt.core.arrays import Floats
from mitlp_opt.core.control import Control
from mitlp_opt.methods.branching.tree import Tree
from mitlp_opt.methods.exact.branching import TUNING, Branching, Tuning
from mitlp_opt.methods.exact.first_plan import first_solution
from mitlp_opt.methods.exact.node import Node
from mitlp_opt.methods.exact.plans import Plans, Solution, pruner_for
from mitlp_opt.methods.exact.pricing import Pricer
from mitlp_opt.methods.exact.relaxation import Relaxation
from mitlp_opt.methods.exact.rounding import Rounder
from mitlp_opt.problem.problem import Options, Problem

_STEPS_A_ROUND = 40
# The bound has stalled once three rounds close less than this share of the gap.
_FIRST_STALL, _LAST_STALL = 0.3, 0.02
_FIRST_SPARE = 20.0
_MANY_SITES = 20_000
_MOST_SPOILED_ROUNDS = 10


class Search:
    """`plans.best` and `bound` are true at every moment, so it can always be stopped."""

    def __init__(
        self, problem: Problem, options: Options, control: Control, tuning: Tuning = TUNING
    ) -> None:
        self._problem = problem
        self._tuning = tuning
        self._options = options
        self._control = control
        self._pricer = Pricer(problem, control)
        self.plans = Plans(problem, self._pricer, control)
        self._pruner = pruner_for(problem, self._pricer, self.plans, options.gap, control)
        self._relaxation = Relaxation(problem, self._pricer, self._pruner, control)
        self._rounder = Rounder(
            problem, self._pricer, self._relaxation, self.plans, self._pruner, options.seed, control
        )

    @property
    def bound(self) -> float:
        return self._pruner.bound

    @property
    def finished(self) -> bool:
        return self._pruner.finished

    def run(self) -> None:
        for _ in self.steps():
            pass

    def steps(self) -> Iterator[None]:
        """Run, pausing after each branch."""
        first, _ = first_solution(self._problem, self._pricer, self.plans, self._control)
        if self._problem.serve_all and self.plans.best is None:
            from mitlp_opt.methods.covering.reach import reach_everyone  # it imports scipy

            reach = reach_everyone(self._problem, self._options.seed, self._control)
            if reach.is_impossible:
                self._pruner.note(-math.inf, "bounding")
                return
            if reach.sites is not None:
                first = self.plans.evaluate(reach.sites)
        yield from self._branch(self._bound_root(first))

    def _branch(self, root: Node) -> Iterator[None]:
        problem, pruner, tuning, control = self._problem, self._pruner, self._tuning, self._control
        # The gaps of components add up, and their values may differ in sign.
        options = replace(self._options, gap=self._options.gap / 4)

        def start(component: Problem, inner: Control) -> Search:
            return Search(component, options, inner, tuning)

        parts = self._pricer, self._relaxation, self.plans, pruner, self._rounder
        branching = Branching(problem, *parts, start, self._options, tuning, control)
        return Tree(root, len(problem.site_ids), branching, pruner, tuning, control).steps()

    def _first_prices(self, first: Solution) -> Floats:
        problem = self._problem
        best = first.transport.preferences.best
        if problem.serve_all:
            return np.maximum(best, min(0.0, problem.source.floor))
        # Where many go unserved anyway, sites hardly compete, and nobody needs a price.
        return best * bool(first.transport.unserved < problem.counts.sum() / 4)

    def _bound_root(self, first: Solution) -> Node:
        relaxation, pruner = self._relaxation, self._pruner
        node = Node.root(self._problem, self._first_prices(first))
        if node.is_empty:
            return node
        if len(node.sites) > _MANY_SITES:
            # The first whole column makes the store copy what it holds, so sites are closed first.
            relaxation.price(node, exact=0)
            node = self._narrowed(node, first)
        if node.bound > pruner.cutoff:
            relaxation.price(node)
        self._pruner.note(node.bound, "bounding")
        node.spare = _FIRST_SPARE  # far from the optimum, any site may take the lead
        bounds, stall, spoiled = [node.bound], _FIRST_STALL, 0
        while node.bound > pruner.cutoff:
            node = self._narrowed(node, first)
            if relaxation.is_decided(node):
                break
            descended = relaxation.improve(node, _STEPS_A_ROUND, pruner.target, pruner.cutoff)
            self._pruner.note(node.bound, "bounding")
            spoiled = 0 if descended else spoiled + 1
            if 0 < spoiled < _MOST_SPOILED_ROUNDS:
                continue
            bounds.append(node.bound)
            gap = node.bound - pruner.target
            if (
                node.bound <= pruner.cutoff
                or len(bounds) < 4
                or bounds[-4] - node.bound > stall * gap
            ):
                continue
            if stall == _FIRST_STALL:
                # Where assignments are slow, a dive gets further than swaps from a greedy plan.
                self._rounder.polish(self.plans.best or first, node, self._pricer.effort / 2)
            if node.bound > pruner.cutoff:
                self._rounder.dive(node, node.bound - pruner.target)
            if stall == _LAST_STALL and node.bound - pruner.target > 0.7 * gap:
                break
            bounds, stall = bounds[-1:], _LAST_STALL
        return node

    def _narrowed(self, root: Node, first: Solution) -> Node:
        root = self._relaxation.fix(root)
        self._pricer.store.retain(np.union1d(root.sites, (self.plans.best or first).sites))
        return root
