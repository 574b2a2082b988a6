"""The proved optimum with served peers, as one group of customers for each open site.

Column generation finds prices at which the sites' best groups bound every plan. A plan within
some slack of that bound uses only groups within that slack of their site's best, so those are
listed and handed to a MIP.
"""

import math
from typing import NamedTuple

import numpy as np

from mitlp_opt.arrays import Floats, Indices, where
from mitlp_opt.assignment.served.groups import GroupSearch, TooLarge, check_customers
from mitlp_opt.assignment.served.master import Group, Master, Prices
from mitlp_opt.assignment.served.plans import plan_of
from mitlp_opt.model.problem import OPTIMAL_GAP, Plan, Problem
from mitlp_opt.runtime.control import Control

MOST_SITES = 1000
MOST_PEOPLE = 1000
_SMOOTHING = 0.7  # the best prices' share in the next ones tried, which damps the LP's swings
_ROUNDING = 5e-10


class Effort(NamedTuple):
    steps: float  # of all searches for groups
    rounds: float  # of pricing
    groups: tuple[int, ...]  # in each MIP in turn
    nodes: int  # of each MIP


class _Priced(NamedTuple):
    bound: float
    prices: Prices
    worth: Floats  # by slot: the bonus and the best group's profit


def check_size(problem: Problem) -> None:
    if problem.allowed.sum() > MOST_SITES:
        raise TooLarge(f"{MOST_SITES:,} sites")
    if np.count_nonzero(problem.counts) > MOST_PEOPLE:
        raise TooLarge(f"{MOST_PEOPLE:,} customers")


class Partition:
    """`plan` and `bound` are true at every moment. Past a limit, `TooLarge` is raised.

    Under `serve_all`, a plan must serve as many as `start` does.
    """

    def __init__(
        self, problem: Problem, start: Plan, gap: float, effort: Effort, control: Control
    ) -> None:
        assert problem.peers is not None
        check_size(problem)
        self._problem, self._peers = problem, problem.peers
        self._effort, self._control = effort, control
        self._gap = 1e-9 if gap <= OPTIMAL_GAP else gap * (1 - 1e-3)
        self._sites = where(problem.allowed)
        self._bonus, self._required = problem.bonus[self._sites], problem.required[self._sites]
        self._least_served = len(start.assignment.customer) * problem.serve_all
        self._steps = 0
        self._searches = []
        for site in self._sites.tolist():
            control.check()
            reach = self._peers.reach(site)
            reach = reach.only(problem.counts[reach.customer] > 0)
            check_customers(reach)
            self._searches.append(
                GroupSearch(self._peers.terms, reach, int(problem.capacity[site]))
            )
        self.value, self.bound = -math.inf, math.inf
        self._best: list[Group] = []
        rows, groups = start.assignment, []
        for site in start.sites.tolist():
            customers = np.sort(rows.customer[rows.site == site])
            value = self._peers.value(site, customers) + problem.bonus[site]
            groups.append(Group(int(np.searchsorted(self._sites, site)), customers, value))
        self._offer(groups)

    @property
    def plan(self) -> Plan:
        groups = {int(self._sites[group.slot]): group.customers for group in self._best}
        return plan_of(self._problem, groups)

    @property
    def finished(self) -> bool:
        return self.bound <= self._cutoff

    @property
    def _cutoff(self) -> float:
        return self.value + max(self._gap * abs(self.value), _ROUNDING)

    def run(self) -> None:
        master = self._master()
        priced = self._generate(master)
        for room in self._effort.groups:
            if self.finished:
                return
            slack, groups = self._near_best(priced, room)
            last = self._master()
            last.add(groups if slack >= priced.bound - self._cutoff else groups + master.groups)
            solved = last.solve(self._best, self._gap / 2, self._effort.nodes, self._control)
            self._offer(solved.groups)
            # The solver's own figure for its plan is exact only to its tolerances.
            inside = self.value if solved.bound < self.value + 1e-8 else solved.bound
            self.bound = min(self.bound, max(inside, priced.bound - slack))
            self._control.check()
        if not self.finished:
            effort = self._effort
            raise TooLarge(f"{effort.groups[-1]:,} hopeful groups and {effort.nodes:,} branches")

    def _master(self) -> Master:
        master = Master(self._problem, self._sites, self._least_served)
        master.add(self._best)
        return master

    def _offer(self, groups: list[Group] | None) -> None:
        if groups is not None and (value := sum(group.value for group in groups)) > self.value:
            self._best, self.value = groups, float(value)

    def _generate(self, master: Master) -> _Priced:
        """Add groups to `master` until its LP is solved. Returns the best prices seen."""
        nobody = np.empty(0, np.int32)
        master.add([Group(slot, nobody, bonus) for slot, bonus in enumerate(self._bonus)])
        best, groups = self._price(self._first_prices())
        master.add(groups)
        rounds = 0
        while not self.finished and (relaxed := master.relax()):
            self._offer(relaxed.whole)
            if best.bound - relaxed.value < _ROUNDING / 2:
                break
            if (rounds := rounds + 1) > self._effort.rounds:
                raise TooLarge(f"{self._effort.rounds:,} rounds of pricing")
            new, service = relaxed.prices
            for share in (_SMOOTHING, 0.0):
                mixed = Prices(
                    share * best.prices.customer + (1 - share) * new,
                    share * best.prices.service + (1 - share) * service,
                )
                priced, groups = self._price(mixed)
                best = min(best, priced, key=lambda each: each.bound)
                gaining = [
                    it
                    for it in groups
                    if it.value - (new[it.customers] - service).sum()
                    > relaxed.floor[it.slot] + 1e-11
                ]
                if master.add(gaining):
                    break
            else:
                break
        return best

    def _first_prices(self) -> Prices:
        """Half of what each customer brings to the plan in hand."""
        rows, price = self.plan.assignment, np.zeros(len(self._problem.counts))
        price[rows.customer] = rows.value.clip(0) / 2
        return Prices(price, 0.0)

    def _price(self, prices: Prices) -> tuple[_Priced, list[Group]]:
        net, worth, groups = prices.customer - prices.service, self._bonus.copy(), []
        for slot, search in enumerate(self._searches):
            self._control.check()
            leaders, profits = search.best(net[search.reach.customer])
            self._count_steps(search)
            worth[slot] += profits[-1]
            groups += self._groups(slot, leaders, profits, net)
        chosen = self._optional_worths(worth).sum() + worth[self._required].sum()
        bound = float(prices.customer.sum() - prices.service * self._least_served + chosen)
        self.bound = min(self.bound, bound)
        self._control.report("pricing groups")
        return _Priced(bound, prices, worth), groups

    def _groups(
        self, slot: int, members: list[Indices], profits: Floats, net: Floats
    ) -> list[Group]:
        return [
            Group(slot, customers, float(profit + net[customers].sum() + self._bonus[slot]))
            for customers, profit in zip(members, profits, strict=True)
        ]

    def _optional_worths(self, worth: Floats) -> Floats:
        """What the bound takes for each place that no required site fills, falling."""
        places = self._problem.k - int(self._required.sum())
        best = -np.sort(-worth[~self._required])[:places]
        return best if self._problem.exactly_k else best.clip(0)

    def _near_best(self, priced: _Priced, room: int) -> tuple[float, list[Group]]:
        """A slack, and at most `room` groups that make up every plan within it of the bound."""
        net = priced.prices.customer - priced.prices.service
        displaced = self._optional_worths(priced.worth).min(initial=np.inf)
        penalty = np.where(self._required, 0.0, (displaced - priced.worth).clip(0))
        slack = priced.bound - self.value
        for _ in range(16):
            groups: list[Group] = []
            for slot in np.flatnonzero(penalty <= slack).tolist():
                self._control.check()
                search = self._searches[slot]
                aim = priced.worth[slot] - self._bonus[slot] + penalty[slot] - slack - 1e-11
                found = search.above(net[search.reach.customer], aim, room - len(groups))
                self._count_steps(search)
                if found is None:
                    break
                groups += self._groups(slot, *found, net)
            else:
                return slack, groups
            slack *= 0.6
        return 0.0, []

    def _count_steps(self, search: GroupSearch) -> None:
        self._steps += search.steps
        if self._steps > self._effort.steps:
            raise TooLarge(f"{self._effort.steps:,} steps to search all sites' groups")
