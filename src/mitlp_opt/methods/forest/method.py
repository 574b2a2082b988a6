"""The methods `forest` and `forest-exact`."""

from mitlp_opt.core.control import Control, Stopped
from mitlp_opt.methods.assignment.flow import assign_optimally
from mitlp_opt.methods.assignment.greedy import assign_greedily
from mitlp_opt.methods.forest.build import build_forest
from mitlp_opt.methods.forest.forest import ForestStructure, method_name
from mitlp_opt.methods.forest.query import pick_sites
from mitlp_opt.methods.heuristic import stopped_early, stranding
from mitlp_opt.methods.registry import METHODS
from mitlp_opt.problem.problem import Options, Outcome, Plan, Problem


def solve_forest(
    problem: Problem, options: Options, control: Control, forest: ForestStructure | None = None
) -> Outcome:
    """Greedy at each step that is not switched. A given `forest` is used as it was built."""
    return _solve(problem, options, control, forest, exact=False)


def solve_forest_exact(
    problem: Problem, options: Options, control: Control, forest: ForestStructure | None = None
) -> Outcome:
    """Exact at each step that is not switched. A given `forest` is used as it was built."""
    return _solve(problem, options, control, forest, exact=True)


def _solve(
    problem: Problem,
    options: Options,
    control: Control,
    forest: ForestStructure | None,
    *,
    exact: bool,
) -> Outcome:
    name = method_name(exact)
    switches = METHODS[name].switched(options.switches)
    assign = assign_optimally if switches.assign == "exact" else assign_greedily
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
