"""The demand model of a value instance, whose values are all given."""

import math
from collections.abc import Mapping
from functools import cached_property
from typing import ClassVar

import numpy as np

from mitlp_opt.core.arrays import Columns, Counts, Floats, Indices, offsets, where
from mitlp_opt.core.control import Control
from mitlp_opt.demand.model import Breakdown, DemandModel, Valuation
from mitlp_opt.instance.data import Distances, InstanceData, Values
from mitlp_opt.problem.columns import ColumnSource, Outline
from mitlp_opt.problem.problem import Plan, Problem
from mitlp_opt.problem.scorer import score_rows


class ValueModel(DemandModel):
    meaning = "The score adds up the values of those served and the bonuses of the open sites."
    utility_label = "Value"
    feature_words: ClassVar[Mapping[str, str]] = {"values": "customers' values", "bonus": "bonuses"}
    row_columns = ("values",)
    figures: ClassVar[Mapping[str, str | None]] = {"popularity": None}

    def __init__(self, data: InstanceData) -> None:
        assert isinstance(data.content, Values)
        self._data, self._values = data, data.content

    def valuation(self, control: Control) -> Valuation:
        sites = self._data.sites
        source: ColumnSource
        if isinstance(self._values, Distances):
            from mitlp_opt.demand.travel.lines import DistanceSource

            assert sites.xy is not None
            source = DistanceSource.between(sites.xy, self._values.homes)
        else:
            source = ValueSource(self._values, len(self._data.customers.ids))
        return Valuation(source, sites.capacity, sites.bonus)

    def breakdown(self, problem: Problem, plan: Plan) -> Breakdown:
        value = score_rows(problem, plan, threads=1).value
        totals = {
            "values": math.fsum(value * plan.assignment.amount),
            "bonus": math.fsum(problem.bonus[plan.sites]),
        }
        return Breakdown({"utility": value, "values": value}, totals)


class ValueSource(ColumnSource):
    """Packed columns that are all in memory."""

    def __init__(self, columns: Columns, customers: int) -> None:
        self._columns = columns
        self._customers = customers
        self.floor = float(columns.value.min(initial=0.0))
        self.largest = max(-self.floor, float(columns.value.max(initial=0.0)))  # in size

    def outline(self, control: Control) -> Outline:
        return Outline(self._columns, np.full(len(self._columns.start), -np.inf))

    def values(self, sites: Indices) -> Columns:
        return self._columns.take(sites)

    def sites_near(self, customers: Indices) -> Indices:
        start, site = self._rows
        near = np.zeros(len(self._columns.start), np.bool_)
        for customer in customers:
            near[site[start[customer] : start[customer + 1]]] = True
        return where(near)

    def site_figures(self, utility: Floats, bonus: Floats) -> dict[str, Floats]:
        """No part of a given value is a reward for serving, so popularity equals value."""
        return {"popularity": utility + bonus}

    @cached_property
    def _rows(self) -> tuple[Counts, Indices]:
        columns = self._columns
        site = np.repeat(np.arange(len(columns.start), dtype=np.int32), columns.lengths)
        start = offsets(np.bincount(columns.customer, minlength=self._customers))
        return start, site[np.argsort(columns.customer, kind="stable")]
