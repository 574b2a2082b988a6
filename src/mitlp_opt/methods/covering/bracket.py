"""The least radius, or number of sites, that is enough: found by asking whether a trial is."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from mitlp_opt.core.arrays import Indices
from mitlp_opt.core.control import Control
from mitlp_opt.problem.problem import Assignment, relative_gap

MOST_LEVELS = 64  # of effort, each a multiple of the last, so no run gets there
# Trials beside an undecided one stop once they could close less than this share of the gap.
_WORTH_A_TRIAL = 1 / 8

# It takes a trial and a level of effort, and notes what it learns in the bracket. It returns
# whether more effort could tell more.
Ask = Callable[[float, int], bool]


@dataclass
class Bracket:
    """The optimum lies from `lowest` to `best`. If `lowest` is above `top`, there is no plan."""

    control: Control
    gap: float
    proves: bool  # otherwise `lowest` only guides the search, and is not told
    is_whole: bool
    top: float
    lowest: float = 0.0
    best: float = math.inf
    sites: Indices | None = None
    assignment: Assignment | None = None  # if one was made

    @property
    def is_impossible(self) -> bool:
        return self.sites is None and (self.lowest > self.top or self.lowest == math.inf)

    @property
    def is_closed(self) -> bool:
        if self.sites is None:
            return self.is_impossible
        return self.lowest >= self.best or relative_gap(-self.best, -self.lowest) <= self.gap

    def offer(self, size: float, sites: Indices, assignment: Assignment | None = None) -> None:
        if size < self.best:
            self.best, self.sites, self.assignment = size, sites, assignment
            self.control.objective = 0.0 - size

    def rule_out_below(self, size: float) -> None:
        self.lowest = max(self.lowest, min(size, self.best))
        if self.proves and not self.is_impossible:
            self.control.bound = 0.0 - self.lowest

    def narrow(self, ask: Ask, levels: int = MOST_LEVELS) -> None:
        """Bisect. Trials near the optimum are the hardest, so each level of effort first works
        towards the undecided ones from both sides."""
        for level in range(levels):
            undecided: list[float] = []
            could_tell_more = False
            while not self.is_closed and (trial := self._next_trial(undecided)) is not None:
                self.control.check()
                is_open = ask(trial, level)
                if self.lowest <= trial < self.best or (self.sites is None and trial == math.inf):
                    undecided.append(trial)
                    could_tell_more |= is_open
            if self.is_closed or not could_tell_more:
                return

    def _next_trial(self, undecided: list[float]) -> float | None:
        lowest, best = self.lowest, self.best
        undecided = [it for it in undecided if lowest <= it and (it < best or self.sites is None)]
        if self.sites is None:
            # Plans of many sites are slow to make, so their number is doubled until one is found.
            reached = max(undecided, default=-math.inf)
            trial = min(self.top, 2 * max(1.0, lowest, reached)) if self.is_whole else self.top
            return trial if trial > reached else None
        if not undecided:
            return self.between(lowest, best)
        step = float(self.is_whole)
        worth = (best - lowest) * _WORTH_A_TRIAL if self.proves else best * 1e-3 * (1 - step)
        if best - (above := max(undecided) + step) > worth:
            return self.between(above, best)
        if self.proves and min(undecided) - lowest > worth:
            return self.between(lowest, min(undecided))
        return None

    def between(self, low: float, high: float) -> float:
        """From `low` to below `high`."""
        middle = (low + high) / 2
        return float(math.floor(middle)) if self.is_whole else middle if middle < high else low
