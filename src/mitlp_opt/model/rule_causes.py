"""Why a choice of sites breaks `budget` or `min_spacing`, and quick proofs that all do."""

import math

import numpy as np

from mitlp_opt.arrays import Indices, where
from mitlp_opt.io.names import counted
from mitlp_opt.model.problem import Problem
from mitlp_opt.model.rules import Rules


def amount(number: float) -> str:
    return f"{number:,.12g}"


def broken_rule(problem: Problem, sites: Indices, kind: str) -> str | None:
    """What `sites` break by themselves. `kind` is what a message calls them."""
    if (rules := problem.rules) is None:
        return None
    if rules.count_clashes(sites):
        nearest = rules.in_the_way(sites, sites, most=2)
        pair = np.sort(sites[nearest[np.argmax(nearest[:, 1] >= 0)]])
        first, second = problem.site_ids[pair]
        apart = math.floor(10 * math.dist(*rules.xy[pair])) / 10  # down, so that it reads as less
        return (
            f"min_spacing cannot hold: the {kind} {first!r} and {second!r} are {amount(apart)} m "
            f"apart, and it is {amount(rules.min_spacing)} m"
        )
    if rules.spare(sites) < 0:
        return (
            f"budget cannot hold: the {kind} cost {amount(rules.cost[sites].sum())}, "
            f"and it is {amount(rules.budget)}"
        )
    return None


def why_rules_cannot_hold(problem: Problem) -> str | None:
    """Subtler cases are left to the solvers."""
    if (rules := problem.rules) is None:
        return None
    required = where(problem.required)
    if reason := broken_rule(problem, required, "required sites"):
        return reason
    needed = problem.still_needed(len(required))
    if needed <= 0:
        return None
    others = where(problem.allowed & ~problem.required)
    clear = others[rules.in_the_way(required, others)[:, 0] < 0]
    beside = " with the required ones" if len(required) else ""
    if (room := _most_spaced(rules, clear)) < needed:
        return (
            f"min_spacing cannot hold: k is {problem.k:,}, and there is room for at most "
            f"{counted(room + len(required), 'site')} {amount(rules.min_spacing)} m apart{beside}"
        )
    cheapest = np.append(required, clear[np.argsort(rules.cost[clear])[:needed]])
    if rules.spare(cheapest) < 0:
        return (
            f"budget cannot hold: the cheapest choice of {counted(problem.k, 'site')}{beside} "
            f"costs at least {amount(rules.cost[cheapest].sum())}, and it is "
            f"{amount(rules.budget)}. With max_k, fewer may open"
        )
    return None


def _most_spaced(rules: Rules, sites: Indices) -> int:
    """An upper bound: a square whose diagonal is under the spacing holds one site at most."""
    if not rules.min_spacing or not len(sites):
        return len(sites)
    xy, side = rules.xy[sites], rules.too_close * 0.7071
    if np.ptp(xy, axis=0).max() > 1e9 * side:  # too fine a grid to number
        return len(sites)
    column, row = np.floor((xy - xy.min(axis=0)) / side).astype(np.int64).T
    return len(np.unique(column * 2**31 + row))
