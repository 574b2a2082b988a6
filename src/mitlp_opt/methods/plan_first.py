"""A plan to hand back comes before any long step that has none: `before`, or a MIP solver."""

import math
from contextlib import suppress
from dataclasses import replace

from mitlp_opt.core.control import Control, Stopped, TrialControl
from mitlp_opt.methods.allocator import value_if_enough, with_before
from mitlp_opt.methods.registry import Method, method_named
from mitlp_opt.methods.running import run_method
from mitlp_opt.problem.feasibility import why_infeasible
from mitlp_opt.problem.problem import Options, Outcome, Plan, Problem, Today

_FEW_PAIRS = 10_000  # in reach or not; with so few, no step is long
# Of the time that is left, `before` may take the first share ahead of any plan, though no more
# than those seconds, and the second share once there is a plan.
_SHARE_AHEAD, _MOST_SECONDS_AHEAD, _SHARE_AFTER = 0.05, 2.0, 0.5


def run_plan_first(method: Method, problem: Problem, options: Options, control: Control) -> Outcome:
    """As `run_method`, with the outcome's `today`. Where assigning is a search, it finds that."""
    problem, first = _plan_or_before(problem, options, control, method.is_timed, method.uses_solver)
    outcome = run_or_keep(method, _or_unknown(problem), first, options, control)
    problem = _with_before_in(problem, math.inf, control)
    return replace(outcome, today=outcome.today or _or_unknown(problem).today)


def before_for_many(
    problem: Problem, options: Options, control: Control
) -> tuple[Problem, Plan | None]:
    """The problem with the `today` that many solves will share, and any plan that came first."""
    is_search = problem.allocation.is_search and problem.goal.is_by_travel
    is_slow = is_search and problem.existing_count > 0
    problem, first = _plan_or_before(problem, options, control, True, is_slow)
    if is_search:
        seconds = math.inf if first is None else _SHARE_AFTER * control.remaining
        with suppress(Stopped):
            problem = with_before(problem, TrialControl(control, seconds))
    return _or_unknown(problem), first


def _plan_or_before(
    problem: Problem, options: Options, control: Control, is_timed: bool, needs_plan: bool
) -> tuple[Problem, Plan | None]:
    """`before` if it is quick. If not, a plan, and then `before` if the time allows."""
    is_long = is_timed and int(problem.allowed.sum()) * len(problem.counts) > _FEW_PAIRS
    seconds = math.inf
    if is_long and _existing_may_fill(problem):
        seconds = min(_SHARE_AHEAD * control.remaining, _MOST_SECONDS_AHEAD)
    problem = _with_before_in(problem, seconds, control)
    if not (is_long and (needs_plan or _lacks_before(problem))):
        return problem, None
    first = _first_plan(problem, options, control)
    return _with_before_in(problem, _SHARE_AFTER * control.remaining, control), first


def _existing_may_fill(problem: Problem) -> bool:
    """Otherwise `before` is one pass over their columns."""
    return bool((problem.daily_capacity[problem.existing] < problem.counts.sum()).any())


def _lacks_before(problem: Problem) -> bool:
    return problem.today is None and problem.goal.is_by_travel and not problem.allocation.is_search


def _with_before_in(problem: Problem, seconds: float, control: Control) -> Problem:
    if _lacks_before(problem):
        with suppress(Stopped):
            return with_before(problem, TrialControl(control, seconds))
    return problem


def _or_unknown(problem: Problem) -> Problem:
    """A hasty assignment can be many times worse than the best, and would flatter the plan."""
    if not _lacks_before(problem):
        return problem
    places = min(problem.capacity[problem.existing].sum(dtype=float), problem.counts.sum())
    most = float(places) if problem.goal.counts_people else math.inf
    return replace(problem, today=Today(-math.inf, bound=most))


def _first_plan(problem: Problem, options: Options, control: Control) -> Plan | None:
    """That of `local-search`. Its assignment is as slow as `before`, so a greedy one may lead."""
    is_slow, best = _lacks_before(problem), None
    control.scale = problem = _or_unknown(problem)

    def better(plan: Plan | None) -> Plan | None:
        if (value := value_if_enough(problem, plan)) <= value_if_enough(problem, best):
            return best
        control.objective = value
        control.report("choosing a first plan")
        return plan

    with suppress(Stopped):
        if is_slow and not problem.goal.counts_sites:
            best = better(_greedy_plan(problem, control))
    if best is not None and not problem.serve_all:  # nobody is sent far for want of room
        return best
    hasty = _UntilAPlan(control)
    return better(run_method(method_named("local-search"), problem, options, hasty).plan)


def _greedy_plan(problem: Problem, control: Control) -> Plan | None:
    from mitlp_opt.methods.exact.first_plan import greedy_plan  # slow to import

    return None if why_infeasible(problem, control) else greedy_plan(problem, control)


def run_or_keep(
    method: Method, problem: Problem, first: Plan | None, options: Options, control: Control
) -> Outcome:
    """As `run_method`, with the plan `first` if the method finds none as good."""
    if first is None:  # the search needs what time there is
        return run_method(method, problem, options, control)
    outcome = Outcome()
    if control.remaining > 0:
        outcome = run_method(method, problem, options, control)
    else:
        control.note_cut_short()
    if value_if_enough(problem, outcome.plan) >= value_if_enough(problem, first):
        return outcome
    return replace(outcome, plan=first)


class _UntilAPlan(TrialControl):
    """Once there is a plan, no time is left even for its last assignment."""

    def __init__(self, whole: Control) -> None:
        super().__init__(whole, math.inf, lambda objective, _: objective is not None)

    def finishing(self, step: str) -> Control:
        return super().finishing(step) if self.objective is None else self
