"""Set partitioning over the groups found so far, and the bounds that its prices give."""

import math
from typing import NamedTuple

import highspy
import numpy as np

from mitlp_opt.core.arrays import Floats, Indices, Mask, offsets, where
from mitlp_opt.core.control import Control
from mitlp_opt.core.highs import new_highs, run_highs
from mitlp_opt.demand.paper.peers import served_peers
from mitlp_opt.methods.rules_in_mip import add_rules
from mitlp_opt.methods.served.groups import GroupSearch, TooLarge, check_customers
from mitlp_opt.problem.problem import Problem
from mitlp_opt.problem.rules import Rules

_COST_SCALE = 1024.0  # lifts the values clear of the solver's absolute tolerances
_PENALTY = 1000.0


class Group(NamedTuple):
    slot: int  # the site's place among those in play
    customers: Indices
    value: float  # with the site's bonus


class Prices(NamedTuple):
    """The dual prices of the customers' rows and of the number served. None is negative."""

    customer: Floats
    service: float


class Relaxed(NamedTuple):
    value: float
    prices: Prices
    floor: Floats  # by slot: a group is worth adding if its profit, with the bonus, is greater
    openness: Floats  # by slot
    whole: list[Group] | None  # the solution, if it is a plan


class Solved(NamedTuple):
    groups: list[Group] | None
    bound: float  # on plans made of the master's groups


class Master:
    """Rows: customers, then sites, the number of sites, and the number served.

    Column 0 makes up the number served at a penalty, so that the LP always has a solution.
    Only the MIP knows of a budget and a spacing; branching keeps the LP to them.
    """

    def __init__(self, problem: Problem, sites: Indices, least_served: int) -> None:
        self.groups: list[Group] = []
        self._known: set[tuple[int, bytes]] = set()
        self._people, self._slots = len(problem.counts), len(sites)
        self._sites, self._rules = sites, problem.rules
        self._highs = new_highs(presolve="off", simplex_strategy=4)  # primal, as columns come
        k = problem.k
        lower = [np.full(self._people, -np.inf), np.where(problem.required[sites], 1, -np.inf)]
        lower += [np.array([k if problem.exactly_k else -np.inf, least_served or -np.inf])]
        upper = np.append(np.ones(self._people + self._slots), [k, np.inf])
        none = np.empty(0, np.int32)
        starts = np.zeros(len(upper), np.int32)
        self._highs.addRows(len(upper), np.concatenate(lower), upper, 0, starts, none, np.empty(0))
        last = np.array([len(upper) - 1], np.int32)
        self._highs.addCol(_COST_SCALE * _PENALTY, 0.0, np.inf, 1, last, np.ones(1))

    def restrict(self, required: Mask, allowed: Mask) -> None:
        """Both are by slot."""
        for slot in range(self._slots):
            least = 1.0 if required[slot] else -np.inf
            self._highs.changeRowBounds(self._people + slot, least, float(allowed[slot]))

    def add(self, groups: list[Group]) -> int:
        """Returns how many were new."""
        rows, entries, before = [], [], len(self.groups)
        last = self._people + self._slots
        for group in groups:
            if (key := (group.slot, group.customers.tobytes())) not in self._known:
                self._known.add(key)
                self.groups.append(group)
                size = len(group.customers)
                rows.append([*group.customers.tolist(), self._people + group.slot, last])
                entries += [1.0] * (size + 2)
                if size:
                    rows[-1].append(last + 1)
                    entries.append(size)
        if new := self.groups[before:]:
            cost = -_COST_SCALE * np.array([group.value for group in new])
            start = offsets(np.array([len(row) for row in rows]))[:-1].astype(np.int32)
            bounds = np.zeros(len(new)), np.full(len(new), np.inf)
            index = np.concatenate(rows).astype(np.int32)
            self._highs.addCols(
                len(new), cost, *bounds, len(index), start, index, np.array(entries)
            )
        return len(new)

    def relax(self) -> Relaxed | None:
        """None if the solver fails."""
        highs = self._highs
        run_highs(highs)
        if highs.getModelStatus() != highspy.HighsModelStatus.kOptimal:
            return None
        solution = highs.getSolution()
        dual, share = -np.array(solution.row_dual) / _COST_SCALE, np.array(solution.col_value)
        prices = Prices(dual[: self._people].clip(0), max(0.0, -dual[-1]))
        is_whole = np.abs(share - np.rint(share)).max() < 1e-7 and share[0] < 0.5
        return Relaxed(
            -highs.getInfo().objective_function_value / _COST_SCALE,
            prices,
            dual[self._people : -2] + dual[-2],
            np.array(solution.row_value)[self._people : -2],
            self._chosen(share) if is_whole else None,
        )

    def solve(self, start: list[Group], gap: float, most_nodes: int, control: Control) -> Solved:
        """As a MIP, after which the master cannot be used again. Add `start` first."""
        highs, size = self._highs, 1 + len(self.groups)
        every = np.arange(size, dtype=np.int32)
        highs.changeColsBounds(size, every, np.zeros(size), (every > 0).astype(np.float64))
        highs.changeColsIntegrality(size, every, np.ones(size, np.uint8))
        self._set(mip_rel_gap=gap, mip_abs_gap=0.0, mip_max_nodes=most_nodes, simplex_strategy=1)
        self._set(time_limit=control.remaining)
        values = ((every > 0) & (every <= len(start))).astype(np.float64)
        if self._rules:
            self._add_rules(self._rules)
            values = np.append(values, np.isin(range(self._slots), [it.slot for it in start]))
        highs.setSolution(len(values), np.arange(len(values), dtype=np.int32), values)
        run_highs(highs, control, "choosing among groups")
        status, info, ends = highs.getModelStatus(), highs.getInfo(), highspy.HighsModelStatus
        groups = None
        if info.primal_solution_status == highspy.kSolutionStatusFeasible:
            groups = self._chosen(np.array(highs.getSolution().col_value))
        trusted = status in (ends.kOptimal, ends.kTimeLimit, ends.kInterrupt, ends.kSolutionLimit)
        if not trusted or not math.isfinite(info.mip_dual_bound):
            return Solved(groups, math.inf)
        return Solved(groups, -info.mip_dual_bound / _COST_SCALE)

    def _add_rules(self, rules: Rules) -> None:
        """After the groups comes a column for each site, which is 1 if any of its groups is."""
        highs, slots, first = self._highs, self._slots, 1 + len(self.groups)
        rows = self._people + np.arange(slots, dtype=np.int32)
        least = np.array(highs.getLp().row_lower_)[rows].clip(0)
        starts, ones = np.arange(slots, dtype=np.int32), np.ones(slots)
        highs.addCols(slots, np.zeros(slots), least, ones, slots, starts, rows, -ones)
        highs.changeColsIntegrality(slots, first + starts, np.ones(slots, np.uint8))
        for row in rows.tolist():
            highs.changeRowBounds(row, 0.0, 0.0)
        add_rules(highs, rules, self._sites, first)

    def _chosen(self, share: Floats) -> list[Group]:
        return [self.groups[i] for i in np.flatnonzero(share[1 : 1 + len(self.groups)] > 0.5)]

    def _set(self, **options: object) -> None:
        for name, setting in options.items():
            self._highs.setOptionValue(name, setting)


class GroupBranch(NamedTuple):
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
        self._problem, self._least_served, self._control = problem, least_served, control
        self._most_steps, self._steps = most_steps, 0
        self._bonus = problem.bonus[problem.allowed]
        self._searches = []
        for site in where(problem.allowed).tolist():
            control.check()
            catchment = served_peers(problem).catchment(site)
            catchment = catchment.only(problem.counts[catchment.customer] > 0)
            check_customers(catchment)
            capacity = int(problem.capacity[site])
            self._searches.append(GroupSearch(served_peers(problem).terms, catchment, capacity))

    def price(self, branch: GroupBranch, prices: Prices) -> tuple[Priced, list[Group]]:
        """The bound at these prices, and a few good groups of each site."""
        net, groups = prices.customer - prices.service, []
        worth = np.where(branch.allowed, self._bonus, -np.inf)
        for slot in where(branch.allowed).tolist():
            search = self._searches[slot]
            members, profits = search.best(net[search.catchment.customer])
            self._count_steps(search)
            worth[slot] += profits[-1]
            groups += self._groups(slot, members, profits, net)
        chosen = self._optional_worths(branch, worth).sum() + worth[branch.required].sum()
        bound = float(prices.customer.sum() - prices.service * self._least_served + chosen)
        return Priced(bound, prices, worth), groups

    def within(
        self, branch: GroupBranch, priced: Priced, slack: float, room: int
    ) -> list[Group] | None:
        """The groups of every plan within `slack` of the bound; None if more than `room`."""
        net, slots = priced.prices.customer - priced.prices.service, where(branch.allowed)
        displaced = self._optional_worths(branch, priced.worth).min(initial=np.inf)
        groups: list[Group] = []
        for slot in slots.tolist():
            worth, search = priced.worth[slot], self._searches[slot]
            left = slack - (0.0 if branch.required[slot] else max(0.0, displaced - worth))
            if left >= 0:
                aim = worth - self._bonus[slot] - left - 1e-11
                found = search.above(net[search.catchment.customer], aim, room - len(groups))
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

    def _optional_worths(self, branch: GroupBranch, worth: Floats) -> Floats:
        """What the bound takes for each place that no required site fills."""
        places = self._problem.k - int(branch.required.sum())
        best = -np.sort(-worth[~branch.required])[:places]
        return best if self._problem.exactly_k else best.clip(0)

    def _count_steps(self, search: GroupSearch) -> None:
        self._control.check()
        self._steps += search.steps
        if self._steps > self._most_steps:
            raise TooLarge(f"{self._most_steps:,} steps to search all sites' groups")
