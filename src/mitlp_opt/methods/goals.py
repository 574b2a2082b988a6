"""How a method that maximises a sum of values serves each goal in travel."""

from dataclasses import replace
from functools import partial

import numpy as np

from mitlp_opt.core.arrays import Columns, Indices
from mitlp_opt.core.control import Control, ConvertedControl
from mitlp_opt.core.errors import InputError
from mitlp_opt.core.names import counted
from mitlp_opt.methods.allocator import with_before
from mitlp_opt.methods.assignment.least_travel import assign_least_travel, last_plan
from mitlp_opt.methods.folding import fold_existing, measured_from_baseline
from mitlp_opt.methods.nearer_sites import nearer_sites, prefers_nearer_sites
from mitlp_opt.methods.reduction import merge_alike, solve_capped
from mitlp_opt.methods.registry import Method, Solve
from mitlp_opt.problem.columns import ColumnSource, DetailedColumns, Outline
from mitlp_opt.problem.problem import ROUNDING, Options, Outcome, Plan, Problem
from mitlp_opt.problem.scorer import objective_of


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
    capped = partial(solve_capped, partial(_maximise, method))
    outcome = seek(capped, method.solve, smaller, options, control, method.proves)
    outcome = with_least_travel(method, smaller, outcome, options, control)
    return replace(outcome, plan=outcome.plan and shared_out(outcome.plan))


def seek(
    maximise: Solve,
    serve_most: Solve,
    problem: Problem,
    options: Options,
    control: Control,
    proves: bool,
) -> Outcome:
    """A sum goes to `maximise`. Any other goal is bisected, and `serve_most` decides each trial."""
    if problem.goal.is_a_sum:
        return maximise(problem, options, control)
    from mitlp_opt.methods.covering.method import solve_covering  # slow to import

    return solve_covering(serve_most, problem, options, control, proves)


def maximise_gain(solve: Solve, problem: Problem, options: Options, control: Control) -> Outcome:
    """`solve` stops at a plain relative gap, which is thus made the problem's own."""
    gain, offset, unfolded = measured_from_baseline(problem)
    outcome = solve(gain, options, ConvertedControl(control, lambda it: it + offset))
    bound = None if outcome.bound is None else outcome.bound + offset
    return replace(outcome, plan=outcome.plan and unfolded(outcome.plan), bound=bound)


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
