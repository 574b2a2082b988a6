"""The proved best assignment to given sites, with served peers."""

from dataclasses import replace

import numpy as np

from mitlp_opt.arrays import Indices
from mitlp_opt.assignment.served.filling import seating_of
from mitlp_opt.assignment.served.groups import check_customers
from mitlp_opt.assignment.served.partition import Effort, Partition, check_size
from mitlp_opt.assignment.served.plans import revalued
from mitlp_opt.assignment.served.polishing import polish
from mitlp_opt.model.problem import Assignment, Plan, Problem
from mitlp_opt.runtime.control import Control

# No clock limits an assignment, so these keep it to seconds.
_EFFORT = Effort(steps=2_000_000_000, rounds=1000, groups=(1000, 4000, 16_000), nodes=500)


def prove_assignment(
    problem: Problem, sites: Indices, best_case: Assignment, control: Control
) -> Assignment:
    """`best_case` is the optimal assignment on the pairs' best cases."""
    assert problem.peers is not None
    # No value off route is above `rest`, and those on route need no second look.
    rest = problem.source.outline(control).rest
    if (best_case.value > rest[best_case.site]).all():
        return best_case
    sites = np.sort(sites).astype(np.int32)
    rows = revalued(problem, Plan(sites, best_case)).assignment
    if best_case.value.sum() - rows.value.sum() < 1e-10:
        return rows

    is_open = np.zeros(len(problem.allowed), np.bool_)
    is_open[sites] = True
    fixed = replace(
        problem,
        bonus=np.zeros(len(is_open)),
        k=len(sites),
        exactly_k=True,
        required=is_open,
        allowed=is_open,
    )
    check_size(fixed)
    for site in sites.tolist():
        reach = problem.peers.reach(site)
        check_customers(reach.only(problem.counts[reach.customer] > 0))
    seating = seating_of(problem, sites, rows, control, movable=True)
    polish(problem.peers.terms, seating, problem.serve_all, control)
    start = Plan(sites, seating.assignment(problem.peers.terms))
    partition = Partition(fixed, start, 0.0, _EFFORT, control)
    partition.run()
    return partition.plan.assignment
