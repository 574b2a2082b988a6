"""The method `mip`."""

import math
import time
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from mitlp_opt.core.arrays import Floats, Indices, offsets
from mitlp_opt.core.control import Control, Stopped
from mitlp_opt.methods.assignment.flow import assign_by_flow
from mitlp_opt.methods.mip.backends import Finding, SolverJob, find_solver, objective_scale
from mitlp_opt.methods.mip.formulation import Formulation, gather
from mitlp_opt.methods.mip.groups import GroupFormulation, gather_groups
from mitlp_opt.methods.mip.supervise import SolverFailed, supervise
from mitlp_opt.methods.served.seating import plan_of, revalued
from mitlp_opt.methods.units import are_whole, in_own_unit
from mitlp_opt.problem.feasibility import no_choice
from mitlp_opt.problem.problem import OPTIMAL_GAP, Options, Outcome, Plan, Problem


def simple_choice(form: Formulation) -> tuple[Indices, float]:
    """The sites that are worth most when each stands alone, and a bound on every plan.

    The bound is the lower of two: no site earns more than it would alone, and no customer
    gives more than at their best site.
    """
    slots, alone = _best_sites(form, form.bonus + _earned_alone(form))
    best = np.full(len(form.counts), -np.inf if form.serve_all else 0.0)
    np.maximum.at(best, form.customer, form.value)
    best[best == -np.inf] = 0.0
    by_customer = float(best @ form.counts) + _best_sites(form, form.bonus)[1]
    return form.sites[slots], min(alone, by_customer)


def _earned_alone(form: Formulation) -> Floats:
    slot = np.repeat(np.arange(len(form.sites)), form.lengths)
    order = np.lexsort((-form.value, slot))
    wanted = form.counts[form.customer[order]]
    total = offsets(wanted)
    ahead = total[:-1] - total[offsets(form.lengths)[slot]]
    amount = np.clip(form.capacity[slot] - ahead, 0, wanted)
    earned = np.bincount(slot, amount * np.maximum(form.value[order], 0), len(form.sites))
    return earned.astype(np.float64)


def _best_sites(form: Formulation, worth: Floats) -> tuple[Indices, float]:
    slots = np.lexsort((-worth, ~form.required))[: form.k]
    if not form.exactly_k:
        slots = slots[form.required[slots] | (worth[slots] > 0)]
    return np.sort(slots).astype(np.int32), float(worth[slots].sum())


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


@in_own_unit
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
            job = SolverJob(
                solver, gap, options.seed % 2**31, control.threads, time.time() + seconds
            )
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
    sees_every_unit = not groups and rounding < 0.5 and are_whole(form.value, form.bonus)
    if bound is not None and scale < 1 and not sees_every_unit:
        bound += rounding  # beside such large values, the solver cannot see less than this
    return Outcome(best.plan, bound, warnings=tuple(warnings))


def _settled_bound(best: _Best, rounding: float) -> float | None:
    """The bound, without the noise of the solver's own arithmetic."""
    if best.plan is not None:
        below = rounding + OPTIMAL_GAP / 10 * abs(best.objective)
        if -below <= best.bound - best.objective <= rounding:
            return best.objective
    return best.bound if best.bound < math.inf else None
