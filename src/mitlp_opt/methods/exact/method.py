"""The `exact` and `local-search` methods."""

from contextlib import suppress

import numpy as np

from mitlp_opt.core.arrays import where
from mitlp_opt.core.control import Control, Stopped
from mitlp_opt.methods.exact.branching import TUNING, Tuning
from mitlp_opt.methods.exact.first_plan import first_solution
from mitlp_opt.methods.exact.plans import Plans
from mitlp_opt.methods.exact.pricing import Pricer, greatest
from mitlp_opt.methods.exact.search import Search
from mitlp_opt.methods.exact.swaps import Swapper
from mitlp_opt.methods.units import in_own_unit
from mitlp_opt.problem.feasibility import no_choice, none_found
from mitlp_opt.problem.problem import Options, Outcome, Problem

_FAILED_SWAPS_IN_A_ROW = 200


@in_own_unit
def solve_exact(
    problem: Problem, options: Options, control: Control, tuning: Tuning = TUNING
) -> Outcome:
    search = None
    with suppress(Stopped, KeyboardInterrupt):
        control.check()
        if problem.goal.counts_all_alike:
            from mitlp_opt.methods.covering import max_cover  # it imports scipy

            if max_cover.is_max_cover(problem, control):
                return max_cover.MaxCover(problem, control).solve(problem.k, options, control)
        search = Search(problem, options, control, tuning)
        search.run()
    if search is None:
        return Outcome()
    plan = search.plans.best_plan()
    if plan is None and search.finished:
        return Outcome(infeasible=no_choice(problem))
    return Outcome(plan, search.bound)


@in_own_unit
def solve_greedily(problem: Problem, options: Options, control: Control) -> Outcome:
    """Just the plan that the searches start from."""
    pricer = Pricer(problem, control)
    plans = Plans(problem, pricer, control)
    with suppress(Stopped, KeyboardInterrupt):
        first_solution(problem, pricer, plans, control)
    return Outcome(plans.best_plan())


@in_own_unit
def solve_local_search(problem: Problem, options: Options, control: Control) -> Outcome:
    """Greedy, then swaps with the sites that look best at the plan's own prices."""
    plans = None
    with suppress(Stopped, KeyboardInterrupt):
        control.check()
        pricer = Pricer(problem, control)
        plans = Plans(problem, pricer, control)
        swapper = Swapper(problem, pricer, plans, control)
        solution, rate = first_solution(problem, pricer, plans, control)
        charges = rate * problem.rules.burden if rate and problem.rules else None
        allowed, many = where(problem.allowed), 5 * problem.k + 1000
        while True:
            sites = swapper.newcomers(solution, allowed)
            best, second, _ = solution.transport.preferences
            worth = pricer.worths(sites, (best + second) / 2, min(many, len(sites)), 0, charges)
            candidates = sites[np.sort(greatest(worth, many))]
            improved = swapper.improve(solution, candidates, _FAILED_SWAPS_IN_A_ROW)
            if improved is solution:
                break
            solution = improved
        if plans.best is None:
            return Outcome(warnings=(none_found(problem),))
    return Outcome(plans.best_plan() if plans else None)
