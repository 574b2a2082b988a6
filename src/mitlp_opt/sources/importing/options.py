"""The options of an import, checked."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError, available_timezones

from mitlp_opt.city.city import DAY
from mitlp_opt.core.checks import check_flag, check_keys, check_number, check_text
from mitlp_opt.core.errors import InputError
from mitlp_opt.core.names import suggest
from mitlp_opt.instance.names import BAY_COLUMNS
from mitlp_opt.instance.parameters import read_categories
from mitlp_opt.instance.query import Query, merge_query
from mitlp_opt.instance.settings import BUILT_IN_CATEGORIES, Settings, name_key
from mitlp_opt.sources.importing import choices
from mitlp_opt.sources.importing.profiles import Profile, profile_of
from mitlp_opt.tables.times import DAY_SECONDS

_SLOWEST = 0.1  # km/h
_CHOICES = {"travel": choices.TRAVEL, "gaps": choices.GAPS, "date_order": choices.DATE_ORDERS}
_CHOICES |= {"lines": choices.LINES, "plain_times": choices.PLAIN_TIMES}
_CHOICES |= {"measure": choices.MEASURES, "length_unit": choices.LENGTH_UNITS}
_POSITIVE = ("gps_error", "stop_minutes", "stop_radius", "max_silence", "checkin_hours", "max_snap")
_CATEGORY_KEYS = {
    **{key: key for key in ("capacity", "min_load", *BAY_COLUMNS)},
    "stay": "stay_mean",
    "stay_sd": "stay_sd",
}


@dataclass(frozen=True)
class ImportOptions:
    """Each but `query` is the flag of the same name."""

    travel: str = choices.TRAVEL[0]
    speed: float | None = None
    measure: str = Settings.measure
    length_unit: str | None = None
    directed: bool | None = None
    gaps: str = choices.GAPS[0]
    max_snap: float = Settings.max_snap
    clip: bool = False
    period: str = choices.PERIOD
    timezone: str | None = None
    plain_times: str | None = None
    lines: str | None = None
    date_order: str | None = None
    gps_error: float = choices.GPS_ERROR
    stop_minutes: float = choices.STOP_MINUTES
    stop_radius: float = choices.STOP_RADIUS
    max_silence: float = choices.MAX_SILENCE
    checkin_hours: float = choices.CHECKIN_HOURS
    name: str | None = None
    category: str | None = None
    query: Mapping[str, Any] = field(default_factory=dict)  # those of `QUERY_KEYS` that are given
    outbound: bool = False
    window: float | None = None
    capacity: int | None = None
    min_load: int | None = None
    bays: int | None = None
    min_bays: int | None = None
    max_bays: int | None = None
    bay_cost: float | None = None
    open: str | None = None
    hours: float | None = None
    stay: float | None = None
    stay_sd: float | None = None

    @cached_property
    def profile(self) -> Profile:
        return profile_of(self.travel, self.measure, self.speed)

    @cached_property
    def zone(self) -> ZoneInfo | None:
        if self.timezone is None:
            return None
        try:
            return ZoneInfo(self.timezone)
        except (ZoneInfoNotFoundError, ValueError, OSError) as error:
            hint = suggest(self.timezone, available_timezones())
            raise InputError(f"timezone: there is no zone {self.timezone!r}.{hint}") from error

    @cached_property
    def period_seconds(self) -> tuple[int, int]:
        """Its start and its length. It may run past midnight."""
        clock = r"\s*([01]?\d|2[0-4]):([0-5]\d)\s*"
        if not (found := re.fullmatch(f"{clock}-{clock}", self.period)):
            raise InputError(f"period must be like {choices.PERIOD}, not {self.period!r}.")
        start, end = (3600 * int(found[at]) + 60 * int(found[at + 1]) for at in (1, 3))
        return start, (end - start) % DAY_SECONDS or DAY_SECONDS

    @cached_property
    def settings(self) -> dict[str, Any]:
        """The `categories`, `model` and `query` of the instance, where there are any."""
        query = merge_query(Query(), **self.query)
        model = {key: getattr(self, key) for key in ("measure", "max_snap", "outbound")}
        model["speed"] = self.profile.speed
        # Without it, loading would take the city for one of an earlier import.
        stated = (
            {"off_road_speed": self.profile.off_road_speed} if self.measure == "minutes" else {}
        )
        parts = {
            "categories": self._categories(),
            "model": {key: it for key, it in model.items() if it != getattr(Settings, key)}
            | stated,
            "query": {key: getattr(query, key) for key in self.query},
        }
        return {key: part for key, part in parts.items() if part}

    def _categories(self) -> dict[str, dict[str, float | str]]:
        entry = {
            key: value if option == "open" else _plain(check_number(value, option))
            for option, key in _CATEGORY_KEYS.items()
            if (value := getattr(self, option)) is not None
        }
        if self.category is None:
            if entry:
                raise InputError(
                    "A capacity, load, bays, hours or stay needs a --category to belong to."
                )
            return {}
        is_built_in = name_key(self.category) in (name_key(it.name) for it in BUILT_IN_CATEGORIES)
        categories = {self.category: entry} if entry or not is_built_in else {}
        read_categories(categories)
        return categories


_OWN_NAMES = tuple(it.name for it in fields(ImportOptions) if it.name != "query")
OPTION_NAMES = tuple(dict.fromkeys((*_OWN_NAMES, *choices.QUERY_KEYS)))


def checked_options(given: Mapping[str, Any]) -> ImportOptions:
    """None stands for the default."""
    values = {key: it for key, it in given.items() if it is not None}
    for key, value in check_keys(values, "import", OPTION_NAMES).items():
        if key in _POSITIVE:
            values[key] = check_number(value, key, above=0)
        elif key == "speed":
            values[key] = check_number(value, key, least=_SLOWEST)
        elif key in _CHOICES and check_text(value, key) not in _CHOICES[key]:
            raise InputError(f"{key} cannot be {value!r}.{suggest(value, _CHOICES[key])}")
        elif key in ("period", "timezone", "name", "category") and not check_text(value, key):
            raise InputError(f"{key} is empty.")
        elif key in ("clip", "directed", "outbound"):
            check_flag(value, key)
    query = {key: values[key] for key in choices.QUERY_KEYS if key in values}
    options = ImportOptions(query=query, **{key: values[key] for key in values.keys() & _OWN_NAMES})
    if options.window is not None and check_number(options.window, "window", least=0) > DAY:
        raise InputError(f"window is in minutes, and at most {DAY:g}.")
    if options.checkin_hours >= 24:
        raise InputError("checkin_hours must be below 24.")
    if options.plain_times == "utc" and options.timezone is None:
        raise InputError("--plain-times utc needs the city's zone, as in --timezone Europe/Rome.")
    _ = options.zone, options.period_seconds, options.settings  # a slip should not cost a long run
    return options


def _plain(number: float) -> float:
    return int(number) if number.is_integer() else number
