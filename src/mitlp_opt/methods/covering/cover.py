"""Which sites reach which customers, as a matrix of ones, and the reductions that shrink it."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from mitlp_opt.core.arrays import Counts, Floats, Indices, Mask, offsets, where
from mitlp_opt.core.control import Control, spans
from mitlp_opt.core.jit import inner, kernel
from mitlp_opt.problem.problem import Problem
from mitlp_opt.problem.rules import Rules

_PAIRS_A_CHUNK = 500_000
_WORTH_ANOTHER_PASS = 0.9  # of the pairs before a pass of reductions
_STRIDE = 2_147_483_647  # a prime, so its multiples visit every place of a list


class Lists(NamedTuple):
    """List i is `item[start[i]:start[i + 1]]`, in rising order."""

    start: Counts
    item: Indices

    @property
    def lengths(self) -> Counts:
        return np.diff(self.start)


class RowFloors(NamedTuple):
    """The least weight to cover in each group. The rows are in the order of their groups."""

    group: Indices  # by row
    needed: Floats

    def surplus(self, covered: Floats) -> Floats:
        """By group, given the weight that is covered of each row."""
        return np.bincount(self.group, covered, len(self.needed)) - self.needed


@dataclass(frozen=True)
class Cover:
    """A row stands for one or more customers, and a column for a site that is free to open."""

    sites: Indices  # by column: its number in the problem
    weight: Floats  # by row: a whole number
    matrix: Any  # a sparse array of columns by rows
    floors: RowFloors | None = None

    @classmethod
    def of(
        cls,
        sites: Indices,
        weight: Floats,
        lengths: Counts,
        row: Indices,
        floors: RowFloors | None = None,
    ) -> "Cover":
        """`row` holds each site's rows in turn, in any order."""
        entries = np.ones(len(row), np.bool_), row, offsets(lengths).astype(np.int32)
        matrix = csr_array(entries, shape=(len(sites), len(weight)))
        by_row = matrix.tocsc()
        cover = cls(sites, weight, by_row.tocsr(), floors)  # the quickest way to sort the columns
        vars(cover)["rows"] = _lists(by_row)
        return cover

    @property
    def pairs(self) -> int:
        return int(self.matrix.nnz)

    @cached_property
    def columns(self) -> Lists:
        """The rows of each column."""
        return _lists(self.matrix)

    @cached_property
    def rows(self) -> Lists:
        """The columns of each row."""
        return _lists(self.matrix.tocsc())

    def worth(self, weight: Floats) -> Floats:
        """By column, the sum of a weight over its rows."""
        sums = np.zeros(len(self.sites))
        spread(self.rows, weight, sums)
        return sums

    def only_columns(self, kept: Mask) -> "Cover":
        return (
            self if kept.all() else replace(self, sites=self.sites[kept], matrix=self.matrix[kept])
        )

    def only_rows(self, kept: Mask) -> "Cover":
        if kept.all():
            return self
        floors = self.floors and self.floors._replace(group=self.floors.group[kept])
        return Cover(self.sites, self.weight[kept], self.matrix[:, kept], floors)

    @cached_property
    def pieces(self) -> "Cover":
        """Each column cut into one for each group. Their `sites` are the columns' numbers."""
        assert self.floors is not None
        (start, row), matrix = self.columns, self.matrix
        cuts = np.union1d(start, 1 + np.flatnonzero(np.diff(self.floors.group[row])))
        column = np.searchsorted(start, cuts[:-1], "right").astype(np.int32) - 1
        entries = matrix.data, row, cuts.astype(np.int32)
        return Cover(column, self.weight, csr_array(entries, shape=(len(column), matrix.shape[1])))

    def columns_of(self, sites: Indices) -> Indices:
        return where(np.isin(self.sites, sites))

    def covered(self, columns: Indices) -> Mask:
        is_covered = np.zeros(len(self.weight), np.bool_)
        is_covered[self.matrix[columns].indices] = True
        return is_covered

    def rules(self, problem: Problem) -> Rules | None:
        """By column, with what the required sites leave of the rows."""
        return problem.rules and problem.rules.among(self.sites, problem.required)


def _lists(matrix: Any) -> Lists:
    return Lists(matrix.indptr.astype(np.int64), np.asarray(matrix.indices, np.int32))


@kernel
def spread(lists: Lists, amount: Floats, sums: Floats) -> None:
    """Add each list's amount to the sums of its items."""
    for i, each in enumerate(amount):
        if each:
            for item in lists.item[lists.start[i] : lists.start[i + 1]]:
                sums[np.uint32(item)] += each


def free_sites(problem: Problem) -> Indices:
    """Those that may open beside the required ones."""
    sites = where(problem.allowed & ~problem.required)
    if problem.rules is None:
        return sites
    joinable = problem.rules.joinable(where(problem.required), sites, 0)
    return sites[:0] if joinable is None else sites[joinable]


def completed(problem: Problem, chosen: Indices, preferred: Indices) -> Indices | None:
    """`chosen`, the required sites, and as many more as must open; None if none are found."""
    sites = np.append(where(problem.required), chosen)
    others = np.append(preferred, where(problem.allowed))
    others = others[np.sort(np.unique(others, return_index=True)[1])]
    others = others[~np.isin(others, sites)]
    if (rules := problem.rules) is None:
        sites = np.append(sites, others[: max(0, problem.still_needed(len(sites)))])
    while rules and ((needed := problem.still_needed(len(sites))) > 0 or rules.lacks(sites)):
        joinable = rules.joinable(sites, others, needed)
        if joinable is None or not len(others := others[joinable]):
            return None
        place = rules.helps(sites, others).argmax() if rules.has_lows else 0
        sites, others = np.append(sites, others[place]), np.delete(others, place)
    return np.sort(sites) if problem.permits(sites) else None


def reduced(cover: Cover, control: Control, *, needs_every_row: bool, has_rules: bool) -> Cover:
    """A smaller cover with the same optimum.

    A column gives way to one that has all its rows, unless rules tell sites apart. Where every row
    must be covered, a row is implied by one that has only some of its columns.
    """
    while True:
        pairs = cover.pairs
        cover = _with_equal_rows_merged(cover)
        if needs_every_row:
            cover = cover.only_rows(~_nested(cover.rows, cover.columns, False, control))
        if not has_rules:
            cover = cover.only_columns(~_nested(cover.columns, cover.rows, True, control))
        if cover.pairs >= _WORTH_ANOTHER_PASS * pairs:
            return cover


def _with_equal_rows_merged(cover: Cover) -> Cover:
    keys = np.random.default_rng(0).integers(2**63, size=len(cover.sites))
    sums = np.zeros(len(cover.weight), np.int64)
    if cover.floors:  # equal rows of different groups then have different sums
        sums += cover.floors.group
    _sum_keys(cover.rows, keys, sums)
    _, first, group = np.unique(sums, return_index=True, return_inverse=True)
    same = first[group]
    _part_unequal(cover.rows, same)
    weight = np.bincount(same, cover.weight, len(same)).astype(np.float64)
    kept = same == np.arange(len(same))
    return cover if kept.all() else replace(cover, weight=weight).only_rows(kept)


@kernel
def _sum_keys(lists: Lists, keys: Counts, sums: Counts) -> None:
    for i in range(len(sums)):
        for item in lists.item[lists.start[i] : lists.start[i + 1]]:
            sums[i] ^= keys[item]


@kernel
def _part_unequal(lists: Lists, same: Counts) -> None:
    """Equal keys make it very likely that two lists are equal, and this makes sure."""
    start, item = lists
    for i, other in enumerate(same):
        length = start[i + 1] - start[i]
        is_equal = length == start[other + 1] - start[other]
        for place in range(length if is_equal and other != i else 0):
            is_equal &= item[start[i] + place] == item[start[other] + place]
        if not is_equal:
            same[i] = i


def _nested(lists: Lists, holders: Lists, drops_inner: bool, control: Control) -> Mask:
    """The lists that lie within another, or else those that hold another. Of equals, one stays."""
    size = len(lists.start) - 1
    dropped = (lists.lengths == 0) & drops_inner
    # The shortest go first, since they rule out the most.
    order = np.argsort(lists.lengths, kind="stable").astype(np.int32)
    chunks = spans(size, max(1, _PAIRS_A_CHUNK * size // max(1, len(lists.item))))
    mark = partial(_mark_nested, lists, holders, drops_inner, dropped)
    for _ in control.map(mark, [order[span] for span in chunks], "reducing"):
        pass
    return np.asarray(dropped)


@kernel
def _mark_nested(
    lists: Lists, holders: Lists, drops_inner: bool, dropped: Mask, chosen: Indices
) -> None:
    """Threads share `dropped`. Nesting is transitive, so their timing does not change the marks."""
    start, item = lists
    for small in chosen:
        length = start[small + 1] - start[small]
        if dropped[small] or not length:
            continue
        rarest, fewest = 0, len(start)
        for each in item[start[small] : start[small + 1]]:
            if holders.start[each + 1] - holders.start[each] < fewest:
                rarest, fewest = each, holders.start[each + 1] - holders.start[each]
        for large in holders.item[holders.start[rarest] : holders.start[rarest + 1]]:
            extra = start[large + 1] - start[large] - length
            if dropped[large] or extra < 0 or (extra == 0 and large >= small):
                continue
            if _holds(item[start[large] : start[large + 1]], item[start[small] : start[small + 1]]):
                dropped[small if drops_inner or extra == 0 else large] = True
                if dropped[small]:
                    break


@inner
def _holds(large: Indices, small: Indices) -> bool:
    """Neighbouring items tend to agree, so a scattered order finds a missing one sooner."""
    if small[0] < large[0] or small[-1] > large[-1]:
        return False
    place, step, extra = 0, _STRIDE % len(small), len(large) - len(small)
    for _ in range(len(small)):
        low, high = place, place + extra
        while low < high:
            middle = (low + high) >> 1
            if large[middle] < small[place]:
                low = middle + 1
            else:
                high = middle
        if large[low] != small[place]:
            return False
        place += step - (len(small) if place + step >= len(small) else 0)
    return True
