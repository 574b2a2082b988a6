"""The pairs whose value reaches a level, which under `center` are those within a radius."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from mitlp_opt.core.arrays import Columns, Indices, where
from mitlp_opt.core.control import Control, spans
from mitlp_opt.problem.columns import ColumnSource, DetailedColumns, Outline
from mitlp_opt.problem.problem import Problem
from mitlp_opt.problem.store import stream_columns

_PAIRS_A_CHUNK = 2_000_000
_VAST = 20_000_000  # pairs
_TRAVEL_ROUNDING = 1e-6

Chunks = Iterator[tuple[Indices, Columns]]


class WithinSource(ColumnSource):
    """The pairs of `source` that have at least `least_value`, each worth 1."""

    floor = 0.0

    def __init__(self, source: ColumnSource, least_value: float = -np.inf) -> None:
        self._source, self._least = source, least_value
        self._outline: Outline | None = None

    def outline(self, control: Control) -> Outline:
        if self._outline is None:
            columns, rest = self._source.outline(control)
            has_more = (rest > -np.inf) & (rest >= self._least)
            self._outline = Outline(self._within(columns), np.where(has_more, 1.0, -np.inf))
        return self._outline

    def values(self, sites: Indices) -> Columns:
        return self._within(self._source.values(sites))

    def details(self, sites: Indices) -> DetailedColumns:
        columns, _, stops = self._source.details(sites)
        within, kept = self._within(columns), np.flatnonzero(columns.value >= self._least)
        return DetailedColumns(within, within.value, stops and stops.take(kept))

    def sites_near(self, customers: Indices) -> Indices:
        return self._source.sites_near(customers)

    def _within(self, columns: Columns) -> Columns:
        if self._least > -np.inf:
            columns = columns.only(columns.value >= self._least)
        return columns._replace(value=np.ones(len(columns.value)))


def is_vast(problem: Problem) -> bool:
    """Whether any site can serve anyone, and an outline of all those pairs is best avoided."""
    is_unlimited = problem.goal.is_by_travel and problem.goal.within is None
    return is_unlimited and len(problem.site_ids) * len(problem.counts) > _VAST


def narrowed(
    problem: Problem, customers: Indices, least_value: float, control: Control
) -> Problem | None:
    """Just `customers`, with at least their pairs of `least_value` or more.

    None unless the problem is vast and its source can leave the others out cheaply.
    """
    if not is_vast(problem):
        return None
    least = np.full(len(customers), least_value * (1 + _TRAVEL_ROUNDING) - _TRAVEL_ROUNDING)
    if (source := problem.source.among(customers, least, control)) is None:
        return None
    ids, counts = problem.customer_ids[customers], problem.counts[customers]
    day = None if problem.day is None else problem.day[customers]
    return replace(problem, source=source, customer_ids=ids, counts=counts, day=day)


def whole_columns(problem: Problem, sites: Indices, control: Control) -> Chunks:
    """As `columns_down_to`, for a caller that reads only a few columns."""
    if is_vast(problem):
        return stream_columns(problem, sites, control)
    return columns_down_to(problem, sites, -np.inf, control)


def columns_down_to(
    problem: Problem, sites: Indices, least_value: float, control: Control
) -> Chunks:
    """Some of `sites` at a time, with at least their pairs of `least_value` or more.

    The columns need not be packed, and must not be written to.
    """
    known, rest = problem.source.outline(control)
    has_more = (rest[sites] > -np.inf) & (rest[sites] >= least_value)
    listed = sites[~has_more]
    longest = int(known.lengths[listed].max(initial=1))
    for span in spans(len(listed), max(1, _PAIRS_A_CHUNK // longest)):
        control.check()
        yield listed[span], known.view(listed[span])
    yield from stream_columns(problem, sites[has_more], control, "listing pairs")


def usable_sites(problem: Problem) -> Indices:
    """Those that may open and can serve someone."""
    return where(problem.allowed & (problem.capacity > 0))


def can_fill(problem: Problem, control: Control) -> bool:
    """Whether a capacity or bays might turn away someone who is within reach."""
    if problem.allocation.can_always_fill:
        return True
    sites = usable_sites(problem)
    capacity, day = problem.daily_capacity, problem.day_of
    limited = sites[capacity[sites] < np.bincount(day, problem.counts).max(initial=0)]
    for chunk, columns in whole_columns(problem, limited, control):
        for i, site in enumerate(chunk):
            near = columns.column(i)[0]
            if (np.bincount(day[near], problem.counts[near]) > capacity[site]).any():
                return True
    return False
