"""The times of trips and logs, put on the city's own clock."""

from dataclasses import replace
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mitlp_opt.core.arrays import Floats, Indices, Mask
from mitlp_opt.sources.importing.context import Context
from mitlp_opt.sources.importing.options import ImportOptions
from mitlp_opt.tables.ids import as_text
from mitlp_opt.tables.table import Table, as_mask
from mitlp_opt.tables.times import (
    DAY_SECONDS,
    TripTimes,
    clock_offsets,
    read_times,
    read_timestamps,
    read_trip_times,
    seconds_since_midnight,
    spelled,
)

_NAMES_ZONE = r"(?i)(z|utc|gmt|[+-]\d\d(:?\d\d)?)( \d{4})?$|^[\d.]{9,13}(\.\d+)?$|^\d{15,}$"
_ENDS = ("depart", "arrive")
_UTC = ("UTC", "Etc/UTC")


def read_local_trip_times(table: Table, options: ImportOptions) -> TripTimes:
    is_plain = {}
    for column in _ENDS:
        if not (filled := table.filled(column)).any():
            continue
        if _is_to_convert(given := table.select(filled), column, options):
            seconds = np.full(table.rows, np.nan)
            seconds[filled] = read_timestamps(given, column, options.zone, options.date_order)[0]
            table = _with_stamps(table, column, seconds, "UTC")
        else:
            is_plain[column] = filled
    if options.zone and len(is_plain) == 1 and all(map(np.any, map(table.filled, _ENDS))):
        ((column, filled),) = is_plain.items()
        problem = "has no time zone, though the trip's other time has."
        table.refuse(filled & (not lacks_dates(table, column)), column, problem)
    times = read_trip_times(table, options.zone, options.date_order, local_clock=True)
    if options.zone is None or not is_plain:
        return times
    # The clocks may change on the way. Of the two readings of a repeated hour, the shorter holds.
    known = np.flatnonzero(~np.isnan(times.date + times.duration))
    start, duration = (times.date * DAY_SECONDS + times.depart)[known], times.duration.copy()
    before, after = (clock_offsets(it, options.zone) for it in (start, start + duration[known]))
    readings = duration[known] - (after[:, None] - before).reshape(4, -1)
    least = np.where(readings < 0, np.inf, readings).min(axis=0)
    duration[known] = np.where(np.isinf(least), readings.max(axis=0), least)
    return times._replace(duration=duration, impossible=(duration < 0) | (duration >= DAY_SECONDS))


def date_cells(days: Floats, seconds: Floats) -> pa.Array:
    """The dates of times that `clock_cells` gives, as seconds from those days' midnights."""
    dates = days + np.rint(np.nan_to_num(seconds)) // DAY_SECONDS
    return pa.array(np.nan_to_num(dates).astype(np.int32), pa.date32(), mask=np.isnan(dates))


def read_log_times(context: Context, table: Table, who: Indices) -> tuple[Floats, Floats, bool]:
    """Seconds since 1970, what to add for the local clock, and whether the log has dates."""
    options, column = context.options, "time" if "time" in table else "date"
    if column == "time" and lacks_dates(table, column):
        if "date" not in table and options.plain_times != "utc":
            return _times_of_one_day(context, table, who), np.zeros(table.rows), False
        table = _with_dates(table, options) if "date" in table else table
    zone = options.zone if _is_to_convert(table, column, options) else None
    seconds, shift = read_timestamps(table, column, zone, options.date_order)
    if zone is None and options.zone is not None:
        shift = _log_offsets(seconds, who, options.zone)
        seconds = seconds - shift
    days = (seconds + shift) // DAY_SECONDS
    clock = f"converted to {options.timezone}" if zone else "as written, taken to be local"
    context.ledger.notes.append(
        f"{table.label}: runs from {spelled(int(days.min()))} to {spelled(int(days.max()))}, "
        f"with times {clock}."
    )
    return seconds, shift, True


def _log_offsets(clock: Floats, who: Indices, zone: ZoneInfo) -> Floats:
    """The zone's offset at each local time. In a repeated hour, the order of the rows decides."""
    offset, later = clock_offsets(clock, zone)
    order = np.argsort(who, kind="stable")
    at = np.flatnonzero(offset[order] > later[order])
    breaks = np.flatnonzero((np.diff(at) > 1) | (np.diff(who[order[at]]) != 0)) + 1
    step = np.where(np.diff(who[order]) == 0, np.diff(clock[order]), np.inf)
    step = np.concatenate([[np.inf], step, [np.inf]])  # to each row from the one before
    for run in np.split(at, breaks) if len(at) else ():
        rows = order[run]
        is_later = (
            np.cumsum(np.append(False, step[run[1:]] < (later[rows[0]] - offset[rows[0]]) / 2)) > 0
        )
        # Where the clock is not seen to go back, the rows belong with their nearer neighbour.
        if not is_later.any() and abs(step[run[-1] + 1]) < abs(step[run[0]]):
            is_later[:] = True
        offset[rows[is_later]] = later[rows[is_later]]
    return np.asarray(offset)


def _is_to_convert(table: Table, column: str, options: ImportOptions) -> bool:
    """Whether a column with no blanks is to be moved to `--timezone`."""
    if options.zone is None:
        return False
    if lacks_dates(table, column):
        return options.plain_times == "utc"
    plain = _names_no_zone(table, column)
    if not plain.any() or options.plain_times == "utc" or options.timezone in _UTC:
        return True
    if options.plain_times is None:
        problem = (
            f"names no time zone, so it may be the time in {options.timezone} or in UTC. "
            "Say which, with --plain-times local or --plain-times utc."
        )
        table.refuse(plain, column, problem)
    table.refuse(plain & ~plain.all(), column, "has no time zone, though other rows have.")
    return False


def _names_no_zone(table: Table, column: str) -> Mask:
    cells = table.column(column)
    if pa.types.is_timestamp(cells.type):
        return np.full(table.rows, cells.type.tz is None)
    return ~as_mask(pc.match_substring_regex(as_text(cells), _NAMES_ZONE))


def lacks_dates(table: Table, column: str) -> bool:
    cells = table.column(column)
    if pa.types.is_timestamp(cells.type):
        return False
    first = as_text(cells.slice(int(table.filled(column).argmax()), 1))
    is_clock = pc.match_substring_regex(first, r"(?i)^\d\d?([:h]| ?[ap]\.?m)")
    return bool(as_mask(is_clock).all()) or seconds_since_midnight(table, column) is not None


def _with_dates(table: Table, options: ImportOptions) -> Table:
    """The table with the column `date` made part of `time`."""
    # A spreadsheet holds a bare date as its midnight.
    date = pc.replace_substring_regex(as_text(table.column("date")), r"[ T]00:00(:00)?$", "")
    seconds = seconds_since_midnight(table, "time")
    clock = as_text(table.column("time")) if seconds is None else pa.scalar("00:00", date.type)
    both = pc.binary_join_element_wise(date, clock, pa.scalar(" ", date.type))
    table = replace(table, columns={**table.columns, "time": both})
    if seconds is None:
        return table
    midnight = read_timestamps(table, "time", None, options.date_order).seconds
    return _with_stamps(table, "time", midnight + seconds, None)


def _times_of_one_day(context: Context, table: Table, who: Indices) -> Floats:
    seconds = seconds_since_midnight(table, "time")
    seconds = read_times(table, "time") * 60 if seconds is None else seconds
    # Put in order of time, the rows of several days would be shuffled into one.
    order, falls = np.argsort(who, kind="stable"), np.zeros(table.rows, np.bool_)
    falls[order[1:]] = (np.diff(seconds[order]) < 0) & (np.diff(who[order]) == 0)
    problem = (
        "is before the customer's previous row, and may be on another day. "
        "Add a column date, or sort the rows of one day by time."
    )
    table.refuse(falls, "time", problem)
    context.ledger.notes.append(f"{table.label}: has no dates, so it is taken as one local day.")
    return seconds


def _with_stamps(table: Table, column: str, seconds: Floats, zone: str | None) -> Table:
    ticks = np.rint(np.nan_to_num(seconds) * 1e3).astype(np.int64)
    cells = pa.array(ticks, pa.timestamp("ms", zone), mask=np.isnan(seconds))
    return replace(table, columns={**table.columns, column: pa.chunked_array([cells])})
