"""Answering a query for k sites from a forest."""

import numpy as np

from mitlp_opt.core.arrays import Indices
from mitlp_opt.core.control import Control
from mitlp_opt.core.errors import InputError
from mitlp_opt.methods.forest.candidates import best_alone
from mitlp_opt.methods.forest.forest import ForestStructure
from mitlp_opt.methods.forest.ranking import GroupRanking
from mitlp_opt.problem.problem import Problem
from mitlp_opt.problem.switches import Pick


def pick_sites(
    forest: ForestStructure,
    k: int,
    problem: Problem | None = None,
    control: Control | None = None,
    *,
    pick: Pick | None = None,
) -> tuple[Indices, float]:
    """k sites in rising order, and the sum of the values of the nodes that they come from.

    `problem` is needed only if the forest has fewer than k leaves. The sites that then make up the
    number are no nodes, and claim nothing.
    """
    if k < 0:
        raise InputError(f"k must not be negative, and is {k}.")
    every_node = pick == "best"
    nodes = np.arange(len(forest.label), dtype=np.int32) if every_node else _level_nodes(forest, k)
    nodes = _best_of_each_label(forest, nodes)[:k]
    sites = forest.label[nodes]
    if len(sites) < k:
        if problem is None:
            raise InputError(
                f"The forest has {len(sites):,} leaves, fewer than k = {k:,}. The other sites "
                "must come from the instance, so give that too."
            )
        if k > (allowed := np.count_nonzero(problem.allowed)):
            raise InputError(f"k is {k:,}, but there are only {allowed:,} candidates.")
        ranking = GroupRanking(problem, forest.switches.rank_by)
        exact = forest.switches.merges == "exact"
        others = best_alone(ranking, sites, k - len(sites), control or Control(), exact=exact)
        sites = np.append(sites, others)
    return np.sort(sites), float(forest.value[nodes].sum())


def _level_nodes(forest: ForestStructure, k: int) -> Indices:
    sizes, depth = forest.level_sizes, forest.depth
    level = int(np.searchsorted(sizes, k))  # the first with k nodes or more
    chosen = (depth == level) | (forest.is_leaf & (depth < level))
    if level < len(sizes) and sizes[level] > k:
        chosen |= depth == level - 1
    # A label is on two levels at most twice, and its better node comes first.
    return np.flatnonzero(chosen)[: 2 * k].astype(np.int32)


def _best_of_each_label(forest: ForestStructure, nodes: Indices) -> Indices:
    labels = forest.label[nodes]
    first = np.full(len(forest.site_ids), len(forest.label), np.int32)
    np.minimum.at(first, labels, nodes)
    best: Indices = nodes[first[labels] == nodes]
    return best
