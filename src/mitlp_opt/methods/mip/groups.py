"""Set partitioning over every group that a site can serve with served peers."""

import math
from typing import Any, NamedTuple

import numpy as np

from mitlp_opt.core.arrays import Counts, Floats, Indices, Mask, offsets, where
from mitlp_opt.core.control import Control
from mitlp_opt.core.errors import InputError
from mitlp_opt.demand.paper.peers import served_peers
from mitlp_opt.methods.mip.formulation import (
    NO_RULES,
    SiteRules,
    Terms,
    add_row,
    add_rule_rows,
    gather_rules,
)
from mitlp_opt.methods.served.groups import MOST_CUSTOMERS, GroupSearch
from mitlp_opt.problem.problem import Problem

MOST_GROUPS = 200_000


class GroupFormulation(NamedTuple):
    """A site that is open and serves nobody has a group too."""

    owner: Indices  # by group: its site
    lengths: Counts  # by group
    customer: Indices  # the groups' members, end to end
    value: Floats  # by group, with the site's bonus
    required: Mask  # by site
    customers: int
    k: int
    exactly_k: bool
    serve_all: bool
    rules: SiteRules = NO_RULES

    def groups(self) -> list[Indices]:
        return np.split(self.customer, offsets(self.lengths)[1:-1])


def build_group_model(form: GroupFormulation, *, is_exact: bool = False) -> tuple[Any, list[Any]]:
    """Returns the PuLP problem, which maximises, and the groups' variables."""
    import pulp

    model = pulp.LpProblem("mitlp", pulp.LpMaximize)

    def limit_to(name: str, variables: list[Any], is_equal: bool, limit: int) -> None:
        terms: Terms = [(variable, 1) for variable in variables] or [(chosen[0], 0)]
        add_row(model, name, terms, "==" if is_equal else "<=", limit)

    chosen: list[Any] = []
    at_site: dict[int, list[Any]] = {}
    serving: list[list[Any]] = [[] for _ in range(form.customers)]
    for number, (site, group) in enumerate(zip(form.owner.tolist(), form.groups(), strict=True)):
        chosen.append(model.add_variable(f"group_{site}_{number}", 0, 1, pulp.LpInteger))
        at_site.setdefault(site, []).append(chosen[-1])
        for customer in group.tolist():
            serving[customer].append(chosen[-1])
    for site, variables in at_site.items():
        limit_to(f"site_{site}", variables, form.required[site], 1)
    for customer, variables in enumerate(serving):
        if variables or form.serve_all:
            limit_to(f"demand_{customer}", variables, form.serve_all, 1)
    limit_to("sites", chosen, form.exactly_k, form.k)
    if form.rules.rows or len(form.rules.clashes):
        opens = {site: model.add_variable(f"open_{site}", 0, 1, pulp.LpInteger) for site in at_site}
        for site, variables in at_site.items():
            model.addConstraint(pulp.lpSum(variables) == opens[site], f"opening_{site}")
        add_rule_rows(model, form.rules, opens, {}, is_exact)
    model.setObjective(pulp.LpAffineExpression(list(zip(chosen, form.value.tolist(), strict=True))))
    return model, chosen


def gather_groups(problem: Problem, control: Control) -> GroupFormulation:
    peers = served_peers(problem)
    sites = where(problem.allowed)
    # The busiest sites first, so that a refusal comes soon.
    busiest = np.argsort(-problem.source.outline(control).columns.lengths[sites], kind="stable")
    sizes: dict[int, int] = {}
    total = 0
    for site in sites[busiest].tolist():
        control.check()
        near, capacity = len(peers.catchment(site).customer), int(problem.capacity[site])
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
        catchment = peers.catchment(site)
        search = GroupSearch(peers.terms, catchment, int(problem.capacity[site]))
        found = search.above(np.zeros(len(catchment.customer)), -np.inf, sizes[site])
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
        rules=gather_rules(problem),
    )
