"""Which sites may open together, under a problem's rows and its spacing."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from mitlp_opt.core.arrays import Counts, Floats, Indices, Mask, where
from mitlp_opt.core.jit import inner, kernel
from mitlp_opt.problem.rows import ROW_ROUNDING, Row, rows_among
from mitlp_opt.problem.spacing import Spacing


class Rules:
    """Site s uses `use[s, i]` of the row `row[s, i]`, and `per_bay[s, i]` for each further bay.

    A site is in few rows, however many there are. Its other entries name a last row with no limits.
    At most `k` sites open.
    """

    def __init__(self, rows: Sequence[Row], spacing: Spacing, k: int) -> None:
        self.rows, self.spacing, self._k = rows, spacing, k
        self.high = np.array([*(it.high for it in rows), np.inf]) * (1 + ROW_ROUNDING)
        self.low = np.array([*(it.low or -np.inf for it in rows), -np.inf]) * (1 - ROW_ROUNDING)
        self.has_lows = any(it.low for it in rows)
        size = len(spacing.applies)
        depth = np.bincount(np.concatenate([[0], *(1 + it.sites for it in rows)]))[1:]
        self.row = np.full((size, depth.max(initial=0)), len(rows), np.int32)
        self.use, self.per_bay = np.zeros((2, *self.row.shape))
        filled = np.zeros(size, np.int64)
        for number, row in enumerate(rows):
            entry = row.sites, filled[row.sites]
            self.row[entry], self.use[entry] = number, row.use
            self.per_bay[entry] = 0.0 if row.per_bay is None else row.per_bay
            filled[row.sites] += 1

    def among(self, sites: Indices, is_open: Mask) -> "Rules":
        """Over the places in `sites`, beside the open ones, with which they must not clash."""
        k = self._k - int(np.count_nonzero(is_open))
        return Rules(rows_among(self.rows, sites, is_open), self.spacing.among(sites), k)

    def used(self, sites: Indices, more_bays: Counts | None = None) -> Floats:
        """By row. `more_bays` are those beyond each site's fewest."""
        row, use = self.row.take(sites, 0), self.use.take(sites, 0)  # quicker than indexing
        if more_bays is not None:
            use = use + self.per_bay[sites] * more_bays[:, None]
        return np.asarray(np.bincount(row.ravel(), use.ravel(), len(self.high)), float)

    def broken(
        self, sites: Indices, more_bays: Counts | None = None, *, may_grow: bool = False
    ) -> tuple[Row, float] | None:
        """The first row that `sites` break, and their use of it. If they `may_grow`, no low is."""
        used = self.used(sites, more_bays)
        is_broken = (used > self.high) | ((used < self.low) & (not may_grow))
        number = int(is_broken.argmax())
        return (self.rows[number], float(used[number])) if is_broken[number] else None

    def permits(self, sites: Indices, *, may_grow: bool = False) -> bool:
        return not self.broken(sites, may_grow=may_grow) and not self.spacing.count_clashes(sites)

    def lacks(self, opened: Indices) -> bool:
        """Whether some row is still below its low."""
        return self.has_lows and bool((self.used(opened) < self.low).any())

    def helps(self, opened: Indices, others: Indices) -> Mask:
        """Which of `others` add to a row that `opened` leave below its low."""
        is_short = self.used(opened) < self.low
        return np.asarray((is_short[self.row[others]] & (self.use[others] > 0)).any(axis=1))

    @cached_property
    def burden(self) -> Floats:
        """By site, the sum of the shares that it takes of the rows' highs."""
        return np.asarray((self.use / np.where(self.high > 0, self.high, 1)[self.row]).sum(axis=1))

    def room(self, opened: Indices) -> "Room":
        used = self.used(opened)
        return Room(self.row, self.use, self.high - used, used - self.low)

    def joinable(
        self, opened: Indices, others: Indices, needed: int, vetted: int = 0
    ) -> Mask | None:
        """Which of `others` may join `opened`, when at least `needed` more sites must open.

        None if that is plainly impossible. Clashes among `others` are not looked at, nor
        theirs with the first `vetted` of `opened`.
        """
        used = self.used(opened)
        if np.count_nonzero((spare := self.high - used) < 0) or self.spacing.count_clashes(opened):
            return None
        fits = self.spacing.in_the_way(opened[vetted:], others)[:, 0] < 0
        if np.count_nonzero(fits) < needed:
            return None
        if not self.rows:
            return fits
        for number, total, greatest in self.least_uses(others[fits], needed):
            if total > spare[number]:
                return None
            spare[number] = max(spare[number] - (total - greatest), greatest)
        _keep_fitting(Room(self.row, self.use, spare, spare), others, fits)
        if not self.has_lows or (lacking := self.low - used).max() <= 0:
            return fits
        kept = self._leaving_room(others[fits], lacking, self._k - len(opened))
        fits[fits] = kept
        return fits if kept.any() else None

    def least_uses(self, others: Indices, needed: int) -> Iterator[tuple[int, float, float]]:
        """Each row with a high that any `needed` of `others` must use. There must be that many.

        With its number come the least that they use, and the greatest single use within that.
        """
        if needed <= 0:
            return
        inside = np.full(len(self.high), needed - len(others))
        _count_entries(self.row, others, inside)
        for number in (inside[:-1] > 0).nonzero()[0].tolist():
            if self.high[number] < np.inf:
                size = inside[number]
                least = np.empty(size + len(others) - needed)
                _gather_uses(self.row, self.use, others, number, least)
                least.partition(size - 1)
                yield number, least[:size].sum(), least[size - 1]

    def _leaving_room(self, others: Indices, lacking: Floats, slots: int) -> Mask:
        """Those of `others` after which the rows can still be filled, as far as counting tells."""
        row = self.row[others]
        kept = np.full(len(others), (self.used(others) >= lacking).all())
        if not kept.any():
            return kept
        for family, needed in self.needs(others, lacking):
            if needed >= slots:
                kept &= family[row].any(axis=1) & (needed == slots)
        return kept

    def needs(self, others: Indices, lacking: Floats) -> list[tuple[Mask, int]]:
        """Sets of rows that still lack something, each with the fewest of `others` that fill it."""
        is_short, (largest, fewest) = lacking > 0, np.zeros((2, len(lacking)))
        np.maximum.at(largest, self.row[others].ravel(), self.use[others].ravel())
        fewest[is_short] = np.ceil(lacking[is_short] / largest[is_short])
        return [(family & is_short, int(fewest[family].sum())) for family in self._families]

    @cached_property
    def _families(self) -> list[Mask]:
        """Sets of rows with a low that share no site, so that their needs add up."""
        families: list[tuple[Mask, Mask]] = []
        for number in where(self.low > 0).tolist():
            sites = self.rows[number].sites
            if not (apart := [it for it in families if not it[1][sites].any()]):
                apart = [(np.zeros(len(self.low), np.bool_), np.zeros(len(self.row), np.bool_))]
                families += apart
            apart[0][0][number] = apart[0][1][sites] = True
        return [rows for rows, _ in families]


class Room(NamedTuple):
    """For kernels: the entries of `Rules`, and how far each row's use may rise and fall."""

    row: Indices
    use: Floats
    spare: Floats
    surplus: Floats


NO_ROWS = Room(np.empty((0, 0), np.int32), np.empty((0, 0)), np.empty(0), np.empty(0))


@kernel
def _count_entries(row: Indices, sites: Indices, counts: Counts) -> None:
    for site in sites:
        for i in range(row.shape[1]):
            counts[row[site, i]] += 1


@kernel
def _gather_uses(row: Indices, use: Floats, sites: Indices, number: int, uses: Floats) -> None:
    size = 0
    for site in sites:
        for i in range(row.shape[1]):
            if row[site, i] == number:
                uses[size] = use[site, i]
                size += 1


@kernel
def _keep_fitting(room: Room, sites: Indices, fits: Mask) -> None:
    for place, site in enumerate(sites):
        for i in range(room.row.shape[1]):
            fits[place] &= room.use[site, i] <= room.spare[room.row[site, i]]


@inner
def may_swap(room: Room, joining: int, leaving: int) -> bool:
    """Whether the rows let one site open and another close. Either may be -1, for none."""
    return not (
        _exceeds(room, joining, leaving, room.spare)
        or _exceeds(room, leaving, joining, room.surplus)
    )


@inner
def _exceeds(room: Room, site: int, other: int, limit: Floats) -> bool:
    depth = room.row.shape[1]
    for i in range(depth if site >= 0 else 0):
        row, change = room.row[site, i], room.use[site, i]
        for j in range(depth if other >= 0 else 0):
            if room.row[other, j] == row:
                change -= room.use[other, j]
        if change > limit[row]:
            return True
    return False
