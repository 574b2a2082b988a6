"""Quick proofs that the constraints cannot hold. Subtler cases are left to the solvers."""

import numpy as np

from mitlp_opt.arrays import where
from mitlp_opt.io.names import counted
from mitlp_opt.model.problem import Problem
from mitlp_opt.model.rule_causes import amount, why_rules_cannot_hold
from mitlp_opt.model.store import stream_columns
from mitlp_opt.runtime.control import Control, spans


def why_infeasible(problem: Problem, control: Control) -> str | None:
    reason = why_rules_cannot_hold(problem)
    if reason or not problem.serve_all:
        return reason
    return _out_of_reach(problem, control) or _shortfall(problem)


def no_choice(problem: Problem) -> str:
    """The reason to give when a search has proved that there is no plan."""
    names, demands = _demands(problem)
    together = " together" if " and " in names else ""
    return f"{names} cannot hold{together}: no choice of {demands}"


def none_found(problem: Problem) -> str:
    """The warning of a heuristic that ends without a plan."""
    return f"the search could not tell whether any choice of {_demands(problem)[1]}; `exact` can"


def _demands(problem: Problem) -> tuple[str, str]:
    """The names of the constraints that can leave no plan, and what they ask."""
    demands = {}
    if problem.serve_all:
        demands["serve_all"] = "serves everyone"
    if problem.budget is not None:
        demands["budget"] = f"costs at most {amount(problem.budget)}"
    if problem.min_spacing is not None:
        demands["min_spacing"] = f"keeps them {amount(problem.min_spacing)} m apart"
    size = f"{'' if problem.exactly_k else 'at most '}{counted(problem.k, 'site')}"
    if problem.required.any():
        size += " with the required ones"
    return " and ".join(demands), f"{size} {' and '.join(demands.values())}"


def _shortfall(problem: Problem) -> str | None:
    people = int(problem.counts.sum())
    optional = np.sort(problem.capacity[problem.allowed & ~problem.required])[::-1]
    chosen = optional[: problem.k - int(problem.required.sum())]
    room = sum(chosen.tolist()) + sum(problem.capacity[problem.required].tolist())
    if room >= people:
        return None
    return (
        f"serve_all cannot hold: {people:,} customers need places, and the capacity with "
        f"k = {problem.k} is at most {room:,}, which is {people - room:,} short"
    )


def _out_of_reach(problem: Problem, control: Control) -> str | None:
    known, rest = problem.source.outline(control)
    usable = problem.allowed & (problem.capacity > 0)
    unreached = problem.counts > 0
    sites = where(usable)
    for span in spans(len(sites), 1024):
        control.check()
        unreached[known.take(sites[span]).customer] = False
        if not unreached.any():
            return None
    near = problem.source.sites_near(where(unreached))
    for _, columns in stream_columns(problem, near[(usable & (rest > -np.inf))[near]], control):
        unreached[columns.customer] = False
        if not unreached.any():
            return None
    names = problem.customer_ids[unreached]
    more = f" and {len(names) - 5:,} more" if len(names) > 5 else ""
    listed = ", ".join(map(repr, names[:5]))
    return f"serve_all cannot hold: no site can serve customer {listed}{more}"
