"""A contraction hierarchy over a nested dissection, for shortest roads in bulk.

Nodes are ranked, and shortcuts are added so that every shortest road first climbs in rank and
then descends. A search from a node then meets only its ancestors in the elimination tree. This
is the customizable contraction hierarchy of Dibbelt, Strasser and Wagner.

An edge e joins a node to a higher one. Arc 2e climbs it and arc 2e + 1 descends it.
"""

import math
from importlib.util import find_spec
from typing import NamedTuple

import numpy as np
from numba import uint64

from mitlp_opt.city.city import Arcs
from mitlp_opt.city.network import distinct, key_pairs, pair_keys, tails
from mitlp_opt.core.arrays import Counts, Indices, Mask, offsets, where
from mitlp_opt.core.errors import InputError
from mitlp_opt.core.jit import kernel
from mitlp_opt.core.memory import require_memory

FAR = 2**61  # above any weight, and safe to add to itself
_EDGE_BYTES = 100
_FINEST_UNIT = 1e-12
# Most junctions have at most three roads, and taking those out first adds no links. That leaves
# the ordering, which can use only one core, a fraction of the graph.
_MOST_MINOR_LINKS = 3
_ROUNDS = 8
_ONE = np.uint64(1)  # an unsigned index spares a kernel the test for a negative one


def rank_nodes(links: Counts, nodes: int) -> Indices:
    """The node at each rank. `links` are the sorted keys of joined pairs, in both directions."""
    is_left, order = np.ones(nodes, np.bool_), []
    # Scrambled, or only the last node of a numbered street would win each round.
    priority = np.arange(nodes, dtype=np.uint32) * np.uint32(0x9E3779B1)
    for _ in range(_ROUNDS):
        first, second = key_pairs(links)
        is_minor = is_left & (np.bincount(first, minlength=nodes) <= _MOST_MINOR_LINKS)
        is_minor[first[is_minor[second] & (priority[first] < priority[second])]] = False
        order.append(where(is_minor))
        is_left &= ~is_minor
        links = _bypass(links, first, second, is_minor)
    return np.concatenate([*order, _order_rest(links, is_left)])


def _bypass(links: Counts, first: Indices, second: Indices, leaving: Mask) -> Counts:
    """The links once each leaving node's neighbours, none of which leave, are joined instead."""
    outward = leaving[first]
    parts, hub, end = [links[~outward & ~leaving[second]]], first[outward], second[outward]
    for step in range(1, _MOST_MINOR_LINKS):
        same = hub[step:] == hub[:-step]
        one, other = end[step:][same], end[:-step][same]
        parts += [pair_keys(one, other), pair_keys(other, one)]
    return distinct(np.concatenate(parts))


def _order_rest(links: Counts, is_left: Mask) -> Indices:
    if not len(links):
        return where(is_left)
    first, second = key_pairs(links)
    number = np.cumsum(is_left) - 1
    start = offsets(np.bincount(number[first], minlength=number[-1] + 1))
    order = _nested_dissection if find_spec("pymetis") else _minimum_degree
    return where(is_left)[order(start, number[second])]


def _nested_dissection(start: Counts, neighbour: Counts) -> Indices:
    import pymetis

    width = pymetis.zero_copy_dtype()
    graph = pymetis.CSRAdjacency(start.astype(width), neighbour.astype(width))
    return np.array(pymetis.nested_dissection(graph)[0], np.int32)


def _minimum_degree(start: Counts, neighbour: Counts) -> Indices:
    """For the platforms where pymetis has no wheel. Searches are somewhat slower, and agree.

    SciPy gives SuperLU's ordering only with a factorisation, so this asks for the cheapest one.
    """
    from scipy.sparse import csc_array, diags_array
    from scipy.sparse.linalg import spilu

    pattern = np.ones(len(neighbour)), neighbour.astype(np.int32), start.astype(np.int32)
    matrix = csc_array(pattern, (len(start) - 1,) * 2) + diags_array(np.diff(start) + 1.0)
    cheapest = {"drop_tol": 1, "fill_factor": 1, "diag_pivot_thresh": 0}
    factors = spilu(matrix, permc_spec="MMD_AT_PLUS_A", options={"SymmetricMode": True}, **cheapest)
    return np.argsort(factors.perm_c).astype(np.int32)


class Climb(NamedTuple):
    """The arcs between each node and higher ones that a shortest road can use, in one direction."""

    start: Counts
    head: Indices
    weight: Counts
    arc: Indices


class Hierarchy(NamedTuple):
    """Apart from the indices of `rank` and the values of `reaches`, nodes are named by rank."""

    rank: Indices
    parent: Indices  # -1 at a root
    up: Climb
    down: Climb
    halves: Indices  # by arc: the two arcs that a shortcut stands for, or -1 for a road
    reaches: Indices  # by arc: the node at its end
    unit: float  # the length of one unit of weight


def build_hierarchy(
    roads: Arcs, *, for_routes: bool = True, like: Hierarchy | None = None
) -> Hierarchy:
    """A hierarchy for routes breaks ties between them, which lengthens each road a little.

    Otherwise its unit is a power of ten, so that sums of decimal lengths are exact. `like` is
    another hierarchy of the same roads, whose order of the nodes saves half the work.
    """
    nodes, tail = len(roads.start) - 1, tails(roads)
    links = distinct(np.concatenate([pair_keys(tail, roads.head), pair_keys(roads.head, tail)]))
    first, neighbour = key_pairs(links)
    link_start = offsets(np.bincount(first, minlength=nodes))
    node_at = rank_nodes(links, nodes) if like is None else np.argsort(like.rank).astype(np.int32)
    rank = np.empty(nodes, np.int32)
    rank[node_at] = np.arange(nodes)
    parent, start, upper = _add_shortcuts(link_start, neighbour, node_at, rank)
    lower = np.repeat(np.arange(nodes, dtype=np.int32), np.diff(start))

    source, target = rank[tail], rank[roads.head]
    road_edges = pair_keys(np.minimum(source, target), np.maximum(source, target))
    road_arcs = 2 * np.searchsorted(pair_keys(lower, upper), road_edges) + (source > target)
    total = float(roads.length.sum())
    unit = max(1e-9, total / 2**60) if for_routes else _decimal_unit(total)
    weight = np.full(2 * len(upper), FAR, np.int64)
    weight[road_arcs] = np.rint(roads.length / unit).astype(np.int64)
    if for_routes:
        weight[road_arcs] += _tie_breaks(tail, roads.head)
    halves = np.full((len(weight), 2), -1, np.int32)
    _weigh_shortcuts(start, upper, weight, halves)
    shortest = weight.copy()
    _shorten_through_higher(start, upper, shortest)
    useful = (weight == shortest) & (weight < FAR)

    def climb(direction: int) -> Climb:
        edges = np.flatnonzero(useful[direction::2])
        arcs = (2 * edges + direction).astype(np.int32)
        return Climb(np.searchsorted(edges, start), upper[edges], weight[arcs], arcs)

    reaches = np.column_stack([node_at[upper], node_at[lower]]).ravel()
    return Hierarchy(rank, parent, climb(0), climb(1), halves, reaches, unit)


def _decimal_unit(total: float) -> float:
    """The finest in which a way out along all the roads, and back, stays well below FAR."""
    return 10.0 ** math.ceil(math.log10(max(_FINEST_UNIT, 8 * total / FAR)))


def _tie_breaks(tail: Indices, head: Indices) -> Counts:
    """Up to a micrometre for each road, so that no weight is zero and equal routes differ.

    Which of two equal routes is taken then depends on the roads alone, not on the ranking.
    """
    mixed = pair_keys(tail, head).view(np.uint64)
    for _ in range(2):
        mixed = (mixed ^ mixed >> np.uint64(31)) * np.uint64(0x9E3779B97F4A7C15)
    return (mixed >> np.uint64(54)).astype(np.int64) + 1


def _add_shortcuts(
    link_start: Counts, neighbour: Indices, node_at: Indices, rank: Indices
) -> tuple[Indices, Counts, Indices]:
    """The elimination tree, and each node's higher neighbours in rising order."""
    nodes = len(rank)
    parent, degree = np.full(nodes, -1, np.int32), np.zeros(nodes, np.int64)
    graph = (link_start, neighbour, node_at, rank, parent)
    _eliminate(*graph, np.full(nodes, -1, np.int32), degree, np.empty(0, np.int32))
    start = offsets(degree)
    edges = int(start[-1])
    way_round = "Check that each road joins nearby nodes, or use a smaller area."
    require_memory(edges * _EDGE_BYTES, "Preparing the roads for routing", way_round)
    if edges >= 2**30:
        raise InputError(f"The roads need {edges:,} shortcuts; the limit is 2^30. {way_round}")
    upper = np.empty(edges, np.int32)
    _eliminate(*graph, np.full(nodes, -1, np.int32), start[:-1].copy(), upper)
    return parent, start, upper


@kernel
def _eliminate(
    link_start: Counts,
    neighbour: Indices,
    node_at: Indices,
    rank: Indices,
    parent: Indices,
    seen: Indices,
    cursor: Counts,
    upper: Indices,
) -> None:
    """Advance `cursor` once for each edge of a node, and write the edges if there is room."""
    for high in range(len(rank)):
        node = node_at[high]
        for link in range(link_start[node], link_start[node + 1]):
            low = rank[neighbour[link]]
            while low < high and seen[low] != high:
                seen[low] = high
                if len(upper):
                    upper[cursor[low]] = high
                cursor[low] += 1
                if parent[low] < 0:
                    parent[low] = high
                low = parent[low]


@kernel
def _weigh_shortcuts(start: Counts, upper: Indices, weight: Counts, halves: Indices) -> None:
    """Give each arc the weight of the best way between its ends through lower nodes."""
    up, down = weight[::2], weight[1::2]
    for low in range(len(start) - 1):
        end = uint64(start[low + 1])
        for i in range(uint64(start[low]), end):
            k = uint64(start[upper[i]])
            for j in range(i + _ONE, end):
                while upper[k] != upper[j]:
                    k += _ONE
                if down[i] + up[j] < up[k]:
                    up[k] = down[i] + up[j]
                    halves[2 * k, 0], halves[2 * k, 1] = 2 * i + 1, 2 * j
                if down[j] + up[i] < down[k]:
                    down[k] = down[j] + up[i]
                    halves[2 * k + 1, 0], halves[2 * k + 1, 1] = 2 * j + 1, 2 * i
                k += _ONE


@kernel
def _shorten_through_higher(start: Counts, upper: Indices, weight: Counts) -> None:
    """Lower each weight to the true distance. An arc that this improves is never needed."""
    up, down = weight[::2], weight[1::2]
    for low in range(len(start) - 2, -1, -1):
        end = uint64(start[low + 1])
        for i in range(uint64(start[low]), end):
            k, rising, falling = uint64(start[upper[i]]), up[i], down[i]
            for j in range(i + _ONE, end):
                while upper[k] != upper[j]:
                    k += _ONE
                up[j], down[j] = min(up[j], rising + up[k]), min(down[j], down[k] + falling)
                rising, falling = min(rising, up[j] + down[k]), min(falling, up[k] + down[j])
                k += _ONE
            up[i], down[i] = rising, falling
