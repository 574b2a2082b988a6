"""Road distances in a few microseconds, from labels on the top of the hierarchy.

A search spends nearly all its time among the highest nodes, so their distances to and from
their own ancestors are worked out once. An ancestor is named by its depth in the tree.
"""

from typing import NamedTuple

import numpy as np
from numba import uint32, uint64

from mitlp_opt.city.hierarchy import FAR, Climb, Hierarchy
from mitlp_opt.core.arrays import Counts, Indices, offsets
from mitlp_opt.core.control import Control, spans
from mitlp_opt.core.jit import inner, kernel

_ENTRIES_A_PAIR = 500
_MOST_ENTRIES = 4_000_000  # in each direction; more would only trade arithmetic for cache misses
_FEWEST_BELOW = 16  # nodes under one that is worth a label
_PAIRS_A_CHUNK = 16384


class Labels(NamedTuple):
    """The label of the node of rank n is `start[n]:start[n + 1]`; most are empty."""

    depth: Indices
    chain_top: Indices  # where the run of parents n + 1, n + 2, ... ends
    start: Counts
    up: Counts
    down: Counts


def build_labels(hierarchy: Hierarchy, most_entries: float = np.inf) -> Labels:
    parent = hierarchy.parent
    depth, below = np.zeros(len(parent), np.int32), np.zeros(len(parent), np.int32)
    _measure_tree(parent, depth, below)
    # A parent has more below it than its child, so the ancestors of a labelled node are labelled.
    order = np.argsort(-below, kind="stable")
    fits = np.cumsum(depth[order] + 1) <= min(most_entries, _MOST_ENTRIES)
    top = order[fits & (below[order] >= _FEWEST_BELOW)]
    sizes = np.zeros(len(parent), np.int64)
    sizes[top] = depth[top] + 1
    start = offsets(sizes)
    up, down = np.full((2, start[-1]), FAR, np.int64)
    _fill_labels(hierarchy.up, start, up)
    _fill_labels(hierarchy.down, start, down)
    ends = np.flatnonzero(parent != np.arange(1, len(parent) + 1)).astype(np.int32)
    return Labels(depth, np.repeat(ends, np.diff(ends, prepend=-1)), start, up, down)


def scratch_for(labels: Labels) -> Counts:
    """Working space for `road_weight`, for one thread."""
    return np.full((4, int(labels.depth.max()) + 2), FAR, np.int64)


def road_weights(
    hierarchy: Hierarchy, source: Indices, target: Indices, control: Control
) -> Counts:
    """`road_weight` for many pairs of nodes."""
    # For few pairs, filling many labels would take longer than the searches that they spare.
    labels = build_labels(hierarchy, _ENTRIES_A_PAIR * len(source))
    weight = np.empty(len(source), np.int64)

    def weigh(span: slice) -> None:
        ends = source[span], target[span]
        _weigh_pairs(hierarchy, labels, *ends, scratch_for(labels), weight[span])

    list(control.map(weigh, spans(len(source), _PAIRS_A_CHUNK), "measuring legs"))
    return weight


@kernel
def _weigh_pairs(
    hierarchy: Hierarchy,
    labels: Labels,
    source: Indices,
    target: Indices,
    scratch: Counts,
    weight: Counts,
) -> None:
    for pair in range(len(weight)):
        weight[pair] = road_weight(hierarchy, labels, source[pair], target[pair], scratch)


@inner
def road_weight(hierarchy: Hierarchy, labels: Labels, a: int, b: int, scratch: Counts) -> int:
    """The weight of the shortest road from node `a` to node `b`, or FAR."""
    source, target = hierarchy.rank[a], hierarchy.rank[b]
    low, high = source, target
    while labels.chain_top[low] != labels.chain_top[high]:
        low, high = hierarchy.parent[labels.chain_top[min(low, high)]], max(low, high)
        if low < 0:
            return FAR
    shared = labels.depth[max(low, high)] + 1
    outward, inward = scratch[0], scratch[1]
    _spread(hierarchy.parent, hierarchy.up, labels, labels.up, source, shared, outward, scratch)
    _spread(hierarchy.parent, hierarchy.down, labels, labels.down, target, shared, inward, scratch)
    best = FAR
    for depth in range(shared):
        best = min(best, outward[depth] + inward[depth])
    return best


@inner
def _spread(
    parent: Indices,
    arcs: Climb,
    labels: Labels,
    entries: Counts,
    node: int,
    shared: int,
    weight: Counts,
    scratch: Counts,
) -> None:
    """Set the first `shared` of `weight` to the climbs from `node` to its ancestors.

    It follows the arcs as far as the labelled ancestors, and takes the rest from their labels.
    """
    direct, met, depth = scratch[2], scratch[3], labels.depth
    for level in range(shared):
        weight[level] = FAR
    direct[depth[node]], met[0], count = 0, node, uint64(1)
    while node >= 0 and labels.start[node] == labels.start[node + 1]:
        here = weight[depth[node]] = direct[depth[node]]
        end = arcs.start[node + 1] if here < FAR else 0
        for place in range(uint64(arcs.start[node]), uint64(end)):
            head = uint32(arcs.head[place])
            level, through = uint32(depth[head]), here + arcs.weight[place]
            met[count] = head  # which counts only if it is reached for the first time
            count += uint64((direct[level] == FAR) & (through < FAR))
            direct[level] = min(direct[level], through)
        node = parent[node]
    for ancestor in met[:count]:
        level = depth[ancestor]
        here, direct[level] = direct[level], FAR
        label = entries[labels.start[ancestor] : labels.start[ancestor + 1]]
        if level >= shared or here < weight[level]:  # otherwise another label has covered it
            for higher in range(min(len(label), shared)):
                weight[higher] = min(weight[higher], here + label[higher])


@kernel
def _measure_tree(parent: Indices, depth: Indices, below: Indices) -> None:
    for node in range(len(parent)):
        if parent[node] >= 0:
            below[parent[node]] += below[node] + 1
    for node in range(len(parent) - 1, -1, -1):
        if parent[node] >= 0:
            depth[node] = depth[parent[node]] + 1


@kernel
def _fill_labels(arcs: Climb, start: Counts, entries: Counts) -> None:
    for node in range(len(start) - 2, -1, -1):
        if start[node + 1] > start[node]:
            own = entries[start[node] : start[node + 1]]
            own[-1] = 0
            for place in range(arcs.start[node], arcs.start[node + 1]):
                head, weight = arcs.head[place], arcs.weight[place]
                label = entries[start[head] : start[head + 1]]
                for depth in range(len(label)):
                    own[depth] = min(own[depth], weight + label[depth])
