"""The problem of what new sites can gain, with the existing facilities taken out of it.

A facility that stays, and has room for everyone in its reach, serves whoever has nothing better. So
each customer has a fallback, a pair is worth only what it adds to that, and most pairs drop out.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from mitlp_opt.core.arrays import Columns, Counts, Floats, Indices, where
from mitlp_opt.core.control import Control
from mitlp_opt.core.jit import kernel
from mitlp_opt.methods.assignment.pairs import keep_best_pairs
from mitlp_opt.problem.columns import ColumnSource, DetailedColumns, Outline
from mitlp_opt.problem.problem import Assignment, Plan, Problem
from mitlp_opt.problem.store import stream_columns


class Folded(NamedTuple):
    """An objective of `problem` plus `offset` is the whole's."""

    problem: Problem
    offset: float
    unfolded: Callable[[Plan], Plan] = lambda plan: plan  # the same plan, for the whole problem


def fold_existing(problem: Problem, control: Control, keep_gap: bool) -> Folded:
    """For a goal that is a sum. Facilities that can fill up or close stay as sites.

    With `keep_gap`, the plain relative gap of the folded problem is `problem.gap`. That may take a
    constant in the objective, which is the bonus of a facility that stays.
    """
    if "fold" not in problem.allocation.reductions:
        return measured_from_baseline(problem)
    fallback_site, fallback, stays = _fallbacks(problem, control)
    is_stranded = problem.serve_all and (fallback[problem.counts > 0] == -np.inf).any()
    if is_stranded or len(stays) == np.count_nonzero(problem.fixed):
        return measured_from_baseline(problem)
    fallback[fallback == -np.inf] = 0.0
    offset = float(fallback @ problem.counts + problem.bonus[problem.fixed].sum())
    constant = offset - problem.baseline if keep_gap else 0.0
    if (
        not len(stays)
        and constant
        and (problem.goal.sums_travel or problem.closing or problem.moves)
    ):
        stays = where(problem.fixed)[:1]  # it gains nobody anything
    sites = np.union1d(where(~problem.fixed), stays)
    can_gain = (fallback < problem.goal.pair_values(np.zeros(1))) & (problem.counts > 0)
    customers = where(can_gain) if can_gain.any() else np.zeros(1, np.int32)
    constant = constant if len(stays) else 0.0
    source = GainSource(problem.source, sites, customers, fallback)
    gains = replace(problem, bonus=np.where(problem.fixed, 0.0, problem.bonus))
    gains = gains.among_sites(sites, source)
    folded = replace(
        gains.plus(constant),
        customer_ids=problem.customer_ids[customers],
        counts=problem.counts[customers],
        serve_all=False,
        today=None,
    )

    def unfolded(plan: Plan) -> Plan:
        site, customer, amount, gain = plan.assignment
        customer = customers[customer]
        left = problem.counts - np.bincount(customer, amount, len(fallback)).astype(np.int64)
        others = where((left > 0) & (fallback_site >= 0))
        rows = Assignment(
            np.append(sites[site], fallback_site[others]),
            np.append(customer, others),
            np.append(amount, left[others]),
            np.append(gain + fallback[customer], fallback[others]),
        )
        return Plan(problem.with_existing(problem.chosen(sites[plan.sites])), rows)

    return Folded(folded, offset - constant, unfolded)


def measured_from_baseline(problem: Problem) -> Folded:
    """The whole problem, with a bonus that makes its plain relative gap `problem.gap`."""
    if not problem.baseline or problem.baseline == np.inf:
        return Folded(replace(problem, today=None), 0.0)
    baseline, last = problem.baseline, len(problem.site_ids)
    if problem.fixed.any():
        return Folded(replace(problem.plus(-baseline), today=None), baseline)
    # Any facility may close, so one that serves nobody is added to carry the bonus.
    longer = problem.with_last_site(WithLastSite(problem.source, last, np.empty(0))).plus(-baseline)
    known = problem.incumbent
    known = known and known._replace(sites=np.append(known.sites, np.int32(last)))
    return Folded(
        replace(longer, today=None, incumbent=known),
        baseline,
        lambda plan: plan._replace(sites=plan.sites[plan.sites < last]),
    )


def _fallbacks(problem: Problem, control: Control) -> tuple[Indices, Floats, Indices]:
    """Each customer's best fixed facility that cannot fill up, its value, and those that can."""
    site, value = np.full(len(problem.counts), -1, np.int32), np.full(len(problem.counts), -np.inf)
    stays = [np.empty(0, np.int32)]
    for chunk, columns in stream_columns(problem, where(problem.fixed), control):
        owner = np.repeat(np.arange(len(chunk)), columns.lengths)
        in_reach = np.bincount(owner, problem.counts[columns.customer], len(chunk))
        has_room = in_reach <= problem.capacity[chunk]
        keep_best_pairs(chunk[has_room], columns.view(where(has_room)), site, value)
        stays.append(chunk[~has_room])
    return site, value, np.concatenate(stays)


class WithLastSite(ColumnSource):
    """The pairs of `source`, and a last site with a value for each customer, or else for none.

    One with values is folded away before any method runs, so the outline does not list its pairs.
    """

    def __init__(self, source: ColumnSource, last: int, values: Floats) -> None:
        self._source, self._last, self._values = source, last, values
        self.floor = float(values.min()) if len(values) else source.floor

    def outline(self, control: Control) -> Outline:
        columns, rest = self._source.outline(control)
        start, end = (np.append(it, len(columns.value)) for it in columns[:2])
        most = self._values.max(initial=-np.inf)
        return Outline(columns._replace(start=start, end=end), np.append(rest, most))

    def values(self, sites: Indices) -> Columns:
        return self._with_last(sites, self._source.values(sites[sites != self._last]))

    def details(self, sites: Indices) -> DetailedColumns:
        assert not len(self._values)
        details = self._source.details(sites[sites != self._last])
        return details._replace(columns=self._with_last(sites, details.columns))

    def sites_near(self, customers: Indices) -> Indices:
        return np.append(self._source.sites_near(customers), np.int32(self._last))

    def _with_last(self, sites: Indices, others: Columns) -> Columns:
        if not (is_last := sites == self._last).any():
            return others
        everyone = np.arange(len(self._values), dtype=np.int32)
        own = Columns.packed(np.array([len(everyone)]), everyone, self._values)
        order = np.where(is_last, len(others.start), np.cumsum(~is_last) - 1)
        return Columns.joined([others, own]).take(order)


class GainSource(ColumnSource):
    """What each pair of some sites and customers adds to the customer's fallback."""

    floor = 0.0

    def __init__(
        self, source: ColumnSource, sites: Indices, customers: Indices, fallback: Floats
    ) -> None:
        self._source = source
        self._sites, self._customers = sites, customers
        self._number = np.zeros(len(fallback), np.int32)
        self._number[customers] = np.arange(len(customers))
        self._fallback = np.full(len(fallback), np.inf)  # no pair of the others gains anything
        self._fallback[customers] = fallback[customers]
        self._outline: Outline | None = None

    def outline(self, control: Control) -> Outline:
        if self._outline is None:
            self._outline = self._gain_outline(self._source.outline(control))
        return self._outline

    def values(self, sites: Indices) -> Columns:
        return self._gains(self._source.values(self._sites[sites]))

    def sites_near(self, customers: Indices) -> Indices:
        return where(np.isin(self._sites, self._source.sites_near(self._customers[customers])))

    def _gain_outline(self, outline: Outline) -> Outline:
        rest = outline.rest[self._sites] - self._fallback.min()
        columns = self._gains(outline.columns.view(self._sites))
        return Outline(columns, np.where(rest > 0, rest, -np.inf))

    def _gains(self, columns: Columns) -> Columns:
        lengths = np.zeros(len(columns.start), np.int64)
        _count_gains(columns, self._fallback, lengths)
        size = int(lengths.sum())
        gains = Columns.packed(lengths, np.empty(size, np.int32), np.empty(size))
        _copy_gains(columns, self._fallback, self._number, gains)
        return gains


@kernel
def _count_gains(columns: Columns, fallback: Floats, lengths: Counts) -> None:
    for i in range(len(lengths)):
        for pair in range(columns.start[i], columns.end[i]):
            lengths[i] += columns.value[pair] > fallback[columns.customer[pair]]


@kernel
def _copy_gains(columns: Columns, fallback: Floats, number: Indices, gains: Columns) -> None:
    size = 0
    for i in range(len(columns.start)):
        for pair in range(columns.start[i], columns.end[i]):
            customer, value = columns.customer[pair], columns.value[pair]
            if value > fallback[customer]:
                gains.customer[size] = number[customer]
                gains.value[size] = value - fallback[customer]
                size += 1
