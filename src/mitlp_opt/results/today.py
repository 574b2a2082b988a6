"""A plan beside today's network: where each customer went before, and who is worse off."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mitlp_opt.core.arrays import Counts, Floats, Indices, offsets, where
from mitlp_opt.core.control import Control, TrialControl
from mitlp_opt.methods.losses import losses
from mitlp_opt.problem.problem import Assignment, Plan, Problem
from mitlp_opt.problem.scorer import Score, score_rows
from mitlp_opt.results.scene import Journeys

_SAME_TRAVEL = 1e-6
# Losses that each take an assignment may take this share of the run's time, or those seconds if
# that is more. Where there was nothing to choose, they may take all that is left.
_SHARE_FOR_LOSSES, _LEAST_SECONDS_FOR_LOSSES = 0.25, 2.0


class Change(NamedTuple):
    """It is empty where nothing exists, or there is no plan."""

    by_site: dict[str, Floats]  # columns that follow the plan's sites
    by_row: dict[str, NDArray[Any]]  # and the rows of its assignment
    worse_off: float | None = None
    no_longer_served: float | None = None
    extra_travel: float | None = None
    today: Journeys | None = None


def change_from_today(
    problem: Problem | None, plan: Plan | None, score: Score, control: Control
) -> Change:
    if problem is None or plan is None or not problem.existing_count:
        return Change({}, {})
    seconds = max(_LEAST_SECONDS_FOR_LOSSES, _SHARE_FOR_LOSSES * control.seconds)
    is_all_that_is_asked = problem.is_decided and not problem.allocation.is_search
    brief = TrialControl(control, math.inf if is_all_that_is_asked else seconds)
    sizes = () if score.site_bays is None else zip(plan.sites, score.site_bays, strict=True)
    built = problem.allocation.as_built(problem, {int(site): int(it) for site, it in sizes})
    divisor = problem.headcount.divisor if problem.goal.is_a_sum else 1
    by_site = {"loss": losses(built, plan, score.objective, brief) / divisor}
    rows, today = plan.assignment, problem.today and problem.today.plan
    if not today or score.rows.stops is None:
        unknown = np.full(len(rows.site), np.nan)
        nowhere = np.full(len(rows.site), None)
        return Change(by_site, {"site_before": nowhere, "travel_before": unknown})
    travel, old = score.rows.stops.travel, today.assignment
    if old is rows:
        by_row = {"site_before": problem.site_ids[rows.site], "travel_before": travel}
        return Change(by_site, by_row, 0, 0, None, _journeys(problem, old, travel))
    old_travel = _travel(problem, today, control.threads)
    row = _rows_before(problem, rows, old)
    by_row = {
        "site_before": np.append(problem.site_ids[old.site], np.array(None))[row],
        "travel_before": np.append(old_travel, np.nan)[row],
    }
    people, extra = _lined_up(problem, (old, old_travel), (rows, travel))
    is_lost, is_worse = extra == np.inf, extra > _SAME_TRAVEL
    further = is_worse & ~is_lost
    return Change(
        by_site,
        by_row,
        problem.headcount.people(int(people[is_worse].sum())),
        problem.headcount.people(int(people[is_lost].sum())),
        float(np.average(extra[further], weights=people[further])) if further.any() else None,
        _journeys(problem, old, old_travel),
    )


def _journeys(problem: Problem, rows: Assignment, travel: Floats) -> Journeys:
    numbers = problem.customer_rows
    customer = rows.customer if numbers is None else numbers[rows.customer]
    return Journeys(rows.site, customer, problem.headcount.people(rows.amount), travel)


def _travel(problem: Problem, plan: Plan, threads: int) -> Floats:
    if problem.goal.counts_travel and problem.goal.travel_weight == 1:
        return 0.0 - plan.assignment.value
    stops = score_rows(problem, plan, threads).stops
    assert stops is not None
    return stops.travel


def _rows_before(problem: Problem, rows: Assignment, old: Assignment) -> Counts:
    """For each of `rows`, the row of `old` with its customer and site, or else that customer's
    largest. It is -1 for a customer who has none."""
    largest = np.full(len(problem.counts), -1)
    by_amount = np.argsort(old.amount, kind="stable")
    largest[old.customer[by_amount]] = by_amount
    row = largest[rows.customer]
    split = where(np.bincount(old.customer)[old.customer] > 1)
    if len(split):
        pairs = (it.customer.astype(np.int64) * len(problem.bonus) + it.site for it in (rows, old))
        _, now, then = np.intersect1d(next(pairs), next(pairs)[split], return_indices=True)
        row[now] = split[then]
    return row


def _lined_up(problem: Problem, *plans: tuple[Assignment, Floats]) -> tuple[Counts, Floats]:
    """Groups of people, and how much further each travels in the second plan than in the first.

    A customer's people stand in line by their travel in each, with the unserved last.
    """
    lines = []
    for rows, travel in plans:
        left = problem.counts - np.bincount(rows.customer, rows.amount, len(problem.counts))
        unserved: Indices = where(left > 0)
        travel = np.append(travel, np.full(len(unserved), np.inf))
        order = np.lexsort((travel, np.append(rows.customer, unserved)))
        amount = np.append(rows.amount, left[unserved].astype(np.int64))
        lines.append((offsets(amount[order])[1:], travel[order]))
    ends = np.union1d(lines[0][0], lines[1][0])
    before, after = (travel[np.searchsorted(end, ends)] for end, travel in lines)
    was_served = before < np.inf
    return np.diff(ends, prepend=0)[was_served], after[was_served] - before[was_served]
