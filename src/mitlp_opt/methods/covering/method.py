"""`center` and `fewest`, as searches around a method that maximises the number served."""

import math
from contextlib import suppress
from dataclasses import replace

import numpy as np

from mitlp_opt.core.arrays import where
from mitlp_opt.core.control import Control, Stopped, TrialControl, stopping_on_ctrl_c
from mitlp_opt.methods.assignment.least_travel import assign_least_travel
from mitlp_opt.methods.covering.bracket import Bracket
from mitlp_opt.methods.covering.max_cover import MaxCover, is_max_cover
from mitlp_opt.methods.covering.pairs import (
    WithinSource,
    can_fill,
    columns_down_to,
    narrowed,
    usable_sites,
)
from mitlp_opt.methods.covering.reach import LEVELS_IGNORING_ROOM, RadiusTrials, SizeTrials
from mitlp_opt.methods.registry import Solve
from mitlp_opt.methods.start import fitting_start
from mitlp_opt.problem.feasibility import no_choice, none_found
from mitlp_opt.problem.problem import Options, Outcome, Plan, Problem
from mitlp_opt.problem.scorer import score_rows

_FIRST_SECONDS = 2.0  # for a trial by the inner method; they triple with each level


def solve_center(
    inner: Solve, problem: Problem, options: Options, control: Control, proves: bool = True
) -> Outcome:
    """Unless it `proves`, it gives no bound, and ends when it finds nothing better."""
    bracket = Bracket(control, options.gap, proves, is_whole=False, top=math.inf)
    return _Search(inner, problem, options, bracket).run()


def solve_fewest(
    inner: Solve, problem: Problem, options: Options, control: Control, proves: bool = True
) -> Outcome:
    """Unless it `proves`, it gives no bound, and ends when it finds nothing better."""
    top = min(problem.k, int(problem.allowed.sum())) - problem.existing_count
    bracket = Bracket(control, options.gap, proves, is_whole=True, top=top)
    bracket.rule_out_below(len(problem.new_sites(where(problem.required))))
    return _Search(inner, problem, options, bracket).run()


class _Search:
    def __init__(self, inner: Solve, problem: Problem, options: Options, bracket: Bracket) -> None:
        self._inner, self._problem, self._options = inner, problem, options
        self._bracket, self._control = bracket, bracket.control
        self._is_center = not bracket.is_whole
        self._within = WithinSource(problem.source)
        self._max_cover: MaxCover | None = None  # kept from trial to trial

    def run(self) -> Outcome:
        problem, bracket, control = self._problem, self._bracket, self._control
        is_stopped = True
        with suppress(Stopped, KeyboardInterrupt), stopping_on_ctrl_c(control.stop):
            control.check()
            self._narrow()
            is_stopped = False
        if bracket.is_impossible:
            return Outcome(infeasible=no_choice(problem))
        bound = 0.0 - bracket.lowest if bracket.proves else None
        if bracket.sites is None:
            is_silent = is_stopped or bracket.proves
            return Outcome(bound=bound, warnings=() if is_silent else (none_found(problem),))
        if bracket.assignment is None:
            with Control(threads=control.threads) as untimed:
                bracket.assignment = assign_least_travel(problem, bracket.sites, untimed)
        return Outcome(Plan(bracket.sites, bracket.assignment), bound)

    def _narrow(self) -> None:
        problem, bracket, control = self._problem, self._bracket, self._control
        if problem.start is not None and problem.bays is None:
            sites = np.sort(fitting_start(problem))
            if len(sites) and problem.permits(sites):
                self._offer(Plan(sites, assign_least_travel(problem, sites, control)))
        if problem.least_served == problem.counts.sum():
            trials = RadiusTrials if self._is_center else SizeTrials
            if not can_fill(problem, control):
                bracket.narrow(trials(problem, bracket, self._options.seed, control))
                return
            # Ignoring room gives a bound, and often the answer.
            brief = TrialControl(control, control.remaining / 3)
            relaxed = replace(bracket, control=brief)
            with suppress(Stopped):
                ask = trials(problem, relaxed, self._options.seed, brief)
                relaxed.narrow(ask, LEVELS_IGNORING_ROOM)
            bracket.rule_out_below(relaxed.lowest)
            if relaxed.sites is not None and problem.bays is None:
                rows = assign_least_travel(problem, relaxed.sites, control)
                self._offer(Plan(relaxed.sites, rows))
        bracket.narrow(self._ask_inner)

    def _ask_inner(self, trial: float, level: int) -> bool:
        problem, bracket, needed = self._problem, self._bracket, self._problem.least_served
        question = replace(problem.without_demands(), bonus=np.zeros(len(problem.bonus)))
        if self._is_center:
            question = replace(question, source=WithinSource(self._near(trial).source, -trial))
        else:
            k = problem.existing_count + int(trial)
            question = replace(question, source=self._within, k=k, exactly_k=False)

        def is_too_few(bound: float | None) -> bool:
            return bound is not None and bound < needed - 0.5

        def is_decided(objective: float | None, bound: float | None) -> bool:
            return is_too_few(bound) or (objective is not None and objective > needed - 0.5)

        # With no plan yet, there is no easier trial to turn to.
        is_last_hope = bracket.sites is None and trial == bracket.top
        is_patient = is_last_hope or bracket.best - bracket.lowest == 1 == bracket.is_whole
        seconds = math.inf if is_patient else _FIRST_SECONDS * 3**level
        brief, outcome = TrialControl(self._control, seconds, is_decided), Outcome(bound=0.0)
        with suppress(Stopped):
            if question.k:
                outcome = Outcome()
                outcome = self._maximise(question, brief)
        if outcome.plan is not None:
            self._offer(outcome.plan)
        if outcome.infeasible or is_too_few(outcome.bound):
            bracket.rule_out_below(self._above(trial))
        self._control.check()
        return brief.remaining <= 0

    def _maximise(self, question: Problem, control: Control) -> Outcome:
        options = replace(self._options, gap=0.0)
        is_plain = self._max_cover or (not self._is_center and is_max_cover(question, control))
        if not (is_plain and self._bracket.proves):
            return self._inner(question, options, control)
        self._max_cover = self._max_cover or MaxCover(question, control)
        return self._max_cover.solve(question.k, options, control, self._problem.least_served)

    def _near(self, radius: float) -> Problem:
        """The problem, perhaps without its pairs beyond `radius`."""
        problem, everyone = self._problem, np.arange(len(self._problem.counts), dtype=np.int32)
        if problem.bays is not None or radius == math.inf:
            return problem
        return narrowed(problem, everyone, -radius, self._control) or problem

    def _offer(self, plan: Plan) -> None:
        problem, (sites, rows) = self._problem, plan
        if rows.amount.sum() < problem.least_served:
            return
        if self._is_center and problem.bays is None:
            rows = assign_least_travel(problem, sites, Control())
        else:
            rows = rows._replace(value=score_rows(problem, plan, self._control.threads).value)
        size = -rows.value.min(initial=0.0) if self._is_center else len(problem.new_sites(sites))
        self._bracket.offer(0.0 + float(size), sites, rows)

    def _above(self, trial: float) -> float:
        """The least that the optimum can be, if `trial` is too little."""
        if not self._is_center:
            return trial + 1
        self._bracket.rule_out_below(trial)  # in case the time ends first
        problem, least = self._near(self._bracket.best), self._bracket.best
        for _, columns in columns_down_to(problem, usable_sites(problem), -least, self._control):
            value = columns.take(np.arange(len(columns.start), dtype=np.int32)).value
            least = -float(value.max(initial=-least, where=value < -trial))
        return least
