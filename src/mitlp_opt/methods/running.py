"""Running a method on any problem."""

from dataclasses import replace
from functools import partial

from mitlp_opt.core.control import Control
from mitlp_opt.methods.allocator import allocator_of
from mitlp_opt.methods.goals import serving_the_most
from mitlp_opt.methods.least_change import solve_changing_least
from mitlp_opt.methods.moves import solve_opening_first
from mitlp_opt.methods.only_existing import only_existing
from mitlp_opt.methods.registry import Method, method_named
from mitlp_opt.methods.searching import run_search
from mitlp_opt.methods.start import solve_keeping_start
from mitlp_opt.problem.problem import Options, Outcome, Problem

_SECONDS_FOR_THE_CLOSEST = 5.0


def run_method(method: Method, problem: Problem, options: Options, control: Control) -> Outcome:
    """It begins and ends as `run_search` says."""
    return run_search(partial(solve_by, method), only_existing(problem), options, control)


def solve_by(method: Method, problem: Problem, options: Options, control: Control) -> Outcome:
    """As a step of another search: a stop may be raised."""
    solve = partial(allocator_of(problem).solve, method)
    if problem.moves and method.takes_start:
        solve = partial(solve_opening_first, solve)
    if problem.moves and not method.gives_final_plan:
        solve = partial(solve_changing_least, solve)
    if problem.start is None:
        return solve(problem, options, control)
    method.refuse_start()
    return solve_keeping_start(solve, problem, options, control)


def with_closest(problem: Problem, outcome: Outcome, options: Options, control: Control) -> Outcome:
    """Where too few can be served, a short search for the plan that shows who would be left."""
    if not (outcome.infeasible and problem.goal.is_by_travel and problem.least_served):
        return outcome
    if problem.allocation.is_shared:  # nobody in particular is left
        return outcome
    relaxed = serving_the_most(problem)
    seconds = min(control.remaining, _SECONDS_FOR_THE_CLOSEST)
    with Control(seconds, control.threads, stop=control.stop) as brief:
        found = run_method(method_named("exact"), relaxed, options, brief)
    return replace(outcome, closest=found.plan)
