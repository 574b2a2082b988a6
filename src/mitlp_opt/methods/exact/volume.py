"""The volume algorithm (Barahona and Anbil, 2000) on a core of sites and pairs.

It steps from the best prices so far along a running average of subgradients. The same average of
the chosen sites tends to the optimum of the linear relaxation, which guides rounding and branching.
"""

from typing import NamedTuple

import numpy as np
from numba import int64, uint32, uint64

from mitlp_opt.core.arrays import Counts, Floats, Indices
from mitlp_opt.core.heap import heap_pop, heap_push
from mitlp_opt.core.jit import inner, kernel, summing
from mitlp_opt.methods.exact.pricing import GainBuffer, Subproblem, gain_above, gather_gains, select

NO_AVERAGE = -1.0
_LEAST_WEIGHT, _GREATEST_WEIGHT = 0.03, 0.1  # of a new subgradient in the average
_FAILURES_BEFORE_SLOWING = 12


class Quota(NamedTuple):
    """The first `forced` sites are open, and from `least` to `slots` of the others open too."""

    forced: int
    slots: int
    least: int


class RuleRows(NamedTuple):
    """Entry e says that the site at `place[e]` uses `use[e]` of a row that has a price.

    Such rows follow the customers in every array of the descent. `bonus` is before any multiplier.
    """

    place: Indices
    row: Indices
    use: Floats
    limit: Floats  # of each such row
    bonus: Floats


NO_RULE_ROWS = RuleRows(np.empty(0, np.int32), np.empty(0, np.int32), *np.empty((3, 0)))


class Descent(NamedTuple):
    """The algorithm's state, changed in place."""

    price: Floats  # the best so far
    shortfall: Floats  # by customer: 1 less the average share served
    share: Floats  # by site: how often it is chosen, on average
    step_size: Floats  # the step factor; the failures in a row, or NO_AVERAGE before the first step


class Scratch(NamedTuple):
    trial: Floats
    shortfall: Floats
    chosen: Indices
    selected: Indices  # by site: whether its worth is exact at the trial prices
    heap_key: Floats
    heap_site: Indices
    buffer: GainBuffer

    @classmethod
    def empty(cls, sites: int, customers: int) -> "Scratch":
        chosen, selected, heap_site = np.empty((3, sites), np.int32)
        trial, shortfall = np.empty((2, customers))
        buffer = GainBuffer.empty(customers)
        return cls(trial, shortfall, chosen, selected, np.empty(sites), heap_site, buffer)


@inner
def _serve(
    subproblem: Subproblem, site: int, price: Floats, shortfall: Floats, places: Counts
) -> None:
    """Take the site's best customers off `shortfall`. Ties share the last places equally."""
    columns, level, counts = subproblem.columns, subproblem.threshold[site], subproblem.counts
    customers = columns.customer[columns.start[site] : columns.end[site]]
    values = columns.value[columns.start[site] : columns.end[site]]
    taken = uint64(0)
    for pair in range(len(values)):
        places[taken] = pair
        taken += uint64(values[pair] - price[uint32(customers[pair])] >= level)
    room, tied, ties = subproblem.capacity[site], 0, 0
    for i in range(int64(taken)):
        pair = uint64(places[i])
        customer = uint32(customers[pair])
        if values[pair] - price[customer] > level:
            shortfall[customer] -= 1.0
            room -= counts[customer]
        else:
            places[ties] = customer
            ties += 1
            tied += counts[customer]
    if level > 0 and room > 0:
        for i in range(ties):
            shortfall[places[i]] -= min(1.0, room / tied)


@summing
def _try_prices(
    descent: Descent,
    lowest: Floats,
    counts: Counts,
    stride: float,
    trial: Floats,
    shortfall: Floats,
) -> float:
    """Step to trial prices, and return their sum."""
    price, average = descent.price, descent.shortfall
    total = 0.0
    for j in range(len(price)):
        moved = price[j] - stride * average[j]
        trial[j] = moved if moved > lowest[j] else lowest[j]
        total += counts[j] * trial[j]
        shortfall[j] = 1.0
    return total


@summing
def _products(
    new: Floats, old: Floats, price: Floats, lowest: Floats, counts: Counts
) -> tuple[float, float, float]:
    """The inner products of two subgradients, over the prices that can still move."""
    new_new = new_old = old_old = 0.0
    for j in range(len(price)):
        weight = counts[j] * ((price[j] > lowest[j]) | (new[j] < 0) | (old[j] < 0))
        new_new += weight * new[j] * new[j]
        new_old += weight * new[j] * old[j]
        old_old += weight * old[j] * old[j]
    return new_new, new_old, old_old


@summing
def _blend(descent: Descent, new: Floats, weight: float, lowest: Floats, counts: Counts) -> float:
    """Mix a subgradient into the average, and return the average's squared length."""
    price, average = descent.price, descent.shortfall
    length = 0.0
    for j in range(len(price)):
        mixed = average[j] + weight * (new[j] - average[j])
        average[j] = mixed
        length += counts[j] * ((price[j] > lowest[j]) | (mixed < 0)) * mixed * mixed
    return length


@inner
def _relax(subproblem: Subproblem, quota: Quota, scratch: Scratch) -> tuple[float, int]:
    """The best sites' total worth at the trial prices, and how many they are."""
    columns, capacity, bonus, threshold, counts = subproblem
    price, shortfall, chosen, selected, keys, items, buffer = scratch
    bound = 0.0
    queued = int64(0)
    for site in range(len(capacity)):
        worth = np.inf
        if site >= quota.forced:
            level = threshold[site]
            worth = bonus[site] + capacity[site] * level
            worth += gain_above(columns, site, counts, price, level)
        selected[site] = False
        queued = heap_push(keys, items, queued, -worth, site)
    taken = 0
    while queued and taken < quota.forced + quota.slots:
        worth, site = -keys[0], int64(items[0])
        queued = heap_pop(keys, items, queued)
        if worth <= 0 and taken >= quota.forced + quota.least:
            break
        if not selected[site]:
            size = gather_gains(columns, site, counts, price, 0.0, buffer)
            worth, threshold[site] = select(buffer, size, capacity[site], threshold[site])
            worth += bonus[site]
            selected[site] = True
            if site >= quota.forced:
                queued = heap_push(keys, items, queued, -worth, site)
                continue
        bound += worth
        _serve(subproblem, site, price, shortfall, buffer.weight)
        chosen[taken] = site
        taken += 1
    return bound, taken


@inner
def _subtract_multipliers(subproblem: Subproblem, rule_rows: RuleRows, price: Floats) -> None:
    for place in rule_rows.place:
        subproblem.bonus[place] = rule_rows.bonus[place]
    for entry, row in enumerate(rule_rows.row):
        subproblem.bonus[rule_rows.place[entry]] -= (
            rule_rows.use[entry] * subproblem.counts[row] * price[row]
        )


@inner
def _set_limits(rule_rows: RuleRows, counts: Counts, scratch: Scratch) -> float:
    """The rows were priced as customers, whose limit is 1. Returns the correction to the bound."""
    correction, first = 0.0, len(counts) - len(rule_rows.limit)
    for i, limit in enumerate(rule_rows.limit):
        scratch.shortfall[first + i] = limit
        correction += (limit - 1) * counts[first + i] * scratch.trial[first + i]
    return correction


@inner
def _use_rows(rule_rows: RuleRows, scratch: Scratch, taken: int) -> None:
    is_chosen = scratch.selected
    for place in rule_rows.place:
        is_chosen[place] = False
    for i in range(taken):
        is_chosen[scratch.chosen[i]] = True
    for entry, row in enumerate(rule_rows.row):
        scratch.shortfall[row] -= rule_rows.use[entry] * is_chosen[rule_rows.place[entry]]


@kernel
def descend(
    subproblem: Subproblem,
    quota: Quota,
    rule_rows: RuleRows,
    lowest_price: Floats,
    target: float,
    enough: float,
    steps: int,
    descent: Descent,
    scratch: Scratch,
) -> float:
    """Lower the core's bound towards `target`, stopping at `enough`. Returns the best found."""
    price, average, share, step_size = descent
    trial, shortfall, counts = scratch.trial, scratch.shortfall, subproblem.counts
    best, stride = np.inf, 0.0
    for step in range(steps + 1):
        priced = _try_prices(descent, lowest_price, counts, stride, trial, shortfall)
        priced += _set_limits(rule_rows, counts, scratch)
        _subtract_multipliers(subproblem, rule_rows, trial)
        bound, taken = _relax(subproblem, quota, scratch)
        _use_rows(rule_rows, scratch, taken)
        bound += priced

        # The weight that makes the new average shortest.
        new_new, new_old, old_old = _products(shortfall, average, trial, lowest_price, counts)
        spread = new_new - 2 * new_old + old_old
        weight = (old_old - new_old) / spread if spread > 1e-12 else 1.0
        weight = min(_GREATEST_WEIGHT, max(_LEAST_WEIGHT, weight))
        if step_size[1] == NO_AVERAGE:
            weight, step_size[1] = 1.0, 0.0

        if bound < best:
            if step and new_old >= 0:
                step_size[0] = min(2.0, step_size[0] * 1.1)
            best, step_size[1] = bound, step_size[1] * (step == 0)
            for j in range(len(price)):
                price[j] = trial[j]
        else:
            step_size[1] += 1
            if step_size[1] >= _FAILURES_BEFORE_SLOWING:
                step_size[0], step_size[1] = step_size[0] * 0.66, 0.0

        length = _blend(descent, shortfall, weight, lowest_price, counts)
        for site in range(len(share)):
            share[site] *= 1 - weight
        for site in scratch.chosen[:taken]:
            share[site] += weight
        if best <= enough or length < 1e-18:
            break
        stride = step_size[0] * (best - target) / length
    return best
