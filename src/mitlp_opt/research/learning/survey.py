"""A city that knows which facility each trip and check-in belongs to, and so can forget one."""

import re
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pyarrow as pa
from scipy.spatial import KDTree

from mitlp_opt.city.city import City, Facilities, Friends
from mitlp_opt.city.network import index_visits
from mitlp_opt.city.projection import PLANAR
from mitlp_opt.core.arrays import Counts, Floats, Indices, Mask, Texts
from mitlp_opt.core.control import Control
from mitlp_opt.core.errors import InputError
from mitlp_opt.core.findings import Finding
from mitlp_opt.core.names import counted
from mitlp_opt.instance.data import InstanceData
from mitlp_opt.instance.facilities import in_order
from mitlp_opt.instance.instance import Instance
from mitlp_opt.instance.people import total_checkins
from mitlp_opt.instance.positions import read_points
from mitlp_opt.instance.schema import filled_positions
from mitlp_opt.instance.settings import name_key
from mitlp_opt.research.studies.sampling import links_among, renumbering, trips_among
from mitlp_opt.tables.ids import MISSING, IdIndex, id_cells, read_labels
from mitlp_opt.tables.numbers import read_whole_numbers
from mitlp_opt.tables.table import Table
from mitlp_opt.tables.times import days_by_order, read_times

_SAME_SPOT = 1.0  # metres
_MORE_THAN_CHANCE = 0.1  # the share of the facilities that have a row on their very spot


class Places(NamedTuple):
    """The facilities by id, or else by row: an order in which their positions play no part."""

    id: Texts
    number: Indices  # what trips and check-ins call it
    xy: Floats
    category: Indices
    brand: Texts
    opened: Floats  # days since 1970; NaN if unknown or not read


class CheckinRows(NamedTuple):
    """The check-ins, by customer and then in the table's order. NaN or -1 is unknown."""

    customer: Indices
    category: Indices
    times: Counts
    place: Indices
    xy: Floats
    weekday: Indices
    minute: Floats


Rows = TypeVar("Rows", Places, CheckinRows)


def rows_of(table: Rows, chosen: Mask | Counts) -> Rows:
    columns: list[Any] = [column[chosen] for column in table]
    return type(table)(*columns)


@dataclass(frozen=True)
class Survey:
    data: InstanceData
    places: Places
    log: CheckinRows
    trip_places: Indices  # (n, 2): the numbers of the facilities at a trip's ends, or -1

    @property
    def city(self) -> City:
        assert isinstance(self.data.content, City)
        return self.data.content

    def without(self, places: Mask) -> "Survey":
        """As if these facilities, their check-ins and the trips to or from them had never been."""
        gone = self.places.number[places]
        if self.city.points is not None:  # its people do not depend on the facilities
            left = rows_of(self.places, ~places)
            facilities = in_order(Facilities(left.xy, left.category, left.brand))
            data = replace(self.data, content=replace(self.city, facilities=facilities))
            return replace(self, data=data, places=left)
        trips = ~(np.isin(self.trip_places[:, 0], gone) | np.isin(self.trip_places[:, 1], gone))
        return self._part(~places, trips, ~np.isin(self.log.place, gone))

    def among(self, people: Mask) -> "Survey":
        """These customers alone, with every facility."""
        every_place = np.ones(len(self.places.id), np.bool_)
        return self._part(every_place, people[self.city.trips.customer], people[self.log.customer])

    def _part(self, places: Mask, trips: Mask, checkins: Mask) -> "Survey":
        """Whoever has no trip left goes too, with their friendships and check-ins."""
        city, customers = self.city, self.data.customers
        if not trips.any():
            raise InputError("No trip is left once the facilities or customers are split.")
        people = np.bincount(city.trips.customer[trips], minlength=len(customers.ids)) > 0
        log = rows_of(self.log, checkins & people[self.log.customer])
        log = log._replace(customer=renumbering(people)[log.customer])
        left = rows_of(self.places, places)
        paths, visits = city.trips, city.visits
        if not (trips.all() and people.all()):
            paths = trips_among(city.trips, trips, people)
            visits = index_visits(paths, len(city.xy), Control())
        part = replace(
            city,
            trips=paths,
            visits=visits,
            stay=city.stay[people],
            friends=Friends(*links_among(*city.friends, people)[:2]),
            checkins=total_checkins(log.customer, log.category, log.times),
            facilities=in_order(Facilities(left.xy, left.category, left.brand)),
            intake=None,
        )
        kept = customers.take(people)
        data = replace(self.data, customers=kept, content=part, warnings=())
        return Survey(data, left, log, self.trip_places[trips])


class SurveyReader:
    """`leaks` says what the tables give no way to hide along with a facility."""

    def __init__(self, instance: Instance) -> None:
        data = instance.data
        if not isinstance(data.content, City) or instance.origin is None:
            raise InputError(f"{data.name} is not a city, so it has no facilities to predict.")
        if data.content.measure != "metres":
            raise InputError(f"Predictions are made in metres, and {data.name} counts minutes.")
        self._data, self._city, self._origin = data, data.content, instance.origin
        self._facilities = self._origin.read("facilities")
        if not self._facilities.rows:
            raise InputError(f"{data.name} has no `facilities`, so there is nothing to predict.")
        has_ids = "id" in self._facilities
        self._ids = IdIndex.listed(self._facilities, "facility") if has_ids else None
        self.has_dates = bool(self._facilities.filled("opened").any())
        self.leaks: list[Finding] = []

    def read(self, with_dates: bool) -> Survey:
        if with_dates and not self.has_dates:
            raise InputError(f"{self._facilities.label}: `by-date` needs a column 'opened'.")
        trips, checkins = self._origin.read("trips"), self._origin.read("checkins")
        ends = {f"{end}facility": self._links(trips, end) for end in ("from_", "to_")}
        if loose := " or ".join(repr(end) for end in ends if (ends[end] == MISSING).all()):
            self.leaks.append(
                Finding(
                    "trips_stay",
                    "trips: without a column {columns}, trips to or from a hidden facility stay.",
                    "Trips to or from a hidden facility could not be hidden with it.",
                    columns=loose,
                )
            )
        trip_places = np.column_stack([*ends.values()])[self._origin.trip_rows]
        return Survey(self._data, self._places(with_dates), self._log(checkins), trip_places)

    def _places(self, with_dates: bool) -> Places:
        table = self._facilities
        names, brand = np.arange(1, table.rows + 1).astype(str), np.full(table.rows, "", object)
        if "brand" in table:
            place, labels = read_labels(table, "brand")
            brand = np.array([name_key(label) for label in labels], object)[place]
        rows = np.arange(table.rows) if self._ids is None else self._ids.rows
        return Places(
            names.astype(object) if self._ids is None else self._ids.names(),
            np.arange(table.rows, dtype=np.int32),
            self._metres(table)[rows],
            self._categories(table)[rows],
            brand[rows],
            _days(table, "opened")[rows] if with_dates else np.full(table.rows, np.nan),
        )

    def _log(self, table: Table) -> CheckinRows:
        everyone = pa.chunked_array([pa.array(self._data.customers.ids, pa.large_string())])
        customer = IdIndex(everyone, "customer").find(id_cells(table, "customer"))
        facility, xy = self._links(table), np.full((table.rows, 2), np.nan)
        if table.rows and (facility == MISSING).all():
            self.leaks.append(
                Finding(
                    "checkins_stay",
                    "checkins: without a column 'facility', those at a hidden facility stay.",
                    "Check-ins at a hidden facility could not be hidden with it.",
                )
            )
        placed = np.any([table.filled(axis) for axis in ("x", "y", "lon", "lat")], axis=0)
        if placed.any():
            xy[placed] = self._metres(table.select(placed))
        weekday = read_whole_numbers(table, "weekday", -1, least=0)
        table.refuse(weekday > 6, "weekday", "is not from 0 (Monday) to 6.")
        log = CheckinRows(
            customer,
            self._categories(table),
            read_whole_numbers(table, "count", 1, least=0),
            facility,
            xy,
            weekday.astype(np.int32),
            read_times(table, "time"),
        )
        order = np.argsort(customer, kind="stable")
        return rows_of(log, order[customer[order] != MISSING])

    def _metres(self, table: Table, prefix: str = "") -> Floats:
        points, plane = read_points(table, self._origin.crs, prefix), self._data.sites.plane
        assert plane is not None
        if (points.crs == PLANAR) == plane.on_earth:
            raise InputError(f"{table.label}: give the same kind of position as the nodes do.")
        xy = plane.metres(points.values, points.crs)
        table.refuse(~np.isfinite(xy.sum(axis=1)), points.columns[0], "lies outside the `crs`.")
        return xy

    def _categories(self, table: Table) -> Indices:
        number = {key: index for index, key in enumerate(self._city.category_keys)}
        place, labels = read_labels(table, "category")
        return np.array([number[name_key(label)] for label in labels], np.int32)[place]

    def _links(self, table: Table, prefix: str = "") -> Indices:
        """The facility that each row names, or else lies at, or MISSING."""
        numbers, column = np.full(table.rows, MISSING, np.int32), f"{prefix}facility"
        if (filled := table.filled(column)).any():
            if self._ids is None:
                problem = f"has a column {column!r}, so facilities need an 'id'."
                raise InputError(f"{table.label} {problem}")
            numbers[filled] = self._ids.find(id_cells(table.select(filled), column))
        if (placed := (numbers == MISSING) & filled_positions(table, prefix)).any():
            numbers[placed] = self._found_at(table.select(placed), prefix, numbers)
        if (unknown := filled & (numbers == MISSING)).any():
            example = table.column(column)[int(unknown.argmax())].as_py()
            self.leaks.append(
                Finding(
                    "unknown_facility",
                    "{label}: in {rows}, {column!r} is the id of no facility, such as "
                    "{example!r}. No hidden facility takes these with it.",
                    "The facility of {rows} is unknown, so they are never hidden.",
                    rows=counted(int(unknown.sum()), "row"),
                    column=column,
                    private={"label": table.label, "example": example},
                )
            )
        return numbers

    def _found_at(self, table: Table, prefix: str, named: Indices) -> Indices:
        """Rows on the very spot of a facility would give its position away, so they belong to it.

        That is unless so few facilities have a row, here or among the `named`, that it is chance.
        """
        xy = self._metres(self._facilities)[slice(None) if self._ids is None else self._ids.rows]
        away, nearest = KDTree(xy).query(
            self._metres(table, prefix), distance_upper_bound=_SAME_SPOT
        )
        found = np.where(np.isfinite(away), nearest, MISSING).astype(np.int32)
        visited = np.setdiff1d(np.union1d(found, named), [MISSING])
        return (
            found if len(visited) >= _MORE_THAN_CHANCE * len(xy) else np.full_like(found, MISSING)
        )


def _days(table: Table, column: str) -> Floats:
    """A date counts if every order of day and month that fits the whole column agrees on it."""
    place, labels = read_labels(table, column)
    readings = np.array(list(days_by_order(list(map(_date_of, labels)), None).values()), float)
    unread = np.isnan(readings).sum(axis=1)
    fitting = readings[unread == unread.min()][:, place]
    filled, days = table.filled(column), fitting[0]
    table.refuse(filled & np.isnan(days), column, "is not a date. Write YYYY-MM-DD.")
    problem = "could have its day or its month first. Write YYYY-MM-DD."
    table.refuse(filled & (np.ptp(fitting, axis=0) != 0), column, problem)
    return np.asarray(days, np.float64)


def _date_of(text: str) -> str:
    """Without any time of day. A year or a month alone stands for its first day."""
    text = re.sub(r"[t ,]+\d\d?:\d\d.*", "", text.lower())
    return re.sub(r"^\d{4}[-/]\d\d$", r"\g<0>-01", re.sub(r"^\d{4}$", r"\g<0>-01", text))
