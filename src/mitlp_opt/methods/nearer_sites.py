"""Among plans that tie, sites that are near to the people whom they serve.

`center` cares only for the longest travel, and without decay `coverage` and `fewest` do not care
how far within reach a site is. So many plans tie, and a second solve, for the median, chooses.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np

from mitlp_opt.core.arrays import Columns, Indices, Mask, where
from mitlp_opt.core.control import Control, Stopped, TrialControl
from mitlp_opt.demand.values import ValueSource
from mitlp_opt.methods.assignment.least_travel import nearness, site_chunks
from mitlp_opt.methods.registry import Method, method_named
from mitlp_opt.problem.goals import Median
from mitlp_opt.problem.problem import SPLIT, Options, Plan, Problem
from mitlp_opt.problem.scorer import standing

# Of site and customer, within reach or not. `coverage` has few ties unless it is small.
_MOST_PAIRS, _MOST_PAIRS_FOR_COVERAGE = 20_000_000, 200_000
# The second solve may take as long as the first did, or this long if that is more.
_LEAST_SECONDS = 5.0


def prefers_nearer_sites(method: Method, problem: Problem) -> bool:
    """Other methods are measured as they are, and a start has the first claim on ties."""
    has_ties = problem.goal.counts_all_alike or problem.goal.is_worst_travel
    is_own = method.takes_start or (method.proves and not problem.goal.is_a_sum)
    return has_ties and is_own and problem.start is None


def nearer_sites(
    problem: Problem, plan: Plan, options: Options, control: Control, proves: bool = False
) -> Indices | None:
    """Sites that can serve all the people of `plan`, with its objective and less travel.

    If it `proves`, the least travel is sought. Bays and days play no part.
    None if no others are found.
    """
    brief = TrialControl(control, max(_LEAST_SECONDS, control.seconds))
    with suppress(Stopped, KeyboardInterrupt):
        control.check()
        control.report("settling ties")
        if (median := _median_of_the_served(problem, plan, brief)) is None:
            return None
        method = method_named("exact" if proves and not problem.goal.is_a_sum else "local-search")
        found = method.solve(median, options, brief).plan
        if found is not None and not np.array_equal(np.sort(found.sites), np.sort(plan.sites)):
            return found.sites
    return None


def or_nearer(
    assign: Callable[[Indices], Plan | None],
    problem: Problem,
    plan: Plan,
    options: Options,
    control: Control,
    proves: bool = False,
) -> Plan:
    """`plan`, or that of `nearer_sites` if it is better once `assign` has made it."""
    sites = nearer_sites(problem, plan, options, control, proves)
    if sites is None or (other := assign(sites)) is None:
        return plan
    return max(plan, other, key=partial(standing, problem, control.threads))


def _median_of_the_served(problem: Problem, plan: Plan, control: Control) -> Problem | None:
    rows, allowed = plan.assignment, _worth_trying(problem, plan.sites)
    if not len(rows.site) or allowed is None or problem.bonus.any():
        return None
    counts = np.bincount(rows.customer, rows.amount, len(problem.counts)).astype(np.int64)
    is_center = problem.goal.is_worst_travel
    worst = rows.value.min() if is_center else -np.inf

    def kept_pairs(sites: Indices) -> Columns:
        pairs = nearness(problem, sites)
        return pairs.only((counts[pairs.customer] > 0) & (pairs.value >= worst))

    pairs = Columns.joined([*control.map(kept_pairs, site_chunks(problem, where(allowed)))])
    served, lengths = where(counts > 0), np.zeros(len(allowed), np.int64)
    lengths[allowed] = pairs.lengths
    customer = (np.cumsum(counts > 0, dtype=np.int32) - 1)[pairs.customer]
    return replace(
        problem,
        today=None,
        goal=Median(problem.goal.measure, problem.goal.within),
        source=ValueSource(Columns.packed(lengths, customer, pairs.value), len(served)),
        customer_ids=problem.customer_ids[served],
        customer_rows=None,
        counts=counts[served],
        serve_all=True,
        allocation=SPLIT,
        day=None,
        allowed=allowed,
        k=problem.k if is_center else len(plan.sites),
        start=problem.chosen(plan.sites),
    )


def _worth_trying(problem: Problem, sites: Indices) -> Mask | None:
    """`sites`, the facilities that might have stayed, and the other candidates or an even sample
    of them. None if that is too few."""
    others = np.setdiff1d(where(problem.allowed), sites)
    movable = int(np.count_nonzero(~problem.required[sites]))
    if problem.goal.is_worst_travel:
        movable += problem.k - len(sites)
    most = _MOST_PAIRS_FOR_COVERAGE if problem.goal.is_a_sum else _MOST_PAIRS
    room = min(len(others), most // len(problem.counts) - len(sites))
    allowed = np.zeros_like(problem.allowed)
    if room >= max(1, min(len(others), movable)):
        allowed[others[np.arange(room) * len(others) // room]] = True
    # However large the cover, many facilities can often close at no loss, busy ones among them.
    closed = others[problem.existing[others]]
    allowed[closed] |= (len(sites) + len(closed)) * len(problem.counts) <= _MOST_PAIRS
    if not movable or not allowed.any():
        return None
    allowed[sites] = True
    return allowed
