"""An order of the nodes that needs few shortcuts: minor junctions, then a nested dissection."""

import numpy as np

from mitlp_opt.arrays import Counts, Indices, Mask, offsets, where
from mitlp_opt.city.network import distinct, key_pairs, pair_keys

# Most junctions have at most three roads, and taking those out first adds no links. That leaves
# METIS, which can use only one core, a fraction of the graph.
_MOST_MINOR_LINKS = 3
_ROUNDS = 8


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
    return np.concatenate([*order, _dissect(links, is_left)])


def _bypass(links: Counts, first: Indices, second: Indices, leaving: Mask) -> Counts:
    """The links once each leaving node's neighbours, none of which leave, are joined instead."""
    outward = leaving[first]
    parts, hub, end = [links[~outward & ~leaving[second]]], first[outward], second[outward]
    for step in range(1, _MOST_MINOR_LINKS):
        same = hub[step:] == hub[:-step]
        one, other = end[step:][same], end[:-step][same]
        parts += [pair_keys(one, other), pair_keys(other, one)]
    return distinct(np.concatenate(parts))


def _dissect(links: Counts, is_left: Mask) -> Indices:
    if not len(links):
        return where(is_left)
    import pymetis

    first, second = key_pairs(links)
    number, width = np.cumsum(is_left) - 1, pymetis.zero_copy_dtype()
    start = offsets(np.bincount(number[first], minlength=number[-1] + 1))
    graph = pymetis.CSRAdjacency(start.astype(width), number[second].astype(width))
    return where(is_left)[np.array(pymetis.nested_dissection(graph)[0], np.int32)]
