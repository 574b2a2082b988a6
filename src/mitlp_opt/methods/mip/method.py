"""The method `mip`."""

import math
import time
from dataclasses import dataclass
from functools import partial

import numpy as np

from mitlp_opt.core.arrays import Counts, Floats, Indices, offsets
from mitlp_opt.core.control import Control, Stopped
from mitlp_opt.core.findings import Finding
from mitlp_opt.methods.allocator import allocator_of, value_if_enough
from mitlp_opt.methods.assignment.flow import assign_by_flow
from mitlp_opt.methods.assignment.greedy import assign_greedily
from mitlp_opt.methods.assignment.least_travel import assign_least_travel
from mitlp_opt.methods.mip.backends import (
    HIGHS,
    AnyFormulation,
    SolverJob,
    SolverNews,
    find_solver,
    objective_scale,
    run_solver,
)
from mitlp_opt.methods.mip.formulation import Formulation
from mitlp_opt.methods.mip.groups import GroupFormulation, gather_groups
from mitlp_opt.methods.mip.supervise import SolverFailed, supervise
from mitlp_opt.methods.served.seating import plan_of, revalued
from mitlp_opt.methods.units import are_whole, in_own_unit
from mitlp_opt.problem.feasibility import no_choice
from mitlp_opt.problem.floors import Floors
from mitlp_opt.problem.loads import Loads
from mitlp_opt.problem.problem import OPTIMAL_GAP, Assignment, Options, Outcome, Plan, Problem

_MOST_PAIRS_IN_PROCESS = 1000  # so few that starting a process would take longer than solving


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
    days = 1 if form.day is None else form.day.max() + 1
    amount = np.clip(form.capacity[slot] * float(days) - ahead, 0, wanted)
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
    proposal: SolverNews | None = None
    infeasible: bool = False

    def hear(self, news: SolverNews) -> None:
        self.infeasible |= news.infeasible
        if news.bound is not None:
            self.control.bound = self.bound = min(self.bound, news.bound)
        if news.objective is not None:
            self.proposal = news
            self.control.objective = max(self.objective, news.objective)

    def try_sites(self, sites: Indices, control: Control) -> None:
        problem = self.problem
        if isinstance(problem.allocation, Loads):
            rows = allocator_of(problem).assign(problem, sites, math.inf, control)[0]
            self._keep(Plan(sites, rows))
            return
        is_plain = problem.goal.is_a_sum and not isinstance(problem.allocation, Floors)
        assign = assign_by_flow if is_plain else assign_least_travel
        plan = Plan(sites, assign(problem, sites, control))
        self._keep(plan if problem.peers is None else revalued(problem, plan))

    def finish(self, sites: Indices) -> None:
        """If the time for the best assignment ends, a greedy one may still save the sites."""
        problem = self.problem
        try:
            self.try_sites(sites, self.control.finishing("assignment"))
        except (Stopped, KeyboardInterrupt):
            if problem.day is None and not problem.allocation.demands():
                self._keep(Plan(sites, assign_greedily(problem, sites, Control())))

    def try_amounts(self, form: Formulation, sites: Indices, amounts: Counts) -> None:
        """With whole customers or an allocation's own rows, the solver's amounts are the plan."""
        amounts = amounts * form.counts[form.customer] if form.is_whole else amounts
        used, site = np.flatnonzero(amounts), np.repeat(form.sites, form.lengths)
        rows = Assignment(site[used], form.customer[used], amounts[used], form.value[used])
        if form.own_rows is None:
            if (self.problem.room_left(sites, rows) >= 0).all():
                self._keep(Plan(sites, rows))
        elif form.own_rows.permit(self.problem, form, sites, amounts):
            self._keep(Plan(sites, rows))

    def try_groups(self, form: GroupFormulation, chosen: list[int]) -> None:
        groups = form.groups()
        self._keep(plan_of(self.problem, {int(form.owner[i]): groups[i] for i in chosen}))

    def _keep(self, plan: Plan) -> None:
        # A solver's tolerances can let a plan past the budget or short of the target.
        objective = value_if_enough(self.problem, plan)
        if objective > self.objective and self.problem.permits(plan.sites):
            self.plan, self.objective = plan, objective
            self.control.objective = objective


def solve_mip(problem: Problem, options: Options, control: Control) -> Outcome:
    is_plain_sum = problem.goal.is_a_sum and not problem.allocation.is_timed
    return (in_own_unit(_solve) if is_plain_sum else _solve)(problem, options, control)


def _solve(problem: Problem, options: Options, control: Control) -> Outcome:
    solver = find_solver(options.solver)
    best, warnings = _Best(problem, control), []
    try:
        groups = gather_groups(problem, control) if problem.peers else None
        form = allocator_of(problem).formulate(problem, control)
    except (Stopped, KeyboardInterrupt):
        return Outcome()
    try:
        sites, simple_bound = simple_choice(form)
        best.hear(SolverNews(bound=simple_bound if problem.goal.is_a_sum else 0.0))
        before = control.seconds
        if (
            form.own_rows is None
            and not form.is_whole
            and (problem.goal.is_a_sum or not len(form.sites))
        ):
            best.try_sites(sites, control)
        seconds = control.remaining - (control.seconds - before)  # the last assignment's share
        # A relative gap, however small, would hide values of 0.1 beside one of 1e9.
        gap = 0.0 if options.gap <= OPTIMAL_GAP else options.gap
        if seconds > 0 and len(form.sites):
            job = SolverJob(
                solver, gap, options.seed % 2**31, control.threads, time.time() + seconds
            )
            _run(groups or form, job, control, best)
    except (Stopped, KeyboardInterrupt):
        pass
    except SolverFailed as error:
        warnings.append(
            Finding(
                "solver_failed",
                "The solver {solver} failed before its end: {error}",
                "The search broke off early. This is the best that it had found.",
                solver=options.solver,
                private={"error": str(error)},
            )
        )
    if best.proposal is not None and groups:
        best.try_groups(groups, best.proposal.sites or [])
    elif best.proposal is not None and (form.own_rows or form.is_whole):
        amounts = np.array(best.proposal.amounts, np.int64)
        best.try_amounts(form, np.array(best.proposal.sites, np.int32), amounts)
    elif best.proposal is not None:
        # Solvers' amounts are only nearly whole, and an early plan's are seldom the best.
        best.finish(np.array(best.proposal.sites, np.int32))
    if (
        best.plan is None
        and best.infeasible
        and (
            problem.least_served
            or problem.rules
            or form.own_rows
            or form.floors
            or problem.allocation.demands()
        )
    ):
        return Outcome(infeasible=no_choice(problem))
    if not problem.goal.is_a_sum:
        return Outcome(best.plan, _attainable_bound(form, best), warnings=tuple(warnings))
    scale = objective_scale(groups or form)
    rounding = 1e-6 / scale + 1e-12 * abs(best.objective)
    bound = _settled_bound(best, rounding)
    sees_every_unit = not groups and rounding < 0.5 and are_whole(form.value, form.bonus)
    if bound is not None and scale < 1 and not sees_every_unit:
        bound += rounding  # beside such large values, the solver cannot see less than this
    return Outcome(best.plan, bound, warnings=tuple(warnings))


def _run(form: AnyFormulation, job: SolverJob, control: Control, best: _Best) -> None:
    size = len(form.value) + len(form.rules.clashes)
    size += len(form.sites) if isinstance(form, Formulation) else 0
    is_small = job.solver == HIGHS and size <= _MOST_PAIRS_IN_PROCESS
    solve = partial(run_solver, form, job._replace(threads=1) if is_small else job)
    supervise(solve, is_small, job.deadline, control, best.hear)


def _attainable_bound(form: Formulation, best: _Best) -> float | None:
    """The optimum is a whole number of sites, or the travel of some pair."""
    if best.bound == math.inf:
        return None
    attainable = form.value if form.goal.is_worst_travel else -np.arange(form.k + 1.0)
    noise = OPTIMAL_GAP * max(1.0, abs(best.bound))
    below = attainable[attainable <= best.bound + noise]
    return 0.0 + max(best.objective, float(below.max()) if len(below) else best.bound)


def _settled_bound(best: _Best, rounding: float) -> float | None:
    """The bound, without the noise of the solver's own arithmetic."""
    if best.plan is not None:
        below = rounding + OPTIMAL_GAP / 10 * abs(best.objective)
        if -below <= best.bound - best.objective <= rounding:
            return best.objective
    return best.bound if best.bound < math.inf else None
