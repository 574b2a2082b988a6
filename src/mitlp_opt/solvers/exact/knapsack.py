"""What a site is worth when customers have prices: its best gains, up to its capacity.

For any threshold t >= 0, `capacity * t + sum(count * max(0, gain - t))` is at least that worth,
and equals it at the gain of the last customer who fits. So last time's threshold gives a good
bound in one pass, and the selection is needed only for the sites that matter.
"""

from typing import NamedTuple

import numpy as np
from numba import int64, uint32, uint64

from mitlp_opt.arrays import Columns, Counts, Floats, Indices
from mitlp_opt.runtime.jit import inner, kernel, summing


class Market(NamedTuple):
    """Some sites with their columns. Site arrays follow `columns`; `counts` is by customer."""

    columns: Columns
    capacity: Counts
    bonus: Floats
    threshold: Floats  # where each site's last selection ended; kept up to date
    counts: Counts


class Basket(NamedTuple):
    """Room for one column's gains and their counts."""

    gain: Floats
    weight: Counts

    @classmethod
    def empty(cls, size: int) -> "Basket":
        return cls(np.empty(size + 1), np.empty(size + 1, np.int64))


class Cheapest(NamedTuple):
    """The customers in groups of rising price. No price in a group is below the group's."""

    price: Floats
    people: Counts


@summing
def gain_above(columns: Columns, site: int, counts: Counts, price: Floats, level: float) -> float:
    """The sum of `count * max(0, gain - level)` over a column."""
    customers = columns.customer[columns.start[site] : columns.end[site]]
    values = columns.value[columns.start[site] : columns.end[site]]
    total = 0.0
    for pair in range(len(values)):
        customer = uint32(customers[pair])  # unsigned, to skip the test for wrap-around
        net = values[pair] - price[customer] - level
        total += counts[customer] * (net if net > 0 else 0.0)
    return total


@inner
def gather_gains(
    columns: Columns, site: int, counts: Counts, price: Floats, level: float, basket: Basket
) -> int:
    """Put the column's gains above `level` in the basket, and return how many."""
    customers = columns.customer[columns.start[site] : columns.end[site]]
    values = columns.value[columns.start[site] : columns.end[site]]
    gain, weight = basket
    size = uint64(0)
    for pair in range(len(values)):
        customer = uint32(customers[pair])
        net = values[pair] - price[customer]
        gain[size], weight[size] = net, counts[customer]
        size += uint64(net > level)
    return int(int64(size))


@summing
def select(basket: Basket, size: int, capacity: int, guess: float) -> tuple[float, float]:
    """The sum of the best `capacity` units in the basket, and the last one's gain.

    That gain is 0 if everything fits. This is a weighted quickselect; it spoils the basket.
    """
    gain, weight = basket
    total, room, pivot, first = 0.0, capacity, guess, True
    while size:
        above = equal = 0
        gained = 0.0
        for i in range(size):
            units = weight[i] * (gain[i] > pivot)
            above += units
            gained += units * gain[i]
            equal += weight[i] * (gain[i] == pivot)
        kept = uint64(0)
        if above > room:
            for i in range(size):
                net = gain[i]
                gain[kept], weight[kept] = net, weight[i]
                kept += uint64(net > pivot)
        elif above + equal > room or (first and above == room and pivot > 0):
            return total + gained + (room - above) * pivot, pivot
        elif pivot <= 0:
            return total + gained, 0.0
        else:
            total += gained + equal * pivot
            room -= above + equal
            for i in range(size):
                net = gain[i]
                gain[kept], weight[kept] = net, weight[i]
                kept += uint64(net < pivot)
        size, first = int64(kept), False
        # A guess is usually close, so the answer tends to lie at one end of what is left.
        a, b, c = gain[0], gain[size >> 1], gain[max(0, size - 1)]
        if above > room and 4 * room > 3 * above:
            pivot = min(a, b, c)
        elif 4 * room < size:
            pivot = max(a, b, c)
        else:
            pivot = max(min(a, b), min(max(a, b), c))
    return total, 0.0


@kernel
def bound_worths(
    market: Market,
    rest: Floats,
    price: Floats,
    cheapest: Cheapest,
    sites: Indices,
    tight: bool,
    basket: Basket,
    worth: Floats,
) -> None:
    """An upper bound on the worth of each of `sites`; with `tight`, the best that is known.

    A column's missing pairs, worth at most `rest`, are taken to be with the cheapest customers.
    """
    columns, capacity, bonus, threshold, counts = market
    for i, site in enumerate(sites):
        if tight:
            size = gather_gains(columns, site, counts, price, 0.0, basket)
            for group in range(len(cheapest.price)):
                basket.gain[size] = rest[site] - cheapest.price[group]
                basket.weight[size] = cheapest.people[group]
                size += basket.gain[size] > 0
            gained, threshold[site] = select(basket, size, capacity[site], threshold[site])
        else:
            level = threshold[site]
            gained = capacity[site] * level + gain_above(columns, site, counts, price, level)
            for group in range(len(cheapest.price)):
                unseen = rest[site] - cheapest.price[group] - level
                if unseen <= 0:
                    break
                gained += cheapest.people[group] * unseen
        worth[i] = bonus[site] + gained
