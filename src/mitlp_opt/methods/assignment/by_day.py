"""Assignment where a capacity holds on each day: a site on each day is a site of its own."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from mitlp_opt.core.arrays import Columns, Indices, runs
from mitlp_opt.core.control import Control, spans
from mitlp_opt.demand.values import ValueSource
from mitlp_opt.problem.columns import DetailedColumns, Stops, sites_at_once
from mitlp_opt.problem.problem import Assignment, Problem

Assign = Callable[[Problem, Indices, Control], Assignment]


def assign_by_day(assign: Assign, problem: Problem, sites: Indices, control: Control) -> Assignment:
    """`assign` is given a problem that has no days."""
    sites, days, day = np.sort(sites), problem.day_count, problem.day_of

    def split(span: slice) -> tuple[Columns, Stops]:
        columns, _, stops = problem.source.details(sites[span])
        assert stops is not None
        cell = np.repeat(days * np.arange(len(columns.start)), columns.lengths)
        cell += day[columns.customer]
        order = np.argsort(cell, kind="stable")
        lengths = np.bincount(cell, minlength=days * len(columns.start))
        by_day = Columns.packed(lengths, columns.customer[order], columns.value[order])
        return by_day, stops.take(order)

    parts = list(control.map(split, spans(len(sites), sites_at_once(len(day)))))
    columns, stops = Columns.joined([it for it, _ in parts]), Stops.joined([it for _, it in parts])
    site = np.repeat(sites, days)
    each_day = replace(
        problem,
        site_ids=problem.site_ids[site],
        existing_count=int(problem.existing[site].sum()),
        capacity=problem.daily_capacity[site],
        source=_HeldSource(columns, stops, len(day)),
        day=None,
    )
    rows = assign(each_day, np.arange(len(site), dtype=np.int32), control)
    return rows._replace(site=site[rows.site])


class _HeldSource(ValueSource):
    def __init__(self, columns: Columns, stops: Stops, customers: int) -> None:
        super().__init__(columns, customers)
        self._stops = stops

    def details(self, sites: Indices) -> DetailedColumns:
        columns = self.values(sites)
        pairs = runs(self._columns.start[sites], columns.lengths)
        return DetailedColumns(columns, columns.value, self._stops.take(pairs))
