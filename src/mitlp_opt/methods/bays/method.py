"""`exact` and `local-search` with bays, and the seating of sites that others have chosen."""

import math
from contextlib import suppress

from mitlp_opt.core.arrays import Indices
from mitlp_opt.core.control import Control, Stopped
from mitlp_opt.core.findings import Finding
from mitlp_opt.methods.bays.branching import TUNING, Tuning
from mitlp_opt.methods.bays.search import Search
from mitlp_opt.problem.bays import bays_in
from mitlp_opt.problem.problem import Assignment, Options, Outcome, Problem

NO_ROOM = Finding(
    "no_free_bay", "no choice of sites that meets the constraints has a free bay for everyone"
)
NO_CHOICE = Finding("no_choice_of_bays", "no choice of sites and bays meets the constraints")


def solve_bays(
    problem: Problem, options: Options, control: Control, tuning: Tuning = TUNING
) -> Outcome:
    return _searched(problem, options, control, tuning, branches=True)


def search_bays(
    problem: Problem, options: Options, control: Control, tuning: Tuning = TUNING
) -> Outcome:
    """Without branching, so the effort is bounded. Its bound holds, but may be loose."""
    return _searched(problem, options, control, tuning, branches=False)


def seat(problem: Problem, sites: Indices, options: Options, control: Control) -> Assignment | None:
    """The best seating that is found for `sites`, with a proof that it is the best if it is small.

    None if `sites` break a limit, or if it finds no room for everyone who must be served.
    """
    plan = search_bays(problem.with_just(sites), options, control).plan
    if plan is None:
        control.check()
    return None if plan is None else plan.assignment


def _searched(
    problem: Problem, options: Options, control: Control, tuning: Tuning, branches: bool
) -> Outcome:
    search = Search(problem, bays_in(problem), options, control, tuning)
    with suppress(Stopped, KeyboardInterrupt):
        control.check()
        search.run(branches)
    if search.is_infeasible:
        return Outcome(infeasible=NO_ROOM if problem.serve_all else NO_CHOICE)
    return Outcome(search.plans.best, search.bound if math.isfinite(search.bound) else None)
