"""The columns of a value instance, which are all known from the start."""

from functools import cached_property

import numpy as np

from mitlp_opt.core.arrays import Columns, Counts, Indices, offsets, where
from mitlp_opt.core.control import Control
from mitlp_opt.problem.problem import Outline


class ValueSource:
    scale = 1.0
    reward = 0.0

    def __init__(self, columns: Columns, customers: int) -> None:
        self._columns = columns
        self._customers = customers
        self.floor = float(columns.value.min(initial=0.0))

    def outline(self, control: Control) -> Outline:
        return Outline(self._columns, np.full(len(self._columns.start), -np.inf))

    def short_outline(self, most: Counts, control: Control) -> Outline:
        return self.outline(control)

    def utilities(self, sites: Indices) -> Columns:
        return self._columns.take(sites)

    def sites_near(self, customers: Indices) -> Indices:
        start, site = self._rows
        near = np.zeros(len(self._columns.start), np.bool_)
        for customer in customers:
            near[site[start[customer] : start[customer + 1]]] = True
        return where(near)

    @cached_property
    def _rows(self) -> tuple[Counts, Indices]:
        columns = self._columns
        site = np.repeat(np.arange(len(columns.start), dtype=np.int32), columns.lengths)
        start = offsets(np.bincount(columns.customer, minlength=self._customers))
        return start, site[np.argsort(columns.customer, kind="stable")]
