"""The rows and the spacing in a Lagrangian bound, with bays or without.

Each side of a row is scaled to the form sum(use * open) <= limit, where the limit is 1 for a high
and -1 for a low. A clique of clashing sites is one more such row. A multiplier is charged to the
sites in proportion to their use, and added to the bound times the limit. That is valid for any
multipliers of at least 0, and an equality's signed multiplier is the difference of its two.
"""

import math
from collections import defaultdict
from functools import cached_property
from typing import Any

import numpy as np

from mitlp_opt.core.arrays import Counts, Floats, Indices, Mask, where
from mitlp_opt.core.control import Control
from mitlp_opt.core.jit import kernel
from mitlp_opt.methods.cliques import greedy_clique, overused_cliques
from mitlp_opt.problem.rows import Row
from mitlp_opt.problem.rules import Rules
from mitlp_opt.problem.spacing import point_tree

_LEAST_SHARE = 0.01
_MOST_ENTRIES = 10_000_000


class PricedRows:
    """Entry e says that `site[e]` uses `use[e]` of `row[e]`. The entries are in the rows' order.

    Rows are only ever added, and each holds for the whole problem.
    """

    def __init__(self, rules: Rules, allowed: Mask, k: int) -> None:
        self._spacing, self._size = rules.spacing, len(allowed)
        self._spaced = where(allowed & rules.spacing.applies)
        self.limit: Floats = np.empty(0)
        # About how many open sites fill each row. A descent scales the row's steps by it.
        self.span: Counts = np.empty(0, np.int64)
        self.row, self.site, self.use = np.empty(0, np.int32), np.empty(0, np.int32), np.empty(0)
        sides = [
            side
            for row, low, high in zip(rules.rows, rules.low, rules.high, strict=False)
            for side in _sides(row, low, high, allowed)
        ]
        self._add(sides, [_span(side, k) for side in sides])
        # It ends where the cliques' entries begin.
        self._per_bay = np.concatenate([np.empty(0), *map(_per_bay, sides)])

    def charges(self, multiplier: Floats) -> Floats:
        """By site, for opening. Rows beyond the multipliers have none."""
        known = int(np.searchsorted(self.row, len(multiplier)))
        charges = np.zeros(self._size)
        _spread(self.use[:known], self.row, multiplier, self.site, charges)
        return charges

    def bay_charges(self, multiplier: Floats) -> Floats:
        """By site, for each bay beyond its fewest."""
        charges = np.zeros(self._size)
        _spread(self._per_bay, self.row, multiplier, self.site, charges)
        return charges

    def slack(self, sites: Indices, share: Floats, more_bays: Floats | None = None) -> Floats:
        """By row, what is left of its limit when `sites` are open by `share`."""
        amount, used = np.zeros(self._size), np.zeros(len(self.limit))
        amount[sites] = share
        _spread(self.use, self.site, amount, self.row, used)
        if more_bays is not None:
            amount[sites] = more_bays
            _spread(self._per_bay, self.site, amount, self.row, used)
        return self.limit - used

    def places(self, sites: Indices) -> Indices:
        """By entry, its site's place in `sites`, or -1."""
        place = np.full(self._size, -1, np.int32)
        place[sites] = np.arange(len(sites))
        return place[self.site]

    def separate(self, sites: Indices, share: Floats, worth: Floats, control: Control) -> None:
        """Add the cliques that `share` overuses. They are grown with the sites of most `worth`."""
        spacing = self._spacing
        if not spacing.least or len(self.row) >= _MOST_ENTRIES:
            return
        priority = np.full(self._size, -np.inf)
        priority[sites] = worth
        in_use = (share > _LEAST_SHARE) & spacing.applies[sites]
        sites, place = sites[in_use], self.places(sites[in_use])
        place[: len(self._per_bay)] = -1
        rows_at: defaultdict[int, set[int]] = defaultdict(set)
        for at, row in zip(place[place >= 0].tolist(), self.row[place >= 0].tolist(), strict=True):
            rows_at[at].add(row)
        found = []
        for members in overused_cliques(spacing, sites, share[in_use]):
            control.check()
            if set.intersection(*(rows_at[at] for at in members.tolist())):
                continue
            # The clique is grown over all candidates, or a neighbour would just replace a member.
            first = sites[members]
            near = self._tree.query_ball_point(spacing.xy[first[0]], spacing.too_close)
            near = np.setdiff1d(self._spaced[near], first)
            queue = np.append(first, near[np.argsort(-priority[near], kind="stable")])
            clique = queue[greedy_clique(spacing.xy[queue], spacing.too_close)]
            found.append(Row("min_spacing", clique, np.ones(len(clique)), high=1.0))
        self._add(found, [1] * len(found))

    @cached_property
    def _tree(self) -> Any:
        return point_tree(self._spacing.xy[self._spaced])

    def _add(self, rows: list[Row], spans: list[int]) -> None:
        if not rows:
            return
        numbers = len(self.limit) + np.arange(len(rows), dtype=np.int32)
        self.row = np.append(self.row, np.repeat(numbers, [len(it.sites) for it in rows]))
        self.site = np.concatenate([self.site, *(it.sites for it in rows)], dtype=np.int32)
        self.use = np.concatenate([self.use, *(it.use for it in rows)])
        self.limit = np.append(self.limit, [it.high for it in rows])
        self.span = np.append(self.span, spans)


def _sides(row: Row, low: float, high: float, allowed: Mask) -> list[Row]:
    """Those that can bind, each with just a `high`, of 1 or -1."""
    per_bay, sides = _per_bay(row), []
    # A site that breaks the row by itself never opens.
    kept = allowed[row.sites] & (row.use <= high) & (row.use + per_bay > 0)
    sites, use, per_bay = row.sites[kept], row.use[kept], per_bay[kept]
    if len(use) and not per_bay.any() and use.max() < 2**52 and (use == np.rint(use)).all():
        # Whole uses can add up only to a multiple of their common divisor.
        unit = int(np.gcd.reduce(use.astype(np.int64)))
        low, high = np.ceil(low / unit) * unit, np.floor(high / unit) * unit
    if 0 < high < math.inf and (per_bay.any() or use.sum() > high):
        sides.append(Row(row.name, sites, use / high, high=1.0, per_bay=per_bay / high))
    if low > 0:
        sides.append(Row(row.name, sites, -np.minimum(use / low, 1.0), high=-1.0))
    return sides


def _per_bay(row: Row) -> Floats:
    return np.zeros(len(row.use)) if row.per_bay is None else row.per_bay


def _span(side: Row, k: int) -> int:
    """A row that only counts sites is filled by a known number. Any other may take all k."""
    only_counts = len(side.use) and not _per_bay(side).any() and not np.ptp(side.use)
    return max(1, min(k, round(1 / abs(side.use[0]))) if only_counts else k)


@kernel
def _spread(entries: Floats, source: Indices, amount: Floats, to: Indices, sums: Floats) -> None:
    for e in range(len(entries)):
        sums[np.uint32(to[e])] += entries[e] * amount[np.uint32(source[e])]
