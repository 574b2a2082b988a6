"""The one scorer: it checks a plan and works out its objective from the source alone."""

from typing import NamedTuple

import numpy as np

from mitlp_opt.core.arrays import Counts, Floats
from mitlp_opt.core.control import Control, spans
from mitlp_opt.problem.problem import Plan, Problem

_CANCELLED = 1e-15


class BrokenPlan(AssertionError):
    """A method returned a plan that breaks a rule. This is a bug, never bad input."""


class Score(NamedTuple):
    """`utility` is by row of the assignment; the other arrays follow the plan's sites."""

    objective: float
    popularity: float
    utility: Floats
    site_value: Floats
    site_popularity: Floats
    site_served: Counts
    magnitude: float = 0.0  # the sum of the absolute terms of the objective


def score_plan(problem: Problem, plan: Plan, threads: int | None = None) -> Score:
    """No time limit or stop applies: a plan that was found is always scored."""
    slot = _check_rules(problem, plan)
    with Control(threads=threads) as control:
        utility = _utilities(problem, plan, slot, control)
    source, amount, size = problem.source, plan.assignment.amount, len(plan.sites)
    served = np.bincount(slot, amount, size).astype(np.int64)
    earned = np.bincount(slot, utility * amount, size).astype(np.float64)
    popularity = source.scale * earned + problem.bonus[plan.sites]
    value = popularity + source.scale * source.reward * served
    terms = source.scale * (np.abs(utility) + abs(source.reward)) * amount
    magnitude = float(terms.sum() + np.abs(problem.bonus[plan.sites]).sum())
    # Terms that cancel leave a trace of rounding, which a relative gap would take for a value.
    totals = (float(it.sum()) for it in (value, popularity))
    objective, popular = (0.0 if abs(it) <= _CANCELLED * magnitude else it for it in totals)
    return Score(objective, popular, utility, value, popularity, served, magnitude)


def _check_rules(problem: Problem, plan: Plan) -> Counts:
    """Returns, for each row of the assignment, its site's place in the plan."""
    sites, (site, customer, amount, _) = plan
    rules = problem.rules
    place = np.full(len(problem.site_ids), -1, np.int64)
    place[sites] = np.arange(len(sites))
    served = np.bincount(customer, amount, len(problem.counts))
    broken = {
        "opens a site twice": np.count_nonzero(place >= 0) != len(sites),
        "opens too many sites": len(sites) > problem.k,
        "opens too few sites": problem.exactly_k and len(sites) < problem.k,
        "opens an excluded site": not problem.allowed[sites].all(),
        "leaves a required site closed": (place[problem.required] < 0).any(),
        "breaks the budget": rules is not None and rules.spare(sites) < 0,
        "opens sites too close together": rules is not None and rules.count_clashes(sites),
        "serves at a closed site": (place[site] < 0).any(),
        "serves an amount below one": (amount < 1).any(),
        "overfills a site": (np.bincount(site, amount, len(place)) > problem.capacity).any(),
        "serves a customer twice": (served > problem.counts).any(),
        "leaves a customer out": problem.serve_all and (served < problem.counts).any(),
    }
    for rule, is_broken in broken.items():
        if is_broken:
            raise BrokenPlan(f"the plan {rule}")
    return place[site]


def _utilities(problem: Problem, plan: Plan, slot: Counts, control: Control) -> Floats:
    order = np.argsort(slot, kind="stable")
    first = np.searchsorted(slot[order], np.arange(len(plan.sites) + 1))
    utility = np.empty(len(slot))

    def look_up(span: slice) -> None:
        columns = problem.source.utilities(plan.sites[span])
        by_customer = np.full(len(problem.counts), np.nan)
        for i, place in enumerate(range(span.start, span.stop)):
            customers, utilities = columns.column(i)
            rows = order[first[place] : first[place + 1]]
            by_customer[customers] = utilities
            utility[rows] = by_customer[plan.assignment.customer[rows]]
            by_customer[customers] = np.nan

    def work_out(span: slice) -> None:
        assert problem.peers is not None
        for place in range(span.start, span.stop):
            rows = order[first[place] : first[place + 1]]
            group = plan.assignment.customer[rows]
            utility[rows] = problem.peers.utilities(int(plan.sites[place]), group)

    list(control.map(work_out if problem.peers else look_up, spans(len(plan.sites), 16)))
    if np.isnan(utility).any():
        raise BrokenPlan("the plan serves a customer whom the site cannot reach")
    return utility
