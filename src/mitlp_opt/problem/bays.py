"""Bays: how many customers a site can hold at one moment, and the visits that fill them."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from mitlp_opt.core.arrays import Counts, Floats, Indices, Texts
from mitlp_opt.core.jit import inner
from mitlp_opt.core.names import counted
from mitlp_opt.problem.columns import ColumnSource, Stops
from mitlp_opt.problem.goal import Goal, Headcount
from mitlp_opt.problem.problem import SPLIT, Allocation, Plan, Problem
from mitlp_opt.problem.rows import Row, total_bays_row
from mitlp_opt.problem.scorer import BrokenPlan, slots_of

# Times are compared in whole milliseconds, so that a stay from 08:00:20 of 10:20 minutes ends at
# the very instant at which one from 08:10:40 begins.
TICKS_A_MINUTE = 60_000


class Totals(NamedTuple):
    """The fields of a problem as a method that knows nothing of bays sees them."""

    source: ColumnSource
    counts: Counts
    customer_ids: Texts
    customer_rows: Indices | None
    headcount: Headcount
    capacity: Counts  # no more than the bays could serve in their hours
    bonus: Floats


class Visitors(NamedTuple):
    """Whole people with their visits, in the order of their ids."""

    source: ColumnSource
    counts: Counts
    departures: Callable[[Indices, Indices], Floats]  # of customers, each on the trip given
    day: Indices | None = None  # as `Problem.day`


@dataclass(frozen=True)
class Bays(Allocation):
    """The arrays are by site. An open site has from `least` to `most` bays.

    A site whose bays are not limited has UNLIMITED as its `built`, `least` and `most`.
    """

    built: Counts  # there already, so neither paid for nor counted in `total`
    least: Counts
    most: Counts
    bay_cost: Floats  # of each bay that is added
    total: int | None  # the most that may be added in all
    period: float  # the minutes after which time comes round again; infinite on the calendar
    totals: Totals | None = None
    replayed: Visitors | None = None  # by first come, first served: on fresh days, if `are_drawn`
    are_drawn: bool = False  # whether the problem's days are drawn from fractional counts

    name, words = "bays", "bays or opening hours"
    reductions = frozenset()
    can_close = False
    is_search = is_timed = limits_sites = can_always_fill = True
    why_turned_away = "no free bay"

    def takes(self, goal: Goal) -> bool:
        """The searches weigh a bay's cost against a budget, and never against the objective."""
        return not goal.charges_sites

    def needed(self, sites: Indices, peak: Counts) -> Counts:
        """The bays that open `sites` get: none stands idle, unless `least` asks for it."""
        return np.maximum(self.least[sites], peak)

    def added(self, sites: Indices, bays: Counts) -> Counts:
        return bays - self.built[sites]

    def verify(self, problem: Problem, plan: Plan, stops: Stops | None) -> tuple[Counts, Counts]:
        """Each site's peak and bays, from the times that the source gives."""
        assert stops is not None
        sites, slot, amount = plan.sites, slots_of(problem, plan), plan.assignment.amount
        ends = np.bincount(slot, minlength=len(sites)).cumsum()
        by_site = np.split(np.argsort(slot), ends)[:-1]
        peaks = np.array(
            [peak(stops.arrival[it], stops.stay[it], amount[it], self.period) for it in by_site],
            np.int64,
        )
        sizes = self.needed(sites, peaks)
        if (sizes > self.most[sites]).any():
            raise BrokenPlan("the plan has more customers at a site at once than it has bays")
        return peaks, sizes

    def rows(self, problem: Problem) -> list[Row]:
        rows = [
            row._replace(per_bay=self.bay_cost) if row.name == "budget" else row
            for row in super().rows(problem)
        ]
        return rows if self.total is None else [total_bays_row(len(self.least), self.total), *rows]

    def at_smallest(self, row: Row) -> Row:
        if row.per_bay is None:
            return row
        fewest = self.added(row.sites, self.least[row.sites])
        return row._replace(use=row.use + row.per_bay * fewest)

    def growth(self, sites: Indices, sizes: Counts | None) -> Counts | None:
        return None if sizes is None else sizes - self.least[sites]

    def obstacles(self, sites: Indices, sizes: Counts | None, site: int) -> list[str]:
        if self.total is None or sizes is None:
            return []
        fewest = int(self.least[site] - self.built[site])
        if fewest <= (left := self.total - int(self.added(sites, sizes).sum())):
            return []
        return [
            f"It needs {counted(fewest, 'bay')}, and the plan leaves {left:,} of the "
            f"{self.total:,} that may be added."
        ]

    def site_costs(self, problem: Problem, sites: Indices, sizes: Counts | None) -> Floats | None:
        if problem.cost is None:
            return None
        added = self.added(sites, self.least[sites] if sizes is None else sizes)
        return problem.cost[sites] + self.bay_cost[sites] * added

    def as_built(self, problem: Problem, sizes: Mapping[int, int]) -> Problem:
        least, most = self.least.copy(), self.most.copy()
        least[list(sizes)] = most[list(sizes)] = list(sizes.values())
        fixed = replace(self, least=least, most=most, total=None)
        return replace(problem, allocation=fixed, budget=None)

    def by_totals(self, problem: Problem) -> Problem:
        assert self.totals is not None
        return replace(self.lifted(problem), **self.totals._asdict())

    def lifted(self, problem: Problem) -> Problem:
        """A relaxation with a bay for everyone, in which a site costs its fewest bays too."""
        cost = self.site_costs(problem, np.arange(len(self.least), dtype=np.int32), None)
        return replace(problem, allocation=SPLIT, today=None, day=None, cost=cost)


def bays_in(problem: Problem) -> Bays:
    """For a problem that is known to have them."""
    assert isinstance(problem.allocation, Bays)
    return problem.allocation


class Moments(NamedTuple):
    """The visits to one site, on the few moments at which the site can be at its fullest.

    Visit i is present at the moments from `first[i]` up to but not including `last[i]`. If
    `last[i] <= first[i]` it runs on to the final moment and then round from moment 0.
    """

    first: Indices
    last: Indices
    size: int

    def present(self, amount: Counts) -> Counts:
        """How many are there at each moment."""
        change = np.bincount(self.first, amount, self.size + 1)
        change -= np.bincount(self.last, amount, self.size + 1)
        round_the_end = amount[self.last <= self.first].sum()
        return np.asarray(np.cumsum(change[:-1]) + round_the_end, np.int64)

    def pairs(self) -> tuple[Counts, Counts]:
        """Every moment and visit such that the visit is present at the moment."""
        spans = (self.last - self.first + self.size * (self.last <= self.first)).astype(np.int64)
        visit = np.repeat(np.arange(len(spans)), spans)
        step = np.arange(len(visit)) - np.repeat(np.cumsum(spans) - spans, spans)
        return (self.first[visit] + step) % max(1, self.size), visit


def ticks(minutes: Floats | float) -> Counts:
    return np.asarray(np.rint(np.multiply(minutes, TICKS_A_MINUTE)), np.int64)


def moments(arrival: Floats, stay: Floats, period: float) -> Moments:
    """A bay is free again at the instant that a stay ends."""
    if not len(arrival):
        return Moments(np.empty(0, np.int32), np.empty(0, np.int32), 0)
    start, length = ticks(arrival), np.maximum(1, ticks(stay))
    wraps = np.zeros(len(start), np.bool_)
    end = start + length
    if math.isfinite(period):
        lap = int(ticks(period))
        start = (start - _quietest(start % lap, length, lap)) % lap
        end = start + length
        wraps = end > lap
        end[wraps] -= lap
    # An end sorts before a start at the same instant. A moment closes where an end follows a start.
    events = np.concatenate([2 * start + 1, 2 * end])
    order = np.argsort(events)
    is_start = order < len(start)
    closes = ~is_start & np.append(wraps.any(), is_start[:-1])
    closed = np.empty(len(events), np.int32)
    closed[order] = np.cumsum(closes)
    return Moments(closed[: len(start)], closed[len(start) :], int(closes.sum() + is_start[-1]))


def peak(arrival: Floats, stay: Floats, amount: Counts, period: float) -> int:
    """The most who are present at once."""
    return int(moments(arrival, stay, period).present(amount).max(initial=0))


@inner
def free_bays(spare: Counts, first: int, last: int, wanted: int) -> int:
    """How many of `wanted` bays are free through a visit. `spare` is by moment of its site."""
    if spare[first] <= 0:
        return 0
    for free in spare[first : last if last > first else len(spare)]:
        wanted = min(wanted, free)
    for free in spare[: 0 if last > first else last]:
        wanted = min(wanted, free)
    return wanted


@inner
def take_bays(spare: Counts, first: int, last: int, people: int) -> None:
    _lower(spare[first : last if last > first else len(spare)], people)
    _lower(spare[: 0 if last > first else last], people)


@inner
def _lower(spare: Counts, people: int) -> None:
    for moment in range(len(spare)):
        spare[moment] -= people


def _quietest(start: Counts, length: Counts, lap: int) -> int:
    """Where to cut the circle so that few visits run round its end."""
    width = 15 * TICKS_A_MINUTE
    slots = -(-lap // width)
    change = np.bincount(start // width + 1, minlength=2 * slots + 1)
    change -= np.bincount((start + length - 1) // width + 1, minlength=2 * slots + 1)
    present = np.cumsum(change)
    return int(np.argmin(present[:slots] + present[slots : 2 * slots])) * width
