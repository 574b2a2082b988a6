"""When `exact` and `local-search` work on positions, and the way there and back.

With tens of thousands of candidates the pairs are too many to list. In straight lines and without
capacities they need not be: a tree finds the few that matter at each moment.
"""

from contextlib import suppress
from typing import TYPE_CHECKING

import numpy as np

from mitlp_opt.core.arrays import Indices, where
from mitlp_opt.core.control import Control, ConvertedControl, Stopped
from mitlp_opt.methods.assignment.flow import assign_by_flow
from mitlp_opt.methods.goals import plan_for
from mitlp_opt.methods.registry import Method
from mitlp_opt.problem.problem import SPLIT, Options, Outcome, Plan, Problem
from mitlp_opt.problem.scorer import objective_of

if TYPE_CHECKING:
    from mitlp_opt.methods.spatial.swaps import Siting

_FEWEST_PAIRS, _FEWEST_SITES = 10_000_000, 2000
_MORE_TO_COVER = 20  # times as many, since up to there the covering search proves more
_SITES_SAMPLED = 100
_FIRST_PASSES, _MOST_PASSES = 3, 30  # of swaps: before a proof, and where they are all


def suits_positions(problem: Problem) -> bool:
    """Whether it is large, and a `Space` says all of it: only k and the distances matter."""
    sites, positions = len(problem.site_ids), problem.source.positions()
    fewest_pairs = _FEWEST_PAIRS * (_MORE_TO_COVER if problem.goal.counts_all_alike else 1)
    if positions is None or sites < _FEWEST_SITES or sites * len(problem.counts) < fewest_pairs:
        return False
    goal = positions.layout.goal
    is_plain = problem.allocation is SPLIT and problem.day is None and problem.rules is None
    return bool(
        is_plain
        and goal.is_a_sum
        and goal.is_linear
        and goal.travel_weight
        and not (goal.sums_travel and goal.within is not None)
        and problem.serve_all == goal.sums_travel
        and not problem.bonus.any()
        and np.array_equal(problem.fixed, problem.existing)
        and (problem.capacity[problem.allowed] >= problem.counts.sum()).all()
        and not _is_better_merged(problem)
    )


def _is_better_merged(problem: Problem) -> bool:
    """Among few sites, many customers are covered by the same ones. The covering search merges
    them, if it can hold the pairs."""
    from mitlp_opt.methods.covering.max_cover import MANY_A_SITE, MOST_PAIRS_IF_SLOW

    sites = len(problem.site_ids)
    if not problem.goal.counts_all_alike or len(problem.counts) <= MANY_A_SITE * sites:
        return False
    sample = np.linspace(0, sites - 1, _SITES_SAMPLED).astype(np.int32)
    pairs = np.mean([len(problem.values(site).value) for site in sample[:, None]]) * sites
    return bool(pairs < 0.8 * MOST_PAIRS_IF_SLOW)


def solve_by_position(
    method: Method, problem: Problem, options: Options, control: Control
) -> Outcome:
    from mitlp_opt.methods.spatial.plans import Plans  # these import scipy
    from mitlp_opt.methods.spatial.search import Search
    from mitlp_opt.methods.spatial.space import space_of
    from mitlp_opt.methods.spatial.swaps import Siting

    control.scale, began, baseline = problem, control.seconds, problem.baseline
    space, sites, ceiling = space_of(problem)
    if not 0 < space.k < len(sites) or not len(space.weight):  # there is nothing to choose
        first = np.arange(len(sites), dtype=np.int32)[: space.k]
        plan = _plan(problem, sites, Siting(space, first), control)
        return Outcome(plan, objective_of(problem, plan) if method.proves else None)
    from_baseline = ConvertedControl(control, lambda it: it + baseline)
    place = np.full(len(problem.site_ids), -1, np.int32)
    place[sites] = np.arange(len(sites))
    start = place[[] if problem.start is None else problem.start]
    plans = Plans(space, ceiling - baseline, start[start >= 0][: space.k], from_baseline)
    control.reserve("assignment", (control.seconds - began) / 2)
    search = Search(space, plans, options.gap, options.seed, from_baseline)
    with suppress(Stopped, KeyboardInterrupt):
        random = np.random.default_rng(options.seed)
        plans.swap(_FIRST_PASSES if method.proves else _MOST_PASSES, random)
        if method.proves:
            search.run()
    bound = search.pruner.bound + baseline
    return Outcome(_plan(problem, sites, plans.best, control), bound if bound < np.inf else None)


def _plan(problem: Problem, numbers: Indices, siting: "Siting", control: Control) -> Plan:
    """`numbers` are the problem's, for the sites of the siting's space."""
    if not problem.exactly_k and problem.goal.counts_people:
        with suppress(Stopped, KeyboardInterrupt):
            siting.close_idle(control.finishing("assignment"))
    sites = np.union1d(where(problem.required), numbers[siting.sites])
    if problem.goal.is_by_travel:
        plan = plan_for(problem, sites, control.threads)
    else:
        with Control(threads=control.threads) as untimed:
            plan = Plan(sites, assign_by_flow(problem, sites, untimed))
    if problem.exactly_k:
        return plan
    return plan._replace(sites=np.union1d(where(problem.required), plan.assignment.site))
