"""One solve among many: it ends as soon as its answer is known, or known not to matter."""

import math
from collections.abc import Callable
from typing import NamedTuple

from mitlp_opt.api.methods import method_named, run_method
from mitlp_opt.api.reporting import checked_bound
from mitlp_opt.model.problem import OPTIMAL_GAP, Options, Outcome, Plan, Problem, relative_gap
from mitlp_opt.model.scorer import Score, score_plan
from mitlp_opt.runtime.control import Control, Progress
from mitlp_opt.what_ifs.variants import EMPTY_PLAN


class Found(NamedTuple):
    """A scored plan, if there is one, and a bound on every plan of the problem."""

    plan: Plan | None = None
    score: Score | None = None
    bound: float = math.inf  # -inf if no plan exists
    infeasible: str | None = None
    was_cut: bool = True  # by the clock, a stop or a cutoff, so another solve could find more
    warnings: tuple[str, ...] = ()

    @classmethod
    def impossible(cls, reason: str) -> "Found":
        return cls(bound=-math.inf, infeasible=reason, was_cut=False)

    @property
    def objective(self) -> float:
        return -math.inf if self.score is None else self.score.objective

    @property
    def is_proved(self) -> bool:
        return is_within(self.objective, self.bound, OPTIMAL_GAP)


class Aim(NamedTuple):
    ceiling: float = math.inf  # a bound that is already known
    incumbent: float = -math.inf  # the objective to beat, by more than the gap


def is_within(objective: float, bound: float, gap: float) -> bool:
    return math.isfinite(objective) and bound < math.inf and relative_gap(objective, bound) <= gap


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
        self._options, self._aim = options, aim

    @property
    def remaining(self) -> float:
        is_settled = self.objective is not None and self._is_near(self.objective, self._aim.ceiling)
        return 0.0 if is_settled or self._is_beaten else super().remaining

    @property
    def ran_out(self) -> bool:
        return super().remaining <= 0

    def solve(self, problem: Problem) -> Found:
        with self:
            method = method_named("exact") if problem.allowed.any() else _open_nothing
            outcome = run_method(method, problem, self._options, self)
        if outcome.infeasible:
            return Found.impossible(outcome.infeasible)
        bound = min(it for it in (outcome.bound, self.bound, self._aim.ceiling) if it is not None)
        score = None if outcome.plan is None else score_plan(problem, outcome.plan, self.threads)
        if score is not None and (checked := checked_bound(bound, score)) is not None:
            bound = checked
        was_cut = self.ran_out or self._is_beaten
        return Found(outcome.plan, score, bound, None, was_cut, outcome.warnings)

    @property
    def _is_beaten(self) -> bool:
        return self.bound is not None and self._is_near(self._aim.incumbent, self.bound)

    def _is_near(self, objective: float, bound: float) -> bool:
        # A little inside the gap, since the scorer's sum differs in its last digits.
        return is_within(objective, bound, self._options.gap * (1 - 1e-3))


def _open_nothing(*_: object) -> Outcome:
    return Outcome(EMPTY_PLAN, 0.0)
