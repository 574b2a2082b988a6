"""The plan that a search starts from: the best of a few greedy ones."""

from dataclasses import replace

import numpy as np

from mitlp_opt.core.arrays import Columns, Counts, Floats, Indices, Mask, where
from mitlp_opt.core.control import Control, Stopped
from mitlp_opt.demand.values import ValueSource
from mitlp_opt.methods.assignment.by_day import Assign, assign_by_day
from mitlp_opt.methods.assignment.greedy import assign_greedily
from mitlp_opt.methods.exact.plans import Plans, Solution
from mitlp_opt.methods.exact.pricing import Pricer, greatest
from mitlp_opt.methods.rules_in_mip import any_choice
from mitlp_opt.methods.start import fitting_start, requiring
from mitlp_opt.problem.problem import Assignment, Plan, Problem
from mitlp_opt.problem.rules import Rules
from mitlp_opt.problem.scorer import score_rows
from mitlp_opt.problem.spacing import Spacing, point_tree
from mitlp_opt.problem.store import stream_columns

# Sites share customers, so their worths alone overstate what money can buy. Lower rates are tried.
_RATE_SHARES = (1.0, 0.5, 0.2, 0.0)
_SHORTLIST = 8192
_MOST_PAIRS_BY_REGRET = 50_000_000


def greedy_sites(
    problem: Problem, pricer: Pricer, unserved_value: float, control: Control, rate: float = 0.0
) -> tuple[Indices, Floats]:
    """The sites, and a first guess at their prices. It looks only at the pairs seen so far.

    A site's gain is less `rate` times its burden on the rows. The rules may leave the sites
    fewer than k, or a row below its low.
    """
    # A customer's price is what they earn now; `waiting` is how many of them that applies to.
    price, waiting = np.full(len(problem.counts), unserved_value), problem.counts.copy()
    chosen = where(problem.required).tolist()
    levels = [_open(problem, pricer, site, price, waiting) for site in chosen]
    sites = where(problem.allowed & ~problem.required & (len(chosen) < problem.k))
    rules = problem.rules
    charge = rate * rules.burden[sites] if rules else np.zeros(len(sites))
    gain = pricer.known_worths(sites, price, waiting) - charge
    fresh = np.ones(len(sites), np.bool_)
    shortlist, level = _shortlist(gain)
    while len(chosen) < problem.k:
        control.report("choosing a first plan", len(chosen) / problem.k)
        if rules:
            _bar(problem, rules, np.array(chosen, np.int32), sites, gain)
        if not (gain > -np.inf).any():
            break
        # Gains only fall, so an old gain is a bound, and only the highest need recomputing.
        batch = 8
        while True:
            if gain[shortlist].max() < level:
                shortlist, level = _shortlist(gain)
            if fresh[leader := int(shortlist[gain[shortlist].argmax()])]:
                break
            stale = shortlist[greatest(np.where(fresh[shortlist], -np.inf, gain[shortlist]), batch)]
            stale = np.union1d(stale[~fresh[stale] & (gain[stale] > -np.inf)], [leader])
            gain[stale] = pricer.known_worths(sites[stale], price, waiting) - charge[stale]
            fresh[stale] = True
            batch *= 4
        if gain[leader] <= 0 and not problem.exactly_k:
            if charge.any():
                gain, charge = gain + charge, np.zeros(len(sites))  # spend what is left
                shortlist, level = _shortlist(gain)
                continue
            if not (rules and rules.lacks(opened := np.array(chosen, np.int32))):
                break
            if not (helps := rules.helps(opened, sites))[leader]:
                gain[~helps] = -np.inf
                shortlist, level = _shortlist(gain)
                continue
        chosen.append(sites[leader])
        levels.append(_open(problem, pricer, sites[leader], price, waiting))
        gain[leader], fresh[:] = -np.inf, False
    return np.array(chosen, np.int32), np.array(levels) * (not problem.serve_all)


def greedy_plan(problem: Problem, control: Control) -> Plan | None:
    """Greedy in its assignment too, so it may serve too few. None if it breaks a rule."""
    started = requiring(problem, fitting_start(problem))
    pricer = Pricer(started, control)
    sites, _ = greedy_sites(
        started, pricer, Plans(started, pricer, control).unserved_value, control
    )
    if not problem.permits(sites):
        return None

    def assigned(assign: Assign, control: Control) -> Assignment:
        if problem.day is None:
            return assign(problem, sites, control)
        return assign_by_day(assign, problem, sites, control)

    try:
        assign = _assign_by_regret if problem.serve_all else assign_greedily
        rows = assigned(assign, control)
    except Stopped:  # the plainest assignment is about as quick as scoring
        rows = assigned(assign_greedily, Control())
    values = score_rows(problem, Plan(sites, rows), control.threads).value
    return Plan(sites, rows._replace(value=values))


def _assign_by_regret(problem: Problem, sites: Indices, control: Control) -> Assignment:
    """Values are measured from each customer's mean, so those with most to lose choose first.

    By plain value, people who have many good sites fill the only ones that others have.
    """
    people = len(problem.counts)
    if len(sites) * people > _MOST_PAIRS_BY_REGRET:
        return assign_greedily(problem, sites, control)
    columns = Columns.joined([it for _, it in stream_columns(problem, sites, control)])
    above = columns.value - 2 * columns.value.min(initial=0.0)  # what a site out of reach is worth
    regret = above - np.bincount(columns.customer, above, people)[columns.customer] / len(sites)
    source = ValueSource(columns._replace(value=regret), people)
    among = replace(problem, capacity=problem.capacity[sites], source=source)
    rows = assign_greedily(among, np.arange(len(sites), dtype=np.int32), control)
    return rows._replace(site=sites[rows.site])


def _shortlist(gain: Floats) -> tuple[Indices, float]:
    """The places of the highest gains, and a level that no other reaches. Ranking all is slow."""
    level = float(gain[greatest(gain, _SHORTLIST)].min(initial=np.inf))
    return where(gain >= level), level


def _bar(problem: Problem, rules: Rules, chosen: Indices, sites: Indices, gain: Floats) -> None:
    """Give no gain to the sites that can no longer join those chosen."""
    left = where(gain > -np.inf)
    vetted = 0 if len(left) == len(sites) else max(0, len(chosen) - 1)  # by the calls before
    joinable = rules.joinable(chosen, sites[left], problem.still_needed(len(chosen)), vetted)
    gain[left if joinable is None else left[~joinable]] = -np.inf


def _open(problem: Problem, pricer: Pricer, site: int, price: Floats, waiting: Counts) -> float:
    """Give the site its best customers. Returns the gain of the last, if it is full."""
    customers, values = pricer.store.columns.column(site)
    gain = values - price[customers]
    order = np.flatnonzero(gain > 0)
    order = order[greatest(gain[order], pricer.capacity[site])]
    order = order[np.argsort(-gain[order], kind="stable")]
    customers, values = customers[order], values[order]
    room = pricer.capacity[site] - np.cumsum(waiting[customers]) + waiting[customers]
    taken = np.clip(room, 0, waiting[customers])
    waiting[customers] -= taken
    settled = waiting[customers] == 0
    price[customers[settled]] = values[settled]
    waiting[customers[settled]] = problem.counts[customers[settled]]
    is_full = 0 < taken.sum() == pricer.capacity[site]
    return float(gain[order][taken > 0].min()) if is_full else 0.0


def first_solution(
    problem: Problem, pricer: Pricer, plans: Plans, control: Control
) -> tuple[Solution, float]:
    """A greedy solution, perhaps infeasible, and the rate that it charged on burdens.

    It holds what fits of the problem's start, unless that leads to no plan.
    """
    if problem.start is not None:
        found = _greedy_solution(requiring(problem, fitting_start(problem)), pricer, plans, control)
        if plans.best is not None:
            return found
    return _greedy_solution(problem, pricer, plans, control)


def _greedy_solution(
    problem: Problem, pricer: Pricer, plans: Plans, control: Control
) -> tuple[Solution, float]:
    def greedy(among: Problem, rate: float) -> tuple[Solution, float]:
        start = greedy_sites(among, pricer, plans.unserved_value, control, rate)
        return plans.evaluate(*start), rate

    if (rules := problem.rules) is None:
        return greedy(problem, 0.0)
    sites = where(problem.allowed & ~problem.required)
    alone = pricer.known_worths(sites, np.zeros(len(problem.counts)), problem.counts)
    rate = _rate_that_fits(problem, rules, alone, sites)
    tried = [greedy(problem, each) for each in dict.fromkeys(rate * it for it in _RATE_SHARES)]
    if plans.best is None and rules.spacing.least:
        packed = _packed(problem, rules.spacing, control)
        tried.append(greedy(replace(problem, allowed=packed), rate))
    if rules.has_lows and not any(problem.permits(it.sites) for it, _ in tried):
        worth = np.zeros(len(problem.allowed))
        worth[sites] = alone
        if (chosen := any_choice(problem, rules, worth, control)) is not None:
            return plans.evaluate(chosen), rate
    return max(tried, key=lambda each: (plans.feasible(each[0]), each[0].value))


def _rate_that_fits(problem: Problem, rules: Rules, worth: Floats, sites: Indices) -> float:
    """The least rate at which the best `sites`, by worth less rate times burden, fit the rows."""
    required, cost = where(problem.required), rules.burden[sites]

    def fits(rate: float) -> bool:
        net = worth - rate * cost
        chosen = greatest(net, problem.k - len(required))
        chosen = chosen[(net[chosen] > 0) | problem.exactly_k]
        return not rules.broken(np.append(required, sites[chosen]), may_grow=True)

    if not cost.any() or fits(0.0):
        return 0.0
    low, high = 0.0, float((np.abs(worth).max() or 1.0) * (1 + 1e-9) / cost[cost > 0].min())
    for _ in range(50):
        middle = (low + high) / 2
        low, high = (low, middle) if fits(middle) else (middle, high)
    return high


def _packed(problem: Problem, spacing: Spacing, control: Control) -> Mask:
    """Sites that may all open, taken from west to east, which wastes less room than by worth."""
    sites = where(problem.allowed & spacing.applies)
    xy = spacing.xy[sites]
    tree, is_free = point_tree(xy), np.ones(len(sites), np.bool_)
    packed = problem.allowed & ~spacing.applies
    for place in np.lexsort((xy[:, 1], xy[:, 0], ~problem.required[sites])).tolist():
        if is_free[place]:
            control.check()
            packed[sites[place]] = True
            is_free[tree.query_ball_point(xy[place], spacing.too_close)] = False
    return packed
