"""Bounds from prices: each site takes its best group, as if the others took nobody."""

from typing import NamedTuple

import numpy as np

from mitlp_opt.arrays import Floats, Indices, Mask, where
from mitlp_opt.assignment.served.groups import GroupSearch, TooLarge, check_customers
from mitlp_opt.assignment.served.master import Group, Prices
from mitlp_opt.model.problem import Problem
from mitlp_opt.runtime.control import Control


class Branch(NamedTuple):
    """The plans that open the `required` sites and only `allowed` ones, both by slot."""

    required: Mask
    allowed: Mask


class Priced(NamedTuple):
    bound: float  # on the branch
    prices: Prices
    worth: Floats  # by slot: the bonus and the best group's profit


class GroupPricer:
    """A slot is a place among the problem's allowed sites."""

    def __init__(
        self, problem: Problem, least_served: int, most_steps: float, control: Control
    ) -> None:
        assert problem.peers is not None
        self._problem, self._least_served, self._control = problem, least_served, control
        self._most_steps, self._steps = most_steps, 0
        self._bonus = problem.bonus[problem.allowed]
        self._searches = []
        for site in where(problem.allowed).tolist():
            control.check()
            reach = problem.peers.reach(site)
            reach = reach.only(problem.counts[reach.customer] > 0)
            check_customers(reach)
            capacity = int(problem.capacity[site])
            self._searches.append(GroupSearch(problem.peers.terms, reach, capacity))

    def price(self, branch: Branch, prices: Prices) -> tuple[Priced, list[Group]]:
        """The bound at these prices, and a few good groups of each site."""
        net, groups = prices.customer - prices.service, []
        worth = np.where(branch.allowed, self._bonus, -np.inf)
        for slot in where(branch.allowed).tolist():
            search = self._searches[slot]
            leaders, profits = search.best(net[search.reach.customer])
            self._count_steps(search)
            worth[slot] += profits[-1]
            groups += self._groups(slot, leaders, profits, net)
        chosen = self._optional_worths(branch, worth).sum() + worth[branch.required].sum()
        bound = float(prices.customer.sum() - prices.service * self._least_served + chosen)
        return Priced(bound, prices, worth), groups

    def within(self, branch: Branch, priced: Priced, slack: float, room: int) -> list[Group] | None:
        """The groups of every plan within `slack` of the bound; None if more than `room`."""
        net, slots = priced.prices.customer - priced.prices.service, where(branch.allowed)
        displaced = self._optional_worths(branch, priced.worth).min(initial=np.inf)
        groups: list[Group] = []
        for slot in slots.tolist():
            worth, search = priced.worth[slot], self._searches[slot]
            left = slack - (0.0 if branch.required[slot] else max(0.0, displaced - worth))
            if left >= 0:
                aim = worth - self._bonus[slot] - left - 1e-11
                found = search.above(net[search.reach.customer], aim, room - len(groups))
                self._count_steps(search)
                if found is None:
                    return None
                groups += self._groups(slot, found[0], found[1], net)
        return groups

    def _groups(
        self, slot: int, members: list[Indices], profits: Floats, net: Floats
    ) -> list[Group]:
        return [
            Group(slot, customers, float(profit + net[customers].sum() + self._bonus[slot]))
            for customers, profit in zip(members, profits, strict=True)
        ]

    def _optional_worths(self, branch: Branch, worth: Floats) -> Floats:
        """What the bound takes for each place that no required site fills."""
        places = self._problem.k - int(branch.required.sum())
        best = -np.sort(-worth[~branch.required])[:places]
        return best if self._problem.exactly_k else best.clip(0)

    def _count_steps(self, search: GroupSearch) -> None:
        self._control.check()
        self._steps += search.steps
        if self._steps > self._most_steps:
            raise TooLarge(f"{self._most_steps:,} steps to search all sites' groups")
