"""From what a method found to what the caller is told. Every figure comes from the scorer."""

import math

import numpy as np

from mitlp_opt.core.arrays import Counts, Floats
from mitlp_opt.core.control import Control
from mitlp_opt.demand.build import asked_k, category_of, model_of, unused_costs
from mitlp_opt.demand.model import DemandModel
from mitlp_opt.instance.data import InstanceData
from mitlp_opt.instance.query import Query
from mitlp_opt.methods.registry import Method
from mitlp_opt.problem.problem import (
    OPTIMAL_GAP,
    ROUNDING,
    Assignment,
    Outcome,
    Plan,
    Problem,
    relative_gap,
)
from mitlp_opt.problem.run import Run
from mitlp_opt.problem.scorer import Score, ScoredRows, score_plan
from mitlp_opt.results.formats import crs_of
from mitlp_opt.results.result import Result, Status, Table
from mitlp_opt.results.scene import Scene
from mitlp_opt.version import __version__

STOPPED_EARLY = "Stopped on request: this is the best plan found so far."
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


def why_no_plan(outcome: Outcome, control: Control) -> str:
    if outcome.infeasible:
        return outcome.infeasible
    if control.stop.is_set():
        return "stopped before any plan was found"
    if control.remaining <= 0:
        return "the time limit came before any plan was found"
    return outcome.warnings[-1] if outcome.warnings else "the method ended without a plan"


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
    warnings = [*data.warnings, *unused_costs(data, query), *outcome.warnings]
    bound = outcome.bound if outcome.bound is not None and math.isfinite(outcome.bound) else None
    objective = popularity = gap = reason = None
    model = model_of(data, query)
    plan, score = _no_plan(model)
    if problem is None or outcome.plan is None:
        reason = why_no_plan(outcome, control)
        warnings.append(reason)
    else:
        plan, score = outcome.plan, score_plan(problem, outcome.plan, run.threads)
        objective, popularity = score.objective, score.total("popularity")
        bound = checked_bound(outcome.bound, score)
        gap = None if bound is None else relative_gap(objective, bound)
        if run.stop.is_set() and status_of(outcome, gap) != "optimal":
            warnings.append(STOPPED_EARLY)
    category = category_of(data, query)
    cost = None if query.budget is None else data.sites.cost
    by_value = np.lexsort((plan.sites, -score.site_value))
    rows = np.lexsort((plan.assignment.site, plan.assignment.customer))
    site, customer, count, _ = plan.assignment
    scene = Scene(
        data=data,
        model=model,
        category=category,
        search=_search(method, run),
        sites=plan.sites[by_value],
        bonus=(problem or data.sites).bonus[plan.sites[by_value]],
        site=site[rows],
        customer=customer[rows],
        count=count[rows],
        utility=score.rows.utility[rows],
        stops=score.rows.stops and score.rows.stops.take(rows),
    )
    tables = {
        "sites": _sites(scene, problem, by_value, score, cost),
        "assignments": _assignments(scene),
    }
    return Result(
        instance=data.name,
        description=data.description,
        synthetic=data.synthetic,
        method=method.name,
        category=category.name if category else None,
        k=asked_k(data, query),
        exactly_k=query.k is not None,
        query=query,
        switches=method.switched(run.options.switches).given(),
        seed=run.options.seed,
        version=__version__,
        seconds=control.seconds,
        status=status_of(outcome, gap),
        reason=reason,
        objective=objective,
        popularity=popularity,
        bound=bound,
        gap=gap,
        claimed=None if outcome.claimed is None else float(outcome.claimed),
        cost=None if objective is None or cost is None else math.fsum(cost[plan.sites]),
        served=int(score.site_served.sum()),
        customers=int(data.customers.counts.sum()),
        warnings=tuple(dict.fromkeys(warnings)),
        _is_heuristic=not method.proves,
        _tables=tables,
        _crs=crs_of(data),
        _scene=scene,
    )


def _no_plan(model: DemandModel) -> tuple[Plan, Score]:
    indices, counts, floats = np.empty(0, np.int32), np.empty(0, np.int64), np.empty(0)
    figures = dict.fromkeys(model.figures, floats)
    plan = Plan(indices, Assignment(indices, indices, counts, floats))
    return plan, Score(0.0, ScoredRows(floats, floats, None), floats, counts, figures)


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


def _sites(
    scene: Scene, problem: Problem | None, order: Counts, score: Score, cost: Floats | None
) -> Table:
    data, sites = scene.data, scene.sites
    return {
        "id": data.sites.ids[sites],
        "value": score.site_value[order],
        **{name: figure[order] for name, figure in score.site_figures.items()},
        "served": score.site_served[order],
        "capacity": (problem or data.sites).capacity[sites],
        **({} if cost is None else {"cost": cost[sites]}),
        **{name: column[sites] for name, column in data.sites.position.items()},
    }


def _assignments(scene: Scene) -> Table:
    return {
        "customer": scene.data.customers.ids[scene.customer],
        "site": scene.data.sites.ids[scene.site],
        "count": scene.count,
        "utility": scene.utility,
    }
