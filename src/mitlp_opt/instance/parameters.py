"""The `model` and `categories` of an instance or of a settings file, checked."""

import difflib
import os
from collections.abc import Mapping
from dataclasses import fields, replace
from pathlib import Path
from typing import Any, Protocol, TypeAlias

import numpy as np

from mitlp_opt.city.city import DAY
from mitlp_opt.core.arrays import UNLIMITED
from mitlp_opt.core.checks import (
    check_flag,
    check_keys,
    check_number,
    check_text,
    check_whole_number,
)
from mitlp_opt.core.errors import InputError
from mitlp_opt.core.findings import Finding
from mitlp_opt.core.names import suggest
from mitlp_opt.instance.data import Customers
from mitlp_opt.instance.limits import MOST_BAYS, NOT_OPENING_HOURS, opening_hours, stays_in
from mitlp_opt.instance.settings import (
    BUILT_IN_CATEGORIES,
    CARS_OFF_ROAD,
    Category,
    Settings,
    name_key,
)
from mitlp_opt.problem.goals import TRAVEL_GOALS
from mitlp_opt.tables.document import read_document

_WEIGHTS = {"utility_weights": 3, "social_weights": 3, "popularity_weights": 2}
_CHOICES = {
    "measure": ("metres", "minutes"),
    "peers": ("passing", "served"),
    "detour_scale": ("reach", "observed"),
}
_POSITIVE = ("speed", "off_road_speed", "reach", "min_detour", "competition_radius")
_CATEGORY_KEYS = (
    *("capacity", "min_load", "stay_mean", "stay_sd"),
    *("bays", "min_bays", "max_bays", "bay_cost", "open", "hours"),
)
_FASTEST_WALK = 10.0  # km/h
SETTINGS_FORMAT = 1


def read_settings(model: object) -> Settings:
    model = vars(model) if isinstance(model, Settings) else model
    given = check_keys(model, "model", [field.name for field in fields(Settings)])
    settings = Settings(**{key: _setting(key, value) for key, value in given.items()})
    if 2 * settings.reach <= settings.min_detour:
        raise InputError(
            f"model: min_detour ({settings.min_detour:g}) must be below twice reach "
            f"({settings.reach:g})."
        )
    return settings


def with_imported_speed(settings: Settings) -> Settings:
    """An import that states no `off_road_speed` is from when there were only cars and walkers."""
    is_for_cars = settings.measure == "minutes" and settings.speed > _FASTEST_WALK
    return replace(settings, off_road_speed=CARS_OFF_ROAD) if is_for_cars else settings


def recorded_model(result: Mapping[str, Any]) -> dict[str, Any]:
    """The `model` of a stored result. Travel had no stretches until `off_road` was a setting."""
    model = dict(it) if isinstance(it := result.get("model"), Mapping) else {}
    if not model or "off_road" in model:
        return model
    if result.get("goal") not in TRAVEL_GOALS:
        return model | {"off_road": Settings.off_road, "off_road_speed": Settings.off_road_speed}
    return model | {"off_road": False}


def check_single_customers(settings: Settings, customers: Customers) -> None:
    """Served peers are counted one by one, so a customer cannot stand for several."""
    if settings.peers == "served" and (several := customers.counts != 1).any():
        raise InputError(
            f"model: peers 'served' needs every count to be 1, but customer "
            f"{customers.ids[several][0]!r} has {customers.counts[several][0]:,}. "
            "List each person, or use 'passing'."
        )


def read_categories(categories: object) -> dict[str, Category]:
    """The built-in categories and the given ones, which may change some of their values."""
    known = {name_key(category.name): category for category in BUILT_IN_CATEGORIES}
    for key, (name, entry) in _by_name_key(categories, "categories").items():
        where = f"categories: {name!r}"
        given = {
            field: _category_value(field, value, f"{where}: {field}")
            for field, value in check_keys(entry, where, _CATEGORY_KEYS).items()
        }
        category = replace(known.get(key, Category("")), name=name.strip(), **given)
        known[key] = _with_capacity(category, "capacity" in given, where)
    return known


def _category_value(key: str, value: object, where: str) -> Any:
    if key in ("capacity", "min_load"):
        return min(UNLIMITED, check_whole_number(value, where, 0))
    if key.endswith("bays"):
        return check_whole_number(value, where, int(key != "min_bays"), MOST_BAYS)
    if key == "open":
        if (span := opening_hours(check_text(value, where))) is None:
            raise InputError(f"{where}: {value!r} {NOT_OPENING_HOURS}")
        return span
    if key in ("stay_sd", "bay_cost"):
        return check_number(value, where, least=0)
    number = check_number(value, where, above=0)
    if key == "stay_mean" and number > DAY:
        raise InputError(f"{where} is in minutes, and at most {DAY:g}, not {number:g}.")
    return number


def _with_capacity(category: Category, is_given: bool, where: str) -> Category:
    bays, hours, most = category.bays, category.hours, category.max_bays or category.bays
    if most and (category.min_bays or 0) > most:
        raise InputError(f"{where}: min_bays ({category.min_bays:,}) needs max_bays of as many.")
    if is_given and (category.min_load or 0) > category.capacity:
        raise InputError(f"{where}: min_load ({category.min_load:,}) is above the capacity.")
    if is_given and hours:
        raise InputError(f"{where}: give either capacity, or the hours that make it, not both.")
    if not (is_given or most or hours):
        return category
    capacity = category.capacity if is_given else UNLIMITED
    if bays and hours and not (capacity := stays_in(bays, hours, category.stays()[0])):
        raise InputError(
            f"{where}: bays ({bays:,}) and hours ({hours:g}) leave no room for one stay of "
            f"{category.stay_mean:g} minutes, so the capacity would be 0."
        )
    return replace(category, capacity=capacity, has_built_in_capacity=False)


def _setting(key: str, value: object) -> Any:
    where = f"model: {key}"
    if key in _WEIGHTS:
        weights = _numbers(value, where, _WEIGHTS[key], least=0)
        if abs(sum(weights) - 1) > 1e-5:
            raise InputError(f"{where} must sum to 1, not {sum(weights):g}.")
        return weights
    if key in _CHOICES:
        if not isinstance(value, str) or value not in _CHOICES[key]:
            raise InputError(f"{where} cannot be {value!r}.{suggest(str(value), _CHOICES[key])}")
        return value
    if key in _POSITIVE:
        return check_number(value, where, above=0)
    if key == "smoothing":
        return _numbers(value, where, 3, least=1)
    if key == "dpln":
        return _numbers(value, where, 2, above=0)
    if key in ("outbound", "off_road"):
        return check_flag(value, where)
    if key == "stay_seed":
        return check_whole_number(value, where, 0)
    if key == "brand_weights":
        return {
            brand: check_number(weight, f"{where}: {name!r}")
            for brand, (name, weight) in _by_name_key(value, where).items()
        }
    return check_number(value, where, least=0)


def _numbers(value: object, where: str, size: int, **limits: float) -> tuple[float, ...]:
    items = value.tolist() if isinstance(value, np.ndarray) else value
    if not isinstance(items, list | tuple) or len(items) != size:
        raise InputError(f"{where} must be a list of {size} numbers, not {value!r}.")
    return tuple(check_number(item, f"{where}: each value", **limits) for item in items)


def _by_name_key(given: object, where: str) -> dict[str, tuple[str, Any]]:
    entries: dict[str, tuple[str, Any]] = {}
    for name, value in check_keys(given, where).items():
        if (key := name_key(name)) in entries:
            raise InputError(f"{where}: {entries[key][0]!r} and {name!r} are the same name.")
        entries[key] = (name, value)
    return entries


def misspelt_categories(named: tuple[str, ...], known: Mapping[str, Category]) -> list[Finding]:
    """Warnings for categories that no row has, though some row has a very similar one."""
    others, warnings = [key for key in named if key not in known], []
    for key, category in known.items():
        close = [other for other in others if sorted(other) == sorted(key)]
        close = close or difflib.get_close_matches(key, others, 1, 0.85)
        if close and key not in named:
            warnings.append(
                Finding(
                    "category_misspelt",
                    "No facility or check-in has the category {name!r}, "
                    "but some have {close!r}, which is taken to be another.",
                    "The data may spell the kind {name!r} in another way, so existing "
                    "facilities may be missing.",
                    name=category.name,
                    private={"close": close[0]},
                )
            )
    return warnings


class _HasDocument(Protocol):
    def to_dict(self) -> dict[str, Any]: ...


SettingsSource: TypeAlias = str | os.PathLike[str] | Mapping[str, Any] | _HasDocument


def read_settings_file(source: SettingsSource) -> tuple[str, dict[str, Any], str | None]:
    """What to call it in messages, its `model` and its `category`. Other keys are only notes."""
    label, document = "settings", source
    if isinstance(source, str | os.PathLike):
        label, document = str(source), read_document(Path(os.path.expanduser(source)))  # noqa: PTH111
    elif hasattr(source, "to_dict"):
        document = source.to_dict()
    content = check_keys(document, label)
    if "settings_format" not in content or "model" not in content:
        raise InputError(
            f"{label} is not a settings file, as `learn --out FILE.json` writes. It needs "
            f'"settings_format": {SETTINGS_FORMAT} and a "model".'
        )
    version, category = content["settings_format"], content.get("category")
    if version != SETTINGS_FORMAT or isinstance(version, bool):
        raise InputError(
            f"{label}: settings_format is {version!r}, and this version reads only "
            f"{SETTINGS_FORMAT}."
        )
    try:
        read_settings(content["model"])
    except InputError as error:
        raise InputError(f"{label}: {error}") from None
    if category is not None:
        check_text(category, f"{label}: category")
    return label, dict(content["model"]), category
