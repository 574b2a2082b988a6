"""What the objective would lose if each open site alone closed."""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial

import numpy as np

from mitlp_opt.core.arrays import Columns, Floats, Indices, Mask, where
from mitlp_opt.core.control import Control, Stopped
from mitlp_opt.methods.allocator import allocator_of, value_if_enough
from mitlp_opt.methods.assignment.pairs import TwoBest, two_best
from mitlp_opt.methods.assignment.transport import solve_transport
from mitlp_opt.problem.floors import Floors
from mitlp_opt.problem.problem import OPTIMAL_GAP, ROUNDING, Options, Plan, Problem
from mitlp_opt.problem.store import stream_columns

_MOST_PAIRS_HELD, _MOST_PAIRS_SEARCHED = 50_000_000, 200_000


def losses(problem: Problem, plan: Plan, objective: float, control: Control) -> Floats:
    """For each of the plan's sites, as methods count, whatever the rules on the open sites.

    It is NaN where too few would be served, or where `control` ended before that site's turn.
    Where no site fills up it takes one pass over the columns, which nothing ends.
    """
    sites, loss = plan.sites, np.full(len(plan.sites), np.nan)
    is_due = np.ones(len(sites), np.bool_)
    value_without: Callable[[int], float] = partial(_assigned_anew, problem, sites, control)
    is_plain = "fold" in problem.allocation.reductions
    if is_plain or isinstance(problem.allocation, Floors):
        with Control(threads=control.threads) as untimed:
            best = two_best(problem, sites, untimed)
        loss, is_due = _by_second_best(problem, sites, best)
        is_transport = is_plain and problem.goal.is_a_sum and problem.day is None
        if is_transport and best.pairs <= _MOST_PAIRS_HELD:
            value_without = _transports(problem, sites, control)
    elif problem.allocation.is_search and not _is_proved(problem, sites, objective, control):
        return loss
    loss[is_due] = np.nan
    served = np.bincount(plan.assignment.site, plan.assignment.amount, len(problem.bonus))[sites]
    with suppress(Stopped, KeyboardInterrupt):
        # Those that serve fewest are the likeliest to be asked about.
        for slot in where(is_due)[np.argsort(served[is_due], kind="stable")].tolist():
            control.check()
            control.report("weighing each site")
            lost = objective - value_without(slot)
            control.check()  # a search that was cut short would overstate it
            # A site with a least load may cost others more than it gives.
            may_gain = "min_load" in problem.allocation.demands()
            loss[slot] = lost if may_gain else np.maximum(lost, _own_worth(problem, sites)[slot])
    loss[np.abs(loss) <= ROUNDING * abs(objective)] = 0.0
    return np.where(np.isfinite(loss), loss, np.nan)


def _own_worth(problem: Problem, sites: Indices) -> Floats:
    """What a site adds to the objective by being open, whomever it serves."""
    return problem.bonus[sites] - (problem.goal.counts_sites & ~problem.existing[sites])


def _by_second_best(problem: Problem, sites: Indices, best: TwoBest) -> tuple[Floats, Mask]:
    """The losses if everyone had room at their next site, and the sites for which some have not."""
    served = where((best.slot[0] >= 0) & (problem.counts > 0))
    (slot, other), (first, second) = best.slot[:, served], best.value[:, served]
    counts, size, is_left = problem.counts[served], len(sites), other < 0
    if problem.goal.is_worst_travel:
        after = np.full(size, worst := first.min(initial=0.0))
        np.minimum.at(after, slot, second)
        loss = worst - after
    else:
        drop = (first - np.where(is_left, 0.0, second)) * problem.goal.is_a_sum
        loss = np.bincount(slot, counts * drop, size) + _own_worth(problem, sites)
    is_short = counts.sum() - np.bincount(slot, counts * is_left, size) < problem.least_served
    if isinstance(floors := problem.allocation, Floors):
        spare = floors.served(served, counts) - floors.needed
        cells = slot[is_left].astype(np.int64) * len(spare) + floors.group[served[is_left]]
        cells, cell = np.unique(cells, return_inverse=True)
        site, group = np.divmod(cells, len(spare))
        is_short[site[np.bincount(cell, counts[is_left]) > spare[group]]] = True
    loss[is_short] = math.inf
    room = problem.daily_capacity[sites] - np.bincount(slot, counts, size)
    if (room < 0).any():
        return loss, ~is_short
    is_due = np.zeros(size, np.bool_)
    if (room < counts.sum()).any():
        moves, move = np.unique(slot.astype(np.int64) * (size + 1) + other + 1, return_inverse=True)
        source, target = np.divmod(moves, size + 1)
        is_due[source[np.bincount(move, counts) > np.append(math.inf, room)[target]]] = True
    return loss, is_due & ~is_short


def _assigned_anew(problem: Problem, sites: Indices, control: Control, slot: int) -> float:
    rest, problem = np.delete(sites, slot), replace(problem, today=None)
    if not len(rest):
        return -math.inf if problem.least_served else 0.0
    if problem.allocation.is_search:
        return _searched(problem, rest, control.remaining, control)
    return allocator_of(problem).value_of(problem, rest, control)


def _is_proved(problem: Problem, sites: Indices, objective: float, control: Control) -> bool:
    """Whether no assignment beats the plan's. Two unproved ones may differ by chance alone."""
    if len(sites) * len(problem.counts) > _MOST_PAIRS_SEARCHED or control.remaining <= 0:
        return False
    with suppress(Stopped, KeyboardInterrupt):
        best = _searched(problem, sites, control.remaining / len(sites), control)
        return math.isclose(best, objective, rel_tol=OPTIMAL_GAP)
    return False


def _searched(problem: Problem, sites: Indices, seconds: float, control: Control) -> float:
    """NaN unless the best assignment is proved in time."""
    only = problem.only_assigning(sites)
    found = allocator_of(only).allocate(only, sites, seconds, Options(), control)
    return math.nan if found.warnings else value_if_enough(only, found.plan)


def _transports(problem: Problem, sites: Indices, control: Control) -> Callable[[int], float]:
    """Each starts from the prices and the assignment of all the sites, and so takes few steps."""

    @cache
    def start() -> tuple[Columns, float, Floats, Indices]:
        columns = Columns.joined([it for _, it in stream_columns(problem, sites, control)])
        # Being unserved is then worse than any chain of moves that makes room.
        unserved = -(len(sites) + 2) * (np.ptp(np.append(columns.value, 0.0)) or 1.0)
        unserved *= problem.serve_all
        demand = problem.capacity[sites], problem.counts, unserved
        whole = solve_transport(columns, *demand, np.zeros(len(sites)), control)
        return columns, unserved, whole.site_price, whole.preferences.site

    def value_without(slot: int) -> float:
        columns, unserved, price, assigned = start()
        capacity = problem.capacity[sites] * (is_open := np.arange(len(sites)) != slot)
        if np.minimum(capacity, problem.least_served).sum() < problem.least_served:
            return -math.inf
        kept = np.where(assigned == slot, -1, assigned).astype(np.int32)
        demand = capacity, problem.counts, unserved
        found = solve_transport(columns, *demand, price * is_open, control, kept)
        if problem.serve_all and found.unserved:
            return -math.inf
        return found.earned + float(problem.bonus[sites[is_open]].sum())

    return value_without
