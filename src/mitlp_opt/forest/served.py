"""Groups under served peers, where a customer's value depends on the rest of the group.

The columns then hold each pair's best case. A site's best places, filled from those that would add
to its score, bound what any of its groups can score; a true group is worked out only where that
bound is high enough to matter.
"""

import numpy as np

from mitlp_opt.arrays import Floats, Indices
from mitlp_opt.forest.ranking import Ranking, rounded, rows_of
from mitlp_opt.model.problem import Assignment


def group_score(ranking: Ranking, site: int, customers: Indices, *, exact: bool) -> float:
    """The site's score for its best subset of `customers`."""
    _, values = _best_subset(ranking, site, customers, exact)
    score = ranking.problem.bonus[site] + values.sum() + ranking.shift * len(values)
    return float(rounded(np.array([score]))[0])


class ServedRound:
    """The true offers and merges of one round's roots, which are numbered by rising label."""

    def __init__(self, ranking: Ranking, labels: Indices, held: Assignment, *, exact: bool) -> None:
        self._ranking, self._labels, self._held, self._exact = ranking, labels, held, exact
        self._groups = np.split(held.customer, np.searchsorted(held.site, labels[1:]))

    def offer(self, taker: int, *partners: int) -> float:
        site = int(self._labels[taker])
        return group_score(self._ranking, site, self._union(taker, *partners), exact=self._exact)

    def merged(self, takers: Indices, taken: Indices) -> Assignment:
        """The next round's rows, by rising site."""
        paired = self._labels[np.append(takers, taken)]
        parts = [rows_of(self._held, np.flatnonzero(~np.isin(self._held.site, paired)))]
        for taker, partner in zip(takers.tolist(), taken.tolist(), strict=True):
            site, offered = int(self._labels[taker]), self._union(taker, partner)
            kept, values = _best_subset(self._ranking, site, offered, self._exact)
            size = len(kept)
            parts.append(
                Assignment(np.full(size, site, np.int32), kept, np.ones(size, np.int64), values)
            )
        held = Assignment(*map(np.concatenate, zip(*parts, strict=True)))
        return rows_of(held, np.argsort(held.site, kind="stable"))

    def _union(self, *roots: int) -> Indices:
        return np.concatenate([self._groups[root] for root in roots])


def _best_subset(
    ranking: Ranking, site: int, customers: Indices, exact: bool
) -> tuple[Indices, Floats]:
    from mitlp_opt.assignment.subsets import best_subset  # kernels that passing peers never need

    return best_subset(ranking.problem, site, customers, exact=exact)
