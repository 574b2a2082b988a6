"""The best assignment to given sites under a goal in travel, and among equals the shortest."""

from dataclasses import replace

import numpy as np

from mitlp_opt.core.arrays import Columns, Floats, Indices, where
from mitlp_opt.core.control import Control, spans
from mitlp_opt.core.jit import kernel
from mitlp_opt.demand.values import ValueSource
from mitlp_opt.methods.assignment.flow import assign_by_flow
from mitlp_opt.problem.columns import sites_at_once
from mitlp_opt.problem.problem import ROUNDING, Assignment, Problem


class _TravelSource(ValueSource):
    """Travel is computed, so unlike given values it is not rounded to a unit of its own."""


def assign_least_travel(problem: Problem, sites: Indices, control: Control) -> Assignment:
    """The best objective that `sites` allow, with the least total travel.

    If the goal needs more people served than the sites can take, they serve as many as they can.
    Under `fewest` they always do, since the target is only a least share.
    """
    # Between sites that are equally near, people keep to the one that exists.
    sites = sites[np.lexsort((sites, sites < problem.candidate_count))]
    is_decayed = problem.goal.decay == "linear" and not problem.serve_all
    rows = _nearest(problem, sites, 0.0 if is_decayed else -np.inf, control)
    load = np.bincount(rows.site, rows.amount, len(problem.capacity))
    if (load > problem.capacity).any():
        rows = _within_capacities(problem, sites, is_decayed, control)
    if problem.goal.counts_all_alike:
        rows = rows._replace(value=np.ones(len(rows.value)))
    return rows


def nearness(problem: Problem, sites: Indices) -> Columns:
    """Columns whose values fall in step with travel. Only without decay are they not the goal's."""
    if not problem.goal.counts_all_alike:
        return problem.values(sites)
    columns, _, stops = problem.source.details(sites)
    assert stops is not None
    return columns._replace(value=-stops.travel)


def _chunks(problem: Problem, sites: Indices) -> list[Indices]:
    return [sites[span] for span in spans(len(sites), sites_at_once(len(problem.counts)))]


def _nearest(problem: Problem, sites: Indices, above: float, control: Control) -> Assignment:
    """Everyone at their nearest site, whatever its capacity."""
    site, value = np.full(len(problem.counts), -1, np.int32), np.full(len(problem.counts), above)
    chunks = _chunks(problem, sites)
    made = control.map(lambda chunk: nearness(problem, chunk), chunks)
    for chunk, columns in zip(chunks, made, strict=True):
        keep_best_pairs(chunk, columns, site, value)
    served = where((site >= 0) & (problem.counts > 0))
    return Assignment(site[served], served, problem.counts[served], value[served])


@kernel
def keep_best_pairs(sites: Indices, columns: Columns, site: Indices, value: Floats) -> None:
    """Raise each customer's `value` to that of their best pair, whose `site` is noted."""
    for i in range(len(sites)):
        for pair in range(columns.start[i], columns.end[i]):
            customer = columns.customer[pair]
            if columns.value[pair] > value[customer]:
                site[customer], value[customer] = sites[i], columns.value[pair]


def _within_capacities(
    problem: Problem, sites: Indices, is_decayed: bool, control: Control
) -> Assignment:
    if problem.goal.name == "median":
        return assign_by_flow(problem, sites, control)
    made = control.map(lambda chunk: nearness(problem, chunk), _chunks(problem, sites))
    columns = Columns.joined(list(made))

    def flow(pairs: Columns) -> Assignment:
        """Of the greatest value; without decay, among those that serve the most."""
        source = _TravelSource(pairs, len(problem.counts))
        capacity, places = problem.capacity[sites], np.arange(len(sites), dtype=np.int32)
        among = replace(problem, source=source, capacity=capacity, serve_all=not is_decayed)
        rows = assign_by_flow(among, places, control)
        return rows._replace(site=sites[rows.site])

    if is_decayed:
        # The objective is those served less their travel over `within`, so of two assignments
        # that tie, the one that serves fewer has less travel. Serving someone must then gain more
        # than the rounding within which values count as equal.
        rows = flow(columns._replace(value=columns.value - ROUNDING))
        return rows._replace(value=rows.value + ROUNDING)
    best = flow(columns)
    if problem.goal.name != "center" or best.amount.sum() < problem.counts.sum():
        return best
    # The least worst travel is one of the pairs' own, so it is found by bisection.
    limits = np.unique(columns.value[columns.value >= best.value.min()])
    low, high = 0, len(limits) - 1
    while low < high:
        middle = (low + high + 1) // 2
        rows = flow(columns.only(columns.value >= limits[middle]))
        if rows.amount.sum() < problem.counts.sum():
            high = middle - 1
        else:
            best, low = rows, int(np.searchsorted(limits, rows.value.min()))
    return best
