"""Beginning from an earlier plan, and keeping its sites where that costs nothing."""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

import numpy as np

from mitlp_opt.core.arrays import Indices, Mask, where
from mitlp_opt.core.control import Control, Stopped, TrialControl, stopping_on_ctrl_c
from mitlp_opt.methods.registry import Solve
from mitlp_opt.methods.searching import run_search
from mitlp_opt.problem.problem import ROUNDING, Options, Outcome, Plan, Problem
from mitlp_opt.problem.scorer import objective_of

# With more pairs than this, a plan that keeps more of the start is sought only among the sites of
# the two plans, and for a share of the time that the search took.
_MANY_PAIRS = 1_000_000
_SHARE_FOR_KEEPING = 0.25

# Which of the second sites may join the first, or None if no plan has the first.
Joinable = Callable[[Indices, Indices], Mask | None]


def fitting_start(problem: Problem, joinable: Joinable | None = None) -> Indices:
    """The required sites, then each site of the start that still fits beside those before it."""
    opened, rules = where(problem.required), problem.rules
    if problem.start is None:
        return opened
    forced = len(opened)
    for site in problem.start[(problem.allowed & ~problem.required)[problem.start]]:
        more = np.append(opened, site)
        if len(more) <= problem.k and (rules is None or rules.permits(more, may_grow=True)):
            opened = more

    def leaves_room(sites: Indices) -> bool:
        others = np.setdiff1d(where(problem.allowed), sites, assume_unique=True)
        if joinable is not None:
            return joinable(sites, others) is not None
        needed = problem.still_needed(len(sites))
        return rules is None or rules.joinable(sites, others, needed) is not None

    while len(opened) > forced and not leaves_room(opened):
        opened = opened[:-1]
    return opened


def requiring(problem: Problem, sites: Indices) -> Problem:
    required = problem.required.copy()
    required[sites] = True
    return replace(problem, required=required)


def solve_keeping_start(
    solve: Solve, problem: Problem, options: Options, control: Control
) -> Outcome:
    """The outcome of `solve`, with an equally good plan that has more of the start, if it can.

    It asks first for all the start's sites, and then for each that is missing in turn. So no
    further one can be kept without a loss, unless the time ends or the problem is large.
    """
    began = control.seconds
    with stopping_on_ctrl_c(control.stop):
        outcome = solve(problem, options, control)
        if outcome.plan is None:
            return outcome
        problem = replace(problem, today=outcome.today or problem.today)
        keeper = _Keeper(solve, problem, options, outcome.plan, control, control.seconds - began)
        with suppress(Stopped, KeyboardInterrupt):
            keeper.run()
    return replace(outcome, plan=keeper.plan)


class _Keeper:
    def __init__(
        self,
        solve: Solve,
        problem: Problem,
        options: Options,
        plan: Plan,
        control: Control,
        spent: float,
    ) -> None:
        assert problem.start is not None
        self.plan, self._start = plan, problem.start[problem.allowed[problem.start]]
        self._objective, seconds = objective_of(problem, plan), math.inf
        if len(problem.site_ids) * len(problem.counts) > _MANY_PAIRS:
            allowed = np.zeros_like(problem.allowed)
            allowed[np.append(plan.sites, self._start)] = True
            problem, seconds = replace(problem, allowed=allowed), _SHARE_FOR_KEEPING * spent
        self._solve, self._problem, self._options = solve, problem, options
        self._control = TrialControl(control, seconds)

    def run(self) -> None:
        tried = fitting_start(self._problem)
        if not np.isin(tried, self.plan.sites).all():
            self._try(tried)
        for site in self._start:
            kept = self._start[np.isin(self._start, self.plan.sites)]
            wanted = np.union1d(where(self._problem.required), np.append(kept, site))
            if site not in kept and not np.array_equal(wanted, np.sort(tried)):
                self._try(wanted)

    def _try(self, sites: Indices) -> None:
        """Take a plan with those sites if it is as good."""
        problem, least = self._problem, self._objective - ROUNDING * abs(self._objective)
        rules = problem.rules
        if len(sites) > problem.k or (rules and not rules.permits(sites, may_grow=True)):
            return
        self._control.check()
        self._control.report("keeping the start's sites")
        trial = TrialControl(
            self._control, math.inf, lambda _, bound: bound is not None and bound < least
        )
        question = replace(requiring(problem, sites), start=problem.chosen(self.plan.sites))
        found = run_search(self._solve, question, self._options, trial).plan
        if found is not None and (objective := objective_of(problem, found)) >= least:
            self.plan, self._objective = found, max(objective, self._objective)
