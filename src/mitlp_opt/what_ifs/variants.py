"""A problem with more of its sites decided, and plans with fewer."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from mitlp_opt.arrays import Indices, where
from mitlp_opt.model.problem import Assignment, Plan, Problem

NO_SITES: Indices = np.empty(0, np.int32)
EMPTY_PLAN = Plan(NO_SITES, Assignment(NO_SITES, NO_SITES, np.empty(0, np.int64), np.empty(0)))


def decided(problem: Problem, opened: ArrayLike = (), closed: ArrayLike = ()) -> Problem | None:
    """None if the sites alone show that no plan is left."""
    required, allowed = problem.required.copy(), problem.allowed.copy()
    required[np.asarray(opened, np.int32)] = True
    allowed[np.asarray(closed, np.int32)] = False
    k = problem.k if problem.exactly_k else min(problem.k, int(allowed.sum()))
    if (required & ~allowed).any() or not required.sum() <= k <= allowed.sum():
        return None
    return replace(problem, k=k, required=required, allowed=allowed)


def keeping(problem: Problem, sites: Indices) -> Problem | None:
    """With those of `sites` open that still may be."""
    return decided(problem, opened=sites[problem.allowed[sites]])


def among(problem: Problem, sites: Indices) -> Problem | None:
    """With no candidates but `sites` and the required ones."""
    others = ~problem.required
    others[sites] = False
    return decided(problem, closed=where(others))


def part_of(plan: Plan, sites: Indices) -> Plan:
    """Those of `sites` that the plan opens, with their customers."""
    site, customer, amount, value = plan.assignment
    rows = np.isin(site, sites)
    kept = Assignment(site[rows], customer[rows], amount[rows], value[rows])
    return Plan(plan.sites[np.isin(plan.sites, sites)], kept)


def only_in(problem: Problem, plan: Plan, other: Plan) -> list[str]:
    """The ids of the sites that `plan` opens and `other` does not."""
    return list(problem.site_ids[np.setdiff1d(plan.sites, other.sites)])
