"""`score`."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Unpack

import numpy as np

from mitlp_opt.core.arrays import Indices
from mitlp_opt.core.control import Control, Stopped
from mitlp_opt.core.errors import InputError
from mitlp_opt.core.names import first_few
from mitlp_opt.demand.build import build_problem, find_sites
from mitlp_opt.instance.query import Query, query_from
from mitlp_opt.methods.assignment.flow import assign_by_flow, assign_optimally
from mitlp_opt.methods.registry import method_named, run_method
from mitlp_opt.planning.keywords import OwnSizeKeywords, run_from, with_keywords
from mitlp_opt.planning.load import Source, data_of
from mitlp_opt.problem.feasibility import broken_rule
from mitlp_opt.problem.problem import (
    OPTIMAL_GAP,
    Assignment,
    Options,
    Outcome,
    Plan,
    Problem,
    relative_gap,
)
from mitlp_opt.problem.scorer import score_plan
from mitlp_opt.results.making import STOPPED_EARLY, FalseBound, make_result
from mitlp_opt.results.result import Result


@with_keywords()
def score(instance: Source, sites: Sequence[str], **keywords: Unpack[OwnSizeKeywords]) -> Result:
    """Assign customers optimally to `sites`, and hold that against any choice of as many sites.

    `time_limit` and `gap` apply to the search for the bound. With served peers, an assignment
    that is too large to prove is searched for within half that time, and a warning says so.
    """
    run = run_from(keywords)
    data = data_of(instance, run)
    names = _checked_names(sites)
    chosen = np.sort(find_sites(data.sites.ids, names, "sites"))
    query = query_from(data.query, keywords, k=len(names))
    method = replace(method_named("exact"), name="score")
    method.refuse_unsupported(query)
    with run.control() as control:
        try:
            problem = build_problem(data, query, control)
        except (Stopped, KeyboardInterrupt):
            return make_result(data, query, None, Outcome(), method, run, control)
        _check_constraints(names, query)
        if broken := broken_rule(problem, chosen, "sites"):
            raise InputError(f"sites: {broken}")
        only_chosen = replace(problem, allowed=np.isin(np.arange(len(problem.allowed)), chosen))
        assign = partial(_assign, chosen, run.time_limit / 2)
        outcome = run_method(assign, only_chosen, run.options, control)
        if outcome.plan is not None:
            control.time_limit = control.seconds + run.time_limit
            best = run_method(method, problem, run.options, control)
            if best.infeasible:
                raise FalseBound(f"a plan exists, yet {best.infeasible}")
            warnings = outcome.warnings + _doubts(problem, best, run.threads)
            outcome = replace(outcome, bound=best.bound, warnings=warnings)
        result = make_result(data, query, problem, outcome, method, run, control)
    return replace(result, warnings=tuple(w for w in result.warnings if w != STOPPED_EARLY))


def _checked_names(sites: Sequence[str]) -> tuple[str, ...]:
    if isinstance(sites, str) or not hasattr(sites, "__iter__"):
        raise InputError(f"sites must be a list of site ids, not {sites!r}")
    names = tuple(str(site).strip() for site in sites)
    if not names:
        raise InputError("sites: give at least one site id")
    if len(set(names)) < len(names):
        repeated = next(name for name in names if names.count(name) > 1)
        raise InputError(f"sites: {repeated!r} is given more than once")
    return names


def _check_constraints(names: tuple[str, ...], query: Query) -> None:
    if missing := sorted(set(query.require) - set(names)):
        raise InputError(f"sites: {missing[0]!r} is required, but is not among them")
    if barred := sorted(set(query.exclude) & set(names)):
        raise InputError(f"sites: {barred[0]!r} is excluded")


def _assign(
    sites: Indices, seconds: float, problem: Problem, _: Options, control: Control
) -> Outcome:
    warnings: tuple[str, ...] = ()
    if problem.peers is None:
        assignment = assign_optimally(problem, sites, control)
    else:
        assignment, warnings = _assign_with_served_peers(problem, sites, seconds, control)
    served = np.bincount(assignment.customer, assignment.amount, len(problem.counts))
    if problem.serve_all and (left := problem.customer_ids[served < problem.counts]).size:
        names = first_few([repr(name) for name in left[:5]], len(left))
        return Outcome(infeasible=f"serve_all cannot hold: these sites have no room for {names}")
    return Outcome(Plan(sites, assignment), warnings=warnings)


def _assign_with_served_peers(
    problem: Problem, sites: Indices, seconds: float, control: Control
) -> tuple[Assignment, tuple[str, ...]]:
    from mitlp_opt.methods.served.groups import TooLarge
    from mitlp_opt.methods.served.method import TrueSearch
    from mitlp_opt.methods.served.partition import prove_assignment

    best_case = assign_by_flow(problem, sites, control)
    try:
        return prove_assignment(problem, sites, best_case, control), ()
    except TooLarge as refusal:
        limit = refusal.limit
    search = TrueSearch(problem, Plan(sites, best_case), control)
    control.time_limit = control.seconds + seconds
    with suppress(Stopped, KeyboardInterrupt):
        search.reassign()
    warning = (
        "Customers were assigned by local search, so these sites may be worth more: "
        f"a proof with served peers takes at most {limit}."
    )
    return search.plan.assignment, (warning,)


def _doubts(problem: Problem, best: Outcome, threads: int | None) -> tuple[str, ...]:
    if best.bound is None:
        return ("The search ended before it had a bound, so there is no gap.",)
    if best.plan is not None:
        objective = score_plan(problem, best.plan, threads).objective
        if relative_gap(objective, best.bound) <= OPTIMAL_GAP:
            return ()
    return ("The bound is not proved tight, so the true gap may be smaller.",)
