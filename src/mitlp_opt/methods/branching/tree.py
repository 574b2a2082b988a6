"""Branch and bound on sites, best bound first, with dives and other means in between."""

import heapq
import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Generic, NamedTuple

import numpy as np

from mitlp_opt.core.arrays import Floats, Indices
from mitlp_opt.core.control import Control
from mitlp_opt.methods.branching.pruner import Pruner
from mitlp_opt.methods.branching.relaxation import Node, Relaxation

_MOST_MISSES = 8  # dives in a row that find nothing, after which they get no rarer
_LEAST_MOVE = 0.05  # of a share, so that a site that hardly moved does not seem to matter most


@dataclass(frozen=True)
class Pacing:
    """How a tree spends its memory and its effort. It changes no bound's truth."""

    most_queued_bytes: int = 300_000_000  # beyond which new branches go depth first
    first_dive_after: int = 8  # branches
    # The effort between dives, as a multiple of the last one's: while they pay, and once they stop.
    between_dives: tuple[float, float] = (1, 9)
    first_residual_after: int = 8  # branches; it is tried again each time that they grow fourfold
    # Where an assignment takes a search of its own, a leaf waits until its bound is the highest.
    leaves_wait: bool = False


class Decision(NamedTuple):
    site: int
    is_open: bool
    moved: float  # how far it moves the site's share


class PseudoCosts:
    """By side and site, how far past decisions lowered the bound for each unit of share moved."""

    def __init__(self, sites: int) -> None:
        self._drop, self._seen = np.zeros((2, 2, sites + 1))  # the last is for `NUMBER`

    def record(self, decision: Decision, drop: float) -> None:
        entry = int(decision.is_open), decision.site
        self._drop[entry] += max(0.0, drop) / max(decision.moved, _LEAST_MOVE)
        self._seen[entry] += 1

    def best(self, sites: Indices, share: Floats) -> tuple[Decision, Decision]:
        """Closing and opening the site whose two sides both promise to lower the bound most."""
        drop, seen = self._drop[:, sites], self._seen[:, sites]
        typical = drop.sum(axis=1, keepdims=True) / (seen.sum(axis=1, keepdims=True) + 1)
        typical[typical == 0] = typical.max() or 1.0
        expected = (drop + typical) / (seen + 1) * np.stack([share, 1 - share])
        place = expected.prod(axis=0).argmax()
        site, part = int(sites[place]), float(share[place])
        return Decision(site, False, part), Decision(site, True, 1 - part)


class Tree(Generic[Node]):
    """A branch is a parent and a decision, or a leaf and None. It is bounded in its turn."""

    def __init__(
        self,
        root: Node,
        sites: int,
        relaxation: Relaxation[Node],
        pruner: Pruner,
        pacing: Pacing,
        control: Control,
    ) -> None:
        """`root` has been bounded. `sites` is how many the problem has."""
        self._root, self._relaxation, self._pruner = root, relaxation, pruner
        self._pacing, self._control = pacing, control
        self._costs = PseudoCosts(sites)
        self._queue: list[tuple[float, int, Node, Decision | None]] = []
        self._stack: list[tuple[Node, Decision | None]] = []
        self._order = itertools.count()
        self._most_queued = 2 * pacing.most_queued_bytes // max(1, root.nbytes)  # two share a node
        self._branches = self._misses = 0
        self._next_dive = 0.0

    def run(self) -> None:
        for _ in self.steps():
            pass

    def steps(self) -> Iterator[None]:
        """Run, pausing after each branch."""
        pruner, relaxation = self._pruner, self._relaxation
        node = self._split(self._root)
        next_residual, last_bound = self._pacing.first_residual_after, self._bound
        pruner.note(self._bound, "branching")
        if node is not None:
            self._dive_if_due(node)
        while not pruner.finished:
            self._control.check()
            if (node := self._explore()) is not None:
                relaxation.round(node)
                self._dive_if_due(node)
            if self._branches >= next_residual:
                # The bound falls about as far each time the branches grow fourfold. If one more
                # such fall would close the gap, branching is left to finish.
                if self._bound - pruner.cutoff > last_bound - self._bound:
                    yield from relaxation.close_residual(self._root, self._branches)
                next_residual, last_bound = 4 * next_residual, self._bound
            pruner.note(self._bound, "branching")
            yield

    @property
    def _bound(self) -> float:
        """Between branches, a bound on all that is still to be searched; -inf once nothing is."""
        top = -self._queue[0][0] if self._queue else -math.inf
        return max([top, *(node.bound for node, _ in self._stack)])

    def _explore(self) -> Node | None:
        """Bound the next branch and split it. Returns its node, unless nothing is left of it."""
        parent, decision = self._stack.pop() if self._stack else heapq.heappop(self._queue)[2:]
        if self._is_pruned(parent):
            return None
        self._branches += 1
        if decision is None:
            self._pruner.prune(self._relaxation.settle(parent))
            return None
        node = self._relaxation.child(parent, decision.site, decision.is_open)
        value = -math.inf if node is None else node.value
        self._costs.record(decision, parent.value - max(value, self._pruner.cutoff))
        return None if node is None else self._split(node)

    def _split(self, whole: Node) -> Node | None:
        if self._is_pruned(whole) or (node := self._relaxation.narrow(whole)) is None:
            return None
        sites, share = self._relaxation.undecided(node)
        if not len(sites) and not self._pacing.leaves_wait:
            self._pruner.prune(self._relaxation.settle(node))
            return None
        for decision in self._costs.best(sites, share) if len(sites) else [None]:
            if self._stack or len(self._queue) >= self._most_queued:
                self._stack.append((node, decision))
            else:
                heapq.heappush(self._queue, (-node.bound, -next(self._order), node, decision))
        return node

    def _is_pruned(self, node: Node) -> bool:
        if is_low := node.bound <= self._pruner.cutoff:
            self._pruner.prune(node.bound)
        return is_low

    def _dive_if_due(self, node: Node) -> None:
        relaxation, best = self._relaxation, self._pruner.best
        began, before = relaxation.effort, best.value
        if self._branches < self._pacing.first_dive_after or began < self._next_dive:
            return
        relaxation.dive(self._root, node)
        self._misses = min(self._misses + 1, _MOST_MISSES) if best.value == before else 0
        least, most = self._pacing.between_dives
        rest = least + (most - least) * self._misses / _MOST_MISSES
        self._next_dive = relaxation.effort + rest * (relaxation.effort - began)
