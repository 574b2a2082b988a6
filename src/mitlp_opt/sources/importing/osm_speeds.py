"""How fast a car goes, by OpenStreetMap's tags. Speeds are in km/h."""

import re
from functools import lru_cache

from mitlp_opt.sources.importing.osm_rules import Tags

KMH_IN_MPH = 1.609344

# Our own round figures, for roads whose limit is not mapped.
_BY_CLASS = {
    **{"motorway": 100, "trunk": 80, "primary": 60, "secondary": 50, "tertiary": 40},
    **{"motorway_link": 60, "trunk_link": 50, "primary_link": 40, "secondary_link": 40},
    **{"tertiary_link": 30, "unclassified": 30, "residential": 30, "road": 30},
    **{"service": 15, "track": 15, "living_street": 10, "pedestrian": 10},
}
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


def way_speeds(tags: Tags) -> tuple[float, float]:
    """In the order of the way's nodes, and against it."""
    limits = (speed_limit(value) for key in _LIMIT_KEYS if (value := tags.get(key)))
    usual = next(filter(None, limits), None) or _BY_CLASS[tags.get("highway") or "road"]
    forward, backward = tags.get("maxspeed:forward"), tags.get("maxspeed:backward")
    return speed_limit(forward or "") or usual, speed_limit(backward or "") or usual


def class_speed(highway: str) -> float | None:
    return _BY_CLASS.get(highway)


@lru_cache(maxsize=4096)
def speed_limit(value: str) -> float | None:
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
