"""`center` and `fewest`, as searches around a method that maximises the number served."""

import math
from contextlib import suppress
from dataclasses import replace

import numpy as np

from mitlp_opt.core.arrays import Indices, offsets
from mitlp_opt.core.control import Control, Stopped, TrialControl, stopping_on_ctrl_c
from mitlp_opt.methods.allocator import allocator_of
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
from mitlp_opt.methods.exact.method import solve_greedily
from mitlp_opt.methods.registry import Solve
from mitlp_opt.methods.start import fitting_start
from mitlp_opt.problem.feasibility import no_choice, none_found
from mitlp_opt.problem.problem import Assignment, Options, Outcome, Plan, Problem
from mitlp_opt.problem.scorer import score_rows

_FIRST_SECONDS = 2.0  # for a trial by the inner method; they triple with each level
# The first plans for `center` are sought to within these shares: ignoring room, and then greedily.
_ROUGH_GAP, _GREEDY_GAP = 0.2, 0.03
_NEARLY_ALL = 0.99  # sites that serve so many within a radius may serve all within little more
_MOST_DOUBLINGS = 4  # of the radius, before it is left unlimited


def solve_covering(
    inner: Solve, problem: Problem, options: Options, control: Control, proves: bool = True
) -> Outcome:
    """For a goal that is no sum: bisection on the radius, or on the number of sites.

    Unless it `proves`, it gives no bound, and ends when it finds nothing better.
    """
    if problem.goal.is_worst_travel:
        bracket = Bracket(control, options.gap, proves, is_whole=False, top=math.inf)
    else:
        top = min(problem.k, int(problem.allowed.sum())) - problem.standing
        bracket = Bracket(control, options.gap, proves, is_whole=True, top=top)
        bracket.rule_out_below(_fewest_with_room(problem))
    return _Search(inner, problem, options, bracket).run()


def _fewest_with_room(problem: Problem) -> int:
    """Beyond those that stand: the required, and enough of the largest others to hold everyone."""
    capacity = np.minimum(problem.capacity, problem.least_served)
    lacking = problem.least_served - sum(capacity[problem.required].tolist())
    room = offsets(np.sort(capacity[problem.allowed & ~problem.required])[::-1])
    more = int(np.searchsorted(room, lacking)) if room[-1] >= lacking else 0
    return max(0, int(problem.required.sum()) + more - problem.standing)


class _Search:
    def __init__(self, inner: Solve, problem: Problem, options: Options, bracket: Bracket) -> None:
        self._inner, self._options = inner, options
        self._problem = replace(problem, incumbent=None)
        self._bracket, self._control = bracket, bracket.control
        self._is_center = not bracket.is_whole
        self._within = WithinSource(problem.source)
        self._max_cover: MaxCover | None = None  # kept from trial to trial
        if problem.incumbent is not None:
            self._keep(*problem.incumbent)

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
        if problem.start is not None:
            sites = np.sort(fitting_start(problem))
            if len(sites) and problem.permits(sites):
                self._offer_sites(sites)
        needs_everyone = problem.least_served == problem.counts.sum()
        if needs_everyone and not can_fill(problem, control):
            trials = RadiusTrials if self._is_center else SizeTrials
            bracket.narrow(trials(problem, bracket, self._options.seed, control))
            return
        if self._is_center:
            self._ignore_room(_ROUGH_GAP, levels=1)
        self._bisect_greedily()
        if needs_everyone and not bracket.is_closed:
            self._ignore_room(bracket.gap, LEVELS_IGNORING_ROOM)
        bracket.narrow(self._ask_inner)

    def _ignore_room(self, gap: float, levels: int) -> None:
        """That gives a bound, and often the answer."""
        problem, bracket = self._problem, self._bracket
        brief = TrialControl(self._control, self._control.remaining / 3)
        relaxed = replace(bracket, control=brief, gap=gap)
        trials = RadiusTrials if self._is_center else SizeTrials
        if self._is_center and problem.rules is None and not problem.allocation.limits_sites:
            # Fewer sites may reach everyone, and yet have too little room.
            problem = replace(problem, exactly_k=True, k=min(problem.k, int(problem.allowed.sum())))
        with suppress(Stopped):
            relaxed.narrow(trials(problem, relaxed, self._options.seed, brief), levels)
        bracket.rule_out_below(relaxed.lowest)
        if relaxed.sites is not None and relaxed.best < bracket.best:
            self._offer_sites(relaxed.sites)

    def _bisect_greedily(self) -> None:
        """Each trial takes only a greedy plan, so a fair answer comes early."""
        bracket, low, failures = self._bracket, self._bracket.lowest, 0
        while not bracket.is_closed and low < bracket.best * (1 - _GREEDY_GAP * self._is_center):
            if bracket.sites is not None:
                trial = bracket.between(low, bracket.best)
            elif self._is_center:
                trial = 2 * low if low and failures < _MOST_DOUBLINGS else math.inf
            elif low <= bracket.top:
                trial = min(bracket.top, 2 * max(1.0, low))
            else:
                return
            self._ask_inner(trial, 0, is_greedy=True)
            if bracket.sites is None or bracket.best > trial:
                low = max(bracket.lowest, trial + bracket.is_whole)
                failures += 1

    def _ask_inner(self, trial: float, level: int, is_greedy: bool = False) -> bool:
        problem, bracket, needed = self._problem, self._bracket, self._problem.least_served
        question = replace(problem.without_demands(), bonus=np.zeros(len(problem.bonus)))
        question = replace(question, allocation=problem.allocation)  # any floors still hold
        if self._is_center:
            question = replace(question, source=WithinSource(self._near(trial).source, -trial))
        else:
            k = problem.standing + int(trial)
            question = replace(question, source=self._within, k=k, exactly_k=False)

        # Only the inner method knows of days and bays, so there its first plan is the greedy one.
        takes_first = is_greedy and (problem.day is not None or problem.allocation.is_search)
        solve = solve_greedily if is_greedy and not takes_first else self._maximise

        def is_too_few(bound: float | None) -> bool:
            return bound is not None and bound < needed - 0.5

        def is_decided(objective: float | None, bound: float | None) -> bool:
            is_enough = objective is not None and (takes_first or objective > needed - 0.5)
            return is_enough or is_too_few(bound)

        # With no plan yet, there is no easier trial to turn to.
        is_last_hope = bracket.sites is None and trial == bracket.top and not is_greedy
        is_patient = is_last_hope or bracket.best - bracket.lowest == 1 == bracket.is_whole
        seconds = math.inf if is_patient else _FIRST_SECONDS * 3 ** (level + is_greedy)
        brief, outcome = TrialControl(self._control, seconds, is_decided), Outcome(bound=0.0)
        with suppress(Stopped):
            if question.k:
                outcome = Outcome()
                outcome = solve(question, replace(self._options, gap=0.0), brief)
        if outcome.plan is not None:
            self._offer(outcome.plan)
        if outcome.infeasible or is_too_few(outcome.bound):
            bracket.rule_out_below(self._above(trial))
        self._control.check()
        return brief.remaining <= 0

    def _maximise(self, question: Problem, options: Options, control: Control) -> Outcome:
        is_plain = self._max_cover or (not self._is_center and is_max_cover(question, control))
        if not (is_plain and self._bracket.proves):
            return self._inner(question, options, control)
        self._max_cover = self._max_cover or MaxCover(question, control)
        return self._max_cover.solve(question.k, options, control, self._problem.least_served)

    def _near(self, radius: float) -> Problem:
        """The problem, perhaps without its pairs beyond `radius`."""
        problem, everyone = self._problem, np.arange(len(self._problem.counts), dtype=np.int32)
        if "narrow" not in problem.allocation.reductions or radius == math.inf:
            return problem
        return narrowed(problem, everyone, -radius, self._control) or problem

    def _offer(self, plan: Plan) -> None:
        problem, (sites, rows) = self._problem, plan
        if problem.is_enough(rows):
            value = score_rows(problem, plan, self._control.threads).value
            self._keep(sites, rows._replace(value=value))
        if self._is_center and rows.amount.sum() >= _NEARLY_ALL * problem.least_served:
            self._offer_sites(sites)

    def _offer_sites(self, sites: Indices) -> None:
        problem = self._problem
        rows = allocator_of(problem).assign_quickly(problem, sites, self._control)
        if problem.is_enough(rows):
            self._keep(sites, rows)

    def _keep(self, sites: Indices, rows: Assignment) -> None:
        added = len(sites) - self._problem.standing
        size = -rows.value.min(initial=0.0) if self._is_center else added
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
