"""Whole columns that are asked for again and again, kept as far as memory allows."""

import threading

import numpy as np

from mitlp_opt.core.arrays import Columns, Floats, Indices, Mask
from mitlp_opt.core.memory import available_bytes
from mitlp_opt.problem.problem import Problem
from mitlp_opt.problem.store import PAIR_BYTES

_MOST_PAIRS = 200_000_000

Column = tuple[Indices, Floats]


class ColumnCache:
    """Threads may call `columns` at once. What is kept changes the time taken, never an answer.

    Values below `at_least` are raised to it.
    """

    def __init__(
        self, problem: Problem, *, by_falling_value: bool = False, at_least: float | None = None
    ) -> None:
        self._problem = problem
        self._at_least = at_least
        self._by_falling_value = by_falling_value
        self._customers: Mask | None = None
        self._kept: dict[int, Column] = {}
        self._room = min(_MOST_PAIRS, available_bytes() // (3 * PAIR_BYTES))
        self._lock = threading.Lock()

    def columns(self, sites: Indices) -> Columns:
        """The packed columns of `sites`, of which there is at least one."""
        found = {site: self._kept.get(site) for site in sites.tolist()}
        missing = [site for site, column in found.items() if column is None]
        if missing:
            made = self._problem.values(np.array(missing, np.int32))
            for i, site in enumerate(missing):
                found[site] = self._keep(site, self._prepared(*made.column(i)))
        customers, values = zip(*filter(None, found.values()), strict=True)
        lengths = np.fromiter(map(len, values), np.int64, len(values))
        return Columns.packed(lengths, np.concatenate(customers), np.concatenate(values))

    def drop(self, sites: Indices) -> None:
        for site in sites.tolist():
            if column := self._kept.pop(site, None):
                self._room += len(column[0])

    def narrow(self, customers: Mask) -> None:
        """From now on columns may leave out all but these customers."""
        before = len(customers) if self._customers is None else np.count_nonzero(self._customers)
        # Trimming costs a pass over everything kept, so it waits until there is much to gain.
        if np.count_nonzero(customers) > 0.8 * before:
            return
        self._customers = customers
        for site, (customer, value) in self._kept.items():
            pairs = np.flatnonzero(customers.take(customer))
            self._kept[site] = customer.take(pairs), value.take(pairs)
            self._room += len(customer) - len(pairs)

    def _prepared(self, customer: Indices, value: Floats) -> Column:
        """A copy, since a view would keep its whole chunk alive."""
        if self._customers is not None:
            pairs = np.flatnonzero(self._customers.take(customer))
            customer, value = customer.take(pairs), value.take(pairs)
        if self._at_least is not None:
            value = np.maximum(value, self._at_least)
        if not self._by_falling_value:
            return customer.copy(), value.copy()
        order = np.argsort(-value)
        return customer.take(order), value.take(order)

    def _keep(self, site: int, column: Column) -> Column:
        with self._lock:
            if len(column[0]) <= self._room and site not in self._kept:
                self._kept[site] = column
                self._room -= len(column[0])
        return column
