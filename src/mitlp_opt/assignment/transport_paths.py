"""Successive shortest paths between sites, from any starting prices.

Every customer sits where value less price is greatest, so some sites are over capacity and some
priced ones are under it. Each path moves customers along a chain of sites from a surplus to a
shortage, and raises prices so that everyone still sits where they like best.

The graph has a node for each site and a last one for being unserved, which is also where spare
places go. Its arc from a to b stands for the customer at a who loses least by moving to b. That
loss does not depend on prices, so each arc keeps its customers in a pairing heap.
"""

from typing import NamedTuple

import numpy as np
from numba import int32, int64

from mitlp_opt.arrays import Counts, Floats, Indices
from mitlp_opt.runtime.heap import heap_pop, heap_push
from mitlp_opt.runtime.jit import inner, kernel

_NONE = -1


class Choices(NamedTuple):
    """Customer j's choices are places `j * width` onwards, best first; unused ones are -1."""

    width: int
    node: Indices
    value: Floats
    amount: Counts


class Moves(NamedTuple):
    """Possible moves, in one pairing heap for each arc. Arcs are found by hashing their ends."""

    loss: Floats
    source: Indices  # places in `Choices`
    target: Indices
    child: Indices
    sibling: Indices
    arc_key: Counts
    arc_top: Indices
    next_arc: Indices  # from the same node
    first_arc: Indices

    @classmethod
    def empty(cls, moves: int, nodes: int) -> "Moves":
        arcs = 1 << (2 * min(moves, nodes * nodes)).bit_length()
        source, target, child, sibling = np.empty((4, moves), np.int32)
        arc_top, next_arc = np.empty((2, arcs), np.int32)
        keys, first = np.full(arcs, _NONE, np.int64), np.full(nodes, _NONE, np.int32)
        return cls(np.empty(moves), source, target, child, sibling, keys, arc_top, next_arc, first)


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
    keys, nodes = moves.arc_key, len(moves.first_arc)
    first = source - source % width
    for target in range(first, first + width):
        if target == source or node[target] == _NONE:
            continue
        key = int64(node[source]) * nodes + node[target]
        arc = (key * 0x2545F491 >> 11) & (len(keys) - 1)
        while keys[arc] != key and keys[arc] != _NONE:
            arc = (arc + 1) & (len(keys) - 1)
        if keys[arc] == _NONE:
            keys[arc], moves.arc_top[arc] = key, _NONE
            moves.next_arc[arc], moves.first_arc[node[source]] = moves.first_arc[node[source]], arc
        moves.loss[used] = value[source] - value[target]
        moves.source[used], moves.target[used], moves.child[used] = source, target, _NONE
        top, new = moves.arc_top[arc], int32(used)
        moves.arc_top[arc] = _meld(moves.loss, moves.child, moves.sibling, top, new)
        used += 1
    return used


class Search(NamedTuple):
    """Dijkstra's memory, by node but for the heap."""

    distance: Floats
    previous: Indices
    move: Indices  # the move that reached the node, or -1 for a spare place
    touched: Indices
    heap_key: Floats
    heap_node: Indices

    @classmethod
    def empty(cls, moves: Moves) -> "Search":
        nodes = len(moves.first_arc)
        pushes = len(moves.arc_key) + 2 * nodes
        previous, move, touched = np.empty((3, nodes), np.int32)
        heap = np.empty(pushes), np.empty(pushes, np.int32)
        return cls(np.full(nodes, np.inf), previous, move, touched, *heap)


@inner
def _shortest_path(
    choices: Choices,
    moves: Moves,
    search: Search,
    capacity: Counts,
    filled: Counts,
    surplus: Counts,
    price: Floats,
    origin: int,
) -> int:
    """Find the nearest shortage, raise the prices on the way, and return its node."""
    distance, previous, reached_by, touched, keys, items = search
    loss, source, child, sibling = moves.loss, moves.source, moves.child, moves.sibling
    unserved = len(capacity)
    distance[origin], touched[0], keys[0], items[0] = 0.0, origin, 0.0, origin
    queued = seen = int64(1)
    nearest, end = np.inf, origin
    while queued and keys[0] < nearest:
        so_far, node = keys[0], items[0]
        queued = heap_pop(keys, items, queued)
        if so_far > distance[node]:
            continue
        arc = moves.first_arc[node]
        # After a node's moves come its spare places: a site can fill one, and any site that
        # is not empty can give one up.
        spare, last_spare = (0, unserved) if node == unserved else (unserved, unserved + 1)
        while arc != _NONE or spare < last_spare:
            if arc != _NONE:
                move = moves.arc_top[arc]
                while move != _NONE and choices.amount[source[move]] == 0:
                    move = int32(_without_top(loss, child, sibling, move))
                moves.arc_top[arc] = move
                arc = moves.next_arc[arc]
                if move == _NONE:
                    continue
                head, cost = int64(choices.node[moves.target[move]]), loss[move]
            else:
                head, cost, move = int64(spare), 0.0, int32(_NONE)
                spare += 1
                if filled[head] == 0 if node == unserved else filled[node] == capacity[node]:
                    continue
            further = so_far + max(0.0, cost - price[node] + price[head])
            if further < distance[head] and further < nearest:
                if distance[head] == np.inf:
                    touched[seen] = head
                    seen += 1
                distance[head], previous[head], reached_by[head] = further, node, move
                if surplus[head] < 0:
                    nearest, end = further, head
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
    search: Search,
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
