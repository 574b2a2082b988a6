"""Split demand within capacities, which may hold on each day. Given sites are assigned exactly."""

from dataclasses import replace

import numpy as np

from mitlp_opt.core.arrays import Indices, where
from mitlp_opt.core.control import Control
from mitlp_opt.core.findings import Finding
from mitlp_opt.methods.allocator import Allocator, value_if_enough, with_before
from mitlp_opt.methods.assignment.flow import assign_by_flow
from mitlp_opt.methods.assignment.least_travel import assign_least_travel
from mitlp_opt.methods.goals import plan_for, pursue, with_least_travel
from mitlp_opt.methods.registry import Method
from mitlp_opt.methods.searching import run_search
from mitlp_opt.methods.spatial.method import solve_by_position, suits_positions
from mitlp_opt.problem.feasibility import no_choice, too_few_served
from mitlp_opt.problem.problem import Assignment, Options, Outcome, Plan, Problem, Today
from mitlp_opt.problem.scorer import objective_of


class SplitAllocator(Allocator):
    def solve(
        self, method: Method, problem: Problem, options: Options, control: Control
    ) -> Outcome:
        if problem.existing_count and problem.is_decided and not problem.allocation.is_search:
            return self._only_choice(method, problem, options, control)
        if method.takes_reduced and suits_positions(problem):
            return solve_by_position(method, with_before(problem, control), options, control)
        if method.is_direct(problem.goal):
            outcome = method.solver_for(problem.allocation)(problem, options, control)
            if problem.goal.is_a_sum or not method.proves:
                return outcome
            return with_least_travel(method, problem, outcome, options, control)
        if problem.day is None:
            return pursue(method, problem, options, control)
        from mitlp_opt.methods.dates import under_dates  # slow to import

        return under_dates(method, problem, options, control)

    def _only_choice(
        self, method: Method, problem: Problem, options: Options, control: Control
    ) -> Outcome:
        sites, plan = where(problem.required), problem.today and problem.today.plan
        if not problem.permits(sites):
            return Outcome(infeasible=no_choice(problem))
        if plan and np.array_equal(plan.sites, sites) and problem.is_enough(plan.assignment):
            outcome = Outcome(plan)
        else:
            outcome = self.allocate(problem, sites, control.remaining, options, control)
        if outcome.plan is None or not method.proves:
            return outcome
        return replace(outcome, bound=objective_of(problem, outcome.plan))

    def today(self, problem: Problem, control: Control) -> Today:
        existing = where(problem.existing)
        plan = Plan(existing, assign_least_travel(problem, existing, control))
        return Today(value_if_enough(problem, plan), plan)

    def assign(
        self, problem: Problem, sites: Indices, seconds: float, control: Control
    ) -> tuple[Assignment, tuple[Finding, ...]]:
        assign = assign_least_travel if problem.goal.is_by_travel else assign_by_flow
        return assign(problem, sites, control), ()

    def allocate(
        self, problem: Problem, sites: Indices, seconds: float, options: Options, control: Control
    ) -> Outcome:
        def assigned(problem: Problem, _: Options, control: Control) -> Outcome:
            rows, warnings = self.assign(problem, sites, seconds, control)
            if reason := too_few_served(problem, rows):
                closest = Plan(sites, rows) if problem.goal.is_by_travel else None
                return Outcome(infeasible=reason, closest=closest)
            return Outcome(Plan(sites, rows), warnings=warnings)

        if problem.goal.is_by_travel:
            return assigned(problem, options, control)
        only_these = replace(problem, allowed=np.isin(np.arange(len(problem.allowed)), sites))
        return run_search(assigned, only_these, options, control)

    def assign_quickly(self, problem: Problem, sites: Indices, control: Control) -> Assignment:
        return assign_least_travel(problem, sites, control.finishing("assignment"), only_worst=True)

    def value_of(self, problem: Problem, sites: Indices, control: Control) -> float:
        return value_if_enough(problem, Plan(sites, assign_least_travel(problem, sites, control)))

    def alone(self, problem: Problem, site: Indices, control: Control) -> Plan:
        if problem.goal.is_by_travel:
            return plan_for(problem, site, control.threads)
        customer, value = problem.values(site).column(0)
        order = np.lexsort((customer, -value))[: np.count_nonzero(value > 0)]
        counts = problem.counts[customer[order]]
        amount = np.clip(problem.capacity[site] - np.cumsum(counts) + counts, 0, counts)
        order, amount = order[amount > 0], amount[amount > 0]
        served = Assignment(np.repeat(site, len(order)), customer[order], amount, value[order])
        return Plan(site, served)
