"""Listing every group of a problem with served peers, or refusing one that has too many."""

import math

import numpy as np

from mitlp_opt.arrays import where
from mitlp_opt.assignment.served.groups import MOST_CUSTOMERS, GroupSearch
from mitlp_opt.errors import InputError
from mitlp_opt.model.problem import Problem
from mitlp_opt.runtime.control import Control
from mitlp_opt.solvers.mip.gather import gather_rules
from mitlp_opt.solvers.mip.group_formulation import GroupFormulation

MOST_GROUPS = 200_000


def gather_groups(problem: Problem, control: Control) -> GroupFormulation:
    peers = problem.peers
    assert peers is not None
    sites = where(problem.allowed)
    # The busiest sites first, so that a refusal comes soon.
    busiest = np.argsort(-problem.source.outline(control).columns.lengths[sites], kind="stable")
    sizes: dict[int, int] = {}
    total = 0
    for site in sites[busiest].tolist():
        control.check()
        near, capacity = len(peers.reach(site).customer), int(problem.capacity[site])
        sizes[site] = sum(math.comb(near, size) for size in range(min(capacity, 20) + 1))
        total += sizes[site]
        if max(total, len(sites)) > MOST_GROUPS or near > MOST_CUSTOMERS:
            raise InputError(
                f"With served peers the plain MIP takes at most {MOST_GROUPS:,} groups of "
                f"customers, and {MOST_CUSTOMERS} customers within a site's reach. This instance "
                "has more. Use the method `exact`, or list fewer sites."
            )
    groups, values = [], []
    for site in sites.tolist():
        control.check()
        control.report("listing groups")
        reach = peers.reach(site)
        search = GroupSearch(peers.terms, reach, int(problem.capacity[site]))
        found = search.above(np.zeros(len(reach.customer)), -np.inf, sizes[site])
        assert found is not None
        groups += found[0]
        values.append(found[1] + problem.bonus[site])
    return GroupFormulation(
        owner=np.repeat(sites, [len(part) for part in values]),
        lengths=np.array([len(group) for group in groups], np.int64),
        customer=np.concatenate(groups),
        value=np.concatenate(values),
        required=problem.required,
        customers=len(problem.counts),
        k=problem.k,
        exactly_k=problem.exactly_k,
        serve_all=problem.serve_all,
        **gather_rules(problem),
    )
