"""From what a method found to what the caller is told. Every figure comes from the scorer."""

import math
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mitlp_opt.city.city import City
from mitlp_opt.core.arrays import UNLIMITED, Counts, Floats, Indices, where
from mitlp_opt.core.control import Control, Stopped
from mitlp_opt.core.findings import Finding
from mitlp_opt.demand.build import (
    asked_k,
    category_of,
    goal_of,
    is_timed,
    model_of,
    question_warnings,
)
from mitlp_opt.demand.existing import existing_of
from mitlp_opt.demand.loads import min_loads
from mitlp_opt.demand.model import DemandModel
from mitlp_opt.instance.data import InstanceData
from mitlp_opt.instance.instance import plain_settings
from mitlp_opt.instance.query import Query
from mitlp_opt.instance.site_names import names_in_a_sentence
from mitlp_opt.methods.allocator import with_before
from mitlp_opt.methods.registry import Method
from mitlp_opt.problem.columns import Stops
from mitlp_opt.problem.goal import Goal, Headcount
from mitlp_opt.problem.goals import Paper
from mitlp_opt.problem.problem import (
    OPTIMAL_GAP,
    ROUNDING,
    Assignment,
    Outcome,
    Plan,
    Problem,
)
from mitlp_opt.problem.run import Run
from mitlp_opt.problem.scorer import Score, ScoredRows, score_plan
from mitlp_opt.results.bays import BayFigures, bay_figures, doubt_of_before
from mitlp_opt.results.facts import Status
from mitlp_opt.results.formats import crs_of
from mitlp_opt.results.groups import group_tables
from mitlp_opt.results.loads import load_figures
from mitlp_opt.results.market import market_figures
from mitlp_opt.results.notices import plan_notices, unchecked_sites
from mitlp_opt.results.own_columns import CUSTOMER_COLUMNS, own_columns
from mitlp_opt.results.privacy import homes_among, least_people
from mitlp_opt.results.result import Result, Table
from mitlp_opt.results.scene import Scene
from mitlp_opt.results.today import change_from_today
from mitlp_opt.results.unserved import Unserved, unserved_by
from mitlp_opt.version import __version__

STOPPED_EARLY = Finding(
    "stopped_early",
    "Stopped on request: this is the best plan found so far.",
    "The search was stopped early. This is the best plan that it had found.",
)
_SOLVER_ERROR = 1e-9  # of the terms of the objective


class FalseBound(AssertionError):
    """A plan beats a bound, or exists where none was said to. This is a bug, never bad input."""


def checked_bound(bound: float | None, score: Score) -> float | None:
    """The bound, or the objective if the two differ only by rounding."""
    if bound is None or bound == math.inf:
        return None
    if not bound >= score.objective - _SOLVER_ERROR * score.magnitude:
        raise FalseBound(f"the bound {bound!r} is below a plan's objective {score.objective!r}")
    return float(bound) if bound > score.objective + ROUNDING * score.magnitude else score.objective


def status_of(outcome: Outcome, gap: float | None) -> Status:
    if outcome.plan is None:
        return "infeasible" if outcome.infeasible else "unknown"
    return "optimal" if gap is not None and gap <= OPTIMAL_GAP else "feasible"


def why_no_plan(outcome: Outcome, control: Control) -> Finding:
    if outcome.infeasible:
        return outcome.infeasible
    if control.stop.is_set():
        return Finding("stopped_before_a_plan", "stopped before any plan was found")
    if control.remaining <= 0:
        return Finding("too_late_for_a_plan", "the time limit came before any plan was found")
    if outcome.warnings:
        return outcome.warnings[-1]
    return Finding("ended_without_plan", "the method ended without a plan")


def _with_closest(reason: Finding, names: str) -> Finding:
    return Finding(
        "closest_plan",
        "{reason}. The closest plan found leaves out {names}",
        "{reason}",
        reason=reason,
        private={"names": names},
    )


def make_result(
    data: InstanceData,
    query: Query,
    problem: Problem | None,
    outcome: Outcome,
    method: Method,
    run: Run,
    control: Control,
) -> Result:
    """`problem` is None if the run ended before it was built."""
    goal, category, model = goal_of(data, query), category_of(data, query), model_of(data, query)
    existing = existing_of(data, query, category)
    warnings = [*question_warnings(data, query), *outcome.warnings]
    bays = BayFigures.empty(is_timed(data, query), problem)
    headcount = problem.headcount if problem else Headcount()
    bound = outcome.bound if outcome.bound is not None and math.isfinite(outcome.bound) else None
    objective = popularity = gap = gain = reason = None
    (plan, score), unserved = _no_plan(model), Unserved.nobody()
    today: dict[str, Counts] = {}
    closed = plan.sites
    if problem is not None and (outcome.plan is not None or outcome.infeasible):
        with suppress(Stopped):
            problem = with_before(problem, control)
    if problem is None or outcome.plan is None:
        reason = why_no_plan(outcome, control)
        if problem is not None and (closest := outcome.closest) is not None:
            relaxed = problem.without_demands()
            unserved = unserved_by(relaxed, closest, score_plan(relaxed, closest, run.threads))
            reason = _with_closest(reason, unserved.named(data.customers.ids))
        warnings.append(reason)
    else:
        plan, score = outcome.plan, score_plan(problem, outcome.plan, run.threads)
        objective, popularity = score.objective, score.total("popularity")
        bound = checked_bound(outcome.bound, score)
        gap = None if bound is None else problem.gap(objective, bound)
        gain, unserved = _gain(problem, score), unserved_by(problem, plan, score)
        bays = bay_figures(problem, plan.sites, score, run.threads)
        today = _served_today(problem, plan.sites, bays)
        closed = np.setdiff1d(where(problem.existing), plan.sites)
        warnings += plan_notices(data, query, problem, plan, score) + doubt_of_before(problem)
        warnings += unchecked_sites(data) if len(problem.new_sites(plan.sites)) else []
        if run.stop.is_set() and status_of(outcome, gap) != "optimal":
            warnings.append(STOPPED_EARLY)

    def stated(figure: float | None) -> float | None:
        return problem.reported(figure) if problem else None

    cost = None
    if query.budget is not None or goal.charges_sites:
        cost = (
            problem.allocation.site_costs(problem, plan.sites, score.site_bays)
            if problem
            else np.empty(0)
        )

    def names_of(facilities: Indices) -> list[str]:
        assert data.existing is not None
        rows = existing.rows[facilities - len(data.sites.ids)]
        return names_in_a_sentence(data.existing.sites, rows)

    market = market_figures(problem, plan, score, run.threads)
    least = min_loads(data, category, existing) * (not goal.has_rivals)
    loads = load_figures(problem, outcome.plan, score, least, names_of, run.threads)
    warnings += loads.warnings
    change = market.change or change_from_today(problem, outcome.plan, score, control)
    warnings += market.warnings
    if "served_before" in today:
        closed = closed[np.argsort(-today["served_before"][closed], kind="stable")]
    by_value = np.lexsort(
        (plan.sites, -(score.site_served if goal.seeks_least else score.site_value))
    )
    is_new = plan.sites[by_value] < len(data.sites.ids)
    site, customer, amount, _ = plan.assignment
    count: NDArray[Any] = problem.served(plan.assignment) if problem else amount
    if problem is not None and problem.customer_rows is not None:
        customer = problem.customer_rows[customer]
    rows = np.lexsort((plan.assignment.customer, site, customer))
    new, standing = plan.sites[by_value[is_new]], plan.sites[by_value[~is_new]]
    scene = Scene(
        data=data,
        model=model,
        category=category,
        search=_search(method, run),
        sites=new,
        standing=standing,
        closed=closed,
        bonus=(problem or data.sites).bonus[new] / headcount.divisor,
        site=site[rows],
        customer=customer[rows],
        count=headcount.people(count[rows]),
        utility=score.rows.utility[rows],
        stops=score.rows.stops and score.rows.stops.take(rows),
        existing=existing,
        unserved=unserved,
        buildable=problem.buildable if problem else None,
        visitors=bays.visitors(count[rows]),
        period=bays.period,
        today=change.today,
    )
    open_sites = _open_sites(scene, problem, plan.sites, score, bays.by_site | change.by_site, cost)
    open_sites = {**open_sites, "min_load": least[plan.sites]} if least.any() else open_sites
    tables: dict[str, dict[str, NDArray[Any]]] = {
        "sites": {name: column[by_value[is_new]] for name, column in open_sites.items()},
        "assignments": _assignments(scene, goal),
        "existing": {name: column[by_value[~is_new]] for name, column in open_sites.items()},
        "closed": _closed_sites(scene, open_sites),
        "unserved": {
            "customer": data.customers.ids[unserved.customer],
            "count": unserved.count,
            "reason": unserved.reason,
        },
        "turned_away": bays.by_hour,
    }
    tables["closed"] |= {"min_load": least[closed]} if least.any() else {}
    for name, column in today.items():
        tables["existing"][name] = headcount.people(column[standing])
        tables["closed"][name] = headcount.people(column[closed])
    tables["assignments"] |= {name: column[rows] for name, column in change.by_row.items()}
    totals = {name: headcount.people(int(column.sum())) for name, column in today.items()}
    status = status_of(outcome, gap)
    tables["groups"], groups = group_tables(data, query, problem, outcome.plan, score, run.threads)
    tables["sites"] |= own_columns(data.sites, new)
    if data.existing and len(existing.rows):
        for name, sites in (("existing", standing), ("closed", closed)):
            facilities = existing.rows[sites - len(data.sites.ids)]
            tables[name] |= own_columns(data.existing.sites, facilities)
    for name, customers in (("assignments", scene.customer), ("unserved", unserved.customer)):
        tables[name] |= own_columns(data.customers, customers, CUSTOMER_COLUMNS)
    market.add_to(tables, {"sites": new, "existing": standing, "closed": closed})
    travel = tables["assignments"].get("travel", np.empty(0))
    everyone = data.customers.counts.sum().item() * (query.share or 1)
    result = Result(
        instance=data.name,
        description=data.description,
        synthetic=data.synthetic,
        method=method.name,
        category=category.name if category else None,
        k=asked_k(data, query),
        exactly_k=query.k is not None,
        query=query,
        switches=method.switched(run.options.switches).given(),
        model=plain_settings(data.settings) if isinstance(data.content, City) else None,
        seed=run.options.seed,
        version=__version__,
        seconds=control.seconds,
        status=status,
        reason=reason,
        cut_short=None if status in ("optimal", "infeasible") else control.cut_short,
        unit=goal.unit,
        measure=goal.measure,
        days=headcount.days,
        objective=stated(objective),
        before=stated(problem.before if problem else None),
        before_bound=stated(problem.today.bound if problem and problem.today else None),
        gain=gain,
        popularity=stated(popularity),
        bound=stated(bound),
        gap=gap,
        claimed=stated(outcome.claimed),
        cost=None if objective is None or cost is None else math.fsum(cost),
        served=headcount.people(score.site_served.sum().item()),
        served_before=totals.get("served_before"),
        customers=headcount.people(int(problem.counts.sum())) if problem else everyone,
        has_bays=bays.exist,
        first_come=bays.first_come,
        first_come_before=totals.get("first_come_before"),
        first_choice_full=bays.first_choice_full,
        first_come_customers=bays.first_come_customers,
        drawn=bays.are_drawn,
        added_bays=bays.added,
        mean_travel=float(np.average(travel, weights=scene.count))
        if scene.count.any() and len(travel)
        else None,
        worst_travel=float(travel.max()) if len(travel) else None,
        split=loads.split,
        past_nearest=loads.past_nearest,
        worse_off=change.worse_off,
        no_longer_served=change.no_longer_served,
        extra_travel=change.extra_travel,
        market_share=None,
        market_share_before=None,
        cannibalised=None,
        warnings=tuple(dict.fromkeys(warnings)),
        _goal=goal,
        _is_heuristic=not method.proves,
        _tables=tables,
        _shared_groups=groups,
        _least_people=least_people(data),
        _homes=homes_among(data, data.sites.ids[new]).difference(query.require),
        _crs=crs_of(data),
        _scene=scene,
    )
    return replace(result, **market.facts) if market.facts else result


def _served_today(problem: Problem, sites: Indices, bays: BayFigures) -> dict[str, Counts]:
    """The columns that `existing` gains, where they are known. They are by the problem's sites."""
    columns = {}
    if problem.existing_count and problem.today and problem.today.plan:
        site, _, amount, _ = problem.today.plan.assignment
        served = np.bincount(site, amount, len(problem.site_ids))
        columns["served_before"] = served.astype(np.int64)
    if bays.site_served_before is not None:
        columns["first_come_before"] = np.zeros(len(problem.site_ids), np.int64)
        columns["first_come_before"][sites] = bays.site_served_before
    return columns


def _gain(problem: Problem, score: Score) -> float | None:
    if problem.before is None or problem.before == -math.inf or problem.goal.counts_sites:
        return None
    gain = score.objective - problem.before
    if abs(gain) <= ROUNDING * score.magnitude:
        return 0.0
    return -problem.stated(gain) if problem.goal.seeks_least else problem.stated(gain)


def _no_plan(model: DemandModel) -> tuple[Plan, Score]:
    indices, counts, floats = np.empty(0, np.int32), np.empty(0, np.int64), np.empty(0)
    figures = dict.fromkeys(model.figures, floats)
    plan = Plan(indices, Assignment(indices, indices, counts, floats))
    rows = ScoredRows(floats, floats, None, floats > 0, floats > 0, floats > 0)
    return plan, Score(0.0, rows, floats, counts, figures)


def _search(method: Method, run: Run) -> dict[str, float | str]:
    """The options that the method heeds."""
    search: dict[str, float | str] = {}
    if method.is_timed:
        search["time_limit"] = run.time_limit
    if method.proves:
        search["gap"] = run.options.gap
    if method.uses_solver:
        search["solver"] = run.options.solver
    return search


def _open_sites(
    scene: Scene,
    problem: Problem | None,
    sites: Indices,
    score: Score,
    bays: Table,
    cost: Floats | None,
) -> Table:
    """The new sites and the existing ones, in the plan's order.

    Under a goal in travel, a site's `value` is the people whom it covers, or their total travel.
    """
    own, existing = scene.data.sites, scene.existing
    goal, headcount = (problem.goal, problem.headcount) if problem else (Paper(), Headcount())
    value = score.site_value / headcount.divisor
    capacity = (problem or own).capacity[sites]
    if cost is None and own.cost is not None:  # with no budget, it is as the user gave it
        cost = np.append(own.cost, np.full(len(existing.ids), np.nan))[sites]
    return {
        "id": np.append(own.ids, existing.ids)[sites],
        "value": 0.0 - value if goal.counts_travel else value,
        **{name: figure / headcount.divisor for name, figure in score.site_figures.items()},
        "served": headcount.people(score.site_served),
        "capacity": np.where(capacity < UNLIMITED, capacity // headcount.divisor, UNLIMITED),
        **bays,
        **({} if cost is None else {"cost": cost}),
        **{
            name: np.append(it, existing.position[name])[sites] for name, it in own.position.items()
        },
    }


def _closed_sites(scene: Scene, open_sites: Table) -> dict[str, NDArray[Any]]:
    """With the columns of `open_sites`."""
    existing, rows = scene.existing, scene.closed - len(scene.data.sites.ids)
    known = {"id": existing.ids, "capacity": existing.capacity, **existing.position}
    table = {name: np.zeros(len(rows), column.dtype) for name, column in open_sites.items()}
    table |= {name: np.full(len(rows), np.nan) for name in ("loss", "cost") if name in table}
    return table | {name: column[rows] for name, column in known.items()}


def _assignments(scene: Scene, goal: Goal) -> dict[str, NDArray[Any]]:
    """With bays a row is a visit on one day, so its count is whole and not per day."""
    data, existing, visitors = scene.data, scene.existing, scene.visitors
    table: dict[str, NDArray[Any]] = {
        "customer": data.customers.ids[scene.customer],
        "site": np.append(data.sites.ids, existing.ids)[scene.site],
        "count": scene.count if visitors is None else visitors,
        "utility": scene.utility,
    }
    if goal.is_by_travel:
        table["travel"] = np.empty(0) if scene.stops is None else scene.stops.travel
    if visitors is not None:
        stops = scene.stops or Stops.empty(0)
        table |= {"arrival": stops.arrival % scene.period, "stay": stops.stay}
    return table
