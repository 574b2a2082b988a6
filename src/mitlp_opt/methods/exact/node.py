"""A node of the search tree: some sites decided, and the prices that bound the rest."""

import math
from dataclasses import dataclass, field, replace

import numpy as np

from mitlp_opt.core.arrays import Floats, Indices, Mask, where
from mitlp_opt.methods.exact.volume import NO_AVERAGE, Descent
from mitlp_opt.problem.problem import Problem

_FIRST_STEP_SIZE = 0.1


@dataclass
class Node:
    """The plans that open the first `forced` of `sites` and no site outside them.

    They open from `fewest` to `most` sites in all.
    """

    sites: Indices
    forced: int
    fewest: int
    most: int
    descent: Descent  # its `share` follows `sites`
    bound: float = math.inf
    # At the descent's prices: the bound that they give, and upper bounds on the sites' worths.
    value: float = math.inf
    worth: Floats | None = None
    spare: float = 1.0  # how many sites the core has beyond those chosen, as a multiple of them
    breadth: float = 2.0  # the core's pairs at a site, as a multiple of those it takes
    # For each row of `RuleMultipliers` that the node knows: its multiplier and its mean slack.
    # Nodes share these arrays, so they are replaced and never written to.
    multiplier: Floats = field(default_factory=lambda: np.empty(0))
    slack: Floats = field(default_factory=lambda: np.empty(0))

    @classmethod
    def root(cls, problem: Problem, price: Floats) -> "Node":
        required = where(problem.required)
        sites = np.append(required, where(problem.allowed & ~problem.required))
        step_size = np.array([_FIRST_STEP_SIZE, NO_AVERAGE])
        descent = Descent(price, np.zeros(len(price)), np.zeros(len(sites)), step_size)
        node = cls(sites, len(required), problem.still_needed(0), problem.k, descent)
        return node.under_rules(problem).with_room(problem)

    @property
    def is_empty(self) -> bool:
        return self.bound == -math.inf

    @property
    def nbytes(self) -> int:
        return 16 * (len(self.descent.price) + len(self.multiplier)) + 24 * len(self.sites)

    def restart(self) -> None:
        """Take long steps again, since a decision has moved the optimum."""
        self.descent.step_size[0] = max(self.descent.step_size[0], _FIRST_STEP_SIZE)

    def narrowed(self, problem: Problem, opened: Mask, closed: Mask) -> "Node":
        """A copy with more sites decided. The masks follow `sites`."""
        return self._decided(opened, closed).under_rules(problem)

    def counting(self, fewest: int, most: int) -> "Node":
        """A copy with other limits on the number of open sites."""
        nothing = np.zeros(len(self.sites), np.bool_)
        return replace(self._decided(nothing, nothing), fewest=fewest, most=most)

    def with_room(self, problem: Problem) -> "Node":
        """Under `serve_all`, with at least as many sites as it takes to hold everyone.

        The relaxation would open a fraction of the last one, and pay only that much of its cost.
        """
        if not problem.serve_all or self.is_empty:
            return self
        people = int(problem.counts.sum())
        capacity = np.minimum(problem.capacity[self.sites], people).astype(np.float64)
        lacking = people - capacity[: self.forced].sum()
        room = np.cumsum(np.append(0.0, np.sort(capacity[self.forced :])[::-1]))
        needed = self.forced + int(np.searchsorted(room, lacking))
        if needed > min(self.most, len(self.sites)):
            return self._emptied()
        if needed <= max(self.fewest, self.forced):
            return self
        return replace(self, fewest=needed).under_rules(problem)

    def under_rules(self, problem: Problem) -> "Node":
        """Without the sites that the rows or the spacing now rule out."""
        if problem.rules is None:
            return self
        opened, others = self.sites[: self.forced], self.sites[self.forced :]
        joinable = problem.rules.joinable(opened, others, self.fewest - self.forced)
        nothing = np.zeros(len(self.sites), np.bool_)
        if joinable is None:
            return self._emptied()
        if joinable.all():
            return self
        return self._decided(nothing, np.append(nothing[: self.forced], ~joinable))

    def _emptied(self) -> "Node":
        nothing = np.zeros(len(self.sites), np.bool_)
        return replace(self._decided(nothing, ~nothing), bound=-math.inf, value=-math.inf)

    def _decided(self, opened: Mask, closed: Mask) -> "Node":
        opened = opened | (np.arange(len(self.sites)) < self.forced)
        order = np.append(where(opened), where(~opened & ~closed))
        price, shortfall, share, step_size = self.descent
        return replace(
            self,
            sites=self.sites[order],
            forced=int(opened.sum()),
            descent=Descent(price.copy(), shortfall.copy(), share[order], step_size.copy()),
            worth=None if self.worth is None else self.worth[order],
        )
