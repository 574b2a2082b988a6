"""A round's pairs as a maximum-weight matching on η."""

import networkx as nx  # type: ignore[import-untyped]
import numpy as np

from mitlp_opt.arrays import Floats, Mask
from mitlp_opt.forest.table import OfferTable

_STEPS_A_UNIT = 10**9  # scores have 9 decimals, and networkx is exact only on whole numbers
_FEW_PAIRS = 200
_FIRST_PAIRS_A_ROOT = 2


def pair_by_matching(table: OfferTable) -> None:
    """Pair roots for the greatest sum of η. Pairs of η ≤ 0 add nothing, and are left unpaired."""
    eta = np.zeros_like(table.score)
    for low, high in np.argwhere(np.triu(np.maximum(table.score, table.score.T) > 0)).tolist():
        eta[low, high] = max(0.0, table.eta(low, high))
    for low, high in best_matching(eta):
        table.pair(low, high)


def best_matching(weight: Floats) -> list[tuple[int, int]]:
    """`weight[low, high]` is positive for a pair that may be matched, and otherwise 0.

    Among equal sums, the lowest root gets the lowest partner it can, then the next root, and so on.
    """
    possible = weight > 0
    if np.count_nonzero(possible) <= _FEW_PAIRS:
        return _match(weight, possible)
    # networkx is slow on a dense graph. A matching falls short of the bound by at least the slack
    # of each of its pairs, so a good first one rules most pairs out.
    bound, slack = _relax(weight)
    slacks = np.sort(slack[possible])
    tried = slacks[: _FIRST_PAIRS_A_ROOT * len(weight)][-1]
    while True:
        pairs = _match(weight, possible & (slack <= tried))
        shortfall = bound - sum(weight[pair] for pair in pairs) + 1e-9 * (len(weight) + bound)
        done, needed = np.searchsorted(slacks, [tried, shortfall], side="right")
        if needed <= done:
            return pairs
        tried = slacks[min(needed, 4 * done) - 1]


def _relax(weight: Floats) -> tuple[float, Floats]:
    """A bound on any matching, and each pair's slack, from the prices of an assignment problem."""
    from scipy.optimize import linear_sum_assignment

    count = len(weight)
    # With an even number of roots, those left unmatched can pair up at no weight.
    both_ways = np.pad(weight + weight.T, (0, count % 2))
    np.fill_diagonal(both_ways, -np.inf)
    rows, partner = linear_sum_assignment(both_ways, maximize=True)
    price = np.zeros(len(rows))
    for _ in rows:
        profit = both_ways[rows, partner] - price[partner]
        before, price = price, (both_ways - profit[:, None]).max(axis=0)
        if (price - before).max() < 1e-12:
            break
    # Whatever the prices, two roots' shares now cover the weight of their pair.
    share = (price + (both_ways - price).max(axis=1)) / 2
    return float(share.sum()), share[:count, None] + share[:count] - weight


def _match(weight: Floats, usable: Mask) -> list[tuple[int, int]]:
    count = len(weight)
    # Below its weight, an edge has one digit for each root, which makes the best matching unique.
    digit = count.bit_length()
    graph = nx.Graph()
    for low, high in np.argwhere(usable).tolist():
        steps = round(float(weight[low, high]) * _STEPS_A_UNIT)
        preference = (count - high) << (digit * (count - 1 - low))
        graph.add_edge(low, high, weight=(steps << (digit * count)) + preference)
    return sorted((min(pair), max(pair)) for pair in nx.max_weight_matching(graph))
