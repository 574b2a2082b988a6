"""The best assignment to given sites under a goal in travel, and among equals the shortest."""

from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np

from mitlp_opt.core.arrays import Columns, Counts, Floats, Indices, where
from mitlp_opt.core.control import Control, Stopped, spans
from mitlp_opt.methods.assignment.bottleneck import solve_bottleneck
from mitlp_opt.methods.assignment.by_day import assign_by_day
from mitlp_opt.methods.assignment.flow import assign_by_flow
from mitlp_opt.methods.assignment.pairs import by_position, keep_best_pairs
from mitlp_opt.methods.assignment.transport import solve_transport
from mitlp_opt.problem.columns import sites_at_once
from mitlp_opt.problem.floors import Floors
from mitlp_opt.problem.goals import Median
from mitlp_opt.problem.problem import ROUNDING, SPLIT, Assignment, Plan, Problem

_MOST_PAIRS_HELD = 200_000_000
# With more customers than this, prices start from those of every so-manyth.
_FEWEST_TO_SAMPLE, _SAMPLING_STEP = 2000, 4


def assign_least_travel(
    problem: Problem, sites: Indices, control: Control, *, only_worst: bool = False
) -> Assignment:
    """The best objective that `sites` allow, with the least total travel.

    If the goal needs more people served than the sites can take, they serve as many as they can.
    Under `fewest` they always do, since the target is only a least share. Under `center`,
    `only_worst` saves the time that the least total takes.
    """
    if isinstance(floors := problem.allocation, Floors):
        rows = assign_least_travel(replace(problem, allocation=SPLIT), sites, control)
        return _keeping(floors, problem, sites, control) if floors.unmet(rows) else rows
    if problem.day is not None:
        rows = assign_by_day(partial(assign_least_travel, only_worst=True), problem, sites, control)
        if only_worst or not problem.goal.is_worst_travel:
            return rows
        median = replace(problem, goal=Median(problem.goal.measure, problem.goal.within))
        return assign_by_day(assign_least_travel, median, sites, control, rows.value.min(initial=0))
    # Between sites that are equally near, people keep to the one that exists.
    sites = sites[np.lexsort((sites, ~problem.existing[sites]))]
    is_decayed = problem.goal.is_weighted and not problem.serve_all
    rows = _nearest(problem, sites, 0.0 if is_decayed else -np.inf, control)
    load = np.bincount(rows.site, rows.amount, len(problem.capacity))
    if (load > problem.capacity).any():
        rows = _within_capacities(problem, sites, is_decayed, only_worst, control)
    if problem.goal.ignores_travel:
        rows = rows._replace(value=problem.goal.pair_values(-rows.value))
    return rows


def last_plan(problem: Problem, sites: Indices, control: Control) -> Plan | None:
    """`sites` with their best assignment, made in the time that is kept for the finish.

    None if they serve too few, or if that time ends. Without capacities it is as quick as scoring,
    so nothing ends it.
    """
    with suppress(Stopped, KeyboardInterrupt), Control(threads=control.threads) as untimed:
        is_limited = (problem.daily_capacity[sites] < problem.counts.sum()).any()
        finish = control.finishing("assignment") if is_limited else untimed
        rows = assign_least_travel(problem, sites, finish)
        if problem.is_enough(rows):
            return Plan(sites, rows)
    return None


def nearness(problem: Problem, sites: Indices) -> Columns:
    """Columns whose values fall as travel grows. They are the goal's, unless it ignores travel."""
    if not problem.goal.ignores_travel:
        return problem.values(sites)
    columns, _, stops = problem.source.details(sites)
    assert stops is not None
    return columns._replace(value=-stops.travel)


def site_chunks(problem: Problem, sites: Indices) -> list[Indices]:
    return [sites[span] for span in spans(len(sites), sites_at_once(len(problem.counts)))]


def _nearest(problem: Problem, sites: Indices, above: float, control: Control) -> Assignment:
    """Everyone at their nearest site, whatever its capacity."""
    if (rows := by_position(problem, sites, above)) is not None:
        return rows
    site, value = np.full(len(problem.counts), -1, np.int32), np.full(len(problem.counts), above)
    chunks = site_chunks(problem, sites)
    made = control.map(lambda chunk: nearness(problem, chunk), chunks)
    for chunk, columns in zip(chunks, made, strict=True):
        keep_best_pairs(chunk, columns, site, value)
    served = where((site >= 0) & (problem.counts > 0))
    return Assignment(site[served], served, problem.counts[served], value[served])


def _within_capacities(
    problem: Problem, sites: Indices, is_decayed: bool, only_worst: bool, control: Control
) -> Assignment:
    is_by_value = problem.goal.sums_travel and not problem.goal.ignores_travel
    if is_by_value and len(sites) * len(problem.counts) > _MOST_PAIRS_HELD:
        return assign_by_flow(problem, sites, control)
    made = control.map(lambda chunk: nearness(problem, chunk), site_chunks(problem, sites))
    columns, capacity, counts = Columns.joined(list(made)), problem.capacity[sites], problem.counts
    rows = None
    if problem.goal.is_worst_travel:
        rows = solve_bottleneck(columns, capacity, counts, control)
    if rows is not None and not only_worst:
        columns, rows = columns.only(columns.value >= rows.value.min()), None
    if rows is None:
        # With decay the objective is those served less their travel over `within`, so of two
        # assignments that tie, the one that serves fewer has less travel. Serving someone must then
        # gain more than the rounding within which values count as equal. Without decay, being
        # unserved is worse than any chain of moves that makes room, which passes each site once.
        spread = -float(columns.value.min(initial=0.0)) or 1.0
        unserved = ROUNDING if is_decayed else -(len(sites) + 2) * spread
        price = first_prices(columns, capacity, counts, unserved, control)
        transport = solve_transport(columns, capacity, counts, unserved, price, control)
        rows = transport.assignment(np.arange(len(sites), dtype=np.int32))
    return rows._replace(site=sites[rows.site])


def _keeping(floors: Floors, problem: Problem, sites: Indices, control: Control) -> Assignment:
    """As few as possible are short of the floors. Each site has a column for each day."""
    made = control.map(lambda chunk: nearness(problem, chunk), site_chunks(problem, sites))
    pairs, days, counts = Columns.joined(list(made)), problem.day_count, problem.counts
    cell = np.repeat(days * np.arange(len(sites)), pairs.lengths) + problem.day_of[pairs.customer]
    order, size = np.argsort(cell, kind="stable"), days * len(sites)
    lengths = np.bincount(cell, minlength=size)
    # Each is worse than any chain of moves among the sites before it.
    spread = float(np.abs(pairs.value).max(initial=0.0)) or 1.0
    left_out = 0.0 if problem.goal.is_weighted else -(size + 2) * spread
    extra, room = floors.left_out(left_out)
    unserved = -(size + len(room) + 2) * (spread - left_out)
    columns = Columns.packed(lengths, pairs.customer[order], pairs.value[order])
    columns = Columns.joined([columns, extra])
    capacity = np.append(np.repeat(problem.daily_capacity[sites], days), room)
    price = first_prices(columns, capacity, counts, unserved, control)
    transport = solve_transport(columns, capacity, counts, unserved, price, control)
    rows = transport.assignment(np.arange(len(capacity), dtype=np.int32))
    site, customer, amount, value = Assignment._make(it[rows.site < size] for it in rows)
    value = problem.goal.pair_values(-value) if problem.goal.ignores_travel else value
    return Assignment(sites[site // days], customer, amount, value)


def first_prices(
    columns: Columns, capacity: Counts, counts: Counts, unserved: float, control: Control
) -> Floats:
    """Those of a sample. From no prices at all, a crowded city takes many times as long."""
    if len(counts) < _FEWEST_TO_SAMPLE:
        return np.zeros(len(capacity))
    few, people = counts[::_SAMPLING_STEP].copy(), counts.sum()
    columns = columns.only(columns.customer % _SAMPLING_STEP == 0)
    columns = columns._replace(customer=columns.customer // _SAMPLING_STEP)
    capacity = np.ceil(np.minimum(capacity, people) * (few.sum() / max(1, people))).astype(np.int64)
    price = first_prices(columns, capacity, few, unserved, control)
    return solve_transport(columns, capacity, few, unserved, price, control).site_price
