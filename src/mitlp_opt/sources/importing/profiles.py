"""Who may use a road, which way and how fast: one profile for each mode of travel.

Every source of roads is put in OpenStreetMap's words, and judged here. Speeds are in km/h.
"""

import math
from collections.abc import Mapping
from collections.abc import Set as AbstractSet
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from mitlp_opt.instance.settings import Settings
from mitlp_opt.sources.importing.speed_limits import way_limit
from mitlp_opt.tables.numbers import YES

Tags = Mapping[str, str]

CLOSED, USUAL = 0.0, math.inf  # in place of a speed


class Passage(NamedTuple):
    """The speeds along a way and against it."""

    forward: float
    backward: float
    is_local: bool = False  # open only to those who start or end there


_MAIN = ("trunk", "primary", "secondary", "tertiary")
MOTORWAYS = {"motorway", "motorway_link"}
_STREETS = {*_MAIN, *(f"{kind}_link" for kind in _MAIN)} | {
    *("unclassified", "residential", "living_street", "service", "road")
}
_FOOTWAYS = {"footway", "pedestrian", "steps", "corridor", "elevator", "platform"}
ROADS = MOTORWAYS | _STREETS | _FOOTWAYS | {"path", "track", "cycleway", "bridleway"}
NEVER_ROADS = {
    *("construction", "proposed", "planned", "abandoned", "disused", "razed", "no", "raceway"),
    *("bus_guideway", "busway", "bus_stop", "escape", "rest_area", "services", "via_ferrata"),
}

_LOCAL = {"destination", "customers", "residents"}
_OPEN = {"yes", "designated", "permissive", "dismount", *_LOCAL}
_CLOSED = {
    *("no", "private", "permit", "delivery", "agricultural", "forestry", "emergency"),
    *("military", "psv", "bus", "minibus", "taxi", "share_taxi", "restricted", "use_sidepath"),
}
# A reversible road changes its direction with the hour, so no route can count on it.
_ONE_WAY = {"forward": {"-1", "reverse", "reversible"}, "backward": {*YES, "reversible"}}
_CYCLE_LANES = ("cycleway", "cycleway:left", "cycleway:right")
_NOT_THROUGH = {"parking_aisle", "driveway", "drive-through", "emergency_access"}
# Mappers name barriers freely, and one of an unknown kind is more likely to stop a car than not.
_PASSES_CARS = {
    *("gate", "lift_gate", "swing_gate", "sliding_gate", "hampshire_gate", "bump_gate"),
    *("sliding_beam", "toll_booth", "border_control", "checkpoint", "sally_port", "entrance"),
    *("cattle_grid", "height_restrictor", "arch", "coupure", "kerb", "spikes", "chicane", "no"),
}
_BLOCKS_PEOPLE = {"fence", "wall", "hedge", "retaining_wall", "city_wall"}
_FOR_CARS = {"charging_station", "fuel", "parking", "car_wash"}
_STRUCTURES = YES | {"viaduct", "movable", "cantilever", "covered", "trestle", "boardwalk"}
_STRUCTURES |= {"aqueduct", "avalanche_protector", "culvert", "low_water_crossing", "suspension"}
_PUSHING, _CARRYING = 4.0, 2.0  # a bicycle; the second on steps


@dataclass(frozen=True)
class Profile:
    who: str
    speed: float  # where nothing says otherwise
    off_road_speed: float
    fastest: float  # a table's speeds beyond this are those of other traffic
    access: tuple[str, ...]  # keys, the most specific first; the first that a way has decides
    oneway: tuple[str, ...]  # likewise
    classes: AbstractSet[str]  # open with no sign
    if_signed: AbstractSet[str]
    slowed_by: Mapping[str, Mapping[str, float]]  # the highest speed, by key and value
    class_speeds: Mapping[str, float] = field(default_factory=dict)
    pushes: bool = False  # a bicycle, where it may not be ridden

    @property
    def is_motor(self) -> bool:
        return "motor_vehicle" in self.access

    def passage(self, tags: Tags) -> Passage:
        """A way with no `highway` is a street of no known class."""
        sides = ("forward", "backward")
        speeds = [self._speed(tags, side) for side in sides]
        is_local = [self.is_motor and _is_local(self._access(tags, side)) for side in sides]
        if any(speed and not local for speed, local in zip(speeds, is_local, strict=True)):
            # Those who belong there can come and go in the direction that is open to all.
            speeds = [CLOSED if local else it for it, local in zip(speeds, is_local, strict=True)]
            return Passage(speeds[0], speeds[1])
        return Passage(speeds[0], speeds[1], any(is_local))

    def is_stopped_by(self, tags: Tags) -> bool:
        """Whether a node with a `barrier` cannot be passed."""
        access, barrier = _first(tags, self.access), tags.get("barrier")
        # A locked gate stops all but those who are expressly let by.
        if tags.get("locked") == "yes" and _first(tags, self.access[:-1]) not in _OPEN:
            return True
        if access in _OPEN or _is_closed(access):
            return access not in _OPEN
        return barrier not in _PASSES_CARS if self.is_motor else barrier in _BLOCKS_PEOPLE

    def _access(self, tags: Tags, side: str) -> str | None:
        return _first(tags, tuple(form for key in self.access for form in (f"{key}:{side}", key)))

    def _speed(self, tags: Tags, side: str) -> float:
        access = self._access(tags, side)
        if _is_closed(access) or tags.get("impassable") == "yes":
            return CLOSED
        speed = CLOSED
        if self._is_for(tags) and not self._is_wrong_way(tags, side):
            limit = way_limit(tags, side) or self.class_speeds.get(tags.get("highway", ""), USUAL)
            speed = limit if self.is_motor or limit < self.speed else USUAL
            for key, speeds in self.slowed_by.items():
                highest = speeds.get(tags.get(key, ""), USUAL)
                speed = highest if highest < (self.speed if speed == USUAL else speed) else speed
        if speed == CLOSED and self.pushes and _WALK.passage(tags)[side == "backward"]:
            return min(_CARRYING if tags.get("highway") == "steps" else _PUSHING, self.speed)
        return speed

    def _is_for(self, tags: Tags) -> bool:
        """Whether the kind of way suits this mode, or a sign for the mode opens it."""
        highway = tags.get("highway", "road")
        if self.is_motor and (tags.get("area") == "yes" or tags.get("service") in _NOT_THROUGH):
            return False
        if highway in self.classes and (self.is_motor or tags.get("motorroad") != "yes"):
            return True
        signed = _first(tags, self.access[: 2 if self.is_motor else 1]) in _OPEN
        return signed and (highway in self.classes or highway in self.if_signed)

    def _is_wrong_way(self, tags: Tags, side: str) -> bool:
        oneway = _first(tags, self.oneway)
        is_circle = tags.get("junction") in ("roundabout", "circular")
        if oneway is None and "oneway" in self.oneway:
            oneway = "yes" if is_circle or tags.get("highway") == "motorway" else None
        lanes = (tags.get(key, "") for key in _CYCLE_LANES if "bicycle" in self.access)
        return oneway in _ONE_WAY[side] and not any(it.startswith("opposite") for it in lanes)


def _speeds(words: Mapping[float, str]) -> dict[str, float]:
    return {word: speed for speed, text in words.items() for word in text.split()}


# The speeds on poor roads are those of OSRM's profiles.
_IMPASSABLE = {"impassable": CLOSED}
_DRIVE = Profile(
    who="cars",
    speed=Settings.speed,
    off_road_speed=15.0,
    fastest=math.inf,
    access=("motorcar", "motor_vehicle", "vehicle", "access"),
    oneway=("oneway:motorcar", "oneway:motor_vehicle", "oneway:vehicle", "oneway"),
    classes=_STREETS | MOTORWAYS,
    if_signed={"track", "pedestrian", "path"},
    slowed_by={
        "surface": _speeds(
            {
                80: "cement compacted fine_gravel",
                60: "paving_stones metal bricks",
                40: "grass wood sett grass_paver gravel unpaved ground dirt pebblestone tartan",
                30: "cobblestone clay snow",
                20: "earth stone rocky sand ice",
                15: "laterite",
                10: "mud",
            }
        ),
        "tracktype": {"grade1": 60, "grade2": 40, "grade3": 30, "grade4": 25, "grade5": 20},
        "smoothness": _IMPASSABLE
        | {"intermediate": 80, "bad": 40, "very_bad": 20, "horrible": 10, "very_horrible": 5},
        "status": _IMPASSABLE,
    },
    # Our own round figures, for roads whose limit is not mapped.
    class_speeds=_speeds(
        {
            100: "motorway",
            80: "trunk",
            60: "primary motorway_link",
            50: "secondary trunk_link",
            40: "tertiary primary_link secondary_link",
            30: "tertiary_link unclassified residential road",
            15: "service track",
            10: "living_street pedestrian path",
        }
    ),
)
_WALK = Profile(
    who="walkers",
    speed=5.0,
    off_road_speed=5.0,
    fastest=8.0,
    access=("foot", "access"),
    oneway=("oneway:foot",),
    classes=_STREETS | _FOOTWAYS | {"path", "track"},
    if_signed=ROADS,
    slowed_by={
        "surface": _speeds({3.75: "gravel fine_gravel pebblestone", 2.5: "mud sand"}),
        "status": _IMPASSABLE,
    },
)
_BIKE = Profile(
    who="cyclists",
    speed=15.0,
    off_road_speed=5.0,
    fastest=22.0,
    access=("bicycle", "vehicle", "access"),
    oneway=("oneway:bicycle", "oneway:vehicle", "oneway"),
    classes=_STREETS | {"cycleway", "path", "track"},
    if_signed=ROADS,
    slowed_by={
        "highway": {"path": 13, "track": 12, "steps": _CARRYING},
        "bicycle": {"dismount": _PUSHING},
        "surface": _speeds(
            {
                10: "wood metal paving_stones compacted fine_gravel ground cobblestone:flattened",
                9: "sett",
                8: "dirt",
                7: "cobblestone",
                6: "unpaved gravel pebblestone grass_paver earth grass",
                3: "mud sand woodchips",
            }
        ),
        "status": _IMPASSABLE,
    },
)
_PROFILES = {"drive": _DRIVE, "walk": _WALK, "bike": _BIKE}


def profile_of(travel: str, measure: str, speed: float | None) -> Profile:
    """Pushing is slow but no longer, so in metres it would be a free short cut."""
    profile = replace(_PROFILES[travel], pushes=travel == "bike" and measure == "minutes")
    if speed is None:
        return profile
    off_road = speed if travel == "walk" else min(speed, profile.off_road_speed)
    fastest = max(speed, profile.fastest)
    return replace(profile, speed=speed, off_road_speed=off_road, fastest=fastest)


def is_public_place(tags: Tags) -> bool:
    """A place that serves cars must admit cars, and any other must admit people."""
    serves_cars = not _FOR_CARS.isdisjoint(map(str.strip, tags.get("amenity", "").split(";")))
    return not _is_closed(_first(tags, (_DRIVE if serves_cars else _WALK).access))


def no_roadside(tags: Tags) -> str | None:
    """Why no trip could start, and no site lie, along this way."""
    if tags.get("highway") in MOTORWAYS or tags.get("motorroad") == "yes":
        return "motorway"
    return next((key for key in ("tunnel", "bridge") if tags.get(key) in _STRUCTURES), None)


def _first(tags: Tags, keys: tuple[str, ...]) -> str | None:
    return next((tags[key] for key in keys if key in tags), None)


def _values(access: str | None) -> set[str]:
    return {value.strip() for value in (access or "").split(";")}


def _is_closed(access: str | None) -> bool:
    return _values(access) <= _CLOSED


def _is_local(access: str | None) -> bool:
    return _values(access) <= _CLOSED | _LOCAL
