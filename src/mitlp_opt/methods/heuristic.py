"""How a heuristic ends: with a plan, with customers left out, or stopped."""

import numpy as np

from mitlp_opt.core.findings import Finding
from mitlp_opt.problem.problem import Assignment, Outcome, Problem


def stranding(problem: Problem, assignment: Assignment, method: str) -> Finding | None:
    """A warning, if the assignment serves fewer than the problem asks."""
    left = problem.counts - np.bincount(assignment.customer, assignment.amount, len(problem.counts))
    if problem.served(assignment).sum() >= problem.needed:
        return problem.allocation.unmet(assignment)
    who = "everyone" if problem.serve_all else "the target"
    out, people = (problem.headcount.people(int(it.sum())) for it in (left, problem.counts))
    return Finding(
        "stranded",
        "`{method}` found no plan that serves {who}: its sites leave out {out:,.12g} of "
        "{people:,.12g} customers, such as {name!r}. `exact` finds a plan if there is one.",
        "The search found no plan that serves {who}. Its sites leave out {out:,.12g} of "
        "{people:,.12g} customers.",
        method=method,
        who=who,
        out=out,
        people=people,
        private={"name": problem.customer_ids[np.argmax(left > 0)]},
    )


def stopped_early(method: str) -> Outcome:
    warning = Finding(
        "stopped_without_plan",
        "`{method}` was stopped before it had a plan.",
        "The search was stopped before its end.",
        method=method,
    )
    return Outcome(warnings=(warning,))
