"""The exact method's side of the tree: its nodes, its dives, and what closes a residual."""

import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from mitlp_opt.core.arrays import Floats, Indices
from mitlp_opt.core.control import Control, Stopped
from mitlp_opt.methods.branching import relaxation as tree
from mitlp_opt.methods.branching.pruner import Pruner
from mitlp_opt.methods.branching.tree import Pacing
from mitlp_opt.methods.exact.components import Components, Searcher, components_of
from mitlp_opt.methods.exact.node import Node
from mitlp_opt.methods.exact.plans import Plans
from mitlp_opt.methods.exact.pricing import Pricer
from mitlp_opt.methods.exact.relaxation import Relaxation
from mitlp_opt.methods.exact.residual import Amounts, Residual, residual_of, solve_residual
from mitlp_opt.methods.exact.rounding import Rounder
from mitlp_opt.problem.problem import Options, Problem

_STEPS_A_ROUND = 30
_MOST_ROUNDS = 6
_LEAST_FRACTION = 0.1  # of a site, by which their number must miss a whole one to be branched on
# A MIP's size is its number of amounts. A pair that shares an amount adds only an entry.
_LARGEST_MIP, _PAIRS_AN_AMOUNT = 20_000, 5
_MOST_MIP_CLASHES = 50_000
_SPARSE_SIZE_A_SITE = 16
_FEW_SITES, _FEW_SITES_MIP_AFTER = 60, 128
_MIP_NODES_A_BRANCH = 16  # HiGHS spends most of its time at its root, so a restart is costly
# Small components are settled at once. Larger ones are often easier for the MIP, which goes first.
_SMALL_COMPONENT, _ANY_COMPONENT_AFTER = 12, 512  # sites; branches


@dataclass(frozen=True)
class Tuning(Pacing):
    first_mip_after: float = 32  # branches
    mip_size_a_branch: int = 2
    # Where sites have few pairs the problem falls into nearly separate pieces. Branching multiplies
    # their trees, while the MIP's cuts close them together, so it is called much sooner.
    sparse_mip_size_a_branch: int = 150


TUNING = Tuning()


class Branching(tree.Relaxation[Node]):
    def __init__(
        self,
        problem: Problem,
        pricer: Pricer,
        relaxation: Relaxation,
        plans: Plans,
        pruner: Pruner,
        rounder: Rounder,
        start: Callable[[Problem, Control], Searcher],
        options: Options,
        tuning: Tuning,
        control: Control,
    ) -> None:
        """`start` begins the search of a component."""
        self._problem, self._pricer, self._relaxation = problem, pricer, relaxation
        self._plans, self._pruner, self._rounder, self._start = plans, pruner, rounder, start
        self._options, self._tuning, self._control = options, tuning, control
        self._random = np.random.default_rng(options.seed)

    def undecided(self, node: Node) -> tuple[Indices, Floats]:
        if self._relaxation.is_decided(node):
            return node.sites[:0], np.empty(0)
        if self._splits_on_number(node):
            return np.array([tree.NUMBER], np.int32), np.array([_number_open(node) % 1])
        return node.sites[node.forced :], node.descent.share[node.forced :].clip(0, 1)

    def child(self, parent: Node, site: int, is_open: bool) -> Node:
        if site == tree.NUMBER:
            below = math.floor(_number_open(parent))
            limits = (below + 1, parent.most) if is_open else (parent.fewest, below)
            return self._tighten(parent.counting(*limits).under_rules(self._problem))
        decided = parent.sites == site
        opened, closed = decided & is_open, decided & (not is_open)
        return self._tighten(parent.narrowed(self._problem, opened, closed))

    def settle(self, leaf: Node) -> float:
        if self._problem.permits(sites := self._relaxation.rounded(leaf)):
            self._plans.evaluate(sites)
        return -math.inf

    def narrow(self, node: Node) -> Node:
        return node if self._relaxation.is_decided(node) else self._relaxation.fix(node)

    def round(self, node: Node) -> None:
        self._rounder.round(node)

    def dive(self, root: Node, node: Node) -> None:
        keep = self._neighbourhood(node) if self._random.random() < 0.5 else None
        self._rounder.dive(node, node.value - self._pruner.target, keep)

    @property
    def effort(self) -> int:
        return self._pricer.effort

    def close_residual(self, root: Node, branches: int) -> Iterator[None]:
        """Try other means on what is left of the root, now that the best plan rules more out."""
        root = self._relaxation.fix(root)
        if root.is_empty:
            self._pruner.note(root.bound, "branching")
        size = min(self._tuning.sparse_mip_size_a_branch * branches, _LARGEST_MIP)
        if root.is_empty or not 0 < len(root.sites) <= size:
            return
        most_pairs = _PAIRS_AN_AMOUNT * size
        residual = residual_of(root, self._relaxation, self._pricer, self._pruner, most_pairs)
        if residual is None:
            return
        largest = _SMALL_COMPONENT if branches < _ANY_COMPONENT_AFTER else len(root.sites)
        if components := components_of(self._problem, root, residual, largest, self._control):
            self._pruner.prune(residual.left_out)
            yield from self._close_by_components(components)
        if not self._pruner.finished and branches >= self._tuning.first_mip_after:
            self._close_by_mip(root, residual, branches)

    def _close_by_components(self, components: Components) -> Iterator[None]:
        for bound in components.steps(self._start, self._plans):
            self._pruner.note(bound, "searching components")
            if self._pruner.finished:
                return
            yield

    def _close_by_mip(self, root: Node, residual: Residual, branches: int) -> None:
        """Cuts close what branching cannot, such as ties."""
        problem, pruner, sites = self._problem, self._pruner, len(root.sites)
        largest = self._tuning.mip_size_a_branch * branches
        if sites > _FEW_SITES or branches >= _FEW_SITES_MIP_AFTER:
            sparse = _SPARSE_SIZE_A_SITE * sites, self._tuning.sparse_mip_size_a_branch * branches
            largest = max(largest, min(sparse))
        amounts, pairs = Amounts.of(problem, residual), len(residual.columns.value)
        size = max(sites, len(amounts.first_pair), pairs // _PAIRS_AN_AMOUNT)
        if size > min(largest, _LARGEST_MIP):
            return
        if problem.rules and problem.rules.spacing.count_clashes(root.sites) > _MOST_MIP_CLASHES:
            return
        nodes = _MIP_NODES_A_BRANCH * branches
        answer = solve_residual(problem, root, residual, amounts, pruner, nodes, self._control)
        if answer.sites is not None:
            with suppress(Stopped):  # the bound counts too, even if the time is up
                self._plans.evaluate(answer.sites, stoppable=False)
        pruner.prune(residual.left_out)
        best, gap = self._plans.best, self._options.gap
        if answer.is_final and best and answer.bound - best.value <= gap / 2 * abs(best.value):
            # A small problem is searched beyond the gap, but the MIP cannot be more precise.
            pruner.prune(answer.bound)
            pruner.note(-math.inf, "branching")
        pruner.note(answer.bound, "branching")

    def _tighten(self, node: Node) -> Node:
        relaxation, pruner = self._relaxation, self._pruner
        node = node.with_room(self._problem)
        if relaxation.is_decided(node):
            return node
        node.restart()
        relaxation.price(node)
        # Aiming below the best plan keeps the steps long as the bound nears it.
        target = pruner.target - (node.value - pruner.target) / 2
        for _ in range(_MOST_ROUNDS):
            node, before = relaxation.fix(node), node.value
            if node.bound <= pruner.cutoff or relaxation.is_decided(node):
                break
            descended = relaxation.improve(node, _STEPS_A_ROUND, target, pruner.cutoff)
            if descended and before - node.value < 0.2 * (node.value - pruner.cutoff):
                break
        return node

    def _splits_on_number(self, node: Node) -> bool:
        """Where sites are alike, closing one only moves its share on. Their number has no twin."""
        forced, slots, least = self._relaxation.quota(node)
        number = _number_open(node)
        is_fractional = abs(number - round(number)) > _LEAST_FRACTION
        return is_fractional and forced + least < number < forced + slots

    def _neighbourhood(self, node: Node) -> Indices | None:
        """The best plan's sites that the relaxation mostly agrees with."""
        if self._plans.best is None:
            return None
        sites, share = node.sites[node.forced :], node.descent.share[node.forced :]
        agreed = np.isin(sites, self._plans.best.sites) & (
            share > self._random.random(len(share)) / 2
        )
        return sites[agreed][: self._relaxation.quota(node).slots]


def _number_open(node: Node) -> float:
    return node.forced + float(node.descent.share[node.forced :].sum())
