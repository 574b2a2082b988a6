"""Among plans that cover the same people, sites that are near to them.

Without decay, `coverage` and `fewest` do not care how far within reach a site is. Where many plans
tie, the first that is found may have all its sites in one corner, some of them serving nobody.
"""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from mitlp_opt.core.arrays import Columns, Indices, Mask, where
from mitlp_opt.core.control import Control, InnerControl, Stopped
from mitlp_opt.demand.values import ValueSource
from mitlp_opt.methods.assignment.least_travel import nearness
from mitlp_opt.methods.registry import Method, method_named
from mitlp_opt.problem.goals import Median
from mitlp_opt.problem.problem import Options, Plan, Problem

_MOST_PAIRS = 200_000  # of site and customer, within reach or not


def prefers_nearer_sites(method: Method, problem: Problem) -> bool:
    """Other methods are measured as they are, and a start has the first claim on ties."""
    return problem.goal.counts_all_alike and method.takes_start and problem.start is None


def nearer_sites(
    problem: Problem, plan: Plan, options: Options, control: Control
) -> Indices | None:
    """No more sites than `plan` has, which can serve all its people with less travel.

    Bays play no part. None if no others are found, if no time remains, or if it would take long.
    """
    with suppress(Stopped, KeyboardInterrupt):
        control.check()
        if (median := _median_of_the_served(problem, plan)) is None:
            return None
        found = method_named("local-search").solve(median, options, InnerControl(control)).plan
        if found is not None and not np.array_equal(np.sort(found.sites), np.sort(plan.sites)):
            return found.sites
    return None


def _median_of_the_served(problem: Problem, plan: Plan) -> Problem | None:
    rows, allowed = plan.assignment, _worth_trying(problem, plan.sites)
    if not len(rows.site) or allowed is None or problem.bonus.any():
        return None
    counts = np.bincount(rows.customer, rows.amount, len(problem.counts)).astype(np.int64)
    served, pairs = where(counts > 0), nearness(problem, where(allowed))
    pairs = pairs.only(counts[pairs.customer] > 0)
    lengths = np.zeros(len(allowed), np.int64)
    lengths[allowed] = pairs.lengths
    customer = np.searchsorted(served, pairs.customer).astype(np.int32)
    return replace(
        problem.without_before(),
        goal=Median(problem.goal.measure, problem.goal.within),
        source=ValueSource(Columns.packed(lengths, customer, pairs.value), len(served)),
        customer_ids=problem.customer_ids[served],
        customer_rows=None,
        counts=counts[served],
        serve_all=True,
        bays=None,
        allowed=allowed,
        k=len(plan.sites),
        start=problem.new_sites(plan.sites),
    )


def _worth_trying(problem: Problem, sites: Indices) -> Mask | None:
    """`sites`, and the other candidates or an even sample of them. None if that is too few."""
    others = np.setdiff1d(where(problem.allowed), sites)
    movable = int(np.count_nonzero(~problem.required[sites]))
    room = min(len(others), _MOST_PAIRS // len(problem.counts) - len(sites))
    if not movable or not len(others) or room < min(len(others), movable):
        return None
    allowed = np.zeros_like(problem.allowed)
    allowed[sites] = allowed[others[np.arange(room) * len(others) // room]] = True
    return allowed
