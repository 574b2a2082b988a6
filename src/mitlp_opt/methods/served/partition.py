"""The proved optimum with served peers, as one group of customers for each open site.

Column generation finds prices at which the sites' best groups bound every plan, and branching
settles which sites are open. A plan within some slack of a bound uses only groups within that
slack of their site's best, so those are listed and handed to a MIP.
"""

import math
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from mitlp_opt.core.arrays import Floats, Indices, where
from mitlp_opt.core.control import Control, InnerControl, Stopped
from mitlp_opt.demand.paper.peers import served_peers
from mitlp_opt.methods.branching.pruner import Pruner
from mitlp_opt.methods.branching.relaxation import Relaxation
from mitlp_opt.methods.branching.tree import Pacing, Tree
from mitlp_opt.methods.served.greedy import polish, seating_of
from mitlp_opt.methods.served.groups import TooLarge, check_customers
from mitlp_opt.methods.served.master import Group, GroupBranch, GroupPricer, Master, Priced, Prices
from mitlp_opt.methods.served.seating import plan_of, revalued
from mitlp_opt.problem.problem import OPTIMAL_GAP, Assignment, Plan, Problem

MOST_SITES = 1000
MOST_PEOPLE = 1000
_SMOOTHING = 0.7  # the best prices' share in the next ones tried, which damps the LP's swings
_ROUNDING = 5e-10


class Effort(NamedTuple):
    steps: float  # of all searches for groups
    rounds: float  # of pricing, in each branch
    groups: tuple[int, ...]  # listed for each of a branch's MIPs in turn
    nodes: int  # of each MIP


def check_size(problem: Problem) -> None:
    if problem.allowed.sum() > MOST_SITES:
        raise TooLarge(f"{MOST_SITES:,} sites")
    if np.count_nonzero(problem.counts) > MOST_PEOPLE:
        raise TooLarge(f"{MOST_PEOPLE:,} customers")


@dataclass
class Node:
    branch: GroupBranch
    priced: Priced  # at the best prices so far
    openness: Floats  # by slot, in the master's LP
    bound: float

    @property
    def value(self) -> float:
        return self.priced.bound

    @property
    def nbytes(self) -> int:
        return self.priced.prices.customer.nbytes + 18 * len(self.openness)


class Partition(Relaxation[Node]):
    """`plan` and `bound` are true at every moment. Past a limit, `TooLarge` is raised.

    Under `serve_all`, a plan must serve as many as `start` does. The tree's sites are slots.
    """

    noise = _ROUNDING
    worst, scale = -math.inf, 1.0  # there is a plan from the start

    def __init__(
        self, problem: Problem, start: Plan, gap: float, effort: Effort, control: Control
    ) -> None:
        check_size(problem)
        self._problem, self._effort, self._control = problem, effort, control
        # The caller may have a better bound to report, or be solving a larger problem.
        self._pruner = Pruner(self, 1e-9 if gap <= OPTIMAL_GAP else gap, InnerControl(control))
        self._sites = where(problem.allowed)
        rows = start.assignment
        self._least_served = len(rows.customer) * problem.serve_all
        self._pricer = GroupPricer(problem, self._least_served, effort.steps, control)

        self.value, groups = -math.inf, []
        self._best: list[Group] = []
        for site in start.sites.tolist():
            customers = np.sort(rows.customer[rows.site == site])
            value = served_peers(problem).value(site, customers) + problem.bonus[site]
            groups.append(Group(int(np.searchsorted(self._sites, site)), customers, value))
        self._offer(groups)
        self._lp = self._master()

    @property
    def plan(self) -> Plan:
        groups = {int(self._sites[group.slot]): group.customers for group in self._best}
        return plan_of(self._problem, groups)

    @property
    def bound(self) -> float:
        return self._pruner.bound

    def run(self) -> None:
        problem, master, nobody = self._problem, self._lp, np.empty(0, np.int32)
        master.add([Group(slot, nobody, it) for slot, it in enumerate(problem.bonus[self._sites])])
        rows, price = self.plan.assignment, np.zeros(len(problem.counts))
        price[rows.customer] = rows.value.clip(0) / 2
        whole = self._under_rules(
            GroupBranch(problem.required[self._sites], problem.allowed[self._sites])
        )
        assert whole is not None  # it holds the first plan
        root = self._generate(whole, Prices(price, 0.0), None)
        Tree(root, len(self._sites), self, self._pruner, Pacing(), self._control).run()
        if self.bound > self._pruner.cutoff:
            self._control.check()
            effort = self._effort
            raise TooLarge(f"{effort.groups[-1]:,} hopeful groups and {effort.nodes:,} branches")

    def undecided(self, node: Node) -> tuple[Indices, Floats]:
        slots = where((node.openness > 1e-6) & ~node.branch.required)
        return slots, node.openness[slots].clip(0, 1)

    def child(self, parent: Node, site: int, is_open: bool) -> Node | None:
        required, allowed = (mask.copy() for mask in parent.branch)
        required[site] = allowed[site] = is_open
        if self._problem.exactly_k and allowed.sum() < self._problem.k:
            return None
        branch = self._under_rules(GroupBranch(required, allowed))
        return branch and self._generate(branch, parent.priced.prices, parent)

    def settle(self, leaf: Node) -> float:
        """A short list may not prove the optimum, but a better plan from it shortens the next."""
        bound, gap = leaf.bound, self._pruner.gap / 2
        with suppress(Stopped):  # the bound so far counts, even if the time is up
            for room in self._effort.groups:
                if bound <= self._pruner.cutoff:
                    break
                slack, groups = self._near_best(leaf.branch, leaf.priced, room)
                master = self._master()
                master.add(groups)
                solved = master.solve(self._best, gap, self._effort.nodes, self._control)
                self._offer(solved.groups)
                # The solver's own figure for its plan is exact only to its tolerances.
                listed = self.value if solved.bound < self.value + 1e-8 else solved.bound
                bound = min(bound, max(listed, leaf.value - slack))
        return bound

    def _under_rules(self, branch: GroupBranch) -> GroupBranch | None:
        """Without the sites that the rows or the spacing rule out; None if no plan is left."""
        if (rules := self._problem.rules) is None:
            return branch
        opened, others = self._sites[branch.required], where(branch.allowed & ~branch.required)
        needed = self._problem.still_needed(len(opened))
        if (joinable := rules.joinable(opened, self._sites[others], needed)) is None:
            return None
        allowed = branch.required.copy()
        allowed[others[joinable]] = True
        return GroupBranch(branch.required, allowed)

    def _generate(self, branch: GroupBranch, prices: Prices, parent: Node | None) -> Node:
        """Add groups until the LP is solved."""
        master, pruner, ceiling = self._lp, self._pruner, parent.bound if parent else math.inf

        def price(prices: Prices) -> tuple[Priced, list[Group]]:
            priced, groups = self._pricer.price(branch, prices)
            pruner.note(math.inf if parent else priced.bound, "pricing groups")
            return priced, groups

        master.restrict(*branch)
        best, groups = price(prices)
        master.add(groups)
        rounds, openness = 0, np.zeros(len(self._sites))
        while min(ceiling, best.bound) > pruner.cutoff and (relaxed := master.relax()):
            self._offer(relaxed.whole)
            openness = relaxed.openness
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
                priced, groups = price(mixed)
                best = min(best, priced, key=lambda each: each.bound)
                net, floor = new - service, relaxed.floor + 1e-11
                if master.add(
                    [g for g in groups if g.value - net[g.customers].sum() > floor[g.slot]]
                ):
                    break
            else:
                break
        return Node(branch, best, openness, min(ceiling, best.bound))

    def _near_best(
        self, branch: GroupBranch, priced: Priced, room: int
    ) -> tuple[float, list[Group]]:
        """The widest slack tried whose groups fit in `room`, and those groups."""
        slack = priced.bound - self.value
        for _ in range(16):
            if (groups := self._pricer.within(branch, priced, slack, room)) is not None:
                return slack, groups
            slack *= 0.6
        return 0.0, []

    def _master(self) -> Master:
        master = Master(self._problem, self._sites, self._least_served)
        master.add(self._best)
        return master

    def _offer(self, groups: list[Group] | None) -> None:
        if groups is None or not self._problem.permits(self._sites[[it.slot for it in groups]]):
            return
        if (value := sum(group.value for group in groups)) > self.value:
            self._best, self.value = groups, float(value)


# No clock limits an assignment, so these keep it to seconds.
_EFFORT = Effort(steps=2_000_000_000, rounds=1000, groups=(1000, 4000, 16_000), nodes=500)


def prove_assignment(
    problem: Problem, sites: Indices, best_case: Assignment, control: Control
) -> Assignment:
    """`best_case` is the optimal assignment on the pairs' best cases."""
    # No value off route is above `rest`, and those on route need no second look.
    rest = problem.source.outline(control).rest
    if (best_case.value > rest[best_case.site]).all():
        return best_case
    sites = np.sort(sites).astype(np.int32)
    rows = revalued(problem, Plan(sites, best_case)).assignment
    if best_case.value.sum() - rows.value.sum() < 1e-10:
        return rows

    is_open = np.zeros(len(problem.allowed), np.bool_)
    is_open[sites] = True
    fixed = replace(
        problem,
        bonus=np.zeros(len(is_open)),
        k=len(sites),
        exactly_k=True,
        required=is_open,
        allowed=is_open,
    )
    check_size(fixed)
    for site in sites.tolist():
        catchment = served_peers(problem).catchment(site)
        check_customers(catchment.only(problem.counts[catchment.customer] > 0))
    seating = seating_of(problem, sites, rows, control, movable=True)
    polish(served_peers(problem).terms, seating, problem.serve_all, control)
    start = Plan(sites, seating.assignment(served_peers(problem).terms))
    partition = Partition(fixed, start, 0.0, _EFFORT, control)
    partition.run()
    return partition.plan.assignment
