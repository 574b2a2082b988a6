"""Plans with their true values."""

from collections.abc import Mapping

import numpy as np

from mitlp_opt.arrays import Indices, Mask
from mitlp_opt.model.problem import Assignment, Plan, Problem


def plan_of(problem: Problem, groups: Mapping[int, Indices]) -> Plan:
    """The plan that opens each site of `groups` for its customers."""
    assert problem.peers is not None
    sites = sorted(groups)
    members = [np.sort(groups[site]) for site in sites]
    values = map(problem.peers.values, sites, members)
    customer = np.concatenate([np.empty(0, np.int32), *members])
    opened = np.array(sites, np.int32)
    site = np.repeat(opened, np.array([len(group) for group in members], np.int64))
    amount = np.ones(len(site), np.int64)
    return Plan(opened, Assignment(site, customer, amount, np.concatenate([np.empty(0), *values])))


def revalued(problem: Problem, plan: Plan) -> Plan:
    """The same plan, with true values in place of best cases."""
    rows = plan.assignment
    order = np.argsort(rows.site, kind="stable")
    used, firsts = np.unique(rows.site[order], return_index=True)
    groups = dict(zip(used.tolist(), np.split(rows.customer[order], firsts)[1:], strict=True))
    return Plan(plan.sites, plan_of(problem, groups).assignment)


def rows_of(assignment: Assignment, chosen: Mask) -> Assignment:
    site, customer, amount, value = assignment
    return Assignment(site[chosen], customer[chosen], amount[chosen], value[chosen])


def worth(problem: Problem, plan: Plan) -> float:
    """By the values in its rows."""
    return float(plan.assignment.value.sum() + problem.bonus[plan.sites].sum())
