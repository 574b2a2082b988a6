"""A city with trips added or removed. Only the added ones are routed and measured."""

from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike

from mitlp_opt.city.city import Friends, TripEnds, Trips
from mitlp_opt.city.paths import Paths, trip_order
from mitlp_opt.city.placement import NEW, Placement, join_trips, unsplit, with_trips
from mitlp_opt.core.arrays import Counts, Indices, Mask, offsets, where
from mitlp_opt.core.control import Control, spans
from mitlp_opt.core.counting import translate
from mitlp_opt.core.errors import InputError
from mitlp_opt.instance.city_form import (
    CityParts,
    Demand,
    Social,
    gathering,
    read_social,
    routing_hierarchy,
    with_placement,
)
from mitlp_opt.instance.people import People, read_people
from mitlp_opt.instance.schema import Tables
from mitlp_opt.instance.settings import Settings
from mitlp_opt.instance.trips import TripRows, given_counts, read_trips, with_dates
from mitlp_opt.tables.ids import MISSING, as_text, id_cells
from mitlp_opt.tables.table import Table, tidy

_FRIENDS_A_CHUNK = 1 << 18


def with_changed_trips(
    parts: CityParts, tables: Tables, remove: ArrayLike | None, settings: Settings, control: Control
) -> CityParts:
    """The rows of `trips` in `tables` come after those that are not removed."""
    if (old := parts.demand.rows) is None:
        raise InputError("This instance has points and no trips.")
    warnings, is_kept = dict(parts.warnings), ~_removed(remove, len(old.customer))
    kept = int(is_kept.sum())
    with gathering(tables, warnings, "table"):
        table = tables.read("trips")
    names = parts.demand.people.ids.cells(old.customer[is_kept])
    travellers = _joined_table(names, old, is_kept, table)
    with gathering(tables, warnings, "people"):
        people, customer = read_people(tables, travellers)
    added, new = Trips.none(), TripRows.none()
    with gathering(tables, warnings, "trips"):
        if table.rows:
            hierarchy = partial(routing_hierarchy, parts.roads, parts.memo)
            added, new = read_trips(
                table, customer[kept:], parts.roads, hierarchy, settings, tables.warnings, control
            )
    for step in ("table", "trips"):
        warnings[step] = tuple(dict.fromkeys(parts.warnings[step] + warnings[step]))

    rows = _joined_rows(old, is_kept, new, customer)
    if not len(rows.order):
        raise InputError("No trip would be left.")
    placement, order = _Merge(
        parts.placement, where(is_kept[old.order]), added, rows, control
    ).run()
    rows = rows._replace(order=order)
    with gathering(tables, warnings, "dates"):
        trips = placement.trips._replace(customer=customer[order])
        placement = placement._replace(trips=with_dates(trips, rows, travellers, tables.warnings))
    number = _new_numbers(parts.demand.people, people, old.customer[is_kept], customer[:kept])
    social = _renumbered(parts, people, number, control) or read_social(tables, people, warnings)
    has_utc_times = parts.demand.has_utc_times or tables.has_utc_times
    demand = Demand(people, people.as_customers(), None, rows, has_utc_times)
    return with_placement(
        replace(parts, demand=demand, social=social, warnings=warnings), placement
    )


def _removed(remove: ArrayLike | None, rows: int) -> Mask:
    given, mask = np.asarray([] if remove is None else remove), np.zeros(rows, np.bool_)
    if given.dtype == np.bool_ and given.shape == mask.shape:
        return given
    is_numbers = given.ndim == 1 and (given.dtype.kind in "iu" or not given.size)
    if not is_numbers or ((given < 0) | (given >= rows)).any():
        raise InputError(
            f"remove must be row numbers of the trips, from 0 to {rows - 1:,}, or true or false "
            f"for each of the {rows:,} rows."
        )
    mask[given.astype(np.int64)] = True
    return mask


def _joined_table(names: pa.Array, old: TripRows, is_kept: Mask, added: Table) -> Table:
    """The columns that say who travels."""
    more = as_text(id_cells(added, "customer")).chunks
    columns = {
        "customer": pa.chunked_array([names, *more], names.type),
        "count": tidy(pa.array(np.append(old.counts[is_kept], given_counts(added)))),
    }
    numbers = np.append(np.flatnonzero(is_kept) + 1, added.numbers())
    return Table(added.label, len(numbers), columns, row_numbers=numbers)


def _joined_rows(old: TripRows, is_kept: Mask, new: TripRows, customer: Indices) -> TripRows:
    """Their `order` lists the old trips that stay, and then the added ones."""
    place, kept = np.cumsum(is_kept) - 1, int(is_kept.sum())

    def joined(one: Counts, other: Counts) -> Counts:
        return np.append(place[one[is_kept[one]]], kept + other)

    end_rows = joined(old.end_rows, new.end_rows)
    ends = TripEnds._make(
        np.concatenate([getattr(old.ends, name)[is_kept[old.end_rows]], getattr(new.ends, name)])
        for name in TripEnds._fields
    )
    by_row = {
        name: np.append(getattr(old, name)[is_kept], getattr(new, name))
        for name in ("counts", "duration", "is_timed", "date", "window")
    }
    return TripRows(
        customer,
        **by_row,
        order=joined(old.order, new.order),
        ends=ends._replace(customer=customer[end_rows]),
        end_rows=end_rows,
    )


class _Merge:
    """Its trips are numbered as `rows.order` lists them: the old ones that stay, then the added."""

    def __init__(
        self, old: Placement, kept: Indices, added: Trips, rows: TripRows, control: Control
    ) -> None:
        self._old, self._kept, self._added = old, kept, added
        self._rows, self._control = rows, control
        self._has_times = bool(rows.is_timed.any())

    def run(self) -> tuple[Placement, Counts]:
        """The placement, and the row of each of its trips."""
        order = self._order()
        earlier = np.append(self._kept, np.full(len(self._added.customer), NEW, np.int32))[order]
        # Whether any trip has times changes the clock of all the others, in its last digits.
        had_times = len(self._old.trips.elapsed) > 0
        if had_times != self._has_times or (np.diff(earlier[earlier != NEW]) < 0).any():
            earlier[:] = NEW
        redone = self._whole(order[earlier == NEW])
        return with_trips(self._old, earlier, redone, self._control), self._rows.order[order]

    def _order(self) -> Counts:
        """As `trip_order` would put the whole table."""
        rows, row = self._rows, self._rows.order
        depart = np.append(self._old.trips.depart[self._kept], self._added.depart)
        order = np.lexsort((row, depart, rows.customer[row]))
        is_same = (np.diff(rows.customer[row[order]]) == 0) & (np.diff(depart[order]) == 0)
        is_tied = np.append(is_same, False) | np.append(False, is_same)
        if len(tied := order[is_tied]):
            trips, row = self._whole(tied), row[tied]
            steps, elapsed = np.diff(trips.start), trips.elapsed
            if self._has_times:
                elapsed[np.repeat(~rows.is_timed[row], steps)] = np.nan
            by_trip = rows.customer[row], trips.depart, rows.duration[row]
            paths = Paths(trips.start[:-1], steps, trips.node, elapsed, *by_trip)
            order[is_tied] = tied[trip_order(paths)]
        return order

    def _whole(self, chosen: Counts) -> Trips:
        """Those trips on the whole roads."""
        is_old, control = chosen < len(self._kept), self._control
        old = unsplit(self._old, self._kept[chosen[is_old]], control)
        added = self._added.take((chosen[~is_old] - len(self._kept)).astype(np.int32))
        parts = [(self._timed(old), where(is_old)), (self._timed(added), where(~is_old))]
        return join_trips(parts, len(self._old.roads.whole_xy), control)

    def _timed(self, trips: Trips) -> Trips:
        if not self._has_times:
            return trips._replace(elapsed=np.empty(0))
        if len(trips.elapsed):
            return trips
        return trips._replace(elapsed=trips.along / np.repeat(trips.speed, np.diff(trips.start)))


def _new_numbers(old: People, people: People, was: Indices, now: Indices) -> Indices:
    """By old customer, or MISSING. Those of the rows that stay need no looking up."""
    number = np.full(len(old.ids), MISSING, np.int32)
    number[was] = now
    others = where(number == MISSING)
    number[others] = people.ids.find(pa.chunked_array([old.ids.cells(others)]))
    return number


def _renumbered(
    parts: CityParts, people: People, number: Indices, control: Control
) -> Social | None:
    """The old friends and check-ins, unless their tables may now say more or less."""
    old, (friends, checkins, keys) = parts.demand.people, parts.social
    has_ignored_rows = parts.warnings["checkins"] or parts.warnings["friends"]
    if has_ignored_rows or (np.diff(number, prepend=MISSING) <= 0).any():
        return None
    if (old.travels > people.travels[number]).any() or (old.counts != people.counts[number]).any():
        return None
    if len(people.ids) == len(old.ids):
        return parts.social
    degree, friend = np.zeros(len(people.ids), np.int64), np.empty_like(friends.friend)
    degree[number] = np.diff(friends.start)

    def renumber(span: slice) -> None:
        translate(friends.friend[span], number, 0, friend[span])

    list(control.map(renumber, spans(len(friend), _FRIENDS_A_CHUNK)))
    checkins = checkins._replace(customer=number[checkins.customer])
    return Social(Friends(offsets(degree), friend), checkins, keys)
