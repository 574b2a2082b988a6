"""The textbook models over every pair, as arrays and in PuLP."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple, Protocol

import numpy as np

from mitlp_opt.core.arrays import Columns, Counts, Floats, Indices, Mask, offsets, where
from mitlp_opt.core.control import Control
from mitlp_opt.core.errors import InputError
from mitlp_opt.core.memory import require_memory
from mitlp_opt.methods.covering.pairs import can_fill, usable_sites
from mitlp_opt.methods.rules_in_mip import inequalities
from mitlp_opt.problem.floors import Floors
from mitlp_opt.problem.goal import Goal
from mitlp_opt.problem.goals import Paper
from mitlp_opt.problem.loads import Loads
from mitlp_opt.problem.problem import Problem
from mitlp_opt.problem.rows import Row, rows_among
from mitlp_opt.problem.store import stream_columns

MOST_PAIRS = 1_000_000
_BYTES_A_PAIR = 4000  # PuLP's objects and a solver's copies of the model
ENTRIES_A_PAIR = 10  # a pair with no variable, or a visit at a moment, takes this much less
WAY_ROUND = "Use the method `exact`, which has no such limit, or list fewer sites."
_AMOUNT_BITS = 14

Terms = list[tuple[Any, float]]  # variables, each with its coefficient


def amount_unit(amounts: Any) -> Any:
    """The power of two to count each amount in, so that a solver sees no huge numbers."""
    return np.ldexp(1.0, np.maximum(0, np.frexp(amounts)[1] - _AMOUNT_BITS))


def add_row(model: Any, name: str, terms: Terms, sense: str, limit: float) -> None:
    """Solvers mishandle empty rows, so one that nobody can fill must list a variable at 0."""
    import pulp

    kind = {"<=": pulp.LpConstraintLE, "==": pulp.LpConstraintEQ, ">=": pulp.LpConstraintGE}[sense]
    model.addConstraint(pulp.LpConstraint(pulp.LpAffineExpression(terms), kind, name, limit))


class SiteRules(NamedTuple):
    rows: tuple[Row, ...]  # over the places of the allowed sites
    clashes: Indices  # pairs of sites that are too close


NO_RULES = SiteRules((), np.empty((0, 2), np.int32))


def add_rule_rows(
    model: Any, rules: SiteRules, opens: Mapping[int, Any], added: Mapping[int, Any], is_exact: bool
) -> None:
    """`opens` gives each allowed site's variable, and `added` that of its bays, by its place."""
    opening = list(opens.values())
    nothing = [(opening[0], 0.0)]
    for it in inequalities(rules.rows, is_exact=is_exact):
        carries = [
            model.add_variable(f"{it.name}_carry_{digit}", it.least_carry, None, "Integer")
            for digit in range(len(it.limits) - 1)
        ]
        variables = [*(opening[i] for i in it.sites), *map(added.get, it.growing), *carries]
        for digit, (line, limit) in enumerate(zip(it.entries, it.limits.tolist(), strict=True)):
            terms = [at for at in zip(variables, line.tolist(), strict=True) if at[0] is not None]
            name = it.name if digit == len(carries) else f"{it.name}_digit_{digit}"
            add_row(model, name, terms or nothing, ">=" if it.is_low else "<=", limit)
    for first, second in rules.clashes.tolist():
        add_row(
            model, f"spacing_{first}_{second}", [(opens[first], 1), (opens[second], 1)], "<=", 1
        )


class OwnRows(Protocol):
    """What an allocation adds to the model. Amounts are then whole, and are the plan."""

    @property
    def meaning(self) -> str:
        """Of its variables."""

    def add_to(self, builder: "Builder") -> Mapping[int, Any]:
        """Returns the variables by which the sites grow, each by its place."""

    def permit(
        self, problem: Problem, form: "Formulation", sites: Indices, amounts: Counts
    ) -> bool:
        """Whether a solver's answer keeps them, without its tolerances."""


class Formulation(NamedTuple):
    """The allowed sites and their useful pairs. Pairs are grouped by site, in the same order."""

    sites: Indices
    capacity: Counts
    bonus: Floats
    required: Mask
    existing: Mask
    standing: int  # if facilities may move, the sites that are open where none is added; else 0
    lengths: Counts  # by site: how many pairs it has
    customer: Indices
    value: Floats
    counts: Counts  # by customer
    k: int
    exactly_k: bool
    serve_all: bool
    rules: SiteRules = NO_RULES
    goal: Goal = Paper()
    least_served: int = 0
    floors: Floors | None = None
    is_whole: bool = False  # a pair's variable is then 0 or 1, and is the plan
    min_load: Counts | None = None
    can_fill: bool = True  # a capacity or bays may turn someone away
    is_cover: bool = False  # it matters only whether someone is in reach, so pairs need no amounts
    own_rows: OwnRows | None = None
    day: Indices | None = None  # by customer, where `capacity` holds on each day

    @property
    def most(self) -> Counts:
        """By pair, the greatest amount that it can serve."""
        return np.minimum(self.counts[self.customer], np.repeat(self.capacity, self.lengths))


def build_model(
    form: Formulation, *, scaled: bool = False, is_exact: bool = False
) -> tuple[Any, list[Any]]:
    """Returns the PuLP problem, which maximises, and the variables that make a plan.

    Those open the sites, and with `own_rows` or whole customers are followed by the pairs'.
    Other amounts are continuous: for fixed sites they form a flow, which has an integral optimum.
    If `scaled`, each amount and each row is counted in its `amount_unit`. If it `is_exact`,
    no tolerance of a solver lets a plan past a limit on the sites.
    """
    builder = Builder(form, scaled, is_exact)
    return builder.model, builder.opens + (
        builder.amounts if form.own_rows or form.is_whole else []
    )


def meaning_of(form: Formulation) -> str:
    """What the variables of the model stand for."""
    meanings = {
        "open_I opens sites[I]": True,
        "covered_J is 1 if customers[J] is served": form.is_cover and not form.serve_all,
        "serve_I_J is how many of customers[J] it serves": not (form.is_cover or form.is_whole),
        "serve_I_J is 1 if it serves all of customers[J]": form.is_whole,
        "uses_I_J is 1 if it serves any of them": form.goal.is_worst_travel and form.can_fill,
        "worst is the longest travel": form.goal.is_worst_travel,
    }
    if form.own_rows:
        meanings[form.own_rows.meaning] = True
    return "; ".join(meaning for meaning, applies in meanings.items() if applies)


class Builder:
    def __init__(self, form: Formulation, scaled: bool, is_exact: bool) -> None:
        import pulp

        self.form, self._scaled = form, scaled
        self.model = pulp.LpProblem("mitlp", pulp.LpMaximize)
        self.opens = [
            self.model.add_variable(f"open_{site}", int(required), 1, pulp.LpInteger)
            for site, required in zip(form.sites.tolist(), form.required, strict=True)
        ]
        self.amounts: list[Any] = []
        self._starts, self._unit = offsets(form.lengths).tolist(), self._unit_of(form.most)
        if form.is_whole:
            self._unit = form.counts[form.customer].clip(1).astype(float).tolist()
        self._nothing: Terms = [(self.opens[0], 0)]
        served, objective = self._add_reach() if form.is_cover else self._add_amounts()
        if form.least_served and not form.serve_all:
            unit = self._unit_of(form.least_served)
            terms = [(variable, people / unit) for variable, people in served]
            self.row("target", terms, ">=", form.least_served / unit)
        if form.floors and not form.serve_all:
            self._add_floors(form.floors, served)
        self.row("sites", [(it, 1) for it in self.opens], "==" if form.exactly_k else "<=", form.k)
        added = form.own_rows.add_to(self) if form.own_rows else {}
        by_site = dict(zip(form.sites.tolist(), self.opens, strict=True))
        add_rule_rows(self.model, form.rules, by_site, added, is_exact)
        bonus = form.bonus
        if form.goal.is_worst_travel:
            objective, bonus = [(self._add_worst(), -1)], np.zeros(len(bonus))
        elif form.goal.counts_sites:
            objective, bonus = [], np.where(form.existing & (not form.standing), 0.0, -1.0)
            if form.standing:
                objective = [(self.model.add_variable("standing", form.standing, form.standing), 1)]
        objective += zip(self.opens, bonus.tolist(), strict=True)
        self.model.setObjective(pulp.LpAffineExpression(objective))

    def row(self, name: str, terms: Terms, sense: str, limit: float) -> None:
        add_row(self.model, name, terms or self._nothing, sense, limit)

    def _unit_of(self, amounts: Any) -> Any:
        return (amount_unit(amounts) if self._scaled else np.ones(np.shape(amounts))).tolist()

    def each_site(self) -> Iterator[tuple[int, int, Any, range]]:
        """Its slot, its number, the variable that opens it, and its pairs."""
        for slot, site in enumerate(self.form.sites.tolist()):
            yield slot, site, self.opens[slot], range(self._starts[slot], self._starts[slot + 1])

    def _add_reach(self) -> tuple[Terms, Terms]:
        """The covering models. Returns the number served, and their value."""
        form = self.form
        reaching: list[Terms] = [[] for _ in form.counts]
        for _, _, is_open, pairs in self.each_site():
            for customer in form.customer[pairs.start : pairs.stop].tolist():
                reaching[customer].append((is_open, 1))
        served: Terms = []
        for customer, (terms, count) in enumerate(zip(reaching, form.counts.tolist(), strict=True)):
            if count and form.serve_all:
                self.row(f"reach_{customer}", terms, ">=", 1)
            elif count and terms:
                covered = self.model.add_variable(f"covered_{customer}", 0, 1)
                self.row(f"reach_{customer}", [*terms, (covered, -1)], ">=", 0)
                served.append((covered, count))
        return served, served.copy()

    def _add_amounts(self) -> tuple[Terms, Terms]:
        """The strong formulation. Returns the number served, and their value."""
        form, unit = self.form, self._unit
        most, demand_unit = form.most.tolist(), self._unit_of(form.counts)
        serving: list[Terms] = [[] for _ in form.counts]
        for slot, site, is_open, pairs in self.each_site():
            capacity, customers = int(form.capacity[slot]), form.customer[pairs.start : pairs.stop]
            load, load_unit = [], self._unit_of(capacity)
            for pair, customer in zip(pairs, customers.tolist(), strict=True):
                name = f"{site}_{customer}"
                top = most[pair] // int(unit[pair]) if form.own_rows or form.is_whole else None
                kind = "Continuous" if top is None else "Integer"
                amount = self.model.add_variable(f"serve_{name}", 0, top, kind)
                self.row(
                    f"link_{name}", [(amount, 1), (is_open, -most[pair] / unit[pair])], "<=", 0
                )
                serving[customer].append((amount, unit[pair] / demand_unit[customer]))
                load.append((amount, unit[pair] / load_unit))
                self.amounts.append(amount)
            if least := form.min_load is not None and int(form.min_load[slot]):
                terms = [(it, size * load_unit / self._unit_of(least)) for it, size in load]
                self.row(
                    f"min_load_{site}", [*terms, (is_open, -least / self._unit_of(least))], ">=", 0
                )
            day = 0 * customers if form.day is None else form.day[customers]
            for busy in where(np.bincount(day, form.counts[customers]) > capacity).tolist():
                name = f"capacity_{site}" + f"_{busy}" * (form.day is not None)
                terms = [load[place] for place in np.flatnonzero(day == busy)]
                self.row(name, [*terms, (is_open, -capacity / load_unit)], "<=", 0)
        for customer, terms in enumerate(serving):
            if terms or form.serve_all:
                demand = int(form.counts[customer]) / demand_unit[customer]
                self.row(f"demand_{customer}", terms, "==" if form.serve_all else "<=", demand)
        values = (form.value * unit).tolist()
        served = list(zip(self.amounts, unit, strict=True))
        return served, list(zip(self.amounts, values, strict=True))

    def _add_floors(self, floors: Floors, served: Terms) -> None:
        form = self.form
        covered = np.intersect1d(form.customer, where(form.counts > 0))
        groups = floors.group[covered if form.is_cover else form.customer].tolist()
        terms: list[Terms] = [[] for _ in floors.names]
        unit = self._unit_of(floors.needed)
        for group, (variable, people) in zip(groups, served, strict=True):
            terms[group].append((variable, people / unit[group]))
        for group in where(floors.needed > 0).tolist():
            self.row(f"floor_{group}", terms[group], ">=", int(floors.needed[group]) / unit[group])

    def _add_worst(self) -> Any:
        """A customer's mean travel is their worst, unless full sites can split them."""
        form, worst = self.form, self.model.add_variable("worst", 0)
        most, travel = form.most.tolist(), (0.0 - form.value).tolist()
        mean: list[Terms] = [[] for _ in form.counts]
        for _, site, _, pairs in self.each_site():
            for pair in (pair for pair in pairs if most[pair] and travel[pair]):
                customer, amount, unit = (
                    int(form.customer[pair]),
                    self.amounts[pair],
                    self._unit[pair],
                )
                mean[customer].append((amount, travel[pair] * unit / int(form.counts[customer])))
                if form.can_fill:
                    name = f"{site}_{customer}"
                    uses = self.model.add_variable(f"uses_{name}", 0, 1, "Integer")
                    self.row(f"using_{name}", [(amount, 1), (uses, -most[pair] / unit)], "<=", 0)
                    self.row(f"travel_{name}", [(uses, travel[pair]), (worst, -1)], "<=", 0)
        for customer, terms in enumerate(mean):
            self.row(f"mean_travel_{customer}", [*terms, (worst, -1)], "<=", 0)
        return worst


def gather(problem: Problem, control: Control) -> Formulation:
    rules, goal = gather_rules(problem), problem.goal
    fills = can_fill(problem, control) if goal.is_by_travel else True
    is_cover = not fills and goal.counts_all_alike
    is_cover &= not problem.serve_all or goal.counts_sites
    columns = _useful_pairs(problem, MOST_PAIRS * (ENTRIES_A_PAIR if is_cover else 1), control)
    sites = where(problem.allowed)
    loads = problem.allocation if isinstance(problem.allocation, Loads) else None
    size = len(columns.value) // (ENTRIES_A_PAIR if is_cover else 1)
    require_room(size + len(sites) + len(rules.clashes), len(columns.value))
    return Formulation(
        sites=sites,
        capacity=problem.daily_capacity[sites],
        day=problem.day,
        bonus=problem.bonus[sites],
        required=problem.required[sites],
        lengths=columns.lengths,
        customer=columns.customer,
        value=columns.value,
        counts=problem.counts,
        k=problem.k,
        exactly_k=problem.exactly_k,
        serve_all=problem.serve_all,
        goal=goal,
        existing=problem.existing[sites],
        standing=problem.standing * bool(problem.moves),
        least_served=problem.least_served,
        floors=problem.allocation if isinstance(problem.allocation, Floors) else None,
        is_whole=bool(loads and loads.is_whole),
        min_load=loads.least[sites] if loads else None,
        can_fill=fills,
        is_cover=is_cover,
        rules=rules,
    )


def require_room(size: int, pairs: int) -> None:
    require_memory(
        _BYTES_A_PAIR * size, f"The plain MIP of {pairs:,} site-customer pairs", WAY_ROUND
    )


def _useful_pairs(problem: Problem, most: int, control: Control) -> Columns:
    """A packed column for each allowed site."""
    known, rest = problem.source.outline(control)
    usable = usable_sites(problem)
    # The longest columns first, so that a refusal comes soon.
    usable = usable[np.argsort(-known.lengths[usable], kind="stable")]
    usable = usable[(known.lengths[usable] > 0) | (rest[usable] > -np.inf)]
    parts, pairs, is_needed = [], 0, problem.serve_all or problem.least_served > 0
    is_needed |= isinstance(problem.allocation, Floors)
    is_needed |= "min_load" in problem.allocation.demands()  # which people may fill at a loss
    for _, columns in stream_columns(problem, usable, control, "listing pairs"):
        parts.append(columns.only(is_needed | (columns.value > 0)))
        pairs += len(parts[-1].value)
        if pairs > most:
            raise InputError(
                f"The plain MIP takes at most {most:,} site-customer pairs, and this "
                f"instance has more. {WAY_ROUND}"
            )
    whole = Columns.joined(parts).take(np.argsort(usable).astype(np.int32))
    lengths = np.zeros(len(problem.site_ids), np.int64)
    lengths[np.sort(usable)] = whole.lengths
    return Columns.packed(lengths[problem.allowed], whole.customer, whole.value)


def gather_rules(problem: Problem) -> SiteRules:
    if (rules := problem.rules) is None:
        return NO_RULES
    sites = where(problem.allowed)
    if (clashes := rules.spacing.count_clashes(sites)) > MOST_PAIRS:
        raise InputError(
            f"The plain MIP takes at most {MOST_PAIRS:,} pairs of sites within `min_spacing`, and "
            f"this instance has {clashes:,}. {WAY_ROUND}"
        )
    rows = rows_among(problem.allocation.rows(problem), sites, problem.required)
    return SiteRules(rows, sites[rules.spacing.clashes(sites)])
