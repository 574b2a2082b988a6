"""The cutoff that the best plan sets, and the bound that a search has proved so far."""

import math
from typing import Protocol

from mitlp_opt.core.control import Control

_LEAST_GAP = 1e-13


class Incumbent(Protocol):
    """The best plan so far, and the sizes by which a bound is judged while there is none."""

    @property
    def value(self) -> float:
        """-inf until there is a plan."""

    @property
    def noise(self) -> float:
        """How far rounding may have moved `value`."""

    @property
    def worst(self) -> float:
        """No plan is worth less, so a bound below it proves that there is none."""

    @property
    def scale(self) -> float:
        """A typical difference between plans."""


class Pruner:
    """`bound` is true at every moment, so a search can be stopped at any.

    That asks one thing of the search: it must `prune` whatever it leaves out before it gives `note`
    a bound on the rest.
    """

    def __init__(
        self, best: Incumbent, gap: float, control: Control, ceiling: float = math.inf
    ) -> None:
        self.best = best
        self.gap = max(gap * (1 - 1e-3), _LEAST_GAP)
        self.step = 0.0  # if not 0, the best plan for any sites is worth a multiple of it
        self.least_noise = 0.0  # a plan of value 0 has no size of its own to measure a bound by
        self.absolute_gap = 0.0  # like `gap`, it spares search and stays in the bound
        self.open_bound = ceiling  # on the plans still to be searched
        self._pruned = -math.inf  # on those that will not be
        self._proved = ceiling  # on both
        self._control = control

    @property
    def cutoff(self) -> float:
        """Plans under a bound no higher than this need no search."""
        best = self.best
        if (value := best.value) == -math.inf:
            return best.worst - 1e-6 * (best.scale + abs(best.worst))
        slack = max(self.gap * abs(value), self.absolute_gap, best.noise, self.least_noise)
        if step := self.step:  # the next better plan is a whole step away
            steps = math.floor(slack / step) + 1 - 2 * _rounding(value / step)
            slack = max(slack, steps * step)
        return value + slack

    @property
    def target(self) -> float:
        """What the steps of the multipliers aim the bound at."""
        if self.best.value > -math.inf:
            return self.best.value
        return self.cutoff - self.best.scale - abs(self.cutoff)

    @property
    def finished(self) -> bool:
        """Whether nothing is left to search. A leaf that was not proved may still leave a gap."""
        return self.open_bound <= self.cutoff

    @property
    def bound(self) -> float:
        """On the whole problem."""
        bound, value, noise = self._proved, self.best.value, self.best.noise
        if bound <= value + max(noise, self.least_noise):
            return max(value, 0.0) if value >= -noise else value
        if (step := self.step) and math.isfinite(bound) and _rounding(bound / step) < 0.5:
            return step * math.floor(bound / step + _rounding(bound / step))
        return bound

    def prune(self, bound: float) -> None:
        """Record that plans worth up to `bound` will not be searched."""
        self._pruned = max(self._pruned, bound)

    def note(self, open_bound: float, stage: str) -> None:
        """Take a bound on all that is still to be searched, and report the progress."""
        self.open_bound = min(self.open_bound, open_bound)
        self._proved = min(self._proved, max(open_bound, self._pruned))
        self._control.bound = bound if math.isfinite(bound := self.bound) else None
        self._control.report(stage)


def _rounding(size: float) -> float:
    """The error allowed for in a bound on whole numbers, whose unit is 1."""
    return 1e-6 + 1e-11 * abs(size)
