"""How each group of customers fares, under a plan and today."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mitlp_opt.core.arrays import Floats, Indices, Mask
from mitlp_opt.core.names import counted
from mitlp_opt.instance.data import InstanceData
from mitlp_opt.instance.groups import Groups, customer_groups
from mitlp_opt.instance.query import Query
from mitlp_opt.problem.problem import Plan, Problem
from mitlp_opt.problem.scorer import Score, ScoredRows, score_rows
from mitlp_opt.results.privacy import are_named, least_people, withheld_sites

_Table = dict[str, NDArray[Any]]
_FIGURES = ("served", "share", "mean_travel", "worst_travel")
_COLUMNS = ("group", "people", *_FIGURES, *(f"{it}_before" for it in _FIGURES))


class _Served(NamedTuple):
    """The rows of an assignment, with their customers as the instance numbers them."""

    customer: Indices
    amount: NDArray[Any]
    travel: Floats  # NaN unless the goal is in travel


def group_tables(
    data: InstanceData,
    query: Query,
    problem: Problem | None,
    plan: Plan | None,
    score: Score,
    threads: int | None,
) -> tuple[_Table, _Table]:
    """The table `groups`, and the same as it may be passed round."""
    if query.by is None or problem is None or plan is None:
        empty = {name: np.empty(0, object if name == "group" else float) for name in _COLUMNS}
        return empty, empty
    groups, plans = customer_groups(data, query.by), {"": _served(problem, plan, score.rows)}
    if problem.existing_count and problem.today and (today := problem.today.plan):
        plans["_before"] = _served(problem, today, score_rows(problem, today, threads))
    least = least_people(data)
    pooled, recorded = _pooled(groups, data, least), data.customers.counts
    shared = _table(pooled, problem, plans)
    for when, rows in plans.items():
        # Neither a `share` nor many days of travel change how many people there are.
        units = np.bincount(rows.customer, rows.amount, len(recorded))
        people = units / (problem.headcount.units_a_person * (query.share or 1))
        is_few = _too_few(np.bincount(pooled.of, np.minimum(people, recorded)), least)
        shared[f"mean_travel{when}"][is_few] = shared[f"worst_travel{when}"][is_few] = np.nan
    return _table(groups, problem, plans), shared


def _served(problem: Problem, plan: Plan, scored: ScoredRows) -> _Served:
    customer, amount = plan.assignment.customer, problem.served(plan.assignment)
    stops = scored.stops if problem.goal.is_by_travel else None
    travel = np.full(len(amount), np.nan) if stops is None else stops.travel
    rows = problem.customer_rows
    return _Served(customer if rows is None else rows[customer], amount, travel)


def _table(groups: Groups, problem: Problem, plans: dict[str, _Served]) -> _Table:
    size, rows, headcount = len(groups.names), problem.customer_rows, problem.headcount
    everyone = np.bincount(groups.of if rows is None else groups.of[rows], problem.counts, size)
    table: _Table = {name: np.full(size, np.nan) for name in _COLUMNS}
    table |= {"group": groups.names, "people": headcount.people(everyone.astype(np.int64))}
    for when, (customer, amount, travel) in plans.items():
        group = groups.of[customer]
        served = np.bincount(group, amount, size)
        table[f"served{when}"] = headcount.people(served.astype(amount.dtype))
        with np.errstate(invalid="ignore"):
            table[f"share{when}"] = served / everyone
            table[f"mean_travel{when}"] = np.bincount(group, amount * travel, size) / served
        np.fmax.at(table[f"worst_travel{when}"], group, travel)
    return table


def _too_few(people: NDArray[Any], least: int) -> Mask:
    return np.array(withheld_sites(people.tolist(), len(people), least), np.bool_)


def _pooled(groups: Groups, data: InstanceData, least: int) -> Groups:
    """A tiny group's name may be a person's, and that of a group of one customer is theirs.

    Those that may not be named make one last row, which has no name.
    """
    is_few = _too_few(np.bincount(groups.of, data.customers.counts), least)
    is_alone = (np.bincount(groups.of) == 1) & groups.names.astype(np.bool_)
    is_few |= is_alone & (np.bincount(groups.of, are_named(data)) == 0)
    if not is_few.any():
        return groups
    number = np.where(is_few, np.count_nonzero(~is_few), np.cumsum(~is_few) - 1)
    name = f"({counted(int(is_few.sum()), 'small group')})"
    return Groups(number.astype(np.int32)[groups.of], np.append(groups.names[~is_few], name))
