"""The methods `netclus` and `netclus-clustered`."""

import numpy as np

from mitlp_opt.core.arrays import Counts, Indices, Mask, where
from mitlp_opt.core.control import Control, Stopped
from mitlp_opt.methods.assignment.flow import assign_optimally
from mitlp_opt.methods.assignment.greedy import assign_greedily
from mitlp_opt.methods.heuristic import stopped_early, stranding
from mitlp_opt.methods.netclus.clusters import ClusterCoverage
from mitlp_opt.methods.netclus.coverage import DetourCoverage, ValueCoverage, cover_greedily
from mitlp_opt.problem.problem import Options, Outcome, Plan, Problem, Streets

THRESHOLD_A_REACH = 0.8


def solve_netclus(problem: Problem, options: Options, control: Control) -> Outcome:
    return _solve(problem, control, clustered=False)


def solve_netclus_clustered(problem: Problem, options: Options, control: Control) -> Outcome:
    return _solve(problem, control, clustered=True)


def cover_trips(
    streets: Streets,
    counts: Counts,
    allowed: Mask,
    k: int,
    threshold: float,
    control: Control,
    *,
    clustered: bool,
) -> Indices:
    """k of the allowed sites, in the order chosen. A trip weighs as its customer's count."""
    city = streets.city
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
    coverage = DetourCoverage(streets, threshold)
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
    streets, counts, allowed, k = problem.streets, problem.counts, problem.allowed, problem.k
    if streets is None:
        return cover_greedily(ValueCoverage(problem), counts, where(allowed), k, control)
    threshold = THRESHOLD_A_REACH * streets.reach
    return cover_trips(streets, counts, allowed, k, threshold, control, clustered=clustered)
