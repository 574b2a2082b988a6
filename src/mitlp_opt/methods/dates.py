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
from mitlp_opt.methods.covering.method import solve_center, solve_fewest
from mitlp_opt.methods.covering.pairs import can_fill
from mitlp_opt.methods.folding import measured_from_baseline
from mitlp_opt.methods.goals import plan_for, pursue, with_before
from mitlp_opt.methods.heuristic import stranding
from mitlp_opt.methods.registry import Method, Solve
from mitlp_opt.problem.bays import Bays
from mitlp_opt.problem.columns import DetailedColumns, Stops, WrappedSource
from mitlp_opt.problem.feasibility import no_choice
from mitlp_opt.problem.problem import Options, Outcome, Plan, Problem
from mitlp_opt.problem.scorer import objective_of

# The relaxation is first solved only far enough to tell whether the days matter.
_SHARE_FOR_A_LOOK, _GAP_OF_A_LOOK = 0.2, 0.02


def under_dates(method: Method, problem: Problem, options: Options, control: Control) -> Outcome:
    """For a goal that is not among the method's `direct_goals`."""
    control.scale = problem = with_before(problem, control)
    if not can_fill(problem, control):
        return pursue(method, replace(problem, day=None), options, control)
    if method.solve_bays is None:
        return _chosen_by_totals(method, problem, options, control)
    if not method.takes_reduced:  # its own model has a row for each day
        return _maximise(method.solve, problem, options, control)
    by_day = partial(_without_bay_limits, method.solve_bays)
    if problem.goal.is_a_sum:
        return _by_totals_first(method, by_day, problem, options, control)
    search = solve_center if problem.goal.is_worst_travel else solve_fewest
    outcome = search(by_day, problem, options, control, method.proves)
    return _assigned(problem, outcome, control)


def _chosen_by_totals(
    method: Method, problem: Problem, options: Options, control: Control
) -> Outcome:
    """What the method claims holds for totals alone, so only its sites are kept."""
    choice = pursue(method, replace(problem, day=None), options, control)
    outcome = _assigned(problem, replace(choice, claimed=None), control)
    if outcome.plan and (warning := stranding(problem, outcome.plan.assignment, method.name)):
        return Outcome(warnings=(*outcome.warnings, warning))
    return outcome


def _by_totals_first(
    method: Method, by_day: Solve, problem: Problem, options: Options, control: Control
) -> Outcome:
    best, totals = _Best(problem, options.gap, control), replace(problem, day=None)
    look = _SHARE_FOR_A_LOOK * control.remaining, max(options.gap, _GAP_OF_A_LOOK)
    with suppress(Stopped, KeyboardInterrupt):
        for seconds, gap in (look, (math.inf, options.gap)):
            brief, found = TrialControl(control, seconds), Outcome()
            with suppress(Stopped):
                found = pursue(method, totals, replace(options, gap=gap), brief)
            if found.infeasible:
                return found
            is_whole_search = brief.remaining > 0 and not method.proves
            best.hear(_assigned(problem, found, control))
            if best.is_proved:
                return best.outcome
            if found.plan is None or problem.gap(best.value, objective_of(totals, found.plan)):
                break
            if is_whole_search:
                return best.outcome
        control.check()
        if best.plan is not None and problem.start is None:
            problem = replace(problem, start=problem.new_sites(best.plan.sites))
        found = _maximise(by_day, problem, options, control)
        if found.infeasible:
            return found
        best.hear(found if method.proves else replace(found, bound=None))
    return best.outcome


class _Best:
    def __init__(self, problem: Problem, gap: float, control: Control) -> None:
        self.plan: Plan | None = None
        self.value, self._bound = -math.inf, math.inf
        self._problem, self._gap, self._control = problem, gap, control

    def hear(self, found: Outcome) -> None:
        problem, plan = self._problem, found.plan
        if found.bound is not None:
            self._control.bound = self._bound = min(self._bound, found.bound)
        is_enough = plan is not None and plan.assignment.amount.sum() >= problem.least_served
        if plan is not None and is_enough and (value := objective_of(problem, plan)) > self.value:
            self.plan, self.value, self._control.objective = plan, value, value

    @property
    def is_proved(self) -> bool:
        is_known = math.isfinite(self._bound - self.value)
        return is_known and self._problem.gap(self.value, self._bound) <= self._gap

    @property
    def outcome(self) -> Outcome:
        return Outcome(self.plan, self._bound if self._bound < math.inf else None)


def _maximise(solve: Solve, problem: Problem, options: Options, control: Control) -> Outcome:
    gain, offset, _ = measured_from_baseline(problem)
    outcome = solve(gain, options, ConvertedControl(control, lambda it: it + offset))
    bound = None if outcome.bound is None else outcome.bound + offset
    return _assigned(problem, replace(outcome, bound=bound), control)


def _assigned(problem: Problem, outcome: Outcome, control: Control) -> Outcome:
    if outcome.plan is None:
        return outcome
    began = control.seconds
    plan = plan_for(problem, outcome.plan.sites, control.threads)
    control.reserve("assignment by day", control.seconds - began)
    return replace(outcome, plan=plan)


def _without_bay_limits(
    solve_bays: Solve, problem: Problem, options: Options, control: Control
) -> Outcome:
    many = np.full(len(problem.site_ids), UNLIMITED)
    bays = Bays(many, many, many, np.zeros(len(many)), total=None, period=math.inf)
    timeless = replace(problem, bays=bays, source=_Timeless(problem.source))
    outcome = solve_bays(timeless, options, control)
    return replace(outcome, infeasible=no_choice(problem)) if outcome.infeasible else outcome


class _Timeless(WrappedSource):
    """Every visit is at the same moment, which spares working out when people arrive."""

    def details(self, sites: Indices) -> DetailedColumns:
        columns = self.values(sites)
        zeros, none = np.zeros(len(columns.value)), np.full(len(columns.value), -1, np.int32)
        return DetailedColumns(columns, columns.value, Stops(zeros, zeros, zeros, none, none))
