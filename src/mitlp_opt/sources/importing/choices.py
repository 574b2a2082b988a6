"""The choices and defaults of `import`. The help reads them, so nothing heavy is imported."""

from typing import Literal, get_args

from mitlp_opt.core.defaults import LengthUnit, Measure
from mitlp_opt.instance.query import GoalKeywords

Travel = Literal["drive", "walk", "bike"]
Gaps = Literal["shortest", "popular"]
Lines = Literal["route", "ends"]
PlainTimes = Literal["local", "utc"]
DateOrder = Literal["dmy", "mdy", "ymd"]

TRAVEL: tuple[str, ...] = get_args(Travel)
MEASURES: tuple[str, ...] = get_args(Measure)
LENGTH_UNITS: tuple[str, ...] = get_args(LengthUnit)
GAPS: tuple[str, ...] = get_args(Gaps)
LINES: tuple[str, ...] = get_args(Lines)
PLAIN_TIMES: tuple[str, ...] = get_args(PlainTimes)
DATE_ORDERS: tuple[str, ...] = get_args(DateOrder)
QUERY_KEYS = (
    "category",
    "k",
    *GoalKeywords.__annotations__,
    "share",
    "budget",
    "total_bays",
    "days",
)

PERIOD = "07:00-19:00"
GPS_ERROR = 10.0  # metres
STOP_MINUTES = 5.0
STOP_RADIUS = 100.0  # metres
MAX_SILENCE = 30.0  # minutes
CHECKIN_HOURS = 6.0
