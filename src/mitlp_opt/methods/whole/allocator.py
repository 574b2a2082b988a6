"""Whole customers and least loads, under every goal and for given sites."""

import math
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np

from mitlp_opt.core.arrays import Columns, Indices, where
from mitlp_opt.core.control import Control, Stopped, TrialControl
from mitlp_opt.core.findings import Finding
from mitlp_opt.demand.values import ValueSource
from mitlp_opt.methods.allocator import Allocator, value_if_enough, with_before
from mitlp_opt.methods.assignment.least_travel import nearness, site_chunks
from mitlp_opt.methods.goals import maximise_gain, seek, serving_the_most
from mitlp_opt.methods.nearer_sites import or_nearer, prefers_nearer_sites
from mitlp_opt.methods.registry import Method, Solve
from mitlp_opt.methods.split import SplitAllocator
from mitlp_opt.methods.whole.method import first_whole, solve_whole
from mitlp_opt.problem.feasibility import no_choice, too_few_served
from mitlp_opt.problem.goals import Median
from mitlp_opt.problem.loads import loads_in, when_split
from mitlp_opt.problem.problem import NOBODY, Assignment, Options, Outcome, Plan, Problem, Today
from mitlp_opt.problem.scorer import objective_of, score_rows

_SHARE_FOR_BEFORE, _SHARE_FOR_TRAVEL = 0.25, 0.05  # of the time
_SECONDS_FOR_BEFORE, _SECONDS_FOR_GIVEN_SITES, _SECONDS_FOR_TRAVEL = 10.0, 5.0, 2.0
# An assignment beside the search is proved only to this gap, once it has so many customers.
_MANY_CUSTOMERS, _THEIR_GAP = 500, 1e-4
_SLACK_ON_THE_WORST = 1.0, 1.1, 1.4  # times the worst travel with customers split
_UNPROVED = Finding(
    "packing_unproved",
    "The assignment of customers is the best that was found, so these sites may be worth more.",
)
_SPLIT = SplitAllocator()


class WholeAllocator(Allocator):
    def solve(
        self, method: Method, problem: Problem, options: Options, control: Control
    ) -> Outcome:
        solve = method.solver_for(problem.allocation)
        if method.gives_final_plan:
            return solve(problem, options, control)
        if _comes_free(problem, where(problem.allowed)):
            return _SPLIT.solve(method, when_split(problem), options, control)
        if _has_ties(problem) and control.time_limit < math.inf:
            control.reserve("assignment", _SHARE_FOR_TRAVEL * control.time_limit)
        control.scale = problem = with_before(problem, control)
        if method.is_direct(problem.goal):
            outcome = solve(problem, options, control)
        else:
            outcome = seek(
                partial(maximise_gain, solve), solve, problem, options, control, method.proves
            )
        if (plan := outcome.plan) is None:
            return replace(outcome, today=problem.today)
        plan = _polished(problem, plan, control)
        if prefers_nearer_sites(method, problem):
            assign = partial(_least_travel, problem, plan, control=control)
            plan = or_nearer(assign, problem, plan, options, control)
        plan, today = _beside_today(problem, plan)
        return replace(outcome, plan=plan, today=today)

    def today(self, problem: Problem, control: Control) -> Today:
        """No least load holds, since a facility that is short of it exists all the same."""
        problem = replace(problem, allocation=loads_in(problem).beside(problem.existing))
        if _comes_free(problem, existing := where(problem.existing)):
            return _SPLIT.today(when_split(problem), control)
        brief = TrialControl(
            control, min(_SHARE_FOR_BEFORE * control.remaining, _SECONDS_FOR_BEFORE)
        )
        brief.time_limit = brief.seconds + brief.remaining  # at which settling ties ends too
        found = _best_for(problem, existing, _options_for(problem), brief)
        if found.infeasible:
            return Today(-math.inf, _fullest(problem, existing, brief))
        most = float(problem.counts.sum()) if problem.goal.gap_is_of_gain else math.inf
        value, bound = value_if_enough(problem, found.plan), found.bound
        is_proved = _is_proved(problem, found, _options_for(problem).gap)
        return Today(value, found.plan, None if is_proved else most if bound is None else bound)

    def assign(
        self, problem: Problem, sites: Indices, seconds: float, control: Control
    ) -> tuple[Assignment, tuple[Finding, ...]]:
        seconds = min(seconds, _SECONDS_FOR_GIVEN_SITES)
        found = self.allocate(problem, sites, seconds, _options_for(problem), control)
        plan = found.plan or found.closest or _fullest(problem, sites, control)
        return plan.assignment if plan else NOBODY, found.warnings

    def allocate(
        self, problem: Problem, sites: Indices, seconds: float, options: Options, control: Control
    ) -> Outcome:
        if reason := loads_in(problem).why_infeasible(problem.only_assigning(sites), control):
            return Outcome(infeasible=reason)
        found = _best_for(problem, sites, options, TrialControl(control, seconds))
        if found.infeasible:
            closest = _fullest(problem, sites, TrialControl(control, _SECONDS_FOR_GIVEN_SITES))
            reason = (closest and too_few_served(problem, closest.assignment)) or found.infeasible
            return Outcome(
                infeasible=reason, closest=closest if problem.goal.is_by_travel else None
            )
        if _is_proved(problem, found, options.gap):
            return Outcome(found.plan)
        plan = found.plan or _best_for(problem, sites, options, control, first_whole).plan
        return Outcome(plan, warnings=(_UNPROVED,) if plan else ())

    def assign_quickly(self, problem: Problem, sites: Indices, control: Control) -> Assignment:
        if not problem.goal.is_worst_travel:
            plan = _best_for(
                problem, sites, Options(), TrialControl(control, math.inf), first_whole
            ).plan
            return plan.assignment if plan else NOBODY
        rows = _SPLIT.assign_quickly(when_split(problem), sites, control)
        for slack in _SLACK_ON_THE_WORST if problem.is_enough(rows) else ():
            looser = Plan(sites, rows._replace(value=slack * rows.value))
            if plan := _least_travel(problem, looser, sites, control, first_whole):
                return plan.assignment
        return NOBODY

    def value_of(self, problem: Problem, sites: Indices, control: Control) -> float:
        brief = TrialControl(control, _SECONDS_FOR_GIVEN_SITES)
        return value_if_enough(
            problem, _searched(problem, sites, _options_for(problem), brief).plan
        )

    def alone(self, problem: Problem, site: Indices, control: Control) -> Plan:
        free = replace(problem, allocation=loads_in(problem).beside(problem.allowed | True))
        if problem.goal.is_by_travel and problem.goal.seeks_least:
            return _fullest(free, site, control) or Plan(site, NOBODY)
        free = replace(free, serve_all=False)
        return Plan(site, self.assign(free, site, math.inf, control)[0])


def _comes_free(problem: Problem, sites: Indices) -> bool:
    """Whether the best plan with customers split keeps them whole, and all the least loads."""
    loads = loads_in(problem)
    has_room = (problem.capacity[sites] >= problem.counts.sum()).all() and problem.goal.is_by_travel
    is_plain = not loads.is_whole or has_room or problem.counts.max(initial=0) <= 1
    return bool(is_plain and not loads.least[sites].any())


def _has_ties(problem: Problem) -> bool:
    return problem.goal.is_by_travel and (
        problem.goal.ignores_travel or problem.goal.is_worst_travel
    )


def _options_for(problem: Problem) -> Options:
    return Options(_THEIR_GAP) if len(problem.counts) > _MANY_CUSTOMERS else Options()


def _is_proved(problem: Problem, found: Outcome, gap: float) -> bool:
    if found.plan is None or found.bound is None:
        return False
    return replace(problem, today=None).gap(objective_of(problem, found.plan), found.bound) <= max(
        gap, Options.gap
    )


def _searched(
    problem: Problem, sites: Indices, options: Options, control: Control, solve: Solve = solve_whole
) -> Outcome:
    """The goal with just `sites` open. Its bound holds only for them."""
    given = problem.only_assigning(sites)
    if not len(sites):
        plan = Plan(sites, NOBODY)
        found = Outcome(plan, objective_of(problem, plan))
        return Outcome(infeasible=no_choice(given)) if problem.least_served else found
    if problem.goal.is_worst_travel and solve is first_whole:
        given = replace(given, goal=Median(problem.goal.measure, problem.goal.within))
        return Outcome(solve(given, options, control).plan)
    if not problem.goal.counts_sites:
        return seek(solve, solve, given, options, control, proves=True)
    found = solve(given.without_demands(), options, control)
    if found.plan is not None and problem.is_enough(found.plan.assignment):
        return Outcome(found.plan, objective_of(problem, found.plan))
    is_short = found.bound is not None and found.bound < problem.least_served - 0.5
    return Outcome(infeasible=no_choice(given) if is_short else found.infeasible)


def _best_for(
    problem: Problem, sites: Indices, options: Options, control: Control, solve: Solve = solve_whole
) -> Outcome:
    found = _searched(problem, sites, options, control, solve)
    if found.plan is None or not _has_ties(problem):
        return found
    return replace(
        found, plan=_least_travel(problem, found.plan, sites, control, solve) or found.plan
    )


def _fullest(problem: Problem, sites: Indices, control: Control) -> Plan | None:
    """A plan that leaves out as few people as it can, unless the least loads bar any."""
    brief = TrialControl(control, _SECONDS_FOR_TRAVEL)
    plan = _searched(serving_the_most(problem), sites, _options_for(problem), brief).plan
    if plan is None or not len(plan.assignment.site):
        return plan
    plan = Plan(
        sites, plan.assignment._replace(value=score_rows(problem, plan, control.threads).value)
    )
    return (problem.goal.is_by_travel and _least_travel(problem, plan, sites, control)) or plan


def _polished(problem: Problem, plan: Plan, control: Control) -> Plan:
    """The same sites and objective, with as many served as they can take, and less travel."""
    if problem.goal.counts_sites and not problem.serve_all:  # the search stops at the target
        fuller = _fullest(problem, plan.sites, control.finishing("assignment"))
        if fuller and fuller.assignment.amount.sum() >= plan.assignment.amount.sum():
            return fuller
    return (_has_ties(problem) and _least_travel(problem, plan, plan.sites, control)) or plan


def _least_travel(
    problem: Problem, plan: Plan, sites: Indices, control: Control, solve: Solve = solve_whole
) -> Plan | None:
    """For the people of `plan` at `sites`, within its worst travel if that is the goal."""

    def is_late(objective: float | None, _: float | None) -> bool:
        return objective is not None and control.seconds >= control.time_limit

    rows = plan.assignment
    brief = TrialControl(control.finishing("assignment"), _SECONDS_FOR_TRAVEL, is_late)
    worst = rows.value.min(initial=0.0) if problem.goal.is_worst_travel else -np.inf
    if not len(rows.site):
        return None

    def pairs_of(chunk: Indices) -> Columns:
        pairs = nearness(problem, chunk)
        return pairs.only(pairs.value >= worst)

    with suppress(Stopped, KeyboardInterrupt):
        sites, lengths = np.sort(sites), np.zeros(len(problem.site_ids), np.int64)
        pairs = Columns.joined([*brief.map(pairs_of, site_chunks(problem, sites))])
        lengths[sites] = pairs.lengths
        counts = np.bincount(rows.customer, rows.amount, len(problem.counts)).astype(np.int64)
        median = replace(
            problem.only_assigning(sites),
            goal=Median(problem.goal.measure, problem.goal.within),
            source=ValueSource(Columns.packed(lengths, pairs.customer, pairs.value), len(counts)),
            counts=counts,
            serve_all=True,
            bonus=0 * problem.bonus,
        )
        if found := solve(median, _options_for(problem), brief).plan:
            travel = 0.0 - found.assignment.value
            return Plan(sites, found.assignment._replace(value=problem.goal.pair_values(travel)))
    return None


def _beside_today(problem: Problem, plan: Plan) -> tuple[Plan, Today | None]:
    """Two searches that are cut short may differ, where either assignment would do for both."""
    today, existing = problem.today, where(problem.existing)
    if today is None or not len(existing) or not np.isin(existing, plan.sites).all():
        return plan, today
    is_same = len(existing) == len(plan.sites)
    value = objective_of(problem, plan)
    if today.plan and today.objective > -math.inf:
        unmoved = Plan(plan.sites, today.plan.assignment)
        gain = objective_of(problem, unmoved) - value
        if (gain > 0 or (is_same and gain == 0)) and not problem.allocation.underused(
            problem, unmoved
        ):
            return unmoved, today
    if is_same and value > today.objective:
        return plan, Today(value, plan, today.bound and max(today.bound, value))
    return plan, today
