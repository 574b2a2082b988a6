"""How full the served customers make their sites through the day."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mitlp_opt.city.city import DAY
from mitlp_opt.core.arrays import Counts, Floats, Mask
from mitlp_opt.problem.bays import ticks
from mitlp_opt.results.facts import Summary
from mitlp_opt.results.privacy import are_enough
from mitlp_opt.results.scene import Scene

SLOT_MINUTES = 5
WITHHELD = -1
_DECIMALS = 6
_LEAST_PART = 0.75  # of a period's level, which its hours must reach on average
_PERIOD_HOURS = (1, 3, 6)
_DAY, _SLOT = int(ticks(DAY)), int(ticks(SLOT_MINUTES))


class Day(NamedTuple):
    """The most people present at once, in each of equal slots of the day, and in all of it."""

    curve: Counts  # WITHHELD where it cannot be shown truly; all of it, if the peak cannot
    peak: int
    peak_period: tuple[int, int] | None  # the longest, from and to, in minutes
    peaks_again: bool  # outside that period too
    minutes_full: float | None  # in a day, on average; None if never, or if that may not be told


class TurnedAway(NamedTuple):
    """First come, first served, in equal periods of the day."""

    hours: int  # in each period
    people: Floats  # a day; WITHHELD where they are too few to be shown, or none


def turned_away(summary: Summary) -> TurnedAway | None:
    """By hour, or in longer periods if that would withhold most of them. None if all would be."""
    by_hour = np.array([row["count"] for row in summary.turned_away], np.float64)
    least, found = summary.least_people, None
    for hours in _PERIOD_HOURS:
        count = by_hour.reshape(-1, hours).sum(1)
        if (is_shown := are_enough(count, least)).any():
            found = TurnedAway(hours, np.where(is_shown, count, WITHHELD if least > 1 else 0))
            if 2 * count[is_shown].sum() >= count.sum():
                break
    return found


def has_days(summary: Summary, scene: Scene) -> bool:
    """Whether times matter to the plan: the goals in travel know them only under bays."""
    return scene.stops is not None and (scene.visitors is not None or not summary.goal.is_by_travel)


def day_of(scene: Scene, rows: Counts, least: int = 1, bays: int | None = None) -> Day:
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
        curve = curve if curve.max() == peak else np.full_like(curve, WITHHELD)
    full = None
    if bays == peak and scene.visitors is not None and are_enough(visits[2].sum(), least):
        moments, present = _presence(*visits[:2], scene.visitors[rows], scene.period)
        days = scene.visitors[rows].sum() / visits[2].sum()
        full = min(DAY, np.diff(moments)[present >= peak].sum() / float(ticks(1.0)) / days)
    return Day(curve, peak, *_longest_period((curve == peak) & (peak > 0)), full)


def _longest_period(is_at: Mask) -> tuple[tuple[int, int] | None, bool]:
    """The longest run of slots, which may pass midnight, and whether there are others."""
    starts, ends = (np.flatnonzero(is_at & ~np.roll(is_at, step)) for step in (1, -1))
    if not len(starts):
        return None, False
    ends = np.roll(ends, -1) if ends[0] < starts[0] else ends
    run, minutes = ((ends - starts) % len(is_at)).argmax(), int(DAY) // len(is_at)
    return (int(starts[run]) * minutes, int(ends[run] + 1) * minutes), len(starts) > 1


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
    moments, present = _presence(arrival, stay, count, period)
    by_slot = np.maximum.reduceat(present, np.flatnonzero(moments[:-1] % _SLOT == 0))
    most = by_slot.reshape(-1, _DAY // _SLOT).max(axis=0)
    return np.asarray(np.ceil(most.round(_DECIMALS)), np.int64)  # a part of a person needs a place


def _presence(arrival: Floats, stay: Floats, count: Counts, period: float) -> tuple[Counts, Counts]:
    """Moments in ticks, each slot's start among them, and how many are there until the next."""
    if math.isinf(period):
        period = DAY * ((arrival + stay).max(initial=0) // DAY + 1)
    lap = int(ticks(period))
    comes = ticks(arrival) % lap
    goes = comes + ticks(stay).clip(min=1)
    slots = np.arange(0, lap, _SLOT)
    moments, moment_of = np.unique(np.concatenate([comes, goes % lap, slots]), return_inverse=True)
    change = np.zeros(len(moments), count.dtype)
    np.add.at(change, moment_of[: 2 * len(count)], np.append(count, -count))
    return np.append(moments, lap), count[goes >= lap].sum() + change.cumsum()


def _by_periods(curve: Counts, arrival: Floats, stay: Floats, count: Counts, least: int) -> Counts:
    """For each hour, the most of `curve` in the period that the hour belongs to.

    A step in a curve tells when somebody came or went. So a new period starts only at an hour
    whose people differ by at least `least` from those of the period's first hour. At a quiet
    site such a period can span busy and idle hours. No level is true of it, so it is withheld.
    """
    starts, comes = np.arange(0, DAY, 60)[:, None], arrival % DAY
    is_there = ((starts - comes) % DAY < stay) | (comes // 60 * 60 == starts)
    firsts = [0]
    for hour in range(1, len(is_there)):
        if count[is_there[hour] != is_there[firsts[-1]]].sum() >= least:
            firsts.append(hour)
    people = np.logical_or.reduceat(is_there, firsts) @ count
    by_hour = curve.reshape(len(is_there), -1).max(1)
    hours, most = np.diff([*firsts, len(is_there)]), np.maximum.reduceat(by_hour, firsts)
    is_true = np.minimum.reduceat(by_hour, firsts) > 0
    is_true &= np.add.reduceat(by_hour, firsts) >= _LEAST_PART * most * hours
    return np.repeat(np.where(are_enough(people, least) & is_true, most, WITHHELD), hours)
