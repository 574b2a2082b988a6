"""The sizes of the generated cities, and the checks on a size of the user's own."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from types import MappingProxyType
from typing import Any, Literal

from mitlp_opt.core.checks import check_number, check_whole_number
from mitlp_opt.core.errors import InputError
from mitlp_opt.core.names import suggest
from mitlp_opt.instance.settings import BUILT_IN_CATEGORIES, name_key

CATEGORIES = tuple(category.name for category in BUILT_IN_CATEGORIES)
LAYOUTS = ("districts", "round")
_LARGEST_COUNT = 2**31 - 1  # ids and list offsets are 32 bits wide


@dataclass(frozen=True)
class Preset:
    """Any field can be overridden. Lengths are metres."""

    nodes: int
    roads: int
    customers: int  # each makes one trip
    friendships: int
    checkins: int
    rivals: tuple[int, ...]  # in each of CATEGORIES
    k: int
    trip_length: float  # the median straight line of a trip, where the city is wide enough
    sites: int | None = None  # None makes every node a candidate
    capacity: int | None = None  # None leaves it to the category
    category: str = "VCS"
    spacing: float = 150.0  # between neighbouring nodes, at the typical density
    one_way: float = 0.15  # the share of side streets made one-way, unless that cuts the city
    layout: str = "districts"  # or one dense centre, with trips in all directions


_BEIJING = Preset(
    171_186, 226_237, 412_032, 22_139_861, 4_068_215, (245, 499, 686, 869), 100, 18_000
)
_CROWDED_BEIJING = replace(_BEIJING, sites=5_000, capacity=2_000)

PresetName = Literal[
    "tiny",
    "small",
    "crowded",
    "beijing-tenth",
    "beijing",
    "beijing-crowded",
    "beijing-round",
    "beijing-million",
    "shanghai",
]
PRESETS: Mapping[str, Preset] = MappingProxyType(
    {
        "tiny": Preset(60, 80, 30, 45, 150, (1, 1, 1, 1), 2, 1_200, 6, 10, spacing=300),
        "small": Preset(1_000, 1_320, 500, 2_500, 5_000, (3, 4, 5, 6), 5, 2_000, 50),
        "crowded": Preset(4_000, 5_280, 2_000, 20_000, 20_000, (6, 12, 16, 20), 20, 4_000, 200, 80),
        "beijing-tenth": Preset(
            17_119, 22_624, 41_203, 2_213_986, 406_822, (25, 50, 69, 87), 10, 18_000
        ),
        "beijing": _BEIJING,
        "beijing-crowded": _CROWDED_BEIJING,
        "beijing-round": replace(_CROWDED_BEIJING, layout="round", trip_length=8_000),
        "beijing-million": replace(
            _CROWDED_BEIJING,
            customers=1_000_000,
            friendships=53_733_353,
            checkins=9_873_541,
            capacity=5_000,
        ),
        "shanghai": Preset(
            333_766, 440_922, 230_303, 13_687_459, 1_233_700, (313, 460, 535, 868), 100, 18_000
        ),
    }
)


def resolve_preset(name: str, overrides: Mapping[str, Any]) -> Preset:
    """The preset with `overrides`. Counts that depend on an overridden one follow it."""
    if not isinstance(name, str) or name not in PRESETS:
        raise _unknown("preset", name, list(PRESETS))
    base = PRESETS[name]
    given = {key: _checked(key, value) for key, value in overrides.items()}
    nodes, customers = given.get("nodes", base.nodes), given.get("customers", base.customers)
    sites = given.get("sites", base.sites and min(base.sites, nodes))
    most_roads, most_friendships = 2 * nodes - 3, math.comb(customers, 2)
    following = {
        "sites": sites,
        "k": min(base.k, sites or nodes),
        "roads": min(round(base.roads * nodes / base.nodes), most_roads),
        "friendships": min(round(base.friendships * customers / base.customers), most_friendships),
        "checkins": round(base.checkins * customers / base.customers),
    }
    preset = replace(base, **{**following, **given})
    if not nodes - 1 <= preset.roads <= most_roads:
        raise InputError(
            f"`roads` is {preset.roads:,}, but a connected street map of {nodes:,} nodes "
            f"takes from {nodes - 1:,} to {most_roads:,}."
        )
    for key, count, most, what in (
        ("friendships", preset.friendships, most_friendships, "pairs of customers"),
        ("sites", sites or nodes, nodes, "nodes"),
        ("k", preset.k, sites or nodes, "sites"),
    ):
        if count > most:
            raise InputError(f"`{key}` is {count:,}, but there are only {most:,} {what}.")
    return preset


def _count(key: str, value: Any, least: int) -> int:
    return check_whole_number(value, key, least, _LARGEST_COUNT)


def _checked(key: str, value: Any) -> Any:
    match key:
        case "nodes":
            return _count(key, value, 4)
        case "roads" | "customers" | "k":
            return _count(key, value, 1)
        case "friendships" | "checkins":
            return _count(key, value, 0)
        case "sites" | "capacity":
            return None if value is None else _count(key, value, 1)
        case "spacing":
            return check_number(value, key, 10, 10_000)
        case "trip_length":
            return check_number(value, key, 1, 1_000_000)
        case "one_way":
            return check_number(value, key, 0, 1)
        case "layout":
            if value not in LAYOUTS:
                raise _unknown("layout", value, list(LAYOUTS))
            return value
        case "rivals":
            counts = value if isinstance(value, list | tuple) else [value] * len(CATEGORIES)
            if len(counts) != len(CATEGORIES):
                raise InputError(f"`rivals` takes one count, or one each for {CATEGORIES}.")
            return tuple(_count(key, count, 0) for count in counts)
        case "category":
            for category in CATEGORIES:
                if name_key(str(value)) == name_key(category):
                    return category
            raise _unknown("category", value, list(CATEGORIES))
    raise _unknown("override", key, [field.name for field in fields(Preset)])


def _unknown(kind: str, name: object, known: list[str]) -> InputError:
    return InputError(f"Unknown {kind} {name!r}.{suggest(str(name), known)}")
