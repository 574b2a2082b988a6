"""Assignment where a capacity holds on each day: each day is a problem of its own."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from mitlp_opt.core.arrays import Columns, Indices, offsets, runs, where
from mitlp_opt.core.control import Control, spans
from mitlp_opt.demand.values import ValueSource
from mitlp_opt.problem.columns import DetailedColumns, Stops, sites_at_once
from mitlp_opt.problem.problem import Assignment, Problem

Assign = Callable[[Problem, Indices, Control], Assignment]


def assign_by_day(
    assign: Assign, problem: Problem, sites: Indices, control: Control, least: float = -np.inf
) -> Assignment:
    """`assign` is given each day's customers, without their pairs of a value below `least`."""
    days, day = problem.day_count, problem.day_of
    by_day, first = np.argsort(day, kind="stable"), offsets(np.bincount(day, minlength=days))
    number = np.empty(len(day), np.int32)  # of each customer, within their day
    number[by_day] = np.arange(len(day)) - first[day[by_day]]
    sites = np.sort(sites)

    def split(span: slice) -> tuple[Columns, Stops]:
        """A column for each site and day."""
        columns, _, stops = problem.source.details(sites[span])
        assert stops is not None
        cell = np.repeat(days * np.arange(len(columns.start)), columns.lengths)
        cell += day[columns.customer]
        order = np.argsort(cell, kind="stable")
        order = order[columns.value[order] >= least]
        lengths = np.bincount(cell[order], minlength=days * len(columns.start))
        customer, value = number[columns.customer[order]], columns.value[order]
        return Columns.packed(lengths, customer, value), stops.take(order)

    parts = list(control.map(split, spans(len(sites), sites_at_once(len(day)))))
    columns, stops = Columns.joined([it for it, _ in parts]), Stops.joined([it for _, it in parts])
    places, found = np.arange(len(sites), dtype=np.int32), []
    among = replace(
        problem,
        site_ids=problem.site_ids[sites],
        existing=problem.existing[sites],
        capacity=problem.daily_capacity[sites],
        day=None,
    )
    for today in where(np.diff(first) > 0):
        customers = by_day[first[today] : first[today + 1]].astype(np.int32)
        pairs = columns.view(places * days + today)
        own = stops.take(runs(pairs.start, pairs.lengths))
        source = _HeldSource(pairs.take(places), own, len(customers))
        one_day = replace(among, source=source, counts=problem.counts[customers])
        rows = assign(one_day, places, control)
        found.append(rows._replace(site=sites[rows.site], customer=customers[rows.customer]))
    return Assignment._make(map(np.concatenate, zip(*found, strict=True)))


class _HeldSource(ValueSource):
    def __init__(self, columns: Columns, stops: Stops, customers: int) -> None:
        super().__init__(columns, customers)
        self._stops = stops

    def details(self, sites: Indices) -> DetailedColumns:
        columns = self.values(sites)
        pairs = runs(self._columns.start[sites], columns.lengths)
        return DetailedColumns(columns, columns.value, self._stops.take(pairs))
