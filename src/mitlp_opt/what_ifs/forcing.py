"""A site forced into a plan that lacks it, or out of one that has it."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from mitlp_opt.arrays import Indices, where
from mitlp_opt.errors import InputError
from mitlp_opt.instance.settings import Query
from mitlp_opt.io.names import first_few
from mitlp_opt.model.build import with_query
from mitlp_opt.model.problem import OPTIMAL_GAP, Problem
from mitlp_opt.model.rule_causes import amount
from mitlp_opt.what_ifs.attempt import Found, is_within
from mitlp_opt.what_ifs.variants import among, keeping
from mitlp_opt.what_ifs.workbench import Workbench


class Forcing(NamedTuple):
    site: int
    is_open: bool  # in the plan that is explained
    is_lifted: bool  # the site's own `require` or `exclude` had to go
    query: Query
    problem: Problem | None
    found: Found  # the best plan with the site forced
    least_change: Found  # the best of those that open no other site, or close no other


class Cost(NamedTuple):
    """The optimum, less the optimum with a site forced, lies from `low` to `high`."""

    found: float | None  # between the best plans found
    low: float | None
    high: float | None
    is_proved: bool


def force(bench: Workbench, problem: Problem, plan: Found, site: int, seconds: float) -> Forcing:
    """`plan` has a bound on all of `problem`."""
    assert plan.plan is not None
    sites, name = plan.plan.sites, problem.site_ids[site]
    is_open, is_lifted = site in sites, problem.required[site] or not problem.allowed[site]
    require, exclude = (
        tuple(other for other in names if other != name)
        for names in (bench.query.require, bench.query.exclude)
    )
    require, exclude = (require, (*exclude, name)) if is_open else ((*require, name), exclude)
    query = replace(bench.query, require=require, exclude=exclude)
    facts = site, is_open, bool(is_lifted), query
    try:
        forced = with_query(problem, query)
    except InputError as refusal:  # too many sites required, too few left, or a cost not known
        return Forcing(*facts, None, Found.impossible(str(refusal)), Found())
    if not is_open and (barrier := _barrier(problem, site)):
        return Forcing(*facts, forced, Found.impossible(barrier), Found())
    label = f"{'without' if is_open else 'with'} {name}"
    nearby = keeping(forced, sites) if is_open else among(forced, sites)
    least_change = bench.solve(nearby, label, seconds / 3, insist=False)
    ceiling = math.inf if is_lifted else plan.bound
    found = bench.improve(forced, least_change, label, 2 * seconds / 3, ceiling)
    return Forcing(*facts, forced, found, least_change)


def cost_of(forcing: Forcing, best: float, bound: float) -> Cost:
    """`best` and `bound` enclose the optimum of the problem as it was asked."""
    found = forcing.found
    if found.infeasible:
        return Cost(None, None, None, is_proved=True)
    low = best - found.bound if forcing.is_lifted else max(0.0, best - found.bound)
    figures = best - found.objective, low, bound - found.objective
    between, least, most = (it if math.isfinite(it) else None for it in figures)
    return Cost(between, least, most, found.is_proved and is_within(best, bound, OPTIMAL_GAP))


def obstacles(problem: Problem, sites: Indices, site: int) -> list[str]:
    """Sentences on what keeps a closed site from simply joining the open `sites`."""
    rules, found = problem.rules, []
    if rules is None:
        return []
    if near := _too_close(problem, sites, site):
        found.append(f"It is too close to the plan's {near}.")
    if math.inf > rules.cost[site] > rules.spare(sites):
        spare = max(0.0, rules.budget - math.fsum(rules.cost[sites]))
        found.append(
            f"It costs {amount(rules.cost[site])}, and the plan leaves {amount(spare)} of the "
            f"budget of {amount(rules.budget)}."
        )
    return found


def _barrier(problem: Problem, site: int) -> str | None:
    """Why no plan at all can open the site, where that is plain."""
    rules, required = problem.rules, where(problem.required)
    if rules is None:
        return None
    if near := _too_close(problem, required, site):
        return f"it is too close to the required {near}"
    if rules.cost[site] > rules.spare(required):
        spent = math.fsum(rules.cost[required])
        others = f", of which the required sites take {amount(spent)}" if spent else ""
        return (
            f"it costs {amount(rules.cost[site])}, and the budget is {amount(rules.budget)}{others}"
        )
    return None


def _too_close(problem: Problem, sites: Indices, site: int) -> str | None:
    rules = problem.rules
    if rules is None or not rules.min_spacing:
        return None
    apart = np.hypot(*(rules.xy[sites] - rules.xy[site]).T)
    names = [
        f"{problem.site_ids[sites[i]]} ({math.floor(apart[i]):,} m)"  # down, to read as less
        for i in np.argsort(apart)
        if apart[i] <= rules.too_close
    ]
    if not names:
        return None
    kind = "site" if len(names) == 1 else "sites"
    return f"{kind} {first_few(names)}, as min_spacing is {amount(rules.min_spacing)} m"
