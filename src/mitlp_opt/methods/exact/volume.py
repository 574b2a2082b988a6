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
from mitlp_opt.methods.exact.pricing import Basket, Market, gain_above, gather_gains, select

NO_AVERAGE = -1.0
_LEAST_WEIGHT, _GREATEST_WEIGHT = 0.03, 0.1  # of a new subgradient in the average
_FAILURES_BEFORE_SLOWING = 12


class Quota(NamedTuple):
    """The first `forced` sites are open, and `slots` of the others open too."""

    forced: int
    slots: int
    exactly: bool


class Tariff(NamedTuple):
    """Entry e says that the site at `place[e]` uses `use[e]` of a row that has a price.

    Such rows follow the customers in every array of the walk. `bonus` is before any toll.
    """

    place: Indices
    row: Indices
    use: Floats
    bonus: Floats


NO_TARIFF = Tariff(np.empty(0, np.int32), np.empty(0, np.int32), np.empty(0), np.empty(0))


class Walk(NamedTuple):
    """The algorithm's state, changed in place."""

    price: Floats  # the best so far
    shortfall: Floats  # by customer: 1 less the average share served
    share: Floats  # by site: how often it is chosen, on average
    pace: Floats  # the step factor; the failures in a row, or NO_AVERAGE before the first step


class Scratch(NamedTuple):
    trial: Floats
    shortfall: Floats
    chosen: Indices
    selected: Indices  # by site: whether its worth is exact at the trial prices
    heap_key: Floats
    heap_site: Indices
    basket: Basket

    @classmethod
    def empty(cls, sites: int, customers: int) -> "Scratch":
        chosen, selected, heap_site = np.empty((3, sites), np.int32)
        trial, shortfall = np.empty((2, customers))
        basket = Basket.empty(customers)
        return cls(trial, shortfall, chosen, selected, np.empty(sites), heap_site, basket)


@inner
def _serve(market: Market, site: int, price: Floats, shortfall: Floats, places: Counts) -> None:
    """Take the site's best customers off `shortfall`. Ties share the last places equally."""
    columns, level, counts = market.columns, market.threshold[site], market.counts
    customers = columns.customer[columns.start[site] : columns.end[site]]
    values = columns.value[columns.start[site] : columns.end[site]]
    taken = uint64(0)
    for pair in range(len(values)):
        places[taken] = pair
        taken += uint64(values[pair] - price[uint32(customers[pair])] >= level)
    room, tied, ties = market.capacity[site], 0, 0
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
    walk: Walk, lowest: Floats, counts: Counts, stride: float, trial: Floats, shortfall: Floats
) -> float:
    """Step to trial prices, and return their sum."""
    price, average = walk.price, walk.shortfall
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
def _blend(walk: Walk, new: Floats, weight: float, lowest: Floats, counts: Counts) -> float:
    """Mix a subgradient into the average, and return the average's squared length."""
    price, average = walk.price, walk.shortfall
    length = 0.0
    for j in range(len(price)):
        mixed = average[j] + weight * (new[j] - average[j])
        average[j] = mixed
        length += counts[j] * ((price[j] > lowest[j]) | (mixed < 0)) * mixed * mixed
    return length


@inner
def _relax(market: Market, quota: Quota, scratch: Scratch) -> tuple[float, int]:
    """The best sites' total worth at the trial prices, and how many they are."""
    columns, capacity, bonus, threshold, counts = market
    price, shortfall, chosen, selected, keys, items, basket = scratch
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
        if worth <= 0 and not quota.exactly:
            break
        if not selected[site]:
            size = gather_gains(columns, site, counts, price, 0.0, basket)
            worth, threshold[site] = select(basket, size, capacity[site], threshold[site])
            worth += bonus[site]
            selected[site] = True
            if site >= quota.forced:
                queued = heap_push(keys, items, queued, -worth, site)
                continue
        bound += worth
        _serve(market, site, price, shortfall, basket.weight)
        chosen[taken] = site
        taken += 1
    return bound, taken


@inner
def _charge_tolls(market: Market, tariff: Tariff, price: Floats) -> None:
    for place in tariff.place:
        market.bonus[place] = tariff.bonus[place]
    for entry, row in enumerate(tariff.row):
        market.bonus[tariff.place[entry]] -= tariff.use[entry] * market.counts[row] * price[row]


@inner
def _use_rows(tariff: Tariff, scratch: Scratch, taken: int) -> None:
    is_chosen = scratch.selected
    for place in tariff.place:
        is_chosen[place] = False
    for i in range(taken):
        is_chosen[scratch.chosen[i]] = True
    for entry, row in enumerate(tariff.row):
        scratch.shortfall[row] -= tariff.use[entry] * is_chosen[tariff.place[entry]]


@kernel
def walk_prices(
    market: Market,
    quota: Quota,
    tariff: Tariff,
    lowest_price: Floats,
    target: float,
    enough: float,
    steps: int,
    walk: Walk,
    scratch: Scratch,
) -> float:
    """Lower the core's bound towards `target`, stopping at `enough`. Returns the best found."""
    price, average, share, pace = walk
    trial, shortfall, counts = scratch.trial, scratch.shortfall, market.counts
    best, stride = np.inf, 0.0
    for step in range(steps + 1):
        priced = _try_prices(walk, lowest_price, counts, stride, trial, shortfall)
        _charge_tolls(market, tariff, trial)
        bound, taken = _relax(market, quota, scratch)
        _use_rows(tariff, scratch, taken)
        bound += priced

        # The weight that makes the new average shortest.
        new_new, new_old, old_old = _products(shortfall, average, trial, lowest_price, counts)
        spread = new_new - 2 * new_old + old_old
        weight = (old_old - new_old) / spread if spread > 1e-12 else 1.0
        weight = min(_GREATEST_WEIGHT, max(_LEAST_WEIGHT, weight))
        if pace[1] == NO_AVERAGE:
            weight, pace[1] = 1.0, 0.0

        if bound < best:
            if step and new_old >= 0:
                pace[0] = min(2.0, pace[0] * 1.1)
            best, pace[1] = bound, pace[1] * (step == 0)
            for j in range(len(price)):
                price[j] = trial[j]
        else:
            pace[1] += 1
            if pace[1] >= _FAILURES_BEFORE_SLOWING:
                pace[0], pace[1] = pace[0] * 0.66, 0.0

        length = _blend(walk, shortfall, weight, lowest_price, counts)
        for site in range(len(share)):
            share[site] *= 1 - weight
        for site in scratch.chosen[:taken]:
            share[site] += weight
        if best <= enough or length < 1e-18:
            break
        stride = pace[0] * (best - target) / length
    return best
