"""From a problem that counts totals to one in which bays hold at every moment."""

import math
from dataclasses import replace

import numpy as np

from mitlp_opt.city.city import DAY, City
from mitlp_opt.core.arrays import UNLIMITED, Counts, Floats, Indices, Mask
from mitlp_opt.core.errors import InputError
from mitlp_opt.core.findings import UNSAID, Finding
from mitlp_opt.demand.bays.people import People, drawn_people, whole_people
from mitlp_opt.demand.bays.source import Journeys, VisitSource
from mitlp_opt.demand.dates import CustomerDates
from mitlp_opt.demand.existing import Existing
from mitlp_opt.demand.headcount import places_of
from mitlp_opt.demand.travel.legs import on_calendar
from mitlp_opt.demand.windows import waits
from mitlp_opt.instance.data import Departures, InstanceData, Values
from mitlp_opt.instance.limits import SiteBays, bays_of, capacity_of, mentions_bays, stays_in
from mitlp_opt.instance.query import DRAWN_DAYS, Query
from mitlp_opt.instance.settings import Category, name_key
from mitlp_opt.problem.bays import Bays, Totals, Visitors
from mitlp_opt.problem.goal import Headcount
from mitlp_opt.problem.problem import Problem

_HOURS = 24.0  # in which bays serve their total, unless `hours` is given
_PLANNED, _FRESH = range(2)  # the streams of the demand's seed
_HOW_TO_GIVE_STAYS = "Name a `category` that has `stay_mean`, or give every customer a `stay`."


def site_bays(data: InstanceData, category: Category | None, existing: Existing) -> SiteBays | None:
    """For the candidates and then `existing`. None if it does not matter when customers come."""
    if isinstance(data.content, Values):
        return None
    if not len(existing.rows) and not mentions_bays(data.sites, category):
        return None
    bays = bays_of(data.sites, category)
    if not _has_stays(data, category):
        if not bays.has_limits:
            return None
        if category is not None:
            category.stays()
        raise InputError(f"Bays and opening hours need the length of a stay. {_HOW_TO_GIVE_STAYS}")
    if (theirs := _bays_of_existing(data, category, existing)) is not None:
        bays = SiteBays._make(map(np.concatenate, zip(bays, theirs, strict=True)))
    return bays if bays.has_limits else None


def unused_bays(
    data: InstanceData, query: Query, category: Category | None, existing: Existing
) -> list[Finding]:
    """Warnings of bays that the instance gives and the question leaves out."""
    if site_bays(data, category, existing) is not None:
        return []
    warnings = []
    if (theirs := _bays_of_existing(data, category, existing)) and theirs.has_limits:
        warnings.append(
            Finding(
                "bays_without_stays",
                "The facilities' bays and opening hours do not apply, as no length of stay is "
                "known. {advice}",
                "The existing facilities are taken to have room at all times.",
                advice=_HOW_TO_GIVE_STAYS,
            )
        )
    if query.days is not None or query.demand_seed:
        warnings.append(
            Finding(
                "days_unused",
                "`days` and `demand_seed` change nothing, as there are no bays.",
                UNSAID,
            )
        )
    return warnings


def without_bays(data: InstanceData, category: Category) -> tuple[InstanceData, Category]:
    """For the paper's own experiments: each site holds the total that its bays could serve."""
    if not (bays := bays_of(data.sites, category)).has_limits:
        return data, category
    capacity = np.minimum(capacity_of(data.sites, category), _daily_totals(data, category, bays))
    plain = Category(category.name, category.capacity, category.stay_mean, category.stay_sd)
    sites = replace(data.sites, capacity=capacity, bays=None)
    categories = {**data.categories, name_key(category.name): plain}
    return replace(data, sites=sites, categories=categories), plain


def with_departures(data: InstanceData, bays: SiteBays) -> InstanceData:
    """Customers with neither a trip nor a time leave over the hours in which some site is open."""
    if isinstance(data.content, City) and data.content.points is None:
        return data
    size = len(data.customers.ids)
    blank = Departures(np.full(size, np.nan), np.empty(0, np.int32), np.empty(0))
    depart, day, window = data.customers.departures or blank
    opens, minutes = _hours_of_opening(bays.open)
    window = np.where(np.isnan(depart), minutes, window if len(window) else 0.0)
    times = Departures(np.where(np.isnan(depart), opens, depart), day, window)
    return replace(data, customers=replace(data.customers, departures=times))


def with_bays(
    problem: Problem, data: InstanceData, query: Query, category: Category | None, bays: SiteBays
) -> Problem:
    """`problem` is that of `data` without bays, and `data` comes from `with_departures`."""
    crowd = _Crowd(problem, data, query, category, bays.open)
    people, planned = crowd.visitors(_PLANNED)
    if not people.count.sum():
        raise InputError(
            "With bays people are whole, and the counts give nobody on the days that are drawn. "
            "Raise `share` or `days`."
        )
    was, now = problem.headcount, Headcount(1, problem.headcount.days * crowd.draws)
    daily = np.where(problem.capacity < UNLIMITED, problem.capacity // was.divisor, UNLIMITED)
    totals = Totals(
        problem.source,
        problem.counts,
        problem.customer_ids,
        problem.customer_rows,
        was,
        places_of(np.minimum(daily, _daily_totals(data, category, bays)), was),
        problem.bonus,
    )
    period = math.inf if crowd.is_dated else DAY * crowd.draws
    replayed = crowd.visitors(_FRESH)[1] if crowd.is_drawn else planned
    limits = bays.built, bays.least, bays.most, bays.bay_cost, query.total_bays
    return replace(
        problem,
        source=planned.source,
        counts=planned.counts,
        customer_ids=problem.customer_ids[people.row],
        customer_rows=crowd.rows[people.row],
        day=planned.day,
        headcount=now,
        capacity=places_of(daily, now),
        bonus=problem.bonus if was == now else problem.bonus / was.divisor * now.divisor,
        allocation=Bays(*limits, period, totals, replayed, crowd.is_drawn),
    )


class _Crowd:
    """Makes the whole people of a problem's rows."""

    def __init__(
        self,
        problem: Problem,
        data: InstanceData,
        query: Query,
        category: Category | None,
        opening: Floats,
    ) -> None:
        self._problem, self._category, self._opening = problem, category, opening
        self._stay_seed, self._demand_seed = data.settings.stay_seed, query.demand_seed
        rows = problem.customer_rows
        self.rows: Indices = (
            np.arange(len(problem.counts), dtype=np.int32) if rows is None else rows
        )
        self._needs_a_stay: Mask = np.isnan(_given_stays(data))[self.rows]
        depart, day, window, row = _journeys_of(data, rows)
        self.is_dated = bool(len(day))
        self.is_drawn = problem.headcount.units_a_person > 1
        # Dated demand is drawn a whole calendar at a time, so that every date has its weight.
        days = query.days or DRAWN_DAYS
        self.draws = -(-days // problem.headcount.days) if self.is_drawn else 1
        wait = waits(data) if window.any() and not problem.goal.is_by_travel else 0 * window
        length = DAY * (day.max(initial=0) + 1)
        self._journeys = Journeys(on_calendar(depart, day), window, wait, length)
        self._depart, self._window = np.full(len(self.rows), np.inf), np.zeros(len(self.rows))
        np.minimum.at(self._depart, row, self._journeys.depart)
        np.maximum.at(self._window, row, window)
        self._depart[np.isinf(self._depart)] = 0  # a customer whose trips were all left out

    def visitors(self, stream: int) -> tuple[People, Visitors]:
        problem, has_window = self._problem, self._window > 0
        if self.is_drawn:
            random = np.random.default_rng([self._demand_seed, stream])
            expected = problem.counts / problem.headcount.units_a_person
            people = drawn_people(expected, has_window, self.draws, random)
        else:
            people = whole_people(problem.counts, self._depart, self._window)
        stay = self._own_stays(people, stream)
        source = VisitSource(
            problem.source, len(self.rows), people, stay, self._journeys, self._opening
        )
        lacks_dates = self.is_dated and not problem.goal.is_by_travel
        is_changed = self.is_drawn or has_window.any() or len(people.row) < len(self.rows)
        is_needed = is_changed or lacks_dates or not np.isnan(self._opening).all()
        day = None
        if problem.headcount.days * self.draws > 1 and (problem.capacity < UNLIMITED).any():
            day = people.draw * np.int32(problem.day_count) + problem.day_of[people.row]
        return people, Visitors(
            source if is_needed else problem.source, people.count, source.departures, day
        )

    def _own_stays(self, people: People, stream: int) -> Floats:
        """Where a row has no `stay` and stands for several people or days, each draws their own."""
        is_one_of_many = self.is_drawn | (np.bincount(people.row)[people.row] > 1)
        is_own, stay = (
            is_one_of_many & self._needs_a_stay[people.row],
            np.full(len(people.row), np.nan),
        )
        if is_own.any():
            assert self._category is not None
            seed = [self._stay_seed, self._demand_seed * self.is_drawn, stream, 1]
            draws = np.random.default_rng(seed).normal(*self._category.stays(), int(is_own.sum()))
            stay[is_own] = draws.clip(1.0, DAY)
        return stay


def _journeys_of(
    data: InstanceData, rows: Indices | None
) -> tuple[Floats, Indices, Floats, Indices]:
    """Each journey's departure, day and window, and its customer in the problem."""
    if isinstance(data.content, City) and data.content.points is None:
        trips = data.content.trips
        depart, day, window = trips.depart, trips.day, trips.window
        customer = trips.customer if rows is None else CustomerDates.of(trips).of_trip
    else:
        assert data.customers.departures is not None
        depart, day, window = data.customers.departures
        customer = np.arange(len(depart), dtype=np.int32)
    return depart, day, np.nan_to_num(window) if len(window) else 0 * depart, customer


def _hours_of_opening(opening: Floats) -> tuple[float, float]:
    """The start and the length of the shortest span of the day that holds every site's hours."""
    if np.isnan(opening).any():
        return 0.0, DAY
    opens, closes = np.unique(opening, axis=0).T
    starts = np.unique(opens)
    lengths = ((opens - starts[:, None]) % DAY + closes - opens).max(axis=1)
    return float(starts[lengths.argmin()]), min(DAY, float(lengths.min()))


def _daily_totals(data: InstanceData, category: Category | None, bays: SiteBays) -> Counts:
    """How many each site's bays could serve, if they were never idle."""
    stay = (category and category.stay_mean) or float(_given_stays(data).mean())
    sizes = np.column_stack([bays.most, np.nan_to_num(bays.hours, nan=_HOURS)])
    kinds, kind = np.unique(sizes, axis=0, return_inverse=True)
    totals = np.array([stays_in(int(most), hours, stay) for most, hours in kinds.tolist()])
    return np.where(bays.most < UNLIMITED, totals[kind.ravel()], UNLIMITED)


def _bays_of_existing(
    data: InstanceData, category: Category | None, existing: Existing
) -> SiteBays | None:
    if data.existing is None or not len(existing.rows):
        return None
    return bays_of(data.existing.sites.take(existing.rows), category, exist=True)


def _has_stays(data: InstanceData, category: Category | None) -> bool:
    return bool(category and category.stay_mean) or not np.isnan(_given_stays(data)).any()


def _given_stays(data: InstanceData) -> Floats:
    """By customer, and NaN where it is to be drawn."""
    assert not isinstance(data.content, Values)
    stays = data.content.stay
    return stays if len(stays) else np.full(len(data.customers.ids), np.nan)
