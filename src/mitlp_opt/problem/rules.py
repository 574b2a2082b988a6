"""The rules that tie sites to one another: a budget, and a least distance between any two."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from mitlp_opt.core.arrays import Floats, Indices, Mask

# Costs of 0.1 and 0.2 fit a budget of 0.3, and sites exactly `min_spacing` apart may both open.
_BUDGET_ROUNDING = 1e-12
_SPACING_ROUNDING = 1e-9


def most_affordable(cost: Floats, budget: float) -> int:
    """No more sites than this fit the budget."""
    return int(np.searchsorted(np.cumsum(np.sort(cost)), budget * (1 + 1e-9), side="right"))


def point_tree(xy: Floats) -> Any:
    from scipy.spatial import cKDTree  # slow to import, and most runs have no spacing

    return cKDTree(xy)


@dataclass(frozen=True)
class Rules:
    """Without a budget every cost is zero. Without a spacing, `xy` is never read."""

    cost: Floats
    budget: float
    xy: Floats
    min_spacing: float

    @property
    def limit(self) -> float:
        """The most that the open sites may cost."""
        return self.budget * (1 + _BUDGET_ROUNDING)

    @property
    def too_close(self) -> float:
        """Two sites clash if they are no farther apart than this."""
        return self.min_spacing * (1 - _SPACING_ROUNDING)

    def spare(self, sites: Indices) -> float:
        return self.limit - math.fsum(self.cost[sites])

    def permits(self, sites: Indices) -> bool:
        return self.spare(sites) >= 0 and not self.count_clashes(sites)

    def count_clashes(self, sites: Indices) -> int:
        if not self.min_spacing or len(sites) < 2:
            return 0
        tree = point_tree(self.xy[sites])
        return int(tree.count_neighbors(tree, self.too_close) - len(sites)) // 2

    def clashes(self, sites: Indices) -> Indices:
        """Each pair that is too close, as a row of two places in `sites`, in rising order."""
        if not self.min_spacing or len(sites) < 2:
            return np.empty((0, 2), np.int32)
        pairs = point_tree(self.xy[sites]).query_pairs(self.too_close, output_type="ndarray")
        return np.asarray(pairs[np.lexsort(pairs.T[::-1])], np.int32)

    def in_the_way(self, opened: Indices, sites: Indices, most: int = 1) -> Indices:
        """For each of `sites`, the places in `opened` of the `most` nearest that clash, or -1."""
        places = np.full((len(sites), most), -1, np.int32)
        if not self.min_spacing or not len(opened):
            return places
        x, reach = self.xy[:, 0], self.min_spacing
        east = x[sites]
        near = np.flatnonzero((east >= x[opened].min() - reach) & (east <= x[opened].max() + reach))
        distance, place = point_tree(self.xy[opened]).query(
            self.xy[sites[near]], list(range(1, most + 1)), distance_upper_bound=reach
        )
        places[near] = np.where(distance <= self.too_close, place, -1)
        return places

    def joinable(
        self, opened: Indices, others: Indices, needed: int, vetted: int = 0
    ) -> Mask | None:
        """Which of `others` may join `opened`, when at least `needed` more sites must open.

        None if that is plainly impossible. Clashes among `others` are not looked at, nor
        theirs with the first `vetted` of `opened`.
        """
        if not self.permits(opened):
            return None
        clear = self.in_the_way(opened[vetted:], others)[:, 0] < 0
        cost, spare = self.cost[others], self.spare(opened)
        if needed > 0:
            if np.count_nonzero(clear) < needed:
                return None
            cheapest = np.partition(cost[clear], needed - 1)[:needed]
            if cheapest.sum() > spare:
                return None
            spare = max(spare - cheapest[:-1].sum(), cheapest[-1])
        return np.asarray(clear & (cost <= spare))

    def budget_row(self, sites: Indices) -> tuple[Floats, float]:
        """The costs of `sites` and their limit, in a range that suits a solver's tolerances."""
        if not self.budget:
            return (self.cost[sites] > 0).astype(np.float64), 0.0
        exponent = math.frexp(self.budget)[1]
        shift = min(max(exponent, 1), 30) - exponent
        cost = np.minimum(self.cost[sites], 2 * self.budget)
        return np.ldexp(cost, shift), math.ldexp(self.budget, shift)


def add_rules(highs: Any, rules: Rules, sites: Indices, first: int = 0) -> None:
    """The columns from `first` on open `sites`."""
    if rules.budget < math.inf:
        cost, budget = rules.budget_row(sites)
        columns = first + np.arange(len(sites), dtype=np.int32)
        highs.addRow(-np.inf, budget, len(sites), columns, cost)
    if rows := len(pairs := first + rules.clashes(sites)):
        starts = np.arange(0, 2 * rows, 2, dtype=np.int32)
        limits = np.full(rows, -np.inf), np.ones(rows)
        highs.addRows(rows, *limits, 2 * rows, starts, pairs.ravel(), np.ones(2 * rows))
