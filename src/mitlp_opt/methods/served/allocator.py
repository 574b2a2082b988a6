"""Given sites under served peers. Methods choose sites for them through their own solvers."""

from contextlib import suppress

from mitlp_opt.core.arrays import Indices
from mitlp_opt.core.control import Control, Stopped
from mitlp_opt.core.findings import Finding
from mitlp_opt.methods.assignment.flow import assign_by_flow
from mitlp_opt.methods.served.groups import TooLarge
from mitlp_opt.methods.served.method import ServedSearch
from mitlp_opt.methods.served.partition import prove_assignment
from mitlp_opt.methods.split import SplitAllocator
from mitlp_opt.problem.problem import Assignment, Plan, Problem


class ServedAllocator(SplitAllocator):
    def assign(
        self, problem: Problem, sites: Indices, seconds: float, control: Control
    ) -> tuple[Assignment, tuple[Finding, ...]]:
        best_case = assign_by_flow(problem, sites, control)
        try:
            return prove_assignment(problem, sites, best_case, control), ()
        except TooLarge as refusal:
            limit = refusal.limit
        search = ServedSearch(problem, Plan(sites, best_case), control)
        control.time_limit = control.seconds + seconds
        with suppress(Stopped, KeyboardInterrupt):
            search.reassign()
        warning = Finding(
            "assignment_unproved",
            "Customers were assigned by local search, so these sites may be worth more: "
            "a proof with served peers takes at most {limit}.",
            "The assignment of customers is the best that was found, "
            "so these sites may be worth more.",
            limit=limit,
        )
        return search.plan.assignment, (warning,)
