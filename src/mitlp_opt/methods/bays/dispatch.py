"""How every method serves every goal under bays.

A method that knows of bays is given the problem as it is. Any other chooses its sites by totals,
and their customers are then seated.
"""

import math
from contextlib import suppress
from dataclasses import replace
from functools import partial
from threading import Event

import numpy as np

from mitlp_opt.core.arrays import Indices, where
from mitlp_opt.core.control import (
    Control,
    InnerControl,
    Stopped,
    TrialControl,
    in_background,
    stopping_on_ctrl_c,
)
from mitlp_opt.core.findings import Finding
from mitlp_opt.methods.allocator import value_if_enough, with_before
from mitlp_opt.methods.bays.method import search_bays, seat, solve_bays
from mitlp_opt.methods.bays.nearest import with_less_travel
from mitlp_opt.methods.bays.quick_plan import is_large, quick_plans, quick_seating
from mitlp_opt.methods.covering.pairs import WithinSource
from mitlp_opt.methods.goals import maximise_gain, seek, serving_the_most
from mitlp_opt.methods.nearer_sites import or_nearer, prefers_nearer_sites
from mitlp_opt.methods.registry import Method, Solve, method_named
from mitlp_opt.methods.running import run_method, solve_by
from mitlp_opt.methods.searching import run_search
from mitlp_opt.problem.bays import Bays, bays_in
from mitlp_opt.problem.feasibility import too_few_served
from mitlp_opt.problem.problem import (
    OPTIMAL_GAP,
    Assignment,
    Options,
    Outcome,
    Plan,
    Problem,
    Today,
)
from mitlp_opt.problem.scorer import objective_of, score_plan, score_rows
from mitlp_opt.problem.store import stream_columns

# The search for `before` may take this share of the time that is left, and no longer than this.
_SHARE_FOR_BEFORE, _MOST_SECONDS_FOR_BEFORE = 0.25, 60.0
_SHARE_BESIDE = 0.6  # if it runs beside the search for sites
_SHARE_FOR_TOTALS = 0.6  # the rest is for seating the sites that were chosen by totals
_SMALL_LOSS, _SHARE_IGNORING_BAYS = 0.002, 0.5
_SHARE_FOR_A_BOUND, _MOST_SECONDS_FOR_A_BOUND, _GAP_OF_A_BOUND = 0.4, 5.0, 0.05
_SECONDS_FOR_A_SEATING = 5.0
_FEW_PAIRS = 100_000  # in reach or not
_SEATING_UNPROVED = Finding(
    "seating_unproved", "The seating is the best that was found, so these sites may be worth more."
)


def under_bays(method: Method, problem: Problem, options: Options, control: Control) -> Outcome:
    """A quick plan comes first, so every later step may be cut short."""
    if Bays.name not in method.solvers:
        return _chosen_by_totals(method, problem, options, control)
    first = _first_plan(problem, control) if method.takes_start and not _is_easy(problem) else None
    if _can_seat_today_beside(problem, options, control):
        seconds = min(_SHARE_BESIDE * control.remaining, _MOST_SECONDS_FOR_BEFORE)
        with stopping_on_ctrl_c(control.stop), in_background(control) as beside:
            today = beside(partial(_today_within, problem, seconds, control.stop))
            control.scale = replace(problem, today=Today(-math.inf, bound=math.inf))
            outcome = _searched(method, problem, first, options, control)
            control.scale = problem = replace(problem, today=today())
    else:
        control.scale = problem = with_before(problem, control)
        outcome = _searched(method, problem, first, options, control)
    if (plan := outcome.plan) is None:
        return replace(outcome, today=_today(problem, None, control))
    plan = _no_worse_than_before(problem, plan)
    if problem.goal.counts_sites and not problem.serve_all:  # the search stops at the target
        plan = _fuller(problem, plan, control)
    plan = _nearer(problem, _without_idle_sites(problem, plan), control)
    if prefers_nearer_sites(method, problem):
        with suppress(Stopped):
            plan = _at_nearer_sites(problem, plan, options, control)
    return replace(outcome, plan=plan, today=_today(problem, plan, control))


def _can_seat_today_beside(problem: Problem, options: Options, control: Control) -> bool:
    """Much of the search uses one core. It needs `before` only to stop at a gap of the gain."""
    is_due = problem.before is None and problem.existing.any() and is_large(problem)
    return bool(is_due and control.threads > 1 and options.gap <= OPTIMAL_GAP)


def _today_within(problem: Problem, seconds: float, stop: Event) -> Today:
    with Control(seconds, threads=1, stop=stop) as own:
        return seat_today(problem, own, share=1.0)


def _searched(
    method: Method, problem: Problem, first: Plan | None, options: Options, control: Control
) -> Outcome:
    solve = method.solvers[Bays.name]
    outcome, ceiling = Outcome(), math.inf
    with suppress(Stopped):
        if first is not None and _hardly_bind(problem, first, control):
            first, ceiling = _ignoring_bays(method, problem, first, options, control)
        elif first is not None and method.proves and _bound_comes_late(problem):
            ceiling = _early_bound(method, problem, options, control)
        begun = replace(problem, incumbent=first)
        if method.is_direct(problem.goal):
            search: Solve = solve
        else:
            search = partial(_pursue, solve, proves=method.proves)
        if first is None or not _is_within(problem, first, ceiling, options.gap):
            outcome = search(begun, options, control)
    bound = min(ceiling, math.inf if outcome.bound is None else outcome.bound)
    is_told = method.proves and bound < math.inf
    return replace(outcome, plan=outcome.plan or first, bound=bound if is_told else None)


def _is_easy(problem: Problem) -> bool:
    """Whether the search's own greedy plan is sure to meet the goal, and comes at once."""
    is_tiny = int(problem.allowed.sum()) * len(problem.counts) <= _FEW_PAIRS
    return is_tiny and not (problem.least_served or problem.existing.any())


def _first_plan(problem: Problem, control: Control) -> Plan | None:
    first = None
    with suppress(Stopped):
        for first in quick_plans(problem, control):
            control.objective = objective_of(problem, first)
            control.report("choosing a first plan")
    return first


def _is_within(problem: Problem, plan: Plan, bound: float, gap: float) -> bool:
    return bound < math.inf and problem.gap(objective_of(problem, plan), bound) <= gap


def _hardly_bind(problem: Problem, plan: Plan, control: Control) -> bool:
    """Whether the plan's sites would do little better with a bay for everyone."""
    if not (problem.goal.is_a_sum and is_large(problem)):
        return False
    best = np.full(len(problem.counts), -np.inf if problem.serve_all else 0.0)
    for _, columns in stream_columns(problem, plan.sites, control):
        np.maximum.at(best, columns.customer, columns.value)
    ideal, rows = float(best @ problem.counts), plan.assignment
    return bool(ideal - rows.value @ rows.amount <= _SMALL_LOSS * abs(ideal))


def _ignoring_bays(
    method: Method, problem: Problem, plan: Plan, options: Options, control: Control
) -> tuple[Plan, float]:
    """A plan at least as good, and a bound. The search without bays is far quicker."""
    relaxed = bays_in(problem).lifted(problem)
    brief = TrialControl(control, _SHARE_IGNORING_BAYS * control.remaining)
    found = run_method(method, replace(relaxed, start=None), options, brief)
    if found.plan is not None and problem.start is None:
        other = Plan(found.plan.sites, quick_seating(problem, found.plan.sites, control))
        if other.assignment.amount.sum() >= max(1, problem.least_served):
            plan = max(plan, other, key=lambda it: objective_of(problem, it))
    return plan, math.inf if found.bound is None else found.bound


def _bound_comes_late(problem: Problem) -> bool:
    """The search for the least worst travel begins without bays of its own accord."""
    return bool(problem.least_served and not problem.goal.is_worst_travel and is_large(problem))


def _early_bound(method: Method, problem: Problem, options: Options, control: Control) -> float:
    """That of a short search with a bay for everyone."""
    relaxed = replace(bays_in(problem).lifted(problem), start=None, today=Today(-math.inf))
    seconds = min(_SHARE_FOR_A_BOUND * control.remaining, _MOST_SECONDS_FOR_A_BOUND)
    rough = replace(options, gap=max(options.gap, _GAP_OF_A_BOUND))
    found = run_search(partial(_bound_only, method), relaxed, rough, TrialControl(control, seconds))
    return math.inf if found.bound is None else found.bound


def _bound_only(method: Method, problem: Problem, options: Options, control: Control) -> Outcome:
    return seek(method.solve, method.solve, problem, options, control, proves=True)


def _fuller(problem: Problem, plan: Plan, control: Control) -> Plan:
    brief = TrialControl(control, _SECONDS_FOR_A_SEATING)
    other = on_sites(search_bays, problem, plan.sites, Options(), brief).plan or plan
    return max(plan, other, key=lambda it: int(it.assignment.amount.sum()))


def _today(problem: Problem, plan: Plan | None, control: Control) -> Today | None:
    """What the existing bays do in `plan`, they could also do today."""
    if (today := problem.today) is None or plan is None:
        return today
    is_unchanged = np.array_equal(np.sort(plan.sites), where(problem.existing))
    if today.objective == today.bound and not is_unchanged:
        return today
    as_built, rows = problem.existing.copy(), plan.assignment
    if (bays_in(problem).most > bays_in(problem).built)[as_built].any():
        bays = score_plan(problem, plan, control.threads).site_bays
        as_built[plan.sites[bays != bays_in(problem).built[plan.sites]]] = False
    shown = Plan(where(problem.existing), Assignment._make(it[as_built[rows.site]] for it in rows))
    if is_unchanged and as_built[plan.sites].all():  # ties would show changes where none are made
        shown = plan
    value = value_if_enough(problem, shown)
    return Today(value, shown, today.bound) if shown is plan or value > today.objective else today


def solve_exact_total(problem: Problem, options: Options, control: Control) -> Outcome:
    """`exact` as a method that knows nothing of bays."""
    return replace(solve_by(method_named("exact"), problem, options, control), bound=None)


def seat_today(problem: Problem, control: Control, share: float = _SHARE_FOR_BEFORE) -> Today:
    """The best seating that is found for the bays that exist, and its bound."""
    bays, existing = bays_in(problem), where(problem.existing)
    if not len(existing):
        before = -math.inf if problem.least_served else 0.0
        return Today(before, bound=before)
    as_built = replace(
        problem, rows=(), allocation=replace(bays, least=bays.built, most=bays.built)
    )
    seconds = min(share * control.remaining, _MOST_SECONDS_FOR_BEFORE)
    control.report("seating the existing facilities")
    found = _in_time(solve_bays, as_built, existing, Options(), TrialControl(control, seconds))
    bound = -math.inf if found.infeasible else math.inf if found.bound is None else found.bound
    if (plan := found.plan) is not None and not is_large(only := as_built.with_just(existing)):
        plan = _nearer(only, plan, control)  # as a plan's is, or that would seem to save travel
    return Today(value_if_enough(problem, plan), plan, bound)


def seat_choice(problem: Problem, sites: Indices, control: Control) -> Outcome:
    """The best seating that is found for `sites`. Only a stop cuts it short, and no time limit."""
    stop = None if control.stop.is_set() else control.stop
    with Control(threads=control.threads, stop=stop) as own:
        found = on_sites(search_bays, problem, sites, Options(), own)
    if found.plan is None:
        return found
    return Outcome(_nearer(problem, _no_worse_than_before(problem, found.plan), control))


def seat_best(problem: Problem, sites: Indices, options: Options, control: Control) -> Outcome:
    """The best seating for `sites`, with a warning if the time ends before that is proved."""
    found = _in_time(solve_bays, problem, sites, options, control)
    if found.infeasible:
        closest = Plan(sites, fullest_seating(problem, sites, control))
        reason = too_few_served(problem, closest.assignment) or found.infeasible
        return Outcome(infeasible=reason, closest=closest if problem.goal.is_by_travel else None)
    if found.plan is None:
        return replace(seat_choice(problem, sites, control), warnings=(_SEATING_UNPROVED,))
    plan = _nearer(problem, _no_worse_than_before(problem, found.plan), control)
    is_proved = found.bound is not None and _is_within(problem, plan, found.bound, OPTIMAL_GAP)
    return Outcome(plan, warnings=() if is_proved else (_SEATING_UNPROVED,))


def fullest_seating(problem: Problem, sites: Indices, control: Control) -> Assignment:
    """That of `seat_choice`, or else one that leaves out as few people as it can."""
    if (plan := seat_choice(problem, sites, control).plan) is not None:
        return plan.assignment
    with Control(threads=control.threads) as untimed:
        rows = seat(serving_the_most(without_rules(problem)), sites, Options(), untimed)
    assert rows is not None
    return rows


def without_rules(problem: Problem) -> Problem:
    bays = replace(bays_in(problem), total=None)
    return replace(problem, budget=None, min_spacing=None, rows=(), allocation=bays)


def on_sites(
    solve: Solve, problem: Problem, sites: Indices, options: Options, control: Control
) -> Outcome:
    """The goal with just `sites` open. Its bound holds only for them."""
    fixed, outcome = problem.with_just(sites), Outcome()
    with suppress(Stopped):
        if not problem.goal.counts_sites:
            return _pursue(solve, fixed, options, control, proves=solve is solve_bays)
        outcome = solve(fixed.without_demands(), options, control)
    if outcome.plan is not None and outcome.plan.assignment.amount.sum() >= problem.least_served:
        return Outcome(outcome.plan, objective_of(problem, outcome.plan))
    if outcome.bound is not None and outcome.bound < problem.least_served:
        return Outcome(
            infeasible=Finding(
                "too_few_bays", "these sites have too few bays for those who must be served"
            )
        )
    return Outcome(infeasible=outcome.infeasible)


def _in_time(
    solve: Solve, problem: Problem, sites: Indices, options: Options, control: Control
) -> Outcome:
    """As `on_sites`, with a quick seating if the time ends before the search has any."""
    found = on_sites(solve, problem, sites, options, control)
    if found.plan is None and not found.infeasible:
        with suppress(Stopped):
            rows = quick_seating(problem.with_just(sites), sites, control.finishing("seating"))
            if rows.amount.sum() >= problem.least_served:
                return replace(found, plan=Plan(sites, rows))
    return found


def _pursue(
    solve: Solve, problem: Problem, options: Options, control: Control, proves: bool
) -> Outcome:
    return seek(partial(maximise_gain, solve), solve, problem, options, control, proves)


def _chosen_by_totals(
    method: Method, problem: Problem, options: Options, control: Control
) -> Outcome:
    """What the method proves or claims holds for totals alone, so only its sites are kept."""
    brief = TrialControl(control, _SHARE_FOR_TOTALS * control.remaining)
    choice = solve_by(method, problem.by_totals(), options, brief)
    if choice.plan is None:
        if not choice.infeasible:
            return Outcome(warnings=choice.warnings)
        warning = Finding("none_by_totals", "By totals, {reason}.", reason=choice.infeasible)
        return Outcome(warnings=(*choice.warnings, warning))
    control.report("seating customers")
    sites, own = np.sort(choice.plan.sites), InnerControl(control)
    if (plan := _in_time(search_bays, problem, sites, Options(), own).plan) is None:
        warning = Finding(
            "no_seating",
            "`{method}` chose sites for which no seating was found that meets the goal and "
            "the limits on bays. `exact` finds a plan if there is one.",
            "The search chose sites at which it found no way to meet the goal with the bays.",
            method=method.name,
        )
        return Outcome(warnings=(*choice.warnings, warning))
    problem = with_before(problem, control)
    plan = _nearer(problem, _no_worse_than_before(problem, plan), control)
    return Outcome(plan, warnings=choice.warnings, today=_today(problem, plan, control))


def _no_worse_than_before(problem: Problem, plan: Plan) -> Plan:
    """A search that is cut short may not yet have matched the seating of the existing bays."""
    if problem.today is None or problem.today.plan is None:
        return plan
    other = Plan(plan.sites, problem.today.plan.assignment)
    return other if objective_of(problem, other) > objective_of(problem, plan) else plan


def _without_idle_sites(problem: Problem, plan: Plan) -> Plan:
    sites = plan.sites
    is_wanted = np.isin(sites, plan.assignment.site) | problem.required[sites]
    is_wanted |= problem.exactly_k | (problem.bonus[sites] > 0)
    return Plan(sites[is_wanted], plan.assignment) if problem.permits(sites[is_wanted]) else plan


def _at_nearer_sites(problem: Problem, plan: Plan, options: Options, control: Control) -> Plan:
    """Sites that are chosen without regard to bays seldom do as well where the bays run short."""
    served, rows = plan.assignment.amount, score_rows(problem, plan, control.threads)
    if served.sum() < problem.counts[rows.in_reach].sum():
        return plan

    def seated(sites: Indices) -> Plan | None:
        other = on_sites(search_bays, problem, np.sort(sites), options, InnerControl(control)).plan
        return other and _nearer(problem, _without_idle_sites(problem, other), control)

    return or_nearer(seated, problem, plan, options, control)


def _nearer(problem: Problem, plan: Plan, control: Control) -> Plan:
    """With less travel, and no worse an objective."""
    if not problem.goal.is_by_travel:
        return plan
    finish = control.finishing("seating")
    with suppress(Stopped):
        if not problem.goal.is_worst_travel:
            return with_less_travel(problem, plan, finish)
        within = replace(problem, source=WithinSource(problem.source, objective_of(problem, plan)))
        nearer = with_less_travel(within, plan, finish)
        values = score_rows(problem, nearer, control.threads).value
        return Plan(plan.sites, nearer.assignment._replace(value=values))
    return plan
