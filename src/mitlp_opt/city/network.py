"""Roads as a directed graph."""

import numpy as np

from mitlp_opt.arrays import Counts, Floats, Indices, offsets
from mitlp_opt.city.city import Arcs, Network


def curve_order(xy: Floats) -> Counts:
    """The points along a Z-order curve. Those in one cell keep their order."""
    corner = xy.min(0)
    side = float((xy - corner).max()) or 1.0
    cells = ((xy - corner) / side * (2**24 - 1)).astype(np.int64)
    for shift, mask in (
        (16, 0x0000FFFF0000FFFF),
        (8, 0x00FF00FF00FF00FF),
        (4, 0x0F0F0F0F0F0F0F0F),
        (2, 0x3333333333333333),
        (1, 0x5555555555555555),
    ):
        cells = (cells | cells << shift) & mask
    return np.argsort(cells[:, 0] | cells[:, 1] << 1, kind="stable")


def build_network(nodes: int, tail: Indices, head: Indices, length: Floats) -> Network:
    """Of parallel arcs the shortest is kept, and loops are dropped. Heads are in rising order."""
    proper = tail != head
    tail, head, length = tail[proper], head[proper], length[proper]
    return Network(_arcs(nodes, tail, head, length), _arcs(nodes, head, tail, length))


def tails(arcs: Arcs) -> Indices:
    return np.repeat(np.arange(len(arcs.start) - 1, dtype=np.int32), np.diff(arcs.start))


def pair_keys(first: Indices, second: Indices) -> Counts:
    """One number for each pair, which sorts as the pairs do."""
    keys = first.astype(np.int64)
    keys <<= 32
    keys |= second
    return keys


def key_pairs(keys: Counts) -> tuple[Indices, Indices]:
    return (keys >> 32).astype(np.int32), keys.astype(np.int32)


def distinct(keys: Counts) -> Counts:
    """The distinct keys in rising order. Sorts in place, much faster than `np.unique`."""
    keys.sort()
    first = np.ones(len(keys), np.bool_)
    np.not_equal(keys[1:], keys[:-1], out=first[1:])
    return keys if first.all() else keys[first]


def road_keys(arcs: Arcs) -> Counts:
    """Each pair of joined nodes once, the lower first, whichever ways the road runs."""
    tail = tails(arcs)
    return distinct(pair_keys(np.minimum(tail, arcs.head), np.maximum(tail, arcs.head)))


def _arcs(nodes: int, tail: Indices, head: Indices, length: Floats) -> Arcs:
    keys = pair_keys(tail, head)
    order = np.argsort(keys)
    firsts = np.flatnonzero(np.diff(keys[order], prepend=-1))
    kept = order[firsts]
    shortest = np.minimum.reduceat(length[order], firsts)
    return Arcs(offsets(np.bincount(tail[kept], minlength=nodes)), head[kept], shortest)
