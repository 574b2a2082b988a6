"""The columns of a city's tables that tie trips and check-ins to facilities."""

import re
from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from mitlp_opt.arrays import Floats, Indices
from mitlp_opt.city.city import City
from mitlp_opt.city.projection import PLANAR
from mitlp_opt.errors import InputError
from mitlp_opt.instance.instance import Instance
from mitlp_opt.instance.positions import read_points
from mitlp_opt.instance.settings import name_key
from mitlp_opt.io.clock import read_times
from mitlp_opt.io.dates import days_by_order
from mitlp_opt.io.ids import MISSING, IdIndex, id_cells, read_labels
from mitlp_opt.io.names import counted
from mitlp_opt.io.numbers import read_whole_numbers
from mitlp_opt.io.table import Table
from mitlp_opt.learning.survey import Log, Places, Survey, rows_of

_ENDS = ("from_facility", "to_facility")


class SurveyReader:
    """`leaks` says what the tables give no way to hide along with a facility."""

    def __init__(self, instance: Instance) -> None:
        data = instance.data
        if not isinstance(data.content, City) or instance.origin is None:
            raise InputError(f"{data.name} is not a city, so it has no facilities to predict.")
        self._data, self._city, self._origin = data, data.content, instance.origin
        self._facilities = self._origin.read("facilities")
        if not self._facilities.rows:
            raise InputError(f"{data.name} has no `facilities`, so there is nothing to predict.")
        has_ids = "id" in self._facilities
        self._ids = IdIndex.listed(self._facilities, "facility") if has_ids else None
        self.has_dates = bool(self._facilities.filled("opened").any())
        self.leaks: list[str] = []

    def read(self, with_dates: bool) -> Survey:
        if with_dates and not self.has_dates:
            raise InputError(f"{self._facilities.label}: `by-date` needs a column 'opened'.")
        trips, checkins = self._origin.read("trips"), self._origin.read("checkins")
        self.leaks += self._unlinked(trips, checkins)
        ends = np.column_stack([self._numbers(trips, end) for end in _ENDS])[self._origin.trip_rows]
        return Survey(self._data, self._places(with_dates), self._log(checkins), ends)

    def _unlinked(self, trips: Table, checkins: Table) -> Iterator[str]:
        """A column that is blank throughout is as good as none."""
        if missing := " or ".join(repr(end) for end in _ENDS if not trips.filled(end).any()):
            yield f"trips: without a column {missing}, trips to or from a hidden facility stay."
        if checkins.rows and not checkins.filled("facility").any():
            yield "checkins: without a column 'facility', those at a hidden facility stay."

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

    def _log(self, table: Table) -> Log:
        everyone = pa.chunked_array([pa.array(self._data.customers.ids, pa.large_string())])
        customer = IdIndex(everyone, "customer").find(id_cells(table, "customer"))
        xy = np.full((table.rows, 2), np.nan)
        placed = np.any([table.filled(axis) for axis in ("x", "y", "lon", "lat")], axis=0)
        if placed.any():
            xy[placed] = self._metres(table.select(placed))
        weekday = read_whole_numbers(table, "weekday", -1, least=0)
        table.refuse(weekday > 6, "weekday", "is not from 0 (Monday) to 6.")
        log = Log(
            customer,
            self._categories(table),
            read_whole_numbers(table, "count", 1, least=0),
            self._numbers(table, "facility"),
            xy,
            weekday.astype(np.int32),
            read_times(table, "time"),
        )
        order = np.argsort(customer, kind="stable")
        return rows_of(log, order[customer[order] != MISSING])

    def _metres(self, table: Table) -> Floats:
        points, plane = read_points(table, self._origin.crs), self._data.sites.plane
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

    def _numbers(self, table: Table, column: str) -> Indices:
        """The facility that each row names, or MISSING."""
        numbers, filled = np.full(table.rows, MISSING, np.int32), table.filled(column)
        if not filled.any():
            return numbers
        if self._ids is None:
            raise InputError(f"{table.label} has a column {column!r}, so facilities need an 'id'.")
        numbers[filled] = self._ids.find(id_cells(table.select(filled), column))
        if (unknown := filled & (numbers == MISSING)).any():
            example = table.column(column)[int(unknown.argmax())].as_py()
            self.leaks.append(
                f"{table.label}: in {counted(int(unknown.sum()), 'row')}, {column!r} is the id of "
                f"no facility, such as {example!r}. No hidden facility takes these with it."
            )
        return numbers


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
