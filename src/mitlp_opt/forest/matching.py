"""A round's pairs as a maximum-weight matching on η."""

import networkx as nx
import numpy as np

from mitlp_opt.forest.table import OfferTable

_STEPS_A_UNIT = 10**9  # scores have 9 decimals, and networkx is exact only on whole numbers


def pair_by_matching(table: OfferTable) -> None:
    """Pair roots for the greatest sum of η. Pairs of η ≤ 0 add nothing, and are left unpaired.

    Among equal sums, the lowest root gets the lowest partner it can, then the next root, and so on.
    """
    count = len(table.score)
    promising = np.triu(np.maximum(table.score, table.score.T) > 0)
    # Below η, a weight has one digit for each root, which makes the best matching unique.
    digit = count.bit_length()
    graph: nx.Graph[int] = nx.Graph()
    for low, high in np.argwhere(promising).tolist():
        if (eta := table.eta(low, high)) > 0:
            preference = (count - high) << (digit * (count - 1 - low))
            weight = (round(eta * _STEPS_A_UNIT) << (digit * count)) + preference
            graph.add_edge(low, high, weight=weight)
    for pair in nx.max_weight_matching(graph):
        table.pair(min(pair), max(pair))
