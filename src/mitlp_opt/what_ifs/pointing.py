"""The sites and the plan that a caller points at."""

from collections.abc import Iterable, Sequence

import numpy as np

from mitlp_opt.api.result import Result
from mitlp_opt.arrays import Floats, Indices
from mitlp_opt.errors import InputError
from mitlp_opt.instance.data import Sites
from mitlp_opt.instance.query import merge_query
from mitlp_opt.instance.settings import Query
from mitlp_opt.model.build import find_sites
from mitlp_opt.model.problem import Problem
from mitlp_opt.model.rule_causes import broken_rule

_FARTHEST = 20_000.0  # metres; beyond it, a position is more likely a slip than a question


def named_sites(sites: Sites, names: object, what: str) -> Indices:
    try:
        ids = merge_query(Query(), require=names).require
    except InputError:
        raise InputError(f"{what} must list site ids, not {names!r}") from None
    return find_sites(sites.ids, ids, what)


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
    found = {}
    for point in points:
        site, metres = _nearest(sites, point)
        if not metres <= _FARTHEST:
            is_swapped = _nearest(sites, point[::-1].copy())[1] <= _FARTHEST
            raise InputError(
                f"at: no candidate is within {_FARTHEST / 1000:g} km of {point[0]:.10g}, "
                f"{point[1]:.10g}. Give {axes}{', in that order' if is_swapped else ''}."
            )
        found[site] = metres
    return found


def plan_sites(sites: Sites, plan: Result | Sequence[str]) -> Indices:
    if not isinstance(plan, Result):
        return named_sites(sites, plan, "plan")
    if not plan.has_plan:
        raise InputError(f"plan: the result has no plan ({plan.reason})")
    return named_sites(sites, [row["id"] for row in plan.rows("sites")], "plan")


def query_of(result: Result) -> Query:
    k, max_k = (result.k, None) if result.exactly_k else (None, result.k)
    rules = result.require, result.exclude, result.budget, result.min_spacing
    return Query(result.category, k, max_k, result.serve_all, *rules)


def check_plan(problem: Problem, sites: Indices) -> None:
    is_open, ids = np.zeros_like(problem.required), problem.site_ids
    is_open[sites] = True
    if len(sites) > problem.k or problem.still_needed(len(sites)) > 0:
        limit = "k is" if problem.exactly_k else "the most that may open is"
        raise InputError(f"plan: it has {len(sites):,} sites, but {limit} {problem.k:,}")
    if (missing := ids[problem.required & ~is_open]).size:
        raise InputError(f"plan: {missing[0]!r} is required, but is not in it")
    if (barred := ids[is_open & ~problem.allowed]).size:
        raise InputError(f"plan: {barred[0]!r} is excluded")
    if broken := broken_rule(problem, sites, "sites"):
        raise InputError(f"plan: {broken}")


def _nearest(sites: Sites, point: Floats) -> tuple[int, float]:
    assert sites.xy is not None
    plane, xy = sites.plane, point[None]
    distance = np.hypot(*(sites.xy - (plane.metres(xy, plane.given_crs) if plane else xy)).T)
    return int(distance.argmin()), float(distance.min())
