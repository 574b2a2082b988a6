"""A market, as the rest of the program calls on it. Given sites leave nothing to decide."""

from dataclasses import replace

from mitlp_opt.core.arrays import Indices, where
from mitlp_opt.core.control import Control
from mitlp_opt.core.figures import share
from mitlp_opt.core.findings import Finding
from mitlp_opt.methods.allocator import value_if_enough, with_before
from mitlp_opt.methods.registry import Method
from mitlp_opt.methods.split import SplitAllocator
from mitlp_opt.problem.market import share_out
from mitlp_opt.problem.problem import Assignment, Options, Outcome, Plan, Problem, Today


class MarketAllocator(SplitAllocator):
    def solve(
        self, method: Method, problem: Problem, options: Options, control: Control
    ) -> Outcome:
        control.scale = problem = with_before(problem, control)
        outcome = method.solver_for(problem.allocation)(problem, options, control)
        return replace(outcome, today=problem.today)

    def today(self, problem: Problem, control: Control) -> Today:
        existing = where(problem.existing)
        plan = Plan(existing, share_out(problem, existing, control))
        return Today(value_if_enough(problem, plan), plan)

    def assign(
        self, problem: Problem, sites: Indices, seconds: float, control: Control
    ) -> tuple[Assignment, tuple[Finding, ...]]:
        return share_out(problem, sites, control), ()

    def allocate(
        self, problem: Problem, sites: Indices, seconds: float, options: Options, control: Control
    ) -> Outcome:
        rows = share_out(problem, sites, control)
        if problem.is_enough(rows):
            return Outcome(Plan(sites, rows))
        reached = share(problem.served(rows).sum(), problem.counts.sum())
        return Outcome(
            infeasible=Finding(
                "share_missed",
                "the target is not met: these sites have a market share of {reached}",
                reached=reached,
            )
        )

    def value_of(self, problem: Problem, sites: Indices, control: Control) -> float:
        return value_if_enough(problem, Plan(sites, share_out(problem, sites, control)))

    def alone(self, problem: Problem, site: Indices, control: Control) -> Plan:
        """Rivals stay open."""
        return Plan(site, share_out(problem, site, control))
