"""Set partitioning over every group that a site can serve, as arrays and as a PuLP model.

The worker process imports this, so it must not import the compiled kernels.
"""

from typing import Any, NamedTuple

import numpy as np

from mitlp_opt.arrays import Counts, Floats, Indices, Mask, offsets
from mitlp_opt.solvers.mip.rule_rows import NO_CLASHES, NO_COST, add_rule_rows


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
    cost: Floats = NO_COST  # by allowed site; empty without a budget
    budget: float = 0.0
    clashes: Indices = NO_CLASHES  # pairs of sites that are too close

    def groups(self) -> list[Indices]:
        return np.split(self.customer, offsets(self.lengths)[1:-1])


def build_group_model(form: GroupFormulation) -> tuple[Any, list[Any]]:
    """Returns the PuLP problem, which maximises, and the groups' variables."""
    import pulp

    model = pulp.LpProblem("mitlp", pulp.LpMaximize)

    def add_row(name: str, variables: list[Any], is_exact: bool, limit: int) -> None:
        # Solvers mishandle empty rows, and one that nobody can fill must still be broken.
        terms = [(variable, 1) for variable in variables] or [(chosen[0], 0)]
        sense = pulp.LpConstraintEQ if is_exact else pulp.LpConstraintLE
        model.addConstraint(pulp.LpConstraint(pulp.LpAffineExpression(terms), sense, name, limit))

    chosen: list[Any] = []
    at_site: dict[int, list[Any]] = {}
    serving: list[list[Any]] = [[] for _ in range(form.customers)]
    for number, (site, group) in enumerate(zip(form.owner.tolist(), form.groups(), strict=True)):
        chosen.append(model.add_variable(f"group_{site}_{number}", 0, 1, pulp.LpInteger))
        at_site.setdefault(site, []).append(chosen[-1])
        for customer in group.tolist():
            serving[customer].append(chosen[-1])
    for site, variables in at_site.items():
        add_row(f"site_{site}", variables, form.required[site], 1)
    for customer, variables in enumerate(serving):
        if variables or form.serve_all:
            add_row(f"demand_{customer}", variables, form.serve_all, 1)
    add_row("sites", chosen, form.exactly_k, form.k)
    if len(form.cost) or len(form.clashes):
        opens = {site: model.add_variable(f"open_{site}", 0, 1, pulp.LpInteger) for site in at_site}
        for site, variables in at_site.items():
            model.addConstraint(pulp.lpSum(variables) == opens[site], f"opening_{site}")
        add_rule_rows(model, opens, form.cost, form.budget, form.clashes)
    model.setObjective(pulp.LpAffineExpression(list(zip(chosen, form.value.tolist(), strict=True))))
    return model, chosen
