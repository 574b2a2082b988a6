"""The best visits for one site: the heaviest set with no more present at once than it has bays.

That is a flow along the clock. Each unit is a bay, which either stands idle from one moment to the
next or takes a visit and its gain. Successive longest paths add one bay at a time, so the gain of
a path is the worth of one more bay, and sizing comes with it. The node potentials are prices on
the site's moments. For any such prices of at least 0,

    bays * (the sum of the prices) + sum(count * max(0, gain - the prices during the visit))

is at least the site's worth. Bounds are only ever read from that sum, so they do not depend on the
flow being right, and last time's prices give a good bound in one pass.

A visit that runs round the end of the circle is offered as two halves, which share its gain as the
last prices suggest, and is taken only as far as both are.

Gains are rounded to a grid on which all their sums are exact. Paths that are only nearly the
longest would leave cycles that gain, round which the search for the next path could run for ever.
"""

import math
from typing import NamedTuple

import numpy as np
from numba import int64, uint32

from mitlp_opt.core.arrays import Counts, Floats, Indices, Mask
from mitlp_opt.core.heap import heap_pop, heap_push
from mitlp_opt.core.jit import inner, summing

_NONE, _IDLE, _UNDO_IDLE = -1, -2, -3
_MOST_LEVELS = 8
_NOW, _OVER, _UNDER = range(3)  # the last choice, the best too large, and the best that fits
_GRID_BITS = 46  # all gains together are at most 2 ** this many steps of the grid


class Timetable(NamedTuple):
    """The visits of the loaded sites. Those of site s are the pairs `start[s]:end[s]`."""

    start: Counts
    end: Counts
    clock: Counts  # by site: where its moments begin in `price_before`
    moments: Counts  # by site
    level: Floats  # by site and day: the price of a place under its capacity
    least_return: Floats  # by site: a visit is offered if it gains this share of its last cost
    day: Indices  # by customer
    customer: Indices
    value: Floats
    first: Indices  # as in `Moments`
    last: Indices
    taken: Counts  # how many the site took when it was last scheduled
    price_before: Floats  # for each moment and one more: the sum of the earlier moments' prices


class Terms(NamedTuple):
    """By site."""

    least: Counts
    most: Counts
    capacity: Counts  # on each day
    bay_price: Floats  # of each bay beyond `least`


class Offers(NamedTuple):
    """Room for the visits that are offered to one site."""

    pair: Counts
    gain: Floats
    units: Counts
    amount: Counts  # the answer

    @classmethod
    def empty(cls, size: int) -> "Offers":
        pair, units, amount = np.empty((3, size), np.int64)
        return cls(pair, np.empty(size), units, amount)


class Graph(NamedTuple):
    """Room for the flow. An offer is one arc, or two if it runs round the end."""

    tail: Indices
    head: Indices
    gain: Floats
    room: Counts
    flow: Counts
    next_out: Indices
    next_in: Indices  # only arcs that have carried flow are linked
    first_out: Indices
    first_in: Indices
    via: Indices
    node: Indices  # by the site's own moment
    marks: Indices
    idle: Counts
    potential: Floats
    earlier: Floats
    is_due: Mask
    # By day, for the search for its level.
    level: Floats
    is_found: Mask
    day_gain: Floats  # these two have a row for each of _NOW, _OVER and _UNDER
    day_size: Counts

    @classmethod
    def empty(cls, offers: int, days: int) -> "Graph":
        arcs, nodes = 2 * offers + 2, offers + 3
        tail, head, next_out, next_in = np.empty((4, arcs), np.int32)
        room, flow = np.empty((2, arcs), np.int64)
        by_arc = tail, head, np.empty(arcs), room, flow, next_out, next_in
        first_out, first_in, via, node, marks = np.empty((5, nodes), np.int32)
        by_node = first_out, first_in, via, node, marks, np.empty(nodes, np.int64)
        paths = np.empty(nodes), np.empty(nodes), np.empty(nodes, np.bool_)
        tries = np.empty((3, days)), np.empty((3, days), np.int64)
        return cls(*by_arc, *by_node, *paths, np.empty(days), np.empty(days, np.bool_), *tries)


@inner
def rent(price_before: Floats, first: int, last: int) -> float:
    """The prices of the moments of one visit. `price_before` is its site's part alone."""
    paid = price_before[uint32(last)] - price_before[uint32(first)]
    return float(paid + (price_before[len(price_before) - 1] if last <= first else 0.0))


@inner
def clock_of(table: Timetable, site: int) -> slice:
    """The site's part of `price_before`."""
    return slice(table.clock[site], table.clock[site] + table.moments[site] + 1)


@inner
def day_of(table: Timetable, pair: int) -> int:
    """Most problems have one day, and are spared the look-up."""
    return 0 if table.level.shape[1] == 1 else int(table.day[uint32(table.customer[pair])])


@summing
def worth_bound(table: Timetable, terms: Terms, site: int, counts: Counts, price: Floats) -> float:
    """At least the site's worth at the customers' `price`, from the prices of its moments."""
    begin, end = table.start[site], table.end[site]
    customers, values = table.customer[begin:end], table.value[begin:end]
    firsts, lasts = table.first[begin:end], table.last[begin:end]
    before, level, total = table.price_before[clock_of(table, site)], table.level[site], 0.0
    for pair in range(len(values)):
        customer = uint32(customers[pair])
        net = values[pair] - price[customer] - rent(before, firsts[pair], lasts[pair])
        net -= level[day_of(table, begin + pair)]
        total += counts[customer] * (net if net > 0 else 0.0)
    for each in level:
        total += each * terms.capacity[site]
    day, least = before[len(before) - 1], terms.least[site]
    growth = max(0.0, day - terms.bay_price[site]) * (terms.most[site] - least)
    return float(total + day * least + growth)


@inner
def schedule(
    table: Timetable, terms: Terms, site: int, offers: Offers, size: int, graph: Graph
) -> tuple[float, int]:
    """Choose among the first `size` offers, and set the site's prices and its `taken`.

    Returns the gain less the price of the bays, and the bays. Where a day's capacity binds, its
    price is found by intersecting the best choice that is too large with the best that fits.
    """
    capacity, level, before = terms.capacity[site], table.level[site], table.price_before
    for day in range(len(level)):
        level[day] = graph.level[day] = graph.day_gain[_UNDER, day] = 0.0
        graph.day_size[_OVER, day] = graph.day_size[_UNDER, day] = 0
        graph.is_found[day] = False
    for attempt in range(_MOST_LEVELS + 2):
        bays = _fill_bays(table, terms, site, offers, size, graph)
        rental = terms.bay_price[site] * (bays - terms.least[site])
        _tally(table, offers, size, rental, graph)
        is_roomy = attempt == 0 and bays == terms.least[site]
        is_roomy = is_roomy and before[table.clock[site] + table.moments[site]] == 0
        if is_roomy or not _move_levels(level, capacity, attempt >= _MOST_LEVELS, graph):
            break
    _trim(table, offers, size, capacity, graph)
    if is_roomy:  # the bays play no part, so a place is worth the best that was dropped
        for day in range(len(level)):
            level[day] = graph.level[day]
    table.taken[table.start[site] : table.end[site]] = 0
    gain = -rental
    for i in range(size):
        table.taken[offers.pair[i]] += offers.amount[i]
        gain += offers.gain[i] * offers.amount[i]
    return gain, bays


@inner
def _tally(table: Timetable, offers: Offers, size: int, rental: float, graph: Graph) -> None:
    """The gain and the size of the last choice, by day. The days share the bays' `rental`."""
    gain, served = graph.day_gain[_NOW], graph.day_size[_NOW]
    gain[:], served[:] = -rental / len(gain), 0
    for i in range(size):
        if offers.amount[i]:
            day = day_of(table, offers.pair[i])
            gain[day] += offers.gain[i] * offers.amount[i]
            served[day] += offers.amount[i]


@inner
def _move_levels(level: Floats, capacity: int, is_last: bool, graph: Graph) -> bool:
    """One step of each day's search. Returns whether the bays must be filled again."""
    gain, size, has_moved = graph.day_gain, graph.day_size, False
    for day in range(len(level)):
        served = size[_NOW, day]
        if (
            graph.is_found[day]
            or served == capacity
            or (served < capacity and not size[_OVER, day])
        ):
            continue
        if is_last or served == size[_OVER, day] or served == size[_UNDER, day]:
            # The price is found. Just below it the site takes too many, and drops the worst.
            graph.is_found[day] = True
            if served < capacity:
                graph.level[day], has_moved = level[day] * (1 - 1e-6), True
            continue
        side = _OVER if served > capacity else _UNDER
        gain[side, day], size[side, day] = gain[_NOW, day], served
        slope = (gain[_OVER, day] - gain[_UNDER, day]) / (size[_OVER, day] - size[_UNDER, day])
        level[day] = graph.level[day] = max(0.0, slope)
        has_moved = True
    return has_moved


@inner
def _trim(table: Timetable, offers: Offers, size: int, capacity: int, graph: Graph) -> None:
    """Drop each day's least gainful until the rest fit. Its `level` is the last one's gain."""
    served, gains, items, waiting = graph.day_size[_NOW], graph.gain, graph.tail, 0
    for i in range(size):
        if offers.amount[i] and served[day_of(table, offers.pair[i])] > capacity:
            waiting = heap_push(gains, items, waiting, offers.gain[i], i)
    overfull = 0
    for each in served:
        overfull += each > capacity
    while overfull:
        worst = items[0]
        waiting = heap_pop(gains, items, waiting)
        day = day_of(table, offers.pair[worst])
        dropped = min(offers.amount[worst], served[day] - capacity)
        if dropped > 0:
            offers.amount[worst] -= dropped
            served[day] -= dropped
            overfull -= served[day] == capacity
            graph.level[day] = offers.gain[worst]


@inner
def _fill_bays(
    table: Timetable, terms: Terms, site: int, offers: Offers, size: int, graph: Graph
) -> int:
    """The flow for gains less the levels. Sets the amounts and the prices, and returns the bays."""
    before, end = table.price_before[clock_of(table, site)], table.moments[site]
    arcs = 0
    for i in range(size):
        first, last = table.first[offers.pair[i]], table.last[offers.pair[i]]
        gain = offers.gain[i] - graph.level[day_of(table, offers.pair[i])]
        if gain <= 0:
            continue
        if last <= first:
            share = before[last] + (gain - rent(before, first, last)) / 2
            share = min(max(share, 0.01 * gain), 0.99 * gain)
            graph.tail[arcs], graph.head[arcs], graph.gain[arcs] = 0, last, share
            graph.room[arcs] = offers.units[i]
            arcs, last, gain = arcs + 1, np.int32(end), gain - share
        graph.tail[arcs], graph.head[arcs], graph.gain[arcs] = first, last, gain
        graph.room[arcs] = offers.units[i]
        arcs += 1

    sink = _merge_moments(graph, arcs, end)
    bays = _add_bays(graph, arcs, sink, terms.least[site], terms.most[site], terms.bay_price[site])
    _spread_prices(graph, before)

    arcs = 0
    for i in range(size):
        amount = 0
        if offers.gain[i] - graph.level[day_of(table, offers.pair[i])] > 0:
            amount = graph.flow[arcs]
            if table.last[offers.pair[i]] <= table.first[offers.pair[i]]:
                arcs += 1
                amount = min(amount, graph.flow[arcs])
            arcs += 1
        offers.amount[i] = amount
    return bays


@inner
def _merge_moments(graph: Graph, arcs: int, end: int) -> int:
    """Keep only the moments that the offered visits tell apart. Returns the last node."""
    marks, node = graph.marks, graph.node
    marks[: end + 1] = 0
    for arc in range(arcs):
        marks[graph.tail[arc]] |= 1
        marks[graph.head[arc]] |= 2
    sink, has_start = 0, 0
    for moment in range(end + 1):
        closes = has_start & (marks[moment] >> 1)
        sink += closes
        has_start = (has_start ^ closes) | (marks[moment] & 1)
        node[moment] = sink
    for arc in range(arcs):
        graph.tail[arc], graph.head[arc] = node[graph.tail[arc]], node[graph.head[arc]]
    return sink


@inner
def _spread_prices(graph: Graph, before: Floats) -> None:
    """A merged moment's price goes evenly to the moments at which all its visits are present."""
    node, potential, last_start = graph.node, graph.potential, 0
    before[0] = 0.0
    for moment in range(1, len(before)):
        before[moment] = before[moment - 1]
        if node[moment] != node[moment - 1]:
            rise = max(0.0, potential[node[moment]] - potential[node[moment - 1]])
            rise /= moment - last_start
            for between in range(last_start + 1, moment + 1):
                before[between] = before[between - 1] + rise
        if graph.marks[moment] & 1:
            last_start = moment


@inner
def _add_bays(graph: Graph, arcs: int, sink: int, least: int, most: int, bay_price: float) -> int:
    """Successive longest paths. Leaves the flow, and potentials that prove it the best."""
    potential, earlier, idle = graph.potential, graph.earlier, graph.idle
    for node in range(sink + 1):
        graph.first_out[node] = graph.first_in[node] = _NONE
        potential[node], idle[node] = 0.0, 0
    for arc in range(arcs):
        idle[graph.tail[arc]] += graph.room[arc]
        idle[graph.head[arc]] -= graph.room[arc]
    present = fullest = 0
    for node in range(sink + 1):
        present += idle[node]
        fullest, idle[node] = max(fullest, present), 0
    if fullest <= least or (fullest <= most and bay_price == 0):
        for arc in range(arcs):
            graph.flow[arc] = graph.room[arc]
        return max(least, fullest)

    _round_to_grid(graph.gain[:arcs])
    for arc in range(arcs):
        graph.flow[arc], graph.next_in[arc] = 0, _IDLE  # not linked yet
        graph.next_out[arc] = graph.first_out[graph.tail[arc]]
        graph.first_out[graph.tail[arc]] = arc

    bays = 0
    _longest_paths(graph, sink)
    for node in range(sink + 1):
        earlier[node] = potential[node]
    while potential[sink] > 0:
        wanted = most if potential[sink] > bay_price else least
        if bays >= wanted:
            break
        bays += _augment(graph, sink, wanted - bays)
        for node in range(sink + 1):
            earlier[node] = potential[node]
        _longest_paths(graph, sink)

    # Any mix of the potentials before and after the last bay is optimal, if its total agrees with
    # the price of a bay. The middle one stays a good bound for longest.
    low, high = potential[sink], earlier[sink]
    if high > low and bays >= least:
        floor = max(low, bay_price) if bays > least else low
        ceiling = min(high, bay_price) if bays < most else high
        mix = min(1.0, max(0.0, ((floor + ceiling) / 2 - low) / (high - low)))
        for node in range(sink + 1):
            potential[node] += mix * (earlier[node] - potential[node])
    return max(bays, least)


@inner
def _round_to_grid(gains: Floats) -> None:
    total = 0.0
    for gain in gains:
        total += gain
    step = math.ldexp(1.0, max(-1000, math.frexp(total)[1] - _GRID_BITS))
    for arc in range(len(gains)):
        gains[arc] = np.rint(gains[arc] / step) * step


@inner
def _augment(graph: Graph, sink: int, units: int) -> int:
    """Send up to `units` along the path in `via`, where 2a is arc a and 2a + 1 its reverse."""
    for is_sending in (False, True):
        node, sent = sink, units * is_sending
        while node:
            via = graph.via[node]
            arc = via >> 1
            if via == _IDLE:
                node -= 1
                graph.idle[node] += sent
            elif via == _UNDO_IDLE:
                units = units if is_sending else min(units, graph.idle[node])
                graph.idle[node] -= sent
                node += 1
            elif via & 1:
                units = units if is_sending else min(units, graph.flow[arc])
                graph.flow[arc] -= sent
                node = graph.head[arc]
            else:
                units = units if is_sending else min(units, graph.room[arc] - graph.flow[arc])
                graph.flow[arc] += sent
                if graph.next_in[arc] == _IDLE:
                    graph.next_in[arc], graph.first_in[node] = graph.first_in[node], arc
                node = graph.tail[arc]
    return units


@inner
def _longest_paths(graph: Graph, sink: int) -> None:
    """Label correcting along the clock, going back whenever an earlier node gains.

    Paths turn back only for a few visits, so this is several times quicker than Dijkstra's heap.
    """
    potential, via, is_due = graph.potential, graph.via, graph.is_due
    for node in range(sink + 1):
        potential[node], is_due[node] = -1.0, False
    potential[0], is_due[0], node = 0.0, True, 0
    while node <= sink:
        at = uint32(node)
        node += 1
        if not is_due[at]:
            continue
        is_due[at], here = False, potential[at]
        if at < sink and here > potential[at + 1]:
            potential[at + 1], via[at + 1], is_due[at + 1] = here, _IDLE, True
        arc = graph.first_out[at]
        while arc != _NONE:
            a = uint32(arc)
            other, reached = uint32(graph.head[a]), here + graph.gain[a]
            if reached > potential[other] and graph.flow[a] < graph.room[a]:
                potential[other], via[other], is_due[other] = reached, 2 * arc, True
            arc = graph.next_out[a]
        if at and graph.idle[at - 1] and here > potential[at - 1]:
            potential[at - 1], via[at - 1], is_due[at - 1] = here, _UNDO_IDLE, True
            node = at - 1
        arc = graph.first_in[at]
        while arc != _NONE:
            a = uint32(arc)
            other, reached = uint32(graph.tail[a]), here - graph.gain[a]
            if reached > potential[other] and graph.flow[a]:
                potential[other], via[other], is_due[other] = reached, 2 * arc + 1, True
                node = min(node, int64(other))
            arc = graph.next_in[a]
