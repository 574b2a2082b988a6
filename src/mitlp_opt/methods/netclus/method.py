"""The methods `netclus` and `netclus-clustered`."""

import numpy as np

from mitlp_opt.core.arrays import Counts, Indices, Mask, where
from mitlp_opt.core.control import Control, Stopped
from mitlp_opt.demand.geometry import TripGeometry, TripSource
from mitlp_opt.methods.assignment.flow import assign_optimally
from mitlp_opt.methods.assignment.greedy import assign_greedily
from mitlp_opt.methods.heuristic import stopped_early, stranding
from mitlp_opt.methods.netclus.clusters import ClusterCoverage
from mitlp_opt.methods.netclus.coverage import DetourCoverage, ValueCoverage, cover_greedily
from mitlp_opt.problem.problem import Options, Outcome, Plan, Problem

THRESHOLD_A_REACH = 0.8


def solve_netclus(problem: Problem, options: Options, control: Control) -> Outcome:
    return _solve(problem, control, clustered=False)


def solve_netclus_clustered(problem: Problem, options: Options, control: Control) -> Outcome:
    return _solve(problem, control, clustered=True)


def cover_trips(
    geometry: TripGeometry,
    counts: Counts,
    allowed: Mask,
    k: int,
    threshold: float,
    control: Control,
    *,
    clustered: bool,
) -> Indices:
    """k of the allowed sites, in the order chosen. A trip weighs as its customer's count."""
    city = geometry.city
    weight = counts[city.trips.customer]
    candidates = where(allowed)
    candidates = candidates[np.argsort(city.site_node[candidates], kind="stable")]
    chosen = candidates[:0]
    if clustered:
        estimate = ClusterCoverage(city, candidates, threshold, control)
        chosen = cover_greedily(estimate, weight, estimate.representatives, k, control)
        if len(chosen) == k:
            return chosen
        candidates = candidates[~np.isin(candidates, chosen)]
    coverage = DetourCoverage(geometry, threshold)
    return np.append(chosen, cover_greedily(coverage, weight, candidates, k - len(chosen), control))


def _solve(problem: Problem, control: Control, *, clustered: bool) -> Outcome:
    name = "netclus-clustered" if clustered else "netclus"
    # With served peers the optimal assignment is refused at all but small sizes.
    assign = assign_optimally if problem.peers is None else assign_greedily
    try:
        sites = np.sort(_choose(problem, control, clustered))
        assignment = assign(problem, sites, control)
    except (Stopped, KeyboardInterrupt):
        return stopped_early(name)
    warning = stranding(problem, assignment, name)
    return Outcome(warnings=(warning,)) if warning else Outcome(Plan(sites, assignment))


def _choose(problem: Problem, control: Control, clustered: bool) -> Indices:
    source, counts, allowed, k = problem.source.origin, problem.counts, problem.allowed, problem.k
    if problem.goal.is_by_travel or not isinstance(source, TripSource):
        return cover_greedily(ValueCoverage(problem), counts, where(allowed), k, control)
    threshold = THRESHOLD_A_REACH * source.geometry.reach
    return cover_trips(source.geometry, counts, allowed, k, threshold, control, clustered=clustered)
