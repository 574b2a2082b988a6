"""Times of day, as minutes from midnight. The clock time as written counts."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mitlp_opt.arrays import Floats
from mitlp_opt.io.ids import as_text
from mitlp_opt.io.table import Table, as_mask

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


def read_times(table: Table, column: str) -> Floats:
    """NaN where the cell is blank or the column is absent."""
    if column not in table:
        return np.full(table.rows, np.nan)
    minutes = clock_minutes(table.column(column))
    table.refuse(np.isnan(minutes) & table.filled(column), column, NOT_A_TIME)
    return minutes


def clock_minutes(cells: pa.ChunkedArray) -> Floats:
    """NaN where a cell is no time."""
    kind = cells.type
    if pa.types.is_timestamp(kind) and kind.tz:
        cells = pc.local_timestamp(cells)
    if pa.types.is_timestamp(kind) or pa.types.is_time(kind) or pa.types.is_duration(kind):
        ticks = cells.cast(pa.int32() if kind.bit_width == 32 else pa.int64()).fill_null(0)
        seconds = np.asarray(ticks, np.int64) % (DAY_SECONDS * TICKS[kind.unit])
        return np.where(as_mask(cells.is_valid()), seconds / TICKS[kind.unit] / 60, np.nan)
    texts = as_text(cells)
    distinct = texts.unique()
    minutes: Floats = _parse(distinct)[np.asarray(pc.index_in(texts, distinct), np.int64)]
    return minutes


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
