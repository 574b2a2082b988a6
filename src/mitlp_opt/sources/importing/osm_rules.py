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
MOTORWAYS = {"motorway", "motorway_link"}
_STREETS = {*_MAIN, *(f"{kind}_link" for kind in _MAIN)} | {
    *("unclassified", "residential", "living_street", "service", "road")
}
_PATHS = {"footway", "pedestrian", "path", "steps", "track", "corridor", "elevator", "platform"}
_USUAL = {"drive": _STREETS | MOTORWAYS, "walk": _STREETS | _PATHS}
_IF_SIGNED = {"drive": {"track", "pedestrian"}, "walk": {"cycleway", "bridleway", *MOTORWAYS}}
_NOT_THROUGH = {"parking_aisle", "driveway", "drive-through", "emergency_access"}

# From the most specific key to the least. The first that a way has decides.
_ACCESS_KEYS = {
    "drive": ("motorcar", "motor_vehicle", "vehicle", "access"),
    "walk": ("foot", "access"),
}
_DIRECTED_KEYS = {
    travel: [
        tuple(form for key in keys for form in (f"{key}:{direction}", key))
        for direction in ("forward", "backward")
    ]
    for travel, keys in _ACCESS_KEYS.items()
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
# Mappers name barriers freely, and one of an unknown kind is more likely to stop a car than not.
_PASSES_CARS = {
    *("gate", "lift_gate", "swing_gate", "sliding_gate", "hampshire_gate", "bump_gate"),
    *("sliding_beam", "toll_booth", "border_control", "checkpoint", "sally_port", "entrance"),
    *("cattle_grid", "height_restrictor", "arch", "coupure", "kerb", "spikes", "chicane", "no"),
}
_BLOCKS_WALKERS = {"fence", "wall", "hedge", "retaining_wall", "city_wall"}
_FOR_CARS = {"charging_station", "fuel", "parking", "car_wash"}
_NEVER_ROADS = {"construction", "proposed", "abandoned", "raceway", "bus_guideway", "busway"}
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
    allowed = _oneway(tags, travel)
    forward, backward = (not _is_closed(_first(tags, keys)) for keys in _DIRECTED_KEYS[travel])
    forward &= allowed in (Passage.BOTH, Passage.FORWARD)
    backward &= allowed in (Passage.BOTH, Passage.BACKWARD)
    if forward:
        return Passage.BOTH if backward else Passage.FORWARD
    return Passage.BACKWARD if backward else Passage.CLOSED


def is_never_open(highway: str, travel: str) -> bool:
    """Whether that class of way is known, and no sign would open it to this way of travel."""
    is_known = highway in _USUAL["drive"] | _USUAL["walk"] | _IF_SIGNED["walk"] | _NEVER_ROADS
    return is_known and highway not in _USUAL[travel] | (_IF_SIGNED[travel] - MOTORWAYS)


def _oneway(tags: Tags, travel: str) -> Passage:
    highway = tags.get("highway")
    oneway = _first(tags, _ONEWAY_KEYS[travel])
    if oneway is None and travel == "drive":
        is_implied = highway == "motorway" or tags.get("junction") in ("roundabout", "circular")
        return Passage.FORWARD if is_implied else Passage.BOTH
    return _DIRECTIONS.get(oneway or "", Passage.BOTH)


def blocks(tags: Tags, travel: str) -> bool:
    """Whether a node with a `barrier` stops this way of travel."""
    access, barrier = _first(tags, _ACCESS_KEYS[travel]), tags.get("barrier")
    # A locked gate stops all but those who are expressly let by.
    if tags.get("locked") == "yes" and _first(tags, _ACCESS_KEYS[travel][:-1]) not in _OPEN:
        return True
    if access in _OPEN or _is_closed(access):
        return access not in _OPEN
    return barrier not in _PASSES_CARS if travel == "drive" else barrier in _BLOCKS_WALKERS


def is_public_place(tags: Tags) -> bool:
    """A place that serves cars must admit cars, and any other must admit people."""
    serves_cars = not _FOR_CARS.isdisjoint(map(str.strip, (tags.get("amenity") or "").split(";")))
    return not _is_closed(_first(tags, _ACCESS_KEYS["drive" if serves_cars else "walk"]))


def has_roadside(tags: Tags) -> bool:
    """Whether a trip could start, or a site lie, along this way."""
    return (
        tags.get("highway") not in MOTORWAYS
        and tags.get("motorroad") != "yes"
        and tags.get("tunnel") in (None, "no", "building_passage")
        and tags.get("bridge") in (None, "no")
    )


def _first(tags: Tags, keys: tuple[str, ...]) -> str | None:
    for key in keys:
        if (value := tags.get(key)) is not None:
            return value
    return None


def _is_closed(access: str | None) -> bool:
    return access is not None and all(value.strip() in _CLOSED for value in access.split(";"))
