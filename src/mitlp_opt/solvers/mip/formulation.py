"""The strong formulation, as arrays and as a PuLP model.

The worker process imports this, so it must not import the compiled kernels.
"""

from typing import Any, NamedTuple

import numpy as np

from mitlp_opt.arrays import Counts, Floats, Indices, Mask, offsets
from mitlp_opt.solvers.mip.rule_rows import NO_CLASHES, NO_COST, add_rule_rows


class Formulation(NamedTuple):
    """The allowed sites and their useful pairs. Pairs are grouped by site, in the same order."""

    sites: Indices
    capacity: Counts
    bonus: Floats
    required: Mask
    lengths: Counts  # by site: how many pairs it has
    customer: Indices
    value: Floats
    counts: Counts  # by customer
    k: int
    exactly_k: bool
    serve_all: bool
    cost: Floats = NO_COST  # by allowed site; empty without a budget
    budget: float = 0.0
    clashes: Indices = NO_CLASHES  # pairs of sites that are too close


def build_model(form: Formulation) -> tuple[Any, list[Any]]:
    """Returns the PuLP problem, which maximises, and the variables that open the sites.

    Amounts are continuous: for fixed sites they form a flow, which has an integral optimum.
    """
    import pulp

    model = pulp.LpProblem("mitlp", pulp.LpMaximize)

    def add_row(name: str, terms: list[tuple[Any, float]], sense: int, limit: float) -> None:
        model.addConstraint(pulp.LpConstraint(pulp.LpAffineExpression(terms), sense, name, limit))

    at_most, exactly = pulp.LpConstraintLE, pulp.LpConstraintEQ
    counts, starts = form.counts.tolist(), offsets(form.lengths)
    opens, objective = [], []
    serving: list[list[tuple[Any, float]]] = [[] for _ in counts]
    for slot, site in enumerate(form.sites.tolist()):
        is_open = model.add_variable(f"open_{site}", int(form.required[slot]), 1, pulp.LpInteger)
        opens.append(is_open)
        objective.append((is_open, float(form.bonus[slot])))
        capacity, pairs = int(form.capacity[slot]), slice(starts[slot], starts[slot + 1])
        customers, load = form.customer[pairs], []
        for customer, value in zip(customers.tolist(), form.value[pairs].tolist(), strict=True):
            amount = model.add_variable(f"serve_{site}_{customer}", 0)
            most = min(counts[customer], capacity)
            add_row(f"link_{site}_{customer}", [(amount, 1), (is_open, -most)], at_most, 0)
            objective.append((amount, value))
            serving[customer].append((amount, 1))
            load.append((amount, 1.0))
        if capacity < np.sum(form.counts[customers]):
            add_row(f"capacity_{site}", [*load, (is_open, -capacity)], at_most, 0)
    for customer, terms in enumerate(serving):
        if terms or form.serve_all:
            sense = exactly if form.serve_all else at_most
            # Solvers mishandle empty rows, and one that nobody can fill must still be broken.
            add_row(f"demand_{customer}", terms or [(opens[0], 0)], sense, counts[customer])
    sense = exactly if form.exactly_k else at_most
    add_row("sites", [(is_open, 1) for is_open in opens], sense, form.k)
    by_site = dict(zip(form.sites.tolist(), opens, strict=True))
    add_rule_rows(model, by_site, form.cost, form.budget, form.clashes)
    model.setObjective(pulp.LpAffineExpression(objective))
    return model, opens
