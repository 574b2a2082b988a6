"""`explain`: why a site won or lost."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from mitlp_opt.city.city import City
from mitlp_opt.core.arrays import UNLIMITED, Floats, Indices
from mitlp_opt.core.control import Control
from mitlp_opt.core.defaults import GAP
from mitlp_opt.core.errors import InputError
from mitlp_opt.core.figures import quantity
from mitlp_opt.core.findings import Finding, shared_reason
from mitlp_opt.demand.build import find_sites, model_of
from mitlp_opt.demand.model import Breakdown, DemandModel
from mitlp_opt.demand.named_sites import nearest_site, site_ids
from mitlp_opt.instance.data import InstanceData, Sites
from mitlp_opt.instance.query import check_site_ids, merge_query
from mitlp_opt.methods.allocator import allocator_of
from mitlp_opt.methods.custom import check_choice
from mitlp_opt.planning.keywords import ExactKeywords, run_from, with_keywords
from mitlp_opt.planning.load import Source, data_of, query_of
from mitlp_opt.planning.what_ifs.attempt import (
    Found,
    exactly,
    in_unit,
    only_in,
    part_of,
)
from mitlp_opt.planning.what_ifs.forcing import (
    Cost,
    Forcing,
    Move,
    cost_of,
    force,
    moves_between,
    obstacles,
)
from mitlp_opt.planning.what_ifs.series import SolveSeries, WhatIf, refuse_closures, solve_series
from mitlp_opt.planning.what_ifs.wording import SiteRow, sentences
from mitlp_opt.problem.market import Takings, flows
from mitlp_opt.problem.problem import Assignment, Plan, Problem
from mitlp_opt.results.bays import EXPLAINED_COLUMNS, unexplained_columns
from mitlp_opt.results.facts import Status
from mitlp_opt.results.privacy import are_enough, least_people
from mitlp_opt.results.result import Result
from mitlp_opt.results.tabulated import Sheet

if TYPE_CHECKING:
    import pandas as pd

_OF_MOVES = ("moved", "newly_served", "no_longer_served")
_OF_A_MARKET = ("from_own", "from_rivals", "from_nowhere")


def named_sites(data: InstanceData, names: object, what: str) -> Indices:
    try:
        ids = () if names is None else check_site_ids(names, what)
    except InputError:
        raise InputError(f"{what} must list site ids, not {names!r}") from None
    ids = site_ids([data.sites, *([data.existing.sites] if data.existing else [])], ids, what)
    if data.existing and (built := sorted(set(ids).intersection(data.existing.sites.ids))):
        raise InputError(
            f"{what}: {built[0]!r} is an existing facility, and only candidates are explained. "
            "`solve` lists what it serves, and its `loss`, under `existing`."
        )
    return find_sites(data.sites.ids, ids, what)


def nearest_sites(sites: Sites, positions: Iterable[Sequence[float]]) -> dict[int, float]:
    """The candidate nearest to each position, and how far away it is."""
    if sites.xy is None:
        raise InputError("at: the sites have no positions")
    axes = " and ".join(sites.position)
    try:
        points = np.atleast_2d(np.array(list(positions), float))
    except (TypeError, ValueError):
        points = np.empty((0, 0))
    if points.shape[1:] != (2,) or not np.isfinite(points).all():
        raise InputError(f"at must list positions, each a pair of numbers: {axes}")
    return dict(nearest_site(sites, point, "at") for point in points)


def plan_sites(data: InstanceData, plan: Result | Sequence[str]) -> Indices:
    if not isinstance(plan, Result):
        return named_sites(data, plan, "plan")
    if not plan.has_plan:
        raise InputError(f"plan: the result has no plan ({plan.reason})")
    return named_sites(data, [row["id"] for row in plan.rows("sites")], "plan")


def empty_sheets(data: InstanceData, model: DemandModel, shown: Result) -> dict[str, Sheet]:
    absent = ["mean_travel"] * (not shown._goal.is_by_travel) + unexplained_columns(shown)
    absent += _OF_MOVES if shown._goal.has_rivals else _OF_A_MARKET
    columns = [it.name for it in fields(SiteRow) if it.name not in absent]
    hours = shown.rows("turned_away")
    return {
        "sites": Sheet((*columns, *data.sites.position, "summary"), []),
        "features": Sheet(("site", "feature", "value", "change"), []),
        "customers": Sheet(("site", "customer", "count", "utility", *model.row_columns), []),
        "moves": Sheet(("site", "customer", "count", "before", "after"), []),
        "turned_away": Sheet(("hour", "arriving", "count"), hours),
    }


class _SiteTables:
    """Their figures are in people a day and in the goal's unit, like those of `shown`."""

    def __init__(
        self, series: SolveSeries, problem: Problem, plan: Found, shown: Result, model: DemandModel
    ) -> None:
        assert plan.plan is not None
        self.sheets = empty_sheets(series.data, model, shown)
        self.shared: list[str | Sheet] = []  # what a notebook may show
        self._data, self._problem, self._model = series.data, problem, model
        self._found, self._plan, self._shown = plan, plan.plan, shown
        self._control, self._people = series.control, problem.headcount.people

    def add(self, forcing: Forcing, result: Result, cost: Cost, metres_away: float | None) -> None:
        """`result` is that of the forced plan."""
        problem, site, forced = self._problem, forcing.site, forcing.found.plan
        name = problem.site_ids[site]
        basis, own, (by_row, totals) = self._own_part(forcing)
        totals = self._stated(totals)
        moves = [] if forced is None else self._moves(forced)
        change = {} if forced is None else self._stated(self._change_by_feature(forced, moves))
        constraint = "required" if forcing.is_open else "excluded"
        capacity = int(problem.capacity[site])
        in_reach, on_route, elsewhere = self._catchment(site, own)
        row = SiteRow(
            id=name,
            is_open=forcing.is_open,
            constraint=constraint if forcing.is_lifted else None,
            metres_away=metres_away,
            basis=basis,
            value=math.fsum(totals.values()),
            served=self._people(own.assignment.amount.sum().item()),
            capacity=capacity // problem.headcount.divisor if capacity < UNLIMITED else None,
            in_reach=in_reach,
            on_route=on_route,
            served_elsewhere=elsewhere,
            forcing_cost=cost.found,
            forcing_cost_low=cost.low,
            forcing_cost_high=cost.high,
            is_proved=cost.is_proved,
            impossible=forcing.found.infeasible,
        )
        if forced is not None:
            row.change, row.opened, row.closed = self._difference(forcing.found)
            row.moved, row.newly_served, row.no_longer_served = self._count_moves(moves)
        if forcing.least_change.plan is not None:
            step = self._difference(forcing.least_change)
            row.least_change, row.least_change_opened, row.least_change_closed = step
        if problem.goal.is_by_travel and row.served:
            row.mean_travel = float(np.average(by_row["travel"], weights=own.assignment.amount))
        if "forced_first_come" in self.sheets["sites"].columns:
            row.forced_first_come = result.first_come
        for each in (self._shown if forcing.is_open else result).rows("sites"):
            if each["id"] == name:
                known = (it for it in (*EXPLAINED_COLUMNS, *_OF_A_MARKET) if it in each)
                row = replace(row, **{it: each[it] for it in known})
        hindrances = [] if forcing.is_open else obstacles(problem, self._found, site)
        words = self._model.feature_words
        value, changed = ({words[it]: n for it, n in parts.items()} for parts in (totals, change))
        cells = vars(row) | {
            axis: float(it[site]) for axis, it in self._data.sites.position.items()
        }
        cells["summary"] = " ".join(sentences(row, value, changed, hindrances, self._shown))
        self.sheets["sites"].rows.append({it: cells[it] for it in self.sheets["sites"].columns})
        features = [
            {"site": name, "feature": feature, "value": value, "change": change.get(feature)}
            for feature, value in totals.items()
        ]
        self.sheets["features"].rows.extend(features)
        shared = replace(row, impossible=row.impossible and shared_reason(row.impossible))
        least = least_people(self._data)
        if problem.goal.is_by_travel and not are_enough(row.served, least):
            shared, features = replace(shared, mean_travel=None), []
        self.shared += [
            " ".join(sentences(shared, value, changed, hindrances, self._shown)),
            Sheet(("feature", "value", "change"), features),
        ]
        self._add_customers(name, own, by_row)
        self._add_moves(name, moves)

    def _own_part(self, forcing: Forcing) -> tuple[str, Plan, Breakdown]:
        """The site with the customers whom it serves, or would serve."""
        site = np.array([forcing.site], np.int32)
        if forcing.is_open:
            return "plan", *self._part(self._plan, site)
        if forcing.found.plan is not None:
            return "forced", *self._part(forcing.found.plan, site)
        alone = allocator_of(self._problem).alone(self._problem, site, self._control)
        return "alone", *self._part(alone, site)

    def _part(self, plan: Plan, site: Indices) -> tuple[Plan, Breakdown]:
        return (own := part_of(plan, site)), self._model.breakdown(self._problem, own)

    def _moves(self, forced: Plan) -> list[Move]:
        return list(moves_between(self._plan, forced))

    def _elsewhere(self, customers: Indices, own: Plan) -> float:
        rows = self._plan.assignment
        return int(rows.amount[np.isin(rows.customer, customers) & (rows.site != own.sites)].sum())

    def _stated(self, by_feature: Mapping[str, float]) -> dict[str, float]:
        """As a result gives the `value` of a site: travel counts up where no people are counted."""
        sign = -1 if self._problem.goal.counts_travel else 1
        return {name: self._people(sign * part) + 0.0 for name, part in by_feature.items()}

    def _count_moves(self, moves: Sequence[Move]) -> tuple[float, float, float]:
        """Those who change site, those newly served, and those no longer served."""
        new = sum(people for _, before, _, people in moves if before is None)
        lost = sum(people for _, _, after, people in moves if after is None)
        moved = sum(people for *_, people in moves) - new - lost
        return self._people(moved), self._people(new), self._people(lost)

    def _catchment(self, site: int, own: Plan) -> tuple[float, float | None, float]:
        """Those in reach, those of them on route, and those served at other sites."""
        counts, city = self._problem.counts, self._data.content
        (_, _, customers, _), _, stops = self._problem.source.details(np.array([site], np.int32))
        on_route = None
        if stops is not None and isinstance(city, City) and city.points is None:
            on_route = self._people(int(counts[customers[stops.travel == 0]].sum()))
        in_reach = self._people(int(counts[customers].sum()))
        return in_reach, on_route, self._people(self._elsewhere(customers, own))

    def _difference(self, found: Found) -> tuple[float, list[str], list[str]]:
        """The change in the objective, the sites that open, and those that close."""
        assert found.plan is not None
        return (
            self._problem.stated(found.objective - self._found.objective),
            only_in(self._problem, found.plan, self._plan),
            only_in(self._problem, self._plan, found.plan),
        )

    def _change_by_feature(self, forced: Plan, moves: Sequence[Move]) -> dict[str, float]:
        """Only the sites that open, close or change customers can add to it."""
        touched = {site for move in moves for site in (move.before, move.after) if site is not None}
        sites = np.array([*touched, *np.setxor1d(forced.sites, self._plan.sites)], np.int32)
        before, after = (
            self._model.breakdown(self._problem, part_of(it, sites)).totals
            for it in (self._plan, forced)
        )
        return {feature: after[feature] - before[feature] for feature in after}

    def _add_customers(self, name: str, own: Plan, parts: dict[str, Floats]) -> None:
        _, customer, amount, _ = own.assignment
        order = np.lexsort((customer, -parts["utility"]))
        sheet = Sheet.of(
            site=[name] * len(order),
            customer=self._problem.customer_ids[customer[order]],
            count=self._people(amount[order]),
            **{feature: values[order] for feature, values in parts.items()},
        )
        self.sheets["customers"].rows.extend(sheet.rows)

    def _add_moves(self, name: str, moves: Sequence[Move]) -> None:
        ids = self._problem.site_ids
        self.sheets["moves"].rows.extend(
            {
                "site": name,
                "customer": self._problem.customer_ids[customer],
                "count": self._people(people),
                "before": None if before is None else ids[before],
                "after": None if after is None else ids[after],
            }
            for customer, before, after, people in moves
        )


class _MarketTables(_SiteTables):
    """Nobody is assigned, so nobody is said to move. A site has its part of each customer."""

    def _part(self, plan: Plan, site: Indices) -> tuple[Plan, Breakdown]:
        with Control() as untimed:
            total = Takings.of(self._problem, plan.sites, untimed).total
            _, who, chance, travel = next(
                flows(self._problem, site, total, untimed, with_travel=True)
            )
        people: Any = chance * self._problem.counts[who]
        who, chance, travel, people = (it[people > 0] for it in (who, chance, travel, people))
        own = Plan(site, Assignment(site.repeat(len(who)), who, people, chance))
        return own, Breakdown({"utility": chance, "travel": travel}, {"served": people.sum()})

    def _moves(self, forced: Plan) -> list[Move]:
        return []

    def _elsewhere(self, customers: Indices, own: Plan) -> float:
        rows = self._plan.assignment
        ours = self._problem.served(rows)[np.isin(rows.customer, customers)].sum()
        return max(0.0, float(ours - own.assignment.amount.sum() * (own.sites in self._plan.sites)))

    def _change_by_feature(self, forced: Plan, moves: Sequence[Move]) -> dict[str, float]:
        before, after = (self._problem.served(it.assignment).sum() for it in (self._plan, forced))
        return {"served": float(after - before)}


@dataclass(frozen=True, eq=False, kw_only=True)
class Explanation(WhatIf):
    """Why some sites are in a plan or not. `status`, `objective` and the like are that plan's.

    Attributes:
        plan: The ids of its sites.
        result: The plan whole.
        forced: For each site explained, the best plan with the opposite choice.
    """

    status: Status
    reason: str | None
    objective: float | None
    bound: float | None
    gap: float | None
    first_come: float | None
    plan: tuple[str, ...]
    result: Result = field(repr=False)
    forced: Mapping[str, Result] = field(repr=False)
    _shared: Sequence[str | Sheet] = field(repr=False)

    @property
    def summary(self) -> dict[str, str]:
        """A few sentences on each site, by id."""
        return {row["id"]: row["summary"] for row in self.rows("sites")}

    @property
    def sites(self) -> "pd.DataFrame":
        """A row for each site asked about, with the cost of forcing it in or out."""
        return self._frame("sites")

    @property
    def features(self) -> "pd.DataFrame":
        """Each feature's part in the site's value, and in the change that forcing it brings."""
        return self._frame("features")

    @property
    def customers(self) -> "pd.DataFrame":
        """Those whom each site serves or would serve, with their utilities by feature."""
        return self._frame("customers")

    @property
    def moves(self) -> "pd.DataFrame":
        """The customers who change site when each site is forced. A missing site is unserved."""
        return self._frame("moves")

    def _shown(self) -> Iterator[str | Sheet]:
        if self.reason:
            yield f"No plan: {shared_reason(self.reason)}."
        elif not self.result._summary().is_bare_score:
            yield f"The plan {self.result.headline}."
        if self._homes:
            yield "The candidates are people's homes, so the findings are only in `.summary`."
        else:
            yield from self._shared


@with_keywords()
def explain(
    instance: Source,
    sites: str | Sequence[str] | None = None,
    k: int | None = None,
    *,
    at: Iterable[Sequence[float]] | None = None,
    plan: Result | Sequence[str] | None = None,
    **keywords: Unpack[ExactKeywords],
) -> Explanation:
    """Say why some sites won or lost, by solving again with each forced in or out.

    `time_limit` is for the whole call.

    Args:
        sites: The id or name of a candidate to explain, or a list of them.
        at: Positions, in the kind of coordinates that results have. The candidate nearest to each
            is explained.
        plan: A result or site ids, to explain with their best assignment. A result also gives the
            defaults of the constraints. Without it, the instance is solved first.

    Returns:
        What forcing each site costs, and whom it moves.

    Raises:
        InputError: The input is invalid, or no site is given.
    """
    run = run_from(keywords)
    data = data_of(instance, run)
    asked: dict[int, float | None] = dict.fromkeys(named_sites(data, sites, "sites").tolist())
    asked |= {} if at is None else nearest_sites(data.sites, at)
    if not asked:
        raise InputError("give at least one site to explain, by its id or by a position")
    given = None if plan is None else plan_sites(data, plan)
    usual = plan.query if isinstance(plan, Result) else data.query
    query = query_of(data, keywords, k, usual)
    if 0 in (query.k, query.max_k) and not query.move and given is None:
        raise InputError("`explain` cannot be combined with a k of 0, at which no site may open.")
    if given is not None:
        refuse_closures(query, "`explain` with a `plan`")
    is_limited = query.budget or query.total_bays is not None or query.kind.finds_k
    if given is not None and k is None and query.max_k is None and (query.k or not is_limited):
        query = merge_query(query, k=len(given))
    model = model_of(data, query)
    with solve_series(data, query, run) as series:
        problem, shown, forced = series.prepare(query), Found(), {}
        if problem is not None:
            shown, best = _plan_to_explain(series, problem, given, len(asked))
        result = series.result(query, problem, shown)
        sheets, shared = empty_sheets(data, model, result), []
        if problem is not None and shown.plan is not None:
            kind = _MarketTables if problem.allocation.is_shared else _SiteTables
            tables = kind(series, problem, shown, result, model)
            forcings = [
                force(series, problem, shown, site, series.share(len(asked) - place))
                for place, site in enumerate(asked)
            ]
            best = max([best, *(each.found.objective for each in forcings if not each.is_lifted)])
            if not series.is_within(shown.objective, best, max(series.gap, GAP)):
                series.warnings.append(_not_the_best(problem, best - shown.objective))
            for each in forcings:
                opposite = series.result(each.query, each.problem, each.found)
                cost = cost_of(series, problem, each, best, shown.bound)
                tables.add(each, opposite, cost, asked[each.site])
                forced[data.sites.ids[each.site]] = opposite
            sheets, shared = tables.sheets, tables.shared
        figures = "status", "reason", "objective", "bound", "gap", "first_come"
        return Explanation(
            **{name: getattr(result, name) for name in figures},
            plan=tuple(row["id"] for row in result.rows("sites")),
            result=result,
            forced=forced,
            _sheets=sheets,
            _shared=shared,
            **series.facts(),
        )


def _plan_to_explain(
    series: SolveSeries, problem: Problem, given: Indices | None, questions: int
) -> tuple[Found, float]:
    """It has a bound on the whole problem. Beside it is the best objective seen."""
    parts = min(questions, 2) + 1  # every answer rests on this bound
    if given is None:
        found = series.solve(problem, "the plan", series.share(parts))
        return found, found.objective
    given = problem.with_existing(given)
    check_choice(problem, given, "plan")
    own = series.solve(exactly(problem, given), "the plan", series.share(3 * parts), gap=0.0)
    if own.infeasible:
        raise InputError(f"plan: {own.infeasible}")
    found = series.improve(problem, own, "the bound", series.share(parts))
    return own._replace(bound=found.bound, ran_out=found.ran_out), found.objective


def _not_the_best(problem: Problem, shortfall: float) -> Finding:
    goal, amount = problem.goal, in_unit(problem, shortfall)
    lead = f"is worth {amount:.6g} more"
    if goal.is_by_travel:
        lead = f"is better by {goal.amount(quantity(amount), problem.headcount.days)}"
    return Finding(
        "not_the_best",
        "The plan is not the best: another {lead}. Each cost of forcing is against the best plan, "
        "and each change against this one.",
        lead=lead,
    )
