"""Whom the sites can serve at all: within the goal's travel, and within their opening hours."""

from typing import Any

import numpy as np

from mitlp_opt.city.city import OFF_ROAD, City
from mitlp_opt.core.arrays import Columns, Mask, Texts, where
from mitlp_opt.core.control import Control
from mitlp_opt.instance.data import InstanceData, Values
from mitlp_opt.methods.allocator import with_before
from mitlp_opt.planning.check.findings import intake_of
from mitlp_opt.problem.problem import Problem
from mitlp_opt.problem.store import stream_columns
from mitlp_opt.results.tabulated import Sheet

_FIRST_BATCH = 64


def out_of_reach(data: InstanceData, problem: Problem, control: Control) -> Mask:
    """By customer of a problem without bays. Sites that are excluded or hold nobody reach none."""
    usable, content = usable_mask(problem), data.content
    unreached = np.ones(len(problem.counts), np.bool_)
    if isinstance(content, Columns):
        unreached[content.customer[np.repeat(usable, content.lengths)]] = False
        return unreached
    is_paper_undated = not problem.goal.is_by_travel and problem.customer_rows is None
    if isinstance(content, City) and is_paper_undated:
        unreached = ~_on_route(content, usable)
    return beyond(problem, usable, unreached, control)


def unreachable_customers(data: InstanceData, problem: Problem, unreached: Mask) -> Sheet:
    """A customer with several dates counts for those on which they are out of reach."""
    rows = problem.customer_rows
    rows = np.arange(len(unreached), dtype=np.int32) if rows is None else rows
    left, place = np.unique(rows[unreached], return_inverse=True)
    counts = np.bincount(place, problem.counts[unreached], len(left)).astype(np.int64)
    return Sheet.of(
        customer=data.customers.ids[left],
        count=problem.headcount.people(counts),
        reason=_reasons(data, problem)[left],
    )


def goal_facts(
    problem: Problem, unreached: Mask, is_asked: bool, control: Control
) -> dict[str, Any] | None:
    """None in the paper's model. If the goal is only a stand-in, just its `name`, which is None."""
    if not problem.goal.is_by_travel:
        return None
    if not is_asked:
        return {"name": None}
    goal, totals = problem.goal, problem.by_totals()
    people, everyone = totals.headcount.people, np.ones(len(unreached), np.bool_)
    far = beyond(totals, usable_mask(totals) & totals.existing, everyone, control)
    before = None if problem.allocation.is_search else with_before(problem, control).before
    return {
        "name": goal.name,
        "unit": goal.unit,
        "measure": goal.measure,
        "within": goal.within,
        "days": totals.headcount.days,
        "people": people(int(totals.counts.sum())),
        "in_reach": people(int(totals.counts[~unreached].sum())),
        "existing": problem.existing_count,
        "near_existing": people(int(totals.counts[~far].sum())),
        "before": problem.reported(before),
    }


def usable_mask(problem: Problem) -> Mask:
    return problem.allowed & (problem.capacity > 0)


def _reasons(data: InstanceData, problem: Problem) -> Texts:
    """For each of the instance's customers, why they would be out of reach."""
    content, goal, size = data.content, problem.goal, len(data.customers.ids)
    which = "site" if usable_mask(problem).all() else "site that may open and has room"
    if isinstance(content, Values):
        return np.full(size, f"has no value at any {which}", object)
    if not goal.is_by_travel:
        far = f"no {which} is within reach ({data.settings.reach:g} m) of their trips"
    elif goal.within is None:
        far = f"there is no way between them and any {which}"
    else:
        far = f"no {which} is{goal.reach}"
    reason = np.full(size, far, object)
    if isinstance(content, City) and content.points is not None:
        reason[content.points.node == OFF_ROAD] = "lies too far from the roads"
    elif isinstance(content, City):
        reason[:] = "has no trip"
        reason[intake_of(data).trip_ends.customer] = "all their trips were left out"
        reason[content.trips.customer] = far
    return reason


def _on_route(city: City, usable: Mask) -> Mask:
    """By customer: whether a trip of theirs passes a usable site."""
    has_site = np.zeros(len(city.xy), np.bool_)
    has_site[city.site_node[usable]] = True
    passes = np.logical_or.reduceat(has_site[city.trips.node], city.trips.start[:-1])
    found = np.zeros(len(city.stay), np.bool_)
    found[city.trips.customer[passes]] = True
    return found


def beyond(problem: Problem, usable: Mask, unreached: Mask, control: Control) -> Mask:
    """Those of `unreached` who are in no usable site's column.

    A few scattered sites reach most of them, and then few sites are still near the rest.
    """
    untried, batch, random = usable.copy(), _FIRST_BATCH, np.random.default_rng(0)
    while unreached.any():
        near = problem.source.sites_near(where(unreached))
        if not len(sites := random.permutation(near[untried[near]])[:batch]):
            break
        for _, columns in stream_columns(problem, sites, control, "finding who is within reach"):
            unreached[columns.customer] = False
        untried[sites] = False
        batch *= 2
    return unreached
