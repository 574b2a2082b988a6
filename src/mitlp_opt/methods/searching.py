"""How any search begins and ends."""

from dataclasses import replace

from mitlp_opt.core.control import Control, Stopped
from mitlp_opt.methods.registry import Solve
from mitlp_opt.problem.feasibility import why_infeasible
from mitlp_opt.problem.problem import OPTIMAL_GAP, Options, Outcome, Problem
from mitlp_opt.problem.scorer import objective_of


def run_search(solve: Solve, problem: Problem, options: Options, control: Control) -> Outcome:
    """A plain impossibility is answered at once, and a stop gives an empty outcome.

    `control.cut_short` then tells whether the limit or a stop ended the search.
    """

    control.scale = problem
    try:
        if reason := why_infeasible(problem, control):
            return Outcome(infeasible=reason)
        outcome = solve(problem, options, control)
    except (Stopped, KeyboardInterrupt):
        outcome = Outcome()
    if not _is_settled(problem, outcome, options):
        control.note_cut_short()
    return outcome


def _is_settled(problem: Problem, outcome: Outcome, options: Options) -> bool:
    """Whether it proves all that was asked, so that more time would have been of no use."""

    if outcome.plan is None or outcome.bound is None:
        return outcome.infeasible is not None
    problem = replace(problem, today=outcome.today or problem.today)
    gap = problem.gap(objective_of(problem, outcome.plan), outcome.bound)
    return gap <= max(options.gap, OPTIMAL_GAP)
