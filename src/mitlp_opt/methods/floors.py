"""Plans that keep floors, by methods that know nothing of them.

Each group gets a site that is always open, is worth nothing, and has room for just those whom the
floor lets go unserved. The floors then hold exactly if everyone is served. The price of a place at
such a site is the floor's multiplier.
"""

import math
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np

from mitlp_opt.core.arrays import Columns, Indices, where
from mitlp_opt.core.control import Control, ConvertedControl, Stopped, TrialControl
from mitlp_opt.core.errors import InputError
from mitlp_opt.core.findings import Finding
from mitlp_opt.demand.values import ValueSource
from mitlp_opt.methods.allocator import value_if_enough, with_before
from mitlp_opt.methods.assignment.least_travel import last_plan, site_chunks
from mitlp_opt.methods.covering.max_cover import MaxCover, is_max_cover
from mitlp_opt.methods.covering.pairs import can_fill, usable_sites, whole_columns
from mitlp_opt.methods.goals import maximise_gain, seek
from mitlp_opt.methods.nearer_sites import or_nearer, prefers_nearer_sites
from mitlp_opt.methods.registry import Method, Solve, method_named
from mitlp_opt.methods.split import SplitAllocator
from mitlp_opt.problem.feasibility import no_choice
from mitlp_opt.problem.floors import Floors
from mitlp_opt.problem.goals import Paper
from mitlp_opt.problem.problem import SPLIT, Assignment, Options, Outcome, Plan, Problem, Today
from mitlp_opt.problem.scorer import objective_of

# While there is no plan, this share of the time is kept for the highest floor that can be met.
_SHARE_FOR_THE_HIGHEST, _MOST_SECONDS_FOR_IT = 0.2, 10.0
_SHARE_BY_TOTALS = 0.7  # of the time, where capacities hold on each day
_CLOSE_ENOUGH = 0.002  # of a floor
_FEW_PAIRS, _MOST_REWEIGHTINGS, _RISE = 20_000, 40, 0.4


class FloorAllocator(SplitAllocator):
    def solve(
        self, method: Method, problem: Problem, options: Options, control: Control
    ) -> Outcome:
        if problem.serve_all:  # which keeps any floor
            return SplitAllocator().solve(
                method, replace(problem, allocation=SPLIT), options, control
            )
        if method.gives_final_plan:
            return method.solve(problem, options, control)
        if problem.is_decided:
            return self._only_choice(method, problem, options, control)
        control.scale = problem = with_before(problem, control)
        seconds = min(_SHARE_FOR_THE_HIGHEST * control.remaining, _MOST_SECONDS_FOR_IT)
        if reason := _out_of_reach(problem, control):
            return Outcome(infeasible=reason)
        outcome = Outcome()
        with suppress(Stopped):
            outcome = _search(method, problem, options, _Sparing(control, seconds))
        if (plan := outcome.plan) is None:
            return _explained(problem, outcome, options, TrialControl(control, seconds))
        assign = partial(last_plan, problem, control=control)
        if prefers_nearer_sites(method, problem):
            plan = or_nearer(assign, problem, plan, options, control, method.proves)
        return replace(outcome, plan=plan)

    def today(self, problem: Problem, control: Control) -> Today:
        """Today's network keeps no floor, which matters only to whether a site is needed."""
        today = super().today(replace(problem, allocation=SPLIT), control)
        if not problem.goal.counts_sites:
            return today
        return today._replace(objective=self.value_of(problem, where(problem.existing), control))


class _Sparing(ConvertedControl):
    """It ends `seconds` early if there is no plan by then."""

    def __init__(self, whole: Control, seconds: float) -> None:
        super().__init__(whole, float)
        self._spared = seconds

    @property
    def remaining(self) -> float:
        return max(0.0, self._whole.remaining - self._spared * (self.objective is None))


def _floors(problem: Problem) -> Floors:
    assert isinstance(problem.allocation, Floors)
    return problem.allocation


def _search(method: Method, problem: Problem, options: Options, control: Control) -> Outcome:
    most = method.solve if method.uses_solver else partial(_serve_most, method)
    if method.models_covering and not problem.goal.is_a_sum:
        return most(problem, options, control)
    outcome = seek(partial(maximise_gain, most), most, problem, options, control, method.proves)
    plan = outcome.plan and last_plan(problem, outcome.plan.sites, control)
    return replace(outcome, plan=plan or outcome.plan)


def _serve_most(method: Method, problem: Problem, options: Options, control: Control) -> Outcome:
    if is_max_cover(problem, control):
        outcome = MaxCover(problem, control).solve(
            problem.k, options, control, proves=method.proves
        )
        return outcome if method.proves else Outcome(outcome.plan)
    if problem.day is None or not can_fill(problem, control):
        return _with_left_out(method.solve, problem, options, control)
    # That search sees only the capacities over all the days, so its figures must decide nothing.
    by_totals = TrialControl(control, _SHARE_BY_TOTALS * control.remaining)
    outcome = _with_left_out(method.solve, problem, options, by_totals)
    if (own := outcome.plan) is None:
        return outcome
    best = Outcome(last_plan(problem, own.sites, control), outcome.bound)
    if (value := value_if_enough(problem, best.plan)) < objective_of(problem, own):
        with suppress(Stopped, InputError):  # the MIP refuses what is too large
            daily = method_named("mip").solve(problem, options, control)
            plan = daily.plan if value_if_enough(problem, daily.plan) > value else best.plan
            bound = min((it.bound for it in (best, daily) if it.bound is not None), default=None)
            best = Outcome(plan, bound if method.proves else None, daily.infeasible)
    return best


def _with_left_out(solve: Solve, problem: Problem, options: Options, control: Control) -> Outcome:
    """As a problem of plain values, in which everyone is served, if only by their group's site."""
    sites, (extra, room) = len(problem.site_ids), _floors(problem).left_out(0.0)
    chunks = site_chunks(problem, where(problem.allowed))
    pairs, lengths = Columns.joined([*control.map(problem.values, chunks)]), np.zeros(sites, int)
    lengths[problem.allowed] = pairs.lengths
    pairs = Columns.packed(lengths, pairs.customer, pairs.value)
    plain = replace(problem, goal=Paper(), allocation=SPLIT, day=None, incumbent=None, today=None)
    if len(pairs.value) > _FEW_PAIRS:
        plain = replace(plain, start=_fair_start(plain, _floors(problem), pairs, options, control))
    source = ValueSource(Columns.joined([pairs, extra]), len(problem.counts))
    longer = plain.with_last_site(source, len(room))
    longer.capacity[sites:] = room
    outcome = solve(replace(longer, serve_all=True), options, control)
    if outcome.plan is None:
        return replace(outcome, warnings=())
    opened, rows = outcome.plan
    rows = Assignment._make(column[rows.site < sites] for column in rows)
    return replace(outcome, plan=Plan(opened[opened < sites], rows))


def _fair_start(
    plain: Problem, floors: Floors, pairs: Columns, options: Options, control: Control
) -> Indices | None:
    """Sites that keep the floors, or nearly: the people of a group that is short count for more.

    Swaps seldom get there alone, as they cannot foresee that a closure takes a group too low.
    """
    start, lift = plain.start, np.zeros(len(floors.names))
    brief = TrialControl(control, control.remaining / 2)
    for _ in range(_MOST_REWEIGHTINGS):
        lifted = pairs._replace(value=pairs.value + lift[floors.group][pairs.customer])
        asked = replace(plain, source=ValueSource(lifted, len(plain.counts)), start=start)
        if (plan := method_named("local-search").solve(asked, options, brief).plan) is None:
            break
        start, served = plain.chosen(plan.sites), floors.served(*plan.assignment[1:3])
        if not (is_short := served < floors.needed).any():
            break
        lift[is_short] += _RISE * (1 + lift[is_short])
    return start


def _out_of_reach(problem: Problem, control: Control) -> Finding | None:
    floors, is_near = _floors(problem), np.zeros(len(problem.counts), np.bool_)
    for chunk, columns in whole_columns(problem, usable_sites(problem), control):
        for place in range(len(chunk)):
            is_near[columns.column(place)[0]] = True
    near = where(is_near)
    return floors.short(floors.served(near, problem.counts[near]), "all sites together reach")


def _explained(problem: Problem, outcome: Outcome, options: Options, control: Control) -> Outcome:
    """An outcome with no plan, with the highest floor that a short bisection can meet."""
    floors, exact = _floors(problem), method_named("exact")
    low, high, trial, served = 0.0, floors.share, 0.0, None
    with suppress(Stopped):
        while high - low > _CLOSE_ENOUGH or served is None:
            lower = replace(problem, allocation=replace(floors, share=trial), start=None)
            if problem.goal.counts_sites and problem.goal.target == floors.share:  # by default
                lower = replace(lower, goal=replace(problem.goal, target=max(trial, 1e-9)))
            seconds = control.remaining / (1 if served is None else 3)
            brief = TrialControl(control, seconds, lambda objective, _: objective is not None)
            found = Outcome()
            with suppress(Stopped):
                found = _search(exact, lower, options, brief)
            if found.plan is not None:
                rows = found.plan.assignment
                served = floors.served(rows.customer, rows.amount)
                low = max(trial, floors.lowest_share(served))
            elif served is None:
                return Outcome(infeasible=no_choice(problem)) if found.infeasible else outcome
            else:
                high = trial
            trial = (low + high) / 2
            control.check()
    if served is None:
        return outcome
    if low >= floors.share:  # the bisection did better than the search
        is_enough = found.plan is not None and problem.is_enough(found.plan.assignment)
        return replace(outcome, plan=found.plan) if is_enough else outcome
    reason = Finding(
        "highest_floor",
        "{verdict} of {floor:g}%. The highest that was found is {highest}",
        verdict=f"no plan {'keeps' if outcome.infeasible else 'was found that keeps'} the floor",
        floor=100 * floors.share,
        highest=f"{math.floor(1000 * low + 1e-9) / 10:g}%",
    )
    return (
        Outcome(infeasible=reason) if outcome.infeasible else replace(outcome, warnings=(reason,))
    )
