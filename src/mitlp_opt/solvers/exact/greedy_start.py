"""A first plan: open the site that adds most, k times."""

import numpy as np

from mitlp_opt.arrays import Counts, Floats, Indices, where
from mitlp_opt.model.problem import Problem
from mitlp_opt.model.rules import Rules
from mitlp_opt.runtime.control import Control
from mitlp_opt.solvers.exact.pricing import Pricer, greatest


def greedy_sites(
    problem: Problem, pricer: Pricer, unserved_value: float, control: Control, rate: float = 0.0
) -> tuple[Indices, Floats]:
    """The sites, and a first guess at their prices. It looks only at the pairs seen so far.

    A site's gain is less `rate` times its cost. A spacing may leave the sites fewer than k.
    """
    # A customer's price is what they earn now; `waiting` is how many of them that applies to.
    price, waiting = np.full(len(problem.counts), unserved_value), problem.counts.copy()
    chosen = where(problem.required).tolist()
    levels = [_open(problem, pricer, site, price, waiting) for site in chosen]
    sites = where(problem.allowed & ~problem.required)
    rules = problem.rules
    charge = rate * rules.cost[sites] if rules else np.zeros(len(sites))
    gain = pricer.known_worths(sites, price, waiting) - charge
    fresh = np.ones(len(sites), np.bool_)
    while len(chosen) < problem.k:
        control.report("choosing a first plan", len(chosen) / problem.k)
        if rules:
            _bar(problem, rules, np.array(chosen, np.int32), sites, gain)
        if not (gain > -np.inf).any():
            break
        # Gains only fall, so an old one is a bound, and only the leaders need a new look.
        batch = 8
        while not fresh[leader := int(gain.argmax())]:
            stale = greatest(np.where(fresh, -np.inf, gain), batch)
            stale = np.union1d(stale[~fresh[stale] & (gain[stale] > -np.inf)], [leader])
            gain[stale] = pricer.known_worths(sites[stale], price, waiting) - charge[stale]
            fresh[stale] = True
            batch *= 4
        if gain[leader] <= 0 and not problem.exactly_k:
            if not charge.any():
                break
            gain, charge = gain + charge, np.zeros(len(sites))  # spend what is left
            continue
        chosen.append(sites[leader])
        levels.append(_open(problem, pricer, sites[leader], price, waiting))
        gain[leader], fresh[:] = -np.inf, False
    return np.array(chosen, np.int32), np.array(levels) * (not problem.serve_all)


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
