"""Branching on sites and on the number that open, best bound first."""

import heapq
import itertools
import math
from typing import NamedTuple

import numpy as np

from mitlp_opt.methods.exact.node import Node
from mitlp_opt.methods.exact.plans import Plans, Pruner
from mitlp_opt.methods.exact.relaxation import Relaxation
from mitlp_opt.problem.problem import Problem

_STEPS_A_ROUND = 30
_MOST_ROUNDS = 6
_MOST_QUEUED_BYTES = 300_000_000
_CLOSE, _OPEN = 0, 1
_NUMBER = -1  # in place of a site: the decision is on how many sites open
_LEAST_FRACTION = 0.1  # of a site, by which their number must miss a whole one to be branched on


class Branch(NamedTuple):
    """One side of a decision on a site, or on `_NUMBER`. Both share the parent's arrays."""

    parent: Node
    place: int
    side: int


class Tree:
    def __init__(
        self, problem: Problem, root: Node, relaxation: Relaxation, plans: Plans, pruner: Pruner
    ) -> None:
        self.explored = 0
        self._problem = problem
        self._relaxation = relaxation
        self._plans = plans
        self._pruner = pruner
        self._order = itertools.count()
        self._queue: list[tuple[float, int, Branch]] = []
        # Once the queue is as large as memory should get, new branches go depth first.
        self._stack: list[Branch] = []
        self._most_queued = _MOST_QUEUED_BYTES // (
            8 * (len(problem.counts) + len(root.multiplier)) + 12 * len(root.sites)
        )
        # By side and site: how far past decisions lowered the bound for each unit of share moved.
        self._drop = np.zeros((2, len(problem.site_ids)))
        self._seen = np.zeros((2, len(problem.site_ids)))
        self._split(root)

    @property
    def bound(self) -> float:
        """On all that is still to be searched; -inf once nothing is."""
        top = -self._queue[0][0] if self._queue else -math.inf
        return max([top, *(branch.parent.bound for branch in self._stack)])

    def explore(self) -> Node | None:
        """Bound the next branch and split it. Returns its node, unless that was settled."""
        parent, place, side = self._stack.pop() if self._stack else heapq.heappop(self._queue)[2]
        if parent.bound <= self._pruner.cutoff:
            self._pruner.prune(parent.bound)
            return None
        self.explored += 1
        if place == _NUMBER:
            below = math.floor(_number_open(parent))
            limits = (below + 1, parent.most) if side == _OPEN else (parent.fewest, below)
            return self._split(self._tighten(parent.counting(*limits).under_rules(self._problem)))
        decided = np.arange(len(parent.sites)) == place
        opened, closed = decided & (side == _OPEN), decided & (side == _CLOSE)
        node = self._tighten(parent.narrowed(self._problem, opened, closed))
        moved = abs(side - parent.descent.share[place])
        drop = parent.value - max(node.value, self._pruner.cutoff)
        self._drop[side, parent.sites[place]] += max(0.0, drop) / max(moved, 0.05)
        self._seen[side, parent.sites[place]] += 1
        return self._split(node)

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

    def _split(self, node: Node) -> Node | None:
        relaxation, pruner = self._relaxation, self._pruner
        if node.bound <= pruner.cutoff:
            pruner.prune(node.bound)
            return None
        if not relaxation.is_decided(node):
            node = relaxation.fix(node)
        if relaxation.is_decided(node):
            if self._problem.permits(sites := relaxation.rounded(node)):
                self._plans.evaluate(sites)
            return None
        place = _NUMBER if self._splits_on_number(node) else self._branching_site(node)
        for side in _CLOSE, _OPEN:
            branch = Branch(node, place, side)
            if self._stack or len(self._queue) >= self._most_queued:
                self._stack.append(branch)
            else:
                heapq.heappush(self._queue, (-node.bound, -next(self._order), branch))
        return node

    def _splits_on_number(self, node: Node) -> bool:
        """Where sites are alike, closing one only moves its share on. Their number has no twin."""
        forced, slots, least = self._relaxation.quota(node)
        number = _number_open(node)
        is_fractional = abs(number - round(number)) > _LEAST_FRACTION
        return is_fractional and forced + least < number < forced + slots

    def _branching_site(self, node: Node) -> int:
        """The site whose two sides both promise to lower the bound most."""
        sites, share = node.sites[node.forced :], node.descent.share[node.forced :].clip(0, 1)
        drop, seen = self._drop[:, sites], self._seen[:, sites]
        typical = drop.sum(axis=1, keepdims=True) / (seen.sum(axis=1, keepdims=True) + 1)
        typical[typical == 0] = typical.max() or 1.0
        rate = (drop + typical) / (seen + 1)
        expected = rate * np.stack([share, 1 - share])
        return node.forced + int(expected.prod(axis=0).argmax())


def _number_open(node: Node) -> float:
    return node.forced + float(node.descent.share[node.forced :].sum())
