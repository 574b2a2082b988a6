"""The rules that tie sites to one another: a budget, and a least distance between any two."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from mitlp_opt.core.arrays import Floats, Indices, Mask

# Costs of 0.1 and 0.2 fit a budget of 0.3, and sites exactly `min_spacing` apart may both open.
_BUDGET_ROUNDING = 1e-12
_SPACING_ROUNDING = 1e-9
# A solver tells sums apart if they differ by this share of a row's limit.
_SOLVER_SEES = 1e-5
_DIGITS, _BITS_A_DIGIT = 4, 12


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
    is_spaced: Mask  # by site: whether the spacing applies to it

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
        if not self.min_spacing or len(sites := sites[self.is_spaced[sites]]) < 2:
            return 0
        tree = point_tree(self.xy[sites])
        return int(tree.count_neighbors(tree, self.too_close) - len(sites)) // 2

    def clashes(self, sites: Indices) -> Indices:
        """Each pair that is too close, as a row of two places in `sites`, in rising order."""
        if not self.min_spacing or len(spaced := np.flatnonzero(self.is_spaced[sites])) < 2:
            return np.empty((0, 2), np.int32)
        tree = point_tree(self.xy[sites[spaced]])
        pairs = spaced[tree.query_pairs(self.too_close, output_type="ndarray")]
        return np.asarray(pairs[np.lexsort(pairs.T[::-1])], np.int32)

    def in_the_way(self, opened: Indices, sites: Indices, most: int = 1) -> Indices:
        """For each of `sites`, the places in `opened` of the `most` nearest that clash, or -1."""
        places = np.full((len(sites), most), -1, np.int32)
        if not self.min_spacing or not len(spaced := np.flatnonzero(self.is_spaced[opened])):
            return places
        xy, reach, east = self.xy[opened[spaced]], self.min_spacing, self.xy[:, 0][sites]
        is_near = (east >= xy[:, 0].min() - reach) & (east <= xy[:, 0].max() + reach)
        near = np.flatnonzero(is_near & self.is_spaced[sites])
        distance, place = point_tree(xy).query(
            self.xy[sites[near]], list(range(1, most + 1)), distance_upper_bound=reach
        )
        places[near] = np.where(distance <= self.too_close, np.append(spaced, -1)[place], -1)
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


def exact_rows(cost: Floats, budget: float) -> tuple[Floats, Floats]:
    """Rows and their limits, which hold whole amounts at `cost` to `budget` despite tolerances.

    Beside millions a solver cannot see cents: it overspends, or rules out plans that fit. So the
    sum is written as in long addition, with a row for each digit. The columns after those of `cost`
    are the carries, which are whole and at least 0. Round costs need only the plain row.
    """
    amounts = np.append(cost, budget)
    if not budget or _are_round(amounts, _SOLVER_SEES * budget):
        return cost[None], amounts[-1:]
    amounts[-1] *= 1 + _BUDGET_ROUNDING
    base, exponent = 2.0**_BITS_A_DIGIT, _DIGITS * _BITS_A_DIGIT - math.frexp(budget)[1]
    digits = np.floor(np.ldexp(amounts, exponent) / base ** np.arange(_DIGITS)[:, None])
    digits[:-1] %= base
    carries = np.eye(_DIGITS, _DIGITS - 1, -1) - base * np.eye(_DIGITS, _DIGITS - 1)
    return np.hstack([digits[:, :-1], carries]), digits[:, -1]


def _are_round(amounts: Floats, least_unit: float) -> bool:
    """Whether all are multiples of one power of ten, which is at least `least_unit`."""
    units = amounts / 10.0 ** math.ceil(math.log10(least_unit))
    return bool(np.allclose(units, np.rint(units), rtol=1e-14, atol=0))


def add_rules(highs: Any, rules: Rules, sites: Indices, first: int = 0) -> None:
    """The columns from `first` on open `sites`. Others may be added after the last."""
    if rules.budget < math.inf:
        entries, most = exact_rows(*rules.budget_row(sites))
        size = len(most) - 1
        carries = highs.getNumCol() + np.arange(size, dtype=np.int32)
        highs.addVars(size, np.zeros(size), np.full(size, np.inf))
        highs.changeColsIntegrality(size, carries, np.ones(size, np.uint8))
        columns = np.append(first + np.arange(len(sites), dtype=np.int32), carries)
        for row, limit in zip(entries, most, strict=True):
            highs.addRow(-np.inf, limit, len(columns), columns, row)
    if rows := len(pairs := first + rules.clashes(sites)):
        starts = np.arange(0, 2 * rows, 2, dtype=np.int32)
        limits = np.full(rows, -np.inf), np.ones(rows)
        highs.addRows(rows, *limits, 2 * rows, starts, pairs.ravel(), np.ones(2 * rows))
