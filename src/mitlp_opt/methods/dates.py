"""How every method serves the goals in travel where a capacity holds on each day, without bays.

The capacity over all the days together is a relaxation, which any method can solve. Given sites are
assigned exactly, by a flow for each day. Only where that loses something is a search needed that
knows of days, and the search with bays does, so it is given sites whose bays have no limit.
"""

import math
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np

from mitlp_opt.core.arrays import UNLIMITED, Indices
from mitlp_opt.core.control import Control, ConvertedControl, Stopped, TrialControl
from mitlp_opt.methods.allocator import value_if_enough, with_before
from mitlp_opt.methods.assignment.least_travel import assign_least_travel, last_plan
from mitlp_opt.methods.bays.quick_plan import quick_seating
from mitlp_opt.methods.covering.pairs import can_fill
from mitlp_opt.methods.goals import maximise_gain, pursue, seek
from mitlp_opt.methods.heuristic import stranding
from mitlp_opt.methods.nearer_sites import or_nearer, prefers_nearer_sites
from mitlp_opt.methods.registry import Method, Solve
from mitlp_opt.problem.bays import Bays
from mitlp_opt.problem.columns import DetailedColumns, Stops, WrappedSource
from mitlp_opt.problem.feasibility import most_places, no_choice
from mitlp_opt.problem.problem import Options, Outcome, Plan, Problem
from mitlp_opt.problem.scorer import objective_of

# The relaxation is first solved only far enough to tell whether the days matter.
_SHARE_FOR_A_LOOK, _GAP_OF_A_LOOK = 0.2, 0.02


def under_dates(method: Method, problem: Problem, options: Options, control: Control) -> Outcome:
    """For a goal that the method does not seek directly."""
    control.scale = problem = with_before(problem, control)
    if not can_fill(problem, control):
        return pursue(method, replace(problem, day=None), options, control)
    if Bays.name not in method.solvers:
        return _chosen_by_totals(method, problem, options, control)
    if not method.takes_reduced:  # its own model has a row for each day
        return _maximise(method.solve, problem, options, control)
    by_day = partial(_without_bay_limits, method.solvers[Bays.name])
    maximise, serve_most = partial(_by_totals_first, method, by_day), partial(_most_served, by_day)
    outcome = seek(maximise, serve_most, problem, options, control, method.proves)
    if not problem.goal.is_a_sum:
        outcome = _reassigned(problem, outcome, control)
    if (plan := outcome.plan) is None or not prefers_nearer_sites(method, problem):
        return outcome
    assign = partial(last_plan, problem, control=control)
    return replace(outcome, plan=or_nearer(assign, problem, plan, options, control, method.proves))


def _chosen_by_totals(
    method: Method, problem: Problem, options: Options, control: Control
) -> Outcome:
    """What the method claims holds for totals alone, so only its sites are kept."""
    choice = pursue(method, replace(problem, day=None), options, control)
    if choice.plan is None:
        return choice
    sites = choice.plan.sites
    try:
        plan = Plan(sites, assign_least_travel(problem, sites, control.finishing("assignment")))
    except Stopped:
        plan = _hastily_seated(problem, sites)
    if warning := stranding(problem, plan.assignment, method.name):
        return Outcome(warnings=(*choice.warnings, warning))
    return Outcome(plan, warnings=choice.warnings)


def _by_totals_first(
    method: Method, by_day: Solve, problem: Problem, options: Options, control: Control
) -> Outcome:
    best, totals = _Best(problem, options.gap, control), replace(problem, day=None)
    look = control.seconds + _SHARE_FOR_A_LOOK * control.remaining, max(options.gap, _GAP_OF_A_LOOK)

    def is_late(deadline: float, objective: float | None, _: float | None) -> bool:
        return objective is not None and control.seconds > deadline

    with suppress(Stopped, KeyboardInterrupt):
        for deadline, gap in (look, (math.inf, options.gap)):
            brief = TrialControl(control, math.inf, partial(is_late, deadline))
            found = pursue(method, totals, replace(options, gap=gap), brief)
            if found.infeasible:
                return found
            has_ended = brief.remaining > 0 and not method.proves
            best.hear(replace(found, plan=found.plan and _seated(problem, found.plan, control)))
            if found.plan is None or problem.gap(best.value, objective_of(totals, found.plan)):
                break
            if has_ended or best.is_proved:
                return best.outcome
        if not best.is_proved:
            control.check()
            found = _maximise(by_day, replace(problem, incumbent=best.plan), options, control)
            if found.infeasible:
                return found
            best.hear(found if method.proves else replace(found, bound=None))
    return best.outcome


def _seated(problem: Problem, by_totals: Plan, control: Control) -> Plan:
    """The same sites, assigned day by day. They may serve too few."""
    began, sites = control.seconds, by_totals.sites
    if (problem.room_left(*by_totals) >= 0).all():
        return by_totals
    plan = last_plan(problem, sites, control)
    control.reserve("assignment", control.seconds - began)
    return plan or _hastily_seated(problem, sites)


def _hastily_seated(problem: Problem, sites: Indices) -> Plan:
    """It takes one pass, so nothing ends it."""
    return Plan(sites, quick_seating(_timeless(problem), sites, Control()))


class _Best:
    def __init__(self, problem: Problem, gap: float, control: Control) -> None:
        self.plan: Plan | None = None
        self.value, self._bound = -math.inf, math.inf
        self._problem, self._gap, self._control = problem, gap, control

    def hear(self, found: Outcome) -> None:
        problem, plan = self._problem, found.plan
        if found.bound is not None:
            self._control.bound = self._bound = min(self._bound, found.bound)
        if (value := value_if_enough(problem, plan)) > self.value:
            self.plan, self.value, self._control.objective = plan, value, value

    @property
    def is_proved(self) -> bool:
        is_known = math.isfinite(self._bound - self.value)
        return is_known and self._problem.gap(self.value, self._bound) <= self._gap

    @property
    def outcome(self) -> Outcome:
        return Outcome(self.plan, self._bound if self._bound < math.inf else None)


def _maximise(solve: Solve, problem: Problem, options: Options, control: Control) -> Outcome:
    known = math.inf if control.bound is None else control.bound
    outcome = maximise_gain(solve, problem, options, ConvertedControl(control, partial(min, known)))
    return _reassigned(problem, outcome, control)


def _reassigned(problem: Problem, outcome: Outcome, control: Control) -> Outcome:
    """If the time for the least travel runs out, the search's own assignment stands."""
    plan = outcome.plan and last_plan(problem, outcome.plan.sites, control)
    return replace(outcome, plan=plan or outcome.plan)


def _most_served(by_day: Solve, question: Problem, options: Options, control: Control) -> Outcome:
    """A count of the places on each day settles many trials sooner than prices would."""
    places = most_places(question.daily_capacity, question.k, question.required, question.allowed)
    most = float(np.minimum(np.bincount(question.day_of, question.counts), places).sum())
    control.bound, outcome = most, Outcome()
    with suppress(Stopped):
        control.check()
        outcome = by_day(question, options, ConvertedControl(control, partial(min, most)))
    return replace(outcome, bound=most if outcome.bound is None else min(most, outcome.bound))


def _without_bay_limits(
    solve_bays: Solve, problem: Problem, options: Options, control: Control
) -> Outcome:
    outcome = solve_bays(_timeless(problem), options, control)
    return replace(outcome, infeasible=no_choice(problem)) if outcome.infeasible else outcome


def _timeless(problem: Problem) -> Problem:
    many = np.full(len(problem.site_ids), UNLIMITED)
    bays = Bays(many, many, many, np.zeros(len(many)), total=None, period=math.inf)
    return replace(problem, allocation=bays, source=_Timeless(problem.source))


class _Timeless(WrappedSource):
    """Every visit is at the same moment, which spares working out when people arrive."""

    def details(self, sites: Indices) -> DetailedColumns:
        columns = self.values(sites)
        zeros, none = np.zeros(len(columns.value)), np.full(len(columns.value), -1, np.int32)
        return DetailedColumns(columns, columns.value, Stops(zeros, zeros, zeros, none, none))
