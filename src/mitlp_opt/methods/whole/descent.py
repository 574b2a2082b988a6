"""The Lagrangian bound with prices on the customers, in which a site's worth is a knapsack.

The prices move by subgradient steps with momentum, which are longer for customers who are seldom
served twice or left out. A site's worth first gets a ceiling from the level of its last knapsack,
so only those that may be chosen are packed.
"""

from typing import NamedTuple

import numpy as np
from numba import int64, uint32

from mitlp_opt.core.arrays import UNLIMITED, Columns, Counts, Floats, Indices, Mask
from mitlp_opt.core.heap import heap_pop, heap_push
from mitlp_opt.core.jit import inner, kernel
from mitlp_opt.methods.exact.pricing import gain_above
from mitlp_opt.methods.whole.knapsack import MOST_STATES, Items, States, pack

# The weights of the latest step in the velocity, in the mean prices and in the unrest.
_INERTIA, _MEAN_WEIGHT, _UNREST_WEIGHT = 0.1, 0.1, 0.03
_LEAST_UNREST = 0.01
_STEPS_A_MEAN = 8
_FADING = 2.0  # the log of how much more the last step counts in the shares than the first


class Relaxed(NamedTuple):
    """From `fewest` to `slots` of the sites that are not yet open are chosen. If `lacking` is
    above 0, any number are, which must have so many places."""

    columns: Columns
    counts: Counts
    least: Counts
    most: Counts
    base: Floats
    is_open: Mask
    fewest: int
    slots: int
    lacking: int
    most_states: int  # of a site's knapsack; 0 where customers may be split


class Duals(NamedTuple):
    """By customer, and then by priced row. Entry e has the site `place[e]` use some of `row[e]`."""

    price: Floats
    limit: Floats
    lowest: Floats
    scale: Floats  # of its steps
    place: Indices
    row: Indices
    use: Floats


class Worths(NamedTuple):
    """By site, at the latest prices."""

    worth: Floats  # no less than the true one
    ceiling: Floats  # with customers split
    level: Floats
    chosen: Floats  # 0 or 1, unless the choice of sites was too hard to make exactly


class Scratch(NamedTuple):
    step: Floats
    slack: Floats
    charge: Floats
    taken: Counts  # by site: how many pairs it takes, or -1 until it is packed
    pair: Indices  # those pairs, from the start of the site's column
    part: Floats
    heap_key: Floats
    heap_site: Indices
    items: Items
    states: States

    @classmethod
    def empty(cls, sites: int, prices: int, pairs: int) -> "Scratch":
        by_site = np.empty(sites), np.empty(sites, np.int64)
        by_pair = np.empty(pairs, np.int32), np.empty(pairs)
        heap = np.empty(sites), np.empty(sites, np.int32)
        knapsack = Items.empty(max(sites, prices)), States.empty()
        return cls(np.empty(prices), np.empty(prices), *by_site, *by_pair, *heap, *knapsack)


@inner
def _pack_site(relaxed: Relaxed, site: int, price: Floats, out: Worths, scratch: Scratch) -> None:
    columns, items, least = relaxed.columns, scratch.items, relaxed.least[site]
    first, size = columns.start[site], int64(0)
    for above in (0.0, -np.inf):  # those who are served at a loss matter only to a short site
        size, load = int64(0), int64(0)
        for pair in range(first, columns.end[site]):
            customer = uint32(columns.customer[pair])
            items.gain[size] = gain = columns.value[pair] - price[customer]
            items.weight[size], items.label[size] = relaxed.counts[customer], pair
            load += relaxed.counts[customer] * (gain > above)
            size += gain > above
        if load >= least:
            least *= above < 0
            break
    worth, ceiling, out.level[site] = pack(
        items, size, least, relaxed.most[site], out.level[site], scratch.states, relaxed.most_states
    )
    base = relaxed.base[site] - scratch.charge[site]
    out.worth[site], out.ceiling[site] = base + worth, base + ceiling
    end = first
    for i in range(size):
        if items.part[i] > 0:
            scratch.pair[end], scratch.part[end] = items.label[i], items.part[i]
            end += 1
    scratch.taken[site] = end - first


@inner
def _choose_best(relaxed: Relaxed, price: Floats, out: Worths, scratch: Scratch) -> float:
    keys, sites, queued = scratch.heap_key, scratch.heap_site, int64(0)
    for site in range(len(out.worth)):
        if not relaxed.is_open[site]:
            queued = heap_push(keys, sites, queued, -out.worth[site], site)
    total, chosen = 0.0, 0
    while queued and chosen < relaxed.slots and (keys[0] < 0 or chosen < relaxed.fewest):
        site = int64(sites[0])
        queued = heap_pop(keys, sites, queued)
        if scratch.taken[site] < 0:
            _pack_site(relaxed, site, price, out, scratch)
            queued = heap_push(keys, sites, queued, -out.worth[site], site)
        else:
            total, chosen, out.chosen[site] = total + out.worth[site], chosen + 1, 1.0
    return total


@inner
def _choose_enough(
    relaxed: Relaxed, price: Floats, out: Worths, scratch: Scratch
) -> tuple[float, float, float]:
    """The choice of sites is a knapsack too. Returns as `pack` does."""
    items, level = scratch.items, 0.0
    while True:
        size = int64(0)
        for site in range(len(out.worth)):
            if not relaxed.is_open[site]:
                out.chosen[site] = 0.0
                if out.worth[site] > -np.inf:
                    room = max(1, min(relaxed.most[site], relaxed.lacking))
                    items.gain[size], items.weight[size] = out.worth[site] / room, room
                    items.label[size], size = site, size + 1
        worth, ceiling, level = pack(
            items, size, relaxed.lacking, int64(UNLIMITED), level, scratch.states, MOST_STATES
        )
        for i in range(size):
            out.chosen[items.label[i]] = items.part[i]
        is_settled = True
        for site in range(len(out.worth)):
            if out.chosen[site] > 0 and scratch.taken[site] < 0:
                _pack_site(relaxed, site, price, out, scratch)
                is_settled = False
        if is_settled:
            return worth, ceiling, level


@kernel
def relax(
    relaxed: Relaxed, duals: Duals, price: Floats, packs_all: bool, out: Worths, scratch: Scratch
) -> tuple[float, float, float]:
    """The bound at `price`. With `lacking`, also the bound if sites could open in part, and what a
    place is then worth."""
    bound = 0.0
    for j in range(len(duals.limit)):
        bound += duals.limit[j] * price[j]
    for site in range(len(out.worth)):
        scratch.charge[site] = 0.0
    for entry, place in enumerate(duals.place):
        scratch.charge[place] += duals.use[entry] * price[duals.row[entry]]
    for site in range(len(out.worth)):
        out.chosen[site], scratch.taken[site] = relaxed.is_open[site], -1
        if packs_all or relaxed.is_open[site]:
            _pack_site(relaxed, site, price, out, scratch)
            bound += out.worth[site] if relaxed.is_open[site] else 0.0
        else:
            level = out.level[site]
            worth = level * (relaxed.most[site] if level > 0 else relaxed.least[site])
            worth += gain_above(relaxed.columns, site, relaxed.counts, price, level)
            out.worth[site] = worth + relaxed.base[site] - scratch.charge[site]
    if relaxed.lacking > 0:
        worth, ceiling, level = _choose_enough(relaxed, price, out, scratch)
        return bound + worth, bound + ceiling, level
    bound += _choose_best(relaxed, price, out, scratch)
    return bound, bound, 0.0


@inner
def _slack(relaxed: Relaxed, duals: Duals, out: Worths, scratch: Scratch) -> None:
    for j in range(len(duals.limit)):
        scratch.slack[j] = duals.limit[j]
    for entry, place in enumerate(duals.place):
        scratch.slack[duals.row[entry]] -= duals.use[entry] * out.chosen[place]
    for site, first in enumerate(relaxed.columns.start):
        for i in range(first, first + scratch.taken[site] * (out.chosen[site] > 0)):
            customer = relaxed.columns.customer[scratch.pair[i]]
            scratch.slack[customer] -= relaxed.counts[customer] * scratch.part[i] * out.chosen[site]


class Path(NamedTuple):
    """The state of a descent, which follows the prices."""

    at: Floats
    mean: Floats  # of the latest points, which has a lower bound than most of them
    velocity: Floats
    unrest: Floats  # the mean square of the slack, as a share of the limit

    @classmethod
    def starting_at(cls, price: Floats) -> "Path":
        return cls(price.copy(), price.copy(), np.zeros(len(price)), np.full(len(price), 0.3))


@kernel
def descend(
    relaxed: Relaxed,
    duals: Duals,
    best: float,
    aim: float,
    enough: float,
    paces: Floats,
    path: Path,
    share: Floats,
    pair_share: Floats,
    out: Worths,
    scratch: Scratch,
) -> None:
    """A step at each pace, from the bound `best` towards `aim`, until the bound is `enough`.

    `duals.price` gets any prices that beat `best`. The shares add up how often each site and pair
    is chosen, with later steps counting more, and the last of `share` is the sum over all steps.
    """
    at, mean, velocity, unrest = path
    slack, length, mass, fading = scratch.slack, 0.0, 1.0, np.exp(_FADING / len(paces))
    for step, pace in enumerate(paces):
        is_mean = (len(paces) - step) % _STEPS_A_MEAN == 1
        price = mean if is_mean else at
        bound = relax(relaxed, duals, price, step < 0, out, scratch)[0]
        if bound == -np.inf:
            return
        _slack(relaxed, duals, out, scratch)
        squares = 0.0
        for j in range(len(at)):
            unrest[j] += _UNREST_WEIGHT * (min(1.0, (slack[j] / duals.limit[j]) ** 2) - unrest[j])
            wrong = slack[j] * ((price[j] > duals.lowest[j]) | (slack[j] < 0))
            scratch.step[j] = wrong * duals.scale[j] / np.sqrt(unrest[j] + _LEAST_UNREST)
            squares += wrong * scratch.step[j]
        # A choice that serves everyone just once is the node's best plan, and outweighs the rest.
        mass *= fading if squares else 1e9
        for site, first in enumerate(relaxed.columns.start):
            share[site] += mass * out.chosen[site]
            for i in range(first, first + scratch.taken[site] * (out.chosen[site] > 0)):
                pair_share[scratch.pair[i]] += mass * scratch.part[i] * out.chosen[site]
        share[-1] += mass
        if bound < best:
            best = bound
            for j in range(len(at)):
                duals.price[j] = price[j]
        if best <= enough or not squares:
            return
        if not is_mean:
            length = 0.8 * length + 0.2 * squares if length else squares
            stride = pace * max(best - aim, 0.0) / length
            for j in range(len(at)):
                velocity[j] += _INERTIA * (stride * scratch.step[j] - velocity[j])
                moved = velocity[j] + _INERTIA * (stride * scratch.step[j] - velocity[j])
                at[j] = max(duals.lowest[j], at[j] - moved)
                mean[j] += _MEAN_WEIGHT * (at[j] - mean[j])


@kernel
def list_core(columns: Columns, floor: Floats, level: Floats, core: Columns, pairs: Indices) -> int:
    """The pairs whose value, less their site's level, reaches their customer's `floor`."""
    size = int64(0)
    for site in range(len(level)):
        core.start[site] = size
        for pair in range(columns.start[site], columns.end[site]):
            pairs[size] = pair
            size += columns.value[pair] - level[site] >= floor[uint32(columns.customer[pair])]
        core.end[site] = size
    for i in range(size):
        core.customer[i], core.value[i] = columns.customer[pairs[i]], columns.value[pairs[i]]
    return int(size)


@kernel
def judge_pairs(
    relaxed: Relaxed,
    price: Floats,
    out: Worths,
    if_open: Floats,
    if_closed: Floats,
    cutoff: float,
    missed: Floats,
    verdict: Indices,
) -> float:
    """Mark with 1 each pair that a plan above `cutoff` must have, and with -1 each that it cannot.

    Returns a bound on the other plans. `missed` is 0 by customer, and gets what the open sites lose
    if the customer goes elsewhere.
    """
    columns, left_out = relaxed.columns, -np.inf
    for is_judging in (False, True):
        for site in range(len(if_open)):
            if if_open[site] <= cutoff or not (is_judging or relaxed.is_open[site]):
                continue
            spare = out.ceiling[site] - out.worth[site]
            for pair in range(columns.start[site], columns.end[site]):
                j = columns.customer[pair]
                gain = (columns.value[pair] - price[j] - out.level[site]) * relaxed.counts[j]
                lost = max(0.0, gain - spare)
                if not is_judging:
                    missed[j] += lost
                    continue
                having = if_open[site] + min(0.0, gain + spare)
                having -= missed[j] - lost * relaxed.is_open[site]
                without = max(if_closed[site], if_open[site] - lost)
                if having <= cutoff:
                    verdict[pair], left_out = -1, max(left_out, having)
                elif without <= cutoff:
                    verdict[pair], left_out = 1, max(left_out, without)
    return left_out
