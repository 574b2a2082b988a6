"""The steps of the exact method: a first plan, the root's bound, then branching and a MIP."""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np

from mitlp_opt.core.arrays import Floats, Indices
from mitlp_opt.core.control import Control, Stopped
from mitlp_opt.methods.exact.components import Components, components_of
from mitlp_opt.methods.exact.first_plan import first_solution
from mitlp_opt.methods.exact.node import Node
from mitlp_opt.methods.exact.plans import Plans, Pruner, Solution
from mitlp_opt.methods.exact.pricing import Pricer
from mitlp_opt.methods.exact.relaxation import Relaxation
from mitlp_opt.methods.exact.residual import Amounts, Residual, residual_of, solve_residual
from mitlp_opt.methods.exact.rounding import Rounder
from mitlp_opt.methods.exact.tree import Tree
from mitlp_opt.problem.problem import Options, Problem

_STEPS_A_ROUND = 40
# The bound has stalled once three rounds close less than this share of the gap.
_FIRST_STALL, _LAST_STALL = 0.3, 0.02
_FIRST_SPARE = 20.0
_MANY_SITES = 20_000
_MOST_SPOILED_ROUNDS = 10
_FIRST_SPLIT_AFTER, _FIRST_MIP_AFTER = 8, 32  # branches
# A MIP's size is its number of amounts. A pair that shares an amount adds only an entry.
_LARGEST_MIP, _PAIRS_AN_AMOUNT = 20_000, 5
_MOST_MIP_CLASHES = 50_000
# Where sites have few pairs the problem falls into nearly separate pieces. Branching multiplies
# their trees, while the MIP's cuts close them together, so it is called much sooner.
_MIP_SIZE_A_BRANCH, _SPARSE_MIP_SIZE_A_BRANCH, _SPARSE_SIZE_A_SITE = 2, 150, 16
_FEW_SITES, _FEW_SITES_MIP_AFTER = 60, 128
_MIP_NODES_A_BRANCH = 16  # HiGHS spends most of its time at its root, so a restart is costly
# Small components are settled at once. Larger ones are often easier for the MIP, which goes first.
_SMALL_COMPONENT, _ANY_COMPONENT_AFTER = 12, 512  # sites; branches


class Search:
    """`plans.best` and `bound` are true at every moment, so it can always be stopped."""

    def __init__(self, problem: Problem, options: Options, control: Control) -> None:
        self._problem = problem
        self._options = options
        self._control = control
        self._pricer = Pricer(problem, control)
        self.plans = Plans(problem, self._pricer, control)
        self._pruner = Pruner(problem, self._pricer, self.plans, options.gap)
        self._relaxation = Relaxation(problem, self._pricer, self._pruner, control)
        self._rounder = Rounder(
            problem, self._pricer, self._relaxation, self.plans, self._pruner, options.seed, control
        )
        self._random = np.random.default_rng(options.seed)
        self.open_bound = self.plans.crude_bound  # on the plans still to be searched

    @property
    def bound(self) -> float:
        return self._pruner.proved(self.open_bound)

    @property
    def finished(self) -> bool:
        return self.open_bound <= self._pruner.cutoff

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
                self._note(-math.inf, "bounding")
                return
            if reach.sites is not None:
                first = self.plans.evaluate(reach.sites)
        yield from self._branch(self._bound_root(first))

    def _note(self, open_bound: float, stage: str) -> None:
        self.open_bound = min(self.open_bound, open_bound)
        self._control.bound = self.bound if math.isfinite(self.bound) else None
        self._control.report(stage)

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
        self._note(node.bound, "bounding")
        node.spare = _FIRST_SPARE  # far from the optimum, any site may take the lead
        bounds, stall, spoiled = [node.bound], _FIRST_STALL, 0
        while node.bound > pruner.cutoff:
            node = self._narrowed(node, first)
            if relaxation.is_decided(node):
                break
            descended = relaxation.improve(node, _STEPS_A_ROUND, pruner.target, pruner.cutoff)
            self._note(node.bound, "bounding")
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

    def _branch(self, root: Node) -> Iterator[None]:
        relaxation, pruner = self._relaxation, self._pruner
        tree = Tree(self._problem, root, relaxation, self.plans, pruner)
        next_residual, last_bound, next_dive, misses = _FIRST_SPLIT_AFTER, tree.bound, 0, 0
        while tree.bound > pruner.cutoff and not self.finished:
            self._note(tree.bound, "branching")
            self._control.check()
            node = tree.explore()
            if node is not None:
                self._rounder.round(node)
            if node is not None and tree.explored >= 8 and self._pricer.effort >= next_dive:
                before, began = self.plans.best, self._pricer.effort
                keep = self._neighbourhood(node) if self._random.random() < 0.5 else None
                self._rounder.dive(node, node.value - pruner.target, keep)
                misses = misses + 1 if self.plans.best is before else 0
                # Dives get half the effort while they pay, and a tenth once they stop.
                next_dive = self._pricer.effort + min(9, 1 + misses) * (self._pricer.effort - began)
            if tree.explored >= next_residual:
                # The bound falls about as far each time the branches grow fourfold. If one more
                # such fall would close the gap, branching is left to finish.
                if tree.bound - pruner.cutoff > last_bound - tree.bound:
                    yield from self._close_residual(root, tree.explored)
                next_residual, last_bound = 4 * next_residual, tree.bound
            yield
        self._note(tree.bound, "branching")

    def _neighbourhood(self, node: Node) -> Indices | None:
        """The best plan's sites that the relaxation mostly agrees with."""
        if self.plans.best is None:
            return None
        sites, share = node.sites[node.forced :], node.descent.share[node.forced :]
        agreed = np.isin(sites, self.plans.best.sites) & (
            share > self._random.random(len(share)) / 2
        )
        return sites[agreed][: self._relaxation.quota(node).slots]

    def _close_residual(self, root: Node, effort: int) -> Iterator[None]:
        """Try other means on what is left of the root, now that the best plan rules more out."""
        root = self._relaxation.fix(root)
        if root.is_empty:
            self._note(root.bound, "branching")
        size = min(_SPARSE_MIP_SIZE_A_BRANCH * effort, _LARGEST_MIP)
        if root.is_empty or not 0 < len(root.sites) <= size:
            return
        most_pairs = _PAIRS_AN_AMOUNT * size
        residual = residual_of(root, self._relaxation, self._pricer, self._pruner, most_pairs)
        if residual is None:
            return
        largest = _SMALL_COMPONENT if effort < _ANY_COMPONENT_AFTER else len(root.sites)
        if components := components_of(self._problem, root, residual, largest, self._control):
            self._pruner.prune(residual.left_out)
            yield from self._close_by_components(components)
        if not self.finished and effort >= _FIRST_MIP_AFTER:
            self._close_by_mip(root, residual, effort)

    def _close_by_components(self, components: Components) -> Iterator[None]:
        # The components' gaps add up, and their values may differ in sign.
        options = replace(self._options, gap=self._options.gap / 4)

        def start(problem: Problem, control: Control) -> Search:
            return Search(problem, options, control)

        for bound in components.steps(start, self.plans):
            self._note(bound, "searching components")
            if self.finished:
                return
            yield

    def _close_by_mip(self, root: Node, residual: Residual, effort: int) -> None:
        """Cuts close what branching cannot, such as ties. `effort` is the branches so far."""
        problem, pruner, sites = self._problem, self._pruner, len(root.sites)
        largest = _MIP_SIZE_A_BRANCH * effort
        if sites > _FEW_SITES or effort >= _FEW_SITES_MIP_AFTER:
            sparse = _SPARSE_SIZE_A_SITE * sites, _SPARSE_MIP_SIZE_A_BRANCH * effort
            largest = max(largest, min(sparse))
        amounts, pairs = Amounts.of(problem, residual), len(residual.columns.value)
        size = max(sites, len(amounts.first_pair), pairs // _PAIRS_AN_AMOUNT)
        if size > min(largest, _LARGEST_MIP):
            return
        if problem.rules and problem.rules.count_clashes(root.sites) > _MOST_MIP_CLASHES:
            return
        nodes = _MIP_NODES_A_BRANCH * effort
        answer = solve_residual(problem, root, residual, amounts, pruner, nodes, self._control)
        if answer.sites is not None:
            with suppress(Stopped):  # the bound counts too, even if the time is up
                self.plans.evaluate(answer.sites, stoppable=False)
        pruner.prune(residual.left_out)
        if answer.is_final and pruner.is_within_asked_gap(answer.bound):
            # A small problem is searched beyond the gap, but the MIP cannot be more precise.
            pruner.prune(answer.bound)
            self._note(-math.inf, "branching")
        self._note(answer.bound, "branching")
