"""The paper's baseline: k-medoids with capacities, in which the medoids are candidate sites."""

from collections.abc import Iterator

import numpy as np

from mitlp_opt.core.arrays import Indices
from mitlp_opt.core.control import Control, Stopped
from mitlp_opt.core.findings import Finding
from mitlp_opt.methods.assignment.greedy import assign_greedily
from mitlp_opt.methods.forest.build import make_leaves
from mitlp_opt.methods.forest.candidates import CandidateSearch, best_alone
from mitlp_opt.methods.forest.ranking import GroupRanking, group_score
from mitlp_opt.methods.heuristic import stopped_early, stranding
from mitlp_opt.problem.problem import Options, Outcome, Plan, Problem

_NAME = "kmedoids"
_UNSETTLED = Finding(
    "medoids_unsettled",
    "`kmedoids` was stopped before its medoids had settled.",
    "The search was stopped before its end.",
)


def solve_kmedoids(problem: Problem, options: Options, control: Control) -> Outcome:
    """The best plan seen on the way; among equals, the first."""
    ranking = GroupRanking(problem, options.switches.rank_by)
    best: Plan | None = None
    best_rank = (-np.inf, -np.inf)
    warnings: tuple[Finding, ...] = ()
    try:
        for plan in _plans(ranking, control):
            served, value, _ = ranking.totals(*plan)
            score = ranking.rounded(np.array([value.sum() + ranking.shift * served.sum()]))[0]
            rank = (served.sum() if problem.serve_all else 0, score)
            if rank > best_rank:
                best, best_rank = plan, rank
                if not stranding(problem, plan.assignment, _NAME):
                    control.objective = float(value.sum())
    except (Stopped, KeyboardInterrupt):
        warnings = (_UNSETTLED,)
    if best is None:
        return stopped_early(_NAME)
    if warning := stranding(problem, best.assignment, _NAME):
        return Outcome(warnings=(*warnings, warning))
    return Outcome(best, warnings=warnings)


def _plans(ranking: GroupRanking, control: Control) -> Iterator[Plan]:
    """The plan of each set of medoids, until a set comes up again."""
    medoids = _first_medoids(ranking, control)
    search = CandidateSearch(ranking, control)
    seen: set[bytes] = set()
    while medoids.tobytes() not in seen:
        seen.add(medoids.tobytes())
        plan = Plan(medoids, assign_greedily(ranking.problem, medoids, control))
        yield plan
        medoids = _moved(plan, ranking, search, control, f"moving medoids, round {len(seen)}")


def _first_medoids(ranking: GroupRanking, control: Control) -> Indices:
    k = ranking.problem.k
    leaves, held = make_leaves(ranking.problem, control, exact=False)
    medoids = leaves[np.argsort(-ranking.totals(leaves, held)[2], kind="stable")[:k]]
    if len(medoids) < k:
        medoids = np.append(medoids, best_alone(ranking, medoids, k - len(medoids), control))
    return np.sort(medoids)


def _moved(
    plan: Plan, ranking: GroupRanking, search: CandidateSearch, control: Control, stage: str
) -> Indices:
    """The medoids after each in turn has gone to the unused site that suits its cluster best."""
    problem = ranking.problem
    medoids, (site, customer, amount, _) = plan.sites.copy(), plan.assignment
    scores = ranking.totals(*plan)[2]
    cluster = np.searchsorted(medoids, site).astype(np.int32)
    unused = problem.allowed.copy()
    unused[medoids] = False
    for i, bound in enumerate(search.bounds(cluster, customer, amount, len(medoids))):
        control.check()
        control.report(stage, i / len(medoids))
        rows = cluster == i
        amounts = np.zeros(len(problem.counts), np.int64)
        amounts[customer[rows]] = amount[rows]
        if problem.peers is not None:  # alone with its cluster, a site may keep only part of it
            scores[i] = group_score(ranking, int(medoids[i]), customer[rows], exact=False)
        for better in search.best(amounts, bound, unused, 1, above=scores[i]):
            unused[medoids[i]], unused[better] = True, False
            medoids[i] = better
    return np.sort(medoids)
