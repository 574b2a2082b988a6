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

from mitlp_opt.core.arrays import Columns, where
from mitlp_opt.core.control import Control, ConvertedControl, Stopped, TrialControl
from mitlp_opt.core.errors import InputError
from mitlp_opt.core.findings import Finding
from mitlp_opt.demand.values import ValueSource
from mitlp_opt.methods.allocator import value_if_enough, with_before
from mitlp_opt.methods.assignment.least_travel import last_plan
from mitlp_opt.methods.covering.pairs import usable_sites, whole_columns
from mitlp_opt.methods.goals import maximise_gain
from mitlp_opt.methods.nearer_sites import or_nearer, prefers_nearer_sites
from mitlp_opt.methods.registry import Method, Solve, method_named
from mitlp_opt.methods.split import SplitAllocator
from mitlp_opt.problem.feasibility import no_choice
from mitlp_opt.problem.floors import Floors
from mitlp_opt.problem.goals import Paper
from mitlp_opt.problem.problem import SPLIT, Assignment, Options, Outcome, Plan, Problem, Today

# While there is no plan, this share of the time is kept for the highest floor that can be met.
_SHARE_FOR_THE_HIGHEST, _MOST_SECONDS_FOR_IT = 0.2, 10.0
_CLOSE_ENOUGH = 0.002  # of a floor


class FloorAllocator(SplitAllocator):
    def solve(
        self, method: Method, problem: Problem, options: Options, control: Control
    ) -> Outcome:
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
    solve = method.solve if method.uses_solver else partial(_with_left_out, method.solve)
    if problem.goal.is_a_sum:
        solve = partial(maximise_gain, solve)
    outcome = solve(problem, options, control)
    if (own := outcome.plan) is None:
        return outcome
    plan = last_plan(problem, own.sites, control)
    if method.uses_solver or (problem.room_left(*own) >= 0).all():
        return replace(outcome, plan=plan or own)
    # The search saw only the capacities over all the days, and a busy day may have cost something.
    value, best = value_if_enough(problem, plan), Outcome(plan, outcome.bound)
    if plan is None or problem.gap(value, value_if_enough(problem, own)) > options.gap:
        with suppress(Stopped, InputError):  # the MIP refuses what is too large
            daily = _search(method_named("mip"), problem, options, control)
            plan = daily.plan if value_if_enough(problem, daily.plan) > value else plan
            bound = min((it.bound for it in (best, daily) if it.bound is not None), default=None)
            best = Outcome(plan, bound if method.proves else None, daily.infeasible)
    return best


def _with_left_out(solve: Solve, problem: Problem, options: Options, control: Control) -> Outcome:
    sites, customers = len(problem.site_ids), len(problem.counts)
    outcome = solve(_as_values(problem, control), options, control)
    if outcome.plan is None:
        return replace(outcome, warnings=())
    opened, rows = outcome.plan
    is_real = (rows.site < sites) & (rows.customer < customers)
    rows = Assignment._make(column[is_real] for column in rows)
    return replace(outcome, plan=Plan(opened[opened < sites], rows))


def _as_values(problem: Problem, control: Control) -> Problem:
    """A problem of plain values in which everyone is served, if only by their group's site."""
    usable, counts = usable_sites(problem), problem.counts
    chunks = [*whole_columns(problem, usable, control)]
    order = np.concatenate([usable[:0], *(chunk for chunk, _ in chunks)])
    pairs = Columns.joined([it.take(np.arange(len(chunk), dtype=np.int32)) for chunk, it in chunks])
    pairs = pairs.take(np.argsort(order).astype(np.int32))
    lengths = np.zeros(len(problem.site_ids), np.int64)
    lengths[usable] = pairs.lengths
    real = Columns.packed(lengths, pairs.customer, pairs.value * problem.goal.is_a_sum)
    extra, room = _floors(problem).left_out(0.0)
    if (barred := int(room.sum()) + problem.least_served - int(counts.sum())) > 0:
        # The target lets fewer go unserved than the floors do, so others take the spare places.
        customer = np.insert(extra.customer, extra.end, len(counts))
        extra = Columns.packed(extra.lengths + 1, customer, np.zeros(len(customer)))
        counts = np.append(counts, barred)
    source = ValueSource(Columns.joined([real, extra]), len(counts))
    longer = problem.with_last_site(source, len(room))
    longer.capacity[-len(room) :] = room
    if problem.goal.counts_sites:
        longer.bonus[: -len(room)], longer.bonus[-1] = -1.0, problem.standing
    ids = np.resize(problem.customer_ids, len(counts))
    plain = replace(longer, goal=Paper(), allocation=SPLIT, day=None, incumbent=None, today=None)
    return replace(plain, counts=counts, customer_ids=ids, customer_rows=None, serve_all=True)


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
        return replace(outcome, plan=found.plan)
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
