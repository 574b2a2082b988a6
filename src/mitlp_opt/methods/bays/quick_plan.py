"""A plan with bays in one pass over the visits, which a run has before it looks for a better one.

The sites are chosen greedily, as if their bays were a capacity. People are then seated in the order
of the clock, each at the best site that has a bay for their whole stay.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mitlp_opt.core.arrays import UNLIMITED, Columns, Counts, Floats, Indices, offsets, where
from mitlp_opt.core.control import Control
from mitlp_opt.core.jit import kernel
from mitlp_opt.methods.allocator import value_if_enough
from mitlp_opt.methods.bays.limits import Limits
from mitlp_opt.methods.exact.first_plan import greedy_sites
from mitlp_opt.methods.exact.plans import Plans
from mitlp_opt.methods.exact.pricing import Pricer
from mitlp_opt.methods.start import fitting_start, requiring
from mitlp_opt.problem.bays import bays_in, free_bays, peak, take_bays
from mitlp_opt.problem.columns import Stops, sites_at_once
from mitlp_opt.problem.problem import Assignment, Plan, Problem
from mitlp_opt.problem.visits import list_visits

# What a full site costs someone who has another, as shares of a typical value. Those who step
# aside leave room for those who cannot.
_CROWDING = (0.0, 0.3, 1.5)
_RADIUS_CROWDING, _RADIUS_PRECISION = (1.0, 4.0), 0.005
# The steps after the search take about so many times as long as listing the visits of a plan.
_QUEUES_FOR_LESS_TRAVEL, _QUEUES_FOR_FIRST_COME = 2, 2
_MANY_PAIRS = 500_000  # in reach or not
_SAMPLED_SITES, _FIRST_SITES = 8, 16
_SHRINKING, _MOST_SHRINKINGS = 0.6, 4  # of the people whom a bay is taken to serve


@kernel
def seat_in_order(
    people: tuple[Indices, Counts, Counts, Indices],
    visits: tuple[Indices, Indices, Indices],
    merit: Floats,
    crowding: float,
    sites: tuple[Counts, Counts, Counts, Counts],
    amount: Counts,
) -> None:
    """Each customer in `order` tries their visits, which begin at `start`, by falling merit.

    A site's merit is lowered by up to `crowding` as it fills, and at -inf it is not tried.
    `merit`, `spare` and `room` are used up.
    """
    order, start, counts, day = people
    (place, first, last), (clock, bays, spare, room) = visits, sites
    for customer in order:
        waiting, begin, end = counts[customer], start[customer], start[customer + 1]
        for visit in range(begin, end):
            site = place[visit]
            free = spare[clock[site] + first[visit]]
            merit[visit] -= crowding * (1 - free / bays[site]) ** 4 if free else np.inf
        while waiting:
            best, highest = -1, -np.inf
            for visit in range(begin, end):
                if merit[visit] > highest:
                    best, highest = visit, merit[visit]
            if best < 0:
                break
            site, merit[best] = place[best], -np.inf
            here = spare[clock[site] : clock[site + 1]]
            wanted = min(waiting, room[site, day[customer]])
            amount_here = free_bays(here, first[best], last[best], wanted)
            if amount_here:
                take_bays(here, first[best], last[best], amount_here)
                room[site, day[customer]] -= amount_here
                amount[best], waiting = amount_here, waiting - amount_here


class Queue:
    """The visits to some sites, by customer, ready to be seated in several ways."""

    def __init__(self, problem: Problem, sites: Indices, control: Control) -> None:
        self._problem, self._sites, self._control = problem, sites, control
        began = control.seconds
        self._limits, period = Limits(problem, bays_in(problem)), bays_in(problem).period

        def wanted(columns: Columns, stops: Stops) -> list[NDArray[Any]]:
            # Where some must be turned away, those who leave first keep out the fewest.
            turn = stops.arrival if problem.serve_all else stops.arrival + stops.stay
            return [columns.value, turn]

        size = min(sites_at_once(len(problem.counts)), len(sites) // control.threads + 1)
        self._sizes, *by_pair = list_visits(problem.source, sites, period, wanted, size, control)
        customer = by_pair.pop(3)
        order = np.argsort(customer, kind="stable")
        self._customer = customer[order]
        self._place, *self._times, self._value, turn = (each[order] for each in by_pair)
        self._start = offsets(np.bincount(customer, minlength=len(problem.counts)))
        who = where(np.diff(self._start) > 0)
        self._best = np.maximum.reduceat(self._value, self._start[who])
        soonest = np.minimum.reduceat(turn, self._start[who])
        self._order = who[np.argsort(soonest % period, kind="stable")]
        self.seconds = control.seconds - began

    def seated(self, opened: int | None = None) -> Plan:
        """The best of a few seatings at the first `opened` sites. It may serve too few."""
        problem, sites = self._problem, self._sites[:opened]
        bays = self._limits.allot(sites, self._limits.least[sites].astype(np.float64))
        bays = bays * self._limits.permits(sites, bays)
        useful = problem.serve_all | (self._value > 0)
        merit = np.where(useful, self._value, -np.inf)
        typical = float(np.abs(self._best).mean()) if len(self._best) else 0.0

        def standing(rows: Assignment) -> tuple[int, float]:
            enough = min(int(rows.amount.sum()), problem.least_served)
            return enough, float(rows.value @ rows.amount)

        best = self._seat(bays, merit, 0.0)
        ideal = float(self._best @ problem.counts[np.diff(self._start) > 0])
        for crowding in _CROWDING[1:]:
            if standing(best) >= (problem.least_served, ideal) or not self._control.remaining:
                break
            best = max(best, self._seat(bays, merit, crowding * typical), key=standing)
        if problem.goal.is_worst_travel and best.amount.sum() >= problem.least_served:
            best = self._within_least_radius(bays, best)
        return Plan(sites, best)

    def _within_least_radius(self, bays: Counts, rows: Assignment) -> Assignment:
        low = -float(self._best.min(initial=0.0))
        while (high := -rows.value.min(initial=0.0)) > low * (1 + _RADIUS_PRECISION) + 1e-9:
            if not self._control.remaining:
                break
            trial = (low + high) / 2
            merit = np.where(self._value >= -trial, self._value, -np.inf)
            tries = (self._seat(bays, merit, it * trial) for it in _RADIUS_CROWDING)
            found = next((it for it in tries if it.amount.sum() == rows.amount.sum()), None)
            low, rows = (trial, rows) if found is None else (low, found)
        return rows

    def _seat(self, bays: Counts, merit: Floats, crowding: float) -> Assignment:
        problem, (first, last) = self._problem, self._times
        bays = np.append(bays, np.zeros(len(self._sites) - len(bays), np.int64))
        room = np.repeat(problem.daily_capacity[self._sites, None], problem.day_count, axis=1)
        sites = offsets(self._sizes), bays, np.repeat(bays, self._sizes), room
        people = self._order, self._start, problem.counts, problem.day_of
        amount = np.zeros(len(merit), np.int64)
        seat_in_order(people, (self._place, first, last), merit.copy(), crowding, sites, amount)
        used = np.flatnonzero(amount)
        site = self._sites[self._place[used]]
        return Assignment(site, self._customer[used], amount[used], self._value[used])


def is_large(problem: Problem) -> bool:
    """Whether a greedy plan by flows along the clock would take long."""
    return int(problem.allowed.sum()) * len(problem.counts) > _MANY_PAIRS


def quick_seating(problem: Problem, sites: Indices, control: Control) -> Assignment:
    """It may serve too few where another seating would not, and nobody if a limit is broken."""
    return Queue(problem, sites, control).seated().assignment


def quick_plans(problem: Problem, control: Control) -> Iterator[Plan]:
    """Plans that meet the goal and every limit, each better than the last. There may be none."""
    limits, best = Limits(problem, bays_in(problem)), -math.inf
    for plan in _tries(problem, limits, control):
        if (value := value_if_enough(problem, plan)) > best:
            best = value
            yield plan


def _tries(problem: Problem, limits: Limits, control: Control) -> Iterator[Plan]:
    def fitting(sites: Indices) -> Indices | None:
        """The greedy choice does not count the bays against the limits."""
        for size in range(len(sites), int(problem.required.sum()) - 1, -1):
            if limits.permits(sites[:size], limits.least[sites[:size]]):
                return sites[:size]
        return None

    if not (problem.allowed & ~problem.required).any():
        if (sites := fitting(where(problem.required))) is not None:
            yield Queue(problem, sites, control).seated()
        return
    started = requiring(problem, fitting_start(problem, limits.joinable))
    plain = _listing_pairs(started, control)
    plain = bays_in(problem).lifted(plain) if plain is started else plain
    room = limits.even() * _turnover(problem, control)
    shares = [1.0, math.inf]  # where bays are seldom short, it is best to ignore them
    if problem.goal.counts_sites:
        shares += [_SHRINKING**it for it in range(1, _MOST_SHRINKINGS)]
    tried: list[Indices] = []
    for share in shares:
        most = np.ceil(np.minimum(room * share if share < math.inf else share, UNLIMITED))
        choice = replace(plain, capacity=np.minimum(plain.capacity, most).astype(np.int64))
        pricer = Pricer(choice, control)
        unserved = Plans(choice, pricer, control).unserved_value
        sites = fitting(greedy_sites(choice, pricer, unserved, control)[0])
        if sites is None or any(np.array_equal(sites, it) for it in tried):
            continue
        tried.append(sites)
        if problem.goal.counts_sites:
            yield from _with_fewest(problem, sites, control)
        else:
            yield _reserving_queue(problem, sites, control).seated()


def _reserving_queue(problem: Problem, sites: Indices, control: Control) -> Queue:
    """It also keeps back time for the steps after the search, which list much the same visits."""
    queue = Queue(problem, sites, control)
    control.reserve("seating", _QUEUES_FOR_LESS_TRAVEL * queue.seconds)
    control.reserve("first come", _QUEUES_FOR_FIRST_COME * queue.seconds)
    return queue


def _with_fewest(problem: Problem, sites: Indices, control: Control) -> Iterator[Plan]:
    """As few of `sites` as will do, from the first on."""
    forced = int(problem.required.sum())
    too_few, enough = forced - 1, forced + _FIRST_SITES
    while True:
        queue = _reserving_queue(problem, sites[:enough], control)
        yield (plan := queue.seated())
        if plan.assignment.amount.sum() >= problem.least_served:
            break
        if enough >= len(sites):
            return
        too_few, enough = enough, forced + 2 * (enough - forced)
    enough = len(plan.sites)
    while enough - too_few > 1:
        control.check()
        yield (plan := queue.seated(trial := (enough + too_few) // 2))
        is_enough = plan.assignment.amount.sum() >= problem.least_served
        enough, too_few = (trial, too_few) if is_enough else (enough, trial)


def _listing_pairs(problem: Problem, control: Control) -> Problem:
    """The problem, or its totals if its outline lists no pair, as with opening hours."""
    is_listed = len(problem.source.outline(control).columns.value) > 0
    return problem if is_listed or bays_in(problem).totals is None else problem.by_totals()


def busyness(problem: Problem, control: Control) -> Counts:
    """By site, how many pairs an outline lists."""
    return _listing_pairs(problem, control).source.outline(control).columns.lengths


def _turnover(problem: Problem, control: Control) -> float:
    """How many people a bay serves if it is needed only at the busiest moment, by a sample."""
    lengths = busyness(problem, control)
    sites = np.sort(np.argsort(-lengths, kind="stable")[:_SAMPLED_SITES]).astype(np.int32)
    columns, _, stops = problem.source.details(sites)
    assert stops is not None
    _, once = np.unique(columns.customer, return_index=True)
    people = problem.counts[columns.customer[once]]
    at_once = peak(stops.arrival[once], stops.stay[once], people, bays_in(problem).period)
    return max(1.0, float(people.sum()) / max(1, at_once))
