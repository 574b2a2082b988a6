"""Full dates with times, as logs give them."""

from typing import NamedTuple
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mitlp_opt.arrays import Floats, Mask
from mitlp_opt.io.clock import DAY_SECONDS, TICKS, ZONE, clock_minutes
from mitlp_opt.io.dates import days_by_order, spelled
from mitlp_opt.io.ids import as_text
from mitlp_opt.io.numbers import read_numbers
from mitlp_opt.io.table import Table, as_array, as_mask

_NOT_A_STAMP = (
    "is not a date with a time. Write 2024-03-31 07:30:00, or seconds or milliseconds since 1970."
)
_SPACE = r"[\s\x{a0}\x{202f}]"
_CLOCK = rf"\d{{1,2}}[:h]\d\d(?::\d\d(?:[.,]\d+)?)?(?:{_SPACE}*[ap]\.? ?m\.?)?"
# The year comes last in the stamps of Twitter and Foursquare.
_YEAR = r"(?: \d{4})?"
_STAMP = rf"^(?P<date>.*?)(?:t|,?{_SPACE}+)(?P<clock>{_CLOCK}) ?(?P<zone>{ZONE})(?P<year>{_YEAR})$"
_PACKED = r"^((?:19|20)\d{6})t?(\d\d)(\d\d)(\d\d)(\D|$)"
_NUMBER = r"^[0-9][0-9 ,.]*(e\+?[0-9]+)?$"
_IN_UTC = r"(\d ?z|utc|gmt|\+00(:?00)?)( \d{4})?$|^\d{9,13}(\.\d+)?$"
_EPOCH_SECONDS = (6e8, 4.2e9)  # 1989 to 2103
_ZONE_STEP = 900  # zones change their offset only on a quarter of an hour


class Stamps(NamedTuple):
    seconds: Floats  # since 1970, on a clock that is never put back
    shift: Floats  # what to add for the local clock
    assumed_utc: bool  # some had no zone, and were converted from UTC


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
        ticks = TICKS[cells.type.unit]
        written = as_array(pc.local_timestamp(cells).cast(pa.int64()), np.int64) / ticks
        offset = np.rint(written - as_array(cells.cast(pa.int64()), np.int64) / ticks)
        offset = offset if cells.type.tz else np.full(table.rows, np.nan)
    elif _is_epoch(cells):
        written, offset = _from_epoch(table, column), np.zeros(table.rows)
    else:
        written, offset = _from_text(table, column, order)
    bare = np.isnan(offset)
    seconds = written - np.nan_to_num(offset)
    if zone is not None:
        return Stamps(seconds, _offsets(seconds, zone), bool(bare.any()))
    if not bare.all():
        table.refuse(bare, column, "has no time zone, though other rows have.")
    if not bare.any() and not offset.any():
        problem = (
            "is in UTC, and plans need the local time of day. Name the city's zone, such as "
            "--timezone Europe/Helsinki, or give --timezone UTC to keep the times as they are."
        )
        table.refuse(~bare, column, problem)
    return Stamps(seconds, np.nan_to_num(offset), False)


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
    texts = pc.utf8_lower(as_text(table.column(column)))
    parts = pc.extract_regex(pc.replace_substring_regex(texts, _PACKED, r"\1 \2:\3:\4\5"), _STAMP)
    table.refuse(as_mask(parts.is_null()), column, _NOT_A_STAMP)
    date, clock, zone, year = parts.flatten()
    minutes = clock_minutes(clock)
    table.refuse(np.isnan(minutes), column, _NOT_A_STAMP)
    date = pc.binary_join_element_wise(date, year, pa.scalar("", date.type))
    days = _read_days(table, column, date, order) + as_mask(pc.starts_with(clock, "24"))
    zones = zone.unique()
    offsets = np.array([_offset(name) for name in zones.to_pylist()], np.float64)
    place = as_array(pc.index_in(zone, zones), np.int64)
    return days * DAY_SECONDS + np.round(minutes * 60, 3), offsets[place]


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


def _offsets(seconds: Floats, zone: ZoneInfo) -> Floats:
    import pandas as pd

    steps, place = np.unique((seconds // _ZONE_STEP).astype(np.int64), return_inverse=True)
    utc = pd.DatetimeIndex((steps * _ZONE_STEP).astype("datetime64[s]"))
    local = utc.tz_localize("UTC").tz_convert(zone).tz_localize(None)
    return np.asarray((local - utc).total_seconds(), np.float64)[place]
