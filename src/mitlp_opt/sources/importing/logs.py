"""Logs of who was where and when, and a log of check-ins as trips and facilities."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from mitlp_opt.city.city import why_left_out
from mitlp_opt.core.arrays import Counts, Floats, Indices, Mask
from mitlp_opt.core.findings import Finding
from mitlp_opt.core.names import counted
from mitlp_opt.instance.positions import Points
from mitlp_opt.instance.reader import has_pair
from mitlp_opt.sources.importing.columns import need, need_position
from mitlp_opt.sources.importing.context import Context
from mitlp_opt.sources.importing.dirty_rows import FOR_LOGS, USUAL, Allowance, UsableRows
from mitlp_opt.sources.importing.journeys import (
    NO_ROAD,
    WHY_NO_ROAD,
    Journeys,
    between_ends,
    trip_facts,
)
from mitlp_opt.sources.importing.local_times import lacks_dates, read_log_times
from mitlp_opt.sources.importing.places import texts
from mitlp_opt.tables.ids import MISSING, IdIndex, as_text, id_cells
from mitlp_opt.tables.numbers import read_whole_numbers
from mitlp_opt.tables.table import Table
from mitlp_opt.tables.times import DAY_SECONDS, clock_cells

LEAST_TRIP = 200.0  # metres; closer check-ins are one visit
RUNS_OFF_THE_MAP = "The tracks run off the map. Use roads that cover a larger area."
_NO_CATEGORY = "unknown"
_THURSDAY = 3  # 1 January 1970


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
    has_dates: bool

    @property
    def epoch(self) -> float:
        """The day from which the seconds count, or NaN if that is unknown."""
        return 0 if self.has_dates else np.nan


def read_log(context: Context, rows: UsableRows, name: str) -> Log:
    """Rows far from the roads count as left out, but stay in the log to show who was away."""
    need(rows.table, name, "customer", *([] if "date" in rows.table else ["time"]))
    need_position(rows.table, name)
    context.leave_out_unplaced(rows)
    rows.leave_out_blank("with no customer", "customer")
    has_date_apart = "time" not in rows.table or lacks_dates(rows.table, "time")
    table = rows.leave_out_blank("with no time", "time", *(["date"] if has_date_apart else []))
    people = IdIndex.named(table, "customer", "customer")
    who = people.look_up(table, "customer")
    points, xy = context.streets.place(table)
    near = context.streets.is_near(xy, context.options.max_snap)
    # With a wrong system or swapped axes, nobody would be seen both on the map and off it.
    runs_off = name == "traces" and not near.all() and np.isin(who[~near], who[near]).mean() > 0.5
    far = points._replace(values=points.values[~near])
    context.leave_out_far(rows, ~near, far, RUNS_OFF_THE_MAP if runs_off else "")
    seconds, shift, has_dates = read_log_times(context, table, who)
    row = np.lexsort((seconds, who))
    names = pa.array(people.names(), pa.large_string())
    in_order = who[row], xy[row], near[row], seconds[row], shift[row]
    return Log(table, points, names, row, *in_order, has_dates)


def leave_out_trips(
    context: Context, log: Log, first: Counts, dirty: Mask, why: str, hint: str, limit: Allowance
) -> None:
    """Account for some of a log's trips. Each is named by the row of its `first` place in it."""
    starts, lost = np.zeros((2, log.table.rows), np.bool_)
    starts[log.row[first]], lost[log.row[first[dirty]]] = True, True
    trips = UsableRows(context.ledger, log.table.select(starts), "trip", limit)
    trips.leave_out(lost[starts], why, hint)


class CheckinTables(NamedTuple):
    journeys: Journeys | None
    checkins: pa.Table | None
    venues: pa.Table | None


def read_checkins(context: Context, facilities: Table | None) -> CheckinTables:
    table = context.sources.read("checkins")
    rows = UsableRows(context.ledger, table, "check-in", FOR_LOGS)
    if "facility" in table and facilities is not None and "id" in facilities:
        table = rows.table = _with_venues(rows, facilities)
    if "time" not in table and "date" not in table:
        need(table, "checkins", "customer", "category", *(["time"] if has_pair(table) else []))
        rows.leave_out_blank("with no customer", "customer")
        table = rows.leave_out_blank("with no category", "category")
        columns = {
            "customer": as_text(id_cells(table, "customer")),
            "category": as_text(table.required("category")),
            "count": read_whole_numbers(table, "count", 1, least=0),
        }
        context.ledger.notes.append(f"{table.label}: has no times, so it gives no trips.")
        return CheckinTables(None, pa.table(columns), None)

    log = read_log(context, rows, "checkins")
    journeys = _trips_between(context, log)
    if "category" not in table:
        context.ledger.warnings.append(
            Finding(
                "no_categories",
                "{label}: has no column category, so it gives only trips.",
                "The check-ins name no kind of place, so show no tastes.",
                private={"label": table.label},
            )
        )
        return CheckinTables(journeys, None, None)
    if blank := log.table.column("category").null_count:
        context.ledger.warnings.append(
            Finding(
                "blank_categories",
                "{label}: gave the category {category!r} to {checkins} with none.",
                "No kind of place is given for {checkins}.",
                category=_NO_CATEGORY,
                checkins=counted(blank, "check-in"),
                private={"label": table.label},
            )
        )
    local = log.seconds + log.shift
    weekday = ((local // DAY_SECONDS + _THURSDAY) % 7).astype(np.int8)
    position = context.streets.position(log.points._replace(values=log.points.values[log.row]))
    checkins = pa.table(
        {
            "customer": log.names.take(log.who),
            "category": texts(log.table, "category").take(log.row).fill_null(_NO_CATEGORY),
            "count": read_whole_numbers(log.table, "count", 1, least=0)[log.row],
            "facility": texts(log.table, "facility").take(log.row),
            **position,
            "weekday": weekday if log.has_dates else pa.nulls(len(local), pa.int8()),
            "time": clock_cells(local).cast(pa.string()),
        }
    )
    branded = checkins.append_column("brand", texts(log.table, "brand").take(log.row))
    venues = _venues(branded.filter(log.near), list(position))
    return CheckinTables(journeys, checkins.filter(log.near), venues)


def _with_venues(rows: UsableRows, facilities: Table) -> Table:
    """Takes the position and category from the list of facilities, where the log has none."""
    table, facilities = rows.table, facilities.select(facilities.filled("id"))
    wanted = [] if has_pair(table) else ["lon", "lat", "x", "y"]
    wanted += [] if "category" in table else ["category"]
    wanted = [column for column in wanted if column in facilities]
    if not wanted:
        return table
    index = IdIndex.listed(facilities, "facility")
    found = index.find(id_cells(rows.leave_out_blank("with no facility", "facility"), "facility"))
    hint = f"Check that {facilities.label} has the same ids."
    table = rows.leave_out(found == MISSING, "at places that are not listed", hint)
    listed = index.rows[found[found != MISSING]]
    taken = {column: facilities.column(column).take(listed) for column in wanted}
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
    leave_out_trips(context, log, first, ~joined, NO_ROAD, WHY_NO_ROAD, USUAL)
    snaps = np.column_stack([snap[first], snap[first + 1]])
    reasons = np.where(joined, np.array(None), why_left_out(snaps, np.inf))
    people = log.names.take(log.who[first])
    context.ledger.record_trips(log.table, log.row[first], people, snaps, reasons)
    first = first[joined]
    second = first + 1
    arrive = log.seconds[second] + log.shift[second]
    # Most of the time between two check-ins is spent at the first place, not on the road.
    duration = np.minimum(wait[first], apart[first] / (options.profile.speed / 3.6))
    ends = {}
    if "facility" in log.table:
        venue = texts(log.table, "facility")
        ends = {"from_facility": venue.take(log.row[first])}
        ends["to_facility"] = venue.take(log.row[second])
    facts = trip_facts(
        log.names.take(log.who[first]), arrive - duration, arrive, log.epoch, None, **ends
    )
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
