"""The methods `forest` and `forest-exact`, and the rules that they share with `kmedoids`."""

import numpy as np

from mitlp_opt.core.control import Control, Stopped
from mitlp_opt.core.errors import InputError
from mitlp_opt.methods.assignment.flow import assign_optimally
from mitlp_opt.methods.assignment.greedy import assign_greedily
from mitlp_opt.methods.forest.build import build_forest
from mitlp_opt.methods.forest.forest import Forest, method_name
from mitlp_opt.methods.forest.query import pick_sites
from mitlp_opt.problem.problem import Assignment, Options, Outcome, Plan, Problem


def solve_forest(
    problem: Problem, options: Options, control: Control, forest: Forest | None = None
) -> Outcome:
    """Greedy at each step that is not switched. A given `forest` is used as it was built."""
    return _solve(problem, options, control, forest, exact=False)


def solve_forest_exact(
    problem: Problem, options: Options, control: Control, forest: Forest | None = None
) -> Outcome:
    """Exact at each step that is not switched. A given `forest` is used as it was built."""
    return _solve(problem, options, control, forest, exact=True)


def refuse_unsupported(problem: Problem, method: str) -> None:
    """Raise `InputError` for a constraint that the paper's methods have no way to honour."""
    constraints = {
        "budget": problem.budget is not None,
        "min_spacing": problem.min_spacing is not None,
        "max_k": not problem.exactly_k,
        "require": problem.required.any(),
    }
    for constraint, is_set in constraints.items():
        if is_set:
            raise InputError(
                f"The method `{method}` cannot honour `{constraint}`. "
                "Use `exact`, `mip` or `local-search`."
            )


def stranding(problem: Problem, assignment: Assignment, method: str) -> str | None:
    """A warning, if `serve_all` holds and the assignment leaves someone out."""
    left = problem.counts - np.bincount(assignment.customer, assignment.amount, len(problem.counts))
    if not (problem.serve_all and left.any()):
        return None
    return (
        f"`{method}` found no plan that serves everyone: its sites leave out "
        f"{int(left.sum()):,} of {int(problem.counts.sum()):,} customers, such as "
        f"{problem.customer_ids[np.argmax(left > 0)]!r}. `exact` finds a plan if there is one."
    )


def stopped_early(method: str) -> Outcome:
    return Outcome(warnings=(f"`{method}` was stopped before it had a plan.",))


def _solve(
    problem: Problem, options: Options, control: Control, forest: Forest | None, *, exact: bool
) -> Outcome:
    name = method_name(exact)
    switches = options.switches.for_method(name)
    assign = assign_optimally if switches.assign == "exact" else assign_greedily
    refuse_unsupported(problem, name)
    try:
        if forest is None:
            forest = build_forest(problem, control, exact=exact, switches=switches)
        sites, claimed = pick_sites(forest, problem.k, problem, control, pick=switches.pick)
        assignment = assign(problem, sites, control)
    except (Stopped, KeyboardInterrupt):
        return stopped_early(name)
    if warning := stranding(problem, assignment, name):
        return Outcome(warnings=(warning,))
    return Outcome(Plan(sites, assignment), claimed=claimed)
