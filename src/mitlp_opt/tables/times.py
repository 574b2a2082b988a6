"""Times of day, calendar dates and timestamps, in whatever way a column writes them."""

import datetime as dt
import re
from collections.abc import Sequence
from typing import NamedTuple
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mitlp_opt.core.arrays import Floats, Mask
from mitlp_opt.tables.ids import as_text, encoded
from mitlp_opt.tables.numbers import read_numbers
from mitlp_opt.tables.table import Table, as_array, as_mask, header_key, is_text, without_seconds

_ORDERS = ("dmy", "mdy", "ymd")
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_WEEKDAY = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*")
_EPOCH = dt.date(1970, 1, 1)

NOT_A_TIME = "is not a time of day. Write HH:MM, HH:MM:SS or an ISO 8601 date and time."
DAY_SECONDS = 86_400
TICKS = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}

# The date is skipped, so whether its day or its month comes first does not matter.
_DATE = r"(?:(?:\d{1,4}[-/.]\w{1,9}[-/.]\d{1,4}|\d{8}|[\w ,.]*[a-z]{3}[\w ,.]* \d{4})(?:t|,? +)|t)?"
_CLOCK = r"(?P<hour>\d{1,2})(?:[:h](?P<minute>\d\d)(?::(?P<second>\d\d(?:[.,]\d+)?))?)?"
_HALF = r"[\s\x{a0}\x{202f}]*(?:(?P<half>[ap])\.? ?m\.?|uhr|h)?"
ZONE = r"(?:z|utc|gmt)?(?:[+-]\d\d(?::?\d\d)?)?"
_TIME = f"^{_DATE}{_CLOCK}{_HALF} ?{ZONE}$"
_BASIC_ISO = r"^(\d{8})?t(\d\d)(\d\d)(\d\d)?"
_RANGE = r"^\d{1,2}:\d\d ?-\d\d:\d\d$"  # 07:00-09:00 is hardly a time with a zone

_NOT_A_STAMP = (
    "is not a date with a time. Write 2024-03-31 07:30:00, or seconds or milliseconds since 1970."
)
_SPACE = r"[\s\x{a0}\x{202f}]"
_HMS = rf"\d{{1,2}}[:h]\d\d(?::\d\d(?:[.,]\d+)?)?(?:{_SPACE}*[ap]\.? ?m\.?)?"
# The year comes last in the stamps of Twitter and Foursquare.
_YEAR = r"(?: \d{4})?"
_STAMP = rf"^(?P<date>.*?)(?:t|,?{_SPACE}+)(?P<clock>{_HMS}) ?(?P<zone>{ZONE})(?P<year>{_YEAR})$"
_PACKED = r"^((?:19|20)\d{6})t?(\d\d)(\d\d)(\d\d)(\D|$)"
_NUMBER = r"^[0-9][0-9 ,.]*(e\+?[0-9]+)?$"
_IN_UTC = r"(\d ?z|utc|gmt|\+00(:?00)?|-00:?00)( \d{4})?$|^\d{9,13}(\.\d+)?$"
_EPOCH_SECONDS = (6e8, 4.2e9)  # 1989 to 2103
_ZONE_STEP = 900  # zones change their offset only on a quarter of an hour

IMPOSSIBLE_TIMES = "an arrival before the departure, or a day or more after it"
_DOUBTFUL_NUMBER = (
    "is not a time of day, or not clearly one. Write HH:MM or HH:MM:SS (in a spreadsheet, "
    "format the cells as times). If the column counts seconds since"
    " midnight, end its header in `_seconds`."
)
_LONGEST_OVERNIGHT = 22 * 3600  # beyond it, an earlier clock is a slip and not the next day
_LATEST_SECOND = 2 * DAY_SECONDS  # timetables and simulations count on past midnight
_LATEST_HHMM = 3000  # a smaller number may be hours, minutes, or a clock without its colon
_SPREADSHEET_DAYS = (36_526, 51_136)  # how a spreadsheet stores the years 2000 to 2039
# The days that Excel, `strptime` and Arrow put before a time that has no date.
_NO_DATES = (-25_569, -25_568, -25_567, 0)


def days_by_order(texts: Sequence[str], order: str | None) -> dict[str, list[int | None]]:
    """For each order that may be meant, the days since 1970, or None where a text is no date.

    The texts are in lower case. A month's name or a leading four-digit year settles its own order.
    """
    numeric = [text for text in texts if re.fullmatch(r"\d\d?([-/.])\d\d?\1\d+", text)]
    if order:
        orders = [order]
    elif all("." in text for text in numeric):  # nobody puts the month first with dots
        orders = ["dmy"]
    else:
        orders = list(_ORDERS)
    return {order: [_days(text, order) for text in texts] for order in orders}


def spelled(days: int) -> str:
    """`3 April 2011`."""
    date = _EPOCH + dt.timedelta(days)
    return f"{date.day} {date:%B %Y}"


def _days(text: str, order: str) -> int | None:
    text = re.sub(r"^(\d{4})(\d\d)(\d\d)$", r"\1-\2-\3", _WEEKDAY.sub("", text))
    words = re.findall(r"[a-z]+|\d+", re.sub(r"(?<=\d)(st|nd|rd|th)", "", text))
    if len(words) != 3:
        return None
    named = [place for place, word in enumerate(words) if word[:3] in _MONTHS]
    if named:
        order = "mdy" if named[0] == 0 else "dmy"
        words[named[0]] = str(_MONTHS.index(words[named[0]][:3]) + 1)
    if len(words[0]) == 4:
        order = "ymd"
    year, month, day = (words[order.index(part)] for part in "ymd")
    try:
        date = dt.datetime.strptime(
            f"{year} {month} {day}", "%Y %m %d" if len(year) == 4 else "%y %m %d"
        )
    except ValueError:
        return None
    return (date.date() - _EPOCH).days


def read_times(table: Table, column: str) -> Floats:
    """NaN where the cell is blank or the column is absent."""
    if column not in table:
        return np.full(table.rows, np.nan)
    if (seconds := seconds_since_midnight(table, column)) is not None:
        return seconds % DAY_SECONDS / 60
    minutes = clock_minutes(table.column(column))
    bad = np.isnan(minutes) & table.filled(column)
    table.refuse(
        bad, column, _DOUBTFUL_NUMBER if _are_numbers(table.column(column)) else NOT_A_TIME
    )
    return minutes


def seconds_since_midnight(table: Table, column: str) -> Floats | None:
    """The column's numbers, if its header calls them seconds or they can be nothing else."""
    if column not in table or not _are_numbers(table.column(column)):
        return None
    seconds = read_numbers(table, column, np.nan)
    given = seconds[~np.isnan(seconds)]
    if given.min() < 0 or given.max() > _LATEST_SECOND:
        return None
    could_be_hhmmss = ((given % 100 < 60) & (given % 10_000 < 6000)).all()
    could_be_days = given.min() >= _SPREADSHEET_DAYS[0] and given.max() <= _SPREADSHEET_DAYS[1]
    is_doubtful = given.max() <= _LATEST_HHMM or could_be_hhmmss or could_be_days
    return seconds if not is_doubtful or _says_seconds(table, column) else None


def _are_numbers(cells: pa.ChunkedArray) -> bool:
    if cells.null_count == len(cells):
        return False
    if not is_text(cells):
        return bool(pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type))
    return all(
        pc.all(pc.match_substring_regex(part, r"^[0-9][0-9 ,.]*$"), min_count=0).as_py()
        for part in (cells[:1], cells)  # the first cell usually settles it
    )


def _says_seconds(table: Table, column: str) -> bool:
    header = table.written.get(column, column)
    if re.search(r"(?i)second|sec(s|\b|_)|[\W_]s\W*$", header):
        return True
    key = header_key(header)
    return key not in map(header_key, table.headers) and key in map(without_seconds, table.headers)


def clock_minutes(cells: pa.ChunkedArray) -> Floats:
    """NaN where a cell is no time."""
    kind = cells.type
    if pa.types.is_timestamp(kind) and kind.tz:
        return _from_typed(cells)[0] % DAY_SECONDS / 60
    if pa.types.is_timestamp(kind) or pa.types.is_time(kind) or pa.types.is_duration(kind):
        ticks = cells.cast(pa.int32() if kind.bit_width == 32 else pa.int64()).fill_null(0)
        seconds = np.asarray(ticks, np.int64) % (DAY_SECONDS * TICKS[kind.unit])
        return np.where(as_mask(cells.is_valid()), seconds / TICKS[kind.unit] / 60, np.nan)
    place, distinct = encoded(as_text(cells))
    return _parse(distinct)[place]


def _parse(texts: pa.Array) -> Floats:
    texts = pc.utf8_lower(texts)
    if pc.any(pc.match_substring_regex(texts, _BASIC_ISO)).as_py():
        texts = pc.replace_substring_regex(texts, _BASIC_ISO, r"\2:\3:\4")
        texts = pc.replace_substring_regex(texts, r":($|[z+-])", r"\1")
    parts = pc.extract_regex(texts, _TIME)

    def number(name: str) -> Floats:
        part = pc.replace_substring(pc.struct_field(parts, name), ",", ".")
        return np.asarray(pc.if_else(pc.equal(part, ""), None, part).cast(pa.float64()))

    hour, minute, second = number("hour"), number("minute"), np.nan_to_num(number("second"))
    half = pc.struct_field(parts, "half")
    twelve_hour = as_mask(pc.not_equal(half, ""))
    valid = np.where(twelve_hour, hour <= 12, ~np.isnan(minute))  # a bare 7 could be anything
    minute = np.nan_to_num(minute)
    hour = np.where(twelve_hour, hour % 12 + 12 * as_mask(pc.equal(half, "p")), hour)
    seconds = 3600 * hour + 60 * minute + second
    valid &= (minute < 60) & (second < 61) & (seconds <= DAY_SECONDS)
    valid &= ~as_mask(pc.match_substring_regex(texts, _RANGE))
    return np.where(valid, seconds % DAY_SECONDS / 60, np.nan)


def clock_cells(seconds: Floats) -> pa.Array:
    """Seconds from any midnight as typed times of day, to the second. NaN becomes a blank."""
    of_day = (np.rint(np.nan_to_num(seconds)) % DAY_SECONDS).astype(np.int32)
    return pa.array(of_day, pa.time32("s"), mask=np.isnan(seconds))


class Stamps(NamedTuple):
    seconds: Floats  # since 1970, on a clock that is never put back
    shift: Floats  # what to add for the local clock


def is_in_utc(table: Table, column: str) -> bool:
    """Whether the column says that its times are in UTC, and so are not the local clock."""
    cells = table.column(column)
    if pa.types.is_timestamp(cells.type):
        return cells.type.tz in ("UTC", "+00:00", "Etc/UTC")
    texts = pc.utf8_lower(as_text(cells))
    return bool(pc.any(pc.match_substring_regex(texts, _IN_UTC)).as_py())


def read_timestamps(
    table: Table, column: str, zone: ZoneInfo | None = None, order: str | None = None
) -> Stamps:
    """With a `zone`, times without one are UTC. Otherwise they are the local clock."""
    cells = table.required(column)
    if pa.types.is_timestamp(cells.type):
        written, offset = _from_typed(cells)
    elif _is_epoch(cells):
        written, offset = _from_epoch(table, column), np.zeros(table.rows)
    else:
        written, offset = _from_text(table, column, order)
    bare = np.isnan(offset)
    seconds = written - np.nan_to_num(offset)
    if zone is not None:
        return Stamps(seconds, _offsets(seconds, zone))
    if not bare.all():
        table.refuse(bare, column, "has no time zone, though other rows have.")
    if not bare.any() and not offset.any():
        problem = (
            "is in UTC, and plans need the local time of day. Name the city's zone, such as "
            "--timezone Europe/Helsinki, or give --timezone UTC to keep the times as they are."
        )
        table.refuse(~bare, column, problem)
    return Stamps(seconds, np.nan_to_num(offset))


def _from_typed(cells: pa.ChunkedArray) -> tuple[Floats, Floats]:
    """The seconds on the clock of the column's zone, and that zone's offset or NaN."""
    whole, part = np.divmod(
        as_array(cells.cast(pa.int64()).fill_null(0), np.int64), TICKS[cells.type.unit]
    )
    seconds = np.where(as_mask(cells.is_valid()), whole + part / TICKS[cells.type.unit], np.nan)
    if not cells.type.tz:
        return seconds, np.full(len(cells), np.nan)
    # Arrow's own conversion knows no zone such as +02:00 before version 22.
    offset = _offsets(np.nan_to_num(seconds), cells.type.tz)
    return seconds + offset, offset


def _is_epoch(cells: pa.ChunkedArray) -> bool:
    first = pc.utf8_lower(as_text(cells.slice(0, 1)))
    is_number, is_packed, is_dotted = (
        pc.any(pc.match_substring_regex(first, pattern)).as_py()
        for pattern in (_NUMBER, _PACKED, r"^\d{1,4}\.\d\d?\.\d")
    )
    return bool(is_number and not is_packed and not is_dotted)


def _from_epoch(table: Table, column: str) -> Floats:
    numbers = read_numbers(table, column)
    low, high = _EPOCH_SECONDS
    middle = np.median(numbers)
    ticks = next((ticks for ticks in TICKS.values() if low <= middle / ticks <= high), 1)
    table.refuse((numbers < low * ticks) | (numbers > high * ticks), column, _NOT_A_STAMP)
    if not pa.types.is_floating(table.column(column).type):
        texts = pc.utf8_lower(as_text(table.column(column)))
        cut = as_mask(pc.match_substring_regex(texts, r"^\d[.,]\d{1,6}e"))
        table.refuse(cut, column, "has lost digits, as a spreadsheet does to long numbers.")
    return numbers / ticks


def _from_text(table: Table, column: str, order: str | None) -> tuple[Floats, Floats]:
    """The seconds on the clock as written, and the zone's offset or NaN."""
    parts = _stamp_parts(table.column(column))
    table.refuse(as_mask(parts.is_null()), column, _NOT_A_STAMP)
    date, clock, zone, year = parts.flatten()
    minutes = clock_minutes(clock)
    table.refuse(np.isnan(minutes), column, _NOT_A_STAMP)
    date = pc.binary_join_element_wise(date, year, pa.scalar("", date.type))
    days = _read_days(table, column, date, order) + as_mask(pc.starts_with(clock, "24"))
    return days * DAY_SECONDS + np.round(minutes * 60, 3), _written_offsets(zone)


def _stamp_parts(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """Date, clock, zone and a trailing year; null where a cell is no date with a time."""
    texts = pc.utf8_lower(as_text(cells))
    return pc.extract_regex(pc.replace_substring_regex(texts, _PACKED, r"\1 \2:\3:\4\5"), _STAMP)


def _written_offsets(zone: pa.ChunkedArray) -> Floats:
    zones = zone.unique()
    offsets = np.array([_offset(name or "") for name in zones.to_pylist()], np.float64)
    return offsets[as_array(pc.index_in(zone, zones), np.int64)]


def _read_days(table: Table, column: str, dates: pa.ChunkedArray, order: str | None) -> Floats:
    distinct = dates.unique()
    place = as_array(pc.index_in(dates, distinct), np.int64)
    readings = {
        order: np.array(days, np.float64)[place]
        for order, days in days_by_order(distinct.to_pylist(), order).items()
    }
    best = min(readings, key=lambda order: int(np.isnan(readings[order]).sum()))
    days: Floats = readings.pop(best)
    problem = f"has no valid date, in the order of this column ({best}) or as 2024-03-31."
    table.refuse(np.isnan(days), column, problem)
    for other, other_days in readings.items():
        differs: Mask = other_days != days
        if differs.any() and not np.isnan(other_days).any():
            one, two = (spelled(int(each[differs.argmax()])) for each in (days, other_days))
            problem = f"may be {one} or {two}. Give --date-order {best} or --date-order {other}."
            table.refuse(differs, column, problem)
    return days


def _offset(zone: str) -> float:
    digits = zone.lstrip("zutcgm").replace(":", "")
    if not digits:
        return 0.0 if zone else np.nan
    return (-60 if digits[0] == "-" else 60) * (60 * int(digits[1:3]) + int(digits[3:] or 0))


def _offsets(seconds: Floats, zone: ZoneInfo | str) -> Floats:
    import pandas as pd

    steps, place = np.unique((seconds // _ZONE_STEP).astype(np.int64), return_inverse=True)
    utc = pd.DatetimeIndex((steps * _ZONE_STEP).astype("datetime64[s]"))
    local = utc.tz_localize("UTC").tz_convert(zone).tz_localize(None)
    return np.asarray((local - utc).total_seconds(), np.float64)[place]


def clock_offsets(clock: Floats, zone: ZoneInfo) -> Floats:
    """Two rows of the zone's offsets at local times, which differ in an hour that is repeated.

    A time in an hour that is skipped is that of a clock which has not been put forward yet.
    """
    early, late = (_offsets(clock + days * DAY_SECONDS, zone) for days in (-1, 1))
    early_fits, late_fits = (_offsets(clock - it, zone) == it for it in (early, late))
    return np.stack(
        [np.where(late_fits & ~early_fits, late, early), np.where(late_fits, late, early)]
    )


class TripTimes(NamedTuple):
    """In seconds, with NaN where a cell is blank."""

    depart: Floats  # on the clock
    arrive: Floats
    duration: Floats
    impossible: Mask  # see IMPOSSIBLE_TIMES
    date: Floats  # of the departure, in days since 1970; NaN where there is none


class _Moments(NamedTuple):
    clock: Floats  # seconds since midnight, on the clock that the plan uses
    seconds: dict[str, Floats]  # as written, since 1970, by each order of date; NaN without a date
    offset: Floats  # of the written zone, or NaN
    days: dict[str, Floats] | None = None  # since 1970, on the clock that the plan uses


def read_trip_times(
    table: Table, zone: ZoneInfo | None = None, order: str | None = None, local_clock: bool = False
) -> TripTimes:
    """The columns `depart` and `arrive`, either of which may be absent, and `date` if there is one.

    Where both cells have a date, the dates give the duration. Otherwise an arrival that is over
    two hours earlier is on the next day. With `local_clock`, times in UTC are moved to `zone`, and
    refused without one.
    """
    start, end = (_moments(table, it, zone, order, local_clock) for it in ("depart", "arrive"))
    by_clock = (end.clock - start.clock) % DAY_SECONDS
    clock_change = np.nan_to_num(end.offset - start.offset)
    is_slip = (end.clock < start.clock) & (by_clock >= _LONGEST_OVERNIGHT) & (not table.is_stored)
    by_clock[is_slip] -= DAY_SECONDS
    readings, date = [], _departure_dates(table, start, order)
    for each in [order] if order else _ORDERS:
        by_date = np.round(end.seconds[each] - start.seconds[each] - clock_change, 3)
        duration = np.where(np.isnan(by_date), by_clock, by_date)
        impossible = (duration < 0) | (duration >= DAY_SECONDS)
        times = TripTimes(start.clock, end.clock, duration, impossible, date)
        readings.append((int(np.isnan(by_date).sum()), int(impossible.sum()), times))
    # Only durations matter, so the order of day and month is the one that makes most of them.
    return min(readings, key=lambda reading: reading[:2])[2]


def _departure_dates(table: Table, start: _Moments, order: str | None) -> Floats:
    """Where day and month could be either way round, the dates are those that lie closest."""
    days = start.days
    if "date" in table and (days is None or all(np.isnan(it).all() for it in days.values())):
        texts = pc.utf8_lower(as_text(table.column("date")))
        days = _days_by_order(pc.replace_substring_regex(texts, r"[t ]\d\d?:\d\d.*", ""))
        if pc.all(pc.match_substring_regex(texts, r"^[345]\d{4}$")).as_py():
            # As a spreadsheet stores them, from its own first day.
            days = dict.fromkeys(_ORDERS, read_numbers(table, "date", np.nan) + _NO_DATES[0])
    if days is None:
        return np.full(table.rows, np.nan)

    def doubt(dates: Floats) -> tuple[int, float]:
        known = dates[~np.isnan(dates)]
        return len(dates) - len(known), np.ptp(known) if len(known) else 0

    return days[order] if order else min(days.values(), key=doubt)


def _moments(
    table: Table, column: str, zone: ZoneInfo | None, order: str | None, local_clock: bool
) -> _Moments:
    filled, blank = table.filled(column), np.full(table.rows, np.nan)
    if not filled.any():
        return _Moments(blank, dict.fromkeys(_ORDERS, blank), blank)
    if (seconds := seconds_since_midnight(table, column)) is not None:
        # Counted on past 24:00, they tell the day as a date does.
        dated = seconds if np.nanmax(seconds) >= DAY_SECONDS or column == "depart" else blank
        return _Moments(seconds % DAY_SECONDS, dict.fromkeys(_ORDERS, dated), blank)
    if local_clock and is_in_utc(table, column):
        stamps = read_timestamps(table.select(filled), column, zone, order)
        clock, seconds = blank.copy(), blank.copy()
        clock[filled], seconds[filled] = stamps.seconds + stamps.shift, stamps.seconds
        instants, days = (dict.fromkeys(_ORDERS, it) for it in (seconds, clock // DAY_SECONDS))
        return _Moments(clock % DAY_SECONDS, instants, np.zeros(table.rows), days)
    clock, cells = np.round(read_times(table, column) * 60, 6), table.column(column)
    if pa.types.is_timestamp(cells.type):
        seconds, offset = _from_typed(cells)
        days = dict.fromkeys(_ORDERS, seconds // DAY_SECONDS)
    elif is_text(cells) and pc.max(pc.binary_length(cells)).as_py() > len("00:00:00"):
        days, offset = _written_days(cells)
    else:
        days, offset = dict.fromkeys(_ORDERS, blank), blank
    dates = {key: np.where(np.isin(it, _NO_DATES), np.nan, it) for key, it in days.items()}
    instants = {key: it * DAY_SECONDS + clock for key, it in dates.items()}
    return _Moments(clock, instants, offset, dates)


def _written_days(cells: pa.ChunkedArray) -> tuple[dict[str, Floats], Floats]:
    """The days since 1970 by each order of date, and the zone's offset. Both may be NaN."""
    date, clock, zone, year = _stamp_parts(cells).flatten()
    date = pc.binary_join_element_wise(date, year, pa.scalar("", date.type))
    next_day = as_mask(pc.starts_with(clock, "24"))
    days = {order: it + next_day for order, it in _days_by_order(date).items()}
    return days, _written_offsets(zone)


def _days_by_order(dates: pa.ChunkedArray) -> dict[str, Floats]:
    distinct = dates.unique()
    place = as_array(pc.index_in(dates, distinct), np.int64)
    return {
        order: np.array([_days(it or "", order) for it in distinct.to_pylist()], float)[place]
        for order in _ORDERS
    }
