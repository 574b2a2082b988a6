"""Trials that ask only whether everyone is within reach of a site, whatever room it has."""

import math

import numpy as np

from mitlp_opt.core.arrays import Indices
from mitlp_opt.core.control import Control, InnerControl
from mitlp_opt.methods.covering.bracket import MOST_LEVELS, Bracket
from mitlp_opt.methods.covering.pairs import can_fill
from mitlp_opt.methods.covering.sample import Sample
from mitlp_opt.methods.covering.set_cover import SetCover
from mitlp_opt.problem.problem import Problem

LEVELS_IGNORING_ROOM = 2


def reach_everyone(problem: Problem, seed: int, control: Control) -> Bracket:
    """Any sites that have everyone within reach, or a proof that none do.

    Where sites can fill up, that is only a part of the question, and it gets only some effort.
    """
    quiet = InnerControl(control)
    bracket = Bracket(quiet, gap=1.0, proves=True, is_whole=False, top=math.inf)
    levels = LEVELS_IGNORING_ROOM if can_fill(problem, control) else MOST_LEVELS
    bracket.narrow(RadiusTrials(problem, bracket, seed, quiet), levels)
    return bracket


class RadiusTrials:
    """Whether k sites can reach everyone within a radius."""

    def __init__(self, problem: Problem, bracket: Bracket, seed: int, control: Control) -> None:
        self._problem, self._bracket, self._control = problem, bracket, control
        self._sample = Sample(problem, seed, control)
        self._seed = seed
        self._hint: Indices = np.empty(0, np.int32)

    def __call__(self, radius: float, level: int) -> bool:
        bracket, sample = self._bracket, self._sample
        while True:
            search = SetCover(self._problem, sample.cover(-radius), self._seed, self._control)
            search.enough, search.hint = search.most, self._hint
            search.preferred = sample.nearest_sites()
            is_open = search.advance(level, bracket.proves)
            if search.is_impossible:
                bracket.rule_out_below(-sample.value_below(-radius))
            if search.sites is None:
                return is_open
            self._hint = search.hint
            site, value = sample.nearest(search.sites)
            bracket.offer(0.0 - float(value.min(initial=0.0)), search.sites)
            missed = (value < -radius) | (value == -np.inf)
            if not missed.any():
                return False
            sample.add_missed(site, value, missed, -bracket.best)


class SizeTrials:
    """The fewest sites that reach everyone. One search answers for every number at once."""

    def __init__(self, problem: Problem, bracket: Bracket, seed: int, control: Control) -> None:
        self._problem, self._bracket, self._control = problem, bracket, control
        self._seed = seed
        self._required = int(problem.required.sum()) - problem.standing
        self._sample = Sample(problem, seed, control)
        self._sample.add_first()
        self._search = self._new_search(np.empty(0, np.int32))
        self._level, self._is_open = -1, True

    def __call__(self, _: float, level: int) -> bool:
        while level > self._level:
            search = self._search
            try:
                self._is_open = search.advance(level, self._bracket.proves)
                self._level = level
            except _Missed:
                self._search = self._new_search(search.hint)
        return self._is_open

    def _new_search(self, hint: Indices) -> SetCover:
        search = SetCover(self._problem, self._sample.cover(-math.inf), self._seed, self._control)
        search.hint, search.on_progress = hint, lambda: self._note(search)
        search.size = self._bracket.best - self._required
        search.least = max(search.least, int(self._bracket.lowest) - self._required)
        self._note(search)
        return search

    def _note(self, search: SetCover) -> None:
        bracket, sample = self._bracket, self._sample
        bracket.rule_out_below(math.inf if search.is_impossible else self._required + search.least)
        if not search.is_impossible:
            search.enough = math.floor(bracket.lowest / (1 - bracket.gap)) - self._required
        if search.sites is None or self._required + search.size >= bracket.best:
            return
        site, value = sample.nearest(search.sites)
        if (value == -np.inf).any():
            sample.add_missed(site, value, value == -np.inf, -math.inf)
            raise _Missed
        bracket.offer(self._required + search.size, search.sites)


class _Missed(Exception):
    """A plan for the sample missed someone else, who is now in the sample."""
