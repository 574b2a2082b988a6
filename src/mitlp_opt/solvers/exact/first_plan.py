"""The plan that a search starts from: the best of a few greedy ones."""

from dataclasses import replace

import numpy as np

from mitlp_opt.arrays import Floats, Mask, where
from mitlp_opt.model.problem import Problem
from mitlp_opt.model.rules import Rules
from mitlp_opt.runtime.control import Control
from mitlp_opt.solvers.exact.greedy_start import greedy_sites
from mitlp_opt.solvers.exact.plans import Layout, Plans
from mitlp_opt.solvers.exact.pricing import Pricer, greatest

# Sites share customers, so their worths alone overstate what money can buy.
_RATE_SHARES = (1.0, 0.5, 0.2, 0.0)


def first_layout(
    problem: Problem, pricer: Pricer, plans: Plans, control: Control
) -> tuple[Layout, float]:
    """It may break a constraint. Beside it is the worth that it asked of each unit of cost."""

    def greedy(among: Problem, rate: float) -> tuple[Layout, float]:
        start = greedy_sites(among, pricer, plans.unserved_value, control, rate)
        return plans.evaluate(*start), rate

    if (rules := problem.rules) is None:
        return greedy(problem, 0.0)
    sites = where(problem.allowed & ~problem.required)
    alone = pricer.known_worths(sites, np.zeros(len(problem.counts)), problem.counts)
    rate = _rate_that_fits(problem, rules, alone, rules.cost[sites])
    tried = [greedy(problem, each) for each in dict.fromkeys(rate * it for it in _RATE_SHARES)]
    if plans.best is None and rules.min_spacing:
        tried.append(greedy(replace(problem, allowed=_packed(problem, rules, control)), rate))
    return max(tried, key=lambda each: (plans.feasible(each[0]), each[0].value))


def _rate_that_fits(problem: Problem, rules: Rules, worth: Floats, cost: Floats) -> float:
    """The least rate at which the best sites, by worth less rate times cost, are affordable."""
    required = where(problem.required)

    def fits(rate: float) -> bool:
        net = worth - rate * cost
        chosen = greatest(net, problem.k - len(required))
        chosen = chosen[(net[chosen] > 0) | problem.exactly_k]
        return bool(cost[chosen].sum() <= rules.spare(required))

    if not cost.any() or fits(0.0):
        return 0.0
    low, high = 0.0, float(np.abs(worth).max() + 1e-9) / cost[cost > 0].min()
    for _ in range(50):
        middle = (low + high) / 2
        low, high = (low, middle) if fits(middle) else (middle, high)
    return high


def _packed(problem: Problem, rules: Rules, control: Control) -> Mask:
    """Sites that may all open, taken from west to east, which wastes less room than by worth."""
    from scipy.spatial import cKDTree

    sites = where(problem.allowed)
    xy = rules.xy[sites]
    tree, is_free = cKDTree(xy), np.ones(len(sites), np.bool_)
    packed = np.zeros_like(problem.allowed)
    for place in np.lexsort((xy[:, 1], xy[:, 0], ~problem.required[sites])).tolist():
        if is_free[place]:
            control.check()
            packed[sites[place]] = True
            is_free[tree.query_ball_point(xy[place], rules.too_close)] = False
    return packed
