"""The visits of whole people: a demand model's pairs, at each person's own time."""

from typing import NamedTuple

import numpy as np

from mitlp_opt.city.city import DAY
from mitlp_opt.core.arrays import Columns, Counts, Floats, Indices, Mask, offsets, runs, where
from mitlp_opt.core.control import Control, spans
from mitlp_opt.demand.bays.people import People
from mitlp_opt.problem.bays import ticks
from mitlp_opt.problem.columns import ColumnSource, DetailedColumns, Outline, WrappedSource

_TIME_ROUNDING = 1e-6
_MOST_OUTLINE_PAIRS = 100_000_000


class Journeys(NamedTuple):
    """When the demand sets out: by trip, or by row if there are no trips."""

    depart: Floats  # from midnight of the first day
    window: Floats  # 0 where there is none
    wait: Floats  # what the paper's model has added to the departure, to stand for the window
    length: float  # the minutes from the start of one draw to that of the next


class VisitSource(WrappedSource):
    """Its customers are the entries of `people`. A visit outside the opening hours is no pair.

    `stay` is by entry, and NaN where the row's own holds. `opening` is by site, as in `SiteBays`.
    """

    def __init__(
        self,
        source: ColumnSource,
        rows: int,
        people: People,
        stay: Floats,
        journeys: Journeys,
        opening: Floats,
    ) -> None:
        super().__init__(source)
        self._people, self._stay, self._journeys, self._opening = people, stay, journeys, opening
        self._first = offsets(np.bincount(people.row, minlength=rows))
        self._outline: Outline | None = None

    def outline(self, control: Control) -> Outline:
        if self._outline is None:
            self._outline = self._make_outline(control)
        return self._outline

    def _make_outline(self, control: Control) -> Outline:
        """With opening hours it has only a ceiling for each site, since no pair is then sure."""
        columns, rest = self._source.outline(control)
        chunks = [np.arange(it.start, it.stop, dtype=np.int32) for it in spans(len(rest), 256)]
        entries = np.diff(self._first)

        def size(sites: Indices) -> int:
            return int(entries[columns.take(sites).customer].sum())

        if np.isnan(self._opening).all() and sum(control.map(size, chunks)) <= _MOST_OUTLINE_PAIRS:
            parts = control.map(lambda sites: self._by_entry(columns.take(sites))[0], chunks)
            return Outline(Columns.joined(list(parts)), rest)
        best = [columns.column(site)[1].max(initial=ceiling) for site, ceiling in enumerate(rest)]
        none = Columns.packed(np.zeros(len(rest), np.int64), np.empty(0, np.int32), np.empty(0))
        return Outline(none, np.array(best, np.float64))

    def short_outline(self, most: Counts, control: Control) -> Outline:
        return self.outline(control)

    def values(self, sites: Indices) -> Columns:
        return self.details(sites).columns

    def details(self, sites: Indices) -> DetailedColumns:
        columns, utility, stops = self._source.details(sites)
        assert stops is not None
        columns, pair = self._by_entry(columns)
        entry = columns.customer
        stops, own_stay = stops.take(pair), self._stay[entry]
        journey = self._journey(entry, stops.trip)
        # The paper's model gives only the time of day.
        arrival = stops.arrival - self._journeys.wait[journey]
        nights = np.ceil((self._journeys.depart[journey] - arrival - _TIME_ROUNDING) / DAY)
        stops = stops._replace(
            arrival=arrival + DAY * nights.clip(min=0) + self._delay(entry, journey),
            stay=np.where(np.isnan(own_stay), stops.stay, own_stay),
        )
        if np.isnan(self._opening[sites]).all():
            return DetailedColumns(columns, utility[pair], stops)
        opening = np.repeat(self._opening[sites], columns.lengths, axis=0)
        fits = _fit_inside(stops.arrival, stops.stay, opening)
        return DetailedColumns(
            columns.only(fits), utility[pair[fits]], stops.take(np.flatnonzero(fits))
        )

    def sites_near(self, customers: Indices) -> Indices:
        return self._source.sites_near(np.unique(self._people.row[customers]))

    def in_origin(self, customers: Indices) -> Indices:
        return self._source.in_origin(self._people.row[customers])

    def departures(self, customers: Indices, trips: Indices) -> Floats:
        """When each customer would set out on that trip, which is -1 if there are no trips."""
        journey = self._journey(customers, trips)
        return self._journeys.depart[journey] + self._delay(customers, journey)

    def _by_entry(self, columns: Columns) -> tuple[Columns, Counts]:
        """Packed columns with a pair for each entry of a row, and the pair that each came from."""
        first = self._first[columns.customer]
        entries = self._first[columns.customer + 1] - first
        before, pair = offsets(entries), np.repeat(np.arange(len(entries)), entries)
        entry = runs(first, entries).astype(np.int32)
        return Columns(before[columns.start], before[columns.end], entry, columns.value[pair]), pair

    def _journey(self, entry: Indices, trip: Indices) -> Indices:
        return np.where(trip < 0, self._people.row[entry], trip)

    def _delay(self, entry: Indices, journey: Indices) -> Floats:
        people, journeys = self._people, self._journeys
        within = people.lateness[entry] * journeys.window[journey]
        return np.asarray(people.draw[entry] * journeys.length + within, np.float64)


def _fit_inside(arrival: Floats, stay: Floats, opening: Floats) -> Mask:
    """A visit may begin at the instant of opening, and end at that of closing."""
    fits = np.isnan(opening[:, 0])
    timed = where(~fits)
    opens, closes = ticks(opening[timed]).T
    since = (ticks(arrival[timed]) - opens) % ticks(DAY)
    fits[timed] = since + ticks(stay[timed]) <= closes - opens
    return np.asarray(fits)
