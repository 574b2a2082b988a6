"""The method `mip`."""

import math
import time
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from mitlp_opt.arrays import Indices
from mitlp_opt.assignment.flow import assign_by_flow
from mitlp_opt.assignment.served.plans import plan_of, revalued
from mitlp_opt.model.feasibility import no_choice
from mitlp_opt.model.problem import OPTIMAL_GAP, Options, Outcome, Plan, Problem
from mitlp_opt.runtime.control import Control, Stopped
from mitlp_opt.solvers.mip.backends import Finding, Job, objective_scale
from mitlp_opt.solvers.mip.fallback import simple_choice
from mitlp_opt.solvers.mip.gather import gather
from mitlp_opt.solvers.mip.gather_groups import gather_groups
from mitlp_opt.solvers.mip.group_formulation import GroupFormulation
from mitlp_opt.solvers.mip.solver_names import find_solver
from mitlp_opt.solvers.mip.supervise import SolverFailed, supervise


@dataclass
class _Best:
    """The best plan and bound so far, and the solver's sites that still await an assignment."""

    problem: Problem
    control: Control
    plan: Plan | None = None
    objective: float = -math.inf
    bound: float = math.inf
    proposal: Finding | None = None
    infeasible: bool = False

    def hear(self, finding: Finding) -> None:
        self.infeasible |= finding.infeasible
        if finding.bound is not None:
            self.control.bound = self.bound = min(self.bound, finding.bound)
        if finding.objective is not None:
            self.proposal = finding
            self.control.objective = max(self.objective, finding.objective)

    def try_sites(self, sites: Indices, control: Control) -> None:
        problem = self.problem
        assignment = assign_by_flow(problem, sites, control)
        if problem.serve_all and assignment.amount.sum() < problem.counts.sum():
            return
        plan = Plan(sites, assignment)
        self._keep(plan if problem.peers is None else revalued(problem, plan))

    def try_groups(self, form: GroupFormulation, chosen: list[int]) -> None:
        groups = form.groups()
        self._keep(plan_of(self.problem, {int(form.owner[i]): groups[i] for i in chosen}))

    def _keep(self, plan: Plan) -> None:
        sites, assignment = plan
        objective = float(assignment.value @ assignment.amount + self.problem.bonus[sites].sum())
        # A solver's tolerances can let a plan past the budget.
        if objective > self.objective and self.problem.permits(sites):
            self.plan, self.objective = plan, objective
            self.control.objective = objective


def solve_mip(problem: Problem, options: Options, control: Control) -> Outcome:
    solver = find_solver(options.solver)
    best, warnings = _Best(problem, control), []
    try:
        groups = gather_groups(problem, control) if problem.peers else None
        form = gather(problem, control)
    except (Stopped, KeyboardInterrupt):
        return Outcome()
    try:
        sites, simple_bound = simple_choice(form)
        best.hear(Finding(bound=simple_bound))
        before = control.seconds
        best.try_sites(sites, control)
        seconds = control.remaining - (control.seconds - before)  # the last assignment's share
        # A relative gap, however small, would hide values of 0.1 beside one of 1e9.
        gap = 0.0 if options.gap <= OPTIMAL_GAP else options.gap
        if seconds > 0 and len(form.sites):
            job = Job(solver, gap, options.seed % 2**31, control.threads, time.time() + seconds)
            supervise(groups or form, job, control, best.hear)
    except (Stopped, KeyboardInterrupt):
        pass
    except SolverFailed as error:
        warnings.append(f"The solver {options.solver} failed before its end: {error}")
    if best.proposal is not None and groups:
        best.try_groups(groups, best.proposal.sites or [])
    elif best.proposal is not None:
        # Solvers' amounts are only nearly whole, and an early plan's are seldom the best.
        with suppress(KeyboardInterrupt):
            best.try_sites(np.array(best.proposal.sites, np.int32), Control())
    if best.plan is None and best.infeasible and (problem.serve_all or problem.rules):
        return Outcome(infeasible=no_choice(problem))
    scale = objective_scale(groups or form)
    rounding = 1e-6 / scale + 1e-12 * abs(best.objective)
    bound = _settled_bound(best, rounding)
    if bound is not None and scale < 1:
        bound += rounding  # beside such large values, the solver cannot see less than this
    return Outcome(best.plan, bound, warnings=tuple(warnings))


def _settled_bound(best: _Best, rounding: float) -> float | None:
    """The bound, without the noise of the solver's own arithmetic."""
    if best.plan is not None:
        below = rounding + OPTIMAL_GAP / 10 * abs(best.objective)
        if -below <= best.bound - best.objective <= rounding:
            return best.objective
    return best.bound if best.bound < math.inf else None
