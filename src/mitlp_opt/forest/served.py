"""Groups under served peers, where a customer's value depends on the rest of the group.

The columns then hold each pair's best case. A site's best places, filled from those that would add
to its score, bound what any of its groups can score; a true group is worked out only where that
bound is high enough to matter.
"""

import numpy as np

from mitlp_opt.arrays import Floats, Indices
from mitlp_opt.errors import InputError
from mitlp_opt.forest.ranking import Ranking, rounded, rows_of
from mitlp_opt.model.problem import Assignment

MOST_LEAVES = 6_000  # a round's table of offers then takes 290 MB


def refuse_if_too_large(leaves: Assignment, *, exact: bool) -> None:
    """Raise `InputError` before the first round, which would take long to meet the limit."""
    from mitlp_opt.assignment.served.groups import MOST_CUSTOMERS

    sizes = np.bincount(leaves.site)
    if (count := np.count_nonzero(sizes)) > MOST_LEAVES:
        raise InputError(
            f"With served peers a forest takes at most {MOST_LEAVES:,} leaves, and this one has "
            f"{count:,}. List fewer sites, or use `kmedoids`, `local-search` or `exact`."
        )
    if exact and count > 1 and (most := np.sort(sizes)[-2:].sum()) > MOST_CUSTOMERS:
        raise InputError(
            f"With served peers an exact merge takes at most {MOST_CUSTOMERS:,} customers, and the "
            f"two largest leaves have {most:,}. Set `merges` to `greedy`, or lower the capacity."
        )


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
