"""The strong formulation over every pair, as arrays and as a PuLP model.

The worker process imports this, so it must not import the compiled kernels.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from mitlp_opt.core.arrays import Columns, Counts, Floats, Indices, Mask, offsets, where
from mitlp_opt.core.control import Control
from mitlp_opt.core.errors import InputError
from mitlp_opt.core.memory import require_memory
from mitlp_opt.problem.problem import Problem
from mitlp_opt.problem.store import stream_columns

NO_COST: Floats = np.empty(0)
NO_CLASHES: Indices = np.empty((0, 2), np.int32)
MOST_PAIRS = 1_000_000
_BYTES_A_PAIR = 4000  # PuLP's objects and a solver's copies of the model
_WAY_ROUND = "Use the method `exact`, which has no such limit, or list fewer sites."
_AMOUNT_BITS = 14


def amount_unit(amounts: Any) -> Any:
    """The power of two to count each amount in, so that a solver sees no huge numbers."""
    return np.ldexp(1.0, np.maximum(0, np.frexp(amounts)[1] - _AMOUNT_BITS))


def add_rule_rows(
    model: Any, opens: Mapping[int, Any], cost: Floats, budget: float, clashes: Indices
) -> None:
    """`opens` gives each site's variable, and `cost` follows its order or is empty."""
    import pulp

    def add_row(name: str, terms: list[tuple[Any, float]], limit: float) -> None:
        row = pulp.LpAffineExpression(terms)
        model.addConstraint(pulp.LpConstraint(row, pulp.LpConstraintLE, name, limit))

    if cost.any():
        add_row("budget", list(zip(opens.values(), cost.tolist(), strict=True)), budget)
    for first, second in clashes.tolist():
        add_row(f"spacing_{first}_{second}", [(opens[first], 1), (opens[second], 1)], 1)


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

    @property
    def most(self) -> Counts:
        """By pair, the greatest amount that it can serve."""
        return np.minimum(self.counts[self.customer], np.repeat(self.capacity, self.lengths))


def build_model(form: Formulation, *, scaled: bool = False) -> tuple[Any, list[Any]]:
    """Returns the PuLP problem, which maximises, and the variables that open the sites.

    Amounts are continuous: for fixed sites they form a flow, which has an integral optimum.
    If `scaled`, each amount and each row is counted in its `amount_unit`.
    """
    import pulp

    model = pulp.LpProblem("mitlp", pulp.LpMaximize)

    def add_row(name: str, terms: list[tuple[Any, float]], sense: int, limit: float) -> None:
        model.addConstraint(pulp.LpConstraint(pulp.LpAffineExpression(terms), sense, name, limit))

    def unit_of(amounts: Any) -> Any:
        return (amount_unit(amounts) if scaled else np.ones(np.shape(amounts))).tolist()

    most, unit, demand_unit = form.most.tolist(), unit_of(form.most), unit_of(form.counts)
    at_most, exactly = pulp.LpConstraintLE, pulp.LpConstraintEQ
    counts, starts = form.counts.tolist(), offsets(form.lengths)
    opens, objective = [], []
    serving: list[list[tuple[Any, float]]] = [[] for _ in counts]
    for slot, site in enumerate(form.sites.tolist()):
        is_open = model.add_variable(f"open_{site}", int(form.required[slot]), 1, pulp.LpInteger)
        opens.append(is_open)
        objective.append((is_open, float(form.bonus[slot])))
        capacity, pairs = int(form.capacity[slot]), slice(starts[slot], starts[slot + 1])
        customers, load, load_unit = form.customer[pairs], [], unit_of(capacity)
        for pair, customer in enumerate(customers.tolist(), int(starts[slot])):
            amount = model.add_variable(f"serve_{site}_{customer}", 0)
            link = [(amount, 1), (is_open, -most[pair] / unit[pair])]
            add_row(f"link_{site}_{customer}", link, at_most, 0)
            objective.append((amount, float(form.value[pair]) * unit[pair]))
            serving[customer].append((amount, unit[pair] / demand_unit[customer]))
            load.append((amount, unit[pair] / load_unit))
        if capacity < np.sum(form.counts[customers]):
            add_row(f"capacity_{site}", [*load, (is_open, -capacity / load_unit)], at_most, 0)
    for customer, terms in enumerate(serving):
        if terms or form.serve_all:
            sense = exactly if form.serve_all else at_most
            # Solvers mishandle empty rows, and one that nobody can fill must still be broken.
            demand = counts[customer] / demand_unit[customer]
            add_row(f"demand_{customer}", terms or [(opens[0], 0)], sense, demand)
    sense = exactly if form.exactly_k else at_most
    add_row("sites", [(is_open, 1) for is_open in opens], sense, form.k)
    by_site = dict(zip(form.sites.tolist(), opens, strict=True))
    add_rule_rows(model, by_site, form.cost, form.budget, form.clashes)
    model.setObjective(pulp.LpAffineExpression(objective))
    return model, opens


def gather(problem: Problem, control: Control) -> Formulation:
    rules = gather_rules(problem)
    known, rest = problem.source.outline(control)
    sites = where(problem.allowed)
    usable = sites[problem.capacity[sites] > 0]
    # The longest columns first, so that a refusal comes soon.
    usable = usable[np.argsort(-known.lengths[usable], kind="stable")]
    usable = usable[(known.lengths[usable] > 0) | (rest[usable] > -np.inf)]
    parts, pairs = [], 0
    for _, columns in stream_columns(problem, usable, control, "listing pairs"):
        parts.append(columns.only(problem.serve_all | (columns.value > 0)))
        pairs += len(parts[-1].value)
        if pairs > MOST_PAIRS:
            raise InputError(
                f"The plain MIP takes at most {MOST_PAIRS:,} site-customer pairs, and this "
                f"instance has more. {_WAY_ROUND}"
            )
    needed = _BYTES_A_PAIR * (pairs + len(sites) + len(rules.get("clashes", ())))
    require_memory(needed, f"The plain MIP of {pairs:,} site-customer pairs", _WAY_ROUND)
    whole = Columns.joined(parts).take(np.argsort(usable).astype(np.int32))
    lengths = np.zeros(len(problem.site_ids), np.int64)
    lengths[np.sort(usable)] = whole.lengths
    return Formulation(
        sites=sites,
        capacity=problem.capacity[sites],
        bonus=problem.bonus[sites],
        required=problem.required[sites],
        lengths=lengths[sites],
        customer=whole.customer,
        value=whole.value,
        counts=problem.counts,
        k=problem.k,
        exactly_k=problem.exactly_k,
        serve_all=problem.serve_all,
        **rules,
    )


def gather_rules(problem: Problem) -> dict[str, Any]:
    """The fields of a formulation that hold the budget and the spacing."""
    if (rules := problem.rules) is None:
        return {}
    sites = where(problem.allowed)
    if (clashes := rules.count_clashes(sites)) > MOST_PAIRS:
        raise InputError(
            f"The plain MIP takes at most {MOST_PAIRS:,} pairs of sites within `min_spacing`, and "
            f"this instance has {clashes:,}. {_WAY_ROUND}"
        )
    fields: dict[str, Any] = {"clashes": sites[rules.clashes(sites)]}
    if problem.budget is not None:
        fields["cost"], fields["budget"] = rules.budget_row(sites)
    return fields
