"""When a bound is low enough to give up on the plans under it, and what that leaves proved."""

import math

import numpy as np

from mitlp_opt.model.problem import OPTIMAL_GAP, Problem
from mitlp_opt.solvers.exact.plans import Plans
from mitlp_opt.solvers.exact.pricing import Pricer

# With so few pairs the last millionth costs nothing, and it may be all that tells small values
# apart beside a huge one.
_CLOSED_FULLY_UP_TO = 500


class Goal:
    def __init__(self, problem: Problem, pricer: Pricer, plans: Plans, gap: float) -> None:
        self._plans = plans
        self._given_up = -math.inf
        values, rest = pricer.store.columns.value, pricer.store.rest
        self._whole = bool((rest == -np.inf).all()) and all(
            (part == np.rint(part)).all()
            for part in (problem.bonus, *np.array_split(values, 1 + len(values) // 65536))
        )
        pairs = len(values) + np.count_nonzero(rest > -np.inf) * len(problem.counts)
        if gap <= OPTIMAL_GAP and pairs <= _CLOSED_FULLY_UP_TO:
            gap = 0.0
        self.gap = max(gap * (1 - 1e-3), 1e-13)

    @property
    def cutoff(self) -> float:
        """Plans under a bound no higher than this need no search."""
        best = self._plans.best
        if best is None:
            return self._plans.worst - 1e-6 * (1 + abs(self._plans.worst))
        slack = max(self.gap * abs(best.value), 1e-10)
        if self._whole:  # the next better plan is a whole unit away
            slack = max(slack, math.floor(slack) + 1 - 2 * _rounding(best.value))
        return best.value + slack

    @property
    def target(self) -> float:
        """What the price steps aim for."""
        best = self._plans.best
        return best.value if best else self.cutoff - 1 - abs(self.cutoff)

    def give_up(self, bound: float) -> None:
        """Record that plans worth up to `bound` will not be searched."""
        self._given_up = max(self._given_up, bound)

    def proved(self, open_bound: float) -> float:
        """The bound on the whole problem, given one on all that is still to be searched."""
        best = self._plans.best
        bound = max(open_bound, self._given_up, best.value if best else -math.inf)
        if self._whole and math.isfinite(bound) and _rounding(bound) < 0.5:
            return float(math.floor(bound + _rounding(bound)))
        return bound


def _rounding(size: float) -> float:
    return 1e-6 + 1e-11 * abs(size)
