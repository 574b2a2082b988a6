"""Which open site each closed one could best replace, judged by an assignment's prices.

With the other sites' prices held, closing a site drops its customers to their second choice. That
is still a dual solution, so the estimate is an upper bound on the swap's gain. Without capacities
it is the gain itself.
"""

from typing import NamedTuple

import numpy as np
from numba import uint32

from mitlp_opt.arrays import Floats, Indices
from mitlp_opt.assignment.transport import Preferences
from mitlp_opt.runtime.jit import kernel
from mitlp_opt.solvers.exact.knapsack import Basket, Market, gather_gains, select

_RIVALS_CHECKED = 3
ANY_SLOT, NO_SLOT = -1, -2


class Leeway(NamedTuple):
    """Which open sites each newcomer may replace, under a budget and a spacing."""

    only: Indices  # by newcomer: the one slot, ANY_SLOT or NO_SLOT
    lacking: Floats  # by newcomer: what it costs beyond the budget that is left
    freed: Floats  # by slot: its cost


@kernel
def estimate_swaps(
    market: Market,
    preferences: Preferences,
    loss: Floats,
    sites: Indices,
    leeway: Leeway,
    basket: Basket,
    hope: Floats,
    gain: Floats,
    replaced: Indices,
) -> None:
    """For each of `sites`, its best `gain` and the open site `replaced`.

    `loss` is what closing each open site costs; its last entry stands for closing none.
    """
    columns, capacity, bonus, _, counts = market
    best, second, holder = preferences
    for i, site in enumerate(sites):
        customers = columns.customer[columns.start[site] : columns.end[site]]
        values = columns.value[columns.start[site] : columns.end[site]]
        size = gather_gains(columns, site, counts, best, 0.0, basket)
        worth, level = select(basket, size, capacity[site], 0.0)
        for slot in range(len(loss)):
            is_clear = leeway.only[i] == ANY_SLOT or leeway.only[i] == slot
            fits = is_clear and leeway.freed[slot] >= leeway.lacking[i]
            hope[slot] = worth - loss[slot] if fits else -np.inf
        for pair in range(len(values)):
            j = uint32(customers[pair])
            net = values[pair] - level
            if net > second[j]:
                hope[holder[j]] += counts[j] * (min(net, best[j]) - second[j])
        # That counts every freed customer, though not all may fit. Check the likeliest swaps.
        gain[i], replaced[i] = -np.inf, 0
        for _ in range(_RIVALS_CHECKED):
            rival = 0
            for slot in range(len(loss)):
                if hope[slot] > hope[rival]:
                    rival = slot
            net = hope[rival]
            if net <= gain[i]:
                break
            if net + bonus[site] > 0 and net > worth - loss[rival]:
                size = 0
                for pair in range(len(values)):
                    j = uint32(customers[pair])
                    basket.gain[size] = values[pair] - (
                        second[j] if holder[j] == rival else best[j]
                    )
                    basket.weight[size] = counts[j]
                    size += basket.gain[size] > 0
                net = select(basket, size, capacity[site], level)[0] - loss[rival]
            if net > gain[i]:
                gain[i], replaced[i] = net, rival
            hope[rival] = -np.inf
        gain[i] += bonus[site]
