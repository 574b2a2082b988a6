"""Logs of who was where and when, and a log of check-ins as trips and facilities."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mitlp_opt.core.arrays import Counts, Floats, Indices, Mask
from mitlp_opt.core.errors import InputError
from mitlp_opt.core.names import counted
from mitlp_opt.instance.positions import Points
from mitlp_opt.sources.importing.columns import has_pair, need, need_position
from mitlp_opt.sources.importing.context import Context
from mitlp_opt.sources.importing.journeys import Journeys, between_ends, trip_facts
from mitlp_opt.sources.importing.places import texts
from mitlp_opt.tables.ids import MISSING, IdIndex, as_text, id_cells
from mitlp_opt.tables.numbers import read_whole_numbers
from mitlp_opt.tables.table import Table, as_mask
from mitlp_opt.tables.times import DAY_SECONDS, Stamps, clock_cells, read_timestamps, spelled

_USUALLY_FAR = 0.5  # people do leave town


class Log(NamedTuple):
    """The arrays are by customer and then by time. `row` leads back to `table` and `points`."""

    table: Table
    points: Points
    names: pa.Array  # of the customers
    row: Counts
    who: Indices
    xy: Floats
    near: Mask  # the roads
    seconds: Floats
    shift: Floats  # to the local clock


def read_log(context: Context, table: Table, name: str, noun: str) -> Log:
    """Rows with no position are left out. Those far from the roads are marked, and reported."""
    need(table, name, "customer", *([] if "date" in table else ["time"]))
    need_position(table, name)
    placed = (table.filled("lon") & table.filled("lat")) | (table.filled("x") & table.filled("y"))
    if not placed.any():
        raise InputError(f"{table.label}: no row has a position.")
    context.ledger.leave_out_rows(table, ~placed, noun, "with no position")
    table = table.select(placed)
    points, xy = context.streets.place(table)
    near = context.streets.is_near(xy, context.options.max_snap)
    far = points._replace(values=points.values[~near])
    context.leave_out_far(table, ~near, far, noun, _USUALLY_FAR)
    people = IdIndex.named(table, "customer", "customer")
    who = people.look_up(table, "customer")
    seconds, shift, _ = _read_stamps(context, table)
    row = np.lexsort((seconds, who))
    names = pa.array(people.names(), pa.large_string())
    return Log(table, points, names, row, who[row], xy[row], near[row], seconds[row], shift[row])


def _read_stamps(context: Context, table: Table) -> Stamps:
    column = "time" if "time" in table else "date"
    if "date" in table and "time" in table and _lacks_dates(table.required("time")):
        # A spreadsheet holds a bare date as its midnight.
        date = pc.replace_substring_regex(as_text(table.required("date")), r"[ T]00:00(:00)?$", "")
        space = pa.scalar(" ", pa.large_string())
        both = pc.binary_join_element_wise(date, as_text(table.column("time")), space)
        table = replace(table, columns={**table.columns, "time": both})
    options = context.options
    stamps = read_timestamps(table, column, options.zone, options.date_order)
    if stamps.assumed_utc and stamps.shift.any():
        context.ledger.warnings.append(
            f"{table.label}: the times name no zone, so they were taken as UTC and converted to "
            f"{options.timezone}. If they are local already, leave out --timezone."
        )
    days = (stamps.seconds + stamps.shift) // DAY_SECONDS
    clock = f"in {options.timezone}" if options.timezone else "as written, taken to be local"
    context.ledger.notes.append(
        f"{table.label}: runs from {spelled(int(days.min()))} to {spelled(int(days.max()))}, "
        f"with times {clock}."
    )
    return stamps


def _lacks_dates(times: pa.ChunkedArray) -> bool:
    return bool(as_mask(pc.match_substring_regex(as_text(times[:1]), r"^\d\d?[:h]")).all())


LEAST_TRIP = 200.0  # metres; closer check-ins are one visit
_NO_CATEGORY = "unknown"
_THURSDAY = 3  # 1 January 1970


class Visits(NamedTuple):
    journeys: Journeys | None
    checkins: pa.Table | None
    venues: pa.Table | None


def read_checkins(context: Context, facilities: Table | None) -> Visits:
    table = context.sources.read("checkins")
    if "facility" in table and facilities is not None and "id" in facilities:
        table = _with_venues(context, table, facilities)
    if "time" not in table and "date" not in table:
        need(table, "checkins", "customer", "category", *(["time"] if has_pair(table) else []))
        columns = {
            "customer": as_text(id_cells(table, "customer")),
            "category": as_text(table.required("category")),
            "count": read_whole_numbers(table, "count", 1, least=0),
        }
        context.ledger.notes.append(f"{table.label}: has no times, so it gives no trips.")
        return Visits(None, pa.table(columns), None)

    log = read_log(context, table, "checkins", "check-in")
    journeys = _trips_between(context, log)
    if "category" not in table:
        context.ledger.warnings.append(
            f"{table.label}: has no column category, so it gives only trips."
        )
        return Visits(journeys, None, None)
    if blank := log.table.column("category").null_count:
        context.ledger.warnings.append(
            f"{table.label}: gave the category {_NO_CATEGORY!r} to {counted(blank, 'check-in')} "
            "with none."
        )
    local = log.seconds + log.shift
    position = context.streets.position(log.points._replace(values=log.points.values[log.row]))
    checkins = pa.table(
        {
            "customer": log.names.take(log.who),
            "category": texts(log.table, "category").take(log.row).fill_null(_NO_CATEGORY),
            "count": read_whole_numbers(log.table, "count", 1, least=0)[log.row],
            "facility": texts(log.table, "facility").take(log.row),
            **position,
            "weekday": ((local // DAY_SECONDS + _THURSDAY) % 7).astype(np.int8),
            "time": clock_cells(local).cast(pa.string()),
        }
    )
    branded = checkins.append_column("brand", texts(log.table, "brand").take(log.row))
    venues = _venues(branded.filter(log.near), list(position))
    return Visits(journeys, checkins.filter(log.near), venues)


def _with_venues(context: Context, table: Table, facilities: Table) -> Table:
    """Takes the position and category from the list of facilities, where the log has none."""
    wanted = [] if has_pair(table) else ["lon", "lat", "x", "y"]
    wanted += [] if "category" in table else ["category"]
    wanted = [column for column in wanted if column in facilities]
    if not wanted:
        return table
    index = IdIndex.listed(facilities, "facility")
    found = index.find(id_cells(table, "facility"))
    if not (known := found != MISSING).any():
        raise InputError(f"{table.label}: none of its facilities is an id of {facilities.label}.")
    context.ledger.leave_out_rows(table, ~known, "check-in", "at places that are not listed")
    table, rows = table.select(known), index.rows[found[known]]
    taken = {column: facilities.column(column).take(rows) for column in wanted}
    return replace(table, columns=table.columns | taken)


def _trips_between(context: Context, log: Log) -> Journeys:
    """A trip joins two successive check-ins, and arrives at the time of the second."""
    options, streets = context.options, context.streets
    node, snap = np.zeros(len(log.row), np.int32), np.zeros(len(log.row))
    node[log.near], snap[log.near] = streets.snap(log.xy[log.near])
    apart, wait = np.hypot(*np.diff(log.xy, axis=0).T), np.diff(log.seconds)
    follows = (np.diff(log.who) == 0) & log.near[:-1] & log.near[1:]
    first = np.flatnonzero(
        follows & (apart >= LEAST_TRIP) & (wait > 0) & (wait <= options.checkin_hours * 3600)
    )
    joined = streets.connects(node[first], node[first + 1], context.control)
    why = "with no road from start to end"
    context.ledger.leave_out(log.table.label, int((~joined).sum()), "trip", why)
    record = log.names.take(log.who[first]), np.column_stack([snap[first], snap[first + 1]])
    context.ledger.record_trips(log.table, log.row[first], *record, ~joined, np.inf)
    first = first[joined]
    second = first + 1
    arrive = log.seconds[second] + log.shift[second]
    # Most of the time between two check-ins is spent at the first place, not on the road.
    duration = np.minimum(wait[first], apart[first] / (options.speed / 3.6))
    ends = {}
    if "facility" in log.table:
        venue = texts(log.table, "facility")
        ends = {"from_facility": venue.take(log.row[first])}
        ends["to_facility"] = venue.take(log.row[second])
    facts = trip_facts(log.names.take(log.who[first]), arrive - duration, arrive, None, **ends)
    context.ledger.counts["trips_from_checkins"] = len(first)
    return between_ends(node[first], node[second], facts)


def _venues(checkins: pa.Table, axes: list[str]) -> pa.Table:
    """One row for each facility. Those with no id are told apart by position and category."""
    frame = checkins.select(["facility", "category", "brand", *axes]).to_pandas()
    has_id = frame["facility"].notna()
    repeats = frame.duplicated("facility").where(has_id, frame.duplicated(["category", *axes]))
    venues = checkins.filter(~repeats.to_numpy(np.bool_))
    columns = ["category", "brand", *axes]
    return venues.select(["facility", *columns]).rename_columns(["id", *columns])
