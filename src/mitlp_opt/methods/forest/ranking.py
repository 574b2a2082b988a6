"""A site's best subset of some customers, and the score by which such groups are ranked.

With served peers the columns hold each pair's best case. Filling a site with its best pairs then
bounds the score of any of its groups, and a true group is worked out only where that bound is high
enough to matter.
"""

import math

import numpy as np

from mitlp_opt.core.arrays import Counts, Floats, Indices
from mitlp_opt.core.errors import InputError
from mitlp_opt.demand.values import ValueSource
from mitlp_opt.methods.assignment.pairs import worth_serving_above
from mitlp_opt.problem.problem import Assignment, Problem
from mitlp_opt.problem.switches import RankBy

MOST_LEAVES = 6_000  # with served peers; a round's table of offers then takes 290 MB
_DECIMALS = 9
_DIGITS = 13


def rounded(sums: Floats) -> Floats:
    """To 9 decimals and at most 13 digits, so that the order of adding decides no tie."""
    if np.abs(sums).max(initial=0.0) < 10.0 ** (_DIGITS - _DECIMALS):
        return np.round(sums, _DECIMALS)
    whole_digits = np.floor(np.log10(np.maximum(np.abs(sums), 1.0))) + 1
    scale = 10.0 ** np.clip(_DIGITS - whole_digits, 0, _DECIMALS)
    return np.asarray(np.rint(sums * scale) / scale)


def _unit_of(problem: Problem) -> float:
    """The power of ten in which scores are rounded. Tiny given values would otherwise all tie."""
    source = problem.source.origin
    if not isinstance(source, ValueSource):
        return 1.0
    largest = max(source.largest, float(np.abs(problem.bonus).max(initial=0.0)))
    return 10.0 ** math.ceil(math.log10(largest)) if 1e-290 < largest < 0.1 else 1.0


def rows_of(assignment: Assignment, chosen: Counts) -> Assignment:
    site, customer, amount, value = assignment
    return Assignment(site[chosen], customer[chosen], amount[chosen], value[chosen])


class GroupRanking:
    """A group's score is its site's bonus plus `value + shift` for each unit served."""

    def __init__(self, problem: Problem, rank_by: RankBy | None) -> None:
        self.problem = problem
        self.least = worth_serving_above(problem)
        source = problem.source
        self.base_value = source.base_value
        # Where everyone must be served at a loss, a site would score best by serving nobody.
        lift = max(0.0, -source.floor) if problem.serve_all else 0.0
        self.shift = float(lift - self.base_value if rank_by == "popularity" else lift)
        # A served group may leave out anyone, so in a bound no pair may lower the score.
        self.least_in_bounds = None if problem.peers is None else -self.shift
        self.unit = _unit_of(problem)

    def rounded(self, sums: Floats) -> Floats:
        return rounded(sums) if self.unit == 1 else rounded(sums / self.unit) * self.unit

    def best_subsets(self, offered: Assignment) -> Assignment:
        """What each site keeps of the rows offered to it, by rising site and falling value."""
        rows = rows_of(offered, np.flatnonzero(offered.value > self.least))
        rows = rows_of(rows, np.lexsort((rows.customer, -rows.value, rows.site)))
        ahead = np.cumsum(rows.amount) - rows.amount
        ahead -= ahead[np.searchsorted(rows.site, rows.site)]
        amount = np.minimum(rows.amount, self.problem.capacity[rows.site] - ahead)
        return rows_of(rows._replace(amount=amount), np.flatnonzero(amount > 0))

    def totals(self, sites: Indices, held: Assignment) -> tuple[Counts, Floats, Floats]:
        """The units served, value and score of `sites`, which rise and cover all of `held`."""
        place = np.searchsorted(sites, held.site)
        served = np.bincount(place, held.amount, len(sites)).astype(np.int64)
        value = self.problem.bonus[sites] + np.bincount(place, held.amount * held.value, len(sites))
        return served, value, self.rounded(value + self.shift * served)


def refuse_if_too_large(leaves: Assignment, *, exact: bool) -> None:
    """Raise `InputError` before the first round, which would take long to meet the limit."""
    from mitlp_opt.methods.served.groups import MOST_CUSTOMERS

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


def group_score(ranking: GroupRanking, site: int, customers: Indices, *, exact: bool) -> float:
    """The site's score for its best subset of `customers`."""
    _, values = _best_subset(ranking, site, customers, exact)
    score = ranking.problem.bonus[site] + values.sum() + ranking.shift * len(values)
    return float(ranking.rounded(np.array([score]))[0])


class ServedRound:
    """The true offers and merges of one round's roots, which are numbered by rising label."""

    def __init__(
        self, ranking: GroupRanking, labels: Indices, held: Assignment, *, exact: bool
    ) -> None:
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
    ranking: GroupRanking, site: int, customers: Indices, exact: bool
) -> tuple[Indices, Floats]:
    # Imported here, since passing peers never need its kernels.
    from mitlp_opt.methods.served.subsets import best_subset

    return best_subset(ranking.problem, site, customers, exact=exact)
