"""A site forced into or out of a plan, and the customers whom that moves."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from mitlp_opt.city.network import pair_keys
from mitlp_opt.core.arrays import Columns, Indices, where
from mitlp_opt.core.errors import InputError
from mitlp_opt.core.figures import plain_number
from mitlp_opt.core.findings import Finding
from mitlp_opt.core.names import first_few
from mitlp_opt.core.sphere import chord
from mitlp_opt.demand.build import with_query
from mitlp_opt.demand.values import ValueSource
from mitlp_opt.instance.query import Query
from mitlp_opt.planning.what_ifs.attempt import Found, among, exactly, in_unit, keeping
from mitlp_opt.planning.what_ifs.series import SolveSeries
from mitlp_opt.problem.problem import OPTIMAL_GAP, Plan, Problem
from mitlp_opt.problem.rows import ROW_ROUNDING
from mitlp_opt.problem.scorer import score_plan

_NUDGE = 1e-10  # of the greatest value: enough to break a tie, and no more
_ROUNDING = 1e-12


class Move(NamedTuple):
    """A site of None means unserved."""

    customer: int
    before: int | None
    after: int | None
    people: int


def with_fewest_moves(
    series: SolveSeries, problem: Problem, before: Plan, found: Found, label: str
) -> Found:
    """The same sites, with ties in their assignment broken towards `before`.

    Customers who pass several sites tie by the hundred, and would seem to move for no reason.
    Under a goal in travel, the least travel has broken those ties. With bays, times decide them.
    """
    is_plain = not problem.allocation.is_search and not problem.goal.is_by_travel
    if found.plan is None or not is_plain:
        return found
    sites, old = np.sort(found.plan.sites), before.assignment
    start, end, customer, value = problem.values(sites)
    pairs = pair_keys(np.repeat(sites, end - start), customer)
    stays = np.isin(pairs, pair_keys(old.site, old.customer))
    was_unserved = ~np.isin(customer, old.customer)
    nudge = _NUDGE * np.abs(value).max(initial=0.0)
    value += nudge * stays - nudge * was_unserved
    lengths = np.zeros(len(problem.site_ids), np.int64)
    lengths[sites] = end - start
    source = ValueSource(Columns.packed(lengths, customer, value), len(problem.counts))
    nudged = exactly(replace(problem, source=source), sites)
    if (plan := series.solve(nudged, label, series.share(1), insist=False).plan) is None:
        return found
    score = score_plan(problem, plan, series.control.threads)
    if score.objective < found.objective - _ROUNDING * abs(found.objective):
        return found
    return found._replace(plan=plan, score=score, bound=max(found.bound, score.objective))


def moves_between(before: Plan, after: Plan) -> Iterator[Move]:
    """In the order of the customers. Of a customer with a count, as few people as possible move."""
    old, new = _served(before), _served(after)
    left: dict[int, list[tuple[int | None, int]]] = defaultdict(list)
    came: dict[int, list[tuple[int | None, int]]] = defaultdict(list)
    for side, pairs in ((left, old - new), (came, new - old)):
        for (customer, site), people in sorted(pairs.items()):
            side[customer].append((site, people))
    for customer in sorted(left.keys() | came.keys()):
        sources, targets = left[customer], came[customer]
        while sources or targets:
            source, leaving = sources.pop() if sources else (None, 0)
            target, coming = targets.pop() if targets else (None, 0)
            people = min(leaving or coming, coming or leaving)
            yield Move(customer, source, target, people)
            if leaving > people:
                sources.append((source, leaving - people))
            if coming > people:
                targets.append((target, coming - people))


def _served(plan: Plan) -> Counter[tuple[int, int]]:
    site, customer, amount, _ = (column.tolist() for column in plan.assignment)
    served: Counter[tuple[int, int]] = Counter()
    for *pair, people in zip(customer, site, amount, strict=True):
        served[pair[0], pair[1]] += people
    return served


class Forcing(NamedTuple):
    site: int
    is_open: bool  # in the plan that is explained
    is_lifted: bool  # the site's own `require` or `exclude` had to go
    query: Query
    problem: Problem | None
    found: Found  # the best plan with the site forced
    least_change: Found  # the best of those that open no other site, or close no other


class Cost(NamedTuple):
    """The optimum, less the optimum with a site forced, lies from `low` to `high`.

    It is in the goal's unit, and above zero where forcing makes the plan worse.
    """

    found: float | None  # between the best plans found
    low: float | None
    high: float | None
    is_proved: bool


def force(series: SolveSeries, problem: Problem, plan: Found, site: int, seconds: float) -> Forcing:
    """`plan` has a bound on all of `problem`."""
    assert plan.plan is not None
    sites, name = plan.plan.sites, problem.site_ids[site]
    is_open, is_lifted = site in sites, problem.required[site] or not problem.allowed[site]
    require, exclude = (
        tuple(other for other in names if other != name)
        for names in (series.query.require, series.query.exclude)
    )
    require, exclude = (require, (*exclude, name)) if is_open else ((*require, name), exclude)
    query = replace(series.query, require=require, exclude=exclude)
    facts = site, is_open, bool(is_lifted), query
    if problem.buildable is not None:
        is_this = np.arange(len(problem.buildable)) == site
        problem = replace(problem, buildable=problem.buildable | is_this)
    if problem.budget is not None and problem.cost is not None and np.isnan(problem.cost[site]):
        reason = Finding(
            "blank_cost", "its cost is blank, and every open site must count against the budget"
        )
        return Forcing(*facts, None, Found.impossible(reason), Found())
    try:
        forced = with_query(problem, query)
    except InputError as refusal:  # too many sites are required, or too few left
        reason = Finding(
            "cannot_force",
            "{refusal}",
            "too many sites would be required, or too few left to choose from",
            refusal=str(refusal),
        )
        return Forcing(*facts, None, Found.impossible(reason), Found())
    if not is_open and (barrier := _barrier(problem, site)):
        return Forcing(*facts, forced, Found.impossible(barrier), Found())
    label = f"{'without' if is_open else 'with'} {name}"
    nearby = keeping(forced, sites) if is_open else among(forced, sites)
    least_change = series.solve(nearby, label, 0.3 * seconds, insist=False)
    ceiling = math.inf if is_lifted else plan.bound
    found = series.improve(forced, least_change, label, 0.6 * seconds, ceiling)
    found = with_fewest_moves(series, forced, plan.plan, found, label)
    return Forcing(*facts, forced, found, least_change)


def cost_of(
    series: SolveSeries, problem: Problem, forcing: Forcing, best: float, bound: float
) -> Cost:
    """`best` and `bound` enclose the optimum of the problem as it was asked."""
    found = forcing.found
    if found.infeasible:
        return Cost(None, None, None, is_proved=True)
    low = best - found.bound if forcing.is_lifted else max(0.0, best - found.bound)
    figures = best - found.objective, low, bound - found.objective
    between, least, most = (in_unit(problem, it) if math.isfinite(it) else None for it in figures)
    is_proved = series.is_proved(found) and series.is_within(best, bound, OPTIMAL_GAP)
    return Cost(between, least, most, is_proved)


def obstacles(problem: Problem, plan: Found, site: int) -> list[str]:
    """Sentences on what keeps a closed site from simply joining the plan's sites."""
    assert plan.plan is not None and plan.score is not None
    sites, sizes, found = plan.plan.sites, plan.score.site_bays, []
    budget, allocation = problem.budget, problem.allocation
    if near := _too_close(problem, sites, site):
        found.append(f"It is too close to the plan's {near}.")
    found += allocation.obstacles(sites, sizes, site)
    own = allocation.site_costs(problem, np.array([site], np.int32), None)
    costs = allocation.site_costs(problem, sites, sizes)
    if budget is not None and own is not None and costs is not None:
        cost = own[0]
        if math.inf > cost > budget * (1 + ROW_ROUNDING) - math.fsum(costs):
            spare = max(0.0, budget - math.fsum(costs))
            found.append(
                f"It costs {plain_number(cost)}, and the plan leaves {plain_number(spare)} of the "
                f"budget of {plain_number(budget)}."
            )
    return found


def _barrier(problem: Problem, site: int) -> Finding | None:
    """Why no plan at all can open the site, where that is plain."""
    budget, cost, required = problem.budget, problem.cost, where(problem.required)
    if near := _too_close(problem, required, site):
        return Finding("near_a_required_site", "it is too close to the required {near}", near=near)
    if budget is None or cost is None:
        return None
    if cost[site] + (spent := math.fsum(cost[required])) > budget * (1 + ROW_ROUNDING):
        others = f", of which the required sites take {plain_number(spent)}" if spent else ""
        return Finding(
            "site_too_dear",
            "it costs {cost}, and the budget is {budget}{others}",
            cost=plain_number(cost[site]),
            budget=plain_number(budget),
            others=others,
        )
    return None


def _too_close(problem: Problem, sites: Indices, site: int) -> Finding | None:
    if problem.rules is None or not (spacing := problem.rules.spacing).least:
        return None
    apart = spacing.apart(sites, site)
    names = [
        f"{problem.site_ids[sites[i]]} ({math.floor(apart[i]):,} m)"  # down, to read as less
        for i in np.argsort(apart)
        if chord(apart[i], spacing.radius) <= spacing.too_close and spacing.applies[sites[i]]
    ]
    if not names:
        return None
    kind = "site" if len(names) == 1 else "sites"
    return Finding(
        "near_sites",
        "{kind} {names}, as min_spacing is {least} m",
        "{kind} {names}, as the least spacing is {least} m",
        kind=kind,
        names=first_few(names),
        least=plain_number(spacing.least),
    )
