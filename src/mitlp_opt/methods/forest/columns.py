"""Columns in the form that the forest reads them. Whole ones are kept for the next round."""

from collections.abc import Iterator

import numpy as np

from mitlp_opt.core.arrays import Columns, Counts, Floats, Indices, Mask
from mitlp_opt.problem.cache import ColumnCache, join_columns
from mitlp_opt.problem.columns import find_pairs
from mitlp_opt.problem.problem import Problem

Column = tuple[Indices, Floats]


class PreparedColumns:
    """Values below `at_least` are raised to it. Threads may call `columns` at once."""

    def __init__(
        self, problem: Problem, *, by_falling_value: bool = False, at_least: float | None = None
    ) -> None:
        self._problem = problem
        self._has_counts = problem.counts.max(initial=0) > 1
        self._at_least = at_least
        self._by_falling_value = by_falling_value
        self._customers: Mask | None = None
        self._pairs = problem.source.pair_source() if at_least is None else None
        self._cache: ColumnCache[Column] = ColumnCache()

    def columns(self, sites: Indices) -> Columns:
        """The packed columns of `sites`, of which there is at least one."""
        return join_columns(self._cache.fetch(sites.tolist(), self._make))[0]

    def are_quickest_whole(self, sites: Indices) -> Mask:
        """By site, whether a part of its column would take as long as all of it."""
        if self._pairs is None:
            return np.ones(len(sites), np.bool_)
        return np.array([site in self._cache for site in sites.tolist()], np.bool_)

    def customers_near(self, sites: Indices) -> Indices:
        """Every customer whom one of `sites` can serve, and perhaps others, each once."""
        if self._pairs is not None:
            return self._pairs.customers_near(sites)
        customers = self.columns(sites).customer
        return customers if len(sites) == 1 else np.unique(customers)

    def values(self, sites: Indices, start: Counts, customers: Indices) -> Floats:
        """Of `customers[start[i]:start[i + 1]]` at `sites[i]`, or NaN where it cannot serve."""
        if self._pairs is not None and not self.are_quickest_whole(sites).all():
            return self._pairs.pair_values(sites, start, customers)
        columns = self.columns(sites)
        pairs = find_pairs(columns, np.repeat(np.arange(len(sites)), np.diff(start)), customers)
        return np.asarray(np.append(columns.value, np.nan)[pairs])

    def among(self, sites: Indices, start: Counts, customers: Indices) -> Columns:
        """Packed columns by falling value, with just `customers[start[i]:start[i + 1]]`."""
        values = self.values(sites, start, customers)
        served = np.flatnonzero(~np.isnan(values))
        column = np.repeat(
            np.arange(len(sites), dtype=np.min_scalar_type(len(sites))), np.diff(start)
        )
        if self._has_counts:  # then two roots may share a customer
            keys = column[served] * np.int64(len(self._problem.counts)) + customers[served]
            served = served[np.unique(keys, return_index=True)[1]]
        served = served[np.argsort(-values[served])]
        served = served[np.argsort(column[served], kind="stable")]
        lengths = np.bincount(column[served], minlength=len(sites))
        return Columns.packed(lengths, customers[served], values[served])

    def drop(self, sites: Indices) -> None:
        self._cache.drop(sites.tolist())

    def narrow(self, customers: Mask) -> None:
        """From now on columns may leave out all but these customers."""
        before = len(customers) if self._customers is None else np.count_nonzero(self._customers)
        # Trimming costs a pass over everything kept, so it waits until there is much to gain.
        if np.count_nonzero(customers) <= 0.8 * before:
            self._customers = customers
            self._cache.shrink(self._narrowed)

    def _narrowed(self, column: Column) -> Column:
        if self._customers is None:
            return column
        customer, value = column
        pairs = np.flatnonzero(self._customers.take(customer))
        return customer.take(pairs), value.take(pairs)

    def _make(self, sites: Indices) -> Iterator[Column]:
        made = self._problem.values(sites)
        for i in range(len(sites)):
            customer, value = self._narrowed(made.column(i))
            if self._at_least is not None:
                value = np.maximum(value, self._at_least)
            if self._by_falling_value:
                order = np.argsort(-value)
                yield customer.take(order), value.take(order)
            else:
                yield customer.copy(), value.copy()
