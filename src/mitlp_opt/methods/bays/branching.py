"""The tree's relaxation with bays. Deciding the sites still leaves a seating to prove, by a MIP."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from mitlp_opt.core.arrays import Columns, Floats, Indices
from mitlp_opt.core.control import Control
from mitlp_opt.methods.bays.limits import Limits
from mitlp_opt.methods.bays.plans import Plans
from mitlp_opt.methods.bays.pricing import Pricer
from mitlp_opt.methods.bays.relaxation import Node, Relaxation
from mitlp_opt.methods.bays.residual import Model, Residual
from mitlp_opt.methods.branching import relaxation as tree
from mitlp_opt.methods.branching.pruner import Pruner
from mitlp_opt.methods.branching.tree import Pacing
from mitlp_opt.problem.problem import Problem

STEPS_A_ROUND = 20
_STEP, _ROUNDS = 0.015, 3  # of a branch; the step is a share of a typical value
_SWEEPS = 400
_MOST_MIP_NODES, _UNLIMITED_NODES = 200, 2**31 - 1
_MIP_PAIRS_A_BRANCH, _MIP_NODES_A_BRANCH, _MOST_MIP_PAIRS = 100, 5, 20_000
# Fractional people come in amounts of billions, of which no solver can tell a unit from rounding.
_LARGEST_AMOUNT = 100_000


@dataclass(frozen=True)
class Tuning(Pacing):
    first_dive_after: int = 0
    between_dives: tuple[float, float] = (0, 1)
    first_residual_after: int = 32
    leaves_wait: bool = True
    few_pairs: int = 700  # a residual of so few goes to the MIP whole
    most_pairs: int = 3000  # a larger one waits until its sites are decided


TUNING = Tuning()


class Branching(tree.Relaxation[Node]):
    def __init__(
        self,
        problem: Problem,
        pricer: Pricer,
        limits: Limits,
        relaxation: Relaxation,
        plans: Plans,
        pruner: Pruner,
        tuning: Tuning,
        control: Control,
    ) -> None:
        self.sees_units = bool(min(problem.counts.max(), limits.most.max()) <= _LARGEST_AMOUNT)
        self._problem, self._pricer, self._limits = problem, pricer, limits
        self._relaxation, self._plans, self._pruner = relaxation, plans, pruner
        self._tuning, self._control = tuning, control

    def undecided(self, node: Node) -> tuple[Indices, Floats]:
        return node.sites[node.forced :], node.share[node.forced :].clip(0, 1)

    def child(self, parent: Node, site: int, is_open: bool) -> Node | None:
        free, decided = parent.free, parent.sites[parent.forced :] == site
        node = self._relaxation.restrict(parent, free[decided & is_open], free[~decided])
        if node is not None:
            rounds = self._relaxation.descend(node, _STEP * self._plans.scale, STEPS_A_ROUND)
            for _ in itertools.islice(rounds, _ROUNDS):
                if node.bound <= self._pruner.cutoff:
                    break
        return node

    def settle(self, leaf: Node) -> float:
        self._plans.seat(leaf, _SWEEPS)
        self.solve_by_mip(leaf, self._tuning.most_pairs)
        return leaf.bound

    def narrow(self, node: Node) -> Node | None:
        if node.bound <= (cutoff := self._pruner.cutoff):
            self._pruner.prune(node.bound)
            return None
        kept, left_out = self._relaxation.fix(node, cutoff)
        self._pruner.prune(left_out)
        if kept is not None and kept is not node:
            self._relaxation.price(kept, kept.price)
        return kept

    def dive(self, root: Node, node: Node) -> None:
        self._plans.dive_near_best(root, _SWEEPS)

    @property
    def effort(self) -> int:
        return self._pricer.effort

    def close_residual(self, root: Node, branches: int) -> Iterator[None]:
        """Cuts close what branching cannot, such as many sites that are nearly the same."""
        most_pairs = min(_MIP_PAIRS_A_BRANCH * branches, _MOST_MIP_PAIRS)
        bound = self.mip_bound(root, most_pairs, _MIP_NODES_A_BRANCH * branches)
        self._pruner.note(bound, "branching")
        yield

    def solve_by_mip(self, node: Node, most_pairs: int) -> bool:
        """Lower the node's bound. False if over `most_pairs` pairs could be in a better plan."""
        if not len(node.sites):
            self._plans.seat(node, 0)
            node.bound = -math.inf
        elif node.bound > self._pruner.cutoff:
            if (bound := self.mip_bound(node, most_pairs, _MOST_MIP_NODES)) == math.inf:
                return False
            node.bound = bound
        return True

    def mip_bound(self, node: Node, most_pairs: int, most_nodes: int) -> float:
        """Search the pairs that could be in a better plan. Infinite if they are too many."""
        pricer, problem = self._pricer, self._problem
        most_pairs = most_pairs if self.sees_units else -1
        if len(node.sites) > most_pairs or pricer.lengths(node.sites).sum() > 50 * most_pairs:
            return math.inf
        pricer.load(node.sites)
        self._relaxation.price(node, node.price, every_site=True)
        columns, moments, left_out = [], [], -math.inf
        for site, if_open in zip(node.sites, self._relaxation.bounds_if(node)[0], strict=True):
            bound = if_open + np.minimum(0, pricer.reduced_gains(site, node.price))
            kept = bound > self._pruner.cutoff
            left_out = max(left_out, bound[~kept].max(initial=-math.inf))
            pairs, times = pricer.column(site), pricer.moments_of(site)
            customer, value = pricer.table.customer[pairs][kept], pricer.table.value[pairs][kept]
            columns.append(Columns.packed(np.array([len(value)]), customer, value))
            moments.append(times._replace(first=times.first[kept], last=times.last[kept]))
        residual = Residual(node.sites, node.forced, Columns.joined(columns), moments)
        if (size := len(residual.columns.value)) > most_pairs:
            return math.inf
        most_nodes = (
            _UNLIMITED_NODES if most_nodes and size <= self._tuning.few_pairs else most_nodes
        )
        model = Model(problem, self._limits, residual)
        gap = self._pruner.gap
        plan, bays, bound = model.best(self._plans.best, gap, most_nodes, self._control)
        pricer.effort += 50_000 * size
        if plan is not None:
            self._plans.offer(*plan, bays)
        return min(node.bound, max(left_out, bound))
