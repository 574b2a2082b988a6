"""What OpenStreetMap's tags allow a driver or a walker."""

from enum import Enum
from typing import Protocol


class Tags(Protocol):
    def get(self, key: str, /) -> str | None: ...


class Passage(Enum):
    NONE = "not a road for this way of travel"
    CLOSED = "closed to the public or to this way of travel"
    BOTH = "both ways"
    FORWARD = "in the order of its nodes"
    BACKWARD = "against the order of its nodes"


_MAIN = ("trunk", "primary", "secondary", "tertiary")
_MOTORWAYS = {"motorway", "motorway_link"}
_STREETS = {*_MAIN, *(f"{kind}_link" for kind in _MAIN)} | {
    *("unclassified", "residential", "living_street", "service", "road")
}
_PATHS = {"footway", "pedestrian", "path", "steps", "track", "corridor", "elevator", "platform"}
_USUAL = {"drive": _STREETS | _MOTORWAYS, "walk": _STREETS | _PATHS}
_IF_SIGNED = {"drive": {"track", "pedestrian"}, "walk": {"cycleway", "bridleway", *_MOTORWAYS}}
_NOT_THROUGH = {"parking_aisle", "driveway", "drive-through", "emergency_access"}

# From the most specific key to the least. The first that a way has decides.
_ACCESS_KEYS = {
    "drive": ("motorcar", "motor_vehicle", "vehicle", "access"),
    "walk": ("foot", "access"),
}
_ONEWAY_KEYS = {
    "drive": ("oneway:motorcar", "oneway:motor_vehicle", "oneway:vehicle", "oneway"),
    "walk": ("oneway:foot",),
}
_OPEN = {"yes", "designated", "permissive", "destination", "customers"}
_CLOSED = {
    *("no", "private", "permit", "delivery", "agricultural", "forestry", "emergency"),
    *("military", "psv", "bus", "taxi", "use_sidepath"),
}
_BLOCKS_CARS = {
    *("bollard", "block", "bus_trap", "sump_buster", "jersey_barrier", "planter"),
    *("cycle_barrier", "stile", "turnstile", "kissing_gate"),
}
_DIRECTIONS = {
    **dict.fromkeys(("yes", "true", "1"), Passage.FORWARD),
    **dict.fromkeys(("-1", "reverse"), Passage.BACKWARD),
    # Its direction changes with the hour, so no route can count on it.
    "reversible": Passage.CLOSED,
}


def passage(tags: Tags, travel: str) -> Passage:
    highway = tags.get("highway")
    if highway not in _USUAL[travel]:
        signed = _first(tags, _ACCESS_KEYS[travel][:2] if travel == "drive" else ("foot",))
        if highway not in _IF_SIGNED[travel] or signed not in _OPEN:
            return Passage.NONE
    if travel == "drive" and (tags.get("area") == "yes" or tags.get("service") in _NOT_THROUGH):
        return Passage.NONE
    if travel == "walk" and tags.get("motorroad") == "yes" and tags.get("foot") not in _OPEN:
        return Passage.NONE
    if _is_closed(_first(tags, _ACCESS_KEYS[travel])):
        return Passage.CLOSED
    oneway = _first(tags, _ONEWAY_KEYS[travel])
    if oneway is None and travel == "drive":
        is_implied = highway == "motorway" or tags.get("junction") in ("roundabout", "circular")
        return Passage.FORWARD if is_implied else Passage.BOTH
    return _DIRECTIONS.get(oneway or "", Passage.BOTH)


def blocks(tags: Tags, travel: str) -> bool:
    """Whether a node with a `barrier` stops this way of travel."""
    access = _first(tags, _ACCESS_KEYS[travel])
    if access is not None:
        return _is_closed(access)
    return travel == "drive" and tags.get("barrier") in _BLOCKS_CARS


def has_roadside(tags: Tags) -> bool:
    """Whether a trip could start, or a site lie, along this way."""
    return (
        tags.get("highway") not in _MOTORWAYS
        and tags.get("motorroad") != "yes"
        and tags.get("tunnel") in (None, "no", "building_passage")
        and tags.get("bridge") in (None, "no")
    )


def _first(tags: Tags, keys: tuple[str, ...]) -> str | None:
    return next((value for key in keys if (value := tags.get(key)) is not None), None)


def _is_closed(access: str | None) -> bool:
    return access is not None and all(value.strip() in _CLOSED for value in access.split(";"))
