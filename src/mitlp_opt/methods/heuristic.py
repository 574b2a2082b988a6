"""How a heuristic ends: with a plan, with customers left out, or stopped."""

import numpy as np

from mitlp_opt.problem.problem import Assignment, Outcome, Problem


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
