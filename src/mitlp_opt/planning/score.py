"""`score`: a choice of the user's own, held against the bound."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Unpack

import numpy as np

from mitlp_opt.core.arrays import where
from mitlp_opt.core.control import Control, Stopped
from mitlp_opt.core.errors import InputError
from mitlp_opt.core.findings import Finding
from mitlp_opt.core.names import counted
from mitlp_opt.demand.build import build_problem, find_among, find_sites
from mitlp_opt.demand.existing import of_candidates
from mitlp_opt.demand.named_sites import site_ids
from mitlp_opt.instance.data import InstanceData
from mitlp_opt.instance.query import Query
from mitlp_opt.methods.allocator import allocator_of, with_before
from mitlp_opt.methods.custom import check_choice
from mitlp_opt.methods.registry import Method, Solve, method_named
from mitlp_opt.methods.running import run_method
from mitlp_opt.planning.keywords import OwnSizeKeywords, run_from, with_keywords
from mitlp_opt.planning.load import Source, data_of, query_of
from mitlp_opt.problem.problem import (
    OPTIMAL_GAP,
    Options,
    Outcome,
    Problem,
)
from mitlp_opt.problem.run import Run
from mitlp_opt.problem.scorer import score_plan
from mitlp_opt.results.making import STOPPED_EARLY, FalseBound, make_result
from mitlp_opt.results.result import Result


@with_keywords()
def score(
    instance: Source,
    sites: Sequence[str] = (),
    *,
    closed: Sequence[str] = (),
    **keywords: Unpack[OwnSizeKeywords],
) -> Result:
    """Assign customers optimally to given sites, and hold that against any choice of as many.

    `time_limit` and `gap` apply to the search for the bound. With bays, whole customers or served
    peers, the assignment is itself a search. It gets half that time, and a warning says if it is
    not proved.

    Args:
        sites: The ids or names of the candidates to open.
        closed: The ids of the facilities that close. With `move`, a site that opens stands in for
            one of them, as far as that allows.

    Returns:
        The plan of these sites. Its `bound` holds for every choice of as many.

    Raises:
        InputError: The input is invalid, or the sites are unknown or break a constraint.
    """
    run = run_from(keywords)
    data = data_of(instance, run)
    names, shut = _checked_names(sites, "sites"), _checked_names(closed, "closed")
    names = site_ids([data.sites], names, "sites")
    shut = site_ids([data.existing.sites], shut, "closed") if data.existing else shut
    chosen = np.sort(find_sites(data.sites.ids, names, "sites"))
    query = query_of(data, keywords)
    shut += tuple(sorted(set(query.exclude) - {*of_candidates(data, query.exclude), *shut}))
    if not names and not shut and not (data.existing and query.existing):
        raise InputError("sites: give at least one site id")
    moved = min(query.move or 0, len(names), len(shut))
    close = len(shut) - moved if query.close is None else query.close
    if not 0 <= (moved := len(shut) - close) <= min(query.move or 0, len(names)):
        raise InputError(
            f"closed: it lists {counted(len(shut), 'facility')}, but close is {close:,}"
            + f" and at most {min(query.move or 0, len(names)):,} can move" * bool(query.move)
        )
    if query.k is not None or not query.kind.finds_k:
        query = query_of(data, keywords, k=len(names) - moved)
    query = replace(query, close=close) if shut else query
    method = replace(method_named("exact"), name="score")

    def choose(problem: Problem, options: Options, control: Control) -> Outcome:
        facilities = where(problem.existing)
        stay = np.delete(facilities, find_among(problem.site_ids[facilities], shut, "closed"))
        opened = np.append(chosen, stay)
        check_choice(problem, opened, "sites")
        return allocator_of(problem).allocate(problem, opened, run.time_limit / 2, options, control)

    return solve_against_bound(data, query, method, run, choose)


def solve_against_bound(
    data: InstanceData, query: Query, method: Method, run: Run, choose: Solve
) -> Result:
    """The plan of `choose`, with a bound from `exact`, which alone has the time limit."""
    exact = method_named("exact")
    method.refuse_unsupported(query)
    exact.refuse_unsupported(query)
    method = replace(method, proves=True, is_timed=True)
    with run.control() as control:
        try:
            problem = with_before(build_problem(data, query, control), control)
            outcome = choose(problem, run.options, control)
        except (Stopped, KeyboardInterrupt):
            control.note_cut_short()
            return make_result(data, query, None, Outcome(), method, run, control)
        if outcome.plan is not None:
            control.time_limit = control.seconds + run.time_limit
            best = run_method(exact, problem, run.options, control)
            if best.infeasible:
                raise FalseBound(f"a plan exists, yet {best.infeasible}")
            warnings = outcome.warnings + _doubts(problem, best, run.threads)
            outcome = replace(outcome, bound=best.bound, warnings=warnings)
        result = make_result(data, query, problem, outcome, method, run, control)
    return replace(result, warnings=tuple(w for w in result.warnings if w != STOPPED_EARLY))


def _checked_names(sites: Sequence[str], what: str) -> tuple[str, ...]:
    if isinstance(sites, str) or not hasattr(sites, "__iter__"):
        raise InputError(f"{what} must be a list of site ids, not {sites!r}")
    names = tuple(str(site).strip() for site in sites)
    if len(set(names)) < len(names):
        repeated = next(name for name in names if names.count(name) > 1)
        raise InputError(f"{what}: {repeated!r} is given more than once")
    return names


def _doubts(problem: Problem, best: Outcome, threads: int | None) -> tuple[Finding, ...]:
    if best.bound is None:
        return (
            Finding(
                "no_bound",
                "The search ended before it had a bound, so there is no gap.",
                "The search ended before it could tell how close this plan is to the best.",
            ),
        )
    if best.plan is not None:
        objective = score_plan(problem, best.plan, threads).objective
        if problem.gap(objective, best.bound) <= OPTIMAL_GAP:
            return ()
    return (
        Finding(
            "bound_not_tight",
            "The bound is not proved tight, so the true gap may be smaller.",
            "The plan may be closer to the best possible than was proved.",
        ),
    )
