"""Among equally good plans, the one that moves fewest facilities, and then opens fewest sites."""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

import numpy as np

from mitlp_opt.core.arrays import Indices, where
from mitlp_opt.core.control import Control, Stopped, TrialControl, stopping_on_ctrl_c
from mitlp_opt.methods.allocator import value_if_enough
from mitlp_opt.methods.registry import Solve
from mitlp_opt.methods.searching import run_search
from mitlp_opt.problem.problem import ROUNDING, Options, Outcome, Plan, Problem
from mitlp_opt.problem.rows import counting_row
from mitlp_opt.problem.scorer import objective_of

# The trials may take this share of the time that the search took, or those seconds if that is more.
_SHARE, _LEAST_SECONDS = 0.5, 3.0


def solve_changing_least(
    solve: Solve, problem: Problem, options: Options, control: Control
) -> Outcome:
    """The outcome of `solve`, with the least change that is as good, as far as the time allows."""
    began = control.seconds
    with stopping_on_ctrl_c(control.stop):
        outcome = solve(problem, options, control)
        if outcome.plan is None:
            return outcome
        problem = replace(problem, today=outcome.today or problem.today)
        brief = TrialControl(control, max(_LEAST_SECONDS, _SHARE * (control.seconds - began)))
        trials = _Trials(solve, problem, options, outcome.plan, brief)
        with suppress(Stopped, KeyboardInterrupt):
            trials.run()
    return replace(outcome, plan=trials.plan)


class _Trials:
    def __init__(
        self, solve: Solve, problem: Problem, options: Options, plan: Plan, control: Control
    ) -> None:
        self._solve, self._problem, self._options, self._control = solve, problem, options, control
        self.plan = plan

    def run(self) -> None:
        problem = self._problem
        today = problem.today and problem.today.plan
        may_stay = today and problem.admits(today.sites)
        if today and may_stay and self._is_as_good(value_if_enough(problem, today)):
            self.plan = today  # even if no time is left
            return

        def moved(sites: Indices) -> int:
            return problem.standing - int(problem.existing[sites].sum())

        self._lessen(moved, _moving_at_most)
        if not problem.exactly_k and not problem.goal.counts_sites:
            self._problem = _moving_at_most(problem, moved(self.plan.sites))
            self._lessen(lambda sites: len(problem.new_sites(sites)), _opening_at_most)

    def _lessen(
        self, count: Callable[[Indices], int], limited: Callable[[Problem, int], Problem]
    ) -> None:
        """Usually every change counts, so one fewer is tried before any bisection."""
        low, most = 0, count(self.plan.sites) - 1
        while low <= most:
            if not self._try(limited(self._problem, most)):
                low = most + 1
            most = (low + count(self.plan.sites) - 1) // 2

    def _try(self, question: Problem) -> bool:
        """Take its plan if that is as good."""
        self._control.check()
        self._control.report("seeking the least change")
        trial = TrialControl(
            self._control, math.inf, lambda _, it: it is not None and not self._is_as_good(it)
        )
        found = run_search(self._solve, question, self._options, trial).plan
        if found is None or not self._is_as_good(objective_of(question, found)):
            return False
        self.plan = found
        return True

    def _is_as_good(self, objective: float | None) -> bool:
        best = objective_of(self._problem, self.plan)
        return objective is not None and objective >= best - ROUNDING * abs(best)


def _moving_at_most(problem: Problem, most: int) -> Problem:
    old = where(problem.existing)
    if problem.exactly_k:
        return _opening_at_most(problem, problem.new_k + most)
    if problem.standing - most == np.count_nonzero(stays := problem.existing & problem.allowed):
        problem = replace(problem, required=problem.required | stays)
    row = counting_row("move", old, low=problem.standing - most)
    return replace(problem, rows=(*problem.rows, row), incumbent=None)


def _opening_at_most(problem: Problem, most: int) -> Problem:
    row = counting_row("move", problem.candidates, high=most)
    return replace(problem, rows=(*problem.rows, row), incumbent=None)
