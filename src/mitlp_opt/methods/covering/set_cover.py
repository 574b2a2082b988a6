"""The fewest sites that reach every row, beside the required ones and within the rules."""

import math
from collections.abc import Callable

import numpy as np

from mitlp_opt.core.arrays import Indices
from mitlp_opt.core.control import Control
from mitlp_opt.methods.covering.cover import Cover, completed, reduced
from mitlp_opt.methods.covering.local_search import Limits, Opening, cover_every_row
from mitlp_opt.methods.covering.program import Program, solve_program
from mitlp_opt.methods.covering.relaxation import Relaxation
from mitlp_opt.problem.problem import Problem

# Efforts are in pairs read, and grow fourfold with each level.
_FIRST_EFFORT_A_PAIR, _EFFORT_A_PAIR, _MOST_EFFORT = 100, 2000, 1_000_000_000
_EFFORT_A_CALL = 10_000_000
_ROUNDS_OF_PRICES = 25


class SetCover:
    """`size` and `least` are true at every moment. Both count only the sites that are chosen.

    Any cover of `enough` sites ends the search, and one of more than `most` is of no use. The
    caller may set `enough`, `hint`, `preferred` and `on_progress` before it advances.
    """

    def __init__(self, problem: Problem, cover: Cover, seed: int, control: Control) -> None:
        self._problem, self._control, self._seed = problem, control, seed
        self.most = min(len(cover.sites), problem.k - int(problem.required.sum()))
        self.enough = 0
        self.sites: Indices | None = None  # the best plan, with the required sites
        self.size = math.inf
        self.least = min(1, len(cover.weight))
        self.hint = self.preferred = cover.sites[:0]  # to start from, and to make up the number
        self.on_progress: Callable[[], None] = lambda: None
        if not cover.rows.lengths.all():
            self.least = self.most + 1
        elif self.most:
            cover = reduced(cover, control, needs_every_row=True, has_rules=bool(problem.rules))
        self._cover = cover
        self._rules = cover.rules(problem)
        self._limits = Limits.of(self._rules)
        self._opening: Opening | None = None
        self._relaxation: Relaxation | None = None

    @property
    def is_impossible(self) -> bool:
        return self.least > self.most

    @property
    def is_settled(self) -> bool:
        return self.is_impossible or self.size <= max(self.least, self.enough)

    def advance(self, level: int, proves: bool) -> bool:
        """Work with the effort of `level`. Returns whether a higher one could tell more."""
        pairs = self._cover.pairs + 100
        self._search(_FIRST_EFFORT_A_PAIR * pairs)
        if proves:
            self._bound(_ROUNDS_OF_PRICES * 4 ** (level + (self.enough < self.most)))
        self._search(min(_EFFORT_A_PAIR * pairs, _MOST_EFFORT) * 4**level // 4)
        if self.is_settled or not level:
            return not self.is_settled
        return proves and self._solve_program(level - 1)

    @property
    def _wanted(self) -> int:
        return int(min(self.most, self.size - 1))

    def _keep(self, chosen: Indices) -> bool:
        if len(chosen) > self._wanted:
            return False
        problem = self._problem
        if (sites := completed(problem, chosen, self.preferred)) is None:
            return False
        # The sites that a row's low asks for count too, unless the number is fixed anyway.
        size = len(chosen) if problem.exactly_k else len(sites) - int(problem.required.sum())
        if size > self._wanted:
            return False
        self.sites, self.size, self.hint = sites, size, chosen
        self.on_progress()
        return True

    def _raise_least(self, bound: float) -> None:
        if -bound > self.least:
            self.least = math.ceil(-bound)
            self.on_progress()

    def _search(self, effort: int) -> bool:
        if self._opening is None and not self.is_settled:
            self._opening = self._start(self._cover.columns_of(self.hint))
        while self._opening and effort > 0 and not self.is_settled:
            self._control.check()
            self._control.report("covering")
            opening, before = self._opening, self._opening.effort
            until = before + min(effort, _EFFORT_A_CALL)
            is_cover = cover_every_row(opening, self._limits, self._wanted, until)
            effort -= opening.effort - before
            if is_cover and not self._keep(self._cover.sites[opening.chosen]):
                # The rules leave no room for the other sites that must open.
                self._opening, effort = self._start(opening.chosen[:0]), effort - _EFFORT_A_CALL
        return self.is_settled

    def _start(self, columns: Indices) -> Opening:
        self._seed += 1
        return Opening.of(self._cover, np.ones(len(self._cover.weight)), columns, self._seed)

    def _bound(self, rounds: int) -> None:
        if self.is_settled or not len(self._cover.weight):
            return
        relaxation = self._relaxation = self._relaxation or Relaxation(self._cover, None)
        for _ in range(rounds):
            # Prices stop once they can prove no more whole sites, or not the number that matters.
            provable = (
                math.ceil(-relaxation.reached - 1e-6) if relaxation.bound < math.inf else None
            )
            is_spent = provable is not None and provable <= max(self.least, self.enough)
            if self.is_settled or (is_spent and relaxation.bound - relaxation.reached < 0.5):
                return
            relaxation.improve(self._control)
            self._raise_least(relaxation.bound)
            self._control.report("bounding")

    def _solve_program(self, level: int) -> bool:
        cover, wanted, problem = self._cover, self._wanted, self._problem
        fewest = max(0, problem.still_needed(int(problem.required.sum()))) if problem.rules else 0
        if self._relaxation and not fewest:
            cover = cover.only_columns(self._relaxation.bounds_if_open() >= -wanted)
            if not cover.rows.lengths.all():
                self._raise_least(-wanted - 1)
                return False
            cover = reduced(cover, self._control, needs_every_row=True, has_rules=bool(self._rules))

        def hear(chosen: Indices | None, bound: float) -> bool:
            if chosen is not None:
                self._keep(chosen)
            self._raise_least(bound)
            return self.is_settled

        rules = cover.rules(problem)
        program = Program(cover.sites, cover.matrix, None, fewest, wanted, -wanted - 1, rules)
        search = None if self.enough >= self.most else lambda: self._search(_EFFORT_A_CALL)
        return solve_program(program, level, self._control, hear, search) and not self.is_settled
