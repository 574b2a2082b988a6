"""The customers whose pairs a search holds. Whoever a plan misses is added to them.

No plan reaches everyone with less than it takes to reach some, so a bound from a sample holds.
"""

import numpy as np

from mitlp_opt.core.arrays import Columns, Counts, Floats, Indices, Mask, where
from mitlp_opt.core.control import Control
from mitlp_opt.core.jit import kernel
from mitlp_opt.core.memory import require_memory
from mitlp_opt.methods.assignment.pairs import keep_best_pairs
from mitlp_opt.methods.covering.cover import Cover, free_sites
from mitlp_opt.methods.covering.pairs import columns_down_to, narrowed, whole_columns
from mitlp_opt.problem.problem import Problem
from mitlp_opt.problem.store import stream_columns

_BYTES_A_PAIR = 60  # with the copies that a cover and its reductions make
_FIRST_PAIRS = 20_000_000
_FEWEST_ADDED = 8
# The more customers there are, the longer a plan takes to check, and the more are added at once.
_CUSTOMERS_FOR_ONE_ADDED = 4000


class Sample:
    """Pair p joins the free site `_sites[_column[p]]` to the customer `customers[_row[p]]`."""

    def __init__(self, problem: Problem, seed: int, control: Control) -> None:
        self._problem, self._control = problem, control
        self._random = np.random.default_rng(seed)
        self._sites = free_sites(problem)
        self.customers = self._column = self._row = np.empty(0, np.int32)
        self._value: Floats = np.empty(0)
        self._required = self.nearest(where(problem.required))[1]

    def nearest(self, sites: Indices) -> tuple[Indices, Floats]:
        """By customer, the best of `sites` and its value: -inf if none, inf if they count 0."""
        problem = self._problem
        site = np.full(len(problem.counts), -1, np.int32)
        value = np.where(problem.counts > 0, -np.inf, np.inf)
        sites = sites[problem.capacity[sites] > 0]
        for chunk, columns in whole_columns(problem, sites, self._control):
            keep_best_pairs(chunk, columns, site, value)
        return site, value

    def add_first(self) -> None:
        """Everyone whom no required site reaches, or as many as fit at random."""
        needy = self._random.permutation(where(self._required == -np.inf))
        known, rest = self._problem.source.outline(self._control)
        pairs = int(np.where(rest > -np.inf, len(self._required), known.lengths).sum())
        fitting = _FIRST_PAIRS * len(self._required) // max(1, pairs)
        self._add(np.sort(needy[: max(1, fitting)]), -np.inf)

    def add_missed(self, site: Indices, value: Floats, missed: Mask, least_value: float) -> None:
        """Add the worst off at each site and some others, and drop pairs below `least_value`."""
        customers = self._random.permutation(where(missed))
        worst = customers[np.argsort(value[customers], kind="stable")]
        worst = worst[np.unique(site[worst], return_index=True)[1]]
        stranded = customers[site[customers] < 0][: len(self.customers) // 4]
        others = max(_FEWEST_ADDED, len(self._problem.counts) // _CUSTOMERS_FOR_ONE_ADDED)
        self._add(np.unique(np.concatenate([worst, stranded, customers[:others]])), least_value)

    def cover(self, least_value: float) -> Cover:
        """Of the pairs with at least `least_value`, for those whom no required site so reaches."""
        required = self._required[self.customers]
        is_needy = (required < least_value) | (required == -np.inf)
        kept = np.flatnonzero((self._value >= least_value) & is_needy[self._row])
        kept = kept[np.argsort(self._column[kept], kind="stable")]
        row = (np.cumsum(is_needy, dtype=np.int32) - 1)[self._row[kept]]
        lengths = np.bincount(self._column[kept], minlength=len(self._sites))
        return Cover.of(self._sites, np.ones(int(is_needy.sum())), lengths, row)

    def value_below(self, level: float) -> float:
        """The greatest value below `level` at which the cover changes."""
        values = np.append(self._value, self._required[self.customers])
        return float(values.max(initial=-np.inf, where=values < level))

    def nearest_sites(self) -> Indices:
        """The best free site of each customer, starting with those who were added last."""
        best = np.full(len(self.customers), -np.inf)
        np.maximum.at(best, self._row, self._value)
        pairs = np.flatnonzero(self._value == best[self._row])
        return self._sites[self._column[pairs[np.argsort(-self._row[pairs], kind="stable")]]]

    def _add(self, customers: Indices, least_value: float) -> None:
        problem = self._problem
        row_of = np.full(len(problem.counts), -1, np.int32)
        row_of[customers] = len(self.customers) + np.arange(len(customers))
        kept = self._value >= least_value
        parts = [(self._column[kept], self._row[kept], self._value[kept])]
        sites = self._sites[problem.capacity[self._sites] > 0]
        chunks = columns_down_to(problem, sites, least_value, self._control)
        if few := narrowed(problem, customers, least_value, self._control):
            chunks, row_of = stream_columns(few, sites, self._control), row_of[customers]
        for chunk, columns in chunks:
            pairs = pairs_of_rows(columns, row_of, least_value)
            column = np.repeat(np.searchsorted(self._sites, chunk), pairs.lengths)
            parts.append((column.astype(np.int32), pairs.customer, pairs.value))
        size = sum(len(value) for *_, value in parts)
        if size > _FIRST_PAIRS:
            job = f"Covering with {size:,} site-customer pairs"
            require_memory(_BYTES_A_PAIR * size, job, "List fewer sites.")
        self._column, self._row, self._value = map(np.concatenate, zip(*parts, strict=True))
        self.customers = np.append(self.customers, customers)


def pairs_of_rows(columns: Columns, row_of: Indices, least_value: float) -> Columns:
    """The packed pairs of at least `least_value`, with rows for customers. A row of -1 is none."""
    size = int(columns.lengths.sum())
    lengths = np.zeros(len(columns.start), np.int64)
    row, value = np.empty(size, np.int32), np.empty(size)
    size = _copy_pairs(columns, row_of, least_value, lengths, row, value)
    return Columns.packed(lengths, row[:size].copy(), value[:size].copy())


@kernel
def _copy_pairs(
    columns: Columns, row_of: Indices, least: float, lengths: Counts, row: Indices, value: Floats
) -> int:
    size = 0
    for i in range(len(lengths)):
        for pair in range(columns.start[i], columns.end[i]):
            if row_of[columns.customer[pair]] >= 0 and columns.value[pair] >= least:
                row[size], value[size] = row_of[columns.customer[pair]], columns.value[pair]
                lengths[i] += 1
                size += 1
    return size
