"""The one scorer: it checks a plan and works out its objective from the source alone."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mitlp_opt.core.arrays import Counts, Floats, Indices, Mask, where
from mitlp_opt.core.control import Control, spans
from mitlp_opt.problem.columns import Positions, Stops, find_pairs, sites_at_once
from mitlp_opt.problem.market import Takings, market_of
from mitlp_opt.problem.problem import Plan, Problem

_CANCELLED = 1e-15
_OUT_OF_REACH = "the plan serves a customer whom the site cannot reach"


class BrokenPlan(AssertionError):
    """A method returned a plan that breaks a rule. This is a bug, never bad input."""


class ScoredRows(NamedTuple):
    """What the source says of each row of an assignment."""

    value: Floats
    utility: Floats
    stops: Stops | None
    # By customer: whether some open site can serve them, and whether for a value above zero.
    in_reach: Mask
    worthwhile: Mask
    near_room: Mask  # whether one of those sites is below its capacity on their day


class Score(NamedTuple):
    """The arrays by site follow the plan's sites."""

    objective: float  # as methods maximise it; `Problem.stated` gives it in the goal's unit
    rows: ScoredRows
    site_value: Floats
    site_served: NDArray[Any]  # whole units, except in a market
    site_figures: Mapping[str, Floats]  # the demand model's own
    magnitude: float = 0.0  # the sum of the absolute terms of the objective
    # With bays: the most who are present at once, and the bays that the site then has.
    site_peak: Counts | None = None
    site_bays: Counts | None = None
    takings: Takings | None = None  # in a market, where the arrays by site have 0 for a rival

    def total(self, figure: str) -> float | None:
        """One of the model's figures summed over the sites, or None if it has no such figure."""
        by_site = self.site_figures.get(figure)
        return None if by_site is None else _sum(by_site, self.magnitude)


def score_plan(problem: Problem, plan: Plan, threads: int | None = None) -> Score:
    """No time limit or stop applies: a plan that was found is always scored."""
    _check_rules(problem, plan)
    if problem.allocation.is_shared:
        _check_limits(problem, plan.sites, None)
        return _score_shares(problem, plan, threads)
    rows, slot = score_rows(problem, plan, threads), slots_of(problem, plan)
    amount, bonus = plan.assignment.amount, problem.bonus[plan.sites]

    def by_site(each: Floats | float) -> Floats:
        return np.bincount(slot, each * amount, len(plan.sites)).astype(np.float64)

    value = by_site(rows.value) + bonus
    figures = problem.source.site_figures(by_site(rows.utility), bonus)
    base = problem.source.base_value
    magnitude = float((by_site(np.abs(rows.value - base) + abs(base)) + np.abs(bonus)).sum())
    served = by_site(1.0).astype(np.int64)
    sizes = problem.allocation.verify(problem, plan, rows.stops)
    _check_limits(problem, plan.sites, sizes[1])
    if problem.goal.is_a_sum:
        return Score(_sum(value, magnitude), rows, value, served, figures, magnitude, *sizes)
    objective = objective_of(problem, Plan(plan.sites, plan.assignment._replace(value=rows.value)))
    return Score(objective, rows, value, served, figures, abs(objective), *sizes)


def _score_shares(problem: Problem, plan: Plan, threads: int | None) -> Score:
    """It does not check the plan against the constraints."""
    with Control(threads=threads) as control:
        takings = Takings.of(problem, plan.sites, control)
    _, who, amount, claimed = plan.assignment
    share, won = takings.share[who], takings.won[plan.sites]
    is_whole = amount.sum() == problem.counts[takings.site >= 0].sum()
    if not is_whole or not np.allclose(claimed, share, 1e-9, 1e-300):
        raise BrokenPlan("the plan does not divide people by the sites' pulls")
    rows = _look_up(problem, Plan(market_of(problem).ours(plan.sites), plan.assignment), threads)
    stops = rows.stops and rows.stops._replace(travel=takings.travel[who])
    rows = ScoredRows(share, share, stops, *[takings.site >= 0] * 3)
    objective = objective_of(problem, Plan(plan.sites, plan.assignment._replace(value=share)))
    return Score(objective, rows, won, won, {}, abs(objective), takings=takings)


def objective_of(problem: Problem, plan: Plan) -> float:
    """From the values that the plan's own rows give, and with no check."""
    rows, new = plan.assignment, len(plan.sites) - problem.standing
    return problem.goal.objective_of(rows.value, rows.amount, problem.bonus[plan.sites], new)


def standing(problem: Problem, threads: int | None, plan: Plan) -> tuple[float, int, float]:
    """Plans in travel rank by their objective, then by those served, and then by less travel."""
    amount, stops = plan.assignment.amount, score_rows(problem, plan, threads).stops
    assert stops is not None
    return objective_of(problem, plan), int(amount.sum()), -float(stops.travel @ amount)


def score_rows(problem: Problem, plan: Plan, threads: int | None = None) -> ScoredRows:
    """Looks each row up in the source, without checking the plan against the constraints."""
    if problem.allocation.is_shared:
        return _score_shares(problem, plan, threads).rows
    return _look_up(problem, plan, threads)


def _look_up(problem: Problem, plan: Plan, threads: int | None) -> ScoredRows:
    if (positions := problem.source.positions()) is not None:
        return _score_by_position(problem, plan, positions)
    slot, customer = slots_of(problem, plan), plan.assignment.customer
    order = np.argsort(slot, kind="stable")
    first = np.searchsorted(slot[order], np.arange(len(plan.sites) + 1))
    in_reach, worthwhile, near_room = np.zeros((3, len(problem.counts)), np.bool_)
    has_room, day = problem.room_left(*plan) > 0, problem.day_of

    def look_up(span: slice) -> list[NDArray[Any]]:
        columns, utility, stops = problem.source.details(plan.sites[span])
        in_reach[columns.customer] = worthwhile[columns.customer[columns.value > 0]] = True
        for place, on_day in enumerate(has_room[span]):
            near = columns.column(place)[0]
            near_room[near[on_day[day[near]]]] = True
        rows = order[first[span.start] : first[span.stop]]
        pairs = find_pairs(columns, slot[rows] - span.start, customer[rows])
        if (pairs < 0).any():
            raise BrokenPlan(_OUT_OF_REACH)
        return [array[pairs] for array in (columns.value, utility, *(stops or ()))]

    with Control(threads=threads) as control:
        size = min(sites_at_once(len(problem.counts)), len(plan.sites) // control.threads + 1)
        chunks = list(control.map(look_up, spans(len(plan.sites), size)))
    back = np.argsort(order)
    arrays = zip(*(chunks or [look_up(slice(0, 0))]), strict=True)
    value, utility, *stops = (np.concatenate(parts)[back] for parts in arrays)
    if problem.peers is not None:
        for place, site in enumerate(plan.sites.tolist()):
            group = order[first[place] : first[place + 1]]
            value[group] = problem.peers.values(site, customer[group])
            utility[group] = problem.peers.utilities(site, customer[group])
    return ScoredRows(
        value, utility, Stops(*stops) if stops else None, in_reach, worthwhile, near_room
    )


def _score_by_position(problem: Problem, plan: Plan, positions: Positions) -> ScoredRows:
    value, stops = positions.pairs(plan.assignment.site, plan.assignment.customer)
    if np.isnan(value).any():
        raise BrokenPlan(_OUT_OF_REACH)
    nearest = positions.nearest(plan.sites)
    in_reach = nearest >= 0
    worthwhile, near_room, reached = in_reach.copy(), in_reach.copy(), where(in_reach)
    worthwhile[reached] = positions.pairs(nearest[reached], reached)[0] > 0
    for day, has_room in enumerate((problem.room_left(*plan) > 0).T):
        if not has_room.all():
            near_room &= (problem.day_of != day) | (positions.nearest(plan.sites[has_room]) >= 0)
    return ScoredRows(value, value, stops, in_reach, worthwhile, near_room)


def _sum(terms: Floats, magnitude: float) -> float:
    """Terms that cancel leave a trace of rounding, which a relative gap would take for a value."""
    total = float(terms.sum())
    return 0.0 if abs(total) <= _CANCELLED * magnitude else total


def slots_of(problem: Problem, plan: Plan) -> Counts:
    """For each row of the assignment, its site's place in the plan."""
    place = np.full(len(problem.site_ids), -1, np.int64)
    place[plan.sites] = np.arange(len(plan.sites))
    return place[plan.assignment.site]


def _check_limits(problem: Problem, sites: Indices, sizes: Counts | None) -> None:
    if (rules := problem.rules) is None:
        return
    if broken := rules.broken(sites, problem.allocation.growth(sites, sizes)):
        raise BrokenPlan(f"the plan breaks {broken[0].wording.plain} (`{broken[0].name}`)")
    if rules.spacing.count_clashes(sites):
        raise BrokenPlan("the plan opens sites too close together")


def _check_rules(problem: Problem, plan: Plan) -> None:
    sites, rows = plan
    site, customer, amount, _ = rows
    is_open = np.zeros(len(problem.site_ids), np.bool_)
    is_open[sites] = True
    served = np.bincount(customer, amount, len(problem.counts))
    broken = {
        "opens a site twice": np.count_nonzero(is_open) != len(sites),
        "opens too many sites": len(sites) > problem.k,
        "opens too few sites": problem.exactly_k and len(sites) < problem.k,
        "opens an excluded site": not problem.allowed[sites].all(),
        "leaves a required site closed": not is_open[problem.required].all(),
        "serves at a closed site": not is_open[site].all(),
        "serves an amount below one": (amount < 1).any(),
        "overfills a site": (problem.room_left(where(np.bincount(site) > 0), rows) < 0).any(),
        "serves a customer twice": (served > problem.counts).any(),
        "leaves a customer out": problem.serve_all and (served < problem.counts).any(),
        "misses the target": problem.served(rows).sum() < problem.needed,
        "leaves a group below the floor": problem.allocation.unmet(rows) is not None,
    }
    for rule, is_broken in broken.items():
        if is_broken:
            raise BrokenPlan(f"the plan {rule}")
