"""Bays, as the rest of the program calls on them."""

from dataclasses import replace

from mitlp_opt.core.arrays import Indices
from mitlp_opt.core.control import Control
from mitlp_opt.core.findings import Finding
from mitlp_opt.methods.allocator import Allocator, value_if_enough
from mitlp_opt.methods.bays import dispatch
from mitlp_opt.methods.bays.mip_rows import bay_rows
from mitlp_opt.methods.bays.quick_plan import quick_seating
from mitlp_opt.methods.goals import serving_the_most
from mitlp_opt.methods.mip.formulation import Formulation
from mitlp_opt.methods.registry import Method
from mitlp_opt.problem.problem import NOBODY, Assignment, Options, Outcome, Plan, Problem, Today


class BayAllocator(Allocator):
    def solve(
        self, method: Method, problem: Problem, options: Options, control: Control
    ) -> Outcome:
        return dispatch.under_bays(method, problem, options, control)

    def today(self, problem: Problem, control: Control) -> Today:
        return dispatch.seat_today(problem, control)

    def assign(
        self, problem: Problem, sites: Indices, seconds: float, control: Control
    ) -> tuple[Assignment, tuple[Finding, ...]]:
        return dispatch.fullest_seating(problem, sites, control), ()

    def allocate(
        self, problem: Problem, sites: Indices, seconds: float, options: Options, control: Control
    ) -> Outcome:
        with Control(seconds, control.threads, stop=control.stop) as timed:
            return dispatch.seat_best(problem, sites, options, timed)

    def assign_quickly(self, problem: Problem, sites: Indices, control: Control) -> Assignment:
        return quick_seating(problem, sites, control)

    def value_of(self, problem: Problem, sites: Indices, control: Control) -> float:
        free = dispatch.without_rules(problem)
        return value_if_enough(problem, dispatch.seat_choice(free, sites, control).plan)

    def alone(self, problem: Problem, site: Indices, control: Control) -> Plan:
        free = replace(dispatch.without_rules(problem), serve_all=False, today=None)
        free = serving_the_most(free) if problem.goal.seeks_least else free
        return dispatch.seat_choice(free, site, control).plan or Plan(site, NOBODY)

    def formulate(self, problem: Problem, control: Control) -> Formulation:
        form = super().formulate(problem, control)
        return form._replace(own_rows=bay_rows(problem, form, control))
