"""The optimal assignment to a few sites, with its prices, from a warm start.

Every customer starts where value less price is greatest, so some sites are over capacity and some
priced ones are under it. Each path moves customers along a chain of sites from a surplus to a
shortage, and raises prices so that everyone is still at their best site.

The graph has a node for each site and a last one for being unserved, which is also where spare
places go. Its arc from a to b stands for the customer at a who loses least by moving to b. That
loss does not depend on prices, so each arc keeps its customers in a pairing heap.

A search solves thousands of nearly equal assignments and steers by their dual prices, so it needs
what a general flow solver does not give: a start, the prices, and a way to stop.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numba import int32, int64, uint32, uint64

from mitlp_opt.core.arrays import Columns, Counts, Floats, Indices
from mitlp_opt.core.control import Control
from mitlp_opt.core.heap import heap_pop, heap_push
from mitlp_opt.core.jit import LOOK_AHEAD, inner, kernel, prefetch
from mitlp_opt.core.memory import require_memory
from mitlp_opt.problem.problem import Assignment

_NONE = -1


class Choices(NamedTuple):
    """Customer j's choices are places `j * width` onwards, best first; unused ones are -1."""

    width: int
    node: Indices
    value: Floats
    amount: Counts


class Arcs(NamedTuple):
    """A node's arcs lie side by side, since Dijkstra's search reads little else.

    A node that runs out of room moves them to the free end, with twice the room.
    """

    head: Indices
    top: Indices  # the move at the top of the arc's heap
    least_loss: Floats  # that move's, even if its customer has gone
    first: Counts  # by node; the last entry is the free end
    degree: Counts
    # A hash table from an arc's two ends to its rank among its node's arcs.
    key: Counts
    rank: Indices

    @classmethod
    def empty(cls, most: int, nodes: int) -> "Arcs":
        head, top = np.empty((2, 4 * most), np.int32)
        first, degree = np.zeros((2, nodes + 1), np.int64)
        keys = np.full(1 << (2 * most).bit_length(), _NONE, np.int64)
        return cls(
            head, top, np.empty(4 * most), first, degree, keys, np.empty(len(keys), np.int32)
        )


class Moves(NamedTuple):
    """Possible moves, in one pairing heap for each arc."""

    loss: Floats
    source: Indices  # places in `Choices`
    target: Indices
    child: Indices
    sibling: Indices
    arcs: Arcs

    @classmethod
    def empty(cls, moves: int, nodes: int) -> "Moves":
        source, target, child, sibling = np.empty((4, moves), np.int32)
        arcs = Arcs.empty(min(moves, nodes * nodes), nodes)
        return cls(np.empty(moves), source, target, child, sibling, arcs)


@inner
def _slot_of(keys: Counts, key: int) -> int:
    """Where the hash table has `key`, or would put it."""
    slot = (key * 0x2545F491 >> 11) & (len(keys) - 1)
    while keys[slot] != key and keys[slot] != _NONE:
        slot = (slot + 1) & (len(keys) - 1)
    return slot


@inner
def _add_arc(arcs: Arcs, tail: int, head: int) -> int:
    """Returns its rank."""
    old, degree = arcs.first[tail], arcs.degree[tail]
    if degree & (degree - 1) == 0:  # the room is a power of two, so it is used up
        arcs.first[tail] = new = arcs.first[-1]
        arcs.first[-1] += max(1, 2 * degree)
        for i in range(degree):
            arcs.head[new + i], arcs.top[new + i] = arcs.head[old + i], arcs.top[old + i]
            arcs.least_loss[new + i] = arcs.least_loss[old + i]
    arc, arcs.degree[tail] = arcs.first[tail] + degree, degree + 1
    arcs.head[arc], arcs.top[arc], arcs.least_loss[arc] = head, _NONE, np.inf
    return int(degree)


@inner
def _meld(loss: Floats, child: Indices, sibling: Indices, a: int, b: int) -> int:
    if a == _NONE or b == _NONE:
        return max(a, b)
    if loss[b] < loss[a]:
        a, b = b, a
    sibling[b], child[a] = child[a], b
    return a


@inner
def _without_top(loss: Floats, child: Indices, sibling: Indices, top: int) -> int:
    pairs, rest = int32(_NONE), child[top]
    while rest != _NONE:
        first, second = rest, sibling[rest]
        rest = int32(_NONE) if second == _NONE else sibling[second]
        pair = _meld(loss, child, sibling, first, second)
        sibling[pair], pairs = pairs, pair
    merged = int32(_NONE)
    while pairs != _NONE:
        pair, pairs = pairs, sibling[pairs]
        merged = _meld(loss, child, sibling, merged, pair)
    return int(merged)


@inner
def _offer_moves(choices: Choices, moves: Moves, source: int, used: int) -> int:
    """Record where the customer at place `source` could go. Returns the moves now in use."""
    width, node, value, _ = choices
    first, arcs = source - source % width, moves.arcs
    for target in range(first, first + width):
        if target == source or node[target] == _NONE:
            continue
        key = int64(node[source]) * len(arcs.first) + node[target]
        slot = _slot_of(arcs.key, key)
        if arcs.key[slot] == _NONE:
            arcs.key[slot], arcs.rank[slot] = key, _add_arc(arcs, node[source], node[target])
        arc = arcs.first[node[source]] + arcs.rank[slot]
        moves.loss[used] = value[source] - value[target]
        moves.source[used], moves.target[used], moves.child[used] = source, target, _NONE
        arcs.top[arc] = _meld(moves.loss, moves.child, moves.sibling, arcs.top[arc], int32(used))
        arcs.least_loss[arc] = min(arcs.least_loss[arc], moves.loss[used])
        used += 1
    return used


@inner
def _best_move(moves: Moves, amount: Counts, arc: int) -> int:
    """Drop the moves at the top of the arc whose customers have gone, and return the next."""
    move = moves.arcs.top[arc]
    while move != _NONE and amount[moves.source[move]] == 0:
        move = int32(_without_top(moves.loss, moves.child, moves.sibling, move))
        moves.arcs.top[arc] = move
        moves.arcs.least_loss[arc] = np.inf if move == _NONE else moves.loss[move]
    return int(move)


class PathSearch(NamedTuple):
    """Dijkstra's memory, by node but for the heap."""

    distance: Floats
    previous: Indices
    move: Indices  # the move that reached the node, or -1 for a spare place
    touched: Indices
    heap_key: Floats
    heap_node: Indices

    @classmethod
    def empty(cls, moves: Moves) -> "PathSearch":
        nodes = len(moves.arcs.first)
        pushes = len(moves.arcs.key) + 2 * nodes
        previous, move, touched = np.empty((3, nodes), np.int32)
        heap = np.empty(pushes), np.empty(pushes, np.int32)
        return cls(np.full(nodes, np.inf), previous, move, touched, *heap)


@inner
def _shortest_path(
    choices: Choices,
    moves: Moves,
    search: PathSearch,
    capacity: Counts,
    filled: Counts,
    surplus: Counts,
    price: Floats,
    origin: int,
) -> int:
    """Find the nearest shortage, raise the prices on the way, and return its node."""
    distance, previous, reached_by, touched, keys, items = search
    heads, _, least_loss, first_arc, degree, _, _ = moves.arcs
    unserved = len(capacity)
    distance[origin], touched[0], keys[0], items[0] = 0.0, origin, 0.0, origin
    queued = seen = int64(1)
    nearest, end = np.inf, origin
    while queued and keys[0] < nearest:
        so_far, node = keys[0], items[0]
        queued = heap_pop(keys, items, queued)
        if so_far > distance[node]:
            continue
        # After a node's moves come its spare places: a site can fill one, and any site that
        # is not empty can give one up.
        last_arc, own_price = first_arc[node] + degree[node], price[node]
        for arc in range(first_arc[node], last_arc + (unserved if node == unserved else 1)):
            if arc < last_arc:
                head = uint32(heads[uint64(arc)])
                reduced = least_loss[uint64(arc)] - own_price + price[head]
                if so_far + max(0.0, reduced) >= min(distance[head], nearest):
                    continue
                move, cost = _best_move(moves, choices.amount, arc), least_loss[arc]
            else:
                head, cost = uint32(arc - last_arc if node == unserved else unserved), 0.0
                move = _NONE
                if filled[head] == 0 if node == unserved else filled[node] == capacity[node]:
                    continue
            further = so_far + max(0.0, cost - own_price + price[head])
            if further < distance[head] and further < nearest:
                if distance[head] == np.inf:
                    touched[seen] = head
                    seen += 1
                distance[head], previous[head], reached_by[head] = further, node, move
                if surplus[head] < 0:
                    nearest, end = further, int64(head)
                else:
                    queued = heap_push(keys, items, queued, further, head)
    for node in touched[:seen]:
        price[node] += max(0.0, nearest - distance[node])
        distance[node] = np.inf
    return end


@kernel
def balance(
    choices: Choices,
    moves: Moves,
    search: PathSearch,
    capacity: Counts,
    filled: Counts,
    surplus: Counts,
    price: Floats,
    used: int,
    paths: int,
) -> int:
    """Remove surpluses along at most `paths` paths, or until `moves` is nearly full.

    `filled` is the places of each site that count as taken, and `surplus` the customers beyond
    them. Pass `used` = 0 with empty `moves`, and later what the last call returned.
    """
    amount, unserved = choices.amount, len(capacity)
    if used == 0:
        for place in range(len(amount)):
            if amount[place]:
                used = _offer_moves(choices, moves, place, used)
    for origin in range(unserved + 1):
        while surplus[origin] > 0:
            if paths == 0 or used + choices.width * (unserved + 1) > len(moves.loss):
                return used
            paths -= 1
            end = _shortest_path(choices, moves, search, capacity, filled, surplus, price, origin)
            size, node = min(surplus[origin], -surplus[end]), end
            while node != origin:
                before, move = search.previous[node], search.move[node]
                if move != _NONE:
                    # Someone who only passes through a site is not limited by what they hold there.
                    earlier = search.move[before] if before != origin else _NONE
                    if earlier == _NONE or moves.target[earlier] != moves.source[move]:
                        size = min(size, amount[moves.source[move]])
                elif node == unserved:
                    size = min(size, capacity[before] - filled[before])
                else:
                    size = min(size, filled[node])
                node = before
            surplus[origin] -= size
            surplus[end] += size
            node = end
            while node != origin:
                before, move = search.previous[node], search.move[node]
                if move != _NONE:
                    target = int64(moves.target[move])
                    if amount[target] == 0:
                        used = _offer_moves(choices, moves, target, used)
                    amount[moves.source[move]] -= size
                    amount[target] += size
                elif node == unserved:
                    filled[before] += size
                else:
                    filled[node] -= size
                node = before
    return used


_FIRST_WIDTH = 5
_BYTES_A_CHOICE = 70
# A path may read an arc for every two sites, so with many sites the clock is read more often.
_PATHS_BETWEEN_CHECKS, _FEWEST_PATHS, _ARCS_BETWEEN_CHECKS = 5000, 100, 50_000_000
# Relative differences below this come from rounding in the prices.
_TIE = 1e-13


class Preferences(NamedTuple):
    """By customer, the two greatest values less price. Being unserved is one of the options."""

    best: Floats
    second: Floats
    site: Indices  # the column that gives `best` and serves them; past the last, for none

    def without(self, slot: int) -> Floats:
        """What each customer can earn away from that column."""
        return np.where(self.site == slot, self.second, self.best)


class Transport(NamedTuple):
    earned: float  # with the unserved at their value
    magnitude: float  # the sum of the absolute terms of `earned`
    unserved: int
    site_price: Floats
    preferences: Preferences
    choices: Choices

    def assignment(self, sites: Indices) -> Assignment:
        width, node, value, amount = self.choices
        places = np.flatnonzero((amount > 0) & (node < len(sites)))
        customer = (places // width).astype(np.int32)
        return Assignment(sites[node[places]], customer, amount[places], value[places])


def solve_transport(
    columns: Columns,
    capacity: Counts,
    counts: Counts,
    unserved_value: float,
    site_price: Floats,
    control: Control,
    assigned: Indices | None = None,
    must_beat: float = -np.inf,
    on_draft: Callable[[Transport], object] | None = None,
) -> Transport:
    """Any `site_price` of at least 0 will do as a start; the nearer the answer, the quicker.

    `assigned` is where each customer starts if it ties for their best, as in `Preferences.site`.
    Trips that share a street tie by the thousand, so prices alone make a poor start.

    Each customer is offered only their few best sites. If the final prices show that someone
    would rather go elsewhere, it starts again from them with more. But a result that does not
    earn more than `must_beat` is returned as it is: feasible, and perhaps not optimal. So are
    the drafts before each new start, which `on_draft` may keep in case the run is stopped.
    """
    sites = len(capacity)
    # A site with no places would keep a price that nobody pays.
    columns = columns._replace(end=np.where(capacity > 0, columns.end, columns.start))
    can_fill = capacity < counts.sum()
    price = np.append(site_price * can_fill, 0.0)
    width = _FIRST_WIDTH if can_fill.any() else 3
    margin = price.max() / 4
    assigned = np.full(len(counts), -1, np.int32) if assigned is None else assigned
    while True:
        choices, preferences, load = _choose(
            columns, counts, unserved_value, price, assigned, width, margin
        )
        moved = _settle(choices, load, capacity, price, control)
        used = np.flatnonzero(choices.amount)
        terms = choices.amount[used] * choices.value[used]
        earned, magnitude = float(terms.sum()), float(np.abs(terms).sum())
        totals = earned, magnitude, int(choices.amount[width - 1 :: width].sum())
        if moved and earned > must_beat:
            # A customer whose count is 0 uses no place, and stays with the unserved.
            places = np.arange(width - 1, width * len(counts), width)
            places[used // width] = used
            assigned = choices.node[places]
            offered = choices.value[places] - price[assigned]
            preferences = _choose(columns, counts, unserved_value, price, assigned, 3, 0.0)[1]
            rounding = 4 * _TIE * (price.max() + np.abs(offered))
            everything = width > sites and margin == np.inf
            if not everything and counts[preferences.best > offered + rounding].any():
                if on_draft:
                    on_draft(Transport(*totals, price[:-1].copy(), preferences, choices))
                width = _wider(width, sites, len(counts))
                margin = np.inf if width > min(sites, 2 * _FIRST_WIDTH) else margin
                continue
        return Transport(*totals, price[:-1], preferences, choices)


def _wider(width: int, sites: int, customers: int) -> int:
    width = min(2 * width - 1, max(3, sites + 1))
    if (needed := _BYTES_A_CHOICE * customers * width) > 1e8:  # asking takes a moment too
        require_memory(needed, f"Assigning {customers:,} customers", "Lower `reach` or k.")
    return width


def _choose(
    columns: Columns,
    counts: Counts,
    unserved_value: float,
    price: Floats,
    assigned: Indices,
    width: int,
    margin: float,
) -> tuple[Choices, Preferences, Counts]:
    """Put everyone where they like best at `price`. Also returns each node's load.

    A site is no choice unless it would beat staying away once its price fell by `margin`.
    """
    size = len(counts) * width
    choices = Choices(width, np.empty(size, np.int32), np.empty(size), np.empty(size, np.int64))
    best, second = np.empty((2, len(counts)))
    preferences = Preferences(best, second, assigned.copy())
    load = np.zeros(len(price), np.int64)
    _rank_choices(
        columns, counts, unserved_value, unserved_value - margin, price, choices, preferences, load
    )
    return choices, preferences, load


@kernel
def _rank_choices(
    columns: Columns,
    counts: Counts,
    unserved_value: float,
    least_net: float,
    price: Floats,
    choices: Choices,
    preferences: Preferences,
    load: Counts,
) -> None:
    """`preferences.site` comes in as the sites to keep on a tie."""
    width, node, value, amount = choices
    best, second, assigned = preferences
    unserved, top_price = len(columns.start), 0.0
    # Until the last loop, these hold the starting site's value and the worst net value kept.
    start_value, to_beat = best, second
    for place in range(len(node)):
        node[place], value[place], amount[place] = -1, -np.inf, 0
    for j in range(len(counts)):
        to_beat[j] = least_net
        start_value[j] = unserved_value if assigned[j] == unserved else -np.inf
    for site in range(unserved):
        customers = columns.customer[columns.start[site] : columns.end[site]]
        values = columns.value[columns.start[site] : columns.end[site]]
        top_price = max(top_price, price[site])
        for pair in range(len(values)):
            soon = int64(customers[min(pair + LOOK_AHEAD, len(values) - 1)])
            prefetch(assigned, soon)
            prefetch(to_beat, soon)
            prefetch(node, soon * width)
            prefetch(value, soon * width)
            customer, net = uint32(customers[pair]), values[pair] - price[site]
            if assigned[customer] == site:
                start_value[customer] = values[pair]
            if net > to_beat[customer] and values[pair] > unserved_value:
                first = customers[pair] * width
                place = last = first + width - 2
                while place > first and value[place - 1] - price[node[place - 1]] < net:
                    node[place], value[place] = node[place - 1], value[place - 1]
                    place -= 1
                node[place], value[place] = site, values[pair]
                to_beat[customer] = max(least_net, value[last] - price[node[last]])
    for j in range(len(counts)):
        first, last = j * width, (j + 1) * width - 1
        node[last], value[last] = unserved, unserved_value
        net = value[first] - price[node[first]]
        runner_up = value[first + 1] - price[node[first + 1]]
        place, top = (first, net) if net > unserved_value else (last, unserved_value)
        if start_value[j] - price[assigned[j]] >= top - _TIE * (top_price + abs(top)):
            place = last if assigned[j] == unserved else first
            while node[place] != assigned[j] and place < last - 1:
                place += 1
            node[place], value[place] = assigned[j], start_value[j]
        amount[place] = counts[j]
        load[node[place]] += counts[j]
        # Where the start is not the first choice, the two tie.
        assigned[j], best[j] = node[place], top
        second[j] = max(runner_up, unserved_value) if place == first else max(net, unserved_value)
        if place == last:
            second[j] = top


def _settle(
    choices: Choices, load: Counts, capacity: Counts, price: Floats, control: Control
) -> bool:
    """Move customers and prices until they are optimal. Returns whether anything had to change."""
    filled = np.where(price[:-1] > 0, capacity, np.minimum(load[:-1], capacity))
    surplus = load - np.append(filled, load.sum() - filled.sum())
    if not surplus.any():
        return False
    paths = min(_PATHS_BETWEEN_CHECKS, _FEWEST_PATHS + _ARCS_BETWEEN_CHECKS // len(price) ** 2)
    while surplus.any():
        held = int(np.count_nonzero(choices.amount))
        moves = Moves.empty(choices.width * (2 * held + 2 * len(price)), len(price))
        search, used = PathSearch.empty(moves), 0
        while surplus.any() and used + choices.width * len(price) <= len(moves.loss):
            control.check()
            state = capacity, filled, surplus, price
            used = balance(choices, moves, search, *state, used, paths)
    np.maximum(price - price[-1], 0.0, out=price)
    return True
