"""How full the served customers make their sites through the day."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mitlp_opt.city.city import DAY
from mitlp_opt.core.arrays import Counts, Floats
from mitlp_opt.problem.bays import ticks
from mitlp_opt.results.privacy import are_enough
from mitlp_opt.results.scene import Scene, Summary

SLOT_MINUTES = 5
WITHHELD = -1
_DECIMALS = 6
_PERIOD_HOURS = (1, 3, 6)
_DAY, _SLOT = int(ticks(DAY)), int(ticks(SLOT_MINUTES))


class Day(NamedTuple):
    """The most people present at once, in each of equal slots of the day, and in all of it."""

    curve: Counts  # WITHHELD where too few people are there to be shown
    peak: int
    peak_period: tuple[int, int] | None  # from and to, in minutes


class TurnedAway(NamedTuple):
    """First come, first served, in equal periods of the day."""

    hours: int  # in each period
    people: Floats  # a day; WITHHELD where they are too few to be shown, or none


def turned_away(summary: Summary) -> TurnedAway | None:
    """By hour, or in longer periods if that would withhold most of them. None if all would be."""
    by_hour = np.array([row["count"] for row in summary["turned_away"]], np.float64)
    least, found = summary["least_people"], None
    for hours in _PERIOD_HOURS:
        count = by_hour.reshape(-1, hours).sum(1)
        if (is_shown := are_enough(count, least)).any():
            found = TurnedAway(hours, np.where(is_shown, count, WITHHELD if least > 1 else 0))
            if 2 * count[is_shown].sum() >= count.sum():
                break
    return found


def has_days(summary: Summary, scene: Scene) -> bool:
    """Whether times matter to the plan: the goals in travel know them only under bays."""
    return scene.stops is not None and (summary["has_bays"] or summary["goal"] == "paper")


def day_of(scene: Scene, rows: Counts, least: int = 1) -> Day:
    """For these rows of the assignments, in steps that each stand for `least` people or more."""
    assert scene.stops is not None
    visits = scene.stops.arrival[rows], scene.stops.stay[rows], scene.count[rows]
    if scene.visitors is not None:
        curve = most_present(*visits[:2], scene.visitors[rows], scene.period)
    elif scene.city and len((trips := scene.city.trips).day):
        trip = scene.stops.trip[rows]
        arrival = (
            DAY * trips.day[trip] + trips.depart[trip] + (visits[0] - trips.depart[trip]) % DAY
        )
        curve = most_present(arrival, *visits[1:], math.inf)
    else:
        curve = most_present(*visits)
    peak = int(curve.max())
    if least > 1:
        curve = _by_periods(curve, *visits, least)
    first, minutes = int(curve.argmax()), int(DAY) // len(curve)
    slots = int(np.argmax(np.append(curve[first:], WITHHELD) != peak)) if least > 1 else 1
    is_told = 0 < peak == curve[first] and slots < len(curve)
    return Day(curve, peak, (first * minutes, (first + slots) * minutes) if is_told else None)


def day_of_all(scene: Scene, by_site: Sequence[Counts], least: int) -> Day:
    """For all the sites together.

    If those that serve too few to have a curve also do so together, they are left out, since
    taking the other sites' curves from this one would give theirs.
    """
    rows = np.concatenate(by_site)
    is_small = [scene.count[each].sum() < least for each in by_site]
    is_hidden = np.repeat(is_small, [len(each) for each in by_site])
    if scene.count[rows[is_hidden]].sum() < least and not is_hidden.all():
        rows = rows[~is_hidden]
    return day_of(scene, rows, least)


def most_present(arrival: Floats, stay: Floats, count: Counts, period: float = DAY) -> Counts:
    """For each slot of the day, the most people who are there at one moment of it, on any day."""
    if math.isinf(period):
        period = DAY * ((arrival + stay).max(initial=0) // DAY + 1)
    lap = int(ticks(period))
    comes = ticks(arrival) % lap
    goes = comes + ticks(stay).clip(min=1)
    slots = np.arange(0, lap, _SLOT)
    moments, moment_of = np.unique(np.concatenate([comes, goes % lap, slots]), return_inverse=True)
    change = np.zeros(len(moments), count.dtype)
    np.add.at(change, moment_of[: 2 * len(count)], np.append(count, -count))
    present = count[goes >= lap].sum() + change.cumsum()
    by_slot = np.maximum.reduceat(present, np.searchsorted(moments, slots))
    most = by_slot.reshape(-1, _DAY // _SLOT).max(axis=0)
    return np.asarray(np.ceil(most.round(_DECIMALS)), np.int64)  # a part of a person needs a place


def _by_periods(curve: Counts, arrival: Floats, stay: Floats, count: Counts, least: int) -> Counts:
    """For each hour, the most of `curve` in the period that the hour belongs to.

    A step in a curve tells when somebody came or went. So a new period starts only at an hour
    whose people differ by at least `least` from those of the period's first hour.
    """
    starts, comes = np.arange(0, DAY, 60)[:, None], arrival % DAY
    is_there = ((starts - comes) % DAY < stay) | (comes // 60 * 60 == starts)
    firsts = [0]
    for hour in range(1, len(is_there)):
        if count[is_there[hour] != is_there[firsts[-1]]].sum() >= least:
            firsts.append(hour)
    people = np.logical_or.reduceat(is_there, firsts) @ count
    most = np.maximum.reduceat(curve.reshape(len(is_there), -1).max(1), firsts)
    return np.repeat(
        np.where(are_enough(people, least), most, WITHHELD), np.diff([*firsts, len(is_there)])
    )
