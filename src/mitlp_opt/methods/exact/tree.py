"""Branching on sites, best bound first."""

import heapq
import itertools
import math
from typing import NamedTuple

import numpy as np

from mitlp_opt.methods.exact.node import Part
from mitlp_opt.methods.exact.plans import Goal, Plans
from mitlp_opt.methods.exact.relaxation import Relaxation
from mitlp_opt.problem.problem import Problem

_STEPS_A_ROUND = 30
_MOST_ROUNDS = 6
_MOST_QUEUED_BYTES = 300_000_000
_CLOSE, _OPEN = 0, 1


class Branch(NamedTuple):
    """One side of a decision on a parent's site. The two sides share the parent's arrays."""

    parent: Part
    place: int
    side: int


class Tree:
    def __init__(
        self, problem: Problem, root: Part, relaxation: Relaxation, plans: Plans, goal: Goal
    ) -> None:
        self.explored = 0
        self._problem = problem
        self._relaxation = relaxation
        self._plans = plans
        self._goal = goal
        self._order = itertools.count()
        self._queue: list[tuple[float, int, Branch]] = []
        # Once the queue is as large as memory should get, new branches go depth first.
        self._stack: list[Branch] = []
        self._most_queued = _MOST_QUEUED_BYTES // (
            8 * (len(problem.counts) + len(root.toll)) + 12 * len(root.sites)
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

    def explore(self) -> Part | None:
        """Bound the next branch and split it. Returns its part, unless that was settled."""
        parent, place, side = self._stack.pop() if self._stack else heapq.heappop(self._queue)[2]
        if parent.bound <= self._goal.cutoff:
            self._goal.give_up(parent.bound)
            return None
        self.explored += 1
        decided = np.arange(len(parent.sites)) == place
        opened, closed = decided & (side == _OPEN), decided & (side == _CLOSE)
        part = self._tighten(parent.narrowed(self._problem, opened, closed))
        moved = abs(side - parent.walk.share[place])
        drop = parent.value - max(part.value, self._goal.cutoff)
        self._drop[side, parent.sites[place]] += max(0.0, drop) / max(moved, 0.05)
        self._seen[side, parent.sites[place]] += 1
        return self._split(part)

    def _tighten(self, part: Part) -> Part:
        relaxation, goal = self._relaxation, self._goal
        if relaxation.is_decided(part):
            return part
        part.restart()
        relaxation.price(part)
        # Aiming below the best plan keeps the steps long as the bound nears it.
        target = goal.target - (part.value - goal.target) / 2
        for _ in range(_MOST_ROUNDS):
            part, before = relaxation.fix(part), part.value
            if part.bound <= goal.cutoff or relaxation.is_decided(part):
                break
            walked = relaxation.improve(part, _STEPS_A_ROUND, target, goal.cutoff)
            if walked and before - part.value < 0.2 * (part.value - goal.cutoff):
                break
        return part

    def _split(self, part: Part) -> Part | None:
        relaxation, goal = self._relaxation, self._goal
        if part.bound <= goal.cutoff:
            goal.give_up(part.bound)
            return None
        if not relaxation.is_decided(part):
            part = relaxation.fix(part)
        if relaxation.is_decided(part):
            if self._problem.permits(sites := relaxation.rounded(part)):
                self._plans.evaluate(sites)
            return None
        place = self._most_telling(part)
        for side in _CLOSE, _OPEN:
            branch = Branch(part, place, side)
            if self._stack or len(self._queue) >= self._most_queued:
                self._stack.append(branch)
            else:
                heapq.heappush(self._queue, (-part.bound, -next(self._order), branch))
        return part

    def _most_telling(self, part: Part) -> int:
        """The site whose two sides both promise to lower the bound most."""
        sites, share = part.sites[part.forced :], part.walk.share[part.forced :].clip(0, 1)
        drop, seen = self._drop[:, sites], self._seen[:, sites]
        typical = (drop.sum(axis=1, keepdims=True) + 1e-12) / (seen.sum(axis=1, keepdims=True) + 1)
        rate = (drop + typical) / (seen + 1)
        expected = rate * np.stack([share, 1 - share])
        return part.forced + int(expected.prod(axis=0).argmax())
