"""The speed limits in OpenStreetMap's tags, in km/h."""

import re
from collections.abc import Mapping
from functools import lru_cache

KMH_IN_MPH = 1.609344

_UNITS = {"": 1, "km/h": 1, "kmh": 1, "kph": 1, "mph": KMH_IN_MPH, "knots": 1.852}
_WORDS = {"none": 130, "walk": 5}

# A zone code is a country and a kind of road. These hold unless the country has its own.
_BY_ZONE = {
    **{"urban": 50, "rural": 90, "trunk": 110, "motorway": 130, "expressway": 120},
    **{"living_street": 20, "bicycle_road": 30, "school": 30, "zone": 30, "walk": 5},
    **{"urban_motorway": 80, "urban_trunk": 80},
    **{"nsl_single": 60 * KMH_IN_MPH, "nsl_dual": 70 * KMH_IN_MPH},
    **{"nsl_restricted": 30 * KMH_IN_MPH},
}
_OWN_LIMITS: dict[str, dict[str, float]] = {
    "urban": {
        **dict.fromkeys(("by", "ru", "za"), 60),
        **{"ar": 40, "ph": 40, "be-bru": 30, "gb": 30 * KMH_IN_MPH},
    },
    "rural": {
        **dict.fromkeys(("ch", "dk", "fi", "fr", "nl", "no", "ph", "ca-on"), 80),
        **dict.fromkeys(("at", "de", "za"), 100),
        **{"ar": 110, "be-vlg": 70, "be-bru": 70, "se": 70, "gb": 60 * KMH_IN_MPH},
    },
    "trunk": {**dict.fromkeys(("at", "ch", "nl", "ro"), 100), "es": 90},
    "motorway": {
        **dict.fromkeys(("be", "ch", "es", "fi", "pt"), 120),
        **dict.fromkeys(("by", "no", "ru", "se"), 110),
        **{"bg": 140, "pl": 140, "ph": 100, "gb": 70 * KMH_IN_MPH},
    },
    "living_street": {"at": 7, "de": 7},
}
_IN_MPH = ("gb", "us")
_LIMIT_KEYS = ("maxspeed", "maxspeed:type", "zone:maxspeed", "source:maxspeed", "zone:traffic")


def way_limit(tags: Mapping[str, str], side: str) -> float | None:
    """For the side `forward` or `backward`."""
    limits = (_limit(tags[key]) for key in (f"maxspeed:{side}", *_LIMIT_KEYS) if key in tags)
    return next(filter(None, limits), None)


@lru_cache(maxsize=4096)
def _limit(value: str) -> float | None:
    """Such as `50`, `30 mph`, `DE:urban` or `FR:zone30`. Of several, the lowest."""
    limits = (_one_limit(part.strip()) for part in re.split("[;|]", value.casefold()))
    return min((limit for limit in limits if limit and limit >= 1), default=None)


def _one_limit(text: str) -> float | None:
    if number := re.fullmatch(r"(\d{1,3}(?:\.\d+)?)\s*([a-z/]*)", text):
        return float(number[1]) * _UNITS.get(number[2], 0)
    region, _, zone = text.replace("uk:", "gb:").partition(":")
    if not zone:
        return _WORDS.get(text)
    country = region.partition("-")[0]
    if number := re.fullmatch(r"(?:zone:?)?(\d{1,3})(\s*mph)?", zone):
        return float(number[1]) * (KMH_IN_MPH if number[2] or country in _IN_MPH else 1)
    own = _OWN_LIMITS.get(zone, {})
    return own.get(region) or own.get(country) or _BY_ZONE.get(zone)
