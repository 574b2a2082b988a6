"""How a method that maximises a sum of values serves each goal in travel."""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from mitlp_opt.core.arrays import Columns, Indices, where
from mitlp_opt.core.control import Control, ConvertedControl
from mitlp_opt.core.errors import InputError
from mitlp_opt.core.names import counted
from mitlp_opt.methods.assignment.least_travel import assign_least_travel, last_plan
from mitlp_opt.methods.folding import fold_existing
from mitlp_opt.methods.nearer_sites import nearer_sites, prefers_nearer_sites
from mitlp_opt.methods.reduction import merge_alike, solve_capped
from mitlp_opt.methods.registry import Method, method_named, run_method
from mitlp_opt.problem.columns import ColumnSource, DetailedColumns, Outline
from mitlp_opt.problem.problem import ROUNDING, Options, Outcome, Plan, Problem
from mitlp_opt.problem.scorer import objective_of

_SECONDS_FOR_THE_CLOSEST = 5.0


def pursue(method: Method, problem: Problem, options: Options, control: Control) -> Outcome:
    """The method chooses the sites, and their customers are then assigned with least travel.

    If the time for that runs out, the search's own assignment stands.
    """
    if problem.goal.is_a_sum:
        control.scale = problem = with_before(problem, control)
        if not method.takes_reduced:
            outcome = _maximise(method, problem, options, control)
            return _reassigned(method, problem, outcome, control)
    smaller, shared_out = merge_alike(problem, control)
    if problem.goal.is_a_sum:
        outcome = solve_capped(partial(_maximise, method), smaller, options, control)
    else:
        from mitlp_opt.methods.covering.method import solve_covering

        outcome = solve_covering(method.solve, smaller, options, control, method.proves)
    outcome = with_least_travel(method, smaller, outcome, options, control)
    return replace(outcome, plan=outcome.plan and shared_out(outcome.plan))


def with_least_travel(
    method: Method, problem: Problem, outcome: Outcome, options: Options, control: Control
) -> Outcome:
    """Ties among sites, and then among assignments, are settled as far as the time allows."""
    if (plan := outcome.plan) is None:
        return outcome
    if prefers_nearer_sites(method, problem):
        sites = nearer_sites(problem, plan, options, control, method.proves)
        nearer = None if sites is None else last_plan(problem, sites, control)
        # Those sites were chosen without regard to days, so they may do worse.
        if nearer and objective_of(problem, nearer) >= objective_of(problem, plan):
            return replace(outcome, plan=nearer)
    return replace(outcome, plan=last_plan(problem, plan.sites, control) or plan)


def _reassigned(method: Method, problem: Problem, outcome: Outcome, control: Control) -> Outcome:
    if (own := outcome.plan) is None or (plan := last_plan(problem, own.sites, control)) is None:
        return outcome
    best = objective_of(problem, plan)
    if method.assigns_itself and objective_of(problem, own) < best - ROUNDING * abs(best):
        return outcome
    return replace(outcome, plan=plan)


def plan_for(problem: Problem, sites: Indices, threads: int | None) -> Plan:
    """No time limit or stop applies, so that sites which were found are never lost."""
    with Control(threads=threads) as control:
        return Plan(sites, assign_least_travel(problem, sites, control))


def with_before(problem: Problem, control: Control) -> Problem:
    """The problem with its `before` worked out. The paper's model has none."""
    if problem.before is not None or not problem.goal.is_by_travel:
        return problem
    if problem.bays is not None:
        from mitlp_opt.methods.bays.dispatch import with_bays_before

        return with_bays_before(problem, control)
    existing = where(problem.existing)
    today = Plan(existing, assign_least_travel(problem, existing, control))
    return replace(problem, before=_value_if_enough(problem, today), before_plan=today)


def value_of(problem: Problem, sites: Indices, control: Control) -> float:
    """The objective of any open sites, whatever the rules; -inf if they serve too few."""
    if problem.bays is not None:
        from mitlp_opt.methods.bays.dispatch import seated_value

        return seated_value(problem, sites, control)
    return _value_if_enough(problem, Plan(sites, assign_least_travel(problem, sites, control)))


def _value_if_enough(problem: Problem, plan: Plan) -> float:
    is_enough = plan.assignment.amount.sum() >= problem.least_served
    return objective_of(problem, plan) if is_enough else -math.inf


def with_closest(problem: Problem, outcome: Outcome, options: Options, control: Control) -> Outcome:
    """Where too few can be served, a short search for the plan that shows who would be left."""
    if not (outcome.infeasible and problem.goal.is_by_travel and problem.least_served):
        return outcome
    relaxed = serving_the_most(problem)
    seconds = min(control.remaining, _SECONDS_FOR_THE_CLOSEST)
    with Control(seconds, control.threads, stop=control.stop) as brief:
        found = run_method(method_named("exact"), relaxed, options, brief)
    return replace(outcome, closest=found.plan)


def serving_the_most(problem: Problem) -> Problem:
    """The same pairs, each worth one person, with nobody who must be served."""
    relaxed = replace(problem.without_demands(), source=_EveryPairCounts(problem.source))
    return replace(relaxed, bonus=0 * problem.bonus)


class _EveryPairCounts(ColumnSource):
    """The pairs of `source`, each worth 1."""

    floor = 0.0

    def __init__(self, source: ColumnSource) -> None:
        self._source = source

    def outline(self, control: Control) -> Outline:
        columns, rest = self._source.outline(control)
        return Outline(_ones(columns), np.where(rest > -np.inf, 1.0, rest))

    def values(self, sites: Indices) -> Columns:
        return _ones(self._source.values(sites))

    def details(self, sites: Indices) -> DetailedColumns:
        details = self._source.details(sites)
        return details._replace(columns=_ones(details.columns))

    def sites_near(self, customers: Indices) -> Indices:
        return self._source.sites_near(customers)


def _ones(columns: Columns) -> Columns:
    return columns._replace(value=np.ones(len(columns.value)))


def _maximise(method: Method, problem: Problem, options: Options, control: Control) -> Outcome:
    takes_required = "require" in method.keys
    folded, offset, unfolded = fold_existing(problem, control, keep_gap=takes_required)
    if folded.existing_count and not takes_required:
        raise InputError(_why_existing_are_refused(method, folded))
    outcome = method.solve(folded, options, ConvertedControl(control, lambda it: it + offset))
    bound, claimed = (it if it is None else it + offset for it in (outcome.bound, outcome.claimed))
    plan = outcome.plan and unfolded(outcome.plan)
    return replace(outcome, plan=plan, bound=bound, claimed=claimed)


def _why_existing_are_refused(method: Method, folded: Problem) -> str:
    facilities = counted(folded.existing_count, "existing facility")
    return (
        f"The method `{method.name}` cannot plan beside {facilities} that may fill up or leave "
        "someone out. Use `exact` or `local-search`, or plan from nothing with `existing: false`."
    )
