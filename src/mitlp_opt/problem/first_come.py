"""First come, first served: what a plan's bays do when each customer takes the nearest free one.

Each is taken to know, on setting out, where a bay will be free for their whole stay.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mitlp_opt.core.arrays import Columns, Counts, Indices, offsets
from mitlp_opt.core.control import Control
from mitlp_opt.core.jit import kernel
from mitlp_opt.problem.bays import bays_in, free_bays, take_bays, ticks
from mitlp_opt.problem.columns import Stops, sites_at_once
from mitlp_opt.problem.problem import Problem
from mitlp_opt.problem.visits import list_visits

HOURS = 24
_TRAVEL_DECIMALS = 6  # travels that agree so far are a tie


class FirstCome(NamedTuple):
    """In the problem's units. The arrays by site follow the plan's sites.

    Those who are turned away count at the site that they tried first, in their hour of arrival.
    """

    people: int  # in the demand that was replayed, within reach or not
    first_choice_full: int  # who find no room at their nearest site, and go on or are turned away
    site_served: Counts
    site_turned_away: Counts
    hour_arriving: Counts
    hour_turned_away: Counts
    site_served_before: Counts | None = None  # by the existing bays alone, if there are any

    @property
    def served(self) -> int:
        return int(self.site_served.sum())


@kernel
def seat_in_turn(
    turns: tuple[Counts, Counts, Indices],
    visits: tuple[Indices, Indices, Indices],
    clock: Counts,
    spare: Counts,
    room: Counts,
    waiting: Counts,
    served: Counts,
) -> int:
    """The people `waiting` at turn t try the visits from `start[t]` up to `end[t]`, in order.

    `room` is by day and site, and `spare` holds the free bays at each site's moments.
    Returns how many are seated at the first site that they try.
    """
    (start, end, day), (place, first, last) = turns, visits
    at_first_choice = 0
    for turn in range(len(waiting)):
        today = room[day[turn]]
        for visit in range(start[turn], end[turn]):
            site = place[visit]
            here = spare[clock[site] : clock[site + 1]]
            people = free_bays(here, first[visit], last[visit], min(waiting[turn], today[site]))
            if people:
                take_bays(here, first[visit], last[visit], people)
                waiting[turn] -= people
                today[site] -= people
                served[site] += people
                at_first_choice += people * (visit == start[turn])
    return at_first_choice


def first_come(problem: Problem, sites: Indices, bays: Counts, threads: int | None) -> FirstCome:
    """People decide in order of departure and then id. Each takes the site of least travel, and
    then id, that has room for their whole stay. `bays` are those of `sites`.
    """
    replayed = bays_in(problem).replayed
    assert replayed is not None
    (source, counts, departures, day), period = replayed, bays_in(problem).period

    def wanted(_: Columns, stops: Stops) -> list[NDArray[Any]]:
        hour = (ticks(stops.arrival) // ticks(60.0) % HOURS).astype(np.int8)
        return [stops.travel.round(_TRAVEL_DECIMALS), stops.trip, hour]

    with Control(threads=threads) as control:
        arrays = list_visits(source, sites, period, wanted, sites_at_once(len(counts)), control)
    sizes, place, first, last, customer, travel, trip, hour = arrays
    rank = np.argsort(np.argsort(problem.site_ids[sites], kind="stable"))
    order = np.lexsort((rank[place], travel, customer))

    def replay(order: Counts, bays: Counts) -> FirstCome:
        start = offsets(np.bincount(customer[order], minlength=len(counts)))
        who = np.flatnonzero(np.diff(start)).astype(np.int32)
        # Of a customer's several trips, the one that counts is to the site they would try first.
        who = who[np.argsort(ticks(departures(who, trip[order[start[who]]])), kind="stable")]
        nearest, waiting, served = order[start[who]], counts[who], np.zeros(len(sites), np.int64)
        turns = start[who], start[who + 1], 0 * who if day is None else day[who]
        visits, spare = (place[order], first[order], last[order]), np.repeat(bays, sizes)
        room = np.tile(problem.daily_capacity[sites], (problem.day_count, 1))
        at_first_choice = seat_in_turn(turns, visits, offsets(sizes), spare, room, waiting, served)

        def tally(kind: NDArray[Any], people: Counts, size: int) -> Counts:
            return np.bincount(kind[nearest], people, size).astype(np.int64)

        by_hour = tally(hour, counts[who], HOURS), tally(hour, waiting, HOURS)
        totals = int(counts.sum()), int(counts[who].sum()) - at_first_choice
        return FirstCome(*totals, served, tally(place, waiting, len(sites)), *by_hour)

    found, exists = replay(order, bays), problem.existing[sites]
    if not exists.any():
        return found
    today = replay(order[exists[place[order]]], bays_in(problem).built[sites])
    return found._replace(site_served_before=today.site_served)
