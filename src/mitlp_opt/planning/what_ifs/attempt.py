"""One solve among many, on a problem with more of its sites decided."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from mitlp_opt.core.arrays import Indices, where
from mitlp_opt.core.control import Control, Progress
from mitlp_opt.core.findings import Finding
from mitlp_opt.methods.registry import Solve, method_named
from mitlp_opt.methods.running import solve_by
from mitlp_opt.methods.searching import run_search
from mitlp_opt.problem.feasibility import too_few_served
from mitlp_opt.problem.problem import (
    NOBODY,
    Assignment,
    Options,
    Outcome,
    Plan,
    Problem,
    relative_gap,
)
from mitlp_opt.problem.scorer import Score, objective_of, score_plan
from mitlp_opt.results.making import checked_bound

NO_SITES: Indices = np.empty(0, np.int32)
EMPTY_PLAN = Plan(NO_SITES, NOBODY)


def decided(problem: Problem, opened: ArrayLike = (), closed: ArrayLike = ()) -> Problem | None:
    """None if the sites alone show that no plan is left."""
    required, allowed = problem.required.copy(), problem.allowed.copy()
    required[np.asarray(opened, np.int32)] = True
    allowed[np.asarray(closed, np.int32)] = False
    k = problem.k if problem.exactly_k else min(problem.k, int(allowed.sum()))
    if (required & ~allowed).any() or not required.sum() <= k <= allowed.sum():
        return None
    return replace(problem, k=k, required=required, allowed=allowed)


def keeping(problem: Problem, sites: Indices) -> Problem | None:
    """With those of `sites` open that still may be."""
    return decided(problem, opened=sites[problem.allowed[sites]])


def among(problem: Problem, sites: Indices) -> Problem | None:
    """With no candidates but `sites` and the required ones."""
    others = ~problem.required
    others[sites] = False
    return decided(problem, closed=where(others))


def exactly(problem: Problem, sites: Indices) -> Problem | None:
    only = among(problem, sites)
    return None if only is None else decided(only, opened=sites)


def part_of(plan: Plan, sites: Indices) -> Plan:
    """Those of `sites` that the plan opens, with their customers."""
    site, customer, amount, value = plan.assignment
    rows = np.isin(site, sites)
    kept = Assignment(site[rows], customer[rows], amount[rows], value[rows])
    return Plan(plan.sites[np.isin(plan.sites, sites)], kept)


def only_in(problem: Problem, plan: Plan, other: Plan) -> list[str]:
    """The ids of the sites that `plan` opens and `other` does not."""
    return list(problem.site_ids[np.setdiff1d(plan.sites, other.sites)])


def in_unit(problem: Problem, difference: float) -> float:
    """A difference of two objectives, in the goal's unit. It keeps its sign under every goal."""
    return math.copysign(problem.stated(difference), difference) + 0.0


class Found(NamedTuple):
    """A scored plan, if there is one, and a bound on every plan of the problem."""

    plan: Plan | None = None
    score: Score | None = None
    bound: float = math.inf  # -inf if no plan exists
    infeasible: Finding | None = None
    was_cut: bool = True  # by the clock, a stop or a cutoff, so another solve could find more
    warnings: tuple[Finding, ...] = ()
    ran_out: bool = True  # of time, or was stopped

    @classmethod
    def impossible(cls, reason: Finding) -> "Found":
        return cls(bound=-math.inf, infeasible=reason, was_cut=False, ran_out=False)

    @property
    def objective(self) -> float:
        return -math.inf if self.score is None else self.score.objective


class Aim(NamedTuple):
    ceiling: float = math.inf  # a bound that is already known
    incumbent: float = -math.inf  # the objective to beat, by more than the gap


def is_within(objective: float, bound: float, gap: float, baseline: float) -> bool:
    """`baseline` is the problem's, from which its gaps are measured."""
    is_known = math.isfinite(objective) and bound < math.inf
    return is_known and relative_gap(objective, bound, baseline) <= gap


class Attempt(Control):
    """Takes at most `seconds` of the run that `whole` times."""

    def __init__(
        self,
        whole: Control,
        seconds: float,
        options: Options,
        aim: Aim,
        progress: Callable[[Progress], None],
    ) -> None:
        super().__init__(min(seconds, whole.remaining), whole.threads, progress, whole.stop)
        self._options, self._aim, self._baseline = options, aim, 0.0

    @property
    def remaining(self) -> float:
        is_settled = self.objective is not None and self._is_near(self.objective, self._aim.ceiling)
        return 0.0 if is_settled or self._is_beaten else super().remaining

    @property
    def ran_out(self) -> bool:
        return super().remaining <= 0

    def solve(self, problem: Problem) -> Found:
        self._baseline = problem.baseline
        is_open_ended = problem.allowed.any()
        with self:
            exact: Solve = partial(solve_by, method_named("exact"))
            outcome = run_search(
                exact if is_open_ended else _open_nothing, problem, self._options, self
            )
        if outcome.infeasible:
            return Found.impossible(outcome.infeasible)
        bound = min(it for it in (outcome.bound, self.bound, self._aim.ceiling) if it is not None)
        score = None if outcome.plan is None else score_plan(problem, outcome.plan, self.threads)
        if score is not None and (checked := checked_bound(bound, score)) is not None:
            bound = checked
        was_cut = self.ran_out or self._is_beaten
        return Found(outcome.plan, score, bound, None, was_cut, outcome.warnings, self.ran_out)

    @property
    def _is_beaten(self) -> bool:
        return self.bound is not None and self._is_near(self._aim.incumbent, self.bound)

    def _is_near(self, objective: float, bound: float) -> bool:
        # A little inside the gap, since the scorer's sum differs in its last digits.
        return is_within(objective, bound, self._options.gap * (1 - 1e-3), self._baseline)


def _open_nothing(problem: Problem, _: Options, control: Control) -> Outcome:
    if reason := too_few_served(problem, EMPTY_PLAN.assignment):
        return Outcome(infeasible=reason)
    return Outcome(EMPTY_PLAN, objective_of(problem, EMPTY_PLAN))
