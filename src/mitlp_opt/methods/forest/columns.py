"""Whole columns in the form that the forest reads them, kept for the next round."""

from collections.abc import Iterator

import numpy as np

from mitlp_opt.core.arrays import Columns, Floats, Indices, Mask
from mitlp_opt.problem.cache import ColumnCache, join_columns
from mitlp_opt.problem.problem import Problem

Column = tuple[Indices, Floats]


class PreparedColumns:
    """Values below `at_least` are raised to it. Threads may call `columns` at once."""

    def __init__(
        self, problem: Problem, *, by_falling_value: bool = False, at_least: float | None = None
    ) -> None:
        self._problem = problem
        self._at_least = at_least
        self._by_falling_value = by_falling_value
        self._customers: Mask | None = None
        self._cache: ColumnCache[Column] = ColumnCache()

    def columns(self, sites: Indices) -> Columns:
        """The packed columns of `sites`, of which there is at least one."""
        return join_columns(self._cache.fetch(sites.tolist(), self._make))[0]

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
