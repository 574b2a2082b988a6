"""Quick proofs that `serve_all` cannot hold. Subtler cases are left to the solvers."""

import numpy as np

from mitlp_opt.arrays import where
from mitlp_opt.model.problem import Problem
from mitlp_opt.model.store import stream_columns
from mitlp_opt.runtime.control import Control, spans


def why_infeasible(problem: Problem, control: Control) -> str | None:
    if not problem.serve_all:
        return None
    return _out_of_reach(problem, control) or _shortfall(problem)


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
