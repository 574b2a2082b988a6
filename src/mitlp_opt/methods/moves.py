"""A first plan and bound for `move` on a large problem: open the new sites, and only then close.

With every facility left open, most pairs are folded away, and what the new sites can gain is a
bound. In a dense network there are then often facilities that nobody misses, and the two meet.
"""

import math
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np

from mitlp_opt.core.arrays import Indices, where
from mitlp_opt.core.control import Control, Stopped, TrialControl
from mitlp_opt.instance.query import CHANGE_KEYS
from mitlp_opt.methods.allocator import value_if_enough
from mitlp_opt.methods.registry import Solve
from mitlp_opt.methods.searching import run_search
from mitlp_opt.methods.start import requiring
from mitlp_opt.problem.problem import Options, Outcome, Plan, Problem
from mitlp_opt.problem.rows import Row

_MANY_PAIRS = 1_000_000  # of a site and a customer, in reach or not
_SHARE_FOR_A_STEP, _SHARE_IF_NONE_IS_MISSED = 0.25, 0.75  # of the time that is left
_ROUGH_GAP = 0.005  # a closer one is sought only once the closures are seen to cost nothing


def solve_opening_first(
    solve: Solve, problem: Problem, options: Options, control: Control
) -> Outcome:
    """The whole search follows, from that plan, unless the gap is closed by then."""
    is_large = int(problem.allowed.sum()) * len(problem.counts) > _MANY_PAIRS
    # Otherwise a site that stays open may do harm.
    is_plain = "fold" in problem.allocation.reductions and not problem.goal.counts_sites
    if not (is_large and is_plain and all(row.name in CHANGE_KEYS for row in problem.rows)):
        return solve(problem, options, control)
    first: Plan | None = None
    bound, worth = None, partial(value_if_enough, problem)
    for gap in sorted({max(options.gap / 2, _ROUGH_GAP), options.gap / 2}, reverse=True):
        share = _SHARE_FOR_A_STEP if first is None else _SHARE_IF_NONE_IS_MISSED
        opened = _step(solve, _only_opening(problem), replace(options, gap=gap), share, control)
        if opened.bound is not None:
            control.bound = bound = min(opened.bound, math.inf if bound is None else bound)
        if opened.plan is None or (closing := _only_closing(problem, opened.plan.sites)) is None:
            break
        found = _step(solve, closing, replace(options, gap=gap), _SHARE_FOR_A_STEP, control).plan
        if (first := max(first, found, key=worth)) is None:
            break
        control.objective = worth(first)
        if bound is None or problem.gap(worth(first), worth(opened.plan)) > gap:
            break
        if problem.gap(worth(first), bound) <= options.gap:
            return Outcome(first, bound)
    if first is not None:
        problem = replace(problem, start=problem.chosen(first.sites))
    outcome = Outcome()
    with suppress(Stopped, KeyboardInterrupt):
        control.check()
        outcome = solve(problem, options, control)
    if outcome.infeasible:
        return outcome
    plan = max(outcome.plan, first, key=worth)
    bound = min((it for it in (bound, outcome.bound) if it is not None), default=None)
    return replace(outcome, plan=plan, bound=bound)


def _step(
    solve: Solve, problem: Problem, options: Options, share: float, control: Control
) -> Outcome:
    if not (seconds := share * control.remaining):
        return Outcome()
    return run_search(solve, problem, options, TrialControl(control, seconds))


def _only_opening(problem: Problem) -> Problem:
    staying = where(problem.existing & problem.allowed)
    # The least change is sought with a further row, which may allow fewer new sites.
    highs = [it.high for it in problem.rows if np.array_equal(it.sites, problem.candidates)]
    most_new = int(min([problem.new_k + problem.moves, *highs]))
    return replace(
        requiring(problem, staying),
        k=min(len(staying) + most_new, int(problem.allowed.sum())),
        exactly_k=False,
        rows=(),
        closing=problem.existing_count - len(staying),
        moves=0,
    )


def _only_closing(problem: Problem, sites: Indices) -> Problem | None:
    """Among `sites`, of which the new ones must open. None if they are too few or too many.

    Rows that can no longer bind are dropped, since a cover without any has a quicker search.
    """
    allowed = np.isin(np.arange(len(problem.allowed)), sites)
    problem = replace(requiring(problem, problem.new_sites(sites)), allowed=allowed)
    free, slots = allowed & ~problem.required, problem.k - int(problem.required.sum())
    if not 0 <= slots <= free.sum():
        return None

    def can_bind(row: Row) -> bool:
        fixed, more = (row.use[it[row.sites]].sum() for it in (problem.required, free))
        return bool(fixed < row.low or fixed + min(more, slots) > row.high)

    return replace(problem, rows=tuple(filter(can_bind, problem.rows)))
